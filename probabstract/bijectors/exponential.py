"""Maps built on the exponential."""

from probabstract import ops
from probabstract.bijectors.bijector import Bijector
from probabstract.ops import Array
from probabstract.parameters import constraints


class Exp(Bijector):
    """y = eˣ."""

    codomain = constraints.positive

    def _forward(self, x: Array) -> Array:
        return ops.exp(x)

    def _inverse(self, y: Array) -> Array:
        return ops.log(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return x
