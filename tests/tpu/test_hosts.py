"""How a run with --use_tpu starts, stops and fails."""

import json
import os
import signal
import sys

import pytest

from support.cluster import wait_until
from support.jax_hosts import (
    JAX,
    exit_codes,
    host_log,
    jax_on_cpu,
    pod_of_two,
    two_hosts,
    unused_address,
)
from support.programs import RINGTRAIN, ringtrain, run
from support.training import children_of

ENDLESS = "--train_steps=1000000"


def wait_for_steps(training):
    wait_until(lambda: training.metrics_text().count("\n") > 2, lambda: host_log(training, 0))


def test_term_on_any_host_saves_and_the_run_resumes_as_if_unbroken(tiny):
    unbroken, resumed = tiny("unbroken"), tiny("resumed")
    dropout = "relu_dropout=0.2"
    for stopped_host in (1, 0):
        logged = len(resumed.metrics_text())
        with two_hosts(resumed, ENDLESS, hparams=dropout) as hosts:
            wait_until(lambda n=logged: len(resumed.metrics_text()) > n, "a step")
            hosts[stopped_host].terminate()
            assert exit_codes(hosts) == [75, 75]
        assert "(SIGTERM)" in host_log(resumed, 0)
        assert resumed.steps_saved()[-1] == resumed.metrics("train")[-1]["step"]
    with two_hosts(
        unbroken, f"--train_steps={resumed.steps_saved()[-1]}", hparams=dropout
    ) as hosts:
        assert exit_codes(hosts) == [0, 0]
    assert resumed.losses() == unbroken.losses()
    assert resumed.arrays() == unbroken.arrays()


def test_a_signal_to_the_whole_process_group_spares_the_worker(tiny):
    training = tiny()
    with training.training("--use_tpu", ENDLESS, env=jax_on_cpu()) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=120) == 75
    assert training.steps_saved() == [training.metrics("train")[-1]["step"]]


def test_every_host_leaves_with_the_first_hosts_refusal(tiny):
    training = tiny()
    with two_hosts(training, "--tpu_num_shards=8") as hosts:
        assert exit_codes(hosts) == [2, 2]
    assert "JAX has 4 devices" in host_log(training, 0)
    assert "the first host has ended the run" in host_log(training, 1)


def test_a_host_that_dies_ends_the_other(tiny):
    training = tiny()
    with two_hosts(training, ENDLESS) as hosts:
        wait_for_steps(training)
        hosts[1].kill()
        assert exit_codes(hosts) == [1, -signal.SIGKILL]
    assert json.loads((training.folder / "run.json").read_text())["state"] == "failed"
    assert "the JAX worker on" in host_log(training, 0)


def test_a_worker_that_dies_is_named(tiny):
    training = tiny()
    with training.training("--use_tpu", ENDLESS, env=jax_on_cpu()) as process:
        os.kill(*children_of(process.pid), signal.SIGKILL)
        assert process.wait(timeout=120) == 1
    assert "was ended by signal 9" in training.log()


def test_a_host_that_is_asked_to_stop_does_not_wait_forever_for_the_first(tiny):
    training = tiny()
    with two_hosts(training, ENDLESS, second=["--stall_timeout=40"]) as hosts:
        wait_for_steps(training)
        hosts[0].send_signal(signal.SIGSTOP)
        hosts[1].terminate()
        assert hosts[1].wait(timeout=120) == 1
    assert "has not answered for 40 s" in host_log(training, 1)


def test_the_wait_for_a_missing_host_ends_on_a_signal_or_a_timeout(tiny):
    env = pod_of_two(0, unused_address())
    arguments = tiny().arguments("--use_tpu")
    message = ringtrain(*arguments, "--stall_timeout=2", env=env, status=1).stderr
    assert "has not answered for 2 s. Check that the command runs on every host" in message
    stopped = run("timeout", "--preserve-status", 5, RINGTRAIN, *arguments, env=env, status=75)
    assert "stopped while JAX was starting (SIGTERM)" in stopped.stderr


@pytest.mark.parametrize("platforms", [None, "cuda"])
def test_a_machine_without_a_tpu_is_refused_with_the_reason(tiny, platforms):
    env = jax_on_cpu(JAX_PLATFORMS=platforms, TPU_LIBRARY_PATH=None)
    assert "libtpu" not in run(JAX / "bin/pip", "freeze").stdout
    training = tiny()
    for flags in ([], ["--hparams_range=transformer_base_range", "--autotune_objective=loss"]):
        message = training.train("--use_tpu", *flags, env=env, status=2).stderr
        assert "libtpu is not installed" in message
        assert "JAX_PLATFORMS=cpu" in message
        assert not training.folder.exists()


def test_a_python_without_jax_is_named(tiny, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    env = {"PATH": f"{tmp_path / 'bare/bin'}:{os.environ['PATH']}", "PYTHONPATH": None}
    message = tiny().train("--use_tpu", env=env, status=2).stderr
    assert f"{tmp_path}/bare/bin/python3 does not have it" in message


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model=gpt2"], "only --model=transformer, and not gpt2"),
        (["--pretrained=some/model"], "and not some/model"),
        (["--worker_gpu=2"], "--worker_gpu is for CPUs and GPUs"),
        (["--strategy=sharded"], "--strategy is for CPUs and GPUs"),
        (["--nouse_tpu", "--tpu_num_shards=8"], "no effect without --use_tpu"),
        (["--iterations_per_loop=100"], "on the TPU VM itself"),
        (["--dry_run", "--hparams=hiden_size=8"], "hidden_size"),
    ],
)
def test_what_a_tpu_cannot_do_is_refused_by_name(tiny, flags, cause):
    assert cause in tiny().train("--use_tpu", *flags, env=jax_on_cpu(), status=2).stderr


def test_launchers_and_slurm_are_refused(tiny):
    arguments = tiny().arguments()
    assert "takes no launcher" in ringtrain(*arguments, "--use_tpu", ranks=2, status=2).stderr
    for words in (
        ["--use_tpu", *arguments],
        [*arguments, "--use_tpu"],
        ["--use_tpu", "--", "true"],
    ):
        assert "not for Slurm" in ringtrain("submit", "--dry_run", *words, status=2).stderr
