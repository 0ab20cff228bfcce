"""Maps of the line that make tails heavier or lighter."""

import math

from probabstract import ops, special
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.formulas import log_cosh
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class Sinh(Bijector):
    """y = sinh x."""

    def _forward(self, x: Array) -> Array:
        return ops.sinh(x)

    def _inverse(self, y: Array) -> Array:
        return ops.asinh(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return log_cosh(x)


class SinhArcsinh(Bijector):
    """y = m·sinh((asinh x + skewness)·tailweight), where m is such that 2 stays in place if there is no skew."""

    skewness: Array = parameter(constraints.real, default=None)
    tailweight: Array = parameter(constraints.positive, default=None)

    def _terms(self) -> tuple[Array, Array, Array]:
        weight = ops.asarray(1.0) if self.tailweight is None else self.tailweight
        return 0.0 if self.skewness is None else self.skewness, weight, 2 / ops.sinh(math.asinh(2) * weight)

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        skew, weight, multiplier = self._terms()
        before = ops.asinh(x)
        after = (before + skew) * weight
        return multiplier * ops.sinh(after), log_cosh(after) - log_cosh(before) + ops.log(weight * multiplier)

    def _inverse(self, y: Array) -> Array:
        skew, weight, multiplier = self._terms()
        return ops.sinh(ops.asinh(y / multiplier) / weight - skew)


class LambertWTail(Bijector):
    """y = shift + scale·u·exp(tailweight·u²/2), at u = (x − shift) / scale."""

    shift: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)
    tailweight: Array = parameter(constraints.nonnegative)

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        gap = x - self.shift
        w = self.tailweight * ops.square(ops.where(ops.isinf(x), 0.0, gap) / self.scale)
        return x + ops.where(ops.isinf(x), 0.0, gap) * ops.expm1(w / 2), w / 2 + ops.log1p(w)

    def _inverse_and_log_det(self, y: Array) -> tuple[Array, Array]:
        gap = ops.where(ops.isinf(y), 0.0, y - self.shift)
        z = gap / self.scale
        is_far = ops.sqrt(ops.stop_gradient(self.tailweight)) * ops.abs(z) > 1e10
        w = ops.branch(is_far, _far_lambertw, lambda weight, z: special.lambertw(weight * z * z), self.tailweight, z)
        x = ops.where(w < 1, y + gap * ops.expm1(-w / 2), self.shift + gap * ops.exp(-w / 2))
        return x, -w / 2 - ops.log1p(w)


def _far_lambertw(weight: Array, z: Array) -> Array:
    """W(weight·z²) where that argument may overflow, by Newton's method on w + log w = its logarithm."""
    target = ops.log(weight) + 2 * ops.log(ops.abs(z))
    w = target - ops.log(target)
    for _ in range(3):
        w = w - (w + ops.log(w) - target) * w / (1 + w)
    return w
