import math

from probabstract import ops
from probabstract.families.continuous.standard import PowerTailed, Symmetric
from probabstract.families.continuous.standard.elementary import log1p_square, log_of_either
from probabstract.ops import Array


class StandardCauchy(Symmetric):
    log_normalizer, entropy = math.log(math.pi), math.log(4 * math.pi)
    tail_power = 1.0
    mean = stddev = math.nan

    def log_kernel(self, z: Array) -> Array:
        return -log1p_square(z)

    def cdf(self, z: Array) -> Array:
        return ops.atan2(1.0, -z) / math.pi

    def log_cdf(self, z: Array) -> Array:
        def far(z: Array) -> Array:  # where the slope of the cdf itself would underflow
            return -ops.log(-z) - self.log_normalizer

        return ops.branch(z < -1e9, far, lambda z: log_of_either(self.cdf(z), self.cdf(-z)), z)

    def quantile(self, p: Array) -> Array:
        # The angle is measured from the nearest of 0, ½ and 1, so that it keeps its digits.
        anchor = ops.floor(2 * ops.stop_gradient(p) + 0.5) / 2
        tangent, is_central = ops.tan(math.pi * (p - anchor)), anchor == 0.5
        return ops.where(is_central, tangent, -1) / ops.where(is_central, 1, tangent)


class Cauchy(PowerTailed):
    """Density 1 / (π scale (1 + z²)) at z = (x − loc) / scale. It has no mean or variance."""

    _standard = StandardCauchy()
