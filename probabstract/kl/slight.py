"""Slight divergences between densities, in compiled code, where adaptive quadrature would take seconds to compile."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import carrying
from probabstract.families.numerical.searches import ends, search
from probabstract.kl.supports import fills_interval
from probabstract.kl.terms import ROUNDING, SLIGHT, deviance, is_slight
from probabstract.ops import Array
from probabstract.runtime.placement import decide

FIRST, STEP, NODES = -6.5, 1 / 16, 200
"""Of t, which stands for a distance of exp(sinh t) standard deviations."""


def mended_if_unseen(formula: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Array]:
    """For a divergence `of_large_terms`, where q has formulas for its mean and standard deviation."""

    @wraps(formula)
    def careful(p: Distribution, q: Distribution) -> Array:
        rough = formula(p, q)
        if ops.peek(rough) is not None or ops.finfo(rough).bits < 64 or not fills_interval(p):
            return rough
        rough = ops.broadcast_to(rough, ops.broadcast_shapes(p.batch_shape, q.batch_shape))
        return carrying(_by_fixed_rule(p, q, rough), rough)

    return careful


@search
def _by_fixed_rule(p: Distribution, q: Distribution, rough: Array) -> Array:
    """∫ p·log(p/q) − p + q, along four legs: from the mean to each end of p, and from there to that end of q."""
    q = q._placed(decide([rough]))
    middle, low, high, lowest, highest, _ = ops.broadcast_arrays(q._mean(), *ends(p), *ends(q), rough)
    starts, stops = ops.stack([middle, middle, low, high]), ops.stack([low, high, lowest, highest])
    direction, length, width = ops.sign(stops - starts), ops.abs(stops - starts), q._stddev()

    def add_node(state: tuple[Array, Array]) -> tuple[Array, Array]:
        count, sums = state
        t = FIRST + STEP * count
        reach = width * ops.exp(ops.sinh(t))
        squeeze = 1 + reach / length  # which keeps the point short of a finite end
        x = ops.where(reach < length, starts + direction * reach / squeeze, stops - direction * length / squeeze)
        log_p, log_q = p.log_prob(x), q.log_prob(x)
        heights = ops.stack([deviance(ops.exp(log_p), ops.exp(log_q), log_p, log_q), ops.exp(log_q)])
        terms = heights * (STEP * ops.cosh(t) * reach / squeeze / squeeze)
        return count + 1, sums + ops.sum(ops.where(ops.isfinite(terms) & (x != stops), terms, 0), 1)

    needed = ops.where(ops.any(is_slight(rough)), float(NODES), 0.0)
    start = ops.zeros(()), ops.zeros((2, *ops.shape(rough)))
    fine, mass = ops.unstack(ops.while_loop(lambda state: state[0] < needed, add_node, start)[1])
    is_resolved = (ops.abs(mass - 1) * rough < ROUNDING) & (ops.abs(fine - rough) < SLIGHT**2)
    return ops.where(is_slight(rough) & is_resolved, fine, rough)
