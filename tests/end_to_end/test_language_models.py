"""Training gpt2 and llama: ranks, recomputation, LoRA, resuming and exporting."""

import json
import math
import shutil

import h5py
import pytest

from support.documents import datagen, evaluation, fine_tuning, tiny_run
from support.programs import ringtrain
from support.training import TINY_CNN, Run, write_targets

DROPOUT = {
    "gpt2": "attention_dropout=0.1,embedding_dropout=0.1,layer_prepostprocess_dropout=0.1",
    "llama": "attention_dropout=0.1,qkv_bias=true,tie_word_embeddings=false",
}
LORA = "lora_rank=2,lora_dropout=0.1,learning_rate_constant=0.01"
STEPS = "--train_steps=6"


@pytest.fixture(params=["gpt2", "llama", "lora"])
def new_run(request, story_data, pretrained, tmp_path):
    def make(name):
        if request.param == "lora":
            run = fine_tuning(tmp_path / name, story_data, pretrained)
        else:
            run = tiny_run(tmp_path / name, story_data, request.param)
        run.hparams += f",{DROPOUT.get(request.param, LORA)},attend_across_documents=false"
        return run

    return make


def test_one_two_and_three_ranks_agree(new_run):
    alone, two, three = (new_run(name) for name in ("alone", "two", "three"))
    alone.train(STEPS)
    two.train(STEPS, "--recompute", ranks=2, hparams="gradient_accumulation_steps=2")
    three.train(STEPS, "--strategy=sharded", ranks=3)
    for run in two, three:
        assert run.losses() + run.losses("eval") == pytest.approx(
            alone.losses() + alone.losses("eval"), rel=1e-5
        )


@pytest.mark.parametrize("precision", ["--precision=fp32", "--precision=bf16"])
def test_recomputing_and_resuming_give_the_same_bits(new_run, precision):
    plain, other = new_run("plain"), new_run("other")
    plain.train(STEPS, precision)
    assert "no effect" not in other.train("--train_steps=3", precision, "--recompute").stderr
    other.train(STEPS, precision, "--recompute")
    assert other.arrays() == plain.arrays()
    assert evaluation(f"--output_dir={other.folder}")["loss"] == pytest.approx(
        plain.losses("eval")[-1], rel=1e-6
    )


def test_the_transformer_recomputes_and_a_cnn_says_that_it_cannot(text, images):
    plain, other = text("plain"), text("other")
    plain.train(STEPS)
    other.train(STEPS, "--recompute")
    assert other.arrays() == plain.arrays()
    assert "--recompute has no effect" in images().train(STEPS, "--recompute").stderr


def test_logs_and_reports_give_perplexity_throughput_and_mfu(story_data, tmp_path):
    run = tiny_run(tmp_path / "run", story_data)
    result = run.train("--peak_tflops=0.1", hparams="learning_rate_schedule=constant*cooldown")
    assert all(word in result.stderr for word in ("perplexity", "tokens/s", "MFU"))
    first, *_, last = run.metrics("train")
    assert last["epoch"] == 1
    assert last["learning_rate"] == pytest.approx(first["learning_rate"] / (0.2 * last["step"]))
    assert first["perplexity"] == pytest.approx(math.exp(first["loss"]))
    vocabulary = json.loads((run.folder / "run.json").read_text())["features"]["vocabulary_size"]
    matrices = 2 * 32 * (2 * 32 + 2 * 16 + 3 * 48) + 32 * vocabulary
    flops_per_token = 6 * matrices + 6 * 2 * 32 * 16
    assert first["mfu"] == pytest.approx(first["items_per_second"] * flops_per_token / 1e11)
    ringtrain("report", f"--report_file={tmp_path}/page.html", run.folder)
    assert all(word in (tmp_path / "page.html").read_text() for word in ("perplexity", "MFU"))


def test_a_run_that_ends_within_its_warm_up_is_warned(story_data, tmp_path):
    schedule = "learning_rate_schedule=constant*linear_warmup*cooldown"
    for steps in 20, 21:
        result = tiny_run(tmp_path / str(steps), story_data).train(
            f"--train_steps={steps}", hparams=schedule
        )
        assert ("will learn little" in result.stderr) == (steps == 20)


