"""Runs scripts that use the Python package."""

import re
import shutil
import sys

from support.programs import BUILD, SOURCE, run
from support.tools import CACHE, unavailable

RANKS = SOURCE / "tests" / "python" / "ranks"
PACKAGE = BUILD / "lib" / "python"


def torch_python():
    folder = CACHE / "transformers"
    if not (folder / "requirements.txt").exists():
        unavailable(f"PyTorch is missing from {folder} (scripts/test installs it)")
    return folder / "bin" / "python"


def python(*arguments, interpreter=sys.executable, package=PACKAGE, env=None, **options):
    return run(interpreter, "-B", *arguments, env={"PYTHONPATH": package} | (env or {}), **options)


def assert_passes(script, *arguments, ranks, **options):
    """Every rank of a script in ranks/ must reach its last line. Returns what they printed."""
    result = python(RANKS / script, *arguments, ranks=ranks, **options)
    assert result.stdout.count("passed") == (ranks or 1)
    assert "ringtrain:" not in result.stderr
    return result.stdout


def failure_of(code, ranks=2, **options):
    """The job's messages on one line, with every host called HOST."""
    errors = python("-c", code, ranks=ranks, status=1, timeout=120, **options).stderr
    return re.sub(r"(rank \d+) \([\w.-]+\)", r"\1 (HOST)", " ".join(errors.split()))


def build_wheel(folder, *options):
    """Builds the working tree's files from a git URL, as a user would."""
    copy = folder / "repository"
    listed = run("git", "ls-files", "-co", "--exclude-standard", "-z", cwd=SOURCE).stdout
    for name in filter(lambda name: (SOURCE / name).is_file(), listed.split("\0")):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SOURCE / name, copy / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for words in (("init",), ("add", "."), (*author, "commit", "-m", "A copy")):
        run("git", *words, cwd=copy)
    hidden = [
        f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("nlohmann_json", "HDF5", "ICU")
    ]
    pip = (torch_python(), "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "-w", folder)
    run(*pip, *options, f"git+file://{copy}", env={"CMAKE_ARGS": " ".join(hidden)}, timeout=850)
    return next(folder.glob("*.whl"))


def install(wheel, folder, interpreter=None):
    run(
        interpreter or torch_python(),
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        folder,
        wheel,
    )
    return folder
