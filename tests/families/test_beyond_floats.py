"""Results that are moderate though some step toward them overflows, underflows or cancels."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import bijectors, distributions as pd, ops


def moments(distribution):
    return [distribution.mean(), distribution.variance(), distribution.entropy()]


@pytest.mark.parametrize("log", [bijectors.Log(), bijectors.Invert(bijectors.Exp())])
def test_the_logarithm_of_a_variable_that_underflows(log, sweep):
    a = np.array([2.0**-10, 2.0**-6, 3.0])
    frozen = stats.loggamma(a)
    expected = [frozen.mean(), frozen.var(), frozen.entropy()]
    np.testing.assert_allclose(moments(log(pd.Gamma(a, 1.0))), expected, sweep.tolerance)
    slope = pa.grad(lambda a: ops.sum(log(pd.Gamma(a, 1.0)).variance()))(a)
    np.testing.assert_allclose(slope, special.polygamma(2, a), sweep.tolerance)


def test_a_variance_far_out_in_the_tail(sweep):
    frozen = stats.lognorm(5.0)
    found = moments(bijectors.Exp()(pd.Normal(0.0, 5.0)))
    np.testing.assert_allclose(found, [frozen.mean(), frozen.var(), frozen.entropy()], sweep.tolerance)


def test_moments_through_a_steep_staircase():
    stairs, (nodes, weights) = bijectors.Softfloor(0.05), special.roots_legendre(30)
    x = (np.arange(-20, 20)[:, None] + (nodes + 1) / 2) / 2
    masses, (y, log_det) = weights / 4 * stats.norm(0.3).pdf(x), stairs.forward_and_log_det(x)
    mean = np.sum(masses * y)
    expected = [mean, np.sum(masses * (y - mean) ** 2), stats.norm.entropy() + np.sum(masses * log_det)]
    np.testing.assert_allclose(moments(stairs(pd.Normal(0.3, 1.0))), expected, 1e-9)


def test_the_entropy_of_a_warped_normal_whose_values_overflow(sweep):
    def entropy(tailweight):
        stretch = mp.quad(lambda z: mp.npdf(z) * mp.log(mp.cosh((z - 2) / tailweight)), [-12, 0, 1.9, 2, 2.1, 12])
        return mp.log(2 * mp.pi * mp.e) / 2 - mp.log(tailweight) + stretch

    sweep(
        lambda tailweight: pd.JohnsonSU(2.0, tailweight, 0.0, 1.0).entropy(), entropy, digits=15, tailweight=[0.01, 2]
    )


def test_the_entropy_of_counts_that_overflow(sweep):
    """With both other parameters 1, the mass is b²·k!·Γ(b) / Γ(k + b + 2)."""

    def entropy(b):
        def term(k):
            log_mass = mp.log(b * b) + mp.loggamma(k + 1) + mp.loggamma(b) - mp.loggamma(k + b + 2)
            return -mp.exp(log_mass) * log_mass

        def far(t):
            log_mass = mp.log(b * b * mp.gamma(b)) - (b + 1) * t
            return -mp.exp(log_mass + t) * log_mass

        start = mp.mpf(200)
        ends = term(start) / 2 - mp.diff(term, start) / 12
        near = mp.quad(lambda t: term(mp.exp(t)) * mp.exp(t), [mp.log(start), 12, 30])
        return mp.fsum(term(k) for k in range(200)) + ends + near + mp.quad(far, [30, 300, 3000, 30000])

    sweep(lambda b: pd.BetaNegativeBinomial(1.0, b, 1.0).entropy(), entropy, digits=30, b=[0.02, 0.25])


POWER_TAILS = {
    "StudentT": (lambda scale: pd.StudentT(3.0, 0.0, scale), 3, 2 * 3**0.5 / np.pi),
    "HalfStudentT": (lambda scale: pd.HalfStudentT(3.0, 0.0, scale), 3, 4 * 3**0.5 / np.pi),
    "Cauchy": (lambda scale: pd.Cauchy(0.0, scale), 1, 1 / np.pi),
    "HalfCauchy": (lambda scale: pd.HalfCauchy(0.0, scale), 1, 2 / np.pi),
    "Levy": (lambda scale: pd.Levy(0.0, scale), 0.5, (2 / np.pi) ** 0.5),
}


@pytest.mark.parametrize("name", POWER_TAILS)
def test_a_power_tail_where_z_overflows(name, sweep):
    build, power, factor = POWER_TAILS[name]
    points = {"x": sweep.limits.max ** np.array([0.6, 0.9, 0.99]), "scale": [[1.0], [1e-6], [1e-15]]}

    def log_tail(x, scale):
        return mp.log(factor) - power * mp.log(x / scale)

    sweep(lambda x, scale: build(scale).log_survival_function(x), log_tail, **points)
    sweep(lambda x, scale: build(scale).log_cdf(x), lambda x, scale: mp.log1p(-mp.exp(log_tail(x, scale))), **points)
    sweep(lambda x, scale: build(scale).log_prob(x), lambda x, scale: log_tail(x, scale) + mp.log(power / x), **points)


def test_a_far_tail_of_the_normal_inverse_gaussian():
    far = pd.NormalInverseGaussian(0.0, 1.5, 7.0, 5.0)
    hazard = np.exp(far.log_prob(8000.0) - far.log_survival_function(8000.0))
    np.testing.assert_allclose(hazard, 7 - 5 + 1.5 / 8000, 1e-7)


@pytest.mark.parametrize(
    ("function", "at", "slope"),
    [
        (lambda x: pd.Cauchy(0.0, 1.0).log_cdf(x), -1e25, 1e-25),
        (lambda x: bijectors.Sinh().inverse(x), 1e25, 1e-25),
        (lambda rate: pd.ExpGamma(2.0, rate).log_cdf(2000.0), 3.0, 0),
        (lambda power: pd.GeneralizedNormal(0.0, 1.0, power).log_cdf(1e20), 25.0, 0),
        (lambda x: bijectors.WeibullCDF(1.0, 50.0).forward(x), 1e10, 0),
        (lambda x: bijectors.GompertzCDF(1.0, 8.0).forward(x), 200.0, 0),
        (lambda logits: pd.Binomial(0, logits=logits).cdf(0), 0.5, 0),
        (lambda probs: pd.Binomial(5, probs=probs).log_cdf(5), 1.0, 0),
        (lambda rate: pd.Poisson(rate).log_survival_function(-1), 0.0, 0),
    ],
)
def test_slopes_beside_an_overflow_or_a_certainty(function, at, slope, sweep):
    np.testing.assert_allclose(pa.grad(function)(at), slope, sweep.tolerance)


def test_a_log_determinant_whose_preimage_rounds_to_an_end(sweep):
    def truth(y, a, b):
        return mp.log(mp.diff(lambda y: (1 - (1 - y) ** (1 / b)) ** (1 / a), y))

    def ours(y, a, b):
        return bijectors.KumaraswamyCDF(a, b).inverse_log_det_jacobian(y)

    sweep(ours, truth, digits=150, y=0.5, a=[16.0, 0.01], b=[0.01, 3.0])


def test_negative_zero_is_zero():
    assert pd.NoncentralChi2(2.0, 1.0).log_prob(-0.0) == pytest.approx(-0.5 - np.log(2))


def test_a_remote_window_on_any_base(sweep):
    def log_tail(x):
        return mp.log1p(x) - x

    def window(low):
        return pd.Truncated(pd.Gamma(2.0, 1.0), low)

    low = np.array([[40.0], [5000.0], [2.0**17]])
    points = {"low": low, "x": low + np.array([0.25, 3.0])}
    sweep(lambda low, x: window(low).log_prob(x), lambda low, x: mp.log(x) - x - log_tail(low), **points)
    sweep(lambda low, x: window(low).cdf(x), lambda low, x: -mp.expm1(log_tail(x) - log_tail(low)), **points)
    sweep(lambda low: window(low).variance(), lambda low: 1 + (2 * low + 1) / (low + 1) ** 2, low=low)


@pytest.mark.parametrize("build", [lambda base: pd.Truncated(base, low=1), lambda base: pd.Hurdle(base, 0.0)])
def test_a_count_that_is_nearly_certain_to_be_one(build, sweep):
    def log_mass(k, rate):
        return k * mp.log(rate) - mp.loggamma(k + 1) - mp.log(mp.expm1(rate))

    def entropy(rate):
        return -mp.fsum(mp.exp(log_mass(k, rate)) * log_mass(k, rate) for k in range(1, 40))

    def variance(rate):
        mean = -rate / mp.expm1(-rate)
        return mean * (1 + rate - mean)

    rate = [1e-9, 1e-4, 0.15, 0.5]
    sweep(lambda rate: build(pd.Poisson(rate)).log_prob(1), lambda rate: log_mass(1, rate), rate=rate)
    sweep(lambda rate: build(pd.Poisson(rate)).entropy(), entropy, rate=rate)
    sweep(lambda rate: build(pd.Poisson(rate)).variance(), variance, rate=rate)


@pytest.mark.parametrize(
    ("distribution", "entropy"),
    [
        (pd.Truncated(pd.Gamma(1e-3, 1.0), high=50.0), stats.gamma(1e-3).entropy()),
        (pd.Folded(pd.StudentT(2e-3, 0.0, 1.0)), stats.t(2e-3).entropy() - np.log(2)),
        (
            pd.MixtureSameFamily(pd.Categorical(probs=[0.5, 0.5]), pd.Gamma([1e-3] * 2, 1.0)),
            stats.gamma(1e-3).entropy(),
        ),
        (pd.Zipf(1 + 2**-10, dtype=float), float(mp.log(mp.zeta(s := 1 + 2**-10)) - s * mp.zeta(s, 1, 1) / mp.zeta(s))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_draws_beyond_the_floats_have_their_own_scores(distribution, entropy, sweep):
    _, scores = distribution.sample_and_log_prob(2000, seed=0)
    assert abs(scores.mean() + entropy) < 4 * scores.std() / np.sqrt(len(scores))


def test_small_divergences_across_families_in_float32():
    def divergence(a):
        entropy = a + mp.loggamma(a) + (1 - a) * mp.digamma(a)
        return mp.log(2 * mp.pi * mp.e * a) / 2 - entropy

    with pa.using(dtype="float32"), mp.workdps(30):
        found = pa.kl_divergence(pd.Gamma([256.0, 2.0**20], 1.0), pd.Normal([256.0, 2.0**20], [16.0, 1024.0]))
        np.testing.assert_allclose(found, [float(divergence(mp.mpf(a))) for a in (256, 2**20)], 1e-4)


@pytest.mark.parametrize("concentration", [[0.3, 0.9, 0.5], [0.3, 1.7, 6.2], [40.0, 15.0, 22.0], [1e-3, 2.0, 1e3]])
def test_the_mode_and_entropy_of_a_dirichlet_multinomial(concentration, sweep):
    counts = np.array([(i, j, 12 - i - j) for i, j in itertools.product(range(13), repeat=2) if i + j <= 12])
    masses, ours = (
        stats.dirichlet_multinomial.pmf(counts, concentration, 12),
        pd.DirichletMultinomial(12, concentration),
    )
    np.testing.assert_array_equal(ours.mode(), counts[masses.argmax()])
    np.testing.assert_allclose(ours.entropy(), special.entr(masses).sum(), sweep.tolerance)
