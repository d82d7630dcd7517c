"""The package's collectives on arrays, and how a Python job ends."""

import json

import pytest

from support.programs import ringtrain
from support.python_package import assert_passes, failure_of, python

START = """
import os, sys, time, numpy as np, ringtrain
world = ringtrain.init()
rank = world.rank
"""


@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_collectives_give_numpys_results(ranks):
    assert_passes("arrays.py", ranks=ranks)


def test_collectives_work_without_shared_memory():
    assert_passes("arrays.py", ranks=3, env={"OMPI_MCA_osc": "^sm"})


def test_the_version_is_the_programs():
    version = python("-c", "import ringtrain; print(ringtrain.__version__)").stdout.strip()
    assert version in ringtrain("--version").stdout.split()


@pytest.mark.parametrize("first", ["from mpi4py import MPI", START], ids=["mpi4py", "ringtrain"])
@pytest.mark.parametrize("last", ["", "MPI.Finalize()"])
def test_either_package_may_start_and_end_mpi(first, last):
    code = f"""{first}{START}
from mpi4py import MPI
values = np.ones(500_000)
pending = world.allreduce_async(values)
assert MPI.COMM_WORLD.allreduce(rank) == 3
pending.wait()
half = ringtrain.adopt(MPI.COMM_WORLD.Split(rank % 2))
assert half.allreduce(values)[-1] == (3 if rank == 1 else 6)
{last}"""
    assert python("-c", code, ranks=3).stderr == ""


def test_too_low_a_thread_level_is_refused():
    code = "import mpi4py; mpi4py.rc.thread_level = 'single'; from mpi4py import MPI" + START
    assert "leave mpi4py.rc.thread_level at its default" in failure_of(code)


@pytest.mark.parametrize(
    "setup",
    ["", "sys.excepthook = sys.__excepthook__", "if rank: world.allreduce_async(np.ones(9))"],
)
def test_an_exception_ends_all_ranks_with_its_traceback(setup):
    errors = failure_of(
        START + setup + "\ndef load(): {}['label']\nload() if rank else time.sleep(999)"
    )
    assert "rank 1 (HOST) raised an exception, so all ranks were ended. Traceback" in errors
    assert "in load KeyError: 'label'" in errors


def test_an_exception_on_every_rank_is_printed_once():
    errors = failure_of(START + "world.barrier(); 1 / 0", ranks=3)
    assert errors.count("ZeroDivisionError") == 1


def test_a_barrier_in_a_finally_block_does_not_hide_the_exception():
    code = "try:\n  {0: 0}[rank]; world.allreduce(np.ones(1))\nfinally:\n  world.barrier()"
    errors = failure_of(START + code)
    assert "rank 1 is waiting for barrier while it handles this exception" in errors
    assert "KeyError: 1" in errors


def test_processes_of_torchrun_do_not_each_run_alone():
    errors = failure_of(START, ranks=None, env={"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": 2})
    assert "torchrun has started this process" in errors


@pytest.mark.parametrize(("env", "kept"), [({}, True), ({"MALLOC_TRIM_THRESHOLD_": 0}, False)])
def test_a_steps_memory_stays_in_the_process_unless_the_user_says_otherwise(env, kept):
    code = """
import resource, ringtrain._malloc
ringtrain._malloc.keep_freed_memory()
def step():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    [b"x" * (1 << 20) for _ in range(100)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
print(step(), step())"""
    first, second = map(int, python("-c", code, env=env).stdout.split())
    assert (second < first / 10) == kept


