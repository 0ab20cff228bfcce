import math

from probabstract import ops
from probabstract.families.continuous.exponential import StandardExponential
from probabstract.families.continuous.standard import Warped
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.special.logarithms import log_ratio


class Pareto(Warped):
    """The power law with survival function (scale / x)^concentration for x ≥ scale."""

    concentration: Array = parameter(constraints.positive)
    scale: Array = parameter(constraints.positive, default=1.0)

    _standard = StandardExponential()

    def _support(self) -> Constraint:
        return constraints.Interval(self.scale, math.inf, "[)")

    def _x(self, z: Array) -> Array:
        return self.scale * ops.exp(z / self.concentration)

    def _z(self, x: Array) -> Array:
        return self.concentration * log_ratio(x, self.scale)

    def _log_stretch(self, z: Array) -> Array:
        return z / self.concentration + log_ratio(self.scale, self.concentration)

    def _mean(self) -> Array:
        a, scale = self.concentration, self.scale
        return ops.branch(a > 1, lambda a, scale: scale + scale / (a - 1), lambda *_: math.inf, a, scale)

    def _stddev(self) -> Array:
        a, scale = self.concentration, self.scale
        return ops.branch(
            a > 2, lambda a, scale: scale / (a - 1) * ops.sqrt(a / (a - 2)), lambda *_: math.inf, a, scale
        )

    def _mode(self) -> Array:
        return self.scale

    def _entropy(self) -> Array:
        return self._log_stretch(1.0) + 1
