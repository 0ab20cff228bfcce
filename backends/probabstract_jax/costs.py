"""What a traced elementwise program costs on a CPU, and what XLA will make of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from jax.extend import core

_SPLIT = 150_000
"""XLA shares a loop between threads from about this many operations, where moving a byte counts as ten."""
_WORTH_THREADS = 6e6
"""In additions of a byte. They take about twice as long as waking a thread."""
_ADDITIONS = {
    **dict.fromkeys(["broadcast_in_dim", "convert_element_type", "reduce_precision", "stop_gradient"], 0),
    **dict.fromkeys(["exp", "expm1", "log", "log1p", "tanh", "erf", "erfc"], 20),
    **dict.fromkeys(["pow", "sin", "cos", "tan", "asin", "acos", "sinh", "cosh", "asinh"], 100),
}
"""What an operation costs, if it is not about one."""


def _steps(jaxpr: core.Jaxpr) -> Iterator[core.JaxprEqn]:
    for step in jaxpr.eqns:
        inner = [*core.jaxprs_in_params(step.params)]
        yield from _steps(inner[0]) if inner and step.primitive.name not in ("while", "scan", "cond") else [step]


def has_control_flow(program: core.ClosedJaxpr) -> bool:
    return any(step.primitive.name in ("while", "scan", "cond") for step in _steps(program.jaxpr))


class Cost(NamedTuple):
    operations: int
    work: int
    """In additions of a byte."""
    moved: int
    """The bytes that are read and written."""

    @classmethod
    def of(cls, program: core.ClosedJaxpr) -> "Cost":
        weighed = [(step, _ADDITIONS.get(step.primitive.name, 1)) for step in _steps(program.jaxpr)]
        kinds: list[tuple[Any, int]] = [(x.aval, weight) for step, weight in weighed if weight for x in step.outvars]
        return cls(
            sum(kind.size for kind, _ in kinds),
            sum(kind.size * max(kind.dtype.itemsize, 4) * weight for kind, weight in kinds),
            sum(kind.size * kind.dtype.itemsize for kind in (*program.in_avals, *program.out_avals)),
        )

    @property
    def is_split(self) -> bool:
        return self.operations + 10 * self.moved >= _SPLIT

    @property
    def is_split_in_vain(self) -> bool:
        """A loop with more bytes to move than operations has to be far longer before XLA splits it."""
        return self.is_split and self.operations > self.moved and self.work <= _WORTH_THREADS

    @property
    def is_light(self) -> bool:
        """Whether a copy of the results would take about as long as the formula."""
        return self.work < 20 * self.moved
