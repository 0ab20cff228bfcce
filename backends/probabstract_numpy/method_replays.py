"""A built-in method, or its gradient, as a function of host arrays that is replayed from its recordings."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from autograd import make_vjp
from autograd.builtins import tuple as traceable_tuple
from autograd.core import backward_pass
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import getval

from probabstract.parameters.methods import Method
from probabstract.plugin import Array, Shape
from probabstract.plugin.contract import Arrays
from probabstract.runtime import trees
from probabstract.runtime.placement import Placement, host
from probabstract_numpy.paths import Outputs, PullBack
from probabstract_numpy.pointwise import Pointwise
from probabstract_numpy.replay import LARGEST_WHOLE, Replay, size_of
from probabstract_numpy.rows import InRows

MOST_STEPS, MOST_PAIRS = 2**20, 2**17
"""For Markov models, and for kernels and processes. Past these a backend's own overhead no longer shows."""
FORWARD, KEEPING = "forward", "forward, keeping what the gradient needs"


def replay_of(method: Method, dtype: str, tracked: tuple[int, ...], task: int | str) -> Replay:
    """The method on host arrays, or the gradient of the result that `task` numbers, with a cotangent as last array."""
    key, given = (dtype, tracked, task), (method, host(dtype), tracked)
    if key not in method.prepared:
        if isinstance(task, str):
            function, spread = partial(_forward, *given, task == KEEPING), method.spread
        else:
            function, spread = partial(_backward, *given, task), method.spread and [*method.spread, True]
        is_small = partial(_is_small, method)
        if spread is not None:
            method.prepared[key] = Pointwise(function, spread, is_small)
        elif method.is_by_member and isinstance(task, str):
            method.prepared[key] = InRows(function, is_small, method.batch_ranks, tracked)
        else:
            method.prepared[key] = Replay(function, is_small)
    return method.prepared[key]


def results_on_host(method: Method, dtype: str, arrays: Arrays) -> Arrays:
    """For a compiled program to call out to."""
    return replay_of(method, dtype, (), FORWARD).or_run(arrays, None)[1]


def _is_small(method: Method, arrays: Arrays, shape: Shape | None) -> bool:
    """Whether the host is quicker than the backend at a call that cannot be taken in blocks."""
    size = size_of(arrays, shape)
    if method.cost == "steps":
        return size <= MOST_STEPS
    if method.cost == "pairs":
        pairs = max([size, *[length**2 for x in arrays for length in x.shape]])
        return pairs <= MOST_PAIRS and pairs * method.members(arrays) <= MOST_PAIRS
    return size <= LARGEST_WHOLE


def _forward(
    method: Method, place: Placement, tracked: tuple[int, ...], keeps: bool, arrays: Arrays, shape: Any
) -> Outputs:
    """The constant is the structure of the results, and which of them depend on the tracked arrays."""
    found: list[Any] = []

    def run(sources: Any) -> Any:
        found[:] = trees.flatten(method(place, substituted(arrays, tracked, sources), shape))
        return sources

    make_vjp(run)(_packed(arrays, tracked, place)) if tracked else run(())
    results, structure = found
    # Each result goes back alone, since a cotangent of zero for another would make NaN of its infinite slopes.
    ends = {position: x._node for position, x in enumerate(results) if type(x) is ArrayBox}
    pull_backs: dict[int, PullBack] = {position: partial(_pulled_back, place, end) for position, end in ends.items()}
    return (structure, [*pull_backs]), [getval(x) for x in results], pull_backs if keeps else {}


def _pulled_back(place: Placement, end: Any, cotangent: Array) -> Any:
    return place.run(backward_pass, cotangent, end)


def _backward(
    method: Method, place: Placement, tracked: tuple[int, ...], result: int, arrays: Arrays, shape: Any
) -> Outputs:
    def run(sources: Any) -> Array:
        return trees.flatten(method(place, substituted(arrays[:-1], tracked, sources), shape))[0][result]

    pull_back, _ = make_vjp(run)(_packed(arrays, tracked, place))
    return None, list(pull_back(arrays[-1])), {}


def _packed(arrays: Arrays, positions: Sequence[int], place: Placement) -> Any:
    return traceable_tuple([place.floats(arrays[position]) for position in positions])


def substituted(arrays: Arrays, positions: Sequence[int], replacements: Any) -> list[Array]:
    return [replacements[positions.index(i)] if i in positions else x for i, x in enumerate(arrays)]
