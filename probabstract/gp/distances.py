"""The one distance that kernels share. It subtracts before it squares, so close points keep their digits."""

from probabstract import ops
from probabstract.gp.inputs import about_their_mean
from probabstract.ops import Array
from probabstract.runtime.arrays import is_tracked

FEW_FEATURES = 2
"""Up to here, differentiating the differences themselves is as cheap as anything."""
UNROLLED_FEATURES = 16


def squared_distance(x1: Array, x2: Array) -> Array:
    """|x1 − x2|² over the last axis. A column of points against a row of them never builds all their differences."""
    first, second = ops.shape(x1), ops.shape(x2)
    is_table = min(len(first), len(second)) >= 3 and ops.same_shape((first[-2], second[-3]), (1, 1))
    if not is_table or not ops.same_shape(first[-1:], second[-1:]) or not first[-1]:
        return ops.sum(ops.square(x1 - x2), -1)
    rows, columns = x1[..., 0, :], x2[..., 0, :, :]
    if not (is_tracked(rows) or is_tracked(columns)):
        return pairwise_squared_distances(rows, columns)
    if first[-1] <= FEW_FEATURES:
        return _summed_squares(rows, columns)
    # |a|² − 2a·b + |b|² is one cheap product to differentiate, but it cancels. So it supplies the derivatives alone.
    a, b = about_their_mean(rows, columns)
    left = ops.concat([a, ops.vecdot(a, a)[..., None], ops.ones_like(a[..., :1])], -1)
    right = ops.concat([-2 * b, ops.ones_like(b[..., :1]), ops.vecdot(b, b)[..., None]], -1)
    expanded = ops.matmul(left, ops.matrix_transpose(right))
    exact = pairwise_squared_distances(ops.stop_gradient(rows), ops.stop_gradient(columns))
    return expanded - ops.stop_gradient(expanded) + exact


@ops.routine(fused=True)
def pairwise_squared_distances(rows: Array, columns: Array) -> Array:
    """From (..., n, d) and (..., m, d) to (..., n, m)."""
    if ops.shape(rows)[-1] <= UNROLLED_FEATURES:
        return _summed_squares(rows, columns)
    features = ops.moveaxis(rows, -1, 0), ops.moveaxis(columns, -1, 0)
    start = ops.zeros_like(_squares(rows[..., 0], columns[..., 0]))
    return ops.scan(lambda total, pair: (total + _squares(*pair), None), start, features)[0]


def _summed_squares(rows: Array, columns: Array) -> Array:
    total = _squares(rows[..., 0], columns[..., 0])
    for feature in range(1, ops.shape(rows)[-1]):
        total = total + _squares(rows[..., feature], columns[..., feature])
    return total


def _squares(a: Array, b: Array) -> Array:
    return ops.square(a[..., :, None] - b[..., None, :])
