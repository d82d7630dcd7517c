"""The public collectives, from a program of a user's kind."""

import json

import pytest

from gpu_emulator.emulated import emulator
from support.programs import BUILD, run

ON_HOST, ON_GPU = (BUILD / "tests" / "bin" / f"library_on_{place}" for place in ("host", "gpu"))
needs_emulator = pytest.mark.skipif(not ON_GPU.exists(), reason="this build is for CPUs only")
PLACES = pytest.mark.parametrize("place", ["host", pytest.param("gpu", marks=needs_emulator)])


def library(place, *arguments, ranks=2, env=None, order="forward", **options):
    if place == "host":
        return run(ON_HOST, *arguments, ranks=ranks, env=env, **options)
    env = emulator(order, devices=ranks) | (env or {})
    return run(ON_GPU, *arguments, ranks=ranks, env=env, **options)


@PLACES
@pytest.mark.parametrize("ranks", range(1, 8))
def test_every_collective_equals_mpi(place, ranks):
    # Of 35 rounds in a row, each has another pair of a collective and a type.
    rounds = 210 if place == "host" else 35
    env = {"HOROVOD_FUSION_THRESHOLD": 20_000 if ranks % 2 else None}
    order = "reverse" if ranks % 2 else "forward"
    assert library(place, "compare", rounds, ranks=ranks, env=env, order=order).stderr == ""


def test_a_program_keeps_its_own_communicator_and_messages():
    lines = library("host", "adopt", ranks=3).stdout.splitlines()
    assert sorted(lines) == ["0 is 2 and got 7", "1 is 1 and got 7", "2 is 0 and got 7"]


@PLACES
@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("size", ["disagree", "weights: allreduce", "10 fp32", "20 fp32"]),
        ("name", ["disagree", "biases: allreduce", "weights: allreduce"]),
        ("reduction", ["disagree", "(max"]),
        ("type", ["disagree", "fp32", "fp64"]),
        ("counts", ["rank 1", "tokens: alltoall needs 2 counts that add up to 10"]),
        ("missing", ["disagree", "the epoch's end", "the end of the job"]),
    ],
)
def test_a_mistake_is_reported_by_name(place, mistake, words):
    message = library(place, mistake, status=1).stderr
    assert [word for word in words if word not in message] == [], message


@PLACES
@pytest.mark.parametrize("ranks", [2, 3])
def test_a_caught_exception_leaves_no_collective_on_freed_memory(place, ranks):
    library(place, "throw", "caught", ranks=ranks)


@PLACES
@pytest.mark.parametrize(
    ("other_rank", "words"),
    [
        ("takes_part", ["rank 1", "a bad batch"]),
        ("skips_it", ["disagree", "values: allreduce", "the next epoch"]),
        ("fails_first", ["rank 0", "no such file"]),
        ("never_arrives", ["has thrown an exception, but must finish values", "has not reached"]),
    ],
)
def test_an_exception_on_one_rank_with_a_collective_in_flight_is_reported(place, other_rank, words):
    env = {"HOROVOD_STALL_SHUTDOWN_TIME_SECONDS": 4 if other_rank == "never_arrives" else None}
    message = library(place, "throw", other_rank, env=env, status=1, timeout=120).stderr
    assert [word for word in words if word not in message] == [], message


@needs_emulator
def test_host_memory_is_not_taken_for_a_gpus():
    assert "memory that is not on GPU" in library("gpu", "host_pointer", status=1).stderr


@PLACES
def test_horovods_shutdown_time_ends_a_stall(place):
    result = library(place, "late", env={"HOROVOD_STALL_SHUTDOWN_TIME_SECONDS": 1}, status=1)
    assert "rank 1" in result.stderr
    assert "has not reached weights" in result.stderr


def test_horovods_check_time_only_warns():
    env = {"HOROVOD_STALL_CHECK_TIME_SECONDS": 1, "HOROVOD_STALL_SHUTDOWN_TIME_SECONDS": 0}
    assert library("host", "late", env=env).stderr.count("warning: rank 1") == 1
    env |= {"HOROVOD_STALL_SHUTDOWN_TIME_SECONDS": 2, "HOROVOD_STALL_CHECK_DISABLE": 1}
    assert library("host", "late", env=env).stderr == ""


@pytest.mark.parametrize(("threshold", "sizes"), [(None, [120]), (0, [40, 80])])
def test_horovods_timeline_shows_what_was_fused(tmp_path, threshold, sizes):
    path = tmp_path / "timeline.json"
    env = {"HOROVOD_TIMELINE": path, "HOROVOD_FUSION_THRESHOLD": threshold}
    library("host", "many_small", env=env)
    events = json.loads(path.read_text())["traceEvents"]
    found = [one["args"]["bytes"] for one in events if (one["name"], one["pid"]) == ("group", 1)]
    assert found == sizes


def test_a_variable_that_is_no_number_is_refused():
    result = library("host", "size", env={"HOROVOD_FUSION_THRESHOLD": "64MB"}, status=2)
    assert "HOROVOD_FUSION_THRESHOLD is '64MB'" in result.stderr
