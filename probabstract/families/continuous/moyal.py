import math

from probabstract import ops
from probabstract.families.continuous.half_normal import HALF_NORMAL
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.continuous.standard import LocationScale, Standard
from probabstract.families.continuous.standard.elementary import overflowing
from probabstract.families.continuous.standard.form import LOG_2
from probabstract.families.continuous.standard.gamma_near_one import EULER
from probabstract.ops import Array, Shape
from probabstract.random import Key


class StandardMoyal(Standard):
    """−log N², for a standard normal N."""

    log_normalizer = LOG_SQRT_2PI
    mean, stddev = EULER + LOG_2, math.pi / math.sqrt(2)
    entropy = LOG_SQRT_2PI + (1 + mean) / 2

    def log_kernel(self, z: Array) -> Array:
        return -0.5 * z - overflowing(ops.exp, -z - LOG_2)

    def cdf(self, z: Array) -> Array:
        return HALF_NORMAL.survival(ops.exp(-0.5 * ops.maximum(z, -40)))

    def log_cdf(self, z: Array) -> Array:
        return ops.branch(
            z < -40, lambda z: self.log_kernel(z) + z, lambda z: HALF_NORMAL.log_survival(ops.exp(-0.5 * z)), z
        )

    def log_survival(self, z: Array) -> Array:
        def near(z: Array) -> Array:
            return HALF_NORMAL.log_cdf(overflowing(ops.exp, -0.5 * z))

        return ops.branch(z > 40, lambda z: -0.5 * z - HALF_NORMAL.log_normalizer, near, z)

    def quantile(self, p: Array) -> Array:
        return -2 * ops.log(HALF_NORMAL.upper_quantile(p))

    def draw(self, key: Key, shape: Shape) -> Array:
        return -2 * ops.log(HALF_NORMAL.draw(key, shape))


class Moyal(LocationScale):
    """An approximation to Landau's energy loss, with density ∝ exp(−(z + exp(−z))/2) at z = (x − loc) / scale."""

    _standard = StandardMoyal()
