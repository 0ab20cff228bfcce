"""Pairs of distributions, with their KL divergences by quadrature or summation over SciPy's densities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import integrate, linalg, special, stats

import probabstract as pa
from probabstract import distributions
from probabstract_conformance.rows import Row


@dataclass(frozen=True)
class Family:
    """How to build a member here and in SciPy, and the parameters that it takes as p and as q."""

    build: Callable[..., Any]
    frozen: Callable[..., Any]
    p: Mapping[str, Any]
    q: Mapping[str, Any]


def _of_log(frozen: Any) -> Any:
    """The distribution of log X."""
    return _density(lambda y: frozen.logpdf(np.exp(y)) + y, -40.0, 40.0)


def _density(logpdf: Callable[..., Any], low: float, high: float) -> Any:
    return SimpleNamespace(logpdf=logpdf, support=lambda: (low, high), median=lambda: (low + high) / 2)


def _masses(*probs: Any) -> Any:
    shares = np.hstack(probs) / np.hstack(probs).sum()
    return SimpleNamespace(logpmf=lambda k: np.log(np.append(shares, 0)[np.minimum(k, len(shares))]))


def _stopping(cutpoints: Any, loc: Any) -> Any:
    stops = np.append(special.expit(cutpoints - loc), 1)
    return _masses(stops * np.cumprod(np.append(1, 1 - stops[:-1])))


def _of_cosine(log_kernel: Callable[..., Any], mean_direction: Any = (0, 0, 1), concentration: Any = 0.0) -> Any:
    axis = mean_direction / np.linalg.norm(mean_direction)
    return SimpleNamespace(log_kernel=lambda x: log_kernel(concentration, x @ axis), axis=axis)


def _gaussian(mean: Any, covariance: Any) -> Any:
    return stats.multivariate_normal(np.ravel(mean), covariance)


def _family(name: str, frozen: Callable[..., Any], **both: tuple[Any, Any]) -> tuple[str, Family]:
    p, q = [{parameter: values[side] for parameter, values in both.items()} for side in (0, 1)]
    return name, Family(getattr(distributions, name), frozen, p, q)


PLACE: dict[str, Any] = {"loc": (0.5, -0.25), "scale": (0.75, 1.5)}
SHAPES: dict[str, Any] = {"concentration1": (2.5, 1.25), "concentration0": (1.5, 4.0)}
GAMMA: dict[str, Any] = {"concentration": (3.5, 2.25), "rate": (2.0, 0.75)}
INVERSE: dict[str, Any] = {"concentration": (3.5, 9.0), "scale": (2.0, 0.75)}
ORDINAL: dict[str, Any] = {"cutpoints": ([-1.0, 0.5], [-0.25, 2.0]), "loc": (0.25, 1.0)}
SPHERE: dict[str, Any] = {"mean_direction": ([0.6, 0.0, 0.8], [2 / 7, -3 / 7, 6 / 7]), "concentration": (6.0, 2.0)}
LOCS = ([0.5, -1.0, 2.0], [1.0, 0.25, 1.5])
SCALES = ([1.0, 0.5, 2.0], [0.75, 1.5, 1.25])
TRILS = np.array([[[1, 0, 0], [0.5, 0.75, 0], [-1, 0.25, 2]], [[2, 0, 0], [-1.5, 1, 0], [0.5, 0.5, 1.25]]])
LOGITS = ([0.5, -1.0, 2.0], [0.25, 1.0, -0.5])

FAMILIES = dict(
    [
        _family("Normal", stats.norm, **PLACE),
        _family("Laplace", stats.laplace, **PLACE),
        _family("Cauchy", stats.cauchy, **PLACE),
        _family("Gumbel", stats.gumbel_r, **PLACE),
        _family("Moyal", stats.moyal, **PLACE),
        _family("HalfNormal", lambda scale: stats.halfnorm(0, scale), scale=(0.75, 1.5)),
        _family("LogNormal", lambda loc, scale: stats.lognorm(scale, 0, np.exp(loc)), **PLACE),
        _family(
            "LogitNormal",
            lambda loc, scale: _density(
                lambda x: stats.norm.logpdf(special.logit(x), loc, scale) - np.log(x - x * x), 0, 1
            ),
            **PLACE,
        ),
        _family("Uniform", lambda low, high: stats.uniform(low, high - low), low=(0.375, -0.5), high=(0.875, 1.5)),
        _family("Exponential", lambda rate: stats.expon(0, 1 / rate), rate=(1.5, 0.5)),
        _family("Gamma", lambda concentration, rate: stats.gamma(concentration, 0, 1 / rate), **GAMMA),
        _family("ExpGamma", lambda concentration, rate: stats.loggamma(concentration, -np.log(rate)), **GAMMA),
        _family("InverseGamma", lambda concentration, scale: stats.invgamma(concentration, 0, scale), **INVERSE),
        _family(
            "ExpInverseGamma", lambda concentration, scale: _of_log(stats.invgamma(concentration, 0, scale)), **INVERSE
        ),
        _family("Chi", lambda df: stats.chi(df), df=(3.0, 7.5)),
        _family("Chi2", lambda df: stats.chi2(df), df=(3.0, 7.5)),
        _family("Beta", lambda concentration1, concentration0: stats.beta(concentration1, concentration0), **SHAPES),
        _family(
            "Kumaraswamy",
            lambda concentration1, concentration0: _density(
                lambda x, a=concentration1, b=concentration0: stats.beta.logpdf(x**a, 1, b) + np.log(a * x ** (a - 1)),
                0,
                1,
            ),
            **SHAPES,
        ),
        _family(
            "ContinuousBernoulli",
            lambda logits: _density(lambda x: logits * x + np.log(logits / np.expm1(logits)), 0, 1),
            logits=(1.5, -0.75),
        ),
        _family(
            "Pareto",
            lambda concentration, scale: stats.pareto(concentration, 0, scale),
            concentration=(4.5, 2.0),
            scale=(1.5, 0.25),
        ),
        _family(
            "Weibull",
            lambda concentration, scale: stats.weibull_min(concentration, 0, scale),
            concentration=(2.5, 1.25),
            scale=(1.5, 0.75),
        ),
        _family(
            "VonMises",
            lambda loc, concentration: _density(stats.vonmises(concentration, loc).logpdf, -np.pi, np.pi),
            loc=(0.5, -2.0),
            concentration=(3.0, 2.0),
        ),
        _family("Bernoulli", lambda probs: stats.bernoulli(probs), probs=(0.25, 0.625)),
        _family("ProbitBernoulli", lambda probits: stats.bernoulli(special.ndtr(probits)), probits=(0.5, -1.0)),
        _family("Binomial", lambda logits: stats.binom(9, special.expit(logits)), logits=(0.5, -1.0)),
        _family("Geometric", lambda probs: stats.geom(probs, -1), probs=(0.25, 0.625)),
        _family("Poisson", lambda rate: stats.poisson(rate), rate=(2.5, 7.0)),
        _family("Categorical", lambda logits: _masses(np.exp(logits)), logits=LOGITS),
        _family("OneHotCategorical", lambda probs: _masses(probs), probs=SCALES),
        _family(
            "OrderedLogistic",
            lambda cutpoints, loc: _masses(np.diff(special.expit(cutpoints - loc), prepend=0, append=1)),
            **ORDINAL,
        ),
        _family("StoppingRatioLogistic", _stopping, **ORDINAL),
        _family("Dirichlet", lambda concentration: stats.beta(*concentration), concentration=([2.5, 1.5], [3.0, 0.75])),
        _family("VonMisesFisher", partial(_of_cosine, np.multiply), **SPHERE),
        _family("PowerSpherical", partial(_of_cosine, special.xlog1py), **SPHERE),
        _family("SphericalUniform", partial(_of_cosine, np.multiply)),
        _family(
            "MultivariateNormalTriL",
            lambda loc, scale_tril: _gaussian(loc, scale_tril @ scale_tril.T),
            loc=LOCS,
            scale_tril=tuple(TRILS),
        ),
        _family(
            "MultivariateNormalDiag",
            lambda loc, scale_diag: _gaussian(loc, np.diag(scale_diag**2)),
            loc=LOCS,
            scale_diag=SCALES,
        ),
        _family(
            "MultivariateNormalDiagPlusLowRankCovariance",
            lambda loc, cov_diag_factor, cov_perturb_factor: _gaussian(
                loc, np.diag(cov_diag_factor) + cov_perturb_factor @ cov_perturb_factor.T
            ),
            loc=LOCS,
            cov_diag_factor=SCALES,
            cov_perturb_factor=(TRILS[0, :, :2], TRILS[1, :, :1]),
        ),
        _family(
            "CirculantNormal",
            lambda loc, covariance_rfft: _gaussian(loc, linalg.circulant(np.fft.irfft(covariance_rfft, 3))),
            loc=LOCS,
            covariance_rfft=([4.0, 0.5], [1.0, 3.0]),
        ),
        _family(
            "MatrixNormal",
            lambda loc, scale_row, scale_column: _gaussian(
                loc, np.kron(scale_row @ scale_row.T, scale_column @ scale_column.T)
            ),
            loc=tuple(TRILS[:, :, :2]),
            scale_row=tuple(TRILS),
            scale_column=tuple(TRILS[::-1, 1:, 1:]),
        ),
    ]
)
for _name, _first in [("Binomial", 9.0), ("SphericalUniform", 3)]:
    FAMILIES[_name] = replace(FAMILIES[_name], build=partial(FAMILIES[_name].build, _first))
FAMILIES["Independent"] = Family(
    lambda loc, scale: distributions.Independent(distributions.Normal(loc, scale), 1),
    lambda loc, scale: _gaussian(loc, np.diag(scale**2)),
    *[{"loc": loc, "scale": scale} for loc, scale in zip(LOCS, SCALES, strict=True)],
)
FAMILIES["GaussianProcess"] = Family(
    lambda amplitude: distributions.GaussianProcess(
        pa.kernels.MaternOneHalf(amplitude, 1.0), np.arange(3.0)[:, None], observation_noise_variance=0.25
    ),
    lambda amplitude: _gaussian(np.zeros(3), amplitude**2 * np.exp(-linalg.toeplitz(range(3))) + np.eye(3) / 4),
    {"amplitude": 1.5},
    {"amplitude": 0.75},
)


def _over_sphere(p: Any, q: Any) -> float:
    """By a product rule about p's axis, which also normalises both."""
    heights, weights = np.polynomial.legendre.leggauss(200)
    turns, radii = np.linspace(0, 2 * np.pi, 200, endpoint=False)[:, None], np.sqrt(1 - heights**2)
    first, second = linalg.null_space(p.axis[None]).T
    x = sum(
        size[..., None] * axis
        for size, axis in [(radii * np.cos(turns), first), (radii * np.sin(turns), second), (heights, p.axis)]
    )
    log_p, log_q = [one.log_kernel(x) - special.logsumexp(one.log_kernel(x) + np.log(weights)) for one in (p, q)]
    return np.sum(weights * np.exp(log_p) * (log_p - log_q))


