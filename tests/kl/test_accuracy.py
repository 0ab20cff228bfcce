"""Nearly equal, large and saturated parameters, against the textbook formulas in 100 digits."""

import mpmath as mp
import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions as d, ops

LIMITS = {"float64": 1e-9, "float32": 1e-4}


def masses(p, q):
    return sum(a / sum(p) * mp.log(a * sum(q) / (b * sum(p))) for a, b in zip(p, q, strict=True))


def by_logits(p, q):
    return masses([mp.exp(x) for x in p], [mp.exp(x) for x in q])


def gamma(a, alpha, b, beta):
    return (a - b) * mp.digamma(a) - mp.loggamma(a) + mp.loggamma(b) + b * mp.log(alpha / beta) + a * (beta / alpha - 1)


def dirichlet(a, b):
    return sum(gamma(x, 1, y, 1) for x, y in zip(a, b, strict=True)) - gamma(sum(a), 1, sum(b), 1)


def gumbel(m, s, n, t):
    return mp.log(t / s) + mp.euler * (s / t - 1) + mp.exp((n - m) / t) * mp.gamma(1 + s / t) - 1 + (m - n) / t


def moyal(m, s, n, t):
    moment = mp.exp((n - m) / t) * 2 ** (s / t) * mp.gamma(s / t + 0.5) / mp.sqrt(mp.pi)
    return mp.log(t / s) + ((m - n) / t + (s / t - 1) * (mp.euler + mp.log(2)) + moment - 1) / 2


def continuous_bernoulli(a, b):
    return mp.log(mp.expm1(b) / b * a / mp.expm1(a)) + (a - b) * (-1 / mp.expm1(-a) - 1 / a)


def von_mises(m, a, n, b):
    return mp.log(mp.besseli(0, b) / mp.besseli(0, a)) + mp.besseli(1, a) / mp.besseli(0, a) * (a - b * mp.cos(m - n))


def triangle(a, b, c):
    return ops.reshape(ops.stack([a, 0 * a, b, c]), (2, 2))


def gaussian(a, b, c, x, y, z):
    relative = mp.matrix([[x, 0], [y, z]]) ** -1 * mp.matrix([[a, 0], [b, c]])
    return (mp.mnorm(relative, "f") ** 2 - 2) / 2 - mp.log(a * c / (x * z))


