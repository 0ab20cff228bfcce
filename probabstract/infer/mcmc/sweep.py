"""A run of transitions of every step in turn: the one function that is compiled, and sent to other processes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.infer.mcmc.adaptation import StepSize
from probabstract.infer.mcmc.step import Learned, Point, Step, Tuning
from probabstract.infer.model import Model
from probabstract.infer.starting import log_density
from probabstract.infer.unconstrained import IMPOSSIBLE, Block, constrained, kept
from probabstract.ops import Array
from probabstract.ops.transforms import combine, partition
from probabstract.runtime import settings, trees
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.placement import Placement, host
from probabstract.runtime.trees import Static


class Plan(NamedTuple):
    steps: tuple[Step, ...]
    blocks: tuple[Block, ...]


class State(NamedTuple):
    """Each sequence has an entry for each step."""

    positions: Sequence[Array]
    gradients: Sequence[Array]
    log_density: Array
    step_sizes: Sequence[StepSize]
    learned: Sequence[Learned]


class Inputs(NamedTuple):
    """With a first axis of transitions."""

    noise: Sequence[Any]
    is_tuning: Array
    is_early: Array


class Records(NamedTuple):
    """With a first axis of transitions."""

    positions: Sequence[Array]
    gradients: Sequence[Array]
    stats: Sequence[dict[str, Array]]
    log_density: Array
    values: dict[str, Array]


Call = Callable[..., Any]
"""Calls a function of the model's, given as the first argument, on the rest."""


def _evaluated(model: Model, plan: Plan, index: int, positions: Sequence[Array], position: Array) -> Point:
    def at(vector: Array) -> Array:
        return log_density(model, plan.blocks, [*positions[:index], vector, *positions[index + 1 :]])

    if plan.steps[index].uses_gradients:
        return Point(position, *ops.value_and_grad(at)(position))
    return Point(position, at(position), ops.zeros_like(position))


def _values(model: Model, plan: Plan, positions: Sequence[Array]) -> dict[str, Array]:
    return kept(constrained(model, plan.blocks, positions)[0])


def _sweeps(evaluated: Call, values: Call, plan: Plan, first: State, inputs: Inputs) -> tuple[State, Records]:
    def sweep(state: State, given: Inputs) -> tuple[State, Records]:
        positions, gradients, step_sizes = list(state.positions), list(state.gradients), list(state.step_sizes)
        density, stats = state.log_density, []
        for index, (step, (scale, target, spread)) in enumerate(zip(plan.steps, first.learned, strict=True)):
            evaluate, sizes = partial(evaluated, index, positions), step_sizes[index]
            # Other steps have moved the rest since this gradient was taken.
            is_stale = step.uses_gradients and len(plan.steps) > 1
            point = evaluate(positions[index]) if is_stale else Point(positions[index], density, gradients[index])
            size = ops.exp(ops.where(given.is_tuning, sizes.current, sizes.average))
            point, own = step.transition(
                evaluate, point, Tuning(size, scale, spread, given.is_early), given.noise[index]
            )
            positions[index], density, gradients[index] = point
            updated = sizes.updated(target - own["acceptance_rate"])
            step_sizes[index] = trees.map_leaves(partial(ops.where, given.is_tuning), updated, sizes)
            stats.append(own | {"acceptance_rate": ops.mean(own["acceptance_rate"]), "step_size": ops.mean(size)})
        records = Records(positions, gradients, stats, density, values(positions))
        return State(positions, gradients, density, step_sizes, ()), records

    last, records = ops.scan(sweep, first._replace(learned=()), inputs)
    return last._replace(learned=first.learned), records


def _on_the_backend(data: Sequence[Array], fixed: Static, *arguments: Any) -> tuple[State, Records]:
    rest, plan = fixed.value
    model = combine(rest, data)
    return _sweeps(partial(_evaluated, model, plan), partial(_values, model, plan), plan, *arguments)


_compiled, _compiled_in_haste = ops.jit(_on_the_backend), ops.jit(_on_the_backend, in_haste=True)


def _of_positions(model: Model, plan: Plan) -> list[Call]:
    """The values, and then the point for each step."""

    def evaluated_at(index: int, *positions: Array) -> Point:
        return _evaluated(model, plan, index, positions, positions[index])

    evaluators = [partial(evaluated_at, index) for index in range(len(plan.steps))]
    return [lambda *positions: _values(model, plan, positions), *evaluators]


def _from_the_host(place: Placement, functions: Sequence[Call], plan: Plan, *arguments: Any) -> tuple[State, Records]:
    """Without a compiler, the steps' own arithmetic is quickest in NumPy, and only the model runs on the backend."""
    # A backend that records a function follows only its first few branches, so each run starts from where it is.
    fuse: Callable[[Call], Call] = place.backend.fuse
    values_at, *evaluators = map(fuse, functions)

    def evaluated(index: int, positions: Sequence[Array], position: Array) -> Point:
        try:
            point = place.run(
                evaluators[index], *map(place.floats, [*positions[:index], position, *positions[index + 1 :]])
            )
        except IMPOSSIBLE:
            return Point(position, ops.asarray(np.nan), np.zeros_like(position))
        return Point(position, to_numpy(point.log_density), to_numpy(point.gradient))

    def values(positions: Sequence[Array]) -> dict[str, Array]:
        return trees.map_leaves(to_numpy, place.run(values_at, *map(place.floats, positions)))

    return host(place.dtype).run(lambda: _sweeps(evaluated, values, plan, *trees.map_leaves(ops.asarray, arguments)))


@dataclass
class Job:
    """Everything that a process needs to advance any of the chains."""

    model: Model
    plan: Plan
    settings: settings.Settings
    is_small: bool
    """Whether compiling the model is likely to take longer than sampling it."""

    @cached_property
    def _run(self) -> Callable[..., tuple[State, Records]]:
        """With the data moved to the backend, once in each process."""
        place = self.model.placement()
        model = self.model.converted(place)
        if not place.backend.has_compiler:
            return partial(_from_the_host, place, _of_positions(model, self.plan), self.plan)
        data, rest = partition(model)
        return partial(place.run, _compiled_in_haste if self.is_small else _compiled, data, Static((rest, self.plan)))

    def __call__(self, state: State, inputs: Inputs) -> tuple[State, Records]:
        """The state stays on the backend, ready for the next run."""
        with settings.using(**self.settings._asdict()):
            state, records = self._run(state, inputs)
            return state, trees.map_leaves(to_numpy, records)
