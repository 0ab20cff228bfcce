"""The log likelihood under sums and products of radial kernels, from the points themselves.

With no matrix among its arguments, a plugin can build, factorise and invert the covariance in one piece of memory.
The residual and the noise are (n,), the terms are `packed`, and `ladder` says whether jitter may be added.
"""

import math
from collections.abc import Sequence

from probabstract import ops
from probabstract.gp.distances import UNROLLED_FEATURES, pairwise_squared_distances
from probabstract.gp.inputs import about_their_mean
from probabstract.gp.jitter import with_jitter
from probabstract.gp.likelihood import factorized, slopes, stored_slopes
from probabstract.gp.profiles import PROFILES, radial_correlation
from probabstract.gp.terms import Factor, Profiles, Term, packed, unpacked
from probabstract.ops import Array

Table = Sequence[Array]
"""A factor's correlations, and then what its slopes come from."""


def _table(factor: Factor) -> Table:
    scaled = about_their_mean(factor.points, factor.points)[0] * factor.inverse_scale
    squared = pairwise_squared_distances(scaled, scaled)
    return radial_correlation(squared, factor.shape, profile=factor.profile), squared


def times_correlations(x: Array, tables: Sequence[Table], without: int | None = None) -> Array:
    return math.prod([table[0] for position, table in enumerate(tables) if position != without], start=x)


def total_variance(terms: Sequence[Term]) -> Array:
    return sum([term.variance for term in terms[1:]], terms[0].variance)


def covariance_parts(noise: Array, terms: Sequence[Term], ladder: bool) -> tuple[Array, Array, list[list[Table]]]:
    """The latent covariance, what is added to its diagonal, and the tables of each term."""
    tables = [[_table(factor) for factor in term.factors] for term in terms]
    latent = sum([times_correlations(term.variance, own) for term, own in zip(terms, tables, strict=True)])
    return latent, with_jitter(latent, noise, total_variance(terms), None if ladder else 0.0), tables


def share_of_jitter(diagonal: Array, noise: Array, terms: Sequence[Term]) -> Array:
    """The rung that was taken. Since jitter is a share of the variance, it adds to the slopes."""
    return (diagonal - noise) / (total_variance(terms) + noise)


@ops.routine()
def radial_log_likelihood(residual: Array, noise: Array, *terms: Array, profiles: Profiles, ladder: bool) -> Array:
    return factorized(*covariance_parts(noise, unpacked(terms, profiles), ladder)[:2], residual)[0]


@ops.routine(fused=True)
def radial_likelihood_and_slopes(
    residual: Array, noise: Array, *arrays: Array, profiles: Profiles, ladder: bool
) -> tuple[Array, ...]:
    """The log likelihood, and then its gradient in each argument."""
    terms = unpacked(arrays, profiles)
    latent, diagonal, tables = covariance_parts(noise, terms, ladder)
    value, factor, white = factorized(latent, diagonal, residual)
    in_covariance, in_residual = slopes(factor, white)
    in_diagonal, rung = ops.diagonal(in_covariance), share_of_jitter(diagonal, noise, terms)
    in_terms = [
        Term(
            ops.sum(times_correlations(in_covariance, own)) + ops.vecdot(rung, in_diagonal),
            [
                _in_factor(one, own[position], term.variance * times_correlations(in_covariance, own, position))
                for position, one in enumerate(term.factors)
            ],
        )
        for term, own in zip(terms, tables, strict=True)
    ]
    return value, in_residual, (1 + rung) * in_diagonal, *packed(in_terms)


def _in_factor(factor: Factor, table: Table, in_correlation: Array) -> Factor:
    profile, at = PROFILES[factor.profile], (*table, factor.shape)
    points, weights = about_their_mean(factor.points, factor.points)[0], in_correlation * profile.slope(*at)
    if ops.shape(points)[-1] > UNROLLED_FEATURES or ops.finfo(points).bits == 64:
        pulls = ops.sum(weights, -1)[:, None] * points - ops.matmul(weights, points)
    else:  # the product cancels, by more than float32 can spare
        columns = [points[:, feature] for feature in range(ops.shape(points)[-1])]
        pulls = ops.stack([ops.vecdot(weights, x[:, None] - x) for x in columns], -1)
    in_shape = ops.sum(in_correlation * profile.slope_in_shape(*at)) if profile.slope_in_shape else ops.zeros(())
    in_scaled = 4 * factor.inverse_scale * pulls
    in_scale = ops.sum(points * in_scaled, 0 if factor.inverse_scale.ndim else None)
    return Factor(factor.profile, factor.inverse_scale * in_scaled, in_scale, in_shape)


radial_log_likelihood.gradient(radial_likelihood_and_slopes, stored_slopes)
