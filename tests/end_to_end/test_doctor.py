"""`ringtrain doctor` on one machine's CPUs."""

import os
import re

import pytest

from support.building import shared_library
from support.doctor import Report, doctor
from support.programs import RINGTRAIN, ringtrain, run

CPU = "--device=cpu"


def test_alone_it_checks_the_node_and_leaves_nothing(tmp_path):
    result = ringtrain("doctor", "--output_dir=not/yet/made", cwd=tmp_path)
    checks = {line.split()[1] for line in result.stdout.splitlines() if line.startswith("ok ")}
    assert checks >= {"launcher", "cores", "storage", "libraries", "device", "network", "ops"}
    assert result.stdout.splitlines()[-1].startswith("0 failures")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("allreduce", ["auto", "mpi"])
def test_ranks_report_once_and_sum_exactly(tmp_path, allreduce):
    report = doctor(tmp_path, CPU, f"--allreduce={allreduce}", ranks=3)
    assert report.find("launcher", "ok", "mpirun", "3 ranks on 1 node")["ranks"] == [0, 1, 2]
    report.find("allreduce", "ok", "16", "MPI")
    assert report.fields["busbw"] > 0
    assert not list(tmp_path.iterdir())


def test_the_ops_agree_in_bf16(tmp_path):
    doctor(tmp_path, CPU, "--precision=bf16").find("ops", "ok", "bf16", "linear", "cross-entropy")


def test_an_output_folder_that_cannot_be_written_fails(tmp_path):
    report = doctor(tmp_path, CPU, "--output_dir=/proc/run", ranks=2, status=1)
    assert report.find("storage", "failure", "/proc", "--output_dir")["ranks"] == [0, 1]
    (tmp_path / "file").write_text("kept")
    report = doctor(tmp_path, CPU, "--output_dir=file/run", status=1)
    report.find("storage", "failure", "not a folder")
    assert (tmp_path / "file").read_text() == "kept"


def test_a_fault_on_one_rank_names_it_and_fails_the_job(tmp_path):
    second = [":", "-n", 1, "env", "OMP_NUM_THREADS=many", RINGTRAIN, "doctor", CPU]
    output = ringtrain("doctor", CPU, *second, ranks=1, cwd=tmp_path, status=1).stdout
    failure = output[output.index("failure  cores") :].splitlines()
    assert "OMP_NUM_THREADS is 'many'" in failure[0]
    assert failure[1].strip().startswith("on rank 1 (")
    assert "Set it to a positive number" in failure[2]


def test_more_threads_than_cores_is_a_warning(tmp_path):
    report = doctor(tmp_path, CPU, env={"OMP_NUM_THREADS": os.cpu_count() + 1})
    report.find("cores", "warning", "oversubscribed", "Unset OMP_NUM_THREADS")


def test_cores_that_mpirun_leaves_idle_are_a_warning(tmp_path):
    alone = doctor(tmp_path, CPU, env={"OMP_NUM_THREADS": None}).find("cores", "ok")
    one = min(os.sched_getaffinity(0))
    bound = run("taskset", "-c", one, RINGTRAIN, "doctor", "--json", CPU, ranks=1, cwd=tmp_path)
    has_one_core = " 1 core " in alone["message"]
    assert bool(Report(bound).of("cores", "warning")) != has_one_core


@pytest.mark.parametrize("variable", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}])
def test_openmps_binding_costs_no_cores(tmp_path, variable):
    free = {"OMP_NUM_THREADS": None}
    expected = doctor(tmp_path, CPU, env=free).find("cores", "ok")
    assert doctor(tmp_path, CPU, env=free | variable).find("cores", "ok") == expected


def test_a_rank_across_numa_domains_is_told_to_split(tmp_path):
    """The domains are emulated: in a mount namespace, sysfs gives each CPU one of its own."""
    cpus = sorted(os.sched_getaffinity(0))
    for cpu in cpus:
        (tmp_path / f"nodes/node{cpu}/cpu{cpu}").mkdir(parents=True)
    mount = 'mount --bind nodes /sys/devices/system/node && exec "$@"'

    def report(*binding):
        emulated = ["--map-root-user", "--mount", "sh", "-c", mount, "-", *binding]
        return Report(run("unshare", *emulated, RINGTRAIN, "doctor", "--json", CPU, cwd=tmp_path))

    report("taskset", "-c", cpus[0]).find("numa", "ok", "one NUMA domain")
    whole = report()
    cores = int(re.search(r"on (\d+) core", whole.find("cores", "ok")["message"])[1])
    if cores > 1:
        whole.find("numa", "warning", f"in {cores} NUMA domains", f"--ntasks-per-node={cores} ")


