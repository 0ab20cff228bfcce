"""Counts, as floats, and categories, as int32. `shape` broadcasts with the parameters."""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import Any

from probabstract import ops, special
from probabstract.ops import Array
from probabstract.random.bits import uniform_at
from probabstract.random.continuous import uniform
from probabstract.random.elements import MOST_ATTEMPTS, draw, until_accepted, word
from probabstract.random.keys import Seed, as_key
from probabstract.runtime.placement import decide

SMALL_MEAN = 10
"""Below this mean, counts are found by walking up the distribution function. Hörmann's hats are valid from here on."""
FEW_CATEGORIES = 8


def poisson(seed: Seed, rate: Array, shape: Any = (), *, like: Array = None) -> Array:
    """Counts, as floats. They carry no gradient."""
    return draw(lambda k0, k1, at, rate: _poisson_at(k0, k1, at, ops.stop_gradient(rate)), seed, shape, like, rate)


def binomial(
    seed: Seed, total_count: Array, probs: Array, shape: Any = (), *, complement: Array = None, like: Array = None
) -> Array:
    """`complement` is 1 − probs, for a caller who knows it more accurately."""

    def rarer_outcome(k0: Array, k1: Array, elements: Array, n: Array, p: Array, q: Array = None) -> Array:
        n, p, q = [ops.stop_gradient(x) for x in (n, p, 1 - p if q is None else q)]
        rarer = _binomial_at(k0, k1, elements, n, ops.minimum(p, q))
        return ops.where(p <= q, rarer, n - rarer)

    return draw(rarer_outcome, seed, shape, like, total_count, probs, *([] if complement is None else [complement]))


def categorical(seed: Seed, probs: Array, shape: Any = (), *, like: Array = None) -> Array:
    """Positions along the last axis of the weights `probs`. One with no weight is never drawn."""
    key = as_key(seed)
    place = decide([key.words, probs] if like is None else [key.words, probs, like])

    def run() -> Array:
        weights = ops.stop_gradient(place.floats(probs))
        return category_at(uniform(key, ops.broadcast_shapes(ops.as_shape(shape), ops.shape(weights)[:-1])), weights)

    return place.run(run)


def category_at(u: Array, weights: Array) -> Array:
    """The category in whose share of the unit interval `u` falls."""
    if isinstance(count := ops.shape(weights)[-1], int) and 1 < count <= FEW_CATEGORIES:
        return _among_few(u, *ops.unstack(weights, axis=-1))
    # A parallel running sum can rise by a rounding error across a weight of zero, so zeros are set aside.
    if weights.ndim == 1:
        zeros_first = ops.argsort(weights > 0)
        edges = ops.cumulative_sum(ops.take(weights, zeros_first))
        return ops.astype(ops.take(zeros_first, ops.searchsorted(edges[:-1], u * edges[-1])), "int32")
    edges = ops.where(weights > 0, ops.cumulative_sum(weights, -1), 0)
    return ops.astype(ops.argmax(edges >= (u * ops.max(edges, -1))[..., None], -1), "int32")


@ops.routine(fused=True, elementwise=True)
def _among_few(u: Array, *weights: Array) -> Array:
    *edges, total = accumulate(weights)
    return reduce(operator.add, [ops.astype(edge < u * total, "int32") for edge in edges])


@ops.routine(keeps_integers=True, elementwise=True)
def walk_up(u: Array, mass_at_zero: Array, top: Array, fall: Array, needed: Array) -> Array:
    """The first count whose distribution function reaches `u`, where mass(k + 1) = mass(k)·(top − fall·k)/(k + 1)."""
    negligible = ops.finfo(u).eps / 64  # rounding may leave the running total short of u for ever

    def is_short(k: Array, mass: Array, total: Array) -> Array:
        return needed & (total < u) & ((mass > negligible) | (k < SMALL_MEAN))

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        k, mass, total, count, _ = state
        short = is_short(k, mass, total)
        mass = mass * ((top - fall * k) / (k + 1))
        return k + 1, mass, total + mass, count + ops.astype(short & (mass > 0), float), ops.any(short)

    start = (0.0, mass_at_zero, mass_at_zero, ops.zeros_like(u + mass_at_zero), True)
    return ops.while_loop(lambda state: state[-1] & (state[0] < MOST_ATTEMPTS), step, start)[3]


