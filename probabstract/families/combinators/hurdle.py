from probabstract import ops, random, special
from probabstract.families.combinators.inflated import Spiked
from probabstract.families.combinators.truncated.masses import MOST_SUMMED, is_brief, refined_at_ends
from probabstract.families.discrete.odds import Odds, odds_of, times_log
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import both_tails, leading, scalar_support
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, parameter, part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class _Positive(Distribution):
    """A count, given that it is not 0."""

    base: Distribution = part()

    def _log_share(self) -> Array:
        at_zero = self.base.log_prob(0.0)
        return special.log1mexp(at_zero) if ops.surely(at_zero < -0.1) else self.base.log_survival_function(0.0)

    def _support(self) -> Constraint:
        return constraints.Interval(1, scalar_support(self.base).high, whole=True)

    def _sample(self, key: Key, shape: Shape) -> Array:
        first, second = random.split(key)
        draws = ops.astype(self.base._draw(first, shape), float)

        def redrawn() -> list[Array]:
            return [ops.where(draws == 0, self.quantile(random.uniform(second, shape)), draws)]

        return ops.cond(ops.any(draws == 0), redrawn, lambda: [draws])[0]

    def _log_prob(self, x: Array) -> Array:
        log_prob = self.base.log_prob(x) - self._log_share()
        return refined_at_ends(log_prob, self.base, x, 1.0, ops.inf)

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        lower, upper, at_zero = self.base.log_cdf(x), self.base.log_survival_function(x), self.base.log_prob(0.0)
        is_lower = (lower < upper) & (at_zero < lower)
        between = lower + special.log1mexp(ops.where(is_lower, at_zero, -1) - ops.where(is_lower, lower, 0))
        return both_tails(ops.where(is_lower, between, upper) - self._log_share(), is_lower)

    def _first_counts(self) -> tuple[Array, Array, Array]:
        """Where 1 is nearly certain and the first counts hold all the mass, those counts less 1, and their log masses.

        There the base's moments would cancel, or underflow with its share.
        """
        steps = leading(range(MOST_SUMMED), ops.zeros(self.batch_shape))
        log_masses = self.base.log_prob(steps + 1)
        is_likely, log_probs = log_masses[0, ...] - self._log_share() > -0.1, ops.log_softmax(log_masses, 0)
        return is_likely & is_brief(log_probs[1:, ...]), steps, log_probs

    def _boost(self, is_summed: Array) -> Array:
        return ops.exp(ops.where(is_summed, 0, -self._log_share()))

    def _mean(self) -> Array:
        is_summed, steps, log_probs = self._first_counts()
        mean = self.base.mean() * self._boost(is_summed)
        return ops.where(is_summed & ~ops.isinf(mean), 1 + ops.sum(ops.exp(log_probs) * steps, 0), mean)

    def _variance(self) -> Array:
        is_summed, steps, log_probs = self._first_counts()
        variance, mean = [moment * self._boost(is_summed) for moment in (self.base.variance(), self.base.mean())]
        variance = variance - ops.square(ops.where(ops.isinf(mean), 0, mean)) * self.base.prob(0.0)
        first, second = [ops.sum(ops.exp(log_probs) * power, 0) for power in (steps, steps * steps)]
        return ops.where(is_summed & ~ops.isinf(variance), second - first * first, variance)

    def _entropy(self) -> Array:
        (is_summed, _, log_probs), at_zero = self._first_counts(), self.base.log_prob(0.0)
        rest = self.base.entropy() + times_log(ops.exp(at_zero), at_zero)
        entropy = rest * self._boost(is_summed) + self._log_share()
        return ops.where(is_summed, -ops.sum(times_log(ops.exp(log_probs), log_probs), 0), entropy)


class Hurdle(Spiked):
    """0 with the chance `gate`, and otherwise a draw from `base_dist` given that it is not 0.

    The base is a count, or continuous. Then `log_prob` is the log mass at 0 and the log density elsewhere.
    """

    base_dist: Distribution = part()
    gate: Array = parameter(constraints.unit_interval, default=None)
    gate_logits: Array = parameter(constraints.extended_real, default=None, kw_only=True)

    def _check(self) -> None:
        self._exactly_one("gate", "gate_logits")
        self._require_scalar("base_dist")
        support = self.base_dist.support
        is_signed = ops.surely(ops.any(ops.less(getattr(support, "low", -1), 0)))
        if self.base_dist.has_atoms or (support.is_discrete and is_signed):
            raise InvalidParameterError(
                f"Hurdle: base_dist must be continuous or a count from 0 up, got {self.base_dist!r}"
            )

    def _gate(self) -> Odds:
        return odds_of(self.gate, self.gate_logits)

    def _base(self) -> Distribution:
        return _Positive(self.base_dist) if self.base_dist.support.is_discrete else self.base_dist

    def _log_own_mass(self) -> Array:
        return ops.full((), -ops.inf)
