"""How a continuous draw from a mixture moves as the weights do.

Each entry in turn keeps its level in its distribution given the entries before it: the distributional transform of
Graves (2016). That takes components for which those distributions are known.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from probabstract import ops
from probabstract.bijectors.images import entries
from probabstract.families.combinators.blockwise import Blockwise
from probabstract.families.combinators.independent import Independent
from probabstract.families.combinators.mixing import Mixing
from probabstract.families.combinators.sample import Sample
from probabstract.families.combinators.supports import split_blocks
from probabstract.families.combinators.wrapper import Wrapper
from probabstract.families.continuous import Normal
from probabstract.families.distribution import Distribution
from probabstract.families.gamma_beta import Beta, StudentT
from probabstract.families.multivariate import Dirichlet, MultivariateStudentT
from probabstract.families.multivariate.normal import Gaussian, MultivariateNormalDiag
from probabstract.families.multivariate.roots import Triangular
from probabstract.families.numerical.pieces import has_mass
from probabstract.families.numerical.searches import ends, slopes_on_demand, with_parts
from probabstract.ops import Array
from probabstract.parameters.constraints import Interval
from probabstract.runtime import trees

Measure = Callable[[Distribution, Array], Array]
ELLIPTICAL = (Gaussian, MultivariateStudentT)


def _factorises(one: Distribution) -> bool:
    if isinstance(one, (Independent, Sample, Wrapper)):
        return _factorises(one.distribution)
    if isinstance(one, Blockwise):
        return all(_factorises(block) for block in one.distributions)
    return isinstance(one, MultivariateNormalDiag) or not (one.event_shape or has_mass(one))


def _entrywise(measure: Measure, one: Distribution, x: Array) -> Array:
    """`measure` of each entry's distribution given the earlier ones, at that entry, along one last axis."""
    rank = len(one.event_shape)
    lead = ops.broadcast_shapes(ops.shape(x)[: x.ndim - rank], one.batch_shape)
    x, flat = ops.broadcast_to(x, (*lead, *one.event_shape)), (*lead, math.prod(one.event_shape))
    if isinstance(one, (Independent, Wrapper)):
        return ops.reshape(_entrywise(measure, one.distribution, x), flat)
    if isinstance(one, Sample):
        draws = ops.reshape(x, (*lead, math.prod(one.sample_shape), *one.distribution.event_shape))
        return ops.reshape(
            ops.moveaxis(_entrywise(measure, one.distribution, ops.moveaxis(draws, len(lead), 0)), 0, -2), flat
        )
    if isinstance(one, Blockwise):
        blocks = zip(
            one.distributions, split_blocks(x, [block.event_shape for block in one.distributions]), strict=True
        )
        return ops.concat([_entrywise(measure, block, part) for block, part in blocks], -1)
    if isinstance(one, MultivariateNormalDiag):
        return measure(Normal(one._mean(), one._stddev()), x)
    if isinstance(one, Dirichlet):  # each share but the last breaks off a part of what is left
        return measure(Beta(one.concentration[..., :-1], _left(one.concentration)[..., 1:]), (x / _left(x))[..., :-1])
    if not isinstance(one, ELLIPTICAL):
        return measure(one, x)[..., None]
    scales, z = _whitened(one, x)
    if isinstance(one, Gaussian):
        return measure(Normal(0.0, scales), scales * z)
    df = one.df[..., None] + ops.arange(flat[-1], dtype=float)
    return measure(StudentT(df, 0.0, scales * ops.sqrt(_spreads(one, z) / df)), scales * z)


def _left(shares: Array) -> Array:
    """The sum of each entry and those after it."""
    return ops.flip(ops.cumulative_sum(ops.flip(shares, -1), -1), -1)


def _factor(one: Any) -> Array:
    return one._factor() if isinstance(one, Gaussian) else ops.tril(one.scale_tril)


def _whitened(one: Any, x: Array) -> tuple[Array, Array]:
    """An entry's innovation, its gap from the value that the earlier ones predict, is the product of these."""
    factor, centre = _factor(one), one._mean() if isinstance(one, Gaussian) else one.loc
    return ops.diagonal(factor), Triangular(factor).solve(x - centre)


def _spreads(one: MultivariateStudentT, z: Array) -> Array:
    """The square of each innovation's scale is in proportion to this."""
    return one.df[..., None] + ops.cumulative_sum(z * z, -1, include_initial=True)[..., :-1]


