"""Inference on a Markov chain whose states are weighed at each step, as functions of arrays.

Each takes `initial` (..., K), `transition` (..., 1 or T − 1, K, K), whose rows sum to one, and `emission` (..., K, T),
with equally many batch axes. `logs` says which of the three are given as logarithms. `parallel` forces or forbids the
form that is parallel in time.

If `normal` is given, it is the loc and scale (..., K) of Gaussian emissions, which a fast path then need not hold for
all steps at once. `emission` has the observations in a single row, and may have a second that is 0 where one is missing
and else 1.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from probabstract import ops
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.hmm.schedule import is_parallel
from probabstract.hmm.semirings import BEST, LOGS, SCALED, Semiring, safe_log
from probabstract.hmm.sweeps import block_length, in_blocks, in_widest_floats, is_fixed, one_for_each_step, sweep, walk
from probabstract.ops import Array

Logs = tuple[bool, bool, bool]
TIES = {"float32": 4e-6, "float64": 1e-10}
"""Paths whose log probabilities are this close are tied, so that rounding does not choose between them."""


def steepest(dtype: str) -> float:
    """The log of the largest slope reported. At a probability of zero the true one can pass the largest float."""
    return 0.9 * math.log(ops.finfo(dtype).max)


class _Trellis(NamedTuple):
    """The logarithms of a chain's weights, laid out for `sweeps`."""

    initial: Array
    transitions: Array
    emissions: Array
    parallel: bool | None

    @classmethod
    def of(cls, arrays: Sequence[Array], normal: Sequence[Array], logs: Logs, parallel: bool | None) -> "_Trellis":
        initial, transition, emission = arrays
        given = (initial, transition, ops.matrix_transpose(_normal_scores(emission, *normal) if normal else emission))
        arrays = [x if is_log else safe_log(x) for x, is_log in zip(given, logs, strict=True)]
        return cls(_batch_last(arrays[0], 1), _batch_last(arrays[1], 3), _batch_last(arrays[2], 2), parallel)

    def weights(self) -> tuple[Array, Array]:
        """The emissions, the first times the initial distribution, less each step's largest; and that largest."""
        steps, _, *batch = ops.shape(self.emissions)
        batch = [*ops.broadcast_shapes(tuple(batch), ops.shape(self.initial)[1:], ops.shape(self.transitions)[3:])]
        weights = self.emissions + self.at_first_step(self.initial)
        peaks = ops.stop_gradient(ops.max(weights, 1))
        shifted = weights - ops.where(peaks == -ops.inf, 0, peaks)[:, None, ...]
        return ops.broadcast_to(shifted, (steps, ops.shape(weights)[1], *batch)), peaks

    def evidence(self, log_totals: Array, weights: Array, peaks: Array) -> Array:
        """Each step's log likelihood. A missing step's is zero, and its rounding would add up over a long gap."""
        is_rounding = ops.all(weights == 0, 1) & (self.times()[:, 0, ...] > 0) & (log_totals > -ops.inf)
        return log_totals - ops.stop_gradient(ops.where(is_rounding, log_totals, 0)) + peaks

    def at_first_step(self, x: Array) -> Array:
        return ops.where(self.times() == 0, x, 0)

    def times(self) -> Array:
        return ops.reshape(
            ops.arange(ops.shape(self.emissions)[0], dtype=float), (-1, *[1] * (self.emissions.ndim - 1))
        )

    def sweep(self, ring: Semiring, weights: Array, *, backward: bool = False) -> tuple[Array, Array]:
        steps, count, *batch = ops.shape(weights)
        matrices = _reversed(self.transitions) if backward else self.transitions
        matrices = ring.from_log(one_for_each_step(matrices))
        # Logarithms summed over a whole block need the digits of float64.
        parallel = is_parallel(self.parallel, steps, math.prod(batch) * count**3)
        parallel = parallel and (ring is SCALED or ops.finfo(weights).bits == 64)
        start = ops.full((count, *batch), ring.one)
        if not backward:
            return sweep(ring, start, matrices, weights, rescale=True, parallel=parallel)
        messages, totals = sweep(ring, start, matrices, ops.flip(weights, 0), rescale=False, parallel=parallel)
        return ops.flip(messages, 0), totals


