import math
from typing import Any

from probabstract import ops
from probabstract.families.combinators.independent import covariance_of_independent, covariance_or_variance, joint_total
from probabstract.families.combinators.supports import with_bounds
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Sample(Distribution):
    """Independent draws from each batch member, taken together as one event of the shape sample_shape + event_shape."""

    distribution: Distribution = part()
    sample_shape: Any = option(default=())

    _scores_any_value = True

    def _check(self) -> None:
        object.__setattr__(self, "sample_shape", ops.as_shape(self.sample_shape))
        if any(isinstance(length, int) and length < 0 for length in self.sample_shape):
            raise InvalidParameterError(f"Sample: sample_shape cannot be negative, got {self.sample_shape}")

    def _event_shape(self) -> Shape:
        return (*self.sample_shape, *self.distribution.event_shape)

    def _value_shape(self) -> Shape:
        return (*self.sample_shape, *self.distribution._value_shape())

    def _widened(self, x: Array, rank: int) -> Array:
        """`x`, with axes of length 1 for the draws ahead of its last `rank`."""
        return ops.expand_dims(x, tuple(range(-rank - len(self.sample_shape), -rank)))

    def _support(self) -> Constraint:
        rank = len(self.distribution._value_shape())
        each = with_bounds(self.distribution._support(), rank, lambda bound, rank, _: self._widened(bound, rank))
        return constraints.Each(each, len(self.sample_shape) + rank - each.event_ndims)

    def _total(self, terms: Array) -> Array:
        return joint_total(terms, tuple(range(len(self.sample_shape))))

    def _behind(self, draws: Array, leading: int) -> Array:
        """Draws whose own axes come first, with those moved behind the next `leading` axes."""
        own = len(self.sample_shape)
        return ops.permute_dims(draws, [*range(own, own + leading), *range(own), *range(own + leading, draws.ndim)])

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._behind(self.distribution._draw(key, (*self.sample_shape, *shape)), len(shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        draws, log_probs = self.distribution._draw_and_score(key, (*self.sample_shape, *shape))
        return self._behind(draws, len(shape)), self._total(log_probs)

    def _log_prob(self, x: Array) -> Array:
        own, rank = len(self.sample_shape), len(self._value_shape())
        x = ops.expand_dims(x, tuple(range(len(self.batch_shape) + rank - x.ndim)))
        leading = x.ndim - rank
        ahead = ops.permute_dims(x, [*range(leading, leading + own), *range(leading), *range(leading + own, x.ndim)])
        return self._total(self.distribution.log_prob(ahead))

    def _repeated(self, statistic: Array) -> Array:
        return self._widened(statistic, len(self.distribution.event_shape))

    def _mean(self) -> Array:
        return self._repeated(self.distribution.mean())

    def _variance(self) -> Array:
        return self._repeated(self.distribution.variance())

    def _stddev(self) -> Array:
        return self._repeated(self.distribution.stddev())

    def _covariance(self) -> Array:
        event = self.distribution.event_shape
        each = self._widened(covariance_or_variance(self.distribution), 2 * len(event))
        return covariance_of_independent(each, self.batch_shape, self.sample_shape, event)

    def _mode(self) -> Array:
        return self._repeated(self.distribution.mode())

    def _entropy(self) -> Array:
        return ops.astype(math.prod(self.sample_shape), float) * self.distribution.entropy()
