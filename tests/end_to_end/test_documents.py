"""What datagen makes of documents, conversations and token files."""

import gzip
import json
import lzma
import struct

import h5py
import numpy as np
import pytest

from support.documents import (
    conversations,
    datagen,
    evaluation,
    stored,
    stories,
    tiny_run,
    write_jsonl,
)
from support.programs import ringtrain
from support.training import TINY_TRANSFORMER, Run, write_translations

END = 0
TEXTS = ["def f():\n\treturn  1\r\n\n", "größe 日本語 \0\x1b", " x "]


def plain(text):
    """The ids from a tokenizer without merges."""
    return [3 + byte for byte in text.encode()]


def stream_of(texts):
    return [token for text in texts for token in (*plain(text), END)]


@pytest.fixture(scope="module")
def byte_tokenizer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bytes")
    (folder / "text").write_text("some text")
    return datagen(folder, f"--train_text={folder}/text", "--vocab_size=259").stdout.strip()


@pytest.fixture
def make(tmp_path, byte_tokenizer):
    """Runs datagen in tmp_path."""
    (tmp_path / "dev").write_text("dev")
    flags = [f"--tokenizer={byte_tokenizer}", "--dev_text=dev"]
    return lambda *more, **options: datagen(".", *flags, *more, cwd=tmp_path, **options)


@pytest.mark.parametrize(
    "flags",
    [
        ["--train_text=corpus"],
        ["--train_text=corpus/a.txt,corpus/b"],
        ["--train_text=corpus/**/[acd]*"],
        ["--train_text=corpus/a.txt", "--train_text=corpus/b/c.py.gz", "--train_text=corpus/b/d"],
        ["--train_text", "corpus/a.txt", "corpus/b/c.py.gz", "corpus/b/d"],
        ["--train_text=rows.jsonl.xz"],
        ["--train_text=nested", "--text_field=page.body"],
        ["--train_text=ids.jsonl"],
    ],
)
def test_every_form_gives_the_same_stream_byte_for_byte(make, tmp_path, flags):
    (tmp_path / "corpus/b/.git").mkdir(parents=True)
    (tmp_path / "corpus/b/.git/object").write_bytes(b"\xff")
    (tmp_path / "corpus/a.txt").write_bytes(TEXTS[0].encode("utf-8-sig"))
    (tmp_path / "corpus/b/c.py.gz").write_bytes(gzip.compress(TEXTS[1].encode()))
    (tmp_path / "corpus/b/d").write_bytes(TEXTS[2].encode("utf-16"))
    (tmp_path / "corpus/b/empty").touch()
    rows = "\r\n\r\n".join(json.dumps({"text": text}) for text in [*TEXTS, "", None])
    (tmp_path / "rows.jsonl.xz").write_bytes(lzma.compress(rows.encode()))
    write_jsonl(tmp_path / "nested", [{"text": "no", "page": {"body": text}} for text in TEXTS])
    write_jsonl(
        tmp_path / "ids.jsonl",
        [
            {"input_ids": ids}
            for ids in (plain(TEXTS[0]), *(stream_of([text]) for text in TEXTS[1:]))
        ],
    )
    if "--train_text=nested" in flags:
        write_jsonl(tmp_path / "dev", [{"page": {"body": "dev"}}])
    assert "warning" not in make(*flags).stderr
    assert stored(tmp_path) == stream_of(TEXTS)


def write_megatron(stem, documents, dtype):
    sizes = np.array([len(one) for one in documents], "<i4")
    starts = (np.cumsum(sizes) - sizes).astype("<i8") * np.dtype(dtype).itemsize
    header = struct.pack(
        "<9sQBQQ", b"MMIDIDX", 1, {"<u2": 8, "<i4": 4}[dtype], len(sizes), len(sizes) + 1
    )
    borders = np.arange(len(sizes) + 1, dtype="<i8")
    stem.with_suffix(".idx").write_bytes(
        header + sizes.tobytes() + starts.tobytes() + borders.tobytes()
    )
    np.concatenate(documents).astype(dtype).tofile(stem.with_suffix(".bin"))