def test_one_process_keeps_pythons_own_traceback():
    assert failure_of(START + "1 / 0", ranks=None).startswith("Traceback")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "world.allreduce(np.ones(9000 + rank), name='loss')",
            "rank 1 (HOST) is at loss: allreduce (shared_memory) of 9,001 fp64 values",
        ),
        ("sys.exit(3) if rank else world.barrier()", "rank 1 (HOST) is at the end of the job"),
        (
            "world.recv(np.ones(3, 'f2'), 0) if rank else world.send(np.ones(4), 1)",
            "rank 0 (HOST) sends 4 fp64 values with tag 0. rank 1 (HOST) expects 3 fp16 values",
        ),
        (
            "world.alltoall(np.ones(2 + 2 * rank), out=np.ones(2 + 2 * rank))",
            "(HOST), which expects",
        ),
        (
            "world.set_stall_timeout(2); time.sleep(999 * rank); world.allreduce(np.ones(2))",
            "rank 1 (HOST) has not reached allreduce (allreduce (sum) of 2 fp64 values), after",
        ),
        (
            "world.set_stall_timeout(2); rank and world.recv(np.ones(1), 0)",
            "rank 0 (HOST) has reached the end of the program",
        ),
    ],
)
def test_a_rank_that_differs_or_stalls_is_named(code, expected):
    assert expected in failure_of(START + code)


def test_a_stall_in_a_split_group_names_the_rank_in_the_job():
    code = """
world.barrier()
world.set_stall_timeout(4)
if pair := world.split(0 if rank else None):
    time.sleep(999 * pair.rank)
    pair.barrier()"""
    assert "rank 2 (HOST) has not reached barrier" in failure_of(START + code, ranks=3)


def test_work_after_the_last_collective_or_with_keep_alive_is_no_stall():
    code = """
world.barrier()
world.set_stall_timeout(3)
for _ in range(40 * rank):
    time.sleep(0.1)
    ringtrain.keep_alive()
world.barrier()
time.sleep(4 * rank)
sys.exit(75)"""
    assert "ringtrain:" not in python("-c", START + code, ranks=2, status=75).stderr


def test_a_large_message_is_not_mixed_with_a_later_one_that_reuses_its_route():
    code = """
arrays = [np.full(1_500_000 if at % 8189 == 0 else 1, at * (1 - rank)) for at in range(8190)]
time.sleep(rank)
for pending in [(world.recv_async if rank else world.send_async)(one, 1 - rank) for one in arrays]:
    pending.wait()
assert all((array == at).all() for at, array in enumerate(arrays))"""
    python("-c", START + code, ranks=2)


def test_a_wait_that_the_program_has_given_up_is_no_stall():
    code = """
import contextlib, signal
world.barrier()
world.set_stall_timeout(3)
signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
signal.setitimer(signal.ITIMER_REAL, 0.2)
with contextlib.suppress(ZeroDivisionError):
    world.recv(np.ones(1), 1 - rank)
time.sleep(5)"""
    assert "ringtrain:" not in python("-c", START + code, ranks=2).stderr


def test_a_rank_that_never_adopts_ends_the_job():
    code = START + "from mpi4py import MPI\nrank or ringtrain.adopt(MPI.COMM_WORLD)"
    errors = failure_of(code, env={"HOROVOD_STALL_SHUTDOWN_TIME_SECONDS": 5})
    assert "gave up on the adoption of an MPI communicator" in errors


def test_a_signal_handler_runs_during_a_wait(tmp_path):
    code = """
import signal
signal.signal(signal.SIGALRM, lambda *_: open("handled", "w").close())
if rank == 0: signal.alarm(1)
while rank == 1 and not os.path.exists("handled"): time.sleep(0.05)
world.barrier()"""
    python("-c", START + code, ranks=2, cwd=tmp_path, timeout=60)
    assert (tmp_path / "handled").exists()


def test_a_forked_child_is_refused_and_leaves_the_job_alone():
    code = """
if os.fork() == 0: world.barrier()
os.wait()
print(world.allreduce(np.ones(1)))"""
    result = python("-c", START + code, ranks=2)
    assert result.stderr.count("RuntimeError: A forked process") == 2
    assert result.stdout.count("[2.]") == 2


def test_the_timeline_keeps_any_name_as_text(tmp_path):
    name, file = 'größe "1"\n\\', tmp_path / "timeline.json"
    code = f"world.allreduce(np.ones(5), name={name!r})"
    python("-c", START + code, ranks=2, env={"HOROVOD_TIMELINE": file})
    events = json.loads(file.read_text())["traceEvents"]
    assert [event["args"] for event in events if event["name"] == name] == [{"bytes": 40}] * 2
