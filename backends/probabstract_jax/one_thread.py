"""Keeping a cheap elementwise function of some thousands of elements on one thread of a CPU.

XLA splits a loop between threads if it has more operations than bytes to move, as most formulas do with their checks.
Waking a thread takes longer than such a loop. XLA never splits one that updates part of a buffer in place, so the
results, and the gradients of the arguments, are written that way.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from probabstract.ops.shapes import is_known
from probabstract.plugin import Array
from probabstract.plugin.contract import Arrays
from probabstract_jax.one_loop import evaluated

SHORTEST = 1024
"""XLA splits no cheap loop that is shorter."""
MOST_WORK = 6e6
"""In additions of a byte. They take about twice as long as waking a thread."""
_ADDITIONS = {
    **dict.fromkeys(["broadcast_in_dim", "convert_element_type", "reduce_precision", "stop_gradient"], 0),
    **dict.fromkeys(["exp", "expm1", "log", "log1p", "tanh", "erf", "erfc"], 20),
    **dict.fromkeys(["pow", "sin", "cos", "tan", "asin", "acos", "sinh", "cosh", "asinh"], 100),
    **dict.fromkeys(["while", "scan", "cond"], int(MOST_WORK)),
}
"""What an operation costs, if it is not about one."""

_end = core.Primitive("probabstract_end")
"""An identity that marks a function's arguments, or its results. A gradient swaps the two, and `vmap` drops both."""


def _marked(arrays: Arrays, are_results: bool) -> list[Array]:
    chosen = [not isinstance(x, ad.Zero) and jnp.size(x) >= SHORTEST for x in arrays]
    operands = [x for x, is_chosen in zip(arrays, chosen, strict=True) if is_chosen]
    marked = iter(_end.bind(*operands, are_results=are_results) if operands else ())
    return [next(marked) if is_chosen else x for x, is_chosen in zip(arrays, chosen, strict=True)]


def _written_in_place(*arrays: Array) -> Arrays:
    """One above the other, since each buffer costs a few microseconds."""
    blocks = [x.squeeze() for x in arrays]  # XLA would not vectorise them if flattened, or if they ended in one element
    if len({(x.shape[1:], x.dtype) for x in blocks}) > 1:
        return [_written_in_place(x)[0] for x in arrays]
    edges = [*accumulate(map(len, blocks), initial=0)]
    buffer = jnp.zeros((edges[-1] + 1, *blocks[0].shape[1:]), blocks[0].dtype)
    for start, block in zip(edges, blocks, strict=False):
        buffer = lax.dynamic_update_slice_in_dim(buffer, block, _hidden(start), 0)

    def read(buffer: Array) -> Arrays:
        return [buffer[edges[i] : edges[i + 1]].reshape(x.shape) for i, x in enumerate(arrays)]

    # Only a branch keeps the readers out of those loops. `lax.switch` would compile a kernel more, for its index.
    return core.primitives.cond_p.bind(_hidden(0), buffer, branches=(jax.make_jaxpr(read)(buffer),) * 2)


def _hidden(index: int) -> Array:
    return lax.optimization_barrier(jnp.int32(index))


def _lowered(context: Any, *arrays: Any, are_results: bool) -> Any:
    is_on_one_device = getattr(context.module_context.axis_context, "num_devices", None) == 1
    return mlir.lower_fun(_written_in_place)(context, *arrays) if are_results and is_on_one_device else arrays


def _unchanged(*arrays: Any, are_results: bool) -> Any:
    return arrays


_end.multiple_results = True
_end.def_impl(_unchanged)
_end.def_abstract_eval(_unchanged)
ad.primitive_jvps[_end] = lambda x, tangents, are_results: (_marked(x, are_results), _marked(tangents, are_results))
ad.primitive_transposes[_end] = lambda cotangents, *_, are_results: _marked(cotangents, not are_results)
batching.primitive_batchers[_end] = lambda arrays, axes, are_results: (arrays, axes)
mlir.register_lowering(_end, lambda _, *arrays, are_results: arrays)
mlir.register_lowering(_end, _lowered, platform="cpu")


def _steps(jaxpr: core.Jaxpr) -> Iterator[tuple[Any, int]]:
    """The type of each intermediate result, and the cost of one of its elements."""
    for step in jaxpr.eqns:
        inner = [*core.jaxprs_in_params(step.params)]
        if inner and step.primitive.name not in _ADDITIONS:
            yield from _steps(inner[0])
        elif cost := _ADDITIONS.get(step.primitive.name, 1):
            yield from [(result.aval, cost) for result in step.outvars]


def _is_split_in_vain(jaxpr: core.Jaxpr) -> bool:
    steps = [*_steps(jaxpr)]
    moved = sum(end.aval.size * end.aval.dtype.itemsize for end in (*jaxpr.invars, *jaxpr.outvars))
    work = sum(kind.size * max(kind.dtype.itemsize, 4) * cost for kind, cost in steps)
    return sum(kind.size for kind, _ in steps) > moved and work <= MOST_WORK


def on_one_thread(program: core.ClosedJaxpr, arguments: Arrays) -> Arrays:
    sizes = tuple(kind.size for kind in program.in_avals)
    if not (is_known(sizes) and max(sizes, default=0) >= SHORTEST and _is_split_in_vain(program.jaxpr)):
        return evaluated(program, arguments)
    # Each result has its own mark, so that one which is not used is not computed.
    return [_marked([x], are_results=True)[0] for x in evaluated(program, _marked(arguments, are_results=False))]
