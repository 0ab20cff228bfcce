"""The warping behind the two families of extreme-value theory."""

import math
from collections.abc import Callable

from probabstract import ops
from probabstract.families.continuous.standard.edges import power_law_limit, up_to_edge
from probabstract.families.continuous.standard.elementary import tempered_expm1, tempered_log1p
from probabstract.families.continuous.standard.warped import Warped
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class Tempered(Warped):
    """X = loc + scale·(exp(concentration·Z) − 1) / concentration, for a Z whose upper tail is exp(−z)."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)
    concentration: Array = parameter(constraints.real)

    def _x(self, z: Array) -> Array:
        return self.loc + self.scale * tempered_expm1(z, self.concentration)

    def _z(self, x: Array) -> Array:
        return tempered_log1p((x - self.loc) / self.scale, self.concentration)

    def _log_stretch(self, z: Array) -> Array:
        return ops.log(self.scale) + self.concentration * z

    def _end(self, side: float) -> Array:
        """The image of z = side·∞. One so remote that its slope would overflow counts as infinite."""
        is_finite = side * self.concentration < -math.sqrt(ops.finfo(self.scale).smallest_normal)
        return ops.where(
            is_finite, self.loc - self.scale / ops.where(is_finite, self.concentration, 1), side * math.inf
        )

    def _log_prob(self, x: Array) -> Array:
        c = self.concentration

        def limit() -> Array:
            return power_law_limit(1 + c, -ops.log(self.scale))

        at_end = (c * (x - self.loc) <= -self.scale) | (x == self._end(1))
        return up_to_edge(super()._log_prob, x, at_end, self.loc, limit)

    def _below(self, bound: float, moment: Callable[[Array], Array]) -> Array:
        """A moment, as a function of the concentration, which is infinite from `bound` on."""
        exists = self.concentration < bound
        return ops.where(exists, moment(ops.where(exists, self.concentration, 0)), math.inf)
