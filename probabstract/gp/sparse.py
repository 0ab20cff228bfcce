"""Regression on many points through a few inducing points, by the collapsed bound of Titsias (2009)."""

from typing import Any, NamedTuple

from probabstract import ops
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.multivariate.roots import gram, squared_norm, times
from probabstract.gp.inducing import Inducing
from probabstract.gp.jitter import plus_diagonal
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.likelihood import unwhitened_weights, whitened
from probabstract.gp.observed import observation_noise
from probabstract.gp.prior import Prior
from probabstract.gp.process import points_parameter
from probabstract.gp.variational import VariationalGaussianProcess
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter, part, placed


class _Collapsed(NamedTuple):
    """The whitened inducing values have the precision RRᵀ and the mean R⁻ᵀ·white, for R = `factor`."""

    factor: Array
    white: Array
    bound: Array


class SparseGaussianProcess(Prior, Inducing):
    """A `GaussianProcess` whose `log_prob` is a lower bound that costs O(nm²), for m inducing points.

    The bound is exact when they include every index point. Fitting moves them. Draws and moments are the prior's.
    """

    kernel: Kernel = part()
    index_points: Array = points_parameter("index_points")
    inducing_index_points: Array = points_parameter("inducing_index_points", trainable=True)
    mean_fn: Any = part(default=None)
    observation_noise_variance: Array = parameter(constraints.positive, default=1.0)

    def posterior_predictive(
        self, observations: Array, predictive_index_points: Array = None, *, is_missing: Array = None, **changes: Any
    ) -> VariationalGaussianProcess:
        """The best approximation to the process given these observations. It no longer holds them."""
        self._check_observations("observations", observations, is_missing, "index_points")
        loc, scale = self._optimal_whitened(observations, is_missing)
        shared = {name: getattr(self, name) for name in ("mean_fn", "observation_noise_variance", "jitter")}
        options = {**shared, "use_whitening_transform": True, **changes}
        inducing = self.inducing_index_points
        return VariationalGaussianProcess(self.kernel, predictive_index_points, inducing, loc, scale, **options)

    @placed()
    def _optimal_whitened(self, observations: Array, is_missing: Array) -> tuple[Array, Array]:
        missing = None if is_missing is None else ops.astype(is_missing, "bool")
        factor, white, _ = self._collapsed(observations, missing)
        scale = ops.solve_triangular(factor, ops.eye(ops.shape(factor)[-1]), transpose=True)
        return self._nan_if_invalid(unwhitened_weights(factor, white), 1), scale

    def _collapsed(self, x: Array, missing: Array) -> _Collapsed:
        points, residual, noise = self._points(), self._residual(x, missing), observation_noise(self)
        present = ops.ones(self._count()) if missing is None else ops.astype(~missing, float)
        projection = self._projection(self._inducing_factor(), points)
        if missing is None and self.noise_variance_per_point is None:
            information = gram(projection) / noise[..., None]
        else:
            information = gram(projection * (present / ops.sqrt(noise))[..., None, :])
        factor = ops.cholesky(plus_diagonal(information, ops.ones(1)))
        white = whitened(factor, times(projection, residual / noise))
        unexplained = ops.sum(present * self.kernel._diagonal(points) / noise, -1) - ops.trace(information)
        misfit = ops.vecdot(residual, residual / noise) - squared_norm(white)
        log_det = ops.sum(ops.log(ops.diagonal(factor)), -1) + ops.vecdot(present, ops.log(noise) / 2 + LOG_SQRT_2PI)
        return _Collapsed(factor, white, -(misfit + unexplained) / 2 - log_det)

    def _log_prob_of_present(self, x: Array, missing: Array) -> Array:
        return self._collapsed(x, missing).bound
