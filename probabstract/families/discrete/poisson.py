from probabstract import ops, random, special
from probabstract.families import numerical, weighted
from probabstract.families.discrete.odds import log_limit, times_log
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter, placed
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key

BELOW_INFINITY = constraints.Interval(-ops.inf, ops.inf, "[)", extended=True)


def counts_at_log_rate(key: Key, log_rate: Array) -> Array:
    """Poisson draws, which are infinite where the rate overflows."""
    rate = ops.stop_gradient(ops.exp(log_rate))
    is_huge = rate > 1e36
    return ops.where(is_huge, rate, random.poisson(key, ops.where(is_huge, 0, rate)))


def held_rate(rate: Array, log_rate: Array) -> tuple[Array, Array]:
    """The rate, raised if its logarithm is given and it is near underflow, and the log of the factor left out.

    At such rates, masses and upper tails are powers of the rate.
    """
    if log_rate is None or ops.surely(log_rate >= -log_limit(log_rate)):
        return rate, None
    excess = log_rate + log_limit(log_rate)
    return ops.where(excess < 0, ops.e ** -log_limit(log_rate), rate), ops.where(excess < 0, excess, 0)


def log_poisson_mass(k: Array, rate: Array, log_rate: Array) -> Array:
    """log(λᵏ e^−λ / k!). `log_rate` is None, or log λ for where λ underflows."""
    held, excess = held_rate(rate, log_rate)
    term = special.log_poisson_term(k, held)
    return term if excess is None else ops.where(k == 0, -rate, term + times_log(k, excess))


class Poisson(Distribution):
    """Counts, with mass λᵏ e^−λ / k! for the rate λ, or its logarithm."""

    rate: Array = parameter(constraints.nonnegative, default=None)
    log_rate: Array = parameter(BELOW_INFINITY, default=None)

    def _check(self) -> None:
        self._exactly_one("rate", "log_rate")

    @placed()
    def rate_parameter(self) -> Array:
        """The rate, however it was given."""
        return self._nan_if_invalid(self._mean())

    @placed()
    def log_rate_parameter(self) -> Array:
        """The logarithm of the rate, however it was given."""
        return self._nan_if_invalid(self.log_rate if self.rate is None else ops.log(self.rate))

    def _support(self) -> Constraint:
        return constraints.nonnegative_integer

    def _sample(self, key: Key, shape: Shape) -> Array:
        return random.poisson(key, self._mean(), shape)

    def _log_prob(self, x: Array) -> Array:
        return log_poisson_mass(x, self._mean(), self.log_rate)

    def _cdf(self, x: Array) -> Array:
        return special.gammaincc(x + 1, self._mean())

    def _log_cdf(self, x: Array) -> Array:
        return special.log_gammaincc(x + 1, self._mean())

    def _survival_function(self, x: Array) -> Array:
        return special.gammainc(x + 1, self._mean())

    def _log_survival_function(self, x: Array) -> Array:
        held, excess = held_rate(self._mean(), self.log_rate)
        tail = special.log_gammainc(x + 1, held)
        return tail if excess is None else tail + (x + 1) * excess

    def _quantile(self, p: Array) -> Array:
        return numerical.count_quantile(self, p, self._mean())

    def _mean(self) -> Array:
        return ops.exp(self.log_rate) if self.rate is None else self.rate

    _variance = _mean

    def _mode(self) -> Array:
        return ops.floor(self._mean())

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Poisson":
        return self._replaced({"rate": weighted.mean(x, weights, self._mean()), "log_rate": None})
