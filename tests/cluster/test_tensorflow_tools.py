"""Real TensorBoard reads our events, and real sacreBLEU gives our scores."""

import json
import random

import pytest

from support.programs import ringtrain, run
from support.training import TINY_CNN, Run
from support.tuning import ON_TPU, STANDARD, standard_flags

READ_EVENTS = """
import json, sys
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
runs = EventMultiplexer({}, size_guidance={"tensors": 0})
runs.AddRunsFromDirectory(sys.argv[1]).Reload()
def points(run, tag):
    return [(event.step, event.tensor_proto.float_val[0]) for event in runs.Tensors(run, tag)]
print(json.dumps({f"{run} {tag}": points(run, tag)
                  for run, tags in runs.Runs().items() for tag in tags["tensors"]}))
"""
WORDS = [
    "a",
    "the",
    "Ünï",
    "3",
    "4.5",
    "6,7",
    "8-9",
    "x-y",
    ".",
    ",",
    "...",
    "e.g.",
    "&amp;",
    "&quot;hi&quot;",
    "(b)",
    "it's",
    "<skipped>",
    "1.",
    " .5",
    ",2",
    "é.",
    "„so“",
    "a\u00a0b",
    "$5/h",
    "\t",
    "^_^",
    "火车站",
    "吗\uff1f",
    "“好”。",
    "ﾃｽﾄ",
    "𠀀𠀁",
    "½€",
    "٣.٤",
    "—",
    "İΣΑΣ",
]


def test_tensorboard_shows_one_curve_across_a_resume(tensorflow, data_dir, tmp_path):
    flags = [
        "--problem=image_mnist",
        "--model=mnist_cnn",
        f"--data_dir={data_dir}",
        "--log_step_count_steps=1",
        "--local_eval_frequency=2",
    ]
    trained = Run(tmp_path / "run", flags, TINY_CNN)
    trained.train("--train_steps=6")
    for step in 4, 6:  # As if the job had died with only the first checkpoint saved
        trained.checkpoint(step).unlink()
    trained.train("--train_steps=8", hparams="learning_rate_constant=0.1")
    curves = json.loads(run(tensorflow / "bin/python3", "-c", READ_EVENTS, trained.folder).stdout)
    for name, split, metric in (
        (". loss", "train", "loss"),
        (". learning_rate", "train", "learning_rate"),
        ("eval loss", "eval", "loss"),
        ("eval metrics-image_mnist/accuracy_top5", "eval", "accuracy_top5"),
    ):
        assert curves[name] == [
            [line["step"], pytest.approx(line[metric])] for line in trained.metrics(split)
        ]


@pytest.mark.parametrize(
    ("lines", "references", "options"),
    [
        (1, 1, []),
        (3, 1, []),
        (300, 1, []),
        (100, 3, ["--lowercase"]),
        *((300, 2, [f"--tokenize={name}"]) for name in ("zh", "intl", "char", "none")),
    ],
)
def test_bleu_equals_sacrebleu(tensorflow, tmp_path, lines, references, options):
    draws = random.Random(lines)
    right = [draws.choices(WORDS, k=draws.randint(4, 20)) for _ in range(lines)]
    joints = [" ", " ", " ", "", "\u200b", "\u200e ", "\xa0", "\x1c", "\x01"]
    paths = [tmp_path / str(index) for index in range(1 + references)]
    for path in paths:
        kept = ([word for word in line if draws.random() < 0.7] for line in right)
        path.write_text("".join(draws.choice(joints).join(line) + "\n" for line in kept))
    theirs = run(
        tensorflow / "bin/sacrebleu", *paths[1:], "--input", paths[0], "--width", 6, *options
    )
    flags = [f"--translation={paths[0]}", *(f"--reference={path}" for path in paths[1:]), *options]
    ours, wanted = json.loads(ringtrain("bleu", *flags, "--json").stdout), json.loads(theirs.stdout)
    assert ours["bleu"] == pytest.approx(wanted["score"], abs=1e-5)
    assert wanted["signature"].startswith(ours["signature"])


