import math

from probabstract import ops
from probabstract.families.continuous.cauchy import StandardCauchy
from probabstract.families.continuous.standard import LocationScale, Symmetric
from probabstract.families.continuous.standard.elementary import log_cosh, log_of_either
from probabstract.ops import Array


class StandardSoftLaplace(Symmetric):
    log_normalizer, stddev, entropy = math.log(math.pi), math.pi / 2, math.log(2 * math.pi)

    def log_kernel(self, z: Array) -> Array:
        return -log_cosh(z)

    def cdf(self, z: Array) -> Array:
        tail = ops.atan(ops.exp(ops.where(z < 0, z, -z))) / (math.pi / 2)
        return ops.where(z < 0, tail, 1 - tail)

    def log_cdf(self, z: Array) -> Array:
        return ops.branch(
            z < -20, lambda z: z - math.log(math.pi / 2), lambda z: log_of_either(self.cdf(z), self.cdf(-z)), z
        )

    def quantile(self, p: Array) -> Array:
        return ops.asinh(StandardCauchy().quantile(p))


class SoftLaplace(LocationScale):
    """The hyperbolic secant distribution, with density 1 / (π scale cosh z) at z = (x − loc) / scale."""

    _standard = StandardSoftLaplace()
