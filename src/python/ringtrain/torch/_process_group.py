"""torch.distributed's collectives. PyTorch fixes the names and the arguments of these methods."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ringtrain import _job
from ringtrain._group import Group
from ringtrain._library import ANY_RANK, Kind
from ringtrain._malloc import keep_freed_memory
from ringtrain._tensors import Operation
from ringtrain.torch._rendezvous import set_rank_variables
from ringtrain.torch._work import Work, untraced

BACKEND = "ringtrain"

Tensors = list[torch.Tensor]
_REDUCTIONS = {"SUM": "sum", "AVG": "average", "MIN": "min", "MAX": "max", "PRODUCT": "product"}


def create(options: Any, _backend_options: object) -> ProcessGroup:
    world = _job.world()
    ranks = list(options.global_ranks_in_group)
    if ranks:
        group = world.subgroup(ranks, by_name=False)
    elif (options.group_rank, options.group_size) == (world.rank, world.size):
        group = world
        set_rank_variables()
        keep_freed_memory()
    else:
        raise ValueError(
            f"PyTorch takes this process for rank {options.group_rank} of {options.group_size}, "
            f"but for MPI it is rank {world.rank} of {world.size}. Start the script with mpirun or "
            "srun, not with torchrun or multiprocessing. Any RANK and WORLD_SIZE must be MPI's."
        )
    process_group = ProcessGroup(
        group, options.group_id, f" in group {options.group_id}" * bool(ranks)
    )
    if not any(name.startswith("HOROVOD_STALL_") for name in os.environ):
        process_group.set_timeout(options.timeout)
    return process_group


class _Capabilities:
    """PyTorch asks the backend behind a process group these questions."""

    supports_splitting = False

    def __init__(self, device: torch.device) -> None:
        self.supports_coalescing = device.type == "cuda"

    def supports_tensor_alloc(self, device: torch.device) -> bool:
        return False


@untraced
class ProcessGroup(dist.ProcessGroup):
    _device_types = (torch.device("cuda"), torch.device("cpu"))

    def __init__(self, group: Group, name: str, where: str) -> None:
        super().__init__(group.rank, group.size)
        self._group = group
        self._name = name
        self._description = name
        self._where = where
        self._batch: Operation | None = None

    def getBackendName(self) -> str:
        return BACKEND

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    group_name = property(getGroupName)
    group_desc = property(getGroupDesc)

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.set_stall_timeout(timeout.total_seconds(), "the process group's timeout")

    def allreduce(self, tensors: Tensors, opts: Any = None) -> dist.Work:
        operation = self._begin("all_reduce", opts)
        for tensor in tensors:
            reduction, factor = _reduction(opts)
            if factor is not None:
                tensor.detach().mul_(factor)
            operation.start(Kind.ALLREDUCE, tensor, reduction=reduction)
        return Work(operation, tensors).for_cpp()

    allreduce_coalesced = allreduce

    def reduce(self, tensors: Tensors, opts: Any) -> dist.Work:
        operation = self._begin(f"reduce to rank {opts.rootRank}", opts)
        reduction, factor = _reduction(opts)
        for tensor in tensors:
            sums = tensor if self._group.rank == opts.rootRank else tensor.detach().clone()
            if factor is not None:
                sums.detach().mul_(factor)
            operation.start(Kind.ALLREDUCE, sums, reduction=reduction)
        return Work(operation, tensors)

    def broadcast(self, tensors: Tensors, opts: Any = None) -> dist.Work:
        operation = self._begin("broadcast", opts)
        for tensor in tensors:
            operation.start(Kind.BROADCAST, tensor, peer=getattr(opts, "rootRank", 0))
        return Work(operation, tensors).for_cpp()

    def allgather(self, outputs: list[Tensors], inputs: Tensors, opts: Any = None) -> dist.Work:
        operation = self._begin("all_gather", opts)
        for blocks, source in zip(outputs, inputs):
            flat = _flat_output(operation, blocks, source)
            operation.start(Kind.ALLGATHER, flat, source, output_counts=_counts(blocks))
        return Work(operation, [block for blocks in outputs for block in blocks]).for_cpp()

    def allgather_coalesced(
        self, outputs: list[Tensors], inputs: Tensors, opts: Any = None
    ) -> dist.Work:
        return self.allgather([list(blocks) for blocks in zip(*outputs)], inputs, opts)

    def all_gather_single(
        self, output: torch.Tensor, source: torch.Tensor, opts: Any = None
    ) -> dist.Work:
        return self.all_gather_single_coalesced([output], [source], opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> dist.Work:
        operation = self._begin("all_gather_into_tensor", opts)
        for output, source in zip(outputs, inputs):
            counts = [source.numel()] * self._group.size
            operation.start(Kind.ALLGATHER, output, source, output_counts=counts)
        return Work(operation, outputs).for_cpp()

    def reduce_scatter(
        self, outputs: Tensors, inputs: list[Tensors], opts: Any = None
    ) -> dist.Work:
        operation = self._begin("reduce_scatter", opts)
        for output, blocks in zip(outputs, inputs):
            _reduce_scatter(operation, output, _flat_input(blocks, output), _counts(blocks), opts)
        return Work(operation, outputs).for_cpp()

    def reduce_scatter_single(
        self, output: torch.Tensor, source: torch.Tensor, opts: Any = None
    ) -> dist.Work:
        return self.reduce_scatter_single_coalesced([output], [source], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> dist.Work:
        operation = self._begin("reduce_scatter_tensor", opts)
        for output, source in zip(outputs, inputs):
            _reduce_scatter(operation, output, source, [output.numel()] * self._group.size, opts)
        return Work(operation, outputs).for_cpp()

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> dist.Work:
        return self._exchange("all_to_all", outputs, inputs, opts)

    def all_to_all_single(
        self,
        output: torch.Tensor,
        source: torch.Tensor,
        output_splits: Sequence[int],
        input_splits: Sequence[int],
        opts: Any = None,
    ) -> dist.Work:
        def counts(tensor: torch.Tensor, splits: Sequence[int]) -> list[int]:
            rows = splits or [len(tensor) // self._group.size] * self._group.size
            return [count * math.prod(tensor.shape[1:]) for count in rows]

        operation = self._begin("all_to_all_single", opts)
        operation.start(
            Kind.ALLTOALL,
            output,
            source,
            source_counts=counts(source, input_splits),
            output_counts=counts(output, output_splits),
        )
        return Work(operation, [output]).for_cpp()

    def gather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> dist.Work:
        root, (source,) = opts.rootRank, inputs
        blocks = outputs[0] if self._group.rank == root else self._only_at(None, source)
        return self._exchange(f"gather on rank {root}", blocks, self._only_at(root, source), opts)

    def gather_single(self, output: torch.Tensor, source: torch.Tensor, opts: Any) -> dist.Work:
        is_root = self._group.rank == opts.rootRank
        blocks = [list(output.view(self._group.size, -1))] if is_root else []
        return self.gather(blocks, [source], opts)

    def scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> dist.Work:
        root, (output,) = opts.rootRank, outputs
        blocks = inputs[0] if self._group.rank == root else self._only_at(None, output)
        return self._exchange(
            f"scatter from rank {root}", self._only_at(root, output), blocks, opts
        )

    def barrier(self, opts: Any = None) -> dist.Work:
        operation = self._begin("barrier", opts)
        if torch.cuda.is_initialized():  # NCCL's barrier also waits for every rank's GPU.
            torch.cuda.current_stream(*getattr(opts, "device_ids", [])[:1]).synchronize()
        operation.calls.append(self._group.start(Kind.BARRIER, operation.name))
        return Work(operation, []).for_cpp()

    def send(self, tensors: Tensors, to: int, tag: int = 0) -> dist.Work:
        return self._message(Kind.SEND, tensors, to, tag)

    def recv(self, tensors: Tensors, source: int, tag: int = 0) -> dist.Work:
        return self._message(Kind.RECEIVE, tensors, source, tag)

    def recv_anysource(self, tensors: Tensors, tag: int = 0) -> dist.Work:
        return self._message(Kind.RECEIVE, tensors, ANY_RANK, tag)

    # The names of older releases of PyTorch
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def _get_backend(self, device: torch.device) -> _Capabilities:
        return _Capabilities(torch.device(device))

    def _start_coalescing(self, device: torch.device) -> None:
        self._batch = Operation(self._group, "")

    def _end_coalescing(self, device: torch.device) -> dist.Work:
        batch, self._batch = self._batch, None
        assert batch is not None
        batch.launch_messages()
        return Work(batch, [])

    def _begin(self, function: str, opts: Any) -> Operation:
        name = f"dist.{function}{self._where}"
        if self._batch is None:
            return Operation(self._group, name, will_wait=not getattr(opts, "asyncOp", True))
        self._batch.name = name
        return self._batch

    def _exchange(self, function: str, outputs: Tensors, inputs: Tensors, opts: Any) -> dist.Work:
        operation = self._begin(function, opts)
        source = _flat_input(inputs, outputs[0])
        operation.start(
            Kind.ALLTOALL,
            _flat_output(operation, outputs, source),
            source,
            source_counts=_counts(inputs),
            output_counts=_counts(outputs),
        )
        return Work(operation, outputs).for_cpp()

    def _only_at(self, place: int | None, tensor: torch.Tensor) -> Tensors:
        empty = tensor.new_empty(0)
        return [tensor if rank == place else empty for rank in range(self._group.size)]

    def _message(self, kind: Kind, tensors: Tensors, peer: int, tag: int) -> dist.Work:
        operation = self._begin("send" if kind == Kind.SEND else "recv", None)
        for tensor in tensors:
            operation.start(kind, tensor, peer=peer, tag=tag)
        if self._batch is None:
            operation.launch_messages()
        return Work(operation, tensors)


def _reduction(opts: Any) -> tuple[str, Any]:
    """The engine's reduction, and a factor that each rank applies first."""
    op = getattr(opts, "reduceOp", opts)
    if op is None:
        return "sum", None
    name = getattr(op, "op", op).name
    if name == "PREMUL_SUM":
        return "sum", op.__getstate__()[1]
    if name not in _REDUCTIONS:
        raise ValueError(f"ringtrain has no ReduceOp.{name}. It has {', '.join(_REDUCTIONS)}.")
    return _REDUCTIONS[name], None


def _reduce_scatter(
    operation: Operation, output: torch.Tensor, source: torch.Tensor, counts: list[int], opts: Any
) -> None:
    reduction, factor = _reduction(opts)
    source = source if factor is None else source.detach() * factor
    operation.reduce_scatter(output, source, counts, reduction=reduction)


def _counts(blocks: Tensors) -> list[int]:
    return [block.numel() for block in blocks]


def _require_alike(blocks: Tensors, like: torch.Tensor) -> None:
    if any((block.dtype, block.device) != (like.dtype, like.device) for block in blocks):
        raise ValueError(f"All tensors of this call must be {like.dtype}, on {like.device}.")


def _flat_input(blocks: Tensors, like: torch.Tensor) -> torch.Tensor:
    _require_alike(blocks, like)
    return torch.cat([block.detach().flatten() for block in blocks])


def _flat_output(operation: Operation, blocks: Tensors, like: torch.Tensor) -> torch.Tensor:
    _require_alike(blocks, like)
    flat = torch.empty(sum(_counts(blocks)), dtype=like.dtype, device=like.device)
    for values, block in zip(flat.split(_counts(blocks)), blocks):
        operation.copy_later(values, block)
    return flat
