"""Corpora as people keep them: JSONL, tables, and many files."""

import csv
import gzip
import json

import h5py
import pytest

from support.programs import ringtrain
from support.training import TINY_TRANSFORMER

PAIRS = [(f'I have {n} "ripe" pears.', f"Ich habe {n} Birnen für 3 €.") for n in range(50)]
SOURCES, TARGETS = zip(*PAIRS, strict=True)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, lines, end="\n", encoding="utf-8"):
    content = "".join(line + end for line in lines).encode(encoding)
    with (gzip.open if name.endswith(".gz") else open)(name, "wb") as file:
        file.write(content)
    return name


def generate(problem, *flags, status=0):
    """The data set's fingerprint, and the messages on one line."""
    result = ringtrain("datagen", f"--problem={problem}", "--data_dir=data", *flags, status=status)
    said = " ".join(result.stderr.split())
    if status:
        return None, said
    with h5py.File(f"data/{problem}.h5") as file:
        return file.attrs["fingerprint"], said


def lines_from(files, *flags, **options):
    return generate("languagemodel_text", f"--train_text={files}", *flags, **options)


def pairs_from(sources, targets, *flags, **options):
    files = [f"--{split}_source={sources}" for split in ("train", "dev")]
    files += [f"--{split}_target={targets}" for split in ("train", "dev")]
    return generate("translate_text", *files, *flags, **options)


@pytest.fixture
def plain_lines():
    return lines_from(write("plain", TARGETS))[0]


@pytest.fixture
def plain_pairs():
    return pairs_from(write("plain.en", SOURCES), write("plain.de", TARGETS))[0]


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        (lambda text: json.dumps({"id": 1, "text": text}), []),
        (lambda text: json.dumps({"text": text}, ensure_ascii=False), []),
        (lambda text: json.dumps({"text": "no", "a": {"b": text}}), ["--text_field=a.b"]),
        (lambda text: f"7\t{text}\t", ["--text_column=2"]),
    ],
)
def test_a_field_or_column_gives_the_same_as_plain_text(plain_lines, row, flags):
    file = write("rows.gz", map(row, TARGETS), end="\r\n", encoding="utf-8-sig")
    assert lines_from(file, *flags)[0] == plain_lines


def test_the_lines_of_a_json_document_are_examples(plain_lines):
    documents = ["\n\n".join(TARGETS[:20]), None, "\r\n".join(TARGETS[20:])]
    assert (
        lines_from(write("a", (json.dumps({"text": one}) for one in documents)))[0] == plain_lines
    )


