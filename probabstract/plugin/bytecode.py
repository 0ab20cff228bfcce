"""Accommodations for compilers that interpret our bytecode instead of running it, as `torch.compile` does."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def run_for_real(function: Function) -> Function:
    """Have such a compiler call `function` and keep its answer, which must never go stale.

    This is set here and not by a plugin because it marks the very functions that load the plugins.
    """
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    function.autograph_info__ = None  # type: ignore[attr-defined]  # and a source rewriter is to leave it alone
    return function


def constants(function: Function) -> Function:
    """Cache a function that gives tuples of numbers. Such a compiler would skip a plain cache, and read its body."""
    cached = cache(function)
    return cast(Function, run_for_real(wraps(function)(lambda *arguments: cached(*arguments))))


def is_interpreted() -> bool:
    """Whether such a compiler is reading this call. It reads the function below in place of this one."""
    return False


vars(is_interpreted).update(_torchdynamo_inline=lambda: True, autograph_info__=None)
