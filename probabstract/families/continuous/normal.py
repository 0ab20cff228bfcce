import math

from probabstract import ops, random, special
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key

LOG_SQRT_2PI = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """The Gaussian distribution, with density exp(−z²/2) / (scale √(2π)) at z = (x − loc) / scale."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)

    def _z(self, x: Array) -> Array:
        return (x - self.loc) / self.scale

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self.loc + self.scale * random.normal(key, shape)

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        z = random.normal(key, shape)
        return self.loc + self.scale * z, self._log_prob_at(z)

    def _log_prob(self, x: Array) -> Array:
        return self._log_prob_at(self._z(x))

    def _log_prob_at(self, z: Array) -> Array:
        return -0.5 * z * z - (ops.log(self.scale) + LOG_SQRT_2PI)

    def _cdf(self, x: Array) -> Array:
        return special.ndtr(self._z(x))

    def _log_cdf(self, x: Array) -> Array:
        return special.log_ndtr(self._z(x))

    def _survival_function(self, x: Array) -> Array:
        return special.ndtr(-self._z(x))

    def _log_survival_function(self, x: Array) -> Array:
        return special.log_ndtr(-self._z(x))

    def _quantile(self, p: Array) -> Array:
        return self.loc + self.scale * special.ndtri(p)

    def _mean(self) -> Array:
        return self.loc

    _mode = _mean

    def _stddev(self) -> Array:
        return self.scale

    def _entropy(self) -> Array:
        return 0.5 + LOG_SQRT_2PI + ops.log(self.scale)
