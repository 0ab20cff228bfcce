"""Distribution functions, which map onto (0, 1). The log-determinant of each is its log density."""

import math
from collections.abc import Callable
from typing import Any

from probabstract import ops, special
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.formulas import expm1_ratio, log1p_ratio
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter, part
from probabstract.parameters.constraints import Constraint, Interval

_LOG_SQRT_2PI = math.log(2 * math.pi) / 2


def _fixing(is_fixed: Array, function: Callable[[Array], Array], x: Array, log_slope: Callable[[], Array]) -> Array:
    """`function(x)`, given ends that it leaves in place. There its own slopes would be 0·∞."""
    if ops.surely(~is_fixed):
        return function(x)
    end, slope = ops.stop_gradient(x), ops.stop_gradient(ops.exp(log_slope()))
    line = end + (x - end) * ops.where(is_fixed & ops.isfinite(slope), slope, 0)
    return ops.where(is_fixed, line, function(ops.where(is_fixed, 0.5, x)))


class _CDF(Bijector):
    codomain = constraints.open_unit_interval


class CumulativeDistribution(_CDF):
    """y = distribution.cdf(x), for any continuous distribution of scalars."""

    distribution: Any = part()

    def _check(self) -> None:
        if not hasattr(self.distribution, "cdf") or self.distribution.event_shape or self.domain.is_discrete:
            raise TypeError(f"CumulativeDistribution needs a continuous scalar distribution, got {self.distribution!r}")

    @property
    def domain(self) -> Constraint:
        return self.distribution.support

    def _forward(self, x: Array) -> Array:
        return self.distribution.cdf(x)

    def _inverse(self, y: Array) -> Array:
        return self.distribution.quantile(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return self.distribution.log_prob(x)


class NormalCDF(_CDF):
    """y = Φ(x)."""

    def _forward(self, x: Array) -> Array:
        return special.ndtr(x)

    def _inverse(self, y: Array) -> Array:
        return special.ndtri(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return -0.5 * x * x - _LOG_SQRT_2PI


class _Located(_CDF):
    """A function of z = (x − loc) / scale."""

    loc: Array = parameter(constraints.real, default=0.0)
    scale: Array = parameter(constraints.positive, default=1.0)

    def _standard(self, z: Array) -> tuple[Array, Array]:
        """The distribution function and the log density of z."""
        raise NotImplementedError

    def _standard_quantile(self, y: Array) -> Array:
        raise NotImplementedError

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        y, log_density = self._standard((x - self.loc) / self.scale)
        return y, log_density - ops.log(self.scale)

    def _inverse(self, y: Array) -> Array:
        return self.loc + self.scale * self._standard_quantile(y)

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        return ops.log(self.scale) - self._standard(self._standard_quantile(y))[1]


def _gumbel(z: Array) -> tuple[Array, Array]:
    # Capped where the value is long since 0, so that its slope is 0 and not 0·∞.
    return ops.exp(-ops.exp(ops.minimum(-z, 8.0))), ops.where(ops.isinf(z), -math.inf, -z - ops.exp(-z))


def _gumbel_quantile(y: Array) -> Array:
    return -ops.log(-ops.log(y))


class GumbelCDF(_Located):
    """y = exp(−e⁻ᶻ), at z = (x − loc) / scale."""

    def _standard(self, z: Array) -> tuple[Array, Array]:
        return _gumbel(z)

    def _standard_quantile(self, y: Array) -> Array:
        return _gumbel_quantile(y)


class GeneralizedExtremeValueCDF(_Located):
    """y = exp(−(1 + concentration·z)^(−1 / concentration)), at z = (x − loc) / scale."""

    concentration: Array = parameter(constraints.real, default=0.0)

    @property
    def domain(self) -> Interval:
        c = ops.asarray(self.concentration)
        end = ops.subtract(self.loc, ops.divide(self.scale, ops.where(c == 0, 1.0, c)))
        return Interval(ops.where(c > 0, end, -math.inf), ops.where(c < 0, end, math.inf), "()")

    def _standard(self, z: Array) -> tuple[Array, Array]:
        reduced = log1p_ratio(self.concentration, z)
        y, log_density = _gumbel(reduced)
        return y, log_density - self.concentration * reduced

    def _standard_quantile(self, y: Array) -> Array:
        return expm1_ratio(self.concentration, _gumbel_quantile(y))


class FrechetCDF(_Located):
    """y = exp(−z^(−concentration)), at z = (x − loc) / scale."""

    concentration: Array = parameter(constraints.positive, default=1.0)

    @property
    def domain(self) -> Interval:
        return Interval(self.loc, math.inf, "()")

    def _standard(self, z: Array) -> tuple[Array, Array]:
        y, log_density = _gumbel(self.concentration * ops.log(z))
        return y, ops.where(z == 0, -math.inf, log_density + ops.log(self.concentration) - ops.log(z))

    def _standard_quantile(self, y: Array) -> Array:
        return ops.exp(_gumbel_quantile(y) / self.concentration)


class MoyalCDF(_Located):
    """y = erfc(exp(−z/2) / √2), at z = (x − loc) / scale."""

    def _standard(self, z: Array) -> tuple[Array, Array]:
        return 2 * special.ndtr(-ops.exp(ops.minimum(-z / 2, 5.0))), _gumbel(z)[1] / 2 - _LOG_SQRT_2PI

    def _standard_quantile(self, y: Array) -> Array:
        return -2 * ops.log(-special.ndtri(y / 2))


class _FromHazard(_CDF):
    """y = 1 − exp(−H(x)), for the cumulative hazard H."""

    domain = constraints.nonnegative

    def _hazard(self, x: Array) -> tuple[Array, Array]:
        """H(x) and log H′(x)."""
        raise NotImplementedError

    def _time_to(self, hazard: Array) -> Array:
        raise NotImplementedError

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        x = ops.where(x >= 0, x, math.nan)
        hazard, log_rate = self._hazard(x)
        log_density, is_saturated = ops.where(hazard == math.inf, -math.inf, log_rate - hazard), hazard > 1e3
        if not ops.surely(~is_saturated):  # y is long since 1, and its slope must be 0, not 0·∞
            early = ops.stop_gradient(self._time_to(ops.ones(())))
            hazard = ops.where(is_saturated, math.inf, self._hazard(ops.where(is_saturated, early, x))[0])
        return -ops.expm1(-hazard), log_density

    def _inverse(self, y: Array) -> Array:
        return self._time_to(-ops.log1p(-ops.where(y >= 0, y, math.nan)))


class WeibullCDF(_FromHazard):
    """y = 1 − exp(−(x / scale)^concentration)."""

    scale: Array = parameter(constraints.positive, default=1.0)
    concentration: Array = parameter(constraints.positive, default=1.0)

    def _hazard(self, x: Array) -> tuple[Array, Array]:
        z, k = x / self.scale, self.concentration
        hazard = _fixing(z == 0, lambda z: ops.pow(z, k), z, lambda: special.xlogy(k - 1, z))
        return hazard, ops.log(k / self.scale) + special.xlogy(k - 1, z)

    def _time_to(self, hazard: Array) -> Array:
        return self.scale * ops.pow(hazard, 1 / self.concentration)

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        hazard, k = -ops.log1p(-ops.where(y >= 0, y, math.nan)), self.concentration
        return ops.where(y == 1, math.inf, hazard - special.xlogy(1 - 1 / k, hazard)) + ops.log(self.scale / k)


class RayleighCDF(_FromHazard):
    """y = 1 − exp(−(x / scale)² / 2)."""

    scale: Array = parameter(constraints.positive, default=1.0)

    def _hazard(self, x: Array) -> tuple[Array, Array]:
        z = x / self.scale
        return z * z / 2, ops.log(z / self.scale)

    def _time_to(self, hazard: Array) -> Array:
        return self.scale * ops.sqrt(2 * hazard)


class GompertzCDF(_FromHazard):
    """y = 1 − exp(−concentration·(exp(rate·x) − 1))."""

    concentration: Array = parameter(constraints.positive)
    rate: Array = parameter(constraints.positive)

    def _hazard(self, x: Array) -> tuple[Array, Array]:
        return self.concentration * ops.expm1(self.rate * x), ops.log(self.concentration * self.rate) + self.rate * x

    def _time_to(self, hazard: Array) -> Array:
        return ops.log1p(hazard / self.concentration) / self.rate


class KumaraswamyCDF(_CDF):
    """y = 1 − (1 − x^concentration1)^concentration0."""

    concentration1: Array = parameter(constraints.positive, default=1.0)
    concentration0: Array = parameter(constraints.positive, default=1.0)

    domain = constraints.unit_interval

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        a, b = self.concentration1, self.concentration0
        is_end = (x == 0) | (x == 1)
        log_rest = special.log1mexp(a * ops.log(x if ops.surely(~is_end) else ops.where(is_end, 0.5, x)))
        upper = (b - 1) * log_rest
        upper = upper if ops.surely(~is_end) else ops.where(is_end, special.xlog1py(b - 1, -x), upper)
        log_density = ops.log(a * b) + special.xlogy(a - 1, x) + upper
        return _fixing(is_end, lambda _: -ops.expm1(b * log_rest), x, lambda: log_density), log_density

    def _inverse(self, y: Array) -> Array:
        def inside(y: Array) -> Array:
            return ops.exp(special.log1mexp(ops.log1p(-y) / self.concentration0) / self.concentration1)

        return _fixing((y == 0) | (y == 1), inside, y, lambda: self._inverse_log_det_jacobian(y))

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        """From y itself, since x may have rounded to an end."""
        a, b = self.concentration1, self.concentration0
        power = -ops.expm1(ops.log1p(-y) / b)
        return special.xlogy(1 / a - 1, power) + special.xlog1py(1 / b - 1, -y) - ops.log(a * b)
