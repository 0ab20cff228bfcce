"""Closed forms on the circle and on spheres."""

from probabstract import ops
from probabstract.families.divergence import register_kl
from probabstract.families.gamma_beta import VonMises
from probabstract.families.multivariate import PowerSpherical, SphericalUniform, VonMisesFisher
from probabstract.families.multivariate.roots import squared_norm
from probabstract.families.multivariate.spherical import Axial
from probabstract.families.multivariate.von_mises_fisher import (
    cosine_variance,
    log_peak_ratio,
    mean_cosine,
    mean_versine,
)
from probabstract.kl.gamma_beta import dirichlet_divergence
from probabstract.kl.terms import of_large_terms, tangent_gap
from probabstract.ops import Array


def _fisher_divergence(a: Array, b: Array, versine: Array, d: int) -> Array:
    """Between the concentrations a and b, where `versine` is 1 − cos of the angle between the mean directions."""
    a, b = ops.broadcast_arrays(a, b)
    is_near = ops.abs(b - a) < ops.maximum(a, d) / 2
    near = tangent_gap(lambda kappa: cosine_variance(kappa, d=d), a, ops.where(is_near, b - a, 0))
    far = log_peak_ratio(a, d=d) - log_peak_ratio(b, d=d) + (b - a) * mean_versine(a, d=d)
    return ops.where(is_near, near, far) + b * mean_cosine(a, d=d) * versine


@register_kl(VonMises, VonMises)
def _von_mises(p: VonMises, q: VonMises) -> Array:
    return _fisher_divergence(p.concentration, q.concentration, 2 * ops.square(ops.sin((p.loc - q.loc) / 2)), 2)


@register_kl(VonMisesFisher, VonMisesFisher)
def _fishers(p: VonMisesFisher, q: VonMisesFisher) -> Array:
    versine = squared_norm(p._axis() - q._axis()) / 2
    return _fisher_divergence(p.concentration, q.concentration, versine, *p.event_shape)


@register_kl(SphericalUniform, VonMisesFisher)
def _uniform_fisher(p: SphericalUniform, q: VonMisesFisher) -> Array:
    return _fisher_divergence(ops.zeros(()), q.concentration, 0.0, p.dimension)


@register_kl(Axial, VonMisesFisher)
@of_large_terms
def _axial_fisher(p: Axial, q: VonMisesFisher) -> Array:
    moments = p._moments()
    versine = moments.versine + moments.cosine * squared_norm(p._axis() - q._axis()) / 2
    return p._mean_log_ratio() - q._log_peak() + q.concentration * versine


@register_kl(Axial, SphericalUniform)
def _axial_uniform(p: Axial, q: SphericalUniform) -> Array:
    return p._mean_log_ratio()


@register_kl(PowerSpherical, SphericalUniform)
def _power_uniform(p: PowerSpherical, q: SphericalUniform) -> Array:
    """That of cos²(θ/2), which is Beta under both."""
    extra, half = ops.stack([p.concentration, ops.zeros_like(p.concentration)], -1), p._betas()[1]
    return dirichlet_divergence(half + extra, half, -extra)


@register_kl(SphericalUniform, SphericalUniform)
def _uniforms(p: SphericalUniform, q: SphericalUniform) -> Array:
    return 0.0
