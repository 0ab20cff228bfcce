"""Letting XLA compile a whole formula as one loop on a CPU.

It gives a loop and a buffer of their own to a quotient that has several uses, and to whatever reaches one result both
through and around a costly operation that has several. It does neither if those uses are of a cheap identity instead.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from probabstract.plugin.contract import Arrays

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


def traced(function: Callable[..., Any], *arguments: Any) -> tuple[core.ClosedJaxpr, Any]:
    """The altered program, and the structure of its results."""
    program, results = jax.make_jaxpr(function, return_shape=True)(*arguments)
    return _with_identities(program), jax.tree.structure(results)


def in_one_loop(function: Callable[..., Any], *arguments: Any) -> Any:
    program, structure = traced(function, *arguments)
    return structure.unflatten(evaluated(program, arguments))
