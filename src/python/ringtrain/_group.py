"""Creates the engine's groups, and starts calls on them."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

import numpy as np

from ringtrain import _library
from ringtrain._arrays import Array, view
from ringtrain._engine import Engine, Pending
from ringtrain._library import DTYPES, HOST, REDUCTIONS, Kind
from ringtrain._unwinding import prepare_warning

_MEETING_TAG = -(2**62)
_REDUCING = (Kind.ALLREDUCE, Kind.ADASUM, Kind.REDUCE_SCATTER)
_NO_ARRAY = Array(0, (0,), "uint8", 1, HOST, None)


class Group:
    def __init__(self, engine: Engine, handle: ctypes.c_void_p, by_name: bool) -> None:
        self.engine = engine
        self.handle = handle
        self.by_name = by_name
        self.rank: int = _library.rank(handle)
        self.size: int = _library.size(handle)
        self.nodes: list[int] = _library.nodes(handle)[: self.size]
        self.local_rank = self.nodes[: self.rank].count(self.nodes[self.rank])
        self.local_size = self.nodes.count(self.nodes[self.rank])
        self._has_nccl = False
        self._stall_timeout: tuple[float, str] | None = None
        engine.groups.append(self)

    def set_stall_timeout(self, seconds: float, setting: str) -> None:
        if not seconds >= 0:
            raise ValueError(f"{setting} is {seconds}. Give seconds, or 0 for no limit.")
        _library.set_stall_timeout(self.engine.handle, self.handle, seconds, setting.encode())
        self._stall_timeout = seconds, setting

    def start(
        self,
        kind: Kind,
        name: str,
        output: Array = _NO_ARRAY,
        source: Array | None = None,
        *,
        reduction: str = "sum",
        peer: int = 0,
        tag: int = 0,
        source_counts: Sequence[int] | None = None,
        output_counts: Sequence[int] | None = None,
        shape: str = "",
        stream: int = 0,
        will_wait: bool = False,
    ) -> Pending:
        """Without `source`, the call works in place. Counts are each rank's number of elements."""
        if source is None:
            source = output
        elif (source.dtype, source.device) != (output.dtype, output.device):
            raise ValueError(
                f"{name}: the input and the output need the same data type and device."
            )
        dtype, parts, reduction = _engine_type(kind, name, output, reduction)
        if output.device != HOST and not self.by_name and not self._has_nccl:
            self._connect_gpus(output.device, stream)
        request = ctypes.c_void_p()
        warning = prepare_warning(self.rank, name) if self.size > 1 else None
        _library.submit(
            *(self.engine.handle, self.handle, kind, _encode(name), _encode(shape)),
            DTYPES.index(dtype),
            *(source.address, parts * source.elements, self._counts(name, source_counts, parts)),
            *(output.address, parts * output.elements, self._counts(name, output_counts, parts)),
            *(REDUCTIONS.index(reduction), peer, tag, output.device, stream, will_wait, request),
        )
        pending = Pending(self.engine, request, (output, source), stream, warning)
        self.engine.hold(pending)
        return pending

    def gather_numbers(self, name: str, own: Sequence[int], shape: str = "") -> list[list[int]]:
        """Returns the same amount of numbers from each rank."""
        rows = np.empty((self.size, len(own)), np.int64)
        rows[self.rank] = own
        self.start(
            Kind.ALLGATHER,
            name,
            view(rows, writable=True),
            view(rows[self.rank], writable=False),
            output_counts=[len(own)] * self.size,
            shape=shape,
            will_wait=True,
        ).wait()
        return list(rows.tolist())

    def exchange_numbers(self, name: str, each: Sequence[int], shape: str = "") -> list[int]:
        """Sends one number to each rank, and returns those that this rank gets."""
        sent = np.array(each, np.int64)
        received = np.empty_like(sent)
        ones = [1] * len(sent)
        self.start(
            Kind.ALLTOALL,
            name,
            view(received, writable=True),
            view(sent, writable=False),
            source_counts=ones,
            output_counts=ones,
            shape=shape,
            will_wait=True,
        ).wait()
        return list(received.tolist())

    def subgroup(self, ranks: Sequence[int], *, by_name: bool) -> Group:
        """Only the members call this."""
        self._meet(list(ranks))
        handle = ctypes.c_void_p()
        members = (ctypes.c_int * len(ranks))(*ranks)
        _library.subgroup(self.engine.handle, self.handle, members, len(ranks), by_name, handle)
        group = Group(self.engine, handle, by_name)
        if self._stall_timeout:
            group.set_stall_timeout(*self._stall_timeout)
        return group

    def _connect_gpus(self, device: int, stream: int) -> None:
        """NCCL's start blocks the engine, so all ranks must start their groups in one order."""
        self._has_nccl = True
        try:
            nothing = _NO_ARRAY._replace(device=device)
            self.start(Kind.ALLREDUCE, "the first call on GPUs", nothing, stream=stream).wait()
        except ValueError:
            self._has_nccl = False
            raise

    def _meet(self, ranks: list[int]) -> None:
        """The watchdog cannot see into MPI's creation of a group, so its members first meet."""

        def exchange(kind: Kind, values: np.ndarray, peer: int) -> None:
            array = view(values, writable=True)
            name = "the creation of a group"
            self.start(kind, name, array, peer=peer, tag=_MEETING_TAG, will_wait=True).wait()

        listed = np.array(ranks, np.int32)
        if self.rank != ranks[0]:
            exchange(Kind.SEND, listed, ranks[0])
            exchange(Kind.RECEIVE, listed[:0], ranks[0])
            return
        for peer in ranks[1:]:
            exchange(Kind.RECEIVE, listed, peer)
            if listed.tolist() != ranks:
                raise ValueError(
                    f"Rank {self.rank} creates a group of {ranks}, but rank {peer} creates one of "
                    f"{listed.tolist()}. All ranks must create their groups in the same order."
                )
        for peer in ranks[1:]:
            exchange(Kind.SEND, listed[:0], peer)

    def _counts(self, name: str, counts: Sequence[int] | None, parts: int) -> object:
        if counts is None:
            return None
        if len(counts) != self.size:
            raise ValueError(
                f"{name} needs one block for each of {self.size} ranks, not {len(counts)}."
            )
        return (ctypes.c_int64 * self.size)(*[parts * count for count in counts])


