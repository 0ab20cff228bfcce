"""Shapes in which XLA vectorises an elementwise loop on a CPU.

It does so only along the last axis, which therefore must be long. If threads take unequal parts of that axis, each
element has its index tested, and most formulas then take ten times as long.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from probabstract.plugin import Array, Shape
from probabstract_jax.costs import Cost
from probabstract_numpy.threads import core_count

SHORT_ROW = 32


def _parts() -> int:
    """XLA gives one to each core, or to the square root of their number if the loop mostly moves memory."""
    return math.lcm(core_count(), math.ceil(math.sqrt(core_count())))


class AsGiven(NamedTuple):
    def arranged(self, x: Array) -> Array:
        return x

    def restored(self, result: Array) -> Array:
        return result


class Flat(NamedTuple):
    """For a shape with one axis of more than one element."""

    shape: Shape
    padding: int

    def arranged(self, x: Array) -> Array:
        return x.reshape(()) if x.size == 1 else lax.pad(x.ravel(), jnp.ones((), x.dtype), [(0, self.padding, 0)])

    def restored(self, result: Array) -> Array:
        return result[: math.prod(self.shape)].reshape(self.shape)


class Turned(NamedTuple):
    """With the longest axis last."""

    rank: int
    axis: int

    def arranged(self, x: Array) -> Array:
        return jnp.moveaxis(lax.broadcast_to_rank(x, self.rank), self.axis, -1)

    def restored(self, result: Array) -> Array:
        return jnp.moveaxis(result, -1, self.axis)


Layout = AsGiven | Flat | Turned


def layout_for(shape: Shape, sizes: set[int], cost: Cost) -> Layout:
    """For arguments of these sizes, which broadcast to `shape`. Any but `AsGiven` costs a copy of each result."""
    size, longest = math.prod(shape), max(shape)
    padding = -longest % _parts() if cost.is_split else 0
    if longest == size:
        return Flat(shape, padding) if padding and (1 in sizes or not cost.is_light) else AsGiven()
    if cost.is_light:
        is_worth_turning = shape[-1] <= SHORT_ROW // 3 and (padding or sizes - {1, size})
    else:
        is_worth_turning = shape[-1] <= SHORT_ROW
    return Turned(len(shape), shape.index(longest)) if is_worth_turning and longest > SHORT_ROW else AsGiven()
