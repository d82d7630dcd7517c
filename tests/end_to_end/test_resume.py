import errno
import json
import shutil
import signal

import h5py
import pytest

from support.programs import SOURCE, ringtrain
from support.storage import preloading
from support.training import Run, write_mnist

FAULTY_STORAGE = preloading("faulty_storage")
EVERY_STEP = "--log_step_count_steps=1"


@pytest.mark.parametrize("optimizer", ["adam", "momentum"])
def test_resuming_across_an_epochs_end_gives_the_same_bits(text, optimizer):
    whole, broken = text("whole"), text("broken")
    options = {"ranks": 2, "hparams": f"optimizer={optimizer}"}
    whole.train("--train_steps=25", EVERY_STEP, "--random_seed=4", **options)
    broken.train("--train_steps=13", EVERY_STEP, "--random_seed=4", **options)
    assert "resuming from" in broken.train("--train_steps=25", EVERY_STEP, **options).stderr
    epochs = [line["epoch"] for line in broken.metrics("train")]
    assert epochs[12] % 1 > 0
    assert int(epochs[12]) < int(epochs[24])
    assert broken.arrays() == whole.arrays()
    assert broken.losses() == whole.losses()


def test_another_rank_count_resumes_with_the_same_batches(text):
    whole, moved = text("whole"), text("moved")
    per_rank = "global_batch_size=0,batch_size=30"
    whole.train("--train_steps=12", EVERY_STEP, hparams=per_rank, ranks=2)
    for steps, ranks in ((4, 2), (8, 3), (12, None)):
        result = moved.train(f"--train_steps={steps}", EVERY_STEP, hparams=per_rank, ranks=ranks)
    assert "keeping the global batch of 60" in result.stderr
    counts = [[line["count"] for line in run.metrics("train")] for run in (whole, moved)]
    assert counts[0] == counts[1]
    assert moved.losses() == pytest.approx(whole.losses(), rel=2e-5)


def test_a_finished_run_is_left_as_it_is(images):
    done = images()
    first = done.train("--train_steps=3")
    before = done.metrics_text(), done.checkpoint().stat().st_mtime_ns
    again = done.train("--train_steps=3")
    assert "this run is finished" in again.stderr
    assert again.stdout == first.stdout
    assert (done.metrics_text(), done.checkpoint().stat().st_mtime_ns) == before


def test_another_model_or_data_set_is_refused_with_the_difference(images, tmp_path):
    other = write_mnist(tmp_path / "other", seed=1)
    ringtrain("datagen", "--problem=image_mnist", f"--tmp_dir={other}", f"--data_dir={other}")
    begun = images()
    begun.train("--train_steps=2")
    before = {path: path.read_bytes() for path in begun.folder.rglob("*.*")}
    for flags, hparams, message in (
        ([], "hidden_size=8", "hidden_size was 16 and is now 8"),
        ([], "optimizer=momentum", "optimizer was adam and is now momentum"),
        (["--random_seed=1"], "", "--random_seed was 0 and is now 1"),
        ([f"--data_dir={other}"], "", "is not the one that it began with"),
    ):
        assert message in begun.train(*flags, hparams=hparams, status=2).stderr
    assert {path: path.read_bytes() for path in begun.folder.rglob("*.*")} == before

    result = begun.train("--train_steps=3", hparams="learning_rate_constant=0.5")
    assert "learning_rate_constant was 0.001 and is now 0.5" in result.stderr
    assert begun.metrics("train")[-1]["learning_rate"] == 0.5


def test_a_warm_start_takes_the_weights_and_nothing_else(images):
    source, warm = images("source"), images("warm")
    source.train("--train_steps=7")
    start = ["--train_steps=1", f"--warm_start_from={source.folder}"]
    warm.train(*start, hparams="learning_rate_constant=0")
    assert warm.steps_saved() == [1]
    for name, values in warm.arrays().items():
        assert (values == source.arrays()[name]) == name.startswith("parameters/")
    result = images("misfit").train(*start, hparams="hidden_size=8", status=2)
    assert "is [10, 16] there and [10, 8] here" in result.stderr


def test_the_newest_checkpoints_and_the_best_are_kept(images):
    kept = images()
    flags = ["--local_eval_frequency=10", "--keep_checkpoint_max=2"]
    kept.train("--train_steps=20", *flags)
    kept.train("--train_steps=50", *flags, hparams="learning_rate_constant=5")
    assert min(kept.metrics("eval"), key=lambda line: line["loss"])["step"] == 20
    assert kept.steps_saved() == [20, 40, 50]


def test_checkpoints_are_saved_by_time(images):
    timed = images()
    timed.train("--train_steps=3", "--save_checkpoints_secs=1e-9", ranks=2)
    assert timed.steps_saved() == [1, 2, 3]


