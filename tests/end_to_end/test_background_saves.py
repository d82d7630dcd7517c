"""Training goes on while a checkpoint is written, and loses nothing by that."""

import os
import signal

import pytest

from support.cluster import wait_until
from support.programs import RINGTRAIN
from support.programs import run as run_program
from support.storage import preloading
from support.tools import unavailable
from support.training import rank_processes

FLAGS = ["--train_steps=1e9", "--save_checkpoints_steps=40", "--local_eval_frequency=0"]


def slow_disk(run, stage):
    """Holds the write of step 40 at this stage, until the file that it also returns exists."""
    gate = run.folder.with_suffix(".gate")
    fault = {"FAULT_FILE": "checkpoint-40.h5", "FAULT_STAGE": stage, "FAULT": "slow"}
    return preloading("faulty_storage") | fault | {"FAULT_GATE": gate}, gate


def wait_for_step(run, step):
    wait_until(lambda: f'"step":{step},' in run.metrics_text().replace(" ", ""), run.log)


@pytest.mark.parametrize("strategy", ["mirrored", "sharded", "fully_sharded"])
def test_steps_go_on_during_a_save_and_a_stop_waits_for_it(text, strategy):
    run, paused = text("run"), text("paused")
    env, gate = slow_disk(run, "sync")
    with run.training(*FLAGS, f"--strategy={strategy}", ranks=2, env=env) as job:
        wait_for_step(run, 45)
        assert run.steps_saved() == []
        job.send_signal(signal.SIGUSR1)
        gate.touch()
        assert job.wait(60) == 75
    assert f"stopped at step {run.steps_saved()[-1]}" in run.log()

    paused.train("--train_steps=40", f"--strategy={strategy}", "--nobackground_saves", ranks=2)
    assert run.arrays(40) == paused.arrays(40)


def test_a_kill_during_a_save_leaves_no_checkpoint(text):
    run = text()
    env, _ = slow_disk(run, "sync")
    with run.training(*FLAGS, "--strategy=fully_sharded", ranks=2, env=env) as job:
        wait_for_step(run, 45)
        os.kill(rank_processes(job)[1], signal.SIGKILL)
        assert job.wait(60) != 0
    assert run.steps_saved() == []
    assert "resuming" not in run.train("--train_steps=2").stderr
    assert not list(run.folder.glob("*.partial"))


def test_a_disk_that_hangs_ends_the_job_at_the_next_save(text):
    run = text()
    env, _ = slow_disk(run, "sync")
    result = run.train(*FLAGS, "--stall_timeout=2", ranks=2, env=env, status=1)
    assert "saving step 40" in result.stderr
    assert "There is no checkpoint yet" in result.stderr


def test_without_background_saves_a_step_waits_for_the_disk(text):
    run = text()
    env, _ = slow_disk(run, "sync")
    flags = ["--nobackground_saves", "--stall_timeout=2", "--log_step_count_steps=1"]
    run.train(*FLAGS, *flags, ranks=2, env=env, status=1)
    assert run.metrics("train")[-1]["step"] == 40


def test_a_node_without_spare_memory_saves_in_the_foreground(text, tmp_path):
    namespace = ["unshare", "--map-root-user", "--mount"]
    if run_program(*namespace, "true", status=None).returncode != 0:
        unavailable("this test needs the right to create namespaces")
    meminfo = tmp_path / "meminfo"
    meminfo.write_text("MemTotal: 8000000 kB\nMemAvailable: 16 kB\n")
    short, roomy = text("short"), text("roomy")
    flags = ["--train_steps=6", "--save_checkpoints_steps=2"]
    with_meminfo = ["sh", "-c", 'mount --bind "$0" /proc/meminfo && exec "$@"', meminfo]
    said = run_program(*namespace, *with_meminfo, RINGTRAIN, *short.arguments(*flags)).stderr
    assert said.count("training pauses for each save") == 1
    assert "training pauses" not in roomy.train(*flags).stderr
    assert short.arrays(4) == roomy.arrays(4)
