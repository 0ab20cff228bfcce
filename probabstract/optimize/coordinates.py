"""Between a tree of constrained parameters and one unconstrained vector."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from probabstract import bijectors, ops
from probabstract.ops import Array, Shape
from probabstract.parameters import Parameterized, constraints
from probabstract.parameters.constraints import Constraint
from probabstract.plugin.discovery import suggest
from probabstract.runtime import trees
from probabstract.runtime.arrays import Deferred, is_array, to_numpy
from probabstract.runtime.placement import Placement, host
from probabstract.runtime.trees import Node, Static

NUDGE = 1e-3
"""How far a start on the boundary of its set is moved towards the middle."""


class Leaf(NamedTuple):
    path: str
    value: Any
    constraint: Constraint | None
    """None if it does not move."""
    stays_wide: bool = False
    """Whether its owner must see it before it is narrowed to float32."""


def described(tree: Any, path: str = "", moves: bool = True) -> Iterator[Leaf]:
    """The leaves in the order of `trees.flatten`. An object's follow its table, and any other number is free."""
    prefix = f"{path}." if path else ""
    if isinstance(tree, Parameterized):
        for name, field in tree._fields().items():
            value = vars(tree)[name]
            if field.kind == "parameter" and value is not None and not isinstance(value, Node):
                stays_wide = field.conversion == "none" and not (tree._is_fusable() and tree._survives_narrowing())
                yield Leaf(prefix + name, value, field.constraint if field.trainable and moves else None, stays_wide)
            elif field.kind != "option":
                # A variable's bijector states its constraint, and is not itself to be fitted.
                yield from described(value, prefix + name, moves and field.trainable and not isinstance(tree, Deferred))
    elif isinstance(tree, (Node, dict, tuple, list)) and not trees.is_number_list(tree):
        children = tree.tree_flatten()[0] if isinstance(tree, Node) else tree
        names = tree if isinstance(tree, dict) else getattr(tree, "_fields", range(len(children)))
        for key, child in zip(names, tree.values() if isinstance(tree, dict) else children, strict=True):
            yield from described(child, f"{prefix}{key}", moves)
    elif tree is not None:
        is_number = (isinstance(tree, (int, float, list)) or is_array(tree)) and ops.dtype_of(tree) != "bool"
        yield Leaf(path, tree, constraints.real if is_number and moves else None)


def _matching(name: str, leaves: Sequence[Leaf], role: str) -> set[str]:
    """The paths that have `name` as one or more whole steps."""
    found = {leaf.path for leaf in leaves if f".{name}." in f".{leaf.path}."}
    if not found:
        steps = {step for leaf in leaves for step in leaf.path.split(".")}
        paths = ", ".join(leaf.path for leaf in leaves if leaf.constraint)
        raise ValueError(f"{role} names {name!r}, which is no parameter.{suggest(name, steps)} There are: {paths}")
    return found


def selected(tree: Any, fixed: Sequence[str], overrides: Mapping[str, Constraint]) -> list[Leaf]:
    leaves = list(described(tree))
    held = {path for name in fixed for path in _matching(name, leaves, "fixed")}
    given = {path: one for name, one in overrides.items() for path in _matching(name, leaves, "constraints")}
    return [
        leaf._replace(constraint=None if leaf.path in held else given.get(leaf.path, leaf.constraint))
        for leaf in leaves
    ]


class Layout(NamedTuple):
    """What compiled code is specialised to: the tree's structure, and each leaf's unconstrained shape if it moves."""

    structure: Any
    shapes: tuple[Shape | None, ...]

    def tree(self, vector: Array, parts: Sequence[Any]) -> Any:
        """`parts` has each held leaf, and for each other its bijector and any infinite entries, which stay."""
        leaves, start = [], 0
        for shape, part in zip(self.shapes, parts, strict=True):
            if shape is None:
                leaves.append(part.value if isinstance(part, Static) else part)
                continue
            bijector, infinities = part
            value = bijector.forward(ops.reshape(vector[start : start + math.prod(shape)], shape))
            leaves.append(value if infinities is None else ops.where(infinities == 0, value, infinities))
            start += math.prod(shape)
        return trees.unflatten(self.structure, leaves)


class Coordinates:
    """The free numbers of one tree."""

    def __init__(self, tree: Any, leaves: Sequence[Leaf], place: Placement) -> None:
        self.place, self.leaves = place, leaves
        self.parts: list[Any] = []
        starts: list[np.ndarray | None] = []
        spreads = []
        for leaf in leaves:
            if leaf.constraint is None:
                self.parts.append(self._held(leaf))
                starts.append(None)
                continue
            bijector = bijectors.for_constraint(leaf.constraint)
            start, infinities = host().run(_unconstrained, leaf, bijector)
            self.parts.append((bijector, infinities))
            starts.append(start)
            is_plain = isinstance(bijector, bijectors.Identity)
            spreads.append(2 * np.maximum(np.abs(start), 1.0) if is_plain else np.full(start.shape, 1.5))
        self.layout = Layout(trees.flatten(tree)[1], tuple(None if x is None else x.shape for x in starts))
        self.start = np.concatenate([np.zeros(0), *[x.ravel() for x in starts if x is not None]])
        self.spread = np.concatenate([np.zeros(0), *[x.ravel() for x in spreads]])
        """How far a restart strays along each coordinate."""

    def _held(self, leaf: Leaf) -> Any:
        if leaf.stays_wide and self.place.dtype == "float32":
            return Static(leaf.value)
        return self.place.convert(leaf.value) if is_array(leaf.value) else leaf.value

    def survives(self, vector: np.ndarray, dtype: str) -> bool:
        """Whether the tree at `vector`, which is on the host, keeps to its constraints in a narrower `dtype`."""
        narrow = host(dtype)
        values = trees.flatten(narrow.run(self.layout.tree, narrow.floats(vector), self.parts))[0]
        return all(leaf.constraint.holds(x) for leaf, x in zip(self.leaves, values, strict=True) if leaf.constraint)

    def tree(self, vector: np.ndarray) -> Any:
        """The tree at `vector`, with what was held exactly as it was given."""
        parts = [part if leaf.constraint else leaf.value for leaf, part in zip(self.leaves, self.parts, strict=True)]
        return self.place.run(self.layout.tree, self.place.floats(vector), parts)


def _unconstrained(leaf: Leaf, bijector: bijectors.Bijector) -> tuple[np.ndarray, np.ndarray | None]:
    constraint, value = leaf.constraint, np.asarray(to_numpy(leaf.value), float)
    assert constraint is not None
    if not constraint.holds(value):
        raise ValueError(f"{leaf.path or 'the parameter'} must start as {constraint}, got {value}")
    inner = constraint.inner_point(value)
    infinities = np.where(np.isinf(value), value, 0.0) if np.isinf(value).any() else None
    value = np.where(np.isinf(value), inner, value)
    start = np.asarray(bijector.inverse(value))
    if not np.isfinite(start).all():
        start = np.asarray(bijector.inverse(value + NUDGE * (inner - value)))
    return start, infinities
