import math

from probabstract import ops, random, special
from probabstract.families.continuous.standard import LocationScale, Standard
from probabstract.families.continuous.standard.elementary import log_chance, log_of_either
from probabstract.families.continuous.standard.form import LOG_2
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.normal import ROOT_HALF


class StandardHalfNormal(Standard):
    log_normalizer = math.log(math.pi / 2) / 2
    mean, stddev, entropy = math.sqrt(2 / math.pi), math.sqrt(1 - 2 / math.pi), 0.5 + log_normalizer

    def log_kernel(self, z: Array) -> Array:
        return -0.5 * z * z

    def cdf(self, z: Array) -> Array:
        return special.erf(ROOT_HALF * z)

    def survival(self, z: Array) -> Array:
        return 2 * special.ndtr(-z)

    def log_cdf(self, z: Array) -> Array:
        return log_of_either(self.cdf(z), self.survival(z))

    def log_survival(self, z: Array) -> Array:
        return log_chance(LOG_2 + special.log_ndtr(-z), self.cdf(z))

    def quantile(self, p: Array) -> Array:
        return special.erfinv(p) / ROOT_HALF

    def upper_quantile(self, q: Array) -> Array:
        return -special.ndtri(0.5 * q)

    def draw(self, key: Key, shape: Shape) -> Array:
        return ops.abs(random.normal(key, shape))


HALF_NORMAL = StandardHalfNormal()


class HalfNormal(LocationScale):
    """The size of a draw from Normal(0, scale)."""

    loc = 0.0

    _standard = HALF_NORMAL

    def _support(self) -> Constraint:
        return constraints.nonnegative

    def _z(self, x: Array) -> Array:
        return x / self.scale
