"""Fitting a hidden Markov model by expectation maximisation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from probabstract import bijectors, ops
from probabstract.families import weighted
from probabstract.families.discrete import Bernoulli, Categorical
from probabstract.families.distribution import Distribution
from probabstract.hmm import emissions, starts
from probabstract.hmm.training_data import Group, TrainingData
from probabstract.ops import Array
from probabstract.optimize import Minimizer
from probabstract.optimize.coordinates import Leaf, selected
from probabstract.optimize.minimizer import progress_bar
from probabstract.parameters import constraints, placed
from probabstract.parameters.methods import hands_over
from probabstract.runtime import trees
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.placement import Placement, decide, host

TOLERANCE = {"float64": 1e-10, "float32": 1e-7}
LEAST_SCALE = 1e-6
"""By default no standard deviation falls below this share of the data's."""
NUMERICAL_STEPS = 20
"""A step need only improve, and the next expectation moves the target anyway."""
REACHES, TRIAL_ITERATIONS = (0.0, 0.15, 0.3, 0.5), 3
EMISSION = "observation_distribution"


@dataclass(frozen=True)
class EMResult:
    distribution: Any
    """The fitted `HiddenMarkovModel`."""
    log_likelihood: float
    converged: bool
    """Whether the gain fell below the tolerance before the iterations ran out."""
    history: np.ndarray = field(repr=False)
    """The log likelihood at the start and after each iteration."""
    num_parameters: int
    num_observations: int
    collapsed: bool
    """Whether a standard deviation ended on its floor, so that the likelihood says little."""

    @property
    def aic(self) -> float:
        """Akaike's criterion, 2k − 2 log L. Lower is better."""
        return 2 * self.num_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian criterion, k log n − 2 log L, for n observed steps. Lower is better."""
        return math.log(self.num_observations) * self.num_parameters - 2 * self.log_likelihood


class _Counts(NamedTuple):
    log_likelihood: Array
    first: Array
    moves: Array
    weights: Array
    """(K, N)."""


@placed()
def _expected(model: Any, values: Array, missing: Array, lengths: Array) -> _Counts:
    totals, first, moves, weights = model._expected_counts(values, missing, lengths)
    if missing is not None:
        weights = ops.where(missing[:, None, :], 0, weights)
    moves = ops.sum(moves, 0)
    if model.time_varying_transition_distribution:
        moves = ops.concat([moves, ops.zeros((model._horizon() - ops.shape(values)[1], *ops.shape(moves)[1:]))])
    else:
        moves = moves[0, ...]
    return _Counts(
        ops.sum(totals), ops.sum(first, 0), moves, ops.reshape(ops.moveaxis(weights, 1, 0), (model.num_states, -1))
    )


@placed()
def _normalised(old: Categorical, counts: Array) -> Categorical:
    return old._replaced({"probs": weighted.shares(counts, old.probs_parameter()), "logits": None})


@placed()
def _fitted(emission: Any, points: Array, weights: Array, floor: Array) -> Distribution:
    return emission._weighted_fit(points, weights, floor)


def _has_closed_form(emission: Any) -> bool:
    # A user's subclass may have another density than the class that it inherits the method from.
    if not emission._is_built_in():
        return "_weighted_fit" in vars(type(emission))
    return hasattr(emission, "_weighted_fit") and all(_has_closed_form(one) for one in emissions.parts(emission))


def where_quickest(job: Callable[[Placement], Any], model: Any, observations: Any) -> tuple[Any, Placement]:
    """The result of `job(place)`, and where the models in it belong.

    An iteration is many small steps. If the plugin would hand those to the host one at a time, all of them run there.
    """
    home = decide(trees.deciding_values([model, observations]))
    if hands_over(home) and emissions.is_built_in(model) and _has_closed_form(getattr(model, EMISSION)):
        return host(home.dtype).run(job, host(home.dtype)), home
    return job(home), home


def _weighted_loss(emission: Distribution, groups: Sequence[Group], weights: Array, varies: bool) -> Array:
    scores = []
    for values, missing, _ in groups:
        so_far, as_logs = emissions.up_to(emission, ops.shape(values)[1], varies), not emissions.is_table(emission)
        score = emissions.weights(so_far, values, missing, varies, as_logs)
        score = score if as_logs else ops.log(ops.where(score > 0, score, 1e-30))
        scores.append(ops.reshape(ops.moveaxis(score, 1, 0), (ops.shape(weights)[0], -1)))
    return -ops.sum(weights * ops.where(weights > 0, ops.concat(scores, 1), 0))


_numerical_fit = Minimizer(_weighted_loss)


class Fitter:
    """One model's structure and its data, placed."""

    def __init__(
        self,
        place: Placement,
        model: Any,
        observations: Any,
        mask: Any,
        lengths: Array,
        fixed: Sequence[str],
        min_scale: Array,
    ) -> None:
        if model.batch_shape:
            raise ValueError(f"HiddenMarkovModel: fit one model at a time, not a batch of shape {model.batch_shape}")
        self.place, model = place, model._moved(place)
        self.data = TrainingData.of(model, observations, mask, lengths)
        self.groups = [trees.map_leaves(self.place.convert, group) for group in self.data.groups]
        self.groups = [group._replace(values=self.place.floats(group.values)) for group in self.groups]
        self.points = self.place.floats(self.data.points)
        self.floor = self.place.floats(np.broadcast_to(self._least_scale(min_scale), self.data.points[:1].shape))
        self.varies = model.time_varying_observation_distribution
        self.fixed = [fixed] if isinstance(fixed, str) else list(fixed)
        held = {leaf.path for leaf in selected(model, [], {}) if leaf.constraint}
        held -= {leaf.path for leaf in selected(model, self.fixed, {}) if leaf.constraint}
        self.held = [path.removeprefix(f"{EMISSION}.") for path in held if path.startswith(EMISSION)]
        self.free = {leaf.path.partition(".")[0] for leaf in selected(model, self.fixed, {}) if leaf.constraint}
        emission = getattr(model, EMISSION)
        self.is_closed = _has_closed_form(emission) and not self.held and not self.varies
        if not self.is_closed and emissions.is_built_in(emission) and not self.varies:
            model = model.copy(**{EMISSION: emission[...]})  # each state gets parameters of its own
        self.model = trees.map_leaves(ops.stop_gradient, model._replaced({"mask": None}))

    def _least_scale(self, given: Array) -> np.ndarray:
        if given is not None:
            if not (to_numpy(given) > 0).all():
                raise ValueError(f"HiddenMarkovModel: min_scale must be positive, got {given}")
            return to_numpy(given)
        seen = self.data.seen()
        with np.errstate(all="ignore"):
            floor = np.maximum(LEAST_SCALE * seen.std(0), 16 * ops.finfo(self.place.dtype).eps * np.abs(seen[0]))
        return np.where(floor > 0, floor, LEAST_SCALE)

    def expected(self, model: Any) -> _Counts:
        each = [_expected(model, *group) for group in self.groups]
        if len(each) == 1:
            return each[0]
        *sums, weights = zip(*each, strict=True)
        return _Counts(*[ops.sum(ops.stack(terms), 0) for terms in sums], ops.concat(weights, 1))  # type: ignore[call-arg]

    def maximised(self, model: Any, first: Array, moves: Array, weights: Array) -> Any:
        tallies = {"initial_distribution": first, "transition_distribution": moves}
        changes: dict[str, Any] = {
            name: _normalised(getattr(model, name), tallies[name]) for name in tallies if name in self.free
        }
        emission = getattr(model, EMISSION)
        if EMISSION in self.free and self.is_closed:
            changes[EMISSION] = _fitted(emission, self.points, weights, self.floor)
        elif EMISSION in self.free:
            options: dict[str, Any] = {"fixed": self.held, "max_iterations": NUMERICAL_STEPS, "progress": False}
            changes[EMISSION] = _numerical_fit(emission, self.groups, weights, self.varies, **options).parameters
        return model._replaced(changes)

    def from_data(self, rng: np.random.Generator, reach: float, tries: int) -> Any:
        """The model with its free parameters set from clusters of the data. Probabilities of zero stay zero."""
        model, count, seen = self.model, self.model.num_states, self.data.seen()
        emission = getattr(model, EMISSION)
        are_labels = isinstance(getattr(emission, "distribution", emission), (Bernoulli, Categorical))
        features = starts.features(seen, are_labels, reach, rng)
        labels = starts.clusters(features, count, rng, tries)
        shares = starts.memberships(labels, count, rng)
        if not self.varies:
            shares = shares * (to_numpy(emissions.weights(emission, self.place.floats(seen), None, False)) > -np.inf)
        if self.is_closed and EMISSION in self.free and hasattr(emission, "components_distribution"):
            apart = starts.split(shares, features, emission.mixture_distribution.num_categories, rng)
            components = _fitted(emission.components_distribution, self.points, self._on_all_steps(apart), self.floor)
            model = model._replaced({EMISSION: emission._replaced({"components_distribution": components})})
        first, moves = (
            to_numpy(one.probs_parameter()) > 0 for one in (model.initial_distribution, model.transition_distribution)
        )
        counts = self.place.floats(first), self.place.floats(moves * starts.moves(labels, count))
        return self.maximised(model, *counts, self._on_all_steps(shares))

    def best_start(self, rng: np.random.Generator) -> Any:
        """The likeliest, after a few iterations, of starts that look at ever longer stretches of the data."""
        with progress_bar(False, "iterations") as bar:
            runs = [self.run(self.from_data(rng, reach, 4), TRIAL_ITERATIONS, 0, bar) for reach in REACHES]
        return max(runs, key=lambda run: (not self.has_collapsed(getattr(run[0], EMISSION)), run[1][-1]))[0]

    def _on_all_steps(self, weights: np.ndarray) -> Array:
        spread = np.zeros((*weights.shape[:-1], len(self.data.points)))
        spread[..., self.data.is_seen] = weights
        return self.place.floats(spread)

    def run(self, model: Any, max_iterations: int, tolerance: float, bar: Any) -> tuple[Any, list[float], bool]:
        counts = self.expected(model)
        history = [float(to_numpy(counts.log_likelihood))]
        for iteration in range(1, max_iterations + 1 if math.isfinite(history[0]) else 0):
            candidate = self.maximised(model, *counts[1:])
            if iteration < max_iterations:
                counts = self.expected(candidate)
                value = float(to_numpy(counts.log_likelihood))
            else:
                value = sum(float(to_numpy(ops.sum(candidate._score(*group)))) for group in self.groups)
            gain = value - history[-1]
            if not gain >= 0:  # exact arithmetic cannot lose, so rounding has taken over
                return (
                    model,
                    history,
                    gain > -1e3 * TOLERANCE[self.place.dtype] * max(abs(value), len(self.data.points)),
                )
            model = candidate
            history.append(value)
            bar.set_postfix_str(f"log likelihood {value:.8g}", refresh=False)
            bar.update()
            if gain <= tolerance * max(abs(value), 1):
                return model, history, True
        return model, history, False

    def has_collapsed(self, emission: Any) -> bool:
        inner = getattr(emission, "components_distribution", None) or getattr(emission, "distribution", None)
        if not self.is_closed or inner is not None:
            return self.is_closed and self.has_collapsed(inner)
        if emission.support.is_discrete or not emission._is_built_in():
            return False
        return bool(to_numpy(_is_on_floor(emission, self.floor)))

    def num_parameters(self, fitted: Any) -> int:
        """Probabilities that were zero from the start are not counted."""
        zeros = {
            leaf.path.rpartition(".")[0]: _count_zeros(leaf)
            for leaf in selected(self.model, [], {})
            if _are_weights(leaf)
        }
        total = 0
        for leaf in selected(fitted, [], {}):
            if leaf.path.partition(".")[0] not in self.free or leaf.path.removeprefix(f"{EMISSION}.") in self.held:
                continue
            shape = ops.shape(leaf.value)
            if _are_weights(leaf):
                total += math.prod(shape) - math.prod(shape[:-1]) - zeros.get(leaf.path.rpartition(".")[0], 0)
            elif leaf.constraint is not None:
                total += math.prod(host().run(bijectors.for_constraint(leaf.constraint).inverse_event_shape, shape))
        return total


