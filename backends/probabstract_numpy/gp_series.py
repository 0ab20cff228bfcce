"""The Matérn likelihood and smoother as Numba loops, forward and back. `probabstract.gp.state_space` defines them.

The loops follow the state's covariance less its stationary value, which moves without added noise.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy import ndarray as Array

from probabstract.gp import state_space
from probabstract.gp.state_space import NILPOTENT, STATIONARY, block_diagonal
from probabstract.runtime.placement import host
from probabstract_numpy.lanes import kernel, piece

MOST_CANCELLATION = 1e7
"""A smoothed variance is a difference of terms as large as the steepest slope times the prior variance squared."""


@piece
def _set_move(move: Array, gap: float, rates: Array, nilpotent: Array, half_square: Array, row: Any) -> None:
    decay = 0.0
    for i in range(len(row)):
        z = gap * rates[i]
        if row[i]:  # the first state of a term
            decay = math.exp(-z)
        for j in range(len(row)):
            move[i, j] = decay * ((i == j) + z * (nilpotent[i, j] + z * half_square[i, j]))


@piece
def _apply_move(move: Array, moments: Array, half: Array, d: int) -> None:
    """Rows up to d hold a symmetric matrix, and the last a vector."""
    for i in range(d + 1):
        for j in range(d):
            total = 0.0
            for k in range(d):
                total += moments[i, k] * move[j, k]
            half[i, j] = total
    for i in range(d):
        moments[d, i] = half[d, i]
        for j in range(i + 1):
            total = 0.0
            for k in range(d):
                total += move[i, k] * half[k, j]
            moments[i, j] = moments[j, i] = total


@piece
def _innovation(reach: Array, moments: Array, spread: Array, row: Any, value: float, noise: float) -> Any:
    """The error and its precision. `reach` becomes the covariance between the state and the observation."""
    d = len(row)
    for i in range(d):
        total = spread[i]
        for j in range(d):
            total += moments[i, j] * row[j]
        reach[i] = total
        noise += row[i] * total
        value -= row[i] * moments[d, i]
    return value, 1 / noise


@piece
def _smoothed(reach: Array, moments: Array, later: Array, row: Any) -> tuple[float, float]:
    """The function's mean and variance given all the data, from the slopes in the state's predicted moments."""
    d, mean, shift, variance = len(row), 0.0, 0.0, 0.0
    for i in range(d):
        mean, shift = mean + row[i] * moments[d, i], shift + reach[i] * later[d, i]
        variance += row[i] * reach[i]
        for j in range(d):
            variance += 2 * reach[i] * later[i, j] * reach[j]
    return mean + shift, variance - shift * shift


@kernel
def _forward(row: Any, series: Any, system: Any, history: Array) -> float:
    (times, residual, noises), (spread, rates, nilpotent, half_square), d = series, system, len(row)
    moments, half, move, reach = np.zeros((d + 1, d)), np.empty((d + 1, d)), np.empty((d, d)), np.empty(d)
    total, product = 0.0, 1.0
    for t in range(len(times)):
        _set_move(move, times[t] - times[max(t - 1, 0)], rates, nilpotent, half_square, row)
        _apply_move(move, moments, half, d)
        if len(history):
            for i in range(d + 1):
                for j in range(d):
                    history[t, i, j] = moments[i, j]
        noise = noises[min(t, len(noises) - 1)]
        if noise == math.inf:
            continue
        error, precision = _innovation(reach, moments, spread, row, residual[t], noise)
        if not precision > 0:
            return math.nan
        total -= error * error * precision + math.log(2 * math.pi)
        product *= precision
        if not 1e-100 < product < 1e100:  # one logarithm for many steps
            total, product = total + math.log(product), 1.0
        for i in range(d):
            moments[d, i] += reach[i] * precision * error
            for j in range(d):
                moments[i, j] -= reach[i] * reach[j] * precision
    return (total + math.log(product)) / 2


@kernel
def _backward(row: Any, series: Any, system: Any, history: Array, slopes: Any, smoothed: Array) -> float:
    """Returns the steepest slope in a variance of the state, if `smoothed` has room."""
    (times, residual, noises), (spread, rates, nilpotent, half_square), d = series, system, len(row)
    in_times, in_residual, in_noises, in_spread, in_rates = slopes
    later, half, move = np.zeros((d + 1, d)), np.empty((d + 1, d)), np.empty((d, d))
    reach, in_reach, steepest = np.empty(d), np.empty(d), 0.0
    for t in range(len(times) - 1, -1, -1):
        moments, at = history[t], min(t, len(noises) - 1)
        error, precision = _innovation(reach, moments, spread, row, residual[t], noises[at])
        if noises[at] != math.inf:
            step, pull, curve = error * precision, 0.0, 0.0
            for i in range(d):
                total = 0.0
                for j in range(d):
                    total += later[i, j] * reach[j] * precision
                in_reach[i] = later[d, i] * step - 2 * total
                pull += later[d, i] * reach[i] * precision
                curve += total * reach[i] * precision
            in_variance = (step * step - precision) / 2 - pull * step + curve
            in_residual[t] = pull - step
            in_noises[at] += in_variance
            for i in range(d):
                in_reach[i] += in_variance * row[i]
                in_spread[i] += in_reach[i]
                later[d, i] -= (pull - step) * row[i]
            for i in range(d):
                for j in range(d):
                    later[i, j] += (in_reach[i] * row[j] + in_reach[j] * row[i]) / 2
        if smoothed.size:
            smoothed[0, t], smoothed[1, t] = _smoothed(reach, moments, later, row)
            for i in range(d):
                steepest = max(steepest, abs(later[i, i]))
        before = max(t - 1, 0)
        gap, in_gap = times[t] - times[before], 0.0
        for i in range(d):
            in_z = 0.0
            for j in range(d):
                overlap = later[d, i] * moments[d, j]
                for k in range(d):
                    overlap += 2 * later[i, k] * moments[k, j]
                in_z += (nilpotent[i, j] - (i == j)) * overlap
            in_rates[i] += in_z * gap
            in_gap += in_z * rates[i]
        in_times[t] += in_gap
        in_times[before] -= in_gap
        _set_move(move, gap, rates, nilpotent, half_square, row)
        _apply_move(move.T, later, half, d)
    return steepest


@cache
def _constants(sizes: tuple[int, ...]) -> tuple[tuple[float, ...], Array, Array, Array]:
    # A tuple's length is part of its type, so each size of state gets loops of its own, unrolled.
    row = tuple(float(state == 0) for size in sizes for state in range(size))
    nilpotent = np.array(block_diagonal(NILPOTENT, sizes))
    return row, np.array(block_diagonal(STATIONARY, sizes)) @ row, nilpotent, nilpotent @ nilpotent / 2


def _prepared(arguments: tuple[Array, ...], sizes: tuple[int, ...]) -> tuple[Array | None, Any]:
    times, residual, noises, variances, rates = [np.ascontiguousarray(x, float).view() for x in arguments]
    order = None if (times[1:] >= times[:-1]).all() else np.argsort(times, kind="stable")
    series = [x if order is None or len(x) == 1 else x[order] for x in (times, residual, noises)]
    for x in series:
        x.flags.writeable = False  # Numba would compile once for each mix of read-only and writable arrays
    row, unit_spread, *matrices = _constants(sizes)
    return order, (row, tuple(series), (np.repeat(variances, sizes) * unit_spread, np.repeat(rates, sizes), *matrices))


def matern_log_likelihood(*arguments: Array, sizes: tuple[int, ...]) -> Array:
    return np.asarray(_forward(*_prepared(arguments, sizes)[1], np.empty((0, 0, 0))), arguments[0].dtype)


def _both_ways(arguments: tuple[Array, ...], sizes: tuple[int, ...], smoothed: Array) -> tuple[float, Any, float]:
    """The log likelihood, its slopes and the steepest. Like `smoothed`, they are in the order of the arguments."""
    (order, prepared), states = _prepared(arguments, sizes), sum(sizes)
    history = np.empty((len(arguments[0]), states + 1, states))
    value = _forward(*prepared, history)
    slopes = (*[np.zeros(len(x)) for x in arguments[:3]], np.zeros(states), np.zeros(states))
    steepest = _backward(*prepared, history, slopes, smoothed)
    for x in smoothed if smoothed.size else slopes[:3]:
        if order is not None and len(x) > 1:
            x[order] = x.copy()
    return value, slopes, steepest


def matern_smoothed(*arguments: Array, sizes: tuple[int, ...]) -> tuple[Array, ...]:
    smoothed, dtype = np.empty((2, len(arguments[0]))), arguments[0].dtype
    value, _, steepest = _both_ways(arguments, sizes, smoothed)
    if np.isfinite(value) and steepest * float(arguments[3].sum()) ** 2 < MOST_CANCELLATION * smoothed[1].min():
        return tuple(smoothed.astype(dtype, copy=False))
    return host(dtype.name).run(lambda: state_space.matern_smoothed.portable(*arguments, sizes=sizes))


def matern_likelihood_and_slopes(*arguments: Array, sizes: tuple[int, ...]) -> tuple[Array, ...]:
    value, slopes, _ = _both_ways(arguments, sizes, np.empty((2, 0)))
    firsts = np.flatnonzero(_constants(sizes)[0])
    by_term = [np.add.reduceat(x, firsts) for x in (slopes[3] * _constants(sizes)[1], slopes[4])]
    results = [value, *slopes[:3], *by_term]
    return tuple(np.asarray(x * np.nan if np.isnan(value) else x, arguments[0].dtype) for x in results)
