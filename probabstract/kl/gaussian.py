"""Closed forms between Gaussians."""

from probabstract import ops, special
from probabstract.families.continuous import Normal
from probabstract.families.divergence import register_kl
from probabstract.ops import Array


@register_kl(Normal, Normal)
def _normal_normal(p: Normal, q: Normal) -> Array:
    # With r = σp/σq = 1 + e, the scales give (r² − 1)/2 − log r, whose terms cancel when they are close.
    e = (p.scale - q.scale) / q.scale
    curvature = ops.branch(
        e > -0.5, lambda e, _: -special.log1pmx(e), lambda e, r: e - ops.log(r), e, p.scale / q.scale
    )
    return (ops.square((p.loc - q.loc) / q.scale) + e * e) / 2 + curvature
