"""Compiling and differentiating functions of trees, with the framework's own machinery."""

from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from probabstract.plugin import Array
from probabstract.plugin.bytecode import is_interpreted
from probabstract.plugin.discovery import owner_of
from probabstract.runtime import settings, trees
from probabstract.runtime.arrays import is_array, is_native, on_host, shape_of
from probabstract.runtime.placement import Placement, decide
from probabstract.runtime.settings import thread
from probabstract.runtime.trees import Static, Structure

FAR = 1e5
WHOLE_FUNCTION = "whole_function"
"""The name of the fast path that takes `(function, rest, place)`, and gives a function of `(data, on_backend)`."""
TRAITS = "traits"
"""That of the one that takes `(backend, leaves)`. What it gives is equal for leaves that are placed alike, or None."""
IS_PURE = "is_pure"
"""And of the one that says whether `(function, constants, also_allowed)` uses nothing but its arguments and ours."""
MOST_FAMILIAR = 64


def _is_data(leaf: Any) -> bool:
    """Python integers, booleans and strings are constants: they may be shapes, or choose a branch."""
    return isinstance(leaf, (float, list)) or (not isinstance(leaf, (int, str)) and is_array(leaf))


def _is_far_from_zero(leaf: Any) -> bool:
    """Whether neutral float64 data has a column, such as timestamps, whose differences float32 would blur."""
    if isinstance(leaf, float) or is_native(leaf) or is_interpreted():
        return False
    x = on_host(leaf)
    if x.dtype != np.float64 or x.size < 2 or not (np.abs(x[0]) > FAR).any():
        return False
    low, high = x.min(0), x.max(0)
    return bool(((np.abs(low) > FAR) & (low < high) & (np.abs(low + high) > 4 * (high - low))).any())


def partition(tree: Any, dtype: str = "float64") -> tuple[list[Array], Structure]:
    """The data in a tree, and everything else as a hashable whole.

    Data that would not survive conversion to `dtype` is left among the rest, so that a kernel can centre it first.
    """
    leaves, structure = trees.flatten(tree)
    is_data = [_is_data(leaf) and not (dtype == "float32" and _is_far_from_zero(leaf)) for leaf in leaves]
    constants = tuple(
        [
            None if varies else Static(np.array(leaf) if _is_data(leaf) else leaf)
            for leaf, varies in zip(leaves, is_data, strict=True)
        ]
    )
    return [leaf for leaf, varies in zip(leaves, is_data, strict=True) if varies], (structure, constants)


def combine(rest: Structure, data: Sequence[Array]) -> Any:
    """The inverse of `partition`."""
    structure, constants = rest
    arrays = iter(data)
    return trees.unflatten(structure, [next(arrays) if constant is None else constant.value for constant in constants])


class Compiled:
    """A function of trees with everything but its data fixed, passed through one of a backend's compilers."""

    def __init__(
        self, function: Callable[..., Any], rest: Structure, place: Placement, compiler: Callable[..., Any]
    ) -> None:
        # What is not data in the result is seen only while tracing, and may differ from one input shape to another.
        self.results: dict[Any, Structure] = {}
        self.place = place

        def flat(*data: Array) -> list[Array]:
            outputs, result = partition(function(*combine(rest, data)))
            self.results[self._shapes(data)] = self.results[None] = result
            return [place.convert(output) if isinstance(output, (float, list)) else output for output in outputs]

        self.flat = compiler(flat)

    @staticmethod
    def _shapes(data: Sequence[Array]) -> Any:
        return tuple([tuple(getattr(x, "shape", ())) for x in data])

    def __call__(self, data: Sequence[Array]) -> Any:
        outputs = self.flat(*data)
        return combine(self.results.get(self._shapes(data), self.results[None]), outputs)


def _as_caller(place: Placement, function: Callable[..., Any], *arguments: Any) -> Any:
    """Run on the placement's device. Neutral data inside still decides for itself, as it does without a transform."""
    outer = thread.placement

    def run() -> Any:
        thread.placement = outer
        return function(*arguments)

    return place.run(run)


