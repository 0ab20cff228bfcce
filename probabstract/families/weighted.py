"""What closed-form fits to weighted data share.

A family with one has `_weighted_fit(x, weights, floor)`, which returns the member that maximises Σ weight ·
log_prob(x). `weights` is (*batch, N), and `x` is (N, *event) after any batch axes of its own. `floor` is shaped like
one point of `x` and bounds each standard deviation from below, unless it is lower already. A member without weight
stays as it is.
"""

from typing import Any

from probabstract import ops
from probabstract.ops import Array

RIDGE = 256
"""How many roundings of its diagonal keep a flat covariance positive definite."""


def _average(sums: Array, total: Array, otherwise: Array) -> Array:
    has_weight = total > ops.finfo(total).smallest_normal ** 0.5
    return ops.where(has_weight, sums / ops.where(has_weight, total, 1), otherwise)


def _dot(weights: Array, x: Array) -> Array:
    if x.ndim == 1 and ops.finfo(x).bits == 64:  # a matrix product is faster, and in float32 less accurate
        return ops.matmul(weights, x)
    return ops.sum(weights * x, -1)


def mean(x: Array, weights: Array, otherwise: Array) -> Array:
    return _average(_dot(weights, x), ops.sum(weights, -1), otherwise)


def shares(counts: Array, otherwise: Array) -> Array:
    """Counts along the last axis as probabilities."""
    return _average(counts, ops.sum(counts, -1, keepdims=True), otherwise)


def category_shares(x: Array, weights: Array, otherwise: Array) -> Array:
    count, labels = ops.shape(otherwise)[-1], ops.astype(x, int)
    # The gradient of a lookup adds the weights up by label, with no array of points by categories.
    tally = ops.grad(lambda table: ops.sum(weights * ops.pick_last(table[..., None, :], labels)))
    return shares(tally(ops.zeros((*ops.shape(weights)[:-1], count))), otherwise)


def loc_and_scale(x: Array, weights: Array, floor: Array, loc: Array, scale: Array) -> dict[str, Array]:
    seen = ops.peek(x)
    if seen is not None and seen.ndim == 1 and seen.dtype.name == "float64":
        # From moments about one origin, which needs no array of gaps for each member, if that costs few digits.
        origin, total = float(seen.mean()), ops.sum(weights, -1)
        gaps = x - origin
        shift, second = ops.matmul(weights, gaps) / total, ops.matmul(weights, gaps * gaps) / total
        variance = second - shift * shift
        if ops.surely((variance > 1e-4 * second) & (total > 1) & (variance > ops.square(floor[..., 0]))):
            return {"loc": origin + shift, "scale": ops.sqrt(variance)}
    total = ops.sum(weights, -1)
    centre = _average(_dot(weights, x), total, loc)
    spread = ops.sqrt(_average(_dot(weights, ops.square(x - centre[..., None])), total, scale * scale))
    return {"loc": centre, "scale": ops.maximum(spread, ops.minimum(floor[..., 0], scale))}


def mean_and_factor(x: Array, weights: Array, floor: Array, gaussian: Any) -> tuple[Array, Array]:
    """The mean and the Cholesky factor of the covariance."""
    total, old = ops.sum(weights, -1)[..., None], gaussian._factor()
    centre = _average(ops.matmul(weights[..., None, :], x)[..., 0, :], total, gaussian._mean())
    gaps = ops.matrix_transpose(x) - centre[..., None]
    scatter = ops.matmul(gaps * weights[..., None, :], ops.matrix_transpose(gaps))
    covariance = _average(scatter, total[..., None], gaussian._covariance())
    ridge = ops.diagonal_matrix(floor[..., 0, :] ** 2 + RIDGE * ops.finfo(x).eps * ops.diagonal(covariance))
    is_flat = ops.isnan(ops.cholesky_or_nan(covariance - ridge)[..., :1, :1])
    new = ops.cholesky_or_nan(covariance + ops.where(is_flat, ridge, 0))

    def cost(factor: Array) -> Array:
        return 2 * ops.sum(ops.log(ops.diagonal(factor)), -1) + ops.trace(ops.cholesky_solve(factor, covariance))

    # With the ridge it is no longer the best, and must not be worse than what there was.
    return centre, ops.where(is_flat & ~(cost(new) < cost(old))[..., None, None], old, new)
