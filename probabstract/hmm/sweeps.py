"""Passes along a chain, one step after another or parallel in time.

Arrays here have time first, then states, then the batch. `transitions` holds one matrix for all steps, or the matrix
that follows each step. The parallel forms cut time into blocks, find what each block does to every state it might start
in, join the blocks, and so take about 3√T dependent steps in place of T.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from probabstract import ops
from probabstract.hmm.semirings import LOGS, SCALED, Semiring
from probabstract.ops import Array
from probabstract.runtime.placement import decide

Choice = Callable[[Array, Array], Array]
"""Picks a state from log weights along the first axis and one number of noise."""


def is_fixed(transitions: Array) -> bool:
    return ops.same_shape(ops.shape(transitions)[:1], (1,))


def one_for_each_step(moves: Array, *, first: bool = False) -> Array:
    """Moves between steps, with a blank one after the last step or before the first. A fixed one stays as it is."""
    if is_fixed(moves):
        return moves
    blank = ops.zeros((1, *ops.shape(moves)[1:]))
    return ops.concat([blank, moves] if first else [moves, blank])


def in_widest_floats(function: Callable[..., Sequence[Array]], *arrays: Array) -> list[Array]:
    """The function's results, computed in float64 if the device has it."""
    place = decide(arrays)
    wide = place._replace(dtype="float64") if "float64" in place.backend.dtypes(place.device) else place
    results = wide.run(lambda: function(*[wide.floats(x) for x in arrays]))
    return [place.convert(result) for result in results]


def scan_with(step: Callable[..., tuple[Any, Any]], state: Any, *arrays: Array, length: Any) -> tuple[Any, Any]:
    """`ops.scan` of `step(state, *rows)`, where an array with one row has the same row at every step."""
    fixed = [x[0, ...] if is_fixed(x) else None for x in arrays]
    varying = [None if is_fixed(x) else x for x in arrays]

    def advance(state: Any, rows: list[Array]) -> tuple[Any, Any]:
        return step(state, *[same if row is None else row for row, same in zip(rows, fixed, strict=True)])

    return ops.scan(advance, state, varying, length=length if all(x is None for x in varying) else None)


def block_length(steps: int) -> int:
    return math.isqrt(steps - 1) + 1


def in_blocks(x: Array, length: int, filler: float | None = None) -> Array:
    """Time cut into blocks of this length, which become a last batch axis. The last block is filled up."""
    if is_fixed(x) and filler is None:
        return x[..., None]
    steps, *rest = ops.shape(x)
    if missing := -steps % length:
        x = ops.concat([x, ops.broadcast_to(x[-1, ...] if filler is None else filler, (missing, *rest))])
    return ops.moveaxis(ops.reshape(x, ((steps + missing) // length, length, *rest)), 0, -1)


def from_blocks(x: Array, steps: int) -> Array:
    length, *rest, blocks = ops.shape(x)
    return ops.reshape(ops.moveaxis(x, -1, 0), (blocks * length, *rest))[:steps, ...]


def sweep(
    ring: Semiring, start: Array, transitions: Array, emissions: Array, *, rescale: bool, parallel: bool
) -> tuple[Array, Array]:
    """The message that reaches each step, and its total once that step's emission has weighed it.

    With `rescale` the weighed message is divided by that total before it moves on.
    """
    steps = ops.shape(emissions)[0]
    if parallel:
        transitions, emissions = (in_blocks(x, block_length(steps)) for x in (transitions, emissions))
        start = _block_starts(ring, start, transitions, emissions, rescale)

    def step(message: Array, matrix: Array, emission: Array) -> tuple[Array, tuple[Array, Array]]:
        weighed = ring.times(message, emission)
        total = ring.total(weighed, 0)
        return ring.product(ring.over(weighed, total) if rescale else weighed, matrix), (message, total)

    messages, totals = scan_with(step, start, transitions, emissions, length=ops.shape(emissions)[0])[1]
    return (from_blocks(messages, steps), from_blocks(totals, steps)) if parallel else (messages, totals)


def _block_starts(ring: Semiring, start: Array, transitions: Array, emissions: Array, rescale: bool) -> Array:
    length, count, *batch = ops.shape(emissions)

    def extend(crossing: Array, matrix: Array, emission: Array) -> tuple[Array, None]:
        weighed = ring.times(crossing, emission[:, None, ...])
        weighed = ring.over(weighed, ring.total(weighed, (0, 1))) if rescale else weighed
        return ring.product(weighed, matrix[:, :, None, ...]), None

    stay = ops.where(ops.reshape(ops.eye(count), (count, count, *[1] * len(batch))) > 0, ring.one, ring.zero)
    crossings = scan_with(extend, ops.broadcast_to(stay, (count, count, *batch)), transitions, emissions, length=length)
    joining = LOGS if ring is SCALED else ring  # a block's matrix may have zeros, and the first message too

    def join(message: Array, crossing: Array) -> tuple[Array, Array]:
        following = joining.total(crossing + message[None, ...], 1)
        return joining.over(following, joining.total(following, 0)) if rescale else following, message

    starts = ops.scan(join, ring.to_log(start), ops.moveaxis(ring.to_log(crossings[0]), -1, 0))[1]
    return ring.from_log(ops.moveaxis(starts, 0, -1))


def walk(choose: Choice, transitions: Array, weights: Array, noise: Array, *, parallel: bool) -> Array:
    """A path of states, each chosen from its step's log weights plus those of the move from the state before.

    Here `transitions` holds the matrix that leads into each step. That of the first step is not used.
    """
    steps, *batch = ops.shape(noise)
    count = ops.shape(weights)[1]
    # A step whose weights are all NaN is outside its sequence. It has the state -1, and no move leads on from there.
    state = ops.full(batch, -1, dtype="int32")

    def step(state: Array, matrix: Array, weight: Array, u: Array) -> tuple[Array, Array]:
        move = ops.take_along_axis(matrix, ops.maximum(state, 0)[None, None, ...], 0)[0, ...]
        chosen = ops.astype(choose(weight + ops.where(state < 0, 0.0, move), u), "int32")
        state = ops.where(ops.isnan(weight[0, ...]), -1, chosen)
        return state, state

    if not parallel:
        return scan_with(step, state, transitions, weights, noise, length=steps)[1]
    length = block_length(steps)
    blocks = [in_blocks(x, length)[..., None] for x in (transitions, weights, noise)]
    every_start = ops.broadcast_to(ops.arange(count + 1, dtype="int32") - 1, (*ops.shape(blocks[2])[1:-1], count + 1))
    ends, paths = scan_with(step, every_start, *blocks, length=length)

    def join(state: Array, end: Array) -> tuple[Array, Array]:
        return ops.pick_last(end, state + 1), state

    starts = ops.moveaxis(ops.scan(join, state, ops.moveaxis(ends, -2, 0))[1], 0, -1)
    return from_blocks(ops.pick_last(paths, starts + 1), steps)
