"""decode, bleu and average."""

import json
import lzma
import subprocess

import h5py
import numpy as np
import pytest

from support.programs import RINGTRAIN, environment, ringtrain, run
from support.training import TINY_TRANSFORMER, Run, write_mnist, write_translations

LINES = ["one two", "", "five four three", "   ", "two", "three one five five"]
GERMAN = ["eins zwei", "", "fünf vier drei", "", "zwei", "drei eins fünf fünf"]
WIDER = "hidden_size=32,filter_size=64,learning_rate_warmup_steps=100,learning_rate_constant=0.5"


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    """It has learned its five words."""
    folder = tmp_path_factory.mktemp("translator")
    flags = ["--problem=translate_text", "--model=transformer", f"--data_dir={folder}"]
    trained = Run(folder / "run", flags, f"{TINY_TRANSFORMER},{WIDER},batch_size=256")
    generating = ["--generate_data", *write_translations(folder, train=3000, dev=50)]
    trained.train(*generating, "--train_steps=1500", "--save_checkpoints_steps=100")
    (folder / "translate_text.h5").unlink()  # A checkpoint is all that decoding needs.
    return trained


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "input.txt"
    path.write_text("".join(f"{line}\n" for line in LINES))
    return path


def decode(folder, source, *flags, **options):
    return ringtrain(
        "decode", f"--output_dir={folder}", f"--decode_from_file={source}", *flags, **options
    )


@pytest.mark.parametrize(
    ("ranks", "settings"), [(None, ""), (None, "beam_size=1"), (3, "batch_size=1"), (7, "alpha=0")]
)
def test_lines_are_translated_in_their_places(translator, source, ranks, settings):
    result = decode(translator.folder, source, f"--decode_hparams={settings}", ranks=ranks)
    assert result.stdout.splitlines() == GERMAN


def test_return_beams_gives_all_hypotheses_best_first(translator, source):
    settings = "--decode_hparams=beam_size=3,return_beams=True"
    lines = decode(translator.folder, source, settings, ranks=2).stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == GERMAN
    scored = decode(translator.folder, source, f"{settings},write_beam_scores=True").stdout
    cells = scored.splitlines()[0].split("\t")
    assert (len(cells), cells[::2]) == (6, lines[0].split("\t"))
    assert 0 >= float(cells[1]) > float(cells[3]) >= float(cells[5])


@pytest.mark.parametrize(("line", "advice"), [('{"en": "one"}', "jq -r"), ("one\teins", "cut -f")])
def test_decode_and_bleu_warn_of_a_file_that_is_not_plain_text(translator, source, line, advice):
    source.write_text(f"{line}\n")
    assert advice in decode(translator.folder, source).stderr
    assert advice in ringtrain("bleu", f"--translation={source}", f"--reference={source}").stderr


def test_max_input_size_cuts_the_input(translator, source):
    source.write_text(f"{'one two ' * 5}\n{'one two ' * 5}{'five ' * 5000}\n")
    assert "line 2 of the input has" in decode(translator.folder, source, status=2).stderr
    cut = decode(translator.folder, source, "--decode_hparams=max_input_size=9").stdout
    short, long = cut.splitlines()
    assert short == long
    assert short.startswith("eins zwei")


def test_a_file_appears_whole_however_its_input_was_saved(translator, source, tmp_path):
    source.write_bytes("\r\n".join(LINES).encode("utf-16"))
    decode(translator.folder, source, f"--decode_to_file={tmp_path / 'new/out'}", ranks=2)
    assert (tmp_path / "new/out").read_text().splitlines() == GERMAN
    source.write_bytes(b"one\n" * 5000 + b"caf\xe9\n")
    assert "5001" in decode(
        translator.folder, source, f"--decode_to_file={tmp_path / 'new/out'}", status=2
    ).stderr.replace(",", "")
    assert [path.read_text().splitlines() for path in (tmp_path / "new").iterdir()] == [GERMAN]