def connect(engine: Engine, mpi_handle: int | None, *, by_name: bool) -> Group:
    """Connects the ranks of an MPI communicator, or else all ranks of the job."""
    handle = ctypes.c_void_p()
    given = None if mpi_handle is None else ctypes.c_int(mpi_handle)
    _library.connect(engine.handle, given, by_name, handle)
    return Group(engine, handle, by_name)


def even_counts(total: int, ranks: int) -> list[int]:
    """They differ by at most one, and the larger ones come first."""
    return [total // ranks + (rank < total % ranks) for rank in range(ranks)]


def _encode(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def _engine_type(kind: Kind, name: str, array: Array, reduction: str) -> tuple[str, int, str]:
    """The type that the engine uses, how many of it make one element, and the reduction."""
    if reduction not in REDUCTIONS:
        raise ValueError(f"{name}: there is no reduction {reduction!r}. Use one of {REDUCTIONS}.")
    dtype = array.dtype
    if dtype in DTYPES:
        return dtype, 1, reduction
    if kind not in _REDUCING:
        return "uint8", array.itemsize, reduction
    if dtype == "bool" and reduction != "average":
        return "uint8", 1, "max" if reduction in ("sum", "max") else "min"
    if dtype in ("complex64", "complex128") and reduction in ("sum", "average"):
        return f"float{4 * array.itemsize}", 2, reduction
    if dtype in ("uint16", "uint32", "uint64") and reduction in ("sum", "product"):
        return dtype[1:], 1, reduction  # Both wrap around in the same way.
    raise TypeError(f"{name}: {dtype} values have no {reduction}. Convert them to another type.")
