import math
from typing import Any

from probabstract import ops
from probabstract.families.discrete.labels import Labels
from probabstract.families.numerical import both_tails, draws_and_scores, quantile
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.random.bits import uniform_at
from probabstract.random.elements import draw, until_accepted

_DIRECT = 10
_CORRECTIONS = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160, -691 / 1307674368000)
"""B₂ᵢ/(2i)!, the coefficients of the Euler–Maclaurin formula."""
_LARGEST = {"int32": 2.0**31 - 2.0**7, "int64": 2.0**63 - 2.0**39}
"""The largest float32 numbers that these types hold."""


def _end_terms(s: Array, x: Array) -> tuple[Array, Array]:
    """What Σ (j/x)⁻ˢ from j = x on exceeds its integral by, and the derivative of that in s."""
    s = ops.minimum(s, 100 * x)  # beyond, these terms have no weight and might overflow
    total, slope, product, harmonic = 0.5, 0.0, s / x, 1 / s
    for i, coefficient in enumerate(_CORRECTIONS):
        total, slope = total + coefficient * product, slope + coefficient * product * harmonic
        product = product * ((s + (2 * i + 1)) / x) * ((s + (2 * i + 2)) / x)
        harmonic = harmonic + 1 / (s + (2 * i + 1)) + 1 / (s + (2 * i + 2))
    return total, slope


@ops.routine(fused=True, elementwise=True)
def _log_power_tail(s: Array, first: Array) -> Array:
    """log Σ (j/first)⁻ˢ from j = first on, which neither underflows nor rounds to 0."""
    *direct, last = [ops.exp(-s * ops.log1p(step / first)) for step in range(1, _DIRECT + 1)]
    start = first + _DIRECT
    return ops.log1p(sum(direct, last * (start / (s - 1) + _end_terms(s, start)[0])))


def _log_zeta_slope(log_zeta: Array, s: Array) -> Array:
    """ζ′/ζ, where −ζ′ is Σ j⁻ˢ log j."""
    start = _DIRECT + 1
    (ends, slope), (*logs, log_start) = _end_terms(s, start), map(math.log, range(2, start + 1))
    rest = start / (s - 1) * (log_start + 1 / (s - 1)) + log_start * ends - slope
    return -sum([log * ops.exp(-s * log) for log in logs], rest * ops.exp(-s * log_start)) * ops.exp(-log_zeta)


@ops.routine(fused=True)
def _log_zeta(s: Array) -> Array:
    return _log_power_tail(s, 1.0)


_log_zeta.derivatives(_log_zeta_slope)


@ops.routine(fused=True, elementwise=True)
def _power_sum(s: Array, last: Array) -> Array:
    """Σ j⁻ˢ from j = 1 to `last`."""
    j = ops.arange(1, _DIRECT + 2, dtype=float)
    terms, start = ops.exp(-s[..., None] * ops.log(j)), ops.full((), _DIRECT + 1.0)
    end = ops.maximum(last + 1, start)
    span = ops.log(end / start)
    integral = -start * ops.expm1((1 - s) * span) / (s - 1)
    rest = integral + _end_terms(s, start)[0] - ops.exp(-s * span) * _end_terms(s, end)[0]
    return ops.sum(ops.where(j <= last[..., None], terms, 0)[..., :-1], -1) + terms[..., -1] * rest


def _proposal(attempt: Array, k0: Array, k1: Array, elements: Array, excess: Array) -> Array:
    u, v = uniform_at(k0, k1, elements, 2 * attempt), uniform_at(k0, k1, elements, 2 * attempt + 1)
    x = ops.floor(ops.exp(-ops.log(u) / excess))
    held = ops.minimum(x, 1e18)
    is_under = v * held * ops.expm1(-excess * ops.log1p(1 / held)) >= ops.expm1(-excess * math.log(2))
    return ops.where(is_under, x, ops.nan)


@ops.routine(fused=True, keeps_integers=True, elementwise=True)
def _zipf_at(k0: Array, k1: Array, elements: Array, excess: Array) -> Array:
    """Devroye's (1986) rejection from a Pareto hat, for the power 1 + excess."""
    return until_accepted(k0, k1, excess > 0, elements, excess, propose=_proposal)


class Zipf(Labels):
    """The whole numbers from 1 on, with mass k^−power / ζ(power).

    Draws are floats, since near a power of 1 many pass the largest integer, where an integer `dtype` stops them.
    """

    power: Array = parameter(constraints.Interval(1, ops.inf, "()"))
    dtype: Any = option(default="float", kw_only=True)

    def _log_zeta(self, order: int = 0) -> Array:
        """log ζ(power − order), where that is finite."""
        return _log_zeta(ops.where(self.power > order + 1, self.power - order, 2))

    def _support(self) -> Constraint:
        return constraints.positive_integer

    def _sample(self, key: Key, shape: Shape) -> Array:
        draws = draw(_zipf_at, key, shape, None, ops.stop_gradient(self.power - 1))
        return self._labelled(ops.minimum(draws, _LARGEST.get(ops.dtype_of(self._labelled(1)), ops.inf)))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        return draws_and_scores(self, key, shape)

    def _log_prob(self, x: Array) -> Array:
        return -self.power * ops.log(x) - self._log_zeta()

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        lower = ops.log(_power_sum(self.power, x)) - self._log_zeta()
        upper = self._log_prob(x + 1) + _log_power_tail(self.power, x + 1)
        return both_tails(ops.where(lower < -1, lower, upper), lower < -1)

    def _quantile(self, p: Array) -> Array:
        excess = self.power - 1  # the mass beyond k is about the integral from k + ½
        beyond = ops.exp(-(ops.log1p(-p) + ops.log(excess) + self._log_zeta()) / excess)
        return quantile(self, p, ops.maximum(ops.ceil(beyond - 0.5), 1))

    def _mean(self) -> Array:
        return ops.where(self.power > 2, ops.exp(self._log_zeta(1) - self._log_zeta()), ops.inf)

    def _variance(self) -> Array:
        square, mean = [ops.expm1(self._log_zeta(order) - self._log_zeta()) for order in (2, 1)]
        return ops.where(self.power > 3, square - mean * (2 + mean), ops.inf)

    def _mode(self) -> Array:
        return self._labelled(ops.ones(()))

    def _entropy(self) -> Array:
        return self._log_zeta() - self.power * _log_zeta_slope(self._log_zeta(), self.power)
