import pytest

from support.programs import ringtrain
from support.training import TINY_TRANSFORMER, Run, write_translations

NO_DROPOUT = "layer_prepostprocess_dropout=0,attention_dropout=0,relu_dropout=0"


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    """Its last dev pair is longer than a row of training."""
    raw, data = tmp_path_factory.mktemp("raw"), tmp_path_factory.mktemp("data")
    flags = write_translations(raw, train=600, dev=300)
    for side, word in (("source", "one "), ("target", "eins ")):
        with (raw / f"dev.{side}").open("a") as file:
            file.write(word * 150 + "\n")
    ringtrain("datagen", "--problem=translate_text", f"--data_dir={data}", *flags)
    return data


@pytest.fixture
def tiny(data_dir, tmp_path):
    """tiny("name") is a run of ten steps of a tiny transformer, without dropout."""

    def make(name="run", problem="translate_text", data=data_dir):
        flags = [f"--problem={problem}", f"--data_dir={data}", "--model=transformer"]
        flags += ["--train_steps=10", "--log_step_count_steps=1"]
        return Run(
            tmp_path / name, flags, f"{TINY_TRANSFORMER},{NO_DROPOUT},global_batch_size=1200"
        )

    return make
