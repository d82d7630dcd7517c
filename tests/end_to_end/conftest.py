import pytest

from support.documents import make_pretrained, make_stories
from support.programs import ringtrain
from support.training import TINY_CNN, TINY_TRANSFORMER, Run, write_mnist, write_translations


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    raw, data = tmp_path_factory.mktemp("raw"), tmp_path_factory.mktemp("data")
    for problem, flags in (
        ("image_mnist", [f"--tmp_dir={write_mnist(raw)}"]),
        ("translate_text", write_translations(raw)),
    ):
        ringtrain("datagen", f"--problem={problem}", f"--data_dir={data}", *flags)
    return data


@pytest.fixture(scope="session")
def story_data(tmp_path_factory):
    return make_stories(tmp_path_factory.mktemp("stories"))


@pytest.fixture(scope="session")
def pretrained(story_data, tmp_path_factory):
    return make_pretrained(tmp_path_factory.mktemp("pretrained"), story_data)


@pytest.fixture
def images(data_dir, tmp_path):
    """images("name") is a run of a tiny mnist_cnn, with ten steps in an epoch."""
    flags = ["--problem=image_mnist", "--model=mnist_cnn", f"--data_dir={data_dir}"]
    return lambda name="run": Run(tmp_path / name, flags, f"{TINY_CNN},global_batch_size=50")


@pytest.fixture
def text(data_dir, tmp_path):
    """text("name") is a run of a tiny transformer, with dropout."""
    flags = ["--problem=translate_text", "--model=transformer", f"--data_dir={data_dir}"]
    return lambda name="run": Run(
        tmp_path / name, flags, f"{TINY_TRANSFORMER},global_batch_size=64"
    )
