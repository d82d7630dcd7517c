"""Tiny data sets, and short runs of the real program on them."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.programs import RINGTRAIN, ringtrain, run
from support.random_data import write_images, write_sentences

# Adam would hide a wrong scale of the gradients, and magnify the rounding of tiny ones.
MOMENTUM = {
    "optimizer": "momentum",
    "learning_rate_schedule": "constant",
    "learning_rate_constant": 0.05,
}
PROBLEMS = {
    "mnist_cnn": "image_mnist",
    "small_resnet": "image_mnist",
    "transformer": "translate_text",
}
SHRUNK = {
    "mnist_cnn": {"num_filters": 4, "hidden_size": 16, "global_batch_size": 14},
    "small_resnet": {"num_filters": 4, "global_batch_size": 14},
    "transformer": {
        "num_hidden_layers": 1,
        "hidden_size": 16,
        "filter_size": 24,
        "num_heads": 2,
        "global_batch_size": 32,
        "clip_grad_norm": 1,
    },
}


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    raw, data = tmp_path_factory.mktemp("raw"), tmp_path_factory.mktemp("data")
    random = np.random.default_rng(0)
    write_images(raw, random, 100, 20, size=10)
    ringtrain("datagen", "--problem=image_mnist", f"--tmp_dir={raw}", f"--data_dir={data}")

    files = []
    for split, count in (("train", 20), ("dev", 6)):
        for side in ("source", "target"):
            lengths = (random.integers(1, 5) for _ in range(count))
            write_sentences(raw / f"{split}_{side}", random, lengths)
            files.append(f"--{split}_{side}={raw}/{split}_{side}")
    ringtrain(
        "datagen", "--problem=translate_text", "--vocab_size=30", f"--data_dir={data}", *files
    )
    return data


@dataclass
class Run:
    output: Path
    counts_folder: Path
    stderr: str

    def losses(self):
        records = map(json.loads, (self.output / "metrics.jsonl").read_text().splitlines())
        return {(record["split"], record["step"]): record["loss"] for record in records}

    def weights(self, step):
        arrays = []
        with h5py.File(self.output / f"checkpoint-{step}.h5") as file:
            file["parameters"].visititems(
                lambda _, item: arrays.append(item[()]) if isinstance(item, h5py.Dataset) else None
            )
        return np.concatenate([array.ravel() for array in arrays])

    def counts(self):
        """What the emulator counted in each process, by NCCL's rank, or else by device."""
        found = [json.loads(file.read_text()) for file in self.counts_folder.iterdir()]
        return sorted(found, key=lambda counts: (counts["nccl_rank"], counts["device"]))


@pytest.fixture(scope="session")
def train(data_dir, tmp_path_factory):
    def start(
        *flags,
        model="mnist_cnn",
        device="cuda",
        data=data_dir,
        steps=8,
        report_every=4,
        output=None,
        wrapper=(),
        ranks=None,
        env=None,
        status=0,
        **changes,
    ):
        """`changes` are to the hyperparameters; each rank starts through `wrapper`."""
        hparams = MOMENTUM | SHRUNK[model] | changes
        output = output or tmp_path_factory.mktemp("run") / "output"
        counts = tmp_path_factory.mktemp("counts")
        result = run(
            *wrapper,
            RINGTRAIN,
            "train",
            f"--problem={PROBLEMS[model]}",
            f"--model={model}",
            "--hparams=" + ",".join(f"{name}={value}" for name, value in hparams.items()),
            f"--data_dir={data}",
            f"--output_dir={output}",
            f"--device={device}",
            f"--train_steps={steps}",
            f"--log_step_count_steps={report_every}",
            *flags,
            env={"RINGTRAIN_EMULATOR_COUNTS": counts} | (env or {}),
            timeout=120,
            ranks=ranks,
            status=status,
        )
        return Run(output, counts, result.stderr)

    return start


@pytest.fixture(scope="session")
def on_cpu(train):
    """One process's run, which every other is held to."""
    return functools.cache(
        lambda model, *flags, **options: train(*flags, model=model, device="cpu", **options)
    )
