import math

from probabstract import ops, random, special
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.events import SQUARE, VECTOR, loc_rank, vector_length
from probabstract.families.multivariate.roots import Triangular, gram, squared_norm
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key


def log1p_squared_norm(x: Array) -> Array:
    """log(1 + |x|²). Far out, where the squares would overflow, the 1 no longer counts."""
    size = ops.stop_gradient(ops.maximum(ops.max(ops.abs(x), -1) * 1e-9, 1))
    return ops.log1p(squared_norm(x / size[..., None])) + 2 * ops.log(size)


class MultivariateStudentT(Distribution):
    """loc + Lz/√(χ²/df), for L = `scale_tril`, standard normal z, and one χ² with `df` degrees of freedom."""

    df: Array = parameter(constraints.positive)
    loc: Array = parameter(constraints.real, event_ndims=loc_rank)
    scale_tril: Array = parameter(constraints.lower_cholesky)

    def _check(self) -> None:
        self._known_event(self._event_shape)

    def _event_shape(self) -> Shape:
        return (vector_length(self, loc=VECTOR, scale_tril=SQUARE),)

    def _root(self) -> Triangular:
        return Triangular(ops.tril(self.scale_tril))

    def _half_length(self) -> Array:
        return ops.multiply(self.event_shape[0], 0.5)

    def _log_normalizer(self) -> Array:
        half = self._half_length()
        return self._root().log_det() + (half * ops.log(math.pi * self.df) - special.lgamma_ratio(self.df / 2, half))

    def _log_prob_at(self, log_kernel: Array) -> Array:
        """From log(1 + |z|²/df), at the standardised value z."""
        return -(self.df / 2 + self._half_length()) * log_kernel - self._log_normalizer()

    def _log_prob(self, x: Array) -> Array:
        return self._log_prob_at(log1p_squared_norm(self._root().solve(x - self.loc) / ops.sqrt(self.df)[..., None]))

    def _draw_with_kernel(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        first, second = random.split(key)
        z, log_gamma = random.normal(first, (*shape, *self.event_shape)), random.log_gamma(second, self.df / 2, shape)
        stretch = ops.exp((ops.log(self.df / 2) - log_gamma) / 2)
        draws = self.loc + self._root().times(z) * stretch[..., None]
        return draws, ops.softplus(ops.log(squared_norm(z) / 2) - log_gamma)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._draw_with_kernel(key, shape)[0]

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        draws, log_kernel = self._draw_with_kernel(key, shape)
        return draws, self._log_prob_at(log_kernel)

    def _mode(self) -> Array:
        return self.loc

    def _mean(self) -> Array:
        return ops.where(self.df[..., None] > 1, self.loc, ops.nan)

    def _variance(self) -> Array:
        df = self.df[..., None]
        finite = squared_norm(self._root().lower) * (1 + 2 / ops.where(df > 2, df - 2, 1))
        return ops.where(df > 2, finite, ops.where(df > 1, ops.inf, ops.nan))

    def _covariance(self) -> Array:
        df = self.df[..., None, None]
        finite = gram(self._root().lower) * (1 + 2 / ops.where(df > 2, df - 2, 1))
        is_diagonal = ops.eye(*self.event_shape, dtype=ops.bool)
        return ops.where(df > 2, finite, ops.where((df > 1) & is_diagonal, ops.inf, ops.nan))

    def _entropy(self) -> Array:
        return -self._log_prob_at(special.digamma_difference(self.df / 2, self._half_length()))
