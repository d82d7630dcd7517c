"""A job whose GPU or NCCL fails recovers, or else ends and says why."""

import re

import pytest

from gpu_emulator.emulated import FOLDER, emulator
from support.programs import BUILD, run


def failure(train, *flags, **options):
    return " ".join(train(*flags, status=1, **options).stderr.split())


@pytest.mark.parametrize("ranks", [None, 2])
def test_running_out_of_gpu_memory_gives_the_fix(train, ranks):
    # The weights fit, and the activations do not.
    hparams = {"num_filters": 2048, "hidden_size": 1, "global_batch_size": 100}
    message = failure(train, ranks=ranks, env=emulator(memory_mib=16), **hparams)
    assert "out of GPU memory" in message
    assert "Lower batch_size" in message


def test_an_asynchronous_error_ends_the_job_without_waiting_for_the_deadline(train):
    message = failure(train, "--stall_timeout=0", ranks=2, env=emulator(faults="nccl_error"))
    assert "the emulated network is down" in message
    assert "--allreduce=mpi" in message


@pytest.mark.parametrize(
    ("faults", "phase"),
    [
        ("nccl_init_hangs", "gave up on NCCL's initialisation"),
        ("nccl_error,nccl_abort_hangs", "gave up on NCCL's abort"),
        ("nccl_stalls,short_queues", "gave up on a call into CUDA or NCCL"),
        ("nccl_stalls", r"step \d+, bucket \d+ has not completed"),
    ],
)
def test_a_hang_in_nccl_ends_the_job_and_names_the_phase(train, faults, phase):
    message = failure(train, "--stall_timeout=4", ranks=2, env=emulator(faults=faults))
    assert re.search(phase, message)


def test_mpi_is_the_way_out_when_nccl_hangs(train):
    train("--allreduce=mpi", ranks=2, steps=1, env=emulator(faults="nccl_init_hangs"))


NONBLOCKING = {"NCCL_COMM_BLOCKING": 0}


@pytest.mark.parametrize("strategy", ["mirrored", "sharded"])
def test_training_is_the_same_when_nccl_does_not_block(train, strategy):
    blocking, nonblocking = (
        train(f"--strategy={strategy}", ranks=2, steps=4, env=emulator() | setting)
        for setting in ({}, NONBLOCKING)
    )
    assert nonblocking.weights(4).tolist() == blocking.weights(4).tolist()


def test_every_collective_equals_mpi_when_nccl_does_not_block():
    program = BUILD / "tests" / "bin" / "library_on_gpu"
    assert run(program, "compare", 35, ranks=2, env=emulator(devices=2) | NONBLOCKING).stderr == ""


def test_a_refused_convolution_algorithm_gives_way_to_the_next_or_to_fp32():
    env = emulator(faults="cudnn_refuses_first_choice")
    result = run(FOLDER / "gpu_conformance", "--gtest_filter=*convolution*", env=env)
    assert re.search(r"PASSED +\] [1-9]", result.stdout)


def test_a_refused_convolution_algorithm_is_not_tried_again(train, on_cpu):
    # The emulator ends a process that repeats a refused call.
    losses = train(env=emulator(faults="cudnn_refuses_first_choice")).losses()
    assert losses["train", 8] == pytest.approx(on_cpu("mnist_cnn").losses()["train", 8], rel=1e-5)
