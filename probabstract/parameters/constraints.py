"""The sets that parameters and values live in."""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.ops.dispatch import floated
from probabstract.runtime.arrays import StandIn
from probabstract.runtime.placement import host


class Constraint:
    """A set of scalars, vectors or matrices. `str` gives it in words that can follow "must be"."""

    event_ndims = 0
    is_discrete = False

    def contains(self, x: Array) -> Array:
        """For each event in the float array `x`, whether it is in the set. NaN is in none."""
        raise NotImplementedError

    def inner_point(self, x: Array) -> Array:
        """A member, which broadcasts against `x`. Formulas are evaluated there in place of values outside the set."""
        raise NotImplementedError

    def holds(self, seen: Any) -> bool:
        """Whether every event of a Python float or NumPy array can be seen to be in the set."""
        place = host("float32" if getattr(seen, "dtype", None) == np.float32 else "float64")
        return bool(place.run(lambda: self.contains(place.floats(seen))).all())

    def __repr__(self) -> str:
        return f"<constraint: {self}>"


class Interval(Constraint):
    """The numbers, or whole numbers, between two bounds, which may be arrays.

    `ends` is written as in mathematics, such as "[)". An infinite bound is excluded unless `extended` is set.
    """

    def __init__(
        self, low: Array, high: Array, ends: str = "[]", *, whole: bool = False, extended: bool = False
    ) -> None:
        self.low, self.high, self.ends, self.is_discrete, self.extended = low, high, ends, whole, extended
        self.has_constant_ends = isinstance(low, (int, float)) and isinstance(high, (int, float))

    def contains(self, x: Array) -> Array:
        inside = self._is_between(x)
        return inside & (ops.floor(x) == x) if self.is_discrete else inside

    def _is_between(self, x: Array) -> Array:
        """With no needless test, since compiled code makes these at every call."""
        is_fixed = self.has_constant_ends and not self.extended
        if is_fixed and (self.low, self.high) == (-math.inf, math.inf):
            return ops.isfinite(x)
        above = (ops.greater_equal if self.ends[0] == "[" else ops.greater)(x, self.low)
        below = (ops.less_equal if self.ends[1] == "]" else ops.less)(x, self.high)
        excludes_infinities = is_fixed and self.low > -1e38 and (self.high < 1e38 or self.ends[1] == ")")
        return above & below if self.extended or excludes_infinities else above & below & ops.isfinite(x)

    def inner_point(self, x: Array) -> Array:
        low, high = self.low, self.high
        if self.has_constant_ends:
            low, high = max(low, min(high, 1) - 2), min(high, max(low, -1) + 2)
            return float((low + high) // 2 if self.is_discrete else (low + high) / 2)
        low, high = [ops.stop_gradient(end) for end in floated((low, high))[1]]
        inward = ops.where(
            ops.isfinite(low),
            low + 1 + ops.abs(low) / 8,
            ops.where(ops.isfinite(high), high - 1 - ops.abs(high) / 8, 0.0),
        )
        middle = ops.where(ops.isfinite(low) & ops.isfinite(high), ops.divide(ops.add(low, high), 2), inward)
        return ops.floor(middle) if self.is_discrete else middle

    def holds(self, seen: Any) -> bool:
        if self.has_constant_ends:
            return seen.verdict(self.span_test()) if isinstance(seen, StandIn) else self.span_test()(seen)
        low, high = ops.peek(self.low), ops.peek(self.high)
        if low is None or high is None:
            return False
        return Constraint.holds(Interval(low, high, self.ends, whole=self.is_discrete, extended=self.extended), seen)

    def span_test(self) -> Callable[[Any], bool]:
        """`holds` as a plain function, if the ends are Python numbers."""
        return _span_test(self.low, self.high, self.ends, self.is_discrete, self.extended)

    def __str__(self) -> str:
        noun = "a whole number" if self.is_discrete else "a number" if self.extended else "a finite number"
        if not self.has_constant_ends:
            return f"{noun} between its bounds"
        if self.high < math.inf:
            return f"{noun} in {self.ends[0]}{self.low:g}, {self.high:g}{self.ends[1]}"
        if self.low == 0:
            return f"{noun} that is {'non-negative' if self.ends[0] == '[' else 'positive'}"
        return (
            noun
            if self.low == -math.inf
            else f"{noun} {'of at least' if self.ends[0] == '[' else 'above'} {self.low:g}"
        )


@lru_cache(maxsize=256)
def _span_test(low: float, high: float, ends: str, whole: bool, extended: bool) -> Callable[[Any], bool]:
    first = low if ends[0] == "[" and (extended or low > -math.inf) else math.nextafter(low, math.inf)
    last = high if ends[1] == "]" and (extended or high < math.inf) else math.nextafter(high, -math.inf)
    return partial(spans, first, last, whole)


def spans(first: float, last: float, whole: bool, seen: Any) -> bool:
    """Whether a float, or all of a NumPy array, is in a closed interval. It runs for every parameter of every call."""
    size = 1 if type(seen) is float else seen.size
    if size == 1:
        value = seen if type(seen) is float else seen.item()
        return first <= value <= last and not (whole and value % 1 > 0)
    if size > 4096:
        least, most = seen.min().item(), seen.max().item()
    elif size:
        least, most = seen.item(seen.argmin()), seen.item(seen.argmax())  # a quarter of the time of `min`
    else:
        return True
    return first <= least and most <= last and not (whole and np.count_nonzero(np.floor(seen) != seen))


class Each(Constraint):
    """Arrays whose last `ndims` axes hold members of `base`."""

    def __init__(self, base: Constraint, ndims: int) -> None:
        self.base, self.ndims = base, ndims
        self.event_ndims, self.is_discrete = base.event_ndims + ndims, base.is_discrete

    def contains(self, x: Array) -> Array:
        return ops.all(self.base.contains(x), tuple(range(-self.ndims, 0)))

    def inner_point(self, x: Array) -> Array:
        return self.base.inner_point(x)

    def holds(self, seen: Any) -> bool:
        return self.base.holds(seen)

    def __str__(self) -> str:
        return f"in every entry {self.base}"


class Rule(Constraint):
    """A set given by a description, a test and a member."""

    def __init__(
        self,
        text: str,
        event_ndims: int,
        test: Callable[[Array], Array],
        member: Callable[[Array], Array],
        *,
        whole: bool = False,
        enough: Constraint | None = None,
        is_fixed: bool = False,
    ) -> None:
        self.is_fixed = is_fixed
        """Whether the rule is made once, and its test reads nothing but its argument. It may then be compiled."""
        self.text, self.event_ndims, self.test, self.member, self.is_discrete = text, event_ndims, test, member, whole
        self.enough = enough
        """A set of scalars, quicker to check, such that an event with all its entries there is a member."""

    def holds(self, seen: Any) -> bool:
        is_filled = not isinstance(seen, float) and seen.ndim >= self.event_ndims and seen.size > 0
        if is_filled and self.enough is not None and self.enough.holds(seen):
            return True
        if self.is_fixed and type(seen) is np.ndarray and seen.dtype.char in "fd":
            return bool(_fused_test(self, seen.dtype.name)(seen))
        return super().holds(seen)

    def contains(self, x: Array) -> Array:
        return self.test(ops.stop_gradient(x))

    def inner_point(self, x: Array) -> Array:
        return self.member(x)

    def __str__(self) -> str:
        return self.text


@cache
def _fused_test(rule: Rule, dtype: str) -> Callable[[np.ndarray], Array]:
    place = host(dtype)
    return place.backend.fuse(lambda x: place.run(lambda: ops.all(rule.contains(x))))


real = Interval(-math.inf, math.inf, "()")
extended_real = Interval(-math.inf, math.inf, extended=True)
positive = Interval(0, math.inf, "()")
nonnegative = Interval(0, math.inf, "[)")
unit_interval = Interval(0, 1)
open_unit_interval = Interval(0, 1, "()")
integer = Interval(-math.inf, math.inf, "()", whole=True)
nonnegative_integer = Interval(0, math.inf, "[)", whole=True)
positive_integer = Interval(1, math.inf, "[)", whole=True)
boolean = Interval(0, 1, whole=True)
real_vector = Each(real, 1)
positive_vector = Each(positive, 1)
real_matrix = Each(real, 2)

SLACK = 1e-5
"""How far an equality, such as summing to one, may be off. It admits values that have passed through float32."""


def _everywhere(condition: Array) -> Array:
    return ops.all(condition, (-2, -1))


def _near(x: Array, target: Array, scale: Array = 1.0) -> Array:
    return ops.abs(x - target) <= SLACK * scale


def _is_weights(x: Array) -> Array:
    return ops.all(nonnegative.contains(x), -1) & ops.any(x > 0, -1)


def _is_lower_cholesky(x: Array) -> Array:
    return _everywhere(ops.isfinite(x) & (ops.tril(x) == x)) & ops.all(ops.diagonal(x) > 0, -1)


def _is_positive_definite(x: Array) -> Array:
    scales = ops.sqrt(ops.abs(ops.diagonal(x)))
    is_symmetric = _everywhere(_near(x, ops.matrix_transpose(x), ops.outer(scales, scales)))
    return is_symmetric & ops.all(ops.diagonal(ops.cholesky_or_nan(x)) > 0, -1)


def _equal_shares(x: Array) -> Array:
    return ops.divide(ops.ones(ops.shape(x)[-1:]), ops.shape(x)[-1])


def _identity(x: Array) -> Array:
    return ops.eye(ops.shape(x)[-1])


def _counting(x: Array) -> Array:
    return ops.arange(ops.shape(x)[-1], dtype=float)


_fixed = partial(Rule, is_fixed=True)
weights = _fixed("non-negative with a positive sum", 1, _is_weights, _equal_shares, enough=positive)
log_weights = _fixed(
    "free of NaN and +inf, with a finite entry", 1, lambda x: ops.isfinite(ops.max(x, -1)), ops.zeros_like, enough=real
)
simplex = _fixed("non-negative and sum to 1", 1, lambda x: _is_weights(x) & _near(ops.sum(x, -1), 1), _equal_shares)
sphere = _fixed("a unit vector", 1, lambda x: _near(ops.vecdot(x, x), 1), lambda x: ops.sqrt(_equal_shares(x)))
zero_sum = _fixed(
    "a vector that sums to 0", 1, lambda x: _near(ops.sum(x, -1), 0, ops.sum(ops.abs(x), -1)), ops.zeros_like
)
ordered = _fixed("increasing", 1, lambda x: real_vector.contains(x) & ops.all(x[..., 1:] > x[..., :-1], -1), _counting)
lower_cholesky = _fixed("lower triangular with a positive diagonal", 2, _is_lower_cholesky, _identity)
positive_definite = _fixed("symmetric and positive definite", 2, _is_positive_definite, _identity)
correlation_cholesky = _fixed(
    "the Cholesky factor of a correlation matrix",
    2,
    lambda x: _is_lower_cholesky(x) & ops.all(sphere.contains(x), -1),
    _identity,
)
correlation_matrix = _fixed(
    "a correlation matrix", 2, lambda x: _is_positive_definite(x) & ops.all(_near(ops.diagonal(x), 1), -1), _identity
)
