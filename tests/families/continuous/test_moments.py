"""Moments, modes and entropies at extreme parameters, against textbook forms and quadrature at high precision."""

from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest

from probabstract import distributions as pd

INF = np.inf
G = mp.gamma


def from_raw(moment, limit=lambda **_: INF):
    """Mean and variance from raw moments, which are infinite from the order `limit` on."""

    def truth(**given):
        first, second = [moment(n, **given) if n < limit(**given) else mp.inf for n in (1, 2)]
        return {"mean": first, "variance": second - first**2 if second < mp.inf else second}

    return truth


def by_quadrature(of_point, points):
    """From `of_point(t, **parameters)`, which gives x, the weight of t, and the log density of x."""

    def truth(**given):
        with mp.workdps(22):
            edges = points(**given)
            rule = mp.calculus.quadrature.GaussLegendre(mp.mp).get_nodes(-1, 1, 4, 80)
            pairs = [((a + b + (b - a) * t) / 2, (b - a) * w) for a, b in pairwise(edges) for t, w in rule]
            terms = [(*of_point(t, **given), w) for t, w in pairs]
            total = mp.fsum(weight * w for _, weight, _, w in terms)
            mean = mp.fsum(x * weight * w for x, weight, _, w in terms) / total
            return {
                "mean": mean,
                "variance": mp.fsum((x - mean) ** 2 * weight * w for x, weight, _, w in terms) / total,
                "entropy": -mp.fsum(log * weight * w for _, weight, log, w in terms) / total,
            }

    return truth


def warped(function, log_density=lambda z: -z * z / 2 - mp.log(2 * mp.pi) / 2, reach=12):
    def of_point(z, **given):
        slope = mp.diff(lambda z: function(z, **given), z)
        return function(z, **given), mp.exp(log_density(z)), log_density(z) - mp.log(slope or mp.eps)

    return by_quadrature(
        of_point,
        lambda **_: [
            -reach,
            *[k for k in (-14, -7, -3, -1.5, -0.5, 0, 0.5, 1.5, 3, 7, 10, 14) if abs(k) < reach],
            reach,
        ],
    )


def extreme_value(loc, scale, concentration):
    c = concentration or mp.mpf(10) ** -25
    moments = from_raw(lambda n, c: G(1 - n * c), lambda c: 1 / c if c > 0 else INF)(c=c)
    mode = loc + scale * ((1 + concentration) ** -c - 1) / c if c > -1 else loc - scale / c
    return {
        "mean": loc + scale * (moments["mean"] - 1) / c,
        "variance": moments["variance"] * (scale / c) ** 2,
        "mode": mode,
    }


def kumaraswamy(concentration1, concentration0):
    a, b = concentration1, concentration0
    entropy = 1 - 1 / b + (1 - 1 / a) * mp.harmonic(b) - mp.log(a * b)
    return from_raw(lambda n: b * mp.beta(1 + n / a, b))() | {"entropy": entropy}


def gompertz(concentration, rate):
    def of_point(z):
        x = mp.log1p(mp.exp(z) / concentration) / rate
        return x, mp.exp(z - mp.exp(z)), mp.log(concentration * rate) + rate * x - mp.exp(z)

    return by_quadrature(of_point, lambda: mp.linspace(-40, 4, 12))()


def continuous_bernoulli(logits):
    mean = 1 / -mp.expm1(-logits) - 1 / logits
    entropy = mp.log(mp.expm1(logits) / logits) - logits * mean
    return {"mean": mean, "variance": 1 / logits**2 - 1 / (2 * mp.sinh(logits / 2)) ** 2, "entropy": entropy}


def inverse_gaussian(loc, concentration):
    ratio = 2 * concentration / loc
    entropy = mp.log(2 * mp.pi * mp.e * loc**3 / concentration) / 2 - 1.5 * mp.exp(ratio) * mp.e1(ratio)
    return {"entropy": entropy, "mode": loc * (mp.sqrt(1 + 9 / ratio**2) - 3 / ratio)}


