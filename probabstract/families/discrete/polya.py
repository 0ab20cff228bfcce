"""The mass of counts whose chances are drawn from a Beta or Dirichlet distribution."""

from collections.abc import Sequence

from probabstract import ops, random, special
from probabstract.families.widening import widened_if
from probabstract.ops import Array, Shape
from probabstract.random import Key
from probabstract.special.quadrature import unit_integral
from probabstract.special.vectorised import sum_of_terms


def log_polya_term(k: Array, a: Array, total: Array, weight: Array) -> Array:
    """The negative binomial log mass of k successes before `a` failures, at odds of `total` to `weight`."""
    term = special.log_binomial_term(k, a, total / (total + weight), weight / (total + weight))
    return term - ops.where(k < a, ops.log1p(k / a), ops.log(k + a) - ops.log(a))


@ops.routine(fused=True)
def log_polya_mass(counts: Array, concentration: Array) -> Array:
    """The Dirichlet-multinomial log mass of real counts along the last axis.

    They are independent negative binomials given their sum, at any one chance. At the chance that makes the sum its
    own mean, no term is large unless the result is, so nothing cancels.
    """
    counts, concentration = ops.broadcast_arrays(counts, concentration)
    total, weight = ops.sum(counts, -1, keepdims=True), ops.sum(concentration, -1, keepdims=True)
    k, a = ops.concat([counts, total], -1), ops.concat([concentration, weight], -1)
    signs = ops.concat([ops.ones(ops.shape(counts)[-1:]), -ops.ones(1)], 0)
    value = sum_of_terms(lambda sign, *each: sign * log_polya_term(*each), signs, k, a, total, weight)
    is_likely = (value > -0.1) & (ops.sum(ops.astype(counts > 0, float), -1) == 1)

    def refined() -> list[Array]:
        own, others = [ops.sum(ops.where(side, concentration, 0), -1) for side in (counts > 0, counts == 0)]
        return [ops.where(is_likely, _log_all_alike(total[..., 0], own, others), value)]

    return ops.cond(ops.any(is_likely), refined, lambda: [value])[0]


def _log_all_alike(n: Array, own: Array, others: Array) -> Array:
    """The log chance that all n trials fall in the category of concentration `own`, when that is nearly certain.

    It is a mixed second difference of lgamma. One step of the recurrence removes the pole, and the shorter of the two
    differences is then the integral of a smooth slope.
    """
    short, long = ops.minimum(n, others), ops.maximum(n, others)
    slope = unit_integral(lambda t: special.digamma_difference(own + 1 + short * t, long), 6, n)
    return -ops.log1p(short / own * (long / (own + others + n))) - short * slope


def _partials(wanted: Sequence[bool], _: Sequence[Array], counts: Array, concentration: Array) -> list[Array]:
    counts, concentration = ops.broadcast_arrays(counts, concentration)
    total, weight = ops.sum(counts, -1, keepdims=True), ops.sum(concentration, -1, keepdims=True)

    def rising(k: Array, a: Array) -> Array:
        return special.digamma_difference(k + 1, a) - 1 / (k + a)

    def in_count(k: Array, a: Array) -> Array:
        return rising(k, a) - rising(ops.sum(k, -1, keepdims=True), ops.sum(a, -1, keepdims=True))

    def in_concentration(k: Array, a: Array) -> Array:
        rise = special.digamma_difference
        return rise(a, k) - rise(ops.sum(a, -1, keepdims=True), ops.sum(k, -1, keepdims=True))

    return [
        widened_if(total + weight > 100, in_count, counts, concentration) if wanted[0] else None,
        widened_if(weight > 100, in_concentration, counts, concentration) if wanted[1] else None,
    ]


log_polya_mass.partials = _partials


def paired(first: Array, second: Array) -> Array:
    return ops.stack(ops.broadcast_arrays(first, second), -1)


def beta_logits(key: Key, concentration1: Array, concentration0: Array, shape: Shape) -> Array:
    """The logits of Beta draws, which keep their digits where the draws round to 0 or 1."""
    logs = random.log_gamma(key, ops.stop_gradient(paired(concentration1, concentration0)), (*shape, 2))
    return logs[..., 0] - logs[..., 1]
