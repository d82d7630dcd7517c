"""`decode` with a model of documents."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from support.documents import datagen, fine_tuning, write_jsonl
from support.programs import RINGTRAIN, command, environment, ringtrain

SHORT = "--decode_hparams=extra_length=12"


@pytest.fixture
def decode(pretrained):
    return lambda *flags, **options: ringtrain(
        "decode", f"--pretrained={pretrained}", *flags, **options
    )


def rows_in(result):
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


def test_a_prompt_keeps_its_lines_and_ends_before_a_stop(decode):
    assert (
        decode("--prompt=六 \n \n     (x) one", "--stop=zzz", "--stop=ree").stdout
        == "六 \n \n     (x) one two th\n"
    )


def test_lines_give_one_escaped_line_each(decode, tmp_path):
    (tmp_path / "lines").write_bytes("one two\r\nfour fünf\r\n".encode("utf-8-sig"))
    result = decode(f"--decode_from_file={tmp_path}/lines", "--stop=(x)", "--stop=four")
    assert result.stdout == "one two three \nfour fünf 六 \\n \\n     \n"


def test_jsonl_keeps_its_fields_on_any_number_of_ranks(decode, tmp_path):
    rows = [
        {"id": 7, "prompt": "one two", "completion": "right"},
        {"text": "two " * 9},
        {"prompt": ""},
    ]
    flags = [
        f"--decode_from_file={write_jsonl(tmp_path / 'rows', rows)}",
        "--decode_hparams=extra_length=2",
    ]
    found = rows_in(decode(*flags))
    counts = {"prompt_tokens": 2, "completion_tokens": 2}
    assert (
        found[0]
        == rows[0]
        | {"completion": " three four", "reference": "right", "finish_reason": "length"}
        | counts
    )
    assert rows_in(decode(*flags, "--decode_hparams=batch_size=1", ranks=2)) == found


def test_samples_depend_on_the_seed_and_a_tiny_top_p_is_greedy(decode):
    def text(*flags):
        return decode("--prompt=one", SHORT, *flags).stdout

    hot = "--decode_hparams=sampling_top_p=0.99,sampling_temp=3"
    assert text(hot) == text(hot) != text(hot, "--random_seed=1")
    assert text("--decode_hparams=sampling_top_p=0.01") == text()


def test_the_models_positions_limit_the_prompt_and_the_output(decode):
    (row,) = rows_in(decode("--json", "--prompt=" + "x" * 64))
    assert (row["prompt_tokens"], row["completion_tokens"]) == (64, 1)
    assert "65 tokens, but this model takes 64" in decode("--prompt=" + "x" * 65, status=2).stderr


def test_a_terminal_gets_the_same_text_by_streaming(decode, pretrained):
    flags = ["--prompt=three four", SHORT, "--stop=(x) one"]
    ours, theirs = pty.openpty()
    started = command(RINGTRAIN, "decode", f"--pretrained={pretrained}", *flags)
    subprocess.run(started, stdout=theirs, env=environment(), check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # That is how a terminal's output ends.
        while part := os.read(ours, 1000):
            shown += part
    assert shown.decode().replace("\r\n", "\n") == decode(*flags).stdout


def test_a_model_that_is_fine_tuned_on_chats_answers_them(pretrained, tmp_path):
    answers = {"one": "two", "three": "four\nfünf"}
    rows = [
        {"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]}
        for asked, answer in answers.items()
    ]
    datagen(
        tmp_path,
        f"--tokenizer={pretrained}",
        f"--train_text={write_jsonl(tmp_path / 'chats', rows * 20)}",
    )
    run = fine_tuning(tmp_path / "run", tmp_path, pretrained)
    run.train("--train_steps=150", hparams="sequence_length=48,learning_rate_constant=0.003")
    flags = ["decode", f"--output_dir={run.folder}"]
    assert ringtrain(*flags, "--chat", "--prompt=three").stdout == "four\nfünf\n"
    rows[0]["prompt"] = "Some corpora repeat the question here."
    found = rows_in(ringtrain(*flags, f"--decode_from_file={write_jsonl(tmp_path / 'test', rows)}"))
    assert [(row["completion"], row["finish_reason"]) for row in found] == [
        (one, "stop") for one in answers.values()
    ]

    # An interactive chat remembers its turns.
    typed = subprocess.run(
        command(RINGTRAIN, *flags, "--chat", "--json", "--decode_interactive"),
        input="one\none\n",
        env=environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    first, second = rows_in(typed)
    assert second["prompt_tokens"] == 2 * first["prompt_tokens"] + first["completion_tokens"] + 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"prompt": "x"}\n{"prompt', "line 2 of the input"),
        ('{"question": "x"}', 'prompt 1: it needs a "prompt"'),
    ],
)
def test_bad_jsonl_is_refused_and_leaves_no_output(decode, tmp_path, content, message):
    (tmp_path / "rows").write_text(content)
    result = decode(
        f"--decode_from_file={tmp_path}/rows", f"--decode_to_file={tmp_path}/out", status=2
    )
    assert message in result.stderr
    assert not list(tmp_path.glob("out*"))
