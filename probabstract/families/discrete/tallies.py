"""Vectors of counts with a given total."""

from probabstract import ops, random
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def multinomial(key: Key, total: Array, probs: Array, shape: Shape) -> Array:
    """Multinomial draws. Each round splits every count between two halves of its categories, so k need log₂ k."""
    count = ops.shape(probs)[-1]
    rounds = (count - 1).bit_length()
    levels = [ops.concat([ops.stop_gradient(probs), ops.zeros((*ops.shape(probs)[:-1], 2**rounds - count))], -1)]
    for _ in range(rounds):
        levels.append(levels[-1][..., 0::2] + levels[-1][..., 1::2])
    counts = ops.broadcast_to(ops.stop_gradient(total), shape)[..., None]
    for depth in reversed(range(rounds)):
        both = ops.where(levels[depth + 1] > 0, levels[depth + 1], 1)
        p, q = levels[depth][..., 0::2] / both, levels[depth][..., 1::2] / both
        first = random.binomial(random.fold_in(key, depth), counts, p, complement=q)
        counts = ops.reshape(ops.stack([first, counts - first], -1), (*shape, 2 ** (rounds - depth)))
    return counts[..., :count]


@ops.routine(fused=True)
def likeliest_counts(total: Array, probs: Array) -> Array:
    """A multinomial's mode is at least the floor of each mean. Each count left goes where it adds most."""
    length = ops.shape(probs)[-1]

    def add_one(counts: Array, _: None) -> tuple[Array, None]:
        best = ops.one_hot(ops.argmax(probs / (counts + 1), -1), length)
        return counts + ops.where((ops.sum(counts, -1) < total)[..., None], best, 0), None

    return ops.scan(add_one, ops.floor(total[..., None] * probs), length=length)[0]


class Tallies(Distribution):
    """How many of `total_count` trials fall in each category. A vector with another total has no mass."""

    total_count: Array = parameter(constraints.nonnegative_integer)

    def _support(self) -> Constraint:
        return constraints.Each(constraints.Interval(0, self.total_count[..., None], whole=True), 1)

    def _log_mass(self, x: Array) -> Array:
        """For counts with the right total."""
        raise NotImplementedError

    def _log_prob(self, x: Array) -> Array:
        # Above 1/eps, floats cannot hold every whole number, and the sum is right only to rounding.
        rounding = ops.finfo(x).eps * self.total_count
        is_total = ops.abs(ops.sum(x, -1) - self.total_count) <= ops.where(rounding > 2, 4 * rounding, 0)
        return ops.where(is_total, self._log_mass(x), -ops.inf)
