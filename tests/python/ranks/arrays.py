"""Run by every rank: the collectives on NumPy arrays, against NumPy's own results."""

import threading
import time

import numpy as np

import ringtrain

world = ringtrain.init()
rank, size = world.rank, world.size
REDUCE = {"sum": np.add, "min": np.minimum, "max": np.maximum, "product": np.multiply}


def values_of(owner, count, dtype):
    return np.random.default_rng(owner).integers(0, 6, count).astype(dtype)


def equal(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def refused(kind, text, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        message = str(error)
    else:
        raise AssertionError(f"not refused: {text}")
    assert text in message, message


# The counts cover the mailbox, one staged chunk, and more chunks than the staging area holds.
for dtype in ["?", "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]:
    for count in [0, 1, 5000, 700_001]:
        for op, function in REDUCE.items():
            terms = [values_of(owner, count, dtype) for owner in range(size)]
            equal(world.allreduce(terms[rank].copy(), op), function.reduce(terms, dtype=dtype))
equal(world.allreduce(np.array(rank + 1j), "average"), np.array((size - 1) / 2 + 1j))
equal(world.allreduce(np.array([2**32 - 1], "u4")), np.array([2**32 - size], "u4"))

# Every fp16 number, added to a shuffle of them, is rounded as NumPy rounds it.
halves = np.arange(2**16, dtype="u2").view("f2")
terms = [np.random.default_rng(owner).permutation(halves) for owner in range(2)]
terms += [np.zeros_like(halves)] * size
with np.errstate(all="ignore"):
    equal(world.allreduce(terms[rank].copy()), terms[0] + terms[1] if size > 1 else terms[0])

equal(world.broadcast(np.full(3, f"rank {rank}"), size - 1), np.full(3, f"rank {size - 1}"))
blocks = [values_of(owner, (3000 * owner, 2), "f4") for owner in range(size)]
equal(world.allgather(blocks[rank]), np.concatenate(blocks))
equal(world.allgather(np.array(rank), out=np.empty(size, int)), np.arange(size))

terms = [values_of(owner, (40_001, 3), "f8") for owner in range(size)]
own = terms[rank].copy()
equal(world.reducescatter(own, "average"), np.array_split(sum(terms) / size, size)[rank])
equal(own, terms[rank])

sent = np.repeat(100 * rank + np.arange(size), np.arange(size) + rank)
expected = np.repeat(100 * np.arange(size) + rank, np.arange(size) + rank)
equal(world.alltoall(sent, np.arange(size) + rank), expected)

half = world.split(None if rank == 1 else rank % 2)
if half is not None:
    equal(half.allgather(np.array([rank])), np.arange(0, size, 2))


class Foreign:
    """An array that offers nothing but DLPack."""

    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


values = np.ones((4, 5), "f4")
world.allreduce(Foreign(values[1:]))
equal(values, np.array([[1] * 5] + [[size] * 5] * 3, "f4"))

frozen = np.ones(3)
frozen.flags.writeable = False
refused(ValueError, "read-only", world.allreduce, frozen)
refused(ValueError, "not contiguous", world.allreduce, values.T)
refused(ValueError, "not contiguous", world.allreduce, Foreign(values[:, :2]))
refused(ValueError, "no reduction 'mean'", world.allreduce, values, "mean")
refused(ValueError, f"no rank {size}", world.broadcast, values, size)
refused(ValueError, "the output has 7 values", world.allgather, values, out=np.ones(7, "f4"))
refused(ValueError, "same data type", world.allgather, values, out=np.ones(20 * size))
refused(TypeError, "not list", world.allreduce, [1.0])
refused(TypeError, "byte order", world.allreduce, np.ones(3, ">f4"))
refused(TypeError, "complex128 values have no max", world.allreduce, np.ones(3, complex), "max")

# A call that the program drops keeps its array.
for _ in range(20):
    world.allreduce_async(np.ones(300_000))
world.barrier()

if size > 1:
    # Messages overtake each other by tag, and both ranks may send first.
    following, previous = (rank + 1) % size, (rank - 1) % size
    sends = [world.send_async(np.full(200_000, rank + tag), following, tag=tag) for tag in (1, 2)]
    for tag, source in ((2, previous), (1, None)):
        received = np.empty(200_000, int)
        assert world.recv(received, source, tag=tag) == previous
        equal(received, np.full(200_000, previous + tag))
    for send in sends:
        send.wait()

    # Rank 0 makes no call until the result is there, so the progress thread must do its work.
    values = np.ones(2_000_000)
    pending = world.allreduce_async(values)
    while rank == 0 and not (values == size).all():
        time.sleep(0.01)
    pending.wait()

    # The others wait for a message that a second thread sends while rank 0 is in the barrier.
    if rank == 0:
        threading.Timer(0.3, world.send, [np.zeros(1), 1]).start()
    if rank == 1:
        world.recv(np.zeros(1), 0)
    world.barrier()

print("passed")
