from probabstract import ops
from probabstract.families.continuous.exponential import StandardExponential
from probabstract.families.continuous.standard.edges import Anchored
from probabstract.families.continuous.standard.tempered import Tempered
from probabstract.ops import Array
from probabstract.parameters.constraints import Constraint


class GeneralizedPareto(Tempered):
    """The survival function is (1 + concentration·z)^(−1/concentration) at z = (x − loc) / scale ≥ 0.

    Concentration 0 gives an exponential distribution, and a negative one an upper end at loc − scale/concentration.
    """

    _standard = StandardExponential()

    def _support(self) -> Constraint:
        return Anchored(self.loc, self._end(1), self._x(1.0))

    def _mean(self) -> Array:
        return self._below(1, lambda c: self.loc + self.scale / (1 - c))

    def _stddev(self) -> Array:
        return self._below(0.5, lambda c: self.scale / ((1 - c) * ops.sqrt(1 - 2 * c)))

    def _mode(self) -> Array:
        return ops.where(self.concentration >= -1, self.loc, self._end(1))

    def _entropy(self) -> Array:
        return self._log_stretch(1.0) + 1
