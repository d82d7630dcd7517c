import json
import os
import re
import subprocess

import pytest

from support.programs import RINGTRAIN, environment, ringtrain, run
from support.training import write_mnist


@pytest.fixture(scope="module")
def helps():
    commands = re.findall(r"^  (\S+(?: \S+)?)  ", ringtrain("--help").stdout, re.MULTILINE)
    assert {"train", "bench train"} <= set(commands)
    return {name: ringtrain(*name.split(), "--help").stdout for name in commands}


def flags_by_group(text):
    """{heading: {flag: its help on one line}}"""
    groups = {}
    for heading, body in re.findall(r"^(\w.*):\n((?: .*\n)+)", text, re.MULTILINE):
        entries = re.findall(r"^ {1,14}(?:-\w, ?)?(--\w+)(.*(?:\n {15,}.*)*)", body, re.MULTILINE)
        groups[heading] = {flag: " ".join(rest.split()) for flag, rest in entries}
    return groups


def test_every_command_has_help_with_an_example(helps):
    for name, text in helps.items():
        assert f"ringtrain {name}" in text.split("Example:")[1]


def test_help_is_in_short_groups_and_fits_100_columns(helps):
    for name, text in helps.items():
        assert max(map(len, text.splitlines())) <= 100, name
        assert max(map(len, flags_by_group(text).values())) <= 22, name
    train = flags_by_group(helps["train"])
    assert next(iter(train)) == "Model and data"
    assert "sharded (ZeRO-1)" in train["Ranks and communication"]["--strategy"]
    assert "--keep_checkpoint_max" in train["Checkpoints and logs"]
    assert next(iter(flags_by_group(helps["tune"]))) == "Search"


def test_help_shows_defaults_in_one_way(helps):
    train = flags_by_group(helps["train"])
    precision = train["Devices and precision"]["--precision"]
    assert precision == "fp32|bf16 Data type of matmul inputs (default: fp32; bf16 on a TPU)"
    assert train["Training"]["--random_seed"].endswith("(default: 0)")
    steps = train["Training"]["--train_steps"]
    assert steps.endswith("(default: 250000; one epoch for languagemodel_documents)")
    assert train["Model and data"]["--problem"].endswith("(required)")
    for name, text in helps.items():
        for group in flags_by_group(text).values():
            for flag, description in group.items():
                without_default = re.sub(r" \(default: [^()]+\)$", "", description)
                assert "default" not in without_default, (name, flag)


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("train --lr=0.01", "--hparams=learning_rate_constant=0.01 "),
        ("train --learning-rate 3e-4", "--hparams=learning_rate_constant=3e-4 "),
        ("train --batch_size=128", "--hparams=batch_size=128 "),
        ("train --seed 7", "--random_seed=7 "),
        ("train --seed --epochs=1", "--random_seed=VALUE "),
        ("train --weight_decay=0.1", "--hparams=weight_decay=0.1 "),
        ("submit --dry_run train --lr=0.01", "--hparams=learning_rate_constant=0.01 "),
        ("submit --dry_run --seed=7 train", "--random_seed=7 after 'train'"),
        ("decode --batch_size=8", "--decode_hparams=batch_size=8 "),
        ("decode --seed=7", "--random_seed=7 "),
        ("bench scaling --batch_size=8", "--global_batch_size=8 "),
    ],
)
def test_flags_of_other_trainers_get_the_exact_text_to_type(arguments, fix):
    assert f"Write {fix}" in ringtrain(*arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "suggestion"),
    [
        ("trian", "train"),
        ("reprot run", "report"),
        ("bench trian", "bench train"),
        ("test", None),
        ("train --epoch=1", "--epochs"),
        ("train --test_steps=1", None),
        ("train --dev_labels=a", None),
        ("bleu --seed=1", None),
        ("list --hparams_set=transformer_bgi", "transformer_big"),
        ("list --hparams_set=transformer_large", None),
        ("datagen --data_dir=data --problem=image_cifar", None),
    ],
)
def test_a_name_is_suggested_only_when_it_is_close(arguments, suggestion):
    message = ringtrain(*arguments.split(), status=2).stderr
    assert re.findall(r"Did you mean (.*)\?", message) == ([suggestion] if suggestion else [])


def test_list_finds_the_values_that_a_set_never_reads(tmp_path):
    def unread(name):
        return set(json.loads(ringtrain("list", "--hparams_set", name, "--json").stdout)["unread"])

    base, tpu = unread("transformer_base"), unread("transformer_tpu")
    assert {"learning_rate", "learning_rate_decay_steps", "optimizer_momentum_momentum"} <= base
    assert not {"learning_rate_constant", "optimizer_adam_beta1", "num_heads", "max_length"} & base
    assert {"learning_rate_constant", "optimizer_adam_beta1"} <= tpu
    assert "optimizer_adafactor_memory_exponent" in base - tpu

    own = tmp_path / "own.json"
    own.write_text('{"base": "mnist_cnn", "hparams": {"global_batch_size": 256}}')
    assert unread(own) - unread("mnist_cnn") == {"batch_size"}


