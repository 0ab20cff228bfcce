from probabstract import ops
from probabstract.families.continuous.normal import StandardNormal
from probabstract.families.continuous.standard import LogLocationScale
from probabstract.families.continuous.standard.elementary import tempered_expm1
from probabstract.ops import Array
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint


class LogNormal(LogLocationScale):
    """The distribution of exp(Y), for Y from Normal(loc, scale)."""

    _standard = StandardNormal()

    def _support(self) -> Constraint:
        return constraints.positive

    def _mean(self) -> Array:
        return ops.exp(self.loc + 0.5 * self.scale**2)

    def _stddev(self) -> Array:
        return ops.exp(self.loc + self.scale**2) * self.scale * ops.sqrt(tempered_expm1(1.0, -(self.scale**2)))

    def _mode(self) -> Array:
        return ops.exp(self.loc - self.scale**2)
