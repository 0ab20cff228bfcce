"""What happens between a public method and its formula."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

from probabstract.ops.dispatch import assembled
from probabstract.ops.shapes import is_known
from probabstract.parameters.methods import WholeCalls
from probabstract.parameters.table import Parameterized
from probabstract.plugin.bytecode import is_interpreted
from probabstract.runtime import trees
from probabstract.runtime.arrays import Deferred, dtype_of, is_tracked
from probabstract.runtime.placement import Placement, decide, host
from probabstract.runtime.settings import thread
from probabstract.runtime.trees import Node

LONG, NEVER_WHOLE = 2**13, 2**18
Formula = TypeVar("Formula", bound=Callable[..., Any])


def placed(
    *, constants: Sequence[str] = (), as_given: Sequence[str] = (), pointwise: bool = False, is_pure: bool = True
) -> Callable[[Formula], Formula]:
    """Run a method, or a function of objects, where its arguments decide.

    The body sees objects with checked, native parameters, arrays as native floats (booleans stay booleans), and neutral
    data following the same placement. Arguments named in `constants` pass through and have no say. Those in `as_given`
    have a say but are not converted. One named `like` has a say and nothing else.

    A `pointwise` method has one result for each member of the broadcast of all its arguments' batches and of a constant
    named `shape`, and no result depends on another member. A method is not pure if a constant may be a function that
    holds arrays of its own, which nothing could record or compile it for.
    """

    def decorate(formula: Formula) -> Formula:
        names = tuple(inspect.signature(formula).parameters)
        kept, is_data = (*constants, *as_given, "like"), [name not in constants for name in names]

        def run(place: Placement, arguments: dict[str, Any]) -> Any:
            return formula(
                **{name: value if name in kept else _converted(place, value) for name, value in arguments.items()}
            )

        whole = WholeCalls(run, constants, as_given, pointwise)

        @wraps(formula)
        def call(*args: Any, **kwargs: Any) -> Any:
            outer, given = thread.placement, names[: len(args)]
            if outer is not None and not kwargs and _are_placed(args, is_data, outer):
                result = whole.call(given, args) if pointwise and _is_long(args, outer) else NotImplemented
                return formula(*args) if result is NotImplemented else result
            if len(args) > len(names) or (kwargs and any(name in given for name in kwargs)):
                return formula(*args, **kwargs)  # for Python's own complaint
            if kwargs:
                # TFP's methods take a name, for their graph nodes.
                keywords = {name: value for name, value in kwargs.items() if name != "name" or name in names}
                given, args = (*given, *keywords), (*args, *keywords.values())
            is_nested = outer is not None and args and isinstance(args[0], Parameterized) and args[0]._is_placed(outer)
            if (pointwise and _is_long(args, outer)) if is_nested else (is_pure and args and not is_interpreted()):
                result = whole.call(given, args)
                if result is not NotImplemented:
                    return result
            arguments = dict(zip(given, args, strict=True))
            place = decide(trees.deciding_values([value for name, value in arguments.items() if name not in constants]))
            return place.run(run, place, arguments)

        return cast(Formula, call)

    return decorate


def _are_placed(values: Sequence[Any], is_data: Sequence[bool], place: Placement) -> bool:
    """Whether there is nothing to decide or convert, as when one formula calls another's method."""
    for value, has_a_say in zip(values, is_data, strict=False):
        if has_a_say and not (value._is_placed(place) if isinstance(value, Parameterized) else place.holds(value)):
            return False
    return True


def _is_long(arguments: Sequence[Any], place: Placement) -> bool:
    """Whether a part's method, called by a whole that is not being replayed, is worth taking by itself.

    Its gradient then rounds otherwise, so on the host that waits for a size at which no whole is ever recorded.
    """
    if is_interpreted():
        return False
    last = arguments[-1]
    shape = last if type(last) is tuple else getattr(last, "shape", ()) or arguments[0].batch_shape
    size = math.prod(shape) if is_known(shape) else 0
    if not LONG < size <= NEVER_WHOLE:
        return size > LONG
    return place != host(place.dtype) or not any(map(is_tracked, trees.flatten(arguments)[0]))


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
