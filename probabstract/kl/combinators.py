"""Divergences of combinators, from those of their parts."""

import numpy as np

from probabstract import ops
from probabstract.families.combinators import (
    BatchBroadcast,
    Blockwise,
    Independent,
    Masked,
    Sample,
    TransformedDistribution,
)
from probabstract.families.continuous import Normal
from probabstract.families.discrete import Deterministic
from probabstract.families.distribution import Distribution
from probabstract.families.divergence import equal_events, joint_batch, kl_divergence, no_closed_form, register_kl
from probabstract.families.multivariate import MultivariateNormalDiag
from probabstract.families.multivariate.normal import Gaussian
from probabstract.ops import Array
from probabstract.runtime import trees

_Product = Independent | Sample


def _joined_ndims(p: _Product) -> int:
    return len(p.event_shape) - len(p.distribution.event_shape)


def _opened(p: _Product, ndims: int) -> Distribution:
    """p, with the first `ndims` axes of its event as batch axes. Those along which it is constant may have length 1."""
    rest = p.event_shape[ndims : _joined_ndims(p)]
    if isinstance(p, Independent):
        return Independent(p.distribution, len(rest)) if rest else p.distribution
    inner = Sample(p.distribution, rest) if rest else p.distribution
    return inner[(..., *[None] * ndims)] if inner.batch_shape else inner


@register_kl((Independent, Sample), (Independent, Sample))
def _products(p: _Product, q: _Product) -> Array:
    ndims = min(_joined_ndims(p), _joined_ndims(q))
    terms = kl_divergence(_opened(p, ndims), _opened(q, ndims))
    return ops.sum(ops.broadcast_to(terms, (*joint_batch(p, q), *p.event_shape[:ndims])), tuple(range(-ndims, 0)))


@register_kl(Sample, Sample)
def _samples(p: Sample, q: Sample) -> Array:
    if _joined_ndims(p) != _joined_ndims(q):
        return _products(p, q)
    return ops.sum(ops.ones(p.event_shape[: _joined_ndims(p)])) * kl_divergence(p.distribution, q.distribution)


@register_kl((Independent, Sample), Gaussian)
@register_kl(Gaussian, (Independent, Sample))
def _normals_and_gaussian(p: Distribution, q: Distribution) -> Array:
    def as_gaussian(one: Distribution) -> Distribution:
        inner = one
        while isinstance(inner, (Independent, Sample, BatchBroadcast)):
            inner = inner.distribution
        if not isinstance(inner, (Normal, Gaussian)):
            raise no_closed_form(p, q)
        return MultivariateNormalDiag(one.mean(), one.stddev()) if isinstance(inner, Normal) else inner

    return kl_divergence(as_gaussian(p), as_gaussian(q))


@register_kl(BatchBroadcast, Distribution)
def _from_broadcast(p: BatchBroadcast, q: Distribution) -> Array:
    return kl_divergence(p.distribution, q)


@register_kl(Distribution, BatchBroadcast)
def _to_broadcast(p: Distribution, q: BatchBroadcast) -> Array:
    return kl_divergence(p, q.distribution)


@register_kl(Blockwise, Blockwise)
def _blocks(p: Blockwise, q: Blockwise) -> Array:
    if [one.event_shape for one in p.distributions] != [one.event_shape for one in q.distributions]:
        raise no_closed_form(p, q, " with blocks of different shapes")
    return sum([kl_divergence(a, b) for a, b in zip(p.distributions, q.distributions, strict=True)])


@register_kl(Masked, Masked)
def _masked(p: Masked, q: Masked) -> Array:
    """0 where both are masked out, and NaN where only one is."""
    ours, theirs = ops.astype(p.validity_mask, ops.bool), ops.astype(q.validity_mask, ops.bool)
    return ops.where(
        ours & theirs, kl_divergence(p.distribution, q.distribution), ops.where(ours | theirs, ops.nan, 0.0)
    )


@register_kl(Deterministic, Distribution)
def _from_point(p: Deterministic, q: Distribution) -> Array:
    """−log q(loc). Against a density that is a convention, under which variational inference finds the mode."""
    return -q.log_prob(p.loc)


def _one_bijector(p: TransformedDistribution, q: TransformedDistribution) -> None:
    equal_events(p, q)
    if not p.bijector._is_injective:
        raise no_closed_form(p, q, " with a bijector that is not one to one")
    if p.bijector is q.bijector:
        return
    (ours, structure), (theirs, other_structure) = trees.flatten(p.bijector), trees.flatten(q.bijector)
    seen = [(ops.peek(a), ops.peek(b)) for a, b in zip(ours, theirs, strict=False)]
    if structure != other_structure or any(a is not None and b is not None and np.any(a != b) for a, b in seen):
        raise no_closed_form(p, q, " with different bijectors")


@register_kl(TransformedDistribution, TransformedDistribution, check=_one_bijector)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Array:
    """That of the bases. Bijectors whose parameters differ, where the check could not look, give NaN."""
    result = kl_divergence(p.distribution, q.distribution)
    for ours, theirs in zip(trees.flatten(p.bijector)[0], trees.flatten(q.bijector)[0], strict=True):
        result = ops.where(ops.all(ops.equal(ours, theirs)), result, ops.nan)
    return result