def jit(function: Callable[..., Any], *, in_haste: bool = False) -> Callable[..., Any]:
    """Compile `function` on the backend that each call decides. On NumPy and torch it still does all that it did.

    Arrays and floats are traced. Other arguments, integers among them, are constants, and a new value compiles anew.
    Compiling `in_haste` can take a third of the time, and gives code that may be slower on large arrays.
    """

    @lru_cache(maxsize=256)
    def compiled(rest: Structure, place: Placement, _: settings.Settings) -> Compiled:
        compiler = place.backend.jit_in_haste if in_haste else place.backend.jit
        return Compiled(lambda args, kwargs: function(*args, **kwargs), rest, place, compiler)

    @lru_cache(maxsize=16)
    def whole(rest: Structure, place: Placement, _: settings.Settings) -> Callable[..., Any]:
        return place.backend.fast_paths[WHOLE_FUNCTION](function, rest, place)

    def run(rest: Structure, place: Placement, is_converted: bool, data: Sequence[Array]) -> Any:
        def on_backend() -> Any:
            arrays = data if is_converted else [place.convert(leaf) for leaf in data]
            if is_interpreted() or not place.backend.has_compiler:
                args, kwargs = combine(rest, arrays)
                return _as_caller(place, lambda: function(*args, **kwargs))
            return _as_caller(place, compiled(rest, place, settings.current()), arrays)

        if is_interpreted() or WHOLE_FUNCTION not in place.backend.fast_paths:
            return on_backend()
        return whole(rest, place, settings.current())(data, on_backend)

    familiar: dict[Any, tuple[Structure, Placement, bool]] = {}

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = trees.flatten((args, kwargs))
        traits = None if is_interpreted() else _traits(leaves)
        key = traits and (structure, traits, thread.placement, settings.current())
        if key and (found := familiar.get(key)):
            return run(*found, leaves)
        place = decide(trees.deciding_values((args, kwargs)))
        data, rest = partition((args, kwargs), place.dtype)
        if key and len(familiar) < MOST_FAMILIAR:
            familiar[key] = rest, place, all(place.convert(leaf) is leaf for leaf in data)
        return run(rest, place, False, data)

    return call


def _traits(leaves: Sequence[Any]) -> Any:
    """All that the placement and conversion of some tensors depend on, if their plugin can tell at a glance."""
    backend = owner_of(type(leaves[0])) if leaves else None
    read = backend and backend.fast_paths.get(TRAITS)
    return read(backend, leaves) if read else None


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives `function`'s scalar value, and its gradient in the shape of the tree at `argnums`.

    With `has_aux`, `function` returns the scalar and a tree of further results, and the value is that pair.
    """
    positions = [argnums] if isinstance(argnums, int) else list(argnums)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        place = decide(trees.deciding_values((args, kwargs)))
        variables, structure = trees.flatten(tuple([args[position] for position in positions]))
        data, rest = partition((args, kwargs), place.dtype)
        args, kwargs = combine(rest, [place.convert(leaf) for leaf in data])
        further = []

        def flat(arrays: Sequence[Array]) -> list[Array]:
            arguments = list(args)
            for position, tree in zip(positions, trees.unflatten(structure, arrays), strict=True):
                arguments[position] = tree
            result = function(*arguments, **kwargs)
            value, aux = result if has_aux else (result, None)
            if not (isinstance(value, (int, float)) or is_array(value)) or shape_of(value) != ():
                found = f"the shape {shape_of(value)}" if is_array(value) else f"a {type(value).__name__}"
                raise ValueError(f"a gradient needs a function that returns one number, and this returned {found}")
            aux_data, aux_rest = partition(aux)
            further.append(aux_rest)
            return [decide([*arrays, value]).floats(value), *[place.convert(leaf) for leaf in aux_data]]

        outputs, gradients = _as_caller(place, place.backend.value_and_grad, flat, [place.floats(x) for x in variables])
        gradient = trees.unflatten(structure, gradients)
        value = (outputs[0], combine(further[-1], outputs[1:])) if has_aux else outputs[0]
        return value, gradient[0] if isinstance(argnums, int) else gradient

    return call


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient alone, or with `has_aux` the gradient and the further results."""
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return call
