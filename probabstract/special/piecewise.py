"""A costly smooth function as a polynomial on each of many short pieces, fitted at its first use."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.runtime.placement import host
from probabstract.special.series import by_precision, polynomial
from probabstract.special.vectorised import is_long_in_cpu_code

PIECES, NODES = 64, 128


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


@lru_cache(maxsize=256)
def _chebyshev_series(function: Callable[..., Array], options: tuple[Any, ...], eps: float) -> list[float]:
    odd = 2 * np.arange(NODES) + 1
    values = host("float64").run(function, np.cos(np.pi * odd / (4 * NODES)) ** 2, *options)
    waves = np.cos(np.pi / (2 * NODES) * (np.arange(1, NODES // 2)[:, None] * odd % (4 * NODES)))
    series = np.array([values.mean(), *waves @ (values - values.mean()) * (2 / NODES)])
    return series[: np.flatnonzero(abs(series) > eps / 2 * abs(series).max())[-1] + 1].tolist()


def interpolated(function: Callable[..., Array], u: Array, *options: Any) -> Array:
    """`piecewise` for a function that is analytic within half the range.

    A compiler takes look-ups one at a time, so long arrays go through one Chebyshev series, by Clenshaw's recurrence.
    """
    if not is_long_in_cpu_code(u):
        return piecewise(function, u, *options)
    first, *rest = _chebyshev_series(function, options, ops.finfo(u).eps)
    t, latest, earlier = 4 * u - 2, 0.0, 0.0
    for coefficient in reversed(rest):
        latest, earlier = t * latest + (coefficient - earlier), latest
    return 0.5 * t * latest + (first - earlier)
