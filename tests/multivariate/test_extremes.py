"""Large, small and boundary parameters against mpmath, in both dtypes."""

import mpmath as mp
import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions as d

LIMITS = {"float64": 1e-9, "float32": 1e-4}


@pytest.fixture(params=LIMITS)
def close(request):
    """Selects a dtype, and compares at its limit. Sums of logarithms that may cancel take a `floor` of 1."""

    def compare(found, expected, floor=0.0):
        assert found.dtype == request.param
        limit = LIMITS[request.param]
        np.testing.assert_allclose(found, np.array(expected, float), rtol=limit, atol=limit * floor)

    with pa.using(dtype=request.param), mp.workdps(60):
        yield compare


@pytest.mark.parametrize("size", [2.0**-40, 2.0**-10, 1.0, 2.0**6, 2.0**20])
def test_dirichlet(close, size):
    a, x = [mp.mpf(size) * k for k in (1, 2, 5)], [0.125 + 2.0**-12, 0.25, 0.625 - 2.0**-12]
    family, total = d.Dirichlet([float(k) for k in a]), sum(a)
    log_beta = sum(mp.loggamma(k) for k in a) - mp.loggamma(total)
    close(family.log_prob(x), sum((k - 1) * mp.log(y) for k, y in zip(a, x, strict=True)) - log_beta, 1)
    close(family.entropy(), log_beta + sum((k - 1) * (mp.digamma(total) - mp.digamma(k)) for k in a), 1)
    slopes = [mp.log(y) + mp.digamma(total) - mp.digamma(k) for k, y in zip(a, x, strict=True)]
    close(pa.grad(lambda a: d.Dirichlet(a).log_prob(x))(family.concentration), slopes, 0.01)


def test_dirichlet_on_the_boundary(close):
    found = d.Dirichlet([[1.0, 2.0], [2.0, 2.0], [0.25, 2.0], [0.75, 2.0]]).log_prob([0.0, 1.0])
    close(found, [mp.log(2), -mp.inf, mp.inf, mp.inf])
    close(pa.grad(lambda b: d.Dirichlet(pa.ops.stack([1.0, b])).log_prob([0.0, 1.0]))(8.0), 0.125)
    close(pa.grad(d.Dirichlet([1.0, 3.0]).log_prob)(np.array([0.0, 1.0])), [0.0, 2.0], 1)
    close(d.Dirichlet([2.0**30, 1.0]).variance(), [mp.mpf(2**30) / (2**30 + 1) ** 2 / (2**30 + 2)] * 2)


@pytest.mark.parametrize("df", [2.0**-10, 3.0, 2.0**20, 2.0**50])
def test_student_t(close, df):
    family, half = d.MultivariateStudentT(df, 0.0, np.eye(3)), mp.mpf(df) / 2
    constant = mp.loggamma(half + 1.5) - mp.loggamma(half) - 1.5 * mp.log(mp.pi * df)
    for x in (0.5, 2.0**100):
        close(family.log_prob([x, 0.0, 0.0]), constant - (half + 1.5) * mp.log1p(mp.mpf(x) ** 2 / df))
    close(family.entropy(), (half + 1.5) * (mp.digamma(half + 1.5) - mp.digamma(half)) - constant)


@pytest.mark.parametrize("df", [1 + 2.0**-10, 5.0, 2.0**20])
def test_wisharts(close, df):
    x, nu = mp.matrix([[1, 2.0**-11], [2.0**-11, 1 + 2.0**-10]]) * 2 ** round(np.log2(df)), mp.mpf(df)
    constant = -nu * mp.log(2) - mp.log(mp.pi) / 2 - mp.loggamma(nu / 2) - mp.loggamma((nu - 1) / 2)
    point = np.array(x.tolist(), float)
    expected = constant + (nu - 3) / 2 * mp.log(mp.det(x)) - (x[0, 0] + x[1, 1]) / 2
    close(d.WishartTriL(df, np.eye(2)).log_prob(point), expected, 1)
    size, inverse = mp.mpf(4) ** round(np.log2(df)), x**-1
    expected = (
        constant + nu * mp.log(size) - (nu + 3) / 2 * mp.log(mp.det(x)) - size * (inverse[0, 0] + inverse[1, 1]) / 2
    )
    scale = float(size) * np.eye(2)
    for given in [{"scale_matrix": scale}, {"rate_matrix": np.linalg.inv(scale)}, {"scale_tril": np.sqrt(scale)}]:
        close(d.InverseWishart(df, **given).log_prob(point), expected, 1)


