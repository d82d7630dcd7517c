"""`bench links` on one machine. tests/health has its logic, and check_links.py has real faults."""

import json
import re
from xml.etree import ElementTree

import pytest

from support.programs import ringtrain


def test_the_ranks_of_one_node_are_measured_in_both_directions(tmp_path):
    flags = ["--json", "--tolerance=0.99", f"--output_dir={tmp_path}"]
    printed = ringtrain("bench", "links", *flags, ranks=3).stdout
    assert printed == (tmp_path / "links.json").read_text()
    result = json.loads(printed)
    assert (result["route"], result["suspects"], result["exclude"]) == ("MPI", [], "")
    assert sorted((pair["from_rank"], pair["to_rank"]) for pair in result["pairs"]) == [
        (one, other) for one in range(3) for other in range(3) if one != other
    ]
    for pair in result["pairs"]:
        assert min(pair["bytes_per_second"], pair["latency_seconds"]) > 0
    for rank in result["ranks"]:
        assert min(rank["gemm_flops_per_second"], rank["memory_bytes_per_second"]) > 0

    page = (tmp_path / "links.html").read_text()
    assert "the network was not tested" in page
    assert not re.search(r"<script|<link|src=|href=|url\(|@import|\bnan\b|\binf\b", page)
    plots = [ElementTree.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", page, re.DOTALL)]
    assert [len(plot.findall("rect")) for plot in plots[:2]] == [6, 6]


def test_one_rank_gets_its_rates_and_no_verdict():
    printed = ringtrain("bench", "links").stdout
    assert "GEMM GFLOP/s" in printed
    assert "no peers" in printed
    assert "Passed" not in printed


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--tolerance=30", "0.3 for 30%"),
        ("--rounds=1", "at least 2"),
        ("--output_dir=file", "file"),
    ],
)
def test_wrong_flags_are_refused_before_anything_is_measured(tmp_path, flag, message):
    (tmp_path / "file").touch()
    result = ringtrain("bench", "links", flag, ranks=2, cwd=tmp_path, status=2)
    assert message in result.stderr
    assert result.stdout == ""
