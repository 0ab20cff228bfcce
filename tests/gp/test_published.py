"""Real data, against published results and other libraries' figures."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import probabstract as pa
from probabstract import kernels
from probabstract.distributions import GaussianProcess, SparseGaussianProcess

LEVEL = 341.4309023941068
PREDICTIONS = np.array(
    [
        [1958.458, 317.255745, 0.234043, 0.136660],
        [1980.0, 337.256328, 0.218184, 0.107257],
        [2005.0, 377.989356, 0.611728, 0.581473],
        [2010.0, 386.010060, 1.296877, 1.282884],
        [2023.958, 407.556258, 3.958412, 3.953849],
    ]
)
"""Year, mean, and the standard deviation with and without noise, from scikit-learn."""


@pytest.fixture(scope="module")
def mauna_loa(shared):
    """The model of Rasmussen and Williams, section 5.4.3."""
    table = np.genfromtxt(shared / "data/mauna_loa_co2.csv", delimiter=",", names=True)
    kernel = (
        kernels.ExponentiatedQuadratic(66, 67)
        + kernels.ExponentiatedQuadratic(2.4, 90) * kernels.ExpSinSquared(1, 1.3, 1)
        + kernels.RationalQuadratic(0.66, 1.2, scale_mixture_rate=0.78)
        + kernels.ExponentiatedQuadratic(0.18, 0.134)
    )
    return GaussianProcess(kernel, table["t"], LEVEL, 0.19**2), table["co2"]


def test_carbon_dioxide_likelihood_and_predictions(backend, mauna_loa):
    prior, co2 = mauna_loa
    assert float(prior.log_prob(co2)) == pytest.approx(-116.539733, abs=1e-6)
    posterior = prior.posterior_predictive(co2, PREDICTIONS[:, 0])
    found = [posterior.mean(), posterior.stddev(), posterior.copy(predictive_noise_variance=0).stddev()]
    np.testing.assert_allclose([pa.to_numpy(x) for x in found], PREDICTIONS[:, 1:].T, 0, 2e-6)


def test_fitting_improves_on_the_published_model(mauna_loa):
    result = pa.infer.fit(*mauna_loa, fixed=["period", "mean_fn"])
    assert result.converged and result.log_likelihood > -115.5


def test_the_sparse_process_nears_the_published_error_on_proteins(shared):
    """A fifth of the training rows and a short fit. `python -m benchmarks.protein` makes the full one."""
    table = np.loadtxt(shared / "data/protein.csv", delimiter=",", skiprows=1)
    table = (table - table.mean(0)) / table.std(0)
    np.random.RandomState(0).shuffle(table)
    train, test = table[:41157], table[41157:]
    start = SparseGaussianProcess(kernels.ExponentiatedQuadratic(), train[::5, :-1], 100)
    fitted = pa.infer.fit(start, train[::5, -1], max_iterations=60).distribution
    predicted = fitted.at(train[:, :-1]).posterior_predictive(train[:, -1], test[:, :-1]).mean()
    assert np.sqrt(np.mean((predicted - test[:, -1]) ** 2)) < 0.76


def test_the_example_forecasts_six_years_ahead(tmp_path):
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples/co2_forecast.py"))["main"](tmp_path)
    assert found["log likelihood when fitted"] > found["log likelihood at the start"]
    assert found["forecast error, ppm"] < 2.5 and (tmp_path / "co2_forecast.png").exists()
