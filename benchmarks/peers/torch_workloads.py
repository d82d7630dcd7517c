"""Each benchmark workload's model and random batches, as in `ringtrain bench train`."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_buckets import bucketed_batches
from torch_language_models import NAMES as LANGUAGE_MODELS
from torch_language_models import LanguageModel
from torch_models import PADDING, MnistCnn, Transformer

IMAGES_PER_RANK = 64
SENTENCES_PER_RANK = SENTENCE_LENGTH = 32
FIRST_WORD = 2
TRANSFORMERS = {  # vocabulary, layers, width, feed-forward width, heads
    "transformer_small": (8192, 2, 256, 1024, 4),
    "transformer_base": (32768, 6, 512, 2048, 8),
    "transformer_base_ragged": (32768, 6, 512, 2048, 8),
}
TINY_TRANSFORMER = (50, 1, 32, 48, 2)
NAMES = ["mnist_cnn", *TRANSFORMERS, *LANGUAGE_MODELS]


class Batch(NamedTuple):
    inputs: Tensor
    targets: Tensor
    items: int  # Images, or target tokens without the padding


@dataclass
class Workload:
    model: nn.Module
    batches: Iterator[Batch]
    # For ragged text: the batches that repeat. Only all of them together have the right lengths.
    cycle: list[Batch] = field(default_factory=list)

    def warmup_batches(self, steps: int) -> Iterator[Batch]:
        """`steps` batches of each shape."""
        if not self.cycle:
            return itertools.islice(self.batches, steps)
        shapes = {batch.targets.shape: batch for batch in self.cycle}
        return iter(list(shapes.values()) * steps)

    def whole_steps(self, steps: int) -> int:
        """`steps`, rounded up to whole cycles."""
        period = len(self.cycle) or 1
        return math.ceil(steps / period) * period

    def padding_share(self) -> float:
        padded = sum(batch.targets.numel() for batch in self.cycle)
        return 1 - sum(batch.items for batch in self.cycle) / padded if padded else 0.0


def mnist_batches(device: torch.device) -> Iterator[Batch]:
    """The images' content does not change a step's time."""
    images = torch.randint(256, (8192, 28, 28, 1), dtype=torch.uint8, device=device)
    labels = torch.randint(10, (len(images),), device=device)
    while True:
        for picked in torch.randperm(len(labels), device=device).split(IMAGES_PER_RANK)[:-1]:
            yield Batch((images[picked] / 255).permute(0, 3, 1, 2), labels[picked], len(picked))


def token_batches(vocab: int, rows: int, length: int, device: torch.device) -> Iterator[Batch]:
    while True:
        ids = torch.randint(FIRST_WORD, vocab, (2, rows, length), device=device)
        yield Batch(ids[0], ids[1], rows * length)


def padded_batch(vocab: int, width: int, lengths: list[int], device: torch.device) -> Batch:
    """The ids follow Zipf's law, and an input is as long as its target."""
    zipf = 1 / torch.arange(1, vocab - FIRST_WORD + 1)
    is_padding = torch.arange(width) >= torch.tensor(lengths)[:, None]

    def side() -> Tensor:
        ids = FIRST_WORD + torch.multinomial(zipf, is_padding.numel(), replacement=True)
        return ids.view_as(is_padding).masked_fill(is_padding, PADDING).to(device)

    return Batch(side(), side(), sum(lengths))


def build(name: str, device: torch.device, tokens: int, small: bool) -> Workload:
    """`tokens` is the batch size of ragged text. `small` is as in gpu_check."""
    if name == "mnist_cnn":
        model = MnistCnn().to(device, memory_format=torch.channels_last)
        return Workload(model, mnist_batches(device))
    if name in LANGUAGE_MODELS:
        language_model = LanguageModel(name, small).to(device)
        rows, length = (6, 5) if small else (16 if device.type == "cuda" else 1, 1024)
        return Workload(
            language_model, token_batches(language_model.vocabulary, rows, length, device)
        )
    shape = TINY_TRANSFORMER if small else TRANSFORMERS[name]
    vocab = shape[0]
    ragged = name.endswith("_ragged")
    transformer = Transformer(*shape, padded=ragged)
    for block in (*transformer.encoder, *transformer.decoder):
        block.attend_self.merge_projections()
    transformer.to(device)
    if not ragged:
        rows, length = (6, 5) if small else (SENTENCES_PER_RANK, SENTENCE_LENGTH)
        return Workload(transformer, token_batches(vocab, rows, length, device))
    sizes = (math.ceil(tokens / 128), 5, 16) if small else (tokens, 30, 256)
    cycle = [padded_batch(vocab, *batch, device) for batch in bucketed_batches(*sizes)]
    random.Random(0).shuffle(cycle)  # Alike on every rank, so that none waits for a wider batch.
    return Workload(transformer, itertools.cycle(cycle), cycle)
