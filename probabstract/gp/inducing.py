"""Processes that are summed up by their values u at a few inducing points."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.gp.gaussian import GaussianAtPoints
from probabstract.gp.inputs import as_points
from probabstract.ops import Array
from probabstract.runtime.arrays import to_numpy

POINTS_PER_CLUSTER = 200
"""k-means sees at most this many."""


def inducing_points(points: Array, count: int, seed: int = 0) -> np.ndarray:
    """`count` k-means centres of the points, or all the distinct points if there are no more than that."""
    from scipy.cluster.vq import kmeans2  # slow to import

    rng, x = np.random.default_rng(seed), as_points(to_numpy(points), 1)
    if x.ndim != 2 or count < 1:
        raise ValueError(f"inducing_points needs points of shape (n, d) and a positive count, got {x.shape}, {count}")
    distinct = np.unique(rng.permutation(x)[: POINTS_PER_CLUSTER * count], axis=0).astype(float)
    if len(distinct) > count:
        middle = distinct.mean(0)
        with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its start, which will do
            distinct = middle + kmeans2(distinct - middle, count, minit="++", rng=rng)[0]
    return distinct.astype(x.dtype if x.dtype.kind == "f" else float)


class Inducing(GaussianAtPoints):
    """A subclass declares `inducing_index_points`. A number there asks for that many centres of the index points."""

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        given = super()._bind(args, kwargs)
        if isinstance(count := given["inducing_index_points"], int):
            if given["index_points"] is None:
                raise ValueError(f"{type(self).__name__} needs index_points to choose inducing points among")
            given["inducing_index_points"] = inducing_points(given["index_points"], count)
        return given

    def _inducing_factor(self) -> Array:
        """L, with LLᵀ the prior covariance of u. White noise belongs to the observations, and not to u."""
        points = self._points("inducing_index_points")
        latent = self.kernel._table(points, points)
        return self._regular(latent, ops.zeros(1), ops.diagonal(latent)).factor()

    def _projection(self, factor: Array, points: Array) -> Array:
        """A, such that the function at the points has the mean Aᵀv given the whitened values v = L⁻¹u."""
        return ops.solve_triangular(factor, self.kernel._table(self._points("inducing_index_points"), points))