def _standardised(observed: Array, loc: Array, scale: Array) -> tuple[Array, Array]:
    """Each observation under each state, and whether it was seen."""
    is_seen = observed[..., 1:, :] > 0 if ops.shape(observed)[-2] == 2 else True
    return (observed[..., :1, :] - loc[..., None]) / scale[..., None], is_seen


def _normal_scores(observed: Array, loc: Array, scale: Array) -> Array:
    z, is_seen = _standardised(observed, loc, scale)
    return ops.where(is_seen, -0.5 * z * z - (ops.log(scale)[..., None] + LOG_SQRT_2PI), 0.0)


def _normal_slopes(marginals: Array, observed: Array, loc: Array, scale: Array) -> list[Array]:
    z, is_seen = _standardised(observed, loc, scale)
    shares = ops.where(is_seen, marginals, 0.0) / scale[..., None]
    z = ops.where(ops.isinf(z), 0.0, z)
    in_observed = ops.where(
        ops.arange(ops.shape(observed)[-2])[:, None] == 0, -ops.sum(shares * z, -2)[..., None, :], 0.0
    )
    return [in_observed, ops.sum(shares * z, -1), ops.sum(shares * z * z - shares, -1)]


def _batch_last(x: Array, event_ndims: int) -> Array:
    return ops.permute_dims(x, [*range(x.ndim - event_ndims, x.ndim), *range(x.ndim - event_ndims)])


def _batch_first(x: Array, event_ndims: int) -> Array:
    return ops.permute_dims(x, [*range(event_ndims, x.ndim), *range(event_ndims)])


def _reversed(transitions: Array) -> Array:
    return ops.moveaxis(ops.flip(transitions, 0), 1, 2)


def _exactly(formula: Callable[[Semiring, _Trellis], Sequence[Array]], trellis: _Trellis) -> Sequence[Array]:
    """`formula` on plain numbers, rescaled at each step, where that cannot change the answer, and else on logarithms.

    If every transition has a probability of at least δ, so has every prediction and every step's total. What underflows
    is then at most tiny / δ² of anything that it is added to, which is below rounding for δ = √(tiny / ε).
    """
    limits = ops.finfo(trellis.emissions)
    is_dense = ops.all(trellis.transitions > math.log(limits.smallest_normal / limits.eps) / 2)
    return ops.cond(
        is_dense,
        lambda: list(formula(SCALED, trellis)),
        lambda: in_widest_floats(lambda *arrays: formula(LOGS, _Trellis(*arrays, trellis.parallel)), *trellis[:3]),  # type: ignore[call-arg]
    )


@ops.routine(fused=True)
def hmm_forward(
    initial: Array, transition: Array, emission: Array, *normal: Array, logs: Logs, parallel: bool | None
) -> Array:
    """The log of the total weight of all paths."""

    def formula(ring: Semiring, trellis: _Trellis) -> list[Array]:
        weights, peaks = trellis.weights()
        totals = trellis.sweep(ring, ring.from_log(weights))[1]
        return [ops.sum(trellis.evidence(ring.to_log(totals), weights, peaks), 0)]

    return _exactly(formula, _Trellis.of((initial, transition, emission), normal, logs, parallel))[0]


@ops.routine(fused=True)
def hmm_filter(
    initial: Array, transition: Array, emission: Array, *normal: Array, logs: Logs, parallel: bool | None
) -> Array:
    """log P(state at t | steps up to t), of shape (..., T, K). It is all -inf once the sequence is impossible."""

    def formula(ring: Semiring, trellis: _Trellis) -> list[Array]:
        weights, _ = trellis.weights()
        predictions, totals = trellis.sweep(ring, ring.from_log(weights))
        return [LOGS.over(ring.to_log(predictions) + weights, ring.to_log(totals)[:, None])]

    return _batch_first(_exactly(formula, _Trellis.of((initial, transition, emission), normal, logs, parallel))[0], 2)