# For each family: how to build it from scalars, the textbook divergence, and the points to start from.
PLACES = [(0.0, 1.0), (3e-9, 1e-9), (-1e8, 3e7)]
CASES = {
    "Normal": (d.Normal, lambda m, s, n, t: mp.log(t / s) + (s**2 + (m - n) ** 2) / (2 * t**2) - 0.5, PLACES),
    "Laplace": (
        d.Laplace,
        lambda m, s, n, t: mp.log(t / s) + abs(m - n) / t + s / t * mp.exp(-abs(m - n) / s) - 1,
        [(0.5, 1.0), *PLACES[1:]],
    ),
    "Cauchy": (d.Cauchy, lambda m, s, n, t: mp.log(((s + t) ** 2 + (m - n) ** 2) / (4 * s * t)), PLACES),
    "Gumbel": (d.Gumbel, gumbel, PLACES),
    "Moyal": (d.Moyal, moyal, PLACES),
    "Weibull": (d.Weibull, lambda k, s, j, t: gumbel(-mp.log(s), 1 / k, -mp.log(t), 1 / j), [(2.0, 1e-9), (0.01, 1e9)]),
    "Exponential": (d.Exponential, lambda a, b: gamma(1, a, 1, b), [(1e-15,), (3.0,), (1e15,)]),
    "Gamma": (d.Gamma, gamma, [(1e-6, 2.0), (0.7, 1e-9), (4.0, 3.0), (1e5, 1e5), (1e12, 1.0)]),
    "Chi": (d.Chi, lambda a, b: gamma(a / 2, 1, b / 2, 1), [(0.01,), (1e6,)]),
    "Beta": (d.Beta, lambda *x: dirichlet(x[:2], x[2:]), [(1e-4, 2e-4), (2.0, 3.0), (1e5, 3e5), (0.5, 1e6)]),
    "Dirichlet": (
        lambda *a: d.Dirichlet(ops.stack(a)),
        lambda *x: dirichlet(x[:3], x[3:]),
        [(0.01, 0.02, 0.03), (1e6, 2e6, 10.0)],
    ),
    "ContinuousBernoulli": (
        lambda x: d.ContinuousBernoulli(logits=x),
        continuous_bernoulli,
        [(1e-4,), (-2.5,), (7.0,), (1e5,)],
    ),
    "VonMises": (d.VonMises, von_mises, [(1.0, 1e-3), (1.0, 2.0), (0.5, 20.0), (1e-3, 1e6)]),
    "Poisson": (d.Poisson, lambda a, b: a * mp.log(a / b) + b - a, [(1e-15,), (2.0,), (1e12,)]),
    "Poisson by log rate": (
        lambda x: d.Poisson(log_rate=x),
        lambda a, b: mp.exp(a) * (a - b - 1) + mp.exp(b),
        [(-12.0,), (12.0,)],
    ),
    "Bernoulli": (lambda p: d.Bernoulli(probs=p), lambda p, q: masses([p, 1 - p], [q, 1 - q]), [(1e-15,), (0.2,)]),
    "Bernoulli by logits": (
        lambda x: d.Bernoulli(logits=x),
        lambda a, b: by_logits([0, a], [0, b]),
        [(-30.0,), (1e-3,), (2.0,), (30.0,)],
    ),
    "Binomial": (
        lambda x: d.Binomial(1e7, logits=x),
        lambda a, b: 10**7 * by_logits([0, a], [0, b]),
        [(0.5,), (20.0,)],
    ),
    "Geometric": (lambda p: d.Geometric(probs=p), lambda p, q: masses([p, 1 - p], [q, 1 - q]) / p, [(1e-12,), (0.2,)]),
    "Geometric by logits": (
        lambda x: d.Geometric(logits=x),
        lambda a, b: by_logits([0, a], [0, b]) * (1 + mp.exp(-a)),
        [(-12.0,), (20.0,)],
    ),
    "Categorical": (
        lambda *p: d.Categorical(probs=ops.stack(p)),
        lambda *x: masses(x[:3], x[3:]),
        [(0.2, 0.3, 0.5), (1e-12, 2e-12, 1.0)],
    ),
    "Categorical by logits": (
        lambda *x: d.Categorical(logits=ops.stack(x)),
        lambda *x: by_logits(x[:3], x[3:]),
        [(0.5, -1.0, 2.0), (30.0, 1.0, -2.0), (200.0, 201.0, 10.0)],
    ),
    "MultivariateNormalTriL": (
        lambda *x: d.MultivariateNormalTriL(None, triangle(*x)),
        gaussian,
        [(1.0, 0.5, 2.0), (1e-6, 3e5, 1e6)],
    ),
}


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient(name, dtype):
    build, textbook, starts = CASES[name]
    rng, limit = np.random.default_rng(0), LIMITS[dtype]
    for start in starts:
        for distance in [limit * 10, 0.05, 1.4]:
            moves = distance * rng.uniform(0.5, 1, len(start)) * (-1) ** (np.arange(len(start)) + rng.integers(2))
            both = np.array([*start, *start * np.exp(moves)], "float32" if distance > 1e-6 else dtype).astype(dtype)
            with pa.using(dtype=dtype):
                value, gradient = pa.value_and_grad(
                    lambda x: pa.kl_divergence(
                        *[build(*ops.unstack(half)) for half in ops.unstack(ops.reshape(x, (2, -1)))]
                    )
                )(both)
            with mp.workdps(100):
                exact = [mp.mpf(float(x)) for x in both]
                expected, step = textbook(*exact), mp.mpf(10) ** -25
                # The slopes for a move of each parameter in proportion to itself.
                moved = [textbook(*exact[:i], x * (1 + step), *exact[i + 1 :]) for i, x in enumerate(exact)]
                slopes = np.array([(one - expected) / step for one in moved], float)
            tiny, where = np.finfo(dtype).smallest_normal, f"at {both}"
            np.testing.assert_allclose(value, float(expected), rtol=limit, atol=tiny, err_msg=where)
            np.testing.assert_allclose(
                gradient * both, slopes, atol=limit * np.abs(slopes).max() + tiny, rtol=0, err_msg=where
            )