@pytest.fixture
def lora_run(story_data, pretrained, tmp_path):
    base = shutil.copytree(pretrained, tmp_path / "base")
    run = fine_tuning(tmp_path / "lora", story_data, base)
    run.train(STEPS, "--save_checkpoints_steps=3", hparams=LORA)
    return run


def test_a_lora_run_saves_only_its_adapters_and_needs_no_base_model(lora_run, tmp_path):
    assert all("/lora_" in name for name in lora_run.arrays())
    shutil.rmtree(tmp_path / "base")
    ringtrain("average", f"--output_dir={lora_run.folder}", "--n=1")
    ringtrain(
        "export", f"--output_dir={lora_run.folder}/average", f"--export_dir={tmp_path}/merged"
    )
    merged = evaluation(
        f"--pretrained={tmp_path}/merged", lora_run.flags[2], "--hparams=sequence_length=16"
    )
    assert merged["loss"] == pytest.approx(lora_run.losses("eval")[-1], rel=1e-5)


def test_missing_or_foreign_frozen_weights_are_refused(lora_run, story_data, tmp_path):
    other = tiny_run(tmp_path / "other", story_data)
    other.train("--train_steps=1", hparams=LORA)
    (other.folder / "frozen.h5").replace(lora_run.folder / "frozen.h5")
    assert "is from another run" in lora_run.train("--train_steps=9", hparams=LORA, status=2).stderr
    assert (
        "frozen.h5 for the frozen"
        in ringtrain("eval", f"--output_dir={other.folder}", status=2).stderr
    )
    assert lora_run.steps_saved() == [3, 6]


def test_lora_starts_from_a_run_of_our_own(story_data, pretrained, tmp_path):
    source = pretrained.parent / "llama-run"
    run = tiny_run(tmp_path / "run", story_data)
    run.train(
        "--train_steps=1",
        f"--warm_start_from={source}",
        hparams="lora_rank=2,learning_rate_constant=0",
    )
    assert run.losses("eval") == pytest.approx(
        [evaluation(f"--output_dir={source}")["loss"]], rel=1e-6
    )


@pytest.mark.parametrize(
    "change", ["rope_theta=99", "lora_alpha=3", "lora_rank=3", "sequence_length=8"]
)
def test_a_changed_architecture_is_refused_on_resume(lora_run, change):
    stderr = lora_run.train("--train_steps=9", hparams=f"{LORA},{change}", status=2).stderr
    assert f"{change.split('=')[0]} was " in stderr


def test_another_pretrained_model_is_refused_on_resume_but_a_moved_one_is_not(lora_run, tmp_path):
    other = f"--pretrained={shutil.copytree(tmp_path / 'base', tmp_path / 'other/base')}"
    assert "--pretrained was" in lora_run.train(other, hparams=LORA, status=2).stderr
    shutil.rmtree(tmp_path / "base")
    lora_run.train(other, "--train_steps=7", hparams=LORA)


def test_a_changed_rope_is_named_in_a_warm_start_and_in_an_adapter(
    story_data, pretrained, tmp_path
):
    warm = f"--warm_start_from={pretrained.parent / 'llama-run'}"
    result = tiny_run(tmp_path / "warm", story_data).train(STEPS, warm, hparams="rope_theta=99")
    assert "trained with rope_theta=10000" in result.stderr
    fine_tuning(tmp_path / "run", story_data, pretrained).train(
        STEPS, hparams=f"{LORA},rope_theta=99"
    )
    export = [
        "export",
        f"--output_dir={tmp_path}/run",
        f"--export_dir={tmp_path}/export",
        "--adapter",
    ]
    assert "changed rope_theta" in ringtrain(*export, status=2).stderr


