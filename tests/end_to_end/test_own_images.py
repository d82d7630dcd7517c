"""image_hdf5, on files as h5py writes them."""

import h5py
import numpy as np
import pytest

from support.programs import ringtrain
from support.training import Run

LABELS = np.arange(120) % 3
# Runs of equal bytes, so that the compressors have something to do. Each class has a bright row.
IMAGES = np.random.default_rng(0).integers(0, 60, (120, 9, 3), np.uint8).repeat(4, axis=2)
IMAGES[np.arange(120), 3 * LABELS] = 255
COLOURS = np.stack([IMAGES, IMAGES // 2, IMAGES // 3], axis=3)
TAGS = LABELS[:, None] > np.arange(-1, 2)


@pytest.fixture
def generate(tmp_path):
    def run(arrays, *flags, status=0, **storage):
        with h5py.File(tmp_path / "own.h5", "w") as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, **storage)
        flags = [f"--train_images={tmp_path / 'own.h5'}", f"--data_dir={tmp_path}", *flags]
        return ringtrain("datagen", "--problem=image_hdf5", *flags, status=status).stderr

    return run


def stored(tmp_path, split="train"):
    with h5py.File(tmp_path / "image_hdf5.h5") as file:
        return file[split]["images"][()], file[split]["labels"][()]


def both_splits(images, labels):
    return {
        "x_train": images,
        "y_train": labels,
        "test/images": images[:7],
        "test/labels": labels[:7],
    }


@pytest.mark.parametrize(
    ("images", "labels", "wanted"),
    [
        (IMAGES, LABELS, IMAGES[..., None]),
        (IMAGES.astype(">i8"), LABELS.astype("f4")[:, None], IMAGES[..., None]),
        (COLOURS, np.eye(3, dtype=bool)[LABELS], COLOURS),
        (COLOURS.transpose(0, 3, 1, 2), LABELS.astype("u2"), COLOURS),
        (COLOURS / 255 - 0.5, LABELS, (COLOURS / 255 - 0.5).astype("f4")),
        (COLOURS.astype("f2") / 256, LABELS, COLOURS.astype("f4") / 256),
        (COLOURS.astype("i2") - 9, LABELS, COLOURS.astype("f4") - 9),
    ],
)
def test_every_type_and_layout_is_stored_exactly(generate, tmp_path, images, labels, wanted):
    generate(both_splits(images, labels))
    found, found_labels = stored(tmp_path)
    np.testing.assert_array_equal(found, wanted, strict=True)
    np.testing.assert_array_equal(found_labels, LABELS)
    np.testing.assert_array_equal(stored(tmp_path, "dev")[0], wanted[:7])


@pytest.mark.parametrize(
    "storage",
    [
        {"chunks": True},
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf"},
        {"compression": "lzf", "shuffle": True},
    ],
)
def test_chunks_and_compression_change_nothing(generate, tmp_path, storage):
    images = (COLOURS / 255).astype("f4")
    generate(both_splits(images, LABELS), **storage)
    np.testing.assert_array_equal(stored(tmp_path)[0], images)


@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_a_classifier_learns_with_images_held_out(generate, tmp_path, scale):
    assert "114 training and 6 dev" in generate({"images": IMAGES * scale, "labels": LABELS})
    flags = ["--problem=image_hdf5", "--model=mnist_cnn", f"--data_dir={tmp_path}"]
    run = Run(tmp_path / "run", flags, "batch_size=8")
    run.train("--epochs=5", ranks=2)
    assert run.metrics("eval")[-1]["accuracy"] == 1
    assert "100.00%" in ringtrain("eval", "--output_dir", run.folder).stdout


def test_a_second_file_is_the_dev_set(generate, tmp_path):
    with h5py.File(tmp_path / "dev.h5", "w") as file:
        file["data"], file["label"] = IMAGES[:2], [0, 4]
    said = generate({"X": IMAGES, "Y": LABELS}, f"--dev_images={tmp_path / 'dev.h5'}")
    assert "5 classes" in said
    assert "120 training and 2 dev" in said


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"notes": LABELS / 2, "classes": LABELS}, "has classes, notes"),
        ({"images": IMAGES, "x": IMAGES, "labels": LABELS}, "cannot tell which"),
        ({"images": IMAGES.reshape(120, -1), "labels": LABELS}, "--image_shape"),
        ({"images": IMAGES, "labels": LABELS[1:]}, "Give each image one label"),
        ({"images": IMAGES, "labels": LABELS - 1}, "label 0 is -1"),
        ({"images": IMAGES, "labels": LABELS.astype("S1")}, "not numbers"),
        ({"images": IMAGES, "labels": np.where(LABELS == 2, np.nan, 0.5)}, "row 2 has nan"),
        ({"images": IMAGES, "labels": np.where(TAGS, 0.5, -np.inf)}, "row 0 has -inf"),
        ({"images": IMAGES, "labels": np.where(LABELS == 1, 1e60, 0.5)}, "row 1 has 1e+60"),
        (both_splits(IMAGES, TAGS) | {"test/labels": TAGS[:7, 1:]}, "the same columns"),
        (
            {"images": np.where(LABELS[:, None, None] == 2, np.nan, IMAGES), "labels": LABELS},
            "image 2",
        ),
        (both_splits(IMAGES, LABELS) | {"test/images": IMAGES[:7, 1:]}, "differ in size"),
        (both_splits(IMAGES, LABELS) | {"test/images": IMAGES[:7] / 255}, "Save both in one way"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(generate, tmp_path, arrays, cause):
    assert cause in generate(arrays, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["own.h5"]


@pytest.mark.parametrize(
    ("targets", "flag", "kind"),
    [
        (LABELS / 4, "auto", "regression"),
        (TAGS * LABELS[:, None], "auto", "regression"),
        (TAGS, "auto", "multi_label"),
        (TAGS.astype("f2"), "auto", "multi_label"),
        (LABELS - 1, "regression", "regression"),
        (LABELS % 2, "multi_label", "multi_label"),
        (np.eye(3)[LABELS], "multi_label", "multi_label"),
        (TAGS / 4, "multi_label", "multi_label"),
    ],
)
def test_float_and_multi_label_targets_are_stored_exactly(generate, tmp_path, targets, flag, kind):
    said = generate(both_splits(IMAGES, targets), f"--target_kind={flag}")
    assert (f"chose --target_kind={kind}" in said) == (flag == "auto")
    with h5py.File(tmp_path / "image_hdf5.h5") as file:
        assert (file.attrs["version"], np.bytes_(file.attrs["target_kind"])) == (2, kind.encode())
        wanted = targets.reshape(120, -1).astype("f4")
        np.testing.assert_array_equal(file["train/targets"][()], wanted, strict=True)


def test_the_dev_set_counts_in_the_choice_of_the_kind(generate):
    said = generate(both_splits(IMAGES, np.eye(3)[LABELS]) | {"test/labels": TAGS[:7]})
    assert "multi_label, because every value is 0 or 1, and row 1 of test/labels" in " ".join(
        said.split()
    )


@pytest.mark.parametrize(
    ("labels", "kind", "cause"),
    [
        (np.ones((120, 2)), "classes", "not one-hot"),
        (LABELS / 2, "classes", "label 1 is 0.5"),
        (LABELS, "multi_label", "row 2 has 2"),
    ],
)
def test_labels_that_are_not_of_the_given_kind_are_refused(generate, labels, kind, cause):
    assert cause in generate(both_splits(IMAGES, labels), f"--target_kind={kind}", status=2)


def test_large_targets_get_a_warning(generate):
    assert "the targets reach 200.5" in generate(both_splits(IMAGES, LABELS * 100 + 0.5))
