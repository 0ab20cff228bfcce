"""Distributions of correlation matrices (Lewandowski, Kurowicka and Joe, 2009).

The rows of the Cholesky factor L are independent. Row i, from 0, points in a uniform direction before the diagonal,
and Lᵢᵢ² is Beta(η + (d − 1 − i)/2, i/2).
"""

import math

from probabstract import ops, special
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.events import needs_count
from probabstract.families.multivariate.roots import gram, squared_norm
from probabstract.families.multivariate.wishart import LOG_2, draw_bartlett, swapped_products
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class _Correlations(Distribution):
    dimension: int = option()
    concentration: Array = parameter(constraints.positive, default=1.0)

    def _powers(self) -> Array:
        """The density is proportional to the product of the Lᵢᵢ² to these powers."""
        raise NotImplementedError

    def _value_from(self, factor: Array) -> Array:
        raise NotImplementedError

    def _check(self) -> None:
        needs_count(self, "dimension")

    def _event_shape(self) -> Shape:
        return (self.dimension, self.dimension)

    def _betas(self) -> tuple[Array, Array]:
        """The two concentrations of each Lᵢᵢ²."""
        halves = ops.arange(self.dimension, dtype=float) / 2
        return self.concentration[..., None] + ops.flip(halves), halves

    def _log_prob_at(self, log_squares: Array) -> Array:
        a, b = self._betas()
        return ops.sum(self._powers() * log_squares + special.lgamma_ratio(a, b) - b * math.log(math.pi), -1)

    def _draw_with_logs(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        """A draw, from Bartlett's triangle with its rows normalised, and the log Lᵢᵢ²."""
        below, log_gammas = draw_bartlett(key, self._betas()[0], shape)
        is_first = ops.arange(self.dimension) == 0
        log_before = ops.log(ops.where(is_first, 1, squared_norm(below)))
        odds = log_gammas + LOG_2 - log_before
        log_squares = ops.where(is_first, 0, ops.log_sigmoid(odds))
        shrink = ops.exp((ops.log_sigmoid(-odds) - log_before) / 2)
        return self._value_from(below * shrink[..., None] + ops.diagonal_matrix(ops.exp(log_squares / 2))), log_squares

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._draw_with_logs(key, shape)[0]

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        draws, log_squares = self._draw_with_logs(key, shape)
        return draws, self._log_prob_at(log_squares)

    def _entry_variance(self) -> Array:
        """That of each correlation, and of each entry of L below the diagonal."""
        return 1 / (2 * self.concentration[..., None, None] + (self.dimension - 1))

    def _mode(self) -> Array:
        return ops.where(self.concentration[..., None, None] > 1, ops.eye(self.dimension), ops.nan)

    def _entropy(self) -> Array:
        return -self._log_prob_at(-special.digamma_difference(*self._betas()))


class LKJ(_Correlations):
    """Correlation matrices R, with density ∝ det(R)^(η − 1) for η = `concentration`."""

    def _support(self) -> Constraint:
        return constraints.correlation_matrix

    def _powers(self) -> Array:
        return self.concentration[..., None] - 1

    def _value_from(self, factor: Array) -> Array:
        return ops.where(ops.eye(self.dimension, dtype=ops.bool), 1, gram(factor))

    def _log_prob(self, x: Array) -> Array:
        factor = ops.cholesky_or_nan((x + ops.matrix_transpose(x)) / 2)
        lack = squared_norm(ops.tril(factor, -1)) - (ops.diagonal(x) - 1)  # 1 − Lᵢᵢ², which a large η magnifies
        return self._log_prob_at(
            ops.branch(
                lack < 0.5,
                lambda lack, _: ops.log1p(-lack),
                lambda _, root: 2 * ops.log(root),
                lack,
                ops.diagonal(factor),
            )
        )

    def _mean(self) -> Array:
        return ops.eye(self.dimension)

    def _variance(self) -> Array:
        return self._entry_variance() * (1 - ops.eye(self.dimension))

    def _covariance(self) -> Array:
        return self._variance()[..., None, None] * swapped_products(ops.eye(self.dimension))


_ROOT_SERIES = {1: -1 / 8, 3: 1 / 192, 5: -1 / 640, 7: 17 / 14336}
"""log[Γ(a + ½) / (Γ(a)·√a)] in powers of 1/a."""


def _log_root_shortfall(a: Array, b: Array) -> Array:
    """log(E√X / √EX), for X from Beta(a, b)."""

    def direct(a: Array, b: Array) -> Array:
        return special.lgamma_ratio(a, 0.5) - special.lgamma_ratio(a + b, 0.5) + ops.log1p(b / a) / 2

    def series(a: Array, b: Array) -> Array:
        return sum([-term * (1 / a) ** n * ops.expm1(-n * ops.log1p(b / a)) for n, term in _ROOT_SERIES.items()])

    return ops.branch(a < (3 if ops.finfo(a).bits == 32 else 20), direct, series, a, b)


class CholeskyLKJ(_Correlations):
    """The lower Cholesky factor of an `LKJ` matrix. The density is over the entries below the diagonal."""

    def _support(self) -> Constraint:
        return constraints.correlation_cholesky

    def _powers(self) -> Array:
        a, b = self._betas()
        return ops.where(b > 0, a - 1, 0)

    def _value_from(self, factor: Array) -> Array:
        return factor

    def _log_prob(self, x: Array) -> Array:
        return self._log_prob_at(2 * ops.log(ops.diagonal(x)))

    def _mean(self) -> Array:
        a, b = self._betas()
        return ops.diagonal_matrix(ops.sqrt(a / (a + b)) * ops.exp(_log_root_shortfall(a, b)))

    def _variance(self) -> Array:
        a, b = self._betas()
        diagonal = -a / (a + b) * ops.expm1(2 * _log_root_shortfall(a, b))
        return ops.diagonal_matrix(diagonal) + self._entry_variance() * ops.tril(ops.ones(self.event_shape), -1)

    def _covariance(self) -> Array:
        return self._variance()[..., None, None] * ops.reshape(ops.eye(self.dimension**2), self.event_shape * 2)
