"""Input past a limit is refused by name, and a lost result is an error. See docs/limits.md."""

import os
import resource
import shutil
import struct
import subprocess

import h5py
import pytest

from support.programs import RINGTRAIN, command, environment, ringtrain

DEEP = "[" * 100_000 + "]" * 100_000
HUGE = 10**15
STUDY = "--hparams_range=run.json --autotune_objective=x --output_dir=study"


def limited(which, value):
    return {"preexec_fn": lambda: resource.setrlimit(which, (value, value))}


@pytest.fixture(scope="module")
def trained(data_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    flags = ["--problem=translate_text", "--model=transformer", f"--data_dir={data_dir}"]
    flags += ["--hparams=num_hidden_layers=1,hidden_size=8,filter_size=8,num_heads=2,batch_size=64"]
    flags += ["--save_checkpoints_steps=1", "--keep_checkpoint_max=0"]
    ringtrain("train", *flags, f"--output_dir={folder}", "--train_steps=40")
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        "eval --output_dir={run} --json",
        "decode --output_dir={run} --decode_from_file={lines}",
        "bleu --translation={lines} --reference={lines}",
        "submit --dry_run -- true",
        "list",
        "train --help",
        "--version",
    ],
)
def test_a_result_that_cannot_be_written_is_an_error(trained, tmp_path, arguments):
    (tmp_path / "lines").write_text("one two three four\n")
    words = command(RINGTRAIN, *arguments.format(run=trained, lines=tmp_path / "lines").split())
    with open("/dev/full", "w") as full:
        options = {"stdout": full, "stderr": subprocess.PIPE, "text": True, "check": False}
        result = subprocess.run(words, env=environment(), **options)
    assert result.returncode == 1
    assert "standard output" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'{{"hparams": {{"hidden_size": {DEEP}}}, "base": "mnist_cnn"}}', "100 levels"),
        ("{" + ",".join(f'"{key}":0' for key in range(20_000)) + "}", "10,000 keys"),
    ],
    ids=["deep", "wide"],
)
@pytest.mark.parametrize(
    "arguments",
    [
        "list --hparams_set=run.json",
        f"tune {STUDY} -- true",
        "datagen --problem=languagemodel_text --data_dir=data --train_text=run.json --text_field=a",
        "report .",
    ],
)
def test_json_past_the_limits_is_refused_wherever_it_is_read(tmp_path, arguments, content, cause):
    (tmp_path / "run.json").write_text(content)
    (tmp_path / "metrics.jsonl").touch()
    message = ringtrain(*arguments.split(), cwd=tmp_path, status=2).stderr
    assert "run.json" in message
    assert cause in message


def test_such_json_in_a_runs_own_files_counts_as_damage(images):
    run = images()
    run.train("--train_steps=1")
    (run.folder / "run.json").write_text(DEEP)
    (run.folder / "metrics.jsonl").write_text(f"{run.metrics_text()}{DEEP}\n")
    run.train("--train_steps=2")
    assert [line["step"] for line in run.metrics("train")] == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (f"bench allreduce --iters={HUGE}", "--iters"),
        (f"bench train --workload=mnist_cnn --steps={HUGE}", "--steps"),
        (f"bench scaling --workload=mnist_cnn --ranks=1,{10**6}", "--ranks"),
        (f"submit --dry_run --nodes={HUGE} -- true", "--nodes"),
        (f"submit --dry_run --worker_gpu={HUGE} -- true", "--worker_gpu"),
        (
            f"train --problem=a --model=b --data_dir=c --output_dir=d --worker_gpu={HUGE}",
            "--worker_gpu",
        ),
        (f"datagen --problem=a --data_dir=b --vocab_size={HUGE}", "--vocab_size"),
        (f"datagen --problem=a --data_dir=b --image_shape={HUGE},{HUGE}", "--image_shape"),
        (f"tune {STUDY} --autotune_parallel_trials={HUGE} -- true", "--autotune_parallel_trials"),
    ],
)
def test_a_count_past_its_limit_is_refused_by_its_flag(arguments, flag):
    message = ringtrain(*arguments.split(), status=2).stderr
    assert f"{flag} " in message
    assert "at most" in message


def test_a_global_batch_past_the_limit_is_refused(images):
    message = images().train(hparams="global_batch_size=2000000000", status=2).stderr
    assert "global_batch_size is 2,000,000,000" in message


def test_a_benchmark_that_cannot_fit_names_its_own_flag():
    message = ringtrain("bench", "allreduce", "-e", "1024G", ranks=3, status=2).stderr
    assert "--maxbytes (-e) is" in message
    assert "batch_size" not in message


def test_a_file_without_line_ends_is_refused(trained, tmp_path):
    endless = tmp_path / "endless"
    endless.write_text("word " * 1_000_000)
    for arguments, limit in (
        (["decode", f"--output_dir={trained}", f"--decode_from_file={endless}"], "1 MiB"),
        (["bleu", f"--translation={endless}", f"--reference={endless}"], "4 MiB"),
    ):
        message = ringtrain(*arguments, status=2).stderr.replace(".0 MiB", " MiB")
        assert f"{endless}, line 1: the line is longer than the limit of {limit}" in message


def test_a_size_that_a_header_only_claims_takes_no_memory(tmp_path):
    (tmp_path / "images").write_bytes(struct.pack(">4I", 0x803, 2**32 - 1, 28, 28))
    (tmp_path / "labels").write_bytes(struct.pack(">2I", 0x801, 2**32 - 1))
    with h5py.File(tmp_path / "sparse.h5", "w") as file:
        file.create_dataset("images", (2**33, 28, 28), "u1", chunks=(1, 28, 28))
        file.create_dataset("labels", (1, 2**33), "u1", chunks=(1, 1024))
    datagen = ["datagen", "--problem=image_hdf5", "--data_dir=data"]
    for flags, cause in (
        (["--train_images=images", "--train_labels=labels"], "cut short"),
        (["--train_images=sparse.h5"], "more than 4,294,967,296 images"),
    ):
        assert cause in ringtrain(*datagen, *flags, cwd=tmp_path, status=2).stderr


def test_a_checkpoint_that_claims_a_huge_array_is_damaged(trained, tmp_path):
    path = shutil.copy(trained / "checkpoint-1.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        del file["settings"]
        file.create_dataset("settings", (2**40,), "u1", chunks=(1024,))
    message = ringtrain("eval", f"--checkpoint_path={path}", status=2).stderr
    assert "more than the file can hold" in message


def test_open_files_do_not_grow_with_the_input(trained, tmp_path):
    few_files = limited(resource.RLIMIT_NOFILE, 32)
    average = ["average", f"--model_dir={trained}", f"--output_dir={tmp_path / 'mean'}", "--n=40"]
    ringtrain(*average, **few_files)
    (tmp_path / "parts").mkdir()
    for part in range(100):
        (tmp_path / f"parts/{part}").write_text(f"line {part}\n")
    flags = ["--problem=languagemodel_text", "--data_dir=data", "--train_text=parts"]
    assert "95 training" in ringtrain("datagen", *flags, cwd=tmp_path, **few_files).stderr
    assert os.listdir(tmp_path / "mean") == ["checkpoint-40.h5"]
