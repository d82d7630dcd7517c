"""tensor2tensor's programs, problems and flags."""

import functools
import json
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import h5py
import pytest

from support.corpora import write_billion_words, write_wmt
from support.programs import RINGTRAIN, run
from support.training import TINY_TRANSFORMER

WMT, LM1B = "--problem=translate_ende_wmt32k", "--problem=languagemodel_lm1b8k_packed"


def t2t(program, *flags, **options):
    return run(RINGTRAIN.with_name(f"t2t-{program}"), *flags, **options)


@pytest.mark.parametrize(
    ("problem", "write", "hparams_set", "counts"),
    [
        (WMT, write_wmt, "transformer_base_single_gpu", "70 training and 5 dev"),
        (LM1B, write_billion_words, "transformer_tpu", "198 training and 3 dev"),
    ],
)
def test_the_standard_problems_train_from_their_archives(
    tmp_path, problem, write, hparams_set, counts
):
    data = [problem, f"--data_dir={tmp_path}"]
    assert counts in t2t("datagen", *data, f"--tmp_dir={write(tmp_path / 'raw')}").stderr
    assert not list(tmp_path.rglob("unpacking*")) + list(tmp_path.rglob("*.fr"))
    flags = [
        "--model=transformer",
        f"--hparams_set={hparams_set}",
        f"--hparams={TINY_TRANSFORMER}",
        "--schedule=train",
    ]
    t2t(
        "trainer",
        *data,
        *flags,
        f"--output_dir={tmp_path / 'run'}",
        "--train_steps=3",
        "--worker_gpu=2",
    )
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert (record["ranks"], record["hparams"]["max_length"]) == (2, 256)


def test_words_outside_the_billion_word_list_are_all_one(tmp_path):
    t2t("datagen", LM1B, f"--data_dir={tmp_path}", f"--tmp_dir={write_billion_words(tmp_path)}")
    with h5py.File(tmp_path / "languagemodel_lm1b8k_packed.h5") as file:
        lines = file["dev/targets/tokens"][()].reshape(3, -1)
    assert lines[0].tolist() == lines[1].tolist() == lines[2].tolist()


def test_archives_are_downloaded_only_on_request_and_unpacked_once(tmp_path):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=write_wmt(tmp_path / "served"))
    flags = [WMT, f"--data_dir={tmp_path}", f"--tmp_dir={tmp_path / 'raw'}"]
    assert "dev.tgz is missing. Add --download" in t2t("datagen", *flags, status=2).stderr
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mirror = f"--mirror=http://127.0.0.1:{server.server_port}"
        t2t("datagen", *flags, "--download", mirror, env={"no_proxy": "127.0.0.1"})
        server.shutdown()
    for archive in (tmp_path / "raw").glob("*.tgz"):
        archive.unlink()
    assert "70 training" in t2t("datagen", *flags).stderr


def test_an_archive_that_is_cut_short_is_named_and_leaves_nothing(tmp_path):
    archive = write_wmt(tmp_path) / "dev.tgz"
    archive.write_bytes(archive.read_bytes()[:-9])
    message = t2t(
        "datagen", WMT, f"--data_dir={tmp_path}", f"--tmp_dir={tmp_path}", status=2
    ).stderr
    assert f"cannot unpack {archive}" in message
    assert {path.suffix for path in tmp_path.iterdir()} == {".tgz"}


@pytest.mark.parametrize(
    ("program", "flag", "fix"),
    [
        ("trainer", "--ps_replicas=2", "--strategy=sharded"),
        ("trainer", "--worker_replicas=4", "--nodes"),
        ("trainer", "--use_tpu", "no TPU backend"),
        ("datagen", "--num_shards=10", "one HDF5 file"),
        ("bleu", "--bleu_variant=uncased", "cased"),
    ],
)
def test_a_flag_that_we_lack_is_refused_by_name(program, flag, fix):
    message = t2t(program, flag, status=2).stderr
    assert flag.split("=")[0] in message
    assert fix in message


def test_registry_help_lists_the_names():
    assert "transformer_tpu" in t2t("trainer", "--registry_help").stdout
