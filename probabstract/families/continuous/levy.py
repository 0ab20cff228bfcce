import math

from probabstract import ops
from probabstract.families.continuous.half_normal import HALF_NORMAL
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.continuous.standard import PowerTailed, Standard
from probabstract.families.continuous.standard.edges import up_to_edge
from probabstract.families.continuous.standard.gamma_near_one import EULER
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class StandardLevy(Standard):
    """1/N², for a standard normal N."""

    log_normalizer, mode, entropy = LOG_SQRT_2PI, 1 / 3, (1 + 3 * EULER + math.log(16 * math.pi)) / 2
    tail_power = 0.5
    mean = stddev = math.inf

    def log_kernel(self, z: Array) -> Array:
        return up_to_edge(lambda z: -1.5 * ops.log(z) - 0.5 / z, z, z == 0, 1.0, lambda: -math.inf)

    def cdf(self, z: Array) -> Array:
        return HALF_NORMAL.survival(1 / ops.sqrt(z))

    def log_cdf(self, z: Array) -> Array:
        return HALF_NORMAL.log_survival(1 / ops.sqrt(z))

    def log_survival(self, z: Array) -> Array:
        return HALF_NORMAL.log_cdf(1 / ops.sqrt(z))

    def quantile(self, p: Array) -> Array:
        return 1 / HALF_NORMAL.upper_quantile(p) ** 2

    def draw(self, key: Key, shape: Shape) -> Array:
        return 1 / HALF_NORMAL.draw(key, shape) ** 2


class Levy(PowerTailed):
    """The one-sided stable distribution of index ½: loc + scale/N², for a standard normal N."""

    _standard = StandardLevy()

    def _support(self) -> Constraint:
        return constraints.Interval(self.loc, math.inf, "[)")
