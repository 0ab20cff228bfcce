"""What the functions of a Gamma variable share. Throughout, Z has concentration a and rate 1."""

import math
from functools import partial

from probabstract import ops, random, special
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.distribution import Distribution
from probabstract.families.tails import from_log
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.gamma_ratios import is_moderate
from probabstract.special.series import bernoulli, by_precision, polynomial


def is_negligible(z: Array) -> Array:
    """Whether e⁻ᶻ is 1 to the last digit of any result. Formulas then use log z, which does not underflow."""
    return z < ops.finfo(z).eps ** 2


def is_surely_between(x: Array, low: float, high: float) -> bool:
    """Whether all of `x` can be seen to lie strictly between the bounds. It makes no array, so short cuts are cheap."""
    seen = ops.peek(x)
    return seen is not None and constraints.Interval(low, high, "()").holds(seen)


def _log_power_law(a: Array, _: Array, log_z: Array, *, upper: bool) -> Array:
    lower = a * log_z - special.lgamma_ratio(1.0, a)
    return special.log1mexp(lower) if upper else lower


def log_gamma_tail(a: Array, z: Array, log_z: Array, *, upper: bool) -> Array:
    """log P(Z ≤ z), or log P(Z > z)."""
    incomplete = special.log_gammaincc if upper else special.log_gammainc
    return ops.branch(
        is_negligible(z), partial(_log_power_law, upper=upper), lambda a, z, _: incomplete(a, z), a, z, log_z
    )


def _gamma_tail(a: Array, z: Array, log_z: Array, *, upper: bool) -> Array:
    def power_law(*arrays: Array) -> Array:
        return from_log(_log_power_law(*arrays, upper=upper))

    incomplete = special.gammaincc if upper else special.gammainc
    return ops.branch(is_negligible(z), power_law, lambda a, z, _: incomplete(a, z), a, z, log_z)


def log_gamma_entropy(a: Array) -> Array:
    """The entropy of log Z: a + log Γ(a) − a ψ(a), with the terms that cancel at large a taken out."""
    return LOG_SQRT_2PI - ops.log(a) / 2 + special.stirling_remainder(a) - a * special.digamma_remainder(a)


def _root_ratio_series(a: Array) -> tuple[int, dict[int, float]]:
    """How far to step up from a, and the coefficient of each power of 1/a that then counts."""
    steps, terms = by_precision(a, (3, 5), (6, 12))
    return steps, {n: (2.0**-n - 2) * float(bernoulli(n + 1)) / (n * (n + 1)) for n in range(1, 2 * terms, 2)}


@ops.routine(fused=True)
def log_root_ratio(a: Array) -> Array:
    """log(E√Z / √a) = log Γ(a + ½) − log Γ(a) − ½ log a. From a to a + 1 it gains ½ log(1 + 1/(4a(a + 1)))."""
    (steps, series), excess = _root_ratio_series(a), 0.0
    for j in range(steps):
        excess = excess + (1 + excess) * (0.25 / ((a + j) * (a + (j + 1))))
    inverse = 1 / (a + steps)
    return inverse * polynomial(list(series.values()), inverse * inverse) - 0.5 * ops.log1p(excess)


def _root_ratio_slope(_: Array, a: Array) -> Array:
    steps, series = _root_ratio_series(a)
    square = ops.square(1 / (a + steps))
    start = -square * polynomial([n * term for n, term in series.items()], square)
    return sum([0.25 / (a + j) / (a + (j + 0.5)) / (a + (j + 1)) for j in range(steps)], start)


log_root_ratio.derivatives(_root_ratio_slope)


def quotient_or_inf(top: Array, bottom: Array) -> Array:
    """A moment that is top/bottom while the bottom is positive, and diverges after."""
    return ops.where(bottom > 0, top / ops.where(bottom > 0, bottom, 1), ops.inf)


def _is_plain(a: Array, z: Array) -> bool:
    """Whether the plain form of the density can be seen to serve everywhere."""
    return is_moderate(a) and is_surely_between(z, ops.finfo(z).eps ** 2, math.inf)


def _is_saddle(a: Array, z: Array) -> Array:
    """Where the saddle-point form of the density serves. Elsewhere the plain form has nothing to cancel."""
    return (a > 0.5) & ~is_negligible(z) & (z < ops.inf)


def _plain_log_density(a: Array, z: Array, log_z: Array) -> Array:
    """That of log Z."""
    return a * log_z - z - special.lgamma(a)


