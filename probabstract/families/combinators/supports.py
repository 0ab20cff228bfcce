"""The supports of distributions that rearrange or join the batches of others."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from probabstract import bijectors, ops
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint, Each, Interval, Rule


class Blocks(Constraint):
    """Vectors that join one flattened member of each part, of the given shapes."""

    event_ndims = 1

    def __init__(self, parts: Sequence[Constraint], shapes: Sequence[Shape]) -> None:
        self.parts, self.shapes = parts, shapes
        self.is_discrete = all(one.is_discrete for one in parts)

    def contains(self, x: Array) -> Array:
        blocks = zip(self.parts, split_blocks(x, self.shapes), self.shapes, strict=True)
        inside = [ops.all(one.contains(x), tuple(range(one.event_ndims - len(shape), 0))) for one, x, shape in blocks]
        return reduce(ops.logical_and, inside)

    def inner_point(self, x: Array) -> Array:
        blocks = zip(self.parts, split_blocks(x, self.shapes), strict=True)
        return join_blocks([one.inner_point(x) + ops.zeros_like(x) for one, x in blocks], self.shapes)

    def holds(self, seen: Any) -> bool:
        return False  # the parts' bounds may be tensors, and this is only a short cut

    def __str__(self) -> str:
        return f"in blocks that are, in turn, {'; '.join(str(one) for one in self.parts)}"


@bijectors.register_constraint(Blocks)
def _onto_blocks(blocks: Blocks) -> bijectors.Bijector:
    maps, sizes = [], []
    for one, shape in zip(blocks.parts, blocks.shapes, strict=True):
        if len(shape) > 1:
            raise NotImplementedError(
                f"a block of the shape {shape} has no default bijector: only scalars and vectors do"
            )
        maps.append(bijectors.for_constraint(one if shape else with_bounds(one, 0, lambda bound, *_: bound[..., None])))
        sizes.append(maps[-1].inverse_event_shape(shape or (1,))[0])
    return bijectors.Blockwise(maps, sizes)


def split_blocks(x: Array, shapes: Sequence[Shape]) -> list[Array]:
    """The events of these shapes that lie end to end along the last axis."""
    blocks, start = [], 0
    for shape in shapes:
        blocks.append(ops.reshape(x[..., start : start + math.prod(shape)], (*ops.shape(x)[:-1], *shape)))
        start += math.prod(shape)
    return blocks


def join_blocks(blocks: Sequence[Array], shapes: Sequence[Shape]) -> Array:
    pairs = list(zip(blocks, shapes, strict=True))
    lead = ops.broadcast_shapes(*[ops.shape(x)[: x.ndim - len(shape)] for x, shape in pairs])
    flat = [ops.reshape(ops.broadcast_to(x, (*lead, *shape)), (*lead, math.prod(shape))) for x, shape in pairs]
    return ops.concat(flat, -1)


def _is_plain(bound: Array) -> bool:
    return isinstance(bound, (int, float))


def _span(support: Constraint) -> Interval:
    """An interval that holds every entry."""
    if isinstance(support, Each):
        return _span(support.base)
    return (
        support if isinstance(support, Interval) else constraints.integer if support.is_discrete else constraints.real
    )


def with_bounds(support: Constraint, rank: int, change: Callable[[Array, int, bool], Array]) -> Constraint:
    """The support of events with `rank` axes, with `change(bound, rank, is_low)` for each bound that has batch axes."""
    if isinstance(support, Each):
        return Each(with_bounds(support.base, rank, change), support.ndims)
    if isinstance(support, Blocks):
        parts = zip(support.parts, support.shapes, strict=True)
        return Blocks([with_bounds(one, rank - 1 + len(shape), change) for one, shape in parts], support.shapes)
    if isinstance(support, Rule):
        return support
    if not isinstance(support, Interval):  # it may hold a batch that cannot be reached
        return Each(_span(support), support.event_ndims) if support.event_ndims else _span(support)
    if _is_plain(support.low) and _is_plain(support.high):
        return support
    low, high = [
        change(bound, rank, is_low) if ops.ndim(bound) > rank else bound
        for bound, is_low in [(support.low, True), (support.high, False)]
    ]
    return Interval(low, high, support.ends, whole=support.is_discrete)


def hull_of_last_axis(support: Constraint, rank: int) -> Constraint:
    """A set that holds the supports of all the members along the last batch axis."""
    return with_bounds(support, rank, lambda bound, rank, is_low: (ops.min if is_low else ops.max)(bound, -1 - rank))


def _extreme(bounds: Sequence[Array], is_low: bool) -> Array:
    plain = [bound for bound in bounds if _is_plain(bound)]
    widest = [min(plain) if is_low else max(plain)] if plain else []
    if widest and abs(widest[0]) == math.inf:
        return widest[0]
    return reduce(ops.minimum if is_low else ops.maximum, widest + [one for one in bounds if not _is_plain(one)])


def hull(supports: Sequence[Constraint], rank: int) -> Constraint:
    """A set that holds all these supports of events with `rank` axes."""
    if all(one is supports[0] for one in supports):
        return supports[0]
    spans = [_span(one) for one in supports]
    low, high = _extreme([one.low for one in spans], True), _extreme([one.high for one in spans], False)
    span = Interval(low, high, whole=all(one.is_discrete for one in spans))
    return Each(span, rank) if rank else span
