"""Programs that were written for the first release, built against today's installation."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.programs import BUILD, run
from support.training import write_mnist

HERE = Path(__file__).parent
EXAMPLES = HERE / "examples"


def configure(source, folder, prefix):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    return folder


def build(folder, name):
    result = run("cmake", "--build", folder, "--target", name, status=None)
    assert result.returncode == 0, result.stdout
    return folder / name


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    return configure(HERE / "programs", tmp_path_factory.mktemp("programs"), prefix)


@pytest.fixture(scope="module")
def data_dir(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    flags = ["--problem=image_mnist", f"--tmp_dir={write_mnist(folder)}", f"--data_dir={folder}"]
    run(prefix / "bin/ringtrain", "datagen", *flags)
    return folder


def test_the_copies_of_the_examples_are_unchanged():
    run("sha256sum", "--check", "examples.sha256", cwd=HERE)


def test_the_allreduce_example_builds_with_find_package(prefix, tmp_path):
    program = build(configure(EXAMPLES / "allreduce", tmp_path, prefix), "allreduce")
    assert run(program, ranks=3).stdout == "The sums over 3 ranks: 6 60\n"


def test_the_allreduce_example_builds_with_a_plain_compiler_line(prefix, tmp_path):
    source, program = EXAMPLES / "allreduce/main.cpp", tmp_path / "allreduce"
    libraries = [f"-L{prefix}/lib", "-lringtrain", "-lringtrain_compute"]
    run("g++", "-std=c++20", f"-I{prefix}/include", source, *libraries, "-o", program)
    printed = run(program, ranks=2, env={"LD_LIBRARY_PATH": prefix / "lib"}).stdout
    assert printed == "The sums over 2 ranks: 3 30\n"


def test_the_training_loop_example_learns_the_same_on_any_ranks(prefix, data_dir, tmp_path):
    program = build(configure(EXAMPLES / "training_loop", tmp_path, prefix), "training_loop")

    def loss(steps, ranks=None):
        return float(run(program, data_dir, steps, ranks=ranks).stdout.split()[-1])

    alone = loss(10)
    assert loss(10, ranks=2) == pytest.approx(alone, rel=1e-4)
    assert alone < 0.9 * loss(1)


def test_the_usr_dir_example_trains_and_the_script_reads_its_checkpoint(prefix, data_dir, tmp_path):
    folder = shutil.copytree(EXAMPLES / "usr_dir", tmp_path / "mine")
    program, output = prefix / "bin/ringtrain", tmp_path / "run"
    assert "deep_cnn_range" in run(program, "list", f"--usr_dir={folder}").stdout
    flags = [
        f"--t2t_usr_dir={folder}",
        "--model=deep_cnn",
        "--hparams_set=deep_cnn_small",
        "--hparams=global_batch_size=50,learning_rate_constant=0.01",
        "--problem=image_mnist",
        f"--data_dir={data_dir}",
        f"--output_dir={output}",
        "--train_steps=30",
        "--log_step_count_steps=1",
    ]
    run(program, "train", *flags, ranks=2)
    lines = [json.loads(line) for line in (output / "metrics.jsonl").read_text().splitlines()]
    losses = [line["loss"] for line in lines if line["split"] == "train"]
    assert losses[-1] < losses[0] / 2

    script = EXAMPLES / "read_checkpoint.py"
    printed = run(sys.executable, script, output / "checkpoint-30.h5").stdout
    assert printed.startswith("deep_cnn on image_mnist, step 30\n")
    assert "logits/weight (10, 32)" in printed


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("collectives", 3), ("own_mpi", 3), ("layers_and_ops", None), ("own_names", None)],
)
def test_a_program_builds_and_passes_its_checks(programs, name, ranks):
    assert run(build(programs, name), ranks=ranks).stdout == "passed\n"


def test_a_custom_op_trains_in_a_loop_with_every_device_setting(programs, data_dir):
    assert run(build(programs, "own_loop"), data_dir, ranks=2).stdout == "passed\n"


@pytest.fixture(scope="module")
def own(programs, tmp_path_factory):
    """Runs own_program in a folder whose data/ has the problem `counting`."""
    program, folder = build(programs, "own_program"), tmp_path_factory.mktemp("own")

    def command(*arguments, **options):
        return run(program, *arguments, cwd=folder, **options)

    said = command("datagen", "--problem=counting", "--data_dir=data").stderr
    assert "counting in data" in said
    return command


BIGRAM = ["--model=bigram", "--problem=counting", "--data_dir=data"]


def test_a_registered_model_trains_and_decodes(own, tmp_path):
    own("train", *BIGRAM, f"--output_dir={tmp_path}/run", "--train_steps=60")
    (tmp_path / "prompts").write_text("0\n2 3\n")
    decoded = own(
        "decode", f"--output_dir={tmp_path}/run", f"--decode_from_file={tmp_path}/prompts"
    )
    assert decoded.stdout == "0 1 2 3 4\n2 3 4\n"


def test_a_registered_model_refuses_a_problem_as_wrong_input(own, data_dir, tmp_path):
    flags = ["--model=bigram", "--problem=image_mnist", f"--data_dir={data_dir}"]
    refused = own("train", *flags, f"--output_dir={tmp_path}/run", "--train_steps=1", status=2)
    assert "bigram is a language model." in refused.stderr


def test_a_registered_range_is_tuned(own, tmp_path):
    study = ["--hparams_range=bigram_range", "--autotune_max_trials=1", "--autotune_objective=loss"]
    own("tune", *BIGRAM, *study, f"--output_dir={tmp_path}", "--train_steps=1")
    (checkpoint,) = tmp_path.rglob("checkpoint-1.h5")
    printed = run(sys.executable, EXAMPLES / "read_checkpoint.py", checkpoint).stdout
    assert 8 <= int(re.search(r"norm/gain \((\d+),\)", printed)[1]) <= 32


@pytest.mark.parametrize("problem", ["byte_shades", "float_shades"])
def test_a_registered_problem_writes_images(own, problem):
    said = own("datagen", f"--problem={problem}", "--data_dir=data").stderr
    assert "3 training and 1 dev example" in said


def test_a_registered_problem_writes_text_with_a_vocabulary(own, tmp_path):
    (tmp_path / "line").write_text("one two three two one")
    flags = [f"--train_text={tmp_path}/line", "--vocab_size=14", "--data_dir=data"]
    assert "1 training and 1 dev example" in own("datagen", "--problem=words", *flags).stderr
