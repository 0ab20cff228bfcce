"""Elementwise functions of many elements on a CPU, each compiled as one loop and differentiated forwards.

A gradient taken backwards would fill arrays with the steps that several arguments share, and sum one for each use of a
shared parameter. Taken forwards, the slope in each argument is one more elementwise function.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.extend import core

from probabstract.plugin import Array, Shape
from probabstract.plugin.contract import Arrays
from probabstract.plugin.layouts import Layout, Moves, layout_for
from probabstract_jax.chain_rule import times
from probabstract_jax.costs import Cost, has_control_flow
from probabstract_jax.loop_ends import ended
from probabstract_jax.one_loop import evaluated, traced

MANY = 256
_MOVES = Moves(jnp.reshape, jnp.transpose, lambda x, count: lax.pad(x, jnp.ones((), x.dtype), [(0, count, 0)]))
is_forwards = jax.make_user_context(False)
"""Whether the code being traced is part of such a function."""


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _run(program: core.ClosedJaxpr, layout: Layout | None, *arguments: Array) -> Arrays:
    alone = Cost.of(program).is_split_in_vain
    if layout is None:
        return [ended(x, alone) if alone else x for x in evaluated(program, arguments)]
    return [layout.restored(ended(x, alone)) for x in evaluated(program, [*map(layout.arranged, arguments)])]


def _slopes(program: core.ClosedJaxpr, position: int) -> core.ClosedJaxpr:
    def at(*arguments: Array) -> Arrays:
        before, (varying, *after) = arguments[:position], arguments[position:]
        return jax.jvp(lambda x: evaluated(program, [*before, x, *after]), [varying], [jnp.ones_like(varying)])[1]

    with is_forwards(True):
        return traced(at, *program.in_avals)[0]


@partial(_run.defjvp, symbolic_zeros=True)
def _changes(
    program: core.ClosedJaxpr, layout: Layout | None, arguments: Arrays, changes: Arrays
) -> tuple[Arrays, Arrays]:
    results = _run(program, layout, *arguments)
    totals = [jnp.zeros((), x.dtype) for x in results]
    for position, change in enumerate(changes):
        if not (isinstance(change, SymbolicZero) or change.dtype == jax.dtypes.float0):
            slopes = _run(_slopes(program, position), layout, *arguments)
            totals = [total + times(slope, change) for total, slope in zip(totals, slopes, strict=True)]
    return results, [jnp.broadcast_to(total, results[0].shape) for total in totals]


def by_element(function: Callable[..., Any], shape: Shape, arguments: Arrays) -> Any:
    """`function` of arguments that broadcast to `shape`, or NotImplemented if it is not one such loop."""
    with is_forwards(True):
        program, structure = traced(function, *arguments)
        if has_control_flow(program) or any(x.shape != shape or x.dtype.kind != "f" for x in program.out_avals):
            return NotImplemented
        cost = Cost.of(program)
        layout = layout_for(_MOVES, shape, {kind.size for kind in program.in_avals}, cost.is_light, cost.is_split)
        if layout is not None:
            program, _ = traced(function, *[jax.eval_shape(layout.arranged, x) for x in arguments])
    return structure.unflatten(_run(program, layout, *arguments))
