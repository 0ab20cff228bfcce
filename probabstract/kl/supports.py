"""The rule for infinity: KL(p ‖ q) is infinite if p gives mass to a set to which q gives none."""

from collections.abc import Callable
from typing import Any

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.families.divergence import no_closed_form, register_kl
from probabstract.ops import Array
from probabstract.parameters.constraints import Interval
from probabstract.parameters.fields import Field


def is_built_in(p: Distribution) -> bool:
    """Whether the density is ours. A user's class need not declare its support."""
    return type(p)._log_prob.__module__.startswith("probabstract.") and p._defines("_log_prob")


def has_density(p: Distribution) -> bool:
    return is_built_in(p) and not (p._support().is_discrete or p.has_atoms)


def fills_interval(p: Distribution) -> bool:
    """Whether p has a positive density up to the ends of its support. That of a combinator may be only a bound."""
    is_family = not any(field.kind == "part" for field in p.table.values())
    return is_family and has_density(p) and isinstance(p._support(), Interval)


def are_singular(p: Distribution, q: Distribution) -> bool:
    """Whether one is discrete and the other has a density."""
    return (p._support().is_discrete and has_density(q)) or (has_density(p) and q._support().is_discrete)


def escapes(p: Distribution, q: Distribution) -> Any:
    """Where p's interval reaches beyond q's. It is a Python bool if that holds, or fails, at all parameters."""
    ours, theirs = p._support(), q._support()
    if not (isinstance(ours, Interval) and isinstance(theirs, Interval)):
        return False
    found: Any = False
    for outer, inner in [(ours.low, theirs.low), (-ours.high, -theirs.high)]:
        if not isinstance(inner, (int, float)) or (not isinstance(outer, (int, float)) and inner > -ops.inf):
            found = ops.logical_or(found, ops.less(outer, inner))
        elif inner > -ops.inf and outer < inner:
            return True
    return found


def infinite_where(condition: Any, formula: Callable[[Any, Any], Array], p: Distribution, q: Distribution) -> Array:
    """The formula for two scalar distributions, but infinite, with no gradient, where the condition holds."""
    if condition is True:
        return ops.inf
    if condition is False or ops.surely(~condition):
        return formula(p, q)

    def shielded(value: Array, field: Field) -> Array:
        return ops.where(condition, ops.stop_gradient(value), value) if field.event_ndims == 0 else value

    p, q = [one._replaced({**one._attributes(), **one._mapped(shielded, lambda part: part)}) for one in (p, q)]
    return ops.where(condition, ops.inf, formula(p, q))


@register_kl(Distribution, Distribution)
def by_supports(p: Distribution, q: Distribution) -> Array:
    """What can be said of a pair with no formula."""
    if are_singular(p, q) or (fills_interval(p) and escapes(p, q) is True):
        return ops.inf
    raise no_closed_form(p, q)
