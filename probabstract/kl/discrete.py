"""Closed forms and finite sums between discrete distributions."""

from operator import mul
from typing import Any

from probabstract import ops
from probabstract.families.discrete import (
    Bernoulli,
    Binomial,
    Geometric,
    NegativeBinomial,
    OneHotCategorical,
    Poisson,
)
from probabstract.families.discrete.categories import Categories
from probabstract.families.discrete.finite_discrete import FiniteDiscrete
from probabstract.families.discrete.odds import Odds, log_of_chance, times_log
from probabstract.families.discrete.weights import Weights
from probabstract.families.distribution import Distribution
from probabstract.families.divergence import joint_batch, register_kl
from probabstract.kl.supports import by_supports
from probabstract.kl.terms import deviance, exp_excess, of_large_terms, refined, small_exp_excess, textbook
from probabstract.ops import Array
from probabstract.special.logarithms import log_ratio
from probabstract.special.short_cuts import UNDERFLOW
from probabstract.special.vectorised import sum_of_terms

TERMS = 128
"""The number of counts that stand for a Binomial in a sum."""


def logit_step(p: Odds, q: Odds) -> Array:
    """q's logit less p's."""
    rough = q._logit() - p._logit()
    if p.probs is None or q.probs is None:
        return rough
    ours, theirs = ops.stop_gradient(p.probs), ops.stop_gradient(q.probs)
    return refined(rough, log_ratio(theirs, ours) + log_ratio(1 - ours, 1 - theirs, theirs - ours))


def _outcome_steps(p: Odds, q: Odds) -> tuple[Array, Array]:
    """log(q/p) for success and for failure, from the step between the logits. NaN unless that step is short."""
    step = ops.stop_gradient(logit_step(p, q))
    step = ops.where(ops.abs(step) < 1, step, ops.nan)
    success, failure = ops.stop_gradient(p._p()), ops.stop_gradient(p._q())
    return -ops.log1p(failure * ops.expm1(-step)), -ops.log1p(success * ops.expm1(step))


def _plain_bernoullis(p: Odds, q: Odds) -> tuple[Array, Array]:
    success, failure = p._p(), p._q()
    ours, theirs = [success * one._log_p() + failure * one._log_q() for one in (p, q)]
    return ours - theirs, UNDERFLOW * (1 - q._log_p() - q._log_q()) - (ours + theirs)


def _plain_geometrics(p: Odds, q: Odds) -> tuple[Array, Array]:
    value, size = _plain_bernoullis(p, q)
    return value / p._p(), size / p._p()


@register_kl(Bernoulli, Bernoulli)
@textbook(_plain_bernoullis)
def _bernoullis(p: Odds, q: Odds) -> Array:
    success, failure = _outcome_steps(p, q)
    return deviance(p._p(), q._p(), p._log_p(), q._log_p(), success) + _failure_deviance(p, q, failure)


def _failure_deviance(p: Odds, q: Odds, fine: Array) -> Array:
    return deviance(p._q(), q._q(), p._log_q(), q._log_q(), fine)


@register_kl(Geometric, Geometric)
@textbook(_plain_geometrics)
def _geometrics(p: Geometric, q: Geometric) -> Array:
    """That of one trial, times the 1/p trials that are expected."""
    success, failure = _outcome_steps(p, q)
    chance = ops.maximum(p._p(), ops.finfo(success).smallest_normal)
    return exp_excess(refined(q._log_p() - p._log_p(), success)) + _failure_deviance(p, q, failure) / chance


def _plain_poissons(p: Poisson, q: Poisson) -> tuple[Array, Array]:
    ours, gain = p._mean(), q._mean() - p._mean()
    if p.rate is not None and q.rate is not None:
        loss = ours * log_ratio(q.rate, p.rate)
        return gain - loss, ops.abs(gain + loss)
    log_p, log_q = [one.log_rate if one.rate is None else ops.log(one.rate) for one in (p, q)]
    return gain - ours * (log_q - log_p), (ours + UNDERFLOW) * (1 + ops.abs(log_p) + ops.abs(log_q)) + ops.abs(gain)


@register_kl(Poisson, Poisson)
@textbook(_plain_poissons)
def _poissons(p: Poisson, q: Poisson) -> Array:
    log_p, log_q = [one.log_rate if one.rate is None else log_of_chance(one.rate) for one in (p, q)]
    fine = None if p.rate is None or q.rate is None else log_ratio(ops.stop_gradient(q.rate), ops.stop_gradient(p.rate))
    return deviance(p._mean(), q._mean(), log_p, log_q, fine)


