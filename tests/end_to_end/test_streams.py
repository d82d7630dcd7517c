"""Runs on data sets of more than one shuffle window, whose epochs are divided into streams."""

import json

import h5py
import numpy as np
import pytest

from support.programs import ringtrain
from support.training import Run

IMAGES = 270_000
BATCH = 30_000


@pytest.fixture(scope="module")
def large_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    draws = np.random.default_rng(0)
    with h5py.File(folder / "raw.h5", "w") as file:
        for split, count in (("train", IMAGES), ("dev", 100)):
            file[f"{split}/images"] = draws.integers(256, size=(count, 6, 6), dtype=np.uint8)
            file[f"{split}/labels"] = draws.integers(3, size=count)
    ringtrain(
        "datagen", "--problem=image_hdf5", f"--train_images={folder}/raw.h5", f"--data_dir={folder}"
    )
    return folder


@pytest.fixture
def large(large_data, tmp_path):
    flags = ["--problem=image_hdf5", "--model=mnist_cnn", f"--data_dir={large_data}"]
    hparams = f"num_filters=2,hidden_size=4,global_batch_size={BATCH}"
    return lambda name: Run(tmp_path / name, [*flags, "--log_step_count_steps=1"], hparams)


def record_of(run):
    with h5py.File(run.checkpoint()) as file:
        return file.attrs["format_version"], json.loads(file["settings"][()].tobytes())


def test_a_run_resumes_within_an_epoch_on_other_ranks(large):
    unbroken, resumed = large("unbroken"), large("resumed")
    unbroken.train("--epochs=1")
    assert unbroken.steps_saved() == [IMAGES // BATCH]

    resumed.train("--train_steps=4", ranks=3)
    version, settings = record_of(resumed)
    assert (version, settings["batch_plan"]) == (3, "streams")
    assert sum(settings["stream_offsets"]) == settings["epoch_offset"] == 4 * BATCH
    resumed.train("--epochs=1", ranks=2)
    norms = [[line["gradient_norm"] for line in r.metrics("train")] for r in (resumed, unbroken)]
    assert norms[0] == pytest.approx(norms[1], rel=1e-4)
    assert resumed.losses() == pytest.approx(unbroken.losses(), rel=1e-5)


def test_a_checkpoint_without_a_plan_keeps_the_released_plan(large):
    run = large("run")
    run.train("--train_steps=1")
    _, settings = record_of(run)
    del settings["batch_plan"], settings["stream_offsets"]
    with h5py.File(run.checkpoint(), "r+") as file:
        del file["settings"]
        file["settings"] = np.frombuffer(json.dumps(settings).encode(), np.uint8)

    run.train("--train_steps=2")
    version, settings = record_of(run)
    assert (version, settings["batch_plan"], settings["epoch_offset"]) == (1, "windows", 2 * BATCH)
    assert "stream_offsets" not in settings
