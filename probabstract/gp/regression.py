"""A process conditioned on observations."""

from collections.abc import Callable
from typing import Any, Self

from probabstract import ops
from probabstract.gp.gaussian import GaussianAtPoints
from probabstract.gp.inputs import centred
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.likelihood import unwhitened_weights, whitened
from probabstract.gp.observed import Split, check_solver, is_sequential, observation_noise, split_covariance
from probabstract.gp.process import Process, points_parameter
from probabstract.gp.state_space import Series
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, Parameterized, constraints, option, parameter, part, placed
from probabstract.runtime import trees
from probabstract.runtime.arrays import is_native
from probabstract.runtime.placement import Placement

_FOR_PREDICTION = {"index_points", "predictive_noise_variance", "name"}
FEWEST_SEQUENTIAL = 4000
"""From this many observations on, means and variances take the state-space solver if they can."""


class Factorization(Parameterized):
    """All that predictions need from the observations: L with LLᵀ = K, the whitened residual L⁻¹r, and K⁻¹r."""

    factor: Array = parameter(None, event_ndims=2)
    white: Array = parameter(None, event_ndims=1)
    weights: Array = parameter(None, event_ndims=1)


class Conditioned(Process):
    """A process at `index_points`, given noisy `observations` at `observation_index_points`."""

    kernel: Kernel = part()
    index_points: Array = points_parameter("index_points", default=None)
    observation_index_points: Array = points_parameter("observation_index_points", default=None)
    observations: Array = parameter(None, default=None, event_ndims=1)
    observation_noise_variance: Array = parameter(constraints.nonnegative, default=0.0)
    predictive_noise_variance: Array = parameter(constraints.nonnegative, default=None)
    mean_fn: Any = part(default=None)
    observations_is_missing: Array = parameter(None, default=None, kw_only=True, event_ndims=1, conversion="keep kind")
    noise_variance_per_point: Array = parameter(
        constraints.nonnegative, default=None, kw_only=True, event_ndims=1, trainable=False
    )
    factorization: Factorization | None = part(default=None, kw_only=True)

    def precomputed(self) -> Self:
        """A copy that holds the factorisation, so that predicting does not repeat it.

        It keeps the values that variables have now, and gradients still reach them.
        """
        frozen = trees.map_leaves(lambda x: ops.multiply(x, 1) if _is_native_float(x) else x, self)
        return frozen._replaced({"factorization": frozen._factorization()})

    def copy(self, **changes: Any) -> Self:
        """The same model with some fields changed. It keeps a factor from `precomputed` if that still holds."""
        return super().copy(**changes if changes.keys() <= _FOR_PREDICTION else {"factorization": None, **changes})

    @placed()
    def _factorization(self) -> Factorization | None:
        return self.factorization

    def _check(self) -> None:
        if self._has("observations") != self._has("observation_index_points"):
            raise InvalidParameterError(f"{type(self).__name__} needs both observations and observation_index_points")
        if self._has("observations"):
            missing = self.observations_is_missing
            self._check_observations("observations", self.observations, missing, "observation_index_points")
            self._check_noise("observation_index_points")

    def _is_prior(self) -> bool:
        return not self._has("observations") or ops.same_shape(ops.shape(self.observations)[-1:], (0,))

    def _placed(self, place: Placement) -> Self:
        """Each call factorises once, however many formulas it runs."""
        ready = super()._placed(place)
        if ready.factorization is None and ready._needs_factorization():
            object.__setattr__(ready, "factorization", ready._factorize())
        return ready

    def _needs_factorization(self) -> bool:
        return not self._is_prior()

    def _missing_observations(self) -> Array:
        return ops.astype(self.observations_is_missing, "bool") if self._has("observations_is_missing") else None

    def _observed_residual(self) -> Array:
        residual = self.observations - self._prior_mean(self._points("observation_index_points"))
        missing = self._missing_observations()
        return residual if missing is None else ops.where(missing, 0.0, residual)

    def _factorize(self) -> Factorization:
        latent = self._prior_covariance(self._points("observation_index_points"))
        covariance = self._regular(latent, observation_noise(self), ops.diagonal(latent), self._missing_observations())
        factor = covariance.factor()
        white = whitened(factor, self._observed_residual())
        return Factorization(factor, white, unwhitened_weights(factor, white))

    def _cross(self, points: Array) -> Array:
        """The prior covariance between the observations and these points."""
        cross, missing = (
            self.kernel._table(self._points("observation_index_points"), points),
            self._missing_observations(),
        )
        return cross if missing is None else ops.where(missing[..., None], 0.0, cross)

    def _explained(self, points: Array) -> Array:
        """V, such that the observations take VᵀV off the prior covariance."""
        assert self.factorization is not None
        return ops.solve_triangular(self.factorization.factor, self._cross(points))

    def _noise_variance(self) -> Array:
        given = self.predictive_noise_variance
        return (self.observation_noise_variance if given is None else given)[..., None]

    def _mean(self) -> Array:
        if (known := self.factorization) is None:
            return super()._mean()
        shift = self._in_blocks(lambda points: ops.matvec(ops.matrix_transpose(self._cross(points)), known.weights))
        return super()._mean() + shift

    def _latent_variance(self) -> Array:
        if self.factorization is None:
            return super()._latent_variance()
        return super()._latent_variance() - self._in_blocks(lambda x: ops.sum(ops.square(self._explained(x)), -2))

    def _latent_covariance(self) -> Array:
        prior = super()._latent_covariance()
        if self.factorization is None:
            return prior
        explained = self._explained(self._points())
        return prior - ops.matmul(ops.matrix_transpose(explained), explained)

    def _in_blocks(self, function: Callable[[Array], Array]) -> Array:
        return self._over_blocks(function, self._count("observation_index_points"))


