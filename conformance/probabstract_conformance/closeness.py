"""When two results count as the same."""

import numpy as np

from probabstract_conformance.rows import Tolerance

TRUTH = {"float64": 1e-9, "float32": 1e-4}
"""Relative error against an outside reference."""
AGREEMENT = {"float64": 1e-10, "float32": 2e-5}
"""Relative difference from the default backend."""
DIFFERENCES = {"float64": 1e-6, "float32": 1e-4}
"""Relative error of a derivative against differences of the reference, which are themselves good to about 1e-8."""


def errors(found: np.ndarray, expected: np.ndarray, dtype: str, floor: float | np.ndarray) -> np.ndarray:
    """Relative errors. Infinities and NaN must match, and nothing is asked below the dtype's normal range."""
    limits = np.finfo(dtype)
    with np.errstate(all="ignore"):
        found, expected = found.astype(float), expected.astype(float)
        expected = np.where(np.abs(expected) > limits.max, expected * np.inf, expected)
        gap = np.abs(found - expected)
        same = (found == expected) | (np.isnan(found) & np.isnan(expected)) | (gap <= limits.smallest_normal)
        return np.where(same, 0, np.nan_to_num(gap / (np.abs(expected) + floor), nan=np.inf, posinf=np.inf))


def assert_close(
    what: str, found: np.ndarray, expected: np.ndarray, dtype: str, limits: dict[str, float], tolerance: Tolerance
) -> float:
    """Raise unless the arrays are close, and return the worst error as a share of what is allowed."""
    if found.shape != expected.shape:
        raise AssertionError(f"{what} has the shape {found.shape}, not {expected.shape}")
    relative, allowed = errors(found, expected, dtype, tolerance.floor), limits[dtype] * tolerance.scale
    if expected.dtype.kind != "f":
        relative = np.where(found == expected, 0, np.inf)
    worst = float(relative.max(initial=0))
    if worst > allowed:
        index = tuple(int(i) for i in np.unravel_index(relative.argmax(), relative.shape))
        raise AssertionError(
            f"{what} is {found[index]} at {index}, not {expected[index]}: "
            f"the relative error is {worst:.1e} and the limit {allowed:.0e}"
        )
    return worst / allowed
