"""Layers that hold the parameters of distributions as weights."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras

from probabstract import distributions, ops
from probabstract.layers import carrying, configs
from probabstract.layers.distribution import KLDivergenceRegularizer
from probabstract.layers.heads import IndependentNormal
from probabstract.layers.keras_backend import serializable
from probabstract.layers.models import Sequential
from probabstract.ops import Array, Shape

FIRST_RAW_SCALE = -4.0
"""A default posterior starts narrow, so that early training is not drowned in the noise of its weights."""


@serializable
class VariableLayer(keras.layers.Layer):
    """A trainable tensor, whatever the input. It has no batch axis."""

    def __init__(
        self, shape: Any, initializer: Any = "zeros", regularizer: Any = None, constraint: Any = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.constant = self.add_weight(
            shape=ops.as_shape(shape),
            initializer=keras.initializers.get(initializer),
            regularizer=regularizer,
            constraint=constraint,
            name="constant",
        )
        self.built = True

    def call(self, inputs: Any) -> Array:
        return ops.asarray(self.constant.value)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return tuple(self.constant.shape)

    def get_config(self) -> dict[str, Any]:
        extras = {
            name: keras.saving.serialize_keras_object(getattr(self.constant, name))
            for name in ("regularizer", "constraint")
        }
        return {**keras.layers.Layer.get_config(self), "shape": tuple(self.constant.shape), **extras}


@serializable
class BlockwiseInitializer(keras.initializers.Initializer):
    """Fills consecutive blocks of the last axis, of the given sizes, each with its own initializer."""

    def __init__(self, initializers: Sequence[Any], sizes: Sequence[int]) -> None:
        if len(initializers) != len(sizes):
            raise ValueError(f"BlockwiseInitializer has {len(initializers)} initializers for {len(sizes)} sizes")
        self.initializers, self.sizes = [keras.initializers.get(one) for one in initializers], list(sizes)

    def __call__(self, shape: Shape, dtype: Any = None) -> Array:
        if sum(self.sizes) != shape[-1]:
            raise ValueError(
                f"BlockwiseInitializer: the sizes {self.sizes} must add up to the last length of {tuple(shape)}"
            )
        blocks = zip(self.initializers, self.sizes, strict=True)
        return keras.ops.concatenate([initializer((*shape[:-1], size), dtype) for initializer, size in blocks], -1)

    def get_config(self) -> dict[str, Any]:
        return {"initializers": [keras.initializers.serialize(one) for one in self.initializers], "sizes": self.sizes}


MakeFn = Callable[[int, int, Any], Callable[[Any], distributions.Distribution]]


@serializable
class DenseVariational(keras.layers.Layer):
    """A dense layer that draws its weights from a learned posterior, and adds `kl_weight` times its KL to the prior.

    `make_posterior_fn(kernel_size, bias_size, dtype)` gives a model or function that returns a distribution over the
    weights as one vector, and `make_prior_fn` likewise. The defaults are independent normals, learned and standard.
    """

    def __init__(
        self,
        units: int,
        make_posterior_fn: MakeFn | None = None,
        make_prior_fn: MakeFn | None = None,
        kl_weight: float | None = None,
        kl_use_exact: bool = False,
        activation: Any = None,
        use_bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.units, self.use_bias, self.activation = units, use_bias, keras.activations.get(activation)
        self.make_posterior_fn, self.make_prior_fn = make_posterior_fn, make_prior_fn
        self.kl_weight, self.kl_use_exact = kl_weight, kl_use_exact

    def build(self, input_shape: Shape) -> None:
        self.sizes = (input_shape[-1] * self.units, self.units * self.use_bias)
        self.posterior = (self.make_posterior_fn or self._independent_normals)(*self.sizes, self.dtype)
        self.prior = self.make_prior_fn and self.make_prior_fn(*self.sizes, self.dtype)
        for part in (self.posterior, self.prior):
            if isinstance(part, keras.Layer) and not part.built:
                part.build(input_shape)

    def _independent_normals(self, kernel_size: int, bias_size: int, dtype: Any) -> Sequential:
        size, spread = kernel_size + bias_size, math.sqrt(self.units / kernel_size)
        starts = [keras.initializers.RandomNormal(stddev=spread), keras.initializers.Constant(FIRST_RAW_SCALE)]
        return Sequential(
            [
                VariableLayer(2 * size, BlockwiseInitializer(starts, [size, size]), dtype=dtype),
                IndependentNormal(size, dtype=dtype),
            ]
        )

    def call(self, inputs: Array) -> Array:
        posterior = self.posterior(inputs)
        standard = distributions.Independent(distributions.Normal([0.0] * sum(self.sizes), 1.0), 1)
        prior = standard if self.prior is None else self.prior(inputs)
        self.add_loss(KLDivergenceRegularizer(prior, self.kl_use_exact, self.kl_weight)(posterior))
        weights = keras.ops.cast(carrying.as_tensor(posterior), inputs.dtype)
        outputs = keras.ops.matmul(inputs, ops.reshape(weights[: self.sizes[0]], (-1, self.units)))
        return self.activation(outputs + weights[self.sizes[0] :] if self.use_bias else outputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("units", "kl_weight", "kl_use_exact", "use_bias")}
        functions = {name: configs.of_function(getattr(self, name)) for name in ("make_posterior_fn", "make_prior_fn")}
        return {
            **keras.layers.Layer.get_config(self),
            **plain,
            **functions,
            "activation": keras.activations.serialize(self.activation),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(
            **{name: configs.to_function(value) if name.endswith("_fn") else value for name, value in config.items()}
        )