def _marks_largest(x: Array) -> Array:
    """True at one largest entry along the last axis. Compilers take `argmax` one element at a time."""
    x, positions = ops.stop_gradient(x), ops.arange(ops.shape(x)[-1], dtype=float)
    return positions == ops.max(ops.where(x == ops.max(x, -1)[..., None], positions, 0), -1)[..., None]


def _marked(marks: Array, x: Array) -> Array:
    return sum_of_terms(lambda is_marked, entry: ops.where(is_marked, entry, 0), marks, x)[..., None]


def _from_marked(marks: Array, x: Array) -> Array:
    """Each entry less the marked one, which is a constant 0: its own gradient would cancel."""
    return ops.where(marks, 0, x - _marked(marks, x))


def _table(p: Any) -> tuple[Array, Array]:
    """The probabilities and their logarithms."""
    if getattr(p, "logits", None) is None:
        return p._probs(), p._log_probs()
    logs = p._log_probs()
    return ops.exp(logs), logs


@register_kl(Categories, Categories)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categoricals(p: Any, q: Any) -> Array:
    if isinstance(p, FiniteDiscrete) or isinstance(q, FiniteDiscrete) or p.num_categories != q.num_categories:
        return _over_outcomes(p, q)
    return _between_weights(p, q) if isinstance(p, Weights) and isinstance(q, Weights) else _between_tables(p, q)


def _normalised(steps: Array, log_p: Array, log_q: Array) -> Array:
    """log(q/p), given up to a constant. That comes from what each mass gains while p's likeliest stays put."""
    is_likeliest = _marks_largest(log_p)
    steps, p = _from_marked(is_likeliest, steps), ops.exp(log_p)
    gains = ops.where(
        ops.abs(steps) < 1, p * ops.expm1(steps), ops.exp(log_q - _marked(is_likeliest, log_q - log_p)) - p
    )
    return steps - ops.log1p(ops.sum(gains, -1))[..., None]


def _between_tables(p: Any, q: Any) -> Array:
    (ours, log_p), (theirs, log_q), fine = _table(p), _table(q), None
    if all(isinstance(one, Weights) and one.logits is None for one in (p, q)):
        fine = _normalised(*map(ops.stop_gradient, (log_ratio(q.probs, p.probs), log_p, log_q)))
    return ops.sum(deviance(ours, theirs, log_p, log_q, fine), -1)


def _weight_and_step(is_likeliest: Array, ours: Array, theirs: Array, own: Array, other: Array) -> tuple[Array, Array]:
    """An outcome's chance under p and the step between its logits, each relative to those of p's likeliest."""
    step = ops.where(~is_likeliest & (ours > -ops.inf), (theirs - ours) - (other - own), 0)
    return ops.exp(ops.where(is_likeliest, 0, ours - own)), step


def _excess_of_outcome(mean: Array, top: Array, is_small: Array, *outcome: Array) -> Array:
    """weight·(eᵗ − 1 − t) if the divergence `is_small`, and otherwise weight·eᵗ over the largest of those."""
    (is_likeliest, ours, theirs, _, other), (weight, step) = outcome, _weight_and_step(*outcome)
    t = step - mean
    logs = ops.where(is_small, ops.where(is_likeliest, 0, theirs - other) - mean, theirs - top)
    is_near = is_small & (ours > -ops.inf) & (ops.abs(t) < 0.5)
    far = ops.exp(logs) - weight * ops.where(is_small, 1 + t, 0)
    return ops.where(is_near, weight * small_exp_excess(ops.where(is_near, t, 0)), far)


def _between_logits(ours: Array, theirs: Array) -> Array:
    """log E exp(t) under p, where t is the step between the logits less its mean. No term of that sum cancels."""
    is_likeliest, is_infinite = _marks_largest(ours), ops.any((ours > -ops.inf) & ~(theirs > -ops.inf), -1)
    theirs = ops.where(is_infinite[..., None], 0, theirs)
    other, top = _marked(is_likeliest, theirs), ops.max(ops.stop_gradient(theirs), -1)[..., None]
    outcomes = is_likeliest, ours, theirs, _marked(is_likeliest, ours), other
    share = 1 / sum_of_terms(lambda *one: _weight_and_step(*one)[0], *outcomes)
    mean = sum_of_terms(lambda share, *one: share * mul(*_weight_and_step(*one)), share[..., None], *outcomes)
    peak = (top - other)[..., 0] - mean  # the log of the largest weight·exp(t)
    is_large = peak > 40  # the terms may then overflow, and need no care
    excess = share * sum_of_terms(_excess_of_outcome, mean[..., None], top, ~is_large[..., None], *outcomes)
    large = peak + ops.log(ops.where(is_large, excess, 1))
    return ops.where(is_infinite, ops.inf, ops.where(is_large, large, ops.log1p(excess)))


