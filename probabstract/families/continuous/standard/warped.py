"""Families that are increasing functions of a standard form."""

import math

from probabstract import ops
from probabstract.families.continuous.standard.form import Standard
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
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
