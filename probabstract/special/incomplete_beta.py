"""The regularised incomplete beta function Iₓ(a, b), and its inverse. Throughout, y = 1 − x."""

import math
from collections.abc import Sequence
from functools import partial

from probabstract import ops
from probabstract.ops import Array
from probabstract.ops.dispatch import floated
from probabstract.special import tails
from probabstract.special.gamma import digamma, digamma_remainder
from probabstract.special.gamma_ratios import digamma_difference, is_moderate, lbeta, lgamma_ratio
from probabstract.special.normal_quantile import ndtri
from probabstract.special.quadrature import in_chunks, reach, stretched
from probabstract.special.saddle_point import log_binomial_term, log_of_share
from probabstract.special.series import by_precision
from probabstract.special.vectorised import is_long_in_cpu_code

LEVELS_AT_ONCE = 4


def _is_lower(a: Array, b: Array, x: Array, y: Array) -> Array:
    return x * ops.maximum(b, 1) <= y * ops.maximum(a, 1)


def _log_logit_density(a: Array, b: Array, x: Array, y: Array) -> Array:
    """log(xᵃ·yᵇ/B(a, b))."""
    return log_binomial_term(a, b, x, y) - ops.log(1 / a + 1 / b)


def _gap(a: Array, b: Array, x: Array, y: Array) -> Array:
    """a·y − b·x, the slope of `_log_logit_density` in logit x."""
    return ops.where(x < y, a - (a + b) * x, (a + b) * y - b)


def _small_shape_tail(a: Array, b: Array, x: Array, y: Array, slopes: bool) -> Array:
    """I = xᵃ/(a·B(a, b))·(1 + a·∫₀¹ tᵃ⁻¹·((1 − xt)ᵇ⁻¹ − 1) dt)."""
    t, log_t, weights = tails.power_rule(a)
    log_rest = ops.log1p(-x * t)
    excess = ops.expm1((b - 1) * log_rest)
    terms = weights * excess
    integral = ops.sum(terms, 0)
    rows = [a * ops.log(x) + lgamma_ratio(b, a) - lgamma_ratio(1.0, a) + ops.log1p(a * integral)]
    if slopes:
        total = 1 + a * integral
        in_a = ops.log(x) + digamma(a + b) - digamma(1 + a) + (integral + a * ops.sum(terms * log_t, 0)) / total
        in_b = digamma_difference(b, a) + a * ops.sum((weights + terms) * log_rest, 0) / total
        rows += [a * ops.exp(b * ops.log1p(-x)) / total, in_a, in_b]
    return ops.stack(rows)


def _integrated_tail(a: Array, b: Array, x: Array, y: Array, slopes: bool) -> Array:
    """The density at logit x, times the integral of its fall over the distance s into the tail."""
    n, gap = a + b, _gap(a, b, x, y)

    def bend(s: Array) -> Array:
        """log(y + x·e⁻ˢ) + x·s."""
        return ops.log1p(y * tails.exp_excess(x * s) + x * tails.exp_excess(-y * s))

    def fall_and_slope(s: Array) -> tuple[Array, Array]:
        return gap * s + n * bend(s), gap - n * x * y * ops.expm1(-s) / (y + x * ops.exp(-s))

    s, weights = stretched(reach(fall_and_slope, gap, n * x * y), tails.node_count(a))
    bends = bend(s)
    terms = weights * ops.exp(-gap * s - n * bends)
    integral = ops.sum(terms, 0)
    rows = [_log_logit_density(a, b, x, y) + ops.log(integral)]
    if slopes:
        shares = terms / integral
        mean_s, shared = ops.sum(shares * s, 0), digamma_remainder(n) - ops.sum(shares * bends, 0)
        in_a = tails.log_ratio_to_mean(-gap, a, lambda: ops.log(x * (n / a))) - digamma_remainder(a) - y * mean_s
        in_b = ops.log1p(gap / b) - digamma_remainder(b) + x * mean_s
        rows += [1 / integral, in_a + shared, in_b + shared]
    return ops.stack(rows)


