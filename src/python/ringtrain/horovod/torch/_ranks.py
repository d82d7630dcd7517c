"""init(), process sets, and questions about the job."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from ringtrain import _job
from ringtrain._group import Group, connect
from ringtrain._malloc import keep_freed_memory


class HorovodInternalError(RuntimeError):
    """Scripts may name this, but it is never raised. A failed collective ends the job."""


class ProcessSet:
    """Some of the ranks. Pass it to init() or add_process_set() before it is used."""

    def __init__(self, ranks_or_comm: Sequence[int]) -> None:
        self.ranks = sorted(ranks_or_comm)
        self.process_set_id: int | None = None
        self._group: Group | None = None
        self._unnamed_calls = 0

    def size(self) -> int:
        self._require_added()
        return len(self.ranks)

    def rank(self) -> int:
        """This rank's place in the set, or -1 if it is not a member."""
        return self.group.rank if self.included() else -1

    def included(self) -> bool:
        self._require_added()
        return self._group is not None

    # The rest is internal.

    @property
    def group(self) -> Group:
        self._require_added()
        if self._group is None:
            raise ValueError(f"Rank {rank()} is not in the process set of ranks {self.ranks}.")
        return self._group

    def attach(self, number: int | None, group: Group | None) -> None:
        self.process_set_id, self._group = number, group

    def name_call(self, function: str, name: str | None) -> str:
        """Calls without a name are matched by their order."""
        if name is not None:
            return f"hvd.{function} {name!r}"
        self._unnamed_calls += 1
        return f"unnamed call {self._unnamed_calls}"

    def restart_count(self) -> None:
        self._unnamed_calls = 0

    def _require_added(self) -> None:
        if not is_initialized():
            raise ValueError("Horovod has not been initialized. Call hvd.init() first.")
        if self.process_set_id is None:
            raise ValueError("Pass this process set to hvd.add_process_set() first.")


global_process_set = ProcessSet([])
_set_numbers = itertools.count(1)


def init(comm: Any = None, process_sets: Sequence[ProcessSet] | str | None = None) -> None:
    """`comm` is an mpi4py communicator or a list of ranks. The default is all ranks."""
    if is_initialized():
        return
    if hasattr(comm, "py2f"):
        group = connect(_job.engine(), comm.py2f(), by_name=True)
    else:
        group = _job.world(by_name=True)
        if comm and group.rank in comm:
            group = group.subgroup(list(comm), by_name=True)
        elif comm:
            raise ValueError(f"Rank {group.rank} is not among the ranks {comm} of hvd.init().")
    keep_freed_memory()
    global_process_set.ranks = list(range(group.size))
    global_process_set.attach(0, group)
    if not isinstance(process_sets, str):  # Sets are always "dynamic".
        for process_set in process_sets or []:
            if process_set is not global_process_set:
                add_process_set(process_set)


def shutdown() -> None:
    """The ranks stay connected until the program exits."""
    global_process_set.attach(None, None)


def is_initialized() -> bool:
    return global_process_set.process_set_id is not None


def add_process_set(process_set: ProcessSet | Sequence[int]) -> ProcessSet:
    if not isinstance(process_set, ProcessSet):
        process_set = ProcessSet(process_set)
    ranks = process_set.ranks
    if not ranks or len(set(ranks) & set(range(size()))) != len(ranks):
        raise ValueError(
            f"A process set needs different ranks from 0 to {size() - 1}, not {ranks}."
        )
    whole = global_process_set.group
    group = whole.subgroup(ranks, by_name=True) if whole.rank in ranks else None
    process_set.attach(next(_set_numbers), group)
    return process_set


def remove_process_set(process_set: ProcessSet) -> bool:
    if process_set.process_set_id in (None, 0):
        return False
    process_set.attach(None, None)
    return True


def rank() -> int:
    return global_process_set.group.rank


def size() -> int:
    return global_process_set.group.size


def local_rank() -> int:
    return global_process_set.group.local_rank


def local_size() -> int:
    return global_process_set.group.local_size


def _ranks_at_same_local_rank() -> list[int]:
    by_node: dict[int, list[int]] = {}
    for member, node in enumerate(global_process_set.group.nodes):
        by_node.setdefault(node, []).append(member)
    return sorted(ranks[local_rank()] for ranks in by_node.values() if len(ranks) > local_rank())


def cross_rank() -> int:
    return _ranks_at_same_local_rank().index(rank())


def cross_size() -> int:
    return len(_ranks_at_same_local_rank())


def is_homogeneous() -> bool:
    nodes = global_process_set.group.nodes
    return len({nodes.count(node) for node in set(nodes)}) == 1


def cuda_built() -> bool:
    return torch.version.cuda is not None


def mpi_built() -> bool:
    return True


def gloo_built() -> bool:
    return False


nccl_built = cuda_built
mpi_enabled = mpi_threads_supported = mpi_built
gloo_enabled = ccl_built = ddl_built = rocm_built = gloo_built
