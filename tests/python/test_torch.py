"""The backend of torch.distributed and Horovod's interface, with the real PyTorch."""

import pytest

from support.python_package import assert_passes, failure_of, python, torch_python

DIST = """
import datetime, time, torch, torch.distributed as dist, ringtrain.torch
dist.init_process_group("ringtrain")
rank = dist.get_rank()
"""
HOROVOD = """
import time, torch, ringtrain.horovod.torch as hvd
hvd.init()
rank = hvd.rank()
"""


def test_every_call_of_torch_distributed_is_right():
    assert_passes("torch_collectives.py", "cpu", ranks=3, interpreter=torch_python())


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("script", ["torch_training.py", "horovod_training.py"])
def test_training_gives_the_weights_of_one_process(script, ranks, tmp_path):
    assert_passes(script, "cpu", tmp_path / "saved", ranks=ranks, interpreter=torch_python())


@pytest.mark.parametrize("ranks", [None, 3])
def test_horovods_options_and_refusals(ranks):
    assert_passes("horovod_options.py", ranks=ranks, interpreter=torch_python())


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            DIST + "model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))\n"
            "dist.group.WORLD.set_timeout(datetime.timedelta(seconds=2))\n"
            "time.sleep(999 * rank); model(torch.ones(2)).backward()",
            "rank 1 (HOST) has not reached dist.all_reduce (allreduce (sum) of 3 fp32 values)",
        ),
        (
            DIST + "try: {0: 0}[rank]; dist.barrier()\nfinally: dist.destroy_process_group()",
            "rank 1 (HOST) raised an exception, so all ranks were ended. Traceback",
        ),
        (DIST + "dist.new_group(backend='gloo')", "start the job with `ringtrain exec`"),
        (
            HOROVOD + "hvd.allreduce(torch.ones((2, 3) if rank else (3, 2)), name='x')",
            "rank 1 (HOST) is at allreduce (average) of 6 fp32 values, shape [2, 3]",
        ),
        (
            HOROVOD + "rank or hvd.allreduce(torch.ones(1), name='x')",
            "rank 1 (HOST) is at the end of its program, but rank 0 (HOST) is waiting for "
            "hvd.allreduce 'x'",
        ),
        (
            HOROVOD + "hvd.join() if rank else hvd.broadcast(torch.ones(1), 0)",
            "rank 1 (HOST) has joined, but rank 0 (HOST) is at unnamed call 1 (broadcast",
        ),
        (
            HOROVOD + "hvd.global_process_set.group.set_stall_timeout(2, 'this')\n"
            "hvd.allreduce(torch.ones(1), name=str(rank))",
            "rank 1 (HOST) has reached hvd.allreduce '1'",
        ),
        (
            HOROVOD + "rank or hvd.allreduce(torch.ones(1), name='loss')\nhvd.barrier()",
            "for different collectives. rank 0 (HOST) is at hvd.allreduce 'loss'",
        ),
    ],
    ids=["stall", "exception", "gloo", "shape", "exit", "join", "names", "deadlock"],
)
def test_a_failure_ends_the_job_and_names_its_cause(code, expected):
    assert expected in failure_of(code, interpreter=torch_python())


def test_ranks_from_another_launcher_are_refused():
    code = """
import torch.distributed as dist, ringtrain.torch
dist.init_process_group("ringtrain", store=dist.HashStore(), rank=1, world_size=4)"""
    errors = python("-c", code, interpreter=torch_python(), status=1).stderr
    assert "for rank 1 of 4, but for MPI it is rank 0 of 1" in errors
