"""The objects to time, from the conformance table."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from probabstract.bijectors import Bijector
from probabstract.distributions import Distribution
from probabstract_conformance.bijector_rows import ThereAndBack
from probabstract_conformance.rows import Instance, Row, all_rows


class Subject(NamedTuple):
    batch: Any
    """A small batch with ordinary parameters."""
    row: Any

    @property
    def name(self) -> str:
        return type(self.batch).__name__

    def members(self, count: int | None, seed: int) -> Any:
        """`count` members of the batch, picked at random, or its first alone."""
        if not self.batch.batch_shape:
            return self.batch
        return self.batch[
            0 if count is None else np.random.default_rng(seed).integers(self.batch.batch_shape[0], size=count)
        ]


def split(instance: Any) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The parameters of an object, and those of its options that are not at their defaults."""
    given = {name: value for name, value in instance.parameters.items() if value is not instance.table[name].default}
    arrays = {name: np.asarray(value) for name, value in given.items() if instance.table[name].kind == "parameter"}
    return arrays, {name: value for name, value in given.items() if name not in arrays}


def _one_of_each(built: Iterable[tuple[Any, Row]]) -> list[Subject]:
    """One for each class that is built from arrays alone."""
    found: dict[str, Subject] = {}
    for one, row in built:
        is_plain = all(field.kind != "part" for field in one.table.values()) and len(one.batch_shape) <= 1
        if isinstance(one, (Distribution, Bijector)) and one._is_built_in() and is_plain:
            found.setdefault(type(one).__name__, Subject(one, row))
    return list(found.values())


@cache
def subjects() -> list[Subject]:
    rows = [row for rows in all_rows().values() for row in rows if isinstance(row, Instance)]
    return _one_of_each((row.function(**row.arrays()), row) for row in rows)


@cache
def bijectors() -> list[Subject]:
    """Most have no parameters, and so no row as an object."""
    rows = [row for row in all_rows()["bijectors"] if isinstance(row.function, ThereAndBack)]
    given = [{name: x for name, x in row.arrays().items() if name != "x"} for row in rows]
    return _one_of_each((row.function.build(**arrays), row) for row, arrays in zip(rows, given, strict=True))
