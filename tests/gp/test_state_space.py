import numpy as np
import pytest

import probabstract as pa
from probabstract import kernels
from probabstract.distributions import GaussianProcess
from probabstract.runtime import trees

KERNELS = [
    kernels.MaternOneHalf(1.2, 0.7),
    kernels.MaternThreeHalves(1.2, 300.0),
    kernels.MaternFiveHalves(1.2, 0.01),
    0.5 * kernels.MaternFiveHalves(1, 2) + kernels.MaternOneHalf(0.3, 9) + kernels.WhiteNoise(0.1),
    kernels.FeatureScaled(kernels.MaternOneHalf(), [2.0]) + 3.0,
]


def both(function):
    results = [trees.flatten(function(solver))[0] for solver in ("state_space", "dense")]
    return [np.concatenate([np.ravel(leaf) for leaf in leaves]) for leaves in results]


@pytest.mark.parametrize("count", [1, 2, 60])
@pytest.mark.parametrize("kernel", KERNELS)
def test_it_gives_the_dense_answers_for_unsorted_points_with_gaps(kernel, count):
    rng = np.random.default_rng(count)
    x, y, extra = rng.uniform(0, 20, count), rng.normal(size=count), rng.uniform(0, 0.2, count)
    missing = np.arange(count) % 5 == 3

    def results(solver):
        def prior(kernel, x, extra):
            return GaussianProcess(kernel, x, 0.3, 0.05, noise_variance_per_point=extra, solver=solver)

        gradients = pa.value_and_grad(lambda y, *given: prior(*given).log_prob(y, is_missing=missing), range(4))
        posterior = prior(kernel, x, extra).posterior_predictive(y, [25.0, x[0], -1.0, 7.0], is_missing=missing)
        return gradients(y, kernel, x, extra), posterior.mean(), posterior.variance(), posterior.sample(seed=0)

    np.testing.assert_allclose(*both(results), 1e-7, 1e-8)


@pytest.mark.parametrize("x", [[0.0, 1.0, 2.5], [0.0, 1.0, 1.0]])
def test_it_takes_the_dense_rung_of_jitter(x):
    found = both(lambda solver: GaussianProcess(kernels.MaternThreeHalves(), x, solver=solver).log_prob([1, 2, 2]))
    np.testing.assert_allclose(*found, 1e-6)


def test_nearly_exact_observations_keep_the_digits_of_the_variance():
    x, new = np.array([0.0, 0.01, 0.02, 1.0]), [-0.01, 0.5]

    def variance(solver):
        prior = GaussianProcess(kernels.MaternThreeHalves(), x, None, 1e-10, solver=solver)
        return prior.posterior_predictive(np.sin(x), new, predictive_noise_variance=0.0).variance()

    np.testing.assert_allclose(*both(variance), 1e-8)


def test_a_long_series_takes_it_unasked():
    rng = np.random.default_rng(0)
    x = np.cumsum(rng.exponential(0.01, 100_000))
    y = np.sin(x) + 0.1 * rng.normal(size=len(x))
    result = pa.infer.fit(GaussianProcess(kernels.MaternThreeHalves(), x), y)
    assert result.converged and result.distribution.observation_noise_variance == pytest.approx(0.01, rel=0.02)
    new = np.linspace(1, 900, 50)
    np.testing.assert_allclose(result.distribution.posterior_predictive(y, new).mean(), np.sin(new), atol=0.07)
