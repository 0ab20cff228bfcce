from probabstract import ops, random
from probabstract.families import weighted
from probabstract.families.discrete.labels import Labels
from probabstract.families.discrete.odds import Odds, times_log
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Bernoulli(Labels, Odds):
    """1 with the chance p, and otherwise 0."""

    def _support(self) -> Constraint:
        return constraints.boolean

    def _sample(self, key: Key, shape: Shape) -> Array:
        # Uniforms are finely spaced only near 0, so that end decides the rarer outcome.
        p, q, u = self._p(), self._q(), random.uniform(key, shape)
        return self._labelled((u < ops.minimum(p, q)) == (p <= q))

    def _log_prob(self, x: Array) -> Array:
        if self.probs is not None:
            return ops.where(x == 1, self._log_p(), self._log_q())
        # The one logarithm is of the parameter alone, which many points may share. `abs` would have no curvature at 0.
        favours_one = self.logits >= 0
        log_odds = ops.where(favours_one, self.logits, -self.logits)
        return ops.log_sigmoid(log_odds) - ops.where((x == 1) == favours_one, 0, log_odds)

    def _cdf(self, x: Array) -> Array:
        return self._q()

    def _log_cdf(self, x: Array) -> Array:
        return self._log_q()

    def _survival_function(self, x: Array) -> Array:
        return self._p()

    def _log_survival_function(self, x: Array) -> Array:
        return self._log_p()

    def _quantile(self, p: Array) -> Array:
        return ops.astype(p > self._q(), float)

    def _mean(self) -> Array:
        return self._p()

    def _variance(self) -> Array:
        return self._p() * self._q()

    def _mode(self) -> Array:
        return self._labelled(self._p() > self._q())

    def _entropy(self) -> Array:
        return -times_log(self._p(), self._log_p()) - times_log(self._q(), self._log_q())

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Bernoulli":
        return self._replaced({"probs": ops.minimum(weighted.mean(x, weights, self._p()), 1), "logits": None})
