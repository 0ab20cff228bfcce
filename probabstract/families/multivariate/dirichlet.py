from probabstract import ops, random, special
from probabstract.families.discrete.weights import sum_of_others
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.events import needs_length
from probabstract.families.multivariate.gamma_terms import LOG_FLOOR, gamma_entropy, log_gamma_density
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.gamma_ratios import lgamma_size
from probabstract.special.short_cuts import absolute, short_cut
from probabstract.special.vectorised import sum_of_terms


def _stretch(total: Array) -> Array:
    return ops.stop_gradient(ops.maximum(total, 1))


def _plain_log_density(a: Array, x: Array) -> tuple[Array, Array]:
    total = ops.sum(a, -1)
    powers = ops.sum((a - 1) * ops.log(x), -1) - _stretch(total) * (ops.sum(x, -1) - 1)
    return powers + special.lgamma(total) - ops.sum(special.lgamma(a), -1), lgamma_size(total, powers)


@short_cut(_plain_log_density, absolute, event_ndims=1)
def _log_density(a: Array, x: Array) -> Array:
    """Less s·(Σx − 1), for the `_stretch` s, so that the rounding of x hardly moves it.

    The Gamma densities of the s·xᵢ are that of their sum s times this one, and they do not cancel.
    """
    total = ops.sum(a, -1)
    s, count = _stretch(total), ops.astype(ops.shape(a)[-1], float)
    parts = sum_of_terms(lambda a, x, s: log_gamma_density(a, s * x), a, x, s[..., None])
    return parts + ((count - 1) * ops.log(s) - log_gamma_density(total, s))


class Dirichlet(Distribution):
    """The distribution on the simplex with density ∝ Π xᵢ^(aᵢ − 1), for a = `concentration`."""

    concentration: Array = parameter(constraints.positive_vector)

    def _check(self) -> None:
        needs_length(self, "concentration", 1)

    def _event_shape(self) -> Shape:
        return ops.shape(self.concentration)[-1:]

    def _support(self) -> Constraint:
        return constraints.simplex

    def _total(self) -> Array:
        return ops.sum(self.concentration, -1, keepdims=True)

    def _log_gammas(self, key: Key, shape: Shape) -> Array:
        return random.log_gamma(key, self.concentration, (*shape, *self.event_shape))

    def _sample(self, key: Key, shape: Shape) -> Array:
        return ops.softmax(self._log_gammas(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        logs = self._log_gammas(key, shape)
        log_x = ops.log_softmax(logs)
        floored = ops.maximum(log_x, LOG_FLOOR)
        descent = ops.sum((self.concentration - 1) * (log_x - floored), -1)
        return ops.softmax(logs), self._log_prob(ops.exp(floored)) + descent

    def _log_prob(self, x: Array) -> Array:
        # What x lacks of summing to 1 counts as it does in the plain formula, unless that is only rounding.
        excess = ops.sum(x, -1) - 1
        rounding = ops.stop_gradient(ops.where(ops.abs(excess) < 8 * ops.finfo(x).eps, excess, 0))
        return _log_density(self.concentration, x) + _stretch(ops.sum(self.concentration, -1)) * (excess - rounding)

    def _mean(self) -> Array:
        return self.concentration / self._total()

    def _variance(self) -> Array:
        return self._mean() * (sum_of_others(self.concentration) / self._total()) / (self._total() + 1)

    def _covariance(self) -> Array:
        products = -ops.outer(self._mean(), self._mean() / (self._total() + 1))
        return ops.where(ops.eye(*self.event_shape, dtype=ops.bool), self._variance()[..., None], products)

    def _mode(self) -> Array:
        """NaN where the density is flat or unbounded."""
        powers = self.concentration - 1
        exists = ops.all(powers >= 0, -1, keepdims=True) & ops.any(powers > 0, -1, keepdims=True)
        return ops.where(exists, powers / ops.where(exists, ops.sum(powers, -1, keepdims=True), 1), ops.nan)

    def _entropy(self) -> Array:
        a, total = self.concentration, self._total()
        parts = ops.sum(gamma_entropy(a) - special.digamma(total), -1)
        return parts - (gamma_entropy(total) - special.digamma(total))[..., 0]
