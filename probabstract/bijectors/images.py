"""Where a bijector takes a set, and which points map to a given one."""

import math
from typing import TYPE_CHECKING, Any

from probabstract import ops
from probabstract.ops import Array
from probabstract.parameters import constraints, placed
from probabstract.parameters.constraints import Constraint, Each, Interval

if TYPE_CHECKING:
    from probabstract.bijectors.bijector import Bijector, Mapped


def last(count: int) -> tuple[int, ...]:
    """The last `count` axes."""
    return tuple(range(-count, 0))


def log_product(a: Array, b: Array) -> Array:
    """a + b, where what is impossible stays so even if the other factor is infinite."""
    total = a + b
    return total if ops.surely(~ops.isnan(total)) else ops.where(ops.isinf(a) & (a == -b), -math.inf, total)


def entries(constraint: Constraint) -> Constraint:
    """The set that each entry of an `Each` is in. Any other set is its own."""
    return entries(constraint.base) if isinstance(constraint, Each) else constraint


class Image(Constraint):
    """The points that a bijector maps a set to."""

    def __init__(self, bijector: "Bijector", base: Constraint) -> None:
        self.bijector, self.base, self.is_discrete = bijector, base, base.is_discrete
        self.event_ndims = base.event_ndims - bijector.forward_min_event_ndims + bijector.inverse_min_event_ndims

    def contains(self, x: Array) -> Array:
        found = [
            (log_det > -math.inf) & self.base.contains(one) for one, log_det in sources(self.bijector, self.base, x)
        ]
        return ops.any(ops.stack(found), 0)

    def inner_point(self, x: Array) -> Array:
        shape = ops.shape(x)
        event = self.bijector.inverse_event_shape(shape[len(shape) - self.event_ndims :])
        blank = ops.zeros(event, like=x)
        return ops.stop_gradient(self.bijector.forward(ops.add(blank, self.base.inner_point(blank))))

    def holds(self, seen: Any) -> bool:
        return False  # finding out costs as much as the careful path that this would save

    def __str__(self) -> str:
        return f"the image under {type(self.bijector).__name__} of a value that is {self.base}"


def image(bijector: "Bijector", domain: Constraint) -> Constraint:
    rank = domain.event_ndims - bijector.forward_min_event_ndims + bijector.inverse_min_event_ndims
    each, codomain = entries(domain), bijector.codomain
    is_whole = each is constraints.real or each is bijector.domain
    if bijector._is_elementwise() and isinstance(each, Interval) and not each.is_discrete:
        if not is_whole or _is_undeclared(bijector):
            codomain = Interval(*span(bijector, each.low, each.high)[:2], "()" if each.ends == "()" else "[]")
    elif codomain is None or not is_whole:
        return Image(bijector, domain)
    return Each(codomain, rank - codomain.event_ndims) if rank > codomain.event_ndims else codomain


def _is_undeclared(bijector: "Bijector") -> bool:
    return bijector.codomain is None or (bijector.codomain is constraints.real and not bijector._is_trusted())


