"""Scalar distributions with extra mass at one point."""

from collections.abc import Iterable, Sequence

from probabstract import ops
from probabstract.families.combinators.mixing import Mixing
from probabstract.families.combinators.truncated.masses import is_atom
from probabstract.families.discrete.deterministic import Deterministic
from probabstract.families.discrete.negative_binomial import NegativeBinomial
from probabstract.families.discrete.odds import Odds, odds_of, times_log
from probabstract.families.discrete.poisson import Poisson
from probabstract.families.discrete.polya import paired
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import scalar_support
from probabstract.families.numerical.pieces import has_mass
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, parameter, part
from probabstract.parameters.constraints import Constraint, Interval
from probabstract.random import Key
from probabstract.special.series import by_precision


def _with_upper_tail(base: Distribution, x: Array, tail: Array, is_wanted: Array) -> Array:
    """The point near x that has this much mass above it, by Newton's steps."""
    support = scalar_support(base)
    for _ in range(4):
        is_free = is_wanted & ops.less(x, support.high)
        start = ops.where(is_free, x, support.inner_point(x))
        log_tail = base.log_survival_function(start)
        step = (log_tail - ops.log(tail)) * ops.stop_gradient(
            ops.exp(ops.where(is_free, log_tail - base.log_prob(start), 0))
        )
        x = ops.where(is_free, ops.minimum(start + step, support.high), x)
    return x


class Spiked(Mixing):
    """A point with the chance `_gate`, and otherwise a draw from `_base`.

    If the base is continuous, `log_prob` is the log mass at the point and the log density elsewhere.
    """

    def _gate(self) -> Odds:
        raise NotImplementedError

    def _base(self) -> Distribution:
        raise NotImplementedError

    def _spike(self) -> Deterministic:
        return Deterministic(ops.zeros(()))

    def _require_scalar(self, name: str) -> None:
        shape = getattr(self, name).event_shape
        if shape:
            raise InvalidParameterError(f"{type(self).__name__}: {name} must be scalar, got the event shape {shape}")

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return not self._base().support.is_discrete

    def _components(self) -> Sequence[Distribution]:
        return [self._spike(), self._base()]

    def _weights(self) -> Array:
        return paired(self._gate()._p(), self._gate()._q())

    def _log_weights(self) -> Array:
        return paired(self._gate()._log_p(), self._gate()._log_q())

    def _may_lack_weight(self) -> bool:
        return self._gate().probs is not None

    def _event_shape(self) -> Shape:
        return ()

    _value_shape = _event_shape

    def _support(self) -> Constraint:
        span = super()._support()
        assert isinstance(span, Interval)
        if self.has_atoms:
            return span
        return Interval(
            ops.ceil(span.low), span.high if isinstance(span.high, float) else ops.floor(span.high), whole=True
        )

    def _draw_chosen(self, key: Key, chosen: Array) -> Array:
        return ops.where(chosen == 0, self._spike().loc, ops.astype(self._base()._draw(key, ops.shape(chosen)), float))

    def _log_own_mass(self) -> Array:
        """The log mass that the base itself has at the point."""
        base, point = self._base(), self._spike().loc
        log_prob = base.log_prob(point) if has_mass(base) else ops.full((), -ops.inf)
        return ops.where(is_atom(base, point, log_prob), log_prob, -ops.inf) if base.has_atoms else log_prob

    def _log_spike(self, log_own: Array) -> Array:
        """`_log_share` of 0 and `log_own`. With no axis of components, it compiles into the same loop as the rest."""
        gate = self._gate()
        short, total = gate._q() * ops.expm1(log_own), ops.logaddexp(gate._log_p(), gate._log_q() + log_own)
        if self._may_lack_weight() and not ops.surely(gate.probs > 0):
            is_counted = (gate.probs == 0) & ops.isfinite(total)
            odds = gate.probs * ops.exp(ops.minimum(-ops.where(is_counted, total, 0), ops.finfo(total).bits))
            total = total + ops.where(is_counted, odds * (1 - odds / 2), 0)  # log(1 + odds), which is 0 but has slopes
        return ops.where(short > -0.5, ops.log1p(ops.where(short > -0.5, short, 0)), total)

    def _log_prob(self, x: Array) -> Array:
        base, is_spike = self._base(), self._spike()._support().contains(x)
        elsewhere = base.log_prob(x if has_mass(base) else ops.where(is_spike, base._support().inner_point(x), x))
        return ops.where(is_spike, self._log_spike(self._log_own_mass()), self._gate()._log_q() + elsewhere)

    def _quantile(self, p: Array) -> Array:
        base, gate, point = self._base(), self._gate(), self._spike().loc
        if has_mass(base):
            return super()._quantile(p)
        is_below, is_above = p <= gate._q() * base.cdf(point), 1 - p < gate._q() * base.survival_function(point)
        share = ops.where(is_below | is_above, gate._q(), 1)
        rest = (1 - p) / share
        level = ops.where(is_below, p / share, ops.where(rest < 0.5, 1 - rest, (p - gate._p()) / share))
        x = base.quantile(ops.where(is_below | is_above, ops.clip(level, 0, 1), 0.5))
        is_coarse = is_above & (rest < by_precision(p, 1e-3, 1e-5))  # a level this near 1 has lost digits of the rest
        (fine,) = ops.cond(ops.any(is_coarse), lambda: [_with_upper_tail(base, x, rest, is_coarse)], lambda: [x])
        return ops.where(is_below | is_above, fine, point)

    def _mode(self) -> Array:
        base, gate = self._base(), self._gate()
        peak = ops.astype(base.mode(), float)
        rival = gate._log_q() + base.log_prob(peak) if has_mass(base) else -ops.inf
        return ops.where(self._log_spike(self._log_own_mass()) > rival, self._spike().loc, peak)

    def _entropy(self) -> Array:
        gate, log_own = self._gate(), self._log_own_mass()
        log_spike = self._log_spike(log_own)
        elsewhere = self._base().entropy() + times_log(ops.exp(log_own), log_own)
        lowered = times_log(gate._q() * ops.expm1(log_own), gate._log_q())
        return gate._q() * elsewhere + lowered - times_log(ops.exp(log_spike), log_spike)


