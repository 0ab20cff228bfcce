from probabstract import ops, random, special
from probabstract.families.continuous.standard import Standard, Warped
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class StandardExponential(Standard):
    """Any continuous distribution is a warping of this one, with its cumulative hazard for z."""

    mean = stddev = entropy = 1.0

    def log_kernel(self, z: Array) -> Array:
        return -z

    log_survival = log_kernel

    def cdf(self, z: Array) -> Array:
        return -ops.expm1(-z)

    def log_cdf(self, z: Array) -> Array:
        return special.log1mexp(-z)

    def quantile(self, p: Array) -> Array:
        return -ops.log1p(-p)

    def upper_quantile(self, q: Array) -> Array:
        return -ops.log(q)

    def draw(self, key: Key, shape: Shape) -> Array:
        return random.exponential(key, shape)


class Exponential(Warped):
    """The waiting time at a constant hazard, with density rate·exp(−rate·x) for x ≥ 0."""

    rate: Array = parameter(constraints.positive)

    _standard = StandardExponential()

    def _support(self) -> Constraint:
        return constraints.nonnegative

    def _x(self, z: Array) -> Array:
        return z / self.rate

    def _z(self, x: Array) -> Array:
        return self.rate * x

    def _log_prob_at(self, z: Array) -> Array:
        return ops.log(self.rate) - z

    def _mean(self) -> Array:
        return 1 / self.rate

    _stddev = _mean

    def _mode(self) -> Array:
        return ops.zeros_like(self.rate)

    def _entropy(self) -> Array:
        return 1 - ops.log(self.rate)
