"""The Numba loops against the portable recursion, for each way in which they fill their lanes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from probabstract.hmm import chain
from probabstract.runtime.placement import host
from probabstract_numpy import batched, threads

TRANSITIONS = {
    "quick": lambda rows: rows,
    "slow to forget": lambda rows: np.eye(rows.shape[-1]) + 2e-3 * rows,
    "never forgets": lambda rows: np.triu(np.eye(rows.shape[-1]) + 1e-2 * rows),
    "a cycle": lambda rows: np.eye(rows.shape[-1]) + np.roll(np.eye(rows.shape[-1]), 1, 1) * rows,
}


def assert_same(routine, *arrays, **options):
    options = {"logs": (False, False, True), "parallel": False, **options}
    results = routine(*arrays, **options), host().run(lambda: routine.portable(*arrays, **options))
    for found, expected in zip(*[x if isinstance(x, tuple) else [x] for x in results], strict=True):
        assert_allclose(found, expected, 1e-9, 1e-11)


@pytest.mark.parametrize("kind", TRANSITIONS)
@pytest.mark.parametrize(
    ("count", "sequences", "models", "steps", "matrices"),
    [(2, 1, 1, 530, 1), (5, 1, 3, 270, 1), (3, 19, 1, 70, 1), (6, 5, 3, 9, 1), (3, 2, 2, 70, 69)],
)
def test_pieces_groups_and_ragged_ends(kind, count, sequences, models, steps, matrices):
    rng = np.random.default_rng(count)
    transition = TRANSITIONS[kind](rng.random((1, models, matrices, count, count)))
    transition /= transition.sum(-1, keepdims=True)
    initial, lengths = rng.dirichlet(np.ones(count), (sequences, 1)), rng.integers(1, steps + 1, (sequences, 1))
    lengths[0] = steps
    is_seen = (rng.random((sequences, 1, steps)) < 0.9) & (np.arange(steps) < lengths[..., None])
    observed = np.stack([rng.normal(size=is_seen.shape) * is_seen, is_seen], -2)
    normal = 0.3 * rng.normal(size=(1, models, count)), rng.uniform(0.9, 1.1, (1, 1, count))
    for routine in (chain.hmm_forward, chain.hmm_filter, chain.hmm_marginals):
        assert_same(routine, initial, transition, observed, *normal)
    assert_same(chain.hmm_viterbi, initial, transition, observed, lengths, *normal)
    assert_same(chain.hmm_smooth, initial, transition, observed, lengths, *normal, slopes=(True, True, True))
    weights = np.where(is_seen[..., None, :], rng.uniform(0.5, 1, (sequences, 1, count, steps)), 1)
    assert_same(chain.hmm_smooth, initial, transition, weights, lengths, slopes=(False, False, True), logs=(False,) * 3)


@pytest.mark.parametrize(("count", "rows"), [(2, 1), (3, 2), (3, 0)])
def test_many_short_sequences_with_ties_zeros_and_flaws(count, rows, monkeypatch):
    """Few distinct numbers make many ties. Without rows of observations, the scores are given."""
    rng, sequences, steps = np.random.default_rng(count), 75, 12
    lengths = rng.integers(1, steps + 1, sequences)
    emission = rng.integers(0, 2, (sequences, rows or count, steps)).astype(float)
    for sequence, flaw in enumerate([np.nan, np.inf, -np.inf] * 4):
        emission[sequence, : 1 if rows else count, sequence] = flaw
    normal = [np.linspace(-1, 1, count)[None], np.ones((1, count))] if rows else []
    for transition in (np.ones((count, count)), np.triu(np.ones((count, count))), rng.random((count, count))):
        chances = transition / transition.sum(-1, keepdims=True)
        assert_same(chain.hmm_viterbi, chances[:1], chances[None, None], emission, lengths, *normal)
    monkeypatch.setattr(batched, "SIZE_PER_THREAD", 1)
    monkeypatch.setattr(threads, "available", lambda: 16)  # which leaves the last one three sequences
    assert_same(chain.hmm_viterbi, chances[:1], chances[None, None], emission, lengths, *normal)


@pytest.mark.parametrize("flaw", [np.nan, -np.inf])
@pytest.mark.parametrize("step", [0, 130, 299])
def test_a_flaw_in_one_piece_reaches_its_own_sequence_alone(flaw, step):
    scores = np.random.default_rng(0).normal(size=(2, 3, 300))
    scores[1, :, step] = flaw
    arrays = np.full((1, 3), 1 / 3), np.full((1, 1, 3, 3), 1 / 3), scores
    for routine in (chain.hmm_forward, chain.hmm_filter, chain.hmm_marginals):
        assert_same(routine, *arrays)
    assert_same(chain.hmm_viterbi, *arrays, np.full(1, 300))
