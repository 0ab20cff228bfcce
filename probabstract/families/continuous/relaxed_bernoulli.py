import math

from probabstract import ops
from probabstract.families.continuous.logistic import LOGISTIC
from probabstract.families.continuous.standard.edges import power_law_limit, up_to_edge
from probabstract.families.continuous.standard.elementary import logit
from probabstract.families.continuous.standard.squashed import Squashed
from probabstract.families.discrete.odds import Odds
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint


class RelaxedBernoulli(Squashed, Odds):
    """The binary Concrete distribution: sigmoid((logits + L) / temperature), for a standard logistic L."""

    temperature: Array = parameter(constraints.positive)
    probs: Array = parameter(constraints.open_unit_interval, default=None, kw_only=True)
    logits: Array = parameter(constraints.real, default=None, kw_only=True)

    _standard = LOGISTIC

    def _support(self) -> Constraint:
        return constraints.unit_interval

    def _centre_and_spread(self) -> tuple[Array, Array]:
        return self._logit() / self.temperature, 1 / self.temperature

    def _z(self, x: Array) -> Array:
        return self.temperature * logit(x) - self._logit()

    def _log_prob(self, x: Array) -> Array:
        def inside(x: Array) -> Array:
            return LOGISTIC.log_kernel(self._z(x)) + ops.log(self.temperature) - ops.log(x * (1 - x))

        def limit() -> Array:
            return power_law_limit(self.temperature - 1, ops.where(x == 0, -self._logit(), self._logit()))

        return up_to_edge(inside, x, (x == 0) | (x == 1), 0.5, limit)

    def _mode(self) -> Array:
        """Below a temperature of 1 the density has a pole at each end, and so no mode."""
        return ops.where(self.temperature < 1, math.nan, super()._mode())
