from probabstract import ops, random
from probabstract.families import weighted
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.events import SQUARE, VECTOR, loc_rank, vector_length
from probabstract.families.multivariate.roots import Diagonal, Root, Triangular, gram, squared_norm
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key


class Gaussian(Distribution):
    """Any Gaussian over vectors. A subclass gives `_mean` and `_factor`, and overrides what it can do faster."""

    def _factor(self) -> Array:
        """The lower Cholesky factor of the covariance."""
        raise NotImplementedError

    def _root(self) -> Root:
        return Triangular(self._factor())

    def _log_normalizer(self) -> Array:
        return self._root().log_det() + ops.multiply(self.event_shape[0], LOG_SQRT_2PI)

    def _noise(self, root: Root, key: Key, shape: Shape) -> Array:
        return random.normal(key, (*shape, root.noise_length(self.event_shape[0])))

    def _sample(self, key: Key, shape: Shape) -> Array:
        root = self._root()
        return self._mean() + root.times(self._noise(root, key, shape))

    def _log_prob(self, x: Array) -> Array:
        return self._log_prob_at(self._root(), x - self._mean())

    def _log_prob_at(self, root: Root, offset: Array) -> Array:
        constant = root.log_det() + ops.multiply(ops.shape(offset)[-1], LOG_SQRT_2PI)
        return -0.5 * squared_norm(root.solve(offset)) - constant

    def _mode(self) -> Array:
        return self._mean()

    def _variance(self) -> Array:
        return squared_norm(self._factor())

    def _covariance(self) -> Array:
        return gram(self._factor())

    def _entropy(self) -> Array:
        return self._log_normalizer() + ops.multiply(self.event_shape[0], 0.5)


class LocatedGaussian(Gaussian):
    """A Gaussian whose mean is `loc`: a vector, one number for all entries, or by default zero."""

    loc: Array = parameter(constraints.real, default=None, event_ndims=loc_rank)

    def _check(self) -> None:
        self._known_event(self._event_shape)

    def _mean(self) -> Array:
        zeros = ops.zeros(self.event_shape)
        return zeros if self.loc is None else self.loc + zeros

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        root = self._root()
        offset = root.times(self._noise(root, key, shape))  # scored before a large mean can round it away
        return self._mean() + offset, self._log_prob_at(root, offset)


class MultivariateNormalTriL(LocatedGaussian):
    """The Gaussian over vectors, with covariance LLᵀ for L = `scale_tril`. The defaults are zero and the identity."""

    scale_tril: Array = parameter(constraints.lower_cholesky, default=None)

    def _event_shape(self) -> Shape:
        return (vector_length(self, loc=VECTOR, scale_tril=SQUARE),)

    def _factor(self) -> Array:
        return ops.eye(*self.event_shape) if self.scale_tril is None else ops.tril(self.scale_tril)

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "MultivariateNormalTriL":
        loc, factor = weighted.mean_and_factor(x, weights, floor, self)
        return self._replaced({"loc": loc, "scale_tril": factor})


class MultivariateNormal(MultivariateNormalTriL):
    """`MultivariateNormalTriL` under a shorter name. Its second argument is a Cholesky factor, not a covariance."""


class MultivariateNormalFullCovariance(LocatedGaussian):
    """The Gaussian over vectors, from its covariance. The defaults are zero and the identity."""

    covariance_matrix: Array = parameter(constraints.positive_definite, default=None)

    def _event_shape(self) -> Shape:
        return (vector_length(self, loc=VECTOR, covariance_matrix=SQUARE),)

    def _covariance(self) -> Array:
        matrix = self.covariance_matrix
        return ops.eye(*self.event_shape) if matrix is None else (matrix + ops.matrix_transpose(matrix)) / 2

    def _variance(self) -> Array:
        return ops.diagonal(self._covariance())

    def _factor(self) -> Array:
        return ops.cholesky(self._covariance())

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "MultivariateNormalFullCovariance":
        loc, factor = weighted.mean_and_factor(x, weights, floor, self)
        return self._replaced({"loc": loc, "covariance_matrix": gram(factor)})


class MultivariateNormalDiag(LocatedGaussian):
    """The Gaussian over vectors whose entries are independent, with standard deviations `scale_diag`, by default 1."""

    scale_diag: Array = parameter(constraints.positive_vector, default=None)

    def _event_shape(self) -> Shape:
        return (vector_length(self, loc=VECTOR, scale_diag=VECTOR),)

    def _stddev(self) -> Array:
        return ops.ones(self.event_shape) if self.scale_diag is None else self.scale_diag

    def _root(self) -> Root:
        return Diagonal(self._stddev())

    def _factor(self) -> Array:
        return ops.diagonal_matrix(self._stddev())

    def _variance(self) -> Array:
        return ops.square(self._stddev())

    def _covariance(self) -> Array:
        return ops.diagonal_matrix(self._variance())

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "MultivariateNormalDiag":
        x, floor = ops.matrix_transpose(x), ops.matrix_transpose(floor)
        fitted = weighted.loc_and_scale(x, weights[..., None, :], floor, self._mean(), self._stddev())
        return self._replaced({"loc": fitted["loc"], "scale_diag": fitted["scale"]})
