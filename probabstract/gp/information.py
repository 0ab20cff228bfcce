"""A cheap lower bound on the curvature of a Gaussian process's likelihood.

Dropping observations, or adding noise to them, can only lower their Fisher information.
"""

import numpy as np

from probabstract import ops
from probabstract.gp.prior import GaussianProcess
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.placement import host

FEWEST, MOST, SHARE = 64, 400, 1 / 5
"""How many of the observations are kept."""
BLUR = 1e-4
"""The noise, as a share of the variance. Without it, rounding in a singular matrix would pass for information."""


def sample_of(process: GaussianProcess, missing: np.ndarray | None) -> np.ndarray | None:
    """The rows to keep, if there is one plain set of points, so large that this saves time."""
    if process.batch_shape or process._points().ndim != 2 or (missing is not None and missing.ndim != 1):
        return None
    present = np.arange(process._count()) if missing is None else np.flatnonzero(~missing)
    size = min(int(SHARE * len(present)), MOST)
    return np.random.default_rng(0).choice(present, size, replace=False) if size >= FEWEST else None


def information(rows: np.ndarray, process: GaussianProcess, *neighbours: GaussianProcess) -> np.ndarray:
    """The Fisher information of those rows, in coordinates that step from `process` to each of its neighbours."""
    mean, covariance = _moments(process, rows)
    blur = BLUR * covariance.diagonal() + (0.0 if process.jitter is None else to_numpy(process.jitter))
    factor = host().run(ops.cholesky_or_nan, covariance + np.diag(blur))

    def whitened(columns: np.ndarray) -> np.ndarray:
        return host().run(ops.solve_triangular, factor, columns)

    steps = [
        np.append(whitened((moved - mean)[:, None]), whitened(whitened(reshaped - covariance).T) / np.sqrt(2))
        for moved, reshaped in (_moments(one, rows) for one in neighbours)
    ]
    return np.einsum("ik,jk->ij", steps, steps)


def _moments(process: GaussianProcess, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    names = [name for name in ("index_points", "noise_variance_per_point") if process._has(name)]
    few = process.copy(**{name: to_numpy(getattr(process, name))[rows] for name in names})
    few = few.to(backend="numpy", dtype="float64")
    return host().run(few.mean), host().run(few.covariance)