def test_latin1_input_needs_its_encoding_from_a_file_or_a_terminal(translator, source):
    source.write_bytes(lzma.compress("one\N{NO-BREAK SPACE}two\n".encode("latin-1")))
    assert "--encoding=latin1" in decode(translator.folder, source, status=2).stderr
    assert decode(translator.folder, source, "--encoding=latin1").stdout == "eins zwei\n"

    def typed(*flags):
        command = [RINGTRAIN, "decode", f"--output_dir={translator.folder}", "--decode_interactive"]
        options = {"env": environment(), "capture_output": True}
        return subprocess.run([*command, *flags], input=b"one\xa0two\n", check=False, **options)

    assert b"line 1 of the input is not valid UTF-8" in typed().stderr
    assert typed("--encoding=latin1").stdout == b"eins zwei\n"


def test_standard_input_is_read_whole_or_line_by_line(translator):
    command = [RINGTRAIN, "decode", f"--output_dir={translator.folder}"]
    piped = subprocess.run(
        command,
        input="\n".join(LINES),
        env=environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert piped.stdout.splitlines() == GERMAN
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(
        [*command, "--decode_interactive"], env=environment(), **pipes
    ) as process:
        for line, german in zip(LINES, GERMAN, strict=True):
            process.stdin.write(f"{line}\n")
            assert process.stdout.readline() == f"{german}\n"


def test_a_language_model_continues_its_prompts(source, tmp_path):
    (tmp_path / "text").write_text("one two three four five\nfive four three two one\n" * 100)
    flags = ["--problem=languagemodel_text", "--model=transformer", f"--data_dir={tmp_path}"]
    model = Run(tmp_path / "run", flags, f"{TINY_TRANSFORMER},{WIDER},batch_size=128")
    model.train("--generate_data", f"--train_text={tmp_path / 'text'}", "--train_steps=400")
    source.write_text("one two\nfive\n")
    wanted = ["one two three four five", "five four three two one"]
    assert decode(model.folder, source).stdout.splitlines() == wanted

    source.write_text("\n" * 30)
    sampling = "--decode_hparams=sampling_method=random,sampling_temp=0.3"
    drawn = decode(model.folder, source, sampling).stdout
    assert set(drawn.splitlines()) == set(wanted)
    assert decode(model.folder, source, sampling, ranks=2).stdout == drawn
    assert decode(model.folder, source, sampling, "--random_seed=1").stdout != drawn


def test_images_are_classified_in_order(images, tmp_path):
    model = images()
    model.train("--epochs=4", hparams="learning_rate_constant=0.01")
    raw = write_mnist(tmp_path / "raw", train=1, test=100, seed=5)
    labels = np.fromfile(raw / "t10k-labels-idx1-ubyte", np.uint8, offset=8)
    pixels = np.fromfile(raw / "t10k-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 28, 28)
    with (
        h5py.File(tmp_path / "new.h5", "w") as file,
        h5py.File(tmp_path / "small.h5", "w") as small,
    ):
        file["images"], small["images"] = pixels, pixels[:, 1:]
    for path, ranks in (raw / "t10k-images-idx3-ubyte", None), (tmp_path / "new.h5", 3):
        printed = decode(model.folder, path, "--decode_hparams=batch_size=7", ranks=ranks).stdout
        assert printed.split() == [str(label) for label in labels]
    assert "27x28x1 bytes" in decode(model.folder, tmp_path / "small.h5", status=2).stderr


@pytest.mark.parametrize(
    ("flag", "fix"),
    [
        ("--decode_hparams=beam=4", "beam_size"),
        ("--decode_hparams=beam_size=0", "at least 1"),
        ("--decode_hparams=sampling_temp=2", "sampling_method=random"),
        ("--model=mnist_cnn", "trained with transformer"),
        ("--hparams=hidden_size=8", "trained with 32"),
        ("--decode_shards=2", "mpirun"),
    ],
)
def test_wrong_flags_are_refused_with_the_fix(translator, source, flag, fix):
    assert fix in decode(translator.folder, source, flag, status=2).stderr


def test_an_old_decoder_command_line_runs(translator, source):
    flags = [
        "--data_dir=gone",
        "--problem=translate_text",
        "--model=transformer",
        "--hparams_set=transformer_base",
        f"--output_dir={translator.folder}",
        "--decode_hparams=beam_size=4,alpha=0.6",
        f"--decode_from_file={source}",
    ]
    assert run(RINGTRAIN.with_name("t2t-decoder"), *flags).stdout.splitlines() == GERMAN


def test_the_average_is_the_mean_of_the_last_checkpoints(translator, source):
    path = ringtrain("average", f"--output_dir={translator.folder}", "--n=3").stdout.strip()

    def embedding(checkpoint):
        with h5py.File(checkpoint) as file:
            return file["parameters/embedding/weight"][()].astype(np.float64)

    wanted = np.mean(
        [embedding(translator.checkpoint(step)) for step in (1300, 1400, 1500)], axis=0
    )
    np.testing.assert_allclose(embedding(path), wanted, rtol=1e-6)
    assert decode(translator.folder / "average", source).stdout.splitlines() == GERMAN
    folders = [f"--model_dir={translator.folder}", f"--output_dir={translator.folder}"]
    assert "a run's own folder" in ringtrain("average", *folders, status=2).stderr


def test_bleu_is_the_mean_of_four_precisions_with_a_penalty(tmp_path):
    (tmp_path / "ours").write_text("the cat sat on a mat.\n")
    (tmp_path / "right").write_text("the cat sat on the mat today.\n\n")
    files = [f"--translation={tmp_path / 'ours'}", f"--reference={tmp_path / 'right'}"]
    wanted = 100 * np.exp(1 - 8 / 7) * (6 / 7 * 3 / 6 * 2 / 5 * 1 / 4) ** 0.25
    assert json.loads(ringtrain("bleu", *files, "--json").stdout)["bleu"] == pytest.approx(wanted)
    assert "tok:13a" in ringtrain("bleu", *files).stdout
    (tmp_path / "right").write_text("one\ntwo\n")
    assert "has 1 line but" in ringtrain("bleu", *files, status=2).stderr


def test_bleu_compares_utf8_output_with_a_latin1_reference(tmp_path):
    sentence = "fünf süße Hunde laufen.\n"
    (tmp_path / "ours").write_bytes(sentence.encode())
    (tmp_path / "right").write_bytes(sentence.encode("latin-1"))
    files = [f"--translation={tmp_path / 'ours'}", f"--reference={tmp_path / 'right'}"]
    assert "right, line 1: this is not valid UTF-8" in ringtrain("bleu", *files, status=2).stderr
    assert ringtrain("bleu", *files, "--encoding=latin1").stdout.startswith("BLEU 100.00")


def test_bleu_warns_when_only_some_files_have_decomposed_accents(tmp_path):
    (tmp_path / "nfc").write_text("ein Hund\ns\u00fc\u00df\n", encoding="utf-8")
    (tmp_path / "nfd").write_text("ein Hund\nsu\u0308\u00df\n", encoding="utf-8")

    def warning(translation, reference):
        files = [f"--translation={tmp_path / translation}", f"--reference={tmp_path / reference}"]
        return ringtrain("bleu", *files).stderr

    assert "nfd, line 2: this file is not in Unicode form NFC" in warning("nfc", "nfd")
    assert warning("nfc", "nfc") == warning("nfd", "nfd") == ""


@pytest.mark.parametrize(
    ("line", "tokenizer"),
    [
        ("我们明天早上一起去火车站接朋友", "zh"),
        ("明日の朝、駅まで友だちを迎えに行きます", "char"),
        ("พรุ่งนี้เช้าเราจะไปรับเพื่อนที่สถานีรถไฟ", "char"),
        ("내일 아침에 역으로 친구를 마중 갑니다", None),
        ("We meet our friend 王 at the station", None),
    ],
)
def test_bleu_warns_when_its_tokenizer_does_not_suit_the_script(tmp_path, line, tokenizer):
    (tmp_path / "text").write_text(f"{line}\n")
    files = [f"--{flag}={tmp_path / 'text'}" for flag in ("translation", "reference")]
    warning = ringtrain("bleu", *files).stderr
    assert f"Give --tokenize={tokenizer}." in warning if tokenizer else warning == ""
    assert ringtrain("bleu", *files, "--tokenize=char").stderr == ""