@pytest.mark.parametrize(
    ("header", "row", "flags"),
    [
        ([], "{0}\t{1}".format, []),
        ([], "9\t{1}\t{0}\tCC-BY".format, ["--source_column=3", "--target_column=2"]),
        ([], "{1}\t{0}".format, ["--source_column=2"]),
        (["de\ten"], "{1}\t{0}".format, ["--target_column=de"]),
        (["de\ten"], "{1}\t{0}".format, ["--source_column=en", "--target_column=de"]),
        ([], lambda *pair: json.dumps(dict(zip(("source", "target"), pair, strict=True))), []),
        (
            [],
            lambda en, de: json.dumps({"translation": {"de": de.replace(" ", "\n"), "en": en}}),
            ["--source_field=translation.en", "--target_field=translation.de"],
        ),
    ],
)
def test_pairs_in_one_file_give_the_same_as_two_files(plain_pairs, header, row, flags):
    file = write("pairs", header + [row(*pair) for pair in PAIRS], "\r\n", "utf-16")
    fingerprint, said = pairs_from(file, f"./{file}", *flags)
    assert fingerprint == plain_pairs
    assert "warning" not in said


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("name", ["pairs.csv", "pairs.tsv"])
def test_a_table_as_pandas_saves_it_is_never_misread(plain_pairs, name, quoting):
    with open(name, "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, delimiter="," if "csv" in name else "\t", quoting=quoting)
        table.writerow(["", "en", "de"])
        for row, (en, de) in enumerate(PAIRS):
            table.writerow([row, en, de.replace(" ", "\n" if row % 2 else "\t", 1)])
    flags = ["--source_column=en", "--target_column=de"]
    if "tsv" in name:
        assert "--input_format=quoted_tsv" in pairs_from(name, name, *flags, status=2)[1]
        flags.append("--input_format=quoted_tsv")
    assert "The first row is: | en | de" in pairs_from(name, name, *flags[2:], status=2)[1]
    assert pairs_from(name, name, *flags)[0] == plain_pairs


def test_quotation_marks_in_unquoted_tsv_are_text():
    sources = ['"Yes," she said.', '"It was', '"Hi"', '"Say ""cheese"""']
    plain = pairs_from(write("en", sources), write("de", TARGETS[:4]))[0]
    file = write("pairs", map("{}\t{}".format, sources, TARGETS))
    assert "pairs, line 4: a cell seems to be quoted" in pairs_from(file, file, status=2)[1]
    assert pairs_from(file, file, "--input_format=tsv")[0] == plain


def test_a_header_that_is_read_as_a_pair_gets_a_warning():
    file = write("pairs", ["source\ttarget", *map("\t".join, PAIRS)])
    assert "If it is a header, give --source_column=source" in pairs_from(file, file)[1]


def test_a_row_with_a_stray_tab_is_left_out_and_reported(plain_pairs):
    rows = ["\t".join(pair) for pair in PAIRS]
    file = write("pairs.tsv", [*rows[:3], "one\ttwo\teins", "alone", *rows[3:]])
    fingerprint, said = pairs_from(file, file)
    assert fingerprint == plain_pairs
    assert "left out 2 rows without the first row's 2 columns (first at line 4)" in said


@pytest.mark.parametrize(
    ("lines", "flags", "cause"),
    [
        (['{"text": "a"}', '{"text": "b'], [], "cannot read rows, line 2 as JSON"),
        (['{"text": "a"}', '{"text": 3}'], [], "rows, line 2: there is no text in the field"),
        (['{"body": "a"}'], ["--text_field=text"], "the fields with text are: body"),
        (['a,"b', "c"], ["--input_format=csv"], "line 1: a quotation mark opens a cell"),
        (["a\tb"], ["--text_field=a"], "Choose its text with --text_column"),
        (["a\tb"], ["--text_column=3"], "has no column 3"),
        (["a\tb"], ["--text_column=0"], "has no column 0"),
        (["a\tb"], ["--text_column=1", "--input_format=jsonl"], "does not fit"),
    ],
)
def test_rows_that_cannot_be_read_are_refused_with_the_place(lines, flags, cause):
    assert cause in lines_from(write("rows", lines), *flags, status=2)[1]


@pytest.mark.parametrize(
    ("name", "row", "warning"),
    [
        ("rows", lambda text: json.dumps({"body": text}), "Give --text_field"),
        ("rows.tsv", "1\t{}".format, "give --text_column"),
        ("rows.csv", "1,{}".format, "give --text_column"),
        ("code", "    {}".format, "dropped the indentation of 50 lines"),
    ],
)
def test_text_that_is_probably_misread_gets_a_warning(name, row, warning):
    assert warning in lines_from(write(name, map(row, TARGETS)))[1]


def test_json_can_be_the_text_itself():
    file = write("rows", (json.dumps({"text": text}) for text in TARGETS))
    as_text, said = lines_from(file, "--input_format=text")
    assert as_text != lines_from(file)[0]
    assert "warning" not in said


def test_several_files_give_the_same_as_one(plain_lines, plain_pairs, tmp_path):
    (tmp_path / "de").mkdir()
    write("de/.hidden", ["not this"])
    for part, lines in enumerate((slice(20), slice(20, None))):
        write(f"de/{part}.gz", TARGETS[lines])
        write(f"en-{part}", SOURCES[lines])
    for files in ("de", "de/*.gz", "de/0.gz,de/1.gz"):
        assert lines_from(files)[0] == plain_lines
    assert lines_from(write("a,[b]", TARGETS))[0] == plain_lines
    assert pairs_from("en-*", "de")[0] == plain_pairs
    assert "names 2 files but" in pairs_from("en-*", "de/0.gz", status=2)[1]
    assert "de/2.gz, which does not exist" in lines_from("de/0.gz,de/2.gz", status=2)[1]


def test_shards_may_be_empty_but_not_of_different_formats(plain_lines):
    rows = [json.dumps({"text": text}) for text in TARGETS]
    files = ",".join([write("empty", []), write("whole", rows)])
    assert lines_from(files, "--text_field=text")[0] == plain_lines
    said = lines_from(f"{files},{write('cut', [rows[0][9:], *rows])}", status=2)[1]
    assert "whole looks like jsonl, but cut looks like text" in said


def test_a_dev_file_among_the_training_files_gets_a_warning():
    files = ",".join([write("a", TARGETS), write("b", SOURCES)])
    assert "--train_text also names the dev file b" in lines_from(files, "--dev_text=b")[1]


def test_a_repeated_flag_keeps_its_last_file_and_says_so(plain_lines):
    fingerprint, said = lines_from(write("first", SOURCES), "--train_text=plain")
    assert fingerprint == plain_lines
    assert "so first is ignored. For several files" in said


def test_generate_data_warns_of_a_data_set_from_other_files():
    def warnings(*flags):
        problem = ["--problem=languagemodel_text", "--data_dir=data", "--generate_data", *flags]
        model = ["--model=transformer", f"--hparams={TINY_TRANSFORMER}", "--train_steps=1"]
        said = ringtrain("train", *problem, *model, "--output_dir=run").stderr
        return [line for line in said.splitlines() if "warning" in line]

    assert warnings(f"--train_text={write('old', TARGETS)}") == []
    assert warnings(f"--train_text={write('moved', TARGETS)}") == []
    (other,) = warnings(f"--train_text={write('new', SOURCES)}")
    assert 'was made from --train_text="old", not "new"' in other
    (changed,) = warnings(f"--train_text={write('old', SOURCES)}")
    assert "which has changed since" in changed
    (size,) = warnings("--train_text=moved", "--vocab_size=50")
    assert "was made without --vocab_size" in size
