"""The regularised incomplete gamma functions P(a, x) and Q(a, x) = 1 − P(a, x), and their inverses."""

import math
from collections.abc import Sequence
from functools import partial

from probabstract import ops
from probabstract.ops import Array
from probabstract.special import tails
from probabstract.special.gamma import digamma, digamma_remainder, lgamma
from probabstract.special.gamma_ratios import lgamma_ratio
from probabstract.special.normal_quantile import ndtri
from probabstract.special.quadrature import in_chunks, reach, stretched
from probabstract.special.saddle_point import log_poisson_term


def _is_lower(a: Array, x: Array) -> Array:
    return (x < a) | (x < 1)


def _small_shape_tail(a: Array, x: Array, slopes: bool) -> Array:
    """P = xᵃ/Γ(a + 1)·(1 + a·∫₀¹ tᵃ⁻¹·(e⁻ˣᵗ − 1) dt)."""
    t, log_t, weights = tails.power_rule(a)
    terms = weights * ops.expm1(-x * t)
    integral = ops.sum(terms, 0)
    rows = [a * ops.log(x) - lgamma_ratio(1.0, a) + ops.log1p(a * integral)]
    if slopes:
        total = 1 + a * integral
        in_shape = ops.log(x) - digamma(1 + a) + (integral + a * ops.sum(terms * log_t, 0)) / total
        rows += [a * ops.exp(-x) / total, in_shape]
    return ops.stack(rows)


def _integrated_tail(a: Array, x: Array, slopes: bool) -> Array:
    """The density at log x, times the integral of its fall over the distance s into the tail."""
    sign = ops.where(_is_lower(a, x), -1.0, 1.0)
    gap = sign * (x - a)

    def fall(s: Array) -> Array:
        return gap * s + x * tails.exp_excess(sign * s)

    length = reach(lambda s: (fall(s), gap + x * (s + sign * tails.exp_excess(sign * s))), gap, x)
    s, weights = stretched(length, tails.node_count(a))
    terms = weights * ops.exp(-fall(s))
    integral = ops.sum(terms, 0)
    rows = [log_poisson_term(a, x) + ops.log(a * integral)]
    if slopes:
        centred = tails.log_ratio_to_mean(x - a, a, lambda: ops.log(x) - ops.log(a)) - digamma_remainder(a)
        rows += [-sign / integral, centred + sign * ops.sum(terms / integral * s, 0)]
    return ops.stack(rows)


@in_chunks
def _near_tail(a: Array, x: Array, *, slopes: bool) -> Array:
    """The near tail's logarithm and, if asked, its derivatives in log x and a, stacked. It needs 0 < x < inf."""
    small, integrated = partial(_small_shape_tail, slopes=slopes), partial(_integrated_tail, slopes=slopes)
    return ops.branch((a < 1) & (x < 1), small, integrated, a, x)


def _is_edge(a: Array, x: Array) -> Array:
    return (x == 0) | (x == math.inf) | (a == math.inf)


@ops.routine(fused=True, elementwise=True)
def _gamma_mass(a: Array, x: Array, *, upper: bool, log: bool) -> Array:
    at_edge = ops.where(a == x, ops.where(a == 0, 0.0, math.nan), -math.inf)
    log_near = ops.where(_is_edge(a, x), at_edge, _near_tail(a, x, slopes=False)[0, ...])
    log_near = ops.where((a >= 0) & (x >= 0), log_near, math.nan)
    return tails.mass(log_near, ~_is_lower(a, x) if upper else _is_lower(a, x), log)


def _log_density(a: Array, x: Array) -> Array:
    """log ∂P/∂x."""
    lowers = ((a >= 0.5) & (a < 1e4)) | (x == 0) | (x == math.inf)  # elsewhere, a − 1 would round
    factor = ops.log(ops.where(lowers, 1, a)) - ops.log(ops.where(lowers, 1, x))
    return ops.where((x == 0) & (a < 0.5), math.inf, log_poisson_term(ops.where(lowers, a - 1, a), x) + factor)


def _mass_partials(
    wanted: Sequence[bool], outputs: Sequence[Array], a: Array, x: Array, *, upper: bool, log: bool
) -> list[Array]:
    sign = -1.0 if upper else 1.0
    if not (wanted[0] or log):
        return [None, sign * ops.exp(_log_density(a, x))]
    is_edge, is_near = _is_edge(a, x), ~_is_lower(a, x) if upper else _is_lower(a, x)
    inner = ops.where(is_edge, 1, x)
    log_near, in_log_x, in_shape = ops.unstack(_near_tail(ops.where(is_edge, 1, a), inner, slopes=True))
    slope_in_a = ops.where(is_edge, 0, tails.mass_slope(log_near, is_near, log) * in_shape) if wanted[0] else None
    if not wanted[1]:
        return [slope_in_a, None]
    if not log:
        return [slope_in_a, sign * ops.exp(_log_density(a, x))]
    near = ops.where(is_edge, -1.0 if upper else 0.0, in_log_x / inner)  # a logarithm of -inf has no slope
    far = sign * ops.exp(ops.where(is_near, 0, _log_density(a, x) - outputs[0]))
    return [slope_in_a, ops.where(is_near, near, far)]


