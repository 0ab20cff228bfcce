"""Running a whole built-in method on host arrays, for this plugin and for any whose CPU tensors NumPy can read."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from autograd import make_vjp
from autograd.builtins import tuple as traceable_tuple
from autograd.extend import defvjp_argnums, primitive
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import getval

from probabstract import ops
from probabstract.ops.shapes import is_known
from probabstract.parameters.methods import Method
from probabstract.plugin import Array, Backend, Shape
from probabstract.plugin.contract import Arrays
from probabstract.runtime import trees
from probabstract.runtime.arrays import on_host
from probabstract.runtime.placement import Placement, decide, host
from probabstract_numpy.primitives import unbroadcast
from probabstract_numpy.replay import LARGEST_WHOLE, Outputs, Replay, size_of

LARGEST_TRACKED = 2**14
"""A gradient computes its call anew. Past this many elements that costs more than it saves, except in blocks."""
_INT64 = np.dtype(np.int64)


class OnHost:
    """The fast path for whole methods. A plugin subclasses it to say how its tensors come and go."""

    def seen(self, backend: Backend, x: Array) -> np.ndarray | None:
        """`peek`, when `x` is known to be on the first CPU and nothing is being traced."""
        return backend.peek(x)

    def adopt(self, array: np.ndarray) -> Array:
        """A tensor on the first CPU, which may use the array's memory."""
        return array

    def is_tracked(self, x: Array) -> bool:
        """Whether a gradient may be asked for, of a native tensor that `peek` shows."""
        return type(x) is ArrayBox

    def connect(self, value: Array, sources: Arrays, gradient: "Gradient") -> Array:
        """`value`, as a differentiable function of the tracked tensors `sources`."""
        return _connected(*sources, value=value, gradient=gradient)

    def pull_back_natively(self, function: Callable[[Arrays], Array], sources: Arrays, cotangent: Array) -> Arrays:
        """The gradients, by the framework's own operations, so that they can be differentiated in turn."""
        return decide([]).backend.value_and_grad(lambda arrays: [ops.sum(function(arrays) * cotangent)], sources)[1]

    def __call__(self, method: Method, place: Placement, leaves: Arrays, shape: Shape | None) -> Any:
        backend = place.backend
        if place.device != "cpu:0" or backend.is_tracing():
            return NotImplemented
        arrays: list[np.ndarray] = []
        tracked: tuple[int, ...] = ()
        for x in leaves:
            if type(x) is np.ndarray:
                pass
            elif isinstance(x, (backend.array_types, backend.variable_types)):
                tracked = (*tracked, len(arrays)) if self.is_tracked(x) else tracked
                x = self.seen(backend, x)
            else:
                x = np.array(float(x)) if isinstance(x, (int, float)) else on_host(x)
            if type(x) is not np.ndarray:
                return NotImplemented
            arrays.append(x)
        if shape and not is_known(shape):
            return NotImplemented
        if tracked and method.spread is None and size_of(arrays, shape) > LARGEST_TRACKED:
            return NotImplemented
        replay = method.prepared.get((place.dtype, tracked, None)) or _prepared(method, place.dtype, tracked, None)
        outputs = replay(arrays, shape)
        if outputs is NotImplemented and size_of(arrays, shape) <= LARGEST_WHOLE:
            outputs = _run(replay, arrays, shape)
        if outputs is NotImplemented:
            return outputs
        (structure, varies), found = outputs
        results = []
        for x in found:
            results.append(self.adopt(x.astype(place.integers, copy=False) if x.dtype == _INT64 else x))
        if tracked and any(varies):
            copies = [x.copy() for x in arrays]  # the caller may overwrite its tensors before it asks for gradients
            sources = [place.convert(leaves[position]) for position in tracked]
            for index in np.flatnonzero(varies).tolist():
                gradient = Gradient(self, method, place, copies, shape, tracked, index)
                results[index] = self.connect(results[index], sources, gradient)
        return results[0] if structure == "leaf" else trees.unflatten(structure, results)


