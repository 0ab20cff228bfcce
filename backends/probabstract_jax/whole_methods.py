"""Built-in methods on concrete CPU arrays, computed by the NumPy plugin, so that nothing compiles."""

from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

import jax
import numpy as np
from jax._src.array import ArrayImpl
from jax._src.core import trace_state_clean
from jax._src.interpreters.pxla import batched_device_put  # `jax.device_put` takes five times as long
from jax.core import ShapedArray

from probabstract.plugin import Array, Backend
from probabstract_jax.backend import values_of
from probabstract_numpy.routes import Reader
from probabstract_numpy.whole_methods import OnHost


@cache
def _destination() -> tuple[Any, Any, bool]:
    """The first CPU, and whether an array must be committed to stay there."""
    device = jax.local_devices(backend="cpu")[0]
    return jax.sharding.SingleDeviceSharding(device), device, device != jax.local_devices()[0]


_described = lru_cache(maxsize=256)(ShapedArray)


class JaxOnHost(OnHost):
    readers = {ArrayImpl: Reader(attrgetter("aval.dtype", "aval.weak_type", "sharding"), values_of)}  # noqa: RUF012

    def mode(self, backend: Backend) -> bool | None:
        return jax.config.jax_enable_x64 if trace_state_clean() else None

    def adopt(self, array: np.ndarray) -> Array:
        sharding, device, is_committed = _destination()
        return batched_device_put(
            _described(array.shape, array.dtype), sharding, [np.asarray(array)], [device], is_committed
        )
