from probabstract import ops
from probabstract.families.gamma_beta.of_gamma import PowerOfGamma
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class Gamma(PowerOfGamma):
    """The Gamma distribution, with density bᵃ xᵃ⁻¹ e⁻ᵇˣ / Γ(a) for concentration a and rate b, or its logarithm."""

    concentration: Array = parameter(constraints.positive)
    rate: Array = parameter(constraints.positive, default=None)
    log_rate: Array = parameter(constraints.real, default=None)

    def _check(self) -> None:
        self._exactly_one("rate", "log_rate")

    def _rate(self) -> Array:
        return ops.exp(self.log_rate) if self.rate is None else self.rate

    def _log_rate(self) -> Array:
        return self.log_rate if self.rate is None else ops.log(self.rate)

    def _z(self, x: Array) -> Array:
        if self.rate is not None:
            return self.rate * x
        root = ops.exp(self.log_rate / 2)  # the rate itself may overflow
        return root * x * root

    def _mean(self) -> Array:
        return self.concentration / self._rate()

    def _variance(self) -> Array:
        return self._mean() / self._rate()

    def _stddev(self) -> Array:
        return ops.sqrt(self.concentration) / self._rate()

    def _mode(self) -> Array:
        return ops.maximum(self.concentration - 1, 0) / self._rate()


class Chi2(Gamma):
    """The sum of the squares of `df` standard normals: Gamma(df/2, ½)."""

    df: Array = parameter(constraints.positive)  # type: ignore[misc]  # Gamma's fields have left the table

    rate, log_rate = 0.5, None

    @property  # type: ignore[misc]
    def concentration(self) -> Array:
        return self.df / 2
