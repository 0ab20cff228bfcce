"""The ends of a support."""

import math
from collections.abc import Callable

from probabstract import ops
from probabstract.ops import Array
from probabstract.parameters.constraints import Interval


class Anchored(Interval):
    """An interval with a chosen inner point, for formulas that overflow at most others."""

    def __init__(self, low: Array, high: Array, anchor: Array) -> None:
        super().__init__(low, high)
        self.anchor = anchor

    def inner_point(self, x: Array) -> Array:
        return ops.stop_gradient(self.anchor)


def up_to_edge(
    log_prob: Callable[[Array], Array], x: Array, at_edge: Array, inner: Array, limit: Callable[[], Array]
) -> Array:
    """`log_prob(x)`, and its `limit()` at an edge, where the formula is fed the point `inner` instead."""
    if ops.surely(~at_edge):
        return log_prob(x)
    return ops.where(at_edge, limit(), log_prob(ops.where(at_edge, inner, x)))


def power_law_limit(power: Array, log_factor: Array) -> Array:
    """The limit of log(factor·distance^power) as the distance vanishes."""
    return ops.where(power == 0, log_factor, ops.where(power > 0, -math.inf, math.inf))
