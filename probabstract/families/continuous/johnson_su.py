from probabstract import ops
from probabstract.families import numerical
from probabstract.families.continuous.normal import StandardNormal
from probabstract.families.continuous.standard import Source, Warped
from probabstract.families.continuous.standard.elementary import log_cosh
from probabstract.families.continuous.standard.tanh_root import tanh_root
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.special.logarithms import log_ratio


class JohnsonSU(Warped):
    """The distribution under which skewness + tailweight·asinh((x − loc) / scale) is standard normal."""

    skewness: Array = parameter(constraints.real)
    tailweight: Array = parameter(constraints.positive)
    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)

    _standard = StandardNormal()

    def _x(self, z: Array) -> Array:
        return self.loc + self.scale * ops.sinh((z - self.skewness) / self.tailweight)

    def _z(self, x: Array) -> Array:
        return self.skewness + self.tailweight * ops.asinh((x - self.loc) / self.scale)

    def _log_stretch(self, z: Array) -> Array:
        return log_ratio(self.scale, self.tailweight) + log_cosh((z - self.skewness) / self.tailweight)

    def _mean(self) -> Array:
        return self.loc - self.scale * ops.exp(0.5 / self.tailweight**2) * ops.sinh(self.skewness / self.tailweight)

    def _stddev(self) -> Array:
        v = 1 / self.tailweight**2
        log_spread = ops.softplus(v + log_cosh(2 * self.skewness / self.tailweight))
        return self.scale * ops.sqrt(-ops.expm1(-v) / 2) * ops.exp((v + log_spread) / 2)

    def _mode(self) -> Array:
        angle = tanh_root(-2 * self.skewness / self.tailweight, -2 / self.tailweight**2) / 2
        return self.loc + self.scale * ops.sinh(angle)

    def _entropy(self) -> Array:
        return -numerical.expectation(Source(self), self._log_prob_at)
