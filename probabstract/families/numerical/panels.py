"""Nodes and weights for integrating a density, from panels that are split where they are least accurate.

The panels lie along a coordinate t that is 0 at the bulk. Distance from the bulk grows exponentially with |t|, and
distance to a finite bound falls exponentially, so heavy tails and poles both become gentle decays.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from probabstract import ops
from probabstract.families.numerical.searches import leading, repeat_until
from probabstract.ops import Array

_EDGES = (0.6, 1.3, 2, 3, 4.5, 7, 11, 17, 27, 50, 120, 1000)
_FAR_EDGES = (21, 34, 42, 60, 72, 86, 102, 140, 165, 195, 235)
"""Out here a panel is never split for the sake of its mass, though it may hold most of the variance."""
_DEGREE = 12
_SPLIT, _PIECES = 2, 4
"""Each round cuts the worst two panels into quarters."""
_START, _STOP, _LOG_MASS, _LOG_ERROR, _LOG_TERMS = 0, 1, 2, 3, slice(4, None)
"""The columns of the table of panels. The last are what each node adds. One array compiles faster than five."""


class Axis(NamedTuple):
    """The range from `low` to `left`, where t ≤ 0, and that from `right` to `high`, where t ≥ 0."""

    low: Array
    left: Array
    right: Array
    high: Array
    width: Array

    def side(self, is_right: Array) -> tuple[Array, Array, Array, Array]:
        """Where the side starts and ends, its length, and its unit of distance."""
        start, end = ops.where(is_right, self.right, self.left), ops.where(is_right, self.high, self.low)
        least = ops.finfo(start).smallest_normal
        length = ops.maximum(ops.where(is_right, end - start, start - end), least)
        return start, end, length, ops.minimum(ops.maximum(self.width, least), length)

    def point(self, t: Array, is_right: Array) -> tuple[Array, Array]:
        """x and dx/dt."""
        start, end, length, unit = self.side(is_right)
        sign, distance = ops.where(is_right, 1.0, -1.0), unit * ops.expm1(ops.abs(t))
        crowding = 1 + distance / length
        x = ops.where(crowding < 2, start + sign * distance / crowding, end - sign * length / crowding)
        # The maximum keeps XLA from dividing once by a square, which would overflow.
        return x, ops.maximum((distance + unit) / crowding, 0) / crowding

    def coordinate(self, x: Array) -> Array:
        is_right = x > self.left
        start, _, length, unit = self.side(is_right)
        sign = ops.where(is_right, 1.0, -1.0)
        distance = ops.maximum(sign * (x - start), 0)
        return sign * ops.log1p(distance / ops.maximum(1 - distance / length, 0) / unit)

    def sides(self) -> Array:
        return leading([0, 1], self.low) > 0

    def gap(self, t: Array) -> Array:
        """For both sides, the distance from the point at |t| to the bound."""
        _, _, length, unit = self.side(self.sides())
        return length / (1 + unit * ops.expm1(t) / length)

    def reach(self, last_gap: Array, farthest: float) -> Array:
        """For both sides, the |t| at which x is `last_gap` from a finite bound, or else `farthest`."""
        _, end, length, unit = self.side(self.sides())
        limits = ops.finfo(end)
        to_bound = 2 * ops.log(length) - ops.log(last_gap) - ops.log(unit)
        overflow = math.log(limits.max) - 4 - ops.maximum(ops.log(unit), 0)
        reach = ops.minimum(ops.where(length < ops.inf, to_bound, farthest), overflow)
        return ops.where(length > limits.smallest_normal, reach, 0)


@cache
def _lobatto() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1], and the two highest Legendre polynomials at the nodes.

    The rule includes its ends, so it notices mass that crowds against them.
    """
    inner = np.real(legendre.Legendre.basis(_DEGREE).deriv().roots())
    nodes = np.concatenate([[-1], (inner - inner[::-1]) / 2, [1]])
    highest = legendre.legvander(nodes, _DEGREE).T[-2:]
    return (nodes + 1) / 2, 1 / (_DEGREE * (_DEGREE + 1) * highest[1] ** 2), highest


def _across(values: np.ndarray, axis: Axis) -> Array:
    return leading(values, axis.low)[None, ...]


def _nodes(axis: Axis, start: Array, stop: Array) -> tuple[Array, Array, Array]:
    """t, x and the weight of each panel's nodes, which lie along the second axis."""
    nodes, weights, _ = _lobatto()
    span = (stop - start)[:, None, ...]
    t = start[:, None, ...] + span * _across(nodes, axis)
    x, stretch = axis.point(t, (start + stop > 0)[:, None, ...])
    return t, x, stretch * span * _across(weights, axis)


