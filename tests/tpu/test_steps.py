"""The JAX worker computes what the C++ trainer computes."""

import json

import h5py
import numpy as np
import pytest

from support.documents import evaluation, make_stories
from support.jax_hosts import exit_codes, host_log, jax_on_cpu, two_hosts
from support.programs import ringtrain

DROPOUTS = ("layer_prepostprocess_dropout", "attention_dropout", "relu_dropout")
ADAFACTOR = "optimizer=adafactor,weight_decay=0.01"

# On a TPU, the host that Google numbers 0 need not be JAX's process 0.
OTHER_ORDER = """
import jax
from jax._src import distributed

def initialize(address, process_id, **options):
    distributed.initialize(address, process_id=1 - process_id, **options)
    assert jax.process_index() == 1 - process_id
    distributed.global_state.process_id = process_id

jax.distributed.initialize = initialize
"""


def stored_arrays(run):
    with h5py.File(run.checkpoint()) as file:
        return {name: file[name][()] for name in run.arrays()}


def assert_same_training(run, native):
    for split in ("train", "eval"):
        assert run.losses(split) == pytest.approx(native.losses(split), abs=1e-4)
        for ours, theirs in zip(run.metrics(split), native.metrics(split), strict=True):
            assert ours.keys() == theirs.keys()
            del ours["loss"], theirs["loss"]
            for name in ours.keys() - {"items_per_second"}:
                assert ours[name] == pytest.approx(theirs[name], rel=5e-3, abs=2e-3), name
    ours, theirs = stored_arrays(run), stored_arrays(native)
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        assert np.linalg.norm(values - theirs[name]) <= 0.01 * np.linalg.norm(theirs[name]), name


def compilations(log):
    return log.count("Compiling jit(train_step)")


def test_eight_devices_follow_the_native_trainer_and_its_tools_take_the_result(tiny, tmp_path):
    hparams = "num_encoder_layers=2,weight_decay=0.01,clip_grad_norm=0.5"
    native, run = tiny("native"), tiny()
    native.train(hparams=hparams)
    result = run.train("--use_tpu", hparams=hparams, env=jax_on_cpu(8, JAX_LOG_COMPILES=1))
    assert_same_training(run, native)
    assert len({line["count"] for line in run.metrics("train")}) > 3
    assert compilations(result.stderr) == 1
    assert result.stdout.startswith("step 10: loss")

    output = f"--output_dir={run.folder}"
    ours, theirs = run.metrics("eval")[-1], evaluation(output)
    assert theirs["loss"] == pytest.approx(ours["loss"], abs=1e-5)
    assert theirs["count"] == ours["count"]
    (tmp_path / "lines").write_text("one two\nfive\n")
    decoded = ringtrain("decode", output, f"--decode_from_file={tmp_path / 'lines'}").stdout
    assert decoded.count("\n") == 2
    ringtrain("report", run.folder)
    assert "translate_text" in (run.folder / "report.html").read_text()
    record = json.loads((run.folder / "run.json").read_text())
    assert (record["ranks"], len(record["devices"]), record["state"]) == (8, 8, "finished")
    assert "jax" in record["versions"]


@pytest.mark.parametrize(
    ("optimizer", "site"),
    [("optimizer=adam", ""), (ADAFACTOR, OTHER_ORDER)],
    ids=["adam", "adafactor"],
)
def test_two_hosts_follow_the_native_trainer(tiny, tmp_path, optimizer, site):
    (tmp_path / "sitecustomize.py").write_text(site)
    native, run = tiny("native"), tiny()
    hparams = f"{optimizer},global_batch_size=0,batch_size=150,gradient_accumulation_steps=2"
    native.train(hparams=f"{hparams},global_batch_size=1200")
    with two_hosts(
        run, hparams=hparams, env={"JAX_LOG_COMPILES": 1, "PYTHONPATH": tmp_path}
    ) as hosts:
        assert exit_codes(hosts) == [0, 0], host_log(run, 0)
    assert_same_training(run, native)
    assert "4 devices on 2 hosts" in host_log(run, 0)
    assert [compilations(host_log(run, host)) for host in range(2)] == [1, 1]


