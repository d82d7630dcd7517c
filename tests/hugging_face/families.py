"""Small tokenizers and random models of each family, made by Hugging Face's own libraries."""

import tokenizers
import torch
import transformers as hf
from tokenizers import normalizers, pre_tokenizers, processors

from support.programs import SOURCE

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = {
    "gpt2": ["<|endoftext|>"],
    "llama3": [
        "<|end_of_text|>",
        "<|begin_of_text|>",
        "<|start_header_id|>",
        "<|end_header_id|>",
        "<|eot_id|>",
    ],
    "qwen2": ["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
}
LLAMA3_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "{{ '<|start_header_id|>' + message['role'] + '<|end_header_id|>\\n\\n' }}"
    "{{ message['content'] | trim }}{{ '<|eot_id|>' }}{% endfor %}{% if add_generation_prompt %}"
    "{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}{% endif %}"
)
PROSE = (SOURCE / "docs" / "architecture.md").read_text()


def make_tokenizer(family, size=600):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=family == "llama3"))
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    steps = [pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=family == "gpt2")]
    if family != "gpt2":
        words = LLAMA3_WORDS if family == "llama3" else LLAMA3_WORDS.replace("{1,3}", "")
        steps.insert(0, pre_tokenizers.Split(tokenizers.Regex(words), "isolated"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    if family == "qwen2":
        tokenizer.normalizer = normalizers.NFC()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([PROSE], trainer)
    tokenizer.add_special_tokens(SPECIAL[family])
    tokenizer.add_tokens(["<tool>", "<tool> call"])
    options = {"eos_token": SPECIAL[family][0]}
    if family == "llama3":
        bos = SPECIAL[family][1]
        begin = processors.TemplateProcessing(
            f"{bos} $A", special_tokens=[(bos, tokenizer.token_to_id(bos))]
        )
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), begin])
        options |= {"bos_token": bos, "chat_template": LLAMA3_TEMPLATE}
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **options)


def make_config(family, tokenizer, **changes):
    # More rows than tokens, as Qwen2 has. The large weights make every detail matter to the loss.
    common = {
        "vocab_size": len(tokenizer) + 5,
        "eos_token_id": tokenizer.eos_token_id,
        "bos_token_id": tokenizer.bos_token_id,
        "initializer_range": 0.2,
    }
    if family == "gpt2":
        no_dropout = {"attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0}
        return hf.GPT2Config(
            n_embd=32, n_layer=2, n_head=4, n_positions=256, **common | no_dropout | changes
        )
    common |= {
        "hidden_size": 48,
        "intermediate_size": 56,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
    }
    if family == "qwen2":
        return hf.Qwen2Config(tie_word_embeddings=True, **common | changes)
    rope = {
        "rope_type": "llama3",
        "rope_theta": 500.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    }
    return hf.LlamaConfig(rope_parameters=rope, head_dim=16, **common | changes)


def save_random_model(folder, family, dtype=torch.float32, shard="1GB", **changes):
    torch.manual_seed(0)
    tokenizer = make_tokenizer(family)
    model = hf.AutoModelForCausalLM.from_config(make_config(family, tokenizer, **changes))
    with torch.no_grad():
        for vector in (one for one in model.parameters() if one.ndim == 1):
            vector += 0.2 * torch.randn_like(vector)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    tokenizer.save_pretrained(folder)
    return folder


def load(folder):
    """The model in fp32, and its tokenizer."""
    model, info = hf.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not any(info[kind] for kind in ("missing_keys", "mismatched_keys"))
    return model.eval(), hf.AutoTokenizer.from_pretrained(folder)


def loss_of(model, stream, length):
    """The mean over a stream that is cut into windows of `length` targets."""
    total = 0
    for first in range(0, len(stream) - 1, length):
        window = torch.tensor(stream[first : first + length + 1])
        logits = model(window[None, :-1]).logits[0]
        total += torch.nn.functional.cross_entropy(logits, window[1:], reduction="sum")
    return total / (len(stream) - 1)