_gamma_mass.partials = _mass_partials


def gammainc(a: Array, x: Array) -> Array:
    """P(a, x), the distribution function of a Gamma variable of concentration a and rate 1."""
    return _gamma_mass(a, x, upper=False, log=False)


def gammaincc(a: Array, x: Array) -> Array:
    """Q(a, x) = 1 − P(a, x)."""
    return _gamma_mass(a, x, upper=True, log=False)


def log_gammainc(a: Array, x: Array) -> Array:
    """log P(a, x)."""
    return _gamma_mass(a, x, upper=False, log=True)


def log_gammaincc(a: Array, x: Array) -> Array:
    """log Q(a, x)."""
    return _gamma_mass(a, x, upper=True, log=True)


@ops.routine(fused=True, elementwise=True)
def log_gamma_draw_slope(a: Array, log_x: Array) -> Array:
    """∂log x/∂a at fixed P(a, x): the reparameterisation gradient of the logarithm of a Gamma draw."""
    floor = tails.negligible_log(a)
    inner = ops.where(log_x < floor, floor, log_x)
    _, in_log_x, in_shape = ops.unstack(_near_tail(a, ops.exp(inner), slopes=True))
    return -in_shape / in_log_x + ops.where(log_x < floor, floor - log_x, 0) / a


@ops.routine(fused=True)
def _gamma_root(a: Array, p: Array, *, upper: bool, log: bool) -> Array:
    a, p = ops.broadcast_arrays(ops.where(a > 0, a, math.nan), p)
    # Solve for the smaller tail, in a variable v that it rises with: x = scale·exp(sign·v).
    is_lower = p > 0.5 if upper else p <= 0.5
    smaller, sign, scale = ops.minimum(p, 1 - p), ops.where(is_lower, 1.0, -1.0), ops.maximum(a, 1)
    log_smaller = ops.log(smaller)
    by_power = ((ops.log1p(-p) if upper else ops.log(p)) + lgamma_ratio(1.0, a)) / a - ops.log(scale)  # a lower bound
    by_cube_root = 3 * ops.log(ops.maximum(1 - 1 / (9 * a) + sign * ndtri(smaller) / (3 * ops.sqrt(a)), 0))
    by_exponential = ops.log(ops.where(is_lower, 0, ops.maximum(ops.log(a) - log_smaller - 1, 0)))
    start = ops.maximum(by_power, ops.where(a < 1, by_exponential, by_cube_root))

    def tail(v: Array, is_wanted: Array) -> tuple[Array, Array, Array]:
        x = scale * ops.exp(sign * v)
        log_mass = ops.replace_where(is_wanted, _log_either_tail, [a, x, sign], v)
        return log_mass, log_poisson_term(a, x) + ops.log(a), sign * (a - x)

    is_known = ~ops.isfinite(start) | (start < tails.negligible_log(a))
    log_ratio = sign * tails.solve(tail, log_smaller, sign * start, is_known)
    log_ratio = ops.where((smaller == 0) & ~ops.isnan(a), -sign * math.inf, log_ratio)
    return ops.log(scale) + log_ratio if log else scale * ops.exp(log_ratio)


def _log_either_tail(a: Array, x: Array, sign: Array) -> Array:
    """log P where `sign` is 1 and log Q where it is −1, for 0 < x < inf."""
    return tails.mass(_near_tail(a, x, slopes=False)[0, ...], ops.where(_is_lower(a, x), sign, -sign) > 0, log=True)


def _root_shape_slope(root: Array, a: Array, p: Array, upper: bool, log: bool) -> Array:
    is_edge = ops.isinf(root) if log else (root == 0) | (root == math.inf)
    inner = ops.where(is_edge, 1, root)
    slope = log_gamma_draw_slope(a, inner) if log else inner * log_gamma_draw_slope(a, ops.log(inner))
    return ops.where(is_edge, 0, slope)


def _root_mass_slope(root: Array, a: Array, p: Array, upper: bool, log: bool) -> Array:
    def power_law(a: Array, root: Array) -> Array:
        return a * root - lgamma(a)

    def saddle(a: Array, root: Array) -> Array:
        return log_poisson_term(a, ops.exp(root)) + ops.log(a)

    if log:
        log_density = ops.branch(root < tails.negligible_log(a) / 2, power_law, saddle, a, root)
    else:
        log_density = _log_density(a, root)
    return (-1.0 if upper else 1.0) * ops.exp(-log_density)


_gamma_root.derivatives(_root_shape_slope, _root_mass_slope)


def gammaincinv(a: Array, p: Array) -> Array:
    """The x at which P(a, x) = p."""
    return _gamma_root(a, p, upper=False, log=False)


def gammainccinv(a: Array, q: Array) -> Array:
    """The x at which Q(a, x) = q."""
    return _gamma_root(a, q, upper=True, log=False)


def log_gammaincinv(a: Array, p: Array) -> Array:
    """The logarithm of the x at which P(a, x) = p, also where x underflows."""
    return _gamma_root(a, p, upper=False, log=True)


def log_gammainccinv(a: Array, q: Array) -> Array:
    """The logarithm of the x at which Q(a, x) = q."""
    return _gamma_root(a, q, upper=True, log=True)
