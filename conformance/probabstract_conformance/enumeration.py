"""A hidden Markov model by brute force: every path, one by one."""

import itertools
from typing import Any

import numpy as np
from scipy.special import logsumexp


class Paths:
    """All paths through `log_likelihoods` (T, K), under one transition matrix or one for each move."""

    def __init__(self, initial: Any, transition: Any, log_likelihoods: Any) -> None:
        steps, self.count = np.shape(log_likelihoods)
        # Listed with the last state most significant, so that the first of tied paths is the one that Viterbi gives.
        self.paths = np.array(list(itertools.product(range(self.count), repeat=steps)))[:, ::-1]
        matrices, times = np.broadcast_to(transition, (steps - 1, self.count, self.count)), np.arange(steps)
        with np.errstate(divide="ignore"):
            self.scores = (
                np.log(initial / np.sum(initial))[self.paths[:, 0]]
                + np.log(matrices / matrices.sum(-1, keepdims=True))[
                    times[:-1], self.paths[:, :-1], self.paths[:, 1:]
                ].sum(-1)
                + log_likelihoods[times, self.paths].sum(-1)
            )
        self.log_likelihood = logsumexp(self.scores)

    def probs(self) -> np.ndarray:
        return np.exp(self.scores - self.log_likelihood)

    def marginals(self) -> np.ndarray:
        return np.tensordot(self.probs(), np.eye(self.count)[self.paths], 1)

    def best(self) -> np.ndarray:
        return self.paths[np.argmax(self.scores >= self.scores.max() - 1e-10)]

    def moves(self) -> np.ndarray:
        """How often each state is expected to follow each."""
        visits = np.eye(self.count)[self.paths]
        return np.einsum("p,pti,ptj->ij", self.probs(), visits[:, :-1], visits[:, 1:])