class OfGamma(Distribution):
    """X for which log Z = log rate + power·X. A subclass gives `_a`, `_log_rate` and `_z`."""

    _power = 1.0

    def _a(self) -> Array:
        return self.concentration  # type: ignore[attr-defined]

    def _log_rate(self) -> Array:
        raise NotImplementedError

    def _z(self, x: Array) -> Array:
        """Z at x, with as little rounding as can be."""
        raise NotImplementedError

    def _log_z(self, x: Array) -> Array:
        return self._log_rate() + self._power * x

    def _x(self, log_z: Array) -> Array:
        return (log_z - self._log_rate()) / self._power

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._x(random.log_gamma(key, self._a(), shape))

    def _log_prob(self, x: Array) -> Array:
        def saddle(a: Array, z: Array, _: Array) -> Array:
            return special.log_poisson_term(a, z) + ops.log(a)

        a, z = self._a(), self._z(x)
        if _is_plain(a, z):
            return _plain_log_density(a, z, ops.log(z))
        return ops.branch(_is_saddle(a, z), saddle, _plain_log_density, a, z, self._log_z(x))

    def _cdf(self, x: Array) -> Array:
        return _gamma_tail(self._a(), self._z(x), self._log_z(x), upper=self._power < 0)

    def _survival_function(self, x: Array) -> Array:
        return _gamma_tail(self._a(), self._z(x), self._log_z(x), upper=self._power > 0)

    def _log_cdf(self, x: Array) -> Array:
        return log_gamma_tail(self._a(), self._z(x), self._log_z(x), upper=self._power < 0)

    def _log_survival_function(self, x: Array) -> Array:
        return log_gamma_tail(self._a(), self._z(x), self._log_z(x), upper=self._power > 0)

    def _quantile(self, p: Array) -> Array:
        inverse = special.log_gammaincinv if self._power > 0 else special.log_gammainccinv
        return self._x(inverse(self._a(), p))

    def _mean(self) -> Array:
        return self._x(special.digamma(self._a()))

    def _variance(self) -> Array:
        return special.trigamma(self._a())

    def _mode(self) -> Array:
        return self._x(ops.log(self._a()))

    def _entropy(self) -> Array:
        return log_gamma_entropy(self._a())


class PowerOfGamma(OfGamma):
    """X for which Z = rate·X^power. A subclass also gives the mean and the variance."""

    def _support(self) -> Constraint:
        return constraints.nonnegative if self._power > 0 else constraints.positive

    def _log_z(self, x: Array) -> Array:
        return super()._log_z(ops.log(x))

    def _x(self, log_z: Array) -> Array:
        return ops.exp(super()._x(log_z))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        a, log_z = self._a(), random.log_gamma(key, self._a(), shape)
        log_x, z = super()._x(log_z), ops.exp(log_z)
        x = ops.exp(log_x)
        is_exact = ~is_negligible(z) & (ops.abs(log_x) < math.log(ops.finfo(x).max) - 8)
        if ops.surely(is_exact):
            return x, self._log_prob(x)
        from_logs = _plain_log_density(a, z, log_z) + math.log(abs(self._power)) - log_x
        return x, ops.where(is_exact, self._log_prob(ops.exp(ops.where(is_exact, log_x, 0))), from_logs)

    def _log_prob(self, x: Array) -> Array:
        power, log_power = self._power, math.log(abs(self._power))

        def saddle(a: Array, log_rate: Array, z: Array, _: Array) -> Array:
            constant = log_rate if power == 1 else log_rate / power + log_power + special.lgamma_ratio(a, 1 - 1 / power)
            return special.log_poisson_term(a - 1 / power, z) + constant

        def plain(a: Array, log_rate: Array, z: Array, x: Array) -> Array:
            return special.xlogy(power * a - 1, x) - z + (a * log_rate + log_power - special.lgamma(a))

        a, z, log_rate = self._a(), self._z(x), self._log_rate()
        if _is_plain(a, z):
            return (a - 1 / power) * ops.log(z) - z + (log_rate / power + log_power - special.lgamma(a))
        return ops.branch(_is_saddle(a, z), saddle, plain, a, log_rate, z, x)

    def _mode(self) -> Array:
        peak = self._a() - 1 / self._power
        return ops.where(peak > 0, self._x(ops.log(ops.where(peak > 0, peak, 1))), 0)

    def _entropy(self) -> Array:
        mean_log_x = super()._x(special.digamma(self._a()))
        return log_gamma_entropy(self._a()) + mean_log_x - math.log(abs(self._power))
