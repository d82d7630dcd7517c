"""Horovod's collectives. A name that ends in an underscore works in place."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ringtrain._arrays import Array
from ringtrain._group import even_counts
from ringtrain._library import HOST, Goal, Kind
from ringtrain._tensors import Operation
from ringtrain.horovod.torch._compression import Compression
from ringtrain.horovod.torch._ranks import ProcessSet, global_process_set

Average, Sum, Adasum, Min, Max, Product = range(6)
_REDUCTIONS = {Average: "average", Sum: "sum", Min: "min", Max: "max", Product: "product"}


@dataclasses.dataclass(eq=False)
class Handle:
    operations: list[Operation]
    result: Any


def poll(handle: Handle) -> bool:
    done = all(operation.reaches(Goal.DONE) for operation in handle.operations)
    if done:
        synchronize(handle)
    return done


def synchronize(handle: Handle) -> Any:
    """Waits, and returns the result. For GPU tensors, the current stream waits for NCCL."""
    for operation in handle.operations:
        operation.wait()
    return handle.result


def allreduce_async_(
    tensor: Tensor,
    average: bool | None = None,
    name: str | None = None,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> Handle:
    op = _choose_op(average, op)
    operation = _begin("allreduce", name, process_set)
    _scale(tensor, prescale_factor)
    if op == Adasum:
        _start_adasum(operation, tensor)
    else:
        operation.start(Kind.ALLREDUCE, tensor, reduction=_reduction(op), shape=_shape(tensor))
    if postscale_factor != 1:
        operation.later(lambda: _scale(tensor, postscale_factor))
    return Handle([operation], tensor)


def allreduce_(tensor: Tensor, *arguments: Any, **options: Any) -> Tensor:
    return synchronize(allreduce_async_(tensor, *arguments, **options))


def allreduce_async(tensor: Tensor, *arguments: Any, **options: Any) -> Handle:
    return allreduce_async_(tensor.detach().clone(), *arguments, **options)


def allreduce(
    tensor: Tensor,
    average: bool | None = None,
    name: str | None = None,
    compression: Any = Compression.none,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> Tensor:
    """Returns a new tensor. The default is the average."""
    options = (op, prescale_factor, postscale_factor, process_set)
    compressed, context = compression.compress(tensor)
    result = _with_gradient(
        synchronize(allreduce_async(compressed, average, name, *options)),
        compressed,
        lambda gradient: allreduce(gradient, average, None, Compression.none, *options),
    )
    return compression.decompress(result, context)


def grouped_allreduce_async_(
    tensors: Sequence[Tensor],
    average: bool | None = None,
    name: str | None = None,
    *arguments: Any,
    **options: Any,
) -> Handle:
    handles = [
        allreduce_async_(tensor, average, name and f"{name}.{index}", *arguments, **options)
        for index, tensor in enumerate(tensors)
    ]
    return Handle([handle.operations[0] for handle in handles], list(tensors))


def grouped_allreduce_(tensors: Sequence[Tensor], *arguments: Any, **options: Any) -> list[Tensor]:
    return list(synchronize(grouped_allreduce_async_(tensors, *arguments, **options)))


def grouped_allreduce_async(tensors: Sequence[Tensor], *arguments: Any, **options: Any) -> Handle:
    copies = [tensor.detach().clone() for tensor in tensors]
    return grouped_allreduce_async_(copies, *arguments, **options)


def grouped_allreduce(
    tensors: Sequence[Tensor],
    average: bool | None = None,
    name: str | None = None,
    compression: Any = Compression.none,
    *arguments: Any,
    **options: Any,
) -> list[Tensor]:
    def backward(gradient: Tensor) -> Tensor:
        return allreduce(gradient, average, None, Compression.none, *arguments, **options)

    compressed = [compression.compress(tensor) for tensor in tensors]
    sources = [source for source, _ in compressed]
    results = synchronize(grouped_allreduce_async(sources, average, name, *arguments, **options))
    return [
        compression.decompress(_with_gradient(result, source, backward), context)
        for result, (source, context) in zip(results, compressed)
    ]


def broadcast_async_(
    tensor: Tensor,
    root_rank: int,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> Handle:
    """`root_rank` counts among all ranks, also in a process set."""
    operation = _begin("broadcast", name, process_set)
    if root_rank not in process_set.ranks:
        raise ValueError(f"{operation.name}: the process set has no rank {root_rank}.")
    root = process_set.ranks.index(root_rank)
    operation.start(Kind.BROADCAST, tensor, peer=root, shape=_shape(tensor))
    return Handle([operation], tensor)


def broadcast_(tensor: Tensor, *arguments: Any, **options: Any) -> Tensor:
    return synchronize(broadcast_async_(tensor, *arguments, **options))


def broadcast_async(tensor: Tensor, *arguments: Any, **options: Any) -> Handle:
    return broadcast_async_(tensor.detach().clone(), *arguments, **options)


def broadcast(
    tensor: Tensor,
    root_rank: int,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> Tensor:
    def backward(gradient: Tensor) -> Tensor:
        is_root = global_process_set.rank() == root_rank
        return allreduce(gradient, process_set=process_set) * is_root

    result = synchronize(broadcast_async(tensor, root_rank, name, process_set))
    return _with_gradient(result, tensor, backward)


def allgather_async(
    tensor: Tensor, name: str | None = None, process_set: ProcessSet = global_process_set
) -> Handle:
    """It returns only after the ranks have exchanged their numbers of rows."""
    return _start_allgather(tensor, name, process_set)[0]


def allgather(
    tensor: Tensor, name: str | None = None, process_set: ProcessSet = global_process_set
) -> Tensor:
    """Concatenates the ranks' tensors along the first axis, whose length may differ."""
    handle, rows = _start_allgather(tensor, name, process_set)

    def backward(gradient: Tensor) -> Tensor:
        own = allreduce(gradient, process_set=process_set).split(rows)[process_set.rank()]
        return own.view(tensor.shape)

    return _with_gradient(synchronize(handle), tensor, backward)


