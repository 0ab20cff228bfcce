import math

from probabstract import ops
from probabstract.families import numerical
from probabstract.families.continuous.normal import StandardNormal
from probabstract.families.continuous.standard import Source, Standard, Warped
from probabstract.families.continuous.standard.elementary import log1p_square, log_cosh, overflowing
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, parameter, part
from probabstract.random import Key


def _sinh(angle: Array) -> Array:
    side = ops.where(angle < 0, -1.0, 1.0)
    return side * overflowing(ops.sinh, side * angle)


class _Given(Standard):
    """A user's distribution, in the place of a standard form."""

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = distribution

    def log_kernel(self, z: Array) -> Array:
        return self.distribution.log_prob(z)

    def log_cdf(self, z: Array) -> Array:
        return self.distribution.log_cdf(z)

    def log_survival(self, z: Array) -> Array:
        return self.distribution.log_survival_function(z)

    def quantile(self, p: Array) -> Array:
        return self.distribution.quantile(p)

    def draw(self, key: Key, shape: Shape) -> Array:
        return self.distribution._draw(key, shape)


class SinhArcsinh(Warped):
    """X = loc + scale·m·sinh((asinh(Z) + skewness)·tailweight), for Z from `distribution` or else standard normal.

    The factor m = 2 / sinh(asinh(2)·tailweight) keeps Z = 2 at loc + 2·scale when there is no skew.
    """

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)
    skewness: Array = parameter(constraints.real, default=0.0)
    tailweight: Array = parameter(constraints.positive, default=1.0)
    distribution: Distribution | None = part(default=None)

    def _check(self) -> None:
        if self.distribution is not None and self.distribution.support is not constraints.real:
            raise InvalidParameterError(
                f"SinhArcsinh: distribution must be over all real scalars, got {self.distribution!r}"
            )

    @property
    def _standard(self) -> Standard:
        return StandardNormal() if self.distribution is None else _Given(self.distribution)

    def _width(self) -> Array:
        return 2 * self.scale / ops.sinh(math.asinh(2) * self.tailweight)

    def _angle(self, z: Array) -> Array:
        return (ops.asinh(z) + self.skewness) * self.tailweight

    def _x(self, z: Array) -> Array:
        return self.loc + self._width() * ops.sinh(self._angle(z))

    def _z(self, x: Array) -> Array:
        return _sinh(ops.asinh((x - self.loc) / self._width()) / self.tailweight - self.skewness)

    def _log_stretch(self, z: Array) -> Array:
        return ops.log(self._width() * self.tailweight) + log_cosh(self._angle(z)) - 0.5 * log1p_square(z)

    def _log_prob(self, x: Array) -> Array:
        y = (x - self.loc) / self._width()
        angle = ops.asinh(y) / self.tailweight - self.skewness  # finite even where z overflows
        log_slope = log_cosh(angle) - 0.5 * log1p_square(y) - ops.log(self._width() * self.tailweight)
        return self._standard.log_kernel(_sinh(angle)) + log_slope - self._standard.log_normalizer

    def _mean(self) -> Array:
        return numerical.expectation(Source(self), self._x)

    def _variance(self) -> Array:
        return numerical.variance(Source(self), lambda z: self._width() * ops.sinh(self._angle(z)))

    def _entropy(self) -> Array:
        return -numerical.expectation(Source(self), self._log_prob_at)