def modified_gaussian(loc, scale, rate):
    def log_density(x):
        v, z = rate * scale, (x - loc) / scale
        return mp.log(rate * mp.ncdf(z - v)) + v * v / 2 - v * z

    edges = [loc + scale * k for k in range(-9, 10, 3)] + [loc + 9 * scale + k / rate for k in (1, 5, 15, 40)]
    entropy = by_quadrature(lambda x: (x, mp.exp(log := log_density(x)), log), lambda: edges)()["entropy"]
    return {"entropy": entropy, "mode": root(lambda x: mp.diff(log_density, x), loc, loc + min(6 * scale, 1 / rate))}


def truncated_normal(loc, scale, low, high):
    a, b = (low - loc) / scale, (high - loc) / scale
    mass = mp.ncdf(b) - mp.ncdf(a) if a < 0 else mp.ncdf(-a) - mp.ncdf(-b)
    first, second = [
        sum(sign * z**n * mp.npdf(z) for sign, z in ((1, a), (-1, b)) if mp.isfinite(z)) / mass for n in (0, 1)
    ]
    return {
        "mean": loc + scale * first,
        "variance": scale**2 * (1 + second - first**2),
        "entropy": mp.log(mp.sqrt(2 * mp.pi * mp.e) * scale * mass) + second / 2,
        "mode": min(max(loc, low), high),
    }


def truncated_cauchy(loc, scale, low, high):
    a, b = (low - loc) / scale, (high - loc) / scale
    start, stop = mp.atan(a), mp.atan(b)
    with mp.workdps(25):
        entropy = mp.log(scale * (stop - start)) - 2 * mp.quad(lambda t: mp.log(abs(mp.cos(t))), [start, stop]) / (
            stop - start
        )
    if mp.isinf(b - a):
        return {"mean": a + b, "variance": abs(a + b), "entropy": entropy}
    first, second = mp.log((1 + b * b) / (1 + a * a)) / 2 / (stop - start), (b - a) / (stop - start) - 1
    return {"mean": loc + scale * first, "variance": scale**2 * (second - first**2), "entropy": entropy}


def sigmoid(y):
    return 1 / (1 + mp.exp(-y))


def sinh_arcsinh(z, loc, scale, skewness, tailweight):
    return loc + 2 * scale * mp.sinh((mp.asinh(z) + skewness) * tailweight) / mp.sinh(mp.asinh(2) * tailweight)


def logistic_log_density(z):
    return z - 2 * mp.log1p(mp.exp(z))


def with_mode(truth, mode):
    return lambda **given: truth(**given) | {"mode": mode(**given)}


def root(function, low, high):
    return mp.findroot(function, (low, high), "bisect", verify=False, maxsteps=60)


