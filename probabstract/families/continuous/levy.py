import math

from probabstract import ops
from probabstract.families.continuous.half_normal import HALF_NORMAL
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.continuous.standard import LocationScale, Standard
from probabstract.families.continuous.standard.edges import up_to_edge
from probabstract.families.continuous.standard.gamma_near_one import EULER
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.logarithms import quotient


class StandardLevy(Standard):
    """1/N², for a standard normal N."""

    log_normalizer, mode, entropy = LOG_SQRT_2PI, 1 / 3, (1 + 3 * EULER + math.log(16 * math.pi)) / 2
    mean = stddev = math.inf

    def log_kernel(self, z: Array) -> Array:
        return -1.5 * ops.log(z) - 0.5 / z

    def quantile(self, p: Array) -> Array:
        return 1 / HALF_NORMAL.upper_quantile(p) ** 2

    def draw(self, key: Key, shape: Shape) -> Array:
        return 1 / HALF_NORMAL.draw(key, shape) ** 2


class Levy(LocationScale):
    """The one-sided stable distribution of index ½: loc + scale/N², for a standard normal N."""

    _standard = StandardLevy()

    def _support(self) -> Constraint:
        return constraints.Interval(self.loc, math.inf, "[)")

    # These do without z, which may overflow, as may the slopes in it.

    def _log_prob(self, x: Array) -> Array:
        def inside(gap: Array) -> Array:
            return 0.5 * (ops.log(self.scale) - quotient(self.scale, gap)) - 1.5 * ops.log(gap) - LOG_SQRT_2PI

        return up_to_edge(inside, x - self.loc, x == self.loc, 1.0, lambda: -math.inf)

    def _half_normal(self, x: Array) -> Array:
        return quotient(ops.sqrt(self.scale), ops.sqrt(x - self.loc))

    def _cdf(self, x: Array) -> Array:
        return HALF_NORMAL.survival(self._half_normal(x))

    def _log_cdf(self, x: Array) -> Array:
        return HALF_NORMAL.log_survival(self._half_normal(x))

    def _survival_function(self, x: Array) -> Array:
        return HALF_NORMAL.cdf(self._half_normal(x))

    def _log_survival_function(self, x: Array) -> Array:
        return HALF_NORMAL.log_cdf(self._half_normal(x))
