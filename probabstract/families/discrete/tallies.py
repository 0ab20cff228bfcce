"""Vectors of counts with a given total."""

from probabstract import ops, random
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def multinomial(key: Key, total: Array, probs: Array, shape: Shape) -> Array:
    """Multinomial draws. Counts for pairs of categories are drawn first and then split, so k take log₂ k rounds."""
    length = ops.shape(probs)[-1]
    if length == 1:
        return ops.broadcast_to(ops.stop_gradient(total), shape)[..., None]
    probs, pairs = ops.stop_gradient(probs), length // 2
    left, right, odd_one = probs[..., 0 : 2 * pairs : 2], probs[..., 1::2], probs[..., 2 * pairs :]
    counts = multinomial(key, total, ops.concat([left + right, odd_one], -1), shape)
    shared, both = counts[..., :pairs], ops.where(left + right > 0, left + right, 1)
    first = random.binomial(random.fold_in(key, length), shared, left / both, complement=right / both)
    split = ops.reshape(ops.stack([first, shared - first], -1), (*shape, 2 * pairs))
    return ops.concat([split, counts[..., pairs:]], -1)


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
