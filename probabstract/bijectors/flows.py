"""Flows, whose parameters for some entries are a function of the others."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from probabstract import ops
from probabstract.bijectors.bijector import Bijector, Mapped, check_bijectors
from probabstract.bijectors.conditioners import Conditioner
from probabstract.bijectors.images import last
from probabstract.bijectors.wrappers import joined
from probabstract.ops import Array, Shape
from probabstract.parameters import Parameterized, option
from probabstract.parameters.fields import Field

_FUNCTIONS = ("shift_and_log_scale_fn", "bijector_fn")


class _ShiftAndScale(NamedTuple):
    """y = x·exp(log_scale) + shift, where either may be None. It costs far less to build than a bijector."""

    shift: Array = None
    log_scale: Array = None

    def forward(self, x: Array) -> Array:
        scaled = x if self.log_scale is None else ops.multiply(x, ops.exp(self.log_scale))
        return scaled if self.shift is None else ops.add(scaled, self.shift)

    def inverse(self, y: Array) -> Array:
        return self._undoing_scale().forward(self._centred(y))

    def forward_and_log_det(self, x: Array, event_ndims: int) -> Mapped:
        y, each = self.forward(x), ops.astype(0.0 if self.log_scale is None else self.log_scale, float)
        return y, ops.sum(ops.broadcast_to(each, ops.shape(y)), last(event_ndims))

    def inverse_and_log_det(self, y: Array, event_ndims: int) -> Mapped:
        return self._undoing_scale().forward_and_log_det(self._centred(y), event_ndims)

    def _centred(self, y: Array) -> Array:
        return y if self.shift is None else ops.subtract(y, self.shift)

    def _undoing_scale(self) -> "_ShiftAndScale":
        return _ShiftAndScale(None, None if self.log_scale is None else ops.negative(self.log_scale))


class _Flow(Bijector):
    """A bijector with one of the two `_FUNCTIONS`. One that is a tree of parameters is a part, so that it trains."""

    shift_and_log_scale_fn = bijector_fn = cast(Any, None)  # each subclass declares them, in its own order

    def _check(self) -> None:
        self._exactly_one(*_FUNCTIONS)
        if not any(callable(getattr(self, name)) for name in _FUNCTIONS):
            raise TypeError(f"{type(self).__name__}: shift_and_log_scale_fn or bijector_fn must be callable")

    def _fields(self) -> dict[str, Field]:
        name, own = _FUNCTIONS[self.bijector_fn is not None], super()._fields()
        return own | {name: Field("part", batched=False)} if isinstance(getattr(self, name), Parameterized) else own

    def _is_fusable(self) -> bool:
        return self._is_built_in() and any(isinstance(getattr(self, name), Parameterized) for name in _FUNCTIONS)

    def _is_regular(self) -> bool:
        return self._is_trusted() and (self.bijector_fn is None or isinstance(self.bijector_fn, Conditioner))

    def _is_affine(self) -> bool:
        return False  # here `is_constant_jacobian` speaks only of the determinant

    def _conditional(self, *given: Any) -> Bijector | _ShiftAndScale:
        if self.bijector_fn is not None:
            bijector = self.bijector_fn(*given)
            check_bijectors(self, bijector)
            return bijector
        both = self.shift_and_log_scale_fn(*given)
        if isinstance(both, Bijector):
            raise TypeError(f"{type(self).__name__}: a function that gives a bijector must be passed as bijector_fn")
        return _ShiftAndScale(*(both if isinstance(both, (tuple, list)) else ops.unstack(both, -1)))


class RealNVP(_Flow):
    """A coupling layer: the first `num_masked` entries (the last, if it is negative) stay, and steer the rest.

    `shift_and_log_scale_fn(kept, count)` gives a shift and a log scale for the `count` other entries, and either may be
    None. Or `bijector_fn(kept, count)` gives a bijector for them.
    """

    num_masked: int | None = option(default=None)
    fraction_masked: float | None = option(default=None)
    shift_and_log_scale_fn: Callable[..., Any] | None = option(default=None)
    bijector_fn: Callable[..., Any] | None = option(default=None)
    is_constant_jacobian: bool = option(default=False)

    forward_min_event_ndims = 1

    def _check(self) -> None:
        super()._check()
        self._exactly_one("num_masked", "fraction_masked")
        if self.num_masked is not None:
            object.__setattr__(self, "num_masked", ops.as_shape(self.num_masked)[0])
        elif not -1 < (self.fraction_masked or 0) < 1:
            raise ValueError(f"RealNVP: fraction_masked must be between -1 and 1, got {self.fraction_masked}")

    def _split(self, length: int) -> int:
        return round(length * (self.fraction_masked or 0)) if self.num_masked is None else self.num_masked

    def _forward_event_shape(self, shape: Shape) -> Shape:
        masked = abs(self._split(shape[-1]))
        self._require(masked < shape[-1], f"vectors longer than the {masked} entries that it masks", shape)
        return shape

    def _coupled(self, value: Array) -> tuple[Bijector | _ShiftAndScale, Array, Callable[[Array], Array]]:
        """The map that the kept entries give, the entries that it moves, and what puts those back beside the kept."""
        split = self._split(ops.shape(value)[-1])
        order = -1 if split < 0 else 1
        kept, moving = [value[..., :split], value[..., split:]][::order]
        count = (before := ops.shape(moving))[-1]

        def whole(moved: Array) -> Array:
            shape, blocks = ops.shape(moved), [kept, moved][::order]
            self._require(shape[-1] == count, f"a function for the {count} entries that it moves", shape)
            return ops.concat(blocks, -1) if ops.same_shape(shape, before) else joined(blocks)

        return self._conditional(kept, count), moving, whole

    def _forward(self, x: Array) -> Array:
        step, moving, whole = self._coupled(x)
        return whole(step.forward(moving))

    def _inverse(self, y: Array) -> Array:
        step, moving, whole = self._coupled(y)
        return whole(step.inverse(moving))

    def _forward_and_log_det(self, x: Array) -> Mapped:
        step, moving, whole = self._coupled(x)
        moved, log_det = step.forward_and_log_det(moving, 1)
        return whole(moved), log_det

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        step, moving, whole = self._coupled(y)
        moved, log_det = step.inverse_and_log_det(moving, 1)
        return whole(moved), log_det


class MaskedAutoregressiveFlow(_Flow):
    """yᵢ = xᵢ·exp(log_scaleᵢ) + shiftᵢ, where those depend only on the entries of y before i.

    `shift_and_log_scale_fn(y)` gives the pair, or one array with a last axis of 2. Or `bijector_fn(y)` gives an
    elementwise bijector. The inverse takes one call and the forward map one for each entry, so densities are fast and
    draws slow. `Invert` it for the opposite.
    """

    shift_and_log_scale_fn: Callable[..., Any] | None = option(default=None)
    bijector_fn: Callable[..., Any] | None = option(default=None)
    is_constant_jacobian: bool = option(default=False)
    unroll_loop: bool = option(default=False, kw_only=True)
    event_ndims: int = option(default=1, kw_only=True)

    @property
    def forward_min_event_ndims(self) -> int:
        return self.event_ndims

    def _last_step(self, x: Array) -> Bijector | _ShiftAndScale:
        """The map that takes all of x to y."""

        def settle(y: Array, _: None = None) -> tuple[Array, None]:
            """Each pass gets one more entry right."""
            return self._conditional(y).forward(x), None

        # The first pass is outside the loop, since it may build a network's weights or widen the batch.
        passes = math.prod(ops.shape(x)[x.ndim - self.event_ndims :]) - 2
        y = settle(ops.zeros_like(x))[0]
        if self.unroll_loop or passes < 2:
            for _ in range(passes):
                y = settle(y)[0]
        else:
            y = ops.scan(settle, y, length=passes)[0]
        return self._conditional(y)

    def _forward(self, x: Array) -> Array:
        return self._last_step(x).forward(x)

    def _forward_and_log_det(self, x: Array) -> Mapped:
        return self._last_step(x).forward_and_log_det(x, self.event_ndims)

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        return self._conditional(y).inverse_and_log_det(y, self.event_ndims)
