"""The model of src/ringtrain/models/transformer.cpp, on rows of packed examples.

Weights have the names and shapes that checkpoints give them. With bf16, the inputs of matmuls and
their gradients are rounded. The residual stream, the norms, the softmax and the loss stay in fp32.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Weights = dict[str, Array]


class Text(NamedTuple):
    """Each array is [rows, length]. A segment is one example, and segment 0 is padding."""

    ids: Array
    positions: Array
    segments: Array


class Source(NamedTuple):
    """What the encoder made of the inputs."""

    states: Array
    segments: Array


def _timing_signal(length: int, width: int) -> np.ndarray:
    """tensor2tensor's layout: all the sines, then all the cosines."""
    half = width // 2
    angles = np.outer(np.arange(length), 1e-4 ** (np.arange(half) / max(half - 1, 1)))
    parts = [np.sin(angles), np.cos(angles), np.zeros((length, width % 2))]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _same_segment(queries: Array, keys: Array) -> Array:
    return queries[:, :, None] == keys[:, None, :]


def _split(key: Array | None, count: int) -> list[Array | None]:
    return [None] * count if key is None else list(jax.random.split(key, count))


@dataclass(frozen=True)
class Transformer:
    """In every method, a `key` of None turns dropout off."""

    hparams: dict[str, Any]
    precision: str
    recompute: bool

    def __call__(
        self, weights: Weights, planes: Array, key: Array | None
    ) -> tuple[dict[str, Array], Array]:
        """Takes PackedRows' planes. Returns the sums of the metrics, and each cell's best token."""
        inputs, targets, labels = Text(*planes[:3]), Text(*planes[3:6]), planes[6]
        encoder_key, decoder_key = _split(key, 2)
        source = None
        if "encoder/norm/gain" in weights:
            states = self._stack(weights, "encoder", inputs, None, encoder_key)
            source = Source(states, inputs.segments)
        states = self._stack(weights, "decoder", targets, source, decoder_key)
        logits = self._matmul("rtw,vw->rtv", states, weights["embedding/weight"])
        return self._score(logits, labels, targets.segments), logits.argmax(axis=-1)

    def _stack(
        self, weights: Weights, name: str, text: Text, source: Source | None, key: Array | None
    ) -> Array:
        table = weights["embedding/weight"]
        length, width = text.ids.shape[1], table.shape[1]
        depth = self.hparams.get(f"num_{name}_layers") or self.hparams["num_hidden_layers"]
        embedding_key, *layer_keys = _split(key, 1 + depth)
        x = table[text.ids] * math.sqrt(width)
        x += jnp.asarray(_timing_signal(length, width))[text.positions]
        x = self._dropout(x, "layer_prepostprocess_dropout", embedding_key)
        visible = _same_segment(text.segments, text.segments)
        if name == "decoder":
            visible &= jnp.tri(length, dtype=bool)
        for index, layer_key in enumerate(layer_keys):
            layer = functools.partial(self._layer, f"{name}/layer_{index}")
            run = jax.checkpoint(layer) if self.recompute else layer
            x = run(weights, x, text.segments, visible, source, layer_key)
        return self._norm(weights, name, x)

    def _layer(
        self,
        name: str,
        weights: Weights,
        x: Array,
        segments: Array,
        visible: Array,
        source: Source | None,
        key: Array | None,
    ) -> Array:
        keys = _split(key, 6)

        def drop_branch(branch: Array) -> Array:
            return self._dropout(branch, "layer_prepostprocess_dropout", keys.pop())

        block = f"{name}/self_attention"
        y = self._norm(weights, block, x)
        x += drop_branch(self._attention(weights, block, y, y, visible, keys.pop()))
        if source is not None:
            block = f"{name}/source_attention"
            y = self._norm(weights, block, x)
            paired = _same_segment(segments, source.segments)
            x += drop_branch(self._attention(weights, block, y, source.states, paired, keys.pop()))
        block = f"{name}/feed_forward"
        y = jax.nn.relu(self._dense(weights, f"{block}/expand", self._norm(weights, block, x)))
        y = self._dropout(y, "relu_dropout", keys.pop())
        return x + drop_branch(self._dense(weights, f"{block}/reduce", y))

    def _attention(
        self,
        weights: Weights,
        name: str,
        x: Array,
        memory: Array,
        visible: Array,
        key: Array | None,
    ) -> Array:
        rows, length, width = x.shape
        heads = self.hparams["num_heads"]
        queries = self._dense(weights, f"{name}/query", x).reshape(rows, length, heads, -1)
        both = self._dense(weights, f"{name}/key_value", memory).reshape(rows, length, 2, heads, -1)
        scores = self._matmul("rqhd,rkhd->rhqk", queries, both[:, :, 0]) / math.sqrt(width // heads)
        # Padding may see no key at all, and minus infinity would then give NaN.
        scores = jnp.where(visible[:, None], scores, -1e30)
        shares = self._dropout(jax.nn.softmax(scores), "attention_dropout", key)
        mixed = self._matmul("rhqk,rkhd->rqhd", shares, both[:, :, 1])
        return self._dense(weights, f"{name}/output", mixed.reshape(x.shape))

    def _score(self, logits: Array, labels: Array, segments: Array) -> dict[str, Array]:
        """The fields of the C++ Totals. A negative label is not scored."""
        tokens = jnp.arange(logits.shape[-1])
        # A masked sum, because a TPU is slow at the scatter in a gather's gradient.
        own = jnp.where(tokens == labels[..., None], logits, 0).sum(axis=-1, keepdims=True)
        normalizer = jax.nn.logsumexp(logits, axis=-1)
        cross_entropy = normalizer - own[..., 0]
        smoothing = self.hparams["label_smoothing"]
        uniform = normalizer - logits.mean(axis=-1)
        rank = ((logits > own) | ((logits == own) & (tokens < labels[..., None]))).sum(axis=-1)
        is_scored = labels >= 0
        per_token = {
            "count": 1.0,
            "objective": (1 - smoothing) * cross_entropy + smoothing * uniform,
            "cross_entropy": cross_entropy,
            "correct": rank == 0,
            "correct_top5": rank < 5,
        }
        sums = {name: jnp.where(is_scored, value, 0.0).sum() for name, value in per_token.items()}
        # The segments of a row are numbered from 1, so the largest number is their count.
        sums["sequences"] = segments.max(axis=1).sum()
        is_member = segments[..., None] == jnp.arange(1, segments.shape[1] + 1)
        has_mistake = (is_member & (is_scored & (rank > 0))[..., None]).any(axis=1)
        sums["correct_sequences"] = sums["sequences"] - has_mistake.sum()
        return sums

    def _norm(self, weights: Weights, block: str, x: Array) -> Array:
        centered = x - x.mean(axis=-1, keepdims=True)
        variance = jnp.square(centered).mean(axis=-1, keepdims=True)
        normed = centered * jax.lax.rsqrt(variance + self.hparams["norm_epsilon"])
        return normed * weights[f"{block}/norm/gain"] + weights[f"{block}/norm/bias"]

    def _dense(self, weights: Weights, name: str, x: Array) -> Array:
        y = self._matmul("rti,oi->rto", x, weights[f"{name}/weight"])
        return y + weights.get(f"{name}/bias", 0.0)

    def _matmul(self, subscripts: str, a: Array, b: Array) -> Array:
        if self.precision == "fp32":
            # A TPU rounds even fp32 inputs to bf16, unless it is asked for the highest precision.
            return jnp.einsum(subscripts, a, b, precision="highest")
        a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
        return jnp.einsum(subscripts, a, b, preferred_element_type=jnp.float32)

    def _dropout(self, x: Array, hparam: str, key: Array | None) -> Array:
        kept = 1 - self.hparams[hparam]
        if key is None or kept == 1:
            return x
        return jnp.where(jax.random.bernoulli(key, kept, x.shape), x / kept, 0)
