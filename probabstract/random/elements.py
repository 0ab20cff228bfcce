"""Giving each element of a draw its own counter, so that no element's value depends on another's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from probabstract import ops
from probabstract.ops import Array, Shape
from probabstract.ops.shapes import is_known
from probabstract.random.keys import Seed, as_key
from probabstract.runtime.placement import decide

MOST_ATTEMPTS = 200
"""Only invalid parameters are rejected this often. Their draws are NaN."""


def draw(sampler: Callable[..., Array], seed: Seed, shape: Any, like: Array, *parameters: Array) -> Array:
    """`sampler(k0, k1, elements, *parameters)`, where `elements` numbers `shape` broadcast with the parameters."""
    key = as_key(seed)
    place = decide([key.words, *parameters] if like is None else [key.words, *parameters, like])

    def run() -> Array:
        arrays = [place.floats(value) for value in parameters]
        full = ops.broadcast_shapes(ops.as_shape(shape), *[ops.shape(value) for value in arrays])
        count = math.prod(full)
        if isinstance(count, int) and count >= 2**31:
            raise ValueError(f"one call draws fewer than 2³¹ numbers, and the shape {full} has {count}")
        words = place.cast(key.words, "int32")
        elements = ops.reshape(ops.arange(count, dtype="int32"), full)
        if not (_has_many_short_rows(full) and any(x.ndim for x in arrays)):
            return sampler(words[0], words[1], elements, *arrays)
        # Broadcasting along a short last axis is slow, so it goes first. Each element keeps its number.
        numbers = ops.reshape(ops.arange(full[-1], dtype="int32"), (-1, *[1] * len(full[:-1])))
        columns = [ops.moveaxis(x[(None,) * (len(full) - x.ndim) + (...,)], -1, 0) if x.ndim else x for x in arrays]
        return ops.moveaxis(sampler(words[0], words[1], numbers + elements[..., 0], *columns), 0, -1)

    return place.run(run)


def _has_many_short_rows(shape: Shape) -> bool:
    return len(shape) > 1 and is_known(shape) and 1 < shape[-1] <= 12 and math.prod(shape) >= 2**14


def word(value: int) -> Array:
    return ops.asarray(value, dtype="int32")


@ops.routine(keeps_integers=True, elementwise=True)
def until_accepted(
    k0: Array,
    k1: Array,
    needed: Array,
    elements: Array,
    *parameters: Array,
    propose: Callable[..., Array],
    **options: Any,
) -> Array:
    """Rejection sampling. Elements that are not `needed` come back as 0.

    `propose(attempt, k0, k1, elements, *parameters, **options)` is elementwise, and NaN where it rejects. Attempts
    count from 1.
    """
    return attempted(word(1), word(MOST_ATTEMPTS), k0, k1, needed, elements, *parameters, propose=propose, **options)


def attempted(
    first: Array,
    last: Array,
    k0: Array,
    k1: Array,
    needed: Array,
    *arrays: Array,
    propose: Callable[..., Array],
    **options: Any,
) -> Array:
    """`until_accepted` over a range of attempts, and NaN where none succeeds. The arrays begin with the elements."""

    def is_unfinished(state: tuple[Array, Array]) -> Array:
        attempt, draws = state
        return (attempt <= last) & ops.any(ops.isnan(draws))

    def redraw(state: tuple[Array, Array]) -> tuple[Array, Array]:
        attempt, draws = state
        proposal = partial(propose, attempt, k0, k1, **options)
        return attempt + 1, ops.replace_where(ops.isnan(draws), proposal, arrays, draws)

    pending = ops.broadcast_to(ops.where(needed, ops.nan, 0.0), ops.shape(arrays[0]))
    return ops.while_loop(is_unfinished, redraw, (first, pending))[1]
