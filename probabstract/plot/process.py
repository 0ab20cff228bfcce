"""Pictures of random functions."""

from statistics import NormalDist
from typing import Any

import numpy as np

from probabstract.gp.process import Process
from probabstract.ops import Array
from probabstract.plot.canvas import Axes, axes, numbers

_GRID = 400


def process(
    process: Process,
    index_points: Array = None,
    *,
    draws: int = 3,
    mass: float = 0.95,
    data: tuple[Array, Array] | None = None,
    label: str | None = None,
    seed: int = 0,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """A process in one dimension: its mean, a band that holds `mass` of each value, and draws of the function.

    The band includes the noise and the draws do not. The points are by default the process's own, or else a grid over
    its observations. Those are shown as dots, as is `data`, a pair of points and values. `style` goes to the mean.
    """
    if not 0 < mass < 1:
        raise ValueError(f"plot.process: mass must be between 0 and 1, got {mass}")
    if data is None and (observations := getattr(process, "observations", None)) is not None:
        missing = vars(process)["observations_is_missing"]
        values = numbers(observations) if missing is None else np.where(numbers(missing), np.nan, numbers(observations))
        data = process._points("observation_index_points"), values
    if index_points is None and process.index_points is None and data is not None:
        low, high = np.min(numbers(data[0])), np.max(numbers(data[0]))
        index_points = np.linspace(low - (high - low) / 20, high + (high - low) / 20, _GRID)
    process = process.at(index_points)
    x = numbers(process._points())
    if process.batch_shape or x.size != len(x):
        raise ValueError(
            f"plot.process draws one process in one dimension, not the batch shape {process.batch_shape} at points of "
            f"shape {x.shape}. Index a batch to choose a member."
        )
    order, ax = np.argsort(x.ravel()), axes(ax)
    x, mean = x.ravel()[order], numbers(process.mean())[order]
    reach = _half_width(process, mass) * numbers(process.stddev())[order]
    color = ax.plot(x, mean, **{"label": label, **style})[0].get_color()
    ax.fill_between(x, mean - reach, mean + reach, color=color, alpha=0.2, linewidth=0)
    if draws:
        paths = numbers(_without_noise(process).sample(draws, seed=seed))
        ax.plot(x, paths[:, order].T, color=color, alpha=0.5, linewidth=0.7)
    if data is not None:
        ax.scatter(*[numbers(one).ravel() for one in data], s=6, color="0.15", linewidths=0, zorder=3)
    if label:
        ax.legend(frameon=False)
    return ax


def _half_width(process: Any, mass: float) -> float:
    """In standard deviations."""
    if "df" not in process.table:
        return NormalDist().inv_cdf((1 + mass) / 2)
    from scipy.special import stdtrit  # slow to import

    df = numbers(process.degrees_of_freedom())
    return float(stdtrit(df, (1 + mass) / 2) * np.sqrt(1 - 2 / df))


def _without_noise(process: Any) -> Any:
    if "predictive_noise_variance" in process.table:
        return process.copy(predictive_noise_variance=0.0)
    least = np.finfo(np.float32).smallest_normal  # a sparse process must have some
    return process.copy(observation_noise_variance=float(least), noise_variance_per_point=None)
