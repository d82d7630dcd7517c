"""pip builds the package from a git URL, with nothing but MPI."""

import zipfile

from support.programs import run
from support.python_package import assert_passes, build_wheel, install, python, torch_python

IMPORTED_LAST = """
from torch.distributed import barrier, get_backend, init_process_group
import ringtrain.torch
init_process_group("ringtrain")
barrier()
print(get_backend())"""


def test_the_wheel_needs_only_mpi_and_serves_any_python(tmp_path):
    # Without optimisation it builds in a third of the time.
    wheel = build_wheel(tmp_path, "-Ccmake.build-type=None")
    assert "-py3-none-" in wheel.name
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if ".so" in name] == ["ringtrain/libringtrain_python.so"]
    assert {"ringtrain/py.typed", "ringtrain/tpu/__main__.py"} <= set(names)
    (metadata,) = (name for name in names if name.endswith("/METADATA"))
    assert b"Provides-Extra: tpu" in zipfile.ZipFile(wheel).read(metadata)

    package = install(wheel, tmp_path / "site")
    needed = run("readelf", "-d", package / "ringtrain/libringtrain_python.so").stdout.splitlines()
    libraries = {line.split("[")[1].split(".")[0] for line in needed if "NEEDED" in line}
    assert "libmpi" in libraries
    assert libraries <= {"libmpi", "libstdc++", "libm", "libgcc_s", "libc", "ld-linux-x86-64"}

    assert_passes("arrays.py", ranks=2, package=package, cwd=tmp_path)
    result = python("-c", IMPORTED_LAST, ranks=2, package=package, interpreter=torch_python())
    assert result.stdout.count("ringtrain") == 2
