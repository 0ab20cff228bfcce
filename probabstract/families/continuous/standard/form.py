"""What a distribution in standard form has to give."""

import math

from probabstract import ops, random
from probabstract.ops import Array, Shape
from probabstract.random import Key

LOG_2 = math.log(2)


class Standard:
    """The bare formulas of a distribution with no location or scale. They see only values inside its support."""

    log_normalizer: Array = 0.0
    """The density is exp(log_kernel − log_normalizer). Kept apart, the constant costs no pass over the data."""
    mean: Array
    stddev: Array
    entropy: Array
    mode: Array = 0.0
    tail_power: Array = None
    """For a tail that falls as a power of |z|, its size."""

    def log_kernel(self, z: Array) -> Array:
        raise NotImplementedError

    def log_cdf(self, z: Array) -> Array:
        raise NotImplementedError

    def log_survival(self, z: Array) -> Array:
        raise NotImplementedError

    def quantile(self, p: Array) -> Array:
        raise NotImplementedError

    def upper_quantile(self, q: Array) -> Array:
        """The z at which the survival function is q."""
        raise NotImplementedError

    def cdf(self, z: Array) -> Array:
        return ops.exp(self.log_cdf(z))

    def survival(self, z: Array) -> Array:
        return ops.exp(self.log_survival(z))

    def draw(self, key: Key, shape: Shape) -> Array:
        return self.quantile(random.uniform(key, shape))


class Symmetric(Standard):
    """A standard form whose upper tail mirrors its lower one."""

    mean = 0.0

    def survival(self, z: Array) -> Array:
        return self.cdf(-z)

    def log_survival(self, z: Array) -> Array:
        return self.log_cdf(-z)
