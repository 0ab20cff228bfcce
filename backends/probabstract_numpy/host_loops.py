"""Fast paths on plain NumPy arrays, which other plugins can reuse for tensors in host memory."""

import sys
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any

import numpy as np

from probabstract.ops.routines import ROUTINES
from probabstract.runtime.placement import host
from probabstract_numpy.patience import is_time_for_numba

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
"""The loops over time. Each is a `BatchedLoop`, so it can write into another framework's memory."""
SOLVERS = {
    "radial_log_likelihood": "gp_likelihood:radial_log_likelihood",
    "radial_likelihood_and_slopes": "gp_likelihood:radial_likelihood_and_slopes",
    "matern_log_likelihood": "gp_series:matern_log_likelihood",
    "matern_likelihood_and_slopes": "gp_series:matern_likelihood_and_slopes",
    "matern_smoothed": "gp_series:matern_smoothed",
    "cholesky_inverse": "linalg:cholesky_inverse",
}
"""Those of Gaussian processes. `result_shapes` says what each gives."""
_OF_DRAWS = {
    "threefry": "threefry:threefry",
    "normal_at": "threefry:normal_at",
    "uniform_at": "threefry:uniform_at",
    "walk_up": "counting:walk_up",
}
_LOCATIONS = {
    **BATCHED_LOOPS,
    **SOLVERS,
    **_OF_DRAWS,
    "pairwise_squared_distances": "gp_likelihood:pairwise_squared_distances",
}
_PASSES_FOR_EACH, _PASSES_FOR_ANY = 100, 300_000
"""What a draw costs without Numba: for each element, and for the call."""


def result_shapes(solver: str, *shapes: tuple[int, ...]) -> list[tuple[int, ...]]:
    if "likelihood" in solver:
        return [(), *shapes] if solver.endswith("slopes") else [()]
    return [shapes[0]] * (2 if solver == "matern_smoothed" else 1)


@cache
def located(name: str) -> Any:
    """Numba takes longer to import than all the rest, and many programs never reach it."""
    return resolve_name(f"probabstract_numpy.{_LOCATIONS[name]}")


def _imported_at_first_call(name: str) -> Callable[..., Any]:
    return lambda *arguments, **options: located(name)(*arguments, **options)


def _once_it_repays(name: str) -> Callable[..., Any]:
    def call(*arrays: Any, **options: Any) -> Any:
        if "numba" in sys.modules or is_time_for_numba(_PASSES_FOR_ANY + _PASSES_FOR_EACH * np.broadcast(*arrays).size):
            return located(name)(*arrays, **options)
        dtype = options.get("dtype") or ("float32" if arrays[0].dtype == np.float32 else "float64")
        return host(dtype).run(lambda: ROUTINES[name].portable(*arrays, **options))

    return call


HOST_LOOPS = {name: (_once_it_repays if name in _OF_DRAWS else _imported_at_first_call)(name) for name in _LOCATIONS}
