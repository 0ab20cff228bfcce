"""What the functions of a Beta variable share. Throughout, P is Beta(a, b), Q = 1 − P and U = log(P/Q)."""

from typing import NamedTuple

from probabstract import ops, random, special
from probabstract.families.distribution import Distribution
from probabstract.families.gamma_beta.of_gamma import log_gamma_entropy
from probabstract.ops import Array, Shape
from probabstract.random import Key


class Split(NamedTuple):
    """A point of the unit interval, in three forms that are each accurate where the others round or underflow."""

    p: Array
    q: Array
    u: Array

    def flipped(self) -> "Split":
        return Split(self.q, self.p, -self.u)


def from_logit(u: Array) -> Split:
    return Split(ops.sigmoid(u), ops.sigmoid(-u), u)


def from_odds(odds: Array, log_odds: Array) -> Split:
    is_low, is_huge = odds < 1, odds > 1e15  # where the slope of 1/odds would underflow
    reciprocal = ops.where(is_huge, ops.exp(-ops.abs(log_odds)), 1 / ops.where(is_low | is_huge, 1, odds))
    small = ops.where(is_low, odds, reciprocal)
    return Split(ops.where(is_low, small, 1) / (1 + small), ops.where(is_low, 1, small) / (1 + small), log_odds)


def is_underflowing(share: Array) -> Array:
    return share < ops.finfo(share).smallest_normal * 1e8


def is_saddle(a: Array, b: Array) -> Array:
    """Whether both shapes are so large that the terms of the plain density would cancel."""
    return ops.minimum(a, b) > (4 if ops.finfo(a).bits == 32 else 200)


def log_beta_cdf(a: Array, b: Array, at: Split) -> Array:
    """log Iₚ(a, b)."""

    def power_law(a: Array, b: Array, p: Array, q: Array, u: Array) -> Array:
        own, other = ops.where(u < 0, a, b), ops.where(u < 0, b, a)
        near = special.lgamma_ratio(other, own) - special.lgamma_ratio(1.0, own) - own * ops.abs(u)
        return ops.branch(u < 0, lambda near: near, special.log1mexp, near)

    def incomplete(a: Array, b: Array, p: Array, q: Array, _: Array) -> Array:
        return special.log_betainc(a, b, p, q)

    return ops.branch(is_underflowing(ops.minimum(at.p, at.q)), power_law, incomplete, a, b, *at)


def log_logit_density(a: Array, b: Array, at: Split) -> Array:
    """That of U: log(pᵃ qᵇ / B(a, b))."""

    def saddle(a: Array, b: Array, p: Array, q: Array, _: Array) -> Array:
        return special.log_binomial_term(a, b, p, q) - ops.log(1 / a + 1 / b)

    def plain(a: Array, b: Array, p: Array, q: Array, u: Array) -> Array:
        return a * ops.log_sigmoid(u) + b * ops.log_sigmoid(-u) - special.lbeta(a, b)

    return ops.branch(is_saddle(a, b) & ~is_underflowing(ops.minimum(at.p, at.q)), saddle, plain, a, b, *at)


def logit_entropy(a: Array, b: Array) -> Array:
    return log_gamma_entropy(a) + log_gamma_entropy(b) - log_gamma_entropy(a + b)


def logit_mean(a: Array, b: Array) -> Array:
    """ψ(a) − ψ(b)."""
    sign = ops.where(a < b, -1.0, 1.0)
    return sign * special.digamma_difference(ops.where(a < b, a, b), sign * (a - b))


class OfBeta(Distribution):
    """X = x(U), for an increasing function x. A subclass gives the `_shapes` a and b, and the three methods below."""

    def _shapes(self) -> tuple[Array, Array]:
        raise NotImplementedError

    def _x(self, u: Array) -> Array:
        raise NotImplementedError

    def _split(self, x: Array) -> Split:
        raise NotImplementedError

    def _log_stretch(self, u: Array) -> Array:
        """log dx/du."""
        raise NotImplementedError

    def _draw_logit(self, key: Key, shape: Shape) -> Array:
        (a, b), (first, second) = self._shapes(), random.split(key)
        return random.log_gamma(first, a, shape) - random.log_gamma(second, b, shape)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._x(self._draw_logit(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        u = self._draw_logit(key, shape)
        return self._x(u), log_logit_density(*self._shapes(), from_logit(u)) - self._log_stretch(u)

    def _log_cdf(self, x: Array) -> Array:
        return log_beta_cdf(*self._shapes(), self._split(x))

    def _log_survival_function(self, x: Array) -> Array:
        a, b = self._shapes()
        return log_beta_cdf(b, a, self._split(x).flipped())

    def _quantile(self, p: Array) -> Array:
        return self._x(special.logit_betaincinv(*self._shapes(), p))
