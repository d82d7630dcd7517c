"""run.json and the report say what was trained, and how the job ended."""

import json
import os
import signal

from support.programs import ringtrain
from support.training import rank_processes

ENDLESS = ["--train_steps=1e9", "--local_eval_frequency=0"]


def record_of(run):
    return json.loads((run.folder / "run.json").read_text())


def report_of(run):
    page = run.folder.with_suffix(".html")
    ringtrain("report", f"--report_file={page}", run.folder)
    return page.read_text()


def test_settings_that_take_no_step_are_not_recorded(images):
    done = images()
    done.train("--train_steps=3")
    before = record_of(done)
    done.train("--train_steps=3", "--precision=bf16", hparams="learning_rate_constant=0.5")
    assert record_of(done) == before
    assert before["state"] == "finished"


def test_the_settings_of_earlier_steps_are_kept(images):
    run = images()
    for steps, rate in ((2, 0.01), (4, 0.01), (6, 0.02), (8, 0.03), (10, 0.03)):
        run.train(f"--train_steps={steps}", hparams=f"learning_rate_constant={rate}")
    record = record_of(run)
    assert [
        (period["last_step"], period["hparams"]["learning_rate_constant"])
        for period in record["earlier_settings"]
    ] == [(4, 0.01), (6, 0.02)]
    assert record["hparams"]["learning_rate_constant"] == 0.03
    assert "run, up to step 6" in report_of(run)


def test_hyperparameters_that_a_later_release_adds_are_no_change(images):
    run = images()
    run.train("--train_steps=2")
    record = record_of(run)
    del record["hparams"]["learning_rate_decay_staircase"]
    (run.folder / "run.json").write_text(json.dumps(record))
    run.train("--train_steps=4")
    assert "earlier_settings" not in record_of(run)


def test_a_failure_is_reported_with_its_reason_until_the_run_recovers(images):
    run = images()
    run.train("--train_steps=2")
    run.train("--train_steps=100", hparams="learning_rate_constant=1e30", ranks=2, status=1)
    assert record_of(run)["state"] == "failed"
    assert "run has failed: training has diverged" in report_of(run)
    run.train("--train_steps=4")
    assert {"reason", "earlier_settings"}.isdisjoint(record_of(run))
    assert "has failed" not in report_of(run)


def test_a_run_is_reported_as_running_stopped_or_killed(images):
    run = images()
    with run.training(*ENDLESS) as process:
        assert ">running<" in report_of(run)
        process.terminate()
        assert process.wait(120) == 75
    assert "run has stopped: SIGTERM" in report_of(run)
    with run.training(*ENDLESS) as process:
        process.kill()
    assert "run was killed" in report_of(run)


def test_a_stall_is_recorded_by_the_rank_that_notices_it(images):
    run = images()
    with run.training(*ENDLESS, "--stall_timeout=4", ranks=2) as launcher:
        os.kill(rank_processes(launcher)[0], signal.SIGSTOP)
        assert launcher.wait(120) == 1
    record = record_of(run)
    assert record["state"] == "failed"
    assert "rank 0" in record["reason"]
