"""A trainable value that stays inside its constraint."""

from typing import Any

from probabstract import ops
from probabstract.bijectors.bijector import Bijector
from probabstract.ops import Array, Shape
from probabstract.parameters import Parameterized, constraints, parameter, part
from probabstract.runtime.arrays import Deferred
from probabstract.runtime.placement import decide


class TransformedVariable(Parameterized, Deferred):
    """`bijector.forward(variable)`, computed anew wherever it is used as a parameter or passed to `ops`.

    `variable` is the framework's own trainable holder of the unconstrained value: a `tf.Variable`, a
    `torch.nn.Parameter`, or on JAX and NumPy a leaf of this tree.
    """

    variable: Array = parameter(constraints.real, batched=False)
    bijector: Bijector = part(batched=False)

    def __init__(self, initial_value: Array, bijector: Bijector, *, name: str | None = None) -> None:
        free = ops.stop_gradient(bijector.inverse(initial_value))
        if ops.surely(~ops.all(ops.isfinite(free))):
            raise ValueError(f"TransformedVariable: {bijector!r} never gives the initial value {initial_value!r:.60}")
        Parameterized.__init__(self, variable=decide([free]).backend.variable(free), bijector=bijector, name=name)

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        """What to hand to the framework's optimiser."""
        return (self.variable,)

    @property
    def shape(self) -> Shape:
        """The shape of the constrained value."""
        return self.bijector.forward_event_shape(ops.shape(self.variable))

    def value(self) -> Array:
        """The constrained value, as it is now."""
        return self.bijector.forward(self.variable)
