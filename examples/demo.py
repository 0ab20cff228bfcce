"""One model file that names no framework. Run it on every backend with `probabstract compare examples/demo.py`.

The data come with statsmodels: CO2 at Mauna Loa (Keeling and Whorf) and the Nile's flow at Aswan (Cobb, 1978).
"""

from collections.abc import Callable

from statsmodels.datasets import co2, nile

import probabstract as pa
from probabstract import bijectors, distributions, kernels, ops
from probabstract.ops import Array
from probabstract.plugin import MissingCapabilityError


def slope(function: Callable[..., Array], *arguments: Array) -> Array:
    """The gradient in the first argument. A plugin may have no gradients, and `compare` then shows the reason."""
    try:
        return pa.jit(pa.grad(function))(*arguments)
    except MissingCapabilityError as reason:
        return reason


def co2_kernel(trend_years: Array) -> kernels.PositiveSemidefiniteKernel:
    """A long trend, a yearly cycle that drifts, and wobbles of a year or so."""
    trend = kernels.ExponentiatedQuadratic(66.0, trend_years)
    seasons = kernels.ExponentiatedQuadratic(2.4, 90.0) * kernels.ExpSinSquared(1.0, 1.3, period=1.0)
    return trend + seasons + kernels.ExponentiatedQuadratic(0.6, 1.0)


def co2_forecast() -> dict[str, Array]:
    monthly = co2.load_pandas().data["co2"].resample("MS").mean().dropna()
    years, level = (monthly.index.year + (monthly.index.month - 0.5) / 12).to_numpy(), monthly.mean()

    def log_likelihood(trend_years: Array) -> Array:
        process = distributions.GaussianProcess(co2_kernel(trend_years), years, level, observation_noise_variance=0.1)
        return process.log_prob(monthly)

    forecast = distributions.GaussianProcessRegressionModel(
        co2_kernel(67.0), [2005.0, 2010.0, 2020.0], years, monthly, observation_noise_variance=0.1, mean_fn=level
    )
    return {
        "CO2 log likelihood": log_likelihood(67.0),
        "  slope in the trend's length": slope(log_likelihood, 67.0),
        "CO2 in 2005, 2010, 2020": forecast.mean(),
        "  standard deviation": forecast.stddev(),
    }


def nile_regimes() -> dict[str, Array]:
    flow = nile.load_pandas().data["volume"]

    def regimes(levels: Array) -> distributions.HiddenMarkovModel:
        return distributions.HiddenMarkovModel(
            distributions.Categorical(probs=[0.5, 0.5]),
            distributions.Categorical(probs=[[0.97, 0.03], [0.01, 0.99]]),
            distributions.Normal(levels, 125.0),
        )

    levels = [1100.0, 850.0]
    is_low = regimes(levels).posterior_marginals(flow).probs_parameter()[:, 1]
    return {
        "Nile log likelihood": regimes(levels).log_prob(flow),
        "  slopes in the two levels": slope(lambda levels, flow: regimes(levels).log_prob(flow), levels, flow),
        "P(low flow) in 1897, 1898, 1899": is_low[26:29],
    }


def annual_flow() -> dict[str, Array]:
    flow = nile.load_pandas().data["volume"]
    log_flow = distributions.Normal(ops.mean(ops.log(flow)), ops.std(ops.log(flow)))
    transformed = bijectors.Exp()(log_flow)
    return {
        "log-normal fit, mean log density": ops.mean(transformed.log_prob(flow)),
        "  KL to a 10% wetter river": log_flow.kl_divergence(log_flow.copy(loc=log_flow.loc + ops.log(1.1))),
        "  seeded draws": transformed.sample(1000, seed=1871),
    }


def main() -> dict[str, Array]:
    return co2_forecast() | nile_regimes() | annual_flow()
