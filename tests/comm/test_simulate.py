"""benchmarks/simulate against closed forms of the alpha-beta model."""

import json

import pytest

from support.programs import BUILD, SOURCE, ringtrain, run
from support.tools import unavailable

# In microseconds: a message's latency, and the time to send a byte and to sum one.
ALPHA, BETA, GAMMA = 100, 0.01, 0.001
NETWORK = ["--latency_us=100", "--gigabits=0.8", "--memory_gigabytes=1"]
SIZE = 32 << 10  # It fits in one segment, so that nothing is pipelined.


def simulate(table, ranks, *flags, per_node=1, kib=32):
    """The cells of the table's only row, by column."""
    if not (BUILD / "tests/bin/simulator").exists():
        unavailable("the build found no SimGrid")
    job = [f"--tables={table}", f"--ranks={ranks}", f"--ranks_per_node={per_node}", f"--kib={kib}"]
    output = run(SOURCE / "benchmarks/simulate", *job, *NETWORK, *flags).stdout
    assert output.startswith("All times are simulated.")
    head, _, row = (line[2:-2].split(" | ") for line in output.splitlines() if line[:1] == "|")
    return dict(zip(head, row, strict=True))


def assert_shows(cell, value):
    assert float(cell.replace(",", "")) == pytest.approx(value, abs=0.051)


def test_each_algorithm_takes_the_time_of_its_closed_form():
    allreduce, others = simulate("allreduce", 8), simulate("others", 8)
    moved = SIZE * 7 / 8
    assert_shows(allreduce["ring"], 14 * ALPHA + moved * (2 * BETA + GAMMA))
    assert_shows(allreduce["halving_doubling"], 6 * ALPHA + moved * (2 * BETA + GAMMA))
    assert_shows(allreduce["recursive_doubling"], 3 * (ALPHA + SIZE * (BETA + GAMMA)))
    assert_shows(others["reducescatter"], 7 * ALPHA + moved * (BETA + GAMMA))
    assert_shows(others["allgather"], 3 * ALPHA + moved * BETA)


def test_rails_share_the_link_of_their_node():
    part = SIZE / 4
    between_nodes = 2 * ALPHA + SIZE * BETA + part / 2 * GAMMA
    assert_shows(simulate("allreduce", 8, per_node=4)["ring"], between_nodes + 7 * part * GAMMA)


def test_distant_partners_share_an_uplink():
    row = simulate("allreduce", 4, "--nodes_per_switch=2", "--uplinks=1")
    assert_shows(row["recursive_doubling"], 2 * (ALPHA + SIZE * GAMMA) + (1 + 2) * SIZE * BETA)


def test_segments_hide_all_sums_but_the_last():
    row = simulate("allreduce", 2, kib=600)
    assert_shows(row["recursive_doubling"], ALPHA + (600 << 10) * BETA + (60 << 10) * GAMMA)


def test_a_bucket_takes_one_hop_per_poll_and_the_rest_is_exposed(tmp_path):
    def span(name, start, end, **arguments):
        return {
            "ph": "X",
            "pid": 0,
            "name": name,
            "ts": start,
            "dur": end - start,
            "args": arguments,
        }

    events = [
        span("step", 0, 1000),
        span("send gradients", 100, 200),
        span("step 1, bucket 1", 150, 800, bytes=SIZE),
        span("send gradients", 500, 600),
        span("step 1, bucket 2", 550, 800, bytes=SIZE),
        span("wait for ranks", 700, 800),
    ]
    (tmp_path / "step.json").write_text(json.dumps({"traceEvents": events}))
    flags = [f"--timeline={tmp_path}/step.json", "--compute_seconds=7", "--allreduce=ring"]
    row = simulate("training", 2, *flags, "--latency_us=1e5")
    # The second bucket's two hops are exposed, and the first bucket's last hop runs beside them.
    assert float(row["Step, ms"].replace(",", "")) == pytest.approx(7000 + 2 * 100, abs=1)


def test_the_projection_finds_every_gradient_in_a_real_timeline(tmp_path):
    path = tmp_path / "step.json"
    flags = ["--workload=mnist_cnn", "--warmup=1", "--steps=1", f"--timeline={path}", "--json"]
    parameters = json.loads(ringtrain("bench", "train", *flags, ranks=2).stdout)["parameters"]
    row = simulate("training", 2, f"--timeline={path}", "--compute_seconds=1e-6", "--gigabits=0.01")
    # On two ranks each byte crosses the link once. Alignment and latency add less than 1%.
    milliseconds = 4 * parameters / 1250
    assert milliseconds < float(row["Step, ms"].replace(",", "")) < 1.01 * milliseconds