@pytest.mark.parametrize("dtype", LIMITS)
def test_masses_that_vanish_or_underflow(dtype):
    def kl(build, p, q):
        with pa.using(dtype=dtype):
            return pa.value_and_grad(lambda p: pa.kl_divergence(build(p), build(q)))(np.array(p, dtype))

    def close(found, *expected):
        np.testing.assert_allclose(np.hstack(found), expected, rtol=LIMITS[dtype])

    close(kl(lambda x: d.Categorical(logits=x), [0.0, 0.0], [0.0, -1200.0]), 600 - np.log(2), -300, 300)
    close(kl(lambda x: d.Categorical(logits=x), [0.0, -np.inf], [0.0, 0.0]), np.log(2), 0, 0)
    close(kl(lambda x: d.Categorical(logits=x), [0.0, 0.0, -np.inf], [0.0, -1e30, -np.inf])[:1], 5e29)
    close(kl(lambda x: d.Bernoulli(logits=x), 30.0, 0.0), np.log(2) - 31 * np.exp(-30), 30 * np.exp(-30))
    close(kl(lambda x: d.Categorical(logits=x), [30.0, 0.0], [0.0, 0.0])[1], 30 * np.exp(-30), -30 * np.exp(-30))
    close(kl(lambda x: d.Poisson(log_rate=x), 0.0, -1000.0), 999, 1000)
    close(kl(d.Poisson, 0.0, 3.0)[:1], 3)
    assert kl(lambda x: d.Categorical(logits=x), [-1000.0, 0.0], [-np.inf, 0.0])[0] == np.inf
    found = pa.kl_divergence(d.Bernoulli(probs=[[0.0], [0.5], [1.0]]), d.Bernoulli(probs=[0.0, 0.5, 1.0]))
    np.testing.assert_allclose(found, np.array([[0, 1, np.inf], [np.inf, 0, np.inf], [np.inf, 1, 0]]) * np.log(2))


@pytest.mark.parametrize("dtype", LIMITS)
def test_logits_a_few_roundings_apart(dtype):
    p = np.array([-0.2143, -0.0497, 0.0148], dtype)
    q = p + np.spacing(p) * np.array([-27, 3, -290], dtype)
    with mp.workdps(100):
        expected = float(by_logits(*[[mp.mpf(float(x)) for x in one] for one in (p, q)]))
    np.testing.assert_allclose(
        pa.kl_divergence(d.Categorical(logits=p), d.Categorical(logits=q)), expected, LIMITS[dtype]
    )


@pytest.mark.parametrize("dtype", LIMITS)
def test_narrow_distributions_of_different_families(dtype):
    a, w = mp.mpf(2**20), mp.mpf(2**-10)
    with pa.using(dtype=dtype), mp.workdps(50):
        narrow = d.Uniform(1 - 2.0**-10, 1 + 2.0**-10)
        log_q = mp.quad(lambda x: a * mp.log(a) + (a - 1) * mp.log(x) - a * x - mp.loggamma(a), [1 - w, 1 + w]) / (
            2 * w
        )
        found = pa.kl_divergence(narrow, d.Gamma(2.0**20, 2.0**20))
        assert found == pytest.approx(float(-mp.log(2 * w) - log_q), rel=LIMITS[dtype])
        assert pa.kl_divergence(d.Exponential(3.0), d.Gamma(1.0, 3.0)) == 0


@pytest.mark.parametrize(("a", "b"), [(0.05, 0.05), (0.05, 30.0), (40.0, 0.25), (3.0, 1e4)])
def test_kumaraswamy_to_beta_at_extremes(a, b):
    def log_ratio(hazard):
        log_power = mp.log1p(-mp.exp(-hazard / b)) if hazard > b else mp.log(-mp.expm1(-hazard / b))
        log_q = (a - 1) * log_power / a + (2 * b - 1) * mp.log(-mp.expm1(log_power / a)) - mp.log(mp.beta(a, 2 * b))
        return mp.log(a * b) + (a - 1) * log_power / a - (b - 1) * hazard / b - log_q

    with mp.workdps(20):
        expected = mp.quad(lambda hazard: log_ratio(hazard) * mp.exp(-hazard), [0, 0.1, 1, 10, 60])
    assert pa.kl_divergence(d.Kumaraswamy(a, b), d.Beta(a, 2 * b)) == pytest.approx(float(expected), rel=1e-9)