@placed()
def _is_on_floor(gaussian: Any, floor: Array) -> Array:
    scales = ops.diagonal(gaussian._factor()) if gaussian.event_shape else gaussian.stddev()
    rounding = (weighted.RIDGE * ops.finfo(floor).eps) ** 0.5 * gaussian.stddev()
    return ops.any(scales <= 4 * ops.maximum(floor[0], rounding))


def _are_weights(leaf: Leaf) -> bool:
    return leaf.constraint is constraints.weights or leaf.constraint is constraints.log_weights


def _count_zeros(leaf: Leaf) -> int:
    return int((to_numpy(leaf.value) == (0 if leaf.constraint is constraints.weights else -np.inf)).sum())


def fit(
    fitter: Fitter, max_iterations: int, tolerance: float | None, restarts: int, seed: int, progress: bool | None
) -> EMResult:
    if max_iterations < 0 or restarts < 0 or (tolerance is not None and tolerance < 0):
        raise ValueError("HiddenMarkovModel: max_iterations, tolerance and restarts cannot be negative")
    rng, results = np.random.default_rng(seed), []
    tolerance = TOLERANCE[fitter.place.dtype] if tolerance is None else tolerance
    with progress_bar(progress, "iterations") as bar:
        for run in range(restarts + 1):
            if run < 2:
                start = fitter.best_start(rng) if run else fitter.model
            else:
                start = fitter.from_data(rng, max(rng.uniform(-0.3, 0.6), 0), 1)
            model, history, converged = fitter.run(start, max_iterations, tolerance, bar)
            if math.isfinite(history[-1]):
                sizes = fitter.num_parameters(model), int(fitter.data.is_seen.sum())
                collapsed = fitter.has_collapsed(getattr(model, EMISSION))
                results.append(EMResult(model, history[-1], converged, np.array(history), *sizes, collapsed))
    if not results:
        raise ValueError(
            f"HiddenMarkovModel: the log likelihood is {history[0]} at the start, so there is no way up. "
            "An observation may be outside the support, or need a probability that is zero."
        )
    return max(results, key=lambda result: (not result.collapsed, result.log_likelihood))
