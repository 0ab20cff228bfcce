from collections.abc import Iterable

from probabstract import ops
from probabstract.families.combinators.truncated.masses import log_mass
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import scalar_support
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, parameter, part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class QuantizedDistribution(Distribution):
    """A scalar draw rounded up to a whole number, then held between `low` and `high`: j stands for (j − 1, j]."""

    distribution: Distribution = part()
    low: Array = parameter(constraints.integer, default=None)
    high: Array = parameter(constraints.integer, default=None)

    def _check(self) -> None:
        if self.distribution.event_shape:
            shape = self.distribution.event_shape
            raise InvalidParameterError(
                f"QuantizedDistribution: distribution must be scalar, got the event shape {shape}"
            )

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [] if self.low is None or self.high is None else [(self.low <= self.high, "low must be at most high")]

    @property
    def _has_several_modes(self) -> bool:  # type: ignore[override]
        return self.low is not None or self.high is not None

    def _rounded(self, x: Array) -> Array:
        x = ops.ceil(ops.stop_gradient(ops.astype(x, float)))
        x = x if self.low is None else ops.maximum(x, self.low)
        return x if self.high is None else ops.minimum(x, self.high)

    def _support(self) -> Constraint:
        span = scalar_support(self.distribution)
        return constraints.Interval(self._rounded(span.low), self._rounded(span.high), whole=True)

    def _sample(self, key: Key, shape: Shape) -> Array:
        base, draws = self.distribution, self.distribution._draw(key, shape)
        if base.has_atoms or base._support().is_discrete:
            return self._rounded(draws)
        # A draw that has rounded to the bound, as small Gamma draws do, truly lies above it.
        return self._rounded(ops.where(draws <= scalar_support(base).low, ops.floor(draws) + 1, draws))

    def _log_prob(self, x: Array) -> Array:
        start = x - 1 if self.low is None else ops.where(x > self.low, x - 1, -ops.inf)
        end = x if self.high is None else ops.where(x < self.high, x, ops.inf)
        return log_mass(self.distribution, start, end)

    def _cdf(self, x: Array) -> Array:
        return self.distribution.cdf(x)

    def _log_cdf(self, x: Array) -> Array:
        return self.distribution.log_cdf(x)

    def _survival_function(self, x: Array) -> Array:
        return self.distribution.survival_function(x)

    def _log_survival_function(self, x: Array) -> Array:
        return self.distribution.log_survival_function(x)
