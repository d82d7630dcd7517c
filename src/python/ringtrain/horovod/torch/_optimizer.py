"""Optimizers that combine the ranks' gradients."""

from __future__ import annotations

import contextlib
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import torch
from torch import Tensor

from ringtrain.horovod.torch._collectives import Adasum, Average, allreduce_async_, synchronize
from ringtrain.horovod.torch._compression import Compression
from ringtrain.horovod.torch._ranks import ProcessSet, global_process_set


def DistributedOptimizer(
    optimizer: torch.optim.Optimizer,
    named_parameters: Iterable[tuple[str, Tensor]] | None = None,
    compression: Any = Compression.none,
    backward_passes_per_step: int = 1,
    op: int = Average,
    gradient_predivide_factor: float = 1.0,
    num_groups: int = 0,
    groups: object = None,
    sparse_as_dense: bool = False,
    process_set: ProcessSet = global_process_set,
) -> Any:
    """Returns an optimizer of the same kind whose step() uses the gradients of all ranks.

    `num_groups`, `groups` and `sparse_as_dense` only tune Horovod's speed, and are ignored.
    """
    if gradient_predivide_factor != 1 and op != Average:
        raise ValueError("gradient_predivide_factor works only with op=hvd.Average.")
    if backward_passes_per_step < 1:
        raise ValueError(f"backward_passes_per_step is {backward_passes_per_step}. Give 1 or more.")
    is_adasum = op == Adasum and process_set.size() > 1
    mixin = _AdasumSteps if is_adasum else _ReducedGradients
    kind = type(type(optimizer).__name__, (mixin, type(optimizer)), {})
    wrapped: Any = object.__new__(kind)
    # A scheduler replaces step() on the object. That one would skip the all-reduce.
    vars(wrapped).update({key: value for key, value in vars(optimizer).items() if key != "step"})
    wrapped.backward_passes_per_step = backward_passes_per_step
    wrapped._exchange = _Exchange(
        _name_parameters(optimizer, named_parameters),
        compression,
        op=op,
        prescale_factor=1 / gradient_predivide_factor,
        postscale_factor=gradient_predivide_factor,
        process_set=process_set,
    )
    if not is_adasum:
        wrapped._watch_gradients(process_set.included() and process_set.size() > 1)
    return wrapped


def _trained(optimizer: Any) -> list[Tensor]:
    return [one for group in optimizer.param_groups for one in group["params"] if one.requires_grad]


def _name_parameters(
    optimizer: torch.optim.Optimizer, named: Iterable[tuple[str, Tensor]] | None
) -> dict[Tensor, str]:
    if named is None:
        return {}
    pairs = list(named)
    if not all(isinstance(pair, tuple) for pair in pairs):
        raise ValueError(
            "named_parameters needs (name, parameter) pairs: model.named_parameters()."
        )
    if len({name for name, _ in pairs}) != len(pairs):
        raise ValueError("Two of the named_parameters have the same name. Give each its own.")
    names = {parameter: name for name, parameter in pairs}
    if unnamed := sum(parameter not in names for parameter in _trained(optimizer)):
        raise ValueError(f"named_parameters lacks {unnamed} of the optimizer's parameters.")
    return names


class _Exchange:
    """All-reduces of one tensor per parameter, under the parameter's name."""

    def __init__(self, names: dict[Tensor, str], compression: Any, **options: Any) -> None:
        self.in_flight: dict[Tensor, tuple[Any, Any]] = {}
        self._names = names
        self._compression = compression
        self._options = options

    def name_others(self, parameters: list[Tensor]) -> None:
        for index, parameter in enumerate(parameters):
            if parameter not in self._names:
                self._names[parameter] = f"parameter {index}"

    def start(self, parameter: Tensor, values: Tensor) -> None:
        compressed, context = self._compression.compress(values)
        handle = allreduce_async_(compressed, name=self._names[parameter], **self._options)
        self.in_flight[parameter] = handle, context

    def results(self) -> Iterator[tuple[Tensor, Tensor]]:
        for parameter, (handle, context) in list(self.in_flight.items()):
            values = self._compression.decompress(synchronize(handle), context)
            del self.in_flight[parameter]
            yield parameter, values