@pytest.mark.parametrize(
    "name", ["nanogpt.bin", "llmc16.bin", "llmc32.bin", "plain.idx", "ended.*"]
)
def test_token_files_give_their_tokens(make, tmp_path, name):
    stream = stream_of(TEXTS)
    np.array(stream, "<u2").tofile(tmp_path / "nanogpt.bin")
    for file, magic, version, dtype in (
        ("llmc16", 20240520, 1, "<u2"),
        ("llmc32", 20240801, 7, "<u4"),
    ):
        header = struct.pack("<3i1012x", magic, version, len(stream))
        (tmp_path / f"{file}.bin").write_bytes(header + np.array(stream, dtype).tobytes())
    write_megatron(tmp_path / "plain", [plain(text) for text in TEXTS], "<u2")
    write_megatron(tmp_path / "ended", [stream_of([text]) for text in TEXTS], "<i4")
    make(f"--train_text={name}")
    assert stored(tmp_path) == stream


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.bin", struct.pack("<2H", 5, 259), "the token 259, but the tokenizer has only 259"),
        ("a.bin", b"\1\0\1", "no whole number of 16-bit tokens"),
        ("a.bin", struct.pack("<3i1016x", 20240520, 1, 2**31 - 1), "promises 2147483647 tokens"),
        ("a.txt", b"one\ntwo \xff", "a.txt, line 2: this is not valid UTF-8"),
        ("a.pyc", b"\xa7\r\r\n", "leave it out with a pattern"),
        ("a.jsonl", b'{"conversations": [{"from": "human", "value": "x"}]}', "ShareGPT"),
        ("a.parquet", b"PAR1", "Convert it to JSONL"),
        ("a.json", b'[\n{"text": "x"}]', "jq -c"),
        ("a.jsonl", b'[\n{"text": "x"}]', "jq -c"),
        ("a.jsonl", b'{"text": "x"}\n{"text": "y', "a.jsonl, line 2: cannot read the line as JSON"),
        (
            "a.jsonl",
            b'{"instruction": "x", "output": "y"}',
            "The fields with text are: instruction, output",
        ),
        ("a.jsonl", b'{"text": 3}', "neither text"),
        ("a.jsonl", b'{"input_ids": [999]}', "line 1: it has the token 999"),
        (
            "a.jsonl",
            b'{"input_ids": [5, 0], "attention_mask": [1, 0]}',
            '"attention_mask" leaves out',
        ),
        ("a.jsonl", b'{"input_ids": [5, 6], "labels": [-100, 6]}', '"labels" leaves out'),
        (
            "a.jsonl",
            b'{"messages": [{"role": "assistant", "content": "x", "weight": 0}]}',
            '"weight"',
        ),
        ("a.jsonl", b'{"messages": [{"role": "tool", "content": "x"}]}', 'the role "tool"'),
        ("a.jsonl", b'{"messages": [{"role": "user", "content": "x"}]}', "no text to predict"),
    ],
)
def test_a_bad_file_is_refused_and_the_old_data_set_stays(make, tmp_path, name, content, message):
    make("--train_text=dev")
    (tmp_path / name).write_bytes(content)
    assert message in make(f"--train_text={name}", status=2).stderr
    assert stored(tmp_path) == stream_of(["dev"])
    assert not list(tmp_path.glob("*.partial"))


def test_a_large_corpus_keeps_its_order_and_holds_out_its_end(byte_tokenizer, tmp_path):
    texts = stories(30_000)
    raw = write_jsonl(tmp_path / "rows.jsonl", [{"text": text} for text in texts])
    datagen(tmp_path, f"--tokenizer={byte_tokenizer}", f"--train_text={raw}")
    dev = stored(tmp_path, "dev/tokens")
    assert stored(tmp_path) + dev == stream_of(texts)
    assert len(dev) == len(stream_of(texts)) // 20