@ops.routine(fused=True)
def hmm_smooth(
    initial: Array,
    transition: Array,
    emission: Array,
    lengths: Array,
    *normal: Array,
    logs: Logs,
    parallel: bool | None,
    slopes: Logs,
) -> tuple[Array, ...]:
    """The log likelihood, and how often each entry of the three arguments is expected to be used.

    Where `slopes` says so the count is divided by its entry, zero or not, which gives the derivative in that entry.
    For Gaussian emissions those are the derivatives in the observations, and then in loc and scale. Steps after the
    first `lengths` must be missing, and moves to them are not counted. An impossible sequence counts nothing.
    """
    limit = steepest(ops.dtype_of(emission))

    def formula(ring: Semiring, trellis: _Trellis) -> list[Array]:
        log_weights, peaks = trellis.weights()
        weights = ring.from_log(log_weights)
        predictions, totals = trellis.sweep(ring, weights)
        weights = ring.over(weights, totals[:, None, ...])
        filtered = ring.times(predictions, weights)
        future = trellis.sweep(ring, weights, backward=True)[0]
        future = ring.over(future, ring.total(ring.times(filtered, future), 1)[:, None, ...])  # rounding makes it drift
        evidence = trellis.evidence(ring.to_log(totals), log_weights, peaks)
        log_likelihood, marginals = ops.sum(evidence, 0), ring.to_plain(ring.times(filtered, future))

        def slope(log_others: Array, evidence: Array) -> Array:
            return ops.where(
                log_likelihood == -ops.inf, 0, ops.exp(ops.minimum(LOGS.over(log_others, evidence), limit))
            )

        first = marginals[0, ...]
        if slopes[0]:
            first = slope(trellis.emissions[0, ...] + ring.to_log(future[0, ...]), evidence[0, ...])
        ahead = ops.where(ops.less(trellis.times(), lengths), ring.times(weights, future), ring.zero)
        moves = _moves(ring, filtered[:-1, ...], ahead[1:, ...], trellis.transitions, limit if slopes[1] else None)
        if slopes[2] and not normal:
            others = ring.to_log(predictions) + ring.to_log(future) + trellis.at_first_step(trellis.initial)
            marginals = slope(others, evidence[:, None])
        return [log_likelihood, first, ops.where(log_likelihood == -ops.inf, 0, moves), marginals]

    total, first, moves, marginals = _exactly(
        formula, _Trellis.of((initial, transition, emission), normal, logs, parallel)
    )
    marginals = ops.matrix_transpose(_batch_first(marginals, 2))
    of_emission = _normal_slopes(marginals, emission, *normal) if slopes[2] and normal else [marginals]
    return total, _batch_first(first, 1), _batch_first(moves, 3), *of_emission


@ops.routine(fused=True)
def hmm_marginals(initial: Array, transition: Array, emission: Array, *normal: Array, **options: Any) -> Array:
    """P(state at t | all steps), of shape (..., T, K). It is NaN for an impossible sequence."""
    arrays = initial, transition, emission, whole_lengths(emission), *normal
    total, _, _, marginals = hmm_smooth.portable(*arrays, **options, slopes=(False, False, False))
    return ops.where((total > -ops.inf)[..., None, None], ops.matrix_transpose(marginals), ops.nan)


def _moves(ring: Semiring, before: Array, after: Array, transitions: Array, limit: float | None) -> Array:
    """Σₜ before[t, i] transitions[i, j] after[t, j], without the transitions if there is a `limit` for slopes."""

    def pairs(before: Array, after: Array) -> Array:
        others = ring.times(before[:, :, None, ...], after[:, None, ...])
        if limit is None:
            return ring.to_plain(ring.times(others, ring.from_log(transitions)))
        return others if ring is SCALED else ops.exp(ops.minimum(others, limit))

    steps, count, *batch = ops.shape(before)
    if not is_fixed(transitions):
        return pairs(before, after)
    if ring is SCALED:
        sums = _batch_last(ops.matmul(ops.matrix_transpose(_batch_first(before, 2)), _batch_first(after, 2)), 2)[
            None, ...
        ]
        return sums * ops.exp(transitions) if limit is None else sums
    # A block at a time, so that no array has a matrix for every step.
    length = block_length(steps) if isinstance(steps, int) and steps else 1
    blocks = [
        ops.moveaxis(in_blocks(x, length, ring.zero), -1, 0) if length > 1 else x[:, None] for x in (before, after)
    ]
    sums = ops.zeros((1, count, count, *batch))
    sums = ops.scan(lambda sums, block: (sums + ops.sum(pairs(*block), 0), None), sums, blocks)[0]
    return sums if limit is None else ops.minimum(sums, math.exp(limit))


