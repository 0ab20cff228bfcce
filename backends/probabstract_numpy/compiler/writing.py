"""Running a kernel's formula on stand-ins for its elements, so that each operation writes its instructions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from probabstract.plugin.contract import Arrays
from probabstract.runtime import trees
from probabstract_numpy.compiler.elementary import multiply_add
from probabstract_numpy.compiler.vectors import Builder, Operation, Vector, alike, where
from probabstract_numpy.long_arrays import LONG
from probabstract_numpy.recording import ARRAYS, Recorded, Tape

Finder = Callable[[Any, Sequence[Any]], Operation | None]
"""From a function and arguments like those that it is given, what a loop does in its place."""
_ARRAYS: Any = (Recorded, *ARRAYS)


class Writer(Tape):
    """Its arrays have no axes, and hold vectors in place of values."""

    def __init__(self, builder: Builder, operation_for: Finder) -> None:
        super().__init__(LONG, speculates=False)
        self.builder, self.operation_for = builder, operation_for

    def lane(self, x: Vector) -> Recorded:
        element = Recorded(self, "", x, False)
        element.is_hidden = True
        return element

    def vector(self, x: Any) -> Any:
        return x.value if type(x) is Recorded else self.builder.constant(x)

    def record(self, function: Callable[..., Any], arguments: Sequence[Any], *_: Any) -> Recorded:
        like = [np.empty(LONG, x.dtype) if isinstance(x, _ARRAYS) else x for x in arguments]
        operation = self.operation_for(function, like)
        if operation is None:
            raise TypeError(f"a kernel cannot compute {function}")
        operands = [*map(self.vector, arguments)]
        is_sum = function in (np.add, np.subtract)
        return self.lane(_fused(function, *alike(*operands)) if is_sum else operation(*operands))

    def replace_where(self, mask: Recorded, function: Callable[..., Any], arguments: Arrays, base: Any) -> Recorded:
        return self.lane(self.vector(base).unless(mask.value, lambda: self.vector(function(*arguments))))

    def while_loop(self, proceed: Callable[[Arrays], Any], step: Callable[[Arrays], Arrays], state: Arrays) -> Arrays:
        """A lane that is done keeps its state until all are."""

        def is_going(vectors: Sequence[Vector]) -> Vector:
            return self.vector(proceed([*map(self.lane, vectors)]))

        def advance(vectors: Sequence[Vector], going: Vector) -> list[Vector]:
            following = step([*map(self.lane, vectors)])
            return [where(going, self.vector(new), old) for new, old in zip(following, vectors, strict=True)]

        return [*map(self.lane, self.builder.while_any(is_going, advance, [*map(self.vector, state)]))]


def _fused(function: Any, a: Vector, b: Vector) -> Vector:
    """A sum or a difference, in one step with a product that is part of it. No NumPy twin has to round alike."""
    if a.factors:
        return multiply_add(*a.factors, b if function is np.add else -b)
    if b.factors:
        return multiply_add(b.factors[0], b.factors[1] if function is np.add else -b.factors[1], a)
    return a + b if function is np.add else a - b


class _Argument(Vector):
    """A kernel must round alike by itself and inside a loop that multiplied to make its argument."""

    @property
    def factors(self) -> list[Vector]:
        return []


def written_out(formula: Callable[..., Any], operation_for: Finder, *operands: Vector) -> Any:
    writer = Writer(operands[0].builder, operation_for)
    lanes = [writer.lane(_Argument(x.builder, x.value, x.dtype)) for x in operands]
    return trees.map_leaves(writer.vector, formula(*lanes))
