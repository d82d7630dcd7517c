"""What the comparisons with peers share: installing them, and timing in alternating rounds."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ringtrain" / "peers"
WARMUP_AND_STEPS = {
    "mnist_cnn": (30, 300),
    "transformer_small": (2, 5),
    "transformer_base": (1, 2),
    "gpt2_124m": (1, 2),
    "smollm2_135m": (1, 2),
}
PACKAGES = {
    "pytorch": ["pytorch-cpu>=2.14", "numpy"],
    "horovod": ["horovod=*=cpu*", "pytorch=2.1.*=cpu*", "numpy<2"],
    "tensorflow": ["tensorflow-cpu"],
    "openmpi": ["openmpi=5"],
}
# By default glibc returns freed tensors to the kernel. The page faults that follow can take most of
# a short step. ringtrain prevents that itself, so the peers get the same help.
KEEP_MEMORY = [f"MALLOC_MMAP_THRESHOLD_={2**30}", f"MALLOC_TRIM_THRESHOLD_={2**32}"]
MAX_STEAL = 0.02
ATTEMPTS = 10
ENVIRONMENT = os.environ | {
    "OMP_NUM_THREADS": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}

Result = dict[str, float]
Rounds = dict[str, list[Result]]  # By side


class BusyMachineError(Exception):
    pass


def installed(name: str) -> Path:
    """The folder of programs of a peer's environment."""
    prefix = CACHE / name
    if not (prefix / "bin").exists():
        print(f"installing {name} into {prefix}", file=sys.stderr)
        create = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
        try:
            subprocess.run([*create, *PACKAGES[name]], check=True, stdout=sys.stderr)
        except (FileNotFoundError, subprocess.CalledProcessError):
            sys.exit(f"Put micromamba in PATH, or an environment with {name} at {prefix}.")
    return prefix / "bin"


def stolen_and_total_ticks() -> tuple[int, int]:
    ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[7], sum(ticks)


def measure(launch: list[str]) -> Result:
    for _ in range(ATTEMPTS):
        stolen, total = stolen_and_total_ticks()
        run = subprocess.run(launch, env=ENVIRONMENT, capture_output=True, text=True, check=False)
        if run.returncode != 0:
            sys.exit(f"{' '.join(launch)} failed:\n{run.stderr}")
        stolen_now, total_now = stolen_and_total_ticks()
        if stolen_now - stolen <= MAX_STEAL * (total_now - total):
            return json.loads(run.stdout.splitlines()[-1])
        print("repeating a run that other guests disturbed", file=sys.stderr)
    raise BusyMachineError


def alternate(commands: dict[str, list[str]], rounds: int) -> Rounds:
    results: Rounds = {side: [] for side in commands}
    for _ in range(rounds):
        for side, launch in commands.items():
            results[side].append(measure(launch))
            print(side, json.dumps(results[side][-1])[:600], file=sys.stderr)
    return results


def fastest(results: list[Result]) -> float:
    return min(result["fastest_step_seconds"] for result in results)


def median(results: list[Result]) -> float:
    return statistics.median(result["step_seconds"] for result in results)


def step_times(results: list[Result]) -> str:
    decimals = 2 if median(results) < 0.1 else 0
    return f"{1e3 * fastest(results):,.{decimals}f} ({1e3 * median(results):,.{decimals}f})"


def speed_up(ours: list[Result], peers: list[list[Result]]) -> str:
    """Over the best peer: by the fastest steps, and in brackets by the medians."""
    ratios = [min(map(time, peers)) / time(ours) for time in (fastest, median)]
    return f"{ratios[0]:.2f} ({ratios[1]:.2f})"
