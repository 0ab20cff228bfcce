"""Distribution functions and quantiles of scalar distributions, at and beyond the ends of the support."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from probabstract import ops, special
from probabstract.families.numerical import scalar_support
from probabstract.ops import Array
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Interval
from probabstract.parameters.validation import check_argument

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution


def _interval(distribution: "Distribution", value: Array) -> Interval:
    if distribution.event_shape:
        raise NotImplementedError(f"{type(distribution).__name__} is not scalar, so it has no cdf or quantile")
    check_argument(distribution, "value", value, ())
    return scalar_support(distribution)


def probability(
    distribution: "Distribution", formula: Callable[[Array], Array], x: Array, below: float, above: float
) -> Array:
    """One of the four tail functions, which takes the values `below` and `above` on either side of the support."""
    support = _interval(distribution, x)
    x = ops.floor(x) if support.is_discrete else ops.astype(x, float)
    has_mass_at_low = support.is_discrete or distribution.has_atoms
    inner = Interval(support.low, support.high, "[)" if has_mass_at_low else "()")
    seen = ops.peek(x)
    if seen is not None and inner.holds(seen):
        return distribution._over_batch(formula(x), ops.shape(x))
    inside = inner.contains(x)
    values = formula(ops.where(inside, x, support.inner_point(x)))
    outside = ops.where(ops.isnan(x), ops.nan, ops.where(ops.greater_equal(x, support.high), above, below))
    return distribution._over_batch(ops.where(inside, values, outside), ops.shape(x))


def quantile(distribution: "Distribution", p: Array) -> Array:
    support, seen = _interval(distribution, p), ops.peek(p)
    if seen is not None and constraints.open_unit_interval.holds(seen):
        return distribution._over_batch(distribution._quantile(p), ops.shape(p))
    inside = (p > 0) & (p < 1)
    ends = ops.where(p == 0, support.low, ops.where(p == 1, support.high, ops.nan))
    return distribution._over_batch(
        ops.where(inside, distribution._quantile(ops.where(inside, p, 0.5)), ends), ops.shape(p)
    )


def from_log(log_tail: Array) -> Array:
    """A tail from its logarithm. Near 1, `exp` may be two steps off, and the quantile would not lead back."""
    return ops.where(log_tail > -0.5, 1 + ops.expm1(log_tail), ops.exp(log_tail))


Sources = dict[str, Callable[[Array], Array]]


def _sources(plain: str, log: str, other_plain: str, other_log: str) -> dict[str, Sources]:
    return {
        plain: {log: from_log, other_log: lambda s: -ops.expm1(s), other_plain: lambda s: 1 - s},
        log: {other_log: special.log1mexp, plain: ops.log, other_plain: lambda s: ops.log1p(-s)},
    }


_LOWER, _UPPER = ("_cdf", "_log_cdf"), ("_survival_function", "_log_survival_function")
SOURCES = _sources(*_LOWER, *_UPPER) | _sources(*_UPPER, *_LOWER)
"""For each tail function, the others that it can be had from, most accurate first."""


def derived(distribution: "Distribution", name: str, x: Array) -> Array:
    """The tail function `name`, from another that the distribution defines, or else from its `_log_tails`."""
    for source, convert in SOURCES[name].items():
        if distribution._defines(source):
            return convert(getattr(distribution, source)(x))
    lower, upper = distribution._log_tails(x)
    log_tail = lower if "cdf" in name else upper
    return log_tail if "log" in name else from_log(log_tail)
