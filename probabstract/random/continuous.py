"""Standard continuous draws. `shape` broadcasts with the parameters."""

from typing import Any

from probabstract import ops, special
from probabstract.ops import Array
from probabstract.random.bits import normal_at, uniform_at
from probabstract.random.elements import draw, until_accepted, word
from probabstract.random.keys import Seed


def uniform(seed: Seed, shape: Any = (), *, like: Array = None) -> Array:
    """Strictly between 0 and 1, and finely spaced near 0."""
    return draw(lambda k0, k1, at: uniform_at(k0, k1, at, word(0)), seed, shape, like)


def normal(seed: Seed, shape: Any = (), *, like: Array = None) -> Array:
    """Standard normal draws. They reach 6.66 standard deviations."""
    return draw(lambda k0, k1, at: normal_at(k0, k1, at, word(0)), seed, shape, like)


def exponential(seed: Seed, shape: Any = (), *, like: Array = None) -> Array:
    """Draws at rate 1, which are never 0."""
    return draw(lambda k0, k1, at: -ops.log(uniform_at(k0, k1, at, word(0))), seed, shape, like)


def log_gamma(seed: Seed, concentration: Array, shape: Any = (), *, like: Array = None) -> Array:
    """The logarithm of a unit-rate Gamma draw, which is finite even where the draw underflows. It is differentiable."""
    return draw(_log_gamma_at, seed, shape, like, concentration)


def gamma(seed: Seed, concentration: Array, shape: Any = (), *, like: Array = None) -> Array:
    """Draws at rate 1, differentiable in the concentration. Where they may underflow, use `log_gamma`."""
    return ops.exp(log_gamma(seed, concentration, shape, like=like))


def _log_remainder(t: Array, log_v: Array) -> Array:
    return log_v - t * (3 - t * (1.5 - t))


def _log_remainder_series(t: Array, _: Array) -> Array:
    return (t * t) * (t * t) * (-3 / 4 + t * (3 / 5 - t / 2))


def _gamma_proposal(attempt: Array, k0: Array, k1: Array, elements: Array, d: Array, c: Array) -> Array:
    t = c * normal_at(k0, k1, elements, 2 * attempt)
    log_v = 3 * ops.log1p(t)
    # The bound is z²/2 + d(1 − v + log v) at v = (1 + t)³ and t = cz, in which all but the fourth order cancels.
    bound = d * ops.branch(d < 1000, _log_remainder, _log_remainder_series, t, log_v)
    return ops.where(uniform_at(k0, k1, elements, 2 * attempt + 1) < ops.exp(bound), log_v, ops.nan)


@ops.routine(fused=True, keeps_integers=True)
def _log_gamma_at(k0: Array, k1: Array, elements: Array, a: Array) -> Array:
    """Marsaglia and Tsang (2000). Below 1, a draw at a + 1 is scaled by U^(1/a)."""
    d = ops.where(a < 1, a + 1, a) - 1 / 3
    log_draw = ops.log(d) + until_accepted(k0, k1, a > 0, elements, d, 1 / ops.sqrt(9 * d), propose=_gamma_proposal)
    if ops.surely(a >= 1):
        return log_draw
    return log_draw + ops.where(a < 1, ops.log(uniform_at(k0, k1, elements, word(0))) / a, 0)


_log_gamma_at.derivatives(None, None, None, lambda log_x, k0, k1, elements, a: special.log_gamma_draw_slope(a, log_x))
