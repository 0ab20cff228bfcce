"""Built-in methods on concrete CPU arrays, computed by the NumPy plugin, so that nothing compiles."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from operator import attrgetter
from typing import Any

import jax
import numpy as np
from jax._src.array import ArrayImpl
from jax._src.core import trace_state_clean
from jax._src.interpreters.pxla import batched_device_put  # `jax.device_put` takes five times as long
from jax.core import ShapedArray

from probabstract.parameters import InvalidParameterError
from probabstract.parameters.methods import Method
from probabstract.plugin import Array, Backend, Shape
from probabstract.plugin.contract import Arrays
from probabstract.runtime.placement import Placement
from probabstract_jax.backend import values_of
from probabstract_jax.callbacks import called_back, may_call_back
from probabstract_numpy.method_replays import results_on_host
from probabstract_numpy.routes import Reader
from probabstract_numpy.whole_methods import OnHost


@cache
def _destination() -> tuple[Any, Any, bool]:
    """The first CPU, and whether an array must be committed to stay there."""
    device = jax.local_devices(backend="cpu")[0]
    return jax.sharding.SingleDeviceSharding(device), device, device != jax.local_devices()[0]


_described = lru_cache(maxsize=256)(ShapedArray)


@lru_cache(maxsize=64)
def _called_back(method: Method, place: Placement) -> Callable[..., Any]:
    """A method of one model, all of whose results are spoilt if a parameter is invalid."""

    def fill(results: list[np.ndarray], arrays: list[np.ndarray]) -> None:
        try:
            found = results_on_host(method, place.dtype, arrays)
        except InvalidParameterError:
            found = [np.nan if x.dtype.kind == "f" else -1 for x in results]
        for result, values in zip(results, found, strict=True):
            result[...] = values

    def portable(*arrays: Array) -> Any:
        return method(place, arrays, None)

    return called_back(fill, portable, partial(jax.eval_shape, portable), "sequential")


class JaxOnHost(OnHost):
    readers = {ArrayImpl: Reader(attrgetter("aval.dtype", "aval.weak_type", "sharding"), values_of)}  # noqa: RUF012

    def mode(self, backend: Backend) -> bool | None:
        return jax.config.jax_enable_x64 if trace_state_clean() else None

    def __call__(self, method: Method, place: Placement, leaves: Arrays, shape: Shape | None) -> Any:
        """Inside a program, a Markov model's method is called back whole. XLA would score with the careful forms."""
        result = super().__call__(method, place, leaves, shape)
        if result is not NotImplemented or method.cost != "steps" or not method.is_by_member:
            return result
        if not any(map(place.backend.is_long_in_cpu_code, leaves)) or method.owner(leaves).batch_shape:
            return NotImplemented
        arrays = [place.convert(x) for x in leaves]
        return _called_back(method, place)(*arrays) if may_call_back(arrays) else NotImplemented

    def adopt(self, array: np.ndarray) -> Array:
        sharding, device, is_committed = _destination()
        return batched_device_put(
            _described(array.shape, array.dtype), sharding, [np.asarray(array)], [device], is_committed
        )
