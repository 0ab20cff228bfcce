import math
from collections.abc import Iterable

from probabstract import ops
from probabstract.families.multivariate.events import VECTOR, needs_length, vector_length
from probabstract.families.multivariate.normal import LocatedGaussian
from probabstract.families.multivariate.roots import Diagonal, gram
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, parameter


def _waves(length: int) -> Array:
    """The Hartley matrix: symmetric and orthogonal, with the eigenvectors of every symmetric circulant matrix."""
    steps = ops.arange(length)
    turns = ops.astype(ops.remainder(steps[:, None] * steps, length), float) / length
    return math.sqrt(2 / length) * ops.sin(2 * math.pi * (turns + 0.125))


def _hartley(x: Array) -> Array:
    return ops.matvec(_waves(ops.shape(x)[-1]), x)


def _mirrored(row: Array) -> Array:
    return ops.concat([row[..., :1], ops.flip(row[..., 1:], -1)], -1)


class _Spectral(Diagonal):
    def times(self, noise: Array) -> Array:
        return _hartley(self.scales * noise)

    def solve(self, x: Array) -> Array:
        return _hartley(x) / self.scales


class CirculantNormal(LocatedGaussian):
    """The stationary Gaussian on a ring of n points, from the first row of its covariance or that row's real FFT.

    It needs no factorisation, and scores a vector in O(n²).
    """

    covariance_row: Array = parameter(constraints.real_vector, default=None)
    covariance_rfft: Array = parameter(constraints.positive_vector, default=None)

    def _check(self) -> None:
        self._exactly_one("covariance_row", "covariance_rfft")
        (length,) = self.event_shape
        if self.covariance_rfft is not None:
            needs_length(self, "covariance_rfft", 1)
            if (found := ops.shape(self.covariance_rfft)[-1]) != length // 2 + 1:
                raise InvalidParameterError(
                    f"CirculantNormal: covariance_rfft needs {length // 2 + 1} entries for {length} points, got {found}"
                )

    def _rules(self) -> Iterable[tuple[Array, str]]:
        if (row := self.covariance_row) is None:
            return []
        is_symmetric = ops.abs(row - _mirrored(row)) <= constraints.SLACK * ops.abs(row[..., :1])
        return [
            (ops.all(is_symmetric, -1), "covariance_row must be the same at the lags k and n − k"),
            (ops.all(self._spectrum() > 0, -1), "covariance_row must give a positive definite matrix"),
        ]

    def _event_shape(self) -> Shape:
        return (vector_length(self, loc=VECTOR, covariance_row=VECTOR),)

    def _spectrum(self) -> Array:
        """The eigenvalues of the covariance."""
        (length,), row, half = self.event_shape, self.covariance_row, self.covariance_rfft
        if row is None:
            return ops.concat([half, ops.flip(half[..., 1 : (length + 1) // 2], -1)], -1)
        return _hartley(row + _mirrored(row)) * (math.sqrt(length) / 2)

    def _root(self) -> Diagonal:
        return _Spectral(ops.sqrt(self._spectrum()))

    def _variance(self) -> Array:
        return ops.mean(self._spectrum(), -1, keepdims=True)

    def _covariance(self) -> Array:
        return gram(_waves(*self.event_shape) * self._root().scales[..., None, :])

    def _factor(self) -> Array:
        return ops.cholesky(self._covariance())
