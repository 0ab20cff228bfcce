from probabstract import ops
from probabstract.families.gamma_beta.of_gamma import PowerOfGamma, quotient_or_inf
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.special.logarithms import quotient


class InverseGamma(PowerOfGamma):
    """The reciprocal of a Gamma variable of rate `scale`, with density bᵃ x⁻ᵃ⁻¹ exp(−b/x) / Γ(a) for scale b."""

    concentration: Array = parameter(constraints.positive)
    scale: Array = parameter(constraints.positive)

    _power = -1.0

    def _log_rate(self) -> Array:
        return ops.log(self.scale)

    def _z(self, x: Array) -> Array:
        return quotient(self.scale, x)

    def _mean(self) -> Array:
        return quotient_or_inf(self.scale, self.concentration - 1)

    def _variance(self) -> Array:
        a = self.concentration
        return quotient_or_inf(ops.square(self.scale / ops.maximum(a - 1, 1)), a - 2)
