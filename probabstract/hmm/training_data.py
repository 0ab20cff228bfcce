"""One sequence or many, made ready for fitting."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.hmm.sequences import check_sequences, missing_steps
from probabstract.ops import Array
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.placement import host


class Group(NamedTuple):
    """Sequences padded to one length, along a single batch axis. `missing` and `lengths` are None if not needed."""

    values: Array
    missing: Array
    lengths: Array


class TrainingData(NamedTuple):
    """On the host. Every missing value has been replaced by one that was observed."""

    groups: list[Group]
    points: np.ndarray
    """All steps of all groups, along one axis."""
    is_seen: np.ndarray

    @classmethod
    def of(cls, model: Any, observations: Any, mask: Any, lengths: Array) -> "TrainingData":
        rank = len(model._value_shape())
        if is_list_of_sequences(observations, rank):
            if lengths is not None:
                raise ValueError("HiddenMarkovModel: lengths= is for a padded array. A list of sequences has its own.")
            batches = _padded(model, observations, [None] * len(observations) if mask is None else mask)
        else:
            batches = [(observations, mask, lengths)]
        groups = [host().run(_group, model, rank, *batch) for batch in batches]
        is_seen = np.concatenate([~np.ravel(group.missing) for group in groups])
        if not is_seen.any():
            raise ValueError("HiddenMarkovModel: there is nothing to fit, since every step is missing")
        if len(is_seen) > 1 and all(group.values.shape[1] == 1 for group in groups):
            raise ValueError(
                f"HiddenMarkovModel: these are {len(is_seen)} sequences of one step, which show no transition. "
                "If they are the steps of one sequence, drop the axis of length one."
            )
        points = np.concatenate([group.values.reshape(-1, *group.values.shape[2:]) for group in groups])
        if not is_seen.all():
            points[~is_seen] = points[is_seen.argmax()]
        return cls([g._replace(missing=g.missing if g.missing.any() else None) for g in groups], points, is_seen)

    def seen(self) -> np.ndarray:
        return self.points if self.is_seen.all() else self.points[self.is_seen]


def is_list_of_sequences(observations: Any, rank: int) -> bool:
    return isinstance(observations, (list, tuple)) and bool(observations) and ops.ndim(observations[0]) >= rank


def _padded(model: Any, sequences: Any, masks: Any) -> list[tuple[Array, Array, Array]]:
    """Batches of sequences within a factor of two in length, so that padding never outweighs them."""
    if len(masks) != len(sequences):
        raise ValueError(f"HiddenMarkovModel: there are {len(sequences)} sequences and {len(masks)} masks")
    by_size, event = defaultdict(list), ops.shape(sequences[0])[1:]
    for position, (sequence, mask) in enumerate(zip(sequences, masks, strict=True)):
        x, marks = to_numpy(sequence), False if mask is None else to_numpy(mask)
        if not x.size or x.shape[1:] != event or not x.ndim or np.shape(marks) not in ((), x.shape[:1]):
            problem = "is empty" if not x.size else f"has shape {x.shape}, which does not fit its mask or the others"
            raise ValueError(f"HiddenMarkovModel: sequence {position} {problem}")
        if x.dtype.kind == "f" and np.isnan(x[np.logical_not(marks)]).any():
            raise ValueError(f"HiddenMarkovModel: sequence {position} has NaN that no mask covers")
        by_size[len(x).bit_length()].append((x, marks))
    batches = []
    for members in by_size.values():
        lengths = np.array([len(x) for x, _ in members])
        values, missing = np.zeros((len(members), lengths.max(), *event)), np.zeros((len(members), lengths.max()), bool)
        for row, (x, marks) in enumerate(members):
            values[row, : len(x)], missing[row, : len(x)] = x, marks
        batches.append((values, missing, lengths))
    return batches


def _group(model: Any, rank: int, values: Array, mask: Array, lengths: Array) -> Group:
    values, mask, own, lengths = (None if x is None else to_numpy(x) for x in (values, mask, model.mask, lengths))
    check_sequences(model, values, [mask, own], lengths)
    if not values.size:
        raise ValueError(f"HiddenMarkovModel: the batch of sequences is empty (shape {values.shape})")
    steps, event = values.shape[-rank], values.shape[values.ndim - rank + 1 :]
    missing = missing_steps(steps, [mask, own], lengths)
    shape = np.broadcast_shapes(values.shape[: values.ndim - len(event)], np.shape(missing))
    return Group(
        np.broadcast_to(values, (*shape, *event)).reshape(-1, steps, *event),
        np.broadcast_to(False if missing is None else missing, shape).reshape(-1, steps),
        None if lengths is None else np.broadcast_to(lengths, shape[:-1]).ravel(),
    )
