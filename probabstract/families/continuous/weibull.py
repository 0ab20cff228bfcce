import math

from probabstract import ops
from probabstract.families.continuous.gumbel import LOG_EXPONENTIAL
from probabstract.families.continuous.standard import Warped
from probabstract.families.continuous.standard.edges import Anchored, power_law_limit, up_to_edge
from probabstract.families.continuous.standard.elementary import tempered_expm1
from probabstract.families.continuous.standard.gamma_near_one import EULER, log_mean_over_c, log_spread_over_c2
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.special.logarithms import log_ratio


class Weibull(Warped):
    """The lifetime with survival function exp(−(x / scale)^concentration)."""

    concentration: Array = parameter(constraints.positive)
    scale: Array = parameter(constraints.positive)

    _standard = LOG_EXPONENTIAL

    def _support(self) -> Constraint:
        return Anchored(0, math.inf, self.scale)

    def _x(self, z: Array) -> Array:
        return self.scale * ops.exp(z / self.concentration)

    def _z(self, x: Array) -> Array:
        return self.concentration * log_ratio(x, self.scale)

    def _log_prob_at(self, z: Array) -> Array:
        k = self.concentration
        return (k - 1) / k * z + LOG_EXPONENTIAL.log_survival(z) + log_ratio(k, self.scale)

    def _log_prob(self, x: Array) -> Array:
        def limit() -> Array:
            return power_law_limit(self.concentration - 1, -ops.log(self.scale) - x / self.scale)

        return up_to_edge(super()._log_prob, x, x == 0, self.scale, limit)

    def _mean(self) -> Array:
        c = -1 / self.concentration
        return self.scale * ops.exp(c * log_mean_over_c(c))

    def _stddev(self) -> Array:
        c = -1 / self.concentration
        return self._mean() / self.concentration * ops.sqrt(tempered_expm1(log_spread_over_c2(c), c * c))

    def _mode(self) -> Array:
        k = ops.where(self.concentration > 1, self.concentration, 2)
        return ops.where(self.concentration > 1, self.scale * ops.exp(-ops.log1p(1 / (k - 1)) / k), 0)

    def _entropy(self) -> Array:
        return EULER * (1 - 1 / self.concentration) + log_ratio(self.scale, self.concentration) + 1
