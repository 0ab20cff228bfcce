"""A network that predicts a mean and a spread. Choose the framework with PROBABSTRACT_BACKEND or KERAS_BACKEND.

    python examples/uncertain_network.py [FILE.csv]

The file's first two columns are x and y. Without one, the data are Engel's, on income and spending on food in 1857.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.datasets import engel

import probabstract as pa
from probabstract import distributions, layers, ops
from probabstract.layers.keras_backend import keras


def one_normal(y: np.ndarray) -> layers.Model:
    """The baseline ignores x: its two weights are the mean and, before softplus, the scale."""
    inputs = keras.Input((1,))
    weights = layers.VariableLayer(2, initializer="ones")(inputs)
    normal = layers.DistributionLambda(lambda t: distributions.Normal(t[0], ops.softplus(t[1])))
    return trained(layers.Model(inputs, normal(weights)), np.zeros_like(y), y)


def network(x: np.ndarray, y: np.ndarray) -> layers.Model:
    hidden = [keras.layers.Dense(10, activation="tanh") for _ in range(2)]
    normal = layers.DistributionLambda(lambda t: distributions.Normal(t[:, 0], ops.softplus(t[:, 1])))
    return trained(layers.Sequential([keras.Input((1,)), *hidden, keras.layers.Dense(2), normal]), x, y)


def trained(model: layers.Model, x: np.ndarray, y: np.ndarray, repeats: int = 400) -> layers.Model:
    """Every step sees all the data. One long epoch costs Keras far less than many short ones."""
    model.compile(keras.optimizers.Adam(0.02), loss=lambda target, predicted: -predicted.log_prob(target))
    model.fit(np.tile(x, repeats), np.tile(y, repeats), batch_size=len(x), shuffle=False, verbose=0)
    return model


def main(path: str | Path | None = None, folder: str | Path = "figures") -> dict[str, float]:
    keras.utils.set_random_seed(0)
    table = (engel.load_pandas().data if path is None else pd.read_csv(path)).iloc[:, :2]
    x, y = ((table - table.mean()) / table.std()).to_numpy().T
    baseline, model = one_normal(y), network(x, y)

    grid = np.linspace(x.min(), x.max(), 200)
    mean, spread = (pa.to_numpy(model(grid).parameters[name]) for name in ("loc", "scale"))
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    left.fill_between(grid, mean - 2 * spread, mean + 2 * spread, alpha=0.25)
    left.plot(x, y, "k.", grid, mean, markersize=3)
    left.set(title="model(x): a mean and two scales", xlabel=table.columns[0], ylabel=table.columns[1])
    right.plot(np.tile(x, 10), model.predict(np.tile(x, 10), verbose=0), ".", markersize=2, alpha=0.4)
    right.set(title="model.predict(x): new data", xlabel=table.columns[0])
    Path(folder).mkdir(exist_ok=True)
    figure.savefig(Path(folder, "uncertain_network.png"))
    scores = {
        name: float(pa.to_numpy(one(x).log_prob(y)).mean())
        for name, one in {"one normal": baseline, "network": model}.items()
    }
    return {**scores, "weights": model.count_params()}


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
