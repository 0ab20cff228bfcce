from collections.abc import Callable
from typing import Any

from probabstract import ops
from probabstract.families.continuous import Normal
from probabstract.gp.gaussian import GaussianAtPoints
from probabstract.gp.inputs import centred
from probabstract.gp.kernels.kernel import Kernel, Term
from probabstract.gp.likelihood import unwhitened_weights, whitened
from probabstract.gp.memory import check_memory
from probabstract.gp.process import points_parameter
from probabstract.gp.radial_likelihood import radial_log_likelihood
from probabstract.gp.regression import GaussianProcessRegressionModel, observation_noise
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter, part, placed


class GaussianProcess(GaussianAtPoints):
    """Noisy values of a random function at `index_points`: Gaussian, with the kernel's matrix as their covariance.

    The points have the shape (..., n, features), and a vector is n points in one dimension. `mean_fn` is a function of
    them, a `pa.gp.Mean` or a number. The noise at a point is `observation_noise_variance`, plus its entry in
    `noise_variance_per_point`. Jitter is added only to a singular covariance, unless `jitter` names an amount.
    """

    kernel: Kernel = part()
    index_points: Array = points_parameter("index_points", default=None)
    mean_fn: Callable[[Array], Array] | None = part(default=None)
    observation_noise_variance: Array = parameter(constraints.nonnegative, default=0.0)
    noise_variance_per_point: Array = parameter(
        constraints.nonnegative, default=None, kw_only=True, event_ndims=1, trainable=False
    )

    def posterior_predictive(
        self, observations: Array, predictive_index_points: Array = None, *, is_missing: Array = None, **changes: Any
    ) -> GaussianProcessRegressionModel:
        """The process given these observations at its index points. It factorises now, and then predicts anywhere."""
        shared = {name: getattr(self, name) for name in GaussianProcess.table if name != "name"}
        shared.update(index_points=predictive_index_points, observation_index_points=self.index_points)
        shared.update(observations=observations, observations_is_missing=is_missing)
        return GaussianProcessRegressionModel(**{**shared, **changes}).precomputed()

    def leave_one_out(self, observations: Array, is_missing: Array = None) -> Normal:
        """A batch of Normals: each observation as predicted from all the others, for the price of one factorisation."""
        self._check_observations("value", observations, is_missing, "index_points")
        return Normal(*self._left_out(observations, is_missing))

    @placed()
    def _left_out(self, observations: Array, is_missing: Array) -> tuple[Array, Array]:
        missing = None if is_missing is None else ops.astype(is_missing, "bool")
        values = observations if missing is None else ops.where(missing, 0.0, observations)
        factor = self._regular_covariance(missing).factor()
        weights = unwhitened_weights(factor, whitened(factor, self._residual(values, missing)))
        variance = 1 / ops.diagonal(ops.cholesky_inverse(factor))
        loc = values - weights * variance
        if missing is not None:  # there is nothing to leave out, so these are plain predictions
            cross = ops.where(missing[..., :, None], 0.0, self._latent_covariance())
            explained = ops.sum(ops.square(ops.solve_triangular(factor, cross)), -2)
            loc = ops.where(missing, self._mean() + ops.matvec(ops.matrix_transpose(cross), weights), loc)
            variance = ops.where(missing, self._variance() - explained, variance)
        scale = ops.sqrt(ops.maximum(variance, ops.finfo(variance).smallest_normal))
        return self._nan_if_invalid(loc, 1), scale

    def _check(self) -> None:
        self._check_noise("index_points")

    def _log_prob_of_present(self, x: Array, missing: Array) -> Array:
        split = self._split_kernel() if missing is None and x.ndim == 1 else None
        if split is None:
            return super()._log_prob_of_present(x, missing)
        (terms, noise), points, residual = split, self._points(), x - self._mean()
        if residual.ndim > 1:
            return super()._log_prob_of_present(x, missing)
        check_memory(type(self).__name__, (), self._count())
        return radial_log_likelihood(
            centred([points], 1)[0],
            residual,
            ops.broadcast_to(noise, ops.shape(x)),
            *[number for term in terms for number in term[1:]],
            profiles=tuple([term.profile for term in terms]),
            ladder=self.jitter is None,
        )

    def _split_kernel(self) -> tuple[list[Term], Array] | None:
        """The covariance as radial terms and a diagonal, if it is one covariance of that form."""
        shape = ops.shape(self._points())
        if self.kernel.feature_ndims != 1 or len(shape) != 2 or not isinstance(shape[0], int) or 0 in shape:
            return None
        terms = None if self._matrix_batch() else self.kernel._terms()
        radial = [term for term in terms or () if term.profile != "white noise"]
        if not radial or any([ops.shape(term.inverse_scale) not in ((), shape[-1:]) for term in radial]):
            return None
        noise = self._noise_variance() if self.jitter is None else self._noise_variance() + self.jitter
        return radial, sum([term.variance for term in terms or () if term.profile == "white noise"], noise)

    def _noise_variance(self) -> Array:
        return observation_noise(self)
