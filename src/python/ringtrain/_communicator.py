"""The collectives on arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ringtrain import _job, _library
from ringtrain._arrays import Array, view
from ringtrain._engine import Pending
from ringtrain._group import Group, connect, even_counts
from ringtrain._library import ANY_RANK, HOST, Kind

Values = TypeVar("Values")


def init() -> Communicator:
    """Connects all ranks of the job. Without a launcher, the job is this process alone."""
    return Communicator(_job.world())


def adopt(comm: Any) -> Communicator:
    """Connects the ranks of an mpi4py communicator. All of them must call this."""
    if not comm:
        raise ValueError("adopt() was given MPI.COMM_NULL. Call it only on the members.")
    return Communicator(connect(_job.engine(), comm.py2f(), by_name=False))


def keep_alive() -> None:
    """Tells the ranks that wait for this one that it is busy, and not stalled."""
    _library.keep_alive(_job.engine().handle)


class Communicator:
    """Ranks, and collectives among them.

    Every rank must make the same collective calls in the same order, and with the same names.
    For arrays on a GPU, `stream` is a cudaStream_t as an integer. The call takes its place in that
    stream, and the host does not wait.
    """

    def __init__(self, group: Group) -> None:
        self._group = group
        self.rank = group.rank
        self.size = group.size
        self.local_rank = group.local_rank
        self.local_size = group.local_size

    def allreduce(
        self, values: Values, op: str = "sum", *, name: str = "allreduce", stream: int = 0
    ) -> Values:
        """Reduces in place. `op` is "sum", "average", "min", "max" or "product"."""
        self._in_place(Kind.ALLREDUCE, name, values, stream, reduction=op, will_wait=True).wait()
        return values

    def allreduce_async(
        self, values: Any, op: str = "sum", *, name: str = "allreduce", stream: int = 0
    ) -> Pending:
        return self._in_place(Kind.ALLREDUCE, name, values, stream, reduction=op)

    def broadcast(
        self, values: Values, root: int = 0, *, name: str = "broadcast", stream: int = 0
    ) -> Values:
        """Overwrites the values with those of `root`."""
        array = view(values, writable=self.rank != root, stream=stream)
        self._run(Kind.BROADCAST, name, array, None, stream, peer=root)
        return values

    def allgather(
        self, values: Any, *, out: Any = None, name: str = "allgather", stream: int = 0
    ) -> Any:
        """Concatenates the ranks' arrays along the first axis.

        Their lengths may differ, unless `out` is given.
        """
        source = view(values, writable=False, stream=stream)
        rows, row = _rows(source)
        if out is None:
            _require_host(source, name)
            lengths = self._group.gather_numbers(name, [rows, math.prod(row)])
            counts = [length * width for length, width in lengths]
            _require_equal_rows(name, [width for _, width in lengths])
            out = _allocate(values, source, (sum(length for length, _ in lengths), *row))
        else:
            counts = [source.elements] * self.size
        output = view(out, writable=True, stream=stream)
        self._run(Kind.ALLGATHER, name, output, source, stream, output_counts=counts)
        return out

    def reducescatter(
        self,
        values: Any,
        op: str = "sum",
        *,
        out: Any = None,
        name: str = "reducescatter",
        stream: int = 0,
    ) -> Any:
        """Reduces, and returns this rank's share of the rows. Lower ranks get the extra rows."""
        source = view(values, writable=False, stream=stream)
        rows, row = _rows(source)
        shares = even_counts(rows, self.size)
        if out is None:
            _require_host(source, name)
            out = _allocate(values, source, (shares[self.rank], *row))
        output = view(out, writable=True, stream=stream)
        counts = [share * math.prod(row) for share in shares]
        self._run(
            Kind.REDUCE_SCATTER, name, output, source, stream, reduction=op, source_counts=counts
        )
        return out

    def alltoall(
        self,
        values: Any,
        splits: Sequence[int] | None = None,
        *,
        out: Any = None,
        name: str = "alltoall",
        stream: int = 0,
    ) -> Any:
        """Sends the next splits[r] rows to rank r, and concatenates the rows that arrive.

        Without `splits`, every rank gets an equal share.
        """
        source = view(values, writable=False, stream=stream)
        rows, row = _rows(source)
        if out is None:
            _require_host(source, name)
        sent = [rows // self.size] * self.size if splits is None else list(splits)
        if len(sent) != self.size or sum(sent) != rows or min(sent) < 0:
            raise ValueError(f"{name} needs {self.size} splits that add up to {rows} rows.")
        even = splits is None and out is not None
        received = sent if even else self._group.exchange_numbers(name, sent)
        if out is None:
            out = _allocate(values, source, (sum(received), *row))
        self._run(
            Kind.ALLTOALL,
            name,
            view(out, writable=True, stream=stream),
            source,
            stream,
            source_counts=[count * math.prod(row) for count in sent],
            output_counts=[count * math.prod(row) for count in received],
        )
        return out

    def barrier(self, name: str = "barrier") -> None:
        self._group.start(Kind.BARRIER, name, will_wait=True).wait()

    def send(self, values: Any, to: int, *, tag: int = 0, stream: int = 0) -> None:
        """It may wait until `to` has started the receive."""
        self.send_async(values, to, tag=tag, stream=stream).wait()

    def send_async(self, values: Any, to: int, *, tag: int = 0, stream: int = 0) -> Pending:
        array = view(values, writable=False, stream=stream)
        return self._group.start(Kind.SEND, "a message", array, peer=to, tag=tag, stream=stream)

    def recv(self, out: Any, source: int | None = None, *, tag: int = 0, stream: int = 0) -> int:
        """Fills `out`, and returns the sender. Without `source`, any rank may be the sender."""
        pending = self.recv_async(out, source, tag=tag, stream=stream)
        pending.wait()
        return pending.source if source is None else source

    def recv_async(
        self, out: Any, source: int | None = None, *, tag: int = 0, stream: int = 0
    ) -> Pending:
        peer = ANY_RANK if source is None else source
        return self._in_place(Kind.RECEIVE, "a message", out, stream, peer=peer, tag=tag)

    def split(self, color: int | None) -> Communicator | None:
        """Returns a communicator of the ranks that pass the same number. None gives None."""
        colors = self._group.gather_numbers("split", [color is not None, color or 0])
        if color is None:
            return None
        members = [rank for rank, other in enumerate(colors) if other == colors[self.rank]]
        return Communicator(self._group.subgroup(members, by_name=False))

    def set_stall_timeout(self, seconds: float) -> None:
        """A wait that makes no progress for this long ends the job. Zero means no limit."""
        self._group.set_stall_timeout(seconds, "set_stall_timeout")

    def _in_place(self, kind: Kind, name: str, values: Any, stream: int, **options: Any) -> Pending:
        array = view(values, writable=True, stream=stream)
        return self._group.start(kind, name, array, stream=stream, **options)

    def _run(
        self,
        kind: Kind,
        name: str,
        output: Array,
        source: Array | None,
        stream: int,
        **options: Any,
    ) -> None:
        self._group.start(
            kind, name, output, source, stream=stream, will_wait=True, **options
        ).wait()


def _rows(array: Array) -> tuple[int, tuple[int, ...]]:
    return (array.shape[0] if array.shape else 1), array.shape[1:]


def _require_host(array: Array, name: str) -> None:
    if array.device != HOST:
        raise ValueError(f"{name} does not allocate GPU memory. Pass an array as out=.")


def _require_equal_rows(name: str, widths: list[int]) -> None:
    for rank, width in enumerate(widths):
        if width != widths[0]:
            raise ValueError(
                f"{name}: a row has {widths[0]} values on rank 0, but {width} on rank {rank}. "
                "Only the first axis may differ."
            )


def _allocate(values: Any, source: Array, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.empty(shape, values.dtype if isinstance(values, np.ndarray) else source.dtype)
    except TypeError:
        raise TypeError(f"NumPy has no {source.dtype}. Pass an array as out=.") from None
