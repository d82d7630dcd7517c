"""The two language-model workloads, as Hugging Face's transformers implements them."""

from __future__ import annotations

from torch import Tensor, nn

NAMES = ["gpt2_124m", "smollm2_135m"]


class LanguageModel(nn.Module):
    def __init__(self, name: str, small: bool) -> None:
        super().__init__()
        import transformers as hf  # The other workloads do not need it.

        if name == "gpt2_124m":
            config = hf.GPT2Config(attn_pdrop=0, embd_pdrop=0, resid_pdrop=0)
        else:
            config = hf.LlamaConfig(
                vocab_size=49152,
                hidden_size=576,
                intermediate_size=1536,
                num_hidden_layers=30,
                num_attention_heads=9,
                num_key_value_heads=3,
                tie_word_embeddings=True,
            )
        if small:
            config.update({"vocab_size": 50, "num_hidden_layers": 1})
        self.model = hf.AutoModelForCausalLM.from_config(config, attn_implementation="sdpa").train()
        self.vocabulary = config.vocab_size

    def forward(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.model(input_ids=inputs, labels=targets, use_cache=False).loss
