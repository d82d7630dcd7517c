import os
import re
import signal
import socket
import threading
import time

import h5py
import numpy as np
import pytest

from support.cluster import wait_until
from support.training import rank_processes

NO_SAVES = "--local_eval_frequency=0"
ENDLESS = "--train_steps=1e9"


def test_the_approach_of_the_jobs_end_saves(images):
    stopped = images()
    soon = {"RINGTRAIN_JOB_END_TIME": time.time() + 3}
    stopped.train(ENDLESS, NO_SAVES, env=soon, ranks=2, status=75)
    assert (stopped.folder / "stopped").read_text() == "time limit\n"
    assert len(stopped.steps_saved()) == 1


def test_an_evaluation_that_a_stop_cut_short_is_made_up(images):
    stopped = images()
    flags = ["--train_steps=2", "--local_eval_frequency=1"]
    stopped.train(*flags, env={"RINGTRAIN_JOB_END_TIME": 1}, status=75)
    assert (stopped.steps_saved(), stopped.metrics("eval")) == ([1], [])
    stopped.train(*flags)
    assert [line["step"] for line in stopped.metrics("eval")] == [1, 2]


def test_a_stopped_rank_is_named_with_the_way_to_resume(images):
    stalled = images()
    stalled.train("--train_steps=1")
    with stalled.training(ENDLESS, NO_SAVES, "--stall_timeout=10", ranks=3) as launcher:
        os.kill(rank_processes(launcher)[1], signal.SIGSTOP)
        assert launcher.wait(120) == 1
    assert re.search(rf"rank 1 \({socket.gethostname()}\) .*step \d+", stalled.log())
    assert stalled.log().count(f"The last checkpoint is {stalled.checkpoint(1)}") == 1


def test_a_killed_rank_ends_the_job_and_blocks_no_restart(images):
    killed = images()
    with killed.training(ENDLESS, "--save_checkpoints_steps=5", ranks=3) as launcher:
        wait_until(killed.steps_saved, "a checkpoint")
        os.kill(rank_processes(launcher)[0], signal.SIGKILL)
        assert launcher.wait(120) != 0
    assert list(killed.folder.glob(".claim-*"))
    last = killed.steps_saved()[-1]
    result = killed.train(f"--train_steps={last + 2}", "--log_step_count_steps=1")
    assert "heartbeat" not in result.stderr
    assert [line["step"] for line in killed.metrics("train")] == list(range(1, last + 3))


def test_a_second_live_job_is_refused(images):
    busy = images()
    with busy.training(ENDLESS, NO_SAVES) as process:
        result = busy.train(status=2)
        assert f"another job is training in {busy.folder}: process {process.pid}" in result.stderr
        assert process.poll() is None


def claim_from_elsewhere(run, job=""):
    run.folder.mkdir(exist_ok=True)
    path = run.folder / ".claim-far-77-1"
    path.write_text(f"far boot 77 1 {job} 0\n")
    return path


def test_a_job_on_another_host_is_judged_by_its_heartbeat(images):
    shared = images()
    claim = claim_from_elsewhere(shared)
    silence = threading.Event()

    def beat():
        while not silence.wait(0.2):
            with claim.open("a") as file:
                file.write("1")

    heart = threading.Thread(target=beat)
    heart.start()
    try:
        assert "process 77 on far" in shared.train("--train_steps=1", status=2).stderr
    finally:
        silence.set()
        heart.join()
    assert "listening for the heartbeat" in shared.train("--train_steps=1").stderr
    assert not claim.exists()


@pytest.mark.parametrize(
    ("jobs", "listens"), [("11 RUNNING\n12 TIMEOUT", False), ("11 FAILED\n12 RUNNING", True)]
)
def test_a_task_of_an_array_is_judged_by_its_own_state(images, tmp_path, jobs, listens):
    squeue = tmp_path / "squeue"
    squeue.write_text(f"#!/bin/sh\necho '{jobs}'\n")
    squeue.chmod(0o755)
    run = images()
    claim_from_elsewhere(run, job=12)
    result = run.train("--train_steps=1", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert ("heartbeat" in result.stderr) == listens


def test_a_requeued_job_does_not_wait_for_its_former_self(images):
    requeued = images()
    claim_from_elsewhere(requeued, job=12)
    env = {"SLURM_JOB_ID": 12, "SLURM_RESTART_COUNT": 1}
    assert "heartbeat" not in requeued.train("--train_steps=1", env=env).stderr


def test_divergence_ends_the_job_with_advice_and_spares_the_checkpoints(images):
    diverging = images()
    diverging.train("--train_steps=2")
    flags = ["--train_steps=100", "--save_checkpoints_steps=2"]
    result = diverging.train(*flags, hparams="learning_rate_constant=1e30", ranks=2, status=1)
    assert result.stderr.count("training has diverged") == 1
    assert "Lower learning_rate_constant" in result.stderr
    assert diverging.steps_saved() == [2]
    with h5py.File(diverging.checkpoint()) as file:
        assert np.isfinite(file["parameters/hidden/weight"]).all()
    diverging.train("--train_steps=4")
