"""A linear Gaussian state-space model by brute force: one Gaussian over all its states and observations."""

from typing import Any

import numpy as np
from scipy import linalg, stats


class JointGaussian:
    """Matrices, offsets and covariances are fixed, or given for each move or step."""

    def __init__(self, steps: int, start: Any, transition: Any, observation: Any) -> None:
        def over(count: int, side: Any) -> list[np.ndarray]:
            return [np.broadcast_to(x, (count, *np.shape(x)[-rank:])) for x, rank in zip(side, (2, 1, 2), strict=True)]

        (a, b, q), (h, c, r), size = over(steps - 1, transition), over(steps, observation), len(start[0])
        undo_moves = np.eye(steps * size)
        for t, matrix in enumerate(a):
            undo_moves[(t + 1) * size : (t + 2) * size, t * size : (t + 1) * size] = -matrix
        moves, rows = np.linalg.inv(undo_moves), linalg.block_diag(*h)
        self.state_mean = moves @ np.concatenate([start[0], *b])
        self.state_covariance = moves @ linalg.block_diag(start[1], *q) @ moves.T
        self.mean, self.cross = rows @ self.state_mean + c.ravel(), rows @ self.state_covariance
        self.covariance = self.cross @ rows.T + linalg.block_diag(*r)
        self.steps, self.size = steps, size

    def _seen(self, y: np.ndarray, mask: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        seen = ~np.broadcast_to(np.reshape(mask, (-1, 1)), y.shape).ravel()
        return (y.ravel() - self.mean)[seen], self.covariance[seen][:, seen], self.cross[seen]

    def log_prob(self, y: np.ndarray, mask: Any = False) -> float:
        errors, covariance, _ = self._seen(y, mask)
        return (
            stats.multivariate_normal((0 * errors), (covariance + covariance.T) / 2).logpdf(errors)
            if errors.size
            else 0.0
        )

    def posterior(self, y: np.ndarray, mask: Any = False) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of all states, flat."""
        errors, covariance, cross = self._seen(y, mask)
        gain = np.linalg.solve(covariance, cross).T
        return self.state_mean + gain @ errors, self.state_covariance - gain @ cross

    def marginals(self, y: np.ndarray, mask: Any = False) -> tuple[np.ndarray, np.ndarray]:
        mean, covariance = self.posterior(y, mask)
        return mean.reshape(self.steps, -1), np.einsum("titj->tij", covariance.reshape((self.steps, self.size) * 2))
