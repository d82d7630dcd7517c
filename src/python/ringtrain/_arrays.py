"""Finds the memory of an array without copying it."""

from __future__ import annotations

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any, NamedTuple

import numpy as np

from ringtrain._library import HOST


class Array(NamedTuple):
    """A contiguous array. Its memory is valid while `owner` lives."""

    address: int
    shape: tuple[int, ...]
    dtype: str
    itemsize: int
    device: int
    owner: object

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("version", c_int32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _DLTensor),
    )


_TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6
_HOST_MEMORY = (1, 3)  # Ordinary and pinned
_CUDA_MEMORY = (2, 13)  # Ordinary and managed
_READ_ONLY, _COPIED = 1, 2
_LEGACY_DEFAULT_STREAM = 1

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def view(values: Any, *, writable: bool, stream: int = 0) -> Array:
    """A GPU array's framework makes `stream` wait for its own work on the array."""
    if isinstance(values, np.ndarray):
        array, contiguous, read_only = _view_numpy(values)
    elif hasattr(values, "__dlpack__"):
        array, contiguous, read_only = _view_dlpack(values, stream)
    else:
        raise TypeError(
            "A collective takes a NumPy array or an array with DLPack, not "
            f"{type(values).__name__}. Convert it with numpy.array()."
        )
    if not contiguous:
        raise ValueError(
            "The array is not contiguous in row-major order. Pass a copy, such as the result of "
            "numpy.ascontiguousarray()."
        )
    if writable and read_only:
        raise ValueError("The array is read-only, but this call writes to it. Pass a copy.")
    return array


def _view_numpy(values: np.ndarray) -> tuple[Array, bool, bool]:
    dtype, flags = values.dtype, values.flags
    if dtype.hasobject or not dtype.isnative or not flags.aligned:
        raise TypeError(
            f"An array of {dtype} must hold aligned numbers in this machine's byte order. "
            "Convert it with astype()."
        )
    array = Array(values.ctypes.data, values.shape, dtype.name, dtype.itemsize, HOST, values)
    return array, flags.c_contiguous, not flags.writeable


def _view_dlpack(values: Any, stream: int) -> tuple[Array, bool, bool]:
    memory, device = values.__dlpack_device__()
    if memory not in _HOST_MEMORY + _CUDA_MEMORY:
        raise ValueError(
            f"The array is on a device of DLPack's type {int(memory)}. Move it to the host or to "
            "an NVIDIA GPU."
        )
    options = {"stream": stream or _LEGACY_DEFAULT_STREAM} if memory in _CUDA_MEMORY else {}
    try:
        capsule = values.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # This is how a library from before DLPack 1.0 answers.
        capsule = values.__dlpack__(**options)

    # The capsule is not consumed, so it releases the array when it is dropped.
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        managed = _DLManagedTensorVersioned.from_address(address)
        tensor, read_only = managed.tensor, managed.flags & (_READ_ONLY | _COPIED) != 0
    else:
        tensor, read_only = _DLTensor.from_address(address), False

    bits = tensor.bits * tensor.lanes
    if bits % 8 != 0:
        raise TypeError(f"The array's elements have {bits} bits. View it as uint8.")
    kind = _TYPE_NAMES.get(tensor.code, f"DLPack's type {tensor.code} of ")
    shape = tuple(tensor.shape[: tensor.ndim])
    array = Array(
        (tensor.data or 0) + tensor.byte_offset,
        shape,
        "bool" if tensor.code == _BOOL else f"{kind}{bits}",
        bits // 8,
        device if memory in _CUDA_MEMORY else HOST,
        capsule,
    )
    contiguous = (
        not tensor.strides
        or array.elements == 0
        or all(
            size == 1 or tensor.strides[axis] == math.prod(shape[axis + 1 :])
            for axis, size in enumerate(shape)
        )
    )
    return array, contiguous, read_only