def alltoall(
    tensor: Tensor,
    splits: Tensor | Sequence[int] | None = None,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> Tensor | tuple[Tensor, Tensor]:
    """If `splits` is given, it also returns how many rows came from each rank."""
    operation = _begin("alltoall", name, process_set)
    ranks = process_set.size()
    sent = [len(tensor) // ranks] * ranks if splits is None else [int(rows) for rows in splits]
    if len(sent) != ranks or sum(sent) != len(tensor) or min(sent) < 0:
        raise ValueError(
            f"{operation.name} needs {ranks} splits that add up to {len(tensor)} rows."
        )
    received = operation.group.exchange_numbers(operation.name, sent, _row_shape(tensor))
    output = tensor.new_empty((sum(received), *tensor.shape[1:]))
    counts = {
        "source_counts": _elements(sent, tensor),
        "output_counts": _elements(received, tensor),
    }
    operation.start(Kind.ALLTOALL, output, tensor, **counts)
    operation.wait()
    output = _with_gradient(
        output, tensor, lambda gradient: alltoall(gradient, received, None, process_set)[0]
    )
    return output if splits is None else (output, torch.tensor(received, dtype=torch.int32))


def reducescatter(
    tensor: Tensor,
    name: str | None = None,
    compression: Any = Compression.none,
    op: int = Average,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> Tensor:
    """Returns this rank's share of the rows. Lower ranks get the extra rows."""
    operation = _begin("reducescatter", name, process_set)
    source, context = compression.compress(tensor)
    rows = even_counts(len(source), process_set.size())
    output = source.new_empty((rows[process_set.rank()], *source.shape[1:]))
    scaled = source if prescale_factor == 1 else _scale(source.detach().clone(), prescale_factor)
    operation.reduce_scatter(
        output, scaled, _elements(rows, source), reduction=_reduction(op), shape=_shape(source)
    )
    operation.wait()

    def backward(gradient: Tensor) -> Tensor:
        factor = prescale_factor * postscale_factor * (len(rows) if op == Sum else 1)
        return allgather(gradient * factor, process_set=process_set)

    result = _with_gradient(_scale(output, postscale_factor), source, backward)
    return compression.decompress(result, context)


def barrier(process_set: ProcessSet = global_process_set) -> None:
    process_set.group.start(Kind.BARRIER, "hvd.barrier", will_wait=True).wait()


def join(device: int = HOST) -> int:
    """Adds zeros to the other ranks' all-reduces until all have joined. Returns the last one."""
    if device == HOST and torch.cuda.is_initialized():
        device = torch.cuda.current_device()
    nothing = Array(0, (0,), "uint8", 1, device, None)
    pending = global_process_set.group.start(Kind.JOIN, "hvd.join", nothing, will_wait=True)
    pending.synchronize()
    global_process_set.restart_count()  # The ranks have made different numbers of calls.
    return pending.source


def _begin(function: str, name: str | None, process_set: ProcessSet) -> Operation:
    return Operation(process_set.group, process_set.name_call(function, name))


def _choose_op(average: bool | None, op: int | None) -> int:
    if op is not None and average is not None:
        raise ValueError("Give either op or average, not both.")
    return op if op is not None else Average if average in (None, True) else Sum


def _reduction(op: int) -> str:
    if op not in _REDUCTIONS:
        raise ValueError(f"op is {op!r}. Give hvd.Average, Sum, Min, Max or Product.")
    return _REDUCTIONS[op]


def _scale(tensor: Tensor, factor: float) -> Tensor:
    if factor != 1:
        values = tensor.detach()
        values.copy_(values * factor if values.is_floating_point() else values.double() * factor)
    return tensor


def _shape(tensor: Tensor) -> str:
    return f"shape {list(tensor.shape)}"


def _row_shape(tensor: Tensor) -> str:
    return f"the lengths of {tensor.dtype} tensors whose rows have shape {list(tensor.shape[1:])}"


def _elements(rows: Sequence[int], tensor: Tensor) -> list[int]:
    return [count * math.prod(tensor.shape[1:]) for count in rows]


def _start_adasum(operation: Operation, tensor: Tensor) -> None:
    if not tensor.is_floating_point():
        raise TypeError(
            f"{operation.name}: Adasum needs floating-point values, not {tensor.dtype}."
        )
    if not tensor.is_cuda:
        return operation.start(Kind.ADASUM, tensor, shape=_shape(tensor))
    # On GPUs, Horovod averages within each node, and uses Adasum only between nodes.
    on_host = tensor.detach().cpu()
    operation.start(Kind.ADASUM, on_host, reduction="average", shape=_shape(tensor))
    operation.copy_later(on_host, tensor)


def _start_allgather(
    tensor: Tensor, name: str | None, process_set: ProcessSet
) -> tuple[Handle, list[int]]:
    operation = _begin("allgather", name, process_set)
    tensor = torch.atleast_1d(tensor.detach())
    lengths = operation.group.gather_numbers(operation.name, [len(tensor)], _row_shape(tensor))
    rows = [length for (length,) in lengths]
    output = tensor.new_empty((sum(rows), *tensor.shape[1:]))
    operation.start(Kind.ALLGATHER, output, tensor, output_counts=_elements(rows, tensor))
    return Handle([operation], output), rows


class _AttachGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, _source: Tensor, result: list[Tensor], backward: Any) -> Tensor:
        context.backward_function = backward
        return result[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.backward_function(gradient), None, None


def _with_gradient(result: Tensor, source: Tensor, backward: Callable[[Tensor], Tensor]) -> Tensor:
    return _AttachGradient.apply(source, [result], backward) if source.requires_grad else result