@ops.routine()
def hmm_log_likelihood(initial: Array, transition: Array, emission: Array, *normal: Array, **options: Any) -> Array:
    """`hmm_forward`, with a gradient that costs one backward pass."""
    return hmm_forward(initial, transition, emission, *normal, **options)


def _with_slopes(*arrays: Array, logs: Logs, parallel: bool | None) -> Any:
    slopes, lengths = (not logs[0], not logs[1], not logs[2] or len(arrays) > 3), whole_lengths(arrays[2])
    return hmm_smooth(*arrays[:3], lengths, *arrays[3:], logs=logs, parallel=parallel, slopes=slopes)


def whole_lengths(emission: Array) -> Array:
    return ops.full((1,) * (emission.ndim - 2), ops.inf)


hmm_log_likelihood.gradient(
    _with_slopes,
    lambda wanted, outputs, *_, **__: [x if needed else None for x, needed in zip(outputs[1:], wanted, strict=True)],
)


@ops.routine(fused=True)
def hmm_viterbi(
    initial: Array,
    transition: Array,
    emission: Array,
    lengths: Array,
    *normal: Array,
    logs: Logs,
    parallel: bool | None,
) -> Array:
    """The likeliest path, (..., T), with -1 after `lengths` steps and all along an impossible sequence.

    Of tied paths it is the one with the lowest last state, then the lowest state before that, and so on.
    """
    tie = TIES[ops.dtype_of(emission)]

    def first_best(scores: Array, _: Array) -> Array:
        return ops.argmax(scores >= ops.max(scores, 0) - tie, 0)

    def path(initial: Array, transition: Array, emission: Array, *normal: Array) -> list[Array]:
        trellis = _Trellis.of((initial, transition, emission), normal, logs, parallel)
        weights, _ = trellis.weights()
        predictions, best = trellis.sweep(BEST, weights)
        is_live = ops.less(trellis.times(), lengths)
        is_possible = ops.all((best > -ops.inf) | ~is_live[:, 0], 0)
        scores = ops.flip(ops.where(is_live & is_possible, predictions + weights, ops.nan), 0)
        return [ops.flip(_walk(first_best, _reversed(trellis.transitions), scores, best, parallel), 0)]

    arrays = [ops.stop_gradient(x) for x in (initial, transition, emission, *normal)]
    return _batch_first(in_widest_floats(path, *arrays)[0], 1)


@ops.routine(fused=True)
def hmm_draw(log_transition: Array, log_weights: Array, uniforms: Array, *, parallel: bool | None) -> Array:
    """A path, (..., T), on which each state is drawn given the one before alone, in proportion to move times weight.

    `log_weights` is (..., T, K) and `uniforms` is (..., T). A step whose weights are NaN gets -1.
    """

    def by_share(scores: Array, u: Array) -> Array:
        edges = ops.where(scores > -ops.inf, ops.cumulative_sum(ops.exp(scores - ops.max(scores, 0)), 0), 0)
        return ops.argmax(edges >= u * ops.max(edges, 0), 0)

    transitions, weights = _batch_last(log_transition, 3), _batch_last(log_weights, 2)
    return _batch_first(_walk(by_share, transitions, weights, _batch_last(uniforms, 1), parallel), 1)


def _walk(choose: Callable[..., Array], transitions: Array, weights: Array, noise: Array, asked: bool | None) -> Array:
    steps, *batch = ops.shape(noise)
    parallel = is_parallel(asked, steps, 8 * math.prod(batch) * ops.shape(weights)[1] ** 2)
    matrices = one_for_each_step(transitions, first=True)
    return walk(choose, matrices, weights, noise, parallel=parallel)
