"""Bijectors made from other bijectors, or from functions."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from probabstract import ops
from probabstract.bijectors.bijector import Bijector, Mapped, check_bijectors, single
from probabstract.bijectors.chain import Chain, Composite
from probabstract.bijectors.images import last, span
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option, part
from probabstract.parameters.constraints import Constraint


class Invert(Bijector):
    """A bijector run backwards."""

    bijector: Bijector = part()

    def _check(self) -> None:
        check_bijectors(self, self.bijector)

    @property
    def forward_min_event_ndims(self) -> int:
        return self.bijector.inverse_min_event_ndims

    @property
    def inverse_min_event_ndims(self) -> int:
        return self.bijector.forward_min_event_ndims

    @property
    def is_constant_jacobian(self) -> bool:
        return self.bijector.is_constant_jacobian

    @property
    def domain(self) -> Constraint | None:
        return None if isinstance(self.bijector, Composite) else self.bijector.codomain

    @property
    def codomain(self) -> Constraint | None:
        return self.bijector.domain

    def _grows_slowly(self) -> bool:
        is_onto_reals = self.bijector._is_trusted() and self.codomain is constraints.real
        return is_onto_reals or super()._grows_slowly()

    def _stepwise(self) -> Bijector | None:
        """The inverse of a composite as a chain of inverses, each of which knows the set that it reaches."""
        inner = self.bijector
        return Chain([Invert(one) for one in inner._steps()]) if isinstance(inner, Composite) else None

    def image(self, domain: Constraint) -> Constraint:
        stepwise = self._stepwise()
        return super().image(domain) if stepwise is None else stepwise.image(domain)

    def _span(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        stepwise = self._stepwise()
        return super()._span(low, high) if stepwise is None else span(stepwise, low, high)

    def _find_preimages(self, y: Array) -> list[Mapped]:
        stepwise = self._stepwise()
        if stepwise is None:
            return super()._find_preimages(y)
        axes = last(self.inverse_min_event_ndims - stepwise.inverse_min_event_ndims)
        return [(x, ops.sum(log_det, axes)) for x, log_det in stepwise._preimages(y)]

    def _is_increasing(self) -> Any:
        return self.bijector._is_increasing()

    def _is_trusted(self) -> bool:
        return self.bijector._is_trusted()

    def _is_regular(self) -> bool:
        return self.bijector._is_regular()

    def _checks_lengths(self) -> bool:
        return False  # the bijector does

    def _forward(self, x: Array) -> Array:
        return single(self.bijector, self.bijector.inverse(x))

    def _inverse(self, y: Array) -> Array:
        return self.bijector.forward(y)

    def _forward_and_log_det(self, x: Array) -> Mapped:
        y, log_det = self.bijector.inverse_and_log_det(x)
        return single(self.bijector, y), log_det

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        return self.bijector.forward_and_log_det(y)

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return self.bijector.inverse_event_shape(shape)

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return self.bijector.forward_event_shape(shape)


class Independent(Composite):
    """A bijector whose smallest events have `reinterpreted_batch_ndims` more axes, which its log-determinant sums."""

    bijector: Bijector = part(event_ndims=lambda self: self.reinterpreted_batch_ndims)
    reinterpreted_batch_ndims: int = option(default=1)

    def _check(self) -> None:
        check_bijectors(self, self.bijector)
        if self.reinterpreted_batch_ndims < 0:
            raise ValueError(f"Independent: reinterpreted_batch_ndims is negative: {self.reinterpreted_batch_ndims}")

    def _steps(self) -> Sequence[Bijector]:
        return (self.bijector,)

    def _find_ranks(self) -> list[int]:
        return [rank + self.reinterpreted_batch_ndims for rank in super()._find_ranks()]


class Blockwise(Bijector):
    """Each bijector applied to its own stretch of a vector. `block_sizes` are their lengths in x, 1 by default."""

    bijectors: Sequence[Bijector] = part()
    block_sizes: Sequence[int] | None = option(default=None)

    forward_min_event_ndims = 1
    domain = None

    def _check(self) -> None:
        if not isinstance(self.bijectors, tuple) or not self.bijectors:
            raise TypeError(f"Blockwise takes a list of one or more bijectors, got {self.bijectors!r}")
        check_bijectors(self, *self.bijectors)
        sizes = (1,) * len(self.bijectors) if self.block_sizes is None else ops.as_shape(self.block_sizes)
        object.__setattr__(self, "block_sizes", sizes)
        if len(sizes) != len(self.bijectors) or min(sizes) < 0:
            raise ValueError(f"Blockwise needs a length for each of its {len(self.bijectors)} bijectors, got {sizes}")
        for one in self.bijectors:
            if one.forward_min_event_ndims > 1 or one.forward_min_event_ndims != one.inverse_min_event_ndims:
                raise ValueError(f"Blockwise needs maps of scalars or of vectors, which {type(one).__name__} is not")

    @property
    def is_constant_jacobian(self) -> bool:
        return all(one.is_constant_jacobian for one in self.bijectors)

    @property
    def codomain(self) -> Constraint | None:
        return constraints.real if self._is_affine() and self._sizes("x") == self._sizes("y") else None

    def _part_ranks(self, name: str) -> list[int]:
        return [1 - one.forward_min_event_ndims for one in self.bijectors]

    def _sizes(self, name: str) -> list[int]:
        pairs = zip(self.bijectors, self.block_sizes or (), strict=True)
        return [size if name == "x" else one.forward_event_shape((size,))[0] for one, size in pairs]

    def _blocks(self, name: str, value: Array) -> list[tuple[Bijector, Array]]:
        ends = [0, *itertools.accumulate(self._sizes(name))]
        return [(one, value[..., ends[i] : ends[i + 1]]) for i, one in enumerate(self.bijectors)]

    def _forward(self, x: Array) -> Array:
        return joined([one.forward(block) for one, block in self._blocks("x", x)])

    def _inverse(self, y: Array) -> Array:
        return joined([single(one, one.inverse(block)) for one, block in self._blocks("y", y)])

    def _forward_and_log_det(self, x: Array) -> Mapped:
        return _gathered([one.forward_and_log_det(block, 1) for one, block in self._blocks("x", x)])

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        return _gathered([Invert(one).forward_and_log_det(block, 1) for one, block in self._blocks("y", y)])

    def _find_preimages(self, y: Array) -> list[Mapped]:
        return [_gathered([vector_preimage(one, block) for one, block in self._blocks("y", y)])]

    def _resized(self, shape: Shape, start: str, end: str) -> Shape:
        length = sum(self._sizes(start))
        self._require(shape[-1] == length, f"vectors of length {length}", shape)
        return (*shape[:-1], sum(self._sizes(end)))

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return self._resized(shape, "x", "y")

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return self._resized(shape, "y", "x")


def vector_preimage(bijector: Bijector, y: Array) -> Mapped:
    """The one preimage of each vector in y, under a map of scalars or of vectors."""
    branches = bijector._preimages(y)
    x, log_det = single(bijector, tuple(branches)) if len(branches) > 1 else branches[0]
    return x, ops.sum(log_det, last(1 - bijector.inverse_min_event_ndims))


def joined(blocks: Sequence[Array]) -> Array:
    batch = ops.broadcast_shapes(*[ops.shape(block)[:-1] for block in blocks])
    return ops.concat([ops.broadcast_to(block, (*batch, ops.shape(block)[-1])) for block in blocks], -1)


def _gathered(results: Sequence[Mapped]) -> Mapped:
    return joined([block for block, _ in results]), sum([log_det for _, log_det in results])


Function = Callable[..., Any] | None


class Inline(Bijector):
    """A bijector from functions, which take the place of a subclass's methods. One log-determinant is enough."""

    forward_fn: Function = option(default=None)
    inverse_fn: Function = option(default=None)
    inverse_log_det_jacobian_fn: Function = option(default=None)
    forward_log_det_jacobian_fn: Function = option(default=None)
    forward_event_shape_fn: Function = option(default=None)
    inverse_event_shape_fn: Function = option(default=None, kw_only=True)
    is_constant_jacobian: bool = option(default=False, kw_only=True)
    is_increasing: Any = option(default=None, kw_only=True)
    forward_min_event_ndims: int = option(default=0, kw_only=True)
    inverse_min_event_ndims: int = option(default=None, kw_only=True)

    def _check(self) -> None:
        if self.inverse_min_event_ndims is None:
            object.__setattr__(self, "inverse_min_event_ndims", self.forward_min_event_ndims)

    def _is_trusted(self) -> bool:
        return False

    def _defines(self, method: str) -> bool:
        return vars(self).get(f"{method[1:]}_fn") is not None

    def _is_increasing(self) -> Any:
        return self.is_increasing() if callable(self.is_increasing) else self.is_increasing

    def _forward(self, x: Array) -> Array:
        return (self.forward_fn or super()._forward)(x)

    def _inverse(self, y: Array) -> Array:
        return (self.inverse_fn or super()._inverse)(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return (self.forward_log_det_jacobian_fn or super()._forward_log_det_jacobian)(x)

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        return (self.inverse_log_det_jacobian_fn or super()._inverse_log_det_jacobian)(y)

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return self.forward_event_shape_fn(shape) if self.forward_event_shape_fn else shape

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return self.inverse_event_shape_fn(shape) if self.inverse_event_shape_fn else shape
