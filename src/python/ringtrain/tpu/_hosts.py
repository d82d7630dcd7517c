"""Finds the devices, and keeps the hosts of a TPU in step."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import signal
import socket
from typing import Any

import jax
import jaxlib
import numpy as np
from jax._src import distributed
from jax.experimental import multihost_utils

from ringtrain.tpu._channel import Message

_MIN_JAX = (0, 6, 2)
_COORDINATOR_PORT = 8476
_USE_CPU = "To try the run on the CPU, set JAX_PLATFORMS=cpu."


class RefusalError(Exception):
    """The machine or its settings cannot run the job, and the user can fix that."""


def _rendezvous_on_tpu() -> None:
    """JAX learns of the hosts from Google's variables or metadata, and raises if there are none."""
    with contextlib.suppress(ValueError):
        jax.distributed.initialize()


def _rendezvous_on_cpu() -> None:
    """Takes the variables that a TPU has under GKE."""
    names = os.environ.get("TPU_WORKER_HOSTNAMES", "").split(",")
    if len(names) == 1:
        return
    number = os.environ.get("TPU_WORKER_ID", "")
    if number not in map(str, range(len(names))):
        raise RefusalError(
            f"TPU_WORKER_HOSTNAMES names {len(names)} hosts, but TPU_WORKER_ID is {number!r}. "
            f"Set it to this host's place in that list, from 0 to {len(names) - 1}."
        )
    jax.distributed.initialize(
        os.environ.get("JAX_COORDINATOR_ADDRESS") or f"{names[0]}:{_COORDINATOR_PORT}",
        num_processes=len(names),
        process_id=int(number),
        cluster_detection_method="deactivate",
    )


def _open_devices() -> None:
    if jax.__version_info__ < _MIN_JAX:
        wanted = ".".join(map(str, _MIN_JAX))
        raise RefusalError(f"--use_tpu needs JAX {wanted} or later, not {jax.__version__}.")
    wants_cpu = os.environ.get("JAX_PLATFORMS") == "cpu"
    if not (wants_cpu or importlib.util.find_spec("libtpu") or "TPU_LIBRARY_PATH" in os.environ):
        raise RefusalError(
            "--use_tpu finds no TPU, because libtpu is not installed. On a TPU VM, install it "
            f"with: pip install 'jax[tpu]'\n{_USE_CPU}"
        )
    if wants_cpu:
        _rendezvous_on_cpu()
    else:
        _rendezvous_on_tpu()
    try:
        # Asking by name raises the reason, where JAX would otherwise fall back to the CPU.
        jax.devices("cpu" if wants_cpu else "tpu")
    except RuntimeError as error:
        raise RefusalError(f"--use_tpu finds no TPU: {error}\n{_USE_CPU}") from None


def _pending_signal() -> int:
    """The trainer blocks the stop signals in this process, so one that arrives stays pending."""
    heeded = (one for one in signal.sigpending() if signal.getsignal(one) != signal.SIG_IGN)
    return max(heeded, default=0)


def _gather(values: np.ndarray) -> np.ndarray:
    """One row for each host, in the order of JAX's process indices."""
    return multihost_utils.process_allgather(values) if jax.process_count() > 1 else values[None]


class Hosts:
    """All hosts construct this together."""

    def __init__(self) -> None:
        _open_devices()
        # Process indices follow the TPU's topology, but the rendezvous has Google's worker numbers.
        numbers = _gather(np.array([distributed.global_state.process_id], np.int32))
        self._first = int(numbers.argmin())
        self.is_first = jax.process_index() == self._first
        names = _gather(np.frombuffer(socket.gethostname().encode().ljust(256), np.uint8))
        self._names = [name.tobytes().decode().strip() for name in names]
        self.stop_signal = 0

    def describe(self) -> dict[str, Any]:
        devices = jax.devices()
        return {
            "platform": jax.default_backend(),
            "devices": [device.device_kind for device in devices],
            "hosts": [self._names[device.process_index] for device in devices],
            "host_count": len(self._names),
            "first_host": self._names[self._first],
            "is_first_host": self.is_first,
            "versions": {"jax": jax.__version__, "jaxlib": jaxlib.__version__},
        }

    def relay(self, command: Message | None) -> Message:
        """Gives every host the first host's command, and learns of a stop signal on any."""
        self.stop_signal = _pending_signal()
        if command is not None and len(self._names) == 1:
            return command
        encoded = command.encode() if command else b""
        # Each size is compiled, so whole pages keep the size the same from step to step.
        page_words = 1024
        own = np.array([-(-len(encoded) // (4 * page_words)), self.stop_signal], np.int32)
        pages, self.stop_signal = _gather(own).max(axis=0).tolist()
        words = np.frombuffer(encoded.ljust(4 * page_words * pages), np.int32)
        words = multihost_utils.broadcast_one_to_all(words, is_source=self.is_first)
        return Message.decode(words.tobytes())

    def leave(self) -> None:
        """Vertex AI ends the whole job when the first host exits, so no host may be behind."""
        _gather(np.zeros(1, np.int32))
        jax.distributed.shutdown()
