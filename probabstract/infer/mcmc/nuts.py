"""The No-U-Turn sampler with multinomial choice (Hoffman and Gelman, 2014; Betancourt, 2017), as one loop over leaves.

Leaf 0 is the start, and leaves 2ᵈ to 2ᵈ⁺¹ − 1 are the d-th doubling. To double backward, the path is turned round,
so it only ever grows at its front. Each aligned run of 2ᵏ leaves is then a subtree, the whole trajectory included, and
its U-turn test needs only what was noted when its first leaf arrived.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.infer.mcmc.hamiltonian import DIVERGENCE, Hamiltonian, energy, leapfrog
from probabstract.infer.mcmc.step import Evaluate, Point, Tuning, acceptance
from probabstract.ops import Array

EARLY_DEPTH = 6
DEEPEST = 15


class _Tree(NamedTuple):
    """A state is a row [position, gradient, momentum, log density, energy], which keeps the compiled loop small."""

    leaves: Array
    next_doubling: Array
    front: Array
    back: Array
    proposal: Array
    candidate: Array
    """The choice within the doubling in progress."""
    momentum_sum: Array
    notes: Array
    """For the open subtree of each size: its first momentum, the momentum before that, and the sum before it."""
    weight: Array
    candidate_weight: Array
    acceptance_sum: Array
    has_diverged: Array
    is_done: Array


def _row(point: Point, momentum: Array) -> Array:
    return ops.concat(
        [point.position, point.gradient, momentum, point.log_density[None], energy(point, momentum)[None]]
    )


def _parts(row: Array, size: int) -> tuple[Point, Array]:
    return Point(row[:size], row[-2], row[size : 2 * size]), row[2 * size : 3 * size]


def _turns(outer: Array, inner: Array, momentum: Array, total: Array) -> Array:
    """Whether the subtree that ends here turns back, whole or across its middle. `inner` is its later half."""
    (first, _, sum_before), (second_first, first_last, sum_at_middle) = ops.unstack(outer), ops.unstack(inner)
    spans = ops.stack(
        [total - sum_before, sum_at_middle - sum_before + second_first, total - sum_at_middle + first_last]
    )
    ends = ops.stack([ops.stack([first, first, first_last]), ops.stack([momentum, second_first, momentum])])
    return ops.any(ops.sum(spans * ends, -1) <= 0)


@dataclass(frozen=True, kw_only=True)
class NUTS(Hamiltonian):
    """Hamiltonian trajectories that double until they turn back, at most `max_tree_depth` times."""

    max_tree_depth: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.max_tree_depth <= DEEPEST:
            raise ValueError(f"max_tree_depth must be from 1 to {DEEPEST}, got {self.max_tree_depth}")

    def noise(self, generator: np.random.Generator, count: int, size: int) -> Any:
        return generator.standard_normal((count, size)), generator.random((count, 2**self.max_tree_depth, 2))

    def transition(
        self, evaluate: Evaluate, point: Point, tuning: Tuning, noise: Any
    ) -> tuple[Point, dict[str, Array]]:
        momentum, uniforms = noise
        size, start = ops.shape(momentum)[0], _row(point, momentum)
        sizes = ops.asarray(2 ** np.arange(self.max_tree_depth + 1, dtype=np.int32))
        most = ops.astype(
            ops.where(tuning.is_early, 2 ** min(EARLY_DEPTH, self.max_tree_depth), 2**self.max_tree_depth), "int32"
        )
        # The many narrow directions turn back first, and would end a trajectory before it has crossed the widest.
        least = np.pi * tuning.spread / tuning.step_size
        reversal = ops.asarray(np.concatenate([np.ones(2 * size), -np.ones(size), np.ones(2)]))

        def grow(tree: _Tree) -> _Tree:
            leaf, opens = tree.leaves, tree.leaves == tree.next_doubling
            doubling = ops.where(opens, 2 * leaf, tree.next_doubling)
            u, v = ops.unstack(ops.take(uniforms, leaf, 0))
            # A doubling's first leaf is its candidate for certain, which frees `u` to choose the direction.
            turns_round = opens & (u < 0.5)
            front, back = (
                ops.where(turns_round, reversal * tree.back, tree.front),
                ops.where(turns_round, reversal * tree.front, tree.back),
            )
            sum_before = ops.where(turns_round, -tree.momentum_sum, tree.momentum_sum)
            previous, previous_momentum = _parts(front, size)
            new, new_momentum = leapfrog(evaluate, previous, previous_momentum, tuning)
            front, total = _row(new, new_momentum), sum_before + new_momentum

            log_weight = start[-1] - front[-1]
            weight = ops.where(opens, log_weight, ops.logaddexp(tree.candidate_weight, log_weight))
            candidate = ops.where(opens | (u < ops.exp(log_weight - weight)), front, tree.candidate)

            noted = ops.stack([new_momentum, previous_momentum, sum_before])
            notes = ops.where(((leaf & (sizes - 1)) == 0)[:, None, None], noted, tree.notes)

            def test(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
                level, span, _ = state
                whole = ops.stack([_parts(back, size)[1], 0 * momentum, 0 * momentum])
                outer = ops.where(2 * span == doubling, whole, ops.take(notes, level + 1, 0))
                turns = _turns(outer, ops.take(notes, level, 0), new_momentum, total)
                return level + 1, 2 * span, turns & (ops.astype(2 * span, float) > least)

            _, span, turns = ops.while_loop(lambda s: ~s[2] & ((leaf & s[1]) != 0), test, (0 * one, one, False))
            diverges = log_weight < -DIVERGENCE
            is_spoilt = diverges | (turns & (span < doubling))
            merges = (leaf + 1 == doubling) & ~is_spoilt
            return _Tree(
                leaves=leaf + 1,
                next_doubling=doubling,
                front=front,
                back=back,
                proposal=ops.where(merges & (v < ops.exp(weight - tree.weight)), candidate, tree.proposal),
                candidate=candidate,
                momentum_sum=total,
                notes=notes,
                weight=ops.where(merges, ops.logaddexp(tree.weight, weight), tree.weight),
                candidate_weight=weight,
                acceptance_sum=tree.acceptance_sum + acceptance(log_weight),
                has_diverged=diverges,
                is_done=diverges | turns | (leaf + 1 == most),
            )

        one, notes = ops.asarray(1, dtype="int32"), ops.zeros((self.max_tree_depth + 1, 3, size))
        seed = _Tree(one, one, start, start, start, start, momentum, notes, 0.0, 0.0, 0.0, False, False)
        tree = ops.while_loop(lambda tree: ~tree.is_done, grow, seed)
        return _parts(tree.proposal, size)[0], {
            "acceptance_rate": tree.acceptance_sum / ops.astype(tree.leaves - 1, float),
            "diverging": tree.has_diverged,
            "energy": tree.proposal[-1],
            "n_steps": tree.leaves - 1,
            "tree_depth": ops.sum(sizes < tree.next_doubling),
        }
