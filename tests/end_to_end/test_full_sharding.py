"""fully_sharded and hybrid_sharded give what mirrored gives, with every other feature."""

import json
import os
import signal

import h5py
import numpy as np
import pytest

from support.cluster import wait_until
from support.documents import evaluation, fine_tuning, tiny_run
from support.programs import ringtrain
from support.training import rank_processes

FULLY = "--strategy=fully_sharded"
HYBRID = ["--strategy=hybrid_sharded", "--shard_group_size=2"]
STEPS = ["--train_steps=6", "--log_step_count_steps=1", "--local_eval_frequency=3"]
# Adam would hide a wrong scale of the gradients, and magnify the rounding of tiny ones.
MOMENTUM = "optimizer=momentum,clip_grad_norm=0.5,weight_decay=0.01,learning_rate_constant=0.05"
MODELS = {
    "gpt2": "num_hidden_layers=3,attention_dropout=0.1,layer_prepostprocess_dropout=0.1",
    "llama": "num_hidden_layers=4,qkv_bias=true,tie_word_embeddings=false",
    "lora": "lora_rank=2,lora_dropout=0.1",
    "pretrained": "",
    "transformer": "num_hidden_layers=2",
    "mnist_cnn": "",
}


@pytest.fixture
def new_run(story_data, pretrained, text, images, tmp_path):
    def make(model, name):
        if model in ("lora", "pretrained"):
            run = fine_tuning(tmp_path / name, story_data, pretrained)
        elif model in ("gpt2", "llama"):
            run = tiny_run(tmp_path / name, story_data, model)
        else:
            run = (text if model == "transformer" else images)(name)
        run.hparams += f",{MODELS[model]}"
        return run

    return make


def values(run):
    arrays = []
    with h5py.File(run.checkpoint()) as file:
        for group in "parameters", "optimizer":
            file[group].visititems(
                lambda _, item: arrays.append(item[()]) if isinstance(item, h5py.Dataset) else None
            )
    return np.concatenate([array.ravel() for array in arrays])


def assert_agree(run, expected, tolerance=1e-5):
    for split in "train", "eval":
        assert run.losses(split) == pytest.approx(expected.losses(split), rel=tolerance)
    np.testing.assert_allclose(values(run), values(expected), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("model", "ranks", "flags", "micro_batches"),
    [
        ("llama", 1, [FULLY], 2),
        ("llama", 2, [FULLY, "--allreduce=mpi"], 1),
        ("llama", 7, [FULLY], 1),  # Six windows leave one rank without any.
        ("gpt2", 3, [FULLY, "--recompute"], 3),
        ("transformer", 3, [FULLY, "--allreduce=ring"], 2),
        ("mnist_cnn", 2, [FULLY], 1),
        ("lora", 3, [FULLY, "--recompute"], 1),
        ("pretrained", 2, [FULLY], 1),
        ("llama", 4, HYBRID, 2),
        ("lora", 2, ["--strategy=hybrid_sharded", "--shard_group_size=1"], 1),
    ],
)
def test_it_equals_mirrored(new_run, model, ranks, flags, micro_batches):
    mirrored, sharded = new_run(model, "mirrored"), new_run(model, "sharded")
    mirrored.train(*STEPS, hparams=MOMENTUM)
    hparams = f"{MOMENTUM},gradient_accumulation_steps={micro_batches}"
    sharded.train(*STEPS, *flags, hparams=hparams, ranks=ranks)
    assert_agree(sharded, mirrored)


@pytest.mark.parametrize(
    ("model", "precision"),
    [("llama", "fp32"), ("gpt2", "bf16"), ("transformer", "bf16"), ("lora", "bf16")],
)
def test_a_run_that_changes_its_strategy_keeps_every_bit(new_run, model, precision):
    # Two terms have one sum in either order, so here the strategies give the same bits.
    mirrored, changing = new_run(model, "mirrored"), new_run(model, "changing")
    flags, hparams = [f"--precision={precision}"], "clip_grad_norm=0"
    mirrored.train("--train_steps=6", *flags, hparams=hparams, ranks=2)
    for steps, strategy in (2, "fully_sharded"), (4, "sharded"), (6, "fully_sharded"):
        changing.train(
            f"--train_steps={steps}", f"--strategy={strategy}", *flags, hparams=hparams, ranks=2
        )
    assert changing.arrays() == mirrored.arrays()


def test_a_run_resumes_on_other_ranks_and_is_evaluated_and_exported(new_run, tmp_path):
    whole, broken = new_run("llama", "whole"), new_run("llama", "broken")
    steps = ["--log_step_count_steps=1", "--local_eval_frequency=2"]
    whole.train("--train_steps=6", *steps, hparams=MOMENTUM)
    for last, flags, ranks in (2, [FULLY], 3), (4, HYBRID, 4), (6, [], None):
        broken.train(f"--train_steps={last}", *steps, *flags, hparams=MOMENTUM, ranks=ranks)
    assert_agree(broken, whole)
    ringtrain("export", f"--output_dir={broken.folder}", f"--export_dir={tmp_path / 'model'}")
    data = json.loads((whole.folder / "run.json").read_text())["data_dir"]
    flags = [f"--pretrained={tmp_path / 'model'}", f"--data_dir={data}", FULLY]
    found = evaluation(*flags, "--hparams=sequence_length=16", ranks=3)
    assert found["loss"] == pytest.approx(whole.losses("eval")[-1], rel=1e-5)


@pytest.mark.parametrize(("flags", "ranks"), [([FULLY], 2), (HYBRID, 4)])
def test_compressed_gradients_stay_close(new_run, flags, ranks):
    exact, rounded = new_run("llama", "exact"), new_run("llama", "rounded")
    exact.train(*STEPS, hparams=MOMENTUM)
    rounded.train(*STEPS, *flags, "--gradient_compression=bf16", hparams=MOMENTUM, ranks=ranks)
    assert_agree(rounded, exact, 2**-7)
    assert not np.allclose(values(rounded), values(exact), rtol=0, atol=1e-5)


def test_random_frozen_weights_are_saved_whole(new_run):
    run = new_run("llama", "run")
    run.train("--train_steps=2", FULLY, hparams="lora_rank=2", ranks=3)
    found = evaluation(f"--output_dir={run.folder}")
    assert found["loss"] == pytest.approx(run.losses("eval")[-1], rel=1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([FULLY, "--hparams=optimizer=adafactor"], "Use --strategy=mirrored"),
        ([FULLY, "--shard_group_size=1"], "no effect without --strategy=hybrid_sharded"),
        (HYBRID, "Give a size that divides them"),
    ],
)
def test_what_cannot_be_sharded_is_refused(text, flags, message):
    run = text()
    assert message in run.train(*flags, status=2).stderr
    assert not run.folder.exists()


def test_a_stall_within_a_group_names_the_rank_of_the_job(text):
    run = text()
    flags = ["--train_steps=1e9", "--save_checkpoints_steps=2", "--stall_timeout=3", *HYBRID]
    with run.training(*flags, ranks=4) as job:
        wait_until(lambda: len(run.steps_saved()) > 1, run.log)
        os.kill(rank_processes(job)[3], signal.SIGSTOP)
        assert job.wait(60) == 1
    assert "rank 3 (" in run.log()
    assert "Run the same command to resume" in run.log()
    assert json.loads((run.folder / "run.json").read_text())["state"] == "failed"
