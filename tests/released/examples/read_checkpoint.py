#!/usr/bin/env python3
"""Lists the weights in a checkpoint: read_checkpoint.py run/checkpoint-938.h5"""

import json
import sys

import h5py


def describe(name: str, item: h5py.HLObject) -> None:
    if isinstance(item, h5py.Dataset):
        weights = item[()]
        print(f"{name} {weights.shape}: deviation {weights.std():.4f}")


with h5py.File(sys.argv[1], locking=False) as checkpoint:  # Lustre and NFS often have no locks.
    settings = json.loads(checkpoint["settings"][()].tobytes())
    print(f"{settings['model']} on {settings['problem']}, step {settings['step']}")
    checkpoint["parameters"].visititems(describe)
