"""Loading, evaluating, decoding, training and exporting give what transformers and PEFT give."""

import json

import peft
import pytest
import safetensors.torch
import tokenizers
import torch

from hugging_face.families import PROSE, load, loss_of, save_random_model
from support.documents import (
    PROBLEM,
    conversations,
    datagen,
    evaluation,
    fine_tuning,
    stored,
    write_jsonl,
)
from support.programs import ringtrain

FAMILIES = ["gpt2", "llama3", "qwen2"]
PROMPTS = ["One process runs", "A step:\n\n  1. Every rank derives the", "x"]
ADAMW = "learning_rate_constant=0.003,weight_decay=0.1,clip_grad_norm=1,sequence_length=200"


@pytest.fixture(scope="module", params=FAMILIES)
def tiny(request, tmp_path_factory):
    return save_random_model(tmp_path_factory.mktemp(request.param), request.param)


def one_document(data, model, text):
    data.mkdir(exist_ok=True)
    (data / "text").write_text(text)
    datagen(data, f"--tokenizer={model}", f"--train_text={data}/text", f"--dev_text={data}/text")
    return stored(data)


@torch.no_grad()
def check_loss(folder, data, length, tolerance):
    model, tokenizer = load(folder)
    stream = one_document(data, folder, PROSE[:900])
    assert stream == [*tokenizer.encode(PROSE[:900]), tokenizer.eos_token_id]
    ours = evaluation(
        f"--pretrained={folder}",
        PROBLEM,
        f"--data_dir={data}",
        f"--hparams=sequence_length={length}",
    )
    assert ours["count"] == len(stream) - 1
    assert ours["loss"] == pytest.approx(loss_of(model, stream, length).item(), abs=tolerance)
    return model, tokenizer


def check_greedy_text(folder, model, tokenizer, tmp_path):
    prompts = write_jsonl(tmp_path / "prompts", [{"prompt": prompt} for prompt in PROMPTS])
    flags = [
        f"--pretrained={folder}",
        f"--decode_from_file={prompts}",
        "--decode_hparams=extra_length=16",
    ]
    for prompt, line in zip(
        PROMPTS, ringtrain("decode", *flags).stdout.split("\n")[:-1], strict=True
    ):
        # For SmolLM2, transformers 5 leaves out the step of tokenizer.json that splits digits.
        ids = torch.tensor(
            [tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").encode(prompt).ids]
        )
        new = model.generate(ids, max_new_tokens=16, do_sample=False)[0, ids.shape[1] :].tolist()
        expected = tokenizer.decode(new[:-1] if new[-1] == tokenizer.eos_token_id else new)
        assert json.loads(line)["completion"] == expected


def weights_in(folder):
    files = sorted(folder.glob("model*.safetensors"))
    return {name: one for file in files for name, one in safetensors.torch.load_file(file).items()}


@pytest.mark.parametrize(
    "name", ["distilbert/distilgpt2", "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"]
)
def test_a_published_model_gives_the_same_loss_and_greedy_text(published, tmp_path, name):
    folder = published(name)
    check_greedy_text(folder, *check_loss(folder, tmp_path, 1024, 1e-4), tmp_path)


def test_a_random_model_gives_the_same_loss_and_greedy_text(tiny, tmp_path):
    check_greedy_text(tiny, *check_loss(tiny, tmp_path, 100, 2e-5), tmp_path)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gpt2", {"activation_function": "gelu", "n_inner": 40, "tie_word_embeddings": False}),
        ("gpt2", {"dtype": torch.float16, "activation_function": "relu", "shard": "20KB"}),
        (
            "llama3",
            {"dtype": torch.bfloat16, "attention_bias": True, "mlp_bias": True, "shard": "20KB"},
        ),
        ("qwen2", {"num_key_value_heads": 6, "rms_norm_eps": 0.1}),
    ],
)
def test_options_types_and_shards_load_and_export_unchanged(tmp_path, family, options):
    source = save_random_model(tmp_path / "source", family, **options)
    check_loss(source, tmp_path, 100, 2e-5)
    ringtrain(
        "export",
        f"--pretrained={source}",
        f"--export_dir={tmp_path}/export",
        "--max_shard_bytes=50000",
    )
    before, after = weights_in(source), weights_in(tmp_path / "export")
    assert before.keys() == after.keys()
    assert all(torch.equal(before[name].float(), after[name]) for name in before)
    stream = stored(tmp_path)
    assert loss_of(load(source)[0], stream, 100) == loss_of(
        load(tmp_path / "export")[0], stream, 100
    )


def test_a_run_that_changes_nothing_exports_the_same_bf16_weights(tmp_path):
    source = save_random_model(tmp_path / "source", "llama3", torch.bfloat16)
    one_document(tmp_path, source, PROSE[:300])
    fine_tuning(tmp_path / "run", tmp_path, source).train(hparams="learning_rate_constant=0")
    ringtrain(
        "export", f"--output_dir={tmp_path}/run", f"--export_dir={tmp_path}/export", "--dtype=bf16"
    )
    before, after = weights_in(source), weights_in(tmp_path / "export")
    assert before.keys() == after.keys()
    assert all(
        after[name].dtype == torch.bfloat16 and torch.equal(before[name], after[name])
        for name in before
    )


