from collections.abc import Iterable

from probabstract import ops
from probabstract.families.combinators.truncated.families import between, bound, clipped, limits
from probabstract.families.combinators.truncated.masses import check_base, just_below
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import scalar_support
from probabstract.families.numerical.pieces import Atoms, Pieces, atom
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
        return clipped(x, *limits(self))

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

    def _pieces_with_atoms(self) -> Pieces:
        (atoms, shares), (low, high) = self.distribution._as_pieces(), limits(self)
        atoms = [Atoms(clipped(points, low[..., None], high[..., None]), log_masses) for points, log_masses in atoms]
        for one, log_weight in shares:
            below = one.log_cdf(ops.ceil(low) - 1 if one.support.is_discrete else low)
            atoms += [atom(low, log_weight + below), atom(high, log_weight + one.log_survival_function(high))]
        return Pieces(atoms, [between(share, low, high) for share in shares])

    # Over whole numbers too, since a sum that takes the masses for smooth would miss the jumps at the bounds.

    def _mean(self) -> Array:
        return self._pieces_with_atoms().mean(self.batch_shape)

    def _variance(self) -> Array:
        return self._pieces_with_atoms().variance(self.batch_shape)

    def _mode(self) -> Array:
        return self._pieces_with_atoms().mode(self)

    def _entropy(self) -> Array:
        return self._pieces_with_atoms().entropy(self.batch_shape)
