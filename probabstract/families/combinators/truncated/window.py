"""The part of a distribution that lies between two bounds."""

import math

from probabstract import ops
from probabstract.families import numerical
from probabstract.families.combinators.truncated.masses import log_mass, refined_at_ends, start_of
from probabstract.families.continuous.standard.elementary import log_chance
from probabstract.families.distribution import Distribution
from probabstract.families.numerical.searches import search
from probabstract.families.widening import widened
from probabstract.ops import Array
from probabstract.special.series import by_precision


class Window:
    """What a truncated distribution computes. The logarithms of densities and masses may share any offset."""

    def __init__(self, low: Array, high: Array) -> None:
        self.low, self.high = low, high
        self.start = low
        """The point just below the window."""
        self._log_total: Array = None

    def log_density(self, x: Array) -> Array:
        raise NotImplementedError

    def log_between(self, start: Array, stop: Array) -> Array:
        """Of the mass from just above `start` to `stop`."""
        raise NotImplementedError

    def log_total(self) -> Array:
        if self._log_total is None:
            self._log_total = self.log_between(self.start, self.high)
        return self._log_total

    def log_prob(self, x: Array) -> Array:
        return self.log_density(x) - self.log_total()

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        starts, stops = ops.broadcast_arrays(self.start, x), ops.broadcast_arrays(x, self.high)
        below, above = ops.unstack(self.log_between(ops.stack(starts), ops.stack(stops)) - self.log_total())
        return log_chance(below, ops.exp(above)), log_chance(above, ops.exp(below))

    def quantile(self, whole: Distribution, p: Array) -> Array:
        raise NotImplementedError

    def draw(self, whole: Distribution, uniform: Array) -> Array:
        """The quantile, which here need be right only on the scale of the distribution's spread."""
        return self.quantile(whole, uniform)

    def mean(self, whole: Distribution) -> Array:
        return widened(numerical.mean, whole)

    def variance(self, whole: Distribution) -> Array:
        return widened(numerical.variance, whole)

    def mode(self, whole: Distribution) -> Array:
        return widened(numerical.mode, whole)

    def entropy(self, whole: Distribution) -> Array:
        return widened(numerical.entropy, whole)

    def held(self, x: Array) -> Array:
        """`x`, moved back inside if it has rounded to beyond a bound."""
        return ops.where(x < self.low, self.low, ops.where(x > self.high, self.high, x))


@search
def _by_constant_hazard(base: Distribution, low: Array, high: Array, p: Array) -> Array:
    """A guess at the quantile of a window that leaves out much of one tail, and otherwise NaN."""
    log_above_low, log_below_high = base.log_survival_function(low), base.log_cdf(high)
    is_upper = log_above_low < log_below_high
    log_tail, dense = ops.minimum(log_above_low, log_below_high), ops.where(is_upper, low, high)
    share = ops.minimum(ops.exp(log_mass(base, low, high) - log_tail), 1)
    # Where the window ends before the tail does, the hazard is the one that makes level 1 land on that end.
    length = ops.where(share < 0.999, (high - low) / -ops.log1p(-share), ops.exp(log_tail - base.log_prob(dense)))
    step = ops.where(is_upper, -ops.log1p(-p * share), ops.log1p((p - 1) * share)) * length
    return ops.where(log_tail < -0.3, dense + step, math.nan)


class GeneralWindow(Window):
    """Through the public methods of any distribution."""

    def __init__(self, base: Distribution, low: Array, high: Array) -> None:
        super().__init__(low, high)
        self.base, self.start = base, start_of(base, low)

    def log_density(self, x: Array) -> Array:
        return self.base.log_prob(x)

    def log_between(self, start: Array, stop: Array) -> Array:
        return log_mass(self.base, start, stop)

    def log_prob(self, x: Array) -> Array:
        log_prob = super().log_prob(x)
        is_discrete = numerical.scalar_support(self.base).is_discrete
        return refined_at_ends(log_prob, self.base, x, self.low, self.high) if is_discrete else log_prob

    def quantile(self, whole: Distribution, p: Array) -> Array:
        if whole.support.is_discrete:
            return numerical.quantile(whole, p)
        return numerical.quantile(whole, p, _by_constant_hazard(self.base, self.low, self.high, p))

    def draw(self, whole: Distribution, uniform: Array) -> Array:
        """By the base's own quantile function, wherever its levels are fine enough to resolve the window."""
        base, limits = self.base, ops.finfo(uniform)
        if not base._defines("_quantile"):
            return self.quantile(whole, uniform)
        below, above = base.cdf(self.start), base.survival_function(self.high)
        mass = ops.exp(self.log_total())
        is_resolved = (mass > by_precision(mass, 0.05, 1e-4) * (below + mass)) & (mass > limits.smallest_normal**0.5)
        level = below + uniform * mass
        level = ops.minimum(ops.where(level < 0.5, level, 1 - (above + (1 - uniform) * mass)), 1 - limits.eps / 2)
        direct = self.held(base.quantile(ops.where(is_resolved, level, 0.5)))
        if ops.surely(is_resolved):
            return direct
        # A search ends at once for a level that is NaN.
        return ops.where(is_resolved, direct, self.quantile(whole, ops.where(is_resolved, math.nan, uniform)))


class LocationScaleWindow(Window):
    """On a family that peaks at `loc`."""

    def __init__(self, loc: Array, scale: Array, low: Array, high: Array) -> None:
        super().__init__(low, high)
        self.loc, self.scale = loc, scale

    def scaled(self, x: Array, origin: Array) -> Array:
        """(x − origin) / scale, with no gradient where either is infinite."""
        gap = x - origin
        is_finite = ops.isfinite(gap)
        if ops.surely(is_finite):
            return gap / self.scale
        return ops.where(is_finite, ops.where(is_finite, gap, 0) / self.scale, ops.stop_gradient(gap))

    def mode(self, whole: Distribution) -> Array:
        return self.held(self.loc)
