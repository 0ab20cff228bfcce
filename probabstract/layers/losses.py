"""Scoring targets against distributions."""

from dataclasses import dataclass
from types import FunctionType
from typing import Any, Self

import keras

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.layers import carrying, configs
from probabstract.layers.keras_backend import serializable
from probabstract.ops import Array, Shape
from probabstract.runtime.arrays import is_native
from probabstract.runtime.dtypes import is_float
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
    y = y if is_native(y) else keras.ops.convert_to_tensor(y)
    if ops.dtype_of(y) != vars(distribution)["_conversion"].floats:
        y = decide(distribution._deciding_values()).floats(y)
    shape = ops.shape(y)
    wanted = (*(() if is_batched else shape[:1]), *distribution.batch_shape, *distribution.event_shape)
    if ops.same_shape(shape, wanted) or _fits(shape, wanted):
        return y
    if _fits(shape, (*wanted, 1)) and isinstance(shape[-1], int):
        return y[..., 0]
    if _fits((*shape, 1), wanted):
        return y[..., None]
    shown, drawn = ([length if isinstance(length, int) else None for length in one] for one in (shape, wanted))
    raise ValueError(f"the targets have the shape {tuple(shown)}, but the model's distribution is over {tuple(drawn)}")


@dataclass(frozen=True)
class Predicted:
    """A distribution on its way to a loss. Keras would take a bare one's parameters for several outputs."""

    distribution: Distribution
    is_batched: bool
    shape: tuple[int | None]
    """The number of examples, by which Keras weighs each batch."""


@serializable
class OutputLoss(keras.Loss):
    """Any loss, able to take a distribution. Keras's own losses take tensors, so they get what a metric would."""

    def __init__(self, loss: Any) -> None:
        self.loss = keras.losses.get(loss)
        is_object = isinstance(self.loss, keras.Loss)
        super().__init__("loss", self.loss.reduction if is_object else "sum_over_batch_size")
        self.function = self.loss.call if is_object else self.loss
        self.reduce = _Terms("terms", self.reduction)
        # Keras's reduction takes a tenth of a small eager step. On TensorFlow it also divides among replicas.
        self.is_a_plain_mean = self.reduction == "sum_over_batch_size" and keras.backend.backend() != "tensorflow"
        self.takes_tensors = str(getattr(self.loss, "__module__", None)).startswith("keras.")
        self.is_the_usual = _instructions(self.loss) == _instructions(negative_log_likelihood)

    def __call__(self, y: Array, output: Any, sample_weight: Array = None) -> Array:
        if isinstance(output, Predicted):
            y = aligned(y, output.distribution, output.is_batched)
            mask = vars(output.distribution)["_conversion"].mask
            if not self.takes_tensors:
                scored = carrying.bare(output.distribution) if self.is_the_usual else output.distribution
                return self._reduced(self.function(y, scored), sample_weight, mask)
            output = carrying.as_tensor(output.distribution, () if output.is_batched else ops.shape(y)[:1])
            y, output = (x[:, None] if x.ndim == 1 else x for x in (y, output))  # they average over the last axis
        return (self.loss if isinstance(self.loss, keras.Loss) else super().__call__)(y, output, sample_weight)

    def call(self, y: Array, output: Array) -> Array:
        is_flat = y.ndim == output.ndim - 1 and output.shape[-1] == 1
        return self.function(y[..., None] if is_flat else y, output)

    def _reduced(self, terms: Array, sample_weight: Array, mask: Array) -> Array:
        if sample_weight is None and mask is None and self.is_a_plain_mean and is_float(ops.dtype_of(terms)):
            return terms.mean()
        weights = (
            None if sample_weight is None else _along(keras.ops.convert_to_tensor(sample_weight), terms, "weights")
        )
        if mask is not None:
            mask = _along(mask, terms, "mask")
            terms = ops.where(mask, terms, 0.0)
            if self.reduction in ("sum_over_batch_size", "mean"):
                terms = terms / ops.maximum(ops.mean(ops.astype(mask, ops.dtype_of(terms))), keras.config.epsilon())
            elif self.reduction == "mean_with_sample_weight":
                weights = ops.where(mask, 1.0 if weights is None else weights, ops.zeros_like(terms))
        return self.reduce(terms, terms, weights)

    def get_config(self) -> dict[str, Any]:
        """The usual loss is stored by name, so that a lambda for it needs no trust."""
        return {"loss": configs.of_function(negative_log_likelihood if self.is_the_usual else self.loss)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(configs.to_function(config["loss"]))


def _along(x: Array, terms: Array, what: str) -> Array:
    if x.ndim == terms.ndim + 1 and x.shape[-1] == 1:
        return x[..., 0]
    if x.ndim > terms.ndim:
        raise ValueError(f"the loss has the shape {tuple(terms.shape)}, too few axes for {what} of {tuple(x.shape)}")
    return ops.expand_dims(x, tuple(range(x.ndim, terms.ndim)))


def _instructions(function: Any) -> Any:
    return isinstance(function, FunctionType) and (function.__code__.co_code, function.__code__.co_names)


class _Terms(keras.Loss):
    """Weighs and reduces terms as Keras does those of any other loss."""

    def call(self, _: Array, terms: Array) -> Array:
        return terms
