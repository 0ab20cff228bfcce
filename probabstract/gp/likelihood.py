"""The Gaussian log likelihood, whose gradient in the covariance K is (ααᵀ − K⁻¹)/2 for α = K⁻¹r."""

from collections.abc import Sequence
from typing import Any

from probabstract import ops
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.multivariate.roots import by_columns
from probabstract.gp.jitter import plus_diagonal
from probabstract.ops import Array


def whitened(factor: Array, residual: Array) -> Array:
    return by_columns(ops.solve_triangular, factor, residual)


def unwhitened_weights(factor: Array, white: Array) -> Array:
    """α, from the whitened residual."""
    return by_columns(lambda lower, columns: ops.solve_triangular(lower, columns, transpose=True), factor, white)


def log_density(factor: Array, white: Array) -> Array:
    return -ops.sum(0.5 * white * white + ops.log(ops.diagonal(factor)) + LOG_SQRT_2PI, -1)


def factorized(latent: Array, diagonal: Array, residual: Array) -> tuple[Array, Array, Array]:
    """The log likelihood, with the factor and whitened residual that it came from."""
    factor = ops.cholesky_or_nan(plus_diagonal(latent, diagonal))
    white = whitened(factor, residual)
    return log_density(factor, white), factor, white


def slopes(factor: Array, white: Array) -> tuple[Array, Array]:
    """The derivatives in the covariance and in the residual."""
    alpha = unwhitened_weights(factor, white)
    return 0.5 * (ops.outer(alpha, alpha) - ops.cholesky_inverse(factor)), -alpha


@ops.routine()
def dense_log_likelihood(latent: Array, diagonal: Array, residual: Array) -> Array:
    """log N(residual; 0, latent + diag(diagonal)), for one residual to each matrix."""
    return factorized(latent, diagonal, residual)[0]


def stored_slopes(wanted: Sequence[bool], outputs: Sequence[Array], *_: Array, **__: Any) -> list[Array]:
    """The rule of a routine whose forward pass gives its gradient in each argument."""
    return [slope if needed else None for slope, needed in zip(outputs[1:], wanted, strict=True)]


def _partials(wanted: Sequence[bool], outputs: Sequence[Array], *_: Array) -> list[Array]:
    if not (wanted[0] or wanted[1]):
        return [None, None, -unwhitened_weights(*outputs[1:])]
    in_covariance, in_residual = slopes(*outputs[1:])
    found = [in_covariance, ops.diagonal(in_covariance), in_residual]
    return [partial if needed else None for partial, needed in zip(found, wanted, strict=True)]


dense_log_likelihood.gradient(factorized, _partials)
