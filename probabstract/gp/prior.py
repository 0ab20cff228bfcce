"""Processes before any observation."""

from typing import Any

import numpy as np

from probabstract import ops
from probabstract.families.continuous import Normal
from probabstract.gp.gaussian import GaussianAtPoints
from probabstract.gp.inputs import centred
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.likelihood import unwhitened_weights, whitened
from probabstract.gp.memory import check_memory
from probabstract.gp.observed import check_solver, is_sequential, observation_noise, split_covariance
from probabstract.gp.process import Process, points_parameter
from probabstract.gp.radial_likelihood import radial_log_likelihood
from probabstract.gp.regression import GaussianProcessRegressionModel
from probabstract.gp.state_space import Series
from probabstract.gp.terms import Factor, Term, packed, profiles_of
from probabstract.ops import Array
from probabstract.parameters import constraints, option, parameter, part, placed

FEWEST_SEQUENTIAL = 1000
"""From this many points on, a likelihood takes the state-space solver if it can."""


class Prior(Process):
    noise_variance_per_point: Array = parameter(
        constraints.nonnegative, default=None, kw_only=True, event_ndims=1, trainable=False
    )

    def _conditioned(self, model: Any, observations: Array, points: Array, is_missing: Array, changes: Any) -> Any:
        fields = {name: getattr(self, name) for name in self.table if name in model.table and name != "name"}
        fields.update(index_points=points, observation_index_points=self.index_points)
        fields.update(observations=observations, observations_is_missing=is_missing)
        return model(**{**fields, **changes}).precomputed()

    def _check(self) -> None:
        self._check_noise("index_points")

    def _noise_variance(self) -> Array:
        return observation_noise(self)


class GaussianProcess(Prior, GaussianAtPoints):
    """Noisy values of a random function at `index_points`: Gaussian, with the kernel's matrix as their covariance.

    The points have the shape (..., n, features), and a vector is n points in one dimension. `mean_fn` is a function of
    them, a `pa.gp.Mean` or a number. The noise at a point is `observation_noise_variance`, plus its entry in
    `noise_variance_per_point`. Jitter is added only to a singular covariance, unless `jitter` names an amount.
    `solver` is "dense", "state_space" (O(n), for Matérn kernels in one dimension) or "auto". They give the same answer.
    """

    kernel: Kernel = part()
    index_points: Array = points_parameter("index_points", default=None)
    mean_fn: Any = part(default=None)
    observation_noise_variance: Array = parameter(constraints.nonnegative, default=0.0)
    solver: str = option(default="auto", kw_only=True)

    def posterior_predictive(
        self, observations: Array, predictive_index_points: Array = None, *, is_missing: Array = None, **changes: Any
    ) -> GaussianProcessRegressionModel:
        """The process given these observations at its index points. It factorises now, and then predicts anywhere."""
        model = GaussianProcessRegressionModel
        return self._conditioned(model, observations, predictive_index_points, is_missing, changes)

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
        super()._check()
        check_solver(self)

    def _log_prob_of_present(self, x: Array, missing: Array) -> Array:
        points, residual, ladder = self._points(), self._residual(x, missing), self.jitter is None
        split = split_covariance(self, points, residual)
        if is_sequential(self, split, points, FEWEST_SEQUENTIAL):
            assert split is not None
            return Series.of(centred([points], 1)[0], residual, *split, missing, ladder).log_likelihood()
        gaps = None if missing is None else ops.peek(missing)
        rows = None if gaps is None or gaps.all() else np.flatnonzero(~gaps)
        if split is None or not any(profiles_of(split.terms)) or (missing is not None and rows is None):
            return self._log_prob_of_residual(residual, missing)
        check_memory(type(self).__name__, (), self._count())

        def seen(x: Array) -> Array:
            return x if rows is None else ops.take(x, rows, 0)

        def ready(one: Factor) -> Factor:
            return Factor(one.profile, seen(centred([one.points], 1)[0]), *one[2:])

        terms = [Term(term.variance, [ready(one) for one in term.factors]) for term in split.terms]
        noise = seen(ops.broadcast_to(split.noise, ops.shape(residual)))
        return radial_log_likelihood(seen(residual), noise, *packed(terms), profiles=profiles_of(terms), ladder=ladder)
