"""Random-walk Metropolis, for continuous and for discrete variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.infer.mcmc import adaptation
from probabstract.infer.mcmc.step import Evaluate, Learned, Point, Step, Tuning, Window, acceptance, chosen, stretched
from probabstract.infer.unconstrained import Block
from probabstract.ops import Array

SWEEPS = 3
"""Proposals of all the continuous numbers in one transition. One alone would leave most draws repeats."""
LONGEST_JUMP = 1e6
ALONE = 0.25
"""The least share of jumps that change a row's total."""


def _attempt(evaluate: Evaluate, point: Point, move: Array, u: Array) -> tuple[Point, Array]:
    proposal = evaluate(point.position + move)
    rate = ops.where(ops.isfinite(proposal.log_density), acceptance(proposal.log_density - point.log_density), 0.0)
    return chosen(u < rate, proposal, point), rate


@dataclass(frozen=True)
class Metropolis(Step):
    """Adaptive random-walk Metropolis. Continuous numbers move together, and discrete ones one at a time."""

    def kernels(self, block: Block) -> list[tuple[Step, Block]]:
        continuous = tuple(variable for variable in block if not variable.discrete_dtype)
        discrete = tuple(variable for variable in block if variable.discrete_dtype and not variable.is_tied)
        tied = [(_Jumps(row=variable.shape[-1]), (variable,)) for variable in block if variable.is_tied]
        return [(step, share) for step, share in [(self, continuous), (_Jumps(), discrete), *tied] if share]

    def target(self, size: int) -> float:
        return 0.234 + 0.21 / size  # the best rates are 0.44 in one dimension and 0.234 in many

    def learn(self, learned: Learned, window: Window) -> Learned:
        return learned._replace(scale=adaptation.from_draws(learned.scale, window.draws))

    def noise(self, generator: np.random.Generator, count: int, size: int) -> Any:
        return generator.standard_normal((count, SWEEPS, size)), generator.random((count, SWEEPS))

    def transition(
        self, evaluate: Evaluate, point: Point, tuning: Tuning, noise: Any
    ) -> tuple[Point, dict[str, Array]]:
        def propose(point: Point, noise: tuple[Array, Array]) -> tuple[Point, Array]:
            return _attempt(evaluate, point, tuning.step_size * stretched(tuning.scale, noise[0]), noise[1])

        point, rates = ops.scan(propose, point, noise)
        return point, {"acceptance_rate": ops.mean(rates)}


@dataclass(frozen=True)
class _Jumps(Step):
    """Each whole number in turn jumps up or down, by a length with a scale of its own.

    In rows longer than 1, another number of its row often jumps the opposite way, which keeps their total.
    """

    row: int = 1

    def target(self, size: int) -> float:
        return 0.44

    def first_tuning(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(size), np.ones(size)

    def noise(self, generator: np.random.Generator, count: int, size: int) -> Any:
        own = np.arange(size)
        partners = own // self.row * self.row + generator.integers(self.row, size=(count, size))
        partners = np.where(generator.random((count, size)) < ALONE, own, partners)
        return generator.laplace(size=(count, size)), partners, generator.random((count, size))

    def transition(
        self, evaluate: Evaluate, point: Point, tuning: Tuning, noise: Any
    ) -> tuple[Point, dict[str, Array]]:
        # The scale never falls below 1, so that a jump can always clear an impossible neighbour.
        lengths = ops.ceil(ops.abs(noise[0]) * ops.clip(tuning.step_size, 1.0, LONGEST_JUMP))
        positions = ops.arange(ops.shape(lengths)[0])

        def propose(point: Point, row: tuple[Array, ...]) -> tuple[Point, Array]:
            index, jump, partner, u = row
            move = ops.where(positions == index, jump, ops.where(positions == partner, -jump, 0.0))
            return _attempt(evaluate, point, move, u)

        point, rates = ops.scan(propose, point, (positions, ops.sign(noise[0]) * lengths, *noise[1:]))
        return point, {"acceptance_rate": rates}
