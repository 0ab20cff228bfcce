"""Running a whole built-in method on host arrays, for this plugin and for any whose CPU tensors NumPy can read."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from autograd import make_vjp
from autograd.builtins import tuple as traceable_tuple
from autograd.extend import defvjp_argnums, primitive
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import getval

from probabstract import ops
from probabstract.ops.shapes import is_known
from probabstract.parameters.methods import Method, situation
from probabstract.plugin import Array, Backend, Shape
from probabstract.plugin.contract import Arrays
from probabstract.runtime import trees
from probabstract.runtime.arrays import on_host
from probabstract.runtime.placement import Placement, decide, host
from probabstract_numpy.long_arrays import as_draws, fewest_for_ours
from probabstract_numpy.primitives import unbroadcast
from probabstract_numpy.replay import LARGEST_WHOLE, Outputs, PullBack, Replay, size_of
from probabstract_numpy.routes import NEUTRAL_READERS, Reader, Route
from probabstract_numpy.rows import InRows

LARGEST_TRACKED = 2**16
"""Up to this many elements a pointwise call keeps what its gradient needs. Past them the gradient computes it anew, in
blocks. A call that cannot be cut into blocks is left to the backend from a quarter as many."""
MOST_STEPS, MOST_PAIRS = 2**20, 2**17
"""For Markov models, and for kernels and processes. Past these a backend's own overhead no longer shows."""
_FORWARD, _KEEPING = "forward", "forward, keeping what the gradient needs"
_INT64 = np.dtype(np.int64)


class OnHost:
    """The fast path for whole methods. A plugin subclasses it to say how its tensors come and go."""

    readers: ClassVar[dict[type, Reader]] = {}
    most_units = math.inf
    """For the widest layer of a flow's network."""

    def mode(self, backend: Backend) -> Hashable:
        """The state of the framework that matters to a call, or None while it traces or transforms."""
        return None if backend.is_tracing() else ()

    def seen(self, backend: Backend, x: Array) -> np.ndarray | None:
        """`peek`, when `x` is known to be on the first CPU and nothing is being traced."""
        return backend.peek(x)

    def adopt(self, array: np.ndarray) -> Array:
        """A tensor on the first CPU, which may use the array's memory."""
        return array

    def connect(self, value: Array, sources: Arrays, gradient: "Gradient") -> Array:
        """`value`, as a differentiable function of the tracked tensors `sources`."""
        return _connected(*sources, value=value, gradient=gradient)

    def pull_back_natively(self, function: Callable[[Arrays], Array], sources: Arrays, cotangent: Array) -> Arrays:
        """The gradients, by the framework's own operations, so that they can be differentiated in turn."""
        return decide([]).backend.value_and_grad(lambda arrays: [ops.sum(function(arrays) * cotangent)], sources)[1]

    def traits(self, backend: Backend, leaves: Arrays) -> Hashable:
        """Those of this framework's own tensors and of floats, outside any trace. Else None."""
        mode, kinds = self.mode(backend), [*map(type, leaves)]
        if mode is None or not self.readers.keys() >= {*kinds} - {float}:
            return None
        return mode, *[kind is float or self.readers[kind].traits(x) for kind, x in zip(kinds, leaves, strict=True)]

    def __call__(self, method: Method, place: Placement, leaves: Arrays, shape: Shape | None) -> Any:
        backend = place.backend
        if place.device != "cpu:0" or backend.is_tracing():
            return NotImplemented
        arrays: list[np.ndarray] = []
        tracked: tuple[int, ...] = ()
        for x in leaves:
            if isinstance(x, (backend.array_types, backend.variable_types)):
                tracked = (*tracked, len(arrays)) if backend.is_tracked(x) else tracked
                x = self.seen(backend, x)
            else:
                x = np.array(float(x)) if isinstance(x, (int, float)) else on_host(x)
            if type(x) is not np.ndarray:
                return NotImplemented
            arrays.append(x)
        compute, readers = partial(self.computed, method, place, tracked), NEUTRAL_READERS | self.readers
        if all(type(x) in readers for x in leaves):
            new = Route(partial(self.mode, backend), [readers[type(x)] for x in leaves])
            cast(Route, method.routes.setdefault(situation(leaves), new)).learn(leaves, compute)
        return compute(leaves, arrays, shape)

    def computed(
        self, method: Method, place: Placement, tracked: tuple[int, ...], leaves: Arrays, arrays: Arrays, shape: Any
    ) -> Any:
        """The call, once `arrays` show the values of its `leaves`."""
        if shape is not None and fewest_for_ours.get() > 1:
            return as_draws(self.computed, method, place, tracked, leaves, arrays, shape)
        if (shape and not is_known(shape)) or (method.cost == "units" and _units(arrays, shape) >= self.most_units):
            return NotImplemented
        size = size_of(arrays, shape) if tracked else 0
        task = _KEEPING if tracked and not (size > LARGEST_TRACKED and method.spread) else _FORWARD
        replay = method.prepared.get((place.dtype, tracked, task)) or _prepared(method, place.dtype, tracked, task)
        if tracked:
            if size > LARGEST_TRACKED // 4 and not replay.takes(arrays, shape):
                return NotImplemented
            arrays = [x.copy() for x in arrays]  # the caller may overwrite its tensors before it asks for gradients
        outputs = replay(arrays, shape)
        if outputs is NotImplemented:
            is_plain_draw = shape and not tracked and method.cost == "elements"  # the host redraws only its rejects
            if not (is_plain_draw or replay.is_small(arrays, shape)):
                return NotImplemented
            outputs = replay.run(arrays, shape)
        (structure, varies), found, reverse = outputs
        results = []
        for x in found:
            results.append(self.adopt(x.astype(place.integers, copy=False) if x.dtype == _INT64 else x))
        if varies:
            sources = [place.convert(leaves[position]) for position in tracked]
            for index in varies:
                gradient = Gradient(self, method, place, arrays, shape, tracked, index, reverse and reverse[1])
                results[index] = self.connect(results[index], sources, gradient)
        return results[0] if structure == "leaf" else trees.unflatten(structure, results)


