"""The two programs that XLA compiles. Each device takes some rows, and has all the weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from ringtrain.tpu._optimizer import Optimizer, Slots
from ringtrain.tpu._transformer import Transformer, Weights

AXIS = "devices"
REPLICATED = PartitionSpec()
BY_ROWS = PartitionSpec(None, AXIS)  # Of [planes, rows, length]

Sums = dict[str, Array]


class State(NamedTuple):
    parameters: dict[str, Slots]
    gradients: Weights  # The sum over this step's earlier micro-batches

    def weights(self) -> Weights:
        return {name: slots["weight"] for name, slots in self.parameters.items()}


class Position(NamedTuple):
    """Where a micro-batch is in the run. Each field is a scalar."""

    step: Any
    micro_batch: Any
    is_last: Any
    count: Any  # The scored tokens of the whole step


def _on_every_device(function: Callable, mesh: Mesh, *specs: PartitionSpec) -> Callable:
    # With check_vma, JAX would place the all-reduce of the gradients itself, perhaps in bf16.
    return jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=REPLICATED, check_vma=False)


def make_train_step(model: Transformer, optimizer: Optimizer, seed: int, mesh: Mesh) -> Callable:
    """One program serves every micro-batch. It keeps the update only after a step's last."""

    def train_step(
        state: State, planes: Array, at: Position, coefficients: dict[str, Array]
    ) -> tuple[State, Sums, Array]:
        key = jax.random.key(seed, impl="rbg")  # The TPU's own generator
        for counter in (at.step, at.micro_batch, jax.lax.axis_index(AXIS)):
            key = jax.random.fold_in(key, counter)

        def loss(weights: Weights) -> tuple[Array, Sums]:
            sums, _ = model(weights, planes, key)
            return sums["objective"] / at.count, sums

        own, sums = jax.lax.psum(jax.grad(loss, has_aux=True)(state.weights()), AXIS)
        gradients = {name: state.gradients[name] + own[name] for name in own}
        norm = jnp.sqrt(sum(jnp.square(gradient).sum() for gradient in gradients.values()))
        updated = {
            name: optimizer.update(slots, gradients[name], norm, coefficients)
            for name, slots in state.parameters.items()
        }
        applies = at.is_last & jnp.isfinite(norm)
        state = State(
            jax.tree.map(lambda new, old: jnp.where(applies, new, old), updated, state.parameters),
            jax.tree.map(lambda gradient: jnp.where(at.is_last, 0, gradient), gradients),
        )
        return state, sums, norm

    sharded = _on_every_device(train_step, mesh, REPLICATED, BY_ROWS, REPLICATED, REPLICATED)
    return jax.jit(sharded, donate_argnums=0)


def make_eval_step(model: Transformer, mesh: Mesh) -> Callable:
    def eval_step(weights: Weights, planes: Array) -> tuple[Sums, Array]:
        sums, best = model(weights, planes, None)
        return jax.lax.psum(sums, AXIS), jax.lax.all_gather(best, AXIS, tiled=True)

    return jax.jit(_on_every_device(eval_step, mesh, REPLICATED, BY_ROWS))
