"""Counts of repeated trials, whose masses are binomial terms and whose tails are incomplete beta functions."""

from probabstract import ops, special
from probabstract.families import numerical
from probabstract.families.discrete.odds import Odds, log_limit, times_log
from probabstract.families.tails import from_log
from probabstract.ops import Array


def _log_share(a: Array, b: Array, logits: Array) -> Array:
    """log Iₚ(a, b) at p = sigmoid(logits). Where p underflows it is a power of p, and so for its complement and q."""
    limit = log_limit(logits)
    if ops.surely(ops.abs(logits) <= limit):
        return special.log_betainc(a, b, ops.sigmoid(logits), ops.sigmoid(-logits))
    is_high = logits > limit
    a, b, logits = ops.where(is_high, b, a), ops.where(is_high, a, b), ops.where(is_high, -logits, logits)
    held = ops.where(logits < -limit, -limit, logits)
    share = special.log_betainc(a, b, ops.sigmoid(held), ops.sigmoid(-held))
    share = share + times_log(a, ops.where(logits < -limit, logits + limit, 0))
    return ops.branch(is_high, special.log1mexp, lambda share: share, share)


class Trials(Odds):
    """A count X with P(X > x) = Iₚ(x + 1, m), where m is `_failures(x)`."""

    def _failures(self, x: Array) -> Array:
        raise NotImplementedError

    def _log_term(self, x: Array) -> Array:
        """log[(x + m)! / (x! m!) · pˣ qᵐ], also where p or q underflows."""
        m = self._failures(x)
        if self.probs is not None or ops.surely(ops.abs(self.logits) <= log_limit(x)):
            return special.log_binomial_term(x, m, self._p(), self._q())
        # The term at logits held within the limit, times the powers of p and q that this leaves out.
        limit = log_limit(x)
        is_far = ops.abs(self.logits) > limit
        held = ops.where(is_far, ops.where(self.logits > 0, limit, -limit), self.logits)
        term = special.log_binomial_term(x, m, ops.sigmoid(held), ops.sigmoid(-held))
        rarer, other = ops.where(held < 0, x, m), ops.where(held < 0, m, x)
        size = ops.abs(ops.where(is_far, self.logits, limit))
        far = ops.where(rarer == 0, -other * ops.exp(-size), term + times_log(rarer, limit - size))
        return ops.where(is_far, far, term)

    def _shape(self, x: Array) -> Array:
        """m, for the tails. It is 0 only with no trials at all, where they are not used and must spoil no gradient."""
        m = self._failures(x)
        return ops.where(m > 0, m, 1)

    def _cdf(self, x: Array) -> Array:
        if self.probs is None:
            return from_log(self._log_cdf(x))
        return special.betainc(self._shape(x), x + 1, self._q(), self.probs)

    def _survival_function(self, x: Array) -> Array:
        if self.probs is None:
            return ops.exp(self._log_survival_function(x))
        return special.betainc(x + 1, self._shape(x), self.probs, self._q())

    def _log_cdf(self, x: Array) -> Array:
        if self.probs is None:
            return _log_share(self._shape(x), x + 1, -self.logits)
        return special.log_betainc(self._shape(x), x + 1, self._q(), self.probs)

    def _log_survival_function(self, x: Array) -> Array:
        if self.probs is None:
            return _log_share(x + 1, self._shape(x), self.logits)
        return special.log_betainc(x + 1, self._shape(x), self.probs, self._q())

    def _quantile(self, p: Array) -> Array:
        return numerical.count_quantile(self, p, self._variance() * (2 * self._variance() / self._mean() - 1))
