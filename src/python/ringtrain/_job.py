"""This process's part in the job: how it connects, and how it ends."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import traceback
from types import TracebackType

from ringtrain import _library
from ringtrain._engine import Engine
from ringtrain._group import Group, connect
from ringtrain._library import Kind

_worlds: dict[bool, Group] = {}


@functools.cache
def engine() -> Engine:
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        _abort_for(error)
        previous(kind, error, trace)

    sys.excepthook = hook
    return Engine()


def world(*, by_name: bool = False) -> Group:
    """The group of all ranks. The first call for each kind of matching waits for all of them."""
    if by_name not in _worlds:
        if other := _worlds.get(not by_name):
            _worlds[by_name] = other.subgroup(range(other.size), by_name=by_name)
        else:
            _worlds[by_name] = connect(engine(), None, by_name=by_name)
    if (
        "TORCHELASTIC_RUN_ID" in os.environ
        and int(os.environ["WORLD_SIZE"]) > _worlds[by_name].size
    ):
        raise RuntimeError(
            "torchrun has started this process, so MPI cannot connect it to the others. Start the "
            "script with `mpirun -n N python3` or with srun instead."
        )
    return _worlds[by_name]


def _connected_groups() -> list[Group]:
    if engine.cache_info().currsize == 0 or engine().process != os.getpid():
        return []
    return [group for group in engine().groups if _library.is_connected(group.handle)]


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # It is closed or absent.
            stream.flush()  # type: ignore[union-attr]


def _abort_for(error: BaseException) -> None:
    """Ends all ranks with the traceback, unless there are no others."""
    if all(group.size == 1 for group in _connected_groups()):
        return
    _flush()
    lines = "".join(traceback.format_exception(type(error), error, error.__traceback__)).rstrip()
    message = f"raised an exception, so all ranks were ended.\n{lines}".replace("\0", "\\0")
    _library.abort(engine().handle, message.encode(errors="backslashreplace"), 1)


@atexit.register
def _finish() -> None:
    """A rank that is still in a collective learns at once that this one has ended."""
    groups = _connected_groups()
    if not groups:
        return
    # The program may have replaced sys.excepthook. Python then still records the exception here.
    if hasattr(sys, "last_traceback") and _was_uncaught(sys.last_traceback):
        _abort_for(sys.last_value)  # type: ignore[arg-type]
    _flush()
    for ending in [group.start(Kind.FINISH, "the end of the program") for group in groups]:
        ending.wait()
    engine().stop()


def _was_uncaught(trace: TracebackType | None) -> bool:
    """Test runners and prompts also record exceptions, but those have not left the first frame."""
    return trace is not None and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")
