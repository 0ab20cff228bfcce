"""The log likelihood under a sum of radial kernels, from the points themselves.

With no matrix among its arguments, a plugin can build, factorise and invert the covariance in one piece of memory.
`terms` are each kernel's variance, inverse scale and shape in turn, and `ladder` says whether jitter may be added.
"""

from collections.abc import Sequence

from probabstract import ops
from probabstract.gp.distances import UNROLLED_FEATURES, pairwise_squared_distances
from probabstract.gp.inputs import about_their_mean
from probabstract.gp.jitter import with_jitter
from probabstract.gp.likelihood import factorized, slopes, stored_slopes
from probabstract.gp.profiles import PROFILES, radial_correlation
from probabstract.ops import Array


def in_threes(terms: Sequence[Array]) -> list[Sequence[Array]]:
    return [terms[start : start + 3] for start in range(0, len(terms), 3)]


def covariance_parts(
    points: Array, noise: Array, terms: Sequence[Array], profiles: Sequence[str], ladder: bool
) -> tuple[Array, Array, list[tuple[Array, Array]]]:
    """The latent covariance, what is added to its diagonal, and each term's squared distances and correlations."""
    points, _ = about_their_mean(points, points)
    latent, tables = 0.0, []
    for (variance, inverse_scale, shape), profile in zip(in_threes(terms), profiles, strict=True):
        scaled = points * inverse_scale
        squared = pairwise_squared_distances(scaled, scaled)
        tables.append((squared, radial_correlation(squared, shape, profile=profile)))
        latent = latent + variance * tables[-1][1]
    return latent, with_jitter(latent, noise, sum(terms[::3]), None if ladder else 0.0), tables


def share_of_jitter(diagonal: Array, noise: Array, terms: Sequence[Array]) -> Array:
    """The rung that was taken. Since jitter is a share of the variance, it adds to the slopes."""
    return (diagonal - noise) / (sum(terms[::3]) + noise)


@ops.routine()
def radial_log_likelihood(
    points: Array, residual: Array, noise: Array, *terms: Array, profiles: tuple[str, ...], ladder: bool
) -> Array:
    """For points (n, d), and a residual and noise (n,)."""
    return factorized(*covariance_parts(points, noise, terms, profiles, ladder)[:2], residual)[0]


@ops.routine(fused=True)
def radial_likelihood_and_slopes(
    points: Array, residual: Array, noise: Array, *terms: Array, profiles: tuple[str, ...], ladder: bool
) -> tuple[Array, ...]:
    """The log likelihood, and then its gradient in each argument."""
    latent, diagonal, tables = covariance_parts(points, noise, terms, profiles, ladder)
    value, factor, white = factorized(latent, diagonal, residual)
    in_covariance, in_residual = slopes(factor, white)
    in_diagonal, rung = ops.diagonal(in_covariance), share_of_jitter(diagonal, noise, terms)
    points, _ = about_their_mean(points, points)
    in_points, in_terms = 0.0, []
    for (variance, inverse_scale, shape), name, (squared, correlation) in zip(
        in_threes(terms), profiles, tables, strict=True
    ):
        profile = PROFILES[name]
        pulls, spreads = _moments(in_covariance * profile.slope(correlation, squared, shape), points)
        in_points = in_points + 4 * variance * inverse_scale**2 * pulls
        in_scale = 2 * variance * inverse_scale * spreads
        in_shape = profile.slope_in_shape(correlation, squared, shape) if profile.slope_in_shape else None
        in_terms += [
            ops.sum(in_covariance * correlation) + ops.vecdot(rung, in_diagonal),
            in_scale if inverse_scale.ndim else ops.sum(in_scale),
            ops.zeros(()) if in_shape is None else variance * ops.sum(in_covariance * in_shape),
        ]
    return value, in_points, in_residual, (1 + rung) * in_diagonal, *in_terms


def _moments(weights: Array, points: Array) -> tuple[Array, Array]:
    """Σⱼ wᵢⱼ(xᵢ − xⱼ) for each point, and Σᵢⱼ wᵢⱼ(xᵢ − xⱼ)², for symmetric weights."""
    if ops.shape(points)[-1] > UNROLLED_FEATURES or ops.finfo(points).bits == 64:
        pulls = ops.sum(weights, -1)[:, None] * points - ops.matmul(weights, points)
    else:  # the product cancels, by more than float32 can spare
        columns = [points[:, feature] for feature in range(ops.shape(points)[-1])]
        pulls = ops.stack([ops.vecdot(weights, x[:, None] - x) for x in columns], -1)
    return pulls, 2 * ops.sum(points * pulls, 0)


radial_log_likelihood.gradient(radial_likelihood_and_slopes, stored_slopes)
