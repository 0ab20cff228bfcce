"""A call of a built-in method, taken whole: the unit that a backend compiles, or that a plugin's fast path replaces."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from probabstract.ops.transforms import Compiled, partition
from probabstract.parameters.matching import Matcher, matcher
from probabstract.parameters.slicing import batch_ranks
from probabstract.parameters.table import COSTS, Parameterized
from probabstract.parameters.validation import check_values
from probabstract.plugin import Array, Backend, Shape
from probabstract.runtime import trees
from probabstract.runtime.arrays import is_array, is_native
from probabstract.runtime.placement import Placement, decide
from probabstract.runtime.settings import thread
from probabstract.runtime.trees import Node, Static

WHOLE_METHOD = "whole_method"
"""The name of the fast path that takes `(method, place, arrays, shape)`."""
MOST_METHODS = 1024
FAMILIAR, MOST_FAMILIAR = 8, 8
"""Calls after which a method gets a matcher, and the matchers that are kept for one method of one class."""
Run = Callable[[Placement, dict[str, Any]], Any]
Route = Callable[[Sequence[Array], Shape | None], Any]
"""It gets `(arrays, shape)` before their placement is decided, and gives None unless it knows what that would be."""


class Method:
    """A method with everything fixed but its arrays, and for a draw its shape."""

    def __init__(self, run: Run, data: dict[str, Any], constants: dict[str, Any], pointwise: bool) -> None:
        self.run, self.structure, self.constants = run, trees.flatten(data)[1], constants
        objects = [*_objects(data.values())]
        self.kind = type(next(iter(data.values())))
        """Of the object whose method it is."""
        self.cost = max([one._cost for one in objects], key=COSTS.index, default="elements")
        self.has_literals = any(vars(one)["_literals"] for one in objects)
        self.is_by_member = pointwise and self.cost in ("elements", "steps")
        """Whether each member of the whole batch can be computed alone."""
        self.spread: list[bool] | None = None
        """Which arrays hold an element for each of the result's, if those can be computed one by one."""
        if pointwise and all(one._is_pointwise() for one in objects):
            self.spread = [not _is_key(value) for value in data.values() for _ in trees.flatten(value)[0]]
        self.prepared: dict[Any, Any] = {}
        """For a fast path to keep what it has made of this method."""
        self.calls: Counter[tuple[type, ...]] = Counter()
        self.routes: dict[tuple[type, ...], Route] = {}
        """A fast path may leave one here, under the types of a call's arrays."""

    def __call__(self, place: Placement, arrays: Sequence[Array], shape: Shape | None) -> Any:
        arguments = {**trees.unflatten(self.structure, arrays), **self.constants}
        return place.run(self.run, place, arguments if shape is None else {**arguments, "shape": shape})

    def is_elementwise(self, shape: Shape | None) -> bool:
        """Whether its arrays just broadcast. A draw also has a shape, and a log-determinant may sum over events."""
        return self.spread is not None and shape is None and not self.constants.get("event_ndims")

    def newly_familiar_route(self, arrays: Sequence[Array]) -> Route | None:
        """Count a call, and give the route for arrays of these types if they have just come to repay a `Matcher`."""
        kinds = tuple(map(type, arrays))
        self.calls[kinds] += 1
        return self.routes.get(kinds) if self.calls[kinds] == FAMILIAR else None

    def owner(self, arrays: Sequence[Array]) -> Parameterized:
        """The object whose method it is."""
        return next(iter(trees.unflatten(self.structure, arrays).values()))

    def batch_ranks(self, arrays: Sequence[Array]) -> list[int] | None:
        """For one that `is_by_member`, how many axes of each array are batch axes, if the tables tell."""
        ranks, owner = [], self.owner(arrays)
        for name, value in trees.unflatten(self.structure, arrays).items():
            if isinstance(value, Parameterized):
                ranks += batch_ranks(value, 0)
            elif value is not None:
                event = owner._argument_rank(name)
                ranks.append(max(value.ndim - event, 0) if event is not None and is_array(value) else None)
        return None if None in ranks else ranks  # type: ignore[return-value]

    def members(self, arrays: Sequence[Array]) -> int:
        """The size of the largest batch among its objects."""
        objects = _objects(trees.unflatten(self.structure, arrays).values())
        return max([math.prod(one.batch_shape) for one in objects])


_methods: dict[Any, Method] = {}
_familiar: dict[Any, list[tuple[Matcher, Route]]] = {}
era = SimpleNamespace(token=object())
"""Its token changes at each `forget`, for whatever keeps recordings elsewhere."""


