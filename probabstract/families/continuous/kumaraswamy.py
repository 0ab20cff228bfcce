import math

from probabstract import ops, special
from probabstract.families.continuous.gumbel import LOG_EXPONENTIAL
from probabstract.families.continuous.standard import Warped
from probabstract.families.continuous.standard.edges import power_law_limit, up_to_edge
from probabstract.families.continuous.standard.quadrature import exponential_expectation
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint


class Kumaraswamy(Warped):
    """The survival function is (1 − xᵃ)ᵇ on [0, 1], with a = concentration1 and b = concentration0."""

    concentration1: Array = parameter(constraints.positive, default=1.0)
    concentration0: Array = parameter(constraints.positive, default=1.0)

    _standard = LOG_EXPONENTIAL

    def _support(self) -> Constraint:
        return constraints.unit_interval

    def _log_power(self, z: Array) -> Array:
        """log xᵃ."""
        return LOG_EXPONENTIAL.log_cdf(z - ops.log(self.concentration0))

    def _x(self, z: Array) -> Array:
        return ops.exp(self._log_power(z) / self.concentration1)

    def _z(self, x: Array) -> Array:
        log_power = self.concentration1 * ops.log(x)
        log_hazard = ops.branch(log_power < -40, lambda t: t, lambda t: ops.log(-special.log1mexp(t)), log_power)
        return ops.log(self.concentration0) + log_hazard

    def _log_prob_at(self, z: Array) -> Array:
        a, b = self.concentration1, self.concentration0
        return ops.log(a) + ops.log(b) + (a - 1) / a * self._log_power(z) - (b - 1) / b * ops.exp(z)

    def _log_prob(self, x: Array) -> Array:
        a, b = self.concentration1, self.concentration0
        log_factor = ops.log(a) + ops.log(b)

        def inside(x: Array) -> Array:
            log_x = ops.log(x)
            return log_factor + (a - 1) * log_x + (b - 1) * special.log1mexp(a * log_x)

        def limit() -> Array:
            slope = ops.where(x == 0, (1 - b) * x, (a - 1) * (x - 1))  # zero here, but it carries the gradient in x
            return power_law_limit(ops.where(x == 0, a, b) - 1, log_factor + slope)

        return up_to_edge(inside, x, (x == 0) | (x == 1), 0.5, limit)

    def _mean(self) -> Array:
        s, b = 1 / self.concentration1, self.concentration0
        return b * ops.exp(special.lbeta(1 + s, b))

    def _stddev(self) -> Array:
        # log(1 + variance/mean²) is a third difference of lgamma, which Malmstén's integral gives without cancelling.
        def integrand(t: Array, s: Array, b: Array) -> Array:
            return ops.expm1(-s * t) / t * (ops.expm1(-b * t) / ops.expm1(-t)) * ops.expm1(-s * t)

        s, b = 1 / self.concentration1, self.concentration0
        log_spread = exponential_expectation(integrand, s, b)
        return b * ops.exp(special.lbeta(1 + s, b) + log_spread / 2) * ops.sqrt(-ops.expm1(-log_spread))

    def _mode(self) -> Array:
        def inner(a: Array, b: Array) -> Array:
            return ops.exp(-ops.log1p(a * (b - 1) / (a - 1)) / a)

        def end(a: Array, b: Array) -> Array:
            has_none = ((a < 1) & (b < 1)) | (a == b)
            return ops.where(has_none, math.nan, ops.where(a < b, 0.0, 1.0))

        a, b = self.concentration1, self.concentration0
        return ops.branch((a > 1) & (b > 1), inner, end, a, b)

    def _entropy(self) -> Array:
        a, b = self.concentration1, self.concentration0
        return (b - 1) / b + (a - 1) / a * special.digamma_difference(1.0, b) - ops.log(a) - ops.log(b)