@in_chunks
def _lower_tail(a: Array, b: Array, x: Array, y: Array, *, slopes: bool) -> Array:
    small, integrated = partial(_small_shape_tail, slopes=slopes), partial(_integrated_tail, slopes=slopes)
    return ops.branch(a < 1, small, integrated, a, b, x, y)


def _swapped(keeps: Array, first: Array, second: Array) -> tuple[Array, Array]:
    return ops.where(keeps, first, second), ops.where(keeps, second, first)


def _near_tail(a: Array, b: Array, x: Array, y: Array, *, slopes: bool) -> list[Array]:
    """The near tail's logarithm and, if asked, its derivatives in logit x, a and b. It needs 0 < x < 1."""
    is_lower = _is_lower(a, b, x, y)
    rows = ops.unstack(_lower_tail(*_swapped(is_lower, a, b), *_swapped(is_lower, x, y), slopes=slopes))
    return [rows[0], ops.where(is_lower, rows[1], -rows[1]), *_swapped(is_lower, *rows[2:])] if slopes else [rows[0]]


def _tail_by_fraction(a: Array, b: Array, x: Array, y: Array) -> Array:
    """The continued fraction of DiDonato and Morris (1992), from as deep as the largest shape needs."""
    gap, size = 1 + _gap(a, b, x, y), ops.log(ops.max(ops.maximum(ops.maximum(a, b), 1)))
    depth = by_precision(
        a, ops.minimum(1 + 4.5 * ops.exp(0.35 * size), 34), ops.minimum(10.5 * ops.exp(0.4 * size), 88)
    )

    def rise(state: tuple[Array, Array]) -> tuple[Array, Array]:
        n, fraction = state
        for _ in range(LEVELS_AT_ONCE):
            below, above = 1 / (a + (2 * n - 1)), 1 / (a + (2 * n + 1))
            shared = n * (b - n) * x * below
            level = n + shared + (a + n) * above * (gap + n * (1 + y))
            n, fraction = n - 1, (a + (n - 1)) * (a + b + (n - 1)) * shared * x * below / (level + fraction)
        return n, fraction

    start = LEVELS_AT_ONCE * ops.ceil(depth / LEVELS_AT_ONCE), ops.zeros_like(gap)
    _, fraction = ops.while_loop(lambda state: state[0] > 0, rise, start)
    return _log_logit_density(a, b, x, y) - ops.log(a / (a + 1) * gap + fraction)


def _fraction_serves(a: Array, b: Array) -> Array:
    return (ops.minimum(a, b) >= 0.25) & (ops.maximum(a, b) <= 1000)


def near_mass_by_fraction(a: Array, b: Array, x: Array) -> Array:
    """Iₓ(a, b), where that is the near tail. It is NaN at the shapes that need quadrature."""
    return ops.where(_fraction_serves(a, b), ops.exp(_tail_by_fraction(a, b, x, 1 - x)), math.nan)


def _log_near_tail(a: Array, b: Array, x: Array, y: Array) -> Array:
    """Compiled code takes a fifth of the time by a continued fraction, if that serves every element."""
    integrated, is_lower = partial(_near_tail, a, b, x, y, slopes=False), _is_lower(a, b, x, y)
    if not is_long_in_cpu_code(is_lower):
        return integrated()[0]
    serves = ops.all(_fraction_serves(a, b))
    return ops.cond(
        serves, lambda: [_tail_by_fraction(*_swapped(is_lower, a, b), *_swapped(is_lower, x, y))], integrated
    )[0]