def test_another_mpis_mpirun_is_a_warning(tmp_path):
    doctor(tmp_path, CPU).find("launcher", "ok", "mpirun belongs to")
    mpirun = tmp_path / "mpirun"
    mpirun.write_text("#!/bin/sh\necho 'mpirun (Open MPI) 1.10.7'\n")
    mpirun.chmod(0o755)
    doctor(tmp_path, CPU, env={"PATH": tmp_path}).find("launcher", "warning", mpirun, "1.10.7")


def test_a_rank_with_another_library_is_named(tmp_path):
    source = "const int* dnnl_version(void) { static int v[16] = {1, 2, 3}; return v; }"
    library = shared_library(tmp_path / "other.so", source)
    second = [":", "-n", 1, "env", f"LD_PRELOAD={library}", RINGTRAIN, "doctor", "--json", CPU]
    env = {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}
    report = doctor(tmp_path, CPU, *second, ranks=1, env=env, status=1)
    assert report.find("libraries", "warning", "built with oneDNN", "1.2.3", library)["ranks"] == [
        1
    ]
    report.find("libraries", "failure", "rank 1", "oneDNN 1.2.3", "same modules")


@pytest.mark.parametrize(
    ("pattern", "verdict"),
    [
        ("lo", "ok"),
        ("l", "ok"),
        ("=lo", "ok"),
        ("^=l", "ok"),
        ("=l", "warning"),
        ("zz,", "warning"),
    ],
)
def test_interface_patterns_are_read_as_nccl_reads_them(tmp_path, pattern, verdict):
    report = doctor(tmp_path, CPU, env={"NCCL_SOCKET_IFNAME": pattern})
    report.find("network", verdict, f"NCCL_SOCKET_IFNAME={pattern}", "lo")


def test_a_setting_in_nccls_own_file_is_found(tmp_path):
    (tmp_path / ".nccl.conf").write_text("NCCL_DEBUG=WARN\nNCCL_SOCKET_IFNAME=zz0\n")
    report = doctor(tmp_path, CPU, env={"HOME": tmp_path, "NCCL_SOCKET_IFNAME": None})
    report.find("network", "warning", "zz0", tmp_path / ".nccl.conf")


def test_a_gpu_that_was_asked_for_and_is_missing_fails(tmp_path):
    doctor(tmp_path, "--device=cuda", status=1).find("device", "failure", "cannot use a GPU")


def test_a_job_that_meets_the_thresholds_passes(tmp_path):
    flags = ["--min_bandwidth=0.000001", "--min_free_disk=1M", "--min_memory=0.5GiB"]
    report = doctor(tmp_path, CPU, *flags, ranks=2)
    report.find("allreduce", "ok", "at least")
    report.find("storage", "ok", "at least 1.0 MiB")
    report.find("memory", "ok", "at least 512")
    assert report.of("peers")


def test_the_thresholds_come_from_the_settings_unless_a_flag_overrides_them(tmp_path):
    file = tmp_path / "ringtrain/settings.conf"
    file.parent.mkdir()
    file.write_text("min_bandwidth = 1000000\nmin_free_disk = 999999T\nmin_memory = 999T\n")
    env = {"XDG_CONFIG_HOME": tmp_path}
    report = doctor(tmp_path, CPU, ranks=2, env=env, status=1)
    report.find("allreduce", "failure", "min_bandwidth", "bench links")
    report.find("memory", "failure", "min_memory")
    assert "min_free_disk" in report.of("storage", "failure")[0]["message"]
    assert not doctor(tmp_path, CPU, "--min_memory=0", "--min_free_disk=1K", env=env).of("memory")


def test_a_broken_settings_file_is_a_finding(tmp_path):
    file = tmp_path / "ringtrain/settings.conf"
    file.parent.mkdir()
    file.write_text("min_memory = plenty\n")
    report = doctor(
        tmp_path, CPU, "--min_free_disk=1K", env={"XDG_CONFIG_HOME": tmp_path}, status=1
    )
    assert str(file) in report.find("settings", "failure", "thresholds")["cure"]
    report.find("storage", "ok", "at least")


@pytest.mark.parametrize("flag", ["--min_memory=64", "--min_bandwidth=10G", "--min_free_disk=-1G"])
def test_a_threshold_whose_unit_is_unclear_is_refused(flag):
    assert "unit" in ringtrain("doctor", flag, status=2).stderr
