"""The contract on NumPy arrays, with gradients from `autograd`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import make_vjp
from autograd.builtins import tuple as traceable_tuple
from autograd.extend import defvjp_argnums, primitive
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import getval

from probabstract.plugin import Array, ArrayApiBackend, DerivativeRule, Shape
from probabstract.plugin.contract import Arrays
from probabstract.runtime.settings import thread
from probabstract_numpy import fusing, linalg, long_arrays, primitives
from probabstract_numpy.kernels import is_lane
from probabstract_numpy.recording import Recorded, Unrecordable, as_one_step

BLOCK = 2**16
"""Elements that `replace_where` evaluates at a time, so that intermediate results stay in the cache."""

_is_looping = ContextVar("is_looping", default=False)
_DTYPES = {name: np.dtype(name) for name in ("float32", "float64", "int32", "int64", "bool")}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_SAME_NAME = ("sqrt", "floor", "isnan", "maximum", "minimum", "reshape")
_OUR_OWN = ("where", "broadcast_to", "flip", "prod", "cumulative_sum", "diagonal", "take", "take_along_axis")
_FROM_AUTOGRAD = {
    **{name: name for name in _SAME_NAME},
    **{name: f"arc{name[1:]}" for name in ("asin", "acos", "acosh")},
    "permute_dims": "transpose",
}


def is_tracked(*arrays: Array) -> bool:
    return any(type(x) is ArrayBox for x in arrays)


def _unrecorded(x: Array) -> Array:
    if type(x) is Recorded:
        raise Unrecordable("the values decide how much work there is")
    return x


class NumpyBackend(ArrayApiBackend):
    array_types = (np.ndarray, np.generic, ArrayBox, Recorded)
    has_gradients = True
    fuse = staticmethod(fusing.fuse)
    searchsorted = staticmethod(primitives.searchsorted)

    def __init__(self) -> None:
        for name, theirs in _FROM_AUTOGRAD.items():
            setattr(self, name, getattr(anp, theirs))
        for name in (*_OUR_OWN, *long_arrays.ELEMENTARY):
            setattr(self, name, getattr(primitives, name))
        for name in ("cholesky", "solve_triangular", "solve"):
            setattr(self, name, getattr(linalg, name))
        self.abs, self.sum, self.max = primitives.absolute, primitives.total, primitives.largest
        super().__init__(np)

    def devices(self) -> Sequence[str]:
        return ("cpu:0",)

    def device_of(self, x: Array) -> str:
        return "cpu:0"

    def dtype_of(self, x: Array) -> str:
        return _NAMES.get(x.dtype) or x.dtype.name

    def scope(self, device: str | None) -> AbstractContextManager[Any]:
        return np.errstate(all="ignore")  # infinities and NaN are answers here, as on the other backends

    def asarray(self, value: Any, dtype: str, device: str | None) -> Array:
        kind = _DTYPES.get(dtype) or np.dtype(dtype)
        if getattr(value, "dtype", None) is kind:
            return value
        if type(value) in (float, int) and abs(value) < 1e38:  # cannot overflow
            return np.array(value, kind) if kind.kind == "f" else np.array(value).astype(kind)
        if type(value) is ArrayBox and kind.kind == "f":
            return primitives.astype(value, kind)
        with np.errstate(all="ignore"):
            return self.peek(value).astype(kind) if type(getval(value)) is Recorded else np.asarray(getval(value), kind)

    def peek(self, x: Array) -> Array:
        x = getval(x)
        return x if type(x) is Recorded else np.asarray(x)

    def to_numpy(self, x: Array) -> np.ndarray:
        return np.asarray(getval(x))

    def full(self, shape: Shape, value: Any, dtype: str, device: str | None) -> Array:
        return np.full(shape, value, dtype)

    def arange(self, stop: Any, dtype: str, device: str | None) -> Array:
        return np.arange(stop, dtype=dtype)

    def argmax(self, x: Array, axis: int) -> Array:
        return np.argmax(getval(x), axis)

    def any(self, x: Array, axes: tuple[int, ...]) -> Array:
        """A pointwise recording takes it as a guard, except in a loop, which would have a path for each length."""
        is_guard = type(x) is Recorded and x.is_spread and not _is_looping.get()
        return np.bool_(x.any()) if is_guard else primitives.any_of(x, axes)

    def matmul(self, a: Array, b: Array) -> Array:
        if a.ndim == b.ndim == 2 and len(a) == 1 and b.size > BLOCK and b.dtype == float and not is_tracked(a, b):
            return as_one_step(long_arrays.weighted_rows)(a, b)
        return linalg.matmul(a, b)

    def stack(self, arrays: Arrays, axis: int) -> Array:
        return primitives.stack(axis, *arrays)

    def concat(self, arrays: Arrays, axis: int) -> Array:
        return primitives.concat(axis, *arrays)

    def while_loop(self, proceed: Callable[[Arrays], Array], step: Callable[[Arrays], Arrays], state: Arrays) -> Arrays:
        outside = _is_looping.set(True)
        try:
            while not is_lane(going := proceed(state)) and _unrecorded(going):
                state = step(state)
        finally:
            _is_looping.reset(outside)
        return going.tape.while_loop(proceed, step, state) if is_lane(going) else state

    def replace_where(self, mask: Array, function: Callable[..., Array], arguments: Arrays, base: Array) -> Array:
        if is_lane(mask):
            return mask.tape.replace_where(mask, function, arguments, base)
        if is_tracked(base, *arguments) or not mask.ndim:
            return super().replace_where(mask, function, arguments, base)
        result, wanted = np.array(base, order="C").reshape(-1), _unrecorded(mask).reshape(-1)
        columns = [np.broadcast_to(x, mask.shape).reshape(-1) if x.ndim else x for x in arguments]
        positions = None if wanted.all() else np.flatnonzero(wanted)
        for start in range(0, wanted.size if positions is None else positions.size, BLOCK):
            chosen = slice(start, start + BLOCK) if positions is None else positions[start : start + BLOCK]
            result[chosen] = function(*[x[chosen] if x.ndim else x for x in columns])
        return result.reshape(mask.shape)

    def is_tracing(self) -> bool:
        return thread.is_recording

    def stop_gradient(self, x: Array) -> Array:
        return getval(x)

    def is_tracked(self, x: Array) -> bool:
        return type(x) is ArrayBox

    def with_derivative(self, rule: DerivativeRule, arguments: Arrays) -> Array:
        return _by_rule(*arguments, rule=rule, outputs=[]) if is_tracked(*arguments) else rule.value(*arguments)

    def value_and_grad(self, function: Callable[[Arrays], Arrays], arguments: Arrays) -> tuple[Arrays, Arrays]:
        further: list[Array] = []

        def first_output(packed: Any) -> Array:
            value, *rest = function([packed[position] for position in range(len(arguments))])
            further.extend(x._value if type(x) is ArrayBox and x._trace == packed._trace else x for x in rest)
            # autograd warns about an output that ignores its input, so make it depend on one, with a slope of zero.
            is_constant = getattr(value, "_trace", None) != packed._trace
            return primitives.where(False, anp.sum(packed[0]), value) if is_constant else value

        pull_back, value = make_vjp(first_output)(traceable_tuple(arguments))
        gradients = pull_back(np.ones((), getval(value).dtype))
        return [value, *further], [self.asarray(gradients[i], self.dtype_of(x), None) for i, x in enumerate(arguments)]


@primitive
def _by_rule(*arguments: Array, rule: DerivativeRule, outputs: list[Array]) -> Array:
    outputs.extend(rule.forward(*arguments))
    return outputs[0]


def _pullback_by_rule(positions: Sequence[int], value: Array, arguments: Arrays, keywords: dict[str, Any]) -> Any:
    rule, outputs = keywords["rule"], keywords["outputs"]

    def pull_back(cotangent: Array) -> list[Array]:
        wanted = [position in positions for position in range(len(arguments))]
        reused = rule.retrace(*arguments) if is_tracked(*arguments) else outputs
        gradients = rule.pull_back(cotangent, wanted, reused, arguments)
        return [
            np.zeros(arguments[i].shape, arguments[i].dtype)
            if gradients[i] is None
            else primitives.unbroadcast(gradients[i], arguments[i])
            for i in positions
        ]

    return pull_back


defvjp_argnums(_by_rule, _pullback_by_rule)
