"""`ringtrain doctor` on emulated GPUs."""

import pytest

from gpu_emulator.emulated import emulator
from support.building import shared_library
from support.doctor import doctor


def preloading(folder, source):
    return {
        "LD_PRELOAD": shared_library(folder / "broken.so", source),
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
    }


@pytest.mark.parametrize(
    ("flag", "route"),
    [("--precision=fp32", "NCCL"), ("--precision=bf16", "NCCL"), ("--allreduce=mpi", "MPI")],
)
def test_healthy_gpus_pass(tmp_path, flag, route):
    report = doctor(tmp_path, flag, ranks=2, env=emulator(devices=2))
    report.find("gpus", "ok", "sm_80", "2 GPUs visible")
    report.find("device", "ok", "cuda")
    report.find("ops", "ok", "linear, convolution, attention, layer norm, cross-entropy")
    report.find("allreduce", "ok", route)
    assert {finding["check"] for finding in report.of(verdict="warning")} <= {"cores"}


@pytest.mark.parametrize(
    ("settings", "check", "words"),
    [
        ({"cudnn_version": 80907}, "libraries", ["cuDNN", "8.9.7", "libgpu_emulator.so", "Load"]),
        ({"faults": "stub_driver"}, "driver", ["stub", "LD_LIBRARY_PATH"]),
        ({"driver_version": 11080}, "driver", ["up to 11.8", "update the driver"]),
        ({"capability": 60}, "gpus", ["sm_60", "libgpu_emulator.so", "newer GPU"]),
    ],
    ids=["old cuDNN", "stub", "old driver", "old GPU"],
)
def test_what_is_too_old_is_named_with_its_fix(tmp_path, settings, check, words):
    report = doctor(tmp_path, env=emulator(**settings), status=1)
    assert report.of(verdict="failure") == [report.find(check, "failure", *words)]


def test_another_release_that_works_is_a_warning(tmp_path):
    report = doctor(tmp_path, env=emulator(nccl_version=29901))
    report.find("libraries", "warning", "built with NCCL", "2.99.1 is loaded")


def test_no_driver_fails_only_a_job_that_was_given_gpus(tmp_path):
    env = emulator(faults="no_driver")
    doctor(tmp_path, env=env).find("device", "ok", "cpu")
    report = doctor(tmp_path, env=env | {"SLURM_JOB_GPUS": "0"}, status=1)
    report.find("device", "failure", "SLURM_JOB_GPUS=0", "no NVIDIA driver")


def test_ranks_and_gpus_that_do_not_pair_off(tmp_path):
    shared = doctor(tmp_path, ranks=2, env=emulator(devices=1), status=1)
    shared.find("device", "failure", "ranks 0 and 1", "share one GPU")
    doctor(tmp_path, ranks=1, env=emulator(devices=4)).find("gpus", "warning", "idle")


def test_a_library_that_computes_wrongly_fails(tmp_path):
    env = emulator() | preloading(tmp_path, "void cblas_sgemm(void) {}")
    report = doctor(tmp_path, env=env, status=1)
    report.find("ops", "failure", "linear gave", "wrong values")
    report.find("ops", "ok", "layer norm")


def test_an_allreduce_that_sums_wrongly_fails(tmp_path):
    env = emulator(devices=2) | preloading(tmp_path, "int ncclAllReduce(void) { return 0; }")
    report = doctor(tmp_path, ranks=2, env=env, status=1)
    assert all("--allreduce=mpi" in one["cure"] for one in report.of("allreduce", "failure"))
    assert report.of(verdict="failure") == report.of("allreduce")
    assert report.fields["busbw"] is None
