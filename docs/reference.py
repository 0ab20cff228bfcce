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


def _methods(cls: type, listed: set[Any]) -> Iterator[str]:
    """Its own, and those of bases that have no entry."""
    for name, member in inspect.getmembers(cls):
        home = next((base for base in cls.__mro__ if name in vars(base)), cls)
        covered = any(base in listed and issubclass(base, home) for base in cls.__mro__[1:])
        if name.startswith(("_", "tree_")) or covered or not _is_ours(home):
            continue
        if inspect.isroutine(member) or isinstance(member, property):
            yield f"### `{name if isinstance(member, property) else _call(name, member)}`"
            yield inspect.cleandoc(member.__doc__ or "")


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
    blocks = [block for name, member in entries.items() for block in _entry(name, member, listed)]
    return "\n\n".join(filter(None, [f"# {path}", module.__doc__, *blocks])) + "\n"
