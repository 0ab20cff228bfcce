"""The mass that a scalar distribution gives to an interval, however remote or narrow."""

import math

from probabstract import ops, special
from probabstract.families.continuous.standard.quadrature import SHORT_RULE
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import scalar_support, with_parts
from probabstract.families.numerical.searches import leading
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, constraints
from probabstract.special.series import by_precision

MOST_SUMMED = 16


def check_base(owner: Distribution, base: Distribution) -> None:
    """Raise unless the mass of a closed interval can be had from the tails of `base`."""
    title = type(owner).__name__
    if not isinstance(base, Distribution) or base.event_shape:
        raise InvalidParameterError(f"{title}: distribution must be scalar, got {base!r}")
    if any(hasattr(one, "bijector") and getattr(one, "has_atoms", False) for one in with_parts(base)):
        raise InvalidParameterError(
            f"{title}: rounding decides on which side of a bound a transformed atom falls. "
            f"Transform last, or use a distribution without atoms: got {base!r}"
        )


def just_below(base: Distribution, x: Array) -> Array:
    """The point whose cdf is P(X < x). The step below an atom is longer than the rounding that still counts as it."""
    if scalar_support(base).is_discrete:
        return x - 1
    if not base.has_atoms:
        return x
    limits = ops.finfo(x)
    size = ops.stop_gradient(ops.minimum(ops.abs(x), limits.max))
    return x - (16 * limits.eps * size + 4 * limits.smallest_normal)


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


def is_atom(base: Distribution, x: Array, log_prob: Array) -> Array:
    """Whether the distribution function jumps at x by about as much as `log_prob` says."""
    return ops.abs(log_mass(base, just_below(base, x), x) - log_prob) < 0.1


def start_of(base: Distribution, low: Array) -> Array:
    """Where a window from `low` opens. It is `just_below`, unless that would only let in a sliver of density."""
    start = just_below(base, low)
    if not base.has_atoms:
        return start
    log_sliver = base.log_prob(low) + ops.log(ops.minimum(64 * (low - start), 0.5))
    return ops.where(ops.isfinite(log_sliver) & (log_mass(base, start, low) < log_sliver), low, start)


def is_brief(log_masses: Array) -> Array:
    """Whether masses along the first axis fall so fast that those after them would add nothing."""
    return ~(log_masses[-1, ...] > log_masses[0, ...] - 25)


def refined_at_ends(log_prob: Array, base: Distribution, x: Array, low: Array, high: Array) -> Array:
    """The `log_prob` of x among the whole numbers of a window, made exact where x is an end that is nearly certain."""
    is_likely = (log_prob > -0.1) & ((x == low) | (x == high))

    def by_neighbours() -> list[Array]:
        end = ops.stop_gradient(ops.where(is_likely, x, constraints.Interval(low, high, whole=True).inner_point(x)))
        points = end + ops.where(end == low, 1.0, -1.0) * leading(range(MOST_SUMMED + 1), end)
        log_masses = ops.where((low <= points) & (points <= high), base.log_prob(points), -math.inf)
        others = log_masses[1:, ...] - ops.where(is_likely, log_masses[0, ...], math.inf)
        return [ops.where(is_likely & is_brief(others), -ops.log1p(ops.sum(ops.exp(others), 0)), log_prob)]

    return ops.cond(ops.any(is_likely), by_neighbours, lambda: [log_prob])[0]
