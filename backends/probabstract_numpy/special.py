"""SciPy's special functions, where they are accurate. All run in float64, since some of its float32 ones are not."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise, starmap
from pkgutil import resolve_name
from typing import Any

import numpy as np

from probabstract.ops.routines import ROUTINES
from probabstract.runtime.arrays import dtype_of
from probabstract_numpy import threads
from probabstract_numpy.fusing import replayed
from probabstract_numpy.host_loops import portably
from probabstract_numpy.long_arrays import LONG, SHORT_FORMS

LARGEST_SHAPE = 1e3
"""At much larger shapes SciPy loses digits in the tails."""
SMALLEST_MASS = 1e-280


@cache
def _function(name: str) -> np.ufunc:
    return resolve_name(f"scipy.special:{name}")  # at first use, since it takes longer to import than all of ours


def _scipy(name: str, *arrays: np.ndarray) -> np.ndarray:
    return _function(name)(*arrays, dtype=float)


def _slow(name: str, *arrays: np.ndarray) -> np.ndarray:
    """For a function that takes a tenth of a microsecond or more for each element, so that threads soon repay."""
    both = np.broadcast(*arrays)
    count = min(threads.available(), both.size // LONG) if both.size >= 2 * LONG else 1
    if count == 1 or threads.is_shared_already():
        return _scipy(name, *arrays)
    result, columns = np.empty(both.size), [np.broadcast_to(x, both.shape).reshape(-1) for x in arrays]
    ends = [both.size * piece // (4 * count) for piece in range(4 * count + 1)]

    @np.errstate(all="ignore")
    def fill(part: slice) -> None:
        _function(name)(*[x[part] for x in columns], out=result[part], dtype=float)

    threads.in_parallel(fill, starmap(slice, pairwise(ends)), count)
    return result.reshape(both.shape)


def _renamed(name: str) -> Callable[..., np.ndarray]:
    return lambda x: _scipy(name, x).astype(x.dtype, copy=False)


def _unless_long(name: str, theirs: str) -> Callable[..., np.ndarray]:
    """SciPy takes one element at a time. On a long array, the core's formula is quicker for all its passes."""
    short = _renamed(theirs)

    def function(x: np.ndarray) -> np.ndarray:
        return short(x) if x.size < LONG else replayed(ROUTINES[name].portable, dtype_of(x))(x)

    SHORT_FORMS[function] = lambda _: (_function(theirs), np.dtype(float))
    return function


def _mended(values: np.ndarray, is_right: np.ndarray, name: str, arrays: tuple[np.ndarray, ...], **options: Any) -> Any:
    """`values`, with the core's own where they are not right."""
    if is_right.all():
        return values.astype(arrays[0].dtype, copy=False)
    result = np.array(values, arrays[0].dtype)
    rest = [np.broadcast_to(x, result.shape)[~is_right] for x in arrays]
    result[~is_right] = portably(name, result.dtype.name, rest, options)
    return result


def gamma_mass(a: np.ndarray, x: np.ndarray, *, upper: bool, log: bool) -> np.ndarray:
    own, other = ("gammaincc", "gammainc") if upper else ("gammainc", "gammaincc")
    values = np.asarray(_slow(own, a, x))
    is_right = (values > SMALLEST_MASS) & (a > 0) & (a <= LARGEST_SHAPE)
    if log:
        is_large = values > 0.99
        values = np.asarray(np.log(values))
        values[is_large] = np.log1p(-_scipy(other, *[one[is_large] for one in np.broadcast_arrays(a, x)]))
    return _mended(values, is_right, "gamma_mass", (a, x), upper=upper, log=log)


def gamma_root(a: np.ndarray, p: np.ndarray, *, upper: bool, log: bool) -> np.ndarray:
    root = _slow("gammainccinv" if upper else "gammaincinv", a, p)
    is_right = (root > SMALLEST_MASS) & (a <= LARGEST_SHAPE)
    return _mended(np.log(root) if log else root, is_right, "gamma_root", (a, p), upper=upper, log=log)


def beta_mass(a: np.ndarray, b: np.ndarray, x: np.ndarray, y: np.ndarray, *, log: bool) -> np.ndarray:
    # SciPy takes only one of x and y. It is given the near tail's, which must be the smaller or not far from ½.
    is_lower = x * np.maximum(b, 1) <= y * np.maximum(a, 1)
    point, rest = np.where(is_lower, x, y), np.where(is_lower, y, x)
    exact = np.where(point < rest, point, 1 - rest.astype(float))
    near = _slow("betainc", np.where(is_lower, a, b), np.where(is_lower, b, a), exact)
    values = np.where(is_lower, np.log(near), np.log1p(-near)) if log else np.where(is_lower, near, 1 - near)
    is_right = (near > SMALLEST_MASS) & (near < 0.99) & (rest > 1e-3) & (np.maximum(a, b) <= LARGEST_SHAPE)
    return _mended(values, is_right, "beta_mass", (a, b, x, y), log=log)


def logit_betaincinv(a: np.ndarray, b: np.ndarray, p: np.ndarray) -> np.ndarray:
    a, b, p = np.broadcast_arrays(a, b, p)
    is_ordinary = (np.minimum(a, b) >= 0.25) & (np.maximum(a, b) <= LARGEST_SHAPE) & (p > 1e-20) & (p < 1)
    x = _slow("betaincinv", a, b, np.where(is_ordinary, p, np.nan))
    y, is_high = np.asarray(1 - x), x > 0.999
    y[is_high] = _scipy("betainccinv", b[is_high], a[is_high], p[is_high])
    logit = np.log(x / y)
    return _mended(logit, np.isfinite(logit), "logit_betaincinv", (a, b, p))


def log_bessel_kve(v: np.ndarray, x: np.ndarray) -> np.ndarray:
    values = np.log(_slow("kve", v, x))
    return _mended(values, np.isfinite(values) & (np.abs(v) <= LARGEST_SHAPE), "log_bessel_kve", (v, x))


_SAME_NAME = ("digamma", "erf", "erfc", "erfcx", "erfinv", "ndtr", "log_ndtr", "ndtri", "i0e", "i1e")
SPECIAL: dict[str, Callable[..., np.ndarray]] = {
    "ndtri_exp": _renamed("ndtri_exp"),
    **{name: _unless_long(name, name) for name in _SAME_NAME},
    "lgamma": _unless_long("lgamma", "gammaln"),
    "gamma_mass": gamma_mass,
    "gamma_root": gamma_root,
    "beta_mass": beta_mass,
    "logit_betaincinv": logit_betaincinv,
    "log_bessel_kve": log_bessel_kve,
}
