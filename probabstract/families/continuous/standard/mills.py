"""Mills's ratio M(t) = Φ(−t)/φ(t) at two points, whose difference is a tail of several families."""

from functools import partial

from probabstract import ops, special
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.ops import Array
from probabstract.special.normal import ROOT_HALF, _fitted_excess
from probabstract.special.quadrature import unit_integral
from probabstract.special.short_cuts import UNDERFLOW, absolute, of_log_tail, short_cut


def hazard_excess(t: Array) -> Array:
    """1/M(t) − t, which is also the slope of −log M."""

    def fitted(t: Array) -> Array:
        return _fitted_excess(ops.abs(ROOT_HALF * t)) / ROOT_HALF  # as in the hazard, so that a compiler shares it

    return ops.branch(t > 1, fitted, lambda t: special.normal_hazard(t) - t, t)


def _plain_shifted_tail(a: Array, gap: Array) -> tuple[Array, Array]:
    rise = gap * (a + 0.5 * gap)
    return rise + special.log_ndtr(-a - gap), 4 * ops.abs(rise) + gap * gap


@short_cut(_plain_shifted_tail, absolute)
def log_shifted_tail(a: Array, gap: Array) -> Array:
    """log[φ(a)·M(a + gap)]."""
    return ops.branch(
        a + gap > 0,
        lambda a, gap: -0.5 * a * a - LOG_SQRT_2PI - ops.log(special.normal_hazard(a + gap)),
        lambda a, gap: gap * (a + 0.5 * gap) + special.log_ndtr(-a - gap),
        *(a, gap),
    )


def _decay(a: Array, gap: Array) -> Array:
    """log M(a) − log M(a + gap)."""

    def integrated(a: Array, gap: Array) -> Array:
        return gap * unit_integral(lambda u: hazard_excess(a + u * gap), 8, a + gap)

    def subtracted(a: Array, gap: Array) -> Array:
        return ops.branch(
            a > 0,
            lambda a, gap: ops.log(special.normal_hazard(a + gap) / special.normal_hazard(a)),
            lambda a, gap: special.log_ndtr(-a) - log_shifted_tail(a, gap),
            *(a, gap),
        )

    return ops.branch(gap < 0.25 * ops.maximum(a, 1), integrated, subtracted, a, gap)


def plain_log_tail(a: Array, gap: Array, *, sign: Array) -> tuple[Array, Array]:
    """log[Φ(sign·a) + sign·φ(a)·M(a + gap)]."""
    rise, fall = gap * (a + 0.5 * gap), special.log_ndtr(-a - gap)
    normal, shifted = special.ndtr(sign * a), ops.exp(rise + fall)
    tail = normal + sign * shifted
    sizes = normal * (1 + ops.square(ops.minimum(sign * a, 0))) + shifted * (1 + ops.abs(rise) - fall)
    return ops.log(tail), 4 * (sizes + UNDERFLOW) / tail


@short_cut(partial(plain_log_tail, sign=-1.0), of_log_tail)
def log_tail_difference(a: Array, gap: Array) -> Array:
    """log[φ(a)·(M(a) − M(a + gap))], a probability."""
    return special.log_ndtr(-a) + special.log1mexp(-_decay(a, gap))


@short_cut(partial(plain_log_tail, sign=1.0), of_log_tail)
def log_tail_complement(a: Array, gap: Array) -> Array:
    """The logarithm of the complement of that probability."""
    return ops.branch(
        (log_sum := ops.logaddexp(special.log_ndtr(a), log_shifted_tail(a, gap))) < -0.5,
        lambda log_sum, a, gap: log_sum,
        lambda log_sum, a, gap: special.log1mexp(log_tail_difference(a, gap)),
        *(log_sum, a, gap),
    )


def _shifted_tail(a: Array, gap: Array) -> Array:
    return 0.5 * ops.exp(-0.5 * a * a) * special.erfcx(ROOT_HALF * ops.abs(a + gap))


@ops.routine(fused=True)
def tail_complement(a: Array, gap: Array) -> Array:
    """That complement itself, for a + gap ≥ 0. Its two terms are positive, and only their slopes would cancel."""
    return ops.minimum(special.ndtr(a) + _shifted_tail(a, gap), 1)


tail_complement.derivatives(
    lambda _, a, gap: gap * _shifted_tail(a, gap), lambda _, a, gap: -hazard_excess(a + gap) * _shifted_tail(a, gap)
)
