import math

from probabstract import ops
from probabstract.families.continuous.logistic import LOGISTIC
from probabstract.families.continuous.standard import LogLocationScale
from probabstract.families.continuous.standard.edges import power_law_limit, up_to_edge
from probabstract.ops import Array
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.special.series import polynomial


class LogLogistic(LogLocationScale):
    """The distribution of exp(Y), for Y from Logistic(loc, scale). Its moments of order 1/scale and up are infinite."""

    _standard = LOGISTIC

    def _support(self) -> Constraint:
        return constraints.nonnegative

    def _log_prob(self, x: Array) -> Array:
        def limit() -> Array:
            return power_law_limit(1 - self.scale, -self.loc - 2 * x * ops.exp(-self.loc))

        return up_to_edge(super()._log_prob, x, x == 0, 1.0, limit)

    def _mean(self) -> Array:
        def mean(loc: Array, scale: Array) -> Array:
            return ops.exp(loc) * math.pi * scale / _sin_pi(scale)

        return ops.branch(self.scale < 1, mean, lambda *_: math.inf, self.loc, self.scale)

    def _stddev(self) -> Array:
        def stddev(loc: Array, scale: Array) -> Array:
            # variance/mean² = tan(a)/a − 1 = (sin a − a·cos a) / (a·cos a), whose numerator is a series in a².
            a = math.pi * scale
            series = [(-1) ** n * (2 * n + 2) / math.factorial(2 * n + 3) for n in range(11)]
            spread = a * ops.sqrt(polynomial(series, a * a) / _sin_pi(0.5 - scale))
            return ops.exp(loc) * (a / ops.sin(a)) * spread

        return ops.branch(self.scale < 0.5, stddev, lambda *_: math.inf, self.loc, self.scale)

    def _mode(self) -> Array:
        def mode(loc: Array, scale: Array) -> Array:
            return ops.exp(loc - 2 * scale * ops.atanh(scale))

        return ops.branch(self.scale < 1, mode, lambda *_: 0.0, self.loc, self.scale)


def _sin_pi(x: Array) -> Array:
    return ops.sin(math.pi * ops.where(x < 0.5, x, 1 - x))
