import math
from collections.abc import Iterable

from probabstract import ops, random
from probabstract.families.continuous import InverseGaussian
from probabstract.families.distribution import Distribution
from probabstract.families.widening import widened_if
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
        return _other_leg(self.tailweight, self.skewness)

    def _sample(self, key: Key, shape: Shape) -> Array:
        first, second = random.split(key)
        # V/δ has moderate parameters whatever the units of x.
        mixing = self.scale * InverseGaussian(1 / self._gamma(), self.scale)._draw(first, shape)
        return self.loc + self.skewness * mixing + ops.sqrt(mixing) * random.normal(second, shape)

    def _log_prob(self, x: Array) -> Array:
        is_far_from_loc = self.scale * ops.abs(self.skewness) > 100  # the bulk, in units of its own spread
        return widened_if(is_far_from_loc, _log_density, x, self.loc, self.scale, self.tailweight, self.skewness)

    def _mean(self) -> Array:
        return self.loc + self.scale * self.skewness / self._gamma()

    def _variance(self) -> Array:
        return self.scale / self._gamma() * ops.square(self.tailweight / self._gamma())


def _other_leg(alpha: Array, beta: Array) -> Array:
    """√(α² − β²)."""
    return ops.sqrt(alpha - beta) * ops.sqrt(alpha + beta)


def _log_density(x: Array, loc: Array, scale: Array, alpha: Array, beta: Array) -> Array:
    gamma, unit = _other_leg(alpha, beta), ops.stop_gradient(ops.maximum(ops.abs(x - loc), scale))
    gap, delta = (x - loc) / unit, scale / unit  # in this unit no product overflows
    radius = ops.sqrt(gap * gap + delta * delta)
    # The exponent is along − αr, and (αr)² = along² + across², which takes the cancellation out.
    along, across = delta * gamma + beta * gap, gamma * gap - beta * delta
    total = alpha * radius + ops.where(along > 0, along, -along)
    exponent = -unit * ops.where(along > 0, across * (across / total), total)
    log_factor = ops.log(alpha * scale / math.pi) - (ops.log(radius) + ops.log(unit))
    return log_factor + log_k1e(alpha * radius * unit) + exponent
