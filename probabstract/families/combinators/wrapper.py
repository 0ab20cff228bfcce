"""A distribution that answers as another does."""

from probabstract.families.distribution import Distribution
from probabstract.families.numerical.pieces import Pieces
from probabstract.ops import Array, Shape
from probabstract.parameters import part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Wrapper(Distribution):
    """Every formula is the public method of `distribution`. A subclass changes the batch, or some of the answers."""

    distribution: Distribution = part()

    _scores_any_value = True

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return self.distribution.has_atoms

    def _event_shape(self) -> Shape:
        return self.distribution.event_shape

    def _value_shape(self) -> Shape:
        return self.distribution._value_shape()

    def _support(self) -> Constraint:
        return self.distribution._support()

    def _pieces_with_atoms(self) -> Pieces:
        return self.distribution._as_pieces()

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self.distribution._draw(key, shape)

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        return self.distribution._draw_and_score(key, shape)

    def _log_prob(self, x: Array) -> Array:
        return self.distribution.log_prob(x)

    def _cdf(self, x: Array) -> Array:
        return self.distribution.cdf(x)

    def _log_cdf(self, x: Array) -> Array:
        return self.distribution.log_cdf(x)

    def _survival_function(self, x: Array) -> Array:
        return self.distribution.survival_function(x)

    def _log_survival_function(self, x: Array) -> Array:
        return self.distribution.log_survival_function(x)

    def _quantile(self, p: Array) -> Array:
        return self.distribution.quantile(p)

    def _mean(self) -> Array:
        return self.distribution.mean()

    def _variance(self) -> Array:
        return self.distribution.variance()

    def _stddev(self) -> Array:
        return self.distribution.stddev()

    def _covariance(self) -> Array:
        return self.distribution.covariance()

    def _mode(self) -> Array:
        return self.distribution.mode()

    def _entropy(self) -> Array:
        return self.distribution.entropy()