def _below_largest(one: Weights) -> tuple[Array, Array]:
    """Each weight over the largest, and the logarithm of that."""
    given = one.logits if one.probs is None else one.probs
    largest = ops.max(ops.stop_gradient(given), -1, keepdims=True)
    if one.probs is None:
        return ops.exp(gaps := given - largest), gaps
    return (ratios := given / largest), ops.log(ratios)


def _plain_weights(p: Weights, q: Weights) -> tuple[Array, Array]:
    (ours, log_ours), (theirs, log_theirs) = _below_largest(p), _below_largest(q)
    total = ops.sum(ours, -1)
    entropy = ops.log(total) - ops.vecdot(ours, log_ours) / total
    cross_entropy = ops.log(ops.sum(theirs, -1)) - ops.vecdot(ours, log_theirs) / total
    # Near certainty it is the gradient that cancels, which the last factor stands for.
    return cross_entropy - entropy, (1 + cross_entropy + entropy) * total / (total - 1)


@textbook(_plain_weights, event_ndims=1)
def _between_weights(p: Weights, q: Weights) -> Array:
    return _between_logits(p.logits, q.logits) if p.probs is None and q.probs is None else _between_tables(p, q)


def _sum_at(p: Distribution, q: Distribution, values: Array) -> Array:
    """Σ p·log(p/q), over the first axis of the values."""
    log_p, log_q = p.log_prob(values), q.log_prob(values)
    has_p, has_both = log_p > -ops.inf, (log_p > -ops.inf) & (log_q > -ops.inf)
    log_p, log_q = ops.where(has_both, log_p, 0), ops.where(has_both, log_q, 0)
    return ops.sum(ops.where(has_p & ~has_both, ops.inf, ops.exp(log_p) * (log_p - log_q)), 0)


def _before_batch(values: Array, p: Distribution, q: Distribution) -> Array:
    return ops.reshape(values, (-1, *[1] * len(joint_batch(p, q))))


@register_kl(Bernoulli, (Odds, Categories, Poisson))
@register_kl(Categories, (Odds, Poisson))
@of_large_terms
def _over_outcomes(p: Any, q: Distribution) -> Array:
    if not q._support().is_discrete and not isinstance(q, FiniteDiscrete):
        return by_supports(p, q)
    outcomes = ops.arange(2, dtype=float) if isinstance(p, Bernoulli) else p._outcomes()
    return _sum_at(p, q, _before_batch(outcomes, p, q))


@register_kl(Binomial, Poisson)
@of_large_terms
def _over_counts(p: Binomial, q: Distribution) -> Array:
    """A sum over evenly spaced counts. With three or more to a standard deviation, it equals the sum over all."""
    stride = ops.stop_gradient(ops.floor(ops.sqrt(p._variance()) / 6) + 1)
    first = ops.maximum(ops.stop_gradient(ops.floor(p._mean())) - TERMS // 2 * stride, 0)
    return stride * _sum_at(p, q, first + stride * _before_batch(ops.arange(TERMS, dtype=float), p, q))


@register_kl(Binomial, (Binomial, Bernoulli))
def _binomials(p: Binomial, q: Any) -> Array:
    n, m = p.total_count, 1.0 if isinstance(q, Bernoulli) else q.total_count
    equal = ops.broadcast_to(times_log(n, _bernoullis(p, q)), joint_batch(p, q))
    (result,) = ops.cond(ops.all(n == m), lambda: [equal], lambda: [ops.where(n == m, equal, _over_counts(p, q))])
    return ops.where((n > m) & (p._log_p() > -ops.inf), ops.inf, result)


@register_kl((Poisson, Geometric, NegativeBinomial), (Bernoulli, Binomial, Categories))
def _unbounded_bounded(p: Distribution, q: Distribution) -> Array:
    """Infinite, unless p is certain to be 0."""
    return ops.where(p.log_prob(1.0) == -ops.inf, -q.log_prob(0.0), ops.inf)
