"""The mass that a scalar distribution gives to an interval, however remote or narrow."""

import math

from probabstract import ops, special
from probabstract.families.continuous.standard.quadrature import SHORT_RULE
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import scalar_support
from probabstract.families.numerical.searches import leading
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError
from probabstract.special.series import by_precision

MOST_SUMMED = 16


def check_base(owner: Distribution, base: Distribution) -> None:
    """Raise unless the mass of a closed interval can be had from the tails of `base`."""
    if not isinstance(base, Distribution) or base.event_shape or base.has_atoms:
        raise InvalidParameterError(
            f"{type(owner).__name__}: distribution must be scalar, with a density or on whole numbers, got {base!r}"
        )


def just_below(base: Distribution, x: Array) -> Array:
    """The point whose cdf is P(X < x)."""
    return x - 1 if scalar_support(base).is_discrete else x


def log_mass(base: Distribution, start: Array, stop: Array) -> Array:
    """log P(start < X ≤ stop), as a difference within the smaller tail unless that would cancel."""
    start, stop = ops.broadcast_arrays(start, stop, ops.zeros(base.batch_shape))[:2]
    ends = ops.stack([start, stop])
    inner, outer = ops.unstack(base.log_cdf(ends))
    is_upper = inner > -math.log(2)
    if not ops.surely(~is_upper):
        upper = base.log_survival_function(ends)
        outer, inner = ops.where(is_upper, upper[0, ...], outer), ops.where(is_upper, upper[1, ...], inner)
    is_empty = (outer == -math.inf) | (start >= stop)
    drop = ops.where(is_empty, -math.inf, inner - ops.where(is_empty, 0, outer))
    is_lost = drop >= 0
    result = ops.where(is_empty | is_lost, -math.inf, outer + special.log1mexp(ops.where(is_lost, -1, drop)))
    is_narrow = drop > by_precision(drop, -0.1, -0.001)
    if ops.surely(~is_narrow):
        return result

    support = scalar_support(base)
    if support.is_discrete:
        is_short = is_narrow & (stop - start <= MOST_SUMMED)
        points = ops.where(is_short, start, 0) + leading(range(1, MOST_SUMMED + 1), start)
        return ops.where(
            is_short, ops.logsumexp(ops.where(points <= stop, base.log_prob(points), -math.inf), 0), result
        )

    is_narrow = is_narrow & ops.isfinite(stop - start)
    width = ops.where(is_narrow, stop - start, 1)
    points = ops.where(is_narrow, start + width * leading(SHORT_RULE[0], start), support.inner_point(start))
    integral = ops.log(width) + ops.logsumexp(base.log_prob(points) + ops.log(leading(SHORT_RULE[1], start)), 0)
    # A kink or a gap in the density spoils the quadrature, so it may only correct the difference within its rounding.
    rounding = by_precision(drop, 16, 64) * ops.finfo(drop).eps * (1 - outer)
    is_credible = is_lost | (ops.abs(ops.exp(integral - outer) + ops.expm1(drop)) <= rounding)
    return ops.where(is_narrow & is_credible, integral, result)
