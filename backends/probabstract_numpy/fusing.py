"""What this backend does for a routine in place of compiling it."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

from autograd.numpy.numpy_boxes import ArrayBox

from probabstract.plugin import Array
from probabstract.plugin.contract import Arrays
from probabstract.runtime import trees
from probabstract.runtime.placement import host
from probabstract.runtime.settings import thread
from probabstract_numpy.paths import MOST_PATHS, Function, Outputs
from probabstract_numpy.pointwise import Pointwise
from probabstract_numpy.programs import Program
from probabstract_numpy.recording import Recorded, Unrecordable
from probabstract_numpy.replay import Replay, layout_of

_RANK_AND_DTYPE = attrgetter("ndim", "dtype")
_EARLIER: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


@lru_cache(maxsize=1024)
def _spread(*arguments: tuple[int, Any]) -> tuple[bool, ...]:
    """A single integer is a word of a key or the number of an attempt, which the random routines take as such."""
    return tuple([ndim > 0 or dtype.kind != "i" for ndim, dtype in arguments])


class _Resumed(Replay):
    """It takes a path from the `earlier` replays of its function where one holds, and else adds to theirs.

    None speculates, so that is the very path that it would have recorded, and only its speed shows what ran before.
    """

    def __init__(self, function: Function, earlier: deque[tuple[Any, Program]]) -> None:
        super().__init__(function)
        self.earlier = earlier

    def _record(self, arrays: Arrays, shape: Any, speculates: bool) -> Program:
        key = layout_of(arrays, None)
        for other, path in [*self.earlier]:
            if other == key and path(*arrays) is not None:
                return path
        self.earlier.appendleft((key, path := super()._record(arrays, shape, speculates=False)))
        return path


def fuse(function: Callable[..., Any], elementwise: bool = False) -> Callable[..., Any]:
    """`function`, replayed where it can be. Inside another recording it is written out, or if it loops is one step."""
    replays: dict[Any, Replay] = {}

    def flat(arrays: Sequence[Array], _: None) -> Outputs:
        leaves, structure = trees.flatten(function(*arrays))
        return structure, leaves, {}

    def in_one_step(arrays: Sequence[Array], model: Recorded) -> Any:
        structures: list[trees.Structure] = [None]

        def leaves_of(*values: Array) -> tuple[Array, ...]:
            leaves, structures[0] = trees.flatten(call(*values))
            return tuple(leaves)

        leaves = model.tape.record(leaves_of, arrays, elementwise)
        if not elementwise:  # the values may decide how long its results are, and later steps hold those lengths
            shapes = [x.shape for x in leaves]
            model.tape.record(lambda *found: [x.shape for x in found] == shapes, leaves, False)
        return trees.unflatten(structures[0], leaves)

    def call(*arrays: Array) -> Any:
        kinds = [*map(type, arrays)]
        if ArrayBox in kinds or thread.step_by_step:
            return function(*arrays)
        if Recorded in kinds:
            model = arrays[kinds.index(Recorded)]
            count = len(model.tape.steps)
            try:
                return function(*arrays)
            except Unrecordable:
                model.tape.rewind(count)
                return in_one_step(arrays, model)
        spread = _spread(*map(_RANK_AND_DTYPE, arrays)) if elementwise else None
        if spread not in replays:
            earlier = _EARLIER.setdefault(function, deque(maxlen=4 * MOST_PATHS))
            replays[spread] = _Resumed(flat, earlier) if spread is None else Pointwise(flat, spread)
        outputs = replays[spread](arrays)
        return function(*arrays) if outputs is NotImplemented else trees.unflatten(*outputs[:2])

    return call


@lru_cache(maxsize=256)
def replayed(formula: Callable[..., Any], dtype: str, options: tuple[tuple[str, Any], ...] = ()) -> Callable[..., Any]:
    """An elementwise formula of the core's, as a function of host arrays."""
    return fuse(lambda *arrays: host(dtype).run(lambda: formula(*arrays, **dict(options))), elementwise=True)
