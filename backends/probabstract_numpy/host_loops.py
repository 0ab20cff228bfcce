"""Fast paths on plain NumPy arrays, which other plugins can reuse for tensors in host memory."""

from collections.abc import Callable, Sequence
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Shape
from probabstract.runtime.placement import host
from probabstract_numpy.drawing import DRAWING
from probabstract_numpy.memory import Layout


class Solver(NamedTuple):
    """A routine of one Gaussian process. Like a `BatchedLoop`, it can write into another framework's memory."""

    function: Callable[..., Any]
    shapes: Callable[..., Sequence[Shape]]
    """Those of the results, from those of the arguments."""

    def layouts(self, dtype: Any, shapes: tuple[Shape, ...], **_: Any) -> list[Layout]:
        return [(shape, dtype) for shape in self.shapes(*shapes)]

    def fill(self, results: Sequence[np.ndarray], arguments: Sequence[np.ndarray], **options: Any) -> None:
        found = self(*arguments, **options)
        for result, values in zip(results, found if isinstance(found, tuple) else [found], strict=True):
            result[...] = values

    def __call__(self, *arguments: np.ndarray, **options: Any) -> Any:
        return self.function(*arguments, **options)


def _imported_at_first_call(location: str) -> Callable[..., Any]:
    return lambda *arguments, **options: located(location)(*arguments, **options)


@cache
def located(location: str) -> Any:
    """Numba takes longer to import than all the rest, and many programs never reach it."""
    return resolve_name(f"probabstract_numpy.{location}")


def _solver(location: str, shapes: Callable[..., Sequence[Shape]]) -> Solver:
    return Solver(_imported_at_first_call(location), shapes)


BATCHED_LOOPS = {
    "hmm_forward": "hmm:forward",
    "hmm_filter": "hmm:filtered",
    "hmm_marginals": "hmm:marginals",
    "hmm_smooth": "hmm:smoothed",
    "hmm_viterbi": "hmm:viterbi",
    "hmm_draw": "hmm:draw",
    "kalman_forward": "kalman:forward",
    "kalman_filtered": "kalman:filtered",
    "kalman_smoothed": "kalman:smoothed",
    "kalman_slopes": "kalman:slopes",
}
"""Where the loops over time are. Each is a `BatchedLoop`."""
DENSE_SOLVERS = {
    "radial_log_likelihood": _solver("gp_likelihood:radial_log_likelihood", lambda *_: [()]),
    "radial_likelihood_and_slopes": _solver("gp_likelihood:radial_likelihood_and_slopes", lambda *each: [(), *each]),
    "cholesky_inverse": _solver("linalg:cholesky_inverse", lambda factor: [factor]),
}
SOLVERS = {
    **DENSE_SOLVERS,
    "matern_log_likelihood": _solver("gp_series:matern_log_likelihood", lambda *_: [()]),
    "matern_likelihood_and_slopes": _solver("gp_series:matern_likelihood_and_slopes", lambda *each: [(), *each]),
    "matern_smoothed": _solver("gp_series:matern_smoothed", lambda series, *_: [series, series]),
}


def loop_or_solver(name: str) -> Any:
    """The routine with its `layouts` and `fill`, for a compiled program to call out to."""
    return SOLVERS.get(name) or located(BATCHED_LOOPS[name])


def portably(name: str, dtype: str, arrays: Sequence[np.ndarray], options: dict[str, Any]) -> Any:
    """The core's own routine, on the host."""
    return host(dtype).run(lambda: ROUTINES[name].portable(*arrays, **options))


HOST_LOOPS: dict[str, Callable[..., Any]] = {
    **{name: solver.function for name, solver in SOLVERS.items()},
    **{name: _imported_at_first_call(location) for name, location in BATCHED_LOOPS.items()},
    **DRAWING,
    "pairwise_squared_distances": _imported_at_first_call("gp_likelihood:pairwise_squared_distances"),
}
