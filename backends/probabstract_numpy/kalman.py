"""The Kalman filter and smoother as Numba loops, in float64. `probabstract.hmm.kalman` defines them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray as Array

from probabstract.hmm.kalman import EVENT_NDIMS, most_shrinkage
from probabstract.hmm.matrices import PIVOT_FLOOR
from probabstract_numpy.batched import BatchedLoop
from probabstract_numpy.lanes import kernel, part, pasted, piece
from probabstract_numpy.memory import Layout

UNROLLED_SIZES, UNROLLED_STEPS = 8, 100_000
"""Small states over many steps get loops compiled for their size, which are several times as fast."""
MOST_SHRINKAGE, LOST_PIVOT = most_shrinkage("float64"), PIVOT_FLOOR * np.finfo(float).eps


@pasted
def _at(x: Array, n: int, t: int) -> Array:
    return x[n, min(t, x.shape[1] - 1)]


@piece
def _copy(out: Array, x: Array, d: int) -> None:
    for i in range(d):
        for j in range(d):
            out[i, j] = x[i, j]


@piece
def _dot(a: Array, b: Array, d: int) -> float:
    total = 0.0
    for i in range(d):
        total += a[i] * b[i]
    return total


@piece
def _apply(out: Array, matrix: Array, vector: Array, d: int) -> None:
    for i in range(d):
        out[i] = _dot(matrix[i], vector, d)


@piece
def _sandwich(out: Array, outer: Array, inner: Array, half: Array, d: int) -> None:
    """out = outer · inner · outerᵀ, which may overwrite `inner`, and half = outer · inner."""
    for i in range(d):
        _apply(half[i], inner, outer[i], d)
    for i in range(d):
        for j in range(i + 1):
            out[i, j] = out[j, i] = _dot(half[i], outer[j], d)


@kernel
def _filter(states: Any, arguments: Any, members: Array, totals: Array, history: Any) -> None:
    means, covariances, matrices, offsets, noises, rows, variances, values, seen = arguments
    terms, kept_means, kept_covariances, gains, errors, precisions = history
    d, (_, steps, entries), keeps = len(states), values.shape, terms.size > 0
    mean, spread, gain = np.empty(d), np.empty(d), np.empty(d)
    covariance, matrix, half = np.empty((d, d)), np.empty((d, d)), np.empty((d, d))
    for n in range(len(members)):
        at, total = members[n], 0.0
        for i in range(d):
            mean[i] = means[at[0], i]
        _copy(covariance, covariances[at[1]], d)
        for t in range(steps):
            if t:
                _copy(matrix, _at(matrices, at[2], t - 1), d)
                _apply(spread, matrix, mean, d)
                _sandwich(covariance, matrix, covariance, half, d)
                offset, noise = _at(offsets, at[3], t - 1), _at(noises, at[4], t - 1)
                for i in range(d):
                    mean[i] = spread[i] + offset[i]
                    for j in range(d):
                        covariance[i, j] += (noise[i, j] + noise[j, i]) / 2
            term = 0.0
            for e in range(entries if _at(seen, at[8], t) else 0):
                row, variance = _at(rows, at[5], t)[e], _at(variances, at[6], t)[e]
                _apply(spread, covariance, row, d)
                error, precision = values[at[7], t, e] - _dot(row, mean, d), 1 / (_dot(row, spread, d) + variance)
                term += (math.log(precision / (2 * math.pi)) - error * error * precision) / 2
                for i in range(d):
                    gain[i] = spread[i] * precision
                    mean[i] += gain[i] * error
                    for j in range(d):
                        half[i, j] = covariance[i, j] - gain[i] * spread[j]
                _apply(spread, half, row, d)
                for i in range(d):
                    spread[i] -= variance * gain[i]
                for i in range(d):
                    for j in range(i + 1):
                        both = (half[i, j] - spread[i] * gain[j]) + (half[j, i] - spread[j] * gain[i])
                        covariance[i, j] = covariance[j, i] = both / 2
                if keeps:
                    errors[n, t, e], precisions[n, t, e] = error, precision
                    for i in range(d):
                        gains[n, t, e, i] = gain[i]
            total += term
            if keeps:
                terms[n, t] = term
                for i in range(d):
                    kept_means[n, t, i] = mean[i]
                _copy(kept_covariances[n, t], covariance, d)
        totals[n] = total


@piece
def _undo_move(score: Array, information: Array, matrix: Array, back: Array, half: Array, pull: Array, d: int) -> None:
    for i in range(d):
        pull[i] = score[i]
        for j in range(d):
            back[i, j] = matrix[j, i]
    _apply(score, back, pull, d)
    _sandwich(information, back, information, half, d)


@piece
def _undo_observation(
    score: Array, information: Array, row: Array, gain: Array, error: float, precision: float, pull: Array, d: int
) -> tuple[float, float]:
    _apply(pull, information, gain, d)
    surprise, certainty = error * precision - _dot(gain, score, d), precision + _dot(gain, pull, d)
    for i in range(d):
        score[i] += row[i] * surprise
        for j in range(d):
            information[i, j] += certainty * row[i] * row[j] - (row[i] * pull[j] + pull[i] * row[j])
    return surprise, certainty


@kernel
def _slopes(states: Any, arguments: Any, members: Array, history: Any, results: Any) -> None:
    matrices, rows, seen = arguments[2], arguments[5], arguments[8]
    _, means, covariances, gains, errors, precisions = history
    in_means, in_covariances, in_matrices, in_offsets, in_noises, in_rows, in_variances, in_values = results
    d, (_, steps, entries) = len(states), errors.shape
    score, ahead, pull, smoothed = np.empty(d), np.empty(d), np.empty(d), np.empty(d)
    information, back, half = np.empty((d, d)), np.empty((d, d)), np.empty((d, d))
    for n in range(len(members)):
        at, score[:], information[:] = members[n], 0, 0
        for t in range(steps - 1, -1, -1):
            covariance = covariances[n, t]
            if t < steps - 1:
                in_offset, in_noise = _at(in_offsets, n, t), _at(in_noises, n, t)
                for i in range(d):
                    ahead[i] = score[i]
                    in_offset[i] += score[i]
                    for j in range(d):
                        in_noise[i, j] += (score[i] * score[j] - information[i, j]) / 2
                _undo_move(score, information, _at(matrices, at[2], t), back, half, pull, d)
            for i in range(d):
                smoothed[i] = means[n, t, i] + _dot(covariance[i], score, d)
            if t < steps - 1:
                in_matrix = _at(in_matrices, n, t)
                for i in range(d):
                    for j in range(d):
                        in_matrix[i, j] += ahead[i] * smoothed[j] - _dot(half[:, i], covariance[j], d)
            for e in range((entries if _at(seen, at[8], t) else 0) - 1, -1, -1):
                row, gain, precision = _at(rows, at[5], t)[e], gains[n, t, e], precisions[n, t, e]
                surprise, certainty = _undo_observation(
                    score, information, row, gain, errors[n, t, e], precision, pull, d
                )
                in_values[n, t, e] = -surprise
                _at(in_variances, n, t)[e] += (surprise * surprise - certainty) / 2
                in_row = _at(in_rows, n, t)[e]
                for i in range(d):
                    in_row[i] += surprise * smoothed[i] - gain[i] + _dot(covariance[i], pull, d)
                    for j in range(d if e else 0):
                        covariance[i, j] += gain[i] * gain[j] / precision  # as it was before this entry
        for i in range(d):
            in_means[n, i] = score[i]
            for j in range(d):
                in_covariances[n, i, j] = (score[i] * score[j] - information[i, j]) / 2


@part
def _from_next_step(out: Array, covariance: Array, matrix: Array, noise: Array, following: Array, work: Array) -> None:
    """Rauch, Tung and Striebel's step, from the filtered covariance and the next step's smoothed one."""
    d, predicted, cross, gain, kept = len(out), work[0], work[1], work[2], work[3]
    _sandwich(predicted, matrix, covariance, cross, d)
    for i in range(d):
        for j in range(d):
            predicted[i, j] += noise[i, j]
            out[i, j] = predicted[i, j]
    for j in range(d):
        scale = 1 / predicted[j, j] if abs(predicted[j, j]) > LOST_PIVOT * out[j, j] else 0.0
        for k in range(d):
            predicted[j, k] *= scale
            cross[j, k] *= scale
        for i in range(d):
            factor = predicted[i, j] if i != j else 0.0
            for k in range(d):
                predicted[i, k] -= factor * predicted[j, k]
                cross[i, k] -= factor * cross[j, k]
    for i in range(d):
        for j in range(d):
            gain[i, j], predicted[i, j] = cross[j, i], noise[i, j] + following[i, j]
            kept[i, j] = (i == j) - _dot(cross[:, i], matrix[:, j], d)
    _sandwich(out, kept, covariance, cross, d)
    _sandwich(predicted, gain, predicted, cross, d)
    for i in range(d):
        for j in range(d):
            out[i, j] += predicted[i, j]


@kernel
def _smooth(states: Any, arguments: Any, members: Array, history: Any) -> None:
    """Turns the filtered moments of `history` into smoothed ones."""
    matrices, noises, rows, seen = arguments[2], arguments[4], arguments[5], arguments[8]
    _, means, covariances, gains, errors, precisions = history
    d, (_, steps, entries) = len(states), errors.shape
    score, pull, work = np.empty(d), np.empty(d), np.empty((4, d, d))
    information, back, half, shrunk = np.empty((d, d)), np.empty((d, d)), np.empty((d, d)), np.empty((d, d))
    for n in range(len(members)):
        at, score[:], information[:] = members[n], 0, 0
        for t in range(steps - 1, -1, -1):
            if t < steps - 1:
                covariance, matrix, is_vague = covariances[n, t], _at(matrices, at[2], t), False
                _undo_move(score, information, matrix, back, half, pull, d)
                _sandwich(shrunk, covariance, information, half, d)
                for i in range(d):
                    means[n, t, i] += _dot(covariance[i], score, d)
                    for j in range(d):
                        shrunk[i, j] = covariance[i, j] - shrunk[i, j]
                    is_vague |= shrunk[i, i] * MOST_SHRINKAGE < covariance[i, i]
                if is_vague:
                    _from_next_step(shrunk, covariance, matrix, _at(noises, at[4], t), covariances[n, t + 1], work)
                _copy(covariance, shrunk, d)
            for e in range((entries if _at(seen, at[8], t) else 0) - 1, -1, -1):
                row, gain = _at(rows, at[5], t)[e], gains[n, t, e]
                _undo_observation(score, information, row, gain, errors[n, t, e], precisions[n, t, e], pull, d)


def _filtered(arguments: Sequence[Array], members: Array, kept: dict[int, Array] | None) -> tuple[Any, Array, Any]:
    """Something as long as the state, the log likelihoods, and the history, some of which goes into `kept`."""
    count, size, (_, steps, entries) = len(members), arguments[0].shape[-1], arguments[7].shape
    # Numba knows a tuple's length when it compiles.
    states = (0,) * size if size <= UNROLLED_SIZES and count * steps >= UNROLLED_STEPS else np.empty(size)
    events = [(), (size,), (size, size), (entries, size), (entries,), (entries,)]
    leading, given = (count, 0 if kept is None else steps), kept or {}
    history = tuple(given[i] if i in given else np.empty(leading + event) for i, event in enumerate(events))
    totals = np.empty(count)
    _filter(states, tuple(arguments), members, totals, history)
    return states, totals, history


def _run_forward(results: Sequence[Array], arguments: Sequence[Array], members: Array) -> None:
    results[0][...] = _filtered(arguments, members, None)[1]


def _run_filter(results: Sequence[Array], arguments: Sequence[Array], members: Array) -> None:
    _filtered(arguments, members, dict(enumerate(results)))


def _run_smoother(results: Sequence[Array], arguments: Sequence[Array], members: Array) -> None:
    states, _totals, history = _filtered(arguments, members, dict(enumerate(results, 1)))
    _smooth(states, tuple(arguments), members, history)


def _run_slopes(results: Sequence[Array], arguments: Sequence[Array], members: Array) -> None:
    states, totals, history = _filtered(arguments, members, {})
    results[0][...] = totals
    slopes = results[1:]
    for slope in slopes:
        slope.fill(0)
    _slopes(states, tuple(arguments), members, history, tuple(slopes))


def _moments(dtype: Any, *shapes: tuple[int, ...], **_: Any) -> list[Layout]:
    return [((shapes[7][0], *shapes[0] * rank), dtype) for rank in range(3)]


def _loop(events: Callable[..., Sequence[Layout]], run: Callable[..., None]) -> BatchedLoop:
    return BatchedLoop(EVENT_NDIMS, events, lambda *given, **_: partial(run, *given))


forward = _loop(lambda dtype, *_, **__: [((), dtype)], _run_forward)
filtered = _loop(_moments, _run_filter)
smoothed = _loop(lambda *given, **_: _moments(*given)[1:], _run_smoother)
slopes = _loop(lambda dtype, *shapes, **_: [(one, dtype) for one in ((), *shapes[:8])], _run_slopes)
