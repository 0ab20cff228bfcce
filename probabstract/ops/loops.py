"""Control flow that every compiler can follow."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from probabstract.ops.creation import arange, full
from probabstract.ops.dispatch import assembled
from probabstract.ops.elementwise import stop_gradient, where
from probabstract.ops.shapes import broadcast_shapes, broadcast_to, shape
from probabstract.plugin import Array
from probabstract.runtime import trees
from probabstract.runtime.arrays import dtype_of, peek
from probabstract.runtime.placement import Placement, decide

_ON_HOST = (np.ndarray, np.generic)


def _next_state(place: Placement, state: Any, before: Sequence[Array]) -> list[Array]:
    leaves = trees.flatten(state)[0]
    if len(leaves) != len(before):
        raise ValueError(f"a loop's state must keep its structure: it had {len(before)} arrays, then {len(leaves)}")
    return [_as_before(place, leaf, old) for leaf, old in zip(leaves, before, strict=True)]


def _as_before(place: Placement, leaf: Array, old: Array) -> Array:
    is_kept = isinstance(old, _ON_HOST) and isinstance(leaf, _ON_HOST) and leaf.dtype == old.dtype
    return leaf if is_kept else place.cast(leaf, dtype_of(old))


def while_loop(proceed: Callable[[Any], Array], step: Callable[[Any], Any], state: Any) -> Any:
    """Apply `step` to a tree of arrays, which keep their shapes and dtypes, while `proceed` holds.

    Not every framework can differentiate it. Use `scan`, or give the routine around it a derivative.
    """
    leaves, structure = trees.flatten(state)
    place = decide(trees.deciding_values([state]))

    def flat_proceed(arrays: Sequence[Array]) -> Array:
        return proceed(trees.unflatten(structure, arrays))

    def flat_step(arrays: Sequence[Array]) -> list[Array]:
        return _next_state(place, step(trees.unflatten(structure, arrays)), arrays)

    start = [place.convert(leaf) for leaf in leaves]
    return trees.unflatten(structure, place.run(place.backend.while_loop, flat_proceed, flat_step, start))


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    xs: Any = None,
    *,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Fold `state, y = step(state, x)` over the first axis of `xs`; return the last state and the stacked ys.

    All three are trees of arrays, and the state keeps its shapes and dtypes.
    """
    leaves, structure = trees.flatten(state)
    inputs, input_structure = trees.flatten(xs)
    place = decide(trees.deciding_values([state, xs]))
    start = [place.convert(leaf) for leaf in leaves]
    rows = [place.convert(leaf) for leaf in inputs]
    lengths = {n for n in [length, *[shape(row)[0] for row in rows]] if isinstance(n, int)}
    if len(lengths) > 1 or not (rows or lengths):
        raise ValueError(f"scan needs one length, from xs or length=, and got {sorted(lengths)}")
    rows = rows or [place.run(arange, length)]
    emitted: list[trees.Structure] = []

    def flat_step(arrays: Sequence[Array], row: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        new, output = step(trees.unflatten(structure, arrays), trees.unflatten(input_structure, row))
        outputs, output_structure = trees.flatten(output)
        emitted[:] = [output_structure]
        return _next_state(place, new, arrays), [place.convert(leaf) for leaf in outputs]

    def no_steps() -> tuple[list[Array], list[Array]]:
        _, outputs = flat_step(start, [full(shape(row)[1:], 0, dtype=dtype_of(row)) for row in rows])
        return start, [full((0, *shape(output)), 0, dtype=dtype_of(output)) for output in outputs]

    last, stacked = (
        place.run(no_steps) if 0 in lengths else place.run(place.backend.scan, flat_step, start, rows, reverse)
    )
    return trees.unflatten(structure, last), trees.unflatten(emitted[0], stacked)


def cond(
    condition: Array, if_true: Callable[[], Sequence[Array]], if_false: Callable[[], Sequence[Array]]
) -> Sequence[Array]:
    """The list of arrays that one side returns, chosen by a single boolean. Both sides give equal shapes and dtypes.

    The other side is not run, also in compiled code, unless the condition has been mapped over a batch. A gradient
    may call the sides again later, so a name that they read must not be rebound.
    """
    seen = peek(condition)
    if seen is not None:
        return if_true() if seen else if_false()
    place = decide([condition])
    return place.run(place.backend.cond, condition, partial(place.run, if_true), partial(place.run, if_false))


def surely(condition: Array) -> bool:
    """Whether `condition` can be seen to hold everywhere. It is False under a trace, so use it only for short cuts."""
    seen = peek(condition)
    return seen is not None and bool(seen.all())


def branch(condition: Array, if_true: Callable[..., Array], if_false: Callable[..., Array], *arguments: Array) -> Array:
    """`where(condition, if_true(*arguments), if_false(*arguments))` for elementwise functions.

    A side that no element is seen to need is not computed, and what a side gives where it is not taken, be it NaN,
    reaches no gradient. For that to hold, pass every array that may carry a gradient as an argument.
    """
    seen = peek(condition)
    if seen is not None and (seen.all() or not seen.any()):
        result = (if_true if seen.all() else if_false)(*arguments)
        return broadcast_to(result, broadcast_shapes(shape(result), seen.shape, *[shape(x) for x in arguments]))
    if decide([condition]).backend.differentiates_forwards():  # the guards below would broadcast every argument
        return where(condition, if_true(*arguments), if_false(*arguments))
    taken = if_true(*[where(condition, x, stop_gradient(x)) for x in arguments])
    other = if_false(*[where(condition, stop_gradient(x), x) for x in arguments])
    return where(condition, taken, other)


def replace_where(mask: Array, function: Callable[..., Array], arguments: Sequence[Array], base: Array) -> Array:
    """`base`, with an elementwise function's values where `mask` holds. Eager backends compute only those elements.

    `mask` and `base` have the full shape. It is meant for code that is not differentiated.
    """
    place = decide([assembled(value) for value in (mask, base, *arguments)])
    arrays = [place.convert(x) for x in arguments]
    return place.run(place.backend.replace_where, place.convert(mask), function, arrays, place.convert(base))
