"""The radial log likelihood in one matrix, of which LAPACK touches one triangle.

Correlations are made a band of rows at a time, so that they stay in cache, and made again for the gradient.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.spatial.distance import cdist

from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.gp.jitter import is_noisy_enough
from probabstract.gp.profiles import PROFILES
from probabstract.gp.radial_likelihood import covariance_parts, in_threes, share_of_jitter
from probabstract.runtime.placement import host
from probabstract_numpy.linalg import lapack

BAND = 2**15
"""Entries in a band."""


def pairwise_squared_distances(rows: np.ndarray, columns: np.ndarray) -> Any:
    if rows.ndim > 2 or columns.ndim > 2:
        return NotImplemented
    return cdist(rows, columns, "sqeuclidean").astype(rows.dtype, copy=False)


def _bands(count: int) -> Iterator[tuple[int, int]]:
    start = 0
    while start < count:
        stop = min(count, start + max(BAND // (start + 128), 16))
        yield start, stop
        start = stop


class _Term:
    def __init__(self, points: np.ndarray, numbers: Sequence[np.ndarray], profile: str) -> None:
        self.variance, self.inverse_scale, self.shape = [np.asarray(x, float) for x in numbers]
        self.profile, self.scaled = PROFILES[profile], points * self.inverse_scale
        self.kept: tuple[np.ndarray, np.ndarray] | None = None

    def band(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and correlations, from some rows to every point up to the last of them."""
        if self.kept is not None:
            return self.kept
        squared = cdist(self.scaled[start:stop], self.scaled[:stop], "sqeuclidean")
        tables = squared, self.profile.value(squared, self.shape)
        self.kept = tables if stop - start == len(self.scaled) else None
        return tables


class _Likelihood:
    def __init__(
        self, points: np.ndarray, residual: np.ndarray, noise: np.ndarray, *terms: np.ndarray, **options: Any
    ) -> None:
        self.dtype, count = points.dtype, len(points)
        self.points = points - points.mean(0, dtype=float)
        self.terms = [_Term(self.points, *each) for each in zip(in_threes(terms), options["profiles"], strict=True)]
        diagonal, self.rung = noise, np.zeros(count)
        narrow = host(self.dtype.name)
        if options["ladder"] and not narrow.run(is_noisy_enough, noise, sum(terms[::3]) + noise):
            diagonal = narrow.run(covariance_parts, points, noise, terms, options["profiles"], True)[1]
            self.rung = share_of_jitter(diagonal, noise, terms)
        matrix = np.empty((count, count), self.dtype)
        for start, stop in _bands(count):
            band = matrix[start:stop, :stop]
            np.multiply(self.terms[0].variance, self.terms[0].band(start, stop)[1], band)
            for term in self.terms[1:]:
                band += term.variance * term.band(start, stop)[1]
        matrix.flat[:: count + 1] += diagonal
        # To LAPACK, our row-major lower triangle is the upper triangle of the transpose.
        self.upper, failed = lapack("potrf", matrix)(matrix.T, lower=False, overwrite_a=True, clean=False)
        self.white = lapack("trtrs", matrix)(self.upper, residual, lower=False, trans=True)[0]
        terms_of_sum = 0.5 * self.white**2 + np.log(self.upper.diagonal()) + LOG_SQRT_2PI
        self.value = np.asarray(np.nan if failed else -terms_of_sum.sum(dtype=float), self.dtype)

    def slopes(self) -> list[np.ndarray]:
        alpha = lapack("trtrs", self.upper)(self.upper, self.white, lower=False)[0].astype(float)
        inverse = lapack("potri", self.upper)(self.upper, lower=False, overwrite_c=True)[0].T
        in_diagonal = (alpha**2 - inverse.diagonal()) / 2
        count, width = self.points.shape
        padded = np.column_stack([self.points, np.ones(count)])
        totals, products = np.zeros((len(self.terms), 2)), np.zeros((len(self.terms), count, width + 1))
        for start, stop in _bands(count):
            weights = alpha[start:stop, None] * alpha[:stop]  # twice the slope, since each pair is met once
            weights -= inverse[start:stop, :stop]
            weights[:, start:] *= np.tri(stop - start, k=-1, dtype=bool)
            for term, total, product in zip(self.terms, totals, products, strict=True):
                squared, correlation = term.band(start, stop)
                total[0] += np.einsum("ij,ij", weights, correlation)
                if term.profile.slope_in_shape:
                    total[1] += np.einsum(
                        "ij,ij", weights, term.profile.slope_in_shape(correlation, squared, term.shape)
                    )
                pulls = (term.profile.slope(correlation, squared, term.shape) * weights).T
                # NumPy's own BLAS is a second library, whose idle threads would spin against LAPACK's.
                product[start:stop] += dgemm(1.0, padded[:stop].T, pulls).T
                product[:stop] += dgemm(1.0, pulls, padded[start:stop].T, trans_b=True)
        in_points, in_terms = np.zeros((count, width)), []
        for term, total, product in zip(self.terms, totals, products, strict=True):
            pulls = 2 * term.variance * (product[:, -1:] * self.points - product[:, :-1])
            in_points += term.inverse_scale**2 * pulls
            in_scale = term.inverse_scale * (self.points * pulls).sum(0 if term.inverse_scale.ndim else None)
            in_terms += [total[0] + ((1 + self.rung) * in_diagonal).sum(), in_scale, term.variance * total[1]]
        return [in_points, -alpha, (1 + self.rung) * in_diagonal, *in_terms]


def radial_log_likelihood(*arguments: np.ndarray, **options: Any) -> np.ndarray:
    return host().run(lambda: _Likelihood(*arguments, **options).value)


def radial_likelihood_and_slopes(*arguments: np.ndarray, **options: Any) -> tuple[np.ndarray, ...]:
    def both() -> tuple[np.ndarray, ...]:
        likelihood = _Likelihood(*arguments, **options)
        spoilt = 0 * likelihood.value
        return likelihood.value, *[np.asarray(x + spoilt, likelihood.dtype) for x in likelihood.slopes()]

    return host().run(both)
