"""Studies of small shell scripts, and tensor2tensor's two command lines."""

import json

from support.corpora import write_billion_words, write_wmt
from support.programs import ringtrain

# A script gets its value as $x, and calls `report VALUE [STEP]`.
PRELUDE = r"""
x=${1#--x=} id=$RINGTRAIN_TRIAL_ID
report() { echo "{\"score\": \"$1\", \"global_step\": \"${2:-0}\"}" >>"$CLOUD_ML_HP_METRIC_FILE"; }
"""
SHRUNK = "--hparams=num_hidden_layers=1,hidden_size=8,filter_size=8,num_heads=2,batch_size=64"
ON_TPU = ["--use_tpu=True", "--cloud_mlengine_master_type=cloud_tpu", "--cloud_mlengine"]
STANDARD = {
    "translate_ende_wmt32k": ("transformer_base", write_wmt),
    "languagemodel_lm1b8k_packed": ("transformer_tpu", write_billion_words),
}


def script_study(folder, script, *flags):
    """The arguments of `ringtrain` for a study in folder/study, with x from 0 to 1."""
    (folder / "range.json").write_text('{"range": {"x": {"type": "float", "min": 0, "max": 1}}}')
    (folder / "trial.sh").write_text(PRELUDE + script)
    study = [f"--output_dir={folder / 'study'}", f"--hparams_range={folder / 'range.json'}"]
    return [
        "tune",
        *study,
        "--autotune_objective=score",
        "--json",
        *flags,
        "--",
        "sh",
        folder / "trial.sh",
    ]


def records(study):
    trials = (json.loads(path.read_text()) for path in study.glob("trials/*.json"))
    return sorted(trials, key=lambda trial: trial["id"])


def states(study):
    return [trial["state"] for trial in records(study)]


def errors(study):
    """Why trials failed, for the message of an assertion."""
    return "\n".join(trial.get("error") or "" for trial in records(study))


def standard_flags(problem, data_dir, output_dir):
    return [
        f"--problem={problem}",
        "--model=transformer",
        f"--hparams_set={STANDARD[problem][0]}",
        f"--data_dir={data_dir}",
        f"--output_dir={output_dir}",
        "--hparams_range=transformer_base_range",
        f"--autotune_objective=metrics-{problem}/neg_log_perplexity",
        "--autotune_maximize",
        "--autotune_max_trials=100",
        "--autotune_parallel_trials=3",
    ]


def make_standard_data(problem, folder):
    raw = STANDARD[problem][1](folder / "raw")
    ringtrain("datagen", f"--problem={problem}", f"--data_dir={folder}", f"--tmp_dir={raw}")
    return folder