def test_conversations_mark_their_answers(make, tmp_path):
    user, answer = {"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}
    rows = [
        {"prompt": "1+1=", "completion": "2"},
        {"messages": [user, answer, user]},
        {"prompt": [user, answer, user], "completion": [answer]},
    ]
    make(f"--train_text={write_jsonl(tmp_path / 'rows.jsonl', rows)}")
    pair, chat, last_turn = conversations(tmp_path)
    assert pair == ([*plain("1+1=2"), END], [0, 0, 0, 0, 1, 1])
    asked = [1, *plain("user\nQ"), 2, *plain("\n"), 1, *plain("assistant\n")]
    assert chat == ([*asked, *plain("A"), 2], [0] * len(asked) + [1, 1])
    assert last_turn[1] == [0] * (len(last_turn[0]) - 2) + [1, 1]


def test_windows_cover_the_stream_and_long_conversations_are_reported(make, tmp_path):
    rows = [
        {"text": "x" * 99},
        {"prompt": "ab", "completion": "c"},
        {"prompt": "a" * 20, "completion": "c"},
    ]
    raw = write_jsonl(tmp_path / "rows.jsonl", rows)
    write_jsonl(tmp_path / "dev", rows)
    make(f"--train_text={raw}")
    run = tiny_run(tmp_path / "run", tmp_path)
    assert "leaving out 1 training conversation longer than sequence_length" in run.train().stderr
    assert sum(line["count"] for line in run.metrics("train")) == 6 * 16 + 2
    assert run.metrics("eval")[-1]["count"] == 99 + 2
    assert (
        evaluation(f"--output_dir={run.folder}", "--hparams=sequence_length=32")["count"]
        == 99 + 2 + 2
    )


def test_names_with_commas_stay_whole_in_a_list(make, tmp_path):
    names = ["Austen, J [1].txt", "b", "Eliot, G.txt"]
    for name, text in zip(names, TEXTS, strict=True):
        (tmp_path / name).write_bytes(text.encode())
    for flags in ["--train_text", *names], [f"--train_text={name}" for name in names]:
        make(*flags)
        assert stored(tmp_path) == stream_of(TEXTS)


def test_an_empty_tokenizer_flag_is_refused(make):
    assert "shell variable unset" in make("--train_text=dev", "--tokenizer=", status=2).stderr


def test_tokens_that_a_lost_write_has_zeroed_are_found_when_they_are_read(make, tmp_path):
    make("--train_text=dev")
    with h5py.File(tmp_path / "languagemodel_documents.h5", "r+") as file:
        file["train/tokens"][:] = 0
    assert "is damaged" in tiny_run(tmp_path / "run", tmp_path).train(status=None).stderr


def test_a_line_based_run_is_fine_tuned_on_new_text_with_its_own_vocabulary(tmp_path):
    def language_model(name, text, *flags):
        (tmp_path / f"{name}.txt").write_text(text * 100)
        data = ["--problem=languagemodel_text", f"--data_dir={tmp_path / name}-data"]
        ringtrain("datagen", *data, f"--train_text={tmp_path / name}.txt", *flags)
        return Run(
            tmp_path / name, [*data, "--model=transformer"], f"{TINY_TRANSFORMER},batch_size=64"
        )

    first = language_model("first", "one two three\nfour five\n", "--vocab_size=30")
    first.train("--train_steps=100")
    second = language_model(
        "second", "four five\none two three\nfünf\n", f"--tokenizer={first.folder}"
    )
    assert (
        "warning"
        not in second.train("--train_steps=50", f"--warm_start_from={first.folder}").stderr
    )
    assert (
        ringtrain("decode", f"--output_dir={second.folder}", "--prompt=one two").stdout
        == "one two three\n"
    )

    # The same vocabulary also serves documents, and the transformer trains on those.
    datagen(tmp_path, f"--train_text={tmp_path}/second.txt", f"--tokenizer={first.checkpoint()}")
    third = Run(
        tmp_path / "third",
        ["--problem=languagemodel_documents", f"--data_dir={tmp_path}", "--model=transformer"],
        first.hparams,
    )
    third.train(
        "--train_steps=200", f"--warm_start_from={first.folder}", hparams="sequence_length=32"
    )
    flags = [f"--output_dir={third.folder}", "--prompt=one two", "--stop=f"]
    assert ringtrain("decode", *flags).stdout.replace(" \n", "\n") == "one two three\n\n"


def test_translation_takes_a_hugging_face_tokenizer(pretrained, tmp_path):
    files = write_translations(tmp_path, train=600)[1:]
    for name in "train.source", "train.target":
        with (tmp_path / name).open("a") as file:
            file.write("one\n" * 50 if name.endswith("source") else "eins\n" * 50)
    flags = ["--problem=translate_text", "--model=transformer", f"--data_dir={tmp_path}"]
    run = Run(tmp_path / "run", flags, f"{TINY_TRANSFORMER},hidden_size=32,batch_size=256")
    run.train("--generate_data", f"--tokenizer={pretrained}", *files, "--train_steps=400")
    assert ringtrain("decode", f"--output_dir={run.folder}", "--prompt=one").stdout == "eins\n"