class _InflatedAtLoc(Spiked):
    inflated_loc_probs: Array = parameter(constraints.unit_interval, default=None, kw_only=True)
    inflated_loc_logits: Array = parameter(constraints.extended_real, default=None, kw_only=True)

    def _check(self) -> None:
        self._exactly_one("inflated_loc_probs", "inflated_loc_logits")

    def _gate(self) -> Odds:
        return odds_of(self.inflated_loc_probs, self.inflated_loc_logits)


class Inflated(_InflatedAtLoc):
    """`inflated_loc` with the chance `inflated_loc_probs`, and otherwise a draw from a scalar `distribution`.

    If that is continuous, `log_prob` is the log mass at the point and the log density elsewhere.
    """

    distribution: Distribution = part()
    inflated_loc: Array = parameter(constraints.real, default=0.0, kw_only=True, trainable=False)
    inflated_loc_atol: Array = parameter(constraints.nonnegative, default=None, kw_only=True, trainable=False)
    inflated_loc_rtol: Array = parameter(constraints.nonnegative, default=None, kw_only=True, trainable=False)

    def _check(self) -> None:
        super()._check()
        self._require_scalar("distribution")

    def _rules(self) -> Iterable[tuple[Array, str]]:
        is_whole = ops.floor(self.inflated_loc) == self.inflated_loc
        if ops.surely(is_whole) or not self.distribution.support.is_discrete:
            return []
        return [(is_whole, "inflated_loc must be a whole number, as the distribution's values are")]

    def _base(self) -> Distribution:
        return self.distribution

    def _spike(self) -> Deterministic:
        return Deterministic(self.inflated_loc, self.inflated_loc_atol, self.inflated_loc_rtol)


class ZeroInflatedNegativeBinomial(_InflatedAtLoc):
    """0 with the chance `inflated_loc_probs`, and otherwise a draw from a NegativeBinomial."""

    total_count: Array = NegativeBinomial.table["total_count"]
    probs: Array = NegativeBinomial.table["probs"]
    logits: Array = NegativeBinomial.table["logits"]

    def _check(self) -> None:
        super()._check()
        self._exactly_one("probs", "logits")

    def _support(self) -> Constraint:
        return constraints.nonnegative_integer

    def _base(self) -> Distribution:
        return NegativeBinomial(self.total_count, probs=self.probs, logits=self.logits)


class ZeroInflatedPoisson(Spiked):
    """0 with the chance `gate`, and otherwise a draw from a Poisson."""

    gate: Array = parameter(constraints.unit_interval, default=None)
    rate: Array = Poisson.table["rate"]
    gate_logits: Array = parameter(constraints.extended_real, default=None, kw_only=True)
    log_rate: Array = parameter(Poisson.table["log_rate"].constraint, default=None, kw_only=True)

    def _check(self) -> None:
        self._exactly_one("gate", "gate_logits")
        self._exactly_one("rate", "log_rate")

    def _support(self) -> Constraint:
        return constraints.nonnegative_integer

    def _gate(self) -> Odds:
        return odds_of(self.gate, self.gate_logits)

    def _base(self) -> Distribution:
        return Poisson(self.rate, self.log_rate)
