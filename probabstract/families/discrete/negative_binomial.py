from collections.abc import Iterable
from typing import Any, Self

from probabstract import ops, random
from probabstract.families.discrete.poisson import BELOW_INFINITY, counts_at_log_rate
from probabstract.families.discrete.trials import Trials
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, parameter
from probabstract.parameters.constraints import Constraint, Interval
from probabstract.random import Key

BELOW_ONE = Interval(0, 1, "[)")


class NegativeBinomial(Trials):
    """The number of successes, each with the chance p, before `total_count` failures. That need not be whole."""

    total_count: Array = parameter(constraints.positive)
    probs: Array = parameter(BELOW_ONE, default=None, kw_only=True)
    logits: Array = parameter(BELOW_INFINITY, default=None, kw_only=True)
    require_integer_total_count: bool = option(default=False, kw_only=True)

    @classmethod
    def from_mean_dispersion(cls, mean: Array, dispersion: Array, **options: Any) -> Self:
        """The distribution with this mean and the variance mean + dispersion · mean²."""
        for name, value, rule in [
            ("mean", mean, constraints.nonnegative),
            ("dispersion", dispersion, constraints.positive),
        ]:
            seen = ops.peek(value)
            if seen is not None and not rule.holds(seen):
                raise InvalidParameterError(f"{cls.__name__}: {name} must be {rule}, got {value}")
        mean, dispersion = ops.broadcast_arrays(mean, dispersion)
        return cls(ops.divide(1.0, dispersion), logits=ops.log(ops.multiply(mean, dispersion)), **options)

    experimental_from_mean_dispersion = from_mean_dispersion

    def _has_rules(self) -> bool:
        return self.require_integer_total_count

    def _rules(self) -> Iterable[tuple[Array, str]]:
        if not self.require_integer_total_count:
            return []
        return [(ops.floor(self.total_count) == self.total_count, "total_count must be a whole number")]

    def _support(self) -> Constraint:
        return constraints.nonnegative_integer

    def _sample(self, key: Key, shape: Shape) -> Array:
        mixing, counting = random.split(key)
        return counts_at_log_rate(counting, random.log_gamma(mixing, self.total_count, shape) + self._logit())

    def _failures(self, x: Array) -> Array:
        return self.total_count

    def _log_prob(self, x: Array) -> Array:
        return self._log_term(x) - ops.log1p(x / self.total_count)

    def _odds(self) -> Array:
        return ops.exp(self.logits) if self.probs is None else self.probs / self._q()

    def _mean(self) -> Array:
        return self.total_count * self._odds()

    def _variance(self) -> Array:
        return self._mean() * (1 + self._odds())

    def _mode(self) -> Array:
        return ops.floor(ops.maximum(self.total_count - 1, 0) * self._odds())
