"""Keeps a training step's memory in the process."""

import ctypes
import os

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_USERS_SETTINGS = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES")


def keep_freed_memory() -> None:
    """PyTorch frees its CPU tensors after each step, and glibc returns them to the kernel.

    The page faults that follow can take most of a short step, and every rank waits for the slowest.
    """
    if any(name in os.environ for name in _USERS_SETTINGS):
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_TRIM_THRESHOLD, 256 << 20)
    # That call stops glibc from raising this threshold by itself, so set it to where it would end.
    mallopt(_M_MMAP_THRESHOLD, 32 << 20)
