"""A tour of distributions, from scalars to processes. Choose the backend with PROBABSTRACT_BACKEND.

python examples/tour_of_distributions.py [FOLDER FOR THE FIGURES]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import probabstract as pa
from probabstract import distributions, kernels, ops
from probabstract.ops import Array

Section = tuple[Figure, dict[str, Array]]
numpy = pa.to_numpy


def four_families() -> Section:
    figure, panels = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
    families = [
        distributions.Normal(0, 1),
        distributions.Gamma(5, 1),
        distributions.Poisson(2),
        distributions.Laplace(0, 1),
    ]
    for panel, family in zip(panels.flat, families, strict=True):
        draws = numpy(family.sample(800, seed=1))
        is_count = family.support.is_discrete
        grid = np.arange(draws.max() + 1) if is_count else np.linspace(draws.min(), draws.max(), 300)
        panel.hist(draws, np.append(grid, grid[-1] + 1) - 0.5 if is_count else 40, density=True, alpha=0.4)
        panel.plot(grid, numpy(family.prob(grid)), "o" if is_count else "-")
        panel.set_title(repr(family))
    return figure, {}


def quantiles() -> Section:
    normal, grid = distributions.Normal(loc=0, scale=1), np.linspace(-5, 5, 200)
    table, central = normal.sample([800, 800], seed=2), normal.quantile([0.05, 0.95])
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
    left.hist(numpy(table[:2]).T, 30, density=True, histtype="step", label=["row 0", "row 1"])
    left.set_title("Two rows of an 800 × 800 draw")
    right.plot(grid, numpy(normal.cdf(grid)), label="cdf")
    right.axvspan(*numpy(central), alpha=0.15, label="central 90%")
    right.set_title("The standard normal")
    left.legend()
    right.legend()
    return figure, {"5% and 95% quantiles": central}


def a_batch() -> Section:
    """One object holds five normals, and indexing picks among them."""
    normals = distributions.Normal(loc=np.linspace(0, 8, 5), scale=1)
    measures = {
        "entropy": normals.entropy(),
        "cross entropy from the first": normals[0].cross_entropy(normals),
        "KL from the first": normals[0].kl_divergence(normals),
    }
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
    left.violinplot(numpy(normals.sample(800, seed=3)), range(5))
    left.set(title="Draws", xlabel="member of the batch")
    for label, values in measures.items():
        right.plot(numpy(values), "o-", label=label)
    right.set(title="Only the last two see the means", xlabel="member of the batch", ylabel="nats", xticks=range(5))
    right.legend()
    return figure, measures


def a_correlated_pair() -> Section:
    pair = distributions.MultivariateNormalTriL(loc=[1, 2], scale_tril=ops.cholesky([[2, 1], [1, 1]]))
    grid = np.stack(np.meshgrid(np.linspace(-4, 6, 80), np.linspace(-2, 6, 80)), -1)
    figure, panel = plt.subplots(figsize=(5, 4), layout="constrained")
    panel.scatter(*numpy(pair.sample(800, seed=4)).T, s=5, alpha=0.5)
    panel.contour(grid[..., 0], grid[..., 1], numpy(pair.prob(grid)), colors="black", linewidths=0.8)
    panel.set_title("A bivariate normal")
    return figure, {"covariance": pair.covariance()}


def show_process(panel: Axes, title: str, process: distributions.Distribution, x: np.ndarray, count: int) -> None:
    mean, spread = numpy(process.mean()), 2 * numpy(process.stddev())
    panel.fill_between(x, mean - spread, mean + spread, alpha=0.15)
    panel.plot(x, numpy(process.sample(count, seed=5)).T, linewidth=0.7)
    panel.plot(x, mean, "black")
    panel.set_title(title)


def gaussian_processes() -> Section:
    """Both priors are singular to working precision at this many points, and some observations share a point."""
    figure, panels = plt.subplots(3, figsize=(9, 8), layout="constrained")
    x = np.linspace(0, 10, 100)
    smooth = kernels.ExponentiatedQuadratic(amplitude=0.1, length_scale=0.5)
    periodic = kernels.ExpSinSquared(amplitude=0.5, length_scale=1.5, period=3)
    show_process(panels[0], "A smooth prior", distributions.GaussianProcess(smooth, x[:, None]), x, 7)
    show_process(panels[1], "A periodic prior", distributions.GaussianProcess(periodic, x[:, None]), x, 7)

    truth = np.sin(np.pi * x) + np.sin(np.pi * x / 2)
    chosen = numpy(distributions.Categorical(logits=np.zeros(len(x))).sample(20, seed=6))
    observed = distributions.Normal(truth[chosen], 0.05).sample(seed=7)
    posterior = distributions.GaussianProcessRegressionModel(
        kernel=kernels.ExpSinSquared(amplitude=0.5, length_scale=1, period=4),
        index_points=x[:, None],
        observation_index_points=x[chosen, None],
        observations=observed,
        observation_noise_variance=0.05**2,
    )
    show_process(panels[2], "The posterior after 20 noisy observations", posterior, x, 10)
    panels[2].plot(x[chosen], numpy(observed), "ko", x, truth, "k:")
    return figure, {"error of the posterior mean": ops.sqrt(ops.mean(ops.subtract(posterior.mean(), truth) ** 2))}


def a_cheating_dealer() -> Section:
    """Before each toss the dealer may swap a fair coin for one that lands heads (0) four times in five."""
    tosses = distributions.HiddenMarkovModel(
        initial_distribution=distributions.Categorical(probs=[0.5, 0.5]),
        transition_distribution=distributions.Categorical(probs=[[0.6, 0.4], [0.4, 0.6]]),
        observation_distribution=distributions.Categorical(probs=[[0.5, 0.5], [0.8, 0.2]]),
        num_steps=100,
    )
    shares = ops.mean(tosses.sample(10_000, seed=8), axis=1)
    figure, panel = plt.subplots(figsize=(6, 3.5), layout="constrained")
    panel.hist(numpy(shares), np.arange(0.155, 0.56, 0.01), density=True, alpha=0.6)
    panel.axvline(float(ops.mean(shares)), color="black")
    panel.set(title="10,000 games of 100 tosses", xlabel="share of tails")
    return figure, {
        "share of tails": ops.mean(shares),
        "ten heads from the dealer": tosses.prob(ops.zeros(10, dtype="int32")),
        "ten heads from a fair coin": distributions.Binomial(total_count=10, probs=0.5).prob(value=0),
    }


def main(folder: str | Path = "figures") -> dict[str, Array]:
    Path(folder).mkdir(exist_ok=True)
    results = {}
    for section in (four_families, quantiles, a_batch, a_correlated_pair, gaussian_processes, a_cheating_dealer):
        figure, figures = section()
        figure.savefig(Path(folder, f"{section.__name__}.png"))
        plt.close(figure)
        results |= figures
    return results


if __name__ == "__main__":
    for name, value in main(*sys.argv[1:]).items():
        print(f"{name}: {numpy(value)}")
