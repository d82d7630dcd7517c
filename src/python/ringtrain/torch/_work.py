"""The handles and the futures that PyTorch waits on."""

from __future__ import annotations

import contextlib
import functools
import inspect
import queue
import threading
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist

from ringtrain._engine import ShutDownError
from ringtrain._library import Goal
from ringtrain._tensors import Operation

Class = TypeVar("Class")

# Before this release, C++ code that holds a Work does not keep its Python methods alive.
_KEEPS_PYTHON_WORK = torch.__version__ >= (2, 8)


def untraced(kind: type[Class]) -> type[Class]:
    """torch.compile must call these methods as it calls those of a C++ backend."""
    for name, method in list(vars(kind).items()):
        if inspect.isfunction(method) and not name.startswith("__"):
            setattr(kind, name, torch.compiler.disable(method))
    return kind


@untraced
class Work(dist.Work):
    def __init__(self, operation: Operation, result: list[torch.Tensor]) -> None:
        super().__init__()
        self._operation = operation
        self._result = result
        self._future: torch.futures.Future | None = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        if timeout and not self._operation.reaches(Goal.QUEUED, timeout.total_seconds()):
            raise RuntimeError(f"{self._operation.name} has not finished within {timeout}.")
        self._operation.wait()
        return True

    def is_completed(self) -> bool:
        return self._operation.reaches(Goal.DONE) and self.wait()

    def synchronize(self) -> None:
        self.wait()

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._result

    def get_future(self) -> torch.futures.Future:
        """DDP waits only on this, so a thread has to complete it."""
        if self._future is not None:
            return self._future
        gpu = self._operation.gpu
        self._future = future = torch.futures.Future(devices=None if gpu is None else [gpu])
        if gpu is not None:
            # A future on a GPU is complete at once, and holds an event. The event is recorded on a
            # stream of its own, so that the backward pass does not wait for the collective.
            with torch.cuda.stream(_future_stream(gpu)):
                self.complete_future()
        elif self._operation.reaches(Goal.DONE) or _completer().is_current():
            self.complete_future()
        else:
            _completer().add(self)
        return future

    def _source_rank(self) -> int:
        return self._operation.calls[0].source

    def for_cpp(self) -> dist.Work:
        """A Work that is safe to return from a method that PyTorch's C++ code may call."""
        if _KEEPS_PYTHON_WORK:
            return self
        return torch._C._distributed_c10d._create_work_from_future(self.get_future())

    def reaches(self, goal: Goal, seconds: float) -> bool:
        return self._operation.reaches(goal, seconds)

    def complete_future(self) -> None:
        assert self._future is not None
        try:
            self._operation.wait()
        except Exception as error:
            self._future.set_exception(error)
        else:
            self._future.set_result(self._result)


class _Completer:
    """The thread that completes futures on the host, and so runs their callbacks."""

    # How long the oldest call may keep the thread from looking at the others.
    _TURN_SECONDS = 0.005

    def __init__(self) -> None:
        self._new: queue.SimpleQueue[Work] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="ringtrain futures", daemon=True)
        self._thread.start()

    def is_current(self) -> bool:
        """A callback that waits for a further future would wait for its own thread."""
        return threading.current_thread() is self._thread

    def add(self, work: Work) -> None:
        self._new.put(work)

    def _run(self) -> None:
        waiting: list[Work] = []
        with contextlib.suppress(ShutDownError):
            while True:
                while not waiting or not self._new.empty():
                    waiting.append(self._new.get())
                waiting = self._complete_some(waiting)

    def _complete_some(self, waiting: list[Work]) -> list[Work]:
        if waiting[0].reaches(Goal.QUEUED_IN_BACKGROUND, self._TURN_SECONDS):
            waiting[0].complete_future()
            return waiting[1:]
        for work in waiting[1:]:
            if work.reaches(Goal.QUEUED_IN_BACKGROUND, 0):
                work.complete_future()
                waiting.remove(work)
        return waiting


@functools.cache
def _completer() -> _Completer:
    return _Completer()


@functools.cache
def _future_stream(gpu: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(gpu, priority=-1)
