"""Divergences between members of different families that are nearly the same distribution."""

import mpmath as mp
import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions as pd


def _gamma_normal(a):
    return mp.log(2 * mp.pi * mp.e * a) / 2 - (a + mp.loggamma(a) + (1 - a) * mp.digamma(a))


PAIRS = {
    "Gamma, Normal": (lambda a: (pd.Gamma(a, 1.0), pd.Normal(a, pa.ops.sqrt(a))), _gamma_normal, [4.0, 1e8, 1e12]),
    "Weibull, Exponential": (
        lambda k: (pd.Weibull(k, 1.0), pd.Exponential(1.0)),
        lambda k: mp.log(k) - mp.euler * (1 - 1 / k) - 1 + mp.gamma(1 + 1 / k),
        [2.0, 1 + 1e-4, 1 - 1e-6],
    ),
    "TruncatedNormal, Normal": (
        lambda high: (pd.TruncatedNormal(0.0, 1.0, high=high), pd.Normal(0.0, 1.0)),
        lambda high: -mp.log(mp.ncdf(high)),
        [1.0, 5.0, 7.0],
    ),
    "Kumaraswamy, Beta": (
        lambda b: (pd.Kumaraswamy(0.25, b), pd.Beta(0.25, 1.0)),
        lambda b: mp.log(b) - 1 + 1 / b,
        [2.0, 1 - 1e-3, 1 + 1e-6],
    ),
    "Bernoulli, Poisson": (
        lambda p: (pd.Bernoulli(probs=p), pd.Poisson(p)),
        lambda p: p + (1 - p) * mp.log1p(-p),
        [0.5, 1e-3, 1e-6],
    ),
}


@pytest.mark.parametrize(
    ("backend", "name"),
    [*[("numpy", name) for name in PAIRS], *[("jax", name) for name in list(PAIRS)[:-1]]],
    indirect=["backend"],
)
def test_relative_accuracy(backend, name):
    build, truth, values = PAIRS[name]
    with mp.workdps(50):
        expected = [float(truth(mp.mpf(value))) for value in values]
    found = pa.jit(lambda x: pa.kl_divergence(*build(x)))(np.array(values))
    np.testing.assert_allclose(pa.to_numpy(found), expected, 1e-9)


def test_the_gradient_is_kept(backend):
    build, truth, values = PAIRS["Weibull, Exponential"]
    found = pa.jit(pa.grad(lambda k: pa.ops.sum(pa.kl_divergence(*build(k)))))(np.array(values))
    np.testing.assert_allclose(pa.to_numpy(found), [float(mp.diff(truth, k)) for k in values], 1e-8)