def test_list_marks_lines_on_a_terminal_and_keeps_them_plain_for_scripts():
    piped = ringtrain("list", "--hparams_set=mnist_cnn")
    assert all(re.fullmatch(r"\w+=\S+", line) for line in piped.stdout.splitlines())
    assert "never reads" in piped.stderr
    assert "learning_rate" in piped.stderr.split()

    screen, terminal = os.openpty()
    command = [RINGTRAIN, "list", "--hparams_set=mnist_cnn"]
    subprocess.run(command, stdout=terminal, env=environment(), check=True)
    shown = ""
    while "weight_decay" not in shown:
        shown += os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert {"learning_rate=0.2 # never read", "learning_rate_constant=0.001"} <= set(lines)


def test_list_names_what_can_be_chosen():
    names = ringtrain("list").stdout.split()
    assert {"image_mnist", "algorithmic_reverse_decimal40", "mnist_cnn", "transformer_big"} <= {
        *names
    }
    assert "hidden_size=1024\n" in ringtrain("list", "--hparams_set=transformer_big").stdout


def test_flags_may_be_spelt_in_each_usual_way(images):
    spelt = images()
    flags = ["--train-steps", "1e1", "--random_seed", "3", "--generate_data", "False"]
    spelt.train(*flags, "--noallow_tf32", "--precision=FP32", "--hparams", " clip_grad_norm = 2 ")
    record = json.loads((spelt.folder / "run.json").read_text())
    assert (record["train_steps"], record["random_seed"]) == (10, 3)
    assert record["hparams"]["clip_grad_norm"] == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train_step=5"], "Did you mean --train_steps?"),
        (["--t2t_user_dir=x"], "--t2t_usr_dir"),
        (["--hparams=hiden_size=64"], "Did you mean hidden_size?"),
        (["--hparams=optimizer=adma"], "Did you mean adam?"),
        (["--hparams=learning_rate_constant=-1"], "must be at least 0"),
        (["--problem=image_minst"], "Did you mean image_mnist?"),
        (["--problem=translate_text"], "Use --model=transformer"),
        (["--problem=languagemodel_text"], "ringtrain datagen --problem=languagemodel_text"),
        (["--hparams_set=transformer_tiny"], "is for --model=transformer"),
        (["--train_steps=0"], "must be at least 1"),
        (["--train_steps=ten"], "takes a whole number"),
        (["--train_steps"], "needs a value"),
        (["--train_steps=5", "--epochs=1"], "give one of them"),
        (["--precision=fp16"], "fp32, bf16"),
        (["--allreduce=nccl"], "needs GPUs"),
        (["--download"], "without --generate_data"),
        (["--encoding=latin1"], "without --generate_data"),
        (["--generate_data", "--encoding=klingon"], "no encoding named 'klingon'"),
        (["--data_dir="], "Is a shell variable unset?"),
        (["--warm_start_from=nowhere"], "there is no checkpoint at nowhere"),
        (["--output_dir=/proc/run"], "cannot create the folder /proc/run"),
        (["stray"], "'stray' is not a flag"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_writes_nothing(images, flags, message):
    refused = images()
    result = refused.train(*flags, status=2)
    assert message in result.stderr
    assert not result.stdout
    assert not refused.folder.exists()


def test_a_model_too_large_for_memory_is_refused_with_the_estimate(text):
    result = text().train(hparams="hidden_size=65536,num_hidden_layers=100", status=2)
    assert "take 75.0 TiB on each rank" in result.stderr


@pytest.mark.parametrize("flag", ["--trian_steps=1", "--hparams=hiden_size=64"])
def test_a_job_reports_bad_input_once(images, flag):
    assert images().train(flag, ranks=3, status=2).stderr.count("Did you mean") == 1


def test_a_setting_without_effect_is_reported(images):
    result = images().train("--train_steps=1", hparams="learning_rate=0.5,batch_size=3")
    assert "sets learning_rate, which has no effect" in result.stderr
    assert "sets batch_size, which has no effect" in result.stderr
    assert "hidden_size" not in result.stderr


def test_ranks_with_different_settings_or_data_refuse_to_start(images, tmp_path):
    other = tmp_path / "other"
    write_mnist(other, seed=1)
    ringtrain("datagen", "--problem=image_mnist", f"--tmp_dir={other}", f"--data_dir={other}")
    refused = images()
    for flag, message in (
        ("--random_seed=5", "has --random_seed=5"),
        ("--hparams=weight_decay=0.5", "has weight_decay=0.5"),
        (f"--data_dir={other}", "has the data set="),
        ("--trian_steps=1", "Did you mean --train_steps?"),
    ):
        second = [":", "-n", 1, RINGTRAIN, *refused.arguments(flag)]
        result = run(RINGTRAIN, *refused.arguments(), *second, ranks=1, status=2)
        assert message in result.stderr
        assert "rank 1 (" in result.stderr
        assert not refused.folder.exists()