class Gradient(NamedTuple):
    """From a cotangent of one result of a call to the gradients of its tracked arguments. It computes the call anew."""

    path: OnHost
    method: Method
    place: Placement
    arrays: Arrays
    shape: Shape | None
    tracked: tuple[int, ...]
    result: int

    def __call__(self, cotangent: Array, sources: Callable[[], Arrays], natively: bool) -> Arrays:
        """A gradient that will itself be differentiated must be found `natively`."""
        seen = None if natively or self.path.is_tracked(cotangent) else ops.peek(cotangent)
        if type(seen) is not np.ndarray:
            return self.place.run(self.path.pull_back_natively, self._natively, sources(), cotangent)
        backward = _prepared(self.method, self.place.dtype, self.tracked, self.result)
        outputs = backward([*self.arrays, seen], self.shape)
        _, gradients = _run(backward, [*self.arrays, seen], self.shape) if outputs is NotImplemented else outputs
        return [
            self.path.adopt(unbroadcast(gradient, self.arrays[position]).astype(self.place.dtype, copy=False))
            for gradient, position in zip(gradients, self.tracked, strict=True)
        ]

    def _natively(self, sources: Arrays) -> Array:
        result = self.method(self.place, _substituted(self.arrays, self.tracked, sources), self.shape)
        return trees.flatten(result)[0][self.result]


def _prepared(method: Method, dtype: str, tracked: tuple[int, ...], result: int | None) -> Replay:
    """The method on host arrays, or the gradient of one `result`, which takes its cotangent as a last array."""
    key = (dtype, tracked, result)
    if key not in method.prepared:
        place = host(dtype)
        if result is None:
            function, spread = partial(_forward, method, place, tracked), method.spread
        else:
            function, spread = (
                partial(_backward, method, place, tracked, result),
                method.spread and [*method.spread, True],
            )
        method.prepared[key] = Replay(function, spread)
    return method.prepared[key]


def _run(replay: Replay, arrays: Arrays, shape: Shape | None) -> Outputs:
    """The function itself, for want of a recording."""
    with np.errstate(all="ignore"):
        constant, results = replay.function(arrays, shape)
    return constant, [x.copy() for x in results]  # they may be views of the arguments


def _forward(method: Method, place: Placement, tracked: tuple[int, ...], arrays: Arrays, shape: Any) -> Outputs:
    """The structure of the results and which of them depend on the tracked arrays, then the results."""
    found: list[Any] = []

    def run(sources: Any) -> Any:
        results, structure = trees.flatten(method(place, _substituted(arrays, tracked, sources), shape))
        found[:] = (structure, [type(x) is ArrayBox for x in results]), [getval(x) for x in results]
        return sources

    make_vjp(run)(_packed(arrays, tracked, place)) if tracked else run(())
    return found[0], found[1]


def _backward(
    method: Method, place: Placement, tracked: tuple[int, ...], result: int, arrays: Arrays, shape: Any
) -> Outputs:
    def run(sources: Any) -> Array:
        return trees.flatten(method(place, _substituted(arrays[:-1], tracked, sources), shape))[0][result]

    pull_back, _ = make_vjp(run)(_packed(arrays, tracked, place))
    return None, list(pull_back(arrays[-1]))


def _packed(arrays: Arrays, positions: Sequence[int], place: Placement) -> Any:
    return traceable_tuple([place.floats(arrays[position]) for position in positions])


def _substituted(arrays: Arrays, positions: Sequence[int], replacements: Any) -> list[Array]:
    return [replacements[positions.index(i)] if i in positions else x for i, x in enumerate(arrays)]


@primitive
def _connected(*_: Array, value: Array, gradient: Gradient) -> Array:
    return value


def _pull_back_connected(positions: Sequence[int], _: Array, sources: Arrays, keywords: dict[str, Any]) -> Any:
    def pull_back(cotangent: Array) -> list[Array]:
        gradients = keywords["gradient"](cotangent, lambda: sources, ArrayBox in map(type, sources))
        return [gradients[position] for position in positions]

    return pull_back


defvjp_argnums(_connected, _pull_back_connected)