def divergence(p: Any, q: Any) -> float:
    if hasattr(p, "axis"):
        return _over_sphere(p, q)
    if hasattr(p, "cov"):
        # The log ratio is quadratic, so its mean over these 2d points is its expectation.
        spokes = np.linalg.cholesky(p.cov * len(p.mean)).T
        x = p.mean + np.concatenate([spokes, -spokes])
        return np.mean(p.logpdf(x) - q.logpdf(x))

    def terms(log_p: Any, log_q: Any) -> Any:
        return np.where(log_p > -700, np.exp(log_p) * (log_p - log_q), 0)

    with np.errstate(all="ignore"):
        if hasattr(p, "logpmf"):
            return np.sum(terms(p.logpmf(np.arange(200)), q.logpmf(np.arange(200))))
        (low, high), (q_low, q_high) = p.support(), q.support()
        if low < q_low or high > q_high:
            return np.inf
        edges = np.unique(np.clip([low, p.median(), q.median(), high], low, high))  # Laplace has a kink at its median
        pieces = integrate.tanhsinh(
            lambda x: terms(p.logpdf(x), q.logpdf(x)), edges[:-1], edges[1:], minlevel=6, maxlevel=6
        )
    return pieces.integral.sum()


def pair_row(p_name: str, q_name: str) -> Row:
    """KL between the two families, with its gradient in every parameter."""
    sides = {"p": FAMILIES[p_name], "q": FAMILIES[q_name]}
    inputs = {
        f"{side}_{name}": value for side, family in sides.items() for name, value in getattr(family, side).items()
    }

    def members(how: str, given: Mapping[str, Any]) -> list[Any]:
        return [
            getattr(family, how)(**{name[2:]: value for name, value in given.items() if name[0] == side})
            for side, family in sides.items()
        ]

    return Row(
        f"{p_name} to {q_name}",
        lambda **given: pa.kl_divergence(*members("build", given)),
        inputs,
        lambda **given: divergence(*members("frozen", given)),
        gradients=list(inputs),
    )
