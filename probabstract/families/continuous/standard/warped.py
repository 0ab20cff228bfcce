"""Families that are increasing functions of a standard form."""

import math
from collections.abc import Callable

from probabstract import ops
from probabstract.families import numerical
from probabstract.families.continuous.standard.form import Standard
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter, part
from probabstract.random import Key


class Warped(Distribution):
    """X = x(Z), for an increasing function x and a Z in standard form.

    A subclass names the `_standard` and gives the function `_x`, its inverse `_z`, and `_log_stretch`.
    """

    @property
    def _standard(self) -> Standard:
        raise NotImplementedError

    def _x(self, z: Array) -> Array:
        raise NotImplementedError

    def _z(self, x: Array) -> Array:
        raise NotImplementedError

    def _log_stretch(self, z: Array) -> Array:
        """log dx/dz."""
        raise NotImplementedError

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._x(self._standard.draw(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        z = self._standard.draw(key, shape)
        return self._x(z), self._log_prob_at(z)

    def _log_prob(self, x: Array) -> Array:
        return self._log_prob_at(self._z(x))

    def _log_prob_at(self, z: Array) -> Array:
        return self._standard.log_kernel(z) - (self._log_stretch(z) + self._standard.log_normalizer)

    def _cdf(self, x: Array) -> Array:
        return self._standard.cdf(self._z(x))

    def _log_cdf(self, x: Array) -> Array:
        return self._standard.log_cdf(self._z(x))

    def _survival_function(self, x: Array) -> Array:
        return self._standard.survival(self._z(x))

    def _log_survival_function(self, x: Array) -> Array:
        return self._standard.log_survival(self._z(x))

    def _quantile(self, p: Array) -> Array:
        return self._x(self._standard.quantile(p))


class Source(Distribution):
    """The Z of a family over all reals. It is where to integrate if x has spikes, or mass beyond the floats."""

    family: Warped = part()

    def _log_prob(self, z: Array) -> Array:
        standard = self.family._standard
        return standard.log_kernel(z) - standard.log_normalizer

    def _log_cdf(self, z: Array) -> Array:
        return self.family._standard.log_cdf(z)

    def _quantile(self, p: Array) -> Array:
        return self.family._standard.quantile(p)

    def _to_resolve(self, rounds: int) -> tuple[Callable[[Array], Array], int]:
        return lambda z: self._log_prob(z) + numerical.log_bends(self.family._log_stretch(z)), rounds


def _is_missing(moment: Array) -> bool:
    """Whether it is infinite or undefined. Scaling such a moment would spoil the gradients of everything beside it."""
    return isinstance(moment, float) and not math.isfinite(moment)


class LocationScale(Warped):
    """X = loc + scale·Z."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)

    def _x(self, z: Array) -> Array:
        return self.loc + self.scale * z

    def _z(self, x: Array) -> Array:
        return (x - self.loc) / self.scale

    def _log_stretch(self, z: Array) -> Array:
        return ops.log(self.scale)

    def _mean(self) -> Array:
        mean = self._standard.mean
        return mean if _is_missing(mean) else self._x(mean)

    def _mode(self) -> Array:
        return self._x(self._standard.mode)

    def _stddev(self) -> Array:
        stddev = self._standard.stddev
        return stddev if _is_missing(stddev) else self.scale * stddev

    def _entropy(self) -> Array:
        return ops.log(self.scale) + self._standard.entropy


class PowerTailed(LocationScale):
    """One whose standard form has a `tail_power`, so that its logarithms are moderate even where z overflows."""

    def _held(self, x: Array) -> tuple[Array, Array]:
        """z, at a wider scale where it would overflow, and the log of how much wider, or None if it nowhere is."""
        z = self._z(x)
        if ops.surely(ops.isfinite(z)):
            return z, None
        gap, largest = x - self.loc, ops.finfo(x).max
        is_far = ops.abs(gap) > self.scale * (largest / 2)
        wider, log_scale = ops.stop_gradient(ops.minimum(self.scale * largest**0.75, 4)), ops.log(self.scale)
        log_wider = ops.stop_gradient(ops.minimum(log_scale + 0.75 * math.log(largest), math.log(4)))
        return gap / ops.where(is_far, wider, self.scale), ops.where(is_far, log_wider - log_scale, 0)

    def _log_prob(self, x: Array) -> Array:
        z, excess = self._held(x)
        log_prob = self._log_prob_at(z)
        return log_prob if excess is None else log_prob - (self._standard.tail_power + 1) * excess

    def _log_tail(self, x: Array, side: int) -> Array:
        standard, (z, excess) = self._standard, self._held(x)
        tail = standard.log_survival(z) if side > 0 else standard.log_cdf(z)
        if excess is None:
            return tail
        fall, is_rest = standard.tail_power * excess, (excess > 0) & (side * z < 0)
        # On the other side the tail is the complement of a power.
        rest = ops.log1p(ops.expm1(ops.where(is_rest, tail, 0)) * ops.exp(-ops.where(is_rest, fall, 0)))
        return ops.where(is_rest, rest, tail - fall)

    def _log_cdf(self, x: Array) -> Array:
        return self._log_tail(x, -1)

    def _log_survival_function(self, x: Array) -> Array:
        return self._log_tail(x, 1)


class LogLocationScale(Warped):
    """X = exp(loc + scale·Z)."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)

    def _x(self, z: Array) -> Array:
        return ops.exp(self.loc + self.scale * z)

    def _z(self, x: Array) -> Array:
        return (ops.log(x) - self.loc) / self.scale

    def _log_stretch(self, z: Array) -> Array:
        return self.scale * z + (self.loc + ops.log(self.scale))

    def _log_prob(self, x: Array) -> Array:
        log_x, standard = ops.log(x), self._standard
        kernel = standard.log_kernel((log_x - self.loc) / self.scale)
        return kernel - log_x - (ops.log(self.scale) + standard.log_normalizer)

    def _entropy(self) -> Array:
        return self._log_stretch(self._standard.mean) + self._standard.entropy
