"""Kernels that hand other inputs to an inner kernel."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from probabstract import ops
from probabstract.gp.functions import Function, as_part
from probabstract.gp.inputs import about_their_mean
from probabstract.gp.kernels.kernel import Kernel, Pairs
from probabstract.gp.terms import Factor, Term
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, constraints, option, parameter, part
from probabstract.parameters.fields import Field
from probabstract.runtime.arrays import is_native


class Wrapper(Kernel):
    kernel: Kernel = part()

    @property  # type: ignore[misc]
    def feature_ndims(self) -> int:  # type: ignore[override]
        return self.kernel.feature_ndims

    @property
    def is_stationary(self) -> bool:  # type: ignore[override]
        return self.kernel.is_stationary

    def _inner(self, pairs: Pairs, x1: Array, x2: Array) -> Array:
        return self.kernel._checked(Pairs(x1, x2, pairs.ndims, pairs.identity))


class FeatureScaled(Wrapper):
    """kernel(x / scale_diag, y / scale_diag): a length scale for each input."""

    scale_diag: Array = parameter(constraints.positive, default=None, event_ndims=lambda self: self._scale_rank())
    inverse_scale_diag: Array = parameter(
        constraints.nonnegative, default=None, event_ndims=lambda self: self._scale_rank()
    )

    def _check(self) -> None:
        self._exactly_one("scale_diag", "inverse_scale_diag")

    def _scales(self) -> Array:
        return self.inverse_scale_diag if self.scale_diag is None else self.scale_diag

    def _scale_rank(self) -> int:
        return min(self.feature_ndims, ops.ndim(self._scales()))

    def _inverse_scale(self) -> Array:
        return self.inverse_scale_diag if self.scale_diag is None else 1 / self.scale_diag

    def _check_features(self, features: Sequence[Any]) -> None:
        scales = ops.shape(self._scales())
        for ours, theirs in zip(scales[::-1], features[::-1], strict=False):
            if isinstance(theirs, int) and ours not in (1, theirs):
                raise ValueError(f"FeatureScaled has scales of shape {scales} for features of shape {tuple(features)}")

    def _evaluate(self, pairs: Pairs) -> Array:
        x1, x2 = self._native(pairs)
        self._check_features(ops.shape(x1)[x1.ndim - self.feature_ndims :])
        if self.is_stationary:
            x1, x2 = about_their_mean(x1, x2, self.feature_ndims)
        factor = self._lifted(self._inverse_scale(), pairs.ndims, self._scale_rank())
        return self._inner(pairs, x1 * factor, x2 * factor)

    def _terms(self, points: Array) -> list[Term] | None:
        terms, scale = self.kernel._as_terms(points), self._inverse_scale()
        if terms is None or [one for term in terms for one in term.factors if one.points is not points]:
            return None
        self._check_features(ops.shape(points)[-1:])

        def scaled(one: Factor) -> Factor:
            return Factor(one.profile, points, one.inverse_scale * scale, one.shape)

        return [Term(term.variance, [scaled(one) for one in term.factors], term.is_white) for term in terms]


class FeatureSelected(Wrapper):
    """`kernel` on some columns of the inputs, given by their numbers."""

    columns: Sequence[int] = option()

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        given = super()._bind(args, kwargs)
        columns = given["columns"]
        return {**given, "columns": ops.as_shape(list(columns) if isinstance(columns, range) else columns)}

    def _check(self) -> None:
        if self.feature_ndims != 1 or not self.columns:
            raise InvalidParameterError("FeatureSelected needs one or more columns, and a kernel with feature_ndims=1")

    def _selected(self, x: Array) -> Array:
        width = ops.shape(x)[-1]
        if not all(-width <= column < width for column in self.columns):
            raise ValueError(f"FeatureSelected: the columns {self.columns} are not all among the points' {width}")
        columns = [column % width for column in self.columns]
        return ops.stack([x[..., column] for column in columns], -1) if is_native(x) else x[..., columns]

    def _evaluate(self, pairs: Pairs) -> Array:
        return self._inner(pairs, self._selected(pairs.first), self._selected(pairs.second))

    def _terms(self, points: Array) -> list[Term] | None:
        return self.kernel._as_terms(self._selected(points))


class FeatureTransformed(Wrapper):
    """kernel(f(x), f(y)).

    `transformation_fn` maps a stack of points to a stack of points, as a network does. If it is a bijector or another
    object with parameters, fitting moves those too. TFP's form `f(x, feature_ndims, example_ndims)` is also taken.
    """

    transformation_fn: Callable[..., Array] = part(batched=False)

    is_stationary = False

    def _stored_part(self, name: str, field: Field, value: Any) -> Any:
        if name == "transformation_fn" and _required_arguments(value) == 3:
            return _FunctionOfRanks(value)
        return super()._stored_part(name, field, as_part(value))

    def _transformed(self, x: Array, example_ndims: int) -> Array:
        if isinstance(self.transformation_fn, _FunctionOfRanks):
            return self.transformation_fn(x, self.feature_ndims, example_ndims)
        shape, split = ops.shape(x), x.ndim - self.feature_ndims
        image = self.transformation_fn(ops.reshape(x, (math.prod(shape[:split]), *shape[split:])))
        features = ops.shape(image)[1:] or (1,) * self.feature_ndims
        return ops.reshape(image, (*shape[:split], *features))

    def _evaluate(self, pairs: Pairs) -> Array:
        return self._inner(pairs, *[self._transformed(x, pairs.ndims) for x in self._native(pairs)])

    def _terms(self, points: Array) -> list[Term] | None:
        if isinstance(self.transformation_fn, _FunctionOfRanks):
            return None
        image = self._transformed(ops.astype(points, float), 1)
        return self.kernel._as_terms(image) if image.ndim == 2 else None


class _FunctionOfRanks(Function):
    """A transformation in TFP's form."""


def _required_arguments(function: Any) -> int:
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return 1
    parameters = inspect.signature(function).parameters.values()
    return sum([one.default is one.empty and one.kind < one.VAR_POSITIONAL for one in parameters])
