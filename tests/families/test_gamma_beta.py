"""Sweeps of the gamma-like and beta-like families against their textbook formulas in mpmath."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import distributions, ops

SHAPE, SCALE = "shape", (1e-6, 1e6)


class Truth(NamedTuple):
    """A family's ranges of parameters, and formulas that take them in order."""

    ranges: dict
    log_density: Callable
    tails: Callable
    moments: Callable
    """The mean, variance and entropy."""


def gamma_tails(a, z):
    if z < a + 1:
        lower = mp.exp(a * mp.log(z) - z - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, z, maxterms=10**6)
        return lower, 1 - lower
    upper = mp.gammainc(a, z, regularized=True)
    return 1 - upper, upper


def beta_tails(a, b, odds):
    if odds > (a + 1) / (b + 1):
        return beta_tails(b, a, 1 / odds)[::-1]
    lower = mp.exp(log_logit(a, b, odds)) / a * mp.hyp2f1(a + b, 1, a + 1, odds / (1 + odds), maxterms=10**6)
    return lower, 1 - lower


def mirrored(z, beyond):
    return (beyond / 2, 1 - beyond / 2)[:: 1 if z < 0 else -1]


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def log_log_gamma(a, z):
    return a * mp.log(z) - z - mp.loggamma(a)


def log_logit(a, b, odds):
    return a * mp.log(odds) - (a + b) * mp.log1p(odds) - log_beta(a, b)


def log_gamma_entropy(a):
    return a + mp.loggamma(a) - a * mp.digamma(a)


def logit_entropy(a, b):
    return log_beta(a, b) - a * mp.digamma(a) - b * mp.digamma(b) + (a + b) * mp.digamma(a + b)


def gamma_moments(a, rate):
    return a / rate, a / rate**2, log_gamma_entropy(a) + mp.digamma(a) - mp.log(rate)


def beta_moments(a, b):
    entropy = logit_entropy(a, b) + mp.digamma(a) + mp.digamma(b) - 2 * mp.digamma(a + b)
    return a / (a + b), a * b / (a + b) ** 2 / (a + b + 1), entropy


def odds_moments(a, b, scale):
    mean = scale * a / (b - 1) if b > 1 else mp.inf
    variance = scale**2 * a * (a + b - 1) / (b - 2) / (b - 1) ** 2 if b > 2 else mp.inf
    return mean, variance, logit_entropy(a, b) + mp.digamma(a) - mp.digamma(b) + mp.log(scale)


def chi_moments(df):
    mean = mp.sqrt(2) * mp.exp(mp.loggamma((df + 1) / 2) - mp.loggamma(df / 2))
    return mean, df - mean**2, mp.loggamma(df / 2) + (df - mp.log(2) - (df - 1) * mp.digamma(df / 2)) / 2


def log_t(x, df, loc, scale):
    return -(df + 1) / 2 * mp.log1p(((x - loc) / scale) ** 2 / df) - log_beta(df / 2, 0.5) - mp.log(scale * mp.sqrt(df))


def t_moments(df, loc, scale):
    entropy = (df + 1) / 2 * (mp.digamma((df + 1) / 2) - mp.digamma(df / 2)) - log_t(loc, df, loc, scale)
    variance = scale**2 * df / (df - 2) if df > 2 else mp.inf
    return (loc, variance, entropy) if df > 1 else (mp.nan, mp.nan, entropy)


def half_t_moments(df, loc, scale):
    mean = 2 * scale * mp.sqrt(df) / mp.exp(log_beta(df / 2, 0.5)) / (df - 1) if df > 1 else mp.inf
    _, square, entropy = t_moments(df, loc, scale)
    return loc + mean, square - mean**2 if df > 2 else mp.inf, entropy - mp.log(2)


def pert_shapes(low, peak, high, temperature):
    return 1 + temperature * (peak - low) / (high - low), 1 + temperature * (high - peak) / (high - low)


def pert_moments(low, peak, high, temperature):
    mean, variance, entropy = beta_moments(*pert_shapes(low, peak, high, temperature))
    return low + (high - low) * mean, (high - low) ** 2 * variance, entropy + mp.log(high - low)


def log_noncentral(x, df, shift):
    return (
        log_log_gamma(df / 2, x / 2) - mp.log(x) - shift / 2 + mp.log(mp.hyp0f1(df / 2, shift * x / 4, maxterms=10**6))
    )


