"""Closed forms among Gamma and Dirichlet variables. A one-to-one function of both leaves a divergence unchanged."""

from typing import Any

from probabstract import ops
from probabstract.families.continuous import Exponential
from probabstract.families.divergence import register_kl
from probabstract.families.gamma_beta import Beta, Chi, ExpGamma, ExpInverseGamma, Gamma, InverseGamma, SigmoidBeta
from probabstract.families.multivariate import Dirichlet
from probabstract.kl.terms import exp_excess, log_ratio, shape_divergence
from probabstract.ops import Array


def _log_rate_ratio(p: Any, q: Any) -> Array:
    """log(q's rate / p's rate), from the rates themselves where both were given."""
    name = "scale" if isinstance(p, (InverseGamma, ExpInverseGamma)) else "rate"
    ours, theirs = getattr(p, name), getattr(q, name)
    if ours is not None and theirs is not None:
        return log_ratio(theirs, ours)
    return (q._log_rate() if theirs is None else ops.log(theirs)) - (p._log_rate() if ours is None else ops.log(ours))


def _gamma_divergence(a: Array, b: Array, log_rate_ratio: Array) -> Array:
    """What the change of concentration costs at a fixed mean, and then what the change of mean costs."""
    return shape_divergence(a, b, b - a) + b * exp_excess(log_ratio(a, b) + log_rate_ratio)


@register_kl((Gamma, Exponential), (Gamma, Exponential))
@register_kl(ExpGamma, ExpGamma)
@register_kl(InverseGamma, InverseGamma)
@register_kl(ExpInverseGamma, ExpInverseGamma)
def _gammas(p: Any, q: Any) -> Array:
    a, b = [1.0 if isinstance(one, Exponential) else one.concentration for one in (p, q)]
    return _gamma_divergence(a, b, _log_rate_ratio(p, q))


@register_kl(Exponential, Exponential)
def _exponentials(p: Exponential, q: Exponential) -> Array:
    return exp_excess(log_ratio(q.rate, p.rate))


@register_kl(Chi, Chi)
def _chis(p: Chi, q: Chi) -> Array:
    return _gamma_divergence(p.df / 2, q.df / 2, 0.0)


def dirichlet_divergence(a: Array, b: Array, steps: Array) -> Array:
    """Between the concentrations a and b = a + steps: that of independent Gammas, less that of their sums."""
    a, b, steps = [ops.concat([x, ops.sum(x, -1, keepdims=True)], -1) for x in ops.broadcast_arrays(a, b, steps)]
    shapes, logs = shape_divergence(a, b, steps), log_ratio(a, b, -steps)
    means = b[..., :-1] * exp_excess(logs[..., :-1] - logs[..., -1:])
    return ops.sum(shapes[..., :-1] + means, -1) - shapes[..., -1]


def _two_shares(p: Any, q: Any) -> None:
    if (shape := p.event_shape + q.event_shape) != (2,):
        raise ValueError(f"KL between a Beta and a Dirichlet needs a Dirichlet of 2 shares, got {shape[0]}")


@register_kl(Dirichlet, Dirichlet)
@register_kl(Beta, Beta)
@register_kl(SigmoidBeta, SigmoidBeta)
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
