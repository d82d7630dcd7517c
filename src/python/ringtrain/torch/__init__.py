"""Importing this module registers the torch.distributed backend "ringtrain"."""

from __future__ import annotations

import torch.distributed as dist

from ringtrain.torch._process_group import BACKEND, ProcessGroup, create
from ringtrain.torch._rendezvous import make_master_address_optional

__all__ = ["ProcessGroup", "register"]


def register() -> None:
    """PyTorch's newer releases call this themselves, if pip has installed the package."""
    if BACKEND not in dist.Backend.backend_list:
        dist.Backend.register_backend(BACKEND, create, extended_api=True, devices=["cpu", "cuda"])
        make_master_address_optional()


register()
