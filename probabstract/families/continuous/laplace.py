import math

from probabstract import ops
from probabstract.families.continuous.standard import LocationScale, Symmetric
from probabstract.families.continuous.standard.form import LOG_2
from probabstract.ops import Array


class StandardLaplace(Symmetric):
    log_normalizer, stddev, entropy = LOG_2, math.sqrt(2), 1 + LOG_2

    def log_kernel(self, z: Array) -> Array:
        return -ops.abs(z)

    def cdf(self, z: Array) -> Array:
        tail = 0.5 * ops.exp(ops.where(z < 0, z, -z))  # abs would lose the slope at 0
        return ops.where(z < 0, tail, 1 - tail)

    def log_cdf(self, z: Array) -> Array:
        return ops.branch(z < 0, lambda z: z - LOG_2, lambda z: ops.log1p(-0.5 * ops.exp(-z)), z)

    def quantile(self, p: Array) -> Array:
        depth = ops.log(2 * ops.where(p < 0.5, p, 1 - p))
        return ops.where(p < 0.5, depth, -depth)


class Laplace(LocationScale):
    """The double exponential distribution, with density exp(−|z|) / (2 scale) at z = (x − loc) / scale."""

    _standard = StandardLaplace()
