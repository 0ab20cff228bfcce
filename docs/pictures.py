"""Redraws `docs/pictures/`: python docs/pictures.py [NAME ...]. Most of them are the examples' own figures."""

import runpy
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from statsmodels.datasets import engel, stackloss

import probabstract as pa
from probabstract import distributions

FOLDER, EXAMPLES = Path(__file__).with_name("pictures"), Path(__file__).parents[1] / "examples"
FROM_EXAMPLES = {
    "tour_of_distributions": ("four_families", "a_batch", "a_correlated_pair"),
    "tour_of_bijectors": ("soft_steps",),
    "co2_forecast": ("co2_forecast",),
    "regimes": ("growth_regimes", "nile_level"),
    "uncertain_network": ("uncertain_network",),
}


def densities(families: dict[str, distributions.Distribution]) -> Figure:
    figure, panels = plt.subplots(1, len(families), figsize=(9, 2.8), layout="constrained")
    for panel, (title, family) in zip(panels, families.items(), strict=True):
        pa.plot.density(family, 4000, ax=panel).set_title(title)
    return figure


def counts() -> Figure:
    return densities(
        {
            "Poisson": distributions.Poisson(4.0),
            "NegativeBinomial": distributions.NegativeBinomial.from_mean_dispersion(4.0, 0.5),
            "BetaBinomial": distributions.BetaBinomial(12, 0.7, 1.4),
        }
    )


def shapes() -> Figure:
    families = [distributions.Gamma(3.0, 1.0), distributions.Beta(2.0, 5.0), distributions.VonMises(0.5, 2.0)]
    return densities({type(family).__name__: family for family in families})


def mixtures() -> Figure:
    weights = distributions.Categorical(probs=[0.3, 0.7])
    return densities(
        {
            "MixtureSameFamily": distributions.MixtureSameFamily(weights, distributions.Normal([163.0, 177.0], 4.0)),
            "Mixture": distributions.Mixture(weights, [distributions.Exponential(2.0), distributions.Normal(5.0, 1.0)]),
            "ZeroInflatedPoisson": distributions.ZeroInflatedPoisson(0.3, 5.0),
        }
    )


def windows() -> Figure:
    normal = distributions.Normal(1.0, 1.0)
    return densities(
        {
            "Truncated normal": distributions.Truncated(normal, low=0.0, high=2.5),
            "Truncated Poisson": distributions.Truncated(distributions.Poisson(4.0), low=1, high=6),
            "Folded normal": distributions.Folded(normal),
        }
    )


def incomes() -> Figure:
    income = engel.load_pandas().data["income"].to_numpy()
    figure, panel = plt.subplots(figsize=(7, 3), layout="constrained")
    panel.hist(income, 40, density=True, color="0.8")
    for start in (distributions.Gamma(2.0, 0.002), distributions.LogLogistic(7.0, 0.5)):
        fit = pa.infer.fit(start, income)
        label = f"{type(start).__name__}, log likelihood {float(fit.log_likelihood):.0f}"
        pa.plot.density(fit.distribution, limits=(0, 3000), label=label, ax=panel)
    panel.set(xlim=(0, 3000), xlabel="household income, francs")
    return figure


def chains() -> Figure:
    def regression(air_flow: np.ndarray, loss: np.ndarray) -> None:
        line = pa.rv("intercept", distributions.Normal(0, 100)) + pa.rv("slope", distributions.Normal(0, 10)) * air_flow
        pa.rv("loss", distributions.Normal(line, pa.rv("noise", distributions.HalfNormal(10))), observed=loss)

    plant = stackloss.load_pandas().data
    model = pa.Model(regression, plant["AIRFLOW"], plant["STACKLOSS"])
    return pa.plot.trace(pa.infer.sample(model, draws=400, tune=200, chains=2, seed=0))[0, 0].figure


def architecture() -> Figure:
    layers = [
        ("Your code", "#eeeeee", ["a model that names no framework", "settings"]),
        ("Formulas,\nwritten once", "#dbe9f6", ["distributions", "bijectors", "kl", "gp", "hmm", "infer", "layers"]),
        ("Numerics,\nwritten once", "#dbe9f6", ["parameters", "random", "special", "ops", "runtime"]),
        ("Contract", "#fdebc8", ["plugin.Backend: array operations and capabilities, found by entry point"]),
        ("Plugins", "#dcefd9", ["numpy", "jax", "torch", "tfp", "yours"]),
    ]
    figure, panel = plt.subplots(figsize=(10.5, 4.2), layout="constrained")
    for depth, (title, colour, names) in enumerate(layers):
        panel.text(-0.02, -depth, title, ha="right", va="center", weight="bold")
        for position, name in enumerate(names):
            left, width = position / len(names), 1 / len(names)
            panel.barh(-depth, width - 0.01, 0.6, left + 0.005, color=colour, edgecolor="0.4", linewidth=0.8)
            panel.text(left + width / 2, -depth, name, ha="center", va="center")
        if depth:
            panel.annotate("", (0.5, 0.3 - depth), (0.5, 0.7 - depth), arrowprops={"arrowstyle": "->"})
    panel.barh(-3.5, 0.14, 1.6, 1.04, color="#f6dbdb", edgecolor="0.4", linewidth=0.8)
    panel.text(1.11, -3.5, "conformance\nholds each\nplugin to it", ha="center", va="center")
    panel.annotate("", (0.995, -4), (1.04, -4), arrowprops={"arrowstyle": "->"})
    panel.set(xlim=(-0.14, 1.19))
    panel.set_axis_off()
    return figure


def main(wanted: list[str]) -> None:
    FOLDER.mkdir(exist_ok=True)
    plt.rcParams["savefig.dpi"] = 90
    with tempfile.TemporaryDirectory() as scratch:
        for example, names in FROM_EXAMPLES.items():
            if not wanted or set(names) & set(wanted):
                runpy.run_path(str(EXAMPLES / f"{example}.py"))["main"](folder=scratch)
        for draw in (counts, shapes, mixtures, windows, incomes, chains, architecture):
            if not wanted or draw.__name__ in wanted:
                draw().savefig(Path(scratch, f"{draw.__name__}.png"))
        pages = "".join(page.read_text(encoding="utf-8") for page in FOLDER.parent.glob("*.md"))
        for picture in Path(scratch).iterdir():
            if f"pictures/{picture.name}" in pages:
                Image.open(picture).convert("RGB").quantize(96).save(FOLDER / picture.name, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1:])
