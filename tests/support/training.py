"""Small data sets, and training runs on them."""

import hashlib
import json
import random
import struct
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from support.cluster import wait_until
from support.programs import RINGTRAIN, command, environment, ringtrain

TINY_CNN = "num_filters=4,hidden_size=16"
TINY_TRANSFORMER = (
    "num_hidden_layers=1,hidden_size=16,filter_size=32,num_heads=2,"
    "learning_rate_warmup_steps=10,learning_rate_constant=0.2"
)


def write_idx(path, array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    path.write_bytes(header + array.astype(np.uint8).tobytes())


def write_mnist(folder, train=500, test=100, seed=0):
    """Noisy images with a bright row, whose place is the label."""
    folder.mkdir(parents=True, exist_ok=True)
    draws = np.random.default_rng(seed)
    for name, count in (("train", train), ("t10k", test)):
        labels = draws.integers(10, size=count)
        images = draws.integers(64, size=(count, 28, 28))
        images[np.arange(count), 4 + 2 * labels] = 255
        write_idx(folder / f"{name}-images-idx3-ubyte", images)
        write_idx(folder / f"{name}-labels-idx1-ubyte", labels)
    return folder


def write_targets(path, kind, train=200, dev=47):
    """An HDF5 file of 8x8 images in which three bands' brightness gives three targets."""
    draws = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for split, count in (("train", train), ("dev", dev)):
            bands = draws.random((count, 3))
            images = draws.integers(32, size=(count, 8, 8), dtype=np.uint8)
            images[:, 1:7] += (200 * bands).astype(np.uint8).repeat(2, axis=1)[..., None]
            file[f"{split}/images"] = images
            file[f"{split}/targets"] = bands > 0.6 if kind == "multi_label" else bands * [1, 2, -1]
    return path


def write_translations(folder, train=60, dev=10):
    """Numbers in English and German. Gives the flags for datagen."""
    folder.mkdir(parents=True, exist_ok=True)
    words = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fünf"}
    draws = random.Random(0)
    flags = ["--vocab_size=40"]
    for split, count in (("train", train), ("dev", dev)):
        sources = [draws.choices(list(words), k=draws.randint(1, 8)) for _ in range(count)]
        targets = [[words[word] for word in source] for source in sources]
        for side, sentences in (("source", sources), ("target", targets)):
            path = folder / f"{split}.{side}"
            path.write_text("".join(" ".join(s) + "\n" for s in sentences), encoding="utf-8")
            flags.append(f"--{split}_{side}={path}")
    return flags


@dataclass
class Run:
    """An output folder, and the flags that train in it. Later flags win over earlier ones."""

    folder: Path
    flags: list
    hparams: str

    def arguments(self, *flags, hparams=""):
        pairs = dict(pair.split("=") for pair in f"{self.hparams},{hparams}".split(",") if pair)
        merged = ",".join(f"{name}={value}" for name, value in pairs.items())
        return ["train", *self.flags, f"--output_dir={self.folder}", f"--hparams={merged}", *flags]

    def train(self, *flags, hparams="", **options):
        return ringtrain(*self.arguments(*flags, hparams=hparams), **options)

    @contextmanager
    def training(self, *flags, ranks=None, env=None, wrapper=()):
        """Gives the process once it has logged a step; ends it if the test does not."""
        arguments = self.arguments("--log_step_count_steps=1", *flags)
        logged = len(self.metrics_text())
        with subprocess.Popen(
            [*wrapper, *command(RINGTRAIN, *arguments, ranks=ranks)],
            env=environment(env),
            stdin=subprocess.DEVNULL,
            stderr=(self.folder.parent / f"{self.folder.name}.log").open("w"),
            process_group=0,
        ) as process:
            try:
                wait_until(lambda: len(self.metrics_text()) > logged, self.log)
                yield process
            finally:
                process.terminate()

    def log(self):
        return (self.folder.parent / f"{self.folder.name}.log").read_text()

    def metrics_text(self):
        path = self.folder / "metrics.jsonl"
        return path.read_text() if path.exists() else ""

    def metrics(self, split):
        lines = [json.loads(line) for line in self.metrics_text().splitlines()]
        return [line for line in lines if line["split"] == split]

    def losses(self, split="train"):
        return [line["loss"] for line in self.metrics(split)]

    def files(self):
        """The names in the folder, but for TensorBoard's, which tell the time."""
        names = {path.name for path in self.folder.iterdir()}
        return {name for name in names if name != "eval" and "tfevents" not in name}

    def steps_saved(self):
        return sorted(int(path.stem.split("-")[1]) for path in self.folder.glob("checkpoint-*.h5"))

    def checkpoint(self, step=None):
        return self.folder / f"checkpoint-{step or self.steps_saved()[-1]}.h5"

    def arrays(self, step=None):
        """A digest of each array, since pytest takes minutes to show how bytes differ."""
        found = {}

        def keep(name, item):
            if isinstance(item, h5py.Dataset) and "/" in name:
                found[name] = hashlib.sha256(item[()].tobytes()).hexdigest()

        with h5py.File(self.checkpoint(step)) as file:
            file.visititems(keep)
        return found


def children_of(process):
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [int(child) for children in lists for child in children.read_text().split()]


def rank_processes(launcher):
    """The ids of the ranks below an mpirun of ours, or below the command that started it."""
    ranks = {}
    children = children_of(launcher.pid)
    grandchildren = [one for parent in children for one in children_of(parent)]
    for child in children + grandchildren:
        for variable in Path(f"/proc/{child}/environ").read_bytes().split(b"\0"):
            if variable.startswith(b"OMPI_COMM_WORLD_RANK="):
                ranks.setdefault(int(variable.split(b"=")[1]), child)
    return ranks
