"""SciPy's special functions, where they are accurate. All run in float64, since some of its float32 ones are not."""

from collections.abc import Callable
from functools import cache, partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract.runtime.arrays import dtype_of
from probabstract.special.gamma_series import draw_slope_by_series, gamma_mass_by_series
from probabstract.special.incomplete_beta import near_mass_by_fraction
from probabstract_numpy import primitives, threads
from probabstract_numpy.host_loops import portably
from probabstract_numpy.kernels import Iterating, Kernel, iterated
from probabstract_numpy.long_arrays import LONG, SHORT_FORMS
from probabstract_numpy.primitives import log1p, where
from probabstract_numpy.recording import as_one_step

LARGEST_SHAPE = 1e3
"""At much larger shapes SciPy loses digits in the tails."""
SMALLEST_MASS = 1e-280
_DOUBLE = np.dtype(float)


@cache
def _ufunc(name: str) -> np.ufunc:
    return resolve_name(f"scipy.special:{name}")  # at first use, since it takes longer to import than all of ours


@cache
def _scipy_unless_long(name: str, on_long: Callable[..., np.ndarray], *settings: str) -> Callable[..., Array]:
    """SciPy's function, computed in float64, as a step that a compiled loop can take on short arrays."""

    def function(*arrays: np.ndarray) -> np.ndarray:
        if max([x.size for x in arrays]) >= LONG:
            return on_long(name, *settings, *arrays)
        return _ufunc(name)(*arrays, dtype=float).astype(arrays[0].dtype, copy=False)

    SHORT_FORMS[function] = lambda _: (_ufunc(name), _DOUBLE)
    return as_one_step(function, pointwise=True)


@cache
def _core_kernel(name: str, dtype: str) -> Kernel:
    return Kernel(ROUTINES["lgamma" if name == "gammaln" else name].portable, dtype)


def _by_the_core(name: str, x: np.ndarray) -> np.ndarray:
    """SciPy takes one element at a time, and the core's formula is compiled to take many."""
    return _core_kernel(name, dtype_of(x))(x)


def _eps(dtype: str) -> float:
    """How far to sum a series, in float64, for a result of this dtype."""
    return float(max(np.finfo(dtype).eps / 64, np.finfo(float).eps))


@cache
def _kernel(name: str, dtype: str) -> Kernel | None:
    """A quicker form of SciPy's function, which is NaN where it does not serve. It computes in float64 for `dtype`."""
    if name in ("gammainc", "gammaincc"):
        return Iterating(gamma_mass_by_series, "float64", upper=name == "gammaincc", eps=_eps(dtype))
    return Iterating(near_mass_by_fraction, "float64") if name == "betainc" else None


def _on_threads(name: str, *arrays: np.ndarray) -> np.ndarray:
    both = np.broadcast(*arrays)
    result, columns = np.empty(both.size), [np.broadcast_to(x, both.shape).reshape(-1) for x in arrays]

    @np.errstate(all="ignore")
    def fill(part: slice) -> None:
        _ufunc(name)(*[x[part] for x in columns], out=result[part])

    threads.in_pieces(fill, both.size, LONG)
    return result.reshape(both.shape)


def _by_kernel_or_threads(name: str, dtype: str, *arrays: np.ndarray) -> np.ndarray:
    if (kernel := _kernel(name, dtype)) is None:
        return _on_threads(name, *arrays)
    result = kernel(*arrays)
    if (is_left := np.isnan(result)).any():
        result[is_left] = _on_threads(name, *[np.broadcast_to(x, result.shape)[is_left] for x in arrays])
    return result


def _scipy(name: str, *arrays: Array) -> Array:
    """One of its slow functions, in float64."""
    function = _scipy_unless_long(name, _by_kernel_or_threads, dtype_of(arrays[0]))
    return function(*[x.astype(float, copy=False) for x in arrays])


def _mend(values: np.ndarray, is_right: np.ndarray, *arrays: np.ndarray, name: str, **options: Any) -> np.ndarray:
    result, is_wrong = np.array(values), ~np.broadcast_to(is_right, values.shape)
    rest = [np.broadcast_to(x, result.shape)[is_wrong] for x in arrays]
    result[is_wrong] = portably(name, result.dtype.name, rest, options)
    return result


