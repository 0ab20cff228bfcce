from typing import Any

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, parameter
from probabstract.parameters.constraints import Constraint


class ImproperUniform(Distribution):
    """A flat prior, with log density 0 on `support`, such as `pa.constraints.positive`. It cannot be drawn from."""

    zeros: Array = parameter(None, trainable=False)
    """It carries the batch shape."""
    constraint: Constraint = option()
    shape: Shape = option()

    def __init__(self, support: Constraint, batch_shape: Any = (), event_shape: Any = (), **options: Any) -> None:
        zeros: Any = 0.0
        for length in reversed(ops.as_shape(batch_shape)):
            zeros = [zeros] * length  # a list, unlike an array, has no say in the dtype
        super().__init__(**{"zeros": zeros, "constraint": support, "shape": ops.as_shape(event_shape), **options})

    def _check(self) -> None:
        if not isinstance(self.constraint, Constraint):
            raise TypeError(f"ImproperUniform: support must be one of pa.constraints, got {self.constraint!r}")
        if len(self.shape) < self.constraint.event_ndims:
            raise InvalidParameterError(
                f"ImproperUniform: event_shape needs {self.constraint.event_ndims} or more axes "
                f"for values that are {self.constraint}, got {self.shape}"
            )

    def __repr__(self) -> str:
        return f"ImproperUniform({self.constraint!r}, batch_shape={self.batch_shape}, event_shape={self.shape})"

    def _is_fusable(self) -> bool:
        return False  # the bounds of the support may be tensors that are being differentiated

    def _has_density(self) -> bool:
        return False  # it has no total, so nothing can be had by integrating it

    def _event_shape(self) -> Shape:
        return self.shape

    def _support(self) -> Constraint:
        extra = len(self.shape) - self.constraint.event_ndims
        return constraints.Each(self.constraint, extra) if extra else self.constraint

    def _log_prob(self, x: Array) -> Array:
        return ops.sum(0 * ops.where(ops.isfinite(x), x, 0), tuple(range(-len(self.shape), 0)))
