from probabstract import ops, special
from probabstract.families.continuous.gumbel import StandardGumbel
from probabstract.families.continuous.standard.edges import Anchored
from probabstract.families.continuous.standard.elementary import tempered_expm1
from probabstract.families.continuous.standard.gamma_near_one import EULER, log_mean_over_c, log_spread_over_c2
from probabstract.families.continuous.standard.tempered import Tempered
from probabstract.ops import Array
from probabstract.parameters.constraints import Constraint


class GeneralizedExtremeValue(Tempered):
    """The cdf is exp(−(1 + concentration·z)^(−1/concentration)) at z = (x − loc) / scale.

    Concentration 0 gives the Gumbel distribution, and a positive one a heavy upper tail. SciPy's `c` is its negative.
    """

    _standard = StandardGumbel()

    def _support(self) -> Constraint:
        return Anchored(self._end(-1), self._end(1), self.loc)

    def _mean(self) -> Array:
        return self._below(1, lambda c: self.loc + self.scale * tempered_expm1(log_mean_over_c(c), c))

    def _stddev(self) -> Array:
        def stddev(c: Array) -> Array:
            spread = tempered_expm1(log_spread_over_c2(c), c * c)
            return self.scale * ops.exp(special.lgamma(1 - c)) * ops.sqrt(spread)

        return self._below(0.5, stddev)

    def _mode(self) -> Array:
        is_inside = self.concentration > -1
        return ops.where(is_inside, self._x(-ops.log1p(ops.where(is_inside, self.concentration, 0))), self._end(1))

    def _entropy(self) -> Array:
        return self._log_stretch(EULER) + self._standard.entropy
