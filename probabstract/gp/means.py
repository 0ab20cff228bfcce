"""Mean functions with parameters, which fitting moves. Any plain function of the points serves as a fixed one."""

from typing import Any

from probabstract import ops
from probabstract.gp.functions import as_part
from probabstract.gp.inputs import as_points
from probabstract.ops import Array
from probabstract.parameters import Parameterized, constraints, parameter, placed


class Mean(Parameterized):
    """A subclass declares its parameters and gives `_at`, from points (..., n, d) to means (..., n)."""

    @placed()
    def __call__(self, points: Array) -> Array:
        return self._nan_if_invalid(self._at(as_points(points, 1)), 1)

    def _at(self, points: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} has no _at")


class ConstantMean(Mean):
    """The same everywhere. A number given as `mean_fn` becomes one of these."""

    constant: Array = parameter(constraints.real, default=0.0)

    def _at(self, points: Array) -> Array:
        return self.constant[..., None]


class LinearMean(Mean):
    """weights·x + bias."""

    weights: Array = parameter(constraints.real_vector)
    bias: Array = parameter(constraints.real, default=0.0)

    def _at(self, points: Array) -> Array:
        if ops.shape(self.weights)[-1] != ops.shape(points)[-1]:
            raise ValueError(f"LinearMean has {ops.shape(self.weights)[-1]} weights for points {ops.shape(points)}")
        return ops.vecdot(points, self.weights[..., None, :]) + self.bias[..., None]


def as_mean(value: Any) -> Any:
    return as_part(value) if value is None or callable(value) else ConstantMean(value)
