"""Image files in the layouts of public data sets."""

import gzip
import struct
import zlib

import h5py
import numpy as np
import pytest

from support.programs import ringtrain
from support.training import Run

LABELS = np.arange(60) % 27
IMAGES = np.random.default_rng(0).integers(0, 128, (60, 6, 6, 3), np.uint8)
GREY = IMAGES[..., :1]
IDX_TYPES = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_hdf5(name, **arrays):
    with h5py.File(name, "w") as file:
        for key, array in arrays.items():
            file[key] = array
    return name


def write_idx(name, array, kind="u1"):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, IDX_TYPES[kind], array.ndim, *array.shape)
    with gzip.open(name, "wb") as file:
        file.write(header + array.astype(f">{kind}").tobytes())
    return name


def generate(images, *flags, status=0):
    flags = ["--problem=image_hdf5", "--data_dir=.", f"--train_images={images}", *flags]
    return " ".join(ringtrain("datagen", *flags, status=status).stderr.split())


def stored_examples(file, split):
    images, labels = file[split]["images"][()], file[split]["labels"][()]
    return list(zip(images.tolist(), labels.tolist(), strict=True))


def check_stored(images, labels, problem="image_hdf5", splits=("train", "dev")):
    """By default in both splits together, because some images are held out."""
    with h5py.File(f"{problem}.h5") as file:
        found = [example for split in splits for example in stored_examples(file, split)]
        assert sorted(found) == sorted(zip(images.tolist(), labels.tolist(), strict=True))
        assert file.attrs["classes"] == 27


@pytest.mark.parametrize(
    "labels",
    [
        LABELS.reshape(60, 1, 1, 1),
        LABELS.reshape(1, 60),
        LABELS.reshape(1, 1, 60).astype("f8"),
        np.eye(27, dtype="u1")[LABELS].reshape(60, 1, 27, 1),
    ],
)
def test_labels_may_have_any_shape_that_holds_one_per_image(labels):
    generate(write_hdf5("own.h5", x=IMAGES, y=labels))
    check_stored(IMAGES, LABELS)


def test_labels_may_be_in_files_of_their_own():
    images = write_hdf5("train_x.h5", x=IMAGES)
    assert "give their file as --train_labels" in generate(images, status=2)
    generate(
        images,
        f"--train_labels={write_hdf5('train_y.h5', y=LABELS)}",
        f"--dev_images={write_hdf5('valid_x.h5', x=IMAGES[:5])}",
        f"--dev_labels={write_idx('valid_y', LABELS[:5])}",
    )
    check_stored(IMAGES, LABELS, splits=["train"])
    check_stored(IMAGES[:5], LABELS[:5], splits=["dev"])


def test_arrays_of_unusual_names_are_found_or_can_be_named():
    generate(write_hdf5("sky.h5", images=IMAGES, ans=LABELS, redshift=LABELS / 7))
    check_stored(IMAGES, LABELS)
    write_hdf5("sky.h5", images=IMAGES, kind=LABELS / 1, fold=LABELS % 5)
    assert "fold or kind. Name one with --labels_name" in generate("sky.h5", status=2)
    generate(
        write_hdf5("sky.h5", Xtrain=IMAGES, Ytrain=LABELS, testImages=IMAGES[:5], ytest=LABELS[:5])
    )
    check_stored(IMAGES[:5], LABELS[:5], splits=["dev"])
    write_hdf5("sky.h5", rgb=IMAGES, masks=GREY, fine=LABELS, coarse=LABELS // 5)
    assert "masks or rgb. Name one with --images_name" in generate("sky.h5", status=2)
    assert "coarse or fine" in generate("sky.h5", "--images_name=rgb", status=2)
    said = generate("sky.h5", "--images_name=rgb", "--labels_name=finer", status=2)
    assert "which has coarse, fine, masks, rgb" in said
    generate("sky.h5", "--images_name=rgb", "--labels_name=fine")
    check_stored(IMAGES, LABELS)


@pytest.mark.parametrize(
    ("rows", "flags", "images"),
    [
        (GREY, [], GREY),
        (GREY, ["--image_shape=4x9"], GREY.reshape(60, 4, 9, 1)),
        (IMAGES, ["--image_shape=6,6,3"], IMAGES),
        (IMAGES.transpose(0, 3, 1, 2), ["--image_shape=3,6,6"], IMAGES),
    ],
)
def test_flat_rows_are_squares_or_have_the_given_shape(rows, flags, images):
    generate(write_hdf5("flat.h5", data=rows.reshape(60, -1), target=LABELS), *flags)
    check_stored(images, LABELS)


@pytest.mark.parametrize("kind", IDX_TYPES)
def test_idx_files_may_have_any_type(kind):
    labels = write_idx("labels.gz", LABELS, kind)
    generate(write_idx("images.gz", IMAGES, kind), f"--train_labels={labels}")
    check_stored(IMAGES, LABELS)


def test_emnist_is_read_with_its_prefix_and_its_classes():
    def write_set(name):
        for split in ("train", "test"):
            write_idx(f"emnist-{name}-{split}-images-idx3-ubyte.gz", GREY[..., 0])
            write_idx(f"emnist-{name}-{split}-labels-idx1-ubyte.gz", LABELS)

    datagen = ["datagen", "--problem=image_mnist", "--data_dir=.", "--tmp_dir=."]
    write_set("letters")
    ringtrain(*datagen)
    check_stored(GREY, LABELS, "image_mnist", ["train"])
    write_set("digits")
    assert "has several data sets" in ringtrain(*datagen, status=2).stderr


def test_decode_takes_the_same_flags_and_never_blames_a_valid_picture(tmp_path):
    generate(write_hdf5("own.h5", x=IMAGES, y=LABELS))
    run = Run(tmp_path / "run", ["--problem=image_hdf5", "--model=mnist_cnn", "--data_dir=."], "")
    run.train("--train_steps=20")
    decode = ["decode", "--output_dir=run", "--decode_from_file"]
    flat = write_hdf5("flat.h5", a=IMAGES.reshape(60, -1), b=GREY)
    named = ringtrain(*decode, flat, "--images_name=a", "--image_shape=6,6,3")
    assert named.stdout == ringtrain(*decode, "own.h5").stdout

    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + zlib.compress(bytes(100)))
    message = ringtrain(*decode, "a.png", status=2).stderr
    assert "PNG" in message
    assert "delete" not in message.lower()


def test_a_set_that_is_sorted_by_class_is_stored_shuffled_with_its_labels():
    # A block holds one image of this size, so a window holds 256.
    labels = np.arange(27).repeat(12)
    images = np.broadcast_to(labels[:, None, None], (324, 512, 512)).astype("u1")
    write_hdf5("sorted.h5", x_train=images, y_train=labels, x_test=images[:2], y_test=labels[:2])
    assert "shuffling 324 training examples" in generate("sorted.h5")
    with h5py.File("image_hdf5.h5") as file:
        stored = file["train/labels"][()]
        np.testing.assert_array_equal(file["train/images"][:, -1, -1, 0], stored)
    np.testing.assert_array_equal(np.sort(stored), labels)
    assert abs(np.corrcoef(stored, labels)[0, 1]) < 0.2
