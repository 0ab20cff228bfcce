"""Keras models whose outputs may be distributions."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import keras

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.layers import carrying, losses
from probabstract.layers.keras_backend import our_backend, serializable
from probabstract.ops import Array


def _examples(batch: Any) -> tuple[int | None]:
    return (carrying.flat(batch)[0].shape[0],)


class _MeanLoss(keras.metrics.Mean):
    """Adds a batch's loss by the framework's own operators. Keras's take a twentieth of a small eager step."""

    def update_state(self, values: Array, sample_weight: Any = None) -> None:
        if type(sample_weight) is not int or getattr(values, "shape", None) != ():
            return super().update_state(values, sample_weight)
        self.total.assign(self.total.value + values * sample_weight)
        self.count.assign(self.count.value + sample_weight)


class _WithDistributions:
    """`model(x)` gives distributions, the loss is handed them, and `predict` and the metrics get tensors."""

    _has_metrics = False

    def call(self: Any, inputs: Any, training: bool | None = None, mask: Any = None, **kwargs: Any) -> Any:
        with carrying.running(self.layers, isinstance(self, keras.Sequential)) as frame:
            return frame.revealed(super().call(inputs, training=training, mask=mask, **kwargs))  # type: ignore[misc]

    def __call__(self: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = carrying.mapped(carrying.as_tensor, carrying.as_input(inputs))
        outputs = super().__call__(inputs, *args, **kwargs)  # type: ignore[misc]
        if any(isinstance(one, Distribution) and "_conversion" not in vars(one) for one in carrying.flat(outputs)):
            raise TypeError(f"the model {self.name} must make its distributions in a layer, such as DistributionLambda")
        frame = carrying.frame_around(self)
        if frame is None:
            return outputs
        return carrying.mapped(lambda one: carrying.hidden(frame, one, carrying.is_used(self, frame)), outputs)

    def compile(
        self: Any, optimizer: Any = "rmsprop", loss: Any = None, loss_weights: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        def wrapped(one: Any) -> Any:
            return one if one is None or isinstance(one, losses.OutputLoss) else losses.OutputLoss(one)

        each = loss if keras.tree.is_nested(loss) else carrying.mapped(lambda _: loss, loss_weights)
        super().compile(optimizer, carrying.mapped(wrapped, each), loss_weights, *args, **kwargs)  # type: ignore[misc]
        vars(self)["_loss_tracker"] = _MeanLoss("loss")
        self._has_metrics = any(not isinstance(metric, keras.metrics.Mean) for metric in self.metrics)
        self._asked_to_compile = kwargs.get("jit_compile", "auto")

    def get_compile_config(self: Any) -> dict[str, Any]:
        """What "auto" came to on this framework may not suit the one that loads the file."""
        config = super().get_compile_config()  # type: ignore[misc]
        return config and {**config, "jit_compile": self._asked_to_compile}

    def compile_from_config(self: Any, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None and self.built:
            self.optimizer.build(self.trainable_variables)

    def make_train_function(self: Any, force: bool = False) -> None:
        before = self.train_function
        super().make_train_function(force)  # type: ignore[misc]
        if self.train_function is not before and not self.run_eagerly:
            self.train_function = our_backend().reading_batches(self.train_function, self.steps_per_execution)

    def export(self: Any, *args: Any, **kwargs: Any) -> Any:
        """The exported function gives what a next layer would get."""
        with carrying.running([self, None]):
            return super().export(*args, **kwargs)  # type: ignore[misc]

    def _each_distribution(self: Any, function: Callable[[Distribution, bool], Any], outputs: Any, x: Any) -> Any:
        """The function is also told whether the output has an axis of examples. One that ignores the input has none."""
        each = carrying.flat(outputs)
        if hasattr(self, "outputs"):
            examples, shapes = self.inputs[0].shape[0], [spec.shape for spec in self.outputs]
        else:  # a subclass has no graph, only this batch to go by
            examples = _examples(x)[0]
            shapes = [one.batch_shape if isinstance(one, Distribution) else () for one in each]
        are_batched = {
            id(one): bool(shape) and (shape[0] if isinstance(shape[0], int) else None) == examples
            for one, shape in zip(each, shapes, strict=True)
        }
        return carrying.mapped(
            lambda one: function(one, are_batched[id(one)]) if isinstance(one, Distribution) else one, outputs
        )

    def compute_loss(
        self: Any, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Array:
        batch = y if x is None else x
        held = self._each_distribution(partial(losses.Predicted, shape=_examples(batch)), y_pred, batch)
        return super().compute_loss(x, y, held, sample_weight, training)  # type: ignore[misc]

    def _tensors(self: Any, outputs: Any, x: Any) -> Any:
        """A draw for each example, also from an output that has no axis of them."""
        examples = ops.shape(keras.ops.convert_to_tensor(carrying.flat(x)[0]))[:1]
        return self._each_distribution(
            lambda one, is_batched: carrying.as_tensor(one, () if is_batched else examples), outputs, x
        )

    def compute_metrics(self: Any, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        values = self._tensors(y_pred, x) if self._has_metrics else None
        return super().compute_metrics(x, y, values, sample_weight)  # type: ignore[misc]

    def predict_step(self: Any, *arguments: Any) -> Any:
        # It takes the data and gives the outputs, and on JAX also takes and gives the state.
        results = super().predict_step(*arguments)  # type: ignore[misc]
        x = keras.utils.unpack_x_y_sample_weight(arguments[-1])[0]
        return (self._tensors(results[0], x), *results[1:]) if len(arguments) > 1 else self._tensors(results, x)


class Model(_WithDistributions, keras.Model):
    """`Model(inputs, outputs)`, as in Keras's functional API, or the base of a class with its own `call`."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Left to itself, Keras would make this class functional for good, and break every subclass.
        return super().__new__(Functional if cls is Model else cls, *args, **kwargs)


def _keras_functional() -> Any:
    """Keras does not export the class."""
    inputs = keras.Input((), name="any")
    return type(keras.Model(inputs, keras.layers.Identity(name="same")(inputs), name="trial"))


@serializable
class Functional(Model, _keras_functional()):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:  # Keras revives a functional model only by this signature
        super().__init__(*args, **kwargs)


@serializable
class Sequential(_WithDistributions, keras.Sequential):
    """A stack of layers, of which any may give a distribution."""
