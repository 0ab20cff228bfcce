"""How a continuous draw from a mixture moves as the weights do.

Each entry in turn keeps its level in its distribution given the entries before it: the distributional transform of
Graves (2016). That takes components for which those distributions are known.
"""

import math
from collections.abc import Callable
from functools import partial

from probabstract import ops
from probabstract.families.combinators.blockwise import Blockwise
from probabstract.families.combinators.independent import Independent
from probabstract.families.combinators.mixing import Mixing
from probabstract.families.combinators.sample import Sample
from probabstract.families.combinators.supports import split_blocks
from probabstract.families.combinators.wrapper import Wrapper
from probabstract.families.continuous import Normal
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.normal import Gaussian, MultivariateNormalDiag
from probabstract.families.multivariate.roots import Triangular
from probabstract.families.numerical.pieces import has_mass
from probabstract.families.numerical.searches import ends, slopes_on_demand
from probabstract.ops import Array
from probabstract.runtime import trees

Measure = Callable[[Distribution, Array], Array]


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
    if isinstance(one, Gaussian):
        root = Triangular(one._factor())
        return measure(Normal(0.0, ops.diagonal(root.lower)), ops.diagonal(root.lower) * root.solve(x - one._mean()))
    return measure(one, x)[..., None]


def _coupling(one: Distribution) -> Array:
    """Row i says how the expected value of each entry moves with the innovation in entry i."""
    if _factorises(one):
        return ops.eye(math.prod(one.event_shape))
    factor = one._factor()  # type: ignore[attr-defined]
    return ops.matrix_transpose(factor) / ops.diagonal(factor)[..., None]


def _score(one: Distribution, x: Array) -> Array:
    return _finite(ops.grad(lambda x: ops.sum(one.log_prob(x)))(x))


def _bound(side: int, one: Distribution, x: Array) -> Array:
    return ends(one)[side] + ops.zeros_like(x)


def _finite(x: Array) -> Array:
    return ops.where(ops.isfinite(x), x, 0)


def _can_flow(low: Array, high: Array) -> Array:
    """Whether mass can pass between components without a jump, given the bounds of each (component, entry)."""
    agree = ops.all((low == low[..., :1, :]) & (high == high[..., :1, :]), -2)
    starts, stops = ops.sort(low[..., -1], -1), ops.sort(high[..., -1], -1)
    return ops.all(agree[..., :-1], -1) & ops.all(starts[..., 1:] <= stops[..., :-1], -1)


@slopes_on_demand
def shift_by_weights(mixture: Mixing, x: Array) -> Array:
    """The slope of a draw in each weight, along a new last axis. It is NaN where no slope would be unbiased."""
    weights, parts, size = mixture._weights(), mixture._components(), math.prod(mixture.event_shape)
    count = ops.shape(weights)[-1]
    if not all(isinstance(one, Gaussian) or _factorises(one) for one in parts):
        return ops.full((*ops.shape(x), count), math.nan)

    def each(measure: Measure) -> Array:
        return mixture._each(lambda one, x: _entrywise(measure, one, x), 1, x)

    # These have an axis of components and then one of entries. Times a weight, `odds` is a chance given those before.
    log_densities, shares = each(lambda one, x: one.log_prob(x)), weights[..., None]
    log_so_far = ops.cumulative_sum(log_densities, -1, include_initial=True)
    log_totals = ops.logsumexp(mixture._log_weights()[..., None] + log_so_far, -2, keepdims=True)
    odds = ops.exp(ops.minimum(log_so_far - log_totals, ops.finfo(x).bits))
    before, density = odds[..., :-1], ops.exp(log_totals[..., 1:] - log_totals[..., :-1])
    lower, upper = each(lambda one, x: one.cdf(x)), each(lambda one, x: one.survival_function(x))
    tails = ops.where(ops.sum(shares * before * lower, -2, keepdims=True) > 0.5, upper, -lower)  # the smaller one
    pulls = _finite(before * (tails - ops.sum(shares * before * tails, -2, keepdims=True)) / density)
    if size == 1:
        slopes = ops.matrix_transpose(pulls)
    else:
        couplings = None if all(_factorises(one) for one in parts) else mixture._each(_coupling, 2)
        slopes = _in_turn(pulls, shares * each(_score), _finite(shares * odds[..., 1:]), couplings)
    low, high = [each(partial(_bound, side)) for side in (0, 1)]
    slopes = ops.where(_can_flow(low, high)[..., None, None], slopes, math.nan)
    return ops.reshape(slopes, (*ops.shape(x), count))


def _in_turn(pulls: Array, scores: Array, chances: Array, couplings: Array) -> Array:
    """The slopes of each entry, which then change the components' weights and means for the entries after it."""
    *lead, count, size = ops.shape(pulls)

    def step(state: tuple[Array, Array], given: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
        (reweighting, drifts), (pull, score, chance, coupling, entry) = state, given
        drift = 0.0 if drifts is None else ops.take(drifts, entry, -2)
        slope = ops.sum(pull * reweighting + chance * drift, -2)
        innovation = slope[..., None, :] - drift
        drifts = None if drifts is None else drifts + ops.outer(coupling, innovation)
        return (reweighting + score * innovation, drifts), slope

    columns = trees.map_leaves(lambda x: ops.moveaxis(x, -1, 0)[..., None], (pulls, scores, chances))
    rows, drifts = (
        (None, None) if couplings is None else (ops.moveaxis(couplings, -2, 0), ops.zeros((*lead, count, size, count)))
    )
    start = ops.broadcast_to(ops.eye(count), (*lead, count, count)), drifts
    return ops.moveaxis(ops.scan(step, start, (*columns, rows, ops.arange(size)))[1], 0, -2)
