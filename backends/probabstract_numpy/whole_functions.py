"""`pa.jit` by a recording, for a function that cannot tell the difference: one that is pure, on small host arrays."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from probabstract.ops.transforms import combine
from probabstract.plugin import Array
from probabstract.plugin.contract import Arrays
from probabstract.runtime import trees
from probabstract.runtime.arrays import is_native
from probabstract.runtime.placement import Placement, host
from probabstract.runtime.settings import thread, using
from probabstract_numpy.paths import Outputs
from probabstract_numpy.purity import Impure, Reads, is_small
from probabstract_numpy.replay import Replay
from probabstract_numpy.whole_methods import OnHost

MOST_RECORDINGS = 8
"""Of one function, between all its shapes and all changes to what it reads."""


class WholeFunction:
    """The fast path for a function under `pa.jit`, with its constant arguments.

    The first call for each shape runs on the backend. If that `was_slow`, the function is then recorded, and the
    recording is kept if it gives the same results. After one failure no more are tried.
    """

    def __init__(
        self,
        path: OnHost,
        function: Callable[..., Any],
        rest: trees.Structure,
        place: Placement,
        was_slow: Callable[[], bool] = lambda: True,
    ) -> None:
        self.path, self.function, self.rest, self.place, self.was_slow = path, function, rest, place, was_slow
        self.recordings: dict[Any, tuple[Reads, Replay]] = {}
        self.familiar: set[Hashable] = set()
        self.attempts_left = MOST_RECORDINGS if place.device == "cpu:0" else 0

    def __call__(self, data: Arrays, on_backend: Callable[[], Any]) -> Any:
        arrays = self._seen(data) if self.recordings or self.attempts_left else None
        if arrays is None:
            return on_backend()
        layout = tuple([(x.shape, x.dtype) for x in arrays])
        if (known := self.recordings.get(layout)) and known[0].are_unchanged():
            outputs = known[1](arrays)
            return on_backend() if outputs is NotImplemented else self._adopted(outputs)
        reads = self._reads(arrays) if self.attempts_left > 0 else None
        expected, replay = on_backend(), Replay(self._on_tape, lambda *_: True)
        if reads and self.was_slow() and reads.are_unchanged():
            replay(arrays)  # a shape is recorded when it comes again
            if (outputs := replay(arrays)) is not NotImplemented and self._agree(outputs, expected):
                self.recordings[layout] = reads, replay
                self.attempts_left -= 1
                return self._adopted(outputs)  # so that the last digits are those of later calls
        self.attempts_left = 0
        return expected

    def _reads(self, arrays: Arrays) -> Reads | None:
        try:
            return Reads(self.function, combine(self.rest, [0.0] * len(arrays))) if all(map(is_small, arrays)) else None
        except Impure:
            return None

    def _seen(self, data: Arrays) -> list[np.ndarray] | None:
        """The arguments as the backend would convert them, if they can be seen and no gradient is wanted."""
        dtype, arrays = self.place.dtype, []
        if self.path.mode(self.place.backend) is None or thread.placement or thread.step_by_step:
            return None
        for x in data:
            if is_native(x) and type(x := self._values_of(x)) is not np.ndarray:
                return None
            arrays.append(x if type(x) is np.ndarray and x.dtype == dtype else np.asarray(host(dtype).convert(x)))
        return arrays

    def _values_of(self, x: Array) -> np.ndarray | None:
        backend = self.place.backend
        if (traits := self.path.traits(backend, [x])) and traits in self.familiar:
            return self.path.readers[type(x)].view(x)
        values = None if backend.is_tracked(x) else self.path.seen(backend, x)
        if values is not None:
            self.familiar.add(traits)
        return values

    def _on_tape(self, arrays: Arrays, _: None) -> Outputs:
        args, kwargs = combine(self.rest, arrays)
        thread.is_recording = True
        try:
            with using(backend="numpy", device="cpu"):
                leaves, structure = trees.flatten(self.function(*args, **kwargs))
        finally:
            thread.is_recording = False
        return structure, leaves, {}

    def _adopted(self, outputs: Outputs) -> Any:
        return trees.unflatten(outputs[0], [self.path.adopt(x) for x in outputs[1]])

    def _agree(self, outputs: Outputs, expected: Any) -> bool:
        """The frameworks' operators and methods do not all mean what NumPy's do."""
        backend, (leaves, structure) = self.place.backend, trees.flatten(expected)
        if structure != outputs[0] or not all(isinstance(x, backend.array_types) for x in leaves):
            return False
        return all(_is_close(x, backend.to_numpy(leaf)) for x, leaf in zip(outputs[1], leaves, strict=True))


def _is_close(x: np.ndarray, expected: np.ndarray) -> bool:
    if (x.shape, x.dtype) != (expected.shape, expected.dtype):
        return False
    if x.dtype.kind != "f":
        return np.array_equal(x, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(x, expected, 0, np.sqrt(np.finfo(x.dtype).eps) * scale, equal_nan=True)
