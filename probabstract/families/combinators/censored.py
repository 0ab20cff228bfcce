import math
from collections.abc import Iterable

from probabstract import ops
from probabstract.families.combinators.truncated.families import Truncated, bound, limits
from probabstract.families.combinators.truncated.masses import check_base, just_below, log_mass
from probabstract.families.discrete.odds import times_log
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import scalar_support
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Censored(Distribution):
    """A scalar distribution whose values are clipped to [low, high], so that each bound takes the mass beyond it.

    `log_prob` is that mass's logarithm at a bound and the base's in between, and `mode` and `entropy` go by it. For
    data that are censored at different points, give a bound for each, infinite where there is none.
    """

    distribution: Distribution = part()
    low: Array = bound(None)
    high: Array = bound(None)

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return not self.distribution.support.is_discrete

    def _check(self) -> None:
        check_base(self, self.distribution)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        low, high = limits(self)
        rules = [(low < high, "low must be below high")]
        if not self.has_atoms:
            are_whole = (ops.floor(low) == low) & (ops.floor(high) == high)
            rules.append((are_whole, "the bounds of a discrete distribution must be whole numbers"))
        return rules

    def _clipped(self, x: Array) -> Array:
        low, high = limits(self)
        return ops.where(low > x, low, ops.where(high < x, high, x))

    def _support(self) -> Constraint:
        base = scalar_support(self.distribution)
        return constraints.Interval(self._clipped(base.low), self._clipped(base.high), whole=base.is_discrete)

    def _log_atom(self, *, is_high: bool) -> Array:
        base, (low, high) = self.distribution, limits(self)
        return base.log_survival_function(just_below(base, high)) if is_high else base.log_cdf(low)

    def _with_atoms(self, x: Array, log_prob: Array) -> Array:
        base = scalar_support(self.distribution)
        if self.low is not None:
            log_prob = ops.where((x == self.low) & (self.low > base.low), self._log_atom(is_high=False), log_prob)
        if self.high is not None:
            log_prob = ops.where((x == self.high) & (self.high < base.high), self._log_atom(is_high=True), log_prob)
        return log_prob

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._clipped(self.distribution._draw(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        draws, log_prob = self.distribution._draw_and_score(key, shape)
        draws = self._clipped(draws)
        return draws, self._with_atoms(draws, log_prob)

    def _log_prob(self, x: Array) -> Array:
        return self._with_atoms(x, self.distribution.log_prob(x))

    def _log_cdf(self, x: Array) -> Array:
        return self.distribution.log_cdf(x)

    def _log_survival_function(self, x: Array) -> Array:
        return self.distribution.log_survival_function(x)

    def _quantile(self, p: Array) -> Array:
        return self._clipped(self.distribution.quantile(p))

    def _interior(self) -> tuple[Distribution, Array]:
        """The base strictly between the bounds, or all of it if it has no mass there, and the log of that mass."""
        base, (low, high) = self.distribution, limits(self)
        base._require_density("moments between bounds")
        last = just_below(base, high)
        log_share = log_mass(base, low, last)
        is_empty, first = ~(log_share > -math.inf), low if self.has_atoms else low + 1
        return Truncated(base, ops.where(is_empty, -math.inf, first), ops.where(is_empty, math.inf, last)), log_share

    def _pieces(self, interior: Distribution, log_share: Array) -> list[tuple[Array, Array]]:
        """The mass and the mean of the two atoms and of what lies between them."""
        log_masses = self._log_atom(is_high=False), self._log_atom(is_high=True), log_share
        means = *limits(self), interior.mean()
        return [(ops.exp(one), ops.where(one == -math.inf, 0, x)) for one, x in zip(log_masses, means, strict=True)]

    def _mean(self) -> Array:
        return sum([mass * x for mass, x in self._pieces(*self._interior())])

    def _variance(self) -> Array:
        interior, log_share = self._interior()
        pieces = self._pieces(interior, log_share)
        within = ops.exp(log_share) * ops.where(log_share == -math.inf, 0, interior.variance())
        pairs = [(pieces[i], pieces[j]) for i, j in ((0, 1), (0, 2), (1, 2))]
        between = sum([p * q * (x - y) ** 2 for (p, x), (q, y) in pairs])
        return ops.where(within == math.inf, math.inf, within + between)

    def _mode(self) -> Array:
        low, high = limits(self)
        inside = self._clipped(self._interior()[0].mode())
        points = ops.stack(ops.broadcast_arrays(low, inside, high, ops.zeros(self.batch_shape))[:3])
        return ops.take_along_axis(points, ops.argmax(self.log_prob(points), 0)[None], 0)[0]

    def _entropy(self) -> Array:
        interior, log_share = self._interior()
        log_masses = self._log_atom(is_high=False), self._log_atom(is_high=True), log_share
        within = times_log(ops.exp(log_share), interior.entropy())
        return within - sum([times_log(ops.exp(one), one) for one in log_masses])