TENSORFLOW_TRIAL = """
import argparse, tensorflow as tf
flags = argparse.ArgumentParser()
flags.add_argument("--log_dir")
flags.add_argument("--rate", type=float)
arguments = flags.parse_args()
weight = tf.Variable(1.0)
with tf.summary.create_file_writer(arguments.log_dir).as_default():
    for step in range(3):
        with tf.GradientTape() as tape:
            loss = weight**2
        weight.assign_sub(arguments.rate * tape.gradient(loss, weight))
        tf.summary.scalar("final/loss", weight**2, step)
        tf.summary.histogram("weights", [weight], step)
"""
PARSE_JOBS = """
import json, sys
from google.cloud import aiplatform_v1
for kind, text in json.loads(sys.argv[1]):
    message = getattr(aiplatform_v1, kind)
    print(message.to_json(message.from_json(text), indent=None, use_integers_for_enums=False))
"""


def test_a_tensorflow_script_is_tuned_through_its_summaries(tensorflow, tmp_path):
    (tmp_path / "range.json").write_text(
        '{"range": {"rate": {"type": "discrete", "values": [0.1, 0.4]}}}'
    )
    flags = [
        "--hparams_range=range.json",
        "--autotune_objective=final/loss",
        "--output_dir=study",
        "--autotune_parallel_trials=2",
    ]
    script = [tensorflow / "bin/python3", "-c", TENSORFLOW_TRIAL, "--log_dir={trial_dir}/logs"]
    study = json.loads(ringtrain("tune", *flags, "--json", "--", *script, cwd=tmp_path).stdout)
    assert len(study["trials"]) == 2
    assert study["best"]["hparams"] == {"rate": 0.4}
    assert study["best"]["objective"] == pytest.approx(0.2**6, rel=1e-4)


def test_vertex_jobs_parse_strictly_into_googles_own_types(tensorflow):
    site = ["--cloud_mlengine", "--dry_run", "--cloud_network=n", "--cloud_service_account=s"]
    studies = [standard_flags(problem, "gs://b/data", "gs://b/out") for problem in STANDARD]
    tuning = [
        ["train", *flags, *site, "--cloud_kms_key=k", "--autotune_early_stopping"]
        for flags in studies
    ]
    on_tpu = [*ON_TPU, "--train_steps=100000", "--autotune_parallel_trials=5", "--dry_run"]
    tuning.append(["train", *studies[1], *on_tpu])
    custom = [
        ["train", *studies[0][:5], *site],
        [
            "submit",
            *site,
            "--use_tpu",
            "--cloud_mlengine_master_type=ct5lp-hightpu-4t",
            "--",
            "python",
        ],
    ]
    jobs = [
        (kind, ringtrain(*arguments).stdout)
        for kind, lines in (("HyperparameterTuningJob", tuning), ("CustomJob", custom))
        for arguments in lines
    ]
    python = [tensorflow / "bin/python3", "-c", PARSE_JOBS]
    base, tpu_set, tpu, _, _ = map(json.loads, run(*python, json.dumps(jobs)).stdout.splitlines())
    assert (base["maxTrialCount"], base["parallelTrialCount"]) == (100, 3)
    assert base["studySpec"]["metrics"][0]["goal"] == "MAXIMIZE"
    assert [len(job["studySpec"]["parameters"]) for job in (base, tpu_set)] == [5, 3]
    (pool,) = tpu["trialJobSpec"]["workerPoolSpecs"]
    assert (pool["machineSpec"]["acceleratorType"], tpu["parallelTrialCount"]) == ("TPU_V2", 5)
    assert "--use_tpu" in pool["containerSpec"]["args"]
    misspelt = [(jobs[0][0], jobs[0][1].replace("replicaCount", "replicas"))]
    assert "replicas" in run(*python, json.dumps(misspelt), status=1).stderr
