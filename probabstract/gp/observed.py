"""What processes with noisy observations share: their noise, and which exact solver takes them."""

from typing import Any, NamedTuple

from probabstract import ops
from probabstract.gp.state_space import is_markov
from probabstract.gp.terms import Term
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError

SOLVERS = ("auto", "dense", "state_space")


class Split(NamedTuple):
    """A covariance as radial terms and a diagonal."""

    terms: list[Term]
    noise: Array


def observation_noise(process: Any) -> Array:
    shared = process.observation_noise_variance[..., None]
    return shared if process.noise_variance_per_point is None else shared + process.noise_variance_per_point


def check_solver(process: Any) -> None:
    if process.solver not in SOLVERS:
        raise InvalidParameterError(
            f"{type(process).__name__}: solver must be one of {SOLVERS}, got {process.solver!r}"
        )


def split_covariance(process: Any, points: Array, residual: Array) -> Split | None:
    """The observations' covariance, if it has that form and there is only one of it and one residual."""
    shape = ops.shape(points)
    if process.kernel.feature_ndims != 1 or len(shape) != 2 or residual.ndim != 1 or process._matrix_batch():
        return None
    if not all([isinstance(length, int) and length > 0 for length in shape]):  # noqa: C419
        return None
    terms = process.kernel._as_terms(points) or []
    radial, factors = [term for term in terms if not term.is_white], [one for term in terms for one in term.factors]
    if not radial or [one for one in factors if ops.shape(one.inverse_scale) not in ((), ops.shape(one.points)[-1:])]:
        return None
    noise = observation_noise(process) if process.jitter is None else observation_noise(process) + process.jitter
    return Split(radial, sum([term.variance for term in terms if term.is_white], noise))


def is_sequential(process: Any, split: Split | None, points: Array, fewest_points: int) -> bool:
    """Whether the state-space solver is to be used."""
    count, width = ops.shape(points)[-2:] if split else (0, 0)
    applies = split is not None and width == 1 and not [term for term in split.terms if not is_markov(term, points)]
    if process.solver == "state_space" and not applies:
        raise ValueError(
            f'{type(process).__name__}: solver="state_space" needs a sum of Matérn, constant and white-noise kernels, '
            "points in one dimension, one vector of observations and no batch"
        )
    return applies and (process.solver == "state_space" or (process.solver == "auto" and count >= fewest_points))