class Gradient(NamedTuple):
    """From a cotangent of one result of a call to the gradients of its tracked arguments."""

    path: OnHost
    method: Method
    place: Placement
    arrays: Arrays
    shape: Shape | None
    tracked: tuple[int, ...]
    result: int
    kept: PullBack | None
    """Without it, the call is computed anew."""

    def __call__(self, cotangent: Array, sources: Callable[[], Arrays], natively: bool) -> Arrays:
        """A gradient that will itself be differentiated must be found `natively`."""
        seen = None if natively or self.place.backend.is_tracked(cotangent) else ops.peek(cotangent)
        if type(seen) is not np.ndarray:
            return self.place.run(self.path.pull_back_natively, self._natively, sources(), cotangent)
        gradients = self.kept and host(self.place.dtype).run(self.kept, np.asarray(seen, self.place.dtype, "C"))
        return [
            self.path.adopt(_shaped_like(self.arrays[position], gradient).astype(self.place.dtype, copy=False))
            for gradient, position in zip(gradients or self._anew(seen), self.tracked, strict=True)
        ]

    def _anew(self, cotangent: np.ndarray) -> Arrays:
        backward = _prepared(self.method, self.place.dtype, self.tracked, self.result)
        arrays = [*self.arrays, cotangent]
        outputs = backward(arrays, self.shape)
        return (backward.run(arrays, self.shape) if outputs is NotImplemented else outputs)[1]

    def _natively(self, sources: Arrays) -> Array:
        result = self.method(self.place, _substituted(self.arrays, self.tracked, sources), self.shape)
        return trees.flatten(result)[0][self.result]


def results_on_host(method: Method, dtype: str, arrays: Arrays) -> Arrays:
    """For a compiled program to call out to."""
    replay = _prepared(method, dtype, (), _FORWARD)
    outputs = replay(arrays)
    return (replay.run(arrays, None) if outputs is NotImplemented else outputs)[1]


def _shaped_like(x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """A pointwise recording gives a slope for each element of the result, or one zero for all."""
    if gradient.shape == x.shape:
        return gradient
    return unbroadcast(gradient, x) if gradient.ndim else np.full(x.shape, gradient)


def _units(arrays: Arrays, shape: Shape | None) -> int:
    """About how many units a network's widest layer computes: the most rows of any array, times the longest row."""
    shapes = [x.shape for x in arrays if x.ndim]
    rows = max([math.prod(shape or ()), *[math.prod(one[:-1]) for one in shapes]])
    return rows * max([one[-1] for one in shapes], default=1)


def _is_small(method: Method, is_tracked: bool, arrays: Arrays, shape: Shape | None) -> bool:
    """Whether the host is quicker than the backend at a call that cannot be taken in blocks."""
    size = size_of(arrays, shape)
    if method.cost == "steps":
        return size <= MOST_STEPS
    if method.cost == "pairs":
        pairs = max([size, *[length**2 for x in arrays for length in x.shape]])
        return pairs <= MOST_PAIRS and pairs * method.members(arrays) <= MOST_PAIRS
    return size <= (LARGEST_TRACKED // 4 if is_tracked and method.spread is None else LARGEST_WHOLE)


def _prepared(method: Method, dtype: str, tracked: tuple[int, ...], task: int | str) -> Replay:
    """The method on host arrays, or the gradient of the result that `task` numbers, with a cotangent as last array."""
    key, given = (dtype, tracked, task), (method, host(dtype), tracked)
    if key not in method.prepared:
        if isinstance(task, str):
            function, spread = partial(_forward, *given, task == _KEEPING), method.spread
        else:
            function, spread = partial(_backward, *given, task), method.spread and [*method.spread, True]
        is_small = partial(_is_small, method, bool(tracked))
        if spread is None and method.is_by_member and isinstance(task, str):
            method.prepared[key] = InRows(function, is_small, method.batch_ranks, tracked)
        else:
            method.prepared[key] = Replay(function, spread, is_small)
    return method.prepared[key]


def _forward(
    method: Method, place: Placement, tracked: tuple[int, ...], keeps: bool, arrays: Arrays, shape: Any
) -> Outputs:
    """The constant is the structure of the results, and which of them depend on the tracked arrays."""
    found: list[Any] = []

    def run(sources: Any) -> Any:
        results, structure = trees.flatten(method(place, _substituted(arrays, tracked, sources), shape))
        varies = [position for position, x in enumerate(results) if type(x) is ArrayBox]
        found[:] = structure, varies, [getval(x) for x in results]
        return results[varies[0]] if varies else sources

    pull_back = make_vjp(run)(_packed(arrays, tracked, place))[0] if tracked else run(())
    structure, varies, results = found
    return (structure, varies), results, (varies[0], pull_back) if keeps and len(varies) == 1 else None


def _backward(
    method: Method, place: Placement, tracked: tuple[int, ...], result: int, arrays: Arrays, shape: Any
) -> Outputs:
    def run(sources: Any) -> Array:
        return trees.flatten(method(place, _substituted(arrays[:-1], tracked, sources), shape))[0][result]

    pull_back, _ = make_vjp(run)(_packed(arrays, tracked, place))
    return None, list(pull_back(arrays[-1])), None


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
