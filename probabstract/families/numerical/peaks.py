"""The highest point of a function, by grids that close in on it."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from probabstract import ops
from probabstract.families.numerical.searches import (
    ends,
    implicit,
    leading,
    repeat_until,
    scalar_support,
    search,
    with_parts,
)
from probabstract.ops import Array

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution

RUNGS = 32
"""A grid has this many points on each side of its middle."""
_RARE = (1e-7, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2)
_LEVELS = (*_RARE, *[k / 52 for k in range(1, 52)], *[1 - level for level in reversed(_RARE)])
_STENCIL = {-3: -1 / 60, -2: 3 / 20, -1: -3 / 4, 1: 3 / 4, 2: -3 / 20, 3: 1 / 60}


class Peak(NamedTuple):
    x: Array
    height: Array
    width: Array
    """A distance from x within which the height falls by less than 1."""


def landmarks(distribution: "Distribution", low: Array, high: Array) -> Array:
    """Points between the bounds that show where the mass lies, if there may be several modes, and otherwise None."""
    parts = [one for one in with_parts(distribution) if hasattr(one, "_has_several_modes")]
    if not any(one._has_several_modes or not one._is_built_in() for one in parts):
        return None
    has_tails = distribution._has_tails() or distribution._defines("_log_tails")
    if not has_tails or not all(one._has_tails() or one._is_built_in() for one in parts):
        return None
    quantiles = distribution.quantile(leading(_LEVELS, low))
    return ops.clip(ops.where(ops.isfinite(quantiles), quantiles, 0), low, high)


def first_grid(low: Array, high: Array, marks: Array, origin: Array = 0.0) -> Array:
    """The landmarks, or else points at every scale of distance from `origin`."""
    limits = ops.finfo(low)
    if marks is not None:
        farthest = [ops.clip(end, -limits.max / 4, limits.max / 4)[None] for end in (low, high)]
        return ops.concat([farthest[0], marks, farthest[1]])
    growth = ((math.log2(limits.max) - 3) / (RUNGS - 1) - 1) / (RUNGS - 1) ** 2
    rungs = [2.0 ** (k * (1 + growth * k * k)) for k in range(RUNGS)]
    origin = ops.clip(origin + ops.zeros_like(low), low, high)
    offsets = leading([*[-rung for rung in reversed(rungs)], 0, *rungs], low)
    offsets = ops.clip(offsets * ops.maximum(4 * limits.eps * ops.abs(origin), 1), -limits.max / 4, limits.max / 4)
    return ops.clip(origin + offsets, low, high)


def _grid(left: Array, right: Array) -> Array:
    share = leading([k / (2 * RUNGS) for k in range(2 * RUNGS + 1)], left)
    is_wide = ((left > 0) & (right > 4 * left)) | ((right < 0) & (left < 4 * right))
    geometric = ops.sign(left) * ops.exp((1 - share) * ops.log(ops.abs(left)) + share * ops.log(ops.abs(right)))
    return ops.where(is_wide, geometric, ops.where(share == 1, right, left + share * (right - left)))


def _noise(height: Array) -> Array:
    return 4 * ops.finfo(height).eps * (1 + ops.abs(height))


def climb(height: Callable[[Array], Array], grid: Array, *, whole: bool, exactly: bool) -> Peak:
    """The peak within a `first_grid`, `exactly` as far as rounding shows it, or else to within its width.

    While every height is -inf, the grids close in on the first one's middle.
    """
    limits = ops.finfo(grid)

    def close_in(state: tuple[Peak, Array, Array, Array]) -> tuple[Peak, Array, Array, Array]:
        old, grid, is_even, _ = state
        grid = ops.floor(grid) if whole else grid
        heights = height(grid)
        heights = ops.where(ops.isnan(heights), -ops.inf, heights)
        top = ops.maximum(ops.max(heights, 0), old.height)
        first = ops.min(ops.where(heights == top, grid, ops.inf), 0)
        x = ops.where((first < ops.inf) & (top > -ops.inf), first, old.x)
        left = ops.maximum(ops.max(ops.where(grid < x, grid, -ops.inf), 0), ops.minimum(grid[0, ...], x))
        right = ops.minimum(ops.min(ops.where(grid > x, grid, ops.inf), 0), ops.maximum(grid[-1, ...], x))

        fall, distance = top - heights, ops.abs(grid - x)
        edge = ops.min(ops.where(fall > 1, distance, ops.inf), 0)
        width = ops.max(ops.where(distance < edge, distance, 0), 0)
        width = ops.where(top - old.height < 1, ops.maximum(width, old.width), width)

        nearby_fall = ops.max(ops.where((left <= grid) & (grid <= right), fall, 0), 0)
        is_flat = (nearby_fall <= (_noise(top) if exactly else 1)) & (top > -ops.inf)
        finest = 2 * RUNGS * ops.maximum(limits.eps * ops.abs(x) / 2, 1.0 if whole else limits.smallest_normal)
        is_done = (top == ops.inf) | (is_even & (is_flat | (grid[-1, ...] - grid[0, ...] <= finest)))
        return Peak(x, top, width), _grid(left, right), ops.ones_like(is_even), is_done

    middle, no = grid[RUNGS, ...], ops.zeros(ops.shape(grid)[1:], dtype="bool")
    start = Peak(ops.floor(middle) if whole else middle, ops.full_like(middle, -ops.inf), ops.zeros_like(middle))
    return repeat_until(lambda state: state[3], close_in, (start, grid, no, no), 4 * limits.bits)[0]


def mode(distribution: "Distribution") -> Array:
    """The point of highest density or mass, and of several the first."""
    low, high = ends(distribution)
    x, spacing, curvature = _summit(distribution, low, high)
    if scalar_support(distribution).is_discrete:
        return x
    is_low, is_high = x <= low, x >= high
    inner = ops.stop_gradient(ops.where(is_low | is_high, scalar_support(distribution).inner_point(x), x))
    moving = implicit(inner, lambda x: _rise(distribution, x, spacing), curvature)
    return ops.where(is_low, low, ops.where(is_high, high, moving))


def _rise(distribution: "Distribution", x: Array, spacing: Array) -> Array:
    """The slope of the log density times `spacing`, by differences."""
    heights = distribution.log_prob(x + spacing * leading(list(_STENCIL), x))
    return ops.sum(heights * leading(list(_STENCIL.values()), x), 0)


@search
def _summit(distribution: "Distribution", low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The mode, a spacing for `_rise`, and the slope of `_rise` there."""
    whole, marks = scalar_support(distribution).is_discrete, landmarks(distribution, low, high)
    x, top, width = climb(distribution.log_prob, first_grid(low, high, marks), whole=whole, exactly=True)
    if whole:
        return ops.where(top > -ops.inf, x, ops.nan), width, width
    # Heights alone fix only half the digits of a smooth peak, and a step of Newton's finds the rest.
    steps = ops.minimum(width, ops.minimum(x - low, high - x)) * leading([4.0**-k for k in range(RUNGS // 2)], x)
    is_gentle = ops.min(distribution.log_prob(ops.stack([x - steps, x + steps])), 0) > top - 1  # on the steep side too
    spacing = ops.max(ops.where(is_gentle, steps, steps[-1, ...]), 0) * ops.finfo(x).eps ** (1 / 7) / 2
    rises = _rise(distribution, x + spacing * leading([0, -0.5, -0.25, 0.25, 0.5], x), spacing)
    curvature = (8 * (rises[3, ...] - rises[2, ...]) - (rises[4, ...] - rises[1, ...])) / (3 * spacing)
    candidates = ops.stack([low, high, x - rises[0, ...] / curvature])
    # The step is refused at a kink, where it loses far more height than a formula's rounding can.
    allowance = _noise(top) * leading([2, 2, ops.finfo(x).eps ** -0.2], x)
    is_as_high = distribution.log_prob(candidates) >= ops.where(top < ops.inf, top - allowance, top)
    for index in (2, 1, 0):
        x = ops.where(is_as_high[index, ...] & ops.isfinite(candidates[index, ...]), candidates[index, ...], x)
    return ops.where(top > -ops.inf, x, ops.nan), spacing, curvature
