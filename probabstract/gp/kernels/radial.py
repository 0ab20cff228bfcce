"""Kernels that depend on the Euclidean distance r between two points, measured in length scales."""

from collections.abc import Sequence
from typing import Any, ClassVar

from probabstract.gp.distances import squared_distance
from probabstract.gp.inputs import flattened
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.profiles import radial_correlation
from probabstract.gp.terms import Factor, Term
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class Radial(Kernel):
    """amplitude² times a correlation that falls with distance. A subclass gives `_correlation`, a function of r².

    An array of length scales is a batch of kernels. For a length scale per input, see `FeatureScaled`.
    """

    amplitude: Array = parameter(constraints.positive, default=1.0)
    length_scale: Array = parameter(constraints.positive, default=None)
    inverse_length_scale: Array = parameter(constraints.nonnegative, default=None)

    is_stationary = True
    _profile: ClassVar[str] = ""

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        given = super()._bind(args, kwargs)
        is_unset = given["length_scale"] is None and given["inverse_length_scale"] is None
        return {**given, "length_scale": 1.0} if is_unset else given

    def _check(self) -> None:
        self._exactly_one("length_scale", "inverse_length_scale")

    def _inverse_scale(self) -> Array:
        return self.inverse_length_scale if self.length_scale is None else 1 / self.length_scale

    def _shape(self) -> Array:
        return 1.0

    def _correlation(self, squared: Array, example_ndims: int) -> Array:
        return radial_correlation(squared, self._lifted(self._shape(), example_ndims), profile=self._profile)

    def _apply(self, x1: Array, x2: Array, example_ndims: int = 0) -> Array:
        squared = squared_distance(flattened(x1, self.feature_ndims), flattened(x2, self.feature_ndims))
        scaled = squared * self._lifted(self._inverse_scale() ** 2, example_ndims)
        return self._lifted(self.amplitude**2, example_ndims) * self._correlation(scaled, example_ndims)

    def _terms(self, points: Array) -> list[Term] | None:
        return [Term(self.amplitude**2, [Factor(self._profile, points, self._inverse_scale(), self._shape())])]


class ExponentiatedQuadratic(Radial):
    """amplitude² exp(−r²/2), also called the RBF or squared exponential. Its draws are infinitely smooth."""

    _profile = "exponentiated quadratic"


class MaternOneHalf(Radial):
    """amplitude² exp(−r). Its draws are continuous and nowhere differentiable."""

    _profile = "matern 1/2"


class MaternThreeHalves(Radial):
    """amplitude² (1 + √3 r) exp(−√3 r). Its draws have one derivative."""

    _profile = "matern 3/2"


class MaternFiveHalves(Radial):
    """amplitude² (1 + √5 r + 5r²/3) exp(−√5 r). Its draws have two derivatives."""

    _profile = "matern 5/2"


class RationalQuadratic(Radial):
    """amplitude² (1 + r²/2α)^−α for α = `scale_mixture_rate`: exponentiated quadratics of many length scales, mixed."""

    scale_mixture_rate: Array = parameter(constraints.positive, default=1.0)

    _profile = "rational quadratic"

    def _shape(self) -> Array:
        return self.scale_mixture_rate
