from probabstract.families import weighted
from probabstract.families.discrete.categories import Categories
from probabstract.families.discrete.labels import Labels
from probabstract.families.discrete.weights import Weights
from probabstract.ops import Array


class Categorical(Labels, Weights, Categories):
    """One of the integers 0 to k − 1. Its weights lie along the last axis, and need not be normalised."""

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Categorical":
        return self._replaced({"probs": weighted.category_shares(x, weights, self._probs()), "logits": None})
