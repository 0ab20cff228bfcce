"""The core's random routines as kernels. Each has hundreds of operations, so NumPy would take many times as long."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract.random.elements import MOST_ATTEMPTS, attempted
from probabstract.runtime.arrays import dtype_of
from probabstract_numpy.kernels import Kernel
from probabstract_numpy.long_arrays import LONG
from probabstract_numpy.recording import as_one_step

_FIRST, _LAST = np.int32(1), np.int32(MOST_ATTEMPTS)


class _Attempts(Kernel):
    """Lanes wait for the last of them to accept. So while many are rejected, those are gathered after each attempt."""

    inlined_below = LONG

    def __call__(self, *given: Any) -> np.ndarray:
        attempt, last, k0, k1, *arrays = given
        full = np.broadcast(*arrays)
        if full.size < LONG:
            return super().__call__(*given)
        columns = [np.broadcast_to(x, full.shape).reshape(-1) if x.ndim else x for x in arrays]
        draws = super().__call__(attempt, attempt, k0, k1, *columns)
        pending = np.isnan(draws).nonzero()[0]
        while pending.size and attempt < last:
            first, attempt = attempt + 1, attempt + 1 if pending.size >= LONG else last
            again = super().__call__(first, attempt, k0, k1, *[x.take(pending) if x.ndim else x for x in columns])
            draws[pending], pending = again, pending[np.isnan(again)]
        return draws.reshape(full.shape)


@lru_cache(maxsize=256)
def _step(kind: type[Kernel], /, *settings: Any, **options: Any) -> Callable[..., Any]:
    return as_one_step(kind(*settings, **options), pointwise=True)


def _until_accepted(*arrays: Array, **options: Any) -> Array:
    return _step(_Attempts, attempted, dtype_of(arrays[-1]), **options)(_FIRST, _LAST, *arrays)


def _whole(name: str, count: int, *arrays: Array, **options: Any) -> Any:
    floats = options.get("dtype", "float32" if arrays[0].dtype == np.float32 else "float64")
    return _step(Kernel, ROUTINES[name].portable, floats, count, **options)(*arrays)


DRAWING: dict[str, Callable[..., Any]] = {
    "threefry": partial(_whole, "threefry", 2),
    **{name: partial(_whole, name, 1) for name in ("uniform_at", "normal_at", "walk_up")},
    "until_accepted": _until_accepted,
}
"""A tape can follow each of these."""
