"""Fast paths on plain NumPy arrays, which other plugins can reuse for tensors in host memory."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any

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
_LOCATIONS = {
    **BATCHED_LOOPS,
    **SOLVERS,
    "pairwise_squared_distances": "gp_likelihood:pairwise_squared_distances",
    "threefry": "threefry:threefry",
    "normal_at": "threefry:normal_at",
    "uniform_at": "threefry:uniform_at",
    "walk_up": "counting:walk_up",
}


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


HOST_LOOPS = {name: _imported_at_first_call(name) for name in _LOCATIONS}
