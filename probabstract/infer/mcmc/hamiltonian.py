"""Hamiltonian dynamics, with momenta in the coordinates that the learned scale makes round."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from probabstract import ops
from probabstract.infer.mcmc import adaptation
from probabstract.infer.mcmc.step import Evaluate, Learned, Point, Step, Tuning, Window, acceptance, chosen, stretched
from probabstract.infer.sites import ModelError
from probabstract.infer.unconstrained import Block
from probabstract.ops import Array

DIVERGENCE = 1000.0
"""A rise in energy beyond this is a divergence."""
USUAL_STEP, CAUTION = 1.3, 4
"""If a step under that many times the median diverged in tuning, the rejection rate aimed for is divided by this."""


def kicked(momentum: Array, point: Point, tuning: Tuning) -> Array:
    """The momentum after half a step, which is also the last part of a leapfrog."""
    transposed = tuning.scale if tuning.scale.ndim == 1 else ops.matrix_transpose(tuning.scale)
    return momentum + tuning.step_size / 2 * stretched(transposed, point.gradient)


def leap(point: Point, momentum: Array, tuning: Tuning) -> tuple[Array, Array]:
    """Where a leapfrog lands, and its momentum on the way."""
    momentum = kicked(momentum, point, tuning)
    return point.position + tuning.step_size * stretched(tuning.scale, momentum), momentum


def energy(point: Point, momentum: Array) -> Array:
    """Infinite wherever the density is not a finite number."""
    total = ops.sum(momentum * momentum) / 2 - point.log_density
    return ops.where(ops.isfinite(total), total, ops.inf)


@dataclass(frozen=True, kw_only=True)
class Hamiltonian(Step):
    target_accept: float = 0.8

    uses_gradients: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept must be between 0 and 1, got {self.target_accept}")

    def kernels(self, block: Block) -> list[tuple[Step, Block]]:
        if discrete := [variable.name for variable in block if variable.discrete_dtype]:
            raise ModelError(
                f"{type(self).__name__} cannot move the discrete site {discrete[0]!r}: give it to Metropolis"
            )
        return [(self, block)]

    def target(self, size: int) -> float:
        return self.target_accept

    def learn(self, learned: Learned, window: Window) -> Learned:
        scale = adaptation.from_draws_and_gradients(learned.scale, window.draws, window.gradients)
        if not window.is_last:
            return learned._replace(scale=scale)
        # Tuning tries far longer steps too, and their divergences say nothing of the draws to come.
        steps = window.stats["step_size"]
        is_rough = window.stats["diverging"][steps < USUAL_STEP * np.median(steps)].any()
        target = 1 - (1 - learned.target) / CAUTION if is_rough else learned.target
        return Learned(scale, np.asarray(target), adaptation.widest_spread(scale, window.draws))


@dataclass(frozen=True, kw_only=True)
class HMC(Hamiltonian):
    """Hamiltonian Monte Carlo with a fixed number of steps, whose size is jittered so that no path keeps closing."""

    num_leapfrog_steps: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_leapfrog_steps < 1:
            raise ValueError(f"num_leapfrog_steps must be positive, got {self.num_leapfrog_steps}")

    def noise(self, generator: np.random.Generator, count: int, size: int) -> Any:
        return generator.standard_normal((count, size)), generator.uniform(0.2, 1.4, count), generator.random(count)

    def transition(
        self, evaluate: Evaluate, point: Point, tuning: Tuning, noise: Any
    ) -> tuple[Point, dict[str, Array]]:
        momentum, jitter, u = noise
        tuning = tuning._replace(step_size=tuning.step_size * jitter)

        def leapfrog(state: tuple[Point, Array], _: None) -> tuple[tuple[Point, Array], None]:
            position, midway = leap(*state, tuning)
            landed = evaluate(position)
            return (landed, kicked(midway, landed, tuning)), None

        end, _ = ops.scan(leapfrog, (point, momentum), length=self.num_leapfrog_steps)
        before, after = energy(point, momentum), energy(*end)
        rate = acceptance(before - after)
        stats = {
            "acceptance_rate": rate,
            "diverging": after - before > DIVERGENCE,
            "energy": ops.where(u < rate, after, before),
        }
        return chosen(u < rate, end[0], point), stats
