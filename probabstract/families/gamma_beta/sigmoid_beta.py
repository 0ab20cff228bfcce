from probabstract import ops, special
from probabstract.families.gamma_beta.of_beta import (
    OfBeta,
    Split,
    from_logit,
    log_logit_density,
    logit_entropy,
    logit_mean,
)
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class SigmoidBeta(OfBeta):
    """The logit of a Beta variable. Its draws are finite however small the concentrations."""

    concentration1: Array = parameter(constraints.positive)
    concentration0: Array = parameter(constraints.positive)

    def _shapes(self) -> tuple[Array, Array]:
        return self.concentration1, self.concentration0

    def _x(self, u: Array) -> Array:
        return u

    def _split(self, x: Array) -> Split:
        return from_logit(x)

    def _log_stretch(self, u: Array) -> Array:
        return 0.0

    def _log_prob(self, x: Array) -> Array:
        return log_logit_density(*self._shapes(), from_logit(x))

    def _mean(self) -> Array:
        return logit_mean(*self._shapes())

    def _variance(self) -> Array:
        return special.trigamma(self.concentration1) + special.trigamma(self.concentration0)

    def _mode(self) -> Array:
        return ops.log(self.concentration1 / self.concentration0)

    def _entropy(self) -> Array:
        return logit_entropy(*self._shapes())
