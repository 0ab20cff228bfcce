"""Checking a sampler and a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from probabstract.infer.trace import Trace
from probabstract.ops import Array
from probabstract.plot.canvas import Axes, axes, numbers, pyplot

MOST_ROWS = 12
MOST_REPLICATES = 50


def _panels(trace: Trace, names: Sequence[str] | str | None, columns: int) -> tuple[Any, list[tuple[Any, np.ndarray]]]:
    """A row of panels for each of the first numbers in a draw, with its (chain, draw) values."""
    labels, draws = trace.scalars(names)
    rows = min(len(labels), MOST_ROWS)
    figure, grid = pyplot().subplots(rows, columns, figsize=(9, 0.6 + 1.5 * rows), squeeze=False, layout="constrained")
    for row, label in zip(grid, labels, strict=False):
        row[0].set_ylabel(label, parse_math=False)
    if rows < len(labels):
        figure.suptitle(f"The first {rows} of {len(labels)}")
    return grid, list(zip(grid, draws, strict=False))


def trace(trace: Trace, names: Sequence[str] | str | None = None) -> Any:
    """Each chain's histogram beside its path, with divergences marked. Returns the grid of axes."""
    grid, rows = _panels(trace, names, 2)
    diverged = np.nonzero(trace.stats.get("diverging", np.zeros((0, 0))))
    for (left, right), chains in rows:
        left.hist(chains.T, 40, density=True, histtype="step")
        left.set_yticks([])
        right.plot(chains.T, linewidth=0.4, alpha=0.7)
        right.plot(diverged[1], chains[diverged], "k|")
    grid[-1, 1].set_xlabel("draw")
    return grid


def autocorrelation(trace: Trace, names: Sequence[str] | str | None = None, max_lag: int = 50) -> Any:
    """Each chain's correlation with itself some draws later. Returns the grid of axes."""
    from arviz_stats.base import array_stats  # slow to import

    grid, rows = _panels(trace, names, 1)
    for (panel,), chains in rows:
        panel.axhline(0, color="black", linewidth=0.5)
        panel.plot(array_stats.autocorr(chains)[:, : max_lag + 1].T, ".-", linewidth=0.7)
    grid[-1, 0].set_xlabel("lag")
    return grid


def predictive(replicates: Array, observed: Array, *, ax: Axes | None = None) -> Axes:
    """The empirical cdf of the data over those of replicated data sets, which are along the first axis."""
    ax, replicates, observed = axes(ax), numbers(replicates), numbers(observed).ravel()
    chosen = replicates[:: max(len(replicates) // MOST_REPLICATES, 1)]
    for position, replicate in enumerate(chosen):
        ax.ecdf(replicate.ravel(), color="C0", alpha=0.25, linewidth=0.7, label=None if position else "replicated")
    ax.ecdf(observed[~np.isnan(observed)], color="black", label="observed")
    ax.set(xlabel="value", ylabel="share at or below")
    ax.legend()
    return ax
