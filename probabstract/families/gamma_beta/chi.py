import math

from probabstract import ops
from probabstract.families.gamma_beta.of_gamma import PowerOfGamma, log_root_ratio
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class Chi(PowerOfGamma):
    """The length of a vector of `df` standard normals."""

    df: Array = parameter(constraints.positive)

    _power = 2.0

    def _a(self) -> Array:
        return self.df / 2

    def _log_rate(self) -> Array:
        return ops.full((), -math.log(2))

    def _z(self, x: Array) -> Array:
        return x / 2 * x

    def _mean(self) -> Array:
        return ops.sqrt(self.df) * ops.exp(log_root_ratio(self.df / 2))

    def _variance(self) -> Array:
        return -self.df * ops.expm1(2 * log_root_ratio(self.df / 2))
