"""The No-U-Turn sampler with multinomial choice (Hoffman and Gelman, 2014; Betancourt, 2017), as one loop over leaves.

Leaf 0 is the start, and leaves 2ᵈ to 2ᵈ⁺¹ − 1 are the d-th doubling. To double backward, the path is turned round,
so it only ever grows at its front. Each aligned run of 2ᵏ leaves is then a subtree, the whole trajectory included, and
its U-turn test needs only what was noted when its first leaf arrived.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.infer.mcmc.hamiltonian import DIVERGENCE, Hamiltonian, energy, kicked, leap
from probabstract.infer.mcmc.step import Evaluate, Point, Tuning, acceptance, arithmetic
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


class _Subtree(NamedTuple):
    """One that ends at the newest leaf, and has `span` = 2^`level` leaves."""

    level: Array
    span: Array
    turns: Array


def _sizes(tree: _Tree) -> Array:
    return ops.asarray(2 ** np.arange(ops.shape(tree.notes)[0], dtype=np.int32))


def _row(point: Point, momentum: Array) -> Array:
    return ops.concat(
        [point.position, point.gradient, momentum, point.log_density[None], energy(point, momentum)[None]]
    )


def _parts(row: Array, size: int) -> tuple[Point, Array]:
    return Point(row[:size], row[-2], row[size : 2 * size]), row[2 * size : 3 * size]


@arithmetic
def _turned(tree: _Tree, uniforms: Array, tuning: Tuning) -> tuple[_Tree, Array, Array]:
    """The tree facing the way that it will grow, where its next leaf lies, and the momentum on the way there."""
    size, opens = ops.shape(tree.momentum_sum)[0], tree.leaves == tree.next_doubling
    # A doubling's first leaf is its candidate for certain, which frees its first uniform to choose the direction.
    turns_round = opens & (ops.take(uniforms, tree.leaves, 0)[0] < 0.5)
    reversal = ops.asarray(np.concatenate([np.ones(2 * size), -np.ones(size), np.ones(2)]))
    tree = tree._replace(
        front=ops.where(turns_round, reversal * tree.back, tree.front),
        back=ops.where(turns_round, reversal * tree.front, tree.back),
        momentum_sum=ops.where(turns_round, -tree.momentum_sum, tree.momentum_sum),
    )
    return tree, *leap(*_parts(tree.front, size), tuning)


@arithmetic
def _extended(tree: _Tree, new: Point, midway: Array, first_energy: Array, uniforms: Array, tuning: Tuning) -> _Tree:
    """With the new leaf at its front, though not yet counted."""
    leaf, opens, momentum = tree.leaves, tree.leaves == tree.next_doubling, kicked(midway, new, tuning)
    front = _row(new, momentum)
    log_weight = first_energy - front[-1]
    weight = ops.where(opens, log_weight, ops.logaddexp(tree.candidate_weight, log_weight))
    is_chosen = opens | (ops.take(uniforms, leaf, 0)[0] < ops.exp(log_weight - weight))
    noted = ops.stack([momentum, _parts(tree.front, ops.shape(momentum)[0])[1], tree.momentum_sum])
    return tree._replace(
        next_doubling=ops.where(opens, 2 * leaf, tree.next_doubling),
        front=front,
        candidate=ops.where(is_chosen, front, tree.candidate),
        momentum_sum=tree.momentum_sum + momentum,
        notes=ops.where(((leaf & (_sizes(tree) - 1)) == 0)[:, None, None], noted, tree.notes),
        candidate_weight=weight,
        acceptance_sum=tree.acceptance_sum + acceptance(log_weight),
        has_diverged=log_weight < -DIVERGENCE,
    )


@arithmetic
def _tested(tree: _Tree, tuning: Tuning, half: _Subtree) -> _Subtree:
    """The subtree whose later half this is. It may turn back as a whole, or across its middle."""
    total, span = tree.momentum_sum, 2 * half.span
    last, hindmost = [_parts(row, ops.shape(total)[0])[1] for row in (tree.front, tree.back)]
    whole = ops.stack([hindmost, ops.zeros_like(total), ops.zeros_like(total)])
    outer = ops.where(span == tree.next_doubling, whole, ops.take(tree.notes, half.level + 1, 0))
    first, _, sum_before = ops.unstack(outer)
    second_first, first_last, sum_at_middle = ops.unstack(ops.take(tree.notes, half.level, 0))
    spans = ops.stack(
        [total - sum_before, sum_at_middle - sum_before + second_first, total - sum_at_middle + first_last]
    )
    ends = ops.stack([ops.stack([first, first, first_last]), ops.stack([last, second_first, last])])
    # The many narrow directions turn back first, and would end a trajectory before it has crossed the widest.
    has_crossed = ops.astype(span, float) > np.pi * tuning.spread / tuning.step_size
    return _Subtree(half.level + 1, span, ops.any(ops.sum(spans * ends, -1) <= 0) & has_crossed)


@arithmetic
def _counted(tree: _Tree, largest: _Subtree, uniforms: Array, most: Array) -> _Tree:
    """With the new leaf counted, and the doubling merged if that leaf completes it."""
    is_spoilt = tree.has_diverged | (largest.turns & (largest.span < tree.next_doubling))
    merges = (tree.leaves + 1 == tree.next_doubling) & ~is_spoilt
    is_chosen = ops.take(uniforms, tree.leaves, 0)[1] < ops.exp(tree.candidate_weight - tree.weight)
    return tree._replace(
        leaves=tree.leaves + 1,
        proposal=ops.where(merges & is_chosen, tree.candidate, tree.proposal),
        weight=ops.where(merges, ops.logaddexp(tree.weight, tree.candidate_weight), tree.weight),
        is_done=tree.has_diverged | largest.turns | (tree.leaves + 1 == most),
    )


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
        most = ops.astype(
            ops.where(tuning.is_early, 2 ** min(EARLY_DEPTH, self.max_tree_depth), 2**self.max_tree_depth), "int32"
        )

        def grow(tree: _Tree) -> _Tree:
            tree, position, midway = _turned(tree, uniforms, tuning)
            tree = _extended(tree, evaluate(position), midway, start[-1], uniforms, tuning)
            largest = ops.while_loop(
                lambda subtree: ~subtree.turns & ((tree.leaves & subtree.span) != 0),
                partial(_tested, tree, tuning),
                _Subtree(0 * one, one, False),
            )
            return _counted(tree, largest, uniforms, most)

        one, notes = ops.asarray(1, dtype="int32"), ops.zeros((self.max_tree_depth + 1, 3, size))
        seed = _Tree(one, one, start, start, start, start, momentum, notes, 0.0, 0.0, 0.0, False, False)
        tree = ops.while_loop(lambda tree: ~tree.is_done, grow, seed)
        return _parts(tree.proposal, size)[0], {
            "acceptance_rate": tree.acceptance_sum / ops.astype(tree.leaves - 1, float),
            "diverging": tree.has_diverged,
            "energy": tree.proposal[-1],
            "n_steps": tree.leaves - 1,
            "tree_depth": ops.sum(_sizes(tree) < tree.next_doubling),
        }
