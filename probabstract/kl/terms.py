"""The pieces that divergences are sums of. None is negative, and none cancels when the parameters are close."""

import math
import operator
from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

from probabstract import ops, special
from probabstract.families.gamma_beta.of_gamma import is_surely_between
from probabstract.families.numerical import carrying, expectation, with_parts
from probabstract.families.numerical.searches import ends
from probabstract.families.widening import can_widen, widened
from probabstract.ops import Array
from probabstract.runtime import trees
from probabstract.runtime.placement import decide
from probabstract.special.logarithms import log_ratio, raised
from probabstract.special.quadrature import in_chunks, legendre, unit_integral
from probabstract.special.series import bernoulli, by_precision, polynomial
from probabstract.special.short_cuts import Formula, Plain, short_cut

ROUNDING, SLIGHT = 1e-15, 1e-5
"""The error of a difference of log densities in float64, and the divergence below which that nears its ninth digit."""
FOUR_NODES = list(zip(*legendre(4), strict=True))


@ops.routine(fused=True)
def exp_excess(t: Array) -> Array:
    """eᵗ − 1 − t."""
    taylor = polynomial([1 / math.factorial(n) for n in range(2, 7)], t)
    return ops.where(ops.abs(t) < by_precision(t, 0.25, 2**-7), t * t * taylor, ops.expm1(t) - t)


def small_exp_excess(t: Array) -> Array:
    """The same for |t| ≤ ½, with no exponential."""
    return t * t * polynomial([1 / math.factorial(n) for n in range(2, by_precision(t, 9, 16))], t)


exp_excess.derivatives(lambda _, t: ops.expm1(t))


@ops.routine(fused=True)
def ratio_excess(a: Array, b: Array) -> Array:
    """a/b − 1 − log(a/b), which is `exp_excess` of that logarithm without an exponential."""
    u, ratio, limits = (a - b) / b, a / b, ops.finfo(a)
    if is_surely_between(ratio, limits.smallest_normal, math.inf):
        logarithm = ops.log(ratio)  # of the same rounded ratio as is used below, so that its rounding cancels
    else:
        top, shift = raised(a, b)
        logarithm = ops.log(ops.where(ratio > limits.max, 1, top / b)) - shift
    taylor = polynomial([(-1) ** n / n for n in range(2, 8)], u)
    return ops.where(ops.abs(u) < by_precision(u, 0.1, 2**-8), u * u * taylor, (ratio - 1) - logarithm)


ratio_excess.derivatives(
    lambda _, a, b: (a - b) / ops.where(a < b, b, a) / ops.where(a < b, a, b), lambda _, a, b: (b - a) / b / b
)


def textbook(plain: Plain, event_ndims: int = 0) -> Callable[[Formula], Formula]:
    """A `short_cut` for a divergence. Between equal parameters `plain` must give exactly 0, which is then no loss."""

    def between(p: Any, q: Any) -> tuple[Array, Array]:
        (value, size), (ours, structure), (theirs, other_structure) = plain(p, q), trees.flatten(p), trees.flatten(q)
        if structure != other_structure:
            return value, size
        differs = reduce(operator.or_, map(operator.ne, ours, theirs))
        return value, size * ops.astype(ops.any(differs, -1) if event_ndims else differs, float)

    return short_cut(between, event_ndims=event_ndims)


def scale_divergence(p: Array, q: Array) -> Array:
    """KL between centred Normals with these scales."""
    return ratio_excess(p, q) + ops.square((p - q) / q) / 2


def at_least_zero(divergence: Array) -> Array:
    """One that rounding may have taken below 0. It keeps its derivatives."""
    return divergence - ops.stop_gradient(ops.minimum(divergence, 0))


def of_large_terms(formula: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Array]:
    """For a divergence that is a difference of log densities.

    Where it may be small, float32 hands over to float64. Where it is seen to be slight, float64 integrates it afresh.
    """

    @wraps(formula)
    def careful(p: Any, q: Any) -> Array:
        divergence = ops.astype(formula(p, q), float)
        if ops.surely(divergence > 0.1):
            return divergence
        if can_widen(p, q):
            return at_least_zero(ops.astype(widened(formula, p, q), float))
        divergence, seen = at_least_zero(divergence), ops.peek(divergence)
        is_plain = all(one._is_fusable() and one._is_pointwise() for one in with_parts((p, q)))
        if seen is None or ops.finfo(divergence).bits < 64 or not is_plain or ops.surely(~is_slight(divergence)):
            return divergence
        leaves, structure = trees.flatten((p, q))
        fixed = [ops.stop_gradient(x) for x in (divergence, *leaves)]
        return carrying(_mend_slight(*fixed, structure=structure), divergence)

    return careful


def is_slight(divergence: Array) -> Array:
    """Equal distributions, which are common and may fill a batch, are spared the quadrature."""
    return (divergence > ROUNDING) & (divergence < SLIGHT)


