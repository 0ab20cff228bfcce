"""How much to add to the diagonal of a covariance that is singular to working precision.

A rung is a share of each point's prior variance. It works if every Cholesky pivot stays positive with `THRESHOLD` taken
off again. The threshold is above rounding error and the first rung far above that, so backends choose alike.
"""

from collections.abc import Callable
from typing import Any

from probabstract import ops
from probabstract.ops import Array

LADDER = {64: (0.0, 1e-10, 1e-8, 1e-6, 1e-4), 32: (0.0, 1e-4, 1e-3, 1e-2)}
THRESHOLD = {64: 1e-12, 32: 1e-5}


def plus_diagonal(matrix: Array, diagonal: Array) -> Array:
    return ops.where(ops.eye(ops.shape(matrix)[-1], dtype="bool"), diagonal[..., None], 0.0) + matrix


def safe_share(limits: Any, count: Array) -> Array:
    """The share of each variance from which noise outweighs any rounding error, so that no jitter need be tried."""
    return 2 * THRESHOLD[limits.bits] + 2 * limits.eps * count


def is_noisy_enough(noise: Array, scale: Array) -> Array:
    return ops.all(noise >= safe_share(ops.finfo(scale), ops.astype(ops.shape(scale)[-1], float)) * scale, -1)


def with_jitter(latent: Array, noise: Array, prior_variance: Array, jitter: Array = None) -> Array:
    """What to add to the diagonal of `latent`: the noise, and `jitter` or else the first rung that works."""
    if jitter is not None:
        return noise + jitter
    scale = prior_variance + noise
    if ops.surely(is_noisy_enough(noise, scale) & ops.all(scale > 0, -1)):
        return noise
    scale = positive_scale(scale)
    rung = jitter_rung(*[ops.stop_gradient(x) for x in (latent, noise, scale)])
    return noise + ops.stop_gradient(rung)[..., None] * scale


def positive_scale(variances: Array) -> Array:
    """A point with no variance at all borrows the largest."""
    largest = ops.max(variances, -1)[..., None]
    return ops.where(variances > 0, variances, ops.where(largest > 0, largest, 1.0))


def first_rung(works: Callable[[Array], Array], is_safe: Array) -> Array:
    """For each member of a batch the first rung that works, or NaN if none does. A safe member is not tried."""
    bits = ops.finfo(0.0).bits
    ladder = LADDER[bits]

    def try_next(state: tuple[Array, Array]) -> tuple[Array, Array]:
        step, chosen = state
        rung = ops.take(ops.asarray(list(ladder)), step, 0)
        return step + 1, ops.where(ops.isnan(chosen) & works(rung - THRESHOLD[bits]), rung, chosen)

    def is_unsettled(state: tuple[Array, Array]) -> Array:
        return (state[0] < len(ladder)) & ops.any(ops.isnan(state[1]))

    return ops.while_loop(is_unsettled, try_next, (ops.asarray(0), ops.where(is_safe, 0.0, ops.nan)))[1]


@ops.routine(fused=True)
def jitter_rung(latent: Array, noise: Array, scale: Array) -> Array:
    def works(share: Array) -> Array:
        return ops.all(ops.diagonal(ops.cholesky_or_nan(plus_diagonal(latent, noise + share * scale))) > 0, -1)

    return first_rung(works, is_noisy_enough(noise, scale) & ops.full(ops.shape(latent)[:-2], True))
