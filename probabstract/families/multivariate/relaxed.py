"""The Concrete, or Gumbel-softmax, distribution (Maddison et al., 2017; Jang et al., 2017).

A category of weight zero is left out: its entry is always 0, and the density is that of the others.
"""

from probabstract import ops, random, special
from probabstract.bijectors.vectors import log_simplex
from probabstract.families.discrete.weights import Weights
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class _Relaxed(Weights):
    temperature: Array = parameter(constraints.positive)

    def _event_shape(self) -> Shape:
        return (self.num_categories,)

    def _live_logits(self) -> tuple[Array, Array]:
        """Which categories have weight, and their log probabilities, with 0 for the others."""
        logits = self._log_probs()
        return logits > -ops.inf, ops.where(logits > -ops.inf, logits, 0)

    def _count(self) -> Array:
        return ops.sum(ops.astype(self._live_logits()[0], float), -1)

    def _log_constant(self) -> Array:
        return special.lgamma(self._count()) + (self._count() - 1) * ops.log(self.temperature)

    def _tempered(self, noise: Array) -> Array:
        live, logits = self._live_logits()
        return ops.log_softmax(ops.where(live, (logits + noise) / self.temperature[..., None], -ops.inf))

    def _log_prob_at(self, scores: Array, leading: Array = True) -> Array:
        """The density of y = log x, from logits − temperature·y. The `leading` scores outweigh all others."""
        live = self._live_logits()[0]
        log_total = ops.logsumexp(ops.where(live & leading, scores, -ops.inf), -1, keepdims=True)
        return self._log_constant() + ops.sum(ops.where(live, scores - log_total, 0), -1)

    def _noise(self, key: Key, shape: Shape) -> Array:
        return -ops.log(random.exponential(key, (*shape, *self.event_shape)))


class ExpRelaxedOneHotCategorical(_Relaxed):
    """The logarithm of a `RelaxedOneHotCategorical` draw, which does not underflow at low temperatures."""

    def _support(self) -> Constraint:
        return log_simplex

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._tempered(self._noise(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        noise = self._noise(key, shape)
        return self._tempered(noise), self._log_prob_at(-noise)

    def _log_prob(self, y: Array) -> Array:
        (live, logits), is_finite = self._live_logits(), y > -ops.inf
        scores = logits - self.temperature[..., None] * ops.where(is_finite, y, 0)
        return ops.where(ops.all(live == is_finite, -1), self._log_prob_at(scores), -ops.inf)

    def _mode(self) -> Array:
        return self._tempered(0.0)

    def _entropy(self) -> Array:
        count = self._count()
        return count * special.digamma_difference(1.0, count - 1) - self._log_constant()


class RelaxedOneHotCategorical(_Relaxed):
    """softmax((logits + Gumbel noise) / `temperature`): a differentiable draw that is one-hot in the cold limit."""

    def _support(self) -> Constraint:
        return constraints.simplex

    def _sample(self, key: Key, shape: Shape) -> Array:
        return ops.exp(self._tempered(self._noise(key, shape)))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        noise = self._noise(key, shape)
        y = self._tempered(noise)
        return ops.exp(y), self._log_prob_at(-noise) - ops.sum(ops.where(self._live_logits()[0], y, 0), -1)

    def _log_prob(self, x: Array) -> Array:
        (live, logits), t = self._live_logits(), self.temperature
        y, vanishing = ops.log(ops.where(x > 0, x, 1)), live & (x == 0)
        zeros = ops.sum(ops.astype(vanishing, float), -1)
        value = self._log_prob_at(logits - t[..., None] * y, vanishing | (zeros == 0)[..., None]) - ops.sum(y, -1)
        # As some entries shrink to 0 together, the density follows this power of their size.
        power = ops.where(zeros > 0, t * (self._count() - zeros) - zeros, 0)
        limit = ops.where(power == 0, value, ops.where(power > 0, -ops.inf, ops.inf))
        return ops.where(ops.all(live | (x == 0), -1), limit, -ops.inf)
