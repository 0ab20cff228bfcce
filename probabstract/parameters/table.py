"""The base of distributions, bijectors and kernels. A table of fields gives construction, checks, shapes and trees."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, ClassVar, Self, dataclass_transform

from probabstract import ops
from probabstract.ops import Array, Shape
from probabstract.parameters import printing, slicing
from probabstract.parameters.fields import REQUIRED, Field, option, parameter, part
from probabstract.parameters.validation import InvalidParameterError, check_shapes, check_values, validity
from probabstract.plugin.bytecode import is_interpreted
from probabstract.plugin.discovery import imported_backends, suggest
from probabstract.runtime import moving, trees
from probabstract.runtime.arrays import holds_native, is_array, is_native, on_host
from probabstract.runtime.placement import Placement, decide
from probabstract.runtime.trees import Node, Static

_BOOKKEEPING = ("_literals", "_placement", "_valid")
_PLAIN_CONSTANTS = (type(None), bool, int, str)


@dataclass_transform(eq_default=False, field_specifiers=(parameter, part, option))
class _Declared(Node):
    """Collects the fields of each subclass. A field that a subclass overrides with anything else leaves the table."""

    table: ClassVar[dict[str, Field]] = {}
    _positional: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        tables = {name: field for base in cls.__bases__[::-1] for name, field in getattr(base, "table", {}).items()}
        inherited = [(name, field) for name, field in tables.items() if name not in vars(cls)]
        by_position = [item for item in [*inherited, *own.items()] if not item[1].kw_only]
        cls.table = dict(by_position + [item for item in [*own.items(), *inherited] if item[1].kw_only])
        cls._positional = tuple(name for name, field in cls.table.items() if not field.kw_only)
        for name in own:
            delattr(cls, name)


class Parameterized(_Declared):
    """An immutable tree of parameters.

    Declare each one in the class body with `parameter`, `part` or `option`, and the constructor follows. A subclass may
    instead write its own constructor and set plain attributes: those that hold arrays are then its parameters.
    """

    validate_args: bool = option(default=False, kw_only=True)
    name: str | None = option(default=None, kw_only=True)

    _subclass_keywords: ClassVar[tuple[str, ...]] = ("dtype", "parameters")
    """What a subclass written in TFP's manner may pass up, besides the fields."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        imported_backends()  # so that every framework in the program can take this object as a tree
        literals = []
        for name, value in self._bind(args, kwargs).items():
            field = self.table.get(name)
            if field is not None and field.kind == "parameter" and value is not None:
                if isinstance(value, (list, tuple)):
                    literals.append(name)
                value = self._stored(name, field, value)
            elif field is not None and field.kind == "part":
                value = self._stored_part(name, field, value)
            object.__setattr__(self, name, value)
        object.__setattr__(self, "_literals", tuple(literals))
        natives = [value for value in self._deciding_values() if is_native(value)]
        if len(natives) > 1:
            decide(natives)
        self._check()
        check_shapes(self)
        check_values(self)

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        title, names = type(self).__name__, self._positional
        if len(args) > len(names):
            keywords = ", ".join(name for name, field in self.table.items() if field.kw_only)
            raise TypeError(f"{title} takes by position only ({', '.join(names)}). Give these by keyword: {keywords}.")
        given = dict(zip(names, args, strict=False))
        for name, value in kwargs.items():
            if name in given:
                raise TypeError(f"{title} got two values for {name}")
            if name in self.table:
                given[name] = value
            elif name not in self._subclass_keywords or self._is_built_in():
                raise TypeError(f"{title} has no parameter {name!r}.{suggest(name, self.table)}")
            elif value is not None and not isinstance(getattr(type(self), name, None), property):
                given[name] = value
        for name, field in self.table.items():
            if name not in given:
                given[name] = self.__dict__.get(name, field.default)
                if given[name] is REQUIRED:
                    raise TypeError(f"{title} needs {name}")
        return given

    def _stored(self, name: str, field: Field, value: Any) -> Any:
        """Neutral data stays neutral, and a native tensor or variable is kept itself so that its updates are seen."""
        if isinstance(value, (int, float)):
            return float(value) if field.conversion == "floats" or isinstance(value, float) else on_host(value)
        if holds_native(value):
            return value if is_native(value) else ops.asarray(value)
        try:
            return on_host(value)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{type(self).__name__}: {name} must be an array of numbers: {error}") from None

    def _stored_part(self, name: str, field: Field, value: Any) -> Any:
        members = tuple(value) if isinstance(value, (list, tuple)) else (value,)
        if not (value is None and field.default is None) and not all(isinstance(one, Parameterized) for one in members):
            raise TypeError(f"{type(self).__name__}: {name} must be a probabstract object, got {value!r:.80}")
        return members if isinstance(value, (list, tuple)) else value

    def _check(self) -> None:
        """Raise if the fields do not fit together. It may look at options and shapes, but not at values."""

    def _rules(self) -> Iterable[tuple[Array, str]]:
        """Conditions between this object's own parameters, each as a batch of booleans and a sentence."""
        return ()

    def _has_rules(self) -> bool:
        return type(self)._rules is not Parameterized._rules

    def _exactly_one(self, *names: str) -> None:
        if sum([getattr(self, name) is not None for name in names]) != 1:
            raise ValueError(f"{type(self).__name__} needs exactly one of {' and '.join(names)}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.table and "_literals" in self.__dict__:
            raise AttributeError(f"{type(self).__name__} is immutable: use .copy({name}=...)")
        object.__setattr__(self, name, value)

    def _is_built_in(self) -> bool:
        return type(self).__module__.startswith("probabstract.")

    def _is_fusable(self) -> bool:
        """Whether a backend may compile whole methods unasked. A user's code may branch on values or have effects."""
        options = [self.__dict__[name] for name, field in self.table.items() if field.kind == "option"]
        return self._is_built_in() and not any(callable(value) for value in options)

    def _fields(self) -> dict[str, Field]:
        """The table, and a field for each plain attribute."""
        plain = {
            name: value for name, value in self.__dict__.items() if name not in self.table and name not in _BOOKKEEPING
        }
        return (
            {**self.table, **{name: self._plain_field(name, value) for name, value in plain.items()}}
            if plain
            else self.table
        )

    def _plain_field(self, name: str, value: Any) -> Field:
        if isinstance(value, Parameterized):
            return Field("part", batched=False)
        if isinstance(value, (float, *_PLAIN_CONSTANTS)):
            return Field("option")
        if is_array(value) or (trees.is_number_list(value) and "float" in ops.dtype_of(value)):
            batched = self._is_elementwise() and not self._is_built_in()
            return Field("parameter", batched=batched, trainable=False, conversion="keep kind")
        return Field("option")

    def _is_elementwise(self) -> bool:
        """Whether the plain arrays of a subclass can be taken for batches of scalars."""
        return False

    def _replaced(self, values: dict[str, Any]) -> Self:
        """A copy with other values, unchecked."""
        return self._assembled({**self.__dict__, "_placement": None, "_valid": None, **values})

    @classmethod
    def _assembled(cls, values: dict[str, Any]) -> Self:
        new = object.__new__(cls)
        if is_interpreted():
            for name, value in values.items():
                object.__setattr__(new, name, value)
        else:
            new.__dict__.update(values)
        return new

    def _mapped(self, on_array: Callable[[Array, Field], Array], on_part: Callable[[Any], Any]) -> dict[str, Any]:
        """New values for the parameters and parts."""
        values = {}
        for name, field in self._fields().items():
            value = self.__dict__[name]
            if value is None or field.kind == "option":
                continue
            if field.kind == "parameter":
                values[name] = on_array(value, field)
            else:
                values[name] = tuple([on_part(one) for one in value]) if isinstance(value, tuple) else on_part(value)
        return values

    def _placed(self, place: Placement) -> Self:
        """The copy that formulas run on: checked again, since arrays and variables can change, and converted."""
        if self.__dict__.get("_placement") is place:
            return self
        unseen = check_values(self)

        def convert(value: Array, field: Field) -> Array:
            if field.conversion == "none":
                return value
            return place.floats(value) if field.conversion == "floats" else place.convert(value)

        copy = self._replaced({**self._mapped(convert, lambda one: one._placed(place)), "_placement": place})
        if unseen:
            object.__setattr__(copy, "_valid", validity(copy, unseen))
        return copy

    def _nan_if_invalid(self, result: Array, event_ndims: int = 0) -> Array:
        """`result`, spoilt for each batch member whose parameters are invalid and could not be looked at.

        Its axes before the last `event_ndims` must line up with the batch. Integers are spoilt with -1.
        """
        valid = self.__dict__.get("_valid")
        if valid is None:
            return result
        valid = ops.expand_dims(valid, tuple(range(-event_ndims, 0)))
        if "float" not in ops.dtype_of(result):
            return ops.where(valid, result, -1)
        return result * ops.where(valid, 1.0, ops.nan)  # a product spoils the gradient too

    def tree_flatten(self) -> tuple[Sequence[Any], Hashable]:
        fields, values = self._fields(), self.__dict__
        names = tuple([name for name, field in fields.items() if field.kind != "option"])
        options = [(name, values[name]) for name, field in fields.items() if field.kind == "option"]
        constants = tuple(
            [(name, value if type(value) in _PLAIN_CONSTANTS else Static(value)) for name, value in options]
        )
        return [values[name] for name in names], (names, constants, values.get("_literals", ()))

    @classmethod
    def tree_unflatten(cls, static: Any, children: Sequence[Any]) -> Self:
        names, constants, literals = static
        options = {name: value.value if isinstance(value, Static) else value for name, value in constants}
        return cls._assembled({**options, **dict(zip(names, children, strict=True)), "_literals": literals})

    def _deciding_values(self) -> list[Any]:
        # An array that was typed as a list has no dtype of the user's choosing.
        values, literals = self.__dict__, self.__dict__.get("_literals", ())
        names = [name for name, field in self._fields().items() if field.kind != "option"]
        return trees.deciding_values(
            [values[name] for name in names if name not in literals or is_native(values[name])]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._assembled, (
            {name: value for name, value in self.__dict__.items() if name not in _BOOKKEEPING[1:]},
        )

    @property
    def parameters(self) -> dict[str, Any]:
        """The fields by name, as they were given."""
        return {name: self.__dict__[name] for name in self._fields() if not name.startswith("_")}

    def copy(self, **changes: Any) -> Self:
        """The same object with some fields changed."""
        new = self._assembled({name: value for name, value in self.__dict__.items() if name not in _BOOKKEEPING})
        plain = [name for name in changes if name in self.__dict__ and name not in self.table]
        for name in plain:
            object.__setattr__(new, name, changes.pop(name))
        Parameterized.__init__(new, **changes)
        kept = [name for name in self.__dict__.get("_literals", ()) if name not in changes]
        object.__setattr__(new, "_literals", (*new.__dict__["_literals"], *kept))
        return new

    def to(
        self, *, backend: str | None = None, device: str | None = None, dtype: Any = None, like: Array = None
    ) -> Self:
        """A copy whose parameters are native tensors there. What is not named follows `like`, or stays as it is."""
        return self._moved(
            moving.destination(self._deciding_values(), like, backend=backend, device=device, dtype=dtype)
        )

    def _moved(self, place: Placement) -> Self:
        def move(value: Array, field: Field) -> Array:
            if field.conversion == "none":
                return self._moved_as_given(value, place)
            moved = moving.move(value, place)
            return place.floats(moved) if field.conversion == "floats" else moved

        return self._replaced({**self._mapped(move, lambda one: one._moved(place)), "_literals": ()})

    def _moved_as_given(self, value: Array, place: Placement) -> Array:
        """An unconverted parameter after `to`. Narrowing it would lose what it was left unconverted to keep."""
        return moving.move(value, place) if is_native(value) or place.dtype == "float64" else value

    @property
    def batch_shape(self) -> Shape:
        """The shape of the collection of independent members that this object stands for."""
        return self._batch_shape()

    def _batch_shape(self) -> Shape:
        return ops.broadcast_shapes(*[shape for _, shape in self._batch_shapes()])

    def _batch_shapes(self) -> list[tuple[str, Shape]]:
        """What each parameter and part contributes to the batch shape."""
        shapes = []
        for name, field in self._fields().items():
            value = self.__dict__[name]
            if field.kind == "option" or not field.batched or value is None:
                continue
            if field.kind == "part":
                parts = zip(value if isinstance(value, tuple) else (value,), self._part_ranks(name), strict=True)
                shapes += [(name, one.batch_shape[: -rank or None]) for one, rank in parts]
                continue
            shape, rank = ops.shape(value), field.rank(self)
            if len(shape) < rank:
                raise InvalidParameterError(
                    f"{type(self).__name__}: {name} needs {rank} or more axes, got shape {shape}"
                )
            shapes.append((name, shape[: -rank or None]))
        return shapes

    def _part_ranks(self, name: str) -> list[int]:
        """For each object in a part, how many of its last batch axes are not batch axes of the whole."""
        value = self.__dict__[name]
        return [self.table[name].rank(self)] * (len(value) if isinstance(value, tuple) else 1)

    def __getitem__(self, index: Any) -> Self:
        """The members of the batch at `index`, which is anything that NumPy takes."""
        return slicing.sliced(self, index)

    def _members(self, batch: Shape, positions: Array, inner: int) -> Self:
        return slicing.members(self, batch, positions, inner)

    __iter__ = None  # indexing would otherwise make every object look like a sequence

    def __repr__(self) -> str:
        return printing.describe(self)


class _Signature:
    """Shows `help` and editors the constructor that the table gives."""

    def __get__(self, instance: Any, owner: type[Parameterized]) -> inspect.Signature | None:
        if instance is not None or owner.__init__ is not Parameterized.__init__:
            return None
        kinds = {False: inspect.Parameter.POSITIONAL_OR_KEYWORD, True: inspect.Parameter.KEYWORD_ONLY}
        fields = owner.table.items()
        return inspect.Signature(
            [inspect.Parameter(name, kinds[field.kw_only], default=field.default) for name, field in fields]
        )


Parameterized.__signature__ = _Signature()  # type: ignore[attr-defined]
