"""Distributions of covariance matrices, through Bartlett's decomposition.

Each is a change of variables from a lower triangle C of independent entries: standard normals below the diagonal, and
on it the square roots of χ² variables.
"""

import math
from collections.abc import Iterable

from probabstract import ops, random, special
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.events import SQUARE, vector_length
from probabstract.families.multivariate.gamma_terms import LOG_FLOOR, gamma_entropy, log_gamma_density
from probabstract.families.multivariate.roots import Triangular, gram
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key

LOG_2 = math.log(2)


def draw_bartlett(key: Key, concentrations: Array, shape: Shape) -> tuple[Array, Array]:
    """The part of C below its diagonal, and log(Cᵢᵢ²/2): Gamma draws with these concentrations."""
    (first, second), length = random.split(key), ops.shape(concentrations)[-1]
    below = ops.tril(random.normal(first, (*shape, length, length)), -1)
    return below, random.log_gamma(second, concentrations, (*shape, length))


def swapped_products(m: Array) -> Array:
    """MᵢₖMⱼₗ + MᵢₗMⱼₖ, along the axes (i, j, k, l)."""
    straight = m[..., :, None, :, None] * m[..., None, :, None, :]
    return straight + ops.matrix_transpose(straight)


def _diagonal_products(m: Array) -> Array:
    return ops.outer(ops.diagonal(m), ops.diagonal(m))


