"""`cmake --install` in a build folder where only some targets were built."""

import pytest

from support.building import needs_cuda
from support.programs import BUILD, run


@pytest.mark.parametrize(
    "unbuilt",
    [
        "bin/ringtrain",
        "lib/libringtrain.so.0",
        "lib/libringtrain_comm.so",
        "lib/libringtrain_compute.so",
        "lib/python/ringtrain/libringtrain_python.so",
        pytest.param("lib/libringtrain_cuda.so", marks=needs_cuda),
    ],
)
def test_nothing_is_installed_until_every_target_is_built(tmp_path, unbuilt):
    # Other tests use the build folder, so a copy of its script looks for this one file elsewhere.
    text = (BUILD / "cmake_install.cmake").read_text()
    script = tmp_path / "cmake_install.cmake"
    script.write_text(text.replace(str(BUILD / unbuilt), str(tmp_path / unbuilt)))

    result = run("cmake", f"-DCMAKE_INSTALL_PREFIX={tmp_path / 'prefix'}", "-P", script, status=1)
    said = " ".join(result.stderr.split())
    assert f"{tmp_path / unbuilt} has not been built" in said
    assert f'cmake --build "{BUILD}"' in said
    assert not (tmp_path / "prefix").exists()
