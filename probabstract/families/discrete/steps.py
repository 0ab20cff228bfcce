"""Quantiles of whole numbers from a closed form, which rounding may leave one step off."""

from collections.abc import Callable

from probabstract import ops
from probabstract.ops import Array


def settled(guess: Array, cdf: Callable[[Array], Array], p: Array) -> Array:
    """The first count from 0 on at which `cdf` reaches `p`, given a guess within one step of it."""
    k = ops.stop_gradient(ops.maximum(guess, 0))
    is_late = (k > 0) & (cdf(ops.maximum(k - 1, 0)) >= p)
    return ops.where(is_late, k - 1, ops.where(cdf(k) < p, k + 1, k))


def rank_among(count: Array, p: Array) -> Array:
    """The position, from 0, of the quantile `p` of `count` equally likely values."""
    return settled(ops.ceil(p * count) - 1, lambda k: (k + 1) / count, p)
