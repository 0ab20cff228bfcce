"""Ready output layers. Each takes the `params_size(...)` unconstrained numbers of a Dense layer before it."""

import math
from typing import Any

from probabstract import bijectors, distributions, ops
from probabstract.distributions import Distribution
from probabstract.layers.distribution import DistributionLayer
from probabstract.layers.keras_backend import serializable
from probabstract.ops import Array, Shape


class _Head(DistributionLayer):
    numbers_for_each = 1

    def __init__(self, event_shape: Any = (), convert_to_tensor_fn: Any = None, **options: Any) -> None:
        super().__init__(convert_to_tensor_fn, **options)
        self.event_shape = ops.as_shape(event_shape)

    @classmethod
    def params_size(cls, event_shape: Any = ()) -> int:
        """How many numbers the layer before this one must give."""
        return cls.numbers_for_each * math.prod(ops.as_shape(event_shape))

    def _size(self) -> int:
        return self.params_size(self.event_shape)

    def build(self, input_shape: Shape) -> None:
        if input_shape[-1] != self._size():
            raise ValueError(
                f"{type(self).__name__} needs {self._size()} numbers (its params_size), and was given {input_shape[-1]}"
            )

    def _events(self, x: Array) -> Array:
        return x if len(self.event_shape) == 1 else ops.reshape(x, (*ops.shape(x)[:-1], *self.event_shape))

    def _joined(self, distribution: Distribution) -> Distribution:
        return distributions.Independent(distribution, len(self.event_shape))

    def _normals(self, x: Array) -> Distribution:
        half = math.prod(self.event_shape)
        return self._joined(distributions.Normal(self._events(x[..., :half]), _positive(self._events(x[..., half:]))))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "event_shape": self.event_shape}


def _positive(x: Array) -> Array:
    x = ops.softplus(x)
    return x + ops.finfo(x).smallest_normal  # softplus underflows to zero


@serializable
class IndependentNormal(_Head):
    """The means, and then the scales before softplus."""

    numbers_for_each = 2

    def new(self, inputs: Array) -> Distribution:
        return self._normals(inputs)


@serializable
class IndependentBernoulli(_Head):
    """The logits."""

    def new(self, inputs: Array) -> Distribution:
        return self._joined(distributions.Bernoulli(logits=self._events(inputs), dtype=float))


@serializable
class IndependentPoisson(_Head):
    """The log rates."""

    def new(self, inputs: Array) -> Distribution:
        return self._joined(distributions.Poisson(log_rate=self._events(inputs)))


@serializable
class MultivariateNormalTriL(_Head):
    """The mean, and then the entries of `FillScaleTriL`."""

    def __init__(self, event_size: int, convert_to_tensor_fn: Any = None, **options: Any) -> None:
        super().__init__(event_size, convert_to_tensor_fn, **options)

    @classmethod
    def params_size(cls, event_size: Any = ()) -> int:
        (size,) = ops.as_shape(event_size)
        return size + size * (size + 1) // 2

    def new(self, inputs: Array) -> Distribution:
        (size,) = self.event_shape
        return distributions.MultivariateNormalTriL(inputs[..., :size], bijectors.FillScaleTriL()(inputs[..., size:]))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return {"event_size": config.pop("event_shape")[0], **config}


@serializable
class MixtureNormal(_Head):
    """The mixture's logits, and then each component's numbers as for `IndependentNormal`."""

    def __init__(
        self, num_components: int, event_shape: Any = (), convert_to_tensor_fn: Any = None, **options: Any
    ) -> None:
        super().__init__(event_shape, convert_to_tensor_fn, **options)
        self.num_components = num_components

    @classmethod
    def params_size(cls, num_components: int, event_shape: Any = ()) -> int:  # type: ignore[override]
        return num_components * (1 + IndependentNormal.params_size(event_shape))

    def _size(self) -> int:
        return self.params_size(self.num_components, self.event_shape)

    def new(self, inputs: Array) -> Distribution:
        count, each = self.num_components, IndependentNormal.params_size(self.event_shape)
        components = ops.reshape(inputs[..., count:], (*ops.shape(inputs)[:-1], count, each))
        return distributions.MixtureSameFamily(
            distributions.Categorical(logits=inputs[..., :count]), self._normals(components)
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_components": self.num_components}
