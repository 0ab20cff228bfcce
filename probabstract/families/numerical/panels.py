"""Nodes and weights for integrating a density, from panels that are split where they are least accurate.

The panels lie along a coordinate t that is 0 at the bulk. Distance from the bulk grows exponentially with |t|, and
distance to a finite bound falls exponentially, so heavy tails and poles both become gentle decays.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from probabstract import ops
from probabstract.families.numerical.searches import leading, repeat_until
from probabstract.ops import Array

_EDGES = (0.6, 1.3, 2, 3, 4.5, 7, 11, 17, 27, 50, 120, 1000)
_DEGREE = 12
_SPLIT, _PIECES = 2, 4
"""Each round cuts the worst two panels into quarters."""


class Axis(NamedTuple):
    """The range from `low` to `left`, where t ≤ 0, and that from `right` to `high`, where t ≥ 0."""

    low: Array
    left: Array
    right: Array
    high: Array
    width: Array

    def _side(self, is_right: Array) -> tuple[Array, Array, Array, Array]:
        """Where the side starts and ends, its length, and its unit of distance."""
        start, end = ops.where(is_right, self.right, self.left), ops.where(is_right, self.high, self.low)
        least = ops.finfo(start).smallest_normal
        length = ops.maximum(ops.where(is_right, end - start, start - end), least)
        return start, end, length, ops.minimum(ops.maximum(self.width, least), length)

    def point(self, t: Array, is_right: Array) -> tuple[Array, Array]:
        """x and dx/dt."""
        start, end, length, unit = self._side(is_right)
        sign, distance = ops.where(is_right, 1.0, -1.0), unit * ops.expm1(ops.abs(t))
        crowding = 1 + distance / length
        x = ops.where(crowding < 2, start + sign * distance / crowding, end - sign * length / crowding)
        return x, (distance + unit) / crowding / crowding

    def coordinate(self, x: Array) -> Array:
        is_right = x > self.left
        start, _, length, unit = self._side(is_right)
        sign = ops.where(is_right, 1.0, -1.0)
        distance = ops.maximum(sign * (x - start), 0)
        return sign * ops.log1p(distance / ops.maximum(1 - distance / length, 0) / unit)

    def reach(self, is_right: Array, farthest: float) -> Array:
        """The |t| at which a finite bound can no longer be told from x, or `farthest` toward an infinite one."""
        _, end, length, unit = self._side(is_right)
        limits = ops.finfo(end)
        last_gap = ops.minimum(ops.maximum(limits.eps * ops.abs(end), 4 * limits.smallest_normal), limits.eps * length)
        to_bound = 2 * ops.log(length) - ops.log(last_gap) - ops.log(unit)
        overflow = math.log(limits.max) - 4 - ops.maximum(ops.log(unit), 0)
        reach = ops.minimum(ops.where(length < ops.inf, to_bound, farthest), overflow)
        return ops.where(length > limits.smallest_normal, reach, 0)


class _Panels(NamedTuple):
    start: Array
    stop: Array
    log_mass: Array
    log_error: Array
    log_terms: Array
    """What each node adds to the integral, with the nodes along the second axis."""


def _lobatto() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1], and the two highest Legendre polynomials at the nodes.

    The rule includes its ends, so it notices mass that crowds against them.
    """
    inner = legendre.Legendre.basis(_DEGREE).deriv().roots()
    nodes = np.concatenate([[-1], (inner - inner[::-1]) / 2, [1]])
    highest = legendre.legvander(nodes, _DEGREE).T[-2:]
    return (nodes + 1) / 2, 1 / (_DEGREE * (_DEGREE + 1) * highest[1] ** 2), highest


