from probabstract import ops, random
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter, placed
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Categorical(Distribution):
    """One of the integers 0 to k − 1. Its weights lie along the last axis, and need not be normalised."""

    probs: Array = parameter(constraints.weights, default=None, kw_only=True)
    logits: Array = parameter(constraints.log_weights, default=None, kw_only=True)

    def _check(self) -> None:
        self._exactly_one("probs", "logits")

    @property
    def num_categories(self) -> int:
        return ops.shape(self.logits if self.probs is None else self.probs)[-1]

    @placed()
    def probs_parameter(self) -> Array:
        """The normalised probabilities."""
        probs = ops.softmax(self.logits) if self.probs is None else self.probs / ops.sum(self.probs, -1, keepdims=True)
        return self._nan_if_invalid(probs, 1)

    @placed()
    def logits_parameter(self) -> Array:
        """The normalised log probabilities. One that is -inf has a gradient of zero."""
        if self.probs is None:
            return self._nan_if_invalid(ops.log_softmax(self.logits), 1)
        probs = self.probs_parameter()
        return ops.where(probs == 0, -ops.inf, ops.log(ops.where(probs == 0, 1, probs)))

    def _support(self) -> Constraint:
        return constraints.Interval(0, self.num_categories - 1, whole=True)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return random.categorical(key, self.probs_parameter(), shape)

    def _log_prob(self, x: Array) -> Array:
        return ops.pick_last(self.logits_parameter(), ops.astype(x, int))

    def _mode(self) -> Array:
        return ops.astype(ops.argmax(self.logits if self.probs is None else self.probs, -1), "int32")

    def _entropy(self) -> Array:
        log_probs = self.logits_parameter()
        return -ops.sum(self.probs_parameter() * ops.where(log_probs == -ops.inf, 0, log_probs), -1)
