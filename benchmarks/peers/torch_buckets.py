"""Length buckets for the ragged workload, as a PyTorch user needs them to reuse CUDA graphs."""

from __future__ import annotations

import bisect
import math
from statistics import NormalDist

LOG_DEVIATION = 0.6
# Multiples of 8, because PyTorch's attention kernels need that of a padding mask.
BUCKET_WIDTHS = (16, 24, 32, 40, 48, 56, 64, 80, 96, 128, 256)
BATCHES_PER_CYCLE = 32


def sentence_lengths(count: int, mean: float, max_length: int) -> list[int]:
    """Evenly spaced quantiles of the log-normal distribution, so no lucky draw helps or harms."""
    logarithm = NormalDist(math.log(mean) - LOG_DEVIATION**2 / 2, LOG_DEVIATION)
    lengths = (round(math.exp(logarithm.inv_cdf((i + 0.5) / count))) for i in range(count))
    return [min(max(length, 1), max_length) for length in lengths]


def bucketed_batches(tokens: int, mean: float, max_length: int) -> list[tuple[int, list[int]]]:
    """One cycle of batches, each as its padded width and its sentences' lengths.

    A batch has about `tokens` real tokens, and all batches of a bucket have the same shape.
    """
    buckets: dict[int, list[int]] = {}
    for length in sentence_lengths(math.ceil(BATCHES_PER_CYCLE * tokens / mean), mean, max_length):
        width = BUCKET_WIDTHS[bisect.bisect_left(BUCKET_WIDTHS, length)]
        buckets.setdefault(width, []).append(length)
    batches = []
    for width, lengths in buckets.items():
        count = min(max(round(sum(lengths) / tokens), 1), len(lengths))
        rows = len(lengths) // count
        batches += [(width, lengths[first::count][:rows]) for first in range(count)]
    return batches
