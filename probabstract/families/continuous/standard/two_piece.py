"""Two halves of different widths, joined at their peak."""

from probabstract import ops
from probabstract.families.continuous.standard.elementary import log_chance
from probabstract.families.continuous.standard.form import Standard
from probabstract.ops import Array


def split_level(p: Array, left: Array, right: Array) -> tuple[Array, Array, Array]:
    """Whether level p falls in the left piece, and the shares of its piece that lie inward and outward of it."""
    left_mass, right_mass = left / (left + right), right / (left + right)
    beyond_peak = ops.where(p < 0.5, p - left_mass, right_mass - (1 - p))
    is_left = beyond_peak < 0
    mass = ops.where(is_left, left_mass, right_mass)
    return is_left, ops.where(is_left, -beyond_peak, beyond_peak) / mass, ops.where(is_left, p, 1 - p) / mass


class TwoPiece(Standard):
    """A `half` on z ≥ 0, stretched by `right`, and its mirror image stretched by `left`."""

    def __init__(self, half: Standard, left: Array, right: Array) -> None:
        self.half, self.left, self.right = half, left, right

    def _depth(self, z: Array) -> Array:
        return z / ops.where(z < 0, -self.left, self.right)

    def _mirrored(self) -> "TwoPiece":
        return TwoPiece(self.half, self.right, self.left)

    def log_kernel(self, z: Array) -> Array:
        return self.half.log_kernel(self._depth(z)) - (ops.log(self.left + self.right) + self.half.log_normalizer)

    def cdf(self, z: Array) -> Array:
        depth = self._depth(z)
        mass = ops.where(z < 0, self.left * self.half.survival(depth), self.left + self.right * self.half.cdf(depth))
        return mass / (self.left + self.right)

    def survival(self, z: Array) -> Array:
        return self._mirrored().cdf(-z)

    def log_cdf(self, z: Array) -> Array:
        in_left = self.half.log_survival(self._depth(z)) - ops.log1p(self.right / self.left)
        return log_chance(ops.where(z < 0, in_left, ops.log(ops.where(z < 0, 1, self.cdf(z)))), self.survival(z))

    def log_survival(self, z: Array) -> Array:
        return self._mirrored().log_cdf(-z)

    def quantile(self, p: Array) -> Array:
        is_left, inward, outward = split_level(p, self.left, self.right)
        depth = ops.branch(
            inward < 0.5, lambda p, _: self.half.quantile(p), lambda _, q: self.half.upper_quantile(q), inward, outward
        )
        return ops.where(is_left, -self.left, self.right) * depth

    @property
    def mean(self) -> Array:
        return self.half.mean * (self.right - self.left)

    @property
    def stddev(self) -> Array:
        variance = self.half.stddev**2
        return ops.sqrt(
            variance * (self.right - self.left) ** 2 + (variance + self.half.mean**2) * self.left * self.right
        )

    @property
    def entropy(self) -> Array:
        return self.half.entropy + ops.log(self.left + self.right)