def forget() -> None:
    """Drop everything that was recorded or compiled, as when a formula that it may contain is replaced."""
    era.token = object()
    _methods.clear()
    _familiar.clear()
    _compiled.cache_clear()


def hands_over(place: Placement) -> bool:
    """Whether the plugin takes whole methods here, which for the built-in ones means that it runs them on the host."""
    return place.device == "cpu:0" and WHOLE_METHOD in place.backend.fast_paths and not thread.step_by_step


class WholeCalls(NamedTuple):
    """Hands the calls of one formula to the backend's fast path or compiler."""

    run: Run
    constants: Sequence[str]
    as_given: Sequence[str]
    pointwise: bool

    def call(self, names: tuple[str, ...], data: tuple[Any, ...]) -> Any:
        """The result for the arguments of these names, or `NotImplemented` if neither takes it."""
        for matches, route in _familiar.get((self.run, names, type(data[0])), ()):
            if (found := matches(*data)) and (result := route(*found)) is not None:
                return self._decided(names, data, was_declined=True) if result is NotImplemented else result
        return self._decided(names, data, was_declined=False)

    def _decided(self, names: tuple[str, ...], data: tuple[Any, ...], was_declined: bool) -> Any:
        arguments = dict(zip(names, data, strict=True))
        fixed = {name: arguments.pop(name) for name in self.constants if name in arguments}
        like, shape, values = arguments.pop("like", None), fixed.pop("shape", None), tuple(arguments.values())
        if not _is_fusable(values, fixed):
            return NotImplemented
        arrays, structure = trees.flatten(values)
        key = (self.run, names, structure, like is None, *[Static(x) for x in fixed.values()])
        method = _methods.get(key)
        if method is None:
            if len(_methods) >= MOST_METHODS:
                forget()
            method = _methods[key] = Method(self.run, arguments, fixed, self.pointwise)
        if like is None and (route := method.newly_familiar_route(arrays)):
            others = _familiar.get((self.run, names, type(data[0])), [])[: MOST_FAMILIAR - 1]
            _familiar[self.run, names, type(data[0])] = [(matcher(names, data, self.constants), route), *others]
        voices = trees.deciding_values(values) if method.has_literals else arrays
        place = decide(voices if like is None else [*voices, like])
        fast_path = None if was_declined or thread.step_by_step else place.backend.fast_paths.get(WHOLE_METHOD)
        result = fast_path(method, place, arrays, shape) if fast_path else NotImplemented
        if result is not NotImplemented or not _is_for_compiler(method, place.backend, arrays, shape):
            return result
        objects = [*_objects(values)]
        if place.dtype == "float32" and (self.as_given or not all(one._survives_narrowing() for one in objects)):
            return NotImplemented
        for one in objects:
            check_values(one)  # while the values can still be seen
        ready = [_compiler_input(place, x) for x in arrays]
        return place.run(_compiled(method, place, shape, len(ready)), ready)


def _is_for_compiler(method: Method, backend: Backend, arrays: Sequence[Array], shape: Shape | None) -> bool:
    """A long elementwise method is so even as part of another, unless that is already being taken as one loop."""
    if backend.fuses_methods and thread.placement is None:
        return True
    is_long = method.is_elementwise(shape) and any(map(backend.is_long_in_cpu_code, arrays))
    return is_long and not backend.differentiates_forwards()


def _is_key(value: Any) -> bool:
    return isinstance(value, Node) and not isinstance(value, Parameterized)


def _objects(values: Iterable[Any]) -> Iterator[Parameterized]:
    """The objects among `values`, with their parts at every depth."""
    for value in values:
        if isinstance(value, Parameterized):
            yield value
            yield from _objects(vars(value).values())
        elif isinstance(value, tuple):
            yield from _objects(value)


def _is_fusable(data: Sequence[Any], constants: dict[str, Any]) -> bool:
    """Whether none of a user's code would run."""
    functions = [value for value in constants.values() if callable(value)]
    is_ours = all(inspect.isfunction(one) and one.__module__.startswith("probabstract.") for one in functions)
    return is_ours and all(one._is_fusable() for one in _objects(data))


def _compiler_input(place: Placement, x: Array) -> Array:
    x = float(x) if isinstance(x, int) else x
    return x if is_native(x) or (type(x) is float and place.device in (None, "cpu:0")) else place.convert(x)


@lru_cache(maxsize=MOST_METHODS)
def _compiled(method: Method, place: Placement, shape: Shape | None, count: int) -> Compiled:
    _, rest = partition((0.0,) * count)
    fuse = partial(place.backend.fuse_method, elementwise=method.is_elementwise(shape))
    return Compiled(lambda *arrays: method(place, arrays, shape), rest, place, fuse)