@ops.routine(fused=True, keeps_integers=True, elementwise=True)
def _mend_slight(rough: Array, *leaves: Array, structure: trees.Structure) -> Array:
    """The mean of q/p − 1 − log(q/p), which is nowhere negative, plus the mass that q has where p has none."""

    @in_chunks
    def integrated(rough: Array, *leaves: Array) -> Array:
        p, q = [one._placed(decide(leaves)) for one in trees.unflatten(structure, leaves)]

        def excess(x: Array) -> Array:
            log_ratio = q.log_prob(x) - p.log_prob(x)
            return ops.where(ops.isfinite(log_ratio), exp_excess(log_ratio), 0)

        low, high = ends(p)
        fine = expectation(p, excess) + q.cdf(low - p._support().is_discrete) + q.survival_function(high)
        return ops.where(ops.abs(fine - rough) < SLIGHT**2, fine, rough)

    rough = ops.broadcast_arrays(rough, *leaves)[0]
    return ops.replace_where(is_slight(rough), integrated, [rough, *leaves], rough)


def refined(rough: Array, fine: Array) -> Array:
    """The value of `fine` with the derivatives of `rough`, wherever the two are within rounding of each other."""
    return rough + ops.stop_gradient(ops.where(ops.abs(fine - rough) < 1e-3, fine - rough, 0))


def deviance(p: Array, q: Array, log_p: Array, log_q: Array, fine: Array = None) -> Array:
    """p·log(p/q) − p + q, for masses that may be 0 or have underflowed. `fine` is a more exact log(q/p)."""
    has_p, has_q = log_p > -ops.inf, log_q > -ops.inf
    is_plain = ops.surely(has_p & has_q)
    t = log_q - log_p if is_plain else ops.where(has_p & has_q, log_q, 0) - ops.where(has_p & has_q, log_p, 0)
    t = t if fine is None else refined(t, fine)
    value = ops.where(t < 1, p * exp_excess(ops.where(t < 1, t, 0)), q - p * (1 + t))
    return value if is_plain else ops.where(has_p, ops.where(has_q, value, ops.inf), q)


def tangent_gap(curvature: Callable[[Array], Array], a: Array, step: Array) -> Array:
    """f(a + step) − f(a) − step·f′(a), from f″. The step may reach half way to the nearest singularity."""
    a, step = ops.broadcast_arrays(a, step)
    return step * step * unit_integral(lambda t: (1 - t) * curvature(a + step * t), by_precision(a, 5, 8), a)


def _scaled_curvature(x: Array) -> Array:
    """x²·(trigamma(x) − 1/x), by the recurrence and then the asymptotic series."""
    steps = by_precision(x, 3, 7)
    inverse = 1 / (x + steps)
    series = 0.5 + inverse * polynomial([float(bernoulli(2 * k)) for k in range(1, 8)], inverse * inverse)
    return (
        sum([ops.square(x / (x + j)) / (x + j + 1) for j in range(1, steps)], 1 / (x + 1)) + series * (x * inverse) ** 2
    )


@ops.routine(fused=True, elementwise=True)
def shape_divergence(a: Array, b: Array, step: Array) -> Array:
    """KL between Gammas of one mean, with concentrations a and b = a + step.

    It is the tangent gap of lgamma(x) − x·log x.
    """

    def near(a: Array, b: Array, step: Array) -> Array:
        # In units of a, so that no square overflows.
        growth, total = step / a, 0.0
        for node, weight in FOUR_NODES:
            ratio = 1 + growth * node
            total = total + weight * (1 - node) * _scaled_curvature(a * ratio) / (ratio * ratio)
        return growth * growth * total

    def far(a: Array, b: Array, step: Array) -> Array:
        remainders = special.stirling_remainder(b) - special.stirling_remainder(a)
        return log_ratio(a, b) / 2 + remainders - step * special.digamma_remainder(a)

    reach = by_precision(a, 2.0, 1.0625)  # beyond this ratio, the differences keep enough digits
    return ops.branch((b < reach * a) & (a < reach * b), near, far, a, b, step)


def plain_lgamma_gap(a: Array, b: Array) -> tuple[Array, Array]:
    """`lgamma_gap` as it is written, and the size of its terms."""
    ours, tangent = special.lgamma(a), (b - a) * special.digamma(a)
    return (special.lgamma(b) - ours) - tangent, 1 + 2 * (ops.abs(ours) + ops.abs(tangent))


def lgamma_gap(a: Array, b: Array, step: Array) -> Array:
    """lgamma(b) − lgamma(a) − step·digamma(a), at b = a + step."""
    t = log_ratio(b, a, step)
    return shape_divergence(a, b, step) + deviance(b, a, t, ops.zeros_like(t))
