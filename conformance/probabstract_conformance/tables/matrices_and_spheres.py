"""Families of matrices and of unit vectors."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import integrate, optimize, special, stats

from probabstract import distributions, ops
from probabstract_conformance.multivariate_builder import multivariate_family
from probabstract_conformance.rows import Draws, Row

TRIL = np.array([[[1, 0], [0.5, 0.75]], [[2, 0], [-1.5, 1]]])
COVARIANCES = [[[2.0, 0.5], [0.5, 1.0]], [[9.0, -4.0], [-4.0, 3.0]], [[1.0, 2.0], [2.0, 1.0]]]
CORRELATION_FACTOR = np.array([[1, 0, 0], [0.6, 0.8, 0], [2 / 7, -3 / 7, 6 / 7]])
AXES = np.array([[2 / 7, -3 / 7, 6 / 7], [-0.6, 0.0, 0.8]])
DIRECTIONS = [[0.0, 0.0, 1.0], [0.6, -0.8, 0.0]]


def matrix_normal(loc: Any, scale_row: Any, scale_column: Any) -> dict[str, Any]:
    rows, columns = scale_row @ scale_row.T, scale_column @ scale_column.T
    frozen, covariance = stats.matrix_normal(loc, rows, columns), np.kron(rows, columns)
    return {
        "log_prob": frozen.logpdf,
        "variance": np.diag(covariance).reshape(loc.shape),
        "covariance": covariance.reshape(loc.shape * 2),
        "entropy": frozen.entropy(),
        "projection": stats.norm(loc.sum(), np.sqrt(covariance.sum())),
    }


def of_covariances(frozen: Any, projection: Any) -> dict[str, Any]:
    return {
        "log_prob": lambda x: frozen.logpdf(x) if np.linalg.det(x) > 0 else -np.inf,
        "mean": frozen.mean(),
        "variance": frozen.var(),
        "mode": frozen.mode(),
        "entropy": frozen.entropy(),
        "projection": projection,
    }


def wishart(df: Any, scale_tril: Any) -> dict[str, Any]:
    scale = scale_tril @ scale_tril.T
    return of_covariances(stats.wishart(df, scale), stats.chi2(df, scale=scale.sum()))


def inverse_wishart(concentration: Any, scale_matrix: Any) -> dict[str, Any]:
    scale = (scale_matrix + scale_matrix.T) / 2
    known = of_covariances(
        stats.invwishart(concentration, scale), stats.invgamma((concentration - 1) / 2, scale=scale.sum() / 2)
    )
    # Inversion has the Jacobian det(X)^−(d + 1), and E log det X is a sum of digammas.
    inverse = stats.wishart(concentration, np.linalg.inv(scale))
    log_det = np.linalg.slogdet(scale / 2)[1] - special.digamma((concentration - np.arange(2)) / 2).sum()
    return {**known, "entropy": inverse.entropy() + 3 * log_det}


def lkj(concentration: Any) -> dict[str, Any]:
    """Lewandowski, Kurowicka and Joe (2009), equation 16, in three dimensions."""

    def log_normalizer(eta: Any) -> Any:
        return sum((2 * eta - 2 + k) * k * np.log(2) + k * special.betaln(*[eta + (k - 1) / 2] * 2) for k in (1, 2))

    def slope(eta: Any) -> Any:
        halves = {k: eta + (k - 1) / 2 for k in (1, 2)}
        return sum(2 * k * (np.log(2) + special.digamma(a) - special.digamma(2 * a)) for k, a in halves.items())

    correlation = stats.beta(concentration + 0.5, concentration + 0.5, loc=-1, scale=2)
    return {
        "log_prob": lambda x: (concentration - 1) * np.linalg.slogdet(x)[1] - log_normalizer(concentration),
        "variance": correlation.var() * (1 - np.eye(3)),
        "entropy": log_normalizer(concentration) - (concentration - 1) * slope(concentration),
        "projection": correlation,
    }


def cholesky_lkj(concentration: Any) -> dict[str, Any]:
    """The Jacobian of LLᵀ is L₁₁ in three dimensions."""
    plain, squares = lkj(concentration), [(concentration + 0.5, 0.5), (concentration, 1.0)]
    means = [1.0, *[special.beta(a + 0.5, b) / special.beta(a, b) for a, b in squares]]
    spreads = [0.0, *[a / (a + b) - mean**2 for (a, b), mean in zip(squares, means[1:], strict=True)]]
    return {
        **plain,
        "log_prob": lambda x: plain["log_prob"](x @ x.T) + np.log(x[1, 1]),
        "mean": np.diag(means),
        "variance": np.tril(plain["variance"]) + np.diag(spreads),
        "entropy": plain["entropy"] - (special.digamma(concentration + 0.5) - special.digamma(concentration + 1)) / 2,
    }


def axial(kernel: Any, mean_direction: Any, concentration: Any) -> dict[str, Any]:
    """In three dimensions, where t = μ·x is uniform on [−1, 1] under the uniform distribution."""
    axis = mean_direction / np.linalg.norm(mean_direction)

    def integral(function: Any, end: float = 1.0) -> float:
        return integrate.quad(lambda t: function(t) * kernel(concentration, t), -1, end, epsabs=0, epsrel=1e-13)[0]

    total = integral(np.ones_like)
    mean, square = integral(lambda t: t) / total, integral(np.square) / total
    covariance = (square - mean**2) * np.outer(axis, axis) + (1 - square) / 2 * (np.eye(3) - np.outer(axis, axis))

    def quantile(level: float) -> float:
        return optimize.brentq(lambda t: integral(np.ones_like, t) / total - level, -1, 1)

    return {
        "log_prob": lambda x: np.log(kernel(concentration, axis @ x / np.linalg.norm(x)) / (2 * np.pi * total)),
        "mean": mean * axis,
        "variance": np.diag(covariance),
        "covariance": covariance,
        "mode": axis,
        "entropy": np.log(2 * np.pi * total) - integral(lambda t: np.log(kernel(concentration, t))) / total,
        "projection": SimpleNamespace(ppf=np.vectorize(quantile)),
    }


def axial_family(build: Any, kernel: Any) -> list[Row]:
    return multivariate_family(
        build,
        {"mean_direction": AXES, "concentration": [0.75, 30.0]},
        partial(axial, kernel),
        at=DIRECTIONS,
        statistics=["mean", "covariance", "entropy"],
        project=lambda x: ops.vecdot(x, AXES),
        brief=build is distributions.PowerSpherical,
    )


ROWS = [
    *multivariate_family(
        distributions.MatrixNormal,
        {"loc": COVARIANCES[:2], "scale_row": TRIL, "scale_column": TRIL[::-1]},
        matrix_normal,
        at=[[[0.5, -1.0], [2.0, 3.0]]],
        statistics=["variance", "covariance", "entropy"],
        project=lambda x: ops.sum(x, (-2, -1)),
        brief=True,
    ),
    *multivariate_family(
        distributions.WishartTriL,
        {"df": [3.5, 40.0], "scale_tril": TRIL},
        wishart,
        at=COVARIANCES,
        statistics=["mean", "variance", "mode", "entropy"],
        project=lambda x: ops.sum(x, (-2, -1)),
        brief=True,
    ),
    *multivariate_family(
        distributions.InverseWishart,
        {"concentration": [6.5, 40.0], "scale_matrix": TRIL @ TRIL.mT},
        inverse_wishart,
        at=COVARIANCES,
        statistics=["mean", "variance", "mode", "entropy"],
        project=lambda x: ops.sum(x, (-2, -1)),
        brief=True,
    ),
    *multivariate_family(
        partial(distributions.LKJ, 3),
        {"concentration": [0.75, 25.0]},
        lkj,
        at=[np.eye(3), CORRELATION_FACTOR @ CORRELATION_FACTOR.T],
        statistics=["variance", "entropy"],
        project=lambda x: ops.vecdot(ops.vecdot(x, [1, 0, 0]), [0, 0, 1]),
        brief=True,
    ),
    *multivariate_family(
        partial(distributions.CholeskyLKJ, 3),
        {"concentration": [0.75, 25.0]},
        cholesky_lkj,
        at=[np.eye(3), CORRELATION_FACTOR],
        statistics=["mean", "variance", "entropy"],
        project=lambda x: ops.vecdot(ops.vecdot(x, [1, 0, 0]), [0, 0, 1]),
        brief=True,
    ),
    *axial_family(distributions.VonMisesFisher, lambda kappa, t: np.exp(kappa * (t - 1))),
    *axial_family(distributions.PowerSpherical, lambda kappa, t: ((1 + t) / 2) ** kappa),
    Row(
        "SphericalUniform.log_prob",
        lambda x: distributions.SphericalUniform(3).log_prob(x),
        {"x": [*DIRECTIONS, [1.0, 1.0, 0.0]]},
        lambda x: [-np.log(4 * np.pi), -np.log(4 * np.pi), -np.inf],
    ),
    Draws(
        "SphericalUniform.sample",
        lambda key, count, like: ops.vecdot(distributions.SphericalUniform(3).sample(count, key, like=like), AXES[0]),
        {"like": 1.0},
        lambda like: {"edges": [-0.9, 0.0, 0.5], "cdf": [0.05, 0.5, 0.75]},
    ),
]
