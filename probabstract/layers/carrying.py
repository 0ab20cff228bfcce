"""Carrying distributions through Keras, whose graphs pass only tensors.

Inside a graph, a layer that makes a distribution returns a tensor, and notes here which distribution that tensor stands
for. Whoever made the call from outside the graph swaps them back.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, Self

import keras
import numpy as np

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array
from probabstract.parameters import Parameterized, option, parameter
from probabstract.random import Key
from probabstract.runtime import trees


class Conversion(Parameterized):
    """How a layer's distribution becomes a tensor. It travels with the distribution, so no draw is made unasked."""

    words: Array = parameter(None, conversion="keep kind", batched=False)
    mask: Array = parameter(None, conversion="keep kind", batched=False, default=None)
    """Keras's, which is False at padding."""
    function: Callable[[Distribution], Array] | None = option(default=None)
    floats: str = option(default="float32")
    """The distribution's dtype."""

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """Unchecked, since one is made at every step."""
        return cls._assembled({**fields, "validate_args": False, "name": None})


def as_tensor(output: Any, sample_shape: Sequence[Any] = ()) -> Array:
    """What a layer's distribution hands to the next layer: a draw from that layer's stream, or its chosen tensor."""
    if not isinstance(output, Distribution):
        return output
    conversion: Conversion | None = vars(output).get("_conversion")
    if conversion is None:  # no layer made it
        return output.sample(sample_shape)
    if conversion.function is None:
        return output.sample(sample_shape, seed=Key(conversion.words))
    value = conversion.function(output)
    return ops.broadcast_to(value, (*sample_shape, *ops.shape(value)))


def bare(output: Distribution) -> Distribution:
    """Without its conversion, whose arrays keep a method from being recorded element by element."""
    attributes = {**output._attributes()}
    attributes.pop("_conversion", None)
    return output._assembled(attributes)


def as_input(value: Any) -> Any:
    """Typed numbers as an array, and a lone number as one example. Keras would take a list for several inputs."""
    return np.atleast_1d(value) if isinstance(value, (int, float)) or trees.is_number_list(value) else value


def mapped(function: Callable[..., Any], outputs: Any) -> Any:
    """Apply `function` to each output in nested lists, tuples and dicts, without looking inside distributions."""
    if isinstance(outputs, dict):
        return {name: mapped(function, one) for name, one in outputs.items()}
    if isinstance(outputs, (list, tuple)):
        return type(outputs)(mapped(function, one) for one in outputs)
    return function(outputs)


def flat(outputs: Any) -> list[Any]:
    """The outputs in Keras's order, which sorts a dict's keys."""
    if isinstance(outputs, (dict, list, tuple)):
        members = [outputs[name] for name in sorted(outputs)] if isinstance(outputs, dict) else outputs
        return [leaf for one in members for leaf in flat(one)]
    return [outputs]


class Frame(NamedTuple):
    layers: Sequence[Any]
    """The layers of the graph that is running."""
    is_a_stack: bool
    """Whether each simply feeds the next."""
    made: list[tuple[Array, Distribution]]

    def revealed(self, outputs: Any) -> Any:
        return mapped(lambda tensor: next((made for token, made in self.made if token is tensor), tensor), outputs)


_frame: ContextVar[Frame] = ContextVar("probabstract.layers")


@contextmanager
def running(layers: Sequence[Any], is_a_stack: bool = True) -> Iterator[Frame]:
    frame = Frame(layers, is_a_stack, [])
    token = _frame.set(frame)
    try:
        yield frame
    finally:
        _frame.reset(token)


def frame_around(layer: Any) -> Frame | None:
    """The running graph, if `layer` is one of its steps."""
    frame = _frame.get(None)
    return frame if frame is not None and any(layer is step for step in frame.layers) else None


def hidden(frame: Frame, output: Any, is_used: bool) -> Array:
    """The tensor that stands for a distribution. If no other layer will use it, any tensor of its own will do."""
    if not isinstance(output, Distribution):
        return output
    token = as_tensor(output) if is_used else vars(output)["_conversion"].words
    frame.made.append((token, output))
    return token


def is_symbolic(arguments: Any) -> bool:
    return any(isinstance(leaf, keras.KerasTensor) for leaf in flat(arguments))


@cache
def make_known(cls: Any) -> None:
    """Let Keras look inside this class. On torch it uses the framework's registry, which knows ours already."""
    if keras.backend.backend() != "torch":
        import optree

        optree.register_pytree_node(cls, trees.flatten, trees.unflatten, namespace="keras")


def is_used(layer: Any, frame: Frame) -> bool:
    """Whether another layer may take this one's output."""
    return layer is not frame.layers[-1] if frame.is_a_stack else bool(layer._outbound_nodes)
