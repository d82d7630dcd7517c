"""tensor2tensor's command line for a study on a TPU."""

import json

import pytest

from support.jax_hosts import jax_on_cpu
from support.programs import RINGTRAIN, SOURCE, ringtrain, run
from support.tuning import ON_TPU, SHRUNK, errors, make_standard_data, records, standard_flags

PROBLEM = "languagemodel_lm1b8k_packed"
OBJECTIVE = f"metrics-{PROBLEM}/neg_log_perplexity"
TRAINER = RINGTRAIN.with_name("t2t-trainer")
SHORT = [SHRUNK, "--train_steps=4"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_standard_data(PROBLEM, tmp_path_factory.mktemp("corpus"))


def run_study(corpus, study, env):
    flags = [*standard_flags(PROBLEM, corpus, study), "--use_tpu=True", *SHORT]
    result = run(TRAINER, *flags, "--autotune_max_trials=2", env=env)
    assert [trial["state"] for trial in records(study)] == ["completed"] * 2, errors(study)
    return result, json.loads((study / "trial-1/run.json").read_text())


def test_the_study_runs_here_without_the_cloud_flags(corpus, tmp_path):
    result, record = run_study(corpus, tmp_path, jax_on_cpu(8))
    assert "one at a time" not in result.stderr
    assert (record["ranks"], record["global_batch_size"], record["precision"]) == (8, 512, "fp32")
    best = json.loads(ringtrain("eval", "--json", f"--output_dir={tmp_path / 'trial-1'}").stdout)
    assert records(tmp_path)[0]["objective"] == pytest.approx(best["neg_log_perplexity"], abs=1e-5)


def test_devices_that_are_called_a_tpu_get_bf16_and_one_trial_at_a_time(corpus, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import jax\njax.default_backend = lambda: 'tpu'\n")
    result, record = run_study(corpus, tmp_path / "study", jax_on_cpu(PYTHONPATH=tmp_path))
    assert "one at a time" in result.stderr
    assert (record["device"], record["precision"]) == ("tpu", "bf16")


def test_the_command_of_the_vertex_job_trains_a_trial_and_reports_it(corpus, tmp_path):
    flags = [*standard_flags(PROBLEM, f"gs:/{corpus}", f"gs:/{tmp_path}"), *ON_TPU, *SHORT]
    job = json.loads(run(TRAINER, *flags, "--dry_run").stdout)
    (pool,) = job["trialJobSpec"]["workerPoolSpecs"]
    assert pool["machineSpec"]["machineType"] == "cloud-tpu"
    assert pool["containerSpec"]["command"] == ["ringtrain"]
    # The folders here stand in for the mounted buckets.
    arguments = [word.replace("=/gcs/", "=/") for word in pool["containerSpec"]["args"]]
    assert "hp_weight_decay" in [one["parameterId"] for one in job["studySpec"]["parameters"]]
    report = tmp_path / "output.metrics"
    env = jax_on_cpu(CLOUD_ML_TRIAL_ID=7, CLOUD_ML_HP_METRIC_FILE=report)
    log = ringtrain(*arguments, "--hp_weight_decay=5e-05", env=env).stderr
    assert "through JAX" in log
    assert json.loads((tmp_path / "7/run.json").read_text())["hparams"]["weight_decay"] == 5e-5
    last = json.loads((tmp_path / "7/metrics.jsonl").read_text().splitlines()[-1])
    reported = json.loads(report.read_text().splitlines()[-1])
    assert job["studySpec"]["metrics"][0]["metricId"] == OBJECTIVE
    assert float(reported[OBJECTIVE]) == pytest.approx(last["neg_log_perplexity"])


def test_the_image_has_the_jax_that_is_tested():
    tested = (SOURCE / "tests/tpu/requirements.txt").read_text().splitlines()[-1]
    assert tested.replace("jax", "jax[tpu]") in (SOURCE / "containers/Dockerfile.tpu").read_text()
