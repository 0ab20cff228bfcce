from probabstract import ops, random, special
from probabstract.families.continuous.standard.elementary import overflowing
from probabstract.families.continuous.standard.form import LOG_2
from probabstract.families.gamma_beta.bell import Bell, ScoredDraws
from probabstract.families.gamma_beta.of_gamma import log_gamma_tail
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key


class StandardGeneralizedNormal(Bell):
    """|Z|^power is a Gamma variable of concentration 1/power."""

    def __init__(self, power: Array) -> None:
        self.power = power

    @property
    def log_normalizer(self) -> Array:
        return LOG_2 + special.lgamma(1 + 1 / self.power)

    @property
    def entropy(self) -> Array:
        return self.log_normalizer + 1 / self.power

    @property
    def stddev(self) -> Array:
        return ops.exp(special.lgamma_ratio(1 / self.power, 2 / self.power) / 2)

    def log_kernel(self, z: Array) -> Array:
        if ops.surely(z != 0):
            return -ops.pow(ops.abs(z), self.power)
        return -ops.where(z == 0, 0, ops.pow(ops.where(z == 0, 1, ops.abs(z)), self.power))

    def log_beyond(self, distance: Array) -> Array:
        log_z = self.power * ops.log(distance)
        return log_gamma_tail(1 / self.power, overflowing(ops.exp, log_z), log_z, upper=True)

    def distance(self, beyond: Array) -> Array:
        return ops.exp(special.log_gammainccinv(1 / self.power, beyond) / self.power)

    def draw(self, key: Key, shape: Shape) -> Array:
        return self.draw_and_kernel(key, shape)[0]

    def draw_and_kernel(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        first, second = random.split(key)
        log_gamma = random.log_gamma(first, 1 / self.power, shape)
        sign = ops.where(random.uniform(second, shape) < 0.5, -1.0, 1.0)
        return sign * ops.exp(log_gamma / self.power), -ops.exp(log_gamma)


class GeneralizedNormal(ScoredDraws):
    """The exponential power distribution, with density proportional to exp(−|z|^power) at z = (x − loc) / scale."""

    power: Array = parameter(constraints.positive)

    @property
    def _standard(self) -> Bell:
        return StandardGeneralizedNormal(self.power)
