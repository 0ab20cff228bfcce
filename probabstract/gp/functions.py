"""A user's function, held where an object with parameters could also stand."""

from collections.abc import Callable
from typing import Any

from probabstract.parameters import Parameterized, option


class Function(Parameterized):
    function: Callable[..., Any] = option()

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def as_part(value: Any) -> Any:
    return Function(value) if callable(value) and not isinstance(value, Parameterized) else value
