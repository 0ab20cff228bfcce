"""How well each state explains each step."""

import math
from typing import Any

from probabstract import ops
from probabstract.families.continuous.normal import Normal
from probabstract.families.discrete import Bernoulli, Categorical, Poisson
from probabstract.families.discrete.odds import Odds
from probabstract.families.distribution import Distribution
from probabstract.hmm.semirings import safe_log
from probabstract.ops import Array
from probabstract.parameters import Parameterized, placed
from probabstract.random import Key


def is_table(emission: Distribution) -> bool:
    return type(emission) in (Bernoulli, Categorical) and emission.parameters["probs"] is not None


def suits_logs(emission: Any) -> bool:
    """Not if it is a table of probabilities that may hold a zero, whose slope would be lost in logarithms."""
    return not is_table(emission) or ops.surely(_table(emission) > ops.finfo(emission.probs).eps ** 2)


def _table(emission: Any) -> Array:
    probs = emission.probs_parameter()
    return ops.stack([1 - probs, probs], -1) if type(emission) is Bernoulli else probs


@placed(constants=["varies", "as_logs"])
def weights(emission: Distribution, x: Array, missing: Array, varies: bool, as_logs: bool = True) -> Array:
    """The likelihood of each step under each state, (..., K, T), and 1 at missing steps. Only a table may be plain."""
    rank = len(emission._value_shape())
    # With time last, every array operation runs along a long axis, however few the states are.
    time_last = not varies and is_built_in(emission)
    if not varies:
        emission = with_unit_axis(emission, 0) if time_last else _before_states(emission)
    axis = -2 if time_last else -1
    x, missing = ops.expand_dims(x, axis - rank), None if missing is None else ops.expand_dims(missing, axis)
    if is_table(emission):
        scores = _looked_up(emission, x, missing, as_logs)
    elif missing is None:
        scores = _log_prob(emission, ops.astype(x, float))
    else:
        x = ops.astype(x, float)
        x = ops.where(ops.expand_dims(missing, tuple(range(-rank, 0))), emission.support.inner_point(x), x)
        scores = ops.where(missing, 0.0, _log_prob(emission, x))
    return scores if time_last else ops.matrix_transpose(scores)


def for_chain(
    emission: Distribution, x: Array, missing: Array, varies: bool, count: int, as_logs: bool
) -> list[tuple[Array, int]]:
    """The `emission` and `normal` that the functions in `chain` take, each with its number of event axes."""
    if type(emission) is not Normal or varies:
        return [(weights(emission, x, missing, varies, as_logs), 2)]
    if missing is None:
        observed = x[..., None, :]
    else:
        observed = ops.stack(ops.broadcast_arrays(ops.where(missing, 0.0, x), ops.astype(~missing, float)), -2)
    normal = emission._nan_if_invalid(emission.loc), emission.scale
    each = [one if ops.shape(one)[-1:] == (count,) else one + ops.zeros(count) for one in normal]
    return [(observed, 2), (each[0], 1), (each[1], 1)]


def _log_prob(emission: Distribution, x: Array) -> Array:
    is_plain = isinstance(emission, (Odds, Poisson)) and emission.parameters.get("logits") is None
    if not (is_plain and emission._is_built_in() and emission.support.is_discrete):
        return emission.log_prob(x)
    # A rate or chance of zero has an infinite slope at other counts, which a weight of zero would turn into NaN.
    is_certain = emission.variance() == 0
    if ops.surely(~is_certain):
        return emission.log_prob(x)
    count = ops.stop_gradient(emission.mean())
    return ops.where(is_certain & ops.not_equal(x, count), -ops.inf, emission.log_prob(ops.where(is_certain, count, x)))


def _looked_up(emission: Any, x: Array, missing: Array, as_logs: bool) -> Array:
    """Three more columns stand for a value outside the support, for NaN, and for a missing step."""
    table, support, seen = _table(emission), emission.support, ops.peek(x)
    count, zero = ops.shape(table)[-1], 0 * ops.stop_gradient(table[..., :1])  # NaN for parameters that are invalid
    table = ops.concat([table, zero, zero + ops.nan, ops.ones_like(zero)], -1)
    if seen is None or not support.holds(seen):
        x = ops.astype(x, float)
        x = ops.where(support.contains(x), x, count + ops.astype(ops.isnan(x), float))
    columns = ops.astype(x, int) if missing is None else ops.where(missing, count + 2, ops.astype(x, int))
    return ops.pick_last(safe_log(table) if as_logs else table, columns)


def _before_states(emission: Distribution) -> Distribution:
    """The same distribution, with room for time before the axis of states."""
    return with_unit_axis(emission, 1) if len(emission.batch_shape) > 1 else emission


def parts(owner: Parameterized) -> list[Parameterized]:
    values = [owner.__dict__[name] for name, field in owner._fields().items() if field.kind == "part"]
    return [one for value in values if value is not None for one in (value if isinstance(value, tuple) else (value,))]


def is_built_in(owner: Parameterized) -> bool:
    return owner._is_fusable() and all(is_built_in(one) for one in parts(owner))


def with_unit_axis(owner: Any, inner: int) -> Any:
    """The same object with a batch axis of length one before its last `inner` batch axes."""
    values = {}
    for name, field in owner._fields().items():
        value = owner.__dict__[name]
        if value is None or field.kind == "option" or not field.batched:
            continue
        if field.kind == "parameter":
            after = inner + field.rank(owner)
            values[name] = ops.expand_dims(value, -after - 1) if ops.ndim(value) > after else value
        else:
            ranked = zip(value if isinstance(value, tuple) else (value,), owner._part_ranks(name), strict=True)
            widened = tuple([with_unit_axis(one, inner + rank) for one, rank in ranked])
            values[name] = widened if isinstance(value, tuple) else widened[0]
    return owner._replaced(values)


def up_to(emission: Distribution, steps: Any, varies: bool) -> Distribution:
    """The emission for the first steps alone."""
    is_longer = varies and isinstance(steps, int) and steps != emission.batch_shape[-2]
    return emission[..., :steps, :] if is_longer else emission


def over_time(emission: Distribution, varies: bool) -> Distribution:
    """The emission with a batch that ends in (T or 1, K), or that is (K,) alone."""
    return emission if varies else _before_states(emission)


def draw(emission: Distribution, key: Key, states: Array, varies: bool) -> Array:
    """An observation from each of `states`, which is (..., T)."""
    emission, safe = over_time(emission, varies), ops.maximum(states, 0)
    batch, rank = emission.batch_shape, len(emission.event_shape)
    if is_built_in(emission) and not rank:
        chosen = emission._members(batch, ops.pick_last(ops.reshape(ops.arange(math.prod(batch)), batch), safe), 0)
        return chosen._draw(key, ops.shape(states))
    # One draw from every state is cheaper than a copy of a matrix for every step, and asks nothing of a user's class.
    draws = emission._draw(key, (*ops.shape(states), batch[-1]))
    index = ops.expand_dims(safe, tuple(range(-rank - 1, 0)))
    return ops.squeeze(ops.take_along_axis(draws, index, -rank - 1), -rank - 1)
