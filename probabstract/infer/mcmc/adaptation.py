"""Learning a step size and a scale."""

from typing import NamedTuple

import numpy as np

from probabstract import ops
from probabstract.ops import Array

SHRINKAGE, DELAY, FORGETTING = 0.05, 10, 0.75
"""γ, t₀ and κ of Hoffman and Gelman (2014)."""
RIDGE = 1e-8
LARGEST_LOG_STEP = 40.0
WIDEST = 4.0
"""Heavy tails or several modes have a spread that no trajectory should try to cross."""


class StepSize(NamedTuple):
    """Dual averaging of the log step size."""

    current: Array
    average: Array
    anchor: Array
    shortfall: Array
    count: Array

    @classmethod
    def starting_at(cls, log_step: np.ndarray) -> "StepSize":
        return cls(log_step, log_step, log_step + np.log(2), np.zeros_like(log_step), np.zeros(()))

    def updated(self, shortfall: Array) -> "StepSize":
        """After a transition whose acceptance rate fell this far short of the target."""
        count = self.count + 1
        mean = self.shortfall + (shortfall - self.shortfall) / (count + DELAY)
        current = ops.clip(self.anchor - ops.sqrt(count) / SHRINKAGE * mean, -LARGEST_LOG_STEP, LARGEST_LOG_STEP)
        return StepSize(current, self.average + (current - self.average) * count**-FORGETTING, self.anchor, mean, count)


def _like(scale: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Scales in the form of `scale`. One that could not be estimated stays as it was."""
    before = scale if scale.ndim == 1 else np.linalg.norm(scale, axis=1)
    spreads = np.where(np.isfinite(spreads) & (spreads > 0), spreads, before)
    return spreads if scale.ndim == 1 else np.diag(spreads)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, RIDGE**2) ** exponent) @ vectors.T


def _covariance(rows: np.ndarray) -> np.ndarray:
    return np.atleast_2d(np.cov(rows, rowvar=False)) + RIDGE * np.eye(rows.shape[1])


def _can_correlate(scale: np.ndarray, draws: np.ndarray) -> bool:
    return scale.ndim == 2 and len(np.unique(draws[:, 0])) >= 1.5 * len(scale) + 5


def from_draws_and_gradients(scale: np.ndarray, draws: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """The Σ with Σ·cov(gradients)·Σ = cov(draws), as a square root.

    For a Gaussian that is the covariance exactly, from any few draws, whether or not the chain has mixed.
    """
    with np.errstate(all="ignore"):
        diagonal = _like(scale, np.sqrt(draws.std(0) / gradients.std(0)))
    if not (_can_correlate(scale, draws) and np.isfinite(gradients).all()):
        return diagonal
    spreads = np.diag(diagonal)
    of_draws, of_gradients = _covariance(draws / spreads), _covariance(gradients * spreads)
    root, inverse_root = _power(of_gradients, 0.5), _power(of_gradients, -0.5)
    return diagonal @ _power(inverse_root @ _power(root @ of_draws @ root, 0.5) @ inverse_root, 0.5)


def from_draws(scale: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """A square root of the draws' covariance, shrunk towards its diagonal while they are few."""
    diagonal = _like(scale, np.where(np.ptp(draws, axis=0) > 0, draws.std(0), 0))
    if not _can_correlate(scale, draws):
        return diagonal
    trust = len(draws) / (len(draws) + len(scale))
    return diagonal @ _power(trust * _covariance(draws / np.diag(diagonal)) + (1 - trust) * np.eye(len(scale)), 0.5)


def widest_spread(scale: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The largest standard deviation in any direction, in units of the scale and less what chance alone would add."""
    centred = draws - draws.mean(0)
    white = centred / scale if scale.ndim == 1 else np.linalg.solve(scale, centred.T).T
    count, size = white.shape
    largest = np.linalg.eigvalsh(white.T @ white if size < count else white @ white.T)[-1]
    return np.asarray(min(np.sqrt(largest) / (np.sqrt(count) + np.sqrt(size)), WIDEST))
