"""Families of real scalars, where their textbook formulas fail."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from probabstract import distributions as pd
from probabstract.ops import Array
from probabstract_conformance.rows import Row


def hard(name: str, method: str, x: Any, truth: Callable[..., Any], **parameters: Any) -> Row:
    """A method at points where its textbook form fails. `truth(mp, x, **parameters)` is that form, in mpmath."""

    def ours(x: Array, **given: Array) -> Array:
        return getattr(getattr(pd, name)(**given), method)(x)

    def theirs(**given: float) -> float:
        import mpmath

        with mpmath.workdps(400):
            return float(truth(mpmath, **{key: mpmath.mpf(value) for key, value in given.items()}))

    inputs = {key: np.asarray(value, float) for key, value in {"x": x, **parameters}.items()}
    return Row(f"{name}.{method} at extremes", ours, inputs, np.vectorize(theirs))


def _inverse_gaussian_log_survival(mp: Any, x: Any, loc: Any, concentration: Any) -> Any:
    root = mp.sqrt(concentration / x)
    return mp.log(mp.ncdf(root * (1 - x / loc)) - mp.exp(2 * concentration / loc) * mp.ncdf(-root * (1 + x / loc)))


ROWS = [
    hard(
        "Cauchy", "log_cdf", [-1e30, 1e16], lambda mp, x, loc, scale: mp.log(0.5 + mp.atan(x) / mp.pi), loc=0, scale=1
    ),
    hard("Cauchy", "log_prob", [-1e30, 1e16], lambda mp, x, loc, scale: -mp.log(mp.pi * (1 + x * x)), loc=0, scale=1),
    hard(
        "Cauchy",
        "quantile",
        [1e-30, 0.5, 0.5001, 1 - 1e-7],
        lambda mp, x, loc, scale: mp.tan(mp.pi * (x - 0.5)),
        loc=0,
        scale=1,
    ),
    hard(
        "Gumbel",
        "log_survival_function",
        [-4, 30, 800],
        lambda mp, x, loc, scale: mp.log(1 - mp.exp(-mp.exp(-x))),
        loc=0,
        scale=1,
    ),
    hard(
        "Weibull",
        "log_cdf",
        [1e-30, 2.9999, 3.0001],
        lambda mp, x, concentration, scale: mp.log(-mp.expm1(-((x / scale) ** concentration))),
        concentration=1e4,
        scale=3,
    ),
    hard(
        "Kumaraswamy",
        "quantile",
        [1e-30, 0.5],
        lambda mp, x, concentration1, concentration0: mp.sqrt(1 - (1 - x) ** (1 / concentration0)),
        concentration1=2,
        concentration0=1e8,
    ),
    hard(
        "InverseGaussian",
        "log_survival_function",
        [1e-5, 1, 1e5, 1e9],
        _inverse_gaussian_log_survival,
        loc=3,
        concentration=1e-4,
    ),
    Row(
        "Laplace.cdf at its centre",
        lambda loc: pd.Laplace(loc, 1.0).cdf(0.0),
        {"loc": 0.0},
        lambda loc: stats.laplace.cdf(0, loc),
        slopes={"loc": -0.5},
    ),
    Row(
        "GeneralizedPareto.log_prob at concentration 0",
        lambda concentration: pd.GeneralizedPareto(0.0, 1.0, concentration).log_prob(3.0),
        {"concentration": 0.0},
        lambda concentration: stats.genpareto.logpdf(3, concentration),
        slopes={"concentration": 3**2 / 2 - 3},
    ),
    Row(
        "Weibull.log_prob at 0",
        lambda concentration, scale: pd.Weibull(concentration, scale).log_prob(0.0),
        {"concentration": 1.0, "scale": 2.0},
        lambda concentration, scale: stats.expon.logpdf(0, 0, scale),
        slopes={"scale": -0.5},
    ),
]
