"""The base class of bijectors."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, cast

from probabstract import ops
from probabstract.bijectors import images
from probabstract.ops import Array, Shape
from probabstract.parameters import Parameterized, constraints, placed
from probabstract.parameters.constraints import Constraint, Interval
from probabstract.parameters.validation import check_argument
from probabstract.runtime.settings import thread

if TYPE_CHECKING:
    from collections.abc import Callable

Mapped = tuple[Array, Array]
"""A value, and the log-determinant of the map that gave it."""


class _AsForward:
    """The rank of y unless it is set, which a property would not allow."""

    def __get__(self, bijector: "Bijector | None", _: type) -> Any:
        return self if bijector is None else bijector.forward_min_event_ndims


class Bijector(Parameterized):
    """An invertible map y = f(x).

    A subclass gives `_forward`, `_inverse` and at least one log-determinant: `_forward_log_det_jacobian`,
    `_inverse_log_det_jacobian`, or `_forward_and_log_det` or `_inverse_and_log_det` where the two share work. Each
    covers one event of the smallest rank, `forward_min_event_ndims`. Nothing is cached.
    """

    _subclass_keywords = (
        "dtype",
        "parameters",
        "forward_min_event_ndims",
        "inverse_min_event_ndims",
        "is_constant_jacobian",
    )
    _composers: ClassVar["dict[type, Callable[[Bijector, Any], Any]]"] = {}
    """What calling a bijector on another kind of object builds. The modules that define those kinds fill it in."""

    # Not annotated, since they are not fields: a subclass may set them, or make them properties.
    forward_min_event_ndims = cast(Any, 0)
    inverse_min_event_ndims = cast(Any, _AsForward())
    is_constant_jacobian = cast(Any, False)
    domain = codomain = cast(Any, constraints.real)
    """The sets that x and y are in, or None for one that has no simple description."""
    _is_injective = cast(Any, True)
    """If not, `_inverse` and its log-determinant may give a tuple, with an entry for each preimage."""

    _has_many_bends = False
    """Whether a scalar map needs many more nodes to integrate than a density does."""

    def __call__(self, value: Any) -> Any:
        """Apply this to an array, compose it after another bijector, or transform a distribution."""
        for kind, compose in self._composers.items():
            if isinstance(value, kind):
                return compose(self, value)
        return self.forward(value)

    @placed(pointwise=True)
    def forward(self, x: Array) -> Array:
        """y = f(x)."""
        return self._spoilt(self._forward(self._checked("x", x)), self.inverse_min_event_ndims)

    @placed(pointwise=True)
    def inverse(self, y: Array) -> Array:
        """x = f⁻¹(y)."""
        return self._spoilt(self._inverse(self._checked("y", y)), self.forward_min_event_ndims)

    @placed(constants=["event_ndims"], pointwise=True)
    def forward_log_det_jacobian(self, x: Array, event_ndims: int | None = None) -> Array:
        """log |det ∂y/∂x|, for events that are the last `event_ndims` axes of x."""
        log_det = self._spoilt(self._forward_log_det_jacobian(self._checked("x", x, event_ndims)))
        return self._per_event(log_det, x, event_ndims, self.forward_min_event_ndims)

    @placed(constants=["event_ndims"], pointwise=True)
    def inverse_log_det_jacobian(self, y: Array, event_ndims: int | None = None) -> Array:
        """log |det ∂x/∂y|, for events that are the last `event_ndims` axes of y."""
        log_det = self._spoilt(self._inverse_log_det_jacobian(self._checked("y", y, event_ndims)))
        return self._per_event(log_det, y, event_ndims, self.inverse_min_event_ndims)

    @placed(constants=["event_ndims"], pointwise=True)
    def forward_and_log_det(self, x: Array, event_ndims: int | None = None) -> Mapped:
        """`forward` and `forward_log_det_jacobian`, sharing their work."""
        y, log_det = self._step_forward(self._checked("x", x, event_ndims))
        return y, self._per_event(log_det, x, event_ndims, self.forward_min_event_ndims)

    @placed(constants=["event_ndims"], pointwise=True)
    def inverse_and_log_det(self, y: Array, event_ndims: int | None = None) -> Mapped:
        """`inverse` and `inverse_log_det_jacobian`, sharing their work."""
        x, log_det = self._step_back(self._checked("y", y, event_ndims))
        return x, self._per_event(log_det, y, event_ndims, self.inverse_min_event_ndims)

    def forward_event_shape(self, shape: Any) -> Shape:
        """The shape of y, for an x of this shape."""
        return tuple(self._forward_event_shape(self._checked_shape(shape, self.forward_min_event_ndims)))

    def inverse_event_shape(self, shape: Any) -> Shape:
        """The shape of x, for a y of this shape."""
        return tuple(self._inverse_event_shape(self._checked_shape(shape, self.inverse_min_event_ndims)))

    def image(self, domain: Constraint) -> Constraint:
        """The set that `domain` maps to."""
        return images.image(self, domain)

    def _checked(self, name: str, value: Array, event_ndims: int | None = None) -> Array:
        """The argument called "x" or "y", if its shape fits."""
        least = self.forward_min_event_ndims if name == "x" else self.inverse_min_event_ndims
        if value.ndim < least or self.batch_shape:
            check_argument(self, name, value, (None,) * least)
        if event_ndims is not None and not least <= event_ndims <= value.ndim:
            raise ValueError(
                f"{type(self).__name__}: event_ndims must be from {least} to the {value.ndim} axes of {name}, "
                f"got {event_ndims}"
            )
        if least and self._checks_lengths():
            (self._forward_event_shape if name == "x" else self._inverse_event_shape)(ops.shape(value))
        return ops.astype(value, float)

    def _checks_lengths(self) -> bool:
        """Whether to ask for the shape of each result, which refuses the lengths that cannot be mapped."""
        return self._is_trusted()

    def _checked_shape(self, shape: Any, least: int) -> Shape:
        shape = ops.as_shape(shape)
        if len(shape) < least:
            raise ValueError(f"{type(self).__name__} needs events with {least} axes, got the shape {shape}")
        return shape

    def _require(self, holds: Any, wanted: str, shape: Shape) -> None:
        """Refuse a shape. Under a trace `holds` may be a tensor, which passes."""
        if holds is False:
            raise ValueError(f"{type(self).__name__} needs {wanted}, got the shape {shape}")

    def _spoilt(self, value: Array, event_ndims: int = 0) -> Array:
        if isinstance(value, tuple):
            return tuple([self._spoilt(one, event_ndims) for one in value])
        return (
            value if vars(self).get("_valid") is None else self._nan_if_invalid(ops.astype(value, float), event_ndims)
        )

    def _step_forward(self, x: Array) -> Mapped:
        """`forward_and_log_det` for a placed caller that has checked x. The log-determinant is not broadcast."""
        y, log_det = self._conformed(self._forward_and_log_det(x))
        return self._spoilt(y, self.inverse_min_event_ndims), self._spoilt(log_det)

    def _step_back(self, y: Array) -> Mapped:
        x, log_det = self._conformed(self._inverse_and_log_det(y))
        return self._spoilt(x, self.forward_min_event_ndims), self._spoilt(log_det)

    def _conformed(self, result: Any) -> Any:
        """A user's formula may give another dtype, or neutral data, which the next step could not take."""
        if self._is_trusted():
            return result
        place = thread.placement
        return tuple([self._conformed(one) if isinstance(one, tuple) else place.floats(one) for one in result])

    def _per_event(self, log_det: Array, value: Array, event_ndims: int | None, least: int) -> Array:
        """Spread a log-determinant over every smallest event in `value`, then sum it over the larger events."""
        if isinstance(log_det, tuple):
            return tuple([self._per_event(one, value, event_ndims, least) for one in log_det])
        log_det = ops.astype(log_det, float)
        events, own = ops.shape(value)[: value.ndim - least], ops.shape(log_det)
        if self.batch_shape or not ops.same_shape(events, own):
            log_det = ops.broadcast_to(log_det, ops.broadcast_shapes(events, own, self.batch_shape))
        return log_det if event_ndims in (None, least) else ops.sum(log_det, images.last(event_ndims - least))

    @placed()
    def _preimages(self, y: Array) -> list[Mapped]:
        """Each x that maps to y, with log |det ∂x/∂y|. Where there is none that is -inf, beside a harmless x."""
        branches = self._find_preimages(self._checked("y", y))
        return [(x, self._per_event(log_det, y, None, self.inverse_min_event_ndims)) for x, log_det in branches]

    def _find_preimages(self, y: Array) -> list[Mapped]:
        return images.preimages_of_step(self, y)

    def _span(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        return images.span_of_step(self, low, high)

    def _branches(self, y: Array) -> list[Mapped]:
        """The preimages of a y that is in the codomain."""
        x, log_det = self._step_back(y)
        return list(zip(x, log_det, strict=True)) if isinstance(x, tuple) else [(x, log_det)]

    def _is_trusted(self) -> bool:
        """Whether this keeps the library's own conventions: a declared codomain, and limits as values at infinity."""
        return self._is_built_in()

    def _is_increasing(self) -> Any:
        """Whether a scalar map rises on its domain, or falls. None leaves that to be found from its values."""
        return True if self._is_trusted() else None

    def _is_regular(self) -> bool:
        """Whether it is known to map all points to all points, with a finite log-determinant."""
        return self._is_trusted() and self.is_constant_jacobian and self.domain is self.codomain is constraints.real

    def _is_affine(self) -> bool:
        parts = [
            one for value in self._attributes().values() for one in (value if isinstance(value, tuple) else [value])
        ]
        return self.is_constant_jacobian and all(one._is_affine() for one in parts if isinstance(one, Bijector))

    def _grows_slowly(self) -> bool:
        """Whether a scalar map is known to grow no faster than x toward infinity."""
        reach = self.codomain
        ends = [reach.low, reach.high] if isinstance(reach, Interval) else [math.inf]
        return not any(isinstance(end, float) and abs(end) == math.inf for end in ends)

    def _linear(self, x: Array) -> Array:
        """An affine map without its shift."""
        return self.forward(x) - self.forward(ops.zeros_like(x))

    def _is_elementwise(self) -> bool:
        return self.forward_min_event_ndims == self.inverse_min_event_ndims == 0

    def _has_scalars(self) -> bool:
        return self._is_elementwise()

    def _argument_rank(self, name: str) -> int:
        return self.forward_min_event_ndims if name == "x" else self.inverse_min_event_ndims

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Bijector, method)

    def _forward(self, x: Array) -> Array:
        if self._defines("_forward_and_log_det"):
            return self._forward_and_log_det(x)[0]
        raise NotImplementedError(f"{type(self).__name__} does not define _forward")

    def _inverse(self, y: Array) -> Array:
        if self._defines("_inverse_and_log_det"):
            return self._inverse_and_log_det(y)[0]
        raise NotImplementedError(f"{type(self).__name__} does not define _inverse")

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return self._forward_and_log_det(x)[1]

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        return self._inverse_and_log_det(y)[1]

    def _forward_and_log_det(self, x: Array) -> Mapped:
        y = self._forward(x)
        if self._defines("_forward_log_det_jacobian"):
            return y, self._forward_log_det_jacobian(x)
        if self._defines("_inverse_log_det_jacobian") or self._defines("_inverse_and_log_det"):
            return y, -single(self, self._inverse_log_det_jacobian(y))
        raise NotImplementedError(
            f"{type(self).__name__} defines neither _forward_log_det_jacobian nor _inverse_log_det_jacobian"
        )

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        x = self._inverse(y)
        if self._defines("_inverse_log_det_jacobian"):
            return x, self._inverse_log_det_jacobian(y)
        if isinstance(x, tuple):
            return x, tuple([-self._forward_log_det_jacobian(one) for one in x])
        return x, -self._forward_log_det_jacobian(x)

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return shape

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return self._forward_event_shape(shape) if self._is_trusted() else shape


def single(bijector: Bijector, result: Array) -> Array:
    """What the inverse of `bijector` gave, if that is one array."""
    if isinstance(result, tuple):
        raise NotImplementedError(f"{type(bijector).__name__} maps several points to one, so it has no single inverse")
    return result


def check_bijectors(owner: Parameterized, *parts: Any) -> None:
    for one in parts:
        if not isinstance(one, Bijector):
            raise TypeError(f"{type(owner).__name__} needs a bijector, got {one!r:.80}")
