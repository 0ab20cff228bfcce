"""Kernels whose draws are polynomials."""

from probabstract import ops
from probabstract.gp.inputs import flattened
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.terms import Term
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class Constant(Kernel):
    """k(x, y) = constant. Unlike an amplitude, it is not squared."""

    constant: Array = parameter(constraints.nonnegative, default=1.0)

    is_stationary = True

    def _apply(self, x1: Array, x2: Array, example_ndims: int = 0) -> Array:
        return self._lifted(self.constant, example_ndims)

    def _terms(self, points: Array) -> list[Term] | None:
        return [Term(self.constant)]


class Linear(Kernel):
    """bias_amplitude² + slope_amplitude² (x − shift)·(y − shift). A bias or shift that is not given is not fitted."""

    bias_amplitude: Array = parameter(constraints.nonnegative, default=None)
    slope_amplitude: Array = parameter(constraints.nonnegative, default=1.0)
    shift: Array = parameter(constraints.real, default=None)

    def _power(self, product: Array, example_ndims: int) -> Array:
        return product

    def _apply(self, x1: Array, x2: Array, example_ndims: int = 0) -> Array:
        shift = 0.0 if self.shift is None else self._lifted(self.shift, example_ndims + 1)
        product = ops.vecdot(flattened(x1, self.feature_ndims) - shift, flattened(x2, self.feature_ndims) - shift)
        sloped = self._lifted(self.slope_amplitude**2, example_ndims) * self._power(product, example_ndims)
        return sloped if self.bias_amplitude is None else sloped + self._lifted(self.bias_amplitude**2, example_ndims)


class Polynomial(Linear):
    """bias_amplitude² + slope_amplitude² ((x − shift)·(y − shift))^exponent."""

    exponent: Array = parameter(constraints.positive_integer, default=1.0)

    def _power(self, product: Array, example_ndims: int) -> Array:
        return ops.pow(product, ops.stop_gradient(self._lifted(self.exponent, example_ndims)))
