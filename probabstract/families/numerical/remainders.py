"""The mass that lies beyond the last panel on each side: nearer to a bound, or farther out, than floats can follow.

There the density is taken for a power of the distance, and a function for a power of it or a quadratic in its
logarithm. Three probes on each side show which. Arrays have an axis of probes, outermost first, then one of sides.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from probabstract import ops
from probabstract.families.numerical.panels import Axis
from probabstract.families.numerical.searches import leading
from probabstract.ops import Array

PROBES = 3


class Probes(NamedTuple):
    points: Array
    distances: Array
    """From the bound, or on an infinite side from the bulk. They are 0 where the remainder does not matter."""
    depths: Array
    """How far inward of the last panel's end each lies, in the logarithm of distance."""


def probed(
    log_density: Callable[[Array], Array], axis: Axis, farthest: float, log_mass: Array, *, whole: bool
) -> tuple[Array, Probes]:
    """For both sides the |t| at which the panels stop, and the probes. `log_mass` is about that of the whole."""
    start, end, length, unit = axis.side(axis.sides())
    limits, is_open, outward = ops.finfo(end), ops.isinf(end), leading([-1, 1], axis.low)
    rounding = limits.eps * ops.abs(ops.where(is_open, 0, end))
    finest = ops.minimum(ops.maximum(rounding, 1e4 * limits.smallest_normal), length / 16)
    # Beside a pole, the error from rounding x and that of the power law balance at this distance.
    balanced = ops.clip(ops.sqrt(rounding) * ops.sqrt(unit), finest, length / 16)
    nearest, far = ops.maximum(balanced / 50, finest), axis.reach(finest, farthest)
    spacing = (ops.log(unit) - ops.log(nearest)) / 4
    spacing = ops.where(is_open, far / 4, ops.where(rounding >= finest, ops.minimum(spacing, 2), spacing))
    ranks = leading(range(PROBES), end)
    steps = ranks * spacing
    points = ops.where(
        is_open, start + outward * unit * ops.expm1(far - steps), end - outward * nearest * ops.exp(steps)
    )
    points = ops.floor(points) if whole else points
    distances = ops.abs(points - ops.where(is_open, start, end))
    # Where too few floats lie between the bulk and a bound, the density is taken for constant.
    is_resolved = is_open | ops.all(distances[1:, ...] > distances[:-1, ...], 0)
    points = ops.where(is_resolved, points, points[0, ...])
    distances, heights = ops.where(is_resolved, distances, nearest * ops.exp(ranks)), log_density(points)

    is_pole = (_slopes(heights, ops.log(distances))[0] < -0.1) & (not whole)
    reach = axis.reach(ops.where(is_pole, balanced, finest), farthest)
    depths = ops.log(ops.where(is_open, unit * ops.expm1(reach) / distances, distances / axis.gap(reach)))
    log_terms = heights + ops.log(distances)
    leverage = ops.where(is_open, 2 * reach, 0)  # for the variance
    matters = log_terms[0, ...] + leverage - ops.minimum(log_mass, 0) > 2 * math.log(limits.eps)
    is_falling = ops.all(ops.isfinite(log_terms) & ops.isfinite(depths), 0) & (_slopes(log_terms, depths)[0] > 0)
    is_used = matters & is_falling & (reach > 0) & (is_open | (not whole))
    return reach, Probes(points, ops.where(is_used, distances, 0), ops.where(is_used, depths, ranks))


def _slopes(values: Array, depths: Array) -> Sequence[Array]:
    """Between the outer two probes, and between the inner two."""
    return ops.unstack((values[1:, ...] - values[:-1, ...]) / (depths[1:, ...] - depths[:-1, ...]))


class Remainder(NamedTuple):
    """Its mass is exponential in depth, at the first of two `rates`. The second, from further in, is a check."""

    log_mass: Array
    rates: Sequence[Array]
    depths: Array

    @classmethod
    def of(cls, probes: Probes, log_probs: Array) -> "Remainder":
        is_used, depths = probes.distances > 0, probes.depths
        log_terms = ops.where(is_used, log_probs + ops.log(ops.where(is_used, probes.distances, 1)), depths)
        rates = _slopes(log_terms, depths)
        log_mass = log_terms[0, ...] - rates[0] * depths[0, ...] - ops.log(rates[0])
        return cls(ops.where(is_used[0, ...], log_mass, -ops.inf), rates, depths)

    def mean(self, values: Array) -> tuple[Array, Array]:
        """The mean over it of a function with these values at the probes, and about how much of that is in doubt."""
        is_used, is_finite = self.log_mass > -ops.inf, ops.all(ops.isfinite(values), 0)
        overflow, values = ops.stop_gradient(values[0, ...]), ops.where(is_used & is_finite, values, 0)
        rate, last, (outer, middle, inner) = self.rates[0], values[0, ...], ops.unstack(self.depths)

        growth, inner_growth = _slopes(-ops.log(ops.abs(ops.where(values == 0, 1, values))), self.depths)
        is_steady = ops.abs(inner_growth - growth) < 0.01 * ops.abs(growth)
        is_power = (is_steady & (ops.abs(growth) * (inner - outer) > 1)) | (growth > 0.5)
        margin = rate - ops.where(is_power, growth, 0)
        diverges = is_power & (margin < math.sqrt(ops.finfo(rate).eps))
        margin = ops.where(diverges, 1, margin)
        power = last * ops.exp((rate - margin) * outer) * (rate / margin)

        # Probes that lie close together would magnify the error in a bend.
        slope, inner_slope = _slopes(ops.where(is_power, 0, values), self.depths)
        bend, spread = ops.where(middle - outer > 3, (inner_slope - slope) / (inner - outer), 0), 1 / rate
        quadratic = last - slope * (spread + outer) + bend * ((spread + outer) * (spread + middle) + spread * spread)

        mean = ops.where(diverges, ops.sign(overflow) * ops.inf, ops.where(is_power, power, quadratic))
        drift = (self.rates[1] - rate) - ops.where(is_power, inner_growth - growth, 0)
        return ops.where(is_used & ~is_finite, overflow, mean), ops.abs(drift) / margin
