"""What `cmake --install` leaves, and what configuring says of the releases that it finds."""

import re

import pytest

from support.building import configure, needs_cuda, shared_library
from support.doctor import Report
from support.programs import BUILD, SOURCE, run

TABLE = SOURCE / "modulefiles" / "versions.txt"
ROWS = [line.split()[:6] for line in TABLE.read_text().splitlines() if not line.startswith("#")]


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """An installation that is no longer where it was installed."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", umask=0o077)
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return tmp_path_factory.mktemp("build")


def files_in(prefix):
    return [path for path in prefix.rglob("*") if path.is_file()]


def test_a_moved_installation_runs_on_its_own_libraries(moved, tmp_path):
    program = moved / "bin" / "ringtrain"
    report = Report(run(program, "doctor", "--json", ranks=2, cwd=tmp_path))
    report.find("libraries", "ok", "ringtrain", moved)
    assert not report.of("libraries", "warning")
    ours = re.findall(r"libringtrain\S* => (.*) \(", run("ldd", program).stdout)
    assert len(ours) == 3
    assert all(path.startswith(str(moved)) for path in ours)


def test_only_the_product_is_installed(moved):
    names = {str(path.relative_to(moved)) for path in files_in(moved)}
    programs = ["ringtrain", "t2t-trainer", "t2t-datagen", "t2t-decoder", "t2t-bleu", "t2t-avg-all"]
    binaries = {name for name in names if name.count("/") == 1} - {"lib/libringtrain_cuda.so"}
    libraries = {f"lib/libringtrain{end}" for end in (".so", ".so.0", "_comm.so", "_compute.so")}
    assert binaries == libraries | {f"bin/{name}" for name in programs}
    headers = {path.name for path in (moved / "include/ringtrain").glob("*.h")}
    assert headers == {"collectives.h", "mpi.h", "training.h"}
    assert "include/ringtrain/comm/algorithms/channel.h" not in names
    for folder in ("slurm", "examples"):
        for path in files_in(SOURCE / folder):
            assert path.suffix == ".pyc" or f"share/ringtrain/{path.relative_to(SOURCE)}" in names


def test_nothing_installed_points_back(moved):
    for path in files_in(moved):
        assert path.resolve().is_relative_to(moved)
        if path.read_bytes().startswith(b"\x7fELF"):
            (runpath,) = re.findall(r"\(RUNPATH\).*\[(.*)\]", run("readelf", "-d", path).stdout)
            own, *others = runpath.split(":")
            assert own == ("$ORIGIN/../.." if "python" in path.name else "$ORIGIN/../lib")
            assert all(folder.startswith("/") and "stubs" not in folder for folder in others)
            text = runpath
        else:
            text = path.read_text()
        assert not [old for old in (BUILD, moved.with_name("first")) if str(old) in text], path


def test_everyone_can_read_the_files_whatever_the_umask(moved):
    assert not [path for path in files_in(moved) if not path.stat().st_mode & 0o004]
    assert not [path for path in moved.rglob("*/") if not path.stat().st_mode & 0o001]


def look_up(folder, cuda, cudnn, nccl, mpi):
    script = folder / "look_up.cmake"
    script.write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        include("{SOURCE}/cmake/ModulefilesVersions.cmake")
        set(CUDA_version {cuda})
        set(CUDNN_version {cudnn})
        set(NCCL_version {nccl})
        set(MPI_title OpenMPI)
        set(MPI_version {mpi})
        ringtrain_look_up_versions("{TABLE}")
        message("${{gpu_needs}}")""")
    return run("cmake", "-P", script).stderr


@pytest.mark.parametrize("row", ROWS, ids="-".join)
def test_each_row_of_the_table_is_known_with_any_patch_level(tmp_path, row):
    *releases, driver, gpu = row
    said = look_up(tmp_path, *(release + "7" for release in releases))
    assert said == f"It needs NVIDIA driver {driver} or later, and a GPU of {gpu} or later.\n"


def test_releases_from_two_rows_are_not_known(tmp_path):
    assert "Warning" in look_up(tmp_path, *ROWS[0][:2], *ROWS[-1][2:4])


@needs_cuda
def test_configuring_warns_of_an_unknown_combination(build, tmp_path):
    parts = {"MAJOR": 2, "MINOR": 99, "PATCH": 1}
    (tmp_path / "nccl.h").write_text("".join(f"#define NCCL_{k} {v}\n" for k, v in parts.items()))
    said = configure(build, nccl_INCLUDE_DIR=tmp_path)
    assert re.search(r"NCCL 2\.99\.1 .* not a row of .*versions\.txt", said)


@needs_cuda
@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("cuDNN", "long cudnnGetCudartVersion(void) { return 11080; }"),
        ("NCCL", 'const char banner[] = "NCCL version 2.20.5+cuda11.8";'),
    ],
    ids=["cudnn", "nccl"],
)
def test_configuring_refuses_a_library_for_another_cuda(build, tmp_path, name, source):
    library = shared_library(tmp_path / f"lib{name.lower()}.so", source)
    if (build / "CMakeCache.txt").exists():
        run("cmake", "-U", "cudnn_LIBRARY", "-U", "nccl_*", build)
    said = configure(build, status=1, **{f"{name.lower()}_LIBRARY": library})
    assert f"{library} is {name} for CUDA 11, but the toolkit is CUDA 1" in said


def test_a_module_setting_must_pin_the_release_that_was_found(tmp_path):
    def configure_with(module, status):
        return configure(tmp_path, status=status, RINGTRAIN_CUDA="OFF", RINGTRAIN_MODULE_MPI=module)

    assert "pins nothing" in configure_with("OpenMPI", 1)
    assert "pins nothing" in configure_with('OpenMPI/4") os.exit("', 1)
    assert "is OpenMPI/1.10.7, but the build found" in configure_with("OpenMPI/1.10.7", 0)
