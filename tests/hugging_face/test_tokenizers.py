"""Our ids are those of the tokenizers library, and our chats those of transformers."""

import json
import random
import unicodedata

import pytest
import tokenizers
import transformers as hf

from hugging_face.families import PROSE, make_tokenizer
from support.documents import conversations, datagen, stored, tiny_run, write_jsonl
from support.programs import BUILD, SOURCE, ringtrain, run

PIECES = [
    *["Hello", " world", "it's", "IT'S", "'ll", "'Ll", "'\u017f", "don\u2019t"],
    *["1", "2026", "3.14", "\u0663\u0664", "\u00b2", "\u2167"],
    *[" ", "  ", "\t", "\n", "\n\n", "\r\n", "\r", "\v", "\f", "\x1c", "\x85", "\xa0"],
    *["\u180e", "\u2028", "\u3000", "\u200b", "\ufeff", "\0", "\x04", "\x7f"],
    *["e\u0301", "\u00e9", "\u212b", "\u1112\u1161\u11ab", "日本語", "\u3002", "\uff0c"],
    *["مرحبا", "हिन्दी", "ไทย", "👩\u200d👩\u200d👧", "🇩🇪", "\U0010ffff", "\ufffd"],
    *["!?", "...", "->", ",", ";", "<|", "|>", "<tool>", "<tool> call", "a" * 300, " " * 70],
    *["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|eot_id|>", "<|endoftext"],
]
NAMES = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M", "llama3", "qwen2", "learned"]
CHATS = [
    [{"role": "user", "content": " Hi,\nyou "}, {"role": "assistant", "content": "\nHello! "}],
    [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "1 + 1?"},
        {"role": "assistant", "content": "2"},
        {"role": "user", "content": "Größer?"},
        {"role": "assistant", "content": "3"},
    ],
]


def awkward_texts():
    draws = random.Random(0)
    # The three libraries know different versions of Unicode, so these are old characters.
    old = [
        chr(code)
        for code in range(0x10000)
        if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs")
    ]
    texts = ["".join(draws.choices(PIECES, k=draws.randint(1, 12))) for _ in range(4000)]
    texts += ["".join(draws.choices(old + [" "] * 9000, k=20)) for _ in range(1000)]
    code = sorted([*SOURCE.glob("src/ringtrain/nn/*.cpp"), *SOURCE.glob("tests/support/*.py")])
    return texts + [path.read_text() for path in code]


@pytest.fixture(scope="module", params=NAMES)
def folder(request, published, tmp_path_factory):
    if "/" in request.param:
        return published(request.param)
    path = tmp_path_factory.mktemp(request.param)
    if request.param != "learned":
        make_tokenizer(request.param, 2000).save_pretrained(path)
        return path
    (path / "text").write_text(PROSE)
    datagen(path, f"--train_text={path / 'text'}", "--vocab_size=1000")
    tiny_run(path / "run", path).train("--train_steps=1")
    ringtrain("export", f"--output_dir={path / 'run'}", f"--export_dir={path / 'export'}")
    return path / "export"


def test_ids_are_equal_and_decoding_gives_the_text_back(folder, tmp_path):
    texts = awkward_texts()
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    output = run(
        BUILD / "tests/bin/tokenize", folder, write_jsonl(tmp_path / "texts", texts)
    ).stdout
    lines = output.split("\n")[:-1]
    for text, line, expected in zip(
        texts, lines, theirs.encode_batch(texts, add_special_tokens=False), strict=True
    ):
        ids, decoded = json.loads(line)
        assert ids == expected.ids, ascii(text)
        # Qwen2 normalizes, and SmolLM2 has no token for some bytes.
        is_lossy = "qwen2" in str(folder) or "SmolLM2" in str(folder)
        assert decoded == (theirs.decode(ids, skip_special_tokens=False) if is_lossy else text)


def test_a_long_file_that_is_encoded_in_parts_has_the_ids_of_the_whole(folder, tmp_path):
    text = "".join(3 * awkward_texts()).lstrip("\ufeff")
    assert len(text.encode()) > 2 << 18
    (tmp_path / "long.txt").write_bytes(text.encode())
    (tmp_path / "dev.txt").write_text("dev text")
    datagen(
        tmp_path,
        f"--tokenizer={folder}",
        f"--train_text={tmp_path}/long.txt",
        f"--dev_text={tmp_path}/dev.txt",
    )
    theirs = hf.AutoTokenizer.from_pretrained(folder)
    expected = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    assert stored(tmp_path) == [*expected, theirs.eos_token_id]


def check_chats(folder, tmp_path, end_of_turn, trims=False):
    raw = write_jsonl(tmp_path / "chats.jsonl", [{"messages": chat} for chat in CHATS])
    datagen(tmp_path, f"--tokenizer={folder}", f"--train_text={raw}", f"--dev_text={raw}")
    theirs = hf.AutoTokenizer.from_pretrained(folder)
    for chat, (tokens, is_answer) in zip(CHATS, conversations(tmp_path), strict=True):
        text = theirs.apply_chat_template(chat, tokenize=False).removesuffix("\n")
        assert tokens == theirs.encode(text, add_special_tokens=False)
        answers = [turn["content"] for turn in chat if turn["role"] == "assistant"]
        expected = "".join(
            (answer.strip() if trims else answer) + end_of_turn for answer in answers
        )
        trained = theirs.decode(
            [token for token, mark in zip(tokens, is_answer, strict=True) if mark]
        )
        # A token that joins the header's line end to the answer's belongs to the answer.
        assert trained in (expected, "\n" + expected)


def test_chatml_is_laid_out_as_the_models_template_says(published, tmp_path):
    check_chats(published("HuggingFaceTB/SmolLM2-135M-Instruct"), tmp_path, "<|im_end|>")


def test_llama_3_is_laid_out_as_the_models_template_says(tmp_path):
    make_tokenizer("llama3").save_pretrained(tmp_path / "llama3")
    check_chats(tmp_path / "llama3", tmp_path, "<|eot_id|>", trims=True)


def test_a_base_model_exports_the_template_that_its_chats_were_given(tmp_path):
    make_tokenizer("qwen2").save_pretrained(tmp_path / "base")
    raw = write_jsonl(tmp_path / "chats.jsonl", [{"messages": chat} for chat in CHATS])
    datagen(tmp_path / "data", f"--tokenizer={tmp_path / 'base'}", f"--train_text={raw}")
    tiny_run(tmp_path / "run", tmp_path / "data").train(hparams="sequence_length=96")
    ringtrain("export", f"--output_dir={tmp_path / 'run'}", f"--export_dir={tmp_path / 'tuned'}")
    check_chats(tmp_path / "tuned", tmp_path, "<|im_end|>")
    assert conversations(tmp_path)[0] == conversations(tmp_path / "data")[0]
    end_of_turn = hf.AutoTokenizer.from_pretrained(tmp_path / "tuned").convert_tokens_to_ids(
        "<|im_end|>"
    )
    assert end_of_turn in hf.GenerationConfig.from_pretrained(tmp_path / "tuned").eos_token_id


def test_another_template_is_refused(tmp_path):
    tokenizer = make_tokenizer("qwen2")
    tokenizer.chat_template = "{% for m in messages %}[INST] {{ m.content }} [/INST]{% endfor %}"
    tokenizer.save_pretrained(tmp_path / "other")
    raw = write_jsonl(tmp_path / "chats.jsonl", [{"messages": chat} for chat in CHATS])
    result = datagen(tmp_path, f"--tokenizer={tmp_path / 'other'}", f"--train_text={raw}", status=2)
    assert "only ChatML and Llama 3's" in result.stderr
