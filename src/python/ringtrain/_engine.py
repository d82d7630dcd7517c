"""The C++ engine, and the calls that are in flight in it."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import os
import threading
from typing import TYPE_CHECKING

from ringtrain import _library
from ringtrain._arrays import Array
from ringtrain._library import HOST, Goal

if TYPE_CHECKING:
    from ringtrain._group import Group

# A wait returns to Python this often, so that signal handlers run.
_SIGNAL_SECONDS = 0.1


class ShutDownError(RuntimeError):
    pass


class Engine:
    def __init__(self) -> None:
        self._handle = ctypes.c_void_p()
        _library.start(self._handle)
        self.process = os.getpid()
        self.groups: list[Group] = []
        self._in_flight: collections.deque[Pending] = collections.deque()

    @property
    def handle(self) -> ctypes.c_void_p:
        if not self._handle:
            raise ShutDownError("ringtrain has shut down, because the program is exiting.")
        if os.getpid() != self.process:
            raise RuntimeError(
                "A forked process, such as a data loader's worker, cannot take part in collectives."
            )
        return self._handle

    def hold(self, pending: Pending) -> None:
        """Keeps a call's arrays until it is done, even if the program drops it."""
        # Checking two for each new one keeps the queue short at a constant cost.
        for _ in range(min(2, len(self._in_flight))):
            with contextlib.suppress(IndexError):  # Another thread has taken the last.
                if (oldest := self._in_flight.popleft()).needs_arrays():
                    self._in_flight.append(oldest)
        self._in_flight.append(pending)

    def stop(self) -> None:
        handle, self._handle = self.handle, ctypes.c_void_p()
        self.groups.clear()
        _library.stop(handle)


class Pending:
    """A call in flight. Do not touch its arrays until wait() returns or done() is true."""

    def __init__(
        self,
        engine: Engine,
        request: ctypes.c_void_p,
        arrays: tuple[Array, ...],
        stream: int,
        warning: threading.Timer | None,
    ) -> None:
        self._engine = engine
        self._request = request
        self._release = _library.release  # The module may be gone when __del__ runs.
        self._arrays = arrays
        self._on_gpu = arrays[0].device != HOST
        self._stream = stream
        self._warning = warning

    def __del__(self) -> None:
        if os is not None and os.getpid() == self._engine.process:
            self._release(self._request)

    def done(self) -> bool:
        """Returns at once. On a GPU, it is true when the GPU has finished."""
        return self.reaches(Goal.DONE, 0)

    def wait(self, stream: int | None = None) -> None:
        """For GPU arrays the host does not wait. Instead `stream`, or the call's own, does."""
        self._block(Goal.QUEUED)
        if self._on_gpu:
            _library.delay_stream(self._request, self._stream if stream is None else stream)
        # The framework reuses freed GPU memory in the order of the stream that allocated it.
        if not self._on_gpu or stream in (None, self._stream):
            self._arrays = ()

    def synchronize(self) -> None:
        """Makes the host wait, also for a GPU."""
        self._block(Goal.DONE)
        self._arrays = ()

    @property
    def source(self) -> int:
        """The rank that sent the message, once a receive is done."""
        return int(_library.result(self._request))

    def reaches(self, goal: Goal, seconds: float) -> bool:
        """Internal."""
        reached = bool(_library.wait(self._engine.handle, self._request, goal, seconds))
        if reached and self._warning:
            self._warning.cancel()
        return reached

    def needs_arrays(self) -> bool:
        """Internal."""
        return bool(self._arrays) and not _library.is_done(self._request)

    def _block(self, goal: Goal) -> None:
        while not self.reaches(goal, _SIGNAL_SECONDS):
            pass
