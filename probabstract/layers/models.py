"""Keras models whose outputs may be distributions."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from probabstract import ops
from probabstract.layers import carrying, losses
from probabstract.layers.keras_backend import serializable
from probabstract.ops import Array
from probabstract.runtime import trees


class _WithDistributions:
    """`model(x)` gives distributions, the loss is handed them, and `predict` and the metrics get tensors."""

    def _revealed(self: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        with carrying.running(self.layers, isinstance(self, keras.Sequential)) as frame:
            return frame.revealed(call(*args, **kwargs))

    def __call__(self: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = np.asarray(inputs) if trees.is_number_list(inputs) else inputs
        outputs = super().__call__(inputs, *args, **kwargs)  # type: ignore[misc]
        frame = carrying.frame_around(self)
        if frame is None:
            return outputs
        return carrying.mapped(lambda one: carrying.hidden(frame, one, carrying.is_used(self, frame)), outputs)

    def _are_batched(self: Any) -> list[bool]:
        """For each output, whether it has an axis of examples. One that ignores the input has none."""
        return [bool(output.shape) and output.shape[0] == self.inputs[0].shape[0] for output in self.outputs]

    def _for_each_output(self: Any, given: Any, outputs: Any, what: str) -> Sequence[Any]:
        count = len(carrying.flat(outputs))
        if isinstance(given, dict):
            names = sorted(outputs) if isinstance(outputs, dict) else self.output_names
            if unknown := given.keys() - set(names):
                raise ValueError(f"{what} names {sorted(unknown)}, but the model's outputs are {list(names)}")
            return [given.get(name) for name in names]
        if isinstance(given, (list, tuple)) and len(given) != count:
            raise ValueError(f"{what} has {len(given)} entries for the model's {count} outputs")
        return given if isinstance(given, (list, tuple)) else [given] * count

    def compute_loss(
        self: Any, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Array:
        # Keras's own would take a distribution's parameters for several outputs.
        shares = self._compile_loss and self._compile_loss._user_loss_weights
        given = {"loss": self.loss, "y": y, "sample_weight": sample_weight, "loss_weights": shares}
        columns = [self._for_each_output(value, y_pred, what) for what, value in given.items()]
        terms = [keras.ops.sum(term) for term in self.losses]
        for output, is_batched, loss, target, weights, share in zip(
            carrying.flat(y_pred), self._are_batched(), *columns, strict=True
        ):
            if loss is not None:
                terms.append(
                    losses.output_loss(loss, target, output, weights, is_batched) * (1 if share is None else share)
                )
        if not terms:
            raise ValueError("there is no loss to compute: give one to compile()")
        return sum(keras.ops.cast(term, keras.config.floatx()) for term in terms)

    def _tensors(self: Any, outputs: Any, x: Any) -> Any:
        """A draw for each example, also from an output that has no axis of them."""
        examples = ops.shape(keras.ops.convert_to_tensor(carrying.flat(x)[0]))[:1]
        shapes = {
            id(one): () if is_batched else examples
            for one, is_batched in zip(carrying.flat(outputs), self._are_batched(), strict=True)
        }
        return carrying.mapped(lambda one: carrying.as_tensor(one, shapes[id(one)]), outputs)

    def compute_metrics(self: Any, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        has_metrics = self._compile_metrics is not None
        values = self._tensors(y_pred, x) if has_metrics else None
        return super().compute_metrics(x, y, values, sample_weight)  # type: ignore[misc]

    def predict_step(self: Any, *arguments: Any) -> Any:
        # It takes the data and gives the outputs, and on JAX also takes and gives the state.
        results = super().predict_step(*arguments)  # type: ignore[misc]
        x = keras.utils.unpack_x_y_sample_weight(arguments[-1])[0]
        return (self._tensors(results[0], x), *results[1:]) if len(arguments) > 1 else self._tensors(results, x)


@serializable
class Model(_WithDistributions, keras.Model):
    """`Model(inputs, outputs)`, as in Keras's functional API."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:  # Keras revives a functional model only by this signature
        super().__init__(*args, **kwargs)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None, **kwargs: Any) -> Any:
        return self._revealed(super().call, inputs, training=training, mask=mask, **kwargs)


@serializable
class Sequential(_WithDistributions, keras.Sequential):
    def call(self, inputs: Any, training: bool | None = None, mask: Any = None, **kwargs: Any) -> Any:
        return self._revealed(super().call, inputs, training=training, mask=mask, **kwargs)