@ops.routine(fused=True, elementwise=True)
def _beta_mass(a: Array, b: Array, x: Array, y: Array, *, log: bool) -> Array:
    value = tails.mass(_log_near_tail(a, b, x, y), _is_lower(a, b, x, y), log)
    is_all = (y == 0) | (a == 0) | ((b == math.inf) & (x > 0))
    is_none = (x == 0) | (b == 0) | (a == math.inf)
    value = ops.where(is_all, 0.0 if log else 1.0, ops.where(is_none, -math.inf if log else 0.0, value))
    is_valid = (a >= 0) & (b >= 0) & (a + b > 0) & (ops.minimum(a, b) < math.inf) & (x >= 0) & (y >= 0)
    return ops.where(is_valid, value, math.nan)


def _log_density(a: Array, b: Array, x: Array, y: Array) -> Array:
    """log ∂I/∂x."""
    is_edge = (x == 0) | (y == 0)
    inner_x, inner_y = ops.where(is_edge, 0.5, x), ops.where(is_edge, 0.5, y)
    inside = _log_logit_density(a, b, inner_x, inner_y) - ops.log(inner_x * inner_y)
    own, other = _swapped(x == 0, a, b)
    return ops.where(is_edge, ops.where(own == 1, ops.log(other), ops.where(own < 1, math.inf, -math.inf)), inside)


def _mass_partials(
    wanted: Sequence[bool], outputs: Sequence[Array], a: Array, b: Array, x: Array, y: Array, *, log: bool
) -> list[Array]:
    partials = [None] * 4
    is_edge, is_lower = (x == 0) | (y == 0), _is_lower(a, b, x, y)
    inner_x, inner_y = ops.where(is_edge, 0.5, x), ops.where(is_edge, 0.5, y)
    if wanted[0] or wanted[1] or log:
        log_near, in_logit, *in_shapes = _near_tail(a, b, inner_x, inner_y, slopes=True)
        partials[:2] = [ops.where(is_edge, 0, tails.mass_slope(log_near, is_lower, log) * one) for one in in_shapes]
    if wanted[2] or wanted[3]:
        log_density = _log_density(a, b, x, y)
        slope = ops.exp(ops.where(is_lower, 0, log_density - outputs[0]) if log else log_density)
        if log:  # a logarithm of -inf has no slope
            slope = ops.where(is_lower, ops.where(is_edge, 0, in_logit / inner_x / inner_y), slope)
        # The gradient flows through the smaller of x and y, which the caller has computed with more care.
        partials[2:] = ops.where(x <= y, slope, 0), ops.where(x <= y, 0, -slope)
    return [one if needed else None for one, needed in zip(partials, wanted, strict=True)]


_beta_mass.partials = _mass_partials


def _incomplete_beta(a: Array, b: Array, x: Array, complement: Array, log: bool) -> Array:
    if complement is None:
        place, (a, b, x) = floated((a, b, x))
        complement = place.run(ops.subtract, 1, x)
    return _beta_mass(a, b, x, complement, log=log)


def betainc(a: Array, b: Array, x: Array, complement: Array = None) -> Array:
    """Iₓ(a, b), the distribution function of a Beta variable.

    `complement` is 1 − x, for a caller who knows it better. Gradients flow through the smaller of the two.
    """
    return _incomplete_beta(a, b, x, complement, log=False)


def log_betainc(a: Array, b: Array, x: Array, complement: Array = None) -> Array:
    """log Iₓ(a, b). The upper tail is `log_betainc(b, a, 1 − x, x)`."""
    return _incomplete_beta(a, b, x, complement, log=True)


def _log_scaled_beta(a: Array, b: Array) -> Array:
    return lgamma_ratio(1.0, a) - lgamma_ratio(b, a)


