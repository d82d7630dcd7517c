"""After an exception in a step, a user's training loop can retry it, or else the job ends."""

import pytest

from gpu_emulator.emulated import FOLDER, emulator
from support.programs import BUILD, run

PROGRAM = BUILD / "tests" / "bin" / "interrupted_steps"
needs_emulator = pytest.mark.skipif(
    not (FOLDER / "libringtrain_cuda_emulated.so").exists(), reason="this build is for CPUs only"
)
STRATEGIES = pytest.mark.parametrize("strategy", ["mirrored", "sharded"])
EXCHANGES = pytest.mark.parametrize(
    ("device", "allreduce"),
    [
        ("cpu", "shared_memory"),
        ("cpu", "ring"),
        pytest.param("cuda", "nccl", marks=needs_emulator),
        pytest.param("cuda", "mpi", marks=needs_emulator),
    ],
)


def loop(scenario, strategy, device="cpu", allreduce="auto", compression="fp32", ranks=2, status=1):
    env = emulator(devices=ranks) | {"RINGTRAIN_CUDA_SELF_CHECK": 0} if device == "cuda" else {}
    arguments = (scenario, strategy, allreduce, compression)
    return run(PROGRAM, *arguments, ranks=ranks, env=env, status=status, timeout=120)


@STRATEGIES
@EXCHANGES
@pytest.mark.parametrize(("ranks", "compression"), [(2, "fp32"), (3, "bf16")])
def test_a_retried_step_gives_the_weights_of_a_clean_run(
    strategy, device, allreduce, ranks, compression
):
    result = loop("recover", strategy, device, allreduce, compression, ranks, status=0)
    assert result.stdout == f"recovered on {device}\n"


@STRATEGIES
@EXCHANGES
def test_a_retry_on_one_rank_after_buckets_were_sent_ends_the_job(strategy, device, allreduce):
    message = loop("backward_on_one_rank", strategy, device, allreduce).stderr
    assert "the ranks disagree" in message
    assert "is at the restart after an exception in step 2, with" in message


@STRATEGIES
@EXCHANGES
def test_a_step_that_one_rank_skips_ends_the_job(strategy, device, allreduce):
    message = loop("skip_on_one_rank", strategy, device, allreduce).stderr
    assert [word for word in ("disagree", "step 2", "step 3") if word not in message] == []


@STRATEGIES
@EXCHANGES
def test_an_interrupted_update_ends_the_job(strategy, device, allreduce):
    message = loop("update", strategy, device, allreduce).stderr
    assert "an exception interrupted the update of step 1" in message


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        ("sends_too_early", "only in the last learn() of a step"),
        ("no_begin_step", "Call begin_step() at the start of every step"),
    ],
)
def test_a_loop_that_would_train_on_wrong_gradients_is_told_the_fix(mistake, fix):
    assert fix in loop(mistake, "mirrored").stderr
