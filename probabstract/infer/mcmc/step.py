"""What a step is, and which step moves which variable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, ClassVar, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.infer.unconstrained import Block
from probabstract.ops import Array
from probabstract.runtime import trees
from probabstract.runtime.placement import Placement, decide

MOST_DENSE = 100
"""Up to this many numbers, a step learns their correlations. Beyond, it learns their scales."""


class Point(NamedTuple):
    position: Array
    log_density: Array
    gradient: Array


class Learned(NamedTuple):
    """What the host works out between runs."""

    scale: Array
    """A vector of scales, or a matrix L for which the posterior's covariance is near LLᵀ."""
    target: Array
    """The acceptance rate that the step size is tuned to."""
    spread: Array
    """In units of the scale, how wide the posterior is at its widest. It is 0 until that is known."""


class Window(NamedTuple):
    """One step's record of the later half of the tuning so far."""

    draws: np.ndarray
    gradients: np.ndarray
    stats: dict[str, np.ndarray]
    is_last: bool


class Tuning(NamedTuple):
    step_size: Array
    scale: Array
    spread: Array
    is_early: Array
    """Whether the scale is still so rough that long trajectories would be wasted."""


Evaluate = Callable[[Array], Point]


def arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a pure function of trees of arrays, between two evaluations of the model, for the host to fuse."""

    @cache
    def fused(place: Placement, structure: trees.Structure) -> Callable[..., Any]:
        return place.backend.fuse(lambda *leaves: function(*trees.unflatten(structure, leaves)))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        place = decide([])
        if place.backend.has_compiler:  # it is part of one program already
            return function(*arguments)
        leaves, structure = trees.flatten(arguments)
        return fused(place, structure)(*leaves)

    return call


def stretched(scale: Array, vector: Array) -> Array:
    return scale * vector if scale.ndim == 1 else ops.sum(scale * vector, -1)


def chosen(condition: Array, a: Point, b: Point) -> Point:
    return Point(*[ops.where(condition, x, y) for x, y in zip(a, b, strict=True)])


def acceptance(log_ratio: Array) -> Array:
    """min(1, ratio), which is 0 for a NaN."""
    return ops.where(ops.isnan(log_ratio), 0.0, ops.exp(ops.where(log_ratio < 0, log_ratio, 0.0)))


@dataclass(frozen=True)
class Step:
    """A way to move the variables named in `vars`, or without it all that it can and no other step does."""

    vars: Sequence[str] | None = None

    uses_gradients: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.vars is not None:
            object.__setattr__(self, "vars", (self.vars,) if isinstance(self.vars, str) else tuple(self.vars))

    def kernels(self, block: Block) -> list[tuple["Step", Block]]:
        """The steps that do this one's work on `block`, each with its share."""
        return [(self, block)]

    def target(self, size: int) -> float:
        """The acceptance rate to aim for."""
        raise NotImplementedError

    def first_tuning(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The step size and scale to start from."""
        return np.asarray(0.5), np.eye(size) if size <= MOST_DENSE else np.ones(size)

    def learn(self, learned: Learned, window: Window) -> Learned:
        """The scale and targets to go on with, after a window of tuning."""
        return learned

    def noise(self, generator: np.random.Generator, count: int, size: int) -> Any:
        """The random numbers for `count` transitions, as a tree of arrays with that first axis."""
        raise NotImplementedError

    def transition(
        self, evaluate: Evaluate, point: Point, tuning: Tuning, noise: Any
    ) -> tuple[Point, dict[str, Array]]:
        """The next point, and statistics that include "acceptance_rate", in the shape of the step size."""
        raise NotImplementedError
