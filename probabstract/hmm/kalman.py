"""The Kalman filter and smoother, and the gradient of their likelihood, as routines over arrays.

Each takes, with equally many batch axes: the first state's mean (d) and covariance (d, d); the transitions' matrices
(S, d, d), offsets (S, d) and covariances (S, d, d), with S = 1 or T − 1; the observations' matrices (S, m, d) and
variances (S, m), with S = 1 or T; the values (T, m); and `seen` (1 or T), which is 0 at a missing step and else 1.
They compute in float64 wherever there is one.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from probabstract import ops
from probabstract.hmm.gaussian_sweeps import Belief, Innovations, each_scalar, observed, propagated, scan_beliefs
from probabstract.hmm.matrices import applied, sandwich, solve_semidefinite, symmetric, times
from probabstract.hmm.sweeps import in_widest_floats, is_fixed, one_for_each_step
from probabstract.ops import Array

EVENT_NDIMS = (1, 2, 3, 2, 3, 3, 2, 2, 1)


def most_shrinkage(dtype: str) -> float:
    """Where smoothing shrinks a variance by more than this, subtracting would lose its square in roundings."""
    return ops.finfo(dtype).eps ** (-1 / 6)


class _System(NamedTuple):
    """The arguments with time first, and with a move after the last step too."""

    start: tuple[Array, Array]
    moves: Sequence[Array]
    observations: Sequence[Array]
    steps: Any
    parallel: bool | None

    @classmethod
    def of(cls, arrays: Sequence[Array], parallel: bool | None) -> "_System":
        ranked = list(zip(arrays, EVENT_NDIMS, strict=True))
        batch = ops.broadcast_shapes(*[ops.shape(x)[:-rank] for x, rank in ranked])
        mean, covariance = [ops.broadcast_to(x, (*batch, *ops.shape(x)[-rank:])) for x, rank in ranked[:2]]
        timed = [ops.moveaxis(x, -rank, 0) for x, rank in ranked[2:]]
        moves = [one_for_each_step(x) for x in timed[:3]]
        return cls((mean, covariance), moves, timed[3:], ops.shape(arrays[7])[-2], parallel)

    def scan(self, emit: Callable[[Belief, Belief, Innovations], Sequence[Array]]) -> Sequence[Array]:
        def step(before: Belief, *rows: Array) -> tuple[Belief, Sequence[Array]]:
            after, innovations = observed(before, *rows[3:])
            return after.moved(*rows[:3]), emit(before, after, innovations)

        return scan_beliefs(step, self.start, [*self.moves, *self.observations], self.steps, self.parallel)

    def backward(self, moves: Sequence[Array]) -> list[Array]:
        """What reaches each step from the one after, under moves that are applied from the last step to the first."""
        start = ops.zeros_like(self.start[0]), ops.zeros_like(self.start[1])
        return [ops.flip(x, 0) for x in propagated(start, [ops.flip(x, 0) for x in moves], self.steps, self.parallel)]

    def both_passes(self) -> tuple[Belief, Innovations, Array, Array]:
        """The filter, and the score and information that later data give about each next predicted mean."""
        predicted = Belief(*self.scan(lambda before, *_: before[:2]))
        filtered, innovations = observed(predicted.followed(), *self.observations)
        carry = ops.matrix_transpose(times(self.moves[0], filtered.slope))
        score, information = self.backward([carry, filtered.score, filtered.information])
        return filtered, innovations, score, information


def _time_after_batch(x: Array, event_ndims: int) -> Array:
    return ops.moveaxis(x, 0, -event_ndims)


def _run(formula: Callable[[_System], Sequence[Array]], arrays: Sequence[Array], parallel: bool | None) -> Any:
    return tuple(in_widest_floats(lambda *wide: formula(_System.of(wide, parallel)), *arrays))


@ops.routine(fused=True)
def kalman_forward(*arrays: Array, parallel: bool | None) -> Array:
    """The log likelihood."""

    def formula(system: _System) -> list[Array]:
        return [ops.sum(system.scan(lambda _, __, innovations: (innovations.log_likelihood(),))[0], 0)]

    return _run(formula, arrays, parallel)[0]


@ops.routine(fused=True)
def kalman_filtered(*arrays: Array, parallel: bool | None) -> tuple[Array, Array, Array]:
    """Each step's log likelihood given those before, and its state's mean and covariance given those up to it."""

    def formula(system: _System) -> list[Array]:
        results = system.scan(lambda _, after, innovations: (innovations.log_likelihood(), *after[:2]))
        return [_time_after_batch(x, rank + 1) for rank, x in enumerate(results)]

    return _run(formula, arrays, parallel)


@ops.routine(fused=True)
def kalman_smoothed(*arrays: Array, parallel: bool | None) -> tuple[Array, Array]:
    """Each state's mean and covariance given all steps.

    Bryson and Frazier's form needs no inverse, so singular noise does it no harm. It fails under a vague prior, and
    there Rauch, Tung and Striebel's takes over.
    """

    def formula(system: _System) -> list[Array]:
        filtered, _, score, information = system.both_passes()
        matrix, _, noise = system.moves
        covariance = filtered.covariance
        cross = times(matrix, covariance)
        means = filtered.mean + applied(ops.matrix_transpose(cross), score)
        shrunk = covariance - sandwich(ops.matrix_transpose(cross), information)
        limit = most_shrinkage(ops.dtype_of(means))
        is_vague = ops.any(ops.diagonal(shrunk) * limit < ops.diagonal(covariance), -1)[..., None, None]

        def from_next_step() -> list[Array]:
            gain = ops.matrix_transpose(solve_semidefinite(sandwich(matrix, covariance) + noise, cross))
            kept = ops.eye(ops.shape(gain)[-1]) - times(gain, matrix)
            own = ops.where(is_vague, sandwich(kept, covariance) + sandwich(gain, noise), shrunk)
            gain = ops.where(is_vague, gain, 0)
            return [own + sandwich(gain, system.backward([gain, ops.zeros_like(means), own])[1])]

        (covariances,) = ops.cond(ops.any(is_vague), from_next_step, lambda: [shrunk])
        return [_time_after_batch(means, 2), _time_after_batch(covariances, 3)]

    return _run(formula, arrays, parallel)


class _ObservationSlopes(NamedTuple):
    row: Array
    variance: Array
    value: Array


@ops.routine(fused=True)
def kalman_slopes(*arrays: Array, parallel: bool | None) -> tuple[Array, ...]:
    """The log likelihood, then its derivative in each argument but `seen`. That in a covariance is symmetric."""

    def in_covariance(score: Array, information: Array) -> Array:
        return (ops.outer(score, score) - information) / 2

    def formula(system: _System) -> list[Array]:
        filtered, innovations, score, information = system.both_passes()
        back = ops.matrix_transpose(system.moves[0])
        later = applied(back, score), sandwich(back, information)
        smoothed = filtered.mean + applied(filtered.covariance, later[0])
        in_matrix = ops.outer(score, smoothed) - times(information, times(system.moves[0], filtered.covariance))

        def undo(later: Any, row: Array, error: Array, precision: Array, gain: Array, covariance: Array) -> Any:
            score, information = later
            pull = applied(information, gain)
            surprise, certainty = error * precision - ops.vecdot(gain, score), precision + ops.vecdot(gain, pull)
            information = information + symmetric(ops.outer(row, row * certainty[..., None] - 2 * pull))
            in_row = surprise[..., None] * smoothed - gain + applied(covariance, pull)
            slopes = _ObservationSlopes(in_row, (surprise * surprise - certainty) / 2, -surprise)
            return (score + row * surprise[..., None], information), slopes

        rows = ops.moveaxis(system.observations[0], -2, 0)
        (first_score, first_information), slopes = each_scalar(undo, later, rows, *innovations, reverse=True)
        timed = [x[:-1, ...] for x in (in_matrix, score, in_covariance(score, information))]
        timed += [ops.moveaxis(slopes.row, 0, -2), *[ops.moveaxis(x, 0, -1) for x in slopes[1:]]]
        given = zip(timed, arrays[2:8], EVENT_NDIMS[2:8], strict=True)
        return [
            ops.sum(innovations.log_likelihood(), 0),
            first_score[0, ...],
            in_covariance(first_score[0, ...], first_information[0, ...]),
            *[_like(argument, slope, rank) for slope, argument, rank in given],
        ]

    return _run(formula, arrays, parallel)


def _like(argument: Array, slope: Array, rank: int) -> Array:
    is_shared = is_fixed(ops.moveaxis(argument, -rank, 0))
    return _time_after_batch(ops.sum(slope, 0, keepdims=True) if is_shared else slope, rank)


@ops.routine()
def kalman_likelihood(*arrays: Array, parallel: bool | None) -> Array:
    """`kalman_forward`, with a gradient that costs one backward pass."""
    return kalman_forward(*arrays, parallel=parallel)


kalman_likelihood.gradient(
    kalman_slopes,
    lambda wanted, outputs, *_, **__: [x if on else None for x, on in zip([*outputs[1:], None], wanted, strict=True)],
)
