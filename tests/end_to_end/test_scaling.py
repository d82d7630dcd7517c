import json
import re
from xml.etree import ElementTree

import pytest

from support.programs import ringtrain

SCALING = ["bench", "scaling", "--workload=mnist_cnn", "--warmup=1", "--steps=2"]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """The output folder of a run that started its own ranks, and what it printed."""
    folder = tmp_path_factory.mktemp("scaling") / "results"
    return folder, ringtrain(*SCALING, "--ranks=1,2,3", f"--output_dir={folder}").stdout


def scaled_baseline(measured, path, factor):
    baseline = json.loads((measured[0] / "scaling.json").read_text())
    for point in baseline["points"]:
        point["items_per_second"] *= factor
    path.write_text(json.dumps(baseline))
    return f"--baseline={path}"


def test_both_modes_are_measured_at_each_count(measured):
    folder, table = measured
    points = json.loads((folder / "scaling.json").read_text())["points"]
    assert [(p["mode"], p["ranks"], p["global_batch_size"]) for p in points] == [
        (mode, ranks, 64 * ranks if mode == "weak" else 64)
        for ranks in (1, 2, 3)
        for mode in ("weak", "strong")
    ]
    for point in points:
        ranks, step, batch = point["ranks"], point["step_seconds"], point["global_batch_size"]
        assert point["items_per_second"] == pytest.approx(batch / step)
        ideal = ranks * points[0]["items_per_second"]
        assert point["efficiency"] == pytest.approx(batch / step / ideal)
        assert point["flops_per_step"] == pytest.approx(0.183e9 * batch / 64 / ranks, rel=0.01)
        parts = point["compute_seconds"] + point["exposed_communication_seconds"]
        assert parts == pytest.approx(step)
        times = [rank["compute_seconds"] for rank in point["by_rank"]]
        assert len(times) == ranks
        assert min(times) > 0
        assert times[point["slowest_rank"]] == max(times)
        assert f" {point['items_per_second']:,.0f} " in table


def test_a_ragged_workload_counts_the_tokens_that_its_steps_held():
    flags = ["--ranks=1", "--mode=strong", "--global_batch_size=61", "--warmup=0", "--steps=2"]
    printed = ringtrain("bench", "scaling", "--workload=transformer_base_ragged", *flags, "--json")
    (point,) = json.loads(printed.stdout)["points"]
    tokens = point["items_per_second"] * point["step_seconds"]
    assert 2 * tokens == pytest.approx(round(2 * tokens))
    assert round(2 * tokens) != 2 * 61
    assert point["flops_per_step"] / tokens == pytest.approx(378e9 / 1024, rel=0.02)


def test_groups_of_shards_fit_every_count_and_add_no_setting(measured, tmp_path):
    flags = ["--strategy=hybrid_sharded", "--shard_group_size=2", f"--output_dir={tmp_path}"]
    ringtrain(*SCALING, "--ranks=1,2", *flags)
    settings = json.loads((tmp_path / "scaling.json").read_text())["settings"]
    # A baseline that lacks a setting is refused, and old baselines must stay usable.
    usual = json.loads((measured[0] / "scaling.json").read_text())["settings"]
    assert settings == usual | {"strategy": "hybrid_sharded in groups of 2"}
    assert "shard_group_size" not in usual


def test_the_page_stands_alone_and_its_plots_are_well_formed(measured):
    page = (measured[0] / "scaling.html").read_text()
    assert not re.search(r"<script|<link|src=|href=|url\(|@import|\bnan\b|\binf\b", page)
    plots = [ElementTree.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", page, re.DOTALL)]
    assert len(plots) == 6
    assert len(plots[0].findall("circle")) == 6


@pytest.mark.parametrize(("factor", "status"), [(1e-6, 0), (1e6, 1)])
def test_the_exit_code_says_whether_a_baseline_is_met(measured, tmp_path, factor, status):
    flags = [scaled_baseline(measured, tmp_path / "baseline.json", factor), "--mode=weak", "--json"]
    result = ringtrain(*SCALING, *flags, f"--output_dir={tmp_path}", ranks=2, status=status)
    assert json.loads(result.stdout)["passed"] == (status == 0)
    assert ("Failed: " in result.stderr) == (status == 1)
    assert ["Passed: ", "Failed: "][status] in (tmp_path / "scaling.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "say how many ranks"),
        (["--ranks=1", "--tolerance=0.2"], "no effect without --baseline"),
        (["--ranks=1", "--baseline=scaling.json", "--tolerance=10"], "0.1 for 10%"),
        (["--ranks=1", "--baseline=scaling.json", "--allreduce=mpi"], "allreduce was auto"),
        (["--ranks=1", "--baseline=scaling.json", "--workload=transformer_base"], "was mnist_cnn"),
        (["--ranks=1", "--baseline=scaling.json", "--output_dir=."], "replace their own baseline"),
    ],
)
def test_wrong_flags_are_refused_before_anything_is_measured(measured, flags, message):
    errors = ringtrain(*SCALING, *flags, cwd=measured[0], status=2).stderr
    assert message in errors
    assert "images/s" not in errors
