"""Compiling on TensorFlow: by XLA, or as a plain graph where that can call what XLA is far slower at on a CPU."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record

from probabstract.plugin import Array
from probabstract.plugin.contract import Arrays
from probabstract_tfp.autodiff import may_need_gradients, tracing

Layouts = tuple[tuple[Any, Any], ...]


class _UnfitForXla(BaseException):
    """Ends a trace, whatever the traced code catches."""


def leaves_xla() -> bool:
    """Ask that the program being traced be a plain graph, and say whether it is. Only `jit` can be asked."""
    if tracing.program == "xla on trial":
        raise _UnfitForXla
    return tracing.program is not None


def _concrete(function: Callable[..., Any], layouts: Layouts, program: str | None) -> Any:
    """Calling one skips `tf.function`'s dispatch, and its warnings about retracing."""
    is_xla, outer = program != "graph", tracing.program
    traceable = tf.function(lambda *arguments: function(*arguments), jit_compile=is_xla, autograph=False)
    tracing.program = program
    try:
        return traceable.get_concrete_function(*[tf.TensorSpec(shape, dtype) for shape, dtype in layouts])
    finally:
        tracing.program = outer


def _by_layout(trace: Callable[..., Any]) -> Callable[..., Any]:
    cached = lru_cache(maxsize=64)(trace)
    return lambda arguments, *rest: cached(tuple([(tuple(x.shape), x.dtype) for x in arguments]), *rest)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    @_by_layout
    def traced(layouts: Layouts, program: str | None) -> Any:
        return _concrete(function, layouts, program)

    @_by_layout
    def fits_xla(layouts: Layouts) -> Any:
        try:
            return _concrete(function, layouts, "xla on trial")
        except _UnfitForXla:
            return None

    def call(*arguments: Array) -> Any:
        if _has_accelerator() or not (tf.executing_eagerly() or tracing.program):
            return traced(arguments, None)(*arguments)  # in a user's graph, which may be compiled or saved
        compiled = fits_xla(arguments)
        if compiled is None and leaves_xla():  # inside another `jit`
            return function(*arguments)
        tracing.ran_a_graph = compiled is None
        return (compiled or traced(arguments, "graph"))(*arguments)

    return call


@cache
def _has_accelerator() -> bool:
    return any(device.device_type != "CPU" for device in tf.config.list_logical_devices())


def fuse(function: Callable[..., Any], elementwise: bool = False) -> Callable[..., Any]:
    """`jit`, with a gradient that recomputes the function, since a loop's history cannot leave an XLA computation."""
    traced = _by_layout(lambda layouts: _concrete(function, layouts, None))

    @cache
    def pullback(wanted: tuple[bool, ...]) -> Callable[..., Arrays]:
        def gradients(*both: Array) -> Arrays:
            arguments, cotangents = both[: len(wanted)], both[len(wanted) :]
            sources = [x for x, needed in zip(arguments, wanted, strict=True) if needed]
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(sources)
                outputs = _floats(function(*arguments))
            found = tape.gradient(outputs, sources, list(cotangents), unconnected_gradients="zero")
            return [tf.convert_to_tensor(gradient) for gradient in found]

        return fuse(gradients)

    def call(*arguments: Array) -> Any:
        # Traced before recording stops, which would blind any tape inside the function.
        wanted, compiled = may_need_gradients(arguments), traced(arguments)
        if not any(wanted):
            return compiled(*arguments)
        with record.stop_recording():
            result = compiled(*[tf.stop_gradient(x) for x in arguments])

        @tf.custom_gradient
        def connected(*_: Array) -> tuple[Arrays, Callable[..., Arrays]]:
            def pull_back(*cotangents: Array) -> Arrays:
                found = iter(pullback(tuple(wanted))(*arguments, *map(tf.convert_to_tensor, cotangents)))
                return [next(found) if needed else None for needed in wanted]

            return [tf.stop_gradient(x) for x in _floats(result)], pull_back

        outputs = iter(connected(*arguments) if _floats(result) else ())
        return tf.nest.map_structure(lambda x: next(outputs) if _floats(x) else x, result)

    return call


def cond(condition: Array, if_true: Callable[[], Arrays], if_false: Callable[[], Arrays]) -> Arrays:
    """With a gradient that recomputes the side taken, since under XLA a loop's history cannot leave a branch."""
    if tf.executing_eagerly():
        return if_true() if condition else if_false()
    sides = [tf.function(lambda f=f: list(f()), autograph=False).get_concrete_function() for f in (if_true, if_false)]
    sources = list({id(x): x for side in sides for x in _floats(side.captured_inputs)}.values())
    with record.stop_recording():
        results = [tf.stop_gradient(x) for x in tf.nest.flatten(tf.cond(condition, *sides))]
    if not sources or not _floats(results):
        return results

    def gradients(side: Callable[[], Arrays], cotangents: Arrays) -> Arrays:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(sources)
            outputs = _floats(side())
        found = tape.gradient(outputs, sources, [tf.convert_to_tensor(g) for g in cotangents])
        return [tf.zeros_like(x) if g is None else tf.convert_to_tensor(g) for g, x in zip(found, sources, strict=True)]

    @tf.custom_gradient
    def connected(*_: Array) -> tuple[Arrays, Callable[..., Arrays]]:
        def pull_back(*cotangents: Array) -> Arrays:
            return cond(condition, lambda: gradients(if_true, cotangents), lambda: gradients(if_false, cotangents))

        return [tf.stop_gradient(x) for x in _floats(results)], pull_back

    outputs = iter(tf.nest.flatten(connected(*sources)))
    return [next(outputs) if _floats(x) else x for x in results]


def _floats(tree: Any) -> list[Array]:
    return [x for x in tf.nest.flatten(tree) if x is not None and x.dtype.is_floating]
