"""The benchmarks that follow nccl-tests."""

import json

import pytest

from support.programs import RINGTRAIN, ringtrain, run

# On three ranks, from nccl-tests' PERFORMANCE.md.
BUS_FACTORS = {
    "allreduce": 4 / 3,
    "allgather": 2 / 3,
    "reducescatter": 2 / 3,
    "alltoall": 2 / 3,
    "broadcast": 1,
    "sendrecv": 1,
}


def rows_of(collective, flags, ranks=3):
    printed = ringtrain("bench", collective, *flags.split(), "--json", ranks=ranks).stdout
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.parametrize("more", ["-d float", "-d bfloat16 -r 2", "-d int64 -a 1"])
@pytest.mark.parametrize("collective", BUS_FACTORS)
def test_each_collective_is_right_and_has_its_bus_factor(collective, more):
    rows = rows_of(collective, f"-b 24 -e 8M -f 64 -n 2 {more}")
    assert [row["bytes"] for row in rows] == [24 * 64**power for power in range(4)]
    for row in rows:
        assert row["wrong"] == 0
        assert row["busbw"] == pytest.approx(row["algbw"] * BUS_FACTORS[collective])


@pytest.mark.parametrize("allreduce", ["ring", "mpi", "shared_memory"])
@pytest.mark.parametrize("collective", ["allgather", "reducescatter"])
def test_a_message_is_rounded_down_to_equal_blocks(collective, allreduce):
    rows = rows_of(collective, f"-b 1K -e 1M -f 1024 -n 2 --allreduce={allreduce}")
    assert [(row["bytes"], row["count"]) for row in rows] == [(1020, 85), (1048572, 87381)]


def test_sizes_that_are_too_small_for_the_blocks_share_one_row():
    assert [row["bytes"] for row in rows_of("alltoall", "-b 4 -e 64 -n 1")] == [12, 24, 60]


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        ("-b 4K -e 6K -f 1 -i 1024", [4096, 5120, 6144]),
        ("-b 1M -e 2M -f 1", [2**20, 2**21]),
        ("-b 8 -e 8 -T 60 -C 0 -R 0", [8]),
        ("-b8 -e16 -f2 -g1 -t 1 -c 0 -z 1 -p 1 -m 1 -G 0 -o sum -w 0 -N 2", [8, 16, 8, 16]),
    ],
)
def test_the_command_lines_of_nccl_tests_work(flags, sizes):
    assert [row["bytes"] for row in rows_of("allreduce", f"{flags} -n 1", ranks=2)] == sizes


def test_several_devices_for_one_process_become_ranks():
    (row,) = rows_of("sendrecv", "-b 8 -e 8 -g 3 --device=cpu", ranks=None)
    assert row["ranks"] == 3


def test_a_broadcast_shows_its_root():
    lines = ringtrain("bench", "broadcast", "-b8", "-e8", "-r1", ranks=2).stdout.splitlines()
    assert lines[2].split()[:5] == ["8", "2", "float", "none", "1"]


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("allreduce -g 8", "--ntasks-per-node=8"),
        ("broadcast -r 2", "the last rank is 1"),
        ("alltoall -e 4", "one element in each block"),
        ("alltoall -e 1024G", "for each of two buffers"),
    ],
)
def test_flags_that_do_not_suit_the_job_are_refused(words, cure):
    assert cure in ringtrain("bench", *words.split(), ranks=2, status=2).stderr


@pytest.mark.parametrize(
    "allreduce",
    [
        "auto",
        "ring",
        "mpi",
        "reduce_to_one",
        "recursive_doubling",
        "halving_doubling",
        "shared_memory",
    ],
)
def test_bench_allreduce_checks_every_size(allreduce):
    flags = ["-b", "4", "-e", "1M", "-f", "8", "-n", "2", f"--allreduce={allreduce}", "--json"]
    printed = run(RINGTRAIN, "bench", "allreduce", *flags, ranks=3).stdout
    rows = [json.loads(line) for line in printed.splitlines()]
    assert [row["bytes"] for row in rows] == [4 * 8**power for power in range(7)]
    for row in rows:
        assert row["wrong"] == 0
        assert row["busbw"] == pytest.approx(row["bytes"] / row["seconds"] / 1e9 * 4 / 3)


def test_bench_allreduce_prints_the_columns_of_nccl_tests():
    flags = ["-b", "1K", "-e", "2K", "-d", "bfloat16", "-g", "1", "--compare_mpi"]
    lines = ringtrain("bench", "allreduce", *flags, ranks=2).stdout.splitlines()
    assert lines[0].startswith("#")
    assert " ".join(lines[0].split()[1:9]) == "size count type redop root time algbw busbw"
    assert lines[3].split()[:5] == ["2048", "1024", "bfloat16", "sum", "-1"]
    assert lines[4] == "# Out of bounds values : 0 OK"


@pytest.mark.parametrize(
    ("flags", "ranks", "cure"),
    [(["-b", "lots"], 2, "64K"), (["-b", "2M", "-e", "1M"], 2, "at least"), ([], None, "mpirun")],
)
def test_bench_allreduce_refuses_what_it_cannot_time(flags, ranks, cure):
    assert cure in ringtrain("bench", "allreduce", *flags, ranks=ranks, status=2).stderr
