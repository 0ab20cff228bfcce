from collections.abc import Iterable

from probabstract import ops, special
from probabstract.families.gamma_beta.of_beta import OfBeta, Split, is_saddle, logit_entropy
from probabstract.families.gamma_beta.of_gamma import is_surely_between
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.special.gamma_ratios import is_moderate, lgamma_size
from probabstract.special.short_cuts import absolute, short_cut


def _saddle_log_density(k: Array, m: Array, p: Array, q: Array) -> Array:
    """That of Beta(k + 1, m + 1), for k, m ≥ 0."""
    return special.log_binomial_term(k, m, p, q) + ops.log1p(k + m)


def _plain_log_density(a: Array, b: Array, x: Array) -> tuple[Array, Array]:
    powers = (a - 1) * ops.log(x) + (b - 1) * ops.log1p(-x)
    return powers - special.lbeta(a, b), lgamma_size(a + b, powers)


@short_cut(_plain_log_density, absolute)
def _log_density(a: Array, b: Array, x: Array) -> Array:
    def powers(a: Array, b: Array, x: Array) -> Array:
        return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.lbeta(a, b)

    def saddle(a: Array, b: Array, x: Array) -> Array:
        return _saddle_log_density(a - 1, b - 1, x, 1 - x)

    return ops.branch(is_saddle(a, b), saddle, powers, a, b, x)


class _OnInterval(OfBeta):
    """The formulas of a Beta variable itself, which a subclass may shift and stretch."""

    def _log_stretch(self, u: Array) -> Array:
        return ops.log_sigmoid(u) + ops.log_sigmoid(-u)

    def _mean(self) -> Array:
        a, b = self._shapes()
        return a / (a + b)

    def _variance(self) -> Array:
        a, b = self._shapes()
        return a / (a + b) * (b / (a + b)) / (a + b + 1)

    def _entropy(self) -> Array:
        a, b = self._shapes()
        return logit_entropy(a, b) - special.digamma_difference(a, b) - special.digamma_difference(b, a)


class Beta(_OnInterval):
    """The Beta distribution, with density xᵃ⁻¹ (1 − x)ᵇ⁻¹ / B(a, b) for a = concentration1 and b = concentration0."""

    concentration1: Array = parameter(constraints.positive)
    concentration0: Array = parameter(constraints.positive)

    def _support(self) -> Constraint:
        return constraints.unit_interval

    def _shapes(self) -> tuple[Array, Array]:
        return self.concentration1, self.concentration0

    def _x(self, u: Array) -> Array:
        return ops.sigmoid(u)

    def _split(self, x: Array) -> Split:
        return Split(x, 1 - x, ops.log(x) - ops.log1p(-x))

    def _log_prob(self, x: Array) -> Array:
        a, b = self._shapes()
        if is_moderate(a, b) and is_surely_between(x, 0, 1):
            return _plain_log_density(a, b, x)[0]
        return _log_density(a, b, x)

    def _mode(self) -> Array:
        """NaN for a flat density, or one with a pole at each end."""
        a, b = self._shapes()
        is_inside = (a > 1) & (b > 1)
        at_end = ops.where((a < b) & (b >= 1), 0.0, ops.where((b < a) & (a >= 1), 1.0, ops.nan))
        return ops.where(is_inside, (a - 1) / ops.where(is_inside, (a - 1) + (b - 1), 1), at_end)


class PERT(_OnInterval):
    """A Beta distribution on [low, high] with its mode at `peak`. A higher temperature makes it narrower."""

    low: Array = parameter(constraints.real)
    peak: Array = parameter(constraints.real)
    high: Array = parameter(constraints.real)
    temperature: Array = parameter(constraints.positive, default=4.0)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [
            (self.low < self.high, "low must be less than high"),
            ((self.low <= self.peak) & (self.peak <= self.high), "peak must lie between low and high"),
        ]

    def _support(self) -> Constraint:
        return constraints.Interval(self.low, self.high)

    def _width(self) -> Array:
        return self.high - self.low

    def _shares(self, x: Array) -> tuple[Array, Array]:
        return (x - self.low) / self._width(), (self.high - x) / self._width()

    def _shapes(self) -> tuple[Array, Array]:
        p, q = self._shares(self.peak)
        return 1 + self.temperature * p, 1 + self.temperature * q

    def _x(self, u: Array) -> Array:
        return ops.where(u < 0, self.low + self._width() * ops.sigmoid(u), self.high - self._width() * ops.sigmoid(-u))

    def _split(self, x: Array) -> Split:
        return Split(*self._shares(x), ops.log(x - self.low) - ops.log(self.high - x))

    def _log_stretch(self, u: Array) -> Array:
        return super()._log_stretch(u) + ops.log(self._width())

    def _log_prob(self, x: Array) -> Array:
        k, m = [self.temperature * share for share in self._shares(self.peak)]
        return _saddle_log_density(k, m, *self._shares(x)) - ops.log(self._width())

    def _mean(self) -> Array:
        return (self.low + self.high + self.temperature * self.peak) / (self.temperature + 2)

    def _variance(self) -> Array:
        return super()._variance() * ops.square(self._width())

    def _mode(self) -> Array:
        return self.peak

    def _entropy(self) -> Array:
        return super()._entropy() + ops.log(self._width())
