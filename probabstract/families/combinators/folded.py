import math

from probabstract import ops
from probabstract.families.combinators.truncated.masses import check_base, is_atom, just_below, log_mass
from probabstract.families.continuous.standard.elementary import log_chance
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import draws_and_scores, scalar_support
from probabstract.families.numerical.pieces import Atoms, Pieces, Share
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Folded(Distribution):
    """The size |X| of a draw from a scalar distribution."""

    distribution: Distribution = part()

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return self.distribution.has_atoms

    def _check(self) -> None:
        check_base(self, self.distribution)

    def _support(self) -> Constraint:
        base = scalar_support(self.distribution)
        if isinstance(base.low, (int, float)) and isinstance(base.high, (int, float)):
            low, high = max(0, base.low, -base.high), max(base.high, -base.low)
        else:
            low, high = ops.maximum(0.0, ops.maximum(base.low, -base.high)), ops.maximum(base.high, -base.low)
        return constraints.Interval(low, high, whole=base.is_discrete)

    def _pieces_with_atoms(self) -> Pieces:
        atoms, shares = self.distribution._as_pieces()
        return Pieces(
            [Atoms(ops.abs(points), log_masses) for points, log_masses in atoms],
            [Share(Folded(one), log_weight) for one, log_weight in shares],
        )

    def _sample(self, key: Key, shape: Shape) -> Array:
        return ops.abs(self.distribution._draw(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        return draws_and_scores(self, key, shape)

    def _log_prob(self, x: Array) -> Array:
        base = self.distribution
        support, own, mirrored = scalar_support(base), base.log_prob(x), base.log_prob(-x)
        # Zero is its own mirror image, and only a density that reaches it from both sides counts it twice.
        is_twice = ops.less(support.low, 0) & ops.greater(support.high, 0) & (not support.is_discrete)
        if base.has_atoms:  # beside an atom, a density counts for nothing
            is_own, is_mirrored = is_atom(base, x, own), is_atom(base, -x, mirrored)
            own, is_twice = ops.where(is_mirrored & ~is_own, -math.inf, own), is_twice & ~is_own
            mirrored = ops.where(is_own & ~is_mirrored, -math.inf, mirrored)
        return ops.logaddexp(own, ops.where((x != 0) | is_twice, mirrored, -math.inf))

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        base = self.distribution
        start = just_below(base, -x)
        lower, upper = log_mass(base, start, x), ops.logaddexp(base.log_cdf(start), base.log_survival_function(x))
        return log_chance(lower, ops.exp(upper)), log_chance(upper, ops.exp(lower))
