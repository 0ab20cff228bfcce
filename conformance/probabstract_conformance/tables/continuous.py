"""Families of real scalars."""

from scipy import stats

from probabstract import distributions
from probabstract_conformance.builders import family

ROWS = [
    *family(
        distributions.Normal,
        {"loc": [0.0, -1.5, 4.0], "scale": [1.0, 0.3, 2.5]},
        lambda loc, scale: stats.norm(loc, scale),
        at=[-3.0, -1.2, 0.4, 2.0],
        mode=lambda loc, scale: loc,
        quick=True,
    ),
    *family(
        distributions.Laplace,
        {"loc": [0.0, -1.5, 4.0], "scale": [1.0, 0.3, 2.5]},
        lambda loc, scale: stats.laplace(loc, scale),
        at=[-3.0, -1.2, 0.4, 2.0],
        mode=lambda loc, scale: loc,
    ),
    *family(
        distributions.Exponential,
        {"rate": [1.0, 0.3, 2.5]},
        lambda rate: stats.expon(0, 1 / rate),
        at=[-1.0, 0.01, 0.4, 2.0],
        mode=lambda rate: 0 * rate,
    ),
    *family(
        distributions.Uniform,
        {"low": [0.0, -1.5, 0.25], "high": [1.0, 0.3, 2.5]},
        lambda low, high: stats.uniform(low, high - low),
        at=[-3.0, -1.2, 0.4, 2.0],
    ),
]
