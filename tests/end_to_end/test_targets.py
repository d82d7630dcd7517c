"""Training on regression and multi-label targets, with the results checked against numpy."""

import json
import shutil

import h5py
import numpy as np
import pytest

from support.programs import SOURCE, ringtrain
from support.training import TINY_CNN, Run, write_targets

KINDS = ("regression", "multi_label")
HPARAMS = f"{TINY_CNN},global_batch_size=25,learning_rate_constant=0.01"


@pytest.fixture
def own(tmp_path):
    """own(kind, "name") is a run of a tiny mnist_cnn, with eight steps in an epoch."""

    def make(kind, name="run"):
        flags = ["--problem=image_hdf5", "--model=mnist_cnn", f"--data_dir={tmp_path / kind}"]
        flags += ["--generate_data", f"--train_images={write_targets(tmp_path / 'own.h5', kind)}"]
        return Run(tmp_path / name, flags, HPARAMS)

    return make


def outputs_and_targets(run, split):
    """mnist_cnn's forward pass, with the weights of the newest checkpoint."""
    with h5py.File(run.folder.parent / "own.h5") as file:
        images, targets = file[split]["images"][()] / 255, file[split]["targets"][()]
    with h5py.File(run.checkpoint()) as file:
        conv, hidden, last = (
            {name: array[()] for name, array in file["parameters"][layer].items()}
            for layer in ("conv", "hidden", "logits")
        )
    windows = np.lib.stride_tricks.sliding_window_view(images, (3, 3), axis=(1, 2))
    x = np.einsum("nhwij,fij->nhwf", windows, conv["weight"][..., 0]) + conv["bias"]
    x = x.clip(0).reshape(len(x), 3, 2, 3, 2, -1).max(axis=(2, 4)).reshape(len(x), -1)
    x = (x @ hidden["weight"].T + hidden["bias"]).clip(0)
    return x @ last["weight"].T + last["bias"], targets


def metrics_in_numpy(kind, outputs, targets):
    if kind == "regression":
        errors = outputs - targets
        return {
            "loss": np.mean(errors**2),
            "rmse": np.sqrt(np.mean(errors**2)),
            "mae": np.abs(errors).mean(),
            "r2": np.mean(1 - np.mean(errors**2, axis=0) / targets.var(axis=0)),
        }
    predicted = outputs > 0
    hits = (predicted & targets).sum()
    return {
        "loss": np.mean(np.logaddexp(0, outputs) - outputs * targets),
        "accuracy_per_label": np.mean(predicted == targets),
        "exact_match": np.all(predicted == targets, axis=1).mean(),
        "micro_precision": hits / predicted.sum(),
        "micro_recall": hits / targets.sum(),
        "micro_f1": 2 * hits / (predicted.sum() + targets.sum()),
    }


@pytest.mark.parametrize(("kind", "summary"), [("regression", "RMSE"), ("multi_label", "micro F1")])
def test_evaluations_and_predictions_agree_with_numpy(own, tmp_path, kind, summary):
    run = own(kind)
    assert summary in run.train("--train_steps=200", ranks=2).stdout
    outputs, targets = outputs_and_targets(run, "dev")
    wanted = metrics_in_numpy(kind, outputs, targets)
    assert all(0 < value < 1 for value in wanted.values())
    line = pytest.approx({"step": 200, "split": "eval", "count": 47} | wanted, rel=1e-4)
    assert run.metrics("eval") == [line]
    for ranks in (None, 3):
        again = ringtrain("eval", "--output_dir", run.folder, "--json", ranks=ranks).stdout
        assert json.loads(again) == line

    flags = [f"--decode_from_file={tmp_path / 'own.h5'}", "--decode_hparams=batch_size=5"]
    lines = ringtrain("decode", "--output_dir", run.folder, *flags, ranks=2).stdout.splitlines()
    if kind == "regression":
        np.testing.assert_allclose(np.loadtxt(lines), outputs, atol=1e-5)
    else:
        assert "" in lines
        assert lines == [" ".join(map(str, np.flatnonzero(row > 0))) for row in outputs]