def _by_mean(mean: Array, elements: Array, by_walking: Callable[[], Array], by_rejection: Callable[[], Array]) -> Array:
    """Each way gives 0 for the elements that it leaves to the other."""
    if ops.surely(mean >= SMALL_MEAN):
        return by_rejection()
    if ops.surely(mean < SMALL_MEAN):
        return by_walking()
    zeros = ops.zeros_like(elements, dtype=float)
    return by_walking() + ops.cond(ops.all(mean < SMALL_MEAN), lambda: [zeros], lambda: [by_rejection()])[0]


def _under_hat(
    counters: tuple[Array, Array, Array], attempt: Array, a: Array, b: Array, centre: Array
) -> tuple[Array, Array]:
    """A candidate from Hörmann's (1993) transformed-rejection hat, and the log of a uniform height under it."""
    u, v = uniform_at(*counters, 2 * attempt) - 0.5, uniform_at(*counters, 2 * attempt + 1)
    margin, whole = 0.5 - ops.abs(u), ops.floor(centre)
    candidate = whole + ops.floor((2 * a / margin + b) * u + (centre - whole))
    return candidate, ops.log(v / (a / (margin * margin) + b))


def _poisson_proposal(attempt: Array, k0: Array, k1: Array, elements: Array, rate: Array) -> Array:
    b = 0.931 + 2.53 * ops.sqrt(rate)
    k, height = _under_hat((k0, k1, elements), attempt, 0.02483 * b - 0.059, b, rate + 0.43)
    is_count = (k >= 0) & ops.isfinite(k)
    log_mass = special.log_poisson_term(ops.where(is_count, k, 0), rate)
    return ops.where(is_count & (height + ops.log(1.1239 + 1.1328 / (b - 3.4)) <= log_mass), k, ops.nan)


@ops.routine(fused=True, keeps_integers=True, elementwise=True)
def _poisson_at(k0: Array, k1: Array, elements: Array, rate: Array) -> Array:
    def by_rejection() -> Array:
        return until_accepted(k0, k1, rate >= SMALL_MEAN, elements, rate, propose=_poisson_proposal)

    def by_walking() -> Array:
        return walk_up(uniform_at(k0, k1, elements, word(0)), ops.exp(-rate), rate, 0.0, rate < SMALL_MEAN)

    return _by_mean(rate, elements, by_walking, by_rejection)


def _log_binomial_mass(k: Array, n: Array, p: Array) -> Array:
    return special.log_binomial_term(k, n - k, p, 1 - p)


def _binomial_proposal(
    attempt: Array, k0: Array, k1: Array, elements: Array, n: Array, p: Array, log_peak: Array
) -> Array:
    spread = ops.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    k, height = _under_hat((k0, k1, elements), attempt, 0.0248 * b + 0.01 * p - 0.0873, b, n * p + 0.5)
    is_count = (k >= 0) & (k <= n)
    is_under = (
        height + ops.log((2.83 + 5.1 / b) * spread) <= _log_binomial_mass(ops.where(is_count, k, 0), n, p) - log_peak
    )
    return ops.where(is_count & is_under, k, ops.nan)


@ops.routine(fused=True, keeps_integers=True, elementwise=True)
def _binomial_at(k0: Array, k1: Array, elements: Array, n: Array, p: Array) -> Array:
    """For p ≤ ½."""

    def by_rejection() -> Array:
        log_peak = _log_binomial_mass(ops.floor((n + 1) * p), n, p)
        return until_accepted(k0, k1, n * p >= SMALL_MEAN, elements, n, p, log_peak, propose=_binomial_proposal)

    def by_walking() -> Array:
        u, odds = uniform_at(k0, k1, elements, word(0)), p / (1 - p)
        return walk_up(u, ops.exp(n * ops.log1p(-p)), odds * n, odds, n * p < SMALL_MEAN)

    return _by_mean(n * p, elements, by_walking, by_rejection)
