"""Log densities of draws that have overflowed, or rounded to a bound."""

from typing import TYPE_CHECKING

from probabstract import ops, random
from probabstract.families.numerical.searches import ends, scalar_support
from probabstract.ops import Array, Shape
from probabstract.random import Key

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution


def draws_and_scores(distribution: "Distribution", key: Key, shape: Shape) -> tuple[Array, Array]:
    """Draws of a scalar, and their log densities.

    Beyond the last float a tail is a power law, which has no memory: how much farther a lost draw lay is drawn afresh.
    """
    draws = distribution._sample(key, shape)
    if distribution.has_atoms:
        return draws, distribution.log_prob(draws)
    x, whole = ops.astype(draws, float), scalar_support(distribution).is_discrete
    limits, (low, high) = ops.finfo(x), [ops.stop_gradient(end) for end in ends(distribution)]

    def last_float(end: Array, inward: int) -> Array:
        gap = 0 if whole else ops.maximum(limits.eps * ops.abs(end), 1e4 * limits.smallest_normal)
        return ops.where(ops.isinf(end), -inward * limits.max / 1024, end + inward * gap)

    first, last = last_float(low, 1), last_float(high, -1)
    is_low, is_lost = x < first, ((x < first) | (x > last)) & (first < last)
    if ops.surely(~is_lost):
        return draws, distribution.log_prob(x)
    x = ops.where(is_lost, ops.where(is_low, first, last), x)
    log_prob = distribution.log_prob(x)

    def extrapolated() -> list[Array]:
        end = ops.where(is_low, low, high)
        origin, is_open = ops.where(ops.isinf(end), 0, end), ops.isinf(end)
        ratio = ops.where(is_open, 2.0**-20, ops.where(end == 0, 2.0**20, 4.0))
        inner = ops.where(is_lost, origin + (x - origin) * ratio, x)
        slope = (distribution.log_prob(inner) - log_prob) / ops.log(ratio)  # in the log of distance
        power = ops.where(is_lost, ops.abs(1 + slope), 1)
        log_tail = ops.where(is_lost, log_prob - ops.log(power), 0)  # but for a constant
        depth = random.exponential(random.fold_in(key, 2**20), shape)
        depth = depth + (log_tail - ops.stop_gradient(log_tail))  # so that the draw keeps its level
        return [log_prob + ops.where(is_lost, (ops.where(is_open, -1.0, 1.0) / power - 1) * depth, 0)]

    return draws, ops.cond(ops.any(is_lost), extrapolated, lambda: [log_prob])[0]
