"""Taking a call straight to the host, if its arguments have the traits of one that went there before."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import attrgetter, call
from typing import Any, NamedTuple

import numpy as np

from probabstract.plugin import Shape
from probabstract.plugin.contract import Arrays
from probabstract.runtime.settings import current, thread


class Reader(NamedTuple):
    """The quick way to look at one type of argument."""

    traits: Callable[[Any], Hashable]
    """All that its say in the placement, and whether it is tracked, depend on."""
    view: Callable[[Any], np.ndarray]
    """Its values. This is asked only of one with the traits of an argument that was `seen`."""


NEUTRAL_READERS = {
    np.ndarray: Reader(attrgetter("dtype"), np.asarray),
    np.float64: Reader(type, np.array),
    np.float32: Reader(type, np.array),
    float: Reader(type, np.array),
    int: Reader(type, partial(np.array, dtype=float)),
}


class Route:
    """For arguments of certain types. `mode()` gives the state of their framework, or None if it rules a route out."""

    def __init__(self, mode: Callable[[], Hashable], readers: Sequence[Reader]) -> None:
        self.mode, self.traits, self.views = mode, [one.traits for one in readers], [one.view for one in readers]
        self.known: dict[Any, Callable[[Arrays, Arrays, Shape | None], Any]] = {}

    def learn(self, leaves: Arrays, compute: Callable[[Arrays, Arrays, Shape | None], Any]) -> None:
        """Later arguments like these go to `compute`, with their values and the shape of a draw."""
        if (mode := self.mode()) is not None:
            self.known[self._key(mode, leaves)] = compute

    def __call__(self, leaves: Arrays, shape: Shape | None) -> Any:
        mode = self.mode()
        compute = mode is not None and self.known.get(self._key(mode, leaves))
        return compute(leaves, [*map(call, self.views, leaves)], shape) if compute else None

    def _key(self, mode: Hashable, leaves: Arrays) -> Any:
        """All that the placement of a call depends on."""
        return mode, thread.placement, thread.step_by_step, current(), *map(call, self.traits, leaves)
