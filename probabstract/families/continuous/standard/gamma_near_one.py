"""The moments of T^(−c) for a standard exponential T, which are values of Γ, in forms that are smooth at c = 0."""

from functools import cache

import numpy as np

from probabstract import ops, special
from probabstract.ops import Array
from probabstract.special.series import by_precision, polynomial

EULER = np.euler_gamma
NEAR = 0.2


@cache
def zeta(k: int, first: float = 1) -> float:
    """Σ (first + j)⁻ᵏ over j ≥ 0, by the Euler–Maclaurin formula."""
    n = first + 99
    rest = n / (k - 1) + 1 / 2 + k / (12 * n) - k * (k + 1) * (k + 2) / (720 * n**3)
    return rest * n**-k + sum((first + j) ** -k for j in range(98, -1, -1))


_MEAN_SERIES = [EULER] + [zeta(k) / k for k in range(2, 44)]
_SPREAD_SERIES = [(2**k - 2) * term for k, term in enumerate(_MEAN_SERIES[1:], 2)]


def log_mean_over_c(c: Array) -> Array:
    """lgamma(1 − c) / c."""
    series = _MEAN_SERIES[: by_precision(c, 12, 24)]
    return ops.branch(ops.abs(c) < NEAR, lambda c: polynomial(series, c), lambda c: special.lgamma(1 - c) / c, c)


def log_spread_over_c2(c: Array) -> Array:
    """[lgamma(1 − 2c) − 2 lgamma(1 − c)] / c². The numerator is log(1 + variance/mean²)."""
    series = _SPREAD_SERIES[: by_precision(c, 20, 42)]
    return ops.branch(
        ops.abs(c) < NEAR,
        lambda c: polynomial(series, c),
        lambda c: (special.lgamma(1 - 2 * c) - 2 * special.lgamma(1 - c)) / (c * c),
        c,
    )
