"""Every structured Gaussian agrees with SciPy's dense one."""

import numpy as np
import pytest
from scipy import linalg, stats

import probabstract as pa
from probabstract import distributions as d

RNG = np.random.default_rng(0)
LOC, SCALES, FACTORS = RNG.normal(size=6), RNG.uniform(0.5, 2, 6), RNG.normal(size=(6, 2))
DENSE = np.diag(SCALES) + FACTORS @ FACTORS.T
ROW, STEPS = np.array([5.0, 1.5, -0.5, 0.25, -0.5, 1.5]), np.arange(1, 7)
CASES = {
    "tril": (d.MultivariateNormal(LOC, np.linalg.cholesky(DENSE)), DENSE),
    "identity": (d.MultivariateNormalTriL(LOC), np.eye(6)),
    "full": (d.MultivariateNormalFullCovariance(LOC, DENSE), DENSE),
    "diag": (d.MultivariateNormalDiag(0.5, SCALES), np.diag(SCALES**2)),
    "factors": (d.MultivariateNormalDiagPlusLowRankCovariance(LOC, SCALES, FACTORS), DENSE),
    "no factors": (d.MultivariateNormalDiagPlusLowRank(LOC, SCALES), np.diag(SCALES**2)),
    "low-rank scale": (d.MultivariateNormalDiagPlusLowRank(None, SCALES, FACTORS), DENSE @ DENSE),
    "circulant row": (d.CirculantNormal(LOC, ROW), linalg.circulant(ROW)),
    "circulant rfft": (d.CirculantNormal(LOC, covariance_rfft=np.fft.rfft(ROW).real), linalg.circulant(ROW)),
    "walk": (d.GaussianRandomWalk(0.5, 6), np.minimum.outer(STEPS, STEPS) / 4),
}


@pytest.mark.parametrize("case", CASES)
def test_matches_the_dense_gaussian(case):
    gaussian, covariance = CASES[case]
    frozen = stats.multivariate_normal(gaussian.mean(), covariance)
    draws, log_probs = gaussian.sample_and_log_prob((4000, 5), seed=1)
    np.testing.assert_array_equal(draws, gaussian.sample((4000, 5), seed=1))
    np.testing.assert_allclose(log_probs, frozen.logpdf(draws), rtol=1e-10)
    np.testing.assert_allclose(gaussian.log_prob(draws), log_probs, rtol=1e-10)
    np.testing.assert_allclose(gaussian.covariance(), covariance, atol=1e-12)
    np.testing.assert_allclose(gaussian.stddev() ** 2, np.diag(covariance))
    np.testing.assert_allclose(gaussian.entropy(), frozen.entropy())
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - frozen.mean).reshape(-1, 6).T)
    np.testing.assert_allclose(white @ white.T / 20_000, np.eye(6), atol=0.05)


def test_samples_broadcast_against_a_batch_of_factors():
    factors, x = np.linalg.cholesky([DENSE, DENSE @ DENSE]), RNG.normal(size=(3, 4, 1, 1, 6))
    found = d.MultivariateNormalTriL(RNG.normal(size=(5, 1, 1)) * 0, factors).log_prob(x)
    expected = np.stack([stats.multivariate_normal(cov=m @ m.T).logpdf(x[:, :, 0, 0]) for m in factors], -1)
    np.testing.assert_allclose(found, np.broadcast_to(expected[:, :, None], (3, 4, 5, 2)))


def test_low_rank_forms_never_build_the_matrix():
    size = 200_000  # the matrix would take 320 GB
    factors = np.ones((size, 1)) / np.sqrt(size)
    for gaussian, log_det in [
        (d.MultivariateNormalDiagPlusLowRankCovariance(cov_perturb_factor=factors), np.log(2) / 2),
        (d.MultivariateNormalDiagPlusLowRank(scale_perturb_factor=factors), np.log(2)),
    ]:
        assert gaussian.log_prob(np.zeros(size)) == pytest.approx(-log_det - size / 2 * np.log(2 * np.pi), rel=1e-12)
        assert gaussian.sample(seed=0).shape == gaussian.variance().shape == (size,)


def test_a_tiny_diagonal_under_large_factors_keeps_float32_accuracy():
    parameters = [LOC.astype("float32"), (SCALES * 1e-4).astype("float32"), FACTORS.astype("float32")]
    gaussian = d.MultivariateNormalDiagPlusLowRankCovariance(*parameters)
    loc, diagonal, factors = [x.astype(float) for x in parameters]
    x = gaussian.sample(20, seed=0)
    expected = stats.multivariate_normal(loc, np.diag(diagonal) + factors @ factors.T).logpdf(x)
    np.testing.assert_allclose(gaussian.log_prob(x), expected, rtol=1e-4)


def test_zero_sums_along_two_axes():
    gaussian = d.ZeroSumNormal(1.5, (2, 3))
    covariance = 1.5**2 * np.kron(np.eye(2) - 1 / 2, np.eye(3) - 1 / 3)
    draws = gaussian.sample(50, seed=0)
    frozen = stats.multivariate_normal(cov=covariance, allow_singular=True)
    np.testing.assert_allclose(gaussian.log_prob(draws), frozen.logpdf(draws.reshape(50, 6)))
    np.testing.assert_allclose(gaussian.covariance().reshape(6, 6), covariance, atol=1e-15)
    assert gaussian.log_prob([[1.0, -1.0, 0.0], [1.0, -1.0, 0.0]]) == -np.inf


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: d.MultivariateNormalFullCovariance([0, 0], [[1, 2], [2, 1]]), "symmetric and positive definite"),
        (lambda: d.MultivariateNormal([0, 0], [[2, 1], [1, 2]]), "scale_tril must be lower triangular"),
        (lambda: d.MultivariateNormalDiag([0, 0, 0], [1, 1]), r"loc \(3,\), scale_diag \(2,\)"),
        (lambda: d.MultivariateNormalDiag(0.0), "needs its event size"),
        (lambda: d.MultivariateNormalDiagPlusLowRank(LOC, SCALES, FACTORS, SCALES), "sizes do not agree"),
        (lambda: d.MatrixNormal(np.zeros((2, 3)), np.eye(2), np.eye(2)), "sizes do not agree"),
        (lambda: d.CirculantNormal(0.0, [3.0, 1.0, 0.5]), "the same at the lags"),
        (lambda: d.CirculantNormal(0.0, [1.0, 2.0, 2.0]), "positive definite"),
        (lambda: d.CirculantNormal(LOC, covariance_rfft=[1.0, 2.0]), "needs 4 entries"),
        (lambda: d.GaussianRandomWalk(1.0, 2.5), "num_steps must be a positive integer"),
        (lambda: d.ZeroSumNormal(1.0, ()), "event_shape"),
        (lambda: d.WishartTriL(1.5, np.eye(3)), "df must be above"),
        (lambda: d.InverseWishart(5.0), "exactly one of"),
        (lambda: d.LKJ(0), "dimension must be a positive integer"),
        (lambda: d.VonMisesFisher([1.0, 1.0], 2.0), "unit vector"),
        (lambda: d.PowerSpherical([1.0], 2.0), "length 2 or more"),
        (lambda: d.Dirichlet(2.0), "needs a last axis"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_full_covariance_has_the_symmetric_gradient():
    precision = np.linalg.inv(DENSE)
    gradient = pa.grad(lambda m: d.MultivariateNormalFullCovariance(None, m).log_prob(LOC))(DENSE)
    np.testing.assert_allclose(gradient, (np.outer(precision @ LOC, precision @ LOC) - precision) / 2, atol=1e-12)
