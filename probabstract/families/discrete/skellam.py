"""The difference of two Poisson counts. Its mass and tails are sums over one of the counts.

The usual form, with a Bessel function, is a short cut: it cancels when one rate is much the larger. The summands are
smooth and have one peak, so a fixed number of them, a whole stride apart, give the sum to full precision at any
rates.
"""

from collections.abc import Sequence

from probabstract import ops, random, special
from probabstract.families.discrete.odds import times_log
from probabstract.families.discrete.poisson import BELOW_INFINITY, held_rate
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import both_tails, count_quantile
from probabstract.families.widening import widened_if
from probabstract.ops import Array, Shape
from probabstract.ops.routines import Routine
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.quadrature import in_chunks
from probabstract.special.series import by_precision
from probabstract.special.short_cuts import absolute, short_cut


def _second_counts(k: Array, rate1: Array, rate2: Array) -> tuple[Array, Array]:
    """The values of the second count that matter when the difference is k, along a new first axis, and their stride."""
    count, per_width = by_precision(k, (40, 1.35), (72, 1.9))
    centre, half = ops.sqrt(rate1) * ops.sqrt(rate2), 0.5 * ops.abs(k)
    scale = ops.maximum(ops.maximum(centre, half), 1)
    lesser = centre * (centre / scale) / (half / scale + ops.sqrt((half / scale) ** 2 + (centre / scale) ** 2) + 1e-30)
    width = ops.sqrt(lesser * (lesser + 2 * half) / ops.maximum(2 * (lesser + half), 1))
    stride = ops.maximum(ops.floor(width / per_width), 1)
    first = ops.maximum(ops.floor(lesser) - stride * (count // 2 - 4), 0) + ops.maximum(-k, 0)
    return first + stride * ops.reshape(ops.arange(count, dtype=float), (count, *[1] * k.ndim)), stride


def _mass_by_bessel(k: Array, rate1: Array, rate2: Array) -> tuple[Array, Array]:
    root1, root2 = ops.sqrt(rate1), ops.sqrt(rate2)
    power, bessel = k * ops.log(root1 / root2), special.log_bessel_ive(ops.abs(k), 2 * root1 * root2)
    size = 4 * (ops.abs(power) + ops.abs(bessel) + ops.abs(k)) + ops.abs(rate1 - rate2)
    return power + bessel - ops.square(root1 - root2), size


@ops.routine(fused=True)
@short_cut(_mass_by_bessel, absolute, compiled=True)
@in_chunks
def _log_skellam_mass(k: Array, rate1: Array, rate2: Array) -> Array:
    j, stride = _second_counts(k, rate1, rate2)
    terms = special.log_poisson_term(j + k, rate1) + special.log_poisson_term(j, rate2)
    return ops.logsumexp(terms, 0) + ops.log(stride)


def _log_mass_over(base: Routine, value: Array, step: int, k: Array, *rates: Array) -> Array:
    """log P(k + step) less `value`, which is `base` at k. Where that is of 0 it is -inf, so that slopes are finite."""

    def difference(k: Array, *rates: Array, value: Array = None) -> Array:
        value = base(k, *rates) if value is None else value
        return _log_skellam_mass(k + step, *rates) - ops.where(value == -ops.inf, ops.inf, value)

    is_delicate = (value < -30) | (rates[0] + rates[1] > 100)  # the logarithms are too large or too close for float32
    return widened_if(is_delicate, difference, k, *rates, otherwise=lambda: difference(k, *rates, value=value))


_log_skellam_mass.derivatives(
    None,
    lambda value, *arguments: ops.expm1(_log_mass_over(_log_skellam_mass, value, -1, *arguments)),
    lambda value, *arguments: ops.expm1(_log_mass_over(_log_skellam_mass, value, 1, *arguments)),
)


def _is_lower(k: Array, rate1: Array, rate2: Array) -> Array:
    return k + 0.5 < rate1 - rate2


@ops.routine(fused=True)
@in_chunks
def _log_skellam_tail(k: Array, rate1: Array, rate2: Array) -> Array:
    """The log of the tail that leads away from the mean."""
    # Summed over the count with the smaller rate, the other's tail is smooth from one term to the next.
    swaps = rate1 < rate2
    is_lower = _is_lower(k, rate1, rate2) != swaps
    k, rate1, rate2 = ops.where(swaps, -1 - k, k), ops.maximum(rate1, rate2), ops.minimum(rate1, rate2)
    j, stride = _second_counts(k, rate1, rate2)
    tails = ops.branch(is_lower, special.log_gammaincc, special.log_gammainc, j + k + 1, rate1)
    return ops.logsumexp(tails + special.log_poisson_term(j, rate2), 0) + ops.log(stride)


def _tail_slope(value: Array, k: Array, rates: Sequence[Array], step: int) -> Array:
    """The distribution function falls with the first rate by the mass at k, and rises with the second by the next."""
    size = ops.exp(_log_mass_over(_log_skellam_tail, value, step, k, *rates))
    return ops.where(_is_lower(k, *rates), size, -size) * (2 * step - 1)


_log_skellam_tail.derivatives(
    None,
    lambda value, k, *rates: _tail_slope(value, k, rates, 0),
    lambda value, k, *rates: _tail_slope(value, k, rates, 1),
)


class Skellam(Distribution):
    """The first of two independent Poisson counts minus the second. Each rate may be given as its logarithm."""

    rate1: Array = parameter(constraints.nonnegative, default=None)
    rate2: Array = parameter(constraints.nonnegative, default=None)
    log_rate1: Array = parameter(BELOW_INFINITY, default=None)
    log_rate2: Array = parameter(BELOW_INFINITY, default=None)

    def _check(self) -> None:
        self._exactly_one("rate1", "log_rate1")
        self._exactly_one("rate2", "log_rate2")

    def _rates(self) -> list[Array]:
        given = [(self.rate1, self.log_rate1), (self.rate2, self.log_rate2)]
        return [ops.exp(log_rate) if rate is None else rate for rate, log_rate in given]

    def _held(self, least: Array, most: Array) -> tuple[list[Array], Array]:
        """Rates clear of underflow, and the log of the powers left out for a difference from `least` to `most`."""
        rates, left_out = [], 0.0
        for rate, log_rate, power in zip(self._rates(), (self.log_rate1, self.log_rate2), (least, -most), strict=True):
            held, excess = held_rate(rate, log_rate)
            rates.append(held if excess is None else ops.where(power > 0, held, rate))
            left_out = left_out if excess is None else left_out + times_log(ops.maximum(power, 0), excess)
        return rates, left_out

    def _support(self) -> Constraint:
        return constraints.integer

    def _sample(self, key: Key, shape: Shape) -> Array:
        first, second = [random.poisson(*own, shape) for own in zip(random.split(key), self._rates(), strict=True)]
        return first - second

    def _log_prob(self, x: Array) -> Array:
        rates, left_out = self._held(x, x)
        return _log_skellam_mass(x, *rates) + left_out

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        is_lower = _is_lower(x, *self._rates())
        rates, left_out = self._held(ops.where(is_lower, 0, x + 1), ops.where(is_lower, x, 0))
        return both_tails(_log_skellam_tail(x, *rates) + left_out, is_lower)

    def _quantile(self, p: Array) -> Array:
        return count_quantile(self, p, self._mean())

    def _mean(self) -> Array:
        return ops.subtract(*self._rates())

    def _variance(self) -> Array:
        return ops.add(*self._rates())

    def _mode(self) -> Array:
        """It is one of the whole numbers on either side of the mean."""
        below = ops.floor(ops.stop_gradient(self._mean()))
        masses = self._log_prob(ops.stack([below, below + 1]))
        return ops.where(masses[1, ...] > masses[0, ...], below + 1, below)