@pytest.mark.parametrize(
    "hparams",
    [
        "optimizer=adamw,weight_decay=0.1,attend_across_documents=false,hidden_size=15,num_heads=3",
        "optimizer=momentum,optimizer_momentum_nesterov=true",
    ],
)
def test_a_language_model_of_documents_follows_it_with_recomputation(tiny, tmp_path, hparams):
    hparams += ",sequence_length=24,global_batch_size=240"
    data = make_stories(tmp_path)
    native, run = (tiny(name, "languagemodel_documents", data) for name in ("native", "run"))
    native.train(hparams=hparams)
    run.train("--use_tpu", "--recompute", hparams=hparams, env=jax_on_cpu(3))
    assert_same_training(run, native)


def test_a_run_moves_between_the_engines_without_a_trace(tiny):
    native, run = tiny("native"), tiny()
    native.train("--local_eval_frequency=1", hparams=ADAFACTOR)
    for steps, flags in ((3, []), (7, ["--use_tpu"]), (10, [])):
        flags += [f"--train_steps={steps}", "--local_eval_frequency=1"]
        run.train(*flags, hparams=ADAFACTOR, env=jax_on_cpu(8))
    assert_same_training(run, native)
    # These were saved in the background.
    assert run.steps_saved() == list(range(1, 11))
    at_five = evaluation(f"--checkpoint_path={run.checkpoint(5)}")["loss"]
    assert at_five == pytest.approx(run.losses("eval")[4], abs=1e-5)


def test_a_large_data_set_keeps_its_streams_across_a_resume(tiny, tmp_path):
    draws = np.random.default_rng(0)
    words = np.array(["a", "b", "c", "d"])
    lines = (" ".join(words[draws.integers(4, size=2 + line % 5)]) for line in range(300_000))
    (tmp_path / "train.txt").write_text("\n".join(lines))
    (tmp_path / "dev.txt").write_text("a b c\n")
    files = [f"--{split}_text={tmp_path}/{split}.txt" for split in ("train", "dev")]
    ringtrain(
        "datagen",
        "--problem=languagemodel_text",
        f"--data_dir={tmp_path}",
        *files,
        "--vocab_size=12",
    )
    native, run = (tiny(name, "languagemodel_text", tmp_path) for name in ("native", "run"))
    flags, hparams = ["--local_eval_frequency=5"], "global_batch_size=4000"
    native.train(*flags, hparams=hparams)
    for steps in (5, 10):
        run.train(*flags, "--use_tpu", f"--train_steps={steps}", hparams=hparams, env=jax_on_cpu(2))
    assert "stream" in json.dumps(json.loads((run.folder / "run.json").read_text())["batch_plan"])
    assert_same_training(run, native)


def test_bf16_stays_near_fp32(tiny):
    native, run = tiny("native"), tiny()
    native.train()
    run.train("--use_tpu", "--precision=bf16", env=jax_on_cpu(2))
    assert 1e-4 < np.abs(np.subtract(run.losses(), native.losses())).max() < 0.02
    assert evaluation(f"--output_dir={run.folder}")["loss"] == pytest.approx(
        run.losses("eval")[-1], abs=0.01
    )


@pytest.mark.parametrize("dropout", DROPOUTS)
def test_dropout_changes_the_loss_as_the_native_trainers_does(tiny, dropout):
    # The weights stay as they are, and every batch is the whole data set.
    still = "learning_rate_constant=1e-12,global_batch_size=100000"
    plain, native, run = tiny("plain"), tiny("native"), tiny()
    plain.train("--train_steps=1", hparams=still)
    native.train("--train_steps=20", hparams=f"{still},{dropout}=0.9")
    run.train("--train_steps=20", "--use_tpu", hparams=f"{still},{dropout}=0.9", env=jax_on_cpu(2))
    error = np.std(native.losses()) * np.sqrt(2 / 20)
    assert abs(np.mean(native.losses()) - plain.losses()[0]) > 8 * error
    assert np.mean(run.losses()) == pytest.approx(np.mean(native.losses()), abs=4 * error)
    assert 0.5 < np.std(run.losses()) / np.std(native.losses()) < 2
    assert run.losses("eval") == pytest.approx(plain.losses("eval"), abs=1e-5)


def test_steps_that_are_not_finite_are_skipped_until_the_run_has_diverged(tiny):
    run = tiny()
    hparams = "optimizer=momentum,learning_rate_schedule=constant,learning_rate_constant=1e30"
    result = run.train("--use_tpu", "--train_steps=50", hparams=hparams, env=jax_on_cpu(), status=1)
    assert "training has diverged: at step 11" in result.stderr
    assert [line["skipped_steps"] for line in run.metrics("train")] == [0] + [1] * 9
