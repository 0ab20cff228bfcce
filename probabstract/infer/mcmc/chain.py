"""One chain as the host sees it: what to run next, and what to learn from the result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from probabstract.infer.mcmc.adaptation import StepSize
from probabstract.infer.mcmc.step import Learned, Window
from probabstract.infer.mcmc.sweep import Inputs, Job, Records, State
from probabstract.infer.starting import start
from probabstract.infer.unconstrained import size_of
from probabstract.ops import Array
from probabstract.runtime import trees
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


def _joined(runs: Sequence[Any], rows: slice) -> Any:
    return trees.map_leaves(lambda *parts: np.concatenate(parts)[rows], *runs)


class Chain:
    def __init__(
        self, job: Job, generator: np.random.Generator, tune: int, draws: int, init: Mapping[str, Array] | None
    ) -> None:
        self.generator, self.tune, self.length, self.done = generator, tune, tune + draws, 0
        self.learning_times = learning_times(tune)
        self.steps = [(step, size_of(block)) for step, block in zip(*job.plan, strict=True)]
        positions, density = start(job.model, job.plan.blocks, generator, init)
        # A gradient of zero spoils only the first move, and spares a compilation.
        gradients, step_sizes, learned = [np.zeros_like(position) for position in positions], [], []
        for step, size in self.steps:
            step_size, scale = step.first_tuning(size)
            step_sizes.append(StepSize.starting_at(np.log(step_size)))
            learned.append(Learned(scale, np.asarray(step.target(size)), np.zeros(())))
        self.state = State(positions, gradients, np.asarray(density), step_sizes, learned)
        self.history: list[tuple[Any, ...]] = []
        self.kept: list[tuple[dict[str, np.ndarray], dict[str, np.ndarray]]] = []

    def next_run(self) -> tuple[State, Inputs]:
        times = self.done + np.arange(RUN)
        noise = [step.noise(self.generator, RUN, size) for step, size in self.steps]
        return self.state, Inputs(noise, times < self.tune, times < min(EARLY, self.tune // 2))

    def absorb(self, state: State, records: Records) -> int:
        """Take in the result of `next_run`, and return how many transitions it counts for."""
        stats = {"lp": records.log_density}
        for index, own in enumerate(records.stats):
            stats |= {f"{name}_{index}" if name in stats else name: values for name, values in own.items()}
        count = min(RUN, self.length - self.done)
        rows = np.arange(min(max(self.tune - self.done, 0), count), count)  # a slice would hold on to the whole run
        self.kept.append(trees.map_leaves(lambda x: x[rows], (records.values, stats)))
        self.history = [*self.history, records[:3]] if self.done < self.tune else []
        self.state, self.done = state, self.done + count
        if self.done in self.learning_times:
            self._learn()
        return count

    def draws(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The values and the statistics since tuning ended."""
        return _joined(self.kept, slice(None))

    def _learn(self) -> None:
        step_sizes, learned = trees.map_leaves(to_numpy, (self.state.step_sizes, self.state.learned))
        windows = zip(*_joined(self.history, slice(self.done // 2, None)), strict=True)
        for index, ((step, size), (draws, gradients, stats)) in enumerate(zip(self.steps, windows, strict=True)):
            window = Window(draws.astype(float), gradients.astype(float), stats, self.done == max(self.learning_times))
            before, learned[index] = learned[index], step.learn(learned[index], window)
            if learned[index] is not before:
                # Early on the scale changes so much that the step size tuned to the old one means nothing.
                log_step = step_sizes[index].average if self.done > EARLY else np.log(step.first_tuning(size)[0])
                step_sizes[index] = StepSize.starting_at(log_step)
        self.state = self.state._replace(step_sizes=step_sizes, learned=learned)