def noncentral_tails(x, df, shift):
    """Σ Poisson(j)·P(df/2 + j), reordered as the steps of P times the Poisson cdf, and its complement."""
    a, z, rate = df / 2, x / 2, shift / 2
    step, chance = mp.exp(log_log_gamma(a, z)) / a, mp.exp(-rate)
    lower, upper, poisson_cdf, beyond = 0, 0, 0, gamma_tails(a, z)[1]
    for j in range(int(1.2 * max(z, rate) + 12 * mp.sqrt(max(z, rate)) + 60)):
        poisson_cdf += chance
        lower, upper = lower + step * poisson_cdf, upper + chance * beyond
        beyond, step, chance = beyond + step, step * z / (a + j + 1), chance * rate / (j + 1)
    return lower, upper


def log_von_mises(x, loc, kappa):
    return kappa * mp.cos(x - loc) - mp.log(2 * mp.pi * mp.besseli(0, kappa))


def von_mises_tails(x, loc, kappa):
    start = abs(x - loc)
    cuts = [min(step / (1 + mp.sqrt(kappa) + kappa * mp.sin(start)), mp.pi - start) for step in (0, 3, 12, 80)]
    with mp.workdps(15):
        ratio = mp.quad(lambda t: mp.exp(-2 * kappa * mp.sin(t / 2) * mp.sin(start + t / 2)), cuts)
    return mirrored(x - loc, 2 * ratio * mp.exp(log_von_mises(x, loc, kappa)))


def von_mises_moments(loc, kappa):
    length = mp.besseli(1, kappa) / mp.besseli(0, kappa)
    return loc, 1 - length, mp.log(2 * mp.pi * mp.besseli(0, kappa)) - kappa * length


def log_normal_inverse_gaussian(x, loc, delta, alpha, beta):
    radius = mp.hypot(x - loc, delta)
    exponent = delta * mp.sqrt(alpha**2 - beta**2) + beta * (x - loc)
    return mp.log(alpha * delta * mp.besselk(1, alpha * radius) / (mp.pi * radius)) + exponent


