"""Passes that carry a mean and a covariance along time, one step after another or parallel in time as in `sweeps`.

Arrays here have time first, then the batch, then vectors and matrices. One with a single row holds for all steps.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from probabstract import ops
from probabstract.hmm.matrices import applied, sandwich, symmetric, times
from probabstract.hmm.schedule import is_parallel
from probabstract.hmm.sweeps import block_length, from_blocks, in_blocks, is_fixed, scan_with
from probabstract.ops import Array

Moments = tuple[Array, Array]


class Belief(NamedTuple):
    """A state's mean and covariance, and optionally how both it and the data so far depend on an earlier state x.

    The mean then moves by `slope` · x, and the log likelihood by `score` · x − x · `information` · x / 2.
    """

    mean: Array
    covariance: Array
    slope: Array = None
    score: Array = None
    information: Array = None

    def followed(self) -> "Belief":
        """The same moments, starting to follow their dependence on a shift of the mean."""
        identity = ops.broadcast_to(ops.eye(ops.shape(self.mean)[-1]), ops.shape(self.covariance))
        return Belief(self.mean, self.covariance, identity, ops.zeros_like(self.mean), ops.zeros_like(identity))

    def moved(self, matrix: Array, offset: Array, noise: Array) -> "Belief":
        slope = None if self.slope is None else times(matrix, self.slope)
        mean, covariance = applied(matrix, self.mean) + offset, sandwich(matrix, self.covariance) + noise
        return Belief(mean, covariance, slope, self.score, self.information)


class Innovations(NamedTuple):
    """What each scalar of an observation, along the first axis, taught. A missing one has a precision of zero."""

    error: Array
    precision: Array
    gain: Array
    covariance: Array

    def log_likelihood(self) -> Array:
        is_missing = self.precision == 0
        log_precision = ops.log(ops.where(is_missing, 1, self.precision) / (2 * math.pi))
        return ops.sum(ops.where(is_missing, 0, log_precision - self.error * self.error * self.precision), 0) / 2


def observed(belief: Belief, matrix: Array, variances: Array, values: Array, seen: Array) -> tuple[Belief, Innovations]:
    """The belief after an observation whose entries have independent noise. One at a time, they need no inverse."""

    def take(belief: Belief, row: Array, variance: Array, value: Array) -> tuple[Belief, Innovations]:
        mean, covariance, slope, score, information = belief
        spread, error = applied(covariance, row), value - ops.vecdot(row, mean)
        precision = seen / ops.where(seen > 0, ops.vecdot(row, spread) + variance, 1)
        gain = spread * precision[..., None]
        covariance = covariance - ops.outer(gain, spread)
        # Zero but for rounding, which this removes (Joseph's form): the result stays positive however vague the prior.
        covariance = symmetric(covariance - ops.outer(applied(covariance, row) - variance[..., None] * gain, gain))
        if slope is not None:
            reach = applied(ops.matrix_transpose(slope), row)
            slope, score = slope - ops.outer(gain, reach), score + reach * (error * precision)[..., None]
            information = information + ops.outer(reach, reach * precision[..., None])
        after = Belief(mean + gain * error[..., None], covariance, slope, score, information)
        return after, Innovations(error, precision, gain, covariance)

    return each_scalar(
        take, belief, ops.moveaxis(matrix, -2, 0), *[ops.moveaxis(x, -1, 0) for x in (variances, values)]
    )


def each_scalar(step: Callable[..., Any], state: Any, *arrays: Array, reverse: bool = False) -> tuple[Any, Any]:
    """A scan over the entries of an observation, with no loop for a single one."""
    if not is_fixed(arrays[0]):
        return ops.scan(lambda state, rows: step(state, *rows), state, arrays, reverse=reverse)
    state, outputs = step(state, *[x[0, ...] for x in arrays])
    return state, type(outputs)(*[x[None, ...] for x in outputs])


def _in_parallel(start: Moments, asked: bool | None, steps: Any) -> bool:
    return is_parallel(asked, steps, 16 * ops.size(start[1]) * ops.shape(start[0])[-1])


def _blockwise(
    step: Callable[..., tuple[Belief, Any]], start: Belief, arrays: Sequence[Array], steps: int
) -> tuple[list[Array], Array]:
    """What a scan of `step` emits, and whether each block was found to end where the next had been taken to start."""
    length = block_length(steps)
    blocks = [ops.moveaxis(in_blocks(x, length), -1, 1) for x in arrays]
    count = (steps + length - 1) // length
    certain = Belief(*[ops.zeros((count, *ops.shape(x))) for x in start[:2]]).followed()
    crossings = scan_with(lambda *given: (step(*given)[0], None), certain, *blocks, length=length)[0]

    def join(belief: Belief, crossing: Belief) -> tuple[Belief, Belief]:
        mean, covariance = belief.mean, belief.covariance
        shrinking = ops.eye(ops.shape(mean)[-1]) + times(covariance, crossing.information)
        covariance = ops.solve(shrinking, covariance)
        mean = mean + applied(covariance, crossing.score - applied(crossing.information, mean))
        return Belief(mean, covariance).moved(crossing.slope, crossing.mean, crossing.covariance), belief

    starts = ops.scan(join, start, crossings)[1]
    ends, outputs = scan_with(step, starts, *blocks, length=length)
    slack, variances = ops.finfo(start.mean).eps ** 0.75, ops.diagonal(starts.covariance)[1:]
    gaps = [ops.abs(end[:-1] - begin[1:]) for end, begin in zip(ends[:2], starts[:2], strict=True)]
    meet = ops.all(gaps[0] <= slack * (ops.abs(starts.mean[1:]) + ops.sqrt(variances)))
    meet = meet & ops.all(gaps[1] <= slack * ops.sqrt(ops.outer(variances, variances)))
    return [from_blocks(ops.moveaxis(x, 1, -1), steps) for x in outputs], meet


def scan_beliefs(
    step: Callable[..., tuple[Belief, Any]], start: Moments, arrays: Sequence[Array], steps: Any, parallel: bool | None
) -> Sequence[Array]:
    """The tuple of arrays that `step(belief, *rows)` emits, stacked over time."""

    def in_sequence() -> list[Array]:
        return list(scan_with(step, Belief(*start), *arrays, length=steps)[1])

    if not _in_parallel(start, parallel, steps):
        return in_sequence()
    # Joining blocks loses digits where observations are almost free of noise, and the seams show it.
    outputs, meet = _blockwise(step, Belief(*start), arrays, steps)
    return ops.cond(meet, lambda: outputs, in_sequence)


def propagated(start: Moments, moves: Sequence[Array], steps: Any, parallel: bool | None) -> Sequence[Array]:
    """The mean and covariance before each of the `moves`: a matrix, an offset and a covariance of added noise."""
    return scan_beliefs(lambda now, *move: (now.moved(*move), now[:2]), start, moves, steps, parallel)
