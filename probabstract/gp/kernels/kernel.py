"""The base class of kernels, with their sums and products."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from probabstract import ops
from probabstract.gp import inputs
from probabstract.gp.terms import Term
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, Parameterized, option, part, placed

Identity = Literal["by value", "by position", "never"]
MOST_TERMS = 16
"""A product of sums is not multiplied out into more."""


class Pairs(NamedTuple):
    """Two arrays of points that broadcast, as they were given, each with `ndims` axes of examples before its features.

    `identity` says when the two of a pair are one and the same observation, which only white noise cares about.
    """

    first: Array
    second: Array
    ndims: int
    identity: Identity


class PositiveSemidefiniteKernel(Parameterized):
    """A batch of covariance functions k(x, y), for points that fill the last `feature_ndims` axes of an array.

    A subclass declares its parameters and gives `_apply(x1, x2, example_ndims)`. Both arrays have the shape
    batch + examples + features and broadcast, and `_lifted` lines a parameter up with the examples.
    """

    feature_ndims: int = option(default=1, kw_only=True)

    _cost = "pairs"
    is_stationary = False
    """Whether k depends on x − y alone, so that the points may be centred."""

    def apply(self, x1: Array, x2: Array, example_ndims: int = 0, name: Any = None) -> Array:
        """k at each pair of points. The `example_ndims` axes before the features are not matched with the batch."""
        return self._called("_matching", x1, x2, example_ndims)

    def matrix(self, x1: Array, x2: Array = None, name: Any = None) -> Array:
        """k between each of n points and each of m, as (..., n, m). One set gives its own covariance."""
        return self._called("_table", x1, x2, "by position" if x2 is None else "by value")

    def diagonal(self, x: Array) -> Array:
        """The diagonal of `matrix(x)`, without the rest."""
        return self._called("_diagonal", x, None, None)

    def _called(self, formula: str, x1: Array, x2: Array, constant: Any) -> Array:
        sets = [inputs.as_given(x) for x in (x1, x2) if x is not None]
        run = _with_floats if inputs.far_origin(sets, self.feature_ndims) is None else _with_wide_points
        return run(self, formula, x1, x1 if x2 is None else x2, constant)

    def __add__(self, other: Any) -> "Sum":
        return Sum([*Sum._members_of(self), *Sum._members_of(self._as_kernel(other))])

    def __radd__(self, other: Any) -> "PositiveSemidefiniteKernel":
        return self if isinstance(other, int) and other == 0 else self._as_kernel(other) + self  # as `sum` starts

    def __mul__(self, other: Any) -> "Product":
        return Product([*Product._members_of(self), *Product._members_of(self._as_kernel(other))])

    def __rmul__(self, other: Any) -> "Product":
        return self._as_kernel(other) * self

    __array_ufunc__ = None  # so that NumPy leaves `array * kernel` to us

    def _as_kernel(self, other: Any) -> "PositiveSemidefiniteKernel":
        from probabstract.gp.kernels.polynomial import Constant  # a subclass of this one

        if isinstance(other, PositiveSemidefiniteKernel):
            return other
        return Constant(other, feature_ndims=self.feature_ndims)

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """As in TFP, None asks for a parameter's default, and a subclass may pass up `feature_ndims` by position."""
        if len(args) == len(self._table_names.positional) + 1:
            args, kwargs = args[:-1], {"feature_ndims": args[-1], **kwargs}
        given = super()._bind(args, kwargs)
        for name, field in self.table.items():
            if given[name] is None and isinstance(field.default, float):
                given[name] = field.default
        return given

    def _matching(self, x1: Array, x2: Array, example_ndims: int) -> Array:
        return self._at(Pairs(inputs.as_given(x1), inputs.as_given(x2), example_ndims, "by value"))

    def _diagonal(self, x: Array, *_: Any) -> Array:
        x = inputs.as_points(x, self.feature_ndims)
        return self._at(Pairs(x, x, 1, "by position"))

    def _table(self, x1: Array, x2: Array, identity: Identity = "never") -> Array:
        features = (slice(None),) * self.feature_ndims
        rows, columns = inputs.as_points(x1, self.feature_ndims), inputs.as_points(x2, self.feature_ndims)
        shapes = [ops.shape(x)[x.ndim - self.feature_ndims :] for x in (rows, columns)]
        if all(isinstance(length, int) for shape in shapes for length in shape) and shapes[0] != shapes[1]:
            raise ValueError(
                f"{type(self).__name__}: one set of points has features of shape {shapes[0]} and the other {shapes[1]}."
                " A vector is taken as points in one dimension, so write one point as [[x, y, ...]]."
            )
        return self._at(Pairs(rows[(..., None, *features)], columns[(..., None, slice(None), *features)], 2, identity))

    def _at(self, pairs: Pairs) -> Array:
        """The values, with every axis of the batch and of the examples."""
        shapes = [ops.shape(x) for x in pairs[:2]]
        if min([len(shape) for shape in shapes]) < self.feature_ndims:
            raise ValueError(f"{type(self).__name__}: points need {self.feature_ndims} axes of features, got {shapes}")
        examples = [shape[: len(shape) - self.feature_ndims] for shape in shapes]
        shape = ops.broadcast_shapes((*self.batch_shape, *[1] * pairs.ndims), *examples)
        return ops.broadcast_to(self._checked(pairs), shape)

    def _checked(self, pairs: Pairs) -> Array:
        return self._nan_if_invalid(self._evaluate(pairs), pairs.ndims)

    def _evaluate(self, pairs: Pairs) -> Array:
        """A kernel that is made of others overrides this, and hands them the points unconverted."""
        x1, x2 = self._native(pairs)
        return self._apply(x1, x2, example_ndims=pairs.ndims)

    def _native(self, pairs: Pairs) -> list[Array]:
        sets = [pairs.first, pairs.second]
        return inputs.centred(sets, self.feature_ndims) if self.is_stationary else [ops.astype(x, float) for x in sets]

    def _apply(self, x1: Array, x2: Array, example_ndims: int = 0) -> Array:
        raise NotImplementedError(f"{type(self).__name__} has no _apply")

    def _as_terms(self, points: Array) -> list[Term] | None:
        """This kernel on points (n, d) as a sum of terms, if it is one. Only a kernel without a batch is asked."""
        terms = self._terms(points) if self._is_built_in() else None
        return terms and [Term(self._nan_if_invalid(term.variance), *term[1:]) for term in terms]

    def _terms(self, points: Array) -> list[Term] | None:
        return None

    @staticmethod
    def _lifted(parameter: Array, example_ndims: int, event_ndims: int = 0) -> Array:
        """`parameter`, with an axis of length one for each axis of examples between its batch and its event."""
        if ops.ndim(parameter) == event_ndims:
            return parameter
        return ops.expand_dims(parameter, tuple(range(-example_ndims - event_ndims, -event_ndims)))

    def _is_elementwise(self) -> bool:
        return True


