import math

from probabstract import ops
from probabstract.families.continuous.standard import PowerTailed, Standard
from probabstract.families.continuous.standard.elementary import log1p_square, log_of_either
from probabstract.ops import Array
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.special.gamma import scaled_sine


class StandardHalfCauchy(Standard):
    log_normalizer, entropy = math.log(math.pi / 2), math.log(2 * math.pi)
    tail_power = 1.0
    mean = stddev = math.inf

    def log_kernel(self, z: Array) -> Array:
        return -log1p_square(z)

    def cdf(self, z: Array) -> Array:
        return ops.atan(z) / (math.pi / 2)

    def survival(self, z: Array) -> Array:
        return ops.atan2(1.0, z) / (math.pi / 2)

    def log_cdf(self, z: Array) -> Array:
        return log_of_either(self.cdf(z), self.survival(z))

    def log_survival(self, z: Array) -> Array:
        def far(z: Array) -> Array:  # where the slope of the tail itself would underflow
            return -ops.log(z) - self.log_normalizer

        return ops.branch(z > 1e9, far, lambda z: log_of_either(self.survival(z), self.cdf(z)), z)

    def quantile(self, p: Array) -> Array:
        return scaled_sine(p / 2) / scaled_sine((1 - p) / 2)


class HalfCauchy(PowerTailed):
    """The half of a Cauchy distribution from `loc` upwards."""

    _standard = StandardHalfCauchy()

    def _support(self) -> Constraint:
        return constraints.Interval(self.loc, math.inf, "[)")
