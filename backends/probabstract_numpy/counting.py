"""Walking up a distribution function as a Numba loop, which stops for each element where its count is."""

import numpy as np
from numba import vectorize

from probabstract.random.discrete import SMALL_MEAN
from probabstract.random.elements import MOST_ATTEMPTS
from probabstract_numpy.caching import ON_DISK


@vectorize([f"{real}({', '.join([real] * 6)}, b1)" for real in ("f4", "f8")], cache=ON_DISK)
def _walk_up(u: float, mass: float, top: float, fall: float, one: float, negligible: float, needed: bool) -> float:
    k, count, total = one - one, 0, mass
    while needed and total < u and (mass > negligible or k < SMALL_MEAN) and k < MOST_ATTEMPTS:
        mass *= (top - fall * k) / (k + one)
        k, total, count = k + one, total + mass, count + (mass > 0)
    return count


def walk_up(u: np.ndarray, mass: np.ndarray, top: np.ndarray, fall: np.ndarray, needed: np.ndarray) -> np.ndarray:
    return _walk_up(u, mass, top, fall, u.dtype.type(1), np.finfo(u.dtype).eps / 64, needed)
