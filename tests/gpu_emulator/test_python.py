"""The Python package's route to NCCL, on emulated GPUs."""

import pytest

from gpu_emulator.emulated import FOLDER, ORDERS, emulator
from support.python_package import RANKS, assert_passes, failure_of, python

PLUGIN = FOLDER / "libringtrain_cuda_emulated.so"
# The script's set-up, without its checks.
START = (
    f"import sys; sys.argv[1:] = ['{PLUGIN}']\n"
    + (RANKS / "gpu_arrays.py").read_text().split("for dtype in")[0]
)
SUMS = "for _ in range(9): world.allreduce_async(GpuArray(of(0, 5)), **on_stream).synchronize()"


@pytest.mark.parametrize(("ranks", "order"), [(None, "forward"), (2, "forward"), (3, "reverse")])
def test_dlpack_arrays_go_through_nccl_in_stream_order(ranks, order):
    assert_passes("gpu_arrays.py", PLUGIN, ranks=ranks, env=emulator(order))


@pytest.mark.parametrize("fault", ["drop_waits_before_collectives", "drop_waits_after_collectives"])
def test_a_missing_wait_between_streams_would_be_noticed(fault):
    script = (RANKS / "gpu_arrays.py", PLUGIN)
    runs = [
        python(*script, ranks=2, env=emulator(order, faults=fault), status=None) for order in ORDERS
    ]
    assert any("Arrays are not equal" in run.stderr for run in runs)


@pytest.mark.parametrize(
    ("code", "faults", "expected"),
    [
        (
            "world.allreduce(GpuArray(of(0, 5)), **on_stream).read()\n"
            "world.barrier() if rank else world.allreduce(GpuArray(of(0, 5)), **on_stream).read()",
            "",
            "rank 0 (HOST) is at allreduce: allreduce (sum) of 5 fp32 values on GPUs",
        ),
        (
            "world.allreduce(GpuArray(of(0, 5)), **on_stream).read(); world.set_stall_timeout(2)\n"
            "import time; time.sleep(999 * rank)\n"
            "world.allreduce(GpuArray(of(0, 5)), **on_stream).read()",
            "",
            "rank 1 (HOST) has not reached allreduce (allreduce (sum) of 5 fp32 values on GPUs)",
        ),
        (SUMS, "nccl_error", "the emulated network is down"),
        ("world.allreduce(GpuArray(of(0, 5, dtype='i2')), **on_stream)", "", "cannot reduce int16"),
    ],
    ids=["mismatch", "stall", "network", "int16"],
)
def test_a_failure_on_gpus_is_named(code, faults, expected):
    assert expected in failure_of(START + code, env=emulator(faults=faults))


def test_ranks_that_share_a_gpu_are_told_so():
    code = START.replace("world.local_rank", "0") + SUMS
    assert "each rank has a GPU of its own" in failure_of(code, env=emulator())


def test_groups_connect_their_gpus_in_the_programs_order():
    code = """
groups = [world.split(0) for _ in range(8)]
arrays = [GpuArray(of(rank, 5)) for _ in groups]
calls = [group.allreduce_async(array, **on_stream) for group, array in zip(groups, arrays)]
for call, array in zip(calls, arrays):
    call.wait()
    equal(array, total(5))"""
    python("-c", START + code, ranks=2, env=emulator(), timeout=100)


def test_a_process_without_cuda_is_told_so():
    code = """
from ringtrain import _arrays, _job, _library
_job.world().start(_library.Kind.ALLREDUCE, "x", _arrays.Array(0, (0,), "uint8", 1, 0, None))"""
    assert "no library in this process has" in failure_of(code, ranks=None)
