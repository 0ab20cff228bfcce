"""Whole numbers and weights for summing a mass function, however wide.

Windows at the mode and at the bounds are summed term by term. Between them the mass is smooth, so its sum is the
integral of its interpolant, with Euler and Maclaurin's corrections where the windows end.
"""

import math
from collections.abc import Callable

import numpy as np

from probabstract import ops
from probabstract.families.numerical.panels import Axis, nodes_and_weights
from probabstract.families.numerical.peaks import Peak
from probabstract.families.numerical.searches import leading
from probabstract.ops import Array

WINDOW = 64
_CORRECTIONS = (17 / 5760, -291 / 5760, 291 / 5760, -17 / 5760)
"""For the last two terms of a window and the two after them."""
_NEIGHBOURS = (-2, -1, 0, 1, 2, 3)


def _interpolation(x: Array) -> tuple[Array, Array]:
    """The whole numbers around x and Lagrange's weights for them, along a new first axis."""
    fraction, own = x - ops.floor(x), leading(_NEIGHBOURS, x)
    others = [leading(np.roll(_NEIGHBOURS, shift), x) for shift in range(1, len(_NEIGHBOURS))]
    return ops.floor(x) + own, math.prod([(fraction - other) / (own - other) for other in others])


def _windows(start: Array, end: Array, direction: int) -> tuple[Array, Array]:
    """The terms at both ends of the run of whole numbers from `start` to `end`."""
    count, steps = direction * (end - start) + 1, leading(range(WINDOW + 2), start)
    corrections = ops.where(count > 2 * WINDOW, leading([0] * (WINDOW - 2) + list(_CORRECTIONS), start), 0)
    near = ops.where(steps < ops.minimum(count, WINDOW), 1.0, 0.0) + corrections
    far = ops.where(steps < ops.minimum(count - WINDOW, WINDOW), 1.0, 0.0) + corrections
    return ops.concat([start + direction * steps, end - direction * steps]), ops.concat([near, far])


def that_matter(log_masses: Array, weights: Array, top: Array) -> Array:
    """The weights, with 0 for a mass that underflows beside the largest."""
    return ops.where(log_masses - top > math.log(ops.finfo(top).smallest_normal), weights, 0)


def middle(low: Array, high: Array, peak: Peak) -> Axis:
    """The ranges between the windows."""
    inset = WINDOW - 0.5
    return Axis(low + inset, peak.x - 1 - inset, peak.x + inset, high - inset, peak.width)


def points_and_weights(
    log_mass: Callable[[Array], Array],
    low: Array,
    high: Array,
    peak: Peak,
    marks: Array,
    reach: Array,
    rounds: int,
    may_shorten: bool,
) -> tuple[Array, Array]:
    """Along a new first axis. Weights may be negative, and are 0 where a point does not matter.

    If it `may_shorten`, the answer is only the windows when they can be seen to hold all the mass.
    """
    sides = _windows(peak.x - 1, low, -1), _windows(peak.x, high, 1)
    points, weights = [ops.concat(pair) for pair in zip(*sides, strict=True)]
    log_masses = log_mass(ops.where(weights != 0, points, peak.x))
    weights = that_matter(log_masses, weights, peak.height)
    is_slight = log_masses - peak.height < math.log(ops.finfo(low).eps) - 8
    if may_shorten and marks is None and ops.surely(is_slight | (weights == 0) | (weights == 1)):
        return points, weights

    def log_interpolant(x: Array) -> Array:
        neighbours, shares = _interpolation(x)
        return ops.log(ops.abs(ops.sum(shares * ops.exp(log_mass(neighbours) - peak.height), 0)))

    nodes, spans = nodes_and_weights(log_interpolant, middle(low, high, peak), marks, reach, rounds)
    neighbours, shares = _interpolation(nodes)
    between = ops.where(spans != 0, shares * spans, 0)
    flat = (len(_NEIGHBOURS) * ops.shape(nodes)[0], *ops.shape(low))
    return ops.concat([points, ops.reshape(neighbours, flat)]), ops.concat([weights, ops.reshape(between, flat)])
