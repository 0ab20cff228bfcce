"""The hidden Markov model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from probabstract import ops, random
from probabstract.families.continuous.normal import Normal
from probabstract.families.discrete.categorical import Categorical
from probabstract.families.distribution import Distribution
from probabstract.hmm import chain, em, emissions, starts
from probabstract.hmm.sequences import StatesAndObservations, aligned, check_sequences, missing_steps, unchecked
from probabstract.hmm.stationary import stationary_probs
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, parameter, part, placed
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key, Seed
from probabstract.runtime.placement import Placement


class HiddenMarkovModel(Distribution):
    """Observations, each drawn from the distribution of a hidden state that follows a Markov chain.

    With K states, the batch of `transition_distribution` ends in (K,), the state before, and so does that of
    `observation_distribution`. If they vary in time, their batches end in (T − 1, K) and (T, K).

    A sequence may have any length: `num_steps` is needed only for draws and moments. Wherever sequences are taken,
    `mask` is True at missing steps, and `lengths` says where each of a padded batch ends.
    """

    initial_distribution: Categorical = part()
    transition_distribution: Categorical = part(event_ndims=lambda self: 1 + self.time_varying_transition_distribution)
    observation_distribution: Distribution = part(
        event_ndims=lambda self: 1 + self.time_varying_observation_distribution
    )
    num_steps: int | None = option(default=None)
    time_varying_transition_distribution: bool = option(default=False, kw_only=True)
    time_varying_observation_distribution: bool = option(default=False, kw_only=True)
    mask: Array = parameter(None, default=None, kw_only=True, event_ndims=1, conversion="keep kind")
    parallel: bool | None = option(default=None, kw_only=True)
    """Whether to run parallel in time. By default, where that is faster."""

    _cost = "steps"

    def _check(self) -> None:
        for name in ("initial_distribution", "transition_distribution"):
            if not isinstance(getattr(self, name), Categorical):
                raise TypeError(f"HiddenMarkovModel: {name} must be a Categorical, got {getattr(self, name)!r:.80}")
        if self.num_steps is not None:
            if self.num_steps != int(self.num_steps) or self.num_steps < 1:
                raise InvalidParameterError(f"HiddenMarkovModel: num_steps must be 1 or more, got {self.num_steps}")
            object.__setattr__(self, "num_steps", int(self.num_steps))
        counts = {
            "initial_distribution has {}": self.num_states,
            "transition_distribution leads to {}": self.transition_distribution.num_categories,
        }
        steps = {"num_steps is {}": self.num_steps}
        for name, extra in (("transition_distribution", 1), ("observation_distribution", 0)):
            batch, varies = getattr(self, name).batch_shape, getattr(self, f"time_varying_{name}")
            if len(batch) < 1 + varies:
                raise InvalidParameterError(
                    f"HiddenMarkovModel: the batch of {name} must end in {'steps and ' * varies}"
                    f"the {self.num_states} states, and is {batch}"
                )
            counts[f"the batch of {name} ends in {{}}"] = batch[-1]
            steps[f"{name} is for {{}}"] = batch[-2] + extra if varies else None
        for what, claims in (("states", counts), ("steps", steps)):
            known = {claim: n for claim, n in claims.items() if isinstance(n, int)}
            if len(set(known.values())) > 1:
                listing = ", ".join(claim.format(n) for claim, n in known.items())
                raise InvalidParameterError(f"HiddenMarkovModel: the numbers of {what} disagree: {listing}")

    @property
    def num_states(self) -> int:
        """K, the number of hidden states."""
        return self.initial_distribution.num_categories

    def log_prob(self, value: Array, mask: Array = None, *, lengths: Array = None, name: str | None = None) -> Array:
        """The log probability of each sequence: -inf if it is impossible."""
        check_sequences(self, value, [mask, self.mask], lengths)
        return self._score(value, mask, lengths)

    def prob(self, value: Array, mask: Array = None, *, lengths: Array = None, name: str | None = None) -> Array:
        return ops.exp(self.log_prob(value, mask, lengths=lengths))

    def filter(self, observations: Array, mask: Array = None, *, lengths: Array = None) -> Categorical:
        """The state at each step, given the observations up to it. The batch ends in the steps."""
        check_sequences(self, observations, [mask, self.mask], lengths)
        return unchecked(Categorical, logits=self._filtered(observations, mask, lengths))

    def posterior_marginals(self, observations: Array, mask: Array = None, *, lengths: Array = None) -> Categorical:
        """The state at each step, given all the observations. The batch ends in the steps."""
        check_sequences(self, observations, [mask, self.mask], lengths)
        return unchecked(Categorical, probs=self._smoothed(observations, mask, lengths))

    def posterior_mode(self, observations: Array, mask: Array = None, *, lengths: Array = None) -> Array:
        """The likeliest path of states: -1 past a sequence's end, and all along an impossible one.

        Of tied paths it is the one with the lowest last state, then the lowest state before that, and so on.
        """
        check_sequences(self, observations, [mask, self.mask], lengths)
        return self._decoded(observations, mask, lengths)

    def sample_posterior(
        self,
        observations: Array,
        sample_shape: Any = (),
        seed: Seed = None,
        *,
        mask: Array = None,
        lengths: Array = None,
    ) -> Array:
        """Whole paths of states given the observations, with -1 as in `posterior_mode`."""
        check_sequences(self, observations, [mask, self.mask], lengths)
        return self._posterior_paths(random.as_key(seed), ops.as_shape(sample_shape), observations, mask, lengths)

    def sample_with_states(
        self, sample_shape: Any = (), seed: Seed = None, *, like: Array = None
    ) -> StatesAndObservations:
        """The draws that `sample` gives for this seed, with the states behind them."""
        return StatesAndObservations(*self._seeded(self._draw_with_states, sample_shape, seed, like))

    def forecast(
        self, observations: Array, num_steps: int, mask: Array = None, *, lengths: Array = None
    ) -> "HiddenMarkovModel":
        """The joint distribution of the `num_steps` steps after the observations."""
        check_sequences(self, observations, [mask, self.mask], lengths)
        seen, changes = self._steps_in(observations), {}
        if self._horizon() is not None:
            if lengths is not None:
                raise ValueError("HiddenMarkovModel: a model that varies in time forecasts from one length at a time")
            self._check_horizon(seen + num_steps)
        for name, last in (("transition_distribution", num_steps - 1), ("observation_distribution", num_steps)):
            if getattr(self, f"time_varying_{name}"):
                changes[name] = getattr(self, name)[..., seen : seen + last, :]
        following = unchecked(Categorical, logits=self._following(observations, mask, lengths))
        return self.copy(initial_distribution=following, num_steps=num_steps, mask=None, **changes)

    def prior_marginals(self) -> Categorical:
        """The state at each step, given nothing."""
        return unchecked(Categorical, logits=self._prior_logits())

    def stationary_distribution(self) -> Categorical:
        """The share of time spent in each state in the long run. Where that depends on the start, from this model's."""
        if self.time_varying_transition_distribution:
            raise ValueError("HiddenMarkovModel: transitions that vary in time have no stationary distribution")
        return unchecked(Categorical, probs=stationary_probs(self.transition_distribution, self.initial_distribution))

    def fit_em(
        self,
        observations: Array | Sequence[Array],
        mask: Array | Sequence[Array] = None,
        *,
        lengths: Array = None,
        max_iterations: int = 1000,
        tolerance: float | None = None,
        restarts: int = 0,
        seed: int = 0,
        fixed: Sequence[str] = (),
        min_scale: Array = None,
        progress: bool | None = None,
    ) -> em.EMResult:
        """Maximum likelihood by Baum-Welch from this model, on one sequence, a batch, or a list of any lengths.

        It stops when an iteration gains no more than `tolerance` times the log likelihood. `restarts` further runs
        start from the data, and the best is returned. `fixed` names parts or parameters to hold, and `min_scale` is a
        floor for Gaussian standard deviations. A slow fit shows a bar on a terminal unless `progress` says otherwise.
        """

        def fitted(place: Placement) -> em.EMResult:
            fitter = em.Fitter(place, self, observations, mask, lengths, fixed, min_scale)
            return em.fit(fitter, max_iterations, tolerance, restarts, seed, progress)

        result, home = em.where_quickest(fitted, self, observations)
        return replace(result, distribution=result.distribution._moved(home))

    @classmethod
    def from_data(
        cls,
        observations: Array | Sequence[Array],
        num_states: int,
        family: type[Distribution] | Distribution = Normal,
        *,
        mask: Array | Sequence[Array] = None,
        lengths: Array = None,
        seed: int = 0,
    ) -> "HiddenMarkovModel":
        """A start for `fit_em`, with states from clusters of the data. `family` is a class, or one state's member."""
        if num_states < 1:
            raise InvalidParameterError(f"HiddenMarkovModel: num_states must be 1 or more, got {num_states}")
        emission = starts.one_state(family, observations)[None][np.zeros(num_states, int)]
        even = np.ones((num_states, num_states)).tolist()
        model = cls(Categorical(probs=even[0]), Categorical(probs=even), emission)

        def started(place: Placement) -> "HiddenMarkovModel":
            return em.Fitter(place, model, observations, mask, lengths, (), None).best_start(
                np.random.default_rng(seed)
            )

        start, home = em.where_quickest(started, model, observations)
        return start._moved(home)

    def _horizon(self) -> Any:
        """The number of steps that the parts which vary in time are given for."""
        if self.time_varying_observation_distribution:
            return self.observation_distribution.batch_shape[-2]
        return self.transition_distribution.batch_shape[-2] + 1 if self.time_varying_transition_distribution else None

    def _check_horizon(self, steps: Any) -> None:
        horizon = self._horizon()
        if isinstance(horizon, int) and isinstance(steps, int) and steps > horizon:
            raise ValueError(f"HiddenMarkovModel: the parts that vary in time are for {horizon} steps, not {steps}")

    def _steps(self) -> int:
        steps = self.num_steps or self._horizon()
        if steps is None:
            raise ValueError("HiddenMarkovModel: draws and moments need a length. Give num_steps.")
        return steps

    def _steps_in(self, x: Array) -> Any:
        return ops.shape(x)[-len(self._value_shape())]

    def _event_shape(self) -> Shape:
        return (self.num_steps or self._horizon(), *self.observation_distribution.event_shape)

    def _value_shape(self) -> Shape:
        return (None, *self.observation_distribution._value_shape())

    def _argument_rank(self, name: str) -> int:
        return {"mask": 1, "lengths": 0}.get(name, len(self._value_shape()))

    def _support(self) -> Constraint:
        support = self.observation_distribution._support()
        if isinstance(support, constraints.Interval) and not (ops.ndim(support.low) == ops.ndim(support.high) == 0):
            # Bounds differ between states, and a step may come from any.
            support = constraints.Interval(ops.min(support.low), ops.max(support.high), whole=support.is_discrete)
        return constraints.Each(support, len(self._value_shape()) - support.event_ndims)

    def _transitions(self, steps: Any, as_logs: bool) -> Array:
        """(..., 1 or steps − 1, K, K)."""
        matrices = _entries(self.transition_distribution, as_logs)
        if self.time_varying_transition_distribution:
            return matrices[..., : steps - 1, :, :]
        return matrices[..., None, :, :]

    def _options(self, as_logs: bool = True) -> dict[str, Any]:
        given = (self.initial_distribution.probs is None, self.transition_distribution.probs is None)
        return {"logs": (*given, as_logs), "parallel": self.parallel}

    def _trellis(
        self, x: Array, mask: Array, lengths: Array, *, with_lengths: bool = False, as_logs: bool = True
    ) -> list[Array]:
        """The arguments of the functions in `chain`."""
        steps, emission, logs = self._steps_in(x), self.observation_distribution, self._options()["logs"]
        self._check_horizon(steps)
        varies, missing = self.time_varying_observation_distribution, missing_steps(steps, [mask, self.mask], lengths)
        weights, *normal = emissions.for_chain(
            emissions.up_to(emission, steps, varies), x, missing, varies, self.num_states, as_logs
        )
        ends = [(ops.asarray(ops.inf) if lengths is None else lengths, 0)] if with_lengths else []
        initial, transitions = _entries(self.initial_distribution, logs[0]), self._transitions(steps, logs[1])
        return aligned((initial, 1), (transitions, 3), weights, *ends, *normal)

    @placed(pointwise=True)
    def _score(self, x: Array, mask: Array, lengths: Array) -> Array:
        as_logs = emissions.suits_logs(self.observation_distribution)
        return chain.hmm_log_likelihood(*self._trellis(x, mask, lengths, as_logs=as_logs), **self._options(as_logs))

    def _log_prob(self, x: Array) -> Array:
        return self._score(x, None, None)

    @placed(pointwise=True)
    def _filtered(self, x: Array, mask: Array, lengths: Array) -> Array:
        return chain.hmm_filter(*self._trellis(x, mask, lengths), **self._options())

    @placed()
    def _expected_counts(self, x: Array, mask: Array, lengths: Array) -> tuple[Array, Array, Array, Array]:
        arrays = self._trellis(x, mask, lengths, with_lengths=True)
        return chain.hmm_smooth(*arrays, **self._options(), slopes=(False, False, False))

    @placed(pointwise=True)
    def _smoothed(self, x: Array, mask: Array, lengths: Array) -> Array:
        return chain.hmm_marginals(*self._trellis(x, mask, lengths), **self._options())

    @placed(pointwise=True)
    def _decoded(self, x: Array, mask: Array, lengths: Array) -> Array:
        arrays = self._trellis(x, mask, lengths, with_lengths=True)
        return chain.hmm_viterbi(*[ops.stop_gradient(one) for one in arrays], **self._options())

    @placed(constants=["sample_shape"])
    def _posterior_paths(self, key: Key, sample_shape: Shape, x: Array, mask: Array, lengths: Array) -> Array:
        filtered = ops.stop_gradient(self._filtered(x, mask, lengths))
        *batch, steps, _ = ops.shape(filtered)
        is_live = ops.max(filtered[..., -1:, :], -1) > -ops.inf
        if lengths is not None:
            is_live = is_live & ~missing_steps(steps, [], lengths)
        weights = ops.flip(ops.where(is_live[..., None], filtered, ops.nan), -2)
        backward = ops.flip(ops.matrix_transpose(self._transitions(steps, True)), -3)
        return ops.flip(self._path(key, (*sample_shape, *batch, steps), backward, weights), -1)

    def _path(self, key: Key, shape: Shape, transitions: Array, weights: Array) -> Array:
        given = aligned((transitions, 3), (weights, 2), (random.uniform(key, shape), 1))
        return chain.hmm_draw(*[ops.stop_gradient(x) for x in given], parallel=self.parallel)

    @placed()
    def _following(self, x: Array, mask: Array, lengths: Array) -> Array:
        """The logits of the state after the last observation."""
        filtered, steps = self._filtered(x, mask, lengths), self._steps_in(x)
        last = steps - 1 if lengths is None else ops.astype(lengths, int)[..., None] - 1
        now = ops.pick_last(ops.matrix_transpose(filtered), last)
        return ops.logsumexp(now[..., None] + self._transitions(steps + 1, True)[..., -1, :, :], -2)

    @placed()
    def _prior_logits(self) -> Array:
        steps, logs = self._steps(), self._options()["logs"]
        initial, transitions = _entries(self.initial_distribution, logs[0]), self._transitions(steps, logs[1])
        given = aligned((initial, 1), (transitions, 3), (ops.zeros((self.num_states, steps)), 2))
        logits = chain.hmm_filter(*given, **self._options())
        return ops.broadcast_to(logits, (*self.batch_shape, steps, self.num_states))

    @placed(constants=["shape"])
    def _draw_with_states(self, key: Key, shape: Shape, like: Array = None) -> tuple[Array, Array]:
        steps, (for_states, for_observations) = self._steps(), random.split(key)
        weights = ops.where(ops.arange(steps)[:, None] == 0, _entries(self.initial_distribution, True)[..., None, :], 0)
        states = self._path(for_states, (*shape, steps), self._transitions(steps, True), weights)
        varies = self.time_varying_observation_distribution
        return states, emissions.draw(self.observation_distribution, for_observations, states, varies)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._draw_with_states(key, shape)[1]

    def _averaged(self, values: Array) -> Array:
        """The prior mean at each step of something that has a value in each state."""
        rank = len(self.observation_distribution.event_shape)
        probs = ops.expand_dims(ops.exp(self._prior_logits()), tuple(range(-rank, 0)))
        return ops.sum(probs * ops.where(probs == 0, 0, values), -1 - rank)

    def _over_time(self) -> Distribution:
        return emissions.over_time(self.observation_distribution, self.time_varying_observation_distribution)

    def _mean(self) -> Array:
        return self._averaged(self._over_time().mean())

    def _variance(self) -> Array:
        emission = self._over_time()
        gaps = emission.mean() - ops.expand_dims(self._mean(), -1 - len(emission.event_shape))
        return self._averaged(emission.variance() + gaps * gaps)


def _entries(distribution: Categorical, as_logs: bool) -> Array:
    return distribution.logits_parameter() if as_logs else distribution.probs_parameter()
