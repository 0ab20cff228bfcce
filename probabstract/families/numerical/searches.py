"""Running a loop over a distribution as one routine, and giving its answer a gradient afterwards."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

from probabstract import ops
from probabstract.ops import Array
from probabstract.parameters import Parameterized, constraints
from probabstract.parameters.constraints import Interval
from probabstract.plugin.bytecode import is_interpreted, run_for_real
from probabstract.runtime import trees
from probabstract.runtime.placement import decide
from probabstract.runtime.trees import Static, Structure

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution

_SEARCHES: dict[str, Callable[..., Any]] = {}
_NUMBERS: dict[Structure, int] = {}
_STRUCTURES: list[Structure] = []
"""A routine's constants must be literals, so it is told the shape of a distribution's tree by number."""


def search(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run `function(distribution, *arrays, **constants)` as a routine that no gradient passes through."""
    name = function.__name__
    _SEARCHES[name] = function

    @wraps(function)
    def call(distribution: "Distribution", *arrays: Array, **constants: Any) -> Any:
        leaves, structure = trees.flatten((distribution, *arrays))
        leaves = [ops.stop_gradient(leaf) for leaf in leaves]
        if _can_be_numbered(distribution):
            return _numbered_search(*leaves, name=name, tree=_number(_unwrapped(structure)), **constants)
        found = _run(name, structure, leaves, constants)
        return trees.map_leaves(ops.stop_gradient, found)  # a user's formula may close over a variable

    return call


def slopes_on_demand(function: Callable[..., Array]) -> Callable[["Distribution", Array, Array], Array]:
    """From a search for the slopes of `x` in each entry of a vector, make a function `(distribution, x, vector)`.

    It gives zeros in the shape of `x` that have those slopes, and searches only if the vector is differentiated.
    """
    slopes = search(function)

    def call(distribution: "Distribution", x: Array, vector: Array) -> Array:
        if not _can_be_numbered(distribution):
            return _sloped_zeros(vector, slopes(distribution, x))
        leaves, structure = trees.flatten((distribution, x))
        leaves = [ops.stop_gradient(leaf) for leaf in leaves]
        return _searched_zeros(vector, *leaves, name=function.__name__, tree=_number(_unwrapped(structure)))

    return call


@ops.routine()
def _sloped_zeros(vector: Array, slopes: Array) -> Array:
    return ops.zeros(ops.shape(slopes)[:-1])


@ops.routine(keeps_integers=True)
def _searched_zeros(vector: Array, *leaves: Array, name: str, tree: int) -> Array:
    return ops.zeros_like(leaves[-1])


def _searched_slopes(wanted: Sequence[bool], _: Any, vector: Array, *leaves: Array, **call: Any) -> list[Array]:
    return [_numbered_search(*leaves, **call) if wanted[0] else None, *[None] * len(leaves)]


_sloped_zeros.partials = lambda wanted, _, vector, slopes: [slopes, None]
_searched_zeros.partials = _searched_slopes


def _can_be_numbered(distribution: "Distribution") -> bool:
    return is_interpreted() or all(one._is_fusable() for one in with_parts(distribution))


def _run(name: str, structure: Structure, leaves: Sequence[Array], constants: dict[str, Any]) -> Any:
    distribution, *arrays = trees.unflatten(structure, leaves)
    return _SEARCHES[name](distribution._placed(decide(leaves)), *arrays, **constants)


@ops.routine(fused=True, keeps_integers=True)
def _numbered_search(*leaves: Array, name: str, tree: int, **constants: Any) -> Any:
    return _run(name, _STRUCTURES[tree], leaves, constants)


def _unwrapped(structure: Any) -> Any:
    """The structure in plain tuples, which a compiler that reads bytecode can hand over as a constant."""
    if isinstance(structure, Static):
        return Static, structure.value
    return tuple([_unwrapped(one) for one in structure]) if isinstance(structure, tuple) else structure


def _wrapped(plain: Any) -> Structure:
    if not isinstance(plain, tuple):
        return plain
    return Static(plain[1]) if plain and plain[0] is Static else tuple([_wrapped(one) for one in plain])


@run_for_real
def _number(plain: Any) -> int:
    structure = _wrapped(plain)
    if structure not in _NUMBERS:
        _STRUCTURES.append(structure)
        _NUMBERS[structure] = _STRUCTURES.index(structure)
    return _NUMBERS[structure]


def with_parts(whole: Any) -> list[Any]:
    """The object, and its parts at every depth."""
    if isinstance(whole, tuple):
        return [one for member in whole for one in with_parts(member)]
    return [whole, *with_parts(tuple(whole._attributes().values()))] if isinstance(whole, Parameterized) else []


@ops.routine()
def carrying(value: Array, source: Array) -> Array:
    """`value`, with the gradient of `source`, which has the same shape."""
    return value


carrying.derivatives(None, lambda value, *_: ops.ones_like(value))


def implicit(root: Array, miss: Callable[[Array], Array], slope: Array) -> Array:
    """A constant `root` of the function `miss`, which has this `slope` there, made to move as the function does.

    Each of Newton's steps, taken with no change of value, makes one more order of derivatives right.
    """
    is_regular = ops.isfinite(slope) & (slope != 0)
    inverse = ops.stop_gradient(ops.where(is_regular, 1 / slope, 0))
    x = root
    for _ in range(2):
        x = carrying(root, x - miss(x) * inverse)
    return x


def scalar_support(distribution: "Distribution") -> Interval:
    support = distribution._support()
    if isinstance(support, Interval):
        return support
    return constraints.integer if support.is_discrete else constraints.real


def ends(distribution: "Distribution") -> tuple[Array, Array]:
    """The bounds of the support, in the shape of the batch."""
    support, batch = scalar_support(distribution), distribution.batch_shape
    low, high = [ops.broadcast_to(ops.asarray(end, dtype=float), batch) for end in (support.low, support.high)]
    return low, high


def leading(values: Any, x: Array) -> Array:
    """Constants along a new first axis, ahead of the axes of `x`."""
    return ops.reshape(ops.asarray(values, dtype=float), (-1, *[1] * x.ndim))


def repeat_until(is_done: Callable[[Any], Array], step: Callable[[Any], Any], state: Any, most: int) -> Any:
    """Apply `step` to each element until it `is_done`, or `most` times. No answer depends on the rest of the batch."""

    def advance(counted: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
        count, was_done, old = counted
        new = trees.map_leaves(lambda kept, one: ops.where(was_done, kept, one), old, step(old))
        return count + 1, is_done(new), new

    start = ops.zeros((), dtype="int32"), is_done(state), state
    return ops.while_loop(lambda counted: (counted[0] < most) & ~ops.all(counted[1]), advance, start)[2]
