"""The recordings of one function for one kind of arguments. Each follows one way through its branches."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from probabstract.plugin.contract import Arrays
from probabstract_numpy.programs import Program
from probabstract_numpy.recording import Tape, Unrecordable, handed_over
from probabstract_numpy.steps import Ending

MOST_PATHS = 16
SPECULATIONS = 2
"""Only the first recordings speculate, or small inputs would use up the paths by chance."""

PullBack: TypeAlias = Callable[[Any], list[Any] | None]
Outputs: TypeAlias = tuple[Any, list[Any], dict[int, PullBack]]
"""Anything constant about a result; its arrays; and for the positions of any of those, a function from its cotangent to
gradients, which gives None if it cannot."""
Function: TypeAlias = Callable[[Arrays, Any], Outputs]
"""Of arrays and the shape of a draw, or None."""


class Paths(list[Program]):
    """The latest to have held comes first. They take no lock, since a formula may wait on threads."""

    def outputs(self, arrays: Arrays, record: Callable[[bool], Program]) -> Outputs:
        """By a path that holds, or if there is room by a new one from `record(speculates)`. Else `NotImplemented`."""
        outputs = self._by_first_that_holds(known := self[:], arrays)
        if outputs is None and len(known) < MOST_PATHS:
            path = record(len(known) < SPECULATIONS)
            outputs = self._by_first_that_holds([one for one in self if one not in known], arrays)  # another thread's
            if outputs is None:
                self.insert(0, path)
                outputs = path(*arrays)
        return NotImplemented if outputs is None else outputs

    def _by_first_that_holds(self, candidates: Sequence[Program], arrays: Arrays) -> Outputs | None:
        for path in candidates:
            if (outputs := path(*arrays)) is not None:
                if path is not self[0]:
                    self[:] = [path, *[other for other in self if other is not path]]
                return outputs
        return None


def new_path(function: Function, tape: Tape, inputs: Arrays, shape: Any) -> Program:
    """If anything goes wrong, an invalid parameter included, the path declines and the real run says it properly."""
    with suppress(Exception), np.errstate(all="ignore"):
        constant, results, pull_backs = function(inputs, shape)
        outputs = [tape.operand(x) for x in results]
        if tape.length and not all(x.is_spread for x in outputs):
            raise Unrecordable("a result that is not pointwise")
        tape.constants["constant"] = constant
        inner = {i: tape.pull_back(one, outputs[i]) for i, one in pull_backs.items()}
        names, kept = {x.name for x in outputs}, {name for one in inner.values() for name in one.needed}
        listed = ", ".join(f"{i}: {one.expression}" for i, one in inner.items())
        return tape.program(Ending(f"constant, {handed_over(outputs, names - kept)}, {{{listed}}}", names | kept))
    return tape.program(Ending("NotImplemented", set()))
