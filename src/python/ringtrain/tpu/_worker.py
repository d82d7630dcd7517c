"""The trainer's commands. Each public method is one, and takes the command's fields and array."""

from __future__ import annotations

import math

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ringtrain.tpu._channel import Message
from ringtrain.tpu._optimizer import Optimizer
from ringtrain.tpu._steps import (
    AXIS,
    BY_ROWS,
    REPLICATED,
    Position,
    State,
    Sums,
    make_eval_step,
    make_train_step,
)
from ringtrain.tpu._transformer import Transformer

# These commands only read what every host has, so the other hosts need not hear of them.
LOCAL_COMMANDS = ("download", "read_guard", "take_totals")
_DONE = Message({})


class Worker:
    def __init__(self) -> None:
        self._mesh = Mesh(np.array(jax.devices()), (AXIS,))
        self._state = State({}, {})
        self._in_flight: tuple[Sums, jax.Array, bool] | None = None
        self._totals: dict[str, float] = {}
        self._guard: dict[str, float] = {"gradient_norm": 0, "skipped_in_a_row": 0, "skipped": 0}

    def configure(self, command: Message) -> Message:
        fields = command.fields
        model = Transformer(fields["hparams"], fields["precision"], fields["recompute"])
        self._optimizer = Optimizer(fields["hparams"])
        self._train_step = make_train_step(model, self._optimizer, fields["seed"], self._mesh)
        self._eval_step = make_eval_step(model, self._mesh)
        return _DONE

    def upload(self, command: Message) -> Message:
        name, slot = command.fields["name"], command.fields["slot"]
        values = np.frombuffer(command.data, np.float32).reshape(command.fields["shape"])
        self._state.parameters.setdefault(name, {})[slot] = self._to_devices(values, REPLICATED)
        if slot == "weight":
            self._state.gradients[name] = self._to_devices(np.zeros_like(values), REPLICATED)
        return _DONE

    def download(self, command: Message) -> Message:
        values = self._state.parameters[command.fields["name"]][command.fields["slot"]]
        return Message({}, np.asarray(values).tobytes())

    def learn(self, command: Message) -> Message:
        """Returns while the devices compute, so that the trainer can pack the next batch."""
        fields = command.fields
        at = Position(*(fields[name] for name in Position._fields))
        coefficients = self._optimizer.coefficients(at.step, fields["learning_rate"])
        planes = self._planes(command)
        self._state, sums, norm = self._train_step(self._state, planes, at, coefficients)
        self._finish_micro_batch()
        self._in_flight = sums, norm, at.is_last
        return _DONE

    def predict(self, command: Message) -> Message:
        sums, best = jax.device_get(self._eval_step(self._state.weights(), self._planes(command)))
        totals = {name: float(value) for name, value in sums.items()}
        return Message(totals, best.astype(np.int32).tobytes())

    def read_guard(self, _: Message) -> Message:
        self._finish_micro_batch()
        return Message(self._guard)

    def take_totals(self, _: Message) -> Message:
        self._finish_micro_batch()
        totals, self._totals = self._totals, dict.fromkeys(self._totals, 0.0)
        return Message(totals)

    def _finish_micro_batch(self) -> None:
        if self._in_flight is None:
            return
        sums, norm, is_last = jax.device_get(self._in_flight)
        self._in_flight = None
        for name, value in sums.items():
            self._totals[name] = self._totals.get(name, 0.0) + float(value)
        if is_last:
            guard, is_skipped = self._guard, not math.isfinite(norm)
            guard["gradient_norm"] = float(norm)
            guard["skipped_in_a_row"] = guard["skipped_in_a_row"] + 1 if is_skipped else 0
            guard["skipped"] += is_skipped

    def _planes(self, command: Message) -> jax.Array:
        planes = np.frombuffer(command.data, np.int32).reshape(command.fields["shape"])
        return self._to_devices(planes, BY_ROWS)

    def _to_devices(self, values: np.ndarray, spec: PartitionSpec) -> jax.Array:
        sharding = NamedSharding(self._mesh, spec)
        return jax.make_array_from_callback(values.shape, sharding, lambda part: values[part])
