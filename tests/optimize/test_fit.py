import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import distributions
from probabstract.infer import fit

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=201)


@pytest.mark.parametrize(("loc", "scale"), [(3, 2), (1e6, 1e3), (1e-6, 1e-8), (1.7e9, 60), (-40, 1e-3)])
def test_a_normal_in_any_units(loc, scale):
    data = loc + scale * NORMAL
    result = fit(distributions.Normal(0, 1), data)
    assert result.converged
    assert result.distribution.loc == pytest.approx(data.mean(), abs=1e-4 * scale)
    assert result.distribution.scale == pytest.approx(data.std(), rel=1e-4)
    assert result.log_likelihood == pytest.approx(stats.norm(data.mean(), data.std()).logpdf(data).sum(), rel=1e-8)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_gamma_matches_scipy(backend, dtype):
    data = stats.gamma(3.5, scale=0.4).rvs(300, random_state=1)
    shape, _, scale = stats.gamma.fit(data, floc=0)
    with pa.using(dtype=dtype):
        result = fit(distributions.Gamma(1.0, 1.0), data)
    found = [pa.to_numpy(result.distribution.concentration), pa.to_numpy(result.distribution.rate)]
    assert result.converged and found[0].dtype == dtype
    np.testing.assert_allclose(found, [shape, 1 / scale], rtol=1e-6 if dtype == "float64" else 3e-3)


def test_a_maximum_at_a_kink():
    result = fit(distributions.Laplace(0.5, 3.0), NORMAL)
    assert result.converged
    assert result.distribution.loc == pytest.approx(np.median(NORMAL), abs=1e-4)
    assert result.distribution.scale == pytest.approx(np.abs(NORMAL - np.median(NORMAL)).mean(), rel=1e-4)


def test_a_maximum_at_the_edge_of_the_support():
    result = fit(distributions.Uniform(-10, 10), NORMAL)
    assert result.converged
    np.testing.assert_allclose([result.distribution.low, result.distribution.high], [NORMAL.min(), NORMAL.max()], 1e-5)


@pytest.mark.parametrize("start", [distributions.Normal(0, 1), distributions.Normal(2, 1), distributions.Uniform(0, 5)])
def test_an_unbounded_likelihood_is_not_convergence(start):
    assert not fit(start, np.full(10, 2.0)).converged


def test_vectors_and_matrices_keep_their_constraints():
    data = RNG.normal(size=(300, 3)) @ RNG.normal(size=(3, 3)) + 5
    result = fit(distributions.MultivariateNormalTriL(np.zeros(3), np.eye(3)), data)
    assert result.converged
    np.testing.assert_allclose(result.distribution.covariance(), np.cov(data.T, ddof=0), rtol=1e-4)


def test_probabilities_leave_a_boundary_and_infinite_logits_stay():
    data = np.repeat([0, 1, 2], [10, 30, 60])
    found = fit(distributions.Categorical(probs=[0.5, 0.5, 0.0]), data).distribution
    np.testing.assert_allclose(found.probs, [0.1, 0.3, 0.6], rtol=1e-5)
    found = fit(distributions.Categorical(logits=[0.0, 0.0, 0.0, -np.inf]), data).distribution
    np.testing.assert_allclose(found.probs_parameter(), [0.1, 0.3, 0.6, 0], rtol=1e-5)


def test_counts_stay_and_parameters_can_be_fixed():
    found = fit(distributions.Binomial(10, probs=0.5), [2, 3, 4]).distribution
    assert found.total_count == 10 and found.probs == pytest.approx(0.3)
    found = fit(distributions.Normal(1.0, 1.0), NORMAL, fixed="loc").distribution
    assert found.loc == 1 and found.scale == pytest.approx(np.sqrt(np.mean((NORMAL - 1) ** 2)))


def test_a_mixture_through_its_parts():
    data = np.concatenate([NORMAL, 20 + 2 * NORMAL[:67]])
    start = distributions.MixtureSameFamily(
        distributions.Categorical(logits=[0.0, 0.0]), distributions.Normal([1.0, 15.0], [3.0, 3.0])
    )
    result = fit(start, data)
    assert result.converged
    np.testing.assert_allclose(result.distribution.mixture_distribution.probs_parameter(), [0.75, 0.25], rtol=1e-5)


def test_masked_data_are_left_out():
    missing = np.arange(201) % 3 == 0
    found = fit(distributions.Normal(0, 1), np.where(missing, np.nan, NORMAL), mask=missing).distribution
    assert found.scale == pytest.approx(NORMAL[~missing].std())


@pytest.mark.parametrize(
    ("start", "data", "message"),
    [
        (distributions.Normal(0, 1), [1.0, np.nan], r"NaN at index \(1,\)"),
        (distributions.Normal(0, 1), [], "no data"),
        (distributions.Normal([0, 0, 0], 1), np.ones((3, 1)), "would be repeated"),
        (distributions.Gamma(1, 1), [1.0, -1.0], "outside its support"),
    ],
)
def test_bad_data_are_named(start, data, message):
    with pytest.raises(ValueError, match=message):
        fit(start, data)
