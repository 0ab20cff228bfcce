"""The contract on torch tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree

from probabstract.plugin import Array, Backend, Shape
from probabstract.plugin.contract import OPERATIONS, Arrays
from probabstract_torch import autodiff, compiled

_NAMES = {dtype: str(dtype).removeprefix("torch.") for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}
_DTYPES = {name: dtype for dtype, name in _NAMES.items()}
_RENAMED = {"max": torch.amax, "cumulative_sum": torch.cumsum, "permute_dims": torch.permute}


def _native_device(device: str | None) -> str:
    kind, _, index = (device or "cpu:0").partition(":")
    return f"cuda:{index}" if kind == "gpu" else kind


def is_tracing() -> bool:
    return torch.compiler.is_dynamo_compiling() or torch._C._is_tracing() or torch._C._len_torch_dispatch_stack() > 0


def values_of(x: Array) -> np.ndarray:
    return (x.float() if x.dtype is torch.bfloat16 else x).numpy(force=True)


class TorchBackend(Backend):
    array_types = (torch.Tensor,)
    has_gradients = reads_bytecode = True
    lists_attributes = bool(torch.__version__ >= "2.13")
    is_tracing, to_numpy = staticmethod(is_tracing), staticmethod(values_of)
    with_derivative = staticmethod(autodiff.with_derivative)
    value_and_grad = staticmethod(autodiff.value_and_grad)

    def __init__(self) -> None:
        for name in OPERATIONS:
            if not hasattr(self, name):
                setattr(self, name, _RENAMED.get(name) or getattr(torch, name))

    def devices(self) -> Sequence[str]:
        return ("cpu:0", *[f"gpu:{index}" for index in range(torch.cuda.device_count())], "meta:0")

    def device_of(self, x: Array) -> str:
        if x.is_cpu:
            return "cpu:0"
        return f"{'gpu' if x.is_cuda else x.device.type}:{x.device.index or 0}"

    def dtypes(self, device: str | None) -> Sequence[str]:
        return ("float32", "int32", "int64") if device == "mps:0" else super().dtypes(device)

    def dtype_of(self, x: Array) -> str:
        return _NAMES[x.dtype if isinstance(x, torch.Tensor) else torch.as_tensor(x).dtype]

    def native_dtype(self, name: str) -> Any:
        return _DTYPES[name]

    def asarray(self, value: Any, dtype: str, device: str | None) -> Array:
        kind = _DTYPES[dtype]
        if isinstance(value, torch.Tensor):
            stays = value.dtype == kind and device in (None, self.device_of(value))
            return value if stays else value.to(_native_device(device) if device else value.device, kind)
        if not isinstance(value, np.ndarray):
            return self.full((), value, dtype, device)
        if not (torch.compiler.is_compiling() or (value.dtype == dtype and value.flags.carray)):
            with np.errstate(all="ignore"):
                value = np.require(value, dtype, ["C", "W"])  # torch cannot share read-only or reversed memory
        return torch.from_numpy(value).to(_native_device(device), kind)

    def peek(self, x: Array) -> np.ndarray | None:
        return values_of(x) if x.is_cpu and not is_tracing() and not autodiff.is_transformed() else None

    def full(self, shape: Shape, value: Any, dtype: str, device: str | None) -> Array:
        if dtype == "float32" and abs(value) > 3.4028235e38:
            value *= float("inf")  # torch refuses to overflow
        return torch.full(shape, value, dtype=_DTYPES[dtype], device=_native_device(device))

    def arange(self, stop: Any, dtype: str, device: str | None) -> Array:
        return torch.arange(stop, dtype=_DTYPES[dtype], device=_native_device(device))

    def prod(self, x: Array, axes: tuple[int, ...]) -> Array:
        for axis in sorted(axes, reverse=True):
            x = torch.prod(x, axis)
        return x

    def argsort(self, x: Array) -> Array:
        return torch.argsort(x, stable=True)

    def searchsorted(self, ordered: Array, values: Array, side: str) -> Array:
        return torch.searchsorted(ordered.contiguous(), values.contiguous(), side=side)

    def flip(self, x: Array, axis: int) -> Array:
        return torch.flip(x, (axis,))

    def unstack(self, x: Array) -> Arrays:
        return x.unbind()

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        taken = torch.index_select(x, axis, indices.reshape(-1))
        return taken.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def take_along_axis(self, x: Array, indices: Array, axis: int) -> Array:
        return torch.gather(x, axis, indices)

    def matmul(self, a: Array, b: Array) -> Array:
        # The program may have allowed half precision or TF32 for its networks.
        if not a.is_meta and torch.is_autocast_enabled(kind := a.device.type):
            with torch.autocast(kind, enabled=False):
                return self.matmul(a, b)
        if a.is_cuda and a.dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
            return (a.double() @ b.double()).float()
        return a @ b

    def diagonal(self, x: Array) -> Array:
        return torch.diagonal(x, 0, -2, -1)

    def _nan_where_failed(self, result: Array, info: Array) -> Array:
        seen = self.peek(info)
        return (
            result
            if seen is not None and not seen.any()
            else torch.where(info[..., None, None] == 0, result, torch.nan)
        )

    def cholesky(self, a: Array) -> Array:
        return self._nan_where_failed(*torch.linalg.cholesky_ex(a))

    def solve(self, a: Array, b: Array) -> Array:
        return self._nan_where_failed(*torch.linalg.solve_ex(a, b))

    def solve_triangular(self, lower: Array, b: Array, transpose: bool) -> Array:
        return torch.linalg.solve_triangular(lower.mT if transpose else lower, b, upper=transpose)

    def replace_where(self, mask: Array, function: Callable[..., Array], arguments: Arrays, base: Array) -> Array:
        if self.peek(mask) is None or not mask.ndim:
            return super().replace_where(mask, function, arguments, base)
        if mask.numpy().all():
            return function(*arguments).expand(mask.shape)
        chosen = torch.nonzero(mask, as_tuple=True)
        return base.index_put(chosen, function(*[x.expand(mask.shape)[chosen] if x.ndim else x for x in arguments]))

    def cond(self, condition: Array, if_true: Callable[[], Arrays], if_false: Callable[[], Arrays]) -> Arrays:
        if not (torch.compiler.is_compiling() or condition.is_meta or autodiff.is_transformed()):
            return super().cond(condition, if_true, if_false)
        # There is no value to branch on, or under `vmap` there are many.
        return [torch.where(condition, *sides) for sides in zip(if_true(), if_false(), strict=True)]

    def while_loop(self, proceed: Callable[[Arrays], Array], step: Callable[[Arrays], Arrays], state: Arrays) -> Arrays:
        # Without values there is no telling when to stop, and one step shows every shape and device.
        return step(state) if proceed(state).is_meta else super().while_loop(proceed, step, state)

    def variable(self, x: Array) -> Any:
        return torch.nn.Parameter(x.clone())

    def stop_gradient(self, x: Array) -> Array:
        return x.detach()

    def is_tracked(self, x: Array) -> bool:
        return autodiff.is_tracked(x)

    def register_node(self, cls: Any) -> None:
        def flatten(node: Any) -> tuple[list[Any], Any]:
            children, static = node.tree_flatten()
            present = tuple([child is not None for child in children])  # torch would take None for a leaf
            return [child for child in children if child is not None], (static, present)

        def unflatten(children: Any, context: Any) -> Any:
            static, present = context
            remaining = iter(children)
            return cls.tree_unflatten(static, [next(remaining) if here else None for here in present])

        if cls not in _pytree.SUPPORTED_NODES:  # a plugin that extends this one asks again
            _pytree.register_pytree_node(cls, flatten, unflatten)

    def call_outside_graph(self, routine: str, options: str, arguments: Arrays) -> Arrays:
        return compiled.routine(routine, options, list(arguments))

    def traced_entropy(self) -> Array:
        return torch.randint(-(2**31), 2**31 - 1, (2,), dtype=torch.int32)
