"""The layer whose output is a distribution."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, cast

import keras

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.families.divergence import kl_divergence
from probabstract.layers import carrying, configs
from probabstract.layers.keras_backend import serializable
from probabstract.ops import Array
from probabstract.random import Key
from probabstract.runtime import trees
from probabstract.runtime.placement import decide

_TRIAL_BATCHES = (5, 7)


@serializable
class KLDivergenceRegularizer(keras.regularizers.Regularizer):
    """As a distribution layer's `activity_regularizer`, adds `weight` times the mean KL from its output to a prior.

    The KL is exact if `use_exact_kl` is set, and otherwise estimated on one draw.
    """

    def __init__(self, distribution_b: Distribution, use_exact_kl: bool = False, weight: float | None = None) -> None:
        self.distribution_b, self.use_exact_kl, self.weight = distribution_b, use_exact_kl, weight

    def __call__(self, distribution: Distribution) -> Array:
        if self.use_exact_kl:
            divergence = kl_divergence(distribution, self.distribution_b)
        else:
            conversion = vars(distribution).get("_conversion")
            draw, log_prob = distribution.sample_and_log_prob(seed=conversion and Key(conversion.words))
            divergence = log_prob - self.distribution_b.log_prob(draw)
        return ops.mean(divergence) * (1.0 if self.weight is None else self.weight)

    def get_config(self) -> dict[str, Any]:
        prior = configs.of_object(self.distribution_b)
        return {"distribution_b": prior, "use_exact_kl": self.use_exact_kl, "weight": self.weight}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "distribution_b": configs.to_object(config["distribution_b"])})


class DistributionLayer(keras.layers.Layer):
    """Gives a distribution when called. The next layer, metrics and `predict` get a draw from it.

    `convert_to_tensor_fn` replaces the draw, for example with `Distribution.mean`. A subclass gives `new`.
    """

    def __init__(
        self,
        convert_to_tensor_fn: Callable[[Distribution], Array] | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        is_kl = isinstance(options.get("activity_regularizer"), KLDivergenceRegularizer)
        regularizer = options.pop("activity_regularizer") if is_kl else None
        super().__init__(**options)
        self.supports_masking = True
        self.convert_to_tensor_fn = None if convert_to_tensor_fn is Distribution.sample else convert_to_tensor_fn
        self.kl_regularizer, self.seed_generator = regularizer, keras.random.SeedGenerator(seed)

    def new(self, inputs: Any) -> Distribution:
        """The distribution for these inputs."""
        raise NotImplementedError

    def build(self, input_shape: Any) -> None:
        """There are no weights."""

    def _distribution(self, inputs: Any, words: Array, mask: Array = None) -> Distribution:
        # Keras casts only floats, and integers alone would be left to our own settings.
        dtype = "float64" if self.compute_dtype == "float64" else "float32"
        place = decide(carrying.flat(inputs))._replace(dtype=dtype)
        distribution = place.run(self.new, inputs)
        if not isinstance(distribution, Distribution):
            raise TypeError(f"the layer {self.name} must make a probabstract distribution, not {distribution!r:.60}")
        carrying.make_known(cast(Any, type(distribution)))
        if not all(map(place.holds, trees.flatten(distribution)[0])):
            distribution = distribution._moved(place)  # Keras wants every leaf a tensor
        words, function = place.backend.key_words(words), self.convert_to_tensor_fn
        conversion = carrying.Conversion.of(words=words, mask=mask, function=function, floats=dtype)
        return distribution._replaced({"_conversion": conversion, "_batch": vars(distribution).get("_batch")})

    def call(self, inputs: Any, mask: Any = None) -> Array:
        words = self.seed_generator.state.value + 1  # its own `next` takes twice as long on torch
        self.seed_generator.state.assign(words)
        distribution = self._distribution(inputs, words, carrying.flat(mask)[0])
        if self.kl_regularizer is not None:
            self.add_loss(self.kl_regularizer(distribution))
        frame = carrying.frame_around(self)
        if frame is None:  # inside a model that is not ours
            return carrying.as_tensor(distribution)
        return carrying.hidden(frame, distribution, is_used=carrying.is_used(self, frame))

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if carrying.frame_around(self) or carrying.is_symbolic(inputs):
            return super().__call__(inputs, *args, **kwargs)
        with carrying.running([self]) as frame:
            return frame.revealed(super().__call__(carrying.as_input(inputs), *args, **kwargs))

    def compute_output_spec(self, inputs: Any, mask: Any = None) -> Any:
        """Traced at two batch sizes. A length that differs between them is unknown."""
        shapes = []
        for batch in _TRIAL_BATCHES:
            sized = carrying.mapped(partial(_with_batch, batch), inputs)
            spec = _Draw(self).compute_output_spec(sized)
            shapes.append(spec.shape)
        return keras.KerasTensor([a if a == b else None for a, b in zip(*shapes, strict=True)], spec.dtype)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.compute_output_spec(keras.tree.map_shape_structure(keras.KerasTensor, input_shape)).shape

    def get_config(self) -> dict[str, Any]:
        seed, count = map(int, keras.ops.convert_to_numpy(self.seed_generator.state))
        own = {
            "convert_to_tensor_fn": configs.of_function(self.convert_to_tensor_fn),
            "seed": seed,
            "draws_made": count,
        }
        if self.kl_regularizer is not None:
            own["activity_regularizer"] = keras.saving.serialize_keras_object(self.kl_regularizer)
        return {**keras.layers.Layer.get_config(self), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        functions = {name: configs.to_function(value) for name, value in config.items() if name.endswith("_fn")}
        config = {
            **config,
            **functions,
            "activity_regularizer": keras.regularizers.get(config.get("activity_regularizer")),
        }
        count = config.pop("draws_made")
        layer = cls(**config)
        layer.seed_generator.state.assign([config["seed"], count])
        return layer


def _with_batch(batch: int, spec: Any) -> Any:
    return keras.KerasTensor([batch if length is None else length for length in spec.shape], spec.dtype)


class _Draw(keras.Operation):
    """What a layer passes on, without its losses or its random state."""

    def __init__(self, layer: DistributionLayer) -> None:
        super().__init__()
        self.layer = layer

    def call(self, inputs: Any) -> Array:
        words = ops.zeros(2, dtype="int32", like=carrying.flat(inputs)[0])
        return carrying.as_tensor(self.layer._distribution(inputs, words))


@serializable
class DistributionLambda(DistributionLayer):
    """The distribution that `make_distribution_fn` makes of the layer's input."""

    def __init__(
        self,
        make_distribution_fn: Callable[[Any], Distribution],
        convert_to_tensor_fn: Callable[[Distribution], Array] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(convert_to_tensor_fn, **options)
        self.make_distribution_fn = make_distribution_fn

    def new(self, inputs: Any) -> Distribution:
        return self.make_distribution_fn(inputs)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "make_distribution_fn": configs.of_function(self.make_distribution_fn)}
