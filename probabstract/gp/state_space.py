"""Matérn processes in one dimension as linear systems, which the Kalman filter solves exactly in O(n).

A term's state is the function and its derivatives, in units of its rate λ = √(2ν)/length scale. Over a gap Δ it is
multiplied by exp(z(N − I)) for z = λΔ, where N is nilpotent. An infinite noise marks a missing observation.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from probabstract import ops
from probabstract.gp.jitter import first_rung, is_noisy_enough, positive_scale
from probabstract.gp.likelihood import stored_slopes
from probabstract.gp.terms import Factor, Term
from probabstract.hmm.kalman import kalman_likelihood, kalman_smoothed
from probabstract.hmm.matrices import sandwich
from probabstract.hmm.sweeps import in_widest_floats
from probabstract.ops import Array

Matrix = list[list[float]]

STATES = {"matern 1/2": 1, "matern 3/2": 2, "matern 5/2": 3}
NILPOTENT: dict[int, Matrix] = {
    1: [[0.0]],
    2: [[1.0, 1.0], [-1.0, -1.0]],
    3: [[1.0, 1.0, 0.0], [0.0, 1.0, 1.0], [-1.0, -3.0, -2.0]],
}
STATIONARY: dict[int, Matrix] = {
    1: [[1.0]],
    2: [[1.0, 0.0], [0.0, 1.0]],
    3: [[1.0, 0.0, -1 / 3], [0.0, 1 / 3, 0.0], [-1 / 3, 0.0, 1.0]],
}


def is_markov(term: Term, points: Array) -> bool:
    factors = term.factors
    return not factors or (len(factors) == 1 and factors[0].profile in STATES and factors[0].points is points)


def block_diagonal(blocks: dict[int, Matrix], sizes: Sequence[int]) -> Matrix:
    return [
        [0.0] * sum(sizes[:i]) + row + [0.0] * sum(sizes[i + 1 :])
        for i, size in enumerate(sizes)
        for row in blocks[size]
    ]


def _for_each_state(values: Array, sizes: Sequence[int]) -> Array:
    return ops.stack([values[term] for term, size in enumerate(sizes) for _ in range(size)])


def _system(
    times: Array, residual: Array, noise: Array, variances: Array, rates: Array, sizes: Sequence[int]
) -> tuple[Array, list[Array]]:
    """The order of the points in time, and the arguments of the Kalman routines."""
    order, states = ops.argsort(ops.stop_gradient(times)), sum(sizes)
    times, residual = ops.take(times, order, 0), ops.take(residual, order, 0)
    noise = noise if ops.shape(noise) == (1,) else ops.take(noise, order, 0)
    gaps = times[1:] - times[:-1] if ops.shape(times)[0] > 1 else ops.zeros(1)
    z = (gaps[:, None] * _for_each_state(rates, sizes))[..., None]
    nilpotent = ops.asarray(block_diagonal(NILPOTENT, sizes))
    moves = ops.exp(-z) * (ops.eye(states) + z * (nilpotent + z * ops.matmul(nilpotent, nilpotent / 2)))
    stationary = _for_each_state(variances, sizes) * ops.asarray(block_diagonal(STATIONARY, sizes))
    is_seen = noise < ops.inf
    transitions = [moves, ops.zeros((1, states)), stationary - sandwich(moves, stationary)]
    observations = [_row(sizes)[None, None, ...], ops.where(is_seen, noise, 1.0)[:, None], residual[:, None]]
    return order, [ops.zeros(states), stationary, *transitions, *observations, ops.astype(is_seen, float)]


def _row(sizes: Sequence[int]) -> Array:
    """What sums the terms' values out of the state."""
    return ops.asarray([float(state == 0) for size in sizes for state in range(size)])


def _by_kalman_filter(*arguments: Array, sizes: tuple[int, ...]) -> Array:
    def filtered(*wide: Array) -> list[Array]:
        return [kalman_likelihood(*_system(*wide, sizes)[1], parallel=None)]  # type: ignore[call-arg]

    return in_widest_floats(filtered, *arguments)[0]