WINDOWS = {
    "loc": [-1000, 3, 40, 0, 0, 0, 1, 2, 0],
    "scale": [1, 0.5, 2, 1, 1, 3, 1, 2, 1e-3],
    "low": [0, 0, -INF, -5, 8, -1e-3, -INF, 0, -1e4],
    "high": [INF, 1e-6, 0, INF, 8.5, 3e-3, INF, 7, 1e2],
}
CASES = {
    "GeneralizedExtremeValue": (
        extreme_value,
        {"loc": 0, "scale": 2, "concentration": [0, 1e-9, -1e-4, 0.02, 0.199, -0.21, 0.21, 0.49, 0.7, 1, -1, -4]},
    ),
    "Weibull": (
        from_raw(lambda n, concentration, scale: scale**n * G(1 + n / concentration)),
        {"concentration": [0.08, 0.5, 1, 4.9, 5.1, 300, 1e7], "scale": 3},
    ),
    "LogLogistic": (
        from_raw(lambda n, loc, scale: mp.exp(n * loc) / mp.sinc(n * mp.pi * scale), lambda loc, scale: 1 / scale),
        {"loc": 1, "scale": [1e-7, 1e-3, 0.2, 0.4999, 0.5, 0.9999, 1, 3]},
    ),
    "LogNormal": (
        from_raw(lambda n, loc, scale: mp.exp(n * loc + (n * scale) ** 2 / 2)),
        {"loc": [0, 1, -60], "scale": [1e-8, 0.5, 8]},
    ),
    "LogUniform": (
        from_raw(lambda n, low, high: (high**n - low**n) / n / mp.log(high / low)),
        {"low": [1, 1, 1, 1e-20], "high": [1.00001, 7, 7.5, 1e10]},
    ),
    "Kumaraswamy": (
        kumaraswamy,
        {"concentration1": [0.05, 2, 2, 1e5, 1e4, 0.3], "concentration0": [0.5, 1e8, 1e-5, 3, 1e6, 1e3]},
    ),
    "Gompertz": (gompertz, {"concentration": [1e-8, 0.3, 1e7], "rate": 2}),
    "ContinuousBernoulli": (continuous_bernoulli, {"logits": [1e-9, -1e-3, 1.99, -2.01, 30, -1e5, 1e5]}),
    "InverseGaussian": (inverse_gaussian, {"loc": [1, 3, 1e3, 1e-3], "concentration": [1, 1e7, 1e-5, 1]}),
    "ExponentiallyModifiedGaussian": (modified_gaussian, {"loc": 1, "scale": [1, 0.02, 3], "rate": [1, 0.5, 400]}),
    "LogitNormal": (
        with_mode(
            warped(lambda z, loc, scale: sigmoid(loc + scale * z)),
            lambda loc, scale: sigmoid(
                mp.sign(loc) * root(lambda y: y - abs(loc) - scale**2 * mp.tanh(y / 2), abs(loc), abs(loc) + scale**2)
            ),
        ),
        {"loc": [0.5, -20, 1, 12, 0.3, -1], "scale": [1, 2, 1e-3, 1, 5, 6]},
    ),
    "RelaxedBernoulli": (
        warped(lambda z, temperature, logits: sigmoid((logits + z) / temperature), logistic_log_density, 40),
        {"temperature": [0.5, 1, 3, 300, 0.7], "logits": [1, -6, 2, 0, 8]},
    ),
    "JohnsonSU": (
        with_mode(
            warped(
                lambda z, skewness, tailweight, loc, scale: loc + scale * mp.sinh((z - skewness) / tailweight), reach=16
            ),
            lambda skewness, tailweight, loc, scale: (
                loc
                + scale
                * mp.sinh(
                    root(lambda u: tailweight * (skewness + tailweight * u) + mp.tanh(u), 0, -skewness / tailweight)
                )
            ),
        ),
        {"skewness": [1, -3, 0.5], "tailweight": [0.5, 2, 1e3], "loc": 0, "scale": 2},
    ),
    "SinhArcsinh": (warped(sinh_arcsinh), {"loc": 0, "scale": 2, "skewness": [1, -2, 0.3], "tailweight": [1, 0.3, 5]}),
    "TruncatedNormal": (truncated_normal, WINDOWS),
    "TruncatedCauchy": (truncated_cauchy, WINDOWS),
}


@pytest.mark.parametrize("name", CASES)
def test_statistics_are_right_at_extreme_parameters(name, sweep):
    truth, parameters = CASES[name]
    known = {}

    def statistics(**given):
        key = tuple(given.values())
        return known.get(key) or known.setdefault(key, truth(**given))

    first = {key: mp.mpf(float(np.asarray(np.ravel(values)[0], sweep.dtype))) for key, values in parameters.items()}
    with mp.workdps(80):
        methods = list(statistics(**first))
    for method in methods:
        sweep(
            lambda method=method, **given: getattr(getattr(pd, name)(**given), method)(),
            lambda method=method, **given: statistics(**given)[method],
            floor=0.1 * (method == "entropy"),
            digits=80,
            **parameters,
        )
