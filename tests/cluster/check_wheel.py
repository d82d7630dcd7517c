"""One optimised wheel, with the oldest and the newest PyTorch, beside the real Horovod.

scripts/check-wheel runs this.
"""

import re

import pytest

from support.cluster import quoted
from support.programs import run
from support.python_package import RANKS, assert_passes, build_wheel, install, python, torch_python
from support.tools import CACHE

HOROVOD = CACHE / "peers" / "horovod" / "bin"
COMPARE = """
import sys, torch
ours, theirs = map(torch.load, sys.argv[1:])
assert len(theirs) > 15
for what, tensors in theirs.items():
    error = max(float((ours[what][name] - tensors[name]).abs().max()) for name in tensors)
    print(f"{what}: within {error:.1e} of Horovod")
    assert error < (1e-3 if what == "fp16" else 2e-6)
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(params=["2.1", "newest"])
def installed(request, wheel, tmp_path):
    interpreter = HOROVOD / "python" if request.param == "2.1" else torch_python()
    return {"interpreter": interpreter, "package": install(wheel, tmp_path / "site", interpreter)}


@pytest.mark.parametrize("ranks", [2, 3])
def test_one_wheel_serves_both_pytorches(installed, ranks, tmp_path):
    for script in ("torch_collectives.py", "torch_training.py", "horovod_training.py"):
        output = assert_passes(script, "cpu", tmp_path / script, ranks=ranks, **installed)
        print(*sorted(set(re.findall(r"[^\n]+?: within \d\.\de.\d\d", output))), sep="\n")


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_the_real_horovod_gives_the_same_with_only_the_import_changed(wheel, ranks, tmp_path):
    old = {"interpreter": HOROVOD / "python", "package": install(wheel, tmp_path / "site")}
    assert_passes("horovod_training.py", "cpu", tmp_path / "ours", ranks=ranks, **old)
    script = tmp_path / "script.py"
    text = (RANKS / "horovod_training.py").read_text()
    script.write_text(text.replace("import ringtrain.horovod.torch", "import horovod.torch"))
    launch = (HOROVOD / "mpiexec", "-n", ranks, HOROVOD / "python", "-B", script)
    run(*launch, "cpu", tmp_path / "theirs", env={"PYTHONPATH": RANKS})
    print(python("-c", COMPARE, tmp_path / "ours", tmp_path / "theirs", **old).stdout)


@pytest.mark.parametrize("script", ["torch_training.py", "horovod_training.py"])
def test_the_wheel_trains_on_two_nodes_through_submit(cluster, built, installed, script):
    shell = built.after(f"export OMP_NUM_THREADS=1 PYTHONPATH={installed['package']}")
    command = (installed["interpreter"], "-B", RANKS / script, "cpu", "saved")
    job = cluster.job(shell.run(quoted("ringtrain", "submit", "-N2", "-n4", "--", *command)))
    assert job.wait().count("passed") == 4
