"""Recognising arguments that are built like earlier ones, in a fifth of the time that flattening them would take."""

from collections.abc import Callable, Sequence
from typing import Any

from probabstract.parameters.table import Parameterized
from probabstract.runtime.trees import Node, Static

Matcher = Callable[..., tuple[list[Any], Any] | None]
"""From arguments to their leaves and the shape of a draw, or None if they are built otherwise."""


def matcher(names: Sequence[str], arguments: Sequence[Any], constants: Sequence[str]) -> Matcher:
    """A function, written out line by line, that accepts these types in these places and these constants."""
    writer, shape, texts = _Writer(), "None", [f"_given{position}" for position in range(len(names))]
    for name, text, value in zip(names, texts, arguments, strict=True):
        if name == "shape" and name in constants:
            shape = text
        else:
            (writer.constant if name in (*constants, "like") else writer.tree)(text, value)
    ending = f"return [{', '.join(writer.leaves)}], {shape}"
    exec(f"def match({', '.join(texts)}):" + "".join(f"\n    {line}" for line in [*writer.lines, ending]), writer.scope)
    return writer.scope["match"]


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.leaves: list[str] = []
        self.scope: dict[str, Any] = {"_Static": Static}

    def known(self, value: Any) -> str:
        self.scope[name := f"_known{len(self.scope)}"] = value
        return name

    def named(self, expression: str) -> str:
        self.lines.append(f"{(name := f'_found{len(self.lines)}')} = {expression}")
        return name

    def require(self, condition: str) -> None:
        self.lines.append(f"if not {condition}: return None")

    def constant(self, text: str, value: Any) -> None:
        if value is None or type(value) is bool or callable(value):
            return self.require(f"{text} is {self.known(value)}")
        self.require(f"_Static({text}) in {self.known({Static(value)})}")

    def tree(self, text: str, value: Any) -> None:
        self.require(f"type({text}) is {self.known(type(value))}")
        if isinstance(value, Parameterized) and (names := value._field_names()) is value._table_names:
            fields = self.named(f"{text}.__dict__")
            self.require(f"len({fields}) == {len(vars(value))}")
            self.require(f"{fields}['_literals'] == {vars(value)['_literals']}")
            for name in names.options:
                self.constant(f"{fields}[{name!r}]", vars(value)[name])
            for name in names.children:
                self.tree(self.named(f"{fields}[{name!r}]"), vars(value)[name])
        elif isinstance(value, Node):
            parts, (children, static) = self.named(f"{text}.tree_flatten()"), value.tree_flatten()
            self.require(f"{parts}[1] in {self.known({static})}")
            self.items(self.named(f"{parts}[0]"), children)
        elif isinstance(value, tuple):
            self.items(text, value)
        elif isinstance(value, (list, dict)):
            self.require("False")  # its contents decide whether a list is one leaf
        elif value is not None:
            self.leaves.append(text)

    def items(self, text: str, values: Sequence[Any]) -> None:
        self.require(f"len({text}) == {len(values)}")
        for position, value in enumerate(values):
            self.tree(self.named(f"{text}[{position}]"), value)
