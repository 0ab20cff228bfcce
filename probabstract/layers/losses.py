"""Scoring targets against distributions."""

from typing import Any

import keras

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.layers.keras_backend import serializable
from probabstract.ops import Array, Shape
from probabstract.runtime.placement import decide


@serializable
def negative_log_likelihood(y: Array, distribution: Distribution) -> Array:
    """The usual loss. Unlike a lambda, it is known by name when a saved model is loaded."""
    return -distribution.log_prob(y)


def _fits(shape: Shape, wanted: Shape) -> bool:
    """A length that a trace does not know yet fits any but 1, which would broadcast."""
    return len(shape) == len(wanted) and all(
        a == b
        if isinstance(a, int) and isinstance(b, int)
        else axis == 0 or not ops.same_shape((a if isinstance(a, int) else b,), (1,))
        for axis, (a, b) in enumerate(zip(shape, wanted, strict=True))
    )


def aligned(y: Array, distribution: Distribution, is_batched: bool) -> Array:
    """The targets in the shape of the distribution's draws. Only a last axis of length 1 is added or dropped."""
    y = decide(distribution._deciding_values()).floats(keras.ops.convert_to_tensor(y))
    shape = ops.shape(y)
    wanted = (*(() if is_batched else shape[:1]), *distribution.batch_shape, *distribution.event_shape)
    if _fits(shape, wanted):
        return y
    if _fits(shape, (*wanted, 1)) and isinstance(shape[-1], int):
        return y[..., 0]
    if _fits((*shape, 1), wanted):
        return y[..., None]
    shown, drawn = ([length if isinstance(length, int) else None for length in one] for one in (shape, wanted))
    raise ValueError(f"the targets have the shape {tuple(shown)}, but the model's distribution is over {tuple(drawn)}")


def output_loss(loss: Any, y: Array, output: Any, sample_weight: Array, is_batched: bool) -> Array:
    """One output's loss, reduced as Keras reduces any other."""
    loss = keras.losses.get(loss)
    reduction = loss.reduction if isinstance(loss, keras.Loss) else "sum_over_batch_size"
    if not isinstance(output, Distribution):
        return (loss if isinstance(loss, keras.Loss) else _Wrapped(loss))(y, output, sample_weight)
    targets = aligned(y, output, is_batched)
    terms = loss.call(targets, output) if isinstance(loss, keras.Loss) else loss(targets, output)
    if sample_weight is not None:
        weights = keras.ops.convert_to_tensor(sample_weight)
        sample_weight = ops.expand_dims(weights, tuple(range(weights.ndim, terms.ndim)))
    return _Wrapped(lambda _, given: given, reduction)(terms, terms, sample_weight)


class _Wrapped(keras.Loss):
    def __init__(self, function: Any, reduction: str = "sum_over_batch_size") -> None:
        super().__init__(name="loss", reduction=reduction)
        self.function = function

    def call(self, y: Array, output: Array) -> Array:
        is_flat = y.ndim == output.ndim - 1 and output.shape[-1] == 1
        return self.function(y[..., None] if is_flat else y, output)