@pytest.mark.parametrize("fault", ["kill", "full"])
@pytest.mark.parametrize("stage", ["first_write", "later_write", "sync", "rename", "renamed"])
def test_a_save_that_goes_wrong_loses_nothing(text, stage, fault):
    flags = ["--train_steps=9", "--save_checkpoints_steps=3", "--log_step_count_steps=2"]
    whole, hit = text("whole"), text("hit")
    whole.train(*flags)
    fault_env = FAULTY_STORAGE | {
        "FAULT_FILE": "checkpoint-6",
        "FAULT_STAGE": stage,
        "FAULT": fault,
    }
    result = hit.train(*flags, "--save_retry_secs=0", env=fault_env, status=None)
    if fault == "kill":
        assert result.returncode == -signal.SIGKILL
    elif stage != "renamed":
        assert result.returncode == 1
        assert "No space left on device" in result.stderr
        assert f"The last checkpoint is {hit.checkpoint(3)}" in result.stderr

    last = {"kill": 6, "full": 9}[fault] if stage == "renamed" else 3
    assert f"resuming from {hit.checkpoint(last)}" in hit.train(*flags).stderr
    assert hit.arrays() == whole.arrays()
    assert [line["step"] for line in hit.metrics("train")] == [2, 4, 6, 8, 9]
    assert hit.losses() == whole.losses()
    assert hit.files() == whole.files()


def test_a_misnamed_or_unreadable_checkpoint_costs_no_other(images):
    run = images()
    run.train("--train_steps=2", "--save_checkpoints_steps=1")
    run.checkpoint(9).write_bytes(run.checkpoint(1).read_bytes())
    assert "holds step 1" in run.train("--train_steps=3", status=2).stderr
    run.checkpoint(9).unlink()
    run.checkpoint(9).mkdir()
    assert "Is a directory" in run.train("--train_steps=3", status=2).stderr
    assert run.steps_saved() == [1, 2, 9]


def test_checkpoint_path_outranks_output_dir(images):
    run = images()
    run.train("--train_steps=2", "--save_checkpoints_steps=1", "--cloud_mlengine=false")
    flags = ["--checkpoint_path", run.checkpoint(1), "--output_dir", run.folder, "--json"]
    assert json.loads(ringtrain("eval", *flags).stdout)["step"] == 1


def test_a_damaged_checkpoint_is_reported_and_the_one_before_is_used(images):
    hit = images()
    flags = ["--train_steps=6", "--save_checkpoints_steps=3"]
    hit.train(*flags)
    intact = hit.arrays()
    hit.checkpoint(6).write_bytes(hit.checkpoint(6).read_bytes()[:-100])
    assert json.loads(ringtrain("eval", "--output_dir", hit.folder, "--json").stdout)["step"] == 3

    result = hit.train(*flags, ranks=1)
    assert "skipping the damaged checkpoint-6.h5" in result.stderr
    assert f"resuming from {hit.checkpoint(3)}" in result.stderr
    assert hit.arrays() == intact
    assert (hit.folder / "checkpoint-6.h5.damaged").exists()

    for step in (3, 6):
        hit.checkpoint(step).write_bytes(b"")
    assert "every checkpoint" in hit.train(*flags, status=2).stderr


def test_a_newer_format_is_refused_by_name(images):
    newer = images()
    newer.train("--train_steps=2", "--save_checkpoints_steps=1")
    with h5py.File(newer.checkpoint(), "r+") as file:
        file.attrs["format_version"] = 99
    assert "has checkpoint format 99" in newer.train(status=2).stderr


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, 524])
def test_file_locks_are_not_needed(images, code):
    unlocked = images()
    for steps in (1, 2):
        unlocked.train(f"--train_steps={steps}", env=FAULTY_STORAGE | {"LOCK_ERRNO": code})
    assert unlocked.steps_saved() == [1, 2]


def test_class_labels_are_still_written_in_version_1(images, data_dir):
    run = images()
    run.train("--train_steps=1")
    sample = SOURCE / "tests/formats/version-1/image_mnist/checkpoint-3.h5"
    with h5py.File(run.checkpoint()) as new, h5py.File(sample) as old:
        assert new.attrs["format_version"] == 1
        now, then = (json.loads(file["settings"][()].tobytes()) for file in (new, old))
    assert now["features"] == then["features"] | {"floats": False}
    assert now["unreported_totals"] == then["unreported_totals"]
    with h5py.File(data_dir / "image_mnist.h5") as new, h5py.File(f"{sample.parent}.h5") as old:
        assert (new.attrs["version"], list(new.attrs)) == (1, list(old.attrs))


@pytest.mark.parametrize(
    "samples",
    [
        "version-1",
        "version-2/regression",
        "version-2/multi_label",
        "version-3/llama_lora",
        "version-3/byte_level",
    ],
)
def test_stored_files_open_and_resume(tmp_path, samples):
    released = shutil.copytree(SOURCE / "tests" / "formats" / samples, tmp_path / "released")
    expected = json.loads((released / "expected.json").read_text())
    for problem, then in expected.items():
        flags = [f"--problem={problem}", f"--model={then['model']}", f"--data_dir={released}"]
        old = Run(released / problem, flags, then["hparams"])
        result = ringtrain("eval", "--output_dir", old.folder, "--data_dir", released, "--json")
        now = json.loads(result.stdout)
        assert {name: now[name] for name in then["eval"]} == pytest.approx(then["eval"], rel=1e-5)
        old.train("--train_steps=8", EVERY_STEP)
        assert old.losses() == pytest.approx(then["next_losses"], rel=1e-4)
