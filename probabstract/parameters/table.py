"""The base of distributions, bijectors and kernels. Their table of fields gives checks, shapes, trees and moving."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from probabstract import ops
from probabstract.ops import Array, Shape
from probabstract.ops.shapes import is_known
from probabstract.parameters import printing, slicing
from probabstract.parameters.declared import ANYWHERE, BOOKKEEPING, Declared, FieldNames, names_of
from probabstract.parameters.fields import Field, option
from probabstract.parameters.validation import (
    InvalidParameterError,
    at_a_glance,
    check_rules,
    check_shapes,
    check_values,
    quick_tests,
    validity,
)
from probabstract.plugin.bytecode import is_interpreted
from probabstract.plugin.discovery import load_imported
from probabstract.runtime import moving, trees
from probabstract.runtime.arrays import Deferred, is_array, is_native, shape_of
from probabstract.runtime.placement import Placement, decide
from probabstract.runtime.trees import Static

COSTS = ("elements", "units", "bins", "steps", "pairs")
"""The elements of the arguments, a network's units, a spline's bins, the steps of a loop in time, pairs of points."""
_PLAIN_CONSTANTS = (type(None), bool, int, str)
_NEUTRAL = (float, np.ndarray)


def _holds_no_arrays(child: Any) -> bool:
    if isinstance(child, tuple):
        return all(map(_holds_no_arrays, child))
    return child is None or (isinstance(child, Parameterized) and child._is_placed(None))


class Parameterized(Declared):
    """An immutable tree of parameters.

    Declare each one in the class body with `parameter`, `part` or `option`, and the constructor follows. A subclass may
    instead write its own constructor and set plain attributes: those that hold arrays are then its parameters.
    """

    validate_args: bool = option(default=False, kw_only=True)
    name: str | None = option(default=None, kw_only=True)

    _transient = ("_conversion",)
    """Plain attributes that are not saved."""
    _cost = "elements"
    """What the work of its methods grows with, which tells a fast path how large a call it should take."""

    _quick_tests: ClassVar[Any] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._quick_tests = quick_tests(cls.table) if cls._batch_follows_table() else None

    @classmethod
    def _batch_follows_table(cls) -> bool:
        own_ways = ("_batch_shape", "_batch_shapes", "_fields")
        return all(getattr(cls, name) is getattr(Parameterized, name) for name in own_ways)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        load_imported()
        values, tests = self._bind(args, kwargs), self._quick_tests
        seen: dict[str, Any] = {}
        is_plain = tests is not None and not is_interpreted() and not self.__dict__ and len(values) == len(self.table)
        if not is_plain or (found := at_a_glance(values, tests, seen)) is None:
            self._store(values)
            if not is_plain or (found := at_a_glance(values, tests, seen)) is None:  # lists are now arrays
                return self._check_fully()
        self.__dict__.update(BOOKKEEPING | values | found)
        self._check()
        if self._has_rules():
            check_rules(self, seen)

    def _check_fully(self) -> None:
        if not is_interpreted() and (homes := self._homes_of_parts()) is not None and len(homes) <= 1:
            self.__dict__["_homes"] = tuple(homes)
        elif len(natives := [x for x in self._deciding_values() if type(x) not in _NEUTRAL and is_native(x)]) > 1:
            decide(natives)  # which refuses a mix of frameworks or devices
        self._check()
        batch = check_shapes(self)
        if type(self)._batch_shape is Parameterized._batch_shape and is_known(batch):
            object.__setattr__(self, "_batch", batch)
        check_values(self)
        if self.__dict__["_homes"] == () and self._is_built_in() and all(map(_holds_no_arrays, self.tree_flatten()[0])):
            object.__setattr__(self, "_placement", ANYWHERE)

    def _homes_of_parts(self) -> set[str] | None:
        """None unless each part knows its own, and this object adds no tensor to theirs."""
        homes: set[str] = set()
        children = [self.__dict__[name] for name in self._field_names().children]
        for value in [one for child in children for one in (child if isinstance(child, tuple) else [child])]:
            if isinstance(value, Parameterized) and value.__dict__.get("_homes") is not None:
                homes.update(value.__dict__["_homes"])
            elif value is not None and type(value) not in _NEUTRAL:
                return None
        return homes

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

    def _is_fusable(self) -> bool:
        """Whether a backend may compile whole methods unasked. A user's code may branch on values or have effects."""
        options = [self.__dict__[name] for name, field in self.table.items() if field.kind == "option"]
        return self._is_built_in() and not any(callable(value) for value in options)

    def _survives_narrowing(self) -> bool:
        """Whether its unconverted parameters may be made float32 before its formulas see them, as a compiler would."""
        return True

    def _is_pointwise(self) -> bool:
        """Whether the batch is all that the arrays' axes stand for, so that each element can be computed alone."""
        fields = [field for field in self._fields().values() if field.kind != "option"]
        is_plain = type(self)._batch_shapes is Parameterized._batch_shapes
        return is_plain and self._has_scalars() and all(field.batched and field.rank(self) == 0 for field in fields)

    def _has_scalars(self) -> bool:
        """Whether its events are scalars."""
        return False

    def _argument_rank(self, name: str) -> int | None:
        """The axes of one event in the argument of this name to a pointwise method, if they are known."""
        return None

    def _fields(self) -> dict[str, Field]:
        """The table, and a field for each plain attribute."""
        attributes = self._attributes()
        if len(attributes) == len(self.table) + len(BOOKKEEPING):
            return self.table
        plain = [name for name in attributes if name not in self.table and name not in BOOKKEEPING]
        return {**self.table, **{name: self._plain_field(name, self.__dict__[name]) for name in plain}}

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
        return self._assembled({**self._attributes(), **BOOKKEEPING, "_literals": self.__dict__["_literals"], **values})

    @classmethod
    def _assembled(cls, values: dict[str, Any]) -> Self:
        new = object.__new__(cls)
        new._set_fields({**BOOKKEEPING, **values})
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

    def _is_placed(self, place: Placement | None) -> bool:
        """Whether formulas can run on this very object there."""
        own = self.__dict__.get("_placement")
        return own is ANYWHERE or (own is place and own is not None)

    def _placed(self, place: Placement) -> Self:
        """The copy that formulas run on: checked again, since arrays and variables can change, and converted."""
        if self._is_placed(place):
            return self
        unseen = check_values(self)

        def convert(value: Array, field: Field) -> Array:
            value = value.value() if isinstance(value, Deferred) else value
            if field.conversion == "none":
                return value
            return place.floats(value) if field.conversion == "floats" else place.convert(value)

        values = self._mapped(convert, lambda one: one._placed(place))
        copy = self._assembled({**self._attributes(), **values, "_homes": None, "_placement": place, "_valid": None})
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

    def _field_names(self) -> FieldNames:
        fields = self._fields()
        return self._table_names if fields is self.table else names_of(fields)

    def tree_flatten(self) -> tuple[Sequence[Any], Hashable]:
        names, values = self._field_names(), self.__dict__
        children, constants = [], []
        for name in names.children:
            children.append(values[name])
        for name in names.options:
            constants.append(values[name] if type(values[name]) in _PLAIN_CONSTANTS else Static(values[name]))
        return children, (names.children, names.options, tuple(constants), values.get("_literals", ()))

    @classmethod
    def tree_unflatten(cls, static: Any, children: Sequence[Any]) -> Self:
        names, option_names, constants, literals = static
        options = [value.value if isinstance(value, Static) else value for value in constants]
        values = dict(zip((*names, *option_names), (*children, *options), strict=True))
        return cls._assembled({**values, "_literals": literals})

    def _deciding_values(self) -> list[Any]:
        if self._is_placed(None):
            return []
        # An array that was typed as a list has no dtype of the user's choosing.
        values, literals = self.__dict__, self.__dict__.get("_literals", ())
        return trees.deciding_values(
            [values[name] for name in self._field_names().children if name not in literals or is_native(values[name])]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._assembled, (vars(self._replaced({})),)

    @property
    def parameters(self) -> dict[str, Any]:
        """The fields by name, as they were given."""
        return {name: self.__dict__[name] for name in self._fields() if not name.startswith("_")}

    def copy(self, **changes: Any) -> Self:
        """The same object with some fields changed."""
        new = self._replaced({})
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
            value = value.value() if isinstance(value, Deferred) else value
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
        known = self.__dict__.get("_batch")
        return tuple(self._batch_shape()) if known is None else known

    def _known_event(self, find: Callable[[], Iterable[Any]]) -> Shape:
        """What `find` says about the events, which a built-in object works out only once."""
        event = self.__dict__.get("_event")
        if event is None:
            event = tuple(find())
            if not is_interpreted() and is_known(event) and self._is_built_in():
                self.__dict__["_event"] = event
        return event

    def _batch_shape(self) -> Shape:
        return ops.broadcast_shapes(*[shape for _, shape in self._batch_shapes()])

    def _batch_shapes(self) -> list[tuple[str, Shape]]:
        """What each parameter and part contributes to the batch shape."""
        shapes = []
        for name, field in self._fields().items():
            value = self.__dict__[name]
            if field.kind == "option" or not field.batched or value is None:
                continue
            if field.kind == "parameter" and field.event_ndims == 0:
                shapes.append((name, shape_of(value)))
                continue
            if field.kind == "part":
                parts = zip(value if isinstance(value, tuple) else (value,), self._part_ranks(name), strict=True)
                shapes += [(name, one.batch_shape[: -rank or None]) for one, rank in parts]
                continue
            shape, rank = shape_of(value), field.rank(self)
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
