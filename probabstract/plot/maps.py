"""Pictures of bijectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from probabstract.bijectors import Bijector, Invert
from probabstract.parameters.constraints import Interval
from probabstract.plot.canvas import Axes, member_labels, numbers, pyplot

_WIDTH = 8.0


def bijector(
    bijector: Bijector,
    limits: tuple[float, float] | None = None,
    *,
    inverse: bool = False,
    label: str | None = None,
    ax: Sequence[Axes] | None = None,
    **style: Any,
) -> Sequence[Axes]:
    """A map of scalars, or its `inverse`, beside its log-determinant, for each member of the batch.

    `ax` is a pair of axes, and so is the result.
    """
    if not bijector._is_elementwise():
        raise ValueError(f"plot.bijector draws maps of scalars, which {type(bijector).__name__} is not")
    if ax is None:
        ax = pyplot().subplots(1, 2, figsize=(9, 3.6), layout="constrained")[1]
        for one in ax:
            one.spines[["top", "right"]].set_visible(False)
    drawn, (given, found) = (Invert(bijector), "yx") if inverse else (bijector, "xy")
    batch, grid = drawn.batch_shape, np.linspace(*(limits or _window(bijector, inverse)), 802)[1:-1]
    labels = member_labels(batch, label)
    curves = drawn.forward_and_log_det(grid.reshape(-1, *[1] * len(batch)))
    for one, values, title in zip(ax, curves, [found, f"log |d{found}/d{given}|"], strict=True):
        for column, name in zip(numbers(values).reshape(len(grid), -1).T, labels, strict=True):
            one.plot(grid, column, **{"label": name, **style})
        one.set(xlabel=given, ylabel=title)
    if any(labels):
        ax[0].legend(frameon=False)
    return ax


def _window(bijector: Bijector, inverse: bool) -> tuple[float, float]:
    """A stretch of the domain, near 0 or else near its end, or the image of that stretch."""
    low, high = -np.inf, np.inf
    if isinstance(domain := bijector.domain, Interval):
        low, high = numbers(domain.low).min(), numbers(domain.high).max()
    low = max(low, min(high - _WIDTH, -_WIDTH / 2))
    high = min(high, low + _WIDTH)
    if not inverse:
        return low, high
    images = numbers(bijector.forward(np.linspace(low, high, 101).reshape(-1, *[1] * len(bijector.batch_shape))))
    return images[np.isfinite(images)].min(), images[np.isfinite(images)].max()
