"""The chance of an event, given as `probs=` or as `logits=`."""

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter, placed


def log_of_chance(p: Array) -> Array:
    """log p. Where it is -inf its gradient is zero, so that an impossible outcome does not spoil the others'."""
    if ops.surely(p > 0):
        return ops.log(p)
    return ops.where(p == 0, -ops.inf, ops.log(ops.where(p == 0, 1, p)))


def times_log(weight: Array, logarithm: Array) -> Array:
    """weight · logarithm, which is 0 if the weight is 0 and the logarithm infinite."""
    return weight * logarithm if ops.surely(ops.isfinite(logarithm)) else _times_any_log(weight, logarithm)


@ops.routine()
def _times_any_log(weight: Array, logarithm: Array) -> Array:
    return weight * _unless_weightless(weight, logarithm)


def _unless_weightless(weight: Array, logarithm: Array) -> Array:
    return ops.where((weight == 0) & ops.isinf(logarithm), 0, logarithm)


# A compiled gradient in the logarithm then need not compute it.
_times_any_log.derivatives(lambda _, *both: _unless_weightless(*both), lambda _, weight, __: weight)


def log_limit(x: Array) -> float:
    """A size of logarithm up to which the number, and the square of its reciprocal, fit in the dtype of `x`."""
    return 40.0 if ops.finfo(x).bits == 32 else 300.0


class Odds(Distribution):
    """A distribution with a chance p among its parameters. Formulas get p, q = 1 − p and their logs, all accurate."""

    probs: Array = parameter(constraints.unit_interval, default=None, kw_only=True)
    logits: Array = parameter(constraints.extended_real, default=None, kw_only=True)

    def _check(self) -> None:
        self._exactly_one("probs", "logits")

    @placed()
    def probs_parameter(self) -> Array:
        """p."""
        return self._nan_if_invalid(self._p())

    @placed()
    def logits_parameter(self) -> Array:
        """log(p / (1 − p))."""
        return self._nan_if_invalid(self._logit())

    def _p(self) -> Array:
        return ops.sigmoid(self.logits) if self.probs is None else self.probs

    def _q(self) -> Array:
        return ops.sigmoid(-self.logits) if self.probs is None else 1 - self.probs

    def _log_p(self) -> Array:
        return ops.log_sigmoid(self.logits) if self.probs is None else log_of_chance(self.probs)

    def _log_q(self) -> Array:
        if self.probs is None:
            return ops.log_sigmoid(-self.logits)
        if ops.surely(self.probs < 1):
            return ops.log1p(-self.probs)
        return ops.where(self.probs == 1, -ops.inf, ops.log1p(-ops.where(self.probs == 1, 0, self.probs)))

    def _logit(self) -> Array:
        if self.probs is None:
            return self.logits
        near_half = ops.abs(self.probs - 0.5) < 0.25
        centred = 2 * ops.atanh(2 * ops.where(near_half, self.probs, 0.5) - 1)
        return ops.where(near_half, centred, self._log_p() - self._log_q())


def odds_of(probs: Array, logits: Array) -> Odds:
    """The formulas of `Odds`, for a placed object that keeps its chance under other names."""
    return Odds._assembled({"probs": probs, "logits": logits})