Kernel = PositiveSemidefiniteKernel


def _run(kernel: Kernel, formula: str, x1: Array, x2: Array, constant: Any) -> Array:
    return getattr(kernel, formula)(x1, x2, constant)


_with_floats = placed(constants=["formula", "constant"])(_run)
_with_wide_points = placed(constants=["formula", "constant"], as_given=["x1", "x2"])(_run)
"""Leaves the points to be centred, at the price of not being compiled as a whole in float32."""


class Combination(Kernel):
    """A kernel made of several, which agree on what a point is."""

    kernels: Sequence[Kernel] = part()

    @property  # type: ignore[misc]
    def feature_ndims(self) -> int:  # type: ignore[override]
        return self.kernels[0].feature_ndims

    @classmethod
    def _members_of(cls, kernel: Kernel) -> Sequence[Kernel]:
        return kernel.kernels if type(kernel) is cls else [kernel]

    def _check(self) -> None:
        title = type(self).__name__
        if not isinstance(self.kernels, tuple) or not all(isinstance(one, Kernel) for one in self.kernels):
            raise TypeError(f"{title} needs a list of kernels")
        ranks = [one.feature_ndims for one in self.kernels]
        if len(set(ranks)) != 1:
            raise InvalidParameterError(f"{title} needs one or more kernels with the same feature_ndims, got {ranks}")


class Sum(Combination):
    """What `k1 + k2` gives."""

    @property
    def is_stationary(self) -> bool:  # type: ignore[override]
        return all(one.is_stationary for one in self.kernels)

    def _evaluate(self, pairs: Pairs) -> Array:
        total = self.kernels[0]._checked(pairs)
        for kernel in self.kernels[1:]:
            total = total + kernel._checked(pairs)
        return total

    def _terms(self, points: Array) -> list[Term] | None:
        each = [one._as_terms(points) for one in self.kernels]
        return [term for terms in each for term in terms or ()] if all(each) else None


class Product(Combination):
    """What `k1 * k2` gives."""

    is_stationary = Sum.is_stationary

    def _evaluate(self, pairs: Pairs) -> Array:
        total = self.kernels[0]._checked(pairs)
        for kernel in self.kernels[1:]:
            total = total * kernel._checked(pairs)
        return total

    def _terms(self, points: Array) -> list[Term] | None:
        terms = self.kernels[0]._as_terms(points) or []
        for kernel in self.kernels[1:]:
            others = kernel._as_terms(points) or []
            terms = [term.times(other) for term in terms for other in others]
        return terms if 0 < len(terms) <= MOST_TERMS else None
