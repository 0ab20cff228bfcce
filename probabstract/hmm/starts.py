"""Where to start fitting: states from clusters of the data."""

from typing import Any

import numpy as np

from probabstract.families.discrete import Bernoulli, Categorical, Poisson
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.normal import LocatedGaussian
from probabstract.hmm.training_data import is_list_of_sequences
from probabstract.runtime.arrays import to_numpy

PILOT_POINTS, ROUNDS = 4000, 10
DOUBT = 0.01
"""The share of each point that goes to the other states, so that none starts out impossible."""


def one_state(family: Any, observations: Any) -> Distribution:
    """A member of the family that has room for these observations. Its values are about to be replaced."""
    if isinstance(family, Distribution):
        if family.batch_shape:
            raise ValueError(
                f"HiddenMarkovModel.from_data: family is one state's, and has the batch {family.batch_shape}"
            )
        return family
    arrays = [to_numpy(x) for x in (observations if is_list_of_sequences(observations, 1) else [observations])]
    points = np.concatenate([np.zeros(0), *[x[np.isfinite(x)] for x in arrays]])
    points = points if points.size else np.zeros(1)
    if family is Categorical:
        return Categorical(probs=[1.0] * (int(points.max()) + 1))
    if issubclass(family, LocatedGaussian):
        return family([0.0] * arrays[0].shape[-1])
    if family is Bernoulli:
        return Bernoulli(probs=0.5)
    if family is Poisson:
        return Poisson(1.0)
    if {"loc", "scale"} == {name for name, field in family.table.items() if field.kind == "parameter"}:
        return family(loc=float(points.mean()), scale=float(points.std()) or 1.0)
    raise TypeError(f"HiddenMarkovModel.from_data: give a member of {family.__name__} to start from, not the class")


def features(points: np.ndarray, are_labels: bool, reach: float, rng: np.random.Generator) -> np.ndarray:
    """What to cluster: averages over N^reach steps. Labels have no distances, so each gets a random direction."""
    from scipy.ndimage import uniform_filter1d  # slow to import

    flat = points.reshape(len(points), -1).astype(float)
    if are_labels:
        labels = flat.astype(int)
        flat = rng.normal(size=(flat.shape[1], labels.max() + 1, 16))[np.arange(flat.shape[1]), labels].sum(1)
    standard = (flat - flat.mean(0)) / np.where(flat.std(0) > 0, flat.std(0), 1)
    return uniform_filter1d(standard, round(len(flat) ** reach), axis=0)


def clusters(points: np.ndarray, count: int, rng: np.random.Generator, tries: int) -> np.ndarray:
    """A label for each point, by the best of some runs of k-means++, in the order of the first feature."""
    pilot = points[rng.choice(len(points), min(len(points), PILOT_POINTS), replace=False)]
    centres = min((_k_means(pilot, count, rng) for _ in range(tries)), key=lambda c: _distances(pilot, c).min(1).sum())
    return _distances(points, centres[np.argsort(centres[:, 0])]).argmin(1)


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.maximum((points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1), 0)


def _k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    # SciPy's fails when there are fewer distinct points than clusters, as with small counts.
    centres, gaps = np.empty((count, points.shape[1])), np.full(len(points), np.inf)
    for k in range(count):
        centres[k] = points[rng.choice(len(points), p=gaps / gaps.sum() if 0 < gaps.sum() < np.inf else None)]
        gaps = np.minimum(gaps, _distances(points, centres[k : k + 1])[:, 0])
    for _ in range(ROUNDS):
        members = _distances(points, centres).argmin(1) == np.arange(count)[:, None]
        sizes = members.sum(1, keepdims=True)
        centres = np.where(sizes > 0, members @ points / np.maximum(sizes, 1), centres)
    return centres


def memberships(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, N). The doubt is uneven, which sets apart clusters that came out empty."""
    return (labels == np.arange(count)[:, None]) + DOUBT * rng.exponential(size=(count, len(labels))) / count


def split(weights: np.ndarray, points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each state's weights shared between `count` components: (states, count, N)."""
    shares = []
    for own in weights:
        typical = points[rng.choice(len(points), PILOT_POINTS, p=own / own.sum() if own.any() else None)]
        shares.append(own * memberships(_distances(points, _k_means(typical, count, rng)).argmin(1), count, rng))
    return np.stack(shares)


def moves(labels: np.ndarray, count: int) -> np.ndarray:
    """How often each label follows each, with a prior that favours staying."""
    counts = np.bincount(labels[:-1] * count + labels[1:], minlength=count**2).reshape(count, count)
    return counts + (0.1 * counts.sum(1, keepdims=True) + 1) * (np.eye(count) + 1 / count)
