"""Collectives on NumPy arrays, and on any array that has DLPack.

    world = ringtrain.init()
    world.allreduce(values)

ringtrain.torch is a backend for torch.distributed, and ringtrain.horovod.torch replaces Horovod.
"""

from ringtrain._communicator import Communicator, adopt, init, keep_alive
from ringtrain._engine import Pending
from ringtrain._library import version

__all__ = ["Communicator", "Pending", "adopt", "init", "keep_alive"]
__version__: str = version().decode()
