"""scripts/gpu-check, on emulated GPUs."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from gpu_emulator.emulated import emulator
from support.programs import BUILD, SOURCE, run

SCRIPT = SOURCE / "scripts" / "gpu-check"
CHECKER = BUILD / "bin" / "gpu_check"
NO_PYTHON = {"PYTHON": "/no/python"}


def program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def stand_in_build(folder, body):
    """A build whose gpu_check is a shell script. It knows one workload."""
    (folder / "bin").mkdir()
    (folder / "lib").symlink_to(BUILD / "lib")
    program(folder / "bin" / "gpu_check", f'[ "$1" = list ] && exec echo toy/64\n{body}')
    return f"--from={folder}"


def records_in(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_a_packed_folder_runs_every_part_without_python(tmp_path):
    packed = tmp_path / "a packed folder"
    run(SCRIPT, "--from", BUILD, "--pack", packed)
    assert sum(file.stat().st_size for file in packed.rglob("*")) < 40e6
    assert (packed / "benchmarks" / "peers" / "torch_buckets.py").exists()
    saved = tmp_path / "results.json"
    # Other tests run the whole conformance suite.
    parts = ["conformance", "train", "nccl", "*/bf16", "*/mnist_cnn/fp32", "--cases=convert"]

    report = run(
        packed / "scripts" / "gpu-check",
        "--small",
        f"--json={saved}",
        *parts,
        env=emulator(devices=3) | NO_PYTHON,
    ).stdout

    for line in (
        "ok +convert_bf16",
        "ok +mnist_cnn in fp32 follows the reference backend",
        "ok +transformer_small in bf16 learns",
        "ok +NCCL on 3 GPUs, held to its ring",
        "ok +the Python package's NCCL calls on 3 GPUs",
        r" +32 +128 +fused +\d",
        r"attention_backward +3 +\d",
        "== All step times\nThese figures are MEANINGLESS",
        r"transformer_base_ragged/16384 +bf16 +ringtrain +\d+\.\d\d +[\d,]+ +tokens",
        "mnist_cnn +fp32 +PyTorch eager .* absent: /no/python has no PyTorch",
        "MFU in bf16 on Emulated GPU is against the measured GEMM rate",
        "All checks passed",
    ):
        assert re.search(f"^{line}", report, re.MULTILINE), report
    assert "skipped" not in report
    records = records_in(saved)
    assert {one["record"] for one in records} == {"part", "check", "attention", "op", "step"}
    assert all(one["meaningless"] for one in records if "card" in one)


def test_the_python_part_runs_the_package_on_every_gpu_and_can_fail():
    arguments, env = (SCRIPT, "--from", BUILD, "python"), {"PYTHON": sys.executable}
    report = run(*arguments, env=emulator(devices=2) | env).stdout
    assert "on 2 of 2 GPUs\nok      gpu_arrays.py" in report
    report = run(*arguments, env=emulator(devices=2, faults="nccl_error") | env, status=1).stdout
    assert "FAILED  gpu_arrays.py" in report


def test_without_arguments_every_part_runs_but_the_sanitizer(tmp_path):
    report = run(SCRIPT, stand_in_build(tmp_path, 'echo "$@"'), env=NO_PYTHON).stdout
    measured = [
        f"{group}/{precision}"
        for group in ("attention", "ops/toy/64", "time/toy/64")
        for precision in ("fp32", "bf16")
    ]
    assert re.findall("^== (.*)", report, re.M) == [
        "survey",
        "self-check",
        "conformance",
        "train",
        "nccl",
        "python",
        *measured,
    ]
    assert re.search("compare --peer=.*torch_train.py .* toy --tokens=64 bf16", report)


def test_parts_are_chosen_by_name_group_or_wildcard():
    listed = run(SCRIPT, f"--from={BUILD}", "--list", "nccl", "attention", "time/*ragged/*/bf16")
    assert listed.stdout.split() == [
        "survey",
        "nccl",
        "attention/fp32",
        "attention/bf16",
        "time/transformer_base_ragged/4096/bf16",
        "time/transformer_base_ragged/16384/bf16",
    ]


def test_a_part_that_fails_crashes_or_hangs_fails_the_whole_and_the_rest_still_run(tmp_path):
    build = stand_in_build(
        tmp_path,
        """case "$2 $3" in
             "train ") exit 1 ;;
             "nccl ") sleep 600 & echo $! >"$0.child"; wait ;;
             "attention fp32") kill -KILL $$ ;;
           esac""",
    )
    program(tmp_path / "compute-sanitizer", 'echo "$@"; [ "$4" != racecheck ]')
    path = f"{tmp_path}:{os.environ['PATH']}"

    result = run(SCRIPT, build, "--sanitize", "--deadline=3", env={"PATH": path}, status=1)

    assert "FAILED: train; nccl; sanitize/racecheck; attention/fp32\n" in result.stderr
    assert "== nccl\nFAILED  it did not end within 3 s" in result.stdout
    assert "== attention/fp32\nFAILED  it was ended by signal 9" in result.stdout
    assert "== time/toy/64/bf16" in result.stdout
    assert re.search("--tool synccheck .*gpu_check .*--timeout=0 conformance", result.stdout)
    child = Path("/proc", (tmp_path / "bin" / "gpu_check.child").read_text().strip(), "cmdline")
    assert not child.exists() or "sleep" not in child.read_text()


def test_the_time_command_prints_only_the_median_step():
    flags = ["--small", "--tokens=8192", "--warmup=0", "--steps=1"]
    result = run(CHECKER, *flags, "time", "transformer_base_ragged", "bf16", env=emulator())
    assert re.fullmatch(r"\d+\.\d{6}\n", result.stdout)


@pytest.mark.parametrize("side", ["before", "after"])
def test_the_nccl_check_sees_a_missing_wait(side):
    results = [
        run(
            CHECKER,
            "--small",
            "nccl",
            env=emulator(order, devices=2, faults=f"drop_waits_{side}_collectives"),
            status=None,
        )
        for order in ("forward", "reverse")
    ]
    assert any(one.returncode == 1 and "elements gave" in one.stderr for one in results)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ("nccl_error", "the emulated network is down"),
        ("nccl_stalls", "NCCL may be waiting for a rank"),
        ("nccl_init_hangs", "gave up on NCCL's initialisation"),
        ("nccl_stalls,nccl_abort_hangs", "gave up on NCCL's abort"),
    ],
)
def test_trouble_in_nccl_ends_the_check_and_is_named(faults, message):
    environment = emulator(devices=1, faults=faults)
    result = run(CHECKER, "--small", "--timeout=1", "nccl", env=environment, status=1)
    assert message in result.stderr
    assert "FAILED  NCCL on 1 GPU" in result.stdout


@pytest.mark.parametrize("ops", ["attention", "convolution"])
def test_ops_conform_with_no_workspace_to_spare(ops):
    environment = emulator() | {"RINGTRAIN_CUDA_WORKSPACE_MIB": 0}
    assert (
        f"ok      {ops}_backward_bf16" in run(CHECKER, "conformance", ops, env=environment).stdout
    )


def test_a_workspace_limit_that_is_no_number_is_refused():
    environment = emulator() | {"RINGTRAIN_CUDA_WORKSPACE_MIB": "1G"}
    result = run(CHECKER, "conformance", env=environment, status=2)
    assert "RINGTRAIN_CUDA_WORKSPACE_MIB must be a whole number" in result.stderr


def test_the_self_check_part_fails_with_wrong_tensor_cores():
    report = run(CHECKER, "self-check", env=emulator(faults="wrong_mma"), status=1).stdout
    assert "FAILED  self-check in bf16: attention gave" in report
    assert "ok      self-check in fp32" in report


def test_bf16_is_skipped_on_a_gpu_without_it():
    report = run(CHECKER, "conformance", "convert", env=emulator(capability=75)).stdout
    assert "ok      convert_fp32" in report
    assert "skipped convert_bf16: bf16 needs a GPU of sm_80" in report


def test_the_real_plugin_loads_and_reports_without_a_gpu():
    # The tests' environment hides the GPUs of a machine that has some.
    report = run(SCRIPT, f"--from={BUILD}", status=77).stdout
    for library in ("cudart", "cublas", "cudnn", "nccl"):
        assert re.search(rf"^\w+ [\d.]+ \(built with [\d.]+\), /.*lib{library}\.so", report, re.M)
    assert re.search("no NVIDIA driver|shows no GPU", report)


def test_a_fault_of_the_driver_is_a_failure_and_not_a_skip():
    result = run(SCRIPT, f"--from={BUILD}", env=emulator(faults="stub_driver"), status=1)
    assert "stub" in result.stdout


@pytest.mark.parametrize(
    "argument",
    [
        "--smal",
        "--pack",
        "--from=/nowhere",
        "--deadline=5m",
        "--peak-bf16=fast",
        "--json=/no/where",
        "tiem",
    ],
)
def test_wrong_usage_is_refused(argument):
    assert argument.split("=")[-1] in run(SCRIPT, f"--from={BUILD}", argument, status=2).stderr
