"""Whom ringtrain blames for real faults. These depend on speed: scripts/check-links runs them."""

import json
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.cluster import Cluster
from support.doctor import Report
from support.faults import busy_machine, slow_pair, slow_receiver, slow_sender, throttled_cpu

NODES = 8


@pytest.fixture(scope="session")
def running_cluster():
    with tempfile.TemporaryDirectory(prefix="mini-slurm-", dir="/tmp") as folder:
        cluster = Cluster(Path(folder))
        cluster.start(nodes=NODES)
        yield cluster
        cluster.stop()


@pytest.fixture(params=range(10))
def nodes(request):
    """The size of the job, and then two of its nodes. They differ from run to run."""
    count = 4 + request.param % 5
    return count, 1 + request.param % count, 1 + (request.param + 2) % count


def on_nodes(shell, count, command, status=None):
    srun = f"srun --mpi=pmix --nodelist=n[1-{count}] --ntasks-per-node=1"
    return shell.run(f"OMP_NUM_THREADS=1 {srun} ringtrain {command}", status=status, timeout=600)


def blamed(shell, count):
    printed = on_nodes(shell, count, "bench links --json")
    result = json.loads(printed.stdout)
    print(f"{count} nodes, {result['rounds']} rounds, {result['seconds']:.0f} s", printed.stderr)
    assert printed.returncode == (1 if result["suspects"] else 0)
    assert len(result["pairs"]) == count * (count - 1)
    return {
        (suspect["kind"], *(int(host[1:]) for host in (suspect["host"], suspect["peer"]) if host))
        for suspect in result["suspects"]
    }


def test_a_slow_sender(cluster, built, nodes):
    count, sick, _ = nodes
    with slow_sender(cluster, sick):
        assert blamed(built, count) == {("sending", sick)}


def test_a_slow_receiver(cluster, built, nodes):
    count, sick, _ = nodes
    with slow_receiver(cluster, sick):
        assert blamed(built, count) == {("receiving", sick)}


def test_a_slow_pair(cluster, built, nodes):
    count, *pair = nodes
    with slow_pair(cluster, *pair):
        assert blamed(built, count) == {("pair", *sorted(pair))}


def test_two_sick_nodes(cluster, built, nodes):
    count, one, other = nodes
    with slow_sender(cluster, one), slow_receiver(cluster, one), slow_sender(cluster, other):
        assert blamed(built, count) == {("link", one), ("sending", other)}


def test_a_throttled_cpu(cluster, built, nodes):
    count, sick, _ = nodes
    with throttled_cpu(cluster, sick):
        assert blamed(built, count) == {("device", sick)}


@pytest.mark.parametrize("run", range(20))
@pytest.mark.parametrize("load", [nullcontext, busy_machine])
def test_a_healthy_cluster(built, load, run):
    with load():
        assert not blamed(built, 4 + run % 5)


def test_doctor_warns_of_a_slow_link_and_fails_below_the_threshold(cluster, built):
    with slow_sender(cluster, 3):
        report = Report(on_nodes(built, 4, "doctor --json --min_bandwidth=0.05", status=1))
    assert report.find("peers", "warning", "n3 sends", "--exclude=n3")["ranks"] == [2]
    report.find("allreduce", "failure", "min_bandwidth")


def test_scaling_tells_a_slow_link_from_a_slow_rank(cluster, built):
    scaling = "bench scaling --workload=transformer_small --mode=weak --ranks=2 --steps=5"
    on_nodes(built, 2, f"{scaling} --output_dir=accepted", status=0)
    compared = f"{scaling} --baseline=accepted/scaling.json"
    with slow_sender(cluster, 2):
        printed = on_nodes(built, 2, compared, status=1).stdout
    assert "mostly from communication" in printed
    assert "(n" not in printed
    with throttled_cpu(cluster, 2):
        assert "mostly from compute: rank 1 (n2)" in on_nodes(built, 2, compared, status=1).stdout


def test_training_names_a_throttled_rank_and_no_healthy_one(cluster, built):
    train = (
        "train --problem=image_mnist --model=mnist_cnn --hparams_set=mnist_cnn --train_steps=3000"
    )
    assert "straggler" not in on_nodes(built, 2, f"{train} --output_dir=healthy", status=0).stderr
    with throttled_cpu(cluster, 2):
        log = on_nodes(built, 2, f"{train} --output_dir=sick", status=0).stderr
    assert log.count("straggler") == log.count("rank 1 (n2) is a straggler") == 1
