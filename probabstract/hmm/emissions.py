"""How well each state explains each step."""

import math
from typing import Any

from probabstract import ops
from probabstract.families.continuous.normal import Normal
from probabstract.families.discrete import Bernoulli, Categorical, Poisson
from probabstract.families.discrete.odds import Odds
from probabstract.families.distribution import Distribution
from probabstract.ops import Array
from probabstract.parameters import Parameterized, placed
from probabstract.random import Key


def are_logs(emission: Distribution) -> bool:
    """Whether `weights` gives logarithms. A table of probabilities stays one, to keep the slopes at its zeros."""
    return type(emission) not in (Bernoulli, Categorical) or emission.parameters["probs"] is None


@placed(constants=["varies"])
def weights(emission: Distribution, x: Array, missing: Array, varies: bool) -> Array:
    """The likelihood of each step under each state, (..., K, T), and 1 at missing steps; as logs if `are_logs`."""
    rank = len(emission._value_shape())
    # With time last, every array operation runs along a long axis, however few the states are.
    time_last = not varies and is_built_in(emission)
    if not varies:
        emission = with_unit_axis(emission, 0) if time_last else _before_states(emission)
    axis = -2 if time_last else -1
    x = ops.expand_dims(ops.astype(x, float), axis - rank)
    if missing is not None:
        missing = ops.expand_dims(missing, axis)
        x = ops.where(ops.expand_dims(missing, tuple(range(-rank, 0))), emission.support.inner_point(x), x)
    scores = _log_prob(emission, x) if are_logs(emission) else _looked_up(emission, x)
    if missing is not None:
        scores = ops.where(missing, 0.0 if are_logs(emission) else 1.0, scores)
    return scores if time_last else ops.matrix_transpose(scores)


def for_chain(emission: Distribution, x: Array, missing: Array, varies: bool, count: int) -> list[tuple[Array, int]]:
    """The `emission` and `normal` that the functions in `chain` take, each with its number of event axes."""
    if type(emission) is not Normal or varies:
        return [(weights(emission, x, missing, varies), 2)]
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


def _looked_up(emission: Any, x: Array) -> Array:
    table, support, seen = emission.probs_parameter(), emission.support, ops.peek(x)
    if type(emission) is Bernoulli:
        table = ops.stack([1 - table, table], -1)
    if seen is not None and support.holds(seen):
        return ops.pick_last(table, ops.astype(x, int))
    inside = support.contains(x)
    found = ops.pick_last(table, ops.astype(ops.where(inside, x, 0), int))
    return found * ops.where(inside, 1.0, ops.where(ops.isnan(x), ops.nan, 0.0))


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
