"""Oracles for distributions that are made from SciPy's, with the methods of a frozen SciPy distribution."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special, stats

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(20)


def integral(function: Callable[[Any], Any], low: Any, high: Any, panels: int = 200) -> Any:
    """Of a smooth function, which is given points along a new first axis, between finite bounds."""
    shares = ((np.arange(panels)[:, None] + (1 + _NODES) / 2) / panels).reshape(-1, 1)
    terms = np.tile(_WEIGHTS, panels)[:, None] * function(low + (high - low) * shares)
    return terms.sum(0) * (high - low) / (2 * panels)


class Image:
    """The distribution of `forward(Z)`, an increasing analytic function of a draw from `base`."""

    def __init__(self, base: Any, forward: Callable[[Any], Any], inverse: Callable[[Any], Any]) -> None:
        self.base, self.forward, self.inverse = base, forward, inverse

    def _z(self, x: Any) -> Any:
        """Outside the support it is infinite."""
        z = self.inverse(x)
        return np.where(np.isnan(z), np.where(x < self.ppf(0.5), -np.inf, np.inf), z)

    def _log_slope(self, z: Any) -> Any:
        return np.log(self.forward(z + 1e-100j).imag * 1e100)

    def logpdf(self, x: Any) -> Any:
        log_density = self.base.logpdf(self._z(x))
        return np.where(log_density > -np.inf, log_density - self._log_slope(self._z(x)), -np.inf)

    def __getattr__(self, tail: str) -> Callable[[Any], Any]:
        return lambda x: getattr(self.base, tail)(self._z(x))

    def ppf(self, p: Any) -> Any:
        return self.forward(self.base.ppf(p))

    def _expectation(self, function: Callable[[Any], Any]) -> Any:
        def crowded(u: Any) -> Any:
            """The power draws the nodes toward the lower end, where `forward` may be a fractional power."""
            z = low + (high - low) * u**4
            return function(z) * self.base.pdf(z) * 4 * (high - low) * u**3

        low, high = self.base.ppf(1e-25), self.base.isf(1e-25)
        return integral(crowded, 0, 1)

    def mean(self) -> Any:
        return self._expectation(self.forward)

    def var(self) -> Any:
        mean = self.mean()
        return self._expectation(lambda z: (self.forward(z) - mean) ** 2)

    def entropy(self) -> Any:
        return self.base.entropy() + self._expectation(self._log_slope)


def two_piece_normal(loc: Any, scale: Any, skewness: Any) -> Any:
    left, right = scale / skewness, scale * skewness
    share = left / (left + right)

    def tail(x: Any, sign: int) -> Any:
        beyond = 2 * np.where(
            x < loc, share * special.ndtr((x - loc) / left), (1 - share) * special.ndtr((loc - x) / right)
        )
        return np.where((x < loc) == (sign < 0), beyond, 1 - beyond)

    def logpdf(x: Any) -> Any:
        return stats.norm.logpdf((x - loc) / np.where(x < loc, left, right)) + np.log(2 / (left + right))

    def ppf(p: Any) -> Any:
        return loc + np.where(
            p < share, left * special.ndtri(p / share / 2), -right * special.ndtri((1 - p) / (1 - share) / 2)
        )

    def expectation(function: Callable[[Any], Any]) -> Any:
        halves = (loc - 12 * left, loc), (loc, loc + 12 * right)
        return sum(integral(lambda x: function(x) * np.exp(logpdf(x)), *half, 10) for half in halves)

    mean = expectation(lambda x: x)
    return SimpleNamespace(
        logpdf=logpdf,
        cdf=lambda x: tail(x, -1),
        sf=lambda x: tail(x, 1),
        logcdf=lambda x: np.log(tail(x, -1)),
        logsf=lambda x: np.log(tail(x, 1)),
        ppf=ppf,
        mean=lambda: mean,
        var=lambda: expectation(lambda x: (x - mean) ** 2),
        entropy=lambda: -expectation(logpdf),
    )


def sinh_arcsinh(loc: Any, scale: Any, skewness: Any, tailweight: Any) -> Image:
    width = 2 * scale / np.sinh(np.arcsinh(2) * tailweight)
    return Image(
        stats.norm,
        lambda z: loc + width * np.sinh((np.arcsinh(z) + skewness) * tailweight),
        lambda x: np.sinh(np.arcsinh((x - loc) / width) / tailweight - skewness),
    )


def johnson(skewness: Any, tailweight: Any, loc: Any, scale: Any) -> Image:
    return Image(
        stats.norm,
        lambda z: loc + scale * np.sinh((z - skewness) / tailweight),
        lambda x: skewness + tailweight * np.arcsinh((x - loc) / scale),
    )


def squashed(base: Any, loc: Any, scale: Any) -> Image:
    return Image(base, lambda z: 1 / (1 + np.exp(-loc - scale * z)), lambda x: (special.logit(x) - loc) / scale)


def kumaraswamy(concentration1: Any, concentration0: Any) -> Image:
    return Image(
        stats.expon,
        lambda z: (-np.expm1(-z / concentration0)) ** (1 / concentration1),
        lambda x: -concentration0 * np.log1p(-(x**concentration1)),
    )


def gompertz(concentration: Any, rate: Any) -> Image:
    return Image(
        stats.expon, lambda z: np.log(1 + z / concentration) / rate, lambda x: concentration * np.expm1(rate * x)
    )


def continuous_bernoulli(probs: Any) -> Image:
    odds = probs / (1 - probs)
    return Image(
        stats.uniform, lambda u: np.log(1 + u * (odds - 1)) / np.log(odds), lambda x: (odds**x - 1) / (odds - 1)
    )


def modified_gaussian(loc: Any, scale: Any, rate: Any) -> Any:
    frozen = stats.exponnorm(1 / (rate * scale), loc, scale)
    reach = loc - 10 * scale, loc + 10 * scale + 50 / rate
    frozen.entropy = lambda: integral(lambda x: special.entr(frozen.pdf(x)), *reach)
    return frozen
