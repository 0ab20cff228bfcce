"""The API reference, from the live objects: constructors come from tables of fields, which no reader of source sees."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from probabstract.parameters import Parameterized

_PARTS = "distributions bijectors kernels gp hmm kl infer optimize layers plot ops random special parameters plugin"
MODULES = ["probabstract", *[f"probabstract.{part}" for part in _PARTS.split()], "probabstract_conformance.testing"]
EVERYWHERE = ("validate_args", "allow_nan_stats", "name")


class _Bare(str):
    __repr__ = str.__str__


def _call(name: str, member: Any) -> str:
    """The signature, without annotations and what every object takes."""
    common = ("self", *EVERYWHERE * (inspect.isclass(member) and issubclass(member, Parameterized)))
    parameters = [
        one.replace(
            annotation=one.empty,
            default=_Bare(one.default.__name__) if inspect.isfunction(one.default) else one.default,
        )
        for one in inspect.signature(member).parameters.values()
        if one.name not in common
    ]
    return name + str(inspect.Signature(parameters, __validate_parameters__=False))


def _is_ours(member: Any) -> bool:
    return getattr(member, "__module__", "").startswith("probabstract")


def _describes(base: type, name: str) -> bool:
    """Whether `base` has the name as an attribute or a field, or is another library's class that has it."""
    if name not in vars(base):
        return name in inspect.get_annotations(base)
    return not (_is_ours(base) and (inspect.isroutine(vars(base)[name]) or isinstance(vars(base)[name], property)))


def _methods(cls: type, listed: set[Any]) -> Iterator[str]:
    """Its own, and those of bases that have no entry."""
    for name, member in inspect.getmembers(cls):
        homes = [base for base in cls.__mro__ if name in vars(base)] or [cls]
        covered = any(base in listed and issubclass(base, homes[0]) for base in cls.__mro__[1:])
        is_method, is_property = inspect.isroutine(member) and callable(member), isinstance(member, property)
        if name.startswith(("_", "tree_")) or covered or not _is_ours(homes[0]) or not (is_method or is_property):
            continue
        if member.__doc__ or not any(_describes(base, name) for base in cls.__mro__[1:]):
            yield f"### `{name if is_property else _call(name, member)}`"
            yield inspect.cleandoc(next(filter(None, [getattr(base, name).__doc__ for base in homes]), ""))


def _entry(name: str, member: Any, listed: set[Any]) -> Iterator[str]:
    yield f"## {name}"
    if not (inspect.isclass(member) and issubclass(member, BaseException)):
        yield f"```python\n{_call(name, member)}\n```"
    yield inspect.cleandoc(member.__doc__ or "")
    if inspect.isclass(member):
        fields = member.table.items() if issubclass(member, Parameterized) else ()
        yield "\n".join(f"- `{key}` must be {field.constraint}." for key, field in fields if field.constraint)
        if base := next((base for base in member.__mro__[1:] if base in listed), None):
            yield f"It also has the methods of [{base.__name__}](#{base.__name__.lower()})."
        yield from _methods(member, listed)


def page(path: str) -> str:
    module = import_module(path)
    members = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    is_package = hasattr(module, "__path__") or path.startswith("probabstract.")
    entries = {
        name: member
        for name, member in members.items()
        if callable(member) and _is_ours(member) and (is_package or member.__module__ == path)
    }
    listed = {member for member in entries.values() if inspect.isclass(member)}
    standard = [name for name, member in entries.items() if path == "probabstract.ops" and not member.__doc__]
    blocks = [block for name in entries if name not in standard for block in _entry(name, entries[name], listed)]
    if standard:
        signatures = "\n".join(_call(name, entries[name]) for name in standard)
        blocks = ["## As in the array API standard", f"```python\n{signatures}\n```", *blocks]
    return "\n\n".join(filter(None, [f"# {path}", module.__doc__, *blocks])) + "\n"
