"""Jobs for Vertex AI, with a gcloud that only takes notes. Nothing contacts Google."""

import json
import os
import sys

import pytest

from support.programs import ringtrain

TRAIN = [
    "train",
    "--problem=image_mnist",
    "--model=mnist_cnn",
    "--data_dir=gs://bucket/data",
    "--output_dir=gs://bucket/run",
]
TRANSFORMER = ["--problem=translate_text", "--model=transformer"]
GCLOUD = """import json, sys
files = [open(word[9:]).read() for word in sys.argv if word.startswith("--config=")]
print(json.dumps([sys.argv[1:], *map(json.loads, files)]), file=open(sys.argv[0] + ".log", "a"))
"""


def pool(*arguments):
    job = json.loads(ringtrain("submit", "--cloud_mlengine", "--dry_run", *arguments).stdout)
    return job["jobSpec"]["workerPoolSpecs"][0]


@pytest.fixture
def gcloud(tmp_path):
    (tmp_path / "gcloud").write_text(f"#!{sys.executable}\n{GCLOUD}")
    (tmp_path / "gcloud").chmod(0o755)

    def calls(*arguments, status=0):
        site = [
            "--cloud_region=here",
            "--cloud_image=ours",
            "--cloud_project=ourselves",
            "--cloud_mlengine",
        ]
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        message = ringtrain("submit", *site, *arguments, env=env, status=status).stderr
        log = tmp_path / "gcloud.log"
        return (
            [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else message
        )

    return calls


@pytest.mark.parametrize(
    ("flags", "machine"),
    [
        ([], ["n1-standard-8", "NVIDIA_TESLA_T4", 1]),
        (["--worker_gpu=0", "--cloud_mlengine_master_type=large_model"], ["n1-highmem-8"]),
        (["--worker_gpu=8"], ["n1-standard-32", "NVIDIA_TESLA_V100", 8]),
        (
            ["--worker_gpu=4", "--cloud_mlengine_master_type=complex_model_m_v100"],
            ["n1-standard-16", "NVIDIA_TESLA_V100", 4],
        ),
        (["--cloud_mlengine_master_type=standard_p100"], ["n1-standard-8", "NVIDIA_TESLA_T4", 1]),
        (["--worker_gpu=2", "--cloud_gpu_type=a100"], ["a2-highgpu-2g", "NVIDIA_TESLA_A100", 2]),
    ],
)
def test_the_machine_follows_the_gpus(flags, machine):
    found = pool(*TRAIN, *flags)
    assert list(found["machineSpec"].values()) == machine
    assert "--data_dir=/gcs/bucket/data" in found["containerSpec"]["args"]


@pytest.mark.parametrize(
    ("flags", "machine"),
    [
        ([], ["cloud-tpu", "TPU_V2", 8]),
        (["--tpu_num_shards=32"], ["cloud-tpu", "TPU_V2", 32]),
        (["--cloud_mlengine_master_type=ct5lp-hightpu-8t"], ["ct5lp-hightpu-8t", "2x4"]),
        (
            ["--cloud_mlengine_master_type=ct5lp-hightpu-4t", "--tpu_num_shards=16"],
            ["ct5lp-hightpu-4t", "4x4"],
        ),
    ],
)
def test_the_transformer_gets_the_tpu_that_it_asks_for(flags, machine):
    found = pool(*TRAIN, *TRANSFORMER, "--use_tpu", *flags)
    assert pool(*flags, *TRAIN, *TRANSFORMER, "--use_tpu") == found
    assert list(found["machineSpec"].values()) == machine
    assert found["replicaCount"] == 1
    assert found["containerSpec"]["args"][-1] == "--use_tpu"


def test_a_users_own_command_can_have_a_tpu():
    found = pool("--use_tpu", "--", "python", "train.py", "gs://bucket/data")
    assert found["machineSpec"]["machineType"] == "cloud-tpu"
    assert found["containerSpec"]["args"] == ["train.py", "/gcs/bucket/data"]


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ([*TRAIN, "--use_tpu"], "only --model=transformer, and not mnist_cnn"),
        ([*TRAIN, "--cloud_mlengine_master_type=cloud_tpu"], "Add --use_tpu"),
        (
            [
                "--use_tpu",
                "--cloud_kms_key=key",
                "--cloud_mlengine_master_type=ct6e-standard-4t",
                "--",
                "python",
            ],
            "cannot encrypt",
        ),
        (["--use_tpu", "--tpu_num_shards=16", "--", "python"], "8, 32, 128, 256, 512"),
        (["--use_tpu", "--worker_gpu=1", *TRAIN, *TRANSFORMER], "a TPU or GPUs"),
        ([*TRAIN, "--worker_gpu=4", "--cloud_mlengine_master_type=standard_v100"], "has 1 GPU"),
        ([*TRAIN, "--cloud_mlengine_master_type=a2-highgpu-8g"], "cannot have 1"),
        ([*TRAIN, "--worker_gpu=3"], "1, 2, 4 or 8"),
        ([*TRAIN, "--data_dir=data"], "gs://"),
        ([*TRAIN, "--hparams=hiden_size=1"], "hidden_size"),
        (["--wait", "--", "python"], "--wait is for Slurm"),
        (["--nodes=2", *TRAIN], "one machine"),
        (["--time=unlimited", *TRAIN], "always has a time limit"),
        (["--array=1-2", *TRAIN], "--array=1-2 is for Slurm"),
        (["--use_tpu", "--cloud_kms_key=key", "--", "python"], "cannot encrypt"),
        (["--use_tpu", "--cloud_mlengine_master_type=n1-standard-8", "--", "python"], "has no TPU"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_sent(gcloud, arguments, fix):
    assert fix in gcloud(*arguments, status=2)


@pytest.mark.parametrize("flags", [[], ["--dry_run"], ["--dry_run", "--use_tpu", *TRANSFORMER]])
def test_a_bucket_is_not_taken_for_a_local_folder(tmp_path, flags):
    message = ringtrain(*TRAIN, "--data_dir=data", *flags, cwd=tmp_path, status=2).stderr
    assert "gs://bucket/run is in a bucket" in message
    assert list(tmp_path.iterdir()) == []


def test_the_time_flag_becomes_the_timeout_but_a_setting_for_slurm_does_not(tmp_path):
    (tmp_path / "ringtrain").mkdir()
    (tmp_path / "ringtrain/settings.conf").write_text("time = 30\n")

    def spec(*flags):
        arguments = ["submit", "--cloud_mlengine", "--dry_run", *flags, *TRAIN]
        return json.loads(ringtrain(*arguments, env={"XDG_CONFIG_HOME": tmp_path}).stdout)[
            "jobSpec"
        ]

    assert spec("--time=14-12")["scheduling"] == {"timeout": "1252800s"}
    assert "scheduling" not in spec()


def test_a_usr_dir_travels_beside_the_output_and_settings_are_passed_on(gcloud, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/wide.json").write_text(
        '{"base": "mnist_cnn", "hparams": {"hidden_size": 99}}'
    )
    settings = ["--cloud_service_account=who", "--cloud_network=net", "--cloud_kms_key=key"]
    (upload,), (create, spec) = gcloud(
        *settings, *TRAIN, f"--t2t_usr_dir={tmp_path / 'mine'}", "--hparams_set=wide"
    )
    assert upload[-3:] == [str(tmp_path / "mine"), "gs://bucket/run/usr_dir", "--project=ourselves"]
    assert create[:3] == ["ai", "custom-jobs", "create"]
    assert {"--region=here", "--kms-key=key"} <= set(create)
    assert (spec["serviceAccount"], spec["network"]) == ("who", "net")
    assert (
        spec["workerPoolSpecs"][0]["containerSpec"]["args"][-1]
        == "--t2t_usr_dir=/gcs/bucket/run/usr_dir"
    )


def test_a_trial_runs_as_vertex_would_start_it_and_reports_its_objective(
    gcloud, data_dir, tmp_path
):
    study = [
        "--hparams_range=mnist_cnn_range",
        "--autotune_objective=accuracy",
        "--worker_gpu=0",
        "--train_steps=4",
        "--local_eval_frequency=2",
    ]
    ((create, job),) = gcloud(*TRAIN, *study)
    assert create[:3] == ["ai", "hp-tuning-jobs", "create"]
    assert "hp_hidden_size" in [
        parameter["parameterId"] for parameter in job["studySpec"]["parameters"]
    ]
    words = job["trialJobSpec"]["workerPoolSpecs"][0]["containerSpec"]["args"]
    words = [
        word.replace("/gcs/bucket/data", str(data_dir)).replace("/gcs/bucket", str(tmp_path))
        for word in words
    ]
    env = {"CLOUD_ML_TRIAL_ID": 7, "CLOUD_ML_HP_METRIC_FILE": tmp_path / "metrics"}
    ringtrain(*words, "--hp_hidden_size=5", "--hp_batch_size", "32.0", env=env)

    assert json.loads((tmp_path / "run/7/run.json").read_text())["hparams"]["hidden_size"] == 5
    accuracy = json.loads((tmp_path / "run/7/metrics.jsonl").read_text().splitlines()[-1])[
        "accuracy"
    ]
    first, last = map(json.loads, (tmp_path / "metrics").read_text().splitlines())
    assert (first["global_step"], last["global_step"], last["trial"]) == ("2", "4", "7")
    assert float(last[job["studySpec"]["metrics"][0]["metricId"]]) == accuracy
