"""The functions of src/python/binding.cpp."""

from __future__ import annotations

import ctypes
import enum
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

# These lists have the order of the C++ enums.
DTYPES = ("float32", "bfloat16", "float64", "int32", "int64", "uint8", "float16", "int8", "int16")
REDUCTIONS = ("sum", "average", "min", "max", "product")


class Kind(enum.IntEnum):
    ALLREDUCE = 0
    ADASUM = 1
    BROADCAST = 2
    ALLGATHER = 3
    REDUCE_SCATTER = 4
    ALLTOALL = 5
    BARRIER = 6
    SEND = 7
    RECEIVE = 8
    JOIN = 9
    FINISH = 10


class Goal(enum.IntEnum):
    DONE = 0
    QUEUED = 1
    QUEUED_IN_BACKGROUND = 2


ANY_RANK = -1
HOST = -1
_EXIT_BAD_INPUT = 2

try:
    _library = ctypes.CDLL(str(Path(__file__).with_name("libringtrain_python.so")))
except OSError as error:
    raise ImportError(
        f"ringtrain cannot load its library: {error}. Load the modules of the MPI and the compiler "
        "that it was built with, or install it again with pip."
    ) from None


def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, f"ringtrain_{name}")
    function.restype, function.argtypes = result, arguments
    return function


def _check(code: int) -> None:
    if code != 0:
        message = _last_error().decode(errors="replace")
        raise ValueError(message) if code == _EXIT_BAD_INPUT else RuntimeError(message)


_handle = c_void_p
_new_handle = POINTER(c_void_p)
_array = (c_void_p, c_int64, POINTER(c_int64))

_last_error = _function("last_error", c_char_p)
version = _function("version", c_char_p)
start = _function("start", _check, _new_handle)
stop = _function("stop", None, _handle)
connect = _function("connect", _check, _handle, POINTER(c_int), c_bool, _new_handle)
subgroup = _function(
    "subgroup", _check, _handle, _handle, POINTER(c_int), c_size_t, c_bool, _new_handle
)
rank = _function("rank", c_int, _handle)
size = _function("size", c_int, _handle)
nodes = _function("nodes", POINTER(c_int), _handle)
is_connected = _function("is_connected", c_bool, _handle)
set_stall_timeout = _function("set_stall_timeout", None, _handle, _handle, c_double, c_char_p)
keep_alive = _function("keep_alive", None, _handle)
abort = _function("abort", None, _handle, c_char_p, c_int)
submit = _function(
    "submit",
    _check,
    *(_handle, _handle, c_int, c_char_p, c_char_p, c_int),
    *(*_array, *_array),
    *(c_int, c_int, c_int64, c_int, c_void_p, c_bool, _new_handle),
)
is_done = _function("is_done", c_bool, _handle)
wait = _function("wait", c_bool, _handle, _handle, c_int, c_double)
delay_stream = _function("delay_stream", _check, _handle, c_void_p)
result = _function("result", c_int, _handle)
release = _function("release", None, _handle)
