"""Letting XLA compile a whole formula as one loop on a CPU.

It gives a loop and a buffer of their own to a quotient that has several uses, and to whatever reaches one result both
through and around a costly operation that has several. It does neither if those uses are of a cheap identity instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from probabstract.plugin.contract import Arrays

LONG = 2**15
_COSTLY = {"div", "sqrt", "exp", "expm1", "log", "log1p", "tanh"}


def _with_identity(step: core.JaxprEqn) -> list[core.JaxprEqn]:
    if step.primitive.name == "custom_jvp_call":
        return [step.replace(params=step.params | {"call_jaxpr": _with_identities(step.params["call_jaxpr"])})]
    if step.primitive.name not in _COSTLY or not jnp.issubdtype((kind := step.outvars[0].aval).dtype, jnp.floating):
        return [step]
    bare, limits = [core.Var(kind)], jnp.finfo(kind.dtype)
    every_bit = {"exponent_bits": limits.nexp, "mantissa_bits": limits.nmant}
    return [step.replace(outvars=bare), step.replace(primitive=lax.reduce_precision_p, invars=bare, params=every_bit)]


def _with_identities(program: core.ClosedJaxpr) -> core.ClosedJaxpr:
    steps = [new for step in program.eqns for new in _with_identity(step)]
    return program.replace(jaxpr=program.jaxpr.replace(eqns=steps))


def evaluated(program: core.ClosedJaxpr, arguments: Arrays) -> Arrays:
    return core.jaxpr_as_fun(program)(*arguments)


def _has_loops(jaxpr: core.Jaxpr) -> bool:
    inner = [one for step in jaxpr.eqns for one in core.jaxprs_in_params(step.params)]
    return any(step.primitive.name in ("while", "scan") for step in jaxpr.eqns) or any(map(_has_loops, inner))


def anew_for_gradients(run: Callable[..., Arrays], program: core.ClosedJaxpr, arguments: Arrays) -> Arrays:
    """An eager gradient would else fill an array for each intermediate result, which takes longer than the formula."""
    is_long = any(isinstance(kind.size, int) and kind.size >= LONG for kind in program.in_avals)
    whole = partial(run, program)
    return (jax.checkpoint(whole, prevent_cse=False) if is_long and not _has_loops(program.jaxpr) else whole)(arguments)


def in_one_loop(function: Callable[..., Any], run: Callable[..., Arrays], *arguments: Any) -> Any:
    """Trace `function`, and `run` the altered program on the arguments."""
    program, results = jax.make_jaxpr(function, return_shape=True)(*arguments)
    return jax.tree.structure(results).unflatten(run(_with_identities(program), arguments))
