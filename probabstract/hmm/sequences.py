"""Observed sequences: checking them, and finding their missing steps."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters.validation import are_unequal, check_argument

Kind = TypeVar("Kind", bound=Distribution)


class StatesAndObservations(NamedTuple):
    states: Array
    observations: Array


def unchecked(kind: type[Kind], **parameters: Array) -> Kind:
    """A result as a distribution. Checking would be one more pass over all steps."""
    return kind._assembled(
        {**{name: field.default for name, field in kind.table.items()}, "_literals": (), **parameters}
    )


def check_sequences(model: Distribution, value: Array, masks: list[Array], lengths: Array = None) -> None:
    """Raise for what can be seen to be wrong. Call it before the values pass into compiled code."""
    title, event = type(model).__name__, model._value_shape()
    is_list = isinstance(value, (list, tuple)) and value and ops.ndim(value[0])
    if is_list and not all(ops.same_shape(ops.shape(one)[:1], ops.shape(value[0])[:1]) for one in value):
        raise ValueError(f"{title}: the sequences differ in length. Pad them to one length, and give lengths=.")
    check_argument(model, "the sequence", value, event)
    shape = ops.shape(value)
    *batch, steps = shape[: len(shape) - len(event) + 1]
    if isinstance(steps, int) and steps == 0:
        raise ValueError(f"{title}: the sequence is empty (shape {shape})")
    masks = [mask for mask in masks if mask is not None]
    for mask in masks:
        if not ops.ndim(mask) or are_unequal(ops.shape(mask)[-1], steps):
            raise ValueError(f"{title}: mask has shape {ops.shape(mask)}, which does not end in the {steps} steps")
        _check_batch(title, "mask", ops.shape(mask)[:-1], (*batch,))
    if lengths is not None:
        _check_batch(title, "lengths", ops.shape(lengths), (*batch,))
        seen = ops.peek(lengths)
        if seen is not None and isinstance(steps, int):
            wrong = seen[~((seen >= 1) & (seen <= steps) & (seen == np.floor(seen)))]
            if wrong.size:
                hint = ", an empty sequence" if wrong[0] == 0 else ""
                raise ValueError(f"{title}: lengths must be whole numbers from 1 to {steps}, got {wrong[0]}{hint}")
    _check_covered(title, value, len(event) - 1, masks, lengths)


def _check_batch(title: str, name: str, shape: Shape, batch: Shape) -> None:
    if any(are_unequal(a, b) and 1 not in (a, b) for a, b in zip(shape[::-1], batch[::-1], strict=False)):
        raise ValueError(f"{title}: {name} is for a batch of shape {shape}, and the sequences have the batch {batch}")


def _check_covered(title: str, value: Array, rank: int, masks: list[Array], lengths: Array) -> None:
    seen = ops.peek(value)
    if seen is None or not seen.size or not np.isnan(seen.min()):
        return
    uncovered = np.isnan(seen).any(tuple(range(-rank, 0)))
    covers = [ops.peek(mask) for mask in masks]
    if lengths is not None:
        ends = ops.peek(lengths)
        covers.append(None if ends is None else np.arange(uncovered.shape[-1]) >= ends[..., None])
    for cover in covers:
        if cover is None:
            return
        uncovered = uncovered & (cover == 0)
    if uncovered.any():
        index = tuple(np.argwhere(uncovered)[0].tolist())
        raise ValueError(f"{title}: NaN at index {index} that no mask covers. Pass mask=, True at each missing step.")


def missing_steps(steps: Any, masks: list[Array], lengths: Array = None) -> Array:
    """True at each step that a mask marks or that lies past its sequence's end, or None if there is no such thing."""
    marks = [ops.astype(mask, "bool") for mask in masks if mask is not None]
    if lengths is not None:
        marks.append(ops.arange(steps) >= ops.astype(lengths, int)[..., None])
    missing = None
    for mark in marks:
        missing = mark if missing is None else missing | mark
    return missing


def aligned(*pairs: tuple[Array, int]) -> list[Array]:
    """Arrays, each given with its number of event axes, with axes of length one added to make their batches as long."""
    rank = max([x.ndim - event for x, event in pairs])
    return [ops.expand_dims(x, tuple(range(rank + event - x.ndim))) for x, event in pairs]