@placed()
def span(bijector: "Bijector", low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The ends of an interval's image under a scalar map, and the map's direction there: 1, −1, or NaN if it turns."""
    return bijector._span(low, high)


def span_of_step(bijector: "Bijector", low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The ends carry gradients, since integrals and changes of variable move with them."""
    rises = bijector._is_increasing()
    domain, reach = (
        one if isinstance(one, Interval) else constraints.real for one in (bijector.domain, bijector.codomain)
    )
    is_inner = Interval(domain.low, domain.high, "()").contains
    if rises is not None and not _is_undeclared(bijector):  # the ends of the domain go to those of the codomain
        direction = ops.where(rises, 1.0, -1.0)
        first, final = (_moving(bijector, end, is_inner(end), domain, math.nan) for end in (low, high))
    else:
        limits = [ops.stop_gradient(_limit(bijector, end)) for end in (low, high)]
        direction = _direction(bijector, low, high, limits) if rises is None else ops.where(rises, 1.0, -1.0)
        first, final = (
            _moving(bijector, end, is_inner(end) & ops.isfinite(limit), Interval(low, high), limit)
            for end, limit in zip((low, high), limits, strict=True)
        )
    least, most = ops.where(direction > 0, first, final), ops.where(direction > 0, final, first)
    turns = ops.isnan(direction)
    least, most = (
        ops.where(turns | ops.isnan(least), reach.low, least),
        ops.where(turns | ops.isnan(most), reach.high, most),
    )
    return least, most, direction


def _moving(bijector: "Bijector", end: Array, is_regular: Array, safe: Interval, otherwise: Array) -> Array:
    """The image of `end` where it is regular. Elsewhere the map is not evaluated, as its slopes there may be NaN."""
    return ops.where(is_regular, bijector.forward(ops.where(is_regular, end, safe.inner_point(end))), otherwise)


def _limit(bijector: "Bijector", end: Array) -> Array:
    value = bijector.forward(end)
    if bijector._is_trusted() or ops.surely(~ops.isnan(value)):
        return value
    far = math.sqrt(ops.finfo(end).max) / 16  # a formula such as x / (1 + |x|) has a limit at infinity, but no value
    return ops.where(ops.isnan(value), bijector.forward(ops.clip(end, -far, far)), value)


def _direction(bijector: "Bijector", low: Array, high: Array, limits: list[Array]) -> Array:
    """Judged from the values at both ends and at two points between, leaving out those that are NaN."""
    (first, final), middle = limits, Interval(low, high).inner_point(low)
    left, right = (bijector.forward(Interval(*ends).inner_point(low)) for ends in [(low, middle), (middle, high)])
    rises = (first < left) | (left < right) | (right < final)
    falls = (first > left) | (left > right) | (right > final)
    return ops.where(rises & falls, math.nan, ops.where(falls, -1.0, 1.0))


def preimages_of_step(bijector: "Bijector", y: Array) -> "list[Mapped]":
    rank, is_undeclared = bijector.inverse_min_event_ndims, _is_undeclared(bijector)
    reach = bijector.codomain or constraints.real
    if is_undeclared and bijector._is_elementwise() and bijector._defines("_forward"):
        reach = Interval(*span(bijector, -math.inf, math.inf)[:2], "()")
    if reach is constraints.real or ((seen := ops.peek(y)) is not None and reach.holds(seen)):
        branches = bijector._branches(y)
    else:
        inside = ops.all(reach.contains(y), last(rank - reach.event_ndims))
        safe = ops.where(ops.expand_dims(inside, last(rank)), y, reach.inner_point(y))
        outside = ops.where(ops.any(ops.isnan(y), last(rank)), math.nan, -math.inf)
        branches = [(x, ops.where(inside | ops.isnan(one), one, outside)) for x, one in bijector._branches(safe)]
    return [_without_nan(bijector, y, *branch) for branch in branches] if is_undeclared else branches


def _without_nan(bijector: "Bijector", y: Array, x: Array, log_det: Array) -> "Mapped":
    """An inverse that is NaN at a number is taken to mean that nothing maps there."""
    axes = last(bijector.forward_min_event_ndims)
    missed = ops.any(ops.isnan(x), axes) & ~ops.any(ops.isnan(y), last(bijector.inverse_min_event_ndims))
    return ops.where(ops.expand_dims(missed, axes), 0.5, x), ops.where(missed, -math.inf, log_det)


def sources(bijector: "Bijector", base: Constraint, y: Array) -> "list[Mapped]":
    """The preimages of y with a log-determinant for each event of `base`, put back where rounding moved them off it."""
    each, extra = entries(base), base.event_ndims - bijector.forward_min_event_ndims
    has_ends = isinstance(each, Interval) and each.ends != "()"
    branches = bijector._preimages(y)
    if len(branches) > 1 and extra:
        raise NotImplementedError(
            f"{type(bijector).__name__} maps several points to one, so it can transform only its smallest events. "
            "Transform first, then wrap the result in Independent."
        )
    if each.is_discrete or has_ends:
        branches = [(_snapped(bijector, each, y, x, log_det), log_det) for x, log_det in branches]
    return [(x, ops.sum(log_det, last(extra))) for x, log_det in branches]


def _snapped(bijector: "Bijector", each: Any, y: Array, x: Array, log_det: Array) -> Array:
    nearest = ops.round(x) if each.is_discrete else ops.clip(x, each.low, each.high)
    if ops.surely(nearest == x):
        return x
    is_close = ops.abs(x - nearest) <= rounding_error(bijector, y, x, log_det, whole=each.is_discrete)
    return ops.where(is_close & (x != nearest), ops.stop_gradient(nearest), x)


def rounding_error(bijector: "Bijector", y: Array, x: Array, log_det: Array, *, whole: bool) -> Array:
    """How far a computed preimage x may be from the point that y was computed from."""
    limits, scale = ops.finfo(x), ops.abs(x) + float(whole or not bijector._is_elementwise())
    if bijector._is_elementwise():
        carried = ops.multiply(ops.abs(y), ops.exp(log_det))
        scale = scale + ops.where(ops.isfinite(carried), carried, 0.0)
    error = ops.stop_gradient(8 * limits.eps * ops.where(ops.isfinite(scale), scale, 0.0) + 4 * limits.smallest_normal)
    return ops.minimum(error, 0.25) if whole else error
