"""The data type in which gradients travel."""

from __future__ import annotations

import torch


class Cast:
    def __init__(self, dtype: torch.dtype | None) -> None:
        self._dtype = dtype

    def compress(self, tensor: torch.Tensor) -> tuple[torch.Tensor, torch.dtype]:
        is_cast = self._dtype is not None and tensor.is_floating_point()
        return tensor.to(self._dtype) if is_cast else tensor, tensor.dtype

    def decompress(self, tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        return tensor.to(dtype)


class Compression:
    """Any other object with compress() and decompress() works too."""

    none = Cast(None)
    fp16 = Cast(torch.float16)
    bf16 = Cast(torch.bfloat16)
