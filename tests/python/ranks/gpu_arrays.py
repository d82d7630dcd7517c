"""Run by every rank: collectives on GPU arrays that offer only DLPack.

The argument is ringtrain's CUDA plugin, or the emulated one. It serves only to load CUDA and NCCL,
as a framework would. The host never waits between writing an array, the collective and reading the
result, so a missing wait between two streams gives wrong values.
"""

import ctypes
import sys
from ctypes import byref, c_size_t, c_void_p

import numpy as np

import ringtrain
from ringtrain import _arrays, _job
from ringtrain._library import Kind

library = ctypes.CDLL(sys.argv[1])
world = ringtrain.init()
rank, size, device = world.rank, world.size, world.local_rank
ranks = range(size)
TO_DEVICE, TO_HOST, CUDA = 1, 2, 2


def cuda(name, *arguments):
    assert getattr(library, f"cuda{name}")(*arguments) == 0, name


def new_stream():
    handle = c_void_p()
    cuda("StreamCreateWithPriority", byref(handle), 1, 0)
    return handle


cuda("SetDevice", device)
STREAM = new_stream()
on_stream = {"stream": STREAM.value}


class GpuArray:
    def __init__(self, values):
        self._bytes = c_size_t(values.nbytes)
        self._pinned, self._memory = c_void_p(), c_void_p()
        cuda("MallocHost", byref(self._pinned), c_size_t(values.nbytes + 1))
        cuda("Malloc", byref(self._memory), c_size_t(values.nbytes + 1))
        self._like = values.copy()
        ctypes.memmove(self._pinned, values.ctypes.data, values.nbytes)
        cuda("MemcpyAsync", self._memory, self._pinned, self._bytes, TO_DEVICE, STREAM)

    def read(self, stream=STREAM):
        cuda("MemcpyAsync", self._pinned, self._memory, self._bytes, TO_HOST, stream)
        cuda("StreamSynchronize", stream)
        ctypes.memmove(self._like.ctypes.data, self._pinned, self._like.nbytes)
        return self._like

    def __dlpack_device__(self):
        return CUDA, device

    def __dlpack__(self, stream):
        """NumPy's capsule describes the shape and the type. Only the place differs."""
        assert stream == STREAM.value
        capsule = self._like.__dlpack__()
        tensor = _arrays._DLTensor.from_address(_arrays._capsule_pointer(capsule, b"dltensor"))
        tensor.data, tensor.device_type, tensor.device_id = self._memory.value, CUDA, device
        return capsule


def of(owner, *shape, dtype="f4"):
    return np.random.default_rng(owner).integers(0, 9, shape).astype(dtype)


def total(*shape):
    return sum(of(owner, *shape) for owner in ranks)


def equal(array, expected, stream=STREAM):
    np.testing.assert_array_equal(array.read(stream), expected, strict=True)


for dtype in ["f2", "f4", "f8", "i1", "u1", "i4", "i8"]:
    for op, function in {"sum": np.add, "min": np.minimum, "max": np.maximum}.items():
        terms = [of(owner, 1001, dtype=dtype) for owner in ranks]
        found = world.allreduce(GpuArray(terms[rank]), op, **on_stream)
        equal(found, function.reduce(terms, dtype=dtype))
found = world.allreduce(GpuArray(size * of(rank, 5, dtype="i4")), "average", **on_stream)
equal(found, total(5).astype("i4"))
equal(world.broadcast(GpuArray(of(rank, 7)), size - 1, **on_stream), of(size - 1, 7))

found = world.allgather(GpuArray(of(rank, 3)), out=GpuArray(of(9, size, 3)), **on_stream)
equal(found, np.stack([of(owner, 3) for owner in ranks]))
found = world.reducescatter(GpuArray(of(rank, size, 3)), out=GpuArray(of(9, 3)), **on_stream)
equal(found, total(size, 3)[rank])
found = world.alltoall(GpuArray(of(rank, size, 3)), out=GpuArray(of(9, size, 3)), **on_stream)
equal(found, np.stack([of(owner, size, 3)[rank] for owner in ranks]))

# Rank 0 must return from the call before the others have even made it.
values, other_stream = GpuArray(of(rank, 300_000)), new_stream()
if rank > 0:
    world.recv(np.ones(1), 0)
pending = world.allreduce_async(values, **on_stream)
pending.wait(other_stream.value)
for peer in ranks[1:] if rank == 0 else []:
    assert peer > 1 or not pending.done()
    world.send(np.ones(1), peer)
equal(values, total(300_000), other_stream)

if size > 1:
    # Every rank sends first, which needs both calls in one NCCL group.
    sent, received = GpuArray(of(rank, 300_000)), GpuArray(of(9, 300_000))
    sending = world.send_async(sent, (rank + 1) % size, **on_stream)
    world.recv(received, (rank - 1) % size, **on_stream)
    sending.wait()
    equal(received, of((rank - 1) % size, 300_000))

# The calls that ringtrain.horovod.torch makes: names in any order, unequal blocks, and a join.
named = _job.world(by_name=True)


def view(array):
    return _arrays.view(array, writable=True, **on_stream)


arrays = {name: GpuArray(of(rank, ord(name))) for name in "abc"[:: -1 if rank % 2 else 1]}
calls = [named.start(Kind.ALLREDUCE, name, view(arrays[name]), **on_stream) for name in arrays]
for call, name in zip(calls, arrays):
    call.wait()
    equal(arrays[name], total(ord(name)))

blocks = [of(owner, owner + 1) for owner in ranks]
found, counts = GpuArray(-np.concatenate(blocks)), [len(block) for block in blocks]
own = view(GpuArray(blocks[rank]))
named.start(Kind.ALLGATHER, "rows", view(found), own, output_counts=counts, **on_stream).wait()
equal(found, np.concatenate(blocks))

if rank == 0:
    found = GpuArray(of(rank, 1001))
    named.start(Kind.ALLREDUCE, "alone", view(found), **on_stream).wait()
    equal(found, of(rank, 1001))
named.start(Kind.JOIN, "join", _arrays.Array(0, (0,), "uint8", 1, device, None)).synchronize()
print("passed")
