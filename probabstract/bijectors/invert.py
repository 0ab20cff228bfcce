from probabstract.bijectors.bijector import Bijector
from probabstract.ops import Array, Shape
from probabstract.parameters import part
from probabstract.parameters.constraints import Constraint


class Invert(Bijector):
    """A bijector run backwards."""

    bijector: Bijector = part()

    def _check(self) -> None:
        if not isinstance(self.bijector, Bijector):
            raise TypeError(f"Invert takes a bijector, got {self.bijector!r}")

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
    def domain(self) -> Constraint:
        return self.bijector.codomain

    @property
    def codomain(self) -> Constraint:
        return self.bijector.domain

    def _forward(self, x: Array) -> Array:
        return self.bijector.inverse(x)

    def _inverse(self, y: Array) -> Array:
        return self.bijector.forward(y)

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        return self.bijector.inverse_and_log_det(x)

    def _inverse_and_log_det(self, y: Array) -> tuple[Array, Array]:
        return self.bijector.forward_and_log_det(y)

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return self.bijector.inverse_event_shape(shape)

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return self.bijector.forward_event_shape(shape)
