"""tensor2tensor's programs, problems and flags."""

import json
from pathlib import Path

import h5py
import pytest

from support.corpora import write_billion_words, write_wmt
from support.programs import RINGTRAIN, run
from support.training import TINY_TRANSFORMER

WMT, LM1B = "--problem=translate_ende_wmt32k", "--problem=languagemodel_lm1b8k_packed"
DEFAULTS = json.loads(Path(__file__).with_name("tensor2tensor_defaults.json").read_text())


def t2t(program, *flags, **options):
    return run(RINGTRAIN.with_name(f"t2t-{program}"), *flags, **options)


@pytest.mark.parametrize(
    ("problem", "write", "hparams_set", "counts"),
    [
        (WMT, write_wmt, "transformer_base_single_gpu", "70 training and 5 dev"),
        (LM1B, write_billion_words, "transformer_tpu", "198 training and 3 dev"),
    ],
)
def test_the_standard_problems_train_from_their_archives(
    tmp_path, problem, write, hparams_set, counts
):
    data = [problem, f"--data_dir={tmp_path}"]
    assert counts in t2t("datagen", *data, f"--tmp_dir={write(tmp_path / 'raw')}").stderr
    assert not list(tmp_path.rglob("unpacking*")) + list(tmp_path.rglob("*.fr"))
    flags = [
        "--model=transformer",
        f"--hparams_set={hparams_set}",
        f"--hparams={TINY_TRANSFORMER}",
        "--schedule=train",
    ]
    t2t(
        "trainer",
        *data,
        *flags,
        f"--output_dir={tmp_path / 'run'}",
        "--train_steps=3",
        "--worker_gpu=2",
    )
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert (record["ranks"], record["hparams"]["max_length"]) == (2, 256)


def test_words_outside_the_billion_word_list_are_all_one(tmp_path):
    t2t("datagen", LM1B, f"--data_dir={tmp_path}", f"--tmp_dir={write_billion_words(tmp_path)}")
    with h5py.File(tmp_path / "languagemodel_lm1b8k_packed.h5") as file:
        lines = file["dev/targets/tokens"][()].reshape(3, -1)
    assert lines[0].tolist() == lines[1].tolist() == lines[2].tolist()


def test_an_archive_that_is_cut_short_is_named_and_leaves_nothing(tmp_path):
    archive = write_wmt(tmp_path) / "dev.tgz"
    archive.write_bytes(archive.read_bytes()[:-9])
    message = t2t(
        "datagen", WMT, f"--data_dir={tmp_path}", f"--tmp_dir={tmp_path}", status=2
    ).stderr
    assert f"cannot unpack {archive}" in message
    assert {path.suffix for path in tmp_path.iterdir()} == {".tgz"}


@pytest.mark.parametrize(
    ("program", "flag", "fix"),
    [
        ("trainer", "--ps_replicas=2", "--strategy=sharded"),
        ("trainer", "--worker_replicas=4", "--nodes"),
        ("trainer", "--cloud_tpu_name=mine", "on the TPU VM itself"),
        ("decoder", "--use_tpu", "Only training runs on a TPU"),
        ("datagen", "--num_shards=10", "one HDF5 file"),
        ("bleu", "--bleu_variant=uncased", "--lowercase"),
    ],
)
def test_a_flag_that_we_lack_is_refused_by_name(program, flag, fix):
    message = t2t(program, flag, status=2).stderr
    assert flag.split("=")[0] in message
    assert fix in message


def test_registry_help_lists_the_names():
    assert "transformer_tpu" in t2t("trainer", "--registry_help").stdout


def assignments(name):
    return ",".join(f"{key}={value}" for key, value in DEFAULTS[name].items()).replace("\n", r"\n")


def test_every_default_of_tensor2tensor_is_taken_and_changes_nothing(text, tmp_path):
    plain, spelt_out = text("plain"), text("spelt_out")
    spelt_out.hparams = f"{assignments('transformer_base')},{plain.hparams}"
    (tmp_path / "input").write_text("one two\n")
    outputs = []
    for trained, decoding in ((plain, ""), (spelt_out, assignments("decode_hparams"))):
        trained.train("--train_steps=3")
        flags = [f"--decode_from_file={tmp_path / 'input'}", f"--decode_hparams={decoding}"]
        outputs.append(t2t("decoder", f"--output_dir={trained.folder}", *flags).stdout)
    assert plain.arrays() == spelt_out.arrays()
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(
    ("hparams", "advice"),
    [
        ("optimizer_adafactor_factored=False", "use optimizer=adam"),
        ("learning_rate_decay_scheme=exp", "set learning_rate_schedule"),
        ("activation_dtype=bfloat16", "--precision=bf16"),
        ("self_attention_type=dot_product_relative", "write your own model"),
        ("optimizer=SGD", "optimizer_momentum_momentum=0"),
    ],
)
def test_a_value_without_an_equivalent_is_refused_with_advice(text, hparams, advice):
    assert advice in text().train(hparams=hparams, status=2).stderr


def test_multistep_adam_is_gradient_accumulation(text):
    theirs, ours = text("theirs"), text("ours")
    for trained, hparams in (
        (theirs, "optimizer=multistep_adam,optimizer_multistep_accumulate_steps=2"),
        (ours, "gradient_accumulation_steps=2"),
    ):
        trained.train("--train_steps=3", hparams=f"global_batch_size=0,batch_size=32,{hparams}")
    assert theirs.arrays() == ours.arrays()


def test_the_encoder_and_the_decoder_may_differ_in_depth(text, tmp_path):
    trained = text()
    trained.train("--train_steps=1", hparams="num_encoder_layers=3,num_decoder_layers=2")
    layers = {"/".join(name.split("/")[1:3]) for name in trained.arrays() if "/layer_" in name}
    assert {"encoder/layer_2", "decoder/layer_1"} <= layers
    assert "decoder/layer_2" not in layers
    (tmp_path / "input").write_text("one two\n")
    t2t("decoder", f"--output_dir={trained.folder}", f"--decode_from_file={tmp_path / 'input'}")


def test_linear_decay_ends_at_the_last_step(images):
    trained = images()
    schedule = "learning_rate_schedule=linear_decay,learning_rate_decay_steps=400"
    trained.train("--train_steps=3", "--log_step_count_steps=1", hparams=schedule)
    rates = [line["learning_rate"] for line in trained.metrics("train")]
    assert rates == pytest.approx([3 / 400, 2 / 400, 1 / 400])