def _coupling(one: Distribution) -> Array:
    """Row i says how the expected value of each entry moves with the innovation in entry i."""
    if _factorises(one):
        return ops.eye(math.prod(one.event_shape))
    return ops.matrix_transpose(_factor(one)) / ops.diagonal(_factor(one))[..., None]


def _widening(one: Distribution, x: Array) -> Array:
    """Three rows: each innovation, half the slope in it of the later `_spreads`, and its own spread."""
    if not isinstance(one, MultivariateStudentT):
        return ops.broadcast_to(ops.asarray([[0.0], [0.0], [1.0]]), (3, math.prod(one.event_shape)))
    scales, z = _whitened(one, x)
    return ops.stack(ops.broadcast_arrays(scales * z, z / scales, _spreads(one, z)), -2)


def _score(one: Distribution, x: Array) -> Array:
    return _finite(ops.grad(lambda x: ops.sum(one.log_prob(x)))(x))


def _bound(side: int, one: Distribution, x: Array) -> Array:
    """NaN for a mixture with a gap of its own."""
    end = ends(one)[side] + ops.zeros_like(x)
    return ops.where(_can_flow(one), end, math.nan) if isinstance(one, Mixing) else end


def _finite(x: Array) -> Array:
    return ops.where(ops.isfinite(x), x, 0)


def _each_entry(mixture: Mixing, measure: Measure, x: Array) -> Array:
    """With an axis of components and then one of entries."""
    return mixture._each(lambda one, x: _entrywise(measure, one, x), 1, x)


def _can_flow(mixture: Mixing) -> Array:
    """Whether mass can pass between components without a jump."""
    x = ops.ones(mixture.event_shape)
    low, high = [_each_entry(mixture, partial(_bound, side), x) for side in (0, 1)]
    agree = ops.all((low == low[..., :1, :]) & (high == high[..., :1, :]), -2)
    starts, stops = ops.sort(low[..., -1], -1), ops.sort(high[..., -1], -1)
    return ops.all(agree[..., :-1], -1) & ops.all(starts[..., 1:] <= stops[..., :-1], -1)


def _share_fixed_bounds(parts: Sequence[Distribution]) -> bool:
    """Whether there is no gap at any values of their parameters."""
    supports = [entries(one._support()) for one in parts]
    fixed = [(one.low, one.high) for one in supports if isinstance(one, Interval) and one.has_constant_ends]
    is_nested = any(isinstance(one, Mixing) for one in with_parts(tuple(parts)))
    return len(fixed) == len(parts) and len(set(fixed)) == 1 and not is_nested


def shift_by_weights(mixture: Mixing, x: Array) -> Array:
    """Zeros that have the slopes of the draws x in the weights. Asking for a slope that they lack is an error."""
    parts, weights, rank = mixture._components(), mixture._weights(), len(mixture.event_shape)
    is_on_simplex = all(isinstance(one, Dirichlet) for one in parts)
    if not (is_on_simplex or all(isinstance(one, ELLIPTICAL) or _factorises(one) for one in parts)):
        kinds = ", ".join([type(one).__name__ for one in parts])
        refusal = _guarded(weights, 0.0, unknown_for=kinds)
        return ops.expand_dims(0 * ops.sum(refusal, -1), tuple(range(-rank, 0)))
    if not (is_on_simplex or _share_fixed_bounds(parts)):
        weights = _guarded(*ops.broadcast_arrays(weights, ops.astype(_can_flow(mixture), float)[..., None]))
    return _slopes(mixture, x, ops.expand_dims(weights, tuple(range(-1 - rank, -1))))


@ops.routine()
def _guarded(weights: Array, can_flow: Array, *, unknown_for: str = "") -> Array:
    """The weights, which may be differentiated only where mass can flow."""
    return weights


def _one_or_refusal(_: Array, weights: Array, can_flow: Array, *, unknown_for: str = "") -> Array:
    reason = f"none is known for {unknown_for}" if unknown_for else "mass would have to jump between the supports"
    message = f"a mixture's draws have no gradient in its weights: {reason}. reparameterize=False leaves it out."
    if unknown_for:
        raise NotImplementedError(message)
    return ones_or_refusal(can_flow, message=message)


