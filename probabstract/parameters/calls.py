"""What happens between a public method and its formula."""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from probabstract.ops.dispatch import assembled
from probabstract.ops.transforms import Compiled, partition
from probabstract.parameters.table import Parameterized
from probabstract.parameters.validation import check_values
from probabstract.runtime import trees
from probabstract.runtime.arrays import Deferred, dtype_of, is_native
from probabstract.runtime.placement import Placement, decide
from probabstract.runtime.settings import thread
from probabstract.runtime.trees import Node, Structure

Method = TypeVar("Method", bound=Callable[..., Any])


def placed(*, constants: Sequence[str] = (), as_given: Sequence[str] = ()) -> Callable[[Method], Method]:
    """Run a method, or a function of objects, where its arguments decide.

    The body sees objects with checked, native parameters, arrays as native floats (booleans stay booleans), and neutral
    data following the same placement. Arguments named in `constants` pass through and have no say. Those in `as_given`
    have a say but are not converted. One named `like` has a say and nothing else.
    """

    def decorate(formula: Method) -> Method:
        names = tuple(inspect.signature(formula).parameters)

        def run(place: Placement, arguments: dict[str, Any]) -> Any:
            kept = (*constants, *as_given, "like")
            return formula(
                **{name: value if name in kept else _converted(place, value) for name, value in arguments.items()}
            )

        @wraps(formula)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not kwargs and _are_placed(args, thread.placement):
                return formula(*args)
            arguments = dict(zip(names, args, strict=False))
            if len(args) > len(names) or any(name in arguments for name in kwargs):
                return formula(*args, **kwargs)  # for Python's own complaint
            arguments.update(kwargs)
            if "name" not in names:
                arguments.pop("name", None)  # TFP's methods take one, for their graph nodes
            data = [value for name, value in arguments.items() if name not in constants]
            place = decide(trees.deciding_values(data))
            if place.backend.fuses_methods and thread.placement is None and not as_given:
                objects = _objects(data)
                if all(one._is_fusable() for one in objects) and _are_plain(arguments, constants):
                    for one in objects:
                        check_values(one)  # while the values can still be seen
                    return place.run(_run_fused, run, place, arguments, constants)
            return place.run(run, place, arguments)

        return cast(Method, call)

    return decorate


def _are_placed(values: Sequence[Any], place: Placement | None) -> bool:
    """Whether there is nothing to decide or convert, as when one formula calls another's method."""
    return place is not None and all(
        vars(value).get("_placement") is place if isinstance(value, Parameterized) else place.holds(value)
        for value in values
    )


def _converted(place: Placement, value: Any) -> Any:
    if value is None or place.holds(value):
        return value
    if isinstance(value, Deferred):
        return place.floats(value.value())
    if isinstance(value, Parameterized):
        return value._placed(place)
    if isinstance(value, Node):
        return trees.map_leaves(place.convert, value)
    value = assembled(value)
    return place.convert(value) if dtype_of(value) == "bool" and not isinstance(value, bool) else place.floats(value)


def _objects(values: Sequence[Any]) -> list[Parameterized]:
    """The objects among `values`, with their parts at every depth."""
    found = []
    for value in values:
        if isinstance(value, Parameterized):
            found += [value, *_objects(list(vars(value).values()))]
        elif isinstance(value, tuple):
            found += _objects(value)
    return found


def _are_plain(arguments: dict[str, Any], constants: Sequence[str]) -> bool:
    """Whether no constant is a user's function."""
    functions = [value for name, value in arguments.items() if name in constants and callable(value)]
    return all(function.__module__.startswith("probabstract.") for function in functions)


def _run_fused(run: Callable[..., Any], place: Placement, arguments: dict[str, Any], constants: Sequence[str]) -> Any:
    fixed = tuple([(name, trees.Static(value)) for name, value in arguments.items() if name in constants])
    varying = {
        name: _as_data(place, value) for name, value in arguments.items() if name not in constants and name != "like"
    }
    data, rest = partition((varying,))
    ready = [
        x if is_native(x) or (type(x) is float and place.device in (None, "cpu:0")) else place.convert(x) for x in data
    ]
    return _fused(run, place, fixed, rest)(ready)


def _as_data(place: Placement, value: Any) -> Any:
    if isinstance(value, int):
        return float(value)
    return _converted(place, value) if isinstance(value, (list, tuple)) else value


@lru_cache(maxsize=1024)
def _fused(run: Callable[..., Any], place: Placement, fixed: Any, rest: Structure) -> Compiled:
    def method(varying: dict[str, Any]) -> Any:
        return place.run(run, place, {**varying, **{name: constant.value for name, constant in fixed}})

    return Compiled(method, rest, place, place.backend.fuse)
