import math

from probabstract import ops
from probabstract.families.continuous.standard import PowerTailed, Symmetric
from probabstract.families.continuous.standard.elementary import log1p_square, log_of_either
from probabstract.ops import Array
from probabstract.special.gamma import scaled_sine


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
        # tan π(p − ½), whose cosine is a sine from the nearer end, so that it keeps its digits.
        return scaled_sine(p - 0.5) / scaled_sine(ops.where(p < 0.5, p, 1 - p))


class Cauchy(PowerTailed):
    """Density 1 / (π scale (1 + z²)) at z = (x − loc) / scale. It has no mean or variance."""

    _standard = StandardCauchy()