@ops.routine()
def ones_or_refusal(is_allowed: Array, *, message: str) -> Array:
    """Ones, or an error if any entry is 0. A fast path raises it from compiled code, where this can only give NaN."""
    if ops.surely(ops.any(is_allowed == 0)):
        raise NotImplementedError(message)
    return ops.where(is_allowed == 0, math.nan, is_allowed)


_guarded.derivatives(_one_or_refusal, None)


@slopes_on_demand
def _slopes(mixture: Mixing, x: Array) -> Array:
    """Of a draw in each weight, along a new last axis."""
    weights, parts, each = mixture._weights(), mixture._components(), partial(_each_entry, mixture, x=x)
    # Times a weight, `odds` is a chance given the entries before.
    log_densities, shares = each(lambda one, x: one.log_prob(x)), weights[..., None]
    log_so_far = ops.cumulative_sum(log_densities, -1, include_initial=True)
    log_totals = ops.logsumexp(mixture._log_weights()[..., None] + log_so_far, -2, keepdims=True)
    odds = ops.exp(ops.minimum(log_so_far - log_totals, ops.finfo(x).bits))
    before, density = odds[..., :-1], ops.exp(log_totals[..., 1:] - log_totals[..., :-1])
    lower, upper = each(lambda one, x: one.cdf(x)), each(lambda one, x: one.survival_function(x))
    tails = ops.where(ops.sum(shares * before * lower, -2, keepdims=True) > 0.5, upper, -lower)  # the smaller one
    pulls = _finite(before * (tails - ops.sum(shares * before * tails, -2, keepdims=True)) / density)
    if ops.shape(pulls)[-1] == 1:
        slopes = ops.matrix_transpose(pulls)
    else:
        is_coupled = any(isinstance(one, ELLIPTICAL) and not _factorises(one) for one in parts)
        couplings = mixture._each(_coupling, 2) if is_coupled else None
        is_heavy = any(isinstance(one, MultivariateStudentT) for one in parts)
        widenings = mixture._each(_widening, 2, x) if is_heavy else None
        slopes = _in_turn(pulls, each(_score), shares, _finite(shares * odds[..., 1:]), couplings, widenings)
    if isinstance(parts[0], Dirichlet):
        slopes = _of_shares(slopes, x[..., None], _left(x)[..., None])
    return ops.reshape(slopes, (*ops.shape(x), ops.shape(weights)[-1]))


def _of_shares(slopes: Array, x: Array, left: Array) -> Array:
    """From the slopes of the parts that each breaks off. What a share gains, the later ones lose in proportion."""
    gains = left[..., :-1, :] * slopes
    losses = x * ops.cumulative_sum(_finite(gains / left[..., 1:, :]), -2, include_initial=True)
    return ops.concat([gains, ops.zeros_like(gains[..., :1, :])], -2) - losses


def _in_turn(pulls: Array, scores: Array, shares: Array, chances: Array, couplings: Array, widenings: Array) -> Array:
    """The slopes of each entry, which then change the components' weights, means and scales for the later ones."""
    *lead, count, size = ops.shape(pulls)

    def step(state: tuple[Array, ...], given: tuple[Any, ...]) -> tuple[tuple[Array, ...], Array]:
        (reweighting, drifts, growth), (pull, score, chance, widening, coupling, entry) = state, given
        drift = 0.0 if drifts is None else ops.take(drifts, entry, -2)
        gap, gain, stretch = (0.0, 0.0, 0.0) if widening is None else (*widening[:2], growth / widening[2])
        slope = ops.sum(pull * reweighting + chance * (drift + gap * stretch), -2)
        innovation = slope[..., None, :] - drift
        drifts = None if drifts is None else drifts + ops.outer(coupling, innovation)
        reweighting = reweighting + shares * (score * (innovation - gap * stretch) - stretch)
        return (reweighting, drifts, None if growth is None else growth + gain * innovation), slope

    by_entry = pulls, scores, chances, None if widenings is None else tuple(ops.unstack(widenings, -2))
    columns = trees.map_leaves(lambda x: ops.moveaxis(x, -1, 0)[..., None], by_entry)
    rows, drifts = (
        (None, None) if couplings is None else (ops.moveaxis(couplings, -2, 0), ops.zeros((*lead, count, size, count)))
    )
    unit = ops.broadcast_to(ops.eye(count), (*lead, count, count))
    start = unit, drifts, None if widenings is None else 0 * unit
    return ops.moveaxis(ops.scan(step, start, (*columns, rows, ops.arange(size)))[1], 0, -2)
