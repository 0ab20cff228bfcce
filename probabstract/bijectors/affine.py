"""Adding and multiplying."""

from probabstract import ops
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.formulas import nonzero
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class Identity(Bijector):
    """y = x."""

    is_constant_jacobian = True

    def _forward(self, x: Array) -> Array:
        return x

    def _inverse(self, y: Array) -> Array:
        return self._forward(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return 0.0


class Shift(Bijector):
    """y = x + shift."""

    shift: Array = parameter(constraints.real)

    is_constant_jacobian = True

    def _forward(self, x: Array) -> Array:
        return x + self.shift

    def _inverse(self, y: Array) -> Array:
        return y - self.shift

    def _linear(self, x: Array) -> Array:
        return x

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return 0.0


class Scale(Bijector):
    """y = scale · x, with the scale or its logarithm given."""

    scale: Array = parameter(nonzero, default=None)
    log_scale: Array = parameter(constraints.real, default=None)

    is_constant_jacobian = True

    def _check(self) -> None:
        self._exactly_one("scale", "log_scale")

    def _factor(self) -> Array:
        return ops.exp(self.log_scale) if self.scale is None else self.scale

    def _is_increasing(self) -> Array:
        return True if self.scale is None else self.scale > 0

    def _forward(self, x: Array) -> Array:
        return x * self._factor()

    def _inverse(self, y: Array) -> Array:
        return y / self._factor()

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return self.log_scale if self.scale is None else ops.log(ops.abs(self.scale))
