import math

from probabstract import ops, random, special
from probabstract.families.continuous.standard import LocationScale, Standard
from probabstract.families.continuous.standard.elementary import overflowing
from probabstract.families.continuous.standard.gamma_near_one import EULER
from probabstract.ops import Array, Shape
from probabstract.random import Key


class StandardLogExponential(Standard):
    """The logarithm of a standard exponential. For z it has the logarithm of a cumulative hazard."""

    def log_kernel(self, z: Array) -> Array:
        return z + self.log_survival(z)

    def log_survival(self, z: Array) -> Array:
        return -overflowing(ops.exp, z)

    def cdf(self, z: Array) -> Array:
        return -ops.expm1(self.log_survival(z))

    def log_cdf(self, z: Array) -> Array:
        return ops.branch(z < -40, lambda z: z, lambda z: special.log1mexp(self.log_survival(z)), z)

    def quantile(self, p: Array) -> Array:
        return ops.log(-ops.log1p(-p))

    def draw(self, key: Key, shape: Shape) -> Array:
        return ops.log(random.exponential(key, shape))


LOG_EXPONENTIAL = StandardLogExponential()


class StandardGumbel(Standard):
    """The mirror image of the logarithm of a standard exponential."""

    mean, stddev, entropy = EULER, math.pi / math.sqrt(6), 1 + EULER

    def log_kernel(self, z: Array) -> Array:
        return LOG_EXPONENTIAL.log_kernel(-z)

    def log_cdf(self, z: Array) -> Array:
        return LOG_EXPONENTIAL.log_survival(-z)

    def survival(self, z: Array) -> Array:
        return LOG_EXPONENTIAL.cdf(-z)

    def log_survival(self, z: Array) -> Array:
        return LOG_EXPONENTIAL.log_cdf(-z)

    def quantile(self, p: Array) -> Array:
        return -ops.log(-ops.log(p))


class Gumbel(LocationScale):
    """The limit of maxima, with cdf exp(−exp(−z)) at z = (x − loc) / scale."""

    _standard = StandardGumbel()