def _is_native_float(x: Array) -> bool:
    return is_native(x) and "float" in ops.dtype_of(x)


class GaussianProcessRegressionModel(Conditioned, GaussianAtPoints):
    """A Gaussian process at `index_points`, given noisy `observations` at `observation_index_points`.

    Predictions include `predictive_noise_variance`, by default the observations'. Zero gives the function alone.
    Each call factorises anew, and so follows variables. `precomputed()` factorises once.
    """

    solver: str = option(default="auto", kw_only=True)

    @classmethod
    def precompute_regression_model(
        cls,
        kernel: Kernel,
        observation_index_points: Array,
        observations: Array,
        observations_is_missing: Array = None,
        index_points: Array = None,
        **others: Any,
    ) -> Self:
        """TFP's way to build a model and call `precomputed`."""
        others["observations_is_missing"] = observations_is_missing
        return cls(kernel, index_points, observation_index_points, observations, **others).precomputed()

    def _check(self) -> None:
        super()._check()
        check_solver(self)

    def _sequential_split(self) -> Split | None:
        if self._is_prior() or self.factorization is not None:
            return None
        points = self._points("observation_index_points")
        split = split_covariance(self, points, self._observed_residual())
        return split if is_sequential(self, split, points, FEWEST_SEQUENTIAL) else None

    def _needs_factorization(self) -> bool:
        return super()._needs_factorization() and self._sequential_split() is None

    def _smoothed(self, split: Split) -> list[Array]:
        observed, new = self._points("observation_index_points"), self._points()
        if ops.shape(new)[-1] != 1:
            raise ValueError(f"{type(self).__name__}: the observations have one feature, and index_points {new.shape}")
        observed, new = centred([observed, new], 1)
        series = Series.of(
            observed, self._observed_residual(), *split, self._missing_observations(), self.jitter is None
        )
        return series.predicted(new)

    def _mean(self) -> Array:
        split = self._sequential_split()
        return super()._mean() if split is None else self._prior_mean(self._points()) + self._smoothed(split)[0]

    def _latent_variance(self) -> Array:
        if (split := self._sequential_split()) is None:
            return super()._latent_variance()
        white = self.kernel._diagonal(self._points()) - sum([term.variance for term in split.terms])
        return self._smoothed(split)[1] + white

    def _latent_covariance(self) -> Array:
        """The smoother gives no covariances between points, so draws need the dense factor."""
        if self._sequential_split() is None:
            return super()._latent_covariance()
        return self._replaced({"factorization": self._factorize()})._latent_covariance()
