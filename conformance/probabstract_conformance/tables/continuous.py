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
]
