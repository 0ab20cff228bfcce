from probabstract import ops, random
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.events import COLUMNS, ROWS, SQUARE, shared_length
from probabstract.families.multivariate.roots import Triangular, gram, squared_norm
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key


class MatrixNormal(Distribution):
    """The n × p matrix loc + AZBᵀ, for standard normal Z and the lower triangles A = `scale_row`, B = `scale_column`.

    The entries (i, j) and (k, l) have the covariance (AAᵀ)ᵢₖ·(BBᵀ)ⱼₗ.
    """

    loc: Array = parameter(constraints.real_matrix)
    scale_row: Array = parameter(constraints.lower_cholesky)
    scale_column: Array = parameter(constraints.lower_cholesky)

    def _check(self) -> None:
        self._known_event(self._event_shape)

    def _event_shape(self) -> Shape:
        return shared_length(self, loc=ROWS, scale_row=SQUARE), shared_length(self, loc=COLUMNS, scale_column=SQUARE)

    def _factors(self) -> tuple[Array, Array]:
        return ops.tril(self.scale_row), ops.tril(self.scale_column)

    def _log_prob_at(self, squares: Array) -> Array:
        """From the sum of the squares of Z."""
        n, p = [ops.astype(length, float) for length in self.event_shape]
        log_det = p * Triangular(self.scale_row).log_det() + n * Triangular(self.scale_column).log_det()
        return -0.5 * squares - (log_det + n * p * LOG_SQRT_2PI)

    def _squared_distance(self, offset: Array) -> Array:
        rows, columns = self._factors()
        z = ops.solve_triangular(columns, ops.matrix_transpose(ops.solve_triangular(rows, offset)))
        return ops.sum(z * z, (-2, -1))

    def _log_prob(self, x: Array) -> Array:
        return self._log_prob_at(self._squared_distance(x - self.loc))

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        (rows, columns), z = self._factors(), random.normal(key, (*shape, *self.event_shape))
        draws = self.loc + ops.matmul(ops.matmul(rows, z), ops.matrix_transpose(columns))
        return draws, self._log_prob_at(ops.sum(z * z, (-2, -1)))

    def _mean(self) -> Array:
        return self.loc

    _mode = _mean

    def _variance(self) -> Array:
        return ops.outer(*[squared_norm(factor) for factor in self._factors()])

    def _covariance(self) -> Array:
        rows, columns = self._factors()
        return gram(rows)[..., :, None, :, None] * gram(columns)[..., None, :, None, :]

    def _entropy(self) -> Array:
        return -self._log_prob_at(ops.astype(ops.multiply(*self.event_shape), float))
