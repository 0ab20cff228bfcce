"""Draws agree with the density, the moments and their gradients."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import distributions as d, ops

TRIL, AXIS = np.array([[1, 0, 0], [0.5, 0.75, 0], [-1, 0.25, 2]]), np.array([-2, 3, 6]) / 7
COUNT = 40_000
FAMILIES = {
    "Dirichlet": lambda t: d.Dirichlet(t * np.array([0.1, 0.5, 1.0])),
    "MultivariateStudentT": lambda t: d.MultivariateStudentT(3 * t, AXIS, TRIL),
    "MatrixNormal": lambda t: d.MatrixNormal(TRIL[:, :2], t * TRIL, TRIL[:2, :2]),
    "WishartTriL": lambda t: d.WishartTriL(2 + t, TRIL),
    "InverseWishart": lambda t: d.InverseWishart(2 + 4 * t, scale_tril=TRIL),
    "LKJ": lambda t: d.LKJ(4, t),
    "CholeskyLKJ": lambda t: d.CholeskyLKJ(4, t),
    "VonMisesFisher": lambda t: d.VonMisesFisher(AXIS, t),
    "VonMisesFisher on the circle": lambda t: d.VonMisesFisher([0.6, -0.8], t),
    "PowerSpherical": lambda t: d.PowerSpherical(AXIS, t),
    "SphericalUniform": lambda t: d.SphericalUniform(3),
    "ZeroSumNormal": lambda t: d.ZeroSumNormal(t, 2),
    "RelaxedOneHotCategorical": lambda t: d.RelaxedOneHotCategorical(t, logits=AXIS),
    "ExpRelaxedOneHotCategorical": lambda t: d.ExpRelaxedOneHotCategorical(t, logits=AXIS),
    "LogisticNormal": lambda t: d.LogisticNormal(AXIS, np.ones(3) / t),
}


def assert_mean(terms, expected):
    """Within five standard errors."""
    assert np.all(np.abs(terms.mean(0) - expected) <= 5 * terms.std(0) / np.sqrt(len(terms)) + 1e-10)


@pytest.mark.parametrize("name", FAMILIES)
def test_draws_have_the_stated_density_and_moments(name):
    family = FAMILIES[name](4.0)
    draws, log_probs = family.sample_and_log_prob(COUNT, seed=0)
    np.testing.assert_array_equal(draws[:10], family.sample(10, seed=0))
    np.testing.assert_allclose(family.log_prob(draws), log_probs, rtol=1e-8, atol=1e-8)
    if not name.startswith(("Relaxed", "Logistic")):
        assert_mean(-log_probs, family.entropy())
    if "Relaxed" not in name and "Logistic" not in name:
        offsets = (draws - family.mean()).reshape(COUNT, -1)
        covariance = family.covariance().reshape(offsets.shape[1], -1)
        assert_mean(offsets, 0)
        assert_mean(offsets[:, :, None] * offsets[:, None, :], covariance)
        np.testing.assert_allclose(family.variance().ravel(), np.diag(covariance), rtol=1e-12)


@pytest.mark.parametrize("size", [1e-3, 1e7])
@pytest.mark.parametrize("name", FAMILIES)
def test_extreme_draws_have_finite_scores_in_float32(name, size):
    with pa.using(dtype="float32"):
        assert np.isfinite(FAMILIES[name](size).sample_and_log_prob(2000, seed=0)[1]).all()


@pytest.mark.parametrize("name", FAMILIES)
def test_float32_draws_are_in_the_support(name):
    with pa.using(dtype="float32"):
        family = FAMILIES[name](4.0)
        assert np.isfinite(family.log_prob(family.sample(5000, seed=0))).all()


@pytest.mark.parametrize("name", ["Dirichlet", "WishartTriL", "CholeskyLKJ", "PowerSpherical", "VonMisesFisher"])
def test_gradients_of_draws_are_unbiased(name):
    def averages(t):
        return FAMILIES[name](t[:, None] if name == "Dirichlet" else t)

    def last(x):
        return ops.reshape(x, (len(t), -1))[:, -1]

    t = np.full(4000, 2.0)
    slopes = pa.grad(lambda t: ops.sum(last(averages(t).sample(seed=0))))(t)
    assert_mean(slopes, (last(averages(t + 1e-5).mean()) - last(averages(t - 1e-5).mean()))[0] / 2e-5)


@pytest.mark.parametrize("kappa", [0.01, 2.0, 50.0, 1e5])
def test_the_von_mises_fisher_slope_keeps_the_quantile(kappa):
    # In three dimensions 1 − cos θ is an exponential cut off at 2, whose quantile function is known.
    def versines(kappa):
        draws = d.VonMisesFisher([1.0, 0.0, 0.0], kappa).sample(seed=0)
        return ops.sum(ops.square(draws - np.array([1.0, 0.0, 0.0])), -1) / 2

    u = versines(np.full(200, kappa))
    share = np.expm1(-kappa * u) / np.expm1(-2 * kappa)
    expected = (2 * share * np.exp(kappa * (u - 2)) - u) / kappa
    np.testing.assert_allclose(pa.grad(lambda k: ops.sum(versines(k)))(np.full(200, kappa)), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("length", "kappa"), [(2, 1e4), (3, 0.0), (3, 0.7), (3, 1e4), (5, 0.0), (5, 8.0), (300, 100.0)]
)
def test_von_mises_fisher_angles(length, kappa):
    cosines = d.VonMisesFisher(np.eye(length)[1], kappa).sample(4000, seed=0)[:, 1]
    angles = np.linspace(0, np.pi, 200_001)[1:-1]
    cdf = np.cumsum(special.softmax(kappa * np.cos(angles) + (length - 2) * np.log(np.sin(angles))))
    assert stats.kstest(np.arccos(cosines), lambda x: np.interp(x, angles, cdf)).pvalue > 1e-4


def test_a_sparse_dirichlet_picks_each_vertex_by_its_weight():
    with pa.using(dtype="float32"):
        draws = d.Dirichlet([1e-5, 3e-5]).sample(COUNT, seed=0)
    assert_mean(draws.astype(float), [0.25, 0.75])
    assert np.mean((draws > 0.4) & (draws < 0.6)) < 1e-4


@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in ("SphericalUniform", "MatrixNormal")])
def test_a_member_of_a_pickled_batch_is_that_distribution(name):
    sizes = np.array([2.0, 4.0])
    batch = FAMILIES[name](sizes[:, None] if name in ("Dirichlet", "LogisticNormal") else sizes)
    draws, single = batch.sample(3, seed=0), FAMILIES[name](4.0)
    np.testing.assert_allclose(batch.log_prob(draws)[:, 1], single.log_prob(draws[:, 1]))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(batch))[1].log_prob(draws[:, 1]), single.log_prob(draws[:, 1]))
