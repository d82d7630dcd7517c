"""Collectives on PyTorch's tensors, for ringtrain.torch and ringtrain.horovod.torch."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ringtrain._arrays import Array
from ringtrain._engine import Pending
from ringtrain._group import Group
from ringtrain._library import HOST, Goal, Kind


class Operation:
    """Calls of the engine, and the steps that complete their results.

    A tensor that is not dense and contiguous travels as a copy.
    """

    def __init__(self, group: Group, name: str, *, will_wait: bool = False) -> None:
        self.group = group
        self.name = name
        self.calls: list[Pending] = []
        self.gpu: torch.device | None = None
        self._will_wait = will_wait
        self._steps: list[Callable[[], object]] = []
        self._temporaries: list[torch.Tensor] = []
        self._completed: torch.cuda.Event | None = None
        self._completing = threading.Lock()

    @torch.compiler.disable
    def start(
        self, kind: Kind, output: torch.Tensor, source: torch.Tensor | None = None, **options: Any
    ) -> None:
        written = _dense(output)
        if written is not output and kind != Kind.SEND:
            self.copy_later(written, output)
        if written.is_cuda:
            self.gpu = written.device
            options["stream"] = torch.cuda.current_stream(self.gpu).cuda_stream
        arrays = [self._view(written), None if source is None else self._view(_dense(source))]
        name = options.pop("name", self.name)
        call = self.group.start(kind, name, *arrays, will_wait=self._will_wait, **options)  # type: ignore[arg-type]
        self.calls.append(call)

    def reduce_scatter(
        self, output: torch.Tensor, source: torch.Tensor, counts: Sequence[int], **options: Any
    ) -> None:
        if not source.is_cuda or len(set(counts)) == 1:
            return self.start(Kind.REDUCE_SCATTER, output, source, source_counts=counts, **options)
        # NCCL's reduce-scatter takes only equal blocks.
        sums = source.detach().flatten().clone()
        self.start(Kind.ALLREDUCE, sums, **options)
        self.copy_later(sums.split(list(counts))[self.group.rank], output)

    def later(self, step: Callable[[], object], *temporaries: torch.Tensor) -> None:
        """Runs `step` once the calls are done. It may read the `temporaries`."""
        self._steps.append(step)
        self._temporaries += temporaries

    def copy_later(self, values: torch.Tensor, to: torch.Tensor) -> None:
        self.later(lambda: _copy(values, to), values)

    def reaches(self, goal: Goal, seconds: float = 0) -> bool:
        return all(call.reaches(goal, seconds) for call in self.calls)

    def launch_messages(self) -> None:
        """The engine collects messages on a GPU for one NCCL group, until it is polled."""
        if self.gpu is not None:
            self.reaches(Goal.QUEUED)

    @torch.compiler.disable
    def wait(self) -> None:
        """On a GPU it is the current stream that waits, and the last steps are queued on it."""
        stream = None if self.gpu is None else torch.cuda.current_stream(self.gpu)
        for call in self.calls:
            call.wait(None if stream is None else stream.cuda_stream)
        with self._completing:
            if self._steps:
                self._complete(stream)
            elif stream is not None and self._completed is not None:
                stream.wait_event(self._completed)

    def _complete(self, stream: torch.cuda.Stream | None) -> None:
        with torch.no_grad():
            for step in self._steps:
                step()
        if stream is not None:
            self._completed = stream.record_event()
            for tensor in self._temporaries:
                tensor.record_stream(stream)
        self._steps, self._temporaries = [], []

    def _view(self, tensor: torch.Tensor) -> Array:
        if not (tensor.is_cpu or tensor.is_cuda):
            raise ValueError(
                f"{self.name}: the tensor is on {tensor.device}. Move it to the CPU or to a GPU."
            )
        address = tensor.data_ptr()
        if address == 0 and tensor.numel() > 0:
            raise TypeError(
                f"{self.name}: this {type(tensor).__name__} has no memory of its own. "
                "For a DTensor, pass the result of to_local() or full_tensor()."
            )
        device = tensor.get_device() if tensor.is_cuda else HOST
        # A detached tensor keeps the memory even if the program assigns to tensor.data.
        owner = tensor.detach()
        return Array(
            address, tensor.shape, _name_of(tensor.dtype), tensor.element_size(), device, owner
        )


@functools.cache
def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    if hasattr(tensor, "trigger_wait"):  # The result of a functional collective
        tensor = tensor.trigger_wait()
    if tensor.is_sparse:
        return tensor.detach().to_dense()
    if tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg():
        return tensor
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def _copy(values: torch.Tensor, to: torch.Tensor) -> None:
    # The thread that completes a future is not in the mode in which the program made the tensor.
    with torch.inference_mode(to.is_inference()), torch.no_grad():
        values = values.view(to.shape)
        to.copy_(values.to_sparse(to.sparse_dim()) if to.is_sparse else values)
