"""Correlation as a function of the squared distance q, in length scales. Each comes with its slope in q."""

from collections.abc import Callable
from typing import NamedTuple

from probabstract import ops
from probabstract.ops import Array


class Profile(NamedTuple):
    """`value(q, shape)`, and its derivatives as functions of `(value, q, shape)`."""

    value: Callable[[Array, Array], Array]
    slope: Callable[[Array, Array, Array], Array]
    slope_in_shape: Callable[[Array, Array, Array], Array] | None = None


def _root(q: Array) -> Array:
    """√q, with a derivative of zero at zero."""
    return ops.sqrt(ops.where(q > 0, q, ops.stop_gradient(q)))


def _matern_one_half_slope(value: Array, q: Array, _: Array) -> Array:
    # The kernel has a kink at zero, where its slopes on opposite sides cancel.
    return ops.where(q > 0, -0.5 * value, 0.0) / ops.sqrt(ops.where(q > 0, q, 1.0))


def _matern_three_halves(q: Array, _: Array) -> Array:
    s = ops.sqrt(3 * q)
    return (1 + s) * ops.exp(-s)


def _matern_five_halves(q: Array, _: Array) -> Array:
    s = ops.sqrt(5 * q)
    return (1 + s + q * (5 / 3)) * ops.exp(-s)


def _matern_five_halves_slope(value: Array, q: Array, _: Array) -> Array:
    linear = 1 + _root(5 * q)
    return value * linear / (-1.2 * linear - 2 * q)


PROFILES = {
    "chord": Profile(lambda q, _: 1 - 0.5 * q, lambda value, q, _: ops.full_like(q, -0.5)),  # its angle's cosine
    "exponentiated quadratic": Profile(lambda q, _: ops.exp(-0.5 * q), lambda value, q, _: -0.5 * value),
    "matern 1/2": Profile(lambda q, _: ops.exp(-ops.sqrt(q)), _matern_one_half_slope),
    "matern 3/2": Profile(_matern_three_halves, lambda value, q, _: -1.5 * value / (1 + _root(3 * q))),
    "matern 5/2": Profile(_matern_five_halves, _matern_five_halves_slope),
    "rational quadratic": Profile(
        lambda q, rate: ops.exp(-rate * ops.log1p(q / (2 * rate))),
        lambda value, q, rate: -value * rate / (2 * rate + q),
        lambda value, q, rate: value * (q / (2 * rate + q) - ops.log1p(q / (2 * rate))),
    ),
}


@ops.routine()
def radial_correlation(q: Array, shape: Array, *, profile: str) -> Array:
    return PROFILES[profile].value(q, shape)


def _slope_in_shape(value: Array, q: Array, shape: Array, *, profile: str) -> Array:
    slope = PROFILES[profile].slope_in_shape
    return slope(value, q, shape) if slope else None


radial_correlation.derivatives(lambda *at, profile: PROFILES[profile].slope(*at), _slope_in_shape)
