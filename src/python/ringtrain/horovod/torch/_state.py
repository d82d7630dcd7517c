"""Shares parameters, an optimizer's state and Python objects."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from ringtrain.horovod.torch._collectives import (
    allgather,
    broadcast_,
    broadcast_async_,
    synchronize,
)
from ringtrain.horovod.torch._ranks import ProcessSet, global_process_set, rank


def broadcast_parameters(
    params: Mapping[str, torch.Tensor] | Iterable[Any], root_rank: int
) -> None:
    """Takes a state_dict(), or tensors with or without their names."""
    items = params.items() if isinstance(params, Mapping) else params
    named = [item if isinstance(item, tuple) else (None, item) for item in items]
    for handle in [broadcast_async_(tensor, root_rank, name) for name, tensor in named]:
        synchronize(handle)


def broadcast_optimizer_state(
    optimizer: torch.optim.Optimizer, root_rank: int, model: torch.nn.Module | None = None
) -> None:
    """Copies the state and the hyperparameters. It does not need `model`."""
    saved = io.BytesIO()
    if rank() == root_rank:
        torch.save(optimizer.state_dict(), saved)
    data = _broadcast_bytes(saved.getvalue(), root_rank, "optimizer state", global_process_set)
    if rank() == root_rank:
        return
    groups = optimizer.param_groups
    optimizer.load_state_dict(torch.load(io.BytesIO(data), map_location="cpu", weights_only=False))
    # A scheduler may hold the optimizer from before it was wrapped, which shares these groups.
    for group, loaded in zip(groups, optimizer.param_groups):
        group.update(loaded)
    optimizer.param_groups = groups


def broadcast_object(
    obj: Any,
    root_rank: int = 0,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> Any:
    is_root = rank() == root_rank
    data = _broadcast_bytes(pickle.dumps(obj) if is_root else b"", root_rank, name, process_set)
    return obj if is_root else pickle.loads(data)


def allgather_object(obj: Any, name: str | None = None) -> list[Any]:
    stream = io.BytesIO(allgather(_as_tensor(pickle.dumps(obj)), name).numpy())
    return [pickle.load(stream) for _ in global_process_set.ranks]


def _as_tensor(data: bytes) -> torch.Tensor:
    return torch.from_numpy(np.frombuffer(bytearray(data), np.uint8))


def _broadcast_bytes(data: bytes, root_rank: int, name: str | None, ranks: ProcessSet) -> bytes:
    length = broadcast_(torch.tensor(len(data), device="cpu"), root_rank, name, ranks)
    values = _as_tensor(data or bytes(int(length)))
    return bytes(broadcast_(values, root_rank, name, ranks).numpy())
