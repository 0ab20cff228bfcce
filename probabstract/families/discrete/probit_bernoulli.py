from probabstract import special
from probabstract.families.discrete.bernoulli import Bernoulli
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter, placed


class ProbitBernoulli(Bernoulli):
    """1 with the chance Φ(probits), where Φ is the normal distribution function, and otherwise 0."""

    probits: Array = parameter(constraints.extended_real, default=None)
    logits = None

    def _check(self) -> None:
        self._exactly_one("probs", "probits")
        self._name_dtype()

    @placed()
    def probits_parameter(self) -> Array:
        """The probits, however the chance was given."""
        return self._nan_if_invalid(self.probits if self.probs is None else special.ndtri(self.probs))

    def _p(self) -> Array:
        return special.ndtr(self.probits) if self.probs is None else self.probs

    def _q(self) -> Array:
        return special.ndtr(-self.probits) if self.probs is None else super()._q()

    def _log_p(self) -> Array:
        return special.log_ndtr(self.probits) if self.probs is None else super()._log_p()

    def _log_q(self) -> Array:
        return special.log_ndtr(-self.probits) if self.probs is None else super()._log_q()

    def _logit(self) -> Array:
        return self._log_p() - self._log_q() if self.probs is None else super()._logit()

    def _log_prob(self, x: Array) -> Array:
        return special.log_ndtr((2 * x - 1) * self.probits) if self.probs is None else super()._log_prob(x)

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "ProbitBernoulli":
        return self._replaced({"probs": super()._weighted_fit(x, weights, floor).probs, "probits": None})
