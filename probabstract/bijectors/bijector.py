"""The base class of bijectors."""

from typing import TYPE_CHECKING, Any, ClassVar

from probabstract import ops
from probabstract.ops import Array, Shape
from probabstract.parameters import Parameterized, constraints, placed
from probabstract.parameters.constraints import Constraint, Each, Interval
from probabstract.parameters.validation import check_argument

if TYPE_CHECKING:
    from collections.abc import Callable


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
    forward_min_event_ndims = 0
    is_constant_jacobian = False
    domain = codomain = None  # type: Constraint | None

    def __getattr__(self, name: str) -> Any:
        if name == "inverse_min_event_ndims":
            return self.forward_min_event_ndims
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __call__(self, value: Any) -> Any:
        """Apply this to an array, compose it after another bijector, or transform a distribution."""
        for kind, compose in self._composers.items():
            if isinstance(value, kind):
                return compose(self, value)
        return self.forward(value)

    @placed()
    def forward(self, x: Array) -> Array:
        check_argument(self, "x", x, (None,) * self.forward_min_event_ndims)
        return self._nan_if_invalid(self._forward(x), self.inverse_min_event_ndims)

    @placed()
    def inverse(self, y: Array) -> Array:
        check_argument(self, "y", y, (None,) * self.inverse_min_event_ndims)
        return self._nan_if_invalid(self._inverse(y), self.forward_min_event_ndims)

    @placed(constants=["event_ndims"])
    def forward_log_det_jacobian(self, x: Array, event_ndims: int | None = None) -> Array:
        """log |det ∂y/∂x|, for events that are the last `event_ndims` axes of x."""
        self._check_rank("x", x, event_ndims, self.forward_min_event_ndims)
        return self._per_event(self._forward_log_det_jacobian(x), x, event_ndims, self.forward_min_event_ndims)

    @placed(constants=["event_ndims"])
    def inverse_log_det_jacobian(self, y: Array, event_ndims: int | None = None) -> Array:
        """log |det ∂x/∂y|, for events that are the last `event_ndims` axes of y."""
        self._check_rank("y", y, event_ndims, self.inverse_min_event_ndims)
        return self._per_event(self._inverse_log_det_jacobian(y), y, event_ndims, self.inverse_min_event_ndims)

    @placed(constants=["event_ndims"])
    def forward_and_log_det(self, x: Array, event_ndims: int | None = None) -> tuple[Array, Array]:
        self._check_rank("x", x, event_ndims, self.forward_min_event_ndims)
        y, log_det = self._forward_and_log_det(x)
        log_det = self._per_event(log_det, x, event_ndims, self.forward_min_event_ndims)
        return self._nan_if_invalid(y, self.inverse_min_event_ndims), log_det

    @placed(constants=["event_ndims"])
    def inverse_and_log_det(self, y: Array, event_ndims: int | None = None) -> tuple[Array, Array]:
        self._check_rank("y", y, event_ndims, self.inverse_min_event_ndims)
        x, log_det = self._inverse_and_log_det(y)
        log_det = self._per_event(log_det, y, event_ndims, self.inverse_min_event_ndims)
        return self._nan_if_invalid(x, self.forward_min_event_ndims), log_det

    def forward_event_shape(self, shape: Any) -> Shape:
        return tuple(self._forward_event_shape(ops.as_shape(shape)))

    def inverse_event_shape(self, shape: Any) -> Shape:
        return tuple(self._inverse_event_shape(ops.as_shape(shape)))

    def image(self, domain: Constraint) -> Constraint:
        """The set that `domain` maps to: exactly for an interval under a scalar map, and else a set that holds it."""
        rank = domain.event_ndims - self.forward_min_event_ndims + self.inverse_min_event_ndims
        scalars = domain.base if isinstance(domain, Each) else domain
        is_scalar_map = self.forward_min_event_ndims == self.inverse_min_event_ndims == 0
        if (
            is_scalar_map
            and isinstance(scalars, Interval)
            and (scalars is not constraints.real or self.codomain is None)
        ):
            image: Constraint = Interval(*self._image_of_ends(scalars.low, scalars.high), _either_way(scalars.ends))
        else:
            image = self.codomain or constraints.real
        return Each(image, rank - image.event_ndims) if rank > image.event_ndims else image

    @placed()
    def _image_of_ends(self, low: Array, high: Array) -> tuple[Array, Array]:
        a, b = ops.stop_gradient(self._forward(low)), ops.stop_gradient(self._forward(high))
        least, most = ops.minimum(a, b), ops.maximum(a, b)
        return ops.where(ops.isnan(least), -ops.inf, least), ops.where(ops.isnan(most), ops.inf, most)

    def _check_rank(self, name: str, value: Array, event_ndims: int | None, least: int) -> None:
        check_argument(self, name, value, (None,) * least)
        if event_ndims is not None and not least <= event_ndims <= value.ndim:
            raise ValueError(
                f"{type(self).__name__}: event_ndims must be from {least} to {value.ndim}, got {event_ndims}"
            )

    def _per_event(self, log_det: Array, value: Array, event_ndims: int | None, least: int) -> Array:
        """Spread a log-determinant over every smallest event in `value`, then sum it over the larger events."""
        log_det = self._nan_if_invalid(ops.astype(log_det, float))
        shape = ops.broadcast_shapes(ops.shape(value)[: value.ndim - least], ops.shape(log_det), self.batch_shape)
        summed = () if event_ndims is None else tuple(range(least - event_ndims, 0))
        return ops.sum(ops.broadcast_to(log_det, shape), summed)

    def _is_elementwise(self) -> bool:
        return self.forward_min_event_ndims == 0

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

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        y = self._forward(x)
        if self._defines("_forward_log_det_jacobian"):
            return y, self._forward_log_det_jacobian(x)
        if self._defines("_inverse_log_det_jacobian") or self._defines("_inverse_and_log_det"):
            return y, -self._inverse_log_det_jacobian(y)
        raise NotImplementedError(
            f"{type(self).__name__} defines neither _forward_log_det_jacobian nor _inverse_log_det_jacobian"
        )

    def _inverse_and_log_det(self, y: Array) -> tuple[Array, Array]:
        x = self._inverse(y)
        return x, self._inverse_log_det_jacobian(y) if self._defines(
            "_inverse_log_det_jacobian"
        ) else -self._forward_log_det_jacobian(x)

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return shape

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return shape


def _either_way(ends: str) -> str:
    """The ends of an image, without knowing whether the map turned the interval round."""
    return "()" if ends == "()" else "[]"
