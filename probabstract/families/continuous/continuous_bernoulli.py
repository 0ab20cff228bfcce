from probabstract import ops, random
from probabstract.families.continuous.standard.elementary import (
    langevin_over_x,
    log_chance,
    logit,
    tempered_expm1,
    tempered_log1p,
)
from probabstract.families.discrete.odds import Odds
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def _log_mass(width: Array, logits: Array) -> Array:
    """log of the mass within `width` of 0, were the density at the higher end of that range 1."""
    return ops.log(tempered_expm1(width, ops.where(logits > 0, -logits, logits)))


def _log_share(width: Array, rest: Array, logits: Array) -> Array:
    """log P(X ≤ width), where rest = 1 − width."""
    return _log_mass(width, logits) - _log_mass(1.0, logits) - ops.where(logits > 0, logits * rest, 0)


def _share(width: Array, rest: Array, logits: Array) -> Array:
    """P(X ≤ width). Near 1 it comes from the rest, or its slopes would cancel."""
    falling = ops.where(logits > 0, -logits, logits)
    drop = ops.exp(falling * ops.where(logits > 0, rest, width))  # of the density, from its higher end to `width`
    below, above = [tempered_expm1(part, falling) / tempered_expm1(1.0, falling) for part in (width, rest)]
    below, above = ops.where(logits > 0, below * drop, below), ops.where(logits > 0, above, above * drop)
    return ops.where(below < 0.5, below, 1 - above)


class ContinuousBernoulli(Odds):
    """The density is proportional to pˣ(1 − p)¹⁻ˣ on [0, 1]. At p = ½ it is uniform, and `mode` gives ½."""

    probs: Array = parameter(constraints.open_unit_interval, default=None, kw_only=True)
    logits: Array = parameter(constraints.real, default=None, kw_only=True)

    def _support(self) -> Constraint:
        return constraints.unit_interval

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._quantile(random.uniform(key, shape))

    def _log_prob(self, x: Array) -> Array:
        logits = self._logit()
        return logits * ops.where(logits > 0, x - 1, x) - _log_mass(1.0, logits)

    def _cdf(self, x: Array) -> Array:
        return _share(x, 1 - x, self._logit())

    def _survival_function(self, x: Array) -> Array:
        return _share(1 - x, x, -self._logit())

    def _log_cdf(self, x: Array) -> Array:
        logits = self._logit()
        return log_chance(_log_share(x, 1 - x, logits), ops.exp(_log_share(1 - x, x, -logits)))

    def _log_survival_function(self, x: Array) -> Array:
        logits = self._logit()
        return log_chance(_log_share(1 - x, x, -logits), ops.exp(_log_share(x, 1 - x, logits)))

    def _quantile(self, p: Array) -> Array:
        def gentle(p: Array, logits: Array) -> Array:
            return tempered_log1p(p * tempered_expm1(1.0, logits), logits)

        def steep(p: Array, logits: Array) -> Array:
            near_one = ops.logaddexp(ops.log1p(-p), ops.log(p) + logits)  # whose slope does not cancel there
            return ops.where(p > 0.5, near_one, ops.log1p(-p) + ops.softplus(logit(p) + logits)) / logits

        logits = self._logit()
        x = ops.branch(ops.abs(logits) < 2, gentle, steep, p, logits)
        return x - ops.stop_gradient(ops.maximum(x - 1, 0))  # rounding past 1 is undone, and the slopes are kept

    def _mean(self) -> Array:
        return _mean_at(self._logit())

    def _variance(self) -> Array:
        def gentle(logits: Array) -> Array:
            ratio = langevin_over_x(logits / 2)
            return (1 - 2 * ratio - (ratio * logits / 2) ** 2) / 4

        def steep(logits: Array) -> Array:
            return (1 / logits) ** 2 - ops.exp(-ops.abs(logits)) / ops.expm1(-ops.abs(logits)) ** 2

        logits = self._logit()
        return ops.branch(ops.abs(logits) < 2, gentle, steep, logits)

    def _mode(self) -> Array:
        return (1 + ops.sign(self._logit())) / 2

    def _entropy(self) -> Array:
        logits = self._logit()
        falling = ops.where(logits > 0, -logits, logits)
        return _log_mass(1.0, falling) - falling * _mean_at(falling)


def _mean_at(logits: Array) -> Array:
    def steep(logits: Array) -> Array:
        return ops.exp(ops.minimum(logits, 0)) / (-ops.sign(logits) * ops.expm1(-ops.abs(logits))) - 1 / logits

    return ops.branch(ops.abs(logits) < 2, lambda t: 0.5 + t / 4 * langevin_over_x(t / 2), steep, logits)
