"""Families of vectors: Gaussians and their relatives, and those on the simplex."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, special, stats

from probabstract import distributions, ops
from probabstract.ops import Array
from probabstract_conformance.multivariate_builder import multivariate_family
from probabstract_conformance.rows import Row

ALL = ("mean", "variance", "covariance", "mode", "entropy")
SPREADS = ("variance", "covariance")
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
        brief=statistics == SPREADS,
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


def low_rank(diagonal: Any, factors: Any, weights: Any = 1.0) -> Any:
    return np.diag(diagonal) + (factors * weights) @ factors.T


def student_t(df: Any, loc: Any, scale_tril: Any) -> dict[str, Any]:
    shape = scale_tril @ scale_tril.T
    frozen = stats.multivariate_t(loc, shape, df)
    covariance = shape * df / (df - 2) if df > 2 else np.where(np.eye(3), np.inf, np.nan)
    return {
        **gaussian(loc, shape),
        "log_prob": frozen.logpdf,
        "variance": np.diag(covariance),
        "covariance": covariance,
        "entropy": frozen.entropy(),
        "projection": stats.t(df, DIRECTION @ loc, np.sqrt(DIRECTION @ shape @ DIRECTION)),
    }


def zero_sum(scale: Any) -> dict[str, Any]:
    covariance = scale**2 * (np.eye(3) - 1 / 3)
    frozen = stats.multivariate_normal(np.zeros(3), covariance, allow_singular=True)
    return {
        "log_prob": frozen.logpdf,
        "variance": np.diag(covariance),
        "covariance": covariance,
        "entropy": frozen.entropy(),
        "projection": stats.norm(0, np.sqrt(DIRECTION @ covariance @ DIRECTION)),
    }


def concrete(temperature: Any, logits: Any) -> dict[str, Any]:
    """Maddison et al. (2017), equation 10. The log ratio of two entries is logistic."""
    weights = np.exp(logits)

    def log_prob(x: Any) -> Any:
        return np.log(2 * temperature**2 * np.prod(weights * x ** (-temperature - 1) / (weights @ x**-temperature)))

    return {"log_prob": log_prob, "projection": stats.logistic((logits[0] - logits[1]) / temperature, 1 / temperature)}


def exp_concrete(temperature: Any, logits: Any) -> dict[str, Any]:
    plain = concrete(temperature, logits)
    return {
        **plain,
        "log_prob": lambda y: plain["log_prob"](np.exp(y)) + y.sum(),
        "mode": special.log_softmax(logits / temperature),
        "entropy": 4.5 - np.log(2 * temperature**2),  # 3·(1 + ½) for three categories
    }


def logistic_normal(loc: Any, scale: Any) -> dict[str, Any]:
    def log_prob(x: Any) -> Any:
        y = np.log([2 * x[0] / (x[1] + x[2]), x[1] / x[2]])
        return stats.norm(loc, scale).logpdf(y).sum() - np.log(x).sum()

    return {"log_prob": log_prob, "projection": stats.norm(loc[0] - np.log(2), scale[0])}


FACTORS = TRIL[..., :2]
RELAXED = {"temperature": [0.5, 2.0], "logits": LOC}

ROWS = [
    *gaussian_family(distributions.MultivariateNormalTriL, {"scale_tril": TRIL}, lambda m: m @ m.T, ALL),
    *gaussian_family(distributions.MultivariateNormal, {"scale_tril": TRIL}, lambda m: m @ m.T, ())[2:],
    *gaussian_family(distributions.MultivariateNormalDiag, {"scale_diag": SCALES}, lambda s: np.diag(s**2), SPREADS),
    *gaussian_family(
        distributions.MultivariateNormalFullCovariance,
        {"covariance_matrix": TRIL @ TRIL.mT},
        lambda m: (m + m.T) / 2,
        SPREADS,
    ),
    *multivariate_family(
        distributions.Dirichlet,
        {"concentration": [[2.0, 3.5, 40.0], [0.25, 1.5, 0.75]]},
        dirichlet,
        at=[*SHARES, [-0.25, 0.5, 0.75]],
        statistics=ALL,
        project=lambda x: ops.vecdot(x, [1, 0, 0]),
    ),
    *gaussian_family(
        distributions.MultivariateNormalDiagPlusLowRankCovariance,
        {"cov_diag_factor": SCALES, "cov_perturb_factor": FACTORS},
        low_rank,
        SPREADS,
    ),
    *gaussian_family(
        distributions.MultivariateNormalDiagPlusLowRank,
        {"scale_diag": SCALES, "scale_perturb_factor": FACTORS, "scale_perturb_diag": [[0.5, 1.0], [0.25, 2.0]]},
        lambda *pieces: np.linalg.matrix_power(low_rank(*pieces), 2),
        SPREADS,
    ),
    *gaussian_family(
        distributions.CirculantNormal,
        {"covariance_rfft": [[4.0, 0.5], [1.0, 3.0]]},
        lambda half: linalg.circulant(np.fft.irfft(half, 3)),
        SPREADS,
    ),
    *multivariate_family(
        partial(distributions.GaussianRandomWalk, num_steps=3),
        {"scale": [0.75, 2.0]},
        lambda scale: gaussian(np.zeros(3), scale**2 * np.minimum.outer([1, 2, 3], [1, 2, 3])),
        at=VECTORS,
        statistics=SPREADS,
        project=along_direction,
        brief=True,
    ),
    *multivariate_family(
        partial(distributions.ZeroSumNormal, event_shape=(3,)),
        {"scale": [0.75, 2.0]},
        zero_sum,
        at=[[0.5, -2.0, 1.5], [1.0, 1.0, 1.0]],
        statistics=["variance", "covariance", "entropy"],
        project=along_direction,
    ),
    *multivariate_family(
        distributions.MultivariateStudentT,
        {"df": [5.0, 1.5], "loc": LOC, "scale_tril": TRIL},
        student_t,
        at=[*VECTORS, [1e25, 0.0, -1e24]],
        statistics=ALL,
        project=along_direction,
        brief=True,
    ),
    *multivariate_family(
        distributions.RelaxedOneHotCategorical,
        RELAXED,
        concrete,
        at=SHARES,
        statistics=(),
        project=lambda x: ops.vecdot(ops.log(x), [1, -1, 0]),
        brief=True,
    ),
    *multivariate_family(
        distributions.ExpRelaxedOneHotCategorical,
        RELAXED,
        exp_concrete,
        at=np.log(SHARES),
        statistics=["mode", "entropy"],
        project=lambda y: ops.vecdot(y, [1, -1, 0]),
    ),
    *multivariate_family(
        distributions.LogisticNormal,
        {"loc": np.array(LOC)[:, :2], "scale": np.array(SCALES)[:, :2]},
        logistic_normal,
        at=SHARES,
        statistics=(),
        project=lambda x: ops.log(ops.divide(ops.vecdot(x, [1, 0, 0]), ops.vecdot(x, [0, 1, 1]))),
        brief=True,
    ),
]
