from probabstract import ops
from probabstract.families.multivariate.events import needs_count
from probabstract.families.multivariate.normal import Gaussian
from probabstract.families.multivariate.roots import Diagonal, Root
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option, parameter


class _Steps(Diagonal):
    def times(self, noise: Array) -> Array:
        return self.scales * ops.cumulative_sum(noise, -1)

    def solve(self, x: Array) -> Array:
        return ops.concat([x[..., :1], x[..., 1:] - x[..., :-1]], -1) / self.scales


class GaussianRandomWalk(Gaussian):
    """The positions after each of `num_steps` independent Normal(0, `scale`) steps from the origin."""

    scale: Array = parameter(constraints.positive, default=1.0)
    num_steps: int = option(default=1)

    def _check(self) -> None:
        needs_count(self, "num_steps")

    def _event_shape(self) -> Shape:
        return (self.num_steps,)

    def _root(self) -> Root:
        return _Steps(self.scale[..., None] * ops.ones(self.num_steps))

    def _factor(self) -> Array:
        return self.scale[..., None, None] * ops.tril(ops.ones(self.event_shape * 2))

    def _mean(self) -> Array:
        return ops.zeros(self.num_steps)

    def _variance(self) -> Array:
        return ops.square(self.scale)[..., None] * ops.arange(1, self.num_steps + 1, dtype=float)