def adamw_losses(model, loss):
    trained = [one for one in model.parameters() if one.requires_grad]
    groups = [
        {"params": [one for one in trained if one.ndim > 1], "weight_decay": 0.1},
        {"params": [one for one in trained if one.ndim == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=0.003)
    losses = []
    for _ in range(10):
        optimizer.zero_grad()
        value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        losses.append(value.item())
    assert losses[-1] < losses[0] - 0.3
    return losses


def test_ten_adamw_steps_follow_pytorch(tiny, tmp_path):
    stream = one_document(tmp_path, tiny, PROSE[:200])
    run = fine_tuning(tmp_path / "run", tmp_path, tiny)
    run.train("--train_steps=10", hparams=ADAMW)
    model = load(tiny)[0]
    assert run.losses() == pytest.approx(
        adamw_losses(model, lambda: loss_of(model, stream, 200)), abs=1e-4
    )
    ringtrain("export", f"--output_dir={run.folder}", f"--export_dir={tmp_path}/export")
    exported = load(tmp_path / "export")[0]
    assert loss_of(exported, stream, 200).item() == pytest.approx(run.losses("eval")[-1], abs=2e-5)


@pytest.mark.parametrize("targets", ["all", "attention"])
def test_ten_lora_steps_follow_peft_and_both_exports_give_their_loss(tiny, tmp_path, targets):
    stream = one_document(tmp_path, tiny, PROSE[:200])
    lora = f"{ADAMW},lora_rank=4,lora_alpha=12,lora_targets={targets}"

    def with_adapter_of(run):
        adapter = run.folder / "adapter"
        ringtrain("export", f"--output_dir={run.folder}", f"--export_dir={adapter}", "--adapter")
        return peft.PeftModel.from_pretrained(load(tiny)[0], adapter, is_trainable=True)

    # A run that learns nothing hands PEFT the same initial adapters.
    start, run = (fine_tuning(tmp_path / name, tmp_path, tiny) for name in ("start", "run"))
    start.train("--train_steps=1", hparams=f"{lora},learning_rate_constant=0")
    run.train("--train_steps=10", hparams=lora)
    model = with_adapter_of(start)
    trained = json.loads((run.folder / "run.json").read_text())["trained_parameters"]
    assert model.get_nb_trainable_parameters()[0] == trained
    assert run.losses() == pytest.approx(
        adamw_losses(model, lambda: loss_of(model, stream, 200)), abs=1e-4
    )

    ringtrain("export", f"--output_dir={run.folder}", f"--export_dir={tmp_path}/merged")
    for exported in with_adapter_of(run), load(tmp_path / "merged")[0]:
        assert loss_of(exported, stream, 200).item() == pytest.approx(
            run.losses("eval")[-1], abs=2e-5
        )


def test_only_the_answers_are_trained_on(tiny, tmp_path):
    pairs = [
        {"prompt": f"What is {n} + {n}?\n", "completion": "It is " * n + str(2 * n)}
        for n in range(1, 5)
    ]
    raw = write_jsonl(tmp_path / "pairs.jsonl", pairs)
    datagen(tmp_path, f"--tokenizer={tiny}", f"--train_text={raw}", f"--dev_text={raw}")
    model, tokenizer = load(tiny)
    batch = []
    for pair, (tokens, _) in zip(pairs, conversations(tmp_path), strict=True):
        prompt = tokenizer.encode(pair["prompt"])
        assert tokens == [
            *tokenizer.encode(pair["prompt"] + pair["completion"]),
            tokenizer.eos_token_id,
        ]
        batch.append(
            (torch.tensor([tokens]), torch.tensor([[-100] * len(prompt) + tokens[len(prompt) :]]))
        )
    count = sum((labels >= 0).sum() for _, labels in batch)

    def loss():
        return (
            sum(model(ids, labels=labels).loss * (labels >= 0).sum() for ids, labels in batch)
            / count
        )

    run = fine_tuning(tmp_path / "run", tmp_path, tiny)
    run.train("--train_steps=10", hparams=f"{ADAMW},global_batch_size=400", ranks=2)
    assert run.losses() == pytest.approx(adamw_losses(model, loss), abs=1e-4)


@torch.no_grad()
def test_without_attention_across_borders_each_document_stands_alone(tiny, tmp_path):
    texts = [PROSE[:40], "x", PROSE[100:180]]
    raw = write_jsonl(tmp_path / "texts.jsonl", [{"text": text} for text in texts])
    datagen(tmp_path, f"--tokenizer={tiny}", f"--train_text={raw}", f"--dev_text={raw}")
    model, tokenizer = load(tiny)
    documents = [[*tokenizer.encode(text), tokenizer.eos_token_id] for text in texts]
    # A document's last position predicts the next document's first token.
    parts = [one + after[:1] for one, after in zip(documents, [*documents[1:], []], strict=True)]
    apart = sum(loss_of(model, part, 200) * (len(part) - 1) for part in parts) / (
        len(stored(tmp_path)) - 1
    )
    flags = [f"--pretrained={tiny}", f"--data_dir={tmp_path}"]
    assert evaluation(*flags, "--hparams=attend_across_documents=false")["loss"] == pytest.approx(
        apart.item(), abs=2e-5
    )
    assert evaluation(*flags)["loss"] != pytest.approx(apart.item(), abs=1e-3)


def test_a_chat_gets_the_answer_that_transformers_gives(published):
    folder = published("HuggingFaceTB/SmolLM2-135M-Instruct")
    model, tokenizer = load(folder)
    question = "What is the capital of France?"
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
    )
    new = model.generate(**inputs, max_new_tokens=24, do_sample=False)[
        0, inputs.input_ids.shape[1] :
    ]
    flags = [
        f"--pretrained={folder}",
        "--chat",
        f"--prompt={question}",
        "--decode_hparams=extra_length=24",
    ]
    assert (
        ringtrain("decode", *flags).stdout == tokenizer.decode(new, skip_special_tokens=True) + "\n"
    )
