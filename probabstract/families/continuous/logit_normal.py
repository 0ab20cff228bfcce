from probabstract import ops
from probabstract.families.continuous.normal import LOG_SQRT_2PI, StandardNormal
from probabstract.families.continuous.standard.elementary import logit
from probabstract.families.continuous.standard.squashed import Squashed
from probabstract.families.continuous.standard.tanh_root import tanh_root
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint


class LogitNormal(Squashed):
    """The distribution of sigmoid(Y), for Y from Normal(loc, scale)."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)

    _standard = StandardNormal()

    def _support(self) -> Constraint:
        return constraints.open_unit_interval

    def _centre_and_spread(self) -> tuple[Array, Array]:
        return self.loc, self.scale

    def _z(self, x: Array) -> Array:
        return (logit(x) - self.loc) / self.scale

    def _log_prob(self, x: Array) -> Array:
        return self._standard.log_kernel(self._z(x)) - ops.log(x * (1 - x)) - (ops.log(self.scale) + LOG_SQRT_2PI)

    def _mode(self) -> Array:
        return ops.sigmoid(tanh_root(self.loc, self.scale**2))