class _Distributed(torch.optim.Optimizer):
    backward_passes_per_step: int
    _exchange: _Exchange

    def set_backward_passes_per_step(self, passes: int) -> None:
        self.backward_passes_per_step = passes

    def _parameters_with_names(self) -> list[Tensor]:
        # Frozen parameters count too, so that a name stays the same when they are unfrozen.
        self._exchange.name_others([one for group in self.param_groups for one in group["params"]])
        return _trained(self)


class _ReducedGradients(_Distributed):
    """Each gradient's all-reduce starts as soon as the backward pass has computed it."""

    def _watch_gradients(self, has_peers: bool) -> None:
        self._has_peers = has_peers
        self._passes: dict[Tensor, int] = {}
        self._synchronized = self._skips = False
        # The hooks must not keep an optimizer alive that the program has replaced.
        on_gradient = weakref.WeakMethod(self._on_gradient)

        def hook(parameter: Tensor) -> None:
            if method := on_gradient():
                method(parameter)

        for parameter in self._parameters_with_names() if has_peers else []:
            weakref.finalize(self, parameter.register_post_accumulate_grad_hook(hook).remove)

    def _on_gradient(self, parameter: Tensor) -> None:
        if parameter in self._exchange.in_flight:
            raise AssertionError(
                "The gradients were computed more than backward_passes_per_step times before "
                "step(). Raise backward_passes_per_step to accumulate them."
            )
        self._passes[parameter] = self._passes.get(parameter, 0) + 1
        if self._passes[parameter] >= self.backward_passes_per_step:
            self._exchange.start(parameter, parameter.grad)

    def synchronize(self) -> None:
        """Finishes the all-reduces. A parameter without a gradient contributes zeros."""
        for parameter in self._parameters_with_names() if self._has_peers else []:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            if parameter not in self._exchange.in_flight:
                self._exchange.start(parameter, parameter.grad)
        for parameter, gradient in self._exchange.results():
            if gradient is not parameter.grad:
                parameter.grad.copy_(gradient)
        self._passes.clear()
        self._synchronized = True

    @contextlib.contextmanager
    def skip_synchronize(self) -> Iterator[None]:
        """For a step() after synchronize(), as when the gradients are clipped in between."""
        self._skips = True
        try:
            yield
        finally:
            self._skips = False

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        def closure_and_synchronize() -> Any:
            assert closure is not None
            loss = closure()
            self.synchronize()
            return loss

        if self._skips:
            loss = super().step(closure)
        elif closure is not None:
            loss = super().step(closure_and_synchronize)
        else:
            if self._synchronized and not self._passes:
                warnings.warn(
                    "step() after synchronize() reduces the gradients again. Put it inside "
                    "`with optimizer.skip_synchronize():`.",
                    stacklevel=2,
                )
            self.synchronize()
            loss = super().step()
        self._synchronized = False
        return loss

    step.hooked = True  # type: ignore[attr-defined]  # The inner step() runs PyTorch's hooks.

    def zero_grad(self, *arguments: Any, **options: Any) -> None:
        if self._exchange.in_flight:
            raise AssertionError(
                "zero_grad() was called after backward(), while the gradients are in flight. Call "
                "step() or synchronize() first."
            )
        self._passes.clear()
        super().zero_grad(*arguments, **options)


class _AdasumSteps(_Distributed):
    """Each rank takes a step of its own, and Adasum combines the changes of the weights."""

    def synchronize(self) -> None:
        """The gradients stay local, so there is nothing to wait for."""

    def skip_synchronize(self) -> NoReturn:
        raise AssertionError("Adasum works inside step(), so it cannot skip the synchronization.")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        before = {one: one.detach().clone() for one in self._parameters_with_names()}
        for parameter in before:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        loss = super().step(closure)
        with torch.no_grad():
            for parameter, weights in before.items():
                self._exchange.start(parameter, parameter.detach().sub_(weights))
            for parameter, change in self._exchange.results():
                parameter.copy_(before[parameter].add_(change))
        return loss

    step.hooked = True  # type: ignore[attr-defined]
