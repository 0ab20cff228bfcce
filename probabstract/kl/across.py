"""Closed forms across families of real scalars.

With m the mean of p, KL(p ‖ q) = −entropy(p) − log q(m) + [log q(m) − E log q(X)]. The last term is a Jensen gap. For
each family q it needs one or two expectations, and each of those is known for several families p.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from probabstract import ops, special
from probabstract.families.continuous import (
    ContinuousBernoulli,
    Exponential,
    Gumbel,
    Kumaraswamy,
    Laplace,
    LogNormal,
    Normal,
    Pareto,
    Uniform,
    Weibull,
)
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.continuous.standard.quadrature import exponential_expectation
from probabstract.families.distribution import Distribution
from probabstract.families.divergence import no_closed_form, register_kl
from probabstract.families.gamma_beta import Beta, Gamma, VonMises
from probabstract.kl.slight import mended_if_unseen
from probabstract.kl.supports import by_supports, escapes, fills_interval, infinite_where
from probabstract.kl.terms import lgamma_gap, of_large_terms
from probabstract.ops import Array
from probabstract.special.logarithms import NEAR, atanh_excess
from probabstract.special.series import polynomial

EULER = 0.5772156649015329
Table = Mapping[type, Callable[..., Array]]


def _uniform_log_gap(low: Array, high: Array, width: Array) -> Array:
    def narrow(w: Array) -> Array:
        return -ops.log1p(-w * w) / 2 - atanh_excess(w) / w

    def wide(w: Array) -> Array:
        return 1 - (special.xlog1py(1 + w, w) - special.xlog1py(1 - w, -w)) / (2 * w)

    w = width / (low + high)
    return ops.branch(w < NEAR, narrow, wide, w)


def _beta_log_gap(a: Array, b: Array) -> Array:
    return special.digamma_difference(a, b) - ops.log1p(b / a)


def _kumaraswamy_log_rest(hazard: Array, a: Array, b: Array) -> Array:
    """log(1 − x), at this cumulative hazard."""
    log_power = special.log1mexp(-hazard / b)
    return ops.branch(
        hazard / b > 40,
        lambda _, a, h: -h - ops.log(a),
        lambda t, a, _: special.log1mexp(t / a),
        log_power,
        a,
        hazard / b,
    )


def _log_sinch(x: Array) -> Array:
    """log(sinh x / x), for x > 0."""

    def small(x: Array) -> Array:
        return ops.log1p(x * x * polynomial([1 / math.factorial(2 * n + 3) for n in range(9)], x * x))

    return ops.branch(x < 1, small, lambda x: x + ops.log(-ops.expm1(-2 * x) / (2 * x)), x)


LOG_GAPS: Table = {
    Gamma: lambda p: -special.digamma_remainder(p.concentration),
    Exponential: lambda p: EULER,
    Beta: lambda p: _beta_log_gap(p.concentration1, p.concentration0),
    Uniform: lambda p: _uniform_log_gap(p.low, p.high, p.high - p.low),
    Pareto: lambda p: -special.log1pmx(-1 / p.concentration),
    Weibull: lambda p: lgamma_gap(1.0, 1 + 1 / p.concentration, 1 / p.concentration),
    LogNormal: lambda p: p.scale * p.scale / 2,
    Kumaraswamy: lambda p: ops.log(p._mean()) + special.digamma_difference(1.0, p.concentration0) / p.concentration1,
}
"""log EX − E log X."""

COMPLEMENT_LOG_GAPS: Table = {
    Uniform: lambda p: _uniform_log_gap(1 - p.high, 1 - p.low, p.high - p.low),
    Kumaraswamy: lambda p: (
        ops.log1p(-p._mean()) - exponential_expectation(_kumaraswamy_log_rest, p.concentration1, p.concentration0)
    ),
}
"""The same for 1 − X."""

CUMULANTS: Table = {
    Normal: lambda p, scale: ops.square(p.scale / scale) / 2,
    Gamma: lambda p, scale: -p.concentration * special.log1pmx(1 / (p._rate() * scale)),
    Exponential: lambda p, scale: -special.log1pmx(1 / (p.rate * scale)),
    Uniform: lambda p, scale: _log_sinch((p.high - p.low) / (2 * scale)),
}
"""log E exp((EX − X)/scale)."""


def _expectation(table: Table, p: Distribution, *arguments: Array) -> Array:
    for family in type(p).__mro__:
        if family in table:
            return table[family](p, *arguments)
    raise NotImplementedError


def _beta_gap(p: Distribution, q: Beta) -> Array:
    left, right = _expectation(LOG_GAPS, p), _expectation(COMPLEMENT_LOG_GAPS, p)
    return (q.concentration1 - 1) * left + (q.concentration0 - 1) * right


def _gumbel_gap(p: Distribution, q: Gumbel) -> Array:
    cumulant = _expectation(CUMULANTS, p, q.scale)
    return -ops.exp(cumulant - (p._mean() - q.loc) / q.scale) * ops.expm1(-cumulant)


JENSEN_GAPS: Mapping[type, Callable[[Any, Any], Array]] = {
    Uniform: lambda p, q: 0.0,
    Exponential: lambda p, q: 0.0,
    ContinuousBernoulli: lambda p, q: 0.0,
    Normal: lambda p, q: ops.square(p._stddev() / q.scale) / 2,
    Gamma: lambda p, q: (q.concentration - 1) * _expectation(LOG_GAPS, p),
    Beta: _beta_gap,
    Gumbel: _gumbel_gap,
    Pareto: lambda p, q: -(q.concentration + 1) * _expectation(LOG_GAPS, p),
}


@register_kl(Distribution, tuple(JENSEN_GAPS))
@mended_if_unseen
@of_large_terms
def _by_expectations(p: Distribution, q: Distribution) -> Array:
    if not (fills_interval(p) and p._defines("_entropy")) or isinstance(p, VonMises):  # its moments are circular
        return by_supports(p, q)
    outside, low = escapes(p, q), getattr(p._support(), "low", None)
    if outside is True or (isinstance(q, Pareto) and isinstance(low, (int, float)) and low <= 0):
        return ops.inf
    gap = next(JENSEN_GAPS[family] for family in type(q).__mro__ if family in JENSEN_GAPS)
    try:
        needed = p._stddev() if isinstance(q, Normal) else p._mean()
        # A moment that diverges takes the divergence with it, except under a power law.
        infinite = outside if isinstance(q, Pareto) else ops.logical_or(outside, ~ops.isfinite(needed))
        return infinite_where(infinite, lambda p, q: gap(p, q) - p._entropy() - q.log_prob(p._mean()), p, q)
    except NotImplementedError:
        raise no_closed_form(p, q) from None


@register_kl(Normal, Laplace)
def _normal_laplace(p: Normal, q: Laplace) -> Array:
    z = (p.loc - q.loc) / p.scale
    distance = p.scale * (2 * ops.exp(-z * z / 2 - LOG_SQRT_2PI) + z * special.erf(z / math.sqrt(2)))
    return distance / q.scale + ops.log(2 * q.scale) - p._entropy()
