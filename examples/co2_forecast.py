"""Forecasting CO2 at Mauna Loa with a Gaussian process. Choose the backend with PROBABSTRACT_BACKEND.

python examples/co2_forecast.py [FOLDER FOR THE FIGURE]

The data come with statsmodels (Keeling and Whorf). The kernel and its starting values are those of Rasmussen and
Williams, Gaussian Processes for Machine Learning, section 5.4.3. The last six years are held back as a test.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from statsmodels.datasets import co2

import probabstract as pa
from probabstract import distributions, kernels, ops, plot
from probabstract.ops import Array

FIRST_TEST_YEAR = 1996


def kernel() -> kernels.PositiveSemidefiniteKernel:
    trend = kernels.ExponentiatedQuadratic(66.0, 67.0)
    seasons = kernels.ExponentiatedQuadratic(2.4, 90.0) * kernels.ExpSinSquared(1.0, 1.3, period=1.0)
    irregularities = kernels.RationalQuadratic(0.66, 1.2, scale_mixture_rate=0.78)
    weather = kernels.ExponentiatedQuadratic(0.18, 0.134)
    return trend + seasons + irregularities + weather


def main(folder: str | Path = "figures") -> dict[str, Array]:
    monthly = co2.load_pandas().data["co2"].resample("MS").mean().dropna()
    years, ppm = (monthly.index.year + (monthly.index.month - 0.5) / 12).to_numpy(), monthly.to_numpy()
    past = years < FIRST_TEST_YEAR

    start = distributions.GaussianProcess(kernel(), years[past], ppm[past].mean(), observation_noise_variance=0.19**2)
    result = pa.infer.fit(start, ppm[past], fixed=["period", "mean_fn"], tolerance=1e-6)
    posterior = result.distribution.posterior_predictive(ppm[past])
    forecast = posterior.at(years[~past])

    ax = plot.process(posterior, np.arange(1985, 2010, 1 / 24), label="forecast, with 95% band and draws")
    ax.scatter(years[~past], ppm[~past], s=6, color="C3", linewidths=0, zorder=3, label="held back")
    ax.set(xlim=(1985, 2010), ylim=(340, 390), xlabel="year", ylabel="CO2, ppm")
    ax.legend(frameon=False)
    Path(folder).mkdir(exist_ok=True)
    ax.figure.savefig(Path(folder, "co2_forecast.png"))
    plt.close(ax.figure)
    return {
        "log likelihood at the start": start.log_prob(ppm[past]),
        "log likelihood when fitted": result.log_likelihood,
        "forecast error, ppm": ops.sqrt(ops.mean(ops.square(forecast.mean() - ops.asarray(ppm[~past])))),
        "CO2 in 2010": posterior.mean(2010.0),
        "  standard deviation": posterior.stddev(2010.0),
    }


if __name__ == "__main__":
    for name, value in main(*sys.argv[1:]).items():
        print(f"{name}: {pa.to_numpy(value)}")
