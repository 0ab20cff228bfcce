"""Exponentials and logarithms."""

import math

from probabstract import ops, special
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.formulas import expm1_ratio, log1p_ratio
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Interval

_above_minus_one = Interval(-1, math.inf, "()")


class Exp(Bijector):
    """y = eˣ."""

    codomain = constraints.positive

    def _forward(self, x: Array) -> Array:
        return ops.exp(x)

    def _inverse(self, y: Array) -> Array:
        return ops.log(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return 1 * x  # a copy that is made in the same pass as y


class Expm1(Bijector):
    """y = eˣ − 1."""

    codomain = _above_minus_one

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        return ops.expm1(x), x

    def _inverse(self, y: Array) -> Array:
        return ops.log1p(y)


class Log(Bijector):
    """y = log x."""

    domain = constraints.positive

    def _grows_slowly(self) -> bool:
        return True

    def _forward(self, x: Array) -> Array:
        return ops.log(x)

    def _inverse_and_log_det(self, y: Array) -> tuple[Array, Array]:
        return ops.exp(y), y


class Log1p(Bijector):
    """y = log(1 + x)."""

    domain = _above_minus_one

    def _grows_slowly(self) -> bool:
        return True

    def _forward(self, x: Array) -> Array:
        return ops.log1p(x)

    def _inverse_and_log_det(self, y: Array) -> tuple[Array, Array]:
        return ops.expm1(y), y


class PowerTransform(Bijector):
    """y = (1 + power·x)^(1 / power), which is eˣ at power 0. Its inverse is the Box–Cox transform."""

    power: Array = parameter(constraints.nonnegative, default=0.0)

    codomain = constraints.positive

    @property
    def domain(self) -> Interval:
        return Interval(ops.divide(-1, self.power), math.inf, "()")

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        log_y = log1p_ratio(self.power, x)
        is_linear = (self.power == 1) & ops.isinf(log_y)
        return ops.exp(log_y), (1 - self.power) * ops.where(is_linear, 0.0, log_y)

    def _inverse(self, y: Array) -> Array:
        return expm1_ratio(self.power, ops.log(y))

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        return special.xlogy(self.power - 1, y)