@ops.routine()
def matern_log_likelihood(*arguments: Array, sizes: tuple[int, ...]) -> Array:
    """Of times (n) in any order, a residual (n), noise (n or 1), and the terms' variances and rates."""
    return _by_kalman_filter(*arguments, sizes=sizes)


@ops.routine(fused=True)
def matern_likelihood_and_slopes(*arguments: Array, sizes: tuple[int, ...]) -> tuple[Array, ...]:
    """The log likelihood, and then its gradient in each argument."""
    value, gradients = ops.value_and_grad(partial(_by_kalman_filter, sizes=sizes), range(len(arguments)))(*arguments)
    return value, *gradients


matern_log_likelihood.gradient(matern_likelihood_and_slopes, stored_slopes)


@ops.routine()
def matern_jitter_rung(times: Array, noise: Array, scale: Array, *terms: Array, sizes: tuple[int, ...]) -> Array:
    """As for a dense matrix, since the filter's variances are the pivots of a Cholesky factorisation."""

    def works(share: Array) -> Array:
        shifted = noise + share * scale
        return ops.isfinite(matern_log_likelihood(times, ops.zeros_like(times), shifted, *terms, sizes=sizes))

    return first_rung(works, _is_safe(noise, scale))


def _is_safe(noise: Array, scale: Array) -> Array:
    return ops.all(is_noisy_enough(noise[..., None], scale[..., None]))  # rounding does not build up along the filter


@ops.routine(fused=True)
def matern_smoothed(*arguments: Array, sizes: tuple[int, ...]) -> tuple[Array, ...]:
    """The mean and variance of the function at each time, given all the observations."""

    def smoothed(*wide: Array) -> list[Array]:
        order, system = _system(*wide, sizes)  # type: ignore[call-arg]
        (means, covariances), row = kalman_smoothed(*system, parallel=None), _row(sizes)
        moments = [ops.vecdot(means, row), ops.vecdot(ops.vecdot(covariances, row), row)]
        return [ops.take(x, ops.argsort(order), 0) for x in moments]

    return tuple(in_widest_floats(smoothed, *arguments))


class Series(NamedTuple):
    """Observations in one dimension, ready for the routines above."""

    times: Array
    residual: Array
    noise: Array
    variances: Array
    rates: Array
    sizes: tuple[int, ...]

    @classmethod
    def of(
        cls, points: Array, residual: Array, terms: Sequence[Term], noise: Array, missing: Array, ladder: bool
    ) -> "Series":
        constant = Factor("matern 1/2", points, 0.0)
        factors = [term.factors[0] if term.factors else constant for term in terms]
        times, sizes = points[:, 0], tuple([STATES[one.profile] for one in factors])
        variances = ops.stack([term.variance for term in terms])
        rates = ops.stack([math.sqrt(2 * STATES[t.profile] - 1) * ops.reshape(t.inverse_scale, ()) for t in factors])
        scale = positive_scale(ops.sum(variances) + noise)

        def with_gaps(x: Array) -> Array:
            return x if missing is None else ops.where(missing, ops.inf, x)

        if ladder and not ops.surely(_is_safe(noise, scale)):
            constants = [ops.stop_gradient(x) for x in (times, with_gaps(noise), scale, variances, rates)]
            noise = noise + ops.stop_gradient(matern_jitter_rung(*constants, sizes=sizes)) * scale
        return cls(times, residual, with_gaps(noise), variances, rates, sizes)

    def log_likelihood(self) -> Array:
        return matern_log_likelihood(*self[:-1], sizes=self.sizes)

    def predicted(self, points: Array) -> list[Array]:
        """The function's mean and variance at other points, which join the series as missing observations."""
        count, new = ops.shape(self.times)[0], points[:, 0]
        noise = ops.concat([ops.broadcast_to(self.noise, (count,)), ops.full(ops.shape(new), ops.inf)])
        joined = ops.concat([self.times, new]), ops.concat([self.residual, ops.zeros_like(new)]), noise
        return [x[count:] for x in matern_smoothed(*joined, self.variances, self.rates, sizes=self.sizes)]
