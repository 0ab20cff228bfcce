"""Trees: arrays nested in dicts, tuples, lists and our own objects."""

import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from probabstract.plugin import Backend, discovery
from probabstract.runtime.arrays import are_numbers

Structure = Any
"""Everything about a tree but its leaves. It is hashable."""

_node_classes: weakref.WeakSet[type] = weakref.WeakSet()


class Node:
    """An object that is a tree. Every subclass is made known to every framework, whenever that loads."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _node_classes.add(cls)
        for backend in list(vars(discovery.loaded).values()):
            backend.register_node(cls)

    def tree_flatten(self) -> tuple[Sequence[Any], Hashable]:
        """The children, and whatever else `tree_unflatten` needs."""
        raise NotImplementedError

    @classmethod
    def tree_unflatten(cls, static: Any, children: Sequence[Any]) -> Self:
        """Rebuild without looking at the children, which a framework may have replaced with anything."""
        raise NotImplementedError

    def _deciding_values(self) -> list[Any]:
        """The leaves that have a say in where a call computes."""
        return deciding_values(self.tree_flatten()[0])


_BRANCHES = (Node, dict, tuple, list, type(None))


def node_classes() -> list[type]:
    return list(_node_classes)


def _register_nodes(backend: Backend) -> None:
    for cls in node_classes():
        backend.register_node(cls)


discovery.on_load.append(_register_nodes)


class Static:
    """Makes any value fit for a cache key. It compares by value if it is hashable or an array, else by identity."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def _key(self) -> Any:
        try:
            hash(self.value)
        except TypeError:
            if isinstance(self.value, np.ndarray):
                return self.value.shape, self.value.dtype, self.value.tobytes()
            return id(self.value)
        return type(self.value), self.value

    def __hash__(self) -> int:
        return hash(self._key())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and (self.value is other.value or self._key() == other._key())


def is_number_list(value: Any) -> bool:
    """Whether `value` is a list that spells out an array. Such a list is one leaf."""
    if type(value) is not list or not value:
        return False
    return are_numbers(value) or all(isinstance(item, (int, float)) or is_number_list(item) for item in value)


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    """The leaves, in order, and the structure around them. None is structure, and dicts are read in their own order."""
    leaves: list[Any] = []
    return leaves, _flatten(tree, leaves)


def _flatten(tree: Any, leaves: list[Any]) -> Structure:
    children: Iterable[Any]
    if isinstance(tree, Node):
        children, static = tree.tree_flatten()
    elif isinstance(tree, dict):
        children, static = tree.values(), tuple(tree)
    elif isinstance(tree, tuple) or (isinstance(tree, list) and not is_number_list(tree)):
        children, static = tree, None
    elif tree is None:
        return None
    else:
        leaves.append(tree)
        return "leaf"
    parts = []
    for child in children:
        if isinstance(child, _BRANCHES):
            parts.append(_flatten(child, leaves))
        else:  # as most are, and a call for each would double the time
            parts.append("leaf")
            leaves.append(child)
    return type(tree), static, tuple(parts)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _unflatten(structure, iter(leaves))


def _unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if not isinstance(structure, tuple):
        return None if structure is None else next(leaves)
    kind, static, parts = structure
    children = [next(leaves) if part == "leaf" else _unflatten(part, leaves) for part in parts]
    if issubclass(kind, Node):
        return kind.tree_unflatten(static, children)
    if issubclass(kind, dict):
        return dict(zip(static, children, strict=True))
    return kind(*children) if hasattr(kind, "_fields") else kind(children)


def map_leaves(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` leaf by leaf, across trees of one structure."""
    leaves, structure = flatten(tree)
    columns = [leaves, *[flatten(other)[0] for other in others]]
    return unflatten(structure, [function(*row) for row in zip(*columns, strict=True)])


def deciding_values(trees: Iterable[Any]) -> list[Any]:
    """The leaves of `trees` that `placement.decide` should hear."""
    values = []
    for tree in trees:
        if not isinstance(tree, _BRANCHES):
            values.append(tree)
        elif isinstance(tree, Node):
            values.extend(tree._deciding_values())
        elif isinstance(tree, dict):
            values.extend(deciding_values(tree.values()))
        elif isinstance(tree, (tuple, list)):
            values.extend([] if is_number_list(tree) else deciding_values(tree))
    return values
