"""Minimising a loss over a tree. The loss and its gradient are compiled once, and the search runs on the host."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.ops.transforms import combine, partition
from probabstract.optimize.coordinates import Coordinates, selected
from probabstract.optimize.descent import Descent, Information, Stop
from probabstract.optimize.stochastic import adam
from probabstract.parameters.constraints import Constraint
from probabstract.runtime import trees
from probabstract.runtime.arrays import is_native, to_numpy
from probabstract.runtime.placement import decide, host
from probabstract.runtime.trees import Static

TOLERANCE = {"float64": 1e-9, "float32": 1e-6}
PATIENCE = 2.0
"""Seconds before a progress bar appears unasked."""


@dataclass(frozen=True)
class Minimum:
    parameters: Any
    """The tree that was given, at the best point found."""
    loss: float
    converged: bool
    """Whether that point was checked to be a local minimum."""
    message: str
    evaluations: int


class Minimizer:
    """Minimises one loss again and again. Trees and arguments of the same shapes reuse its compiled gradient.

    A search `on_host` runs on NumPy in float64, and only its result goes where the parameters are. If the loss is a
    negative log likelihood, its `information` between trees can spare the evaluations that a Hessian takes.
    """

    def __init__(self, loss: Callable[..., Array], on_host: bool = False) -> None:
        self.on_host = on_host

        def at_vector(vector: Array, layout: Static, parts: Sequence[Any], arguments: Sequence[Any]) -> Array:
            return decide([vector]).run(lambda: loss(layout.value.tree(vector, parts), *arguments))

        self._value_and_grad = ops.jit(ops.value_and_grad(at_vector))

    def __call__(
        self,
        parameters: Any,
        *arguments: Any,
        fixed: Sequence[str] = (),
        constraints: Mapping[str, Constraint] | None = None,
        restarts: int = 0,
        seed: int = 0,
        max_iterations: int = 1000,
        tolerance: float | None = None,
        batches: Iterable[Sequence[Any]] | None = None,
        learning_rate: float = 0.03,
        progress: bool | None = None,
        information: Information | None = None,
    ) -> Minimum:
        """See `minimize`."""
        if restarts < 0 or max_iterations < 1 or learning_rate <= 0 or (tolerance is not None and tolerance <= 0):
            raise ValueError("restarts cannot be negative, and max_iterations, tolerance and learning_rate must be > 0")
        place = decide(trees.deciding_values([parameters, arguments]))
        choice = [fixed] if isinstance(fixed, str) else fixed, constraints or {}
        coordinates = home = Coordinates(parameters, selected(parameters, *choice), place)
        if self.on_host:
            place, (parameters, arguments) = host(), trees.map_leaves(_off_the_backend, (parameters, arguments))
            coordinates = Coordinates(parameters, selected(parameters, *choice), place)
        if not coordinates.start.size:
            raise ValueError("there is nothing to fit: every parameter is fixed, discrete or not declared as trainable")
        data, rest = partition(arguments)
        arguments = combine(rest, [place.convert(leaf) for leaf in data])
        extras = itertools.repeat(()) if batches is None else _repeated(batches)
        noise = np.random.default_rng(seed).normal(size=(restarts, coordinates.start.size))
        between = information and (lambda *vectors: information(*map(coordinates.tree, vectors)))
        with progress_bar(progress, "evaluations") as bar:
            objective = _Objective(self._value_and_grad, coordinates, home.place.dtype, arguments, extras, bar)
            stops = []
            for start in [coordinates.start, *(coordinates.start + coordinates.spread * noise)]:
                if batches is None:
                    limit, eps = tolerance or TOLERANCE[place.dtype], ops.finfo(place.dtype).eps
                    stops.append(Descent(objective, between, limit, max_iterations, eps).run(start))
                else:
                    stops.append(adam(objective, start, max_iterations, learning_rate))
        best: Stop = min(stops, key=lambda stop: stop.loss)
        if not np.isfinite(best.loss):
            raise NotFiniteError("the loss or its gradient is not finite at the starting parameters")
        return Minimum(home.tree(best.vector), best.loss, best.converged, best.message, objective.evaluations)


def _off_the_backend(leaf: Any) -> Any:
    return to_numpy(leaf) if is_native(leaf) else leaf


class NotFiniteError(ValueError):
    """There is no slope to follow from the start."""


@dataclass
class _Objective:
    """The loss and its gradient on the host. It is NaN where the result could not be given in `dtype`."""

    function: Callable[..., Any]
    coordinates: Coordinates
    dtype: str
    arguments: Any
    extras: Iterator[Any]
    bar: Any
    evaluations: int = 0

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        place, layout, parts = self.coordinates.place, Static(self.coordinates.layout), self.coordinates.parts
        if self.evaluations and self.dtype != place.dtype and not self.coordinates.survives(vector, self.dtype):
            return np.nan, vector
        self.evaluations += 1
        arguments = (*self.arguments, *next(self.extras))
        try:
            value, gradient = place.run(self.function, place.floats(vector), layout, parts, arguments)
        except ValueError:
            if self.evaluations == 1:
                raise
            return np.nan, vector  # a step to invalid parameters, which compiled code answers with NaN
        loss = float(to_numpy(value))
        self.bar.set_postfix_str(f"loss {loss:.8g}", refresh=False)
        self.bar.update()
        return loss, to_numpy(gradient).astype(float)


def _repeated(batches: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    while True:
        is_empty = True
        for batch in batches:
            is_empty = False
            yield batch if isinstance(batch, (tuple, list)) else (batch,)
        if is_empty:
            raise ValueError("batches ran out: give a list, a loader or an endless generator")


def progress_bar(progress: bool | None, unit: str) -> Any:
    from tqdm import tqdm  # slow to import

    if progress is None:  # on a terminal only
        return tqdm(desc="fitting", unit=f" {unit}", disable=None, delay=PATIENCE, leave=False)
    return tqdm(desc="fitting", unit=f" {unit}", disable=not progress)


def minimize(loss: Callable[..., Array], parameters: Any, *arguments: Any, **options: Any) -> Minimum:
    """Minimise `loss(parameters, *arguments)` over a tree of numbers, arrays, distributions, bijectors and kernels.

    Objects keep to their declared constraints. A parameter is named by its path, such as "kernel.kernels.0.period", or
    by any whole steps of it, such as "period" or "kernel". The options are:

    fixed: names of parameters to hold.
    constraints: a constraint for each of some names.
    restarts, seed: how many further runs to make, from random starts around the given one. The best is returned.
    max_iterations, tolerance: when each run of L-BFGS ends. The tolerance is on the loss, and relative.
    batches, learning_rate: tuples of further arguments, one for each of `max_iterations` steps of Adam.
    progress: whether to show a bar. By default a slow run shows one on a terminal.
    """
    return Minimizer(loss)(parameters, *arguments, **options)
