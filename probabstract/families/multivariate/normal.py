from probabstract import ops, random
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, parameter
from probabstract.random import Key


class Gaussian(Distribution):
    """Any Gaussian over vectors. A subclass gives `_mean` and `_factor`, and overrides what it can do faster."""

    def _factor(self) -> Array:
        """The lower Cholesky factor of the covariance."""
        raise NotImplementedError

    def _log_normalizer(self) -> Array:
        return ops.sum(ops.log(ops.diagonal(self._factor())) + LOG_SQRT_2PI, -1)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._mean() + ops.matvec(self._factor(), random.normal(key, (*shape, *self.event_shape)))

    def _log_prob(self, x: Array) -> Array:
        z = ops.solve_triangular(self._factor(), (x - self._mean())[..., None])[..., 0]
        return -0.5 * ops.vecdot(z, z) - self._log_normalizer()

    def _mode(self) -> Array:
        return self._mean()

    def _variance(self) -> Array:
        return ops.vecdot(self._factor(), self._factor())

    def _covariance(self) -> Array:
        return ops.matmul(self._factor(), ops.matrix_transpose(self._factor()))

    def _entropy(self) -> Array:
        return self._log_normalizer() + self.event_shape[0] / 2


class MultivariateNormalTriL(Gaussian):
    """The Gaussian over vectors, with covariance LLᵀ for L = `scale_tril`. The defaults are zero and the identity."""

    loc: Array = parameter(constraints.real_vector, default=None)
    scale_tril: Array = parameter(constraints.lower_cholesky, default=None)

    def _check(self) -> None:
        if self.loc is None and self.scale_tril is None:
            raise InvalidParameterError("MultivariateNormalTriL needs loc or scale_tril")
        loc, matrix = [() if value is None else ops.shape(value) for value in (self.loc, self.scale_tril)]
        lengths = {length for length in (*loc[-1:], *matrix[-2:]) if isinstance(length, int)}
        if len(lengths) > 1:
            raise InvalidParameterError(
                f"MultivariateNormalTriL: loc {loc} and scale_tril {matrix} must end in (k,) and (k, k)"
            )

    def _event_shape(self) -> Shape:
        return ops.shape(self.loc if self.scale_tril is None else self.scale_tril)[-1:]

    def _factor(self) -> Array:
        return ops.eye(*self.event_shape) if self.scale_tril is None else ops.tril(self.scale_tril)

    def _mean(self) -> Array:
        return ops.zeros(self.event_shape) if self.loc is None else self.loc