TRUTHS = {
    "Gamma": Truth(
        {"concentration": SHAPE, "rate": SCALE},
        lambda x, a, rate: log_log_gamma(a, rate * x) - mp.log(x),
        lambda x, a, rate: gamma_tails(a, rate * x),
        gamma_moments,
    ),
    "Chi2": Truth(
        {"df": SHAPE},
        lambda x, df: log_log_gamma(df / 2, x / 2) - mp.log(x),
        lambda x, df: gamma_tails(df / 2, x / 2),
        lambda df: gamma_moments(df / 2, mp.mpf(0.5)),
    ),
    "Chi": Truth(
        {"df": SHAPE},
        lambda x, df: log_log_gamma(df / 2, x * x / 2) - mp.log(x / 2),
        lambda x, df: gamma_tails(df / 2, x * x / 2),
        chi_moments,
    ),
    "InverseGamma": Truth(
        {"concentration": SHAPE, "scale": SCALE},
        lambda x, a, scale: log_log_gamma(a, scale / x) - mp.log(x),
        lambda x, a, scale: gamma_tails(a, scale / x)[::-1],
        lambda a, scale: (
            scale / (a - 1) if a > 1 else mp.inf,
            scale**2 / (a - 1) ** 2 / (a - 2) if a > 2 else mp.inf,
            log_gamma_entropy(a) - mp.digamma(a) + mp.log(scale),
        ),
    ),
    "ExpGamma": Truth(
        {"concentration": SHAPE, "rate": SCALE},
        lambda x, a, rate: log_log_gamma(a, rate * mp.exp(x)),
        lambda x, a, rate: gamma_tails(a, rate * mp.exp(x)),
        lambda a, rate: (mp.digamma(a) - mp.log(rate), mp.psi(1, a), log_gamma_entropy(a)),
    ),
    "ExpInverseGamma": Truth(
        {"concentration": SHAPE, "scale": SCALE},
        lambda x, a, scale: log_log_gamma(a, scale * mp.exp(-x)),
        lambda x, a, scale: gamma_tails(a, scale * mp.exp(-x))[::-1],
        lambda a, scale: (mp.log(scale) - mp.digamma(a), mp.psi(1, a), log_gamma_entropy(a)),
    ),
    "Beta": Truth(
        {"concentration1": SHAPE, "concentration0": SHAPE},
        lambda x, a, b: log_logit(a, b, x / (1 - x)) - mp.log(x * (1 - x)),
        lambda x, a, b: beta_tails(a, b, x / (1 - x)),
        beta_moments,
    ),
    "PERT": Truth(
        {"low": 0.0, "peak": (1e-3, 1), "high": (1, 5), "temperature": SHAPE},
        lambda x, *all: log_logit(*pert_shapes(*all), x / (all[2] - x)) - mp.log(x * (1 - x / all[2])),
        lambda x, *all: beta_tails(*pert_shapes(*all), x / (all[2] - x)),
        pert_moments,
    ),
    "SigmoidBeta": Truth(
        {"concentration1": SHAPE, "concentration0": SHAPE},
        lambda x, a, b: log_logit(a, b, mp.exp(x)),
        lambda x, a, b: beta_tails(a, b, mp.exp(x)),
        lambda a, b: (mp.digamma(a) - mp.digamma(b), mp.psi(1, a) + mp.psi(1, b), logit_entropy(a, b)),
    ),
    "FisherSnedecor": Truth(
        {"df1": SHAPE, "df2": SHAPE},
        lambda x, m, n: log_logit(m / 2, n / 2, m * x / n) - mp.log(x),
        lambda x, m, n: beta_tails(m / 2, n / 2, m * x / n),
        lambda m, n: odds_moments(m / 2, n / 2, n / m),
    ),
    "GammaGamma": Truth(
        {"concentration": SHAPE, "mixing_concentration": SHAPE, "mixing_rate": SCALE},
        lambda x, a, b, scale: log_logit(a, b, x / scale) - mp.log(x),
        lambda x, a, b, scale: beta_tails(a, b, x / scale),
        odds_moments,
    ),
    "StudentT": Truth(
        {"df": SHAPE, "loc": 0.0, "scale": (1, 1e6)},
        log_t,
        lambda x, df, _, scale: mirrored(x, beta_tails(mp.mpf(0.5), df / 2, (x / scale) ** 2 / df)[1]),
        t_moments,
    ),
    "HalfStudentT": Truth(
        {"df": SHAPE, "loc": 0.0, "scale": (1, 10)},
        lambda *all: log_t(*all) + mp.log(2),
        lambda x, df, _, scale: beta_tails(mp.mpf(0.5), df / 2, (x / scale) ** 2 / df),
        half_t_moments,
    ),
    "GeneralizedNormal": Truth(
        {"loc": 0.0, "scale": SCALE, "power": (0.15, 30)},
        lambda x, _, scale, power: -(abs(x / scale) ** power) - mp.loggamma(1 + 1 / power) - mp.log(2 * scale),
        lambda x, _, scale, power: mirrored(x, gamma_tails(1 / power, abs(x / scale) ** power)[1]),
        lambda loc, scale, power: (
            loc,
            scale**2 * mp.gamma(3 / power) / mp.gamma(1 / power),
            1 / power + mp.loggamma(1 + 1 / power) + mp.log(2 * scale),
        ),
    ),
    "NoncentralChi2": Truth(
        {"df": (1e-3, 100), "noncentrality": (1e-4, 300)},
        log_noncentral,
        noncentral_tails,
        lambda df, shift: (df + shift, 2 * df + 4 * shift),
    ),
    "VonMises": Truth({"loc": 0.0, "concentration": (1e-4, 1e7)}, log_von_mises, von_mises_tails, von_mises_moments),
}
COUNT = 12


def parameters_for(name, sweep, largest_shape):
    ranges = {key: (1e-6, largest_shape) if value is SHAPE else value for key, value in TRUTHS[name].ranges.items()}
    return {
        key: np.asarray(sweep.magnitudes(*value, COUNT) if value else np.zeros(COUNT), sweep.dtype)
        for key, value in ranges.items()
    }


def points_for(name, sweep, largest_shape):
    """Parameters, levels from the far tails to the bulk, and the quantiles there, if they are ordinary numbers."""
    given = parameters_for(name, sweep, largest_shape)
    levels = [sweep.limits.tiny * 1e8, 1e-7, 0.05, 0.4, 0.75, 1 - 64 * sweep.limits.eps]
    p = np.asarray(levels, sweep.dtype)[:, None]
    ours = getattr(distributions, name)(**given)
    x, support = ours.quantile(p), ours.support
    assert not np.isnan(x).any()
    is_usable = (abs(x) > sweep.limits.tiny * 1e4) & (x > support.low) & (x < support.high)
    return {key: np.broadcast_to(value, x.shape)[is_usable] for key, value in {"x": x, "p": p, **given}.items()}


def method_of(name, method):
    return lambda x, **given: getattr(getattr(distributions, name)(**given), method)(x)


