"""Derivative rules and gradients on torch's autograd."""

import threading
from collections.abc import Callable
from typing import Any

import torch

from probabstract.plugin import Array, DerivativeRule
from probabstract.plugin.contract import Arrays


def is_transformed() -> bool:
    """Whether we are inside `torch.func` or forward-mode differentiation, whose tensors must not be unwrapped."""
    return torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0


def is_tracked(*tensors: Array) -> bool:
    return (torch.is_grad_enabled() and any(x.requires_grad for x in tensors)) or is_transformed()


class _Derivatives(torch.autograd.Function):
    @staticmethod
    def remember(ctx: Any, inputs: Any, outputs: Arrays) -> None:
        ctx.rule, ctx.count = inputs[0], len(outputs)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*outputs[1:])
        ctx.save_for_backward(*outputs, *inputs[1:])
        ctx.save_for_forward(*outputs, *inputs[1:])

    @staticmethod
    def recall(ctx: Any, differentiably: bool) -> tuple[Arrays, Arrays]:
        saved = ctx.saved_tensors
        outputs, arguments = saved[: ctx.count], saved[ctx.count :]
        return ctx.rule.retrace(*arguments) if differentiably and ctx.count > 1 else outputs, arguments

    @staticmethod
    def backward(ctx: Any, cotangent: Array, *_: Array) -> tuple[Array, ...]:
        if cotangent is None:
            return (None,) * len(ctx.needs_input_grad)
        outputs, arguments = _Derivatives.recall(ctx, torch.is_grad_enabled())
        gradients = ctx.rule.pull_back(cotangent, ctx.needs_input_grad[1:], outputs, arguments)
        return None, *[g if g is None else g.sum_to_size(x.shape) for g, x in zip(gradients, arguments, strict=True)]

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Array) -> tuple[Array, ...]:
        return ctx.rule.push_forward(tangents, *_Derivatives.recall(ctx, True)), *[None] * (ctx.count - 1)


class _ByRule(_Derivatives):
    @staticmethod
    def forward(ctx: Any, rule: DerivativeRule, *arguments: Array) -> Arrays:
        outputs = tuple(rule.forward(*arguments))
        _Derivatives.remember(ctx, (rule, *arguments), outputs)
        return outputs


class _ByRuleUnderTransforms(_Derivatives):
    """The form that `torch.func` needs, which costs several times as much to call."""

    generate_vmap_rule = True
    setup_context = staticmethod(_Derivatives.remember)

    @staticmethod
    def forward(rule: DerivativeRule, *arguments: Array) -> Arrays:
        return tuple(rule.forward(*arguments))


def with_derivative(rule: DerivativeRule, arguments: Arrays) -> Array:
    if not is_tracked(*arguments):
        return rule.value(*arguments)
    return (_ByRuleUnderTransforms if is_transformed() else _ByRule).apply(rule, *arguments)[0]


_nesting = threading.local()


def value_and_grad(function: Callable[[Arrays], Arrays], arguments: Arrays) -> tuple[Arrays, Arrays]:
    if torch.compiler.is_compiling() or is_transformed():
        gradients, outputs = torch.func.grad(lambda arrays: _first_and_all(function(arrays)), has_aux=True)(arguments)
        return outputs, gradients
    depth = getattr(_nesting, "depth", 0)
    keeps_graph = depth > 0 or is_tracked(*arguments)
    _nesting.depth = depth + 1
    try:
        with torch.enable_grad():
            leaves = [x.view_as(x) if x.requires_grad else x.detach().requires_grad_() for x in arguments]
            outputs = function(leaves)
            if outputs[0].requires_grad:
                gradients = torch.autograd.grad(outputs[0], leaves, create_graph=keeps_graph, materialize_grads=True)
            else:
                gradients = [torch.zeros_like(x) for x in leaves]
    finally:
        _nesting.depth = depth
    return outputs if keeps_graph else [x.detach() for x in outputs], gradients


def _first_and_all(outputs: Arrays) -> tuple[Array, Arrays]:
    return outputs[0], outputs
