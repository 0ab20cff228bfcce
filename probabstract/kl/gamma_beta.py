"""Closed forms among Gamma and Dirichlet variables. A one-to-one function of both leaves a divergence unchanged."""

from typing import Any

from probabstract import ops
from probabstract.families.continuous import Exponential
from probabstract.families.divergence import register_kl
from probabstract.families.gamma_beta import Beta, Chi, ExpGamma, ExpInverseGamma, Gamma, InverseGamma, SigmoidBeta
from probabstract.families.multivariate import Dirichlet
from probabstract.kl.terms import exp_excess, plain_lgamma_gap, ratio_excess, shape_divergence, textbook
from probabstract.ops import Array
from probabstract.special.logarithms import log_ratio


def _log_rate_ratio(p: Any, q: Any) -> Array:
    """log(q's rate / p's rate), from the rates themselves where both were given."""
    name = "scale" if isinstance(p, (InverseGamma, ExpInverseGamma)) else "rate"
    ours, theirs = getattr(p, name), getattr(q, name)
    if ours is not None and theirs is not None:
        return log_ratio(theirs, ours)
    return (q._log_rate() if theirs is None else ops.log(theirs)) - (p._log_rate() if ours is None else ops.log(ours))


def _gamma_divergence(a: Array, b: Array, step: Array, log_rate_ratio: Array) -> Array:
    """What the change of concentration costs at a fixed mean, and then what the change of mean costs."""
    return shape_divergence(a, b, step) + b * exp_excess(log_ratio(a, b, -step) + log_rate_ratio)


def _concentrations(p: Any, q: Any) -> list[Array]:
    return [1.0 if isinstance(one, Exponential) else one.concentration for one in (p, q)]


def _plain_gammas(p: Any, q: Any) -> tuple[Array, Array]:
    (a, b), t = _concentrations(p, q), _log_rate_ratio(p, q)
    gap, size = plain_lgamma_gap(a, b)
    return gap + (a * ops.expm1(t) - b * t), size + 2 * b * ops.abs(t)


@register_kl((Gamma, Exponential), (Gamma, Exponential))
@register_kl(ExpGamma, ExpGamma)
@register_kl(InverseGamma, InverseGamma)
@register_kl(ExpInverseGamma, ExpInverseGamma)
@textbook(_plain_gammas)
def _gammas(p: Any, q: Any) -> Array:
    a, b = _concentrations(p, q)
    return _gamma_divergence(a, b, b - a, _log_rate_ratio(p, q))


@register_kl(Exponential, Exponential)
def _exponentials(p: Exponential, q: Exponential) -> Array:
    return ratio_excess(q.rate, p.rate)


@register_kl(Chi, Chi)
def _chis(p: Chi, q: Chi) -> Array:
    return _gamma_divergence(p.df / 2, q.df / 2, (q.df - p.df) / 2, 0.0)


def dirichlet_divergence(a: Array, b: Array, steps: Array) -> Array:
    """Between the concentrations a and b = a + steps: that of independent Gammas, less that of their sums."""
    ours, theirs, step = [ops.sum(x, -1) for x in ops.broadcast_arrays(a, b, steps)]
    gammas = _gamma_divergence(a, b, steps, log_ratio(theirs, ours, step)[..., None])
    return ops.sum(gammas, -1) - shape_divergence(ours, theirs, step)


def _two_shares(p: Any, q: Any) -> None:
    if (shape := p.event_shape + q.event_shape) != (2,):
        raise ValueError(f"KL between a Beta and a Dirichlet needs a Dirichlet of 2 shares, got {shape[0]}")


@register_kl(Beta, Dirichlet, check=_two_shares)
@register_kl(Dirichlet, Beta, check=_two_shares)
def _dirichlets(p: Any, q: Any) -> Array:
    a, b = [
        one.concentration
        if isinstance(one, Dirichlet)
        else ops.stack(ops.broadcast_arrays(one.concentration1, one.concentration0), -1)
        for one in (p, q)
    ]
    return dirichlet_divergence(a, b, b - a)


def _plain_dirichlets(p: Dirichlet, q: Dirichlet) -> tuple[Array, Array]:
    gaps, sizes = plain_lgamma_gap(p.concentration, q.concentration)
    shared, size = plain_lgamma_gap(ops.sum(p.concentration, -1), ops.sum(q.concentration, -1))
    return ops.sum(gaps, -1) - shared, ops.sum(sizes, -1) + size


register_kl(Dirichlet, Dirichlet)(textbook(_plain_dirichlets, event_ndims=1)(_dirichlets))


def _plain_betas(p: Any, q: Any) -> tuple[Array, Array]:
    ours, theirs = [(*one._shapes(), one.concentration1 + one.concentration0) for one in (p, q)]
    (first, second, shared), sizes = zip(*map(plain_lgamma_gap, ours, theirs), strict=True)
    return first + second - shared, sum(sizes)


@register_kl(Beta, Beta)
@register_kl(SigmoidBeta, SigmoidBeta)
@textbook(_plain_betas)
def _betas(p: Any, q: Any) -> Array:
    """`dirichlet_divergence`, with no axis for the shares, so that it is elementwise."""
    (a, b), (c, d) = p._shapes(), q._shapes()
    step = (c - a) + (d - b)
    rates = log_ratio(c + d, a + b, step)
    gammas = _gamma_divergence(a, c, c - a, rates) + _gamma_divergence(b, d, d - b, rates)
    return gammas - shape_divergence(a + b, c + d, step)