@pytest.mark.parametrize("name", TRUTHS)
def test_log_prob(name, sweep):
    # Rounding x/scale once moves the answer by √shape roundings, which sets how far float32 can go.
    points = points_for(name, sweep, 1e9 if sweep.dtype == "float64" else 1e5)
    del points["p"]
    sweep(method_of(name, "log_prob"), lambda **at: TRUTHS[name].log_density(*at.values()), floor=1, **points)


@pytest.mark.parametrize("name", TRUTHS)
def test_tails_and_quantiles(name, sweep):
    truth, points = TRUTHS[name], points_for(name, sweep, 1e3)
    levels, known = points.pop("p"), {}

    def log_tail(side, **at):
        key = tuple(at.values())
        tails = known[key] = known.get(key) or truth.tails(*key)
        return mp.log(tails[side]) if tails[side] < 0.5 else mp.log1p(-tails[1 - side])

    def corrected(p, **at):
        """One of Newton's steps from our own quantile, which must then be too small to matter."""
        side = int(p > 0.5)
        own, wanted = log_tail(side, **at), mp.log(1 - p if side else p)
        return at["x"] + (-1) ** side * (wanted - own) * mp.exp(own - truth.log_density(*at.values()))

    sweep(method_of(name, "log_cdf"), lambda **at: log_tail(0, **at), **points)
    sweep(method_of(name, "log_survival_function"), lambda **at: log_tail(1, **at), **points)
    sweep(lambda x, **_: x, corrected, p=levels, floor="Exp" in name or "Sigmoid" in name, **points)


@pytest.mark.parametrize("name", TRUTHS)
def test_moments(name, sweep):
    given, family = parameters_for(name, sweep, 1e12), getattr(distributions, name)
    methods = ["mean", "variance", "entropy"][: 2 if name == "NoncentralChi2" else 3]
    for index, method in enumerate(methods):
        sweep(
            lambda method=method, **given: getattr(family(**given), method)(),
            lambda index=index, **given: TRUTHS[name].moments(*given.values())[index],
            floor=0.1 * (method == "entropy"),
            digits=60,
            **given,
        )


@pytest.mark.parametrize("name", TRUTHS)
def test_draws_are_scored_finitely(name, sweep):
    ours = getattr(distributions, name)(**parameters_for(name, sweep, 1e3))
    draws, scores = ours.sample_and_log_prob(100, seed=0)
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(draws, ours.sample(100, seed=0))
    is_inner = (abs(draws) > 1e-30) & (draws < np.minimum(ours.support.high - 0.01, 1e30)) & (draws > -1e30)
    np.testing.assert_allclose(scores[is_inner], ours.log_prob(draws)[is_inner], sweep.tolerance, 3 * sweep.tolerance)


@pytest.mark.parametrize(
    "ours",
    [
        distributions.ExpGamma(1e-4, 3.0),
        distributions.SigmoidBeta(1e-3, 1e-3),
        distributions.Gamma(1e8, 1.0),
        distributions.StudentT(0.05, 0.0, 1.0),
        distributions.GeneralizedNormal(0.0, 1.0, 500.0),
        distributions.NoncentralChi2(0.2, 0.5),
        distributions.NoncentralChi2(1.6, 0.6),
        distributions.NoncentralChi2(1.0, 500.0),
        distributions.VonMises(1.0, 0.0),
        distributions.VonMises(1.0, 1e12),
    ],
    ids=repr,
)
def test_draws_fit_at_extreme_parameters(ours):
    levels = np.linspace(0.05, 0.95, 19)
    counts = np.histogram(ours.sample(20_000, seed=0), [-np.inf, *ours.quantile(levels), np.inf])[0]
    assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.parametrize(
    "build",
    [
        lambda value: distributions.Beta(value / 10, 0.3),
        lambda value: distributions.StudentT(value + 4, 0.0, 1.0),
        lambda value: distributions.GeneralizedNormal(0.0, 1.0, value),
        lambda value: distributions.NoncentralChi2(0.5, value),
        lambda value: distributions.NoncentralChi2(1.6, value / 2),
        lambda value: distributions.NoncentralChi2(value + 0.1, 0.6),
        lambda value: distributions.NoncentralChi2(value, 2.0),
        lambda value: distributions.NormalInverseGaussian(0.0, 1.0, value, 0.8),
        lambda value: distributions.VonMises(0.0, value),
    ],
)
def test_gradients_of_draws_are_unbiased(build):
    exact = pa.grad(lambda value: pa.families.numerical.expectation(build(value), ops.cos))(1.5)
    slopes = pa.grad(lambda value: ops.sum(ops.cos(build(value).sample(seed=0))))(np.full(20_000, 1.5))
    assert abs(slopes.mean() - exact) < 4 * stats.sem(slopes) < 0.3 * abs(exact)


