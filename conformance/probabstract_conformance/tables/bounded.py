"""Truncated, censored and folded distributions."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special, stats

from probabstract import distributions as pd
from probabstract_conformance.builders import family
from probabstract_conformance.images import integral
from probabstract_conformance.rows import Row
from probabstract_conformance.tables.continuous_extremes import hard

INF = np.inf
WINDOWS = {"loc": [0.0, -1.5, 4.0], "scale": [1.0, 0.7, 2.5], "low": [-1.0, 0.25, -2.0], "high": [2.5, 3.0, 0.5]}
POINTS = [-3.0, -0.7, 0.4, 2.0]


def _frozen(logpdf: Any, cdf: Any, sf: Any, ppf: Any, expectation: Callable[[Any], Any]) -> Any:
    mean = expectation(lambda x: x)
    return SimpleNamespace(
        logpdf=logpdf,
        logpmf=logpdf,
        cdf=cdf,
        sf=sf,
        logcdf=lambda x: np.log(cdf(x)),
        logsf=lambda x: np.log(sf(x)),
        ppf=ppf,
        mean=lambda: mean,
        var=lambda: expectation(lambda x: (x - mean) ** 2),
        entropy=lambda: -expectation(logpdf),
    )


def _truncated(base: Any, low: Any, high: Any, *, whole: bool = False) -> Any:
    start = low - whole
    mass = base.sf(start) - base.sf(high)

    def logpdf(x: Any) -> Any:
        return np.where((low <= x) & (x <= high), (base.logpmf if whole else base.logpdf)(x) - np.log(mass), -INF)

    def expectation(function: Callable[[Any], Any]) -> Any:
        def term(x: Any) -> Any:
            return np.where(logpdf(x) > -INF, function(x) * np.exp(logpdf(x)), 0)

        return term(np.arange(200.0)[:, None]).sum(0) if whole else integral(term, low, np.minimum(high, 100))

    return _frozen(
        logpdf,
        lambda x: (base.sf(start) - base.sf(np.clip(x, start, high))) / mass,
        lambda x: (base.sf(np.clip(x, start, high)) - base.sf(high)) / mass,
        lambda p: base.isf(base.sf(start) - p * mass),
        expectation,
    )


def _censored(base: Any, low: Any, high: Any) -> Any:
    def logpdf(x: Any) -> Any:
        inside = np.where((low < x) & (x < high), base.logpdf(x), -INF)
        return np.where(x == low, base.logcdf(low), np.where(x == high, base.logsf(high), inside))

    def expectation(function: Callable[[Any], Any]) -> Any:
        atoms = base.cdf(low) * function(low) + base.sf(high) * function(high)
        return atoms + integral(lambda x: function(x) * base.pdf(x), low, high)

    return _frozen(
        logpdf,
        lambda x: np.where(x < low, 0, np.where(x >= high, 1, base.cdf(x))),
        lambda x: np.where(x < low, 1, np.where(x >= high, 0, base.sf(x))),
        lambda p: np.clip(base.ppf(p), low, high),
        expectation,
    )


def _folded_normal(loc: Any, scale: Any) -> Any:
    frozen = stats.foldnorm(abs(loc) / scale, 0, scale)
    frozen.entropy = lambda: integral(lambda x: special.entr(frozen.pdf(x)), 0, abs(loc) + 12 * scale)
    return frozen


def _mass(mp: Any, a: Any, b: Any) -> Any:
    return mp.ncdf(-a) - mp.ncdf(-b)


def _remote_log_density(mp: Any, x: Any, loc: Any, scale: Any, low: Any, high: Any) -> Any:
    return mp.log(mp.npdf(x, loc, scale) / _mass(mp, (low - loc) / scale, (high - loc) / scale))


def _remote_quantile(mp: Any, x: Any, loc: Any, scale: Any, low: Any, high: Any) -> Any:
    a, b = (low - loc) / scale, (high - loc) / scale
    mp.mp.dps = 60
    target = mp.log(mp.ncdf(-a) - x * _mass(mp, a, b))
    return loc + scale * mp.findroot(lambda z: mp.log(mp.ncdf(-z)) - target, (a, a + 1e-3))


def _variance_over_an_atom(loc: Any, gate: Any, high: Any) -> Any:
    rest = stats.truncnorm(-1 - loc, high - loc, loc)
    share = (1 - gate) * (stats.norm.cdf(high, loc) - stats.norm.cdf(-1, loc))
    share = share / (share + gate * (high > 0))
    return share * (rest.var() + (1 - share) * rest.mean() ** 2)


REMOTE = {"loc": [-1000, -9, 0.5, -2], "scale": [1, 1, 2, 1], "low": 0, "high": [INF, 0.01, 1e-3, INF]}

ROWS = [
    *family(
        pd.TruncatedNormal,
        {**WINDOWS, "high": [2.5, INF, 0.5]},
        lambda loc, scale, low, high: _truncated(stats.norm(loc, scale), low, high),
        at=POINTS,
        mode=lambda loc, scale, low, high: np.clip(loc, low, high),
    ),
    *family(
        pd.TruncatedCauchy,
        WINDOWS,
        lambda loc, scale, low, high: _truncated(stats.cauchy(loc, scale), low, high),
        at=POINTS,
        mode=lambda loc, scale, low, high: np.clip(loc, low, high),
    ),
    *family(
        lambda rate, low, high: pd.Truncated(pd.Exponential(rate), low, high),
        {"rate": [1.0, 40.0], "low": [0.25, 0.375], "high": [2.5, 0.5]},
        lambda rate, low, high: _truncated(stats.expon(0, 1 / rate), low, high),
        at=POINTS,
        name="Truncated",
    ),
    *family(
        lambda rate, low, high: pd.Truncated(pd.Poisson(rate), low, high),
        {"rate": [0.7, 4.0], "low": [1.0, 2.0], "high": [INF, 6.0]},
        lambda rate, low, high: _truncated(stats.poisson(rate), low, high, whole=True),
        at=[0.0, 1.0, 2.0, 2.5, 6.0, 7.0],
        name="Truncated counts",
        fixed=["low", "high"],
        discrete=True,
        lacks=["cdf", "log_cdf", "survival_function", "quantile", "mean", "variance", "entropy"],
    ),
    *family(
        lambda loc, scale, low, high: pd.Censored(pd.Normal(loc, scale), low, high),
        WINDOWS,
        lambda loc, scale, low, high: _censored(stats.norm(loc, scale), low, high),
        at=[*POINTS, -1.0, 0.5],
        name="Censored",
        fixed=["low", "high"],
    ),
    *family(
        lambda loc, scale: pd.Folded(pd.Normal(loc, scale)),
        {"loc": [0.5, -2.0], "scale": [1.0, 1.5]},
        _folded_normal,
        at=[-1.0, 0.01, 0.4, 2.0],
        name="Folded",
    ),
    Row(
        "Truncated.log_prob far from the mass",
        lambda rate, x: pd.Truncated(pd.Exponential(rate), low=44.0).log_prob(x),
        {"rate": [0.75, 1.25], "x": 44.5},
        lambda rate, x: np.log(rate) - rate * (x - 44),
        gradients=["rate"],
    ),
    Row(
        "Truncated.variance over an atom",
        lambda loc, gate, high: pd.Truncated(
            pd.Inflated(pd.Normal(loc, 1.0), inflated_loc_probs=gate), -1.0, high
        ).variance(),
        {"loc": [0.5, -0.25], "gate": [0.3, 0.6], "high": [2.0, -0.5]},
        _variance_over_an_atom,
        gradients=["loc", "gate", "high"],
    ),
    hard("TruncatedNormal", "log_prob", [5e-4], _remote_log_density, **REMOTE),
    hard("TruncatedNormal", "quantile", [[1e-12], [0.4], [0.9999]], _remote_quantile, **REMOTE),
    Row(
        "Censored.log_prob with a bound for each observation",
        lambda rate, x, high: pd.Censored(pd.Exponential(rate), high=high).log_prob(x),
        {"rate": 0.5, "x": [0.0, 1.5, 300.0], "high": [INF, INF, 300.0]},
        lambda rate, x, high: np.where(x < high, np.log(rate), 0) - rate * x,
        gradients=["rate"],
    ),
]
