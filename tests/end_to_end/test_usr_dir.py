"""--t2t_usr_dir, and hyperparameter sets in JSON files."""

import json
import shutil

import pytest

from support.programs import SOURCE, ringtrain
from support.training import Run

PROBLEM = """
#include <ringtrain/training.h>
using namespace ringtrain;
static void generate(const DatagenSettings&, DatasetWriter& writer, Log&) {
  writer.start(ImageFeatures{4, 4, 1, CLASSES});
  for (const SplitName split : {SplitName::train, SplitName::dev})
    for (int label = 0; label < CLASSES; ++label)
      writer.add_image(split, std::vector<uint8_t>(16, 80 * label), label);
}
static const Registration shades([] { problems().add("shades", {"Grey squares", {}, generate}); });
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my models").mkdir()
    return tmp_path / "my models"


def listing(folder, *flags, **options):
    return ringtrain("list", f"--usr_dir={folder}", *flags, **options)


def test_the_example_is_compiled_once_and_trains(data_dir, tmp_path):
    folder = shutil.copytree(
        SOURCE / "examples/usr_dir", tmp_path / "my models", ignore=shutil.ignore_patterns(".*")
    )
    usr = f"--t2t_usr_dir={folder}"
    flags = [
        "--problem=image_mnist",
        "--model=deep_cnn",
        "--hparams_set=deep_cnn_small",
        f"--data_dir={data_dir}",
        usr,
    ]
    two, one = (
        Run(tmp_path / name, flags, "global_batch_size=50,learning_rate_constant=0.01")
        for name in ("two", "one")
    )
    steps = ["--train_steps=30", "--log_step_count_steps=1"]
    assert two.train(*steps, ranks=2).stderr.count("compiling") == 1
    # With no compiler, as on a compute node.
    assert "compiling" not in one.train(*steps, env={"CXX": "false"}).stderr
    assert one.losses()[:5] == pytest.approx(two.losses()[:5], rel=1e-4)
    assert two.losses()[-1] < two.losses()[0] / 2

    evaluated = json.loads(ringtrain("eval", "--output_dir", two.folder, usr, "--json").stdout)
    assert evaluated["loss"] == pytest.approx(two.losses("eval")[-1], rel=1e-4)
    assert "--t2t_usr_dir" in ringtrain("eval", "--output_dir", two.folder, status=2).stderr
    assert "deep_cnn_range" in listing(folder).stdout
    assert (
        "deep_cnn"
        in ringtrain(
            "submit", "--dry_run", "train", *flags, "--output_dir", tmp_path / "job"
        ).stdout
    )


def test_a_problem_is_compiled_again_when_its_flags_change(folder, tmp_path):
    (folder / "shades.cc").write_text(PROBLEM)
    for classes in 2, 3:
        (folder / "compile_flags.txt").write_text(f"-DCLASSES={classes}\r\n-O0\r\n")
        result = ringtrain(
            "datagen", "--problem=shades", f"--usr_dir={folder}", f"--data_dir={tmp_path}"
        )
        assert f"{classes} training and {classes} dev examples" in result.stderr


def test_a_compile_error_is_shown_once_as_it_is(folder, images):
    (folder / "broken.cpp").write_text("int answer = forty_two;\n")
    run = images()
    message = run.train(f"--usr_dir={folder}", ranks=2, status=2).stderr
    assert message.count("broken.cpp:1:14: error:") == 1
    assert not run.folder.exists()
    assert not list(folder.rglob("*.so*"))


@pytest.mark.parametrize(
    ("name", "text", "cure"),
    [("quiet.cpp", "int unused;", "ringtrain::Registration"), ("__init__.py", "", "Python files")],
)
def test_a_folder_that_registers_nothing_is_refused(folder, name, text, cure):
    (folder / name).write_text(text)
    assert cure in listing(folder, status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_sets_build_on_each_other_without_a_compiler(folder, encoding):
    for name, base, hparams in (
        ("a", "b", {"hidden_size": 1e2, "optimizer": "momentum"}),
        ("b", "mnist_cnn", {"hidden_size": 5, "learning_rate_constant": 1}),
    ):
        text = json.dumps({"base": base, "hparams": hparams}, indent=2).replace("\n", "\r\n")
        (folder / f"{name}.json").write_bytes(text.encode(encoding))
    lines = listing(folder, "--hparams_set=a", env={"CXX": "false"}).stdout.split()
    assert {"hidden_size=100", "optimizer=momentum", "learning_rate_constant=1"} <= set(lines)


def test_a_set_can_be_given_by_its_path(images, tmp_path):
    path = tmp_path / "set.json"
    path.write_text('{"base": "mnist_cnn", "hparams": {"learning_rate_constant": 0.25}}')
    run = images()
    run.train("--train_steps=1", f"--hparams_set={path}", ranks=2)
    assert run.metrics("train")[0]["learning_rate"] == 0.25


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"base": "mnist_cnn",\n "hparams": {"hidden_size": }}', "line 2"),
        ('{"base": "mnist_cnn", "hparams": {"hiden_size": 1}}', "Did you mean hidden_size"),
        ('{"base": "mnist_cnn", "hparams": {"hidden_size": 1.5}}', "a whole number"),
        ('{"base": "mnist_cnn", "hparams": {"hidden_size": [1]}}', "must be a number"),
        ('{"base": "mnist_cnn", "hparam": {}}', "Did you mean hparams"),
        ('{"base": "set", "hparams": {}}', "no hyperparameter set named 'set'"),
        ("[]", "expected an object"),
        ('{"range": {"x": {"type": "float", "min": 0, "max": 1, "scale": "log"}}}', "above 0"),
        ('{"range": {"x": {"type": "integer", "min": 0.5, "max": 3}}}', "a whole number"),
        ('{"range": {"x": {"type": "discrete", "values": [1, "a"]}}}', "must be numbers"),
    ],
)
def test_a_wrong_json_file_is_named_with_the_cause(folder, text, cause):
    (folder / "set.json").write_text(text)
    message = listing(folder, status=2).stderr
    assert "set.json" in message
    assert cause in message


@pytest.mark.parametrize(
    ("example", "model", "hparams"),
    [
        ("usr_dir", "small_resnet", ",num_filters=8,learning_rate_warmup_steps=0"),
        ("custom_op", "squared_relu_mlp", ""),
    ],
)
def test_an_example_learns_alike_on_one_rank_and_two(data_dir, tmp_path, example, model, hparams):
    folder = shutil.copytree(
        SOURCE / "examples" / example, tmp_path / example, ignore=shutil.ignore_patterns(".*")
    )
    flags = ["--problem=image_mnist", f"--model={model}", f"--data_dir={data_dir}"]
    hparams = f"global_batch_size=50,learning_rate_constant=0.01{hparams}"
    runs = [Run(tmp_path / name, [*flags, f"--usr_dir={folder}"], hparams) for name in "ab"]
    for ranks, run in enumerate(runs, 1):
        run.train("--train_steps=100", "--log_step_count_steps=1", ranks=ranks)
    assert runs[0].losses()[:3] == pytest.approx(runs[1].losses()[:3], rel=1e-3)
    assert runs[1].losses()[-1] < runs[1].losses()[0] / 2
