import math
from collections.abc import Sequence
from functools import reduce

from probabstract import ops, random
from probabstract.families.combinators.independent import covariance_or_variance, joint_total
from probabstract.families.combinators.supports import Blocks, join_blocks, split_blocks
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Blockwise(Distribution):
    """Independent draws from each of `distributions`, flattened and joined into one vector of floats."""

    distributions: Sequence[Distribution] = part()

    _scores_any_value = True

    def _check(self) -> None:
        if not isinstance(self.distributions, tuple) or not self.distributions:
            raise TypeError("Blockwise: distributions must be a list of one or more distributions")

    def _shapes(self) -> list[Shape]:
        return [one.event_shape for one in self.distributions]

    def _joined(self, blocks: Sequence[Array]) -> Array:
        return join_blocks([ops.astype(block, float) for block in blocks], self._shapes())

    def _event_shape(self) -> Shape:
        return (sum([math.prod(shape) for shape in self._shapes()]),)

    def _support(self) -> Constraint:
        return Blocks([one._support() for one in self.distributions], self._shapes())

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._joined([one._draw(random.fold_in(key, i), shape) for i, one in enumerate(self.distributions)])

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        scored = [one._draw_and_score(random.fold_in(key, i), shape) for i, one in enumerate(self.distributions)]
        return self._joined([draws for draws, _ in scored]), reduce(ops.add, [score for _, score in scored])

    def _log_prob(self, x: Array) -> Array:
        blocks = zip(self.distributions, split_blocks(x, self._shapes()), strict=True)
        return joint_total(ops.stack(ops.broadcast_arrays(*[one.log_prob(block) for one, block in blocks])), (0,))

    def _mean(self) -> Array:
        return self._joined([one.mean() for one in self.distributions])

    def _variance(self) -> Array:
        return self._joined([one.variance() for one in self.distributions])

    def _covariance(self) -> Array:
        batch, rows, start = self.batch_shape, [], 0
        for one in self.distributions:
            size = math.prod(one.event_shape)
            block = ops.broadcast_to(
                ops.reshape(covariance_or_variance(one), (*one.batch_shape, size, size)), (*batch, size, size)
            )
            after = self.event_shape[0] - start - size
            rows.append(ops.concat([ops.zeros((*batch, size, start)), block, ops.zeros((*batch, size, after))], -1))
            start += size
        return ops.concat(rows, -2)

    def _mode(self) -> Array:
        return self._joined([one.mode() for one in self.distributions])

    def _entropy(self) -> Array:
        return reduce(ops.add, [one.entropy() for one in self.distributions])