def nodes_and_weights(
    log_density: Callable[[Array], Array], axis: Axis, marks: Array, *, rounds: int, farthest: float
) -> tuple[Array, Array]:
    """Along a new first axis. A weight is 0 where its node does not matter. `marks` are further edges, or None."""
    limits = ops.finfo(axis.low)
    nodes, weights, highest = _lobatto()

    def across(values: np.ndarray) -> Array:
        return leading(values, axis.low)[None]

    def place(start: Array, stop: Array) -> tuple[Array, Array, Array]:
        span = (stop - start)[:, None]
        t = start[:, None] + span * across(nodes)
        x, stretch = axis.point(t, (start + stop > 0)[:, None])
        return t, x, stretch * span * across(weights)

    def measure(start: Array, stop: Array) -> _Panels:
        _, x, weight = place(start, stop)
        log_terms = log_density(x) + ops.log(weight)
        log_terms = ops.where(log_terms < ops.inf, log_terms, -ops.inf)
        peak = ops.maximum(ops.max(log_terms, 1), -limits.max / 2)
        terms = ops.exp(log_terms - peak[:, None])
        rest = sum([ops.abs(ops.sum(terms * across(polynomial), 1)) for polynomial in highest])
        log_error = ops.maximum(peak + ops.log(rest), -limits.max / 2)
        return _Panels(start, stop, peak + ops.log(ops.sum(terms, 1)), log_error, log_terms)

    def refine(panels: _Panels) -> _Panels:
        order = ops.argsort(-panels.log_error, 0)
        ranked = [ops.take_along_axis(one, order if one.ndim == order.ndim else order[:, None], 0) for one in panels]
        start, stop = ranked[0][:_SPLIT], ranked[1][:_SPLIT]
        cuts = [start, *[start + (stop - start) * (k / _PIECES) for k in range(1, _PIECES)], stop]
        new = measure(ops.concat(cuts[:-1]), ops.concat(cuts[1:]))
        return _Panels(*[ops.concat([one, old[_SPLIT:-gain]]) for one, old in zip(new, ranked, strict=True)])

    def is_accurate(panels: _Panels) -> Array:
        return ~(ops.max(panels.log_error, 0) - ops.max(panels.log_mass, 0) > 0.75 * math.log(limits.eps))

    edges = leading([*[-edge for edge in reversed(_EDGES)], 0, *_EDGES], axis.low) + ops.zeros_like(axis.low)
    edges = edges if marks is None else ops.sort(ops.concat([edges, axis.coordinate(marks)]), 0)
    reach = axis.reach(leading([0, 1], axis.low) > 0, farthest)
    edges = ops.clip(edges, -reach[0], reach[1])
    # Empty panels keep the shapes fixed. They rank last, and each round drops as many as it gains.
    gain = _SPLIT * (_PIECES - 1)
    padded = [
        ops.concat([one, ops.full((rounds * gain, *ops.shape(one)[1:]), empty)])
        for one, empty in zip(measure(edges[:-1], edges[1:]), (0.0, 0.0, -ops.inf, -ops.inf, -ops.inf), strict=True)
    ]
    panels = repeat_until(is_accurate, refine, _Panels(*padded), rounds)

    t, x, weight = place(panels.start, panels.stop)
    # A node far out may add little to the mass and much to the variance.
    leverage = 2 * ops.where(ops.isinf(ops.where(t > 0, axis.high, axis.low)), ops.abs(t), 0)
    matters = panels.log_terms - ops.max(panels.log_mass, 0) + leverage > 2 * math.log(limits.eps)
    flat = (ops.shape(x)[0] * len(nodes), *ops.shape(axis.low))
    last, beyond = _beyond_reach(log_density, axis, reach)
    return ops.concat([ops.reshape(x, flat), last]), ops.concat(
        [ops.reshape(ops.where(matters, weight, 0), flat), beyond]
    )


def _beyond_reach(log_density: Callable[[Array], Array], axis: Axis, reach: Array) -> tuple[Array, Array]:
    """The last node of each side, and a weight for the mass between it and a pole, where the density is a power."""
    is_right = leading([0, 1], axis.low) > 0
    x, _ = axis.point(ops.stack([reach, reach - 1]), is_right)
    gap, heights = ops.abs(x - ops.stack([axis.low, axis.high])), log_density(x)
    power = 1 + (heights[1] - heights[0]) / ops.log(gap[1] / gap[0])
    return x[0], ops.where((reach > 1) & (power > 0) & (power < 0.99), gap[0] / power, 0)
