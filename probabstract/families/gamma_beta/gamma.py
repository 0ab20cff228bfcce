from probabstract import ops, random, special
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Gamma(Distribution):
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

    def _support(self) -> Constraint:
        return constraints.nonnegative

    def _sample(self, key: Key, shape: Shape) -> Array:
        return random.gamma(key, self.concentration, shape) / self._rate()

    def _log_prob(self, x: Array) -> Array:
        return self._log_rate() + special.log_poisson_term(self.concentration - 1, self._rate() * x)

    def _mean(self) -> Array:
        return self.concentration / self._rate()

    def _stddev(self) -> Array:
        return ops.sqrt(self.concentration) / self._rate()

    def _mode(self) -> Array:
        return ops.maximum(self.concentration - 1, 0) / self._rate()

    def _entropy(self) -> Array:
        # a + log Γ(a) + (1 − a) ψ(a), with the terms that cancel at large a taken out.
        a = self.concentration
        remainders = special.stirling_remainder(a) + (1 - a) * special.digamma_remainder(a)
        return LOG_SQRT_2PI + ops.log(a) / 2 + remainders - self._log_rate()
