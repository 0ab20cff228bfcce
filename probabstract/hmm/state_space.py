"""The linear Gaussian state-space model."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from probabstract import ops, random
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.normal import Gaussian, MultivariateNormalDiag
from probabstract.hmm.emissions import with_unit_axis
from probabstract.hmm.gaussian_sweeps import Belief, propagated
from probabstract.hmm.linear_gaussian import LinearGaussianSystem, kalman_filter, kalman_log_likelihood, kalman_smoother
from probabstract.hmm.matrices import applied, unit_factor
from probabstract.hmm.semidefinite import SemidefiniteNormal
from probabstract.hmm.sequences import StatesAndObservations, aligned, check_sequences, missing_steps, unchecked
from probabstract.hmm.sweeps import in_widest_floats, one_for_each_step
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, parameter, part, placed
from probabstract.random import Key, Seed

_SIDES = ("transition", "observation")


class FilterResults(NamedTuple):
    """For each step: the predicted moments are of the next state, and those of the observation are given the past."""

    log_likelihoods: Array
    filtered_means: Array
    filtered_covs: Array
    predicted_means: Array
    predicted_covs: Array
    observation_means: Array
    observation_covs: Array


def _matrix_rank(model: Any, side: str) -> int:
    return 2 + (getattr(model, f"time_varying_{side}") and ops.ndim(getattr(model, f"{side}_matrix")) > 2)


class LinearGaussianStateSpaceModel(Distribution):
    """Vectors yₜ = H xₜ + observation noise, where xₜ₊₁ = A xₜ + transition noise, and all noise is Gaussian.

    If a side varies in time, the last batch axis of its matrix and of its noise is the step; either may instead be a
    function of the step. Entry t of a transition leads from step t to t + 1. A sequence may have any length:
    `num_timesteps`, which may be None, is needed only for draws and moments. `mask` and `lengths` are as for
    `HiddenMarkovModel`.
    """

    num_timesteps: int | None = option()
    transition_matrix: Array = parameter(
        constraints.real_matrix, event_ndims=lambda self: _matrix_rank(self, "transition")
    )
    transition_noise: Gaussian = part(event_ndims=lambda self: int(self.time_varying_transition))
    observation_matrix: Array = parameter(
        constraints.real_matrix, event_ndims=lambda self: _matrix_rank(self, "observation")
    )
    observation_noise: Gaussian = part(event_ndims=lambda self: int(self.time_varying_observation))
    initial_state_prior: Gaussian = part()
    time_varying_transition: bool = option(default=False, kw_only=True)
    time_varying_observation: bool = option(default=False, kw_only=True)
    mask: Array = parameter(None, default=None, kw_only=True, event_ndims=1, conversion="keep kind")
    parallel: bool | None = option(default=None, kw_only=True)
    """Whether to run parallel in time. By default, where that is faster."""

    _cost = "steps"

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        first = kwargs.pop("initial_step", 0)
        given = super()._bind(args, kwargs if args else {"num_timesteps": self.__dict__.get("num_timesteps"), **kwargs})
        for name in [f"{side}_{kind}" for side in _SIDES for kind in ("matrix", "noise")]:
            if callable(given[name]):
                if given["num_timesteps"] is None:
                    raise ValueError(f"LinearGaussianStateSpaceModel: {name} is a function, so give num_timesteps")
                given[name] = _tabulated(given[name], range(first, first + given["num_timesteps"]))
                given[f"time_varying_{name.partition('_')[0]}"] = True
        return given

    def _check(self) -> None:
        title, steps = type(self).__name__, self.num_timesteps
        if steps is not None:
            if steps != int(steps) or steps < 1:
                raise InvalidParameterError(f"{title}: num_timesteps must be 1 or more, got {steps}")
            object.__setattr__(self, "num_timesteps", int(steps))
        for name in ("transition_noise", "observation_noise", "initial_state_prior"):
            if not isinstance(getattr(self, name), Gaussian):
                raise TypeError(f"{title}: {name} must be a multivariate normal, got {getattr(self, name)!r:.80}")
        for side in _SIDES:
            found = ops.shape(getattr(self, f"{side}_matrix"))
            wanted = (*getattr(self, f"{side}_noise").event_shape, self.latent_size)
            if found[-2:] != wanted or (side == "transition" and wanted[0] != wanted[1]):
                raise InvalidParameterError(
                    f"{title}: the sizes disagree: initial_state_prior has {wanted[1]} entries, "
                    f"{side}_noise has {wanted[0]}, and {side}_matrix has shape {found}"
                )

    @property
    def latent_size(self) -> int:
        """The length of the state x."""
        return self.initial_state_prior.event_shape[0]

    @property
    def observation_size(self) -> int:
        """The length of an observation y."""
        return self.observation_noise.event_shape[0]

    def log_prob(self, value: Array, mask: Array = None, *, lengths: Array = None, name: str | None = None) -> Array:
        """The log density of each sequence, with its missing steps integrated out."""
        check_sequences(self, value, [mask, self.mask], lengths)
        return self._score(value, mask, lengths)

    def prob(self, value: Array, mask: Array = None, *, lengths: Array = None, name: str | None = None) -> Array:
        return ops.exp(self.log_prob(value, mask, lengths=lengths))

    def forward_filter(
        self, x: Array, mask: Array = None, final_step_only: bool = False, *, lengths: Array = None
    ) -> FilterResults:
        """The Kalman filter. With `final_step_only` there is no axis of steps, and the log likelihood is the total."""
        check_sequences(self, x, [mask, self.mask], lengths)
        return self._filtered(x, mask, lengths, final_step_only)

    def posterior_marginals(self, x: Array, mask: Array = None, *, lengths: Array = None) -> tuple[Array, Array]:
        """The mean and covariance of the state at each step, given all the observations."""
        check_sequences(self, x, [mask, self.mask], lengths)
        return self._smoothed(x, mask, lengths)

    def posterior_sample(
        self, x: Array, sample_shape: Any = (), mask: Array = None, seed: Seed = None, *, lengths: Array = None
    ) -> Array:
        """Whole paths of states, given the observations."""
        check_sequences(self, x, [mask, self.mask], lengths)
        return self._posterior_paths(random.as_key(seed), ops.as_shape(sample_shape), x, mask, lengths)

    def sample_with_states(
        self, sample_shape: Any = (), seed: Seed = None, *, like: Array = None
    ) -> StatesAndObservations:
        """The draws that `sample` gives for this seed, with the states behind them."""
        return StatesAndObservations(*self._seeded(self._draw_with_states, sample_shape, seed, like))

    def forecast(
        self, x: Array, num_steps: int, mask: Array = None, *, lengths: Array = None
    ) -> "LinearGaussianStateSpaceModel":
        """The joint distribution of the `num_steps` steps after the observations."""
        seen, changes = ops.shape(x)[-2], {}
        last = self.forward_filter(x, mask, final_step_only=True, lengths=lengths)
        for name, (steps, _) in self._varying().items():
            if lengths is not None:
                raise ValueError(
                    f"{type(self).__name__}: a model that varies in time forecasts from one length at a time"
                )
            needed = seen + num_steps - name.startswith("transition")
            self._check_steps(name, steps, needed)
            value, ahead = getattr(self, name), slice(min(seen, steps - 1), seen + num_steps)
            changes[name] = value[..., ahead] if isinstance(value, Gaussian) else value[..., ahead, :, :]
        prior = unchecked(SemidefiniteNormal, loc=last.predicted_means, covariance_matrix=last.predicted_covs)
        return self.copy(num_timesteps=num_steps, initial_state_prior=prior, mask=None, **changes)

    @placed()
    def latents_to_observations(self, latent_means: Array, latent_covs: Array) -> tuple[Array, Array]:
        """The mean and covariance of each observation, given those of its state."""
        return Belief(latent_means, latent_covs).moved(*self._side("observation", ops.shape(latent_means)[-2]))[:2]

    @placed()
    def prior_marginals(self) -> tuple[Array, Array]:
        """The mean and covariance of the state at each step, given nothing."""
        prior, steps = self.initial_state_prior, self._steps()
        start = ops.broadcast_to(prior.mean(), (*self.batch_shape, self.latent_size)), prior.covariance()
        return self._propagated(start, self._side("transition", steps - 1), steps)

    def _steps(self) -> int:
        if self.num_timesteps is None:
            raise ValueError(f"{type(self).__name__}: draws and moments need a length. Give num_timesteps.")
        return self.num_timesteps

    def _event_shape(self) -> Shape:
        return (self.num_timesteps, self.observation_size)

    def _value_shape(self) -> Shape:
        return (None, self.observation_size)

    def _varying(self) -> dict[str, tuple[Any, str]]:
        """The fields that differ from step to step, with their number of steps and their side."""
        found = {}
        for side in [side for side in _SIDES if getattr(self, f"time_varying_{side}")]:
            matrix, noise = ops.shape(getattr(self, f"{side}_matrix"))[:-2], getattr(self, f"{side}_noise").batch_shape
            for name, batch in ((f"{side}_matrix", matrix), (f"{side}_noise", noise)):
                if batch and not ops.same_shape(batch[-1:], (1,)):
                    found[name] = batch[-1], side
        return found

    def _check_steps(self, name: str, given: Any, needed: Any) -> None:
        if isinstance(given, int) and isinstance(needed, int) and given < needed:
            raise ValueError(f"{type(self).__name__}: {name} is given for {given} steps, and {needed} are needed")

    def _side(self, side: str, steps: Any, optional: int = 0) -> list[Array]:
        """The matrix and the noise's mean and covariance, with an axis of 1 or `steps` before their own.

        The last `optional` steps are NaN if they were not given.
        """
        noise, varying = getattr(self, f"{side}_noise"), self._varying()
        given = [("matrix", getattr(self, f"{side}_matrix"), 2), ("noise", noise.mean(), 1)]
        arrays = []
        for kind, array, rank in [*given, ("noise", noise.covariance(), 2)]:
            if not getattr(self, f"time_varying_{side}") or array.ndim == rank:
                array = ops.expand_dims(array, -rank - 1)
            elif (name := f"{side}_{kind}") in varying:
                self._check_steps(name, varying[name][0], steps - optional)
                rows = ops.moveaxis(array, -rank - 1, 0)
                rows = ops.concat([rows, ops.full_like(rows[:1], ops.nan)]) if optional else rows
                array = ops.moveaxis(rows[:steps], 0, -rank - 1)
            arrays.append(array)
        return arrays

    def _problem(self, x: Array, mask: Array, lengths: Array) -> tuple[LinearGaussianSystem, Array, Array]:
        """The same system with observations mixed so that their noise is independent, which changes no density."""
        steps, prior = ops.shape(x)[-2], self.initial_state_prior
        missing = missing_steps(steps, [mask, self.mask], lengths)
        matrices, offsets, covariances = self._side("transition", steps - 1)
        rows, means, noise = self._side("observation", steps)
        values, variances = (x if missing is None else ops.where(missing[..., None], 0, x)) - means, ops.diagonal(noise)
        if self.observation_size > 1 and not isinstance(self.observation_noise, MultivariateNormalDiag):
            unit, variances = unit_factor(noise)
            unmixing = ops.solve_triangular(unit, ops.eye(self.observation_size))
            rows, values = ops.matmul(unmixing, rows), applied(unmixing, values)
        arrays = (prior.mean(), prior.covariance(), matrices, covariances, rows, variances, offsets)
        return LinearGaussianSystem(*arrays, parallel=self.parallel), values, missing

    @placed()
    def _score(self, x: Array, mask: Array, lengths: Array) -> Array:
        total = kalman_log_likelihood(*self._problem(x, mask, lengths))
        return self._nan_if_invalid(total)

    def _log_prob(self, x: Array) -> Array:
        return self._score(x, None, None)

    @placed(constants=["final_step_only"])
    def _filtered(self, x: Array, mask: Array, lengths: Array, final_step_only: bool) -> FilterResults:
        steps, prior = ops.shape(x)[-2], self.initial_state_prior
        terms, means, covariances = kalman_filter(*self._problem(x, mask, lengths))
        predicted = Belief(means, covariances).moved(*self._side("transition", steps, optional=1))[:2]
        before = [
            ops.concat([ops.broadcast_to(first, ops.shape(later[:1, ...])), later[:-1, ...]])
            for first, later in zip(
                (prior.mean(), prior.covariance()),
                (ops.moveaxis(predicted[0], -2, 0), ops.moveaxis(predicted[1], -3, 0)),
                strict=True,
            )
        ]
        observations = self.latents_to_observations(ops.moveaxis(before[0], 0, -2), ops.moveaxis(before[1], 0, -3))
        moments = (means, covariances, *predicted, *observations)
        if not final_step_only:
            return FilterResults(terms, *moments)
        last = ops.asarray(steps - 1) if lengths is None else ops.astype(lengths, int) - 1
        ranked = [(moment, moment.ndim - terms.ndim) for moment in moments]
        finals = [
            ops.pick_last(ops.moveaxis(m, -r - 1, -1), ops.expand_dims(last, (*range(-r, 0),))) for m, r in ranked
        ]
        return FilterResults(ops.sum(terms, -1), *finals)

    @placed()
    def _smoothed(self, x: Array, mask: Array, lengths: Array) -> tuple[Array, Array]:
        return kalman_smoother(*self._problem(x, mask, lengths))

    @placed(constants=["sample_shape"])
    def _posterior_paths(self, key: Key, sample_shape: Shape, x: Array, mask: Array, lengths: Array) -> Array:
        # A prior draw less its own posterior mean has the posterior's spread (Durbin and Koopman, 2002).
        means = self._smoothed(x, mask, lengths)[0]
        *batch, steps, _ = ops.shape(means)
        states, observations = self._simulated(key, (*sample_shape, *batch), steps)
        return means + (states - self._smoothed(observations, mask, lengths)[0])

    def _propagated(self, start: tuple[Array, Array], moves: Sequence[Array], steps: Any) -> tuple[Array, Array]:
        arrays = aligned(*zip((*start, *moves), (1, 2, 3, 2, 3), strict=True))
        return _linear_recursion(*arrays, ops.zeros(steps), parallel=self.parallel)

    def _noise(self, side: str, key: Key, shape: Shape, steps: Any) -> Array:
        noise, name = getattr(self, f"{side}_noise"), f"{side}_noise"
        if not getattr(self, f"time_varying_{side}"):
            noise = with_unit_axis(noise, 0)
        return (noise[..., :steps] if name in self._varying() else noise)._draw(key, (*shape, steps))

    def _simulated(self, key: Key, shape: Shape, steps: Any) -> tuple[Array, Array]:
        keys, size = random.split(key, 3), self.latent_size
        matrices, rows = self._side("transition", steps - 1)[0], self._side("observation", steps)[0]
        first = self.initial_state_prior._draw(keys[0], shape)
        moves = matrices, self._noise("transition", keys[1], shape, steps - 1), ops.zeros((1, size, size))
        states = self._propagated((first, ops.zeros((size, size))), moves, steps)[0]
        return states, applied(rows, states) + self._noise("observation", keys[2], shape, steps)

    @placed(constants=["shape"])
    def _draw_with_states(self, key: Key, shape: Shape, like: Array = None) -> tuple[Array, Array]:
        return self._simulated(key, shape, self._steps())

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._draw_with_states(key, shape)[1]

    def _mean(self) -> Array:
        return self.latents_to_observations(*self.prior_marginals())[0]

    _mode = _mean

    def _variance(self) -> Array:
        return ops.diagonal(self.latents_to_observations(*self.prior_marginals())[1])


def _tabulated(function: Callable[[int], Any], steps: range) -> Any:
    """A function of the step, as its values along a last batch axis."""
    values = [function(step) for step in steps]
    if not isinstance(values[0], Gaussian):
        return _stacked(values, -3)
    return SemidefiniteNormal(_stacked([v.mean() for v in values], -2), _stacked([v.covariance() for v in values], -3))


def _stacked(arrays: list[Array], axis: int) -> Array:
    return ops.stack(ops.broadcast_arrays(*arrays), axis)


@ops.routine(fused=True)
def _linear_recursion(mean: Array, covariance: Array, *arrays: Array, parallel: bool | None) -> tuple[Array, Array]:
    """The moments of a state at each step, under moves laid out as in `kalman`. The last array has a row a step."""

    def formula(mean: Array, covariance: Array, *arrays: Array) -> list[Array]:
        moves = [one_for_each_step(ops.moveaxis(x, -rank, 0)) for x, rank in zip(arrays, (3, 2, 3), strict=False)]
        means, covariances = propagated((mean, covariance), moves, ops.shape(arrays[-1])[0], parallel)
        return [ops.moveaxis(means, 0, -2), ops.moveaxis(covariances, 0, -3)]

    covariance = ops.broadcast_to(covariance, (*ops.shape(mean), ops.shape(mean)[-1]))
    means, covariances = in_widest_floats(formula, mean, covariance, *arrays)
    return means, covariances
