"""Importing this module registers the torch.distributed backend "ringtrain"."""

import torch.distributed as dist

from ringtrain.torch._process_group import BACKEND, ProcessGroup, create
from ringtrain.torch._rendezvous import make_master_address_optional

__all__ = ["ProcessGroup"]

dist.Backend.register_backend(BACKEND, create, extended_api=True, devices=["cpu", "cuda"])
make_master_address_optional()
