"""A study tells a trial's own failure from the machine's."""

import json

from support.programs import ringtrain
from support.storage import Quota
from support.training import TINY_CNN
from support.tuning import records, script_study, states


def test_trials_that_a_full_disk_failed_are_retried_with_their_values(data_dir, tmp_path):
    study = tmp_path / "study"
    arguments = ["tune", "--problem=image_mnist", "--model=mnist_cnn", f"--data_dir={data_dir}"]
    arguments += [f"--hparams={TINY_CNN}", f"--output_dir={study}", "--train_steps=1"]
    arguments += ["--hparams_range=mnist_cnn_range", "--autotune_objective=loss"]
    arguments += ["--save_retry_secs=0"]
    ringtrain(*arguments, "--autotune_max_trials=1")
    quota = Quota(study)
    quota.set(1.9 * (study / "trial-1/checkpoint-1.h5").stat().st_size)

    result = ringtrain(*arguments, "--autotune_max_trials=7", env=quota.env, status=1)
    assert "3 trials in a row failed" in result.stderr
    assert "No space left on device" in result.stderr
    assert states(study) == ["completed"] + ["failed"] * 3
    before = [trial["hparams"] for trial in records(study)]

    ringtrain(*arguments, "--autotune_max_trials=7")
    assert states(study) == ["completed"] * 7
    assert [trial["hparams"] for trial in records(study)[:4]] == before


def test_a_study_with_one_such_trial_is_not_complete(tmp_path):
    script = f"""if [ $id = 2 ] && [ ! -e {tmp_path}/space ]; then
        echo 'OSError: [Errno 122] Disk quota exceeded'; exit 1; fi; report $x"""
    arguments = script_study(tmp_path, script, "--autotune_max_trials=3")
    assert "trial 2 failed because of the disk" in ringtrain(*arguments, status=1).stderr
    (tmp_path / "space").touch()
    ringtrain(*arguments)
    assert states(tmp_path / "study") == ["completed"] * 3


def test_a_run_of_unexplained_failures_stops_the_study_only_once(tmp_path):
    script = "if [ $id -gt 1 ] && [ $id -lt 7 ]; then echo no licence; exit 1; fi; report $x"
    arguments = script_study(tmp_path, script, "--autotune_max_trials=8")
    assert "no licence" in ringtrain(*arguments, status=1).stderr
    assert states(tmp_path / "study") == ["completed"] + ["failed"] * 5
    ringtrain(*arguments)
    assert states(tmp_path / "study") == ["completed"] + ["failed"] * 5 + ["completed"] * 2


def test_trials_that_are_killed_every_time_are_retried_only_once(tmp_path):
    script = "if [ $id -gt 1 ] && [ $id -lt 5 ]; then kill -9 $$; fi; report $x"
    arguments = script_study(tmp_path, script, "--autotune_max_trials=6")
    assert "3 trials in a row failed" in ringtrain(*arguments, status=1).stderr
    ringtrain(*arguments)
    assert states(tmp_path / "study") == ["completed"] + ["failed"] * 3 + ["completed"] * 2


def test_trials_that_fail_by_their_values_neither_stop_the_study_nor_run_again(tmp_path):
    script = f"echo $id >>{tmp_path}/ran; if [ $id = 1 ]; then report 1; else report nan; fi"
    arguments = script_study(tmp_path, script, "--autotune_max_trials=8")
    for _ in range(2):
        ringtrain(*arguments)
    assert (tmp_path / "ran").read_text().split() == list("12345678")


def test_a_value_with_control_characters_stays_text_on_its_row(tmp_path):
    arguments = script_study(tmp_path, "printf '\\033[2Jlog'; [ $id = 1 ] && report 1")
    arguments.remove("--json")
    values = ["a\x1b[31m\nb", "c\x9b2J\rd"]
    ranges = {"range": {"x": {"type": "categorical", "values": values}}}
    (tmp_path / "range.json").write_text(json.dumps(ranges))
    result = ringtrain(*arguments)
    shown = result.stdout + result.stderr
    assert all(character.isprintable() or character == "\n" for character in shown)
    assert r"a\x1b[31m\nb" in shown