def _mended(values: Array, is_right: Array, name: str, arrays: tuple[Array, ...], **options: Any) -> Array:
    """`values`, with the core's own where they are not right."""
    values = values.astype(arrays[0].dtype, copy=False)
    return values if is_right.all() else as_one_step(_mend, True)(values, is_right, *arrays, name=name, **options)


def gamma_mass(a: Array, x: Array, *, upper: bool, log: bool) -> Array:
    own, other = ("gammaincc", "gammainc") if upper else ("gammainc", "gammaincc")
    mass = _scipy(own, a, x)
    values, is_large = primitives.log(mass) if log else mass, mass > 0.99
    if log and is_large.any():
        values = where(is_large, log1p(-_scipy(other, a, where(is_large, x, 0))), values)
    is_right = (mass > SMALLEST_MASS) & (a > 0) & (a <= LARGEST_SHAPE)
    return _mended(values, is_right, "gamma_mass", (a, x), upper=upper, log=log)


def gamma_root(a: Array, p: Array, *, upper: bool, log: bool) -> Array:
    root = _scipy("gammainccinv" if upper else "gammaincinv", a, p)
    is_right = (root > SMALLEST_MASS) & (a <= LARGEST_SHAPE)
    return _mended(primitives.log(root) if log else root, is_right, "gamma_root", (a, p), upper=upper, log=log)


@cache
def _draw_slope_kernel(dtype: str) -> Kernel:
    return Iterating(draw_slope_by_series, "float64", eps=_eps(dtype))


@partial(as_one_step, pointwise=True)  # a gradient's steps can have no guard
def log_gamma_draw_slope(a: np.ndarray, log_x: np.ndarray) -> np.ndarray:
    values = _draw_slope_kernel(dtype_of(a))(a.astype(float, copy=False), log_x.astype(float, copy=False))
    return _mended(values, ~np.isnan(values), "log_gamma_draw_slope", (a, log_x))


def beta_mass(a: Array, b: Array, x: Array, y: Array, *, log: bool) -> Array:
    # SciPy takes only one of x and y. It is given the near tail's, which must be the smaller or not far from ½.
    is_lower = x * np.maximum(b, 1) <= y * np.maximum(a, 1)
    point, rest = where(is_lower, x, y), where(is_lower, y, x)
    exact = where(point < rest, point, 1 - rest.astype(float))
    near = _scipy("betainc", where(is_lower, a, b), where(is_lower, b, a), exact)
    values = where(is_lower, primitives.log(near), log1p(-near)) if log else where(is_lower, near, 1 - near)
    is_right = (near > SMALLEST_MASS) & (near < 0.99) & (rest > 1e-3) & (np.maximum(a, b) <= LARGEST_SHAPE)
    return _mended(values, is_right, "beta_mass", (a, b, x, y), log=log)


def logit_betaincinv(a: Array, b: Array, p: Array) -> Array:
    is_ordinary = (np.minimum(a, b) >= 0.25) & (np.maximum(a, b) <= LARGEST_SHAPE) & (p > 1e-20) & (p < 1)
    x = _scipy("betaincinv", a, b, where(is_ordinary, p, np.nan))
    y, is_high = 1 - x, x > 0.999
    if is_high.any():
        y = where(is_high, _scipy("betainccinv", b, a, where(is_high, p, np.nan)), y)
    logit = primitives.log(x / y)
    return _mended(logit, np.isfinite(logit), "logit_betaincinv", (a, b, p))


def log_bessel_kve(v: Array, x: Array) -> Array:
    values = primitives.log(_scipy("kve", v, x))
    return _mended(values, np.isfinite(values) & (np.abs(v) <= LARGEST_SHAPE), "log_bessel_kve", (v, x))


_SAME_NAME = ("digamma", "erf", "erfc", "erfcx", "erfinv", "ndtr", "log_ndtr", "ndtri", "ndtri_exp", "i0e", "i1e")
SPECIAL: dict[str, Callable[..., Array]] = {
    **{name: _scipy_unless_long(name, _by_the_core) for name in _SAME_NAME},
    "lgamma": _scipy_unless_long("gammaln", _by_the_core),
    **{one.__name__: one for one in (gamma_mass, gamma_root, beta_mass, logit_betaincinv, log_bessel_kve)},
    **{one.__name__: one for one in (log_gamma_draw_slope, iterated)},
}
"""A tape can follow each of these."""
