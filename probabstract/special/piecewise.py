"""A costly smooth function as a polynomial on each of many short pieces, fitted at its first use."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.runtime.placement import host
from probabstract.special.series import by_precision, polynomial

PIECES = 64


@lru_cache(maxsize=256)
def _coefficients(function: Callable[..., Array], options: tuple[Any, ...], count: int) -> np.ndarray:
    """For each power of the distance from a piece's middle, its coefficient on each piece."""
    nodes = np.polynomial.chebyshev.chebpts1(count) / 2
    values = host("float64").run(function, (np.arange(PIECES) + 0.5 + nodes[:, None]) / PIECES, *options)
    return np.linalg.solve(np.vander(nodes, increasing=True), values)


def piecewise(function: Callable[..., Array], u: Array, *options: Any) -> Array:
    """`function(u, *options)` for 0 ≤ u ≤ 1. It must be analytic within a tenth of that range, or as good as flat."""
    table, position = _coefficients(function, options, by_precision(u, 6, 11)), PIECES * u
    fixed = ops.stop_gradient(position)
    piece = ops.where(fixed < PIECES, ops.where(fixed > 0, ops.floor(fixed), 0), PIECES - 1)
    rows = ops.take(ops.asarray(table, dtype=float), ops.astype(piece, "int32"), 1)
    return polynomial(ops.unstack(rows), position - piece - 0.5)
