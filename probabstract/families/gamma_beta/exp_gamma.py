from probabstract import ops
from probabstract.families.continuous.standard.elementary import overflowing
from probabstract.families.gamma_beta.of_gamma import OfGamma
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


def _times_exp(factor: Array, log_factor: Array, x: Array) -> Array:
    """factor·eˣ, from whichever form of the factor is not None."""
    if factor is None:
        return overflowing(ops.exp, log_factor + x)
    return overflowing(lambda half: (root := ops.exp(half)) * factor * root, x / 2)  # eˣ itself may overflow


class ExpGamma(OfGamma):
    """The logarithm of a Gamma variable. Its draws are finite however small the concentration."""

    concentration: Array = parameter(constraints.positive)
    rate: Array = parameter(constraints.positive, default=None)
    log_rate: Array = parameter(constraints.real, default=None)

    def _check(self) -> None:
        self._exactly_one("rate", "log_rate")

    def _log_rate(self) -> Array:
        return self.log_rate if self.rate is None else ops.log(self.rate)

    def _z(self, x: Array) -> Array:
        return _times_exp(self.rate, self.log_rate, x)


class ExpInverseGamma(OfGamma):
    """The logarithm of an InverseGamma variable."""

    concentration: Array = parameter(constraints.positive)
    scale: Array = parameter(constraints.positive, default=None)
    log_scale: Array = parameter(constraints.real, default=None)

    _power = -1.0

    def _check(self) -> None:
        self._exactly_one("scale", "log_scale")

    def _log_rate(self) -> Array:
        return self.log_scale if self.scale is None else ops.log(self.scale)

    def _z(self, x: Array) -> Array:
        return _times_exp(self.scale, self.log_scale, -x)
