from probabstract import ops
from probabstract.families.continuous.exponential import StandardExponential
from probabstract.families.continuous.standard import Warped
from probabstract.families.continuous.standard.elementary import overflowing
from probabstract.families.continuous.standard.quadrature import exponential_expectation, scaled_exponential_integral
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint


class Gompertz(Warped):
    """The lifetime whose hazard grows as concentration·rate·exp(rate·x)."""

    concentration: Array = parameter(constraints.positive)
    rate: Array = parameter(constraints.positive, default=1.0)

    _standard = StandardExponential()

    def _support(self) -> Constraint:
        return constraints.nonnegative

    def _x(self, z: Array) -> Array:
        return ops.log1p(z / self.concentration) / self.rate

    def _z(self, x: Array) -> Array:
        return overflowing(ops.expm1, self.rate * x, self.concentration)

    def _log_stretch(self, z: Array) -> Array:
        return -ops.log(self.rate) - ops.log(self.concentration + z)

    def _log_prob(self, x: Array) -> Array:
        return ops.log(self.concentration) + ops.log(self.rate) + self.rate * x - self._z(x)

    def _mean(self) -> Array:
        return scaled_exponential_integral(self.concentration) / self.rate

    def _stddev(self) -> Array:
        c, mean = self.concentration, scaled_exponential_integral(self.concentration)
        spread = exponential_expectation(lambda t, c, mean: (ops.log1p(t / c) / mean - 1) ** 2, c, mean)
        return mean * ops.sqrt(spread) / self.rate

    def _mode(self) -> Array:
        return ops.where(self.concentration < 1, -ops.log(self.concentration) / self.rate, 0)

    def _entropy(self) -> Array:
        return 1 - ops.log(self.concentration) - ops.log(self.rate) - scaled_exponential_integral(self.concentration)
