import json

import pytest

from gpu_emulator.emulated import ORDERS, emulator
from support.programs import RINGTRAIN, ringtrain, run
from support.timeline import Timeline


def test_scaling_sums_over_some_of_the_gpus_and_then_over_all():
    flags = ["--workload=mnist_cnn", "--device=cuda", "--mode=strong", "--global_batch_size=3"]
    printed = ringtrain(
        "bench", "scaling", *flags, "--warmup=0", "--steps=1", "--json", ranks=3, env=emulator()
    )
    result = json.loads(printed.stdout)
    assert result["settings"]["device"] == "cuda"
    assert [len(point["by_rank"]) for point in result["points"]] == [1, 2, 3]
    assert all(point["share_of_ceiling"] > 0 for point in result["points"])


def test_a_timeline_says_that_its_spans_are_the_hosts(train, tmp_path):
    path = tmp_path / "trace.json"
    train(f"--timeline={path}", steps=2, ranks=2, env=emulator())
    timeline = Timeline(path)
    assert {"name": "host, queueing for the GPU"} in timeline.described("thread_name", rank=1)
    for name in ("linear", "start bucket", "wait for the GPU"):
        assert timeline.named(name, rank=1), name


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "collective", ["allreduce", "allgather", "reducescatter", "broadcast", "alltoall", "sendrecv"]
)
def test_each_collective_is_right_on_gpus_that_it_starts_itself(collective, order):
    flags = ["-b", "12", "-e", "1M", "-f", "256", "-n", "2", "-w", "0", "-r", "1", "-g", "3"]
    printed = ringtrain("bench", collective, *flags, "--json", env=emulator(order))
    assert "on cuda" in printed.stderr
    rows = [json.loads(line) for line in printed.stdout.splitlines()]
    assert [(row["ranks"], row["wrong"]) for row in rows] == [(3, 0)] * 3


def test_links_names_a_gpu_that_sends_slowly(tmp_path):
    script = '[ "$PMIX_RANK" = 1 ] && export RINGTRAIN_EMULATOR_FAULTS=nccl_sends_slowly; exec "$@"'
    links = [RINGTRAIN, "bench", "links", "--json", "--tolerance=0.8", f"--output_dir={tmp_path}"]
    # Each operation costs the emulator time in proportion to the memory in use.
    printed = run("sh", "-c", script, "sh", *links, ranks=3, env=emulator(memory_mib=64), status=1)
    result = json.loads(printed.stdout)
    assert (result["route"], len(result["pairs"])) == ("NCCL", 6)
    (suspect,) = result["suspects"]
    assert (suspect["kind"], suspect["ranks"]) == ("device", [1])
    assert "(rank 1) sends at" in suspect["reason"]
    assert (tmp_path / "exclude.txt").read_text() == f"{suspect['host']}\n"
