"""Core routines as opaque steps of a `torch.compile` graph, which cannot hold their loops or their Numba code."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from probabstract.ops.routines import run_by_name

Tensors = list[torch.Tensor]


def _afresh(function: Callable[[], Tensors]) -> Tensors:
    """Run in a new thread: inside an operator, this thread's autograd is off and its tensors may be faked."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def _owned(tensors: Tensors) -> Tensors:
    """An operator's results may alias nothing, and must be laid out as its fake's are."""
    return [x.detach().clone(memory_format=torch.contiguous_format) for x in tensors]


@torch.library.custom_op("probabstract::routine", mutates_args=())
def routine(name: str, options: str, arguments: Tensors) -> Tensors:
    return _owned(run_by_name(name, options, [x.detach() for x in arguments]))


@routine.register_fake
def _shapes_of_routine(name: str, options: str, arguments: Tensors) -> Tensors:
    layouts = [([int(length) for length in x.shape], x.dtype) for x in arguments]
    results = _afresh(
        lambda: run_by_name(name, options, [torch.empty(shape, dtype=kind, device="meta") for shape, kind in layouts])
    )
    return [arguments[0].new_empty(x.shape, dtype=x.dtype) for x in results]


@torch.library.custom_op("probabstract::pull_back", mutates_args=())
def pull_back(name: str, options: str, wanted: list[bool], arguments: Tensors, cotangents: Tensors) -> Tensors:
    def gradients() -> Tensors:
        leaves = [x.detach().requires_grad_(needed) for x, needed in zip(arguments, wanted, strict=True)]
        sources = [x for x in leaves if x.requires_grad]
        pairs = [(y, g) for y, g in zip(run_by_name(name, options, leaves), cotangents, strict=True) if y.requires_grad]
        if not pairs:
            return [torch.zeros_like(x) for x in sources]
        outputs, weights = zip(*pairs, strict=True)
        return list(torch.autograd.grad(outputs, sources, weights, materialize_grads=True))

    return _owned(_afresh(gradients))


@pull_back.register_fake
def _shapes_of_gradients(
    name: str, options: str, wanted: list[bool], arguments: Tensors, cotangents: Tensors
) -> Tensors:
    return [x.new_empty(x.shape) for x, needed in zip(arguments, wanted, strict=True) if needed]


def _remember(ctx: Any, inputs: Any, output: Tensors) -> None:
    ctx.name, ctx.options, arguments = inputs
    ctx.wanted = [x.requires_grad for x in arguments]
    ctx.save_for_backward(*arguments)


def _backward(ctx: Any, cotangents: Tensors) -> tuple[Any, ...]:
    gradients = iter(pull_back(ctx.name, ctx.options, ctx.wanted, list(ctx.saved_tensors), cotangents))
    return None, None, [next(gradients) if needed else None for needed in ctx.wanted]


routine.register_autograd(_backward, setup_context=_remember)
