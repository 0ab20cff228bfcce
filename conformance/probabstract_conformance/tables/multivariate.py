"""Families of vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from probabstract import distributions, ops
from probabstract.ops import Array
from probabstract_conformance.multivariate_builder import multivariate_family
from probabstract_conformance.rows import Row

ALL = ("mean", "variance", "covariance", "mode", "entropy")
LOC = [[0.5, -1.0, 2.0], [3.0, 0.25, -0.5]]
SCALES = [[1.0, 0.5, 2.0], [0.75, 1.5, 1.25]]
TRIL = np.array([[[1, 0, 0], [0.5, 0.75, 0], [-1, 0.25, 2]], [[2, 0, 0], [-1.5, 1, 0], [0.5, 0.5, 1.25]]])
VECTORS = [[0.25, -1.5, 1.0], [4.0, 2.0, -3.0]]
SHARES = [[0.25, 0.125, 0.625], [0.875, 0.0625, 0.0625]]
DIRECTION = np.array([1.0, -2.0, 0.5])


def along_direction(x: Array) -> Array:
    return ops.vecdot(x, DIRECTION)


def gaussian(mean: Any, covariance: Any) -> dict[str, Any]:
    frozen = stats.multivariate_normal(mean, covariance)
    return {
        "log_prob": frozen.logpdf,
        "mean": mean,
        "mode": mean,
        "variance": np.diag(covariance),
        "covariance": covariance,
        "entropy": frozen.entropy(),
        "projection": stats.norm(DIRECTION @ mean, np.sqrt(DIRECTION @ covariance @ DIRECTION)),
    }


def gaussian_family(
    build: Any, scales: dict[str, Any], covariance: Callable[..., Any], statistics: tuple[str, ...]
) -> list[Row]:
    return multivariate_family(
        build,
        {"loc": LOC, **scales},
        lambda loc, **given: gaussian(loc, covariance(*given.values())),
        at=VECTORS,
        statistics=statistics,
        project=along_direction,
    )


def dirichlet(concentration: Any) -> dict[str, Any]:
    frozen, powers = stats.dirichlet(concentration), concentration - 1
    return {
        "log_prob": lambda x: frozen.logpdf(x) if x.min() >= 0 else -np.inf,
        "mean": frozen.mean(),
        "variance": frozen.var(),
        "covariance": frozen.cov(),
        "mode": powers / powers.sum() if powers.min() > 0 else powers * np.nan,
        "entropy": frozen.entropy(),
        "projection": stats.beta(concentration[0], concentration[1:].sum()),
    }


ROWS = [
    *gaussian_family(distributions.MultivariateNormalTriL, {"scale_tril": TRIL}, lambda m: m @ m.T, ALL),
    *gaussian_family(distributions.MultivariateNormal, {"scale_tril": TRIL}, lambda m: m @ m.T, ())[2:],
    *gaussian_family(distributions.MultivariateNormalDiag, {"scale_diag": SCALES}, lambda s: np.diag(s**2), ALL[1:3]),
    *gaussian_family(
        distributions.MultivariateNormalFullCovariance,
        {"covariance_matrix": TRIL @ TRIL.mT},
        lambda m: (m + m.T) / 2,
        ALL[1:3],
    ),
    *multivariate_family(
        distributions.Dirichlet,
        {"concentration": [[2.0, 3.5, 40.0], [0.25, 1.5, 0.75]]},
        dirichlet,
        at=[*SHARES, [-0.25, 0.5, 0.75]],
        statistics=ALL,
        project=lambda x: x[..., 0],
    ),
]