def _measured(log_density: Callable[[Array], Array], axis: Axis, start: Array, stop: Array) -> Array:
    """Rows for the table of panels. The error is judged by the highest terms of the integrand's Legendre series."""
    _, x, weight = _nodes(axis, start, stop)
    log_terms, lowest = log_density(x) + ops.log(weight), -ops.finfo(x).max / 2
    log_terms = ops.where(log_terms < ops.inf, log_terms, -ops.inf)
    peak = ops.maximum(ops.max(log_terms, 1), lowest)
    filters = ops.stack([_across(row, axis) for row in (np.ones(_DEGREE + 1), *_lobatto()[2])])
    sums = ops.abs(ops.sum(filters * ops.exp(log_terms - peak[:, None, ...]), 2))
    log_mass, log_error = peak + ops.log(sums[0, ...]), ops.maximum(peak + ops.log(sums[1, ...] + sums[2, ...]), lowest)
    return ops.concat([ops.stack([start, stop, log_mass, log_error], 1), log_terms], 1)


def _table(log_density: Callable[[Array], Array], axis: Axis, edges: Array, rounds: int) -> Array:
    """The panels between the edges, after up to so many rounds of splitting."""
    taken, gain = _SPLIT * _PIECES, _SPLIT * (_PIECES - 1)

    def improve(table: Array) -> Array:
        table = ops.take_along_axis(table, ops.argsort(-table[:, _LOG_ERROR, ...], 0)[:, None, ...], 0)
        start, stop = table[:taken, _START, ...], table[:taken, _STOP, ...]
        is_new = table[0, _LOG_ERROR, ...] == ops.inf
        first, last = start[:_SPLIT, ...], stop[:_SPLIT, ...]
        cuts = [first, *[first + (last - first) * (k / _PIECES) for k in range(1, _PIECES)], last]
        start, stop = ops.where(is_new, start, ops.concat(cuts[:-1])), ops.where(is_new, stop, ops.concat(cuts[1:]))
        others = ops.where(is_new, table[taken:, ...], table[_SPLIT:-gain, ...])
        return ops.concat([_measured(log_density, axis, start, stop), others])

    def is_accurate(table: Array) -> Array:
        largest = ops.max(table[:, _LOG_MASS : _LOG_ERROR + 1, ...], 0)
        return ~(largest[1, ...] - largest[0, ...] > 0.75 * math.log(ops.finfo(table).eps))

    # New panels have an infinite error, so the first rounds measure them. Empty ones keep the shape fixed: they rank
    # last, and each later round drops as many as it gains.
    count = ops.shape(edges)[0] - 1
    first_rounds = math.ceil(count / taken)
    empties = first_rounds * taken + rounds * gain - count
    padding = ops.zeros((empties, *ops.shape(axis.low)))
    start, stop = ops.concat([edges[:-1, ...], padding]), ops.concat([edges[1:, ...], padding])
    nothing = ops.full_like(start, -ops.inf)
    log_error = ops.where(leading(range(count + empties), axis.low) < count, ops.inf, nothing)
    table = ops.stack([start, stop, nothing, log_error, *[nothing] * (_DEGREE + 1)], 1)
    return repeat_until(is_accurate, improve, table, first_rounds + rounds)


def nodes_and_weights(
    log_density: Callable[[Array], Array],
    axis: Axis,
    marks: Array,
    reach: Array,
    rounds: int,
    for_moments: bool = False,
) -> tuple[Array, Array]:
    """Along a new first axis. A weight is 0 where its node does not matter. `marks` are further edges, or None."""
    half = sorted(_EDGES + _FAR_EDGES * for_moments)
    edges = leading([*[-edge for edge in reversed(half)], 0, *half], axis.low) + ops.zeros_like(axis.low)
    edges = edges if marks is None else ops.sort(ops.concat([edges, axis.coordinate(marks)]), 0)
    table = _table(log_density, axis, ops.clip(edges, -reach[0, ...], reach[1, ...]), rounds)
    t, x, weight = _nodes(axis, table[:, _START, ...], table[:, _STOP, ...])
    # A node far out may add little to the mass and much to the variance.
    leverage = 2 * ops.where(ops.isinf(ops.where(t > 0, axis.high, axis.low)), ops.abs(t), 0)
    log_shares = table[:, _LOG_TERMS, ...] - ops.max(table[:, _LOG_MASS, ...], 0)
    matters = log_shares + leverage > 2 * math.log(ops.finfo(x).eps)
    flat = (ops.shape(x)[0] * (_DEGREE + 1), *ops.shape(axis.low))
    return ops.reshape(x, flat), ops.reshape(ops.where(matters, weight, 0), flat)