def test_flags_and_data_that_do_not_fit_the_model_are_refused(story_data, pretrained, tmp_path):
    run = fine_tuning(tmp_path / "run", story_data, pretrained)
    assert "that is 4 in" in run.train(hparams="num_heads=2", status=2).stderr
    by_name = tiny_run(tmp_path / "run", story_data).train("--model=org/name", status=2)
    assert "Give a Hugging Face model as --pretrained" in by_name.stderr
    assert "Leave --model out" in run.train("--model=gpt2", status=2).stderr
    assert "Lower sequence_length" in run.train(hparams="sequence_length=65", status=2).stderr
    (tmp_path / "text").write_text("quite other words " * 50)
    datagen(tmp_path, f"--train_text={tmp_path}/text")
    assert f"--tokenizer={pretrained}" in run.train(f"--data_dir={tmp_path}", status=2).stderr
    assert not run.folder.exists()
    run.train(f"--data_dir={tmp_path}/new", "--generate_data", f"--train_text={tmp_path}/text")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mistral"}, '"model_type" to "mistral"'),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 2}}, '"yarn"'),
        ({"hidden_act": "gelu"}, '"hidden_act" to "gelu"'),
        ({"sliding_window": 8}, '"sliding_window"'),
        ({"quantization_config": {"bits": 4}}, '"quantization_config"'),
        ({"hidden_size": "big"}, '"hidden_size"'),
        ({"num_hidden_layers": 1}, "no place for model.layers.1"),
        ({"num_hidden_layers": 3}, "they lack model.layers.2"),
        ({"intermediate_size": 1000000}, "is [48, 32], but should be [1000000, 32]"),
        ({"tie_word_embeddings": False}, "they lack lm_head.weight"),
    ],
)
def test_what_we_do_not_implement_is_refused_by_name(pretrained, tmp_path, change, message):
    config = shutil.copytree(pretrained, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert (
        message
        in ringtrain("decode", f"--pretrained={config.parent}", "--prompt=x", status=2).stderr
    )


def test_export_replaces_an_export_but_no_other_model(pretrained, images, tmp_path):
    export = ["export", f"--pretrained={pretrained}", f"--export_dir={tmp_path}/export"]
    ringtrain(*export, "--max_shard_bytes=20000")
    (tmp_path / "export/model-card.md").touch()
    ringtrain(*export)
    assert {path.name for path in tmp_path.glob("export/model*")} == {
        "model.safetensors",
        "model-card.md",
    }
    (tmp_path / "export/ringtrain.json").unlink()
    assert "did not write" in ringtrain(*export, status=2).stderr
    assert "is read from" in ringtrain(*export, f"--export_dir={pretrained}", status=2).stderr
    assert "needs a run with LoRA" in ringtrain(*export, "--adapter", status=2).stderr
    images().train("--train_steps=1")
    assert (
        "Only gpt2 and llama"
        in ringtrain("export", f"--output_dir={tmp_path}/run", export[2], status=2).stderr
    )


def test_a_warm_start_replaces_a_classifiers_head_on_request(tmp_path):
    def classifier(name, kind):
        raw = write_targets(tmp_path / f"{name}.h5", "regression")
        with h5py.File(raw, "r+") as file:
            for split in ("train", "dev") if kind == "classes" else ():
                file[f"{split}/labels"] = (file[f"{split}/targets"][:, 0] * 5).astype(int)
                del file[f"{split}/targets"]
        flags = [
            "--problem=image_hdf5",
            "--model=mnist_cnn",
            "--generate_data",
            f"--train_images={raw}",
        ]
        return Run(tmp_path / name, [*flags, f"--data_dir={tmp_path / name}-data", STEPS], TINY_CNN)

    first, second = classifier("first", "regression"), classifier("second", "classes")
    first.train()
    warm = f"--warm_start_from={first.folder}"
    assert "add --replace_head" in second.train(warm, status=2).stderr
    second.train(warm, "--replace_head", hparams="learning_rate_constant=0", ranks=2)
    changed = {name for name, digest in second.arrays().items() if first.arrays()[name] != digest}
    assert {name for name in changed if name.startswith("parameters")} == {
        "parameters/logits/weight",
        "parameters/logits/bias",
    }
