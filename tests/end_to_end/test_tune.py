"""Studies with local trials."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from support.cluster import wait_until
from support.programs import RINGTRAIN, SOURCE, command, environment, ringtrain, run
from support.training import TINY_CNN
from support.tuning import (
    SHRUNK,
    STANDARD,
    make_standard_data,
    records,
    script_study,
    standard_flags,
    states,
)

UNREAD = {
    "translate_ende_wmt32k": {"learning_rate"},
    "languagemodel_lm1b8k_packed": {
        "learning_rate",
        "optimizer_adam_beta1",
        "optimizer_adam_beta2",
    },
}


@pytest.fixture
def mnist(data_dir, tmp_path):
    flags = [
        "--problem",
        "image_mnist",
        "--model=mnist_cnn",
        f"--data_dir={data_dir}",
        f"--hparams={TINY_CNN}",
    ]
    return ["tune", *flags, f"--output_dir={tmp_path / 'study'}", "--hparams_range=mnist_cnn_range"]


@pytest.mark.parametrize("problem", STANDARD)
def test_tensor2tensors_command_lines_run_without_the_keys_that_are_never_read(tmp_path, problem):
    flags = standard_flags(problem, make_standard_data(problem, tmp_path), tmp_path / "study")
    result = run(RINGTRAIN.with_name("t2t-trainer"), *flags, SHRUNK, "--train_steps=2")
    warnings = result.stderr[: result.stderr.index("ringtrain: maximising")].splitlines()
    assert {line.split()[2] for line in warnings} == UNREAD[problem]
    trials = records(tmp_path / "study")
    assert [trial["state"] for trial in trials] == ["completed"] * 100
    best = max(trials, key=lambda trial: trial["objective"])
    assert len(best["hparams"]) == 6 - len(UNREAD[problem])
    folder = tmp_path / f"study/trial-{best['id']}"
    assert (
        best["hparams"].items() <= json.loads((folder / "run.json").read_text())["hparams"].items()
    )
    last = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])
    assert best["objective"] == pytest.approx(last["neg_log_perplexity"])
    assert (
        f"initializer_gain={best['hparams']['initializer_gain']:g},"
        in result.stdout.splitlines()[-1]
    )


def test_the_best_flags_reproduce_the_best_trial_and_a_loss_is_minimised(mnist, images, tmp_path):
    flags = [
        "--autotune_objective=loss",
        "--autotune_max_trials=3",
        "--train_steps=9",
        "--worker_gpu=2",
    ]
    best_flags = ringtrain(*mnist, *flags).stdout.splitlines()[-1]
    study = json.loads(ringtrain(*mnist, *flags, "--json").stdout)
    assert study["best"]["objective"] == min(trial["objective"] for trial in study["trials"])
    again = images()
    again.train(best_flags, "--train_steps=9", hparams="global_batch_size=0", ranks=2)
    assert again.losses("eval") == [pytest.approx(study["best"]["objective"])]
    assert "learning_rate_constant" in (tmp_path / "study/study.html").read_text()
    assert (
        "its objective was"
        in ringtrain(*mnist, *flags, "--autotune_objective=accuracy", status=2).stderr
    )


@pytest.mark.parametrize(
    ("flag", "fix"),
    [
        ("--autotune_objective=metrics-image_mnist/acuracy", "metrics-image_mnist/accuracy_top5"),
        ("--autotune_objective=metrics-other/accuracy", "metrics-image_mnist/accuracy"),
        ("--hparams_range=transformer_base_range", "no hyperparameter named 'initializer_gain'"),
        ("--autotune_algorithm=grid", None),
        ("--partition=gpu", "--slurm"),
        ("--trian_steps=1", "--train_steps"),
    ],
)
def test_a_wrong_study_is_refused_before_its_first_trial(mnist, tmp_path, flag, fix):
    result = ringtrain(
        *mnist, "--autotune_objective=accuracy", "--autotune_max_trials=7", flag, status=2
    )
    assert (fix or "has 8 points") in result.stderr
    assert not (tmp_path / "study").exists()


def test_a_commands_misspelt_objective_is_refused_with_its_tags(tmp_path):
    arguments = script_study(tmp_path, "report $x", "--autotune_objective=scor")
    assert "Its tags are: score." in ringtrain(*arguments, status=2).stderr
    study = json.loads(ringtrain(*script_study(tmp_path, "report $x")).stdout)
    assert [trial["objective"] == trial["hparams"]["x"] for trial in study["trials"]] == [True] * 10


def test_a_trial_with_nan_or_nothing_has_failed_and_is_never_best(tmp_path):
    script = """case $id in
        1) report 9; report nan 1;; 2) report 0.5;; 3) ;; 4) report 9; exit 3;; 5) report inf;;
        esac"""
    study = json.loads(ringtrain(*script_study(tmp_path, script, "--autotune_max_trials=5")).stdout)
    assert [trial["state"] for trial in study["trials"]] == [
        "failed",
        "completed",
        "failed",
        "failed",
        "failed",
    ]
    assert study["best"]["id"] == 2
    assert "exited with 3" in study["trials"][3]["error"]


def test_a_study_whose_first_trials_all_fail_stops_with_their_error_until_it_is_fixed(tmp_path):
    assert (
        "out of cheese"
        in ringtrain(*script_study(tmp_path, "echo out of cheese; exit 1"), status=1).stderr
    )
    assert states(tmp_path / "study") == ["failed"] * 3
    ringtrain(*script_study(tmp_path, "report $x"))
    assert states(tmp_path / "study") == ["completed"] * 10


def test_kills_and_a_torn_record_still_end_with_exactly_the_trials_asked_for(tmp_path):
    script = f"""
        cd {tmp_path}; echo $$ >pid-$id; touch running-$id; ls running-* | wc -l >>crowd
        trap 'rm running-$id; exit 1' TERM
        while [ $id -gt 6 ] && [ ! -e go ]; do sleep 0.1; done
        sleep 0.1; report $x; rm running-$id"""
    arguments = script_study(
        tmp_path, script, "--autotune_max_trials=20", "--autotune_parallel_trials=4"
    )
    study = tmp_path / "study"

    def has_started(count):
        return (
            lambda: len(list(tmp_path.glob("running-*"))) == 4
            and (tmp_path / f"running-{count}").exists()
        )

    with subprocess.Popen(
        command(RINGTRAIN, *arguments), env=environment(), stderr=subprocess.DEVNULL
    ) as controller:
        wait_until(has_started(10), "ten trials")
        assert "another" in ringtrain(*arguments, status=2).stderr
        (tmp_path / "running-7").unlink()
        os.kill(int((tmp_path / "pid-7").read_text()), signal.SIGKILL)
        wait_until(has_started(11), "one more")
        controller.kill()
    before = records(study)
    wait_until(
        lambda: not list(tmp_path.glob("running-*")), "the trials to follow their controller"
    )
    (study / "trials/3.json").write_text((study / "trials/3.json").read_text()[:30])
    (tmp_path / "go").touch()

    result = ringtrain(*arguments)
    trials = json.loads(result.stdout)["trials"]
    assert "3.json is damaged" in result.stderr
    assert [trial["id"] for trial in trials] == list(range(1, 21))
    assert [trial["state"] for trial in trials] == ["completed"] * 20
    assert [trial["id"] for trial in before if trial["state"] == "failed"] == [7]
    assert [trial["hparams"] for trial in trials[3:11]] == [
        trial["hparams"] for trial in before[3:]
    ]
    assert max(map(int, (tmp_path / "crowd").read_text().split())) == 4


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_saves_the_trials_and_the_same_command_resumes(mnist, tmp_path, ranks):
    mnist += [f"--worker_gpu={ranks}", "--device=cpu"]
    arguments = [
        *mnist,
        "--autotune_objective=accuracy",
        "--autotune_max_trials=1",
        "--train_steps=1e9",
    ]
    for start in 1, 2:
        with subprocess.Popen(
            command(RINGTRAIN, *arguments), env=environment(), stderr=subprocess.DEVNULL
        ) as controller:
            log = tmp_path / "study/trial-1/trial.log"
            wait_until(
                lambda log=log, start=start: log.exists()
                and log.read_text().count("images per step") == start,
                "training",
            )
            controller.send_signal(signal.SIGINT)
            assert controller.wait() == 75
    assert "resuming from" in log.read_text()
    assert states(tmp_path / "study") == ["pending"]


def test_the_median_rule_stops_a_weak_trial(tmp_path):
    script = """trap exit TERM
        if [ $id = 4 ]; then report 0.5 1; sleep 200; fi
        report $id 1; report $id 2"""
    arguments = script_study(
        tmp_path, script, "--autotune_max_trials=5", "--autotune_early_stopping"
    )
    trials = json.loads(ringtrain(*arguments, timeout=100).stdout)["trials"]
    assert [(trial["state"], trial["objective"]) for trial in trials[2:]] == [
        ("completed", 3),
        ("stopped", 0.5),
        ("completed", 5),
    ]


def test_a_first_trial_without_the_objective_blocks_the_study_only_once(tmp_path):
    lacking = """echo '{"other": 1}' >$CLOUD_ML_HP_METRIC_FILE"""
    arguments = script_study(tmp_path, f"if [ $id = 1 ]; then {lacking}; else report $x; fi")
    assert "run the same command again" in ringtrain(*arguments, status=2).stderr
    ringtrain(*arguments)
    assert states(tmp_path / "study") == ["failed"] + ["completed"] * 9


def test_the_median_rule_waits_for_an_evaluation(tmp_path):
    script = """
        report -5 1; if [ $id = 4 ]; then sleep 1; fi
        mkdir $RINGTRAIN_TRIAL_DIR/eval
        CLOUD_ML_HP_METRIC_FILE=$RINGTRAIN_TRIAL_DIR/eval/hypertune.metrics
        report $id 1; report $id 2"""
    ringtrain(
        *script_study(tmp_path, script, "--autotune_max_trials=4", "--autotune_early_stopping")
    )
    assert states(tmp_path / "study") == ["completed"] * 4


def test_a_wrappers_program_ends_with_a_killed_controller(tmp_path):
    (tmp_path / "inner").write_text("trap 'touch ended; exit' TERM; touch began; sleep 200 & wait")
    words = command(RINGTRAIN, *script_study(tmp_path, "sh inner; report 1"))
    with subprocess.Popen(words, env=environment(), cwd=tmp_path) as controller:
        wait_until((tmp_path / "began").exists, "the trial")
        controller.kill()
    wait_until((tmp_path / "ended").exists, "the program's end")


def test_a_torn_definition_is_fixed_and_holds_the_ranks_again(mnist, tmp_path):
    arguments = [*mnist, "--autotune_objective=loss", "--autotune_max_trials=1", "--train_steps=1"]
    ringtrain(*arguments)
    (tmp_path / "study/study.json").write_text('{"obj')
    assert "study.json is damaged" in ringtrain(*arguments).stderr
    assert "its ranks was" in ringtrain(*arguments, "--worker_gpu=2", status=2).stderr


def test_parallel_trials_get_gpus_of_their_own(tmp_path):
    script = f"echo $CUDA_VISIBLE_DEVICES >>{tmp_path}/gpus; report 1"
    arguments = script_study(
        tmp_path,
        script,
        "--autotune_max_trials=2",
        "--autotune_parallel_trials=2",
        "--worker_gpu=2",
    )
    ringtrain(*arguments, env={"CUDA_VISIBLE_DEVICES": "4,5,6,7"})
    assert sorted((tmp_path / "gpus").read_text().split()) == ["4,5", "6,7"]


def test_a_version_1_study_opens_and_resumes(tmp_path):
    shutil.copytree(SOURCE / "tests/formats/version-1-study", tmp_path / "study")
    then = records(tmp_path / "study")
    arguments = script_study(tmp_path, "report $x", "--autotune_max_trials=4")
    now = json.loads(ringtrain(*arguments[:-1], "trial.sh", cwd=tmp_path).stdout)["trials"]
    assert [trial["state"] for trial in then] == ["completed", "failed", "completed"]
    assert (now[:3], now[3]["state"]) == (then, "completed")
