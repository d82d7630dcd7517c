"""The modulefiles under a real Lmod."""

import re
import shutil

import pytest

from gpu_emulator.emulated import emulator
from support.building import CUDA_PLUGIN, configure, needs_cuda, shared_library
from support.cluster import quoted
from support.doctor import Report
from support.programs import run

MODULES = "share/ringtrain/modulefiles"


def loaded_after(shell, script):
    return shell.run(f'{script}\necho "$LOADEDMODULES"').stdout.strip().split(":")


def site_module(folder, name, text=""):
    path = folder / f"{name}.lua"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("module", ["ringtrain", "ringtrain/cpu"])
def test_unloading_restores_the_environment(module_shell, tmp_path, module):
    script = f"env -0 >before; ml {module}; ringtrain --version; ml -ringtrain; env -0 >after"
    module_shell.run(script, env={"LD_LIBRARY_PATH": "/users/own"})

    def variables(name):
        entries = (tmp_path / name).read_text().split("\0")
        return {entry for entry in entries if not entry.startswith(("_ModuleTable", "__LMOD_"))}

    assert variables("after") == variables("before")


@needs_cuda
def test_the_default_pins_the_releases_that_the_program_loads(module_shell):
    *pins, own = loaded_after(module_shell, "ml ringtrain")
    assert re.fullmatch(r"ringtrain/[\d.]+-CUDA-\d+\.\d+", own)
    assert [pin.split("/")[0] for pin in pins[:3]] == ["CUDA", "cuDNN", "NCCL"]

    report = Report(module_shell.run("ml ringtrain; ringtrain doctor --json"))
    report.find("modules", "ok", *pins)
    help_text = module_shell.run("ml help ringtrain").stderr
    for pin in pins[:3]:
        release = " ".join(re.match(r"(\w+)/\.(\d+\.\d+)", pin).groups())
        report.find("libraries", "ok", release)
        assert release in help_text


def test_the_cpu_module_leaves_another_cuda_alone(module_shell, tmp_path):
    site_module(tmp_path / "site", "CUDA/11.8.0")
    shell = module_shell.after("module use site", "ml CUDA/11.8.0 ringtrain/cpu")
    cuda, _mpi, own = loaded_after(shell, "")
    assert cuda == "CUDA/11.8.0"
    assert own.endswith("-CPU")
    Report(shell.run("ringtrain doctor --json --device=cpu")).find("modules", "ok")


@needs_cuda
def test_our_thin_modules_are_not_the_sites_default(module_shell, tmp_path):
    site_module(tmp_path / "site", "CUDA/11.8.0")
    assert loaded_after(module_shell, "module use --append site; ml CUDA") == ["CUDA/11.8.0"]


def test_the_module_follows_a_moved_installation(module_shell, prefix, tmp_path):
    moved = shutil.copytree(prefix, tmp_path / "moved")
    shell = module_shell.after(
        quoted("module", "unuse", prefix / MODULES), quoted("module", "use", moved / MODULES)
    )
    where = shell.run('ml ringtrain; echo "$RINGTRAIN_ROOT"; command -v ringtrain').stdout
    assert where.split() == [str(moved), str(moved / "bin" / "ringtrain")]

    other = shell.run(
        f"ml ringtrain; {quoted(prefix / 'bin/ringtrain')} doctor --json --device=cpu"
    )
    Report(other).find("modules", "warning", moved, prefix)


def test_a_modulefile_that_was_copied_out_says_what_to_do(module_shell, prefix, tmp_path):
    shutil.copytree(prefix / MODULES, tmp_path / "site")
    result = module_shell.run("module use site; ml ringtrain/cpu", status=1)
    assert "module use PREFIX" in " ".join(result.stderr.split())


def test_the_sites_modules_are_taken_from_settings_and_from_what_is_loaded(module_shell, tmp_path):
    names = ["GCC/13.3.0", "mpi/OpenMPI/4.1.4-GCC-13.3.0"]
    site_module(tmp_path / "core", names[0], f'prepend_path("MODULEPATH", "{tmp_path}/gcc")')
    site_module(tmp_path / "gcc", names[1])
    env = {"LOADEDMODULES": f"{names[1]}:zlib/1.3"}
    configure(tmp_path / "build", env, RINGTRAIN_CUDA="OFF", RINGTRAIN_MODULES_FIRST=names[0])
    assert [path.name for path in (tmp_path / "build" / MODULES).iterdir()] == ["ringtrain"]

    script = f'module unuse "${{MODULEPATH%%:*}}"; module use core build/{MODULES}; ml ringtrain'
    *pins, own = loaded_after(module_shell, script)
    assert pins == names
    assert own.endswith("-CPU")


def later_cuda_runtime(folder):
    """A runtime with all that the plugin asks for, of minor version 99 and without a driver."""
    symbols = re.findall(r"(\w+)@(libcudart\.so\.(\d+))", run("nm", "-Du", CUDA_PLUGIN).stdout)
    _, soname, major = symbols[0]
    bodies = {
        "cudaRuntimeGetVersion": f"*out = {major}990; return 0;",
        "cudaGetDeviceCount": "return 35;",
        "cudaGetErrorString": 'return (long)"no driver";',
    }
    source = "\n".join(
        f"long {name}(int* out) {{ {bodies.get(name, 'return 0;')} }}" for name, *_ in symbols
    )
    shared_library(folder / soname, source, f"-Wl,-soname,{soname},--default-symver")
    return f"{major}.99"


@needs_cuda
def test_a_cuda_loaded_after_ours_is_really_loaded_and_is_reported(module_shell, tmp_path):
    release = later_cuda_runtime(tmp_path / "lib")
    text = f'prepend_path("LD_LIBRARY_PATH", "{tmp_path}/lib")'
    site_module(tmp_path / "site", f"CUDA/{release}", text)
    shell = module_shell.after("module use site", "ml ringtrain", f"ml -q CUDA/{release}")
    swap = f"but CUDA/{release} is loaded"

    report = Report(shell.run("ringtrain doctor --json"))
    fix = report.find("modules", "warning", "pins CUDA/.", swap)["cure"]
    report.find("libraries", "warning", "built with CUDA", f"{release}.0", tmp_path / "lib")

    settings = emulator(runtime_version=release.replace(".", "") + "0")
    del settings["CUDA_VISIBLE_DEVICES"]
    start = "ringtrain bench train --workload=mnist_cnn --device=cuda --warmup=0 --steps=1"
    warnings = shell.run(start, env=settings).stderr
    assert swap in warnings
    assert f"but {release}.0 is loaded from" in warnings

    fixed = Report(shell.run(f"{fix.split('`')[1]}; ringtrain doctor --json"))
    assert not fixed.of("modules", "warning") + fixed.of("libraries", "warning")
