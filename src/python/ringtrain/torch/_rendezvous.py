"""Lets init_process_group() take the rank and the size from MPI."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator
from typing import Any, NoReturn
from urllib.parse import parse_qs, urlparse

import torch.distributed as dist

from ringtrain import _job


class _AbsentStore(dist.Store):
    """Our backend needs no store. Another backend gets an error here, instead of a hang."""

    def set(self, key: str, value: bytes) -> None:
        pass

    def get(self, *arguments: object) -> NoReturn:
        raise RuntimeError(
            "This job has no MASTER_ADDR, which only the backend 'ringtrain' can do without. "
            "To use another backend or a store, start the job with `ringtrain exec`, or set "
            "MASTER_ADDR, MASTER_PORT, RANK and WORLD_SIZE."
        )

    add = check = compare_set = wait = get


# PyTorch holds only the C++ half of a store.
_STORE = _AbsentStore()


def make_master_address_optional() -> None:
    handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
    through_master = handlers["env"]

    def rendezvous(url: str, **options: Any) -> Iterator[tuple[dist.Store, int, int]]:
        # The handler is not told the backend. So a job that PyTorch can connect stays as it is.
        given = {*os.environ, *(key.upper() for key in parse_qs(urlparse(url).query))}
        if {"MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE"} <= given:
            return through_master(url, **options)  # type: ignore[no-any-return]
        world = _job.world()
        return iter([(_STORE, world.rank, world.size)])

    handlers["env"] = rendezvous


def set_rank_variables() -> None:
    """Scripts that were written for torchrun read these."""
    world = _job.world()
    if "MASTER_ADDR" not in os.environ:  # Otherwise they would change the next rendezvous.
        os.environ.setdefault("RANK", str(world.rank))
        os.environ.setdefault("WORLD_SIZE", str(world.size))
    os.environ.setdefault("LOCAL_RANK", str(world.local_rank))
    os.environ.setdefault("LOCAL_WORLD_SIZE", str(world.local_size))
