"""From the fields declared in a class body to a constructor."""

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, dataclass_transform

from probabstract import ops
from probabstract.parameters.fields import REQUIRED, Field, option, parameter, part
from probabstract.plugin.bytecode import is_interpreted
from probabstract.plugin.discovery import interpreter, suggest
from probabstract.runtime.arrays import Deferred, holds_native, is_native, on_host
from probabstract.runtime.trees import Node

ANYWHERE = "anywhere"
"""The placement of a built-in object that holds no arrays, and so needs no placed copy."""
BOOKKEEPING: dict[str, Any] = {
    "_literals": (),  # the parameters that were typed as lists
    "_batch": None,  # the batch shape, once known
    "_event": None,  # the event shape, or the event ranks along a chain, once known
    "_homes": None,  # the backend of its tensors, or none, once they are known to be on the first CPU
    "_placement": None,  # where a placed copy is, or `ANYWHERE`
    "_valid": None,  # which members of a placed copy are valid, if that could not be seen
}
"""What every object holds besides its fields."""


class FieldNames(NamedTuple):
    """A table's names by role, worked out once for a class so that building an object takes microseconds."""

    children: tuple[str, ...]
    """The parameters and parts."""
    options: tuple[str, ...]
    positional: tuple[str, ...]
    required: tuple[str, ...]


def names_of(fields: dict[str, Field]) -> FieldNames:
    return FieldNames(
        tuple([name for name, field in fields.items() if field.kind != "option"]),
        tuple([name for name, field in fields.items() if field.kind == "option"]),
        tuple([name for name, field in fields.items() if not field.kw_only]),
        tuple([name for name, field in fields.items() if field.default is REQUIRED]),
    )


class _Signature:
    """Shows `help` and editors the constructor that the table gives."""

    def __get__(self, instance: Any, owner: Any) -> inspect.Signature | None:
        if instance is not None or owner.__init__.__qualname__ != "Parameterized.__init__":
            return None
        kinds = {False: inspect.Parameter.POSITIONAL_OR_KEYWORD, True: inspect.Parameter.KEYWORD_ONLY}
        fields = owner.table.items()
        return inspect.Signature(
            [inspect.Parameter(name, kinds[field.kw_only], default=field.default) for name, field in fields]
        )


@dataclass_transform(eq_default=False, field_specifiers=(parameter, part, option))
class Declared(Node):
    """Collects the fields of each subclass. A field that a subclass overrides with anything else leaves the table."""

    table: ClassVar[dict[str, Field]] = {}
    _table_names: ClassVar[FieldNames]
    _table_defaults: ClassVar[dict[str, Any]]

    _subclass_keywords: ClassVar[tuple[str, ...]] = ("dtype", "parameters")
    """What a subclass written in TFP's manner may pass up, besides the fields."""
    __signature__ = _Signature()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        tables = {name: field for base in cls.__bases__[::-1] for name, field in getattr(base, "table", {}).items()}
        inherited = [(name, field) for name, field in tables.items() if name not in vars(cls)]
        by_position = [item for item in [*inherited, *own.items()] if not item[1].kw_only]
        cls.table = dict(by_position + [item for item in [*own.items(), *inherited] if item[1].kw_only])
        cls._table_names = names_of(cls.table)
        cls._table_defaults = {name: field.default for name, field in cls.table.items()}
        for name in own:
            delattr(cls, name)

    def _store(self, values: dict[str, Any]) -> None:
        values.update(BOOKKEEPING)
        for name in self._table_names.children:
            value, field = values[name], self.table[name]
            if field.kind == "part":
                values[name] = self._stored_part(name, field, value)
            elif value is not None and type(value) is not float:
                if isinstance(value, (list, tuple)):
                    values["_literals"] += (name,)
                values[name] = self._stored(name, field, value)
        self._set_fields(values)

    def _set_fields(self, values: dict[str, Any]) -> None:
        if not is_interpreted():
            return self.__dict__.update(values)
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _attributes(self) -> dict[str, Any]:
        """`vars(self)`, to be read and not written."""
        if is_interpreted() and not interpreter().lists_attributes:
            return {name: self.__dict__[name] for name in (*self.table, *BOOKKEEPING)}
        return self.__dict__

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        names, title, table = self._table_names.positional, type(self).__name__, self.table
        if len(args) > len(names):
            keywords = ", ".join(name for name, field in self.table.items() if field.kw_only)
            raise TypeError(f"{title} takes by position only ({', '.join(names)}). Give these by keyword: {keywords}.")
        given = dict(zip(names, args, strict=False)) if args else {}
        for name, value in kwargs.items():
            if name in given:
                raise TypeError(f"{title} got two values for {name}")
            if name in table:
                given[name] = value
            elif name not in self._subclass_keywords or self._is_built_in():
                raise TypeError(f"{title} has no parameter {name!r}.{suggest(name, self.table)}")
            elif value is not None and not isinstance(getattr(type(self), name, None), property):
                given[name] = value
        is_blank = not is_interpreted() and not self.__dict__
        already_set = {} if is_blank else {name: self.__dict__[name] for name in self.table if name in self.__dict__}
        values = {**self._table_defaults, **already_set, **given}
        for name in self._table_names.required:
            if values[name] is REQUIRED:
                raise TypeError(f"{title} needs {name}")
        return values

    def _stored(self, name: str, field: Field, value: Any) -> Any:
        """Neutral data stays neutral, and a native tensor or variable is kept itself so that its updates are seen."""
        if isinstance(value, Deferred) or is_native(value):
            return value
        if isinstance(value, (int, float)):
            return float(value) if field.conversion == "floats" or isinstance(value, float) else on_host(value)
        if isinstance(value, (list, tuple)) and holds_native(value):
            return ops.asarray(value)
        try:
            return on_host(value)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{type(self).__name__}: {name} must be an array of numbers: {error}") from None

    def _stored_part(self, name: str, field: Field, value: Any) -> Any:
        members = tuple(value) if isinstance(value, (list, tuple)) else (value,)
        if not (value is None and field.default is None) and not all(isinstance(one, Declared) for one in members):
            raise TypeError(f"{type(self).__name__}: {name} must be a probabstract object, got {value!r:.80}")
        return members if isinstance(value, (list, tuple)) else value

    def __setattr__(self, name: str, value: Any) -> None:
        if "_batch" in self.__dict__:  # the constructor has run
            if name in self.table:
                raise AttributeError(f"{type(self).__name__} is immutable: use .copy({name}=...)")
            for known in ("_batch", "_event", "_homes"):
                object.__setattr__(self, known, None)
            if self.__dict__["_placement"] is ANYWHERE:
                object.__setattr__(self, "_placement", None)
        object.__setattr__(self, name, value)

    def _is_built_in(self) -> bool:
        return type(self).__module__.startswith("probabstract.")
