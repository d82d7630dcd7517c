"""A full disk, or a folder that is taken away, costs no finished work."""

import json
import shutil
import signal
import subprocess

import pytest

from support.cluster import wait_until
from support.programs import RINGTRAIN, command, environment
from support.storage import Quota, bytes_in

ENDLESS = ["--train_steps=1e9", "--local_eval_frequency=0"]
EVERY_STEP = "--log_step_count_steps=1"


def wait_for_message(run, text):
    wait_until(lambda: text in run.log(), run.log)


def test_training_outlives_a_disk_that_is_full_for_a_while(text):
    hit, whole = text("hit"), text("whole")
    quota = Quota(hit.folder)
    with hit.training(*ENDLESS, env=quota.env) as process:
        quota.set(bytes_in(hit.folder) + 1000)
        wait_for_message(hit, "Training continues")
        quota.lift()
        wait_for_message(hit, "the missing metrics are now written")
        process.terminate()
        assert process.wait(120) == 75
    assert hit.log().count("No space left on device") == 1
    (step,) = hit.steps_saved()
    whole.train(*ENDLESS, f"--train_steps={step}", EVERY_STEP)
    assert (hit.losses(), hit.arrays()) == (whole.losses(), whole.arrays())


@pytest.mark.parametrize("strategy", ["mirrored", "sharded"])
def test_a_save_waits_for_space(text, strategy):
    hit, whole = text("hit"), text("whole")
    flags = [*ENDLESS, f"--strategy={strategy}", "--stall_timeout=10"]
    quota = Quota(hit.folder)
    with hit.training(*flags, ranks=2, env=quota.env) as launcher:
        quota.set(bytes_in(hit.folder) + 20_000)
        launcher.send_signal(signal.SIGUSR1)
        wait_for_message(hit, "Trying again for")
        assert hit.steps_saved() == []
        quota.lift()
        assert launcher.wait(120) == 75
    (step,) = hit.steps_saved()
    whole.train(*flags, f"--train_steps={step}", EVERY_STEP, ranks=2)
    assert (hit.losses(), hit.arrays()) == (whole.losses(), whole.arrays())


def room_for(run, checkpoints):
    """A quota for so many checkpoints, and half of another."""
    quota = Quota(run.folder)
    size = run.checkpoint().stat().st_size
    quota.set(bytes_in(run.folder) + (checkpoints - len(run.steps_saved()) + 0.5) * size)
    return quota.env


def test_a_save_first_removes_the_checkpoint_that_it_would_replace(images):
    run = images()
    flags = ["--save_checkpoints_steps=1", "--keep_checkpoint_max=3", "--save_retry_secs=0"]
    run.train("--train_steps=1", *flags)
    result = run.train("--train_steps=6", *flags, env=room_for(run, 4))  # And the best
    assert "without the oldest checkpoint" in result.stderr
    assert run.steps_saved()[-1] == 6


@pytest.mark.parametrize("keep", [0, 1, 2])
def test_the_last_checkpoint_is_never_given_up_for_space(images, keep):
    run = images()
    run.train("--train_steps=1")
    before = run.arrays()
    flags = ["--train_steps=2", f"--keep_checkpoint_max={keep}", "--save_retry_secs=0"]
    result = run.train(*flags, env=room_for(run, 1), status=1)
    assert f"The last checkpoint is {run.checkpoint(1)}" in result.stderr
    assert (run.steps_saved(), run.arrays()) == ([1], before)
    assert json.loads((run.folder / "run.json").read_text())["state"] == "failed"


def test_a_lower_keep_checkpoint_max_frees_a_disk_without_any_space(images):
    run = images()
    flags = ["--save_checkpoints_steps=1", "--save_retry_secs=0"]
    run.train("--train_steps=4", *flags)
    quota = Quota(run.folder)
    quota.set(bytes_in(run.folder))
    assert "No space left" in run.train("--train_steps=8", *flags, env=quota.env, status=1).stderr
    run.train("--train_steps=8", *flags, "--keep_checkpoint_max=1", env=quota.env)
    assert run.steps_saved()[-1] == 8


@pytest.mark.parametrize("log", ["full", "closed pipe", "closed"])
def test_a_log_that_cannot_be_written_does_not_end_training(images, log):
    run = images()
    redirection = {"full": "2>/dev/full", "closed pipe": "2> >(true)", "closed": "2>&-"}[log]
    words = command(RINGTRAIN, *run.arguments("--train_steps=20", EVERY_STEP))
    shell = ["bash", "-c", f'exec "$@" {redirection}', "bash", *words]
    subprocess.run(shell, env=environment(), check=True, stdout=subprocess.DEVNULL)
    assert [line["step"] for line in run.metrics("train")] == list(range(1, 21))


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_job_never_writes_into_a_folder_that_was_deleted_and_reused(images, ranks):
    run = images()
    with run.training(*ENDLESS, "--save_checkpoints_steps=3", ranks=ranks) as old:
        run.folder.rename(run.folder.with_name("deleted"))
        shutil.rmtree(run.folder.with_name("deleted"), ignore_errors=True)
        run.train("--train_steps=2", EVERY_STEP, hparams="learning_rate_constant=0.5")
        assert old.wait(120) == 1
    assert run.log().count("was deleted, moved or taken over") == 1
    assert run.files() == {"checkpoint-2.h5", "metrics.jsonl", "run.json"}
    assert [line["learning_rate"] for line in run.metrics("train")] == [0.5, 0.5]
    assert json.loads((run.folder / "run.json").read_text())["state"] == "finished"


def test_a_stop_saves_nothing_into_another_runs_folder(images):
    run = images()
    with run.training(*ENDLESS) as old:
        old.send_signal(signal.SIGSTOP)
        shutil.rmtree(run.folder)
        run.train("--train_steps=2")
        before = {path: path.read_bytes() for path in run.folder.rglob("*.*")}
        old.terminate()
        old.send_signal(signal.SIGCONT)
        assert old.wait(120) == 1
    assert {path: path.read_bytes() for path in run.folder.rglob("*.*")} == before
