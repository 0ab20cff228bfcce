"""One chain as the host sees it: what to run next, and what to learn from the result."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from probabstract.infer.mcmc.adaptation import StepSize
from probabstract.infer.mcmc.sweep import Inputs, Job, Records, State
from probabstract.infer.starting import start
from probabstract.infer.unconstrained import size_of
from probabstract.ops import Array
from probabstract.runtime.arrays import to_numpy

RUN = 25
"""Transitions between visits to the host. It is fixed, so that one compilation serves any number of draws."""
EARLY = 100
FINAL_SHARE = 0.12
"""The last of the tuning leaves the scale alone and settles the step size."""


def learning_times(tune: int) -> set[int]:
    """When the scale is learned, each time from the later half of the draws so far."""
    last = int(tune - max(FINAL_SHARE * tune, 10)) // RUN
    return {RUN * runs for runs in (*np.round(1.5 ** np.arange(30)).astype(int).tolist(), last) if 0 < runs <= last}


class Chain:
    def __init__(
        self, job: Job, generator: np.random.Generator, tune: int, draws: int, init: Mapping[str, Array] | None
    ) -> None:
        self.plan, self.generator, self.tune, self.length, self.done = job.plan, generator, tune, tune + draws, 0
        self.learning_times = learning_times(tune)
        self.sizes = [size_of(block) for block in job.plan.blocks]
        step_sizes, scales = zip(
            *[step.first_tuning(size) for step, size in zip(job.plan.steps, self.sizes, strict=True)], strict=True
        )
        positions, density = start(job.model, job.plan.blocks, generator, init)
        # A gradient of zero spoils only the first move, and spares a compilation.
        gradients = [np.zeros_like(position) for position in positions]
        self.state = State(
            positions, gradients, np.asarray(density), [StepSize.starting_at(np.log(x)) for x in step_sizes]
        )
        self.scales = list(scales)
        self.history: list[tuple[Any, Any]] = []
        self.kept: list[tuple[dict[str, np.ndarray], dict[str, np.ndarray]]] = []

    def next_run(self) -> tuple[State, list[np.ndarray], Inputs]:
        times = self.done + np.arange(RUN)
        noise = [step.noise(self.generator, RUN, size) for step, size in zip(self.plan.steps, self.sizes, strict=True)]
        return self.state, self.scales, Inputs(noise, times < self.tune, times < min(EARLY, self.tune // 2))

    def absorb(self, state: State, records: Records) -> int:
        """Take in the result of `next_run`, and return how many transitions it counts for."""
        rows = slice(max(self.tune - self.done, 0), self.length - self.done)
        self.kept.append(
            (
                {name: x[rows] for name, x in records.values.items()},
                {name: x[rows] for name, x in records.stats.items()},
            )
        )
        self.history = [*self.history, (records.positions, records.gradients)] if self.done < self.tune else []
        count = min(RUN, self.length - self.done)
        self.state, self.done = state, self.done + count
        if self.done in self.learning_times:
            self._learn()
        return count

    def _learn(self) -> None:
        step_sizes = []
        for index, step in enumerate(self.plan.steps):
            draws, gradients = (
                np.concatenate([run[kind][index] for run in self.history], dtype=float)[self.done // 2 :]
                for kind in (0, 1)
            )
            scale = step.learned_scale(self.scales[index], draws, gradients)
            if scale is self.scales[index]:
                step_sizes.append(self.state.step_sizes[index])
                continue
            # Early on the scale changes so much that the step size tuned to the old one means nothing.
            self.scales[index], fresh = scale, np.log(step.first_tuning(self.sizes[index])[0])
            tuned = to_numpy(self.state.step_sizes[index].average)
            step_sizes.append(StepSize.starting_at(tuned if self.done > EARLY else fresh))
        self.state = self.state._replace(step_sizes=step_sizes)
