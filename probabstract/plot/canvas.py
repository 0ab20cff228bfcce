"""What every plot shares. matplotlib is imported at the first call, so other modules reach it through here."""

from typing import Any

import numpy as np

from probabstract.ops import Array
from probabstract.runtime.arrays import to_numpy

Axes = Any
"""A `matplotlib.axes.Axes`."""


def pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("probabstract.plot needs matplotlib: pip install 'probabstract[plot]'") from error
    return pyplot


def axes(ax: Axes | None, figsize: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        ax = pyplot().subplots(figsize=figsize, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def numbers(x: Array) -> np.ndarray:
    """Any backend's tensor, with or without gradients, as NumPy floats."""
    return np.asarray(to_numpy(x), float)


def member_labels(batch: tuple[int, ...], label: str | None) -> list[str | None]:
    """What the legend calls each member of a batch."""
    return [f"{label or ''}{list(index)}" for index in np.ndindex(batch)] if batch else [label]
