import math
from collections.abc import Iterable

from probabstract import ops, random
from probabstract.families.continuous import InverseGaussian
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key
from probabstract.special.bessel import log_k1e


class NormalInverseGaussian(Distribution):
    """loc + βV + √V·N, for a standard normal N and an inverse Gaussian V with mean δ/γ and concentration δ².

    Here δ is the scale, α the tailweight, β the skewness and γ = √(α² − β²). The tails fall like exp(−α|x| + βx).
    """

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)
    tailweight: Array = parameter(constraints.positive)
    skewness: Array = parameter(constraints.real)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [(ops.abs(self.skewness) < self.tailweight, "|skewness| must be less than tailweight")]

    def _gamma(self) -> Array:
        return ops.sqrt(self.tailweight - self.skewness) * ops.sqrt(self.tailweight + self.skewness)

    def _sample(self, key: Key, shape: Shape) -> Array:
        first, second = random.split(key)
        # V/δ has moderate parameters whatever the units of x.
        mixing = self.scale * InverseGaussian(1 / self._gamma(), self.scale)._draw(first, shape)
        return self.loc + self.skewness * mixing + ops.sqrt(mixing) * random.normal(second, shape)

    def _log_prob(self, x: Array) -> Array:
        alpha, beta, gamma, delta, gap = self.tailweight, self.skewness, self._gamma(), self.scale, x - self.loc
        unit = ops.stop_gradient(ops.maximum(ops.abs(gap), delta))
        gap, delta = gap / unit, delta / unit  # in this unit no product overflows
        radius = ops.sqrt(gap * gap + delta * delta)
        # The exponent is along − αr, and (αr)² = along² + across², which takes the cancellation out.
        along, across = delta * gamma + beta * gap, gamma * gap - beta * delta
        total = alpha * radius + ops.where(along > 0, along, -along)
        exponent = -unit * ops.where(along > 0, across * (across / total), total)
        log_factor = ops.log(alpha * self.scale / math.pi) - (ops.log(radius) + ops.log(unit))
        return log_factor + log_k1e(alpha * radius * unit) + exponent

    def _mean(self) -> Array:
        return self.loc + self.scale * self.skewness / self._gamma()

    def _variance(self) -> Array:
        return self.scale / self._gamma() * ops.square(self.tailweight / self._gamma())
