"""Pictures of hidden states."""

from typing import Any

import numpy as np

from probabstract.hmm import HiddenMarkovModel
from probabstract.ops import Array
from probabstract.plot.canvas import Axes, axes, numbers, pyplot


def states(
    model: HiddenMarkovModel | Array,
    observations: Array,
    times: Array = None,
    *,
    mask: Array = None,
    labels: list[str] | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """A series over bands that show its likeliest path of states, with each state's probability in a strip below.

    In place of the model, a path of states gives the bands alone. `style` goes to the series' lines.
    """
    y, probs = numbers(observations), None
    if isinstance(model, HiddenMarkovModel):
        path = numbers(model.posterior_mode(observations, mask))
        probs, count = numbers(model.posterior_marginals(observations, mask).probs), model.num_states
    else:
        path = numbers(model)
        count = int(path.max()) + 1
    steps = np.arange(len(y)) if times is None else np.asarray(times)
    if path.shape != y.shape[:1] or steps.shape != path.shape:
        raise ValueError(f"plot.states draws one sequence: the states are {path.shape}, the times {steps.shape}")
    ax, colors = axes(ax, (9.0, 3.6)), pyplot().get_cmap("tab10" if count <= 10 else "tab20")
    if mask is not None:
        y = np.where(numbers(mask).reshape(-1, *[1] * (y.ndim - 1)) != 0, np.nan, y)
    ax.plot(steps, y.reshape(len(y), -1), **{"color": "0.15", "linewidth": 1.0, **style})
    edges = _edges(np.asarray(ax.convert_xunits(steps), float))
    starts = np.flatnonzero(np.diff(path, prepend=np.nan) != 0)
    spans = np.stack([edges[starts], np.diff(edges[[*starts, -1]])], 1)
    strip, below, place = 0.0 if probs is None else 0.1, np.zeros(len(edges)), ax.get_xaxis_transform()
    for state in range(count):
        look = {"facecolor": colors(state % colors.N), "linewidth": 0, "transform": place}
        name = labels[state] if labels else f"state {state}"
        ax.broken_barh(spans[path[starts] == state], (strip, 1 - strip), alpha=0.25, label=name, **look)
        if probs is not None:
            above = below + strip * np.append(probs[:, state], 0)
            ax.fill_between(edges, below, above, step="post", alpha=0.8, **look)
            below = above
    low, high = np.nanmin(y), np.nanmax(y)
    margin = 0.05 * (high - low) or 0.5
    ax.set(xlim=edges[[0, -1]], ylim=(low - margin - (high - low + 2 * margin) * strip / (1 - strip), high + margin))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=min(count, 6), frameon=False)
    return ax


def _edges(centres: np.ndarray) -> np.ndarray:
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    return np.concatenate(
        [centres[:1] - halves[0], centres[:-1] + halves[: len(centres) - 1], centres[-1:] + halves[-1]]
    )
