"""Hidden states in two real series. Choose the backend with PROBABSTRACT_BACKEND.

python examples/regimes.py [FOLDER FOR THE FIGURES]

Both come with statsmodels: US output by quarter (Bureau of Economic Analysis) and the Nile's flow by year (Cobb, 1978).
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from statsmodels.datasets import macrodata, nile

import probabstract as pa
from probabstract import distributions, ops, optimize, plot
from probabstract.distributions import HiddenMarkovModel, MultivariateNormalDiag
from probabstract.ops import Array


def calm_and_turbulent_growth(folder: Path) -> dict[str, Array]:
    """How many regimes does growth have, and when did each hold?"""
    data = macrodata.load_pandas().data
    years, growth = (data["year"] + (data["quarter"] - 1) / 4).to_numpy()[1:], 400 * np.diff(np.log(data["realgdp"]))
    fits = [
        HiddenMarkovModel.from_data(growth, count).fit_em(growth, restarts=1, tolerance=1e-7) for count in (1, 2, 3)
    ]
    model = min(fits, key=lambda fit: fit.bic).distribution

    scales = pa.to_numpy(model.observation_distribution.scale)
    ax = plot.states(model, growth, years, labels=[f"deviation {scale:.1f}" for scale in scales])
    ax.set(ylabel="US growth, % a year")
    ax.figure.savefig(folder / "growth_regimes.png")
    plt.close(ax.figure)

    is_calm = pa.to_numpy(model.posterior_mode(growth)) == scales.argmin()
    return {
        "BIC of 1, 2 and 3 states": np.array([fit.bic for fit in fits]),
        "the calm begins": years[is_calm.argmax()],
        "deviation of growth in each of the next four quarters": model.forecast(growth, 4).stddev(),
    }


def local_level(log_scales: Array) -> distributions.LinearGaussianStateSpaceModel:
    drift, noise = (MultivariateNormalDiag(scale_diag=ops.exp(log_scales[i : i + 1])) for i in range(2))
    prior = MultivariateNormalDiag([1000.0], [1000.0])
    return distributions.LinearGaussianStateSpaceModel(None, [[1.0]], drift, [[1.0]], noise, prior)


def level_of_the_nile(folder: Path) -> dict[str, Array]:
    """A level that drifts, estimated across twenty years that we hide."""
    data = nile.load_pandas().data
    years, flow = data["year"].to_numpy(), data[["volume"]].to_numpy()
    hidden = (years >= 1921) & (years <= 1940)
    best = optimize.minimize(lambda log_scales: -local_level(log_scales).log_prob(flow, hidden), np.log([30.0, 100.0]))
    means, covariances = (pa.to_numpy(x) for x in local_level(best.parameters).posterior_marginals(flow, hidden))

    level, reach = means[:, 0], 1.96 * np.sqrt(covariances[:, 0, 0])
    figure, ax = plt.subplots(figsize=(9, 3.6), layout="constrained")
    ax.fill_between(years, level - reach, level + reach, alpha=0.25, label="95% band")
    ax.plot(years, level, label="level")
    ax.scatter(years, flow, s=12, edgecolors="0.15", c=np.where(hidden, "white", "0.15"), label="flow (open if hidden)")
    ax.set(ylabel="Nile at Aswan, 10⁸ m³")
    ax.legend(frameon=False)
    figure.savefig(folder / "nile_level.png")
    plt.close(figure)
    return {"deviations of the Nile's drift and noise": ops.exp(best.parameters)}


def main(folder: str | Path = "figures") -> dict[str, Array]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    return calm_and_turbulent_growth(Path(folder)) | level_of_the_nile(Path(folder))


if __name__ == "__main__":
    for name, value in main(*sys.argv[1:]).items():
        print(f"{name}: {np.round(pa.to_numpy(value), 2)}")
