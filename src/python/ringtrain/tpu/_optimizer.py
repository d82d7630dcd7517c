"""The update rules of src/ringtrain/device/ops/optimizer.h, with the same state."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

# One parameter's "weight", and its "mean" and "square", its "velocity" or its "factors".
Slots = dict[str, Array]

_MIN_SQUARE = 1e-30
_MIN_SIZE = 1e-3


def _rms(values: Array) -> Array:
    return jnp.sqrt(jnp.square(values).mean())


@dataclass(frozen=True)
class Optimizer:
    hparams: dict[str, Any]

    def coefficients(self, step: int, learning_rate: float) -> dict[str, float]:
        """What changes from step to step. The host computes it in fp64, and nothing recompiles."""
        kind, found = self.hparams["optimizer"], {"learning_rate": learning_rate}
        if kind == "adafactor":
            found["decay"] = 1 - (step + 1) ** -self.hparams["optimizer_adafactor_memory_exponent"]
        elif kind != "momentum":
            found["correction1"] = 1 - self.hparams["optimizer_adam_beta1"] ** (step + 1)
            found["correction2"] = 1 - self.hparams["optimizer_adam_beta2"] ** (step + 1)
        return found

    def update(self, slots: Slots, gradient: Array, norm: Array, step: dict[str, Array]) -> Slots:
        """`norm` is that of all gradients together, and `step` holds the coefficients."""
        weight, kind = slots["weight"], self.hparams["optimizer"]
        if self.hparams["clip_grad_norm"] > 0:
            gradient *= jnp.minimum(1, self.hparams["clip_grad_norm"] / (norm + 1e-6))
        # Biases and gains do not decay.
        decay = self.hparams["weight_decay"] * weight if weight.ndim > 1 else 0
        if kind != "adamw":
            gradient += decay
        rule = {"adafactor": self._adafactor, "momentum": self._momentum}.get(kind, self._adam)
        direction, state = rule(slots, gradient, step)
        if kind == "adamw":
            direction += decay
        return {"weight": weight - step["learning_rate"] * direction, **state}

    def _adam(self, slots: Slots, gradient: Array, step: dict[str, Array]) -> tuple[Array, Slots]:
        beta1, beta2 = self.hparams["optimizer_adam_beta1"], self.hparams["optimizer_adam_beta2"]
        mean = beta1 * slots["mean"] + (1 - beta1) * gradient
        square = beta2 * slots["square"] + (1 - beta2) * jnp.square(gradient)
        scale = jnp.sqrt(square / step["correction2"]) + self.hparams["optimizer_adam_epsilon"]
        return mean / step["correction1"] / scale, {"mean": mean, "square": square}

    def _momentum(self, slots: Slots, gradient: Array, _: dict[str, Array]) -> tuple[Array, Slots]:
        momentum = self.hparams["optimizer_momentum_momentum"]
        velocity = momentum * slots["velocity"] + gradient
        looks_ahead = self.hparams["optimizer_momentum_nesterov"]
        return gradient + momentum * velocity if looks_ahead else velocity, {"velocity": velocity}

    def _adafactor(
        self, slots: Slots, gradient: Array, step: dict[str, Array]
    ) -> tuple[Array, Slots]:
        matrix = gradient.reshape(len(gradient), -1)  # A vector is a matrix with one column.
        square = jnp.square(matrix) + _MIN_SQUARE
        means = jnp.concatenate([square.mean(axis=1), square.mean(axis=0)])
        factors = step["decay"] * slots["factors"] + (1 - step["decay"]) * means
        rows, columns = jnp.split(factors, [len(matrix)])
        # Each factor has its own root, because the product of two small ones would underflow.
        row_scale = jnp.sqrt(rows.mean()) * jax.lax.rsqrt(rows)
        direction = matrix * row_scale[:, None] * jax.lax.rsqrt(columns)
        if threshold := self.hparams["optimizer_adafactor_clipping_threshold"]:
            direction /= jnp.maximum(1, _rms(direction) / threshold)
        if self.hparams["optimizer_adafactor_multiply_by_parameter_scale"]:
            direction *= jnp.maximum(_rms(slots["weight"]), _MIN_SIZE)
        return direction.reshape(gradient.shape), {"factors": factors}
