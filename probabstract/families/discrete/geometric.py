from probabstract import ops, random, special
from probabstract.families.discrete.odds import Odds, log_limit, times_log
from probabstract.families.discrete.steps import settled
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint, Interval
from probabstract.random import Key


class Geometric(Odds):
    """The number of failures before the first success, which has the chance p. It starts at 0."""

    probs: Array = parameter(Interval(0, 1, "(]"), default=None, kw_only=True)
    logits: Array = parameter(Interval(-ops.inf, ops.inf, "(]", extended=True), default=None, kw_only=True)

    def _support(self) -> Constraint:
        return constraints.nonnegative_integer

    def _sample(self, key: Key, shape: Shape) -> Array:
        return ops.floor(random.exponential(key, shape) / ops.stop_gradient(ops.abs(self._log_q())))

    def _log_prob(self, x: Array) -> Array:
        return self._log_p() + times_log(x, self._log_q())

    def _log_survival_function(self, x: Array) -> Array:
        return (x + 1) * self._log_q()

    def _survival_function(self, x: Array) -> Array:
        return ops.where(x == 0, self._q(), ops.exp(self._log_survival_function(x)))

    def _cdf(self, x: Array) -> Array:
        return ops.where(x == 0, self._p(), -ops.expm1(self._log_survival_function(x)))

    def _log_cdf(self, x: Array) -> Array:
        linear = ops.log1p(x) + self._log_p()  # right where the cdf is tiny, even if p has underflowed
        is_tiny = linear < -log_limit(x)
        curved = special.log1mexp(ops.where(is_tiny, -1, self._log_survival_function(x)))
        return ops.where(x == 0, self._log_p(), ops.where(is_tiny, linear, curved))

    def _quantile(self, p: Array) -> Array:
        return settled(ops.ceil(ops.log1p(-p) / self._log_q()) - 1, self._cdf, p)

    def _mean(self) -> Array:
        return ops.exp(-self.logits) if self.probs is None else self._q() / self.probs

    def _variance(self) -> Array:
        return self._mean() * (1 + self._mean())

    def _stddev(self) -> Array:
        return ops.exp(0.5 * self._log_q()) / self._p()

    def _mode(self) -> Array:
        return ops.zeros(())

    def _entropy(self) -> Array:
        is_rare = self._log_p() < -log_limit(self._p())
        per_failure = -times_log(self._q(), self._log_q()) / ops.where(is_rare, 1, self._p())
        return ops.where(is_rare, 1, per_failure) - self._log_p()
