"""Running a method of vector families on large arrays, as blocks of its batch that threads share."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from probabstract.plugin import Shape
from probabstract.plugin.contract import Arrays
from probabstract_numpy import linalg
from probabstract_numpy.cuts import Cut, even_share
from probabstract_numpy.paths import Function, Outputs
from probabstract_numpy.recording import LARGEST_PASS, Recorded, Tape, Unrecordable
from probabstract_numpy.replay import ByLayout, IsSmall, Replay, layout_of

BLOCK = LARGEST_PASS // 4
"""Elements in the largest intermediate result of a block."""
TRIAL = linalg.MANY_COLUMNS + 1
"""Rows on which a method is tried, to see how much it computes for each. Few other axes are a multiple of it."""
BRIEF_TRIAL = 2
"""For rows that are few, or wide."""
LANES = 16
"""Blocks have a multiple of this many rows if they can, which fills the lanes of a loop."""


class InRows(Replay):
    """`batch_ranks(arrays)` gives each array's number of batch axes, or None. Gradients are those of the `tracked`."""

    def __init__(
        self,
        function: Function,
        is_small: IsSmall,
        batch_ranks: Callable[[Arrays], Sequence[int] | None],
        tracked: Sequence[int],
    ) -> None:
        super().__init__(function, is_small)
        self.batch_ranks, self.tracked = batch_ranks, tracked
        # The last block has a new shape for each length, which must not crowd out that of the others.
        self.whole_blocks, self.last_blocks = [Replay(function, lambda *_: True) for _ in range(2)]
        self.cuts: ByLayout[Cut | None] = ByLayout()
        self.widths: ByLayout[int | None] = ByLayout()

    def takes(self, arrays: Arrays, shape: Shape | None) -> bool:
        return self.is_small(arrays, shape) or self._known_cut(layout_of(arrays, shape), arrays) is not None

    def _by_any_path(self, layout: Any, arrays: Arrays, shape: Shape | None) -> Outputs:
        cut = self._known_cut(layout, arrays)
        if cut is None:
            return super()._by_any_path(layout, arrays, shape)
        return _of_block(self.last_blocks, arrays) if cut.batch[-1] <= 2 * cut.rows else self._in_rows(cut, arrays)

    def _known_cut(self, key: Any, arrays: Arrays) -> Cut | None:
        cut = self.cuts.get(key, NotImplemented)
        if cut is NotImplemented:
            try:
                cut = self.cuts[key] = self._cut(arrays) if key[0] is None else None  # a draw is never cut
            except Exception:  # the whole call then says what is wrong
                return None
        return cut

    def _cut(self, arrays: Arrays) -> Cut | None:
        """Along the longest axis of the batch, if the call may be too large to record whole."""
        sizes = sorted([x.size for x in arrays])
        if math.prod(sizes[-2:]) <= BLOCK // 8 or not sizes[0] or not (ranks := self.batch_ranks(arrays)):
            return None
        batch = np.broadcast_shapes(*[x.shape[:rank] for x, rank in zip(arrays, ranks, strict=True)])
        length = max(batch, default=0)
        has_many = length >= TRIAL and sizes[-1] <= length * BLOCK // LANES
        if not has_many and (length <= BRIEF_TRIAL or self.is_small(arrays, None)):
            return None
        trial = Cut.along(batch.index(length), batch, arrays, ranks, TRIAL if has_many else BRIEF_TRIAL)
        few = trial.block(arrays, 0)
        if (key := (trial.axes, layout_of(few, None))) not in self.widths:
            self.widths[key] = self._width(few, (*trial.batch[:-1], trial.rows))
        if not (width := self.widths.get(key)) or width > LARGEST_PASS:
            return None
        most = max(BLOCK // width, 1)
        return trial._replace(rows=most // LANES * LANES if has_many and most >= LANES else even_share(length, most))

    def _width(self, few: Arrays, batch: Shape) -> int | None:
        """The most elements that a step computes for one row. It is None if blocks would not do.

        They would not if a result does not begin with the batch. Nor if BLAS is called, whose threads would fight ours.
        """
        tape = Tape(None, speculates=False, largest_pass=TRIAL * BLOCK // LANES)
        with suppress(Unrecordable), np.errstate(all="ignore"):
            _, results, _ = self.function([tape.input(x) for x in few], None)
            products = [tape.results[step.expression] for step in tape.steps if step.function in linalg.THREADED]
            is_blas = any(batch[-1] != TRIAL or _has_rows(x) for x in products)
            if not is_blas and all(x.shape[: len(batch)] == batch for x in results):
                return math.ceil(tape.largest / batch[-1])
        return None

    def _in_rows(self, cut: Cut, arrays: Arrays) -> Outputs:
        blocks: dict[int, Outputs] = {}

        def forward(start: int) -> list[np.ndarray] | None:
            replay = self.last_blocks if start + cut.rows > cut.batch[-1] else self.whole_blocks
            outputs = _of_block(replay, cut.block(arrays, start))
            if outputs is NotImplemented:
                return None
            blocks[start] = outputs[0], [], outputs[2]
            return outputs[1]

        results = cut.each(forward, lambda _: len(cut.batch) - 1)
        if results is None or any(outputs[0] != blocks[0][0] for outputs in blocks.values()):
            return NotImplemented
        constant, _, pull_backs = blocks[0]
        return constant, list(results), {i: partial(self._pull_back, cut, blocks, i) for i in pull_backs}

    def _pull_back(self, cut: Cut, blocks: dict[int, Outputs], result: int, cotangent: np.ndarray) -> Any:
        return cut.each(
            lambda start: blocks[start][2][result](cotangent[cut.at(len(cut.batch) - 1, start)]),
            lambda position: cut.axes[self.tracked[position]],
        )


def _of_block(replay: Replay, arrays: Arrays) -> Outputs:
    with suppress(Exception):  # the whole call then says it, with the right index
        return replay.or_run(arrays, None)
    return NotImplemented


def _has_rows(x: Recorded) -> bool:
    """Whether it is one matrix with a side for the rows. BLAS takes a stack of small ones on a single thread."""
    return any(length % TRIAL == 0 for length in x.shape[-2:])
