"""Composition."""

from collections.abc import Sequence

from probabstract import ops
from probabstract.bijectors.bijector import Bijector
from probabstract.ops import Array, Shape
from probabstract.parameters import part
from probabstract.parameters.constraints import Constraint


class Chain(Bijector):
    """The bijectors applied from right to left, as functions compose: `Chain([f, g])` is f(g(x))."""

    bijectors: Sequence[Bijector] = part(default=())

    def _check(self) -> None:
        if not isinstance(self.bijectors, tuple) or not all(isinstance(one, Bijector) for one in self.bijectors):
            raise TypeError(f"Chain takes a list of bijectors, got {self.bijectors!r}")

    def _ranks(self) -> list[int]:
        """The smallest event rank at the input, then after each step."""
        changes, least = [0], 0
        for one in self.bijectors[::-1]:
            least = max(least, one.forward_min_event_ndims - changes[-1])
            changes.append(changes[-1] + one.inverse_min_event_ndims - one.forward_min_event_ndims)
        return [least + change for change in changes]

    @property
    def forward_min_event_ndims(self) -> int:  # type: ignore[override]
        return self._ranks()[0]

    @property
    def inverse_min_event_ndims(self) -> int:
        return self._ranks()[-1]

    @property
    def is_constant_jacobian(self) -> bool:  # type: ignore[override]
        return all(one.is_constant_jacobian for one in self.bijectors)

    def _part_ranks(self, name: str) -> list[int]:
        # A step that acts on smaller events than it is handed spends its last batch axes inside the chain's event.
        steps = zip(self.bijectors[::-1], self._ranks(), strict=False)
        return [rank - one.forward_min_event_ndims for one, rank in steps][::-1]

    def image(self, domain: Constraint) -> Constraint:
        for one in self.bijectors[::-1]:
            domain = one.image(domain)
        return domain

    def _forward(self, x: Array) -> Array:
        for one in self.bijectors[::-1]:
            x = one.forward(x)
        return x

    def _inverse(self, y: Array) -> Array:
        for one in self.bijectors:
            y = one.inverse(y)
        return y

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        total = ops.asarray(0.0)
        for one, rank in zip(self.bijectors[::-1], self._ranks(), strict=False):
            x, log_det = one.forward_and_log_det(x, rank)
            total = total + log_det
        return x, total

    def _inverse_and_log_det(self, y: Array) -> tuple[Array, Array]:
        total = ops.asarray(0.0)
        for one, rank in zip(self.bijectors, self._ranks()[::-1], strict=False):
            y, log_det = one.inverse_and_log_det(y, rank)
            total = total + log_det
        return y, total

    def _forward_event_shape(self, shape: Shape) -> Shape:
        for one in self.bijectors[::-1]:
            shape = one.forward_event_shape(shape)
        return shape

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        for one in self.bijectors:
            shape = one.inverse_event_shape(shape)
        return shape


Bijector._composers[Bijector] = lambda outer, inner: Chain([outer, inner])
