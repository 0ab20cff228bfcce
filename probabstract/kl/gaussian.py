"""Closed forms between Gaussians."""

from probabstract import ops
from probabstract.families.continuous import HalfNormal, LogitNormal, LogNormal, Normal
from probabstract.families.divergence import joint_batch, register_kl
from probabstract.families.multivariate import (
    MatrixNormal,
    MultivariateNormalDiag,
    MultivariateNormalDiagPlusLowRankCovariance,
)
from probabstract.families.multivariate.low_rank import FactorRoot
from probabstract.families.multivariate.normal import Gaussian
from probabstract.families.multivariate.roots import Triangular, squared_norm
from probabstract.kl.terms import at_least_zero, scale_divergence
from probabstract.ops import Array
from probabstract.special.logarithms import log_ratio

_Factored = MultivariateNormalDiag | MultivariateNormalDiagPlusLowRankCovariance


def _factor_divergence(p: Array, q: Array) -> Array:
    """KL between centred Gaussians with these Cholesky factors."""
    shear = ops.tril(ops.solve_triangular(q, p - q), -1)
    return ops.sum(scale_divergence(ops.diagonal(p), ops.diagonal(q)) + squared_norm(shear) / 2, -1)


@register_kl(Normal, Normal)
@register_kl(LogNormal, LogNormal)
@register_kl(LogitNormal, LogitNormal)
def _normals(p: Normal, q: Normal) -> Array:
    return ops.square((p.loc - q.loc) / q.scale) / 2 + scale_divergence(p.scale, q.scale)


@register_kl(HalfNormal, HalfNormal)
def _half_normals(p: HalfNormal, q: HalfNormal) -> Array:
    return scale_divergence(p.scale, q.scale)


@register_kl(Gaussian, Gaussian)
def _gaussians(p: Gaussian, q: Gaussian) -> Array:
    factor = q._factor()
    return squared_norm(Triangular(factor).solve(p._mean() - q._mean())) / 2 + _factor_divergence(p._factor(), factor)


def _factor_root(p: _Factored) -> FactorRoot:
    if isinstance(p, MultivariateNormalDiag):
        return FactorRoot(p._variance(), ops.zeros((*p.event_shape, 1)))
    return p._root()


@register_kl(
    (MultivariateNormalDiag, MultivariateNormalDiagPlusLowRankCovariance),
    (MultivariateNormalDiag, MultivariateNormalDiagPlusLowRankCovariance),
)
def _factor_models(p: _Factored, q: _Factored) -> Array:
    """In O(d·r²): the divergence of the diagonals, and what the factors add to the trace and the determinants."""
    ours, theirs = _factor_root(p), _factor_root(q)
    capacitance = Triangular(theirs.capacitance())
    relative = theirs.loadings() * (ours.scales / theirs.scales)[..., None]
    explained = ops.solve_triangular(capacitance.lower, ops.matrix_transpose(relative))
    columns = ops.moveaxis(ops.broadcast_to(ours.factors, (*joint_batch(p, q), *ops.shape(ours.factors)[-2:])), -1, 0)
    trace = ops.sum(squared_norm(theirs.solve(columns)), 0) - ops.sum(squared_norm(explained), -1)
    spread = trace / 2 + (capacitance.log_det() - Triangular(ours.capacitance()).log_det())
    shift = squared_norm(theirs.solve(p._mean() - q._mean())) / 2
    return shift + at_least_zero(ops.sum(scale_divergence(ours.scales, theirs.scales), -1) + spread)


@register_kl(MultivariateNormalDiag, MultivariateNormalDiag)
def _diagonals(p: MultivariateNormalDiag, q: MultivariateNormalDiag) -> Array:
    shift = (p._mean() - q._mean()) / q._stddev()
    return ops.sum(shift * shift / 2 + scale_divergence(p._stddev(), q._stddev()), -1)


@register_kl(MatrixNormal, MatrixNormal)
def _matrix_normals(p: MatrixNormal, q: MatrixNormal) -> Array:
    # A factor may move freely between the two scales. Matching their sizes keeps the terms below from cancelling.
    gauge = ops.stop_gradient(q.scale_row[..., :1, :1] / p.scale_row[..., :1, :1])
    gauge = ops.where(ops.abs(gauge - 1) < 0.1, 1, gauge)
    (p_rows, p_columns), (q_rows, q_columns) = p._factors(), q._factors()
    pairs = [(p_rows * gauge, q_rows), (p_columns / gauge, q_columns)]
    rows, columns = [_factor_divergence(*pair) for pair in pairs]
    row_logs, column_logs = [ops.sum(log_ratio(ops.diagonal(a), ops.diagonal(b)), -1) for a, b in pairs]
    height, width = [ops.astype(length, float) for length in p.event_shape]
    spread = width * rows + height * columns + 2 * (rows + row_logs) * (columns + column_logs)
    return q._squared_distance(p.loc - q.loc) / 2 + spread
