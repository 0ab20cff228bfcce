"""Integrals by a fixed number of nodes, which lie along a new first axis.

Unlike series and continued fractions, they cost the same at every parameter, need no loop, and can be differentiated.
"""

import math
from collections.abc import Callable
from functools import wraps
from itertools import pairwise
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.plugin.bytecode import constants
from probabstract.special.series import by_precision
from probabstract.special.vectorised import is_long_in_cpu_code

KNEE = 7.0
CHUNK = 4096
"""Eager backends take this many elements at a time, so that the values at all their nodes stay in the cache."""


def along_first_axis(values: Any, x: Array) -> Array:
    """Constants, shaped to broadcast against `x` with one more axis."""
    return ops.asarray(np.reshape(values, (-1,) + (1,) * x.ndim), dtype=float)


@constants
def legendre(count: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The Gauss–Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return tuple(((nodes + 1) / 2).tolist()), tuple((weights / 2).tolist())


def unit_integral(integrand: Callable[[Array], Array], count: int, x: Array) -> Array:
    """From 0 to 1 by a few nodes, of a function whose values have the shape of `x`."""
    if is_long_in_cpu_code(x):  # a compiler does badly with a short axis
        return sum(weight * integrand(node) for node, weight in zip(*legendre(count), strict=True))
    nodes, weights = [along_first_axis(values, x) for values in legendre(count)]
    return ops.sum(weights * integrand(nodes), 0)


def depth(x: Array) -> float:
    """How far the logarithm of an integrand must fall before the rest of it may be dropped."""
    return by_precision(x, 19.0, 37.0)


def reach(fall: Callable[[Array], tuple[Array, Array]], slope: Array, curvature: Array) -> Array:
    """About where a convex function, with this slope and curvature at 0, has risen by `depth`.

    `fall(s)` gives its value and slope. Its parabola gives a first answer, and power laws improve on that.
    """
    target = depth(slope)
    scale = slope + ops.sqrt(curvature)
    s = 2 * target / scale / (slope / scale + ops.sqrt((slope / scale) ** 2 + 2 * target * (curvature / scale / scale)))
    for _ in range(2):
        value, rate = fall(s)
        s = s * ops.exp(ops.log(target / value) * value / (s * rate))
    return ops.stop_gradient(s)


def stretched(length: Array, count: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, length], which crowd towards 0 when the length passes `KNEE`."""
    nodes, weights = (along_first_axis(values, length) for values in legendre(count))
    shrink = 1 / (1 + (length / KNEE) * (1 - nodes))
    return length * nodes * shrink, (length * (1 + length / KNEE)) * weights * (shrink * shrink)


def in_chunks(function: Callable[..., Array]) -> Callable[..., Array]:
    """An elementwise function of arrays of one shape, which may stack results, applied a piece at a time if eager."""

    @wraps(function)
    def call(*arguments: Array, **options: Any) -> Array:
        arrays = ops.broadcast_arrays(*arguments)
        if any(ops.peek(x) is None for x in arrays) or math.prod(shape := ops.shape(arrays[0])) <= CHUNK:
            return function(*arrays, **options)
        flat = [ops.reshape(x, (-1,)) for x in arrays]
        edges = [*range(0, math.prod(shape), CHUNK), None]
        whole = ops.concat([function(*[x[start:stop] for x in flat], **options) for start, stop in pairwise(edges)], -1)
        return ops.reshape(whole, (*ops.shape(whole)[:-1], *shape))

    return call
