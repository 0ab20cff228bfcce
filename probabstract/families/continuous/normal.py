import math

from probabstract import random, special
from probabstract.families import weighted
from probabstract.families.continuous.standard import LocationScale, Symmetric
from probabstract.ops import Array, Shape
from probabstract.random import Key

LOG_SQRT_2PI = math.log(2 * math.pi) / 2


class StandardNormal(Symmetric):
    log_normalizer, stddev, entropy = LOG_SQRT_2PI, 1.0, 0.5 + LOG_SQRT_2PI

    def log_kernel(self, z: Array) -> Array:
        return -0.5 * (z * z)

    def cdf(self, z: Array) -> Array:
        return special.ndtr(z)

    def log_cdf(self, z: Array) -> Array:
        return special.log_ndtr(z)

    def quantile(self, p: Array) -> Array:
        return special.ndtri(p)

    def draw(self, key: Key, shape: Shape) -> Array:
        return random.normal(key, shape)


class Normal(LocationScale):
    """The Gaussian distribution, with density exp(−z²/2) / (scale √(2π)) at z = (x − loc) / scale."""

    _standard = StandardNormal()

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Normal":
        return self._replaced(weighted.loc_and_scale(x, weights, floor, self.loc, self.scale))
