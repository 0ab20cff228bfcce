from probabstract import ops, random, special
from probabstract.families import weighted
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Poisson(Distribution):
    """Counts, with mass λᵏ e^−λ / k! for the rate λ, or its logarithm."""

    rate: Array = parameter(constraints.nonnegative, default=None)
    log_rate: Array = parameter(constraints.Interval(-ops.inf, ops.inf, "[)", extended=True), default=None)

    def _check(self) -> None:
        self._exactly_one("rate", "log_rate")

    def _support(self) -> Constraint:
        return constraints.nonnegative_integer

    def _sample(self, key: Key, shape: Shape) -> Array:
        return random.poisson(key, self._mean(), shape)

    def _log_prob(self, x: Array) -> Array:
        return special.log_poisson_term(x, self._mean())

    def _mean(self) -> Array:
        return ops.exp(self.log_rate) if self.rate is None else self.rate

    _variance = _mean

    def _mode(self) -> Array:
        return ops.floor(self._mean())

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Poisson":
        return self._replaced({"rate": weighted.mean(x, weights, self._mean()), "log_rate": None})
