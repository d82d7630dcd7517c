"""Whatever ordinarily ends a process from outside makes a run save first."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support.cluster import wait_until
from support.training import rank_processes

NO_SAVES = "--local_eval_frequency=0"
ENDLESS = "--train_steps=1e9"
OWN_RANKS = ["--worker_gpu=2", "--device=cpu"]


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGUSR2", "SIGTERM"])
def test_a_signal_to_one_rank_makes_all_save_and_resuming_is_exact(text, name):
    stopped, whole = text("stopped"), text("whole")
    with stopped.training(ENDLESS, NO_SAVES, ranks=3) as launcher:
        os.kill(rank_processes(launcher)[2], signal.Signals[name])
        assert launcher.wait(120) == 75, stopped.log()
    (step,) = stopped.steps_saved()
    assert (stopped.folder / "stopped").read_text() == f"{name}\n"
    assert stopped.log().count(f"stopped at step {step:,} ({name})") == 1

    for run in (stopped, whole):
        run.train(f"--train_steps={step + 3}", NO_SAVES, ranks=3)
    assert stopped.arrays() == whole.arrays()
    assert not (stopped.folder / "stopped").exists()


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGXCPU"])
def test_a_single_process_saves(images, name):
    stopped = images()
    with stopped.training(ENDLESS, NO_SAVES) as process:
        process.send_signal(signal.Signals[name])
        assert process.wait(120) == 75
    assert stopped.steps_saved() == [stopped.metrics("train")[-1]["step"]]
    assert (stopped.folder / "stopped").read_text() == f"{name}\n"


def test_a_hangup_under_nohup_changes_nothing(images):
    run = images()
    with run.training(ENDLESS, NO_SAVES, wrapper=["nohup"]) as process:
        process.send_signal(signal.SIGHUP)
        lines = run.metrics_text().count("\n")
        wait_until(lambda: run.metrics_text().count("\n") > lines + 10, run.log)
        process.terminate()
        assert process.wait(120) == 75
    assert (run.folder / "stopped").read_text() == "SIGTERM\n"


# A terminal sends its signals to the whole process group, which includes mpirun.
@pytest.mark.parametrize(
    ("name", "send"), [("SIGTERM", os.kill), ("SIGINT", os.killpg), ("SIGHUP", os.killpg)]
)
def test_self_launched_ranks_get_all_the_time_that_they_need(images, name, send):
    stopped = images()
    with stopped.training(ENDLESS, NO_SAVES, *OWN_RANKS) as process:
        slow = rank_processes(process)[1]
        os.kill(slow, signal.SIGSTOP)
        send(process.pid, signal.Signals[name])
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)  # mpirun would have killed its ranks by now.
        os.kill(slow, signal.SIGCONT)
        assert process.wait(120) == 75, stopped.log()
    assert stopped.log().endswith("Run the same command to resume.\n")
    assert stopped.steps_saved() == [stopped.metrics("train")[-1]["step"]]
    assert (stopped.folder / "stopped").read_text() == f"{name}\n"


def is_alive(process):
    try:
        return "zombie" not in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_self_launched_ranks_do_not_outlive_a_kill_or_a_second_ctrl_c(images, name):
    run = images()

    with run.training(ENDLESS, NO_SAVES, *OWN_RANKS) as process:
        ranks = rank_processes(process)
        os.kill(ranks[1], signal.SIGSTOP)

        def has_ended():
            process.send_signal(signal.Signals[name])
            return process.poll() is not None

        wait_until(has_ended, "the command's end")
    with suppress(ProcessLookupError):
        os.kill(ranks[1], signal.SIGCONT)
    wait_until(lambda: not any(map(is_alive, ranks.values())), "the ranks' end", timeout=60)
