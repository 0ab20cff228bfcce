from collections.abc import Callable

from probabstract import ops
from probabstract.gp.inputs import flattened
from probabstract.gp.kernels.kernel import Combination, Pairs
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, constraints, option, parameter


class ChangePoint(Combination):
    """One kernel after another: Σᵢ wᵢ(x) kᵢ(x, y) wᵢ(y), where wᵢ = sᵢ₋₁(1 − sᵢ) and sᵢ = sigmoid(slopesᵢ(t − locsᵢ)).

    The position t of a point is the sum of its features, or `weight_fn(x, feature_ndims)`.
    """

    locs: Array = parameter(constraints.ordered)
    slopes: Array = parameter(constraints.positive_vector)
    weight_fn: Callable[[Array, int], Array] | None = option(default=None)

    def _check(self) -> None:
        super()._check()
        changes, locs, slopes = len(self.kernels) - 1, ops.shape(self.locs), ops.shape(self.slopes)
        if locs[-1:] != (changes,) or slopes[-1:] not in ((changes,), (1,)):
            raise InvalidParameterError(
                f"ChangePoint: {changes + 1} kernels need {changes} locs and slopes, got shapes {locs} and {slopes}"
            )

    def _weights(self, x: Array, example_ndims: int) -> Array:
        rank = self.feature_ndims
        position = self.weight_fn(x, rank) if self.weight_fn else ops.sum(flattened(x, rank), -1)
        locs, slopes = self._lifted(self.locs, example_ndims, 1), self._lifted(self.slopes, example_ndims, 1)
        past = slopes * (position[..., None] - locs)
        always = ops.ones((*ops.shape(past)[:-1], 1))
        return ops.concat([always, ops.sigmoid(past)], -1) * ops.concat([ops.sigmoid(-past), always], -1)

    def _evaluate(self, pairs: Pairs) -> Array:
        first, second = [self._weights(x, pairs.ndims) for x in self._native(pairs)]
        return sum([first[..., i] * one._checked(pairs) * second[..., i] for i, one in enumerate(self.kernels)])