@ops.routine(fused=True, elementwise=True)
def logit_betaincinv(a: Array, b: Array, p: Array) -> Array:
    """log(x/(1 − x)) for the x at which Iₓ(a, b) = p. `ops.log_sigmoid` of it, or of minus it, is log x or log y."""
    a, b, p = ops.broadcast_arrays(ops.where((a > 0) & (b > 0), a, math.nan), b, p)
    is_lower = p <= 0.5
    (a, b), (p, q) = _swapped(is_lower, a, b), _swapped(is_lower, p, 1 - p)
    log_p, log_beta = ops.log(p), lbeta(a, b)

    # Each tail is at most its leading power. Where a shape is below 1, log(shape·B) must be right to its last digit.
    def log_scaled(a: Array, b: Array) -> Array:
        return ops.replace_where(a < 1, _log_scaled_beta, [a, b], ops.log(a) + log_beta)

    low, high = (log_p + log_scaled(a, b)) / a, -(log_of_share(q, p) + log_scaled(b, a)) / b
    spread_a, spread_b = 1 / ops.maximum(a, 1), 1 / ops.maximum(b, 1)
    centre, z = ops.log(spread_b / spread_a), ndtri(p) / ops.sqrt(spread_a + spread_b)
    by_normal = ops.maximum(centre + z * spread_a - 2 * ops.log1p(-0.5 * z * spread_b), low)
    is_remote = low < tails.negligible_log(p)
    start = ops.where(
        is_remote | ((a < 1) & (low < centre)), low, ops.where((b < 1) & (high > centre), high, by_normal)
    )

    def tail(u: Array, is_wanted: Array) -> tuple[Array, Array, Array]:
        x, y = ops.sigmoid(u), ops.sigmoid(-u)
        log_mass = ops.replace_where(is_wanted, partial(_beta_mass, log=True), [a, b, x, y], u)
        if is_moderate(a, b):
            return log_mass, a * ops.log(x) + b * ops.log(y) - log_beta, a * y - b * x
        return log_mass, _log_logit_density(a, b, x, y), _gap(a, b, x, y)

    root = tails.solve(tail, log_p, start, ~(ops.abs(start) < -tails.negligible_log(p)))
    return ops.where(is_lower, root, -root)


def _logit_root_partials(wanted: Sequence[bool], outputs: Sequence[Array], a: Array, b: Array, p: Array) -> list[Array]:
    is_edge, limit = ops.isinf(outputs[0]), -tails.negligible_log(p)
    root = ops.where(is_edge, 0, outputs[0])
    below, above = ops.where(root < -limit, root + limit, 0), ops.where(root > limit, root - limit, 0)
    inner = ops.where(root < -limit, -limit, ops.where(root > limit, limit, root))
    x, y = ops.sigmoid(inner), ops.sigmoid(-inner)
    partials = [None] * 3
    if wanted[0] or wanted[1]:
        _, in_logit, in_a, in_b = _near_tail(a, b, x, y, slopes=True)
        partials[:2] = [
            ops.where(is_edge, 0, -one / in_logit - far) for one, far in [(in_a, below / a), (in_b, above / b)]
        ]
    if wanted[2]:
        partials[2] = ops.where(is_edge, math.inf, ops.exp(b * above - a * below - _log_logit_density(a, b, x, y)))
    return [one if needed else None for one, needed in zip(partials, wanted, strict=True)]


logit_betaincinv.partials = _logit_root_partials


@ops.routine(fused=True, elementwise=True)
def betaincinv(a: Array, b: Array, p: Array) -> Array:
    """The x at which Iₓ(a, b) = p."""
    return ops.sigmoid(logit_betaincinv(a, b, p))


def _root_partials(wanted: Sequence[bool], _: Sequence[Array], a: Array, b: Array, p: Array) -> list[Array]:
    root = logit_betaincinv(a, b, p)
    x, y = ops.sigmoid(root), ops.sigmoid(-root)
    in_shapes = _logit_root_partials([*wanted[:2], False], [root], a, b, p)[:2]
    return [
        *[one if one is None else x * y * one for one in in_shapes],
        ops.exp(-_log_density(a, b, x, y)) if wanted[2] else None,
    ]


betaincinv.partials = _root_partials
