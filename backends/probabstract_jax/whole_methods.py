"""Built-in methods on concrete CPU arrays, computed by the NumPy plugin, so that nothing compiles."""

from functools import cache
from typing import Any

import jax
import numpy as np
from jax._src.interpreters.pxla import batched_device_put  # `jax.device_put` takes five times as long
from jax.core import ShapedArray

from probabstract.plugin import Array
from probabstract_numpy.whole_methods import OnHost


@cache
def _destination() -> tuple[Any, Any, bool]:
    """The first CPU, and whether an array must be committed to stay there."""
    device = jax.local_devices(backend="cpu")[0]
    return jax.sharding.SingleDeviceSharding(device), device, device != jax.local_devices()[0]


class JaxOnHost(OnHost):
    def adopt(self, array: np.ndarray) -> Array:
        sharding, device, is_committed = _destination()
        return batched_device_put(
            ShapedArray(array.shape, array.dtype), sharding, [np.asarray(array)], [device], is_committed
        )
