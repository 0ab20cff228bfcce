"""Closed forms between two members of one family of real scalars."""

import math

from probabstract import ops, special
from probabstract.families.continuous import (
    Cauchy,
    ContinuousBernoulli,
    Gumbel,
    Laplace,
    Moyal,
    Pareto,
    Uniform,
    Weibull,
)
from probabstract.families.continuous.standard.gamma_near_one import EULER, zeta
from probabstract.families.divergence import register_kl
from probabstract.families.multivariate.student_t import log1p_squared_norm
from probabstract.kl.discrete import logit_step
from probabstract.kl.supports import escapes, infinite_where
from probabstract.kl.terms import exp_excess, ratio_excess, tangent_gap, textbook
from probabstract.ops import Array
from probabstract.special.logarithms import log_ratio
from probabstract.special.series import by_precision, polynomial


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Array:
    # A `where` keeps the curvature at 0, which abs would lose.
    shift = p.loc - q.loc
    return ratio_excess(p.scale, q.scale) + p.scale / q.scale * exp_excess(
        ops.where(shift < 0, shift, -shift) / p.scale
    )


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Array:
    """Chyzak and Nielsen (2019)."""
    unit = 2 * ops.sqrt(p.scale) * ops.sqrt(q.scale)
    along, across = (p.loc - q.loc) / unit, (p.scale - q.scale) / unit
    if ops.surely((square := along * along + across * across) < 1e30):
        return ops.log1p(square)
    return log1p_squared_norm(ops.stack(ops.broadcast_arrays(along, across), -1))


def _lgamma_about(a: float, slope: float, step: Array) -> tuple[Array, Array]:
    """lgamma(a + step) − lgamma(a), and how far that lies above its tangent, whose `slope` is digamma(a)."""

    def near(step: Array) -> Array:
        return step * step * polynomial([zeta(k, a) / k for k in range(2, 21)], -step)

    def far(step: Array) -> Array:
        return special.lgamma(a + step) - math.lgamma(a) - slope * step

    gap = ops.branch(ops.abs(step) < a * by_precision(step, 0.4, 0.15), near, far, step)
    return slope * step + gap, gap


def _gumbel_divergence(shift: Array, p_scale: Array, q_scale: Array) -> Array:
    """`shift` is the difference of the locations, in units of q's scale."""
    log_moment, gap = _lgamma_about(2.0, 1 - EULER, (p_scale - q_scale) / q_scale)
    return exp_excess(log_moment - shift) + gap + ratio_excess(p_scale, q_scale)


def _plain_gumbels(p: Gumbel, q: Gumbel) -> tuple[Array, Array]:
    shift, step = (p.loc - q.loc) / q.scale, (p.scale - q.scale) / q.scale
    log_moment = special.lgamma(2 + step)
    growth = ops.expm1(log_moment - shift)
    size = (1 + ops.abs(log_moment) + ops.abs(shift)) * (2 + growth)
    return (growth + shift) + (EULER * step - log_ratio(p.scale, q.scale)), size


@register_kl(Gumbel, Gumbel)
@textbook(_plain_gumbels)
def _gumbels(p: Gumbel, q: Gumbel) -> Array:
    return _gumbel_divergence((p.loc - q.loc) / q.scale, p.scale, q.scale)


@register_kl(Weibull, Weibull)
def _weibulls(p: Weibull, q: Weibull) -> Array:
    """−log X is Gumbel, with the scale 1/concentration."""
    return _gumbel_divergence(q.concentration * log_ratio(q.scale, p.scale), q.concentration, p.concentration)


@register_kl(Moyal, Moyal)
def _moyals(p: Moyal, q: Moyal) -> Array:
    step = (p.scale - q.scale) / q.scale
    rise, gap = _lgamma_about(1.5, 2 - EULER - math.log(4), step)
    log_moment = rise + step * math.log(2) - (p.loc - q.loc) / q.scale
    return (exp_excess(log_moment) + gap) / 2 + ratio_excess(p.scale, q.scale)


@register_kl(Pareto, Pareto)
def _paretos(p: Pareto, q: Pareto) -> Array:
    def finite(p: Pareto, q: Pareto) -> Array:
        return q.concentration * log_ratio(p.scale, q.scale) + ratio_excess(q.concentration, p.concentration)

    return infinite_where(escapes(p, q), finite, p, q)


@register_kl(Uniform, Uniform)
def _uniforms(p: Uniform, q: Uniform) -> Array:
    def finite(p: Uniform, q: Uniform) -> Array:
        return log_ratio(q.high - q.low, p.high - p.low, (q.high - p.high) + (p.low - q.low))

    return infinite_where(escapes(p, q), finite, p, q)


def _plain_continuous_bernoullis(p: ContinuousBernoulli, q: ContinuousBernoulli) -> tuple[Array, Array]:
    """A log density is linear, so its mean is its value at the mean."""
    mean = p._mean()
    ours, theirs = p._log_prob(mean), q._log_prob(mean)
    return ours - theirs, 2 + ops.abs(p._logit()) + ops.abs(q._logit())


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
@textbook(_plain_continuous_bernoullis)
def _continuous_bernoullis(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Array:
    """The tangent gap of the log normaliser, mirrored so that p's mass lies near 0, where its mean does not round."""

    def near(a: Array, _: Array, step: Array) -> Array:
        return tangent_gap(lambda logits: ContinuousBernoulli(logits=logits).variance(), a, step)

    def far(a: Array, b: Array, _: Array) -> Array:
        ours = ContinuousBernoulli(logits=a)
        return -ours.entropy() - ContinuousBernoulli(logits=b).log_prob(ours.mean())

    sign = ops.where(p._logit() > 0, -1.0, 1.0)
    a, b, step = sign * p._logit(), sign * q._logit(), sign * logit_step(p, q)
    return ops.branch(ops.abs(step) < ops.maximum(-a / 2, 3), near, far, a, b, step)
