"""Closed forms between Gaussians."""

from probabstract import ops, special
from probabstract.families.continuous import Normal
from probabstract.families.divergence import register_kl
from probabstract.families.multivariate import MultivariateNormalDiag
from probabstract.families.multivariate.normal import Gaussian
from probabstract.families.multivariate.roots import Triangular, squared_norm
from probabstract.ops import Array


def scale_divergence(p: Array, q: Array) -> Array:
    """KL between centred Normals with these scales: (r² − 1)/2 − log r at r = p/q = 1 + e, which cancels near 1."""
    e = (p - q) / q
    return e * e / 2 + ops.branch(
        e > -0.5, lambda e, *_: -special.log1pmx(e), lambda e, p, q: e - (ops.log(p) - ops.log(q)), e, p, q
    )


def factor_divergence(p: Array, q: Array) -> Array:
    """KL between centred Gaussians with these Cholesky factors, as a sum of terms that are not negative."""
    shear = ops.tril(ops.solve_triangular(q, p - q), -1)
    return ops.sum(scale_divergence(ops.diagonal(p), ops.diagonal(q)) + squared_norm(shear) / 2, -1)


@register_kl(Normal, Normal)
def _normal_normal(p: Normal, q: Normal) -> Array:
    return ops.square((p.loc - q.loc) / q.scale) / 2 + scale_divergence(p.scale, q.scale)


@register_kl(Gaussian, Gaussian)
def _gaussian_gaussian(p: Gaussian, q: Gaussian) -> Array:
    factor = q._factor()
    return squared_norm(Triangular(factor).solve(p._mean() - q._mean())) / 2 + factor_divergence(p._factor(), factor)


@register_kl(MultivariateNormalDiag, MultivariateNormalDiag)
def _diagonal_diagonal(p: MultivariateNormalDiag, q: MultivariateNormalDiag) -> Array:
    shift = (p._mean() - q._mean()) / q._stddev()
    return ops.sum(shift * shift / 2 + scale_divergence(p._stddev(), q._stddev()), -1)