class _Bartlett(Distribution):
    def _scale(self) -> Array:
        """The lower Cholesky factor L of the scale matrix."""
        raise NotImplementedError

    def _diagonal_laws(self) -> tuple[Array, Array]:
        """The concentration of each Cᵢᵢ²/2, and the power of each Cᵢᵢ in the Jacobian."""
        raise NotImplementedError

    def _factor_from(self, c: Array) -> Array:
        """The lower Cholesky factor of the draw."""
        raise NotImplementedError

    def _triangle_from(self, factor: Array) -> Array:
        """C, from that factor."""
        raise NotImplementedError

    def _check(self) -> None:
        self._known_event(self._event_shape)

    def _support(self) -> Constraint:
        return constraints.positive_definite

    def _length(self) -> Array:
        return ops.astype(self.event_shape[0], float)

    def _log_prob_at(self, gamma_scores: Array, log_gammas: Array, squares_below: Array) -> Array:
        d, powers = self._length(), self._diagonal_laws()[1]
        diagonal = ops.sum(gamma_scores - LOG_2 - powers * (log_gammas + LOG_2) / 2, -1)
        below = squares_below / 2 + d * (d - 1) / 2 * LOG_SQRT_2PI
        return diagonal - below - (d + 1) * Triangular(self._scale()).log_det()

    def _log_prob(self, x: Array) -> Array:
        c = self._triangle_from(ops.cholesky_or_nan((x + ops.matrix_transpose(x)) / 2))
        return self._score(ops.tril(c, -1), 2 * ops.log(ops.diagonal(c)) - LOG_2, ops.square(ops.diagonal(c)) / 2)

    def _score(self, below: Array, log_gammas: Array, gammas: Array) -> Array:
        a, is_tiny = self._diagonal_laws()[0], log_gammas < LOG_FLOOR
        scores = log_gamma_density(a, ops.where(is_tiny, math.exp(LOG_FLOOR), gammas))
        descent = (a - 1) * ops.where(is_tiny, log_gammas - LOG_FLOOR, 0)
        return self._log_prob_at(scores + descent, log_gammas, ops.sum(below * below, (-2, -1)))

    def _matrix_from(self, below: Array, log_gammas: Array) -> Array:
        return gram(self._factor_from(below + ops.diagonal_matrix(ops.exp((log_gammas + LOG_2) / 2))))

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._matrix_from(*draw_bartlett(key, self._diagonal_laws()[0], shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        below, log_gammas = draw_bartlett(key, self._diagonal_laws()[0], shape)
        return self._matrix_from(below, log_gammas), self._score(below, log_gammas, ops.exp(log_gammas))

    def _entropy(self) -> Array:
        a, d = self._diagonal_laws()[0], self._length()
        return -self._log_prob_at(-gamma_entropy(a), special.digamma(a), d * (d - 1) / 2)


class WishartTriL(_Bartlett):
    """The sum of `df` products xxᵀ of Gaussians with covariance LLᵀ, for L = `scale_tril` and real df > d − 1."""

    df: Array = parameter(constraints.positive)
    scale_tril: Array = parameter(constraints.lower_cholesky)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [(self.df > self._length() - 1, "df must be above d − 1 for d × d matrices")]

    def _event_shape(self) -> Shape:
        return (vector_length(self, scale_tril=SQUARE),) * 2

    def _scale(self) -> Array:
        return ops.tril(self.scale_tril)

    def _diagonal_laws(self) -> tuple[Array, Array]:
        rows = ops.arange(self.event_shape[0], dtype=float)
        return (self.df[..., None] - rows) / 2, ops.flip(rows)

    def _factor_from(self, c: Array) -> Array:
        return ops.matmul(self._scale(), c)

    def _triangle_from(self, factor: Array) -> Array:
        return ops.solve_triangular(self._scale(), factor)

    def _mean(self) -> Array:
        return self.df[..., None, None] * gram(self._scale())

    def _mode(self) -> Array:
        spare = self.df[..., None, None] - (self._length() + 1)
        return ops.where(spare >= 0, spare * gram(self._scale()), ops.nan)

    def _variance(self) -> Array:
        scale = gram(self._scale())
        return self.df[..., None, None] * (scale * scale + _diagonal_products(scale))

    def _covariance(self) -> Array:
        return self.df[..., None, None, None, None] * swapped_products(gram(self._scale()))


class InverseWishart(_Bartlett):
    """The inverse of a Wishart matrix with `concentration` degrees of freedom and the scale Ψ⁻¹.

    Give one of `scale_matrix` Ψ, `rate_matrix` Ψ⁻¹, and `scale_tril`, the Cholesky factor of Ψ.
    """

    concentration: Array = parameter(constraints.positive)
    scale_matrix: Array = parameter(constraints.positive_definite, default=None)
    rate_matrix: Array = parameter(constraints.positive_definite, default=None)
    scale_tril: Array = parameter(constraints.lower_cholesky, default=None)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [(self.concentration > self._length() - 1, "concentration must be above d − 1 for d × d matrices")]

    def _event_shape(self) -> Shape:
        self._exactly_one("scale_matrix", "rate_matrix", "scale_tril")
        return (vector_length(self, scale_matrix=SQUARE, rate_matrix=SQUARE, scale_tril=SQUARE),) * 2

    def _scale(self) -> Array:
        if self.scale_tril is not None:
            return ops.tril(self.scale_tril)
        given = self.rate_matrix if self.scale_matrix is None else self.scale_matrix
        factor = ops.cholesky((given + ops.matrix_transpose(given)) / 2)
        return factor if self.rate_matrix is None else ops.cholesky(ops.cholesky_inverse(factor))

    def _diagonal_laws(self) -> tuple[Array, Array]:
        rows = ops.arange(self.event_shape[0], dtype=float)
        return (self.concentration[..., None] - ops.flip(rows)) / 2, rows - 2 * (self._length() + 1)

    def _factor_from(self, c: Array) -> Array:
        return ops.matrix_transpose(ops.solve_triangular(c, ops.matrix_transpose(self._scale()), transpose=True))

    def _triangle_from(self, factor: Array) -> Array:
        return ops.solve_triangular(factor, self._scale())

    def _spare(self, ndims: int) -> Array:
        """The degrees of freedom beyond d. The mean needs more than 1, and the variance more than 3."""
        return ops.expand_dims(self.concentration - self._length(), tuple(range(-ndims, 0)))

    def _mean(self) -> Array:
        m, is_diagonal = self._spare(2), ops.eye(self.event_shape[0], dtype=ops.bool)
        return ops.where(
            m > 1, gram(self._scale()) / ops.where(m > 1, m - 1, 1), ops.where(is_diagonal, ops.inf, ops.nan)
        )

    def _mode(self) -> Array:
        return gram(self._scale()) / (self._spare(2) + (2 * self._length() + 1))

    def _second_moments(self, ndims: int, straight: Array, swapped: Array, is_variance: Array) -> Array:
        """The covariance of the entries (i, j) and (k, l), from ΨᵢⱼΨₖₗ and ΨᵢₖΨⱼₗ + ΨᵢₗΨⱼₖ."""
        spare = self._spare(ndims)
        m = ops.where(spare > 3, spare, 4)
        finite = (2 * straight / (m - 1) + swapped) / m / (m - 1) / (m - 3)
        return ops.where(spare > 3, finite, ops.where((spare > 1) & is_variance, ops.inf, ops.nan))

    def _variance(self) -> Array:
        scale = gram(self._scale())
        return self._second_moments(2, scale * scale, scale * scale + _diagonal_products(scale), True)

    def _covariance(self) -> Array:
        scale, is_variance = gram(self._scale()), swapped_products(ops.eye(self.event_shape[0])) > 0
        straight = scale[..., :, :, None, None] * scale[..., None, None, :, :]
        return self._second_moments(4, straight, swapped_products(scale), is_variance)
