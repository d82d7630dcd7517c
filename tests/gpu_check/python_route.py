"""The part `python` of scripts/gpu-check. Its argument is the CUDA plugin."""

import ctypes
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RANKS = Path(__file__).resolve().parents[1] / "python" / "ranks"
TORCH_SCRIPTS = ["torch_collectives.py", "torch_training.py", "horovod_training.py"]


def succeeds(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0


def passes(launcher, script, *arguments):
    command = [*launcher, sys.executable, "-B", RANKS / script, *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(f"ok      {script}" if result.returncode == 0 else f"{result.stdout}\nFAILED  {script}")
    return result.returncode == 0


def main(plugin):
    if not all(map(importlib.util.find_spec, ["numpy", "ringtrain"])):
        print(f"absent: {sys.executable} lacks NumPy or ringtrain. Run `pip install .`, with MPI.")
        return 0
    gpus = ctypes.c_int()
    ctypes.CDLL(plugin).cudaGetDeviceCount(ctypes.byref(gpus))
    # The scripts' batch can be split between up to four ranks.
    ranks = min(gpus.value, 4) if shutil.which("mpirun") else 1
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    print(f"The Python package on {ranks} of {gpus.value} GPUs", flush=True)
    results = [passes(launcher, "gpu_arrays.py", plugin)]
    if succeeds("-c", "import torch; assert torch.cuda.is_available()"):
        with tempfile.TemporaryDirectory() as folder:
            results += [
                passes(launcher, name, "cuda", f"{folder}/{name}") for name in TORCH_SCRIPTS
            ]
    else:
        print(f"absent: {sys.executable} has no PyTorch that can use a GPU")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
