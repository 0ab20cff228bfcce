"""Pictures of distributions."""

from typing import Any

import numpy as np

from probabstract.families.distribution import Distribution
from probabstract.ops import Array
from probabstract.plot.canvas import Axes, axes, member_labels, numbers

_PILOT_DRAWS = 4000
_GRID = 501
_MOST_STEMS = 64
Limits = tuple[float, float]


def density(
    distribution: Distribution,
    samples: int | Array = 0,
    *,
    limits: Limits | None = None,
    label: str | None = None,
    seed: int = 0,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The density of a scalar as a curve, or its mass as stems, for each member of the batch.

    `samples` is a number of draws to make, or an array of them, and is shown as a histogram. `style` goes to the lines.
    """
    if distribution.event_shape:
        raise ValueError(
            f"plot.density draws scalars, not events of shape {distribution.event_shape}. Try plot.contour."
        )
    batch, ax = distribution.batch_shape, axes(ax)
    labels, shown = member_labels(batch, label), _draws(distribution, samples, seed)
    pilot, is_whole = _draws(distribution, _PILOT_DRAWS, seed), distribution.support.is_discrete
    low, high = limits or _bulk(pilot, shown)
    grid, atoms = _whole_numbers(low, high) if is_whole else _grid_and_atoms(distribution, pilot, low, high)
    curves, masses = _heights(distribution, grid), _heights(distribution, atoms)
    width = 0.8 * (np.diff(atoms).min() if len(atoms) > 1 else 1) / len(labels)
    for member, name in enumerate(labels):
        look, draws = {"label": name, **style}, shown[:, member % shown.shape[1]]
        if len(grid):
            look = {"color": ax.plot(grid, curves[:, member], **look)[0].get_color()}
            _histogram(ax, draws, atoms, (low, high), is_whole, look["color"])
        if len(atoms):
            places = atoms + (0 if len(grid) else width * (member - (len(labels) - 1) / 2))
            color = _stems(ax, places, masses[:, member], look)
            if len(draws) and not len(grid):
                ax.bar(places, _shares(draws, atoms), width, alpha=0.3, color=color)
    ax.set_ylabel("mass" if is_whole or not len(grid) else "density and mass" if len(atoms) else "density")
    if is_whole and ax.get_xscale() == "linear":
        ax.locator_params("x", integer=True)
    ax.autoscale(axis="y")
    ax.set_ylim(bottom=0)
    if any(labels):
        ax.legend(frameon=False)
    return ax


def _heights(distribution: Distribution, x: np.ndarray) -> np.ndarray:
    """With a row for each point and a column for each member."""
    if not len(x):
        return x
    return numbers(distribution.prob(x.reshape(-1, *[1] * len(distribution.batch_shape)))).reshape(len(x), -1)


def _stems(ax: Axes, places: np.ndarray, masses: np.ndarray, look: dict[str, Any]) -> Any:
    """Returns their colour."""
    places, masses = places[masses > 0], masses[masses > 0]
    color = ax.plot(places, masses, **{"linestyle": "", "marker": "o", "markersize": 4, **look})[0].get_color()
    ax.vlines(places, 0, masses, linewidth=1, color=color)
    return color


def _draws(distribution: Distribution, samples: int | Array, seed: int) -> np.ndarray:
    """Draws along the first axis and members along the second, which has length 1 for data that they all share."""
    batch, event = distribution.batch_shape, distribution.event_shape
    if isinstance(samples, (int, np.integer)):
        if not samples:
            return np.empty((0, 1, *event))
        samples = distribution.sample(samples, seed=seed)
    draws, each = numbers(samples), (*batch, *event)
    if draws.ndim > len(each) and draws.shape[draws.ndim - len(each) :] == each:
        return draws.reshape(-1, int(np.prod(batch)), *event)
    if draws.shape[1:] == event:
        return draws[:, None]
    raise ValueError(f"samples must be a count, or an array whose shape ends in {each}, got the shape {draws.shape}")


def _bulk(*sets: np.ndarray) -> Limits:
    """A range that holds nearly all of each member's draws, without following a heavy tail far."""
    lows, highs = [], []
    for column in [column for draws in sets for column in draws.T if np.isfinite(column).any()]:
        least, lower, upper, most = np.quantile(column[np.isfinite(column)], [0.0005, 0.1, 0.9, 0.9995])
        reach = 2 * (upper - lower) or np.inf
        lows.append(max(least, lower - reach))
        highs.append(min(most, upper + reach))
    if not lows:
        raise ValueError("the distribution has no finite draws to choose a range from: pass limits=")
    margin = 0.04 * (max(highs) - min(lows)) or 0.5
    return min(lows) - margin, max(highs) + margin


def _whole_numbers(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Points for a curve, if there are too many for stems, and else points for stems."""
    points = np.unique(np.round(np.linspace(np.ceil(low), np.floor(high), _GRID)))
    return (points, points[:0]) if len(points) > _MOST_STEMS else (points[:0], points)


def _grid_and_atoms(
    distribution: Distribution, pilot: np.ndarray, low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """Points for the curve of the density, if there is one, and the points that carry mass."""
    grid = np.linspace(low, high, _GRID)
    if not distribution.has_atoms:
        return grid, grid[:0]
    values, counts = np.unique(pilot[(low <= pilot) & (pilot <= high)], return_counts=True)
    if not _heights(distribution, values[:-1] + np.diff(values) / np.pi).any():  # nothing lies between the draws
        return grid[:0], values
    atoms = values[counts > 2]
    return grid[~np.isin(grid, atoms)], atoms


def _shares(draws: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    ordered, slack = np.sort(draws), 1e-9 * np.abs(atoms)
    return (np.searchsorted(ordered, atoms + slack, "right") - np.searchsorted(ordered, atoms - slack)) / len(draws)


def _histogram(ax: Axes, draws: np.ndarray, atoms: np.ndarray, limits: Limits, is_whole: bool, color: Any) -> None:
    """Scaled by all the draws, so that those out of range or on atoms do not lift it above the curve."""
    spread = draws[~np.isin(draws, atoms) & (limits[0] <= draws) & (draws <= limits[1])]
    if len(spread):
        edges = np.histogram_bin_edges(spread, int(np.clip(2.5 * len(spread) ** (1 / 3), 5, 80)))
        if is_whole:
            edges = np.unique(np.floor([*edges[:-1], edges[-1] + 1])) - 0.5
        counts = np.histogram(spread, edges)[0]
        ax.stairs(counts / len(draws) / np.diff(edges), edges, fill=True, alpha=0.3, color=color)


def contour(
    distribution: Distribution,
    samples: int | Array = 0,
    *,
    limits: tuple[Limits, Limits] | None = None,
    masses: tuple[float, ...] = (0.25, 0.5, 0.75, 0.9, 0.99),
    seed: int = 0,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The density of a pair, as the contours that enclose each share in `masses`, with `samples` as dots."""
    if distribution.event_shape != (2,) or distribution.batch_shape:
        raise ValueError(
            f"plot.contour draws one distribution of pairs, not the batch shape {distribution.batch_shape} with the "
            f"event shape {distribution.event_shape}. Index a batch to choose a member."
        )
    ax, shown = axes(ax, (5.2, 4.6)), _draws(distribution, samples, seed)[:, 0]
    pilot, log_probs = (numbers(one) for one in distribution.sample_and_log_prob(_PILOT_DRAWS, seed=seed))
    limits = limits or (_bulk(pilot[:, :1], shown[:, :1]), _bulk(pilot[:, 1:], shown[:, 1:]))
    x, y = np.meshgrid(*[np.linspace(*ends, 201) for ends in limits])
    heights = numbers(distribution.log_prob(np.stack([x, y], -1)))
    shares = np.sort(masses)[::-1]
    levels, firsts = np.unique(np.quantile(log_probs, 1 - shares), return_index=True)
    levels = levels - 1e-6 * (1 + np.abs(levels))  # a flat density then has its edge for a contour
    heights = np.clip(heights, levels[0] - 10, levels[-1] + 10)
    look = style if "cmap" in style else {"colors": "C0", **style}
    ax.contourf(x, y, heights, [*levels, levels[-1] + 11], cmap="Blues", alpha=0.35, norm=_by_rank(levels))
    lines = ax.contour(x, y, heights, levels, **{"linewidths": 1, "linestyles": "solid", **look})
    ax.clabel(
        lines,
        fmt={level: f"{shares[i]:.0%}" for level, i in zip(levels, firsts, strict=True)},
        fontsize=8,
        colors="0.2",
    )
    ax.scatter(*shown.T, s=5, color="0.15", alpha=0.4, linewidths=0)
    ax.set(xlim=limits[0], ylim=limits[1])
    return ax


def _by_rank(levels: np.ndarray) -> Any:
    """Shades that step evenly from one band to the next."""
    from matplotlib.colors import BoundaryNorm

    return BoundaryNorm([levels[0] - 1, *levels, levels[-1] + 11], 220)
