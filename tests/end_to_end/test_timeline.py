import itertools
import os
import re
import signal
import subprocess

import pytest

from support.programs import RINGTRAIN, SOURCE, ringtrain, run
from support.timeline import Timeline
from support.training import rank_processes

BENCH = ["bench", "train", "--workload=mnist_cnn", "--warmup=1", "--steps=2"]


def test_every_rank_shows_its_ops_and_buckets_in_rows_that_nest(tmp_path):
    path = tmp_path / "new folder" / "trace.json"
    ringtrain(*BENCH, f"--timeline={path}", ranks=2)
    timeline = Timeline(path)
    for rank in (0, 1):
        steps = timeline.named("step", rank)
        assert len(steps) == 3
        hidden = timeline.named("linear", rank)[0]
        assert re.findall(r"\d+", hidden.arguments["output"]) == ["64", "64"]
        assert steps[0].holds(hidden)
        buckets = [s for s in timeline.spans if s.rank == rank and "step 2, bucket" in s.name]
        assert all(steps[1].holds(bucket) for bucket in buckets)
        assert sum(bucket.arguments["bytes"] for bucket in buckets) >= 4 * 347146
    for a, b in itertools.combinations(timeline.spans, 2):
        if (a.rank, a.row) == (b.rank, b.row):
            assert a.holds(b) or b.holds(a) or a.end <= b.start or b.end <= a.start, (a, b)


def test_a_rank_whose_clock_is_a_day_ahead_is_aligned(tmp_path):
    ahead = ["unshare", "--time", "--monotonic=86400", "--fork"]
    if subprocess.run([*ahead, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this needs the right to create a time namespace")
    bench = [RINGTRAIN, *BENCH, f"--timeline={tmp_path}/trace.json"]
    run(*bench, ":", "-n", 1, *ahead, *bench, ranks=1)
    timeline = Timeline(tmp_path / "trace.json")
    (label,) = timeline.described("process_labels", rank=1)
    slack = 1e3 * (int(re.search(r"within (\d+) us", label["labels"])[1]) + 1)
    assert slack < 60e9
    # Neither rank can end a sum before the other has begun it.
    (first,), (second,) = (timeline.named("step 2, bucket 1", rank) for rank in (0, 1))
    assert max(first.start, second.start) <= min(first.end, second.end) + slack


def test_tracing_changes_no_bit_and_shows_an_evaluation_as_one_span(text):
    plain, traced = text("plain"), text("traced")
    path = traced.folder / "trace.json"
    plain.train("--train_steps=3")
    traced.train("--train_steps=3", f"--timeline={path}")
    assert traced.arrays() == plain.arrays()
    timeline = Timeline(path)
    assert timeline.named("attention_backward")
    (evaluation,) = timeline.named("evaluation")
    assert [span for span in timeline.spans if evaluation.holds(span)] == [evaluation]

    traced.train("--train_steps=3", f"--timeline={path}")
    assert Timeline(path).spans == timeline.spans, "a run without a step replaced the file"


def test_a_run_that_stops_on_request_writes_it(images):
    stopped = images()
    path = stopped.folder / "trace.json"
    with stopped.training("--train_steps=1e9", f"--timeline={path}", ranks=2) as launcher:
        os.kill(rank_processes(launcher)[1], signal.SIGUSR1)
        assert launcher.wait(120) == 75, stopped.log()
    assert Timeline(path).named(f"step {stopped.steps_saved()[-1]}, bucket 1", rank=1)


def test_a_path_that_cannot_be_written_is_refused_before_the_first_step(images, tmp_path):
    refused = images()
    assert "not a plain file" in refused.train(f"--timeline={tmp_path}", status=2).stderr
    too_long = tmp_path / ("x" * 250)
    assert "File name too long" in refused.train(f"--timeline={too_long}", status=2).stderr
    assert not refused.folder.exists()


def test_the_tracing_backend_passes_on_every_call():
    """One that it left to Backend's default would lose a feature without a sign."""
    device = SOURCE / "src" / "ringtrain" / "device"
    calls = re.findall(r"virtual [^(~]+ (\w+)\(", (device / "backend.h").read_text())
    traced = (device / "forwarding_backend.h").read_text()
    assert "make_timer" in calls
    assert [call for call in calls if f"device_.{call}(" not in traced] == []
