"""Maps onto constrained vectors."""

import math
from typing import Any, cast

from probabstract import ops
from probabstract.bijectors.bijector import Bijector, Mapped
from probabstract.bijectors.formulas import append
from probabstract.bijectors.images import last
from probabstract.bijectors.linear import KeepsVolume
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option
from probabstract.parameters.constraints import Constraint, Rule

log_simplex = constraints.Rule(
    "the logarithms of numbers that sum to 1",
    1,
    lambda x: ops.abs(ops.logsumexp(x, -1)) <= constraints.SLACK,
    lambda x: ops.log(constraints.simplex.inner_point(x)),
)


class Ascending(Bijector):
    """Onto increasing vectors: y₀ = x₀, and yᵢ = yᵢ₋₁ + exp(xᵢ)."""

    forward_min_event_ndims = 1
    codomain = constraints.ordered

    def _forward_and_log_det(self, x: Array) -> Mapped:
        return ops.cumulative_sum(ops.concat([x[..., :1], ops.exp(x[..., 1:])], -1), -1), ops.sum(x[..., 1:], -1)

    def _inverse(self, y: Array) -> Array:
        return ops.concat([y[..., :1], ops.log(y[..., 1:] - y[..., :-1])], -1)


class _OneLonger(Bijector):
    """A map onto a surface, which adds one to the length of each axis of its events."""

    forward_min_event_ndims = cast(Any, 1)

    def _grown(self, shape: Shape, by: int) -> Shape:
        kept = len(shape) - self.forward_min_event_ndims
        for length in shape[kept:]:
            self._require(length + by >= 0, "events that are not empty", shape)
        return (*shape[:kept], *[length + by for length in shape[kept:]])

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return self._grown(shape, 1)

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return self._grown(shape, -1)


class _OntoSimplex(_OneLonger):
    codomain = constraints.simplex

    def _branches(self, y: Array) -> list[Mapped]:
        is_inside = ops.all(y > 0, -1)
        x, log_det = self._step_back(ops.where(is_inside[..., None], y, self.codomain.inner_point(y)))
        return [(x, ops.where(is_inside, log_det, -math.inf))]


class SoftmaxCentered(_OntoSimplex):
    """Onto the simplex: the softmax of x with a 0 appended.

    As in TFP, the log-determinant is for the simplex's area, so it is ½ log K more than the one for the first K − 1
    entries, which the Dirichlet's density and `IteratedSigmoidCentered` use.
    """

    def _forward_and_log_det(self, x: Array) -> Mapped:
        log_y = ops.log_softmax(append(x, 0.0))
        return ops.exp(log_y), _log_area(log_y)

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        log_y = ops.log(y)
        return log_y[..., :-1] - log_y[..., -1:], -_log_area(log_y)


def _log_area(log_y: Array) -> Array:
    return ops.sum(log_y, -1) + ops.log(ops.shape(log_y)[-1]) / 2


class IteratedSigmoidCentered(_OntoSimplex):
    """Onto the simplex by breaking a stick: each entry takes a sigmoid share of what is left. 0 gives equal parts."""

    def _forward_and_log_det(self, x: Array) -> Mapped:
        logits = x - _log_remaining(x)
        is_most = logits >= 0
        log_larger = ops.log_sigmoid(ops.where(is_most, logits, -logits))  # one logarithm serves both pieces
        log_taken, log_kept = log_larger + ops.where(is_most, 0.0, logits), log_larger - ops.where(is_most, logits, 0.0)
        log_y = ops.cumulative_sum(log_kept, -1, include_initial=True) + append(log_taken, 0.0)
        return ops.exp(log_y), ops.sum(log_y, -1)

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        log_y, later = ops.log(y), ops.flip(ops.cumulative_sum(ops.flip(y[..., 1:], -1), -1), -1)
        return log_y[..., :-1] - ops.log(later) + _log_remaining(later), -ops.sum(log_y, -1)


def _log_remaining(x: Array) -> Array:
    return ops.log(ops.flip(ops.arange(ops.shape(x)[-1], dtype=float)) + 1)


class OntoLogSimplex(_OneLonger):
    """The log-softmax of x with a 0 appended. Densities there are for the differences yᵢ − yₖ, which are x itself."""

    codomain = log_simplex

    def _forward_and_log_det(self, x: Array) -> Mapped:
        return ops.log_softmax(append(x, 0.0)), 0.0

    def _inverse(self, y: Array) -> Array:
        return y[..., :-1] - y[..., -1:]


class UnitVector(_OneLonger):
    """Onto the sphere by stereographic projection: y = (2x, |x|² − 1) / (|x|² + 1). The log-determinant is for area."""

    codomain = constraints.sphere

    def _forward_and_log_det(self, x: Array) -> Mapped:
        # Lengths are measured in units of the largest entry, so that their squares cannot overflow.
        unit = ops.stop_gradient(ops.max(ops.abs(append(x, 1.0)), -1, keepdims=True))
        z, one = x / unit, 1 / unit
        square = ops.sum(z * z, -1, keepdims=True)
        total = square + one * one
        log_stretch = math.log(2) - 2 * ops.log(unit) - ops.log(total)
        y = ops.concat([2 * z * one, square - one * one], -1) / total
        return y, ops.multiply(ops.shape(x)[-1], log_stretch[..., 0])

    def _inverse(self, y: Array) -> Array:
        across, height = y[..., :-1], y[..., -1:]
        # Near the pole, 1 − height has lost its digits.
        depth = ops.sum(across * across, -1, keepdims=True) / (1 + ops.abs(height))
        return across / ops.where(height > 0.5, depth, 1 - height)


class ZeroSums(Rule):
    """The arrays that sum to 0 along each of their last `ndims` axes."""

    def __init__(self, ndims: int) -> None:
        super().__init__("an array that sums to 0 along each axis", ndims, self._sums_to_zero, ops.zeros_like)

    def _sums_to_zero(self, x: Array) -> Array:
        axes = last(self.event_ndims)
        slack = constraints.SLACK * ops.sum(ops.abs(x), axes)
        sums = [ops.max(ops.abs(ops.sum(x, axis, keepdims=True)), axes) for axis in axes]
        return ops.isfinite(slack) & (ops.max(ops.stack(sums), 0) <= slack)


class ZeroSum(_OneLonger, KeepsVolume):
    """Onto the arrays that sum to 0 along each of their last `transform_ndims` axes, keeping lengths and angles."""

    transform_ndims: int = option(default=1)

    def _check(self) -> None:
        if self.transform_ndims < 1:
            raise ValueError(f"ZeroSum: transform_ndims must be 1 or more, got {self.transform_ndims}")

    @property
    def forward_min_event_ndims(self) -> int:
        return self.transform_ndims

    @property
    def codomain(self) -> Constraint:
        return constraints.zero_sum if self.transform_ndims == 1 else ZeroSums(self.transform_ndims)

    def _forward(self, x: Array) -> Array:
        for axis in range(-self.transform_ndims, 0):
            x = ops.moveaxis(x, axis, -1)
            root, total = ops.sqrt(ops.shape(x)[-1] + 1), ops.sum(x, -1, keepdims=True)
            x = ops.moveaxis(ops.concat([x - total / (root * (root + 1)), -total / root], -1), -1, axis)
        return x

    def _inverse(self, y: Array) -> Array:
        for axis in range(-self.transform_ndims, 0):
            y = ops.moveaxis(y, axis, -1)
            y = ops.moveaxis(y[..., :-1] - y[..., -1:] / (ops.sqrt(ops.shape(y)[-1]) + 1), -1, axis)
        return y
