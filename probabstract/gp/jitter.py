"""How much to add to the diagonal of a covariance that is singular to working precision.

A rung is a share of each point's prior variance. It works if every Cholesky pivot stays positive with `THRESHOLD` taken
off again. The threshold is above rounding error and the first rung far above that, so backends choose alike.
"""

from probabstract import ops
from probabstract.ops import Array

LADDER = {64: (0.0, 1e-10, 1e-8, 1e-6, 1e-4), 32: (0.0, 1e-4, 1e-3, 1e-2)}
THRESHOLD = {64: 1e-12, 32: 1e-5}


def plus_diagonal(matrix: Array, diagonal: Array) -> Array:
    return ops.where(ops.eye(ops.shape(matrix)[-1], dtype="bool"), diagonal[..., None], 0.0) + matrix


def is_noisy_enough(noise: Array, scale: Array) -> Array:
    """Whether the noise alone outweighs any rounding error, so that there is no need to try a factorisation."""
    limits = ops.finfo(scale)
    count = ops.astype(ops.shape(scale)[-1], float)
    return ops.all(noise >= (2 * THRESHOLD[limits.bits] + 2 * limits.eps * count) * scale, -1)


def with_jitter(latent: Array, noise: Array, prior_variance: Array, jitter: Array = None) -> Array:
    """What to add to the diagonal of `latent`: the noise, and `jitter` or else the first rung that works."""
    if jitter is not None:
        return noise + jitter
    scale = prior_variance + noise
    if ops.surely(is_noisy_enough(noise, scale) & ops.all(scale > 0, -1)):
        return noise
    largest = ops.max(scale, -1)[..., None]
    scale = ops.where(scale > 0, scale, ops.where(largest > 0, largest, 1.0))
    rung = jitter_rung(*[ops.stop_gradient(x) for x in (latent, noise, scale)])
    return noise + ops.stop_gradient(rung)[..., None] * scale


@ops.routine(fused=True)
def jitter_rung(latent: Array, noise: Array, scale: Array) -> Array:
    """For each matrix the first rung that works, or NaN if none does."""
    bits = ops.finfo(scale).bits
    ladder = LADDER[bits]

    def try_next(state: tuple[Array, Array]) -> tuple[Array, Array]:
        step, chosen = state
        rung = ops.take(ops.asarray(list(ladder)), step, 0)
        factor = ops.cholesky_or_nan(plus_diagonal(latent, noise + (rung - THRESHOLD[bits]) * scale))
        return step + 1, ops.where(ops.isnan(chosen) & ops.all(ops.diagonal(factor) > 0, -1), rung, chosen)

    start = ops.where(is_noisy_enough(noise, scale), ops.zeros(ops.shape(latent)[:-2]), ops.nan)
    return ops.while_loop(
        lambda state: (state[0] < len(ladder)) & ops.any(ops.isnan(state[1])), try_next, (ops.asarray(0), start)
    )[1]