def test_normal_inverse_gaussian(sweep):
    scale, tailweight = sweep.magnitudes(1e-3, 1e6, (2, COUNT))
    given = {
        "loc": 0.0,
        "scale": scale,
        "tailweight": tailweight,
        "skewness": tailweight * np.linspace(-0.99, 0.99, COUNT),
    }
    ours = distributions.NormalInverseGaussian(**given)
    x = ours.mean() + ours.stddev() * np.array([[-300], [0.5], [6]])
    log_prob = method_of("NormalInverseGaussian", "log_prob")
    sweep(log_prob, lambda **at: log_normal_inverse_gaussian(*at.values()), floor=1, digits=25, x=x, **given)


def test_the_density_at_zero():
    shapes = np.array([0.5, 1.0, 2.0])
    np.testing.assert_allclose(distributions.Gamma(shapes, 3.0).prob(0.0), [np.inf, 3, 0])
    np.testing.assert_allclose(distributions.Beta(shapes, 3.0).prob(0.0), [np.inf, 3, 0])
    np.testing.assert_allclose(distributions.FisherSnedecor(2 * shapes, 3.0).prob(0.0), [np.inf, 1, 0])
    np.testing.assert_allclose(distributions.NoncentralChi2(2 * shapes, 3.0).prob(0.0), [np.inf, np.exp(-1.5) / 2, 0])
    np.testing.assert_allclose(distributions.Chi(shapes, validate_args=True).prob(0.0), [np.inf, np.sqrt(2 / np.pi), 0])


@pytest.mark.parametrize(
    ("function", "at", "slope"),
    [
        (lambda x: distributions.StudentT(3.0, 0.0, 1.0).cdf(x), 0.0, stats.t.pdf(0, 3)),
        (lambda p: distributions.StudentT(3.0, 0.0, 1.0).quantile(p), 0.5, 1 / stats.t.pdf(0, 3)),
        (lambda x: distributions.GeneralizedNormal(0.0, 1.0, 1.0).cdf(x), 0.0, 0.5),
        (lambda x: distributions.VonMises(0.0, 2.0).cdf(x), 0.0, stats.vonmises.pdf(0, 2)),
        (lambda shift: distributions.NoncentralChi2(4.0, shift).log_prob(6.0), 0.0, 0.25),
        (lambda shift: distributions.NoncentralChi2(2.0, shift).log_prob(0.0), 1.0, -0.5),
        (lambda rate: distributions.Gamma(1.0, rate).log_prob(0.0), 4.0, 0.25),
        (lambda rate: distributions.Gamma(3.0, rate).log_cdf(1e-300), 1e-100, 3e100),
        (lambda log_rate: distributions.Gamma(3.0, log_rate=log_rate).log_prob(1.0), -2000.0, 3.0),
        (lambda x: distributions.ExpGamma(2.0, 1.0).log_cdf(x), -3000.0, 2.0),
        (lambda x: distributions.SigmoidBeta(2.0, 3.0).log_survival_function(x), 3000.0, -3.0),
        (lambda df: distributions.StudentT(df, 0.0, 1.0).log_cdf(-1e200), 1.0, -np.log(1e200) + np.log(2) - 0.5),
    ],
)
def test_gradients_at_awkward_points(function, at, slope):
    np.testing.assert_allclose(pa.grad(function)(at), slope, 1e-9)


def test_von_mises_scores_angles_from_any_turn():
    ours = distributions.VonMises(3.0, 2.0)
    np.testing.assert_allclose(ours.log_prob([-3.0, 9.0]), stats.vonmises.logpdf([-3.0, 9.0], 2.0, 3.0))


def test_parameters_that_do_not_fit_together():
    with pytest.raises(ValueError, match="peak must lie between low and high"):
        distributions.PERT(0.0, 2.0, 1.0)
    with pytest.raises(ValueError, match="skewness"):
        distributions.NormalInverseGaussian(0.0, 1.0, 1.0, -1.0)


@pytest.mark.parametrize(("dtype", "limit"), [("float64", 1e-11), ("float32", 1e-5)])
def test_normal_inverse_gaussian_over_its_table_of_bessel_functions(dtype, limit):
    alpha = np.exp(np.linspace(-36, 36, 500)).astype(dtype)
    found = distributions.NormalInverseGaussian(0.0, 1.0, alpha, 0.0).log_prob(0.0)
    alpha = alpha.astype(float)
    np.testing.assert_allclose(found, np.log(alpha * special.k1e(alpha) / np.pi), limit, limit)