@pytest.mark.parametrize("kind", KINDS)
def test_a_train_line_sums_over_ranks_micro_batches_and_a_resume(own, kind):
    run = own(kind)
    run.train("--train_steps=24")
    # With the weights frozen, the next line covers one epoch of a known model.
    flags = ["--train_steps=32", "--log_step_count_steps=32"]
    frozen = "learning_rate_constant=1e-30,gradient_accumulation_steps=2"
    run.train(*flags, hparams=frozen, env={"RINGTRAIN_JOB_END_TIME": 1}, status=75)
    assert run.steps_saved() == [24, 25]
    run.train(*flags, hparams=frozen, ranks=2)
    wanted = metrics_in_numpy(kind, *outputs_and_targets(run, "train")) | {"count": 200}
    wanted.pop("r2", None)
    line = run.metrics("train")[-1]
    assert {name: line[name] for name in wanted} == pytest.approx(wanted, rel=1e-4)
    assert not {"accuracy", "accuracy_top5", "neg_log_perplexity"} & line.keys()


@pytest.mark.parametrize("kind", KINDS)
def test_one_rank_and_two_with_a_resume_learn_the_same(own, kind):
    one, two = own(kind, "one"), own(kind, "two")
    one.train("--train_steps=10", "--log_step_count_steps=1")
    for steps in (4, 10):
        two.train(f"--train_steps={steps}", "--log_step_count_steps=1", ranks=2)
    assert len(one.losses()) == 10
    assert two.losses() == pytest.approx(one.losses(), rel=1e-4)


def test_r2_survives_a_large_offset_and_a_constant_column(own, tmp_path):
    run = own("regression")
    with h5py.File(tmp_path / "own.h5", "r+") as file:
        moved = file["dev/targets"][()] * [1, 1, 0] + [1e6, 0, 0.1]
        file["dev/targets"][...] = moved.astype("f4")
    run.train("--train_steps=2", ranks=3)
    outputs, targets = outputs_and_targets(run, "dev")
    varying = metrics_in_numpy("regression", outputs[:, :2], targets[:, :2])["r2"]
    assert run.metrics("eval")[0]["r2"] == pytest.approx(varying * 2 / 3, rel=1e-6)


@pytest.mark.parametrize(
    ("kind", "metric", "best"), [("regression", "rmse", min), ("multi_label", "micro_f1", max)]
)
def test_early_stopping_tuning_and_the_report_use_the_metrics(own, tmp_path, kind, metric, best):
    run = own(kind)
    flags = ["--train_steps=2000", "--local_eval_frequency=10", "--eval_early_stopping_steps=20"]
    flags += ["--eval_early_stopping_metric_delta=0"]
    refused = run.train(*flags, "--eval_early_stopping_metric=accuracy", status=2)
    assert "no metric 'accuracy'" in refused.stderr
    run.train(*flags, f"--eval_early_stopping_metric={metric}")
    lines = run.metrics("eval")
    assert 10 < best(lines, key=lambda line: line[metric])["step"] == lines[-1]["step"] - 20

    (events,) = (run.folder / "eval").iterdir()
    assert f"metrics-image_hdf5/{metric}".encode() in events.read_bytes()
    ringtrain("report", f"--report_file={tmp_path / 'report.html'}", run.folder)
    page = (tmp_path / "report.html").read_text()
    assert f">{metric}<" in page
    assert f">{lines[-1][metric]:.4f}<" in page

    tune = ["tune", *run.flags, "--hparams_range=mnist_cnn_range", f"--hparams={TINY_CNN}"]
    tune += ["--train_steps=30", f"--autotune_objective={metric}", "--autotune_max_trials=3"]
    tune += [f"--output_dir={tmp_path / 'study'}"]
    ringtrain(*tune, "--dry_run", f"--data_dir={tmp_path / 'no data yet'}")
    study = json.loads(ringtrain(*tune, "--json").stdout)
    objectives = {trial["objective"] for trial in study["trials"]}
    assert len(objectives) > 1
    assert study["best"]["objective"] == best(objectives)


def test_the_example_models_learn_both_kinds(own, tmp_path):
    ignore = shutil.ignore_patterns(".*")
    folder = shutil.copytree(SOURCE / "examples/usr_dir", tmp_path / "usr", ignore=ignore)
    for kind in KINDS:
        for model, more in (
            ("deep_cnn", "dropout=0"),
            ("small_resnet", "learning_rate_warmup_steps=5"),
        ):
            run = own(kind, f"{kind}-{model}")
            run.hparams = f"num_filters=8,global_batch_size=25,{more}"
            flags = [f"--usr_dir={folder}", f"--model={model}", "--local_eval_frequency=5"]
            run.train(*flags, "--train_steps=240")
            assert run.losses("eval")[-1] < run.losses("eval")[0] / 2, run.folder.name
