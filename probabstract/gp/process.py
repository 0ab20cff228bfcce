"""What all processes share: index points, a mean, noise, and a covariance that is built only when it is needed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.gp import inputs
from probabstract.gp.jitter import plus_diagonal, with_jitter
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.means import as_mean
from probabstract.gp.memory import check_memory
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, parameter, placed
from probabstract.parameters.fields import REQUIRED, Field
from probabstract.parameters.validation import check_argument
from probabstract.random import Seed

BLOCK = 2**23
"""How many covariances a prediction works on at a time."""
MOST_BLOCKS = 64
"""Each block is a step of a compiled graph."""


def points_parameter(name: str, *, default: Any = REQUIRED, trainable: bool = False) -> Any:
    """A field of index points. They are left unconverted, so that kernels can centre them before narrowing them."""

    def rank(process: "Process") -> int:
        return min(process.kernel.feature_ndims + 1, ops.ndim(getattr(process, name)))

    return parameter(constraints.real, default=default, event_ndims=rank, trainable=trainable, conversion="none")


class Covariance(NamedTuple):
    """latent + diag(diagonal), with any jitter included. Missing points are cut loose, with a variance of one."""

    latent: Array
    diagonal: Array

    def factor(self) -> Array:
        return ops.cholesky(plus_diagonal(self.latent, self.diagonal))


class Process(Distribution):
    """A random function, seen at its index points.

    A subclass declares `kernel`, `index_points` and `mean_fn`, and gives `_noise_variance` and
    `_log_prob_of_present`. One that is not the prior also gives `_mean`, `_latent_variance` and
    `_latent_covariance`.
    """

    jitter: Array = parameter(constraints.nonnegative, default=None, kw_only=True, trainable=False, batched=False)

    _cost = "pairs"

    if TYPE_CHECKING:  # each subclass declares the shared fields itself, since TFP gives each its own order

        def __getattr__(self, name: str) -> Any: ...

    def at(self, index_points: Array) -> Self:
        """The same process at other points."""
        return self if index_points is None else self.copy(index_points=index_points)

    def log_prob(self, value: Array, index_points: Array = None, is_missing: Array = None, name: Any = None) -> Array:
        """The log density of the values. Those where `is_missing` is True are integrated out, and may be NaN."""
        process = self.at(index_points)
        process._check_observations("value", value, is_missing, "index_points")
        if is_missing is None:
            result = Distribution.log_prob(process, value)
        else:
            result = process._log_prob_with_gaps(value, is_missing)
        seen = ops.peek(result)
        if seen is not None and np.isnan(seen).any():
            raise InvalidParameterError(
                f"{type(self).__name__}: the covariance is not positive definite, or the mean is not finite"
            )
        return result

    def sample(self, sample_shape: Any = (), seed: Seed = None, *, index_points: Array = None, **options: Any) -> Array:
        """Draws at the index points, noise included."""
        return Distribution.sample(self.at(index_points), sample_shape, seed, **options)

    def mean(self, index_points: Array = None, name: Any = None) -> Array:
        """The mean at each point."""
        return Distribution.mean(self.at(index_points))

    def variance(self, index_points: Array = None, name: Any = None) -> Array:
        """The variance at each point, noise included. It is never negative, and builds no matrix over the points."""
        return Distribution.variance(self.at(index_points))

    def stddev(self, index_points: Array = None, name: Any = None) -> Array:
        """The root of `variance`."""
        return Distribution.stddev(self.at(index_points))

    def covariance(self, index_points: Array = None, name: Any = None) -> Array:
        """The matrix over the points, with the noise on its diagonal."""
        return Distribution.covariance(self.at(index_points))

    @placed()
    def _log_prob_with_gaps(self, value: Array, is_missing: Array) -> Array:
        check_argument(self, "value", value, self.event_shape)
        missing = ops.astype(is_missing, "bool")
        is_infinite = ops.isinf(value) & ~missing
        scores = self._log_prob_of_present(ops.where(missing | is_infinite, 0.0, value), missing)
        return self._over_batch(ops.where(ops.any(is_infinite, -1), -ops.inf, scores), ops.shape(scores))

    def _stored_part(self, name: str, field: Field, value: Any) -> Any:
        if name == "kernel" and not isinstance(value, Kernel):
            raise TypeError(f"{type(self).__name__}: kernel must be one of pa.kernels, got {value!r:.80}")
        return super()._stored_part(name, field, as_mean(value) if name == "mean_fn" else value)

    def _point_sets(self) -> dict[str, Array]:
        return {name: self._points(name) for name in self.table if name.endswith("index_points") and self._has(name)}

    def _has(self, name: str) -> bool:
        return getattr(self, name) is not None

    def _survives_narrowing(self) -> bool:
        return inputs.far_origin(list(self._point_sets().values()), self.kernel.feature_ndims) is None

    def _members(self, batch: Shape, positions: Array, inner: int) -> Self:
        # A batch of vectors would be taken for one set of points with many features.
        vectors = {name: x for name, x in self._point_sets().items() if x.ndim != ops.ndim(getattr(self, name))}
        return Distribution._members(self._replaced(vectors), batch, positions, inner)

    def _points(self, name: str = "index_points") -> Array:
        if not self._has(name):
            raise ValueError(f"{type(self).__name__} has no {name}: give them to the constructor, or use .at(points)")
        return inputs.as_points(getattr(self, name), self.kernel.feature_ndims)

    def _count(self, name: str = "index_points") -> Any:
        if not self._has(name):
            self._points(name)
        shape, rank = ops.shape(getattr(self, name)), self.kernel.feature_ndims
        return shape[-rank - 1] if len(shape) > rank else shape[0] if shape else 1

    def _check_length(self, name: str, values: Array, points: str) -> None:
        shape, count = ops.shape(values), self._count(points)
        if not shape or (isinstance(shape[-1], int) and isinstance(count, int) and shape[-1] != count):
            hint = " Drop its last axis." if shape[-1:] == (1,) and len(shape) > 1 else ""
            raise InvalidParameterError(
                f"{type(self).__name__}: {name} has shape {shape}, but its last axis must have the length {count}, "
                f"one for each of the {points}, which have shape {ops.shape(getattr(self, points))}.{hint}"
            )

    def _check_observations(self, name: str, values: Array, is_missing: Array, points: str) -> None:
        self._check_length(name, values, points)
        if is_missing is not None:
            self._check_length("the mask of missing values", is_missing, points)
        seen, missing = ops.peek(inputs.as_given(values)), False if is_missing is None else ops.peek(is_missing)
        if seen is not None and missing is not None and np.isnan(seen).any():
            undeclared = np.argwhere(np.isnan(seen) & np.logical_not(missing))
            if len(undeclared):
                flag = "observations_is_missing" if name == "observations" else "is_missing (mask, when fitting)"
                raise InvalidParameterError(
                    f"{type(self).__name__}: {name} has NaN at index {tuple(undeclared[0].tolist())}, which was not "
                    f"declared missing. If it is, mark it True in {flag}."
                )

    def _check_noise(self, points: str) -> None:
        """An array of noise variances is a batch, which is seldom what is meant when there is one for each point."""
        if not self._has(points):
            return
        if self._has("noise_variance_per_point"):
            self._check_length("noise_variance_per_point", self.noise_variance_per_point, points)
        shapes, count = dict(self._batch_shapes()), self._count(points)
        is_per_point = ops.same_shape(shapes.pop("observation_noise_variance"), (count,))
        if is_per_point and count > 4 and not any(shapes.values()):
            raise InvalidParameterError(
                f"{type(self).__name__}: observation_noise_variance of shape ({count},) would make a batch of {count} "
                f"processes. Use noise_variance_per_point, or for a batch give it the shape ({count}, 1)."
            )

    def _event_shape(self) -> Shape:
        return (self._count(),) if self._has("index_points") else (None,)

    def _prior_mean(self, points: Array) -> Array:
        """(..., n)."""
        shape = ops.shape(points)[: points.ndim - self.kernel.feature_ndims]
        if self.mean_fn is None:
            return ops.zeros(shape[-1:])
        mean = ops.astype(self.mean_fn(ops.astype(points, float)), float)
        if ops.same_shape(ops.shape(mean), (*shape, 1)):  # a function of each element, on points in one dimension
            return mean[..., 0]
        return ops.broadcast_to(mean, ops.broadcast_shapes(ops.shape(mean), shape[-1:]))

    def _prior_covariance(self, points: Array) -> Array:
        check_memory(type(self).__name__, self._matrix_batch(), ops.shape(points)[-1 - self.kernel.feature_ndims])
        return self.kernel._table(points, points, "by position")

    def _matrix_batch(self) -> Shape:
        """The batch of covariances. Means and observations share them."""
        shared = ("mean_fn", "observations", "factorization", "df")
        return ops.broadcast_shapes(*[shape for name, shape in self._batch_shapes() if name not in shared])

    def _regular(self, latent: Array, noise: Array, prior_variance: Array, missing: Array = None) -> Covariance:
        if missing is not None:
            latent = ops.where(missing[..., :, None] | missing[..., None, :], 0.0, latent)
            noise, prior_variance = ops.where(missing, 1.0, noise), ops.where(missing, 0.0, prior_variance)
        diagonal = with_jitter(latent, noise, prior_variance, self.jitter)
        return Covariance(latent, diagonal if missing is None else ops.where(missing, 1.0, diagonal))

    def _regular_covariance(self, missing: Array = None) -> Covariance:
        return self._regular(
            self._latent_covariance(), self._noise_variance(), self.kernel._diagonal(self._points()), missing
        )

    def _over_blocks(self, function: Callable[[Array], Array], width: Any) -> Array:
        """A function of each index point that takes `width` numbers for each, applied to as many as fit at a time."""
        points, count = self._points(), self._count()
        if not (isinstance(count, int) and isinstance(width, int)) or count * width <= BLOCK:
            return function(points)
        size, features = max(BLOCK // width, count // MOST_BLOCKS + 1), (slice(None),) * self.kernel.feature_ndims
        return ops.concat([function(points[(..., slice(i, i + size), *features)]) for i in range(0, count, size)], -1)

    def _residual(self, x: Array, missing: Array) -> Array:
        return x - self._mean() if missing is None else ops.where(missing, 0.0, x - self._mean())

    def _noise_variance(self) -> Array:
        """The variance of the noise at each index point, as (..., n) or (..., 1)."""
        raise NotImplementedError

    def _log_prob_of_present(self, x: Array, missing: Array) -> Array:
        raise NotImplementedError

    def _log_prob(self, x: Array) -> Array:
        return self._log_prob_of_present(x, None)

    def _mean(self) -> Array:
        return self._prior_mean(self._points())

    def _mode(self) -> Array:
        return self._mean()

    def _latent_variance(self) -> Array:
        return self.kernel._diagonal(self._points())

    def _latent_covariance(self) -> Array:
        return self._prior_covariance(self._points())

    def _variance(self) -> Array:
        return ops.maximum(self._latent_variance(), 0.0) + self._noise_variance()

    def _stddev(self) -> Array:
        variance = self._variance()
        return ops.sqrt(ops.where(variance > 0, variance, ops.stop_gradient(variance)))

    def _covariance(self) -> Array:
        latent = self._latent_covariance()
        return plus_diagonal(latent, self._noise_variance() - ops.minimum(ops.diagonal(latent), 0.0))

    def _factor(self) -> Array:
        return self._regular_covariance().factor()
