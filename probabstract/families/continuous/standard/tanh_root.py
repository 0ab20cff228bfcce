"""The equation that gives the modes of the logit-normal and Johnson's distributions."""

from probabstract import ops
from probabstract.families.numerical.searches import repeat_until
from probabstract.ops import Array


def _slope(y: Array, gain: Array) -> Array:
    return 1 - 2 * gain * ops.sigmoid(y) * ops.sigmoid(-y)


@ops.routine(fused=True)
def tanh_root(offset: Array, gain: Array) -> Array:
    """The y = offset + gain·tanh(y/2) with the sign of the offset, and the lowest if that is 0."""
    size = ops.abs(offset)

    def newton(state: tuple[Array, Array]) -> tuple[Array, Array]:
        y, is_done = state
        step = (size + gain * ops.tanh(y / 2) - y) / _slope(y, gain)
        # From its start the sequence is monotonic, until rounding takes over.
        is_done = is_done | ~(ops.where(gain >= 0, -step, step) > ops.finfo(y).eps * y)
        return ops.where(is_done, y, y + step), is_done

    start = ops.where((gain >= 0) & ((size > 0) | (gain > 2)), size + gain, 0)
    y, _ = repeat_until(lambda state: state[1], newton, (start, ops.isnan(start)), 200)
    return ops.where(offset > 0, y, -y)


tanh_root.derivatives(lambda y, _, gain: 1 / _slope(y, gain), lambda y, _, gain: ops.tanh(y / 2) / _slope(y, gain))