@pytest.mark.parametrize("eta", [2.0**-20, 1.0, 2.5, 19.0, 2.0**20])
def test_correlations_in_two_dimensions(close, eta):
    r, a = 2.0**-10, mp.mpf(eta)
    close(d.LKJ(2, eta).log_prob([[1, r], [r, 1]]), (a - 1) * mp.log(1 - r**2) - mp.log(mp.beta(a, 0.5)), 1)
    mean = mp.beta(a + 0.5, 0.5) / mp.beta(a, 0.5)
    close(d.CholeskyLKJ(2, eta).mean(), [[1, 0], [0, mean]])
    close(d.CholeskyLKJ(2, eta).variance(), [[0, 0], [1 / (2 * a + 1), a / (a + 0.5) - mean**2]])


def log_area(length):
    return mp.log(2 * mp.pi ** (mp.mpf(length) / 2) / mp.gamma(mp.mpf(length) / 2))


@pytest.mark.parametrize("length", [2, 3, 10, 512])
@pytest.mark.parametrize("kappa", [2.0**-20, 0.5, 3.0, 12.0, 25.0, 100.0, 2.0**12, 2.0**30])
def test_von_mises_fisher(close, length, kappa):
    axis, order = np.eye(length)[0], mp.mpf(length) / 2 - 1
    family, bessel = d.VonMisesFisher(axis, kappa), mp.besseli(order, kappa, maxterms=10**5)
    constant = order * mp.log(kappa) - (order + 1) * mp.log(2 * mp.pi) - mp.log(bessel)
    ratio = mp.besseli(order + 1, kappa, maxterms=10**5) / bessel
    close(family.log_prob(axis), constant + kappa, 1)
    close(family.mean()[0], ratio)
    close(family.variance()[:2], [1 - ratio**2 - (length - 1) * ratio / kappa, ratio / kappa])
    close(family.entropy(), -constant - kappa * ratio, 1)
    close(pa.grad(lambda k: d.VonMisesFisher(axis, k).log_prob(axis))(kappa), 1 - ratio)
    close(family.kl_divergence(d.SphericalUniform(length)), constant + kappa * ratio + log_area(length))


@pytest.mark.parametrize("length", [2, 3, 30])
def test_von_mises_fisher_on_every_piece_of_its_tables(close, length):
    shares, order = np.arange(1, 300) / 300, mp.mpf(length) / 2 - 1
    kappas = (20 * shares / (1 - shares)).astype(np.float32).tolist()
    ratios = np.array([mp.besseli(order + 1, kappa) / mp.besseli(order, kappa) for kappa in kappas])
    family = d.VonMisesFisher(np.eye(length)[0], kappas)
    close(family.mean()[:, 0], ratios)
    close(family.variance()[:, 0], 1 - ratios**2 - (length - 1) * ratios / kappas)


@pytest.mark.parametrize("length", [2, 3, 512])
@pytest.mark.parametrize("kappa", [0.0, 2.0**-20, 3.0, 2.0**30])
def test_power_spherical(close, length, kappa):
    axis, b = np.eye(length)[0], mp.mpf(length - 1) / 2
    family, a = d.PowerSpherical(axis, kappa), b + kappa
    log_peak = mp.log(mp.beta(b, b) / mp.beta(a, b)) - log_area(length)
    close(family.log_prob([axis, -axis]), [log_peak, -mp.inf if kappa else log_peak], 1)
    close(family.entropy(), kappa * (mp.digamma(a + b) - mp.digamma(a)) - log_peak, 1)


def test_no_concentration_is_uniform(close):
    close(d.VonMisesFisher([0.6, 0.8], 0.0).log_prob([1.0, 0.0]), -mp.log(2 * mp.pi))
    close(pa.grad(lambda k: d.VonMisesFisher([0.6, 0.8], k).log_prob([1.0, 0.0]))(0.0), 0.6)


def test_relaxed_on_the_boundary_and_without_a_category(close):
    close(
        d.RelaxedOneHotCategorical([0.5, 1.0, 2.0], probs=[1.0, 3.0]).log_prob([0.0, 1.0]), [mp.inf, mp.log(3), -mp.inf]
    )
    masked, plain = [d.RelaxedOneHotCategorical(0.5, probs=p) for p in ([0.25, 0.0, 0.75], [0.25, 0.75])]
    close(masked.log_prob([[0.5, 0.0, 0.5], [0.5, 0.25, 0.25]]), [plain.log_prob([0.5, 0.5]), -mp.inf])
    assert not masked.sample(10, seed=0)[:, 1].any()
    close(d.LogisticNormal(0.0, [1.0, 1.0]).log_prob([0.0, 0.5, 0.5]), -mp.inf)
