"""Two lessons in Bayesian computation: which way to take a KL, and what pooling does to county death rates.

    python examples/kidney_cancer.py KCANCER.csv [FOLDER FOR THE FIGURES]

The file has a row for each US county, with deaths from kidney cancer in `dc` and the population at risk in `pop`. The
example is from Gelman and others, *Bayesian Data Analysis*.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import probabstract as pa
from probabstract import distributions, ops
from probabstract.ops import Array


def two_directions(folder: Path) -> dict[str, float]:
    """An uncorrelated Gaussian fits inside a correlated one by reverse KL, and around it by forward KL."""
    target = distributions.MultivariateNormalFullCovariance([120.0, 4.0], [[12.0, 10.0], [10.0, 12.0]])
    family, variances = distributions.MultivariateNormalDiag([0.0, 0.0], [1.0, 1.0]), {}
    grid = np.stack(np.meshgrid(np.linspace(110, 130, 90), np.linspace(-6, 14, 90)), -1)
    figure, panels = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    for panel, direction in zip(panels, ("reverse", "forward"), strict=True):
        fitted = pa.infer.fit_kl(family, target, direction).distribution
        variances[f"{direction} KL variance"] = float(fitted.variance()[0])
        panel.contourf(grid[..., 0], grid[..., 1], pa.to_numpy(target.prob(grid)), cmap="Oranges")
        panel.contour(grid[..., 0], grid[..., 1], pa.to_numpy(fitted.prob(grid)), colors="navy", linewidths=0.8)
        panel.set_title(f"{direction} KL")
    figure.savefig(folder / "two_directions.png")
    return variances


def pooled(pop: Array, deaths: Array) -> None:
    """One rate, and one expected count for every county."""
    theta = pa.rv("theta", distributions.Gamma(10.0, 1000.0))
    mu = pa.deterministic("mu", theta * 5 * ops.mean(pop))
    pa.rv("y", distributions.Poisson(mu), observed=deaths)


def by_county(pop: Array, deaths: Array) -> None:
    """A rate for each county, from a log-normal whose median and spread are learned too."""
    median = pa.rv("median", distributions.LogNormal(np.log(1e-5), 2.0))
    spread = pa.rv("spread", distributions.HalfNormal(1.0))
    # Most counties say little about their own rate, and chains then mix best over standardised offsets.
    offsets = pa.rv("offsets", distributions.Normal(0.0, 1.0), shape=pop.shape)
    theta = pa.deterministic("theta", median * ops.exp(spread * offsets))
    pa.rv("y", distributions.Poisson(ops.multiply(5 * theta, pop)), observed=deaths)


def predictive_check(model: pa.Model, trace: pa.infer.Trace, path: Path) -> None:
    replicates = pa.infer.sample_posterior_predictive(model, trace, samples=50, seed=1)["y"]
    panel = pa.plot.predictive(replicates, trace.observed["y"])
    panel.set(xscale="symlog", xlabel="deaths in a county", xlim=(0, None))
    panel.figure.savefig(path)


def main(path: str | Path, folder: str | Path = "figures") -> None:
    counties, folder = pd.read_csv(path), Path(folder)
    folder.mkdir(exist_ok=True)
    pd.set_option("display.float_format", "{:.5g}".format, "display.max_columns", None, "display.width", 120)
    print(two_directions(folder))

    model = pa.Model(pooled, counties["pop"], counties["dc"])
    model.to_graphviz().save(folder / "pooled.dot")
    for step in (pa.infer.Metropolis(), pa.infer.NUTS()):
        trace = pa.infer.sample(model, step=step, seed=0)
        print(type(step).__name__, trace.summary(), sep="\n")
    pa.plot.trace(trace)[0, 0].figure.savefig(folder / "pooled_trace.png")
    pa.plot.autocorrelation(trace)[0, 0].figure.savefig(folder / "pooled_autocorrelation.png")
    predictive_check(model, trace, folder / "pooled_check.png")  # it fails, since counties differ in size

    model = pa.Model(by_county, counties["pop"], counties["dc"])
    trace = pa.infer.sample(model, 500, tune=500, seed=0)  # of 3,113 rates, the worst R-hat may pass 1.01 by chance
    print(trace.summary(["median", "spread"]))
    predictive_check(model, trace, folder / "by_county_check.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
