"""Running a whole built-in method on host arrays, for this plugin and for any whose CPU tensors NumPy can read."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from autograd.extend import defvjp_argnums, primitive
from autograd.numpy.numpy_boxes import ArrayBox

from probabstract import ops
from probabstract.ops.shapes import is_known
from probabstract.parameters.methods import Method
from probabstract.plugin import Array, Backend, Shape
from probabstract.plugin.contract import Arrays
from probabstract.runtime import trees
from probabstract.runtime.arrays import on_host
from probabstract.runtime.placement import Placement, decide
from probabstract_numpy.long_arrays import as_draws
from probabstract_numpy.method_replays import FORWARD, KEEPING, replay_of, substituted
from probabstract_numpy.paths import PullBack
from probabstract_numpy.pointwise import is_in_blocks
from probabstract_numpy.primitives import unbroadcast
from probabstract_numpy.replay import LARGEST_WHOLE, size_of
from probabstract_numpy.routes import NEUTRAL_READERS, Reader, Route

Declines = Callable[[Arrays, Shape | None], bool]
"""Whether to leave a call, with these values and this shape of a draw, to the framework."""


class OnHost:
    """The fast path for whole methods. A plugin subclasses it to say how its tensors come and go."""

    readers: ClassVar[dict[type, Reader]] = {}

    def mode(self, backend: Backend) -> Hashable:
        """The state of the framework that matters to a call, or None while it traces or transforms."""
        return None if backend.is_tracing() else ()

    def declining(self, method: Method, is_tracked: bool) -> Declines | None:
        """If the framework is quicker at some calls of a method, a test for those."""
        return None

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
        call, readers = HostCall(self, method, place, tracked), NEUTRAL_READERS | self.readers
        compute = call.tracked_results if tracked else call.results
        compute = compute if shape is None else partial(as_draws, compute)
        if readers.keys() >= {*(kinds := tuple(map(type, leaves)))}:
            new = Route(partial(self.mode, backend), [readers[kind] for kind in kinds])
            cast(Route, method.routes.setdefault(kinds, new)).learn(leaves, compute)
        return compute(leaves, arrays, shape)


class HostCall:
    """A method in one placement, with the leaves at certain positions tracked. `arrays` show the leaves' values."""

    def __init__(self, path: OnHost, method: Method, place: Placement, tracked: tuple[int, ...]) -> None:
        self.path, self.method, self.place, self.tracked = path, method, place, tracked
        self.replay = replay_of(method, place.dtype, tracked, KEEPING if tracked else FORWARD)
        self.adopt = path.adopt if place.integers == "int64" else self._adopt_with_short_integers
        self.is_left_to_framework = path.declining(method, bool(tracked))

    def results(self, leaves: Arrays, arrays: Arrays, shape: Shape | None) -> Any:
        if (shape or self.is_left_to_framework) and self._declines(arrays, shape):
            return NotImplemented
        outputs = self.replay(arrays, shape)
        if outputs is NotImplemented:
            is_plain_draw = shape and self.method.cost == "elements"  # the host redraws only its rejects
            if not (is_plain_draw or self.replay.is_small(arrays, shape)):
                return NotImplemented
            outputs = self.replay.run(arrays, shape)
        (structure, _), found, _ = outputs
        return self.adopt(found[0]) if structure == "leaf" else trees.unflatten(structure, map(self.adopt, found))

    def tracked_results(self, leaves: Arrays, arrays: Arrays, shape: Shape | None) -> Any:
        if self._declines(arrays, shape):
            return NotImplemented
        place, replay, size = self.place, self.replay, size_of(arrays, shape)
        if self.method.spread and is_in_blocks(size):  # which keep nothing, so the gradient computes them anew
            replay = replay_of(self.method, place.dtype, self.tracked, FORWARD)
        if size > LARGEST_WHOLE and not replay.takes(arrays, shape):
            return NotImplemented
        arrays = [x.copy() for x in arrays]  # the caller may overwrite its tensors before it asks for gradients
        outputs = replay(arrays, shape)
        if outputs is NotImplemented:
            if not replay.is_small(arrays, shape):
                return NotImplemented
            outputs = replay.run(arrays, shape)
        (structure, varies), found, pull_backs = outputs
        results = [*map(self.adopt, found)]
        sources = [x if place.holds(x) else place.convert(x) for x in map(leaves.__getitem__, self.tracked)]
        for index in varies:
            gradient = Gradient(self, arrays, shape, index, pull_backs.get(index))
            results[index] = self.path.connect(results[index], sources, gradient)
        return trees.unflatten(structure, results)

    def _declines(self, arrays: Arrays, shape: Shape | None) -> bool:
        return not is_known(shape or ()) or bool(self.is_left_to_framework and self.is_left_to_framework(arrays, shape))

    def _adopt_with_short_integers(self, x: np.ndarray) -> Array:
        return self.path.adopt(x.astype(np.int32) if x.dtype == np.int64 else x)


class Gradient(NamedTuple):
    """From a cotangent of one result of a call to the gradients of its tracked arguments."""

    call: HostCall
    arrays: Arrays
    shape: Shape | None
    result: int
    kept: PullBack | None
    """Without it, the call is computed anew."""

    def __call__(self, cotangent: Array, sources: Callable[[], Arrays], natively: bool) -> Arrays:
        """A gradient that will itself be differentiated must be found `natively`."""
        path, place = self.call.path, self.call.place
        seen = None if natively or place.backend.is_tracked(cotangent) else ops.peek(cotangent)
        if type(seen) is not np.ndarray:
            return place.run(path.pull_back_natively, self._natively, sources(), cotangent)
        gradients = self.kept and self.kept(np.asarray(seen, place.dtype, "C"))
        return [
            path.adopt(_shaped_like(self.arrays[position], gradient).astype(place.dtype, copy=False))
            for gradient, position in zip(gradients or self._anew(seen), self.call.tracked, strict=True)
        ]

    def _anew(self, cotangent: np.ndarray) -> Arrays:
        backward = replay_of(self.call.method, self.call.place.dtype, self.call.tracked, self.result)
        return backward.or_run([*self.arrays, cotangent], self.shape)[1]

    def _natively(self, sources: Arrays) -> Array:
        results = self.call.method(self.call.place, substituted(self.arrays, self.call.tracked, sources), self.shape)
        return trees.flatten(results)[0][self.result]


def _shaped_like(x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """A pointwise recording gives a slope for each element of the result, or one zero for all."""
    if gradient.shape == x.shape:
        return gradient
    return unbroadcast(gradient, x) if gradient.ndim else np.full(x.shape, gradient)


@primitive
def _connected(*_: Array, value: Array, gradient: Gradient) -> Array:
    return value


def _pull_back_connected(positions: Sequence[int], _: Array, sources: Arrays, keywords: dict[str, Any]) -> Any:
    def pull_back(cotangent: Array) -> list[Array]:
        gradients = keywords["gradient"](cotangent, lambda: sources, ArrayBox in map(type, sources))
        return [gradients[position] for position in positions]

    return pull_back


defvjp_argnums(_connected, _pull_back_connected)
