"""Families of real scalars."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from probabstract import distributions as pd
from probabstract.parameters import constraints
from probabstract_conformance import images
from probabstract_conformance.builders import family
from probabstract_conformance.rows import Row

INF = np.inf
PLACES = {"loc": [0.0, -1.5, 4.0], "scale": [1.0, 0.3, 2.5]}
NEAR_PLACES = {"loc": [0.0, -0.5, 0.7], "scale": [1.0, 0.8, 2.5]}
REALS, POSITIVES, SHARES = [-3.0, -1.2, 0.4, 2.0], [-1.0, 0.01, 0.4, 2.0], [-0.5, 0.03, 0.4, 0.9, 1.5]


def at_loc(loc: Any, **_: Any) -> Any:
    return loc


def location_scale(build: Any, oracle: Any, places: Any = PLACES, **options: Any) -> list[Row]:
    return family(build, places, oracle, **{"at": REALS, "mode": at_loc, **options})


def _root(function: Callable[..., float], low: float, high: float) -> Callable[..., Any]:
    """The x between the bounds at which `function(x, **parameters)` is 0."""

    def one(**given: float) -> float:
        return optimize.brentq(lambda x: function(x, **given), low, high, xtol=1e-15)

    return np.vectorize(one)


def _johnson_mode(skewness: Any, tailweight: Any, loc: Any, scale: Any) -> Any:
    find = _root(lambda u, s, t: t * (s + t * u) + np.tanh(u), -9, 9)
    return loc + scale * np.sinh(find(s=skewness, t=tailweight))


ROWS = [
    *location_scale(pd.Normal, stats.norm, quick=True),
    *location_scale(pd.Laplace, stats.laplace),
    *location_scale(pd.Cauchy, stats.cauchy),
    *location_scale(pd.Logistic, stats.logistic),
    *location_scale(pd.SoftLaplace, stats.hypsecant, NEAR_PLACES),
    *location_scale(pd.Gumbel, stats.gumbel_r, NEAR_PLACES),
    *location_scale(pd.Moyal, stats.moyal, NEAR_PLACES),
    *location_scale(pd.HalfCauchy, stats.halfcauchy),
    *location_scale(pd.Levy, stats.levy, mode=lambda loc, scale: loc + scale / 3),
    *location_scale(
        pd.AsymmetricLaplace,
        lambda loc, scale, asymmetry: stats.laplace_asymmetric(asymmetry, loc, scale),
        {**NEAR_PLACES, "asymmetry": [1.0, 0.6, 3.0]},
    ),
    *location_scale(pd.TwoPieceNormal, images.two_piece_normal, {**NEAR_PLACES, "skewness": [0.7, 1.0, 3.0]}),
    *location_scale(
        pd.SinhArcsinh,
        images.sinh_arcsinh,
        {"loc": [0.0, 0.7], "scale": [1.0, 2.5], "skewness": [0.3, -0.5], "tailweight": [1.5, 0.8]},
        mode=None,
    ),
    *location_scale(
        pd.JohnsonSU,
        images.johnson,
        {"skewness": [0.5, -1.0], "tailweight": [1.0, 2.5], "loc": [0.0, 0.7], "scale": [1.0, 2.5]},
        mode=_johnson_mode,
    ),
    *location_scale(
        pd.ExponentiallyModifiedGaussian,
        images.modified_gaussian,
        {"loc": [0.0, 0.7], "scale": [1.0, 2.5], "rate": [0.2, 1.5]},
        mode=_root(
            lambda x, loc, scale, rate: (
                stats.norm.logpdf(t := (x - loc) / scale - rate * scale) - special.log_ndtr(t) - np.log(rate * scale)
            ),
            -9,
            9,
        ),
    ),
    *location_scale(
        pd.GeneralizedExtremeValue,
        lambda loc, scale, concentration: stats.genextreme(-concentration, loc, scale),
        {**NEAR_PLACES, "concentration": [0.3, -0.4, 0.0]},
        mode=lambda loc, scale, concentration: loc - scale * special.boxcox(1 + concentration, -concentration),
    ),
    *location_scale(
        pd.GeneralizedPareto,
        lambda loc, scale, concentration: stats.genpareto(concentration, loc, scale),
        {**NEAR_PLACES, "concentration": [0.3, -0.4, 0.0]},
    ),
    *family(
        pd.Exponential,
        {"rate": [1.0, 0.3, 2.5]},
        lambda rate: stats.expon(0, 1 / rate),
        at=POSITIVES,
        mode=lambda rate: 0 * rate,
    ),
    *family(pd.HalfNormal, {"scale": [1.0, 0.6, 2.5]}, stats.halfnorm, at=POSITIVES, mode=lambda scale: 0 * scale),
    *family(
        pd.Uniform,
        {"low": [0.0, -1.5, 0.25], "high": [1.0, 0.3, 2.5]},
        lambda low, high: stats.uniform(low, high - low),
        at=REALS,
    ),
    *family(
        pd.LogUniform,
        {"low": [0.001, 0.25], "high": [1.0, 1.5]},
        lambda low, high: stats.loguniform(low, high),
        at=POSITIVES,
        mode=lambda low, high: low,
    ),
    *family(
        pd.Triangular,
        {"low": [0.0, -1.5, 0.25], "high": [1.0, 0.5, 2.5], "peak": [0.5, -0.9, 0.3]},
        lambda low, high, peak: stats.triang((peak - low) / (high - low), low, high - low),
        at=REALS,
        mode=lambda low, high, peak: peak,
    ),
    *family(
        pd.LogNormal,
        NEAR_PLACES,
        lambda loc, scale: stats.lognorm(scale, 0, np.exp(loc)),
        at=POSITIVES,
        mode=lambda loc, scale: np.exp(loc - scale**2),
    ),
    *family(
        pd.LogLogistic,
        {"loc": [0.0, 0.7], "scale": [0.4, 0.25]},
        lambda loc, scale: stats.fisk(1 / scale, 0, np.exp(loc)),
        at=POSITIVES,
        mode=lambda loc, scale: np.exp(loc) * ((1 - scale) / (1 + scale)) ** scale,
    ),
    *family(
        pd.Pareto,
        {"concentration": [3.0, 0.7, 6.5], "scale": [1.0, 0.3, 0.005]},
        lambda concentration, scale: stats.pareto(concentration, 0, scale),
        at=POSITIVES,
        mode=lambda concentration, scale: scale,
    ),
    *family(
        pd.Weibull,
        {"concentration": [2.0, 0.7, 6.5], "scale": [1.0, 0.3, 2.5]},
        lambda concentration, scale: stats.weibull_min(concentration, 0, scale),
        at=POSITIVES,
        mode=lambda concentration, scale: scale * np.maximum(1 - 1 / concentration, 0) ** (1 / concentration),
    ),
    *family(
        pd.Gompertz,
        {"concentration": [0.2, 3.0], "rate": [1.0, 0.3]},
        images.gompertz,
        at=POSITIVES,
        mode=lambda concentration, rate: np.maximum(-np.log(concentration) / rate, 0),
    ),
    *family(
        pd.InverseGaussian,
        {"loc": [1.0, 0.3, 2.5], "concentration": [0.5, 0.01, 3.0]},
        lambda loc, concentration: stats.invgauss(loc / concentration, 0, concentration),
        at=[-1.0, 0.1, 0.4, 2.0],
        mode=lambda loc, concentration: loc * (np.hypot(1, 1.5 * loc / concentration) - 1.5 * loc / concentration),
    ),
    *family(
        pd.Kumaraswamy,
        {"concentration1": [2.7, 1.5], "concentration0": [5.0, 2.0]},
        images.kumaraswamy,
        at=SHARES,
        mode=lambda concentration1, concentration0: (
            ((concentration1 - 1) / (concentration1 * concentration0 - 1)) ** (1 / concentration1)
        ),
    ),
    *family(
        pd.LogitNormal,
        {"loc": [0.3, -1.0], "scale": [0.8, 1.5]},
        lambda loc, scale: images.squashed(stats.norm, loc, scale),
        at=SHARES,
        mode=_root(lambda x, loc, scale: special.logit(x) - loc - scale**2 * (2 * x - 1), 1e-9, 1 - 1e-9),
    ),
    *family(
        pd.RelaxedBernoulli,
        {"temperature": [2.0, 1.3], "logits": [0.5, -1.0]},
        lambda temperature, logits: images.squashed(stats.logistic, logits / temperature, 1 / temperature),
        at=SHARES,
    ),
    *family(
        pd.ContinuousBernoulli,
        {"probs": [0.48, 0.3, 0.95]},
        images.continuous_bernoulli,
        at=SHARES,
    ),
    Row(
        "ImproperUniform.log_prob",
        lambda x: pd.ImproperUniform(constraints.positive, (3,), (2,)).log_prob(x),
        {"x": [[[0.5, 2.0]], [[-1.0, 2.0]]]},
        lambda x: np.where((x > 0).all(-1), np.zeros(3), -INF),
    ),
]
