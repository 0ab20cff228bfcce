"""The radial log likelihood in one matrix, of which LAPACK touches one triangle.

Correlations are made a band of rows at a time, so that they stay in cache. For the gradient, those of the first bands
are kept and the rest are made again.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg.blas import dgemm, get_blas_funcs
from scipy.spatial.distance import cdist

from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.gp.jitter import safe_share
from probabstract.gp.profiles import PROFILES
from probabstract.gp.radial_likelihood import (
    covariance_parts,
    share_of_jitter,
    times_correlations,
    total_variance,
)
from probabstract.gp.terms import Factor, Profiles, Term, packed, unpacked
from probabstract.plugin import Array
from probabstract.runtime.placement import host
from probabstract_numpy.fusing import replayed
from probabstract_numpy.linalg import lapack

BAND = 2**15
"""Entries in a band."""
KEPT = 2**21
"""Correlations that are kept for the gradient, between all factors."""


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


@lru_cache(maxsize=64)
def _below_diagonal(size: int) -> np.ndarray:
    return np.tri(size, k=-1)


def _with_slopes(squared: Array, shape: Array, *, profile: str) -> list[Array]:
    """The correlations, and then their slopes in the squared distances and in any shape."""
    value, *slopes = PROFILES[profile]
    correlations = value(squared, shape)
    return [correlations, *[slope(correlations, squared, shape) for slope in slopes if slope]]


class _Factor:
    """One in float64, with the sums over bands that its slopes come from."""

    def __init__(self, given: Factor, kept_rows: int) -> None:
        self.given, self.shape = given, given.shape.astype(float)
        count, width = given.points.shape
        self.padded, self.products = np.ones((count, width + 1), order="F"), np.zeros((count, width + 1), order="F")
        self.centred = self.padded[:, :-1]
        self.centred[...] = given.points
        self.centred -= self.centred.sum(0) / count
        self.scaled, self.in_shape = np.multiply(self.centred, given.inverse_scale, order="C"), 0.0
        self.kept_rows = kept_rows
        self.kept: dict[int, list[np.ndarray]] = {}

    def correlations(self, start: int, stop: int) -> np.ndarray:
        """From some rows to every point up to the last of them."""
        if start >= self.kept_rows:
            return self._band(start, stop, PROFILES[self.given.profile].value)
        self.kept[start] = self.with_slopes(start, stop)
        return self.kept[start][0]

    def with_slopes(self, start: int, stop: int) -> list[np.ndarray]:
        return self.kept.pop(start, None) or self._band(start, stop, _with_slopes, ("profile", self.given.profile))

    def _band(self, start: int, stop: int, formula: Callable[..., Any], *options: tuple[str, str]) -> Any:
        squared = cdist(self.scaled[start:stop], self.scaled[:stop], "sqeuclidean")
        return replayed(formula, "float64", options)(squared, self.shape)

    def add(self, start: int, stop: int, in_correlation: np.ndarray, slope: np.ndarray, in_shape: Any = None) -> None:
        if in_shape is not None:
            self.in_shape += np.einsum("ij,ij", in_correlation, in_shape)
        weights = (slope * in_correlation).T
        # NumPy's own BLAS is a second library, whose idle threads would spin against LAPACK's.
        self.products[start:stop] += dgemm(1.0, weights, self.padded[:stop], trans_a=True)
        self.products[:stop] += dgemm(1.0, weights, self.padded[start:stop])

    def slopes(self, variance: float) -> Factor:
        scale, pulls = self.given.inverse_scale, self.products[:, -1:] * self.centred - self.products[:, :-1]
        in_scaled = 2 * variance * scale * pulls
        in_scale = (self.centred * in_scaled).sum(0 if scale.ndim else None)
        return Factor(self.given.profile, scale * in_scaled, in_scale, variance * self.in_shape)


class _Likelihood:
    def __init__(
        self,
        residual: np.ndarray,
        noise: np.ndarray,
        *arrays: np.ndarray,
        profiles: Profiles,
        ladder: bool,
        kept: int = 0,
    ) -> None:
        self.dtype, count, terms = residual.dtype, len(residual), unpacked(arrays, profiles)
        kept_rows = math.isqrt(2 * kept // sum(map(len, profiles)))
        self.terms = [(np.float64(term.variance), [_Factor(one, kept_rows) for one in term.factors]) for term in terms]
        diagonal, self.rung = noise, 0.0
        if ladder and not (noise >= safe_share(np.finfo(self.dtype), count) * (total_variance(terms) + noise)).all():
            diagonal = host(self.dtype.name).run(covariance_parts, noise, terms, True)[1]
            self.rung = share_of_jitter(diagonal, noise, terms)
        matrix = np.empty((count, count), self.dtype)
        for start, stop in _bands(count):
            each = [math.prod([one.correlations(start, stop) for one in own], start=x) for x, own in self.terms]
            matrix[start:stop, :stop] = sum(each[1:], each[0])
        matrix.reshape(-1)[:: count + 1] += diagonal
        # To LAPACK, our row-major lower triangle is the upper triangle of the transpose.
        self.upper, failed = lapack("potrf", matrix)(matrix.T, lower=False, overwrite_a=True, clean=False)
        self.solve = get_blas_funcs("trsv", dtype=self.dtype)
        self.white = self.solve(self.upper, residual, trans=True)
        total = (0.5 * self.white**2 + np.log(self.upper.diagonal())).sum(dtype=float) + count * LOG_SQRT_2PI
        self.value = np.asarray(np.nan if failed else -total, self.dtype)

    def slopes(self) -> list[np.ndarray]:
        alpha = self.solve(self.upper, self.white).astype(float, copy=False)
        inverse = lapack("potri", self.upper)(self.upper, lower=False, overwrite_c=True)[0].T
        in_diagonal = (1 + self.rung) / 2 * (alpha**2 - inverse.diagonal())
        in_variances = [in_diagonal.sum()] * len(self.terms)
        for start, stop in _bands(len(alpha)):
            weights = alpha[start:stop, None] * alpha[:stop]  # twice the slope, since each pair is met once
            weights -= inverse[start:stop, :stop]
            weights[:, start:] *= _below_diagonal(stop - start)
            for index, (_, factors) in enumerate(self.terms):
                tables = [factor.with_slopes(start, stop) for factor in factors]
                in_variances[index] += times_correlations(weights, tables).sum()
                for position, factor in enumerate(factors):
                    factor.add(start, stop, times_correlations(weights, tables, position), *tables[position][1:])
        in_terms = [
            Term(in_variance, [factor.slopes(variance) for factor in factors])
            for in_variance, (variance, factors) in zip(in_variances, self.terms, strict=True)
        ]
        return [-alpha, in_diagonal, *packed(in_terms)]


@np.errstate(all="ignore")
def radial_log_likelihood(*arguments: np.ndarray, **options: Any) -> np.ndarray:
    return _Likelihood(*arguments, **options).value


@np.errstate(all="ignore")
def radial_likelihood_and_slopes(*arguments: np.ndarray, **options: Any) -> tuple[np.ndarray, ...]:
    likelihood = _Likelihood(*arguments, **options, kept=KEPT)
    slopes = [x * np.nan for x in likelihood.slopes()] if math.isnan(likelihood.value) else likelihood.slopes()
    return likelihood.value, *[np.asarray(x, likelihood.dtype, order="C") for x in slopes]
