"""The operations that a backend supplies, and what they do where frameworks differ.

The core converts and promotes first, so operands are the backend's own arrays, on one device and of one dtype. Axes are
non-negative and indices in range. Dtypes are names ("float32") and devices are "cpu:0", "gpu:1" or None for unknown.

Arrays themselves must have `.dtype`, `.ndim`, arithmetic, comparisons, `& | ^ ~`, and indexing by integers, forward
slices, `None` and `...`, as far as the array API standard defines them: an index covers every axis, a slice stays in
bounds, and an operator never mixes kinds of number. No operation raises on a numerical failure: it returns NaN.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A framework's own tensor. As an argument of a public function, also a number, list, NumPy array or pandas column."""
Shape: TypeAlias = tuple[Any, ...]
"""Integers, and scalar tensors for lengths that a trace does not know yet."""

Unary: TypeAlias = Callable[[Array], Array]
Binary: TypeAlias = Callable[[Array, Array], Array]
AlongAxis: TypeAlias = Callable[[Array, int], Array]
OverAxes: TypeAlias = Callable[[Array, tuple[int, ...]], Array]
Arrays: TypeAlias = Sequence[Array]


class MissingCapabilityError(NotImplementedError):
    """Raised as `MissingCapabilityError(backend, capability)` when a call needs what a backend does not declare."""

    def __str__(self) -> str:
        return "the {} backend has no {}".format(*self.args)


class DerivativeRule(Protocol):
    """A function of arrays with a derivative of its own.

    `outputs` is what `forward` returned. For a derivative that is itself differentiated, take it from `retrace`.
    """

    def value(self, *arguments: Array) -> Array:
        """The function alone."""

    def forward(self, *arguments: Array) -> Arrays:
        """The function's value, followed by intermediate results that the derivative reuses."""

    def retrace(self, *arguments: Array) -> Arrays:
        """The same as `forward`, computed so that the framework can differentiate it."""

    def pull_back(self, cotangent: Array, wanted: Sequence[bool], outputs: Arrays, arguments: Arrays) -> Arrays:
        """A gradient for each wanted argument, or None. The backend sums it over the axes that broadcasting added."""

    def push_forward(self, tangents: Arrays, outputs: Arrays, arguments: Arrays) -> Array:
        """The value's tangent. An argument that does not vary has the tangent None."""


class Differentiable:
    """A fast path that takes every call, and that the framework itself differentiates and compiles."""

    def __init__(self, function: Callable[..., Array]) -> None:
        self.function = function

    def __call__(self, *arguments: Array, **options: Any) -> Array:
        return self.function(*arguments, **options)


class Backend:
    """Base class of backends. Supply every annotated operation; override the methods that the framework needs."""

    name: str
    fast_paths: Mapping[str, Callable[..., Any]]
    """Both are set when the plugin loads."""

    array_types: tuple[type, ...]
    """What operations take and return, tracers included."""
    variable_types: tuple[type, ...] = ()
    """Mutable holders, which `asarray` reads."""
    has_gradients = False
    has_compiler = False
    reads_bytecode = False
    """Whether its compiler interprets our Python. `dtype_of` must then read NumPy arrays too."""
    lists_attributes = True
    """Whether such a compiler can list an object's attributes. If not, it sees only those that a table declares."""
    fuses_methods = False
    """Whether a whole method of a built-in class should run through `fuse`, which must then take Python floats too."""

    devices: Callable[[], Sequence[str]]
    device_of: Callable[[Array], str | None]
    dtype_of: Callable[[Array], str]
    native_dtype: Callable[[str], Any]
    asarray: Callable[[Any, str, str | None], Array]
    """(value, dtype, device), from a number, a NumPy array or the backend's own array. Keeps gradients."""
    to_numpy: Callable[[Array], np.ndarray]
    full: Callable[[Shape, Any, str, str | None], Array]
    arange: Callable[[Any, str, str | None], Array]

    abs: Unary
    """Its derivative at 0 is 0."""
    floor: Unary
    sqrt: Unary
    exp: Unary
    expm1: Unary
    log: Unary
    log1p: Unary
    sin: Unary
    cos: Unary
    tan: Unary
    asin: Unary
    acos: Unary
    atan: Unary
    sinh: Unary
    cosh: Unary
    tanh: Unary
    asinh: Unary
    acosh: Unary
    atanh: Unary
    isnan: Unary
    pow: Binary
    atan2: Binary
    maximum: Binary
    """NaN wins, and a tie shares the gradient equally. So too for `minimum`."""
    minimum: Binary
    where: Callable[[Array, Array, Array], Array]
    bitwise_left_shift: Binary
    """On signed integers, wrapping. The right shift is arithmetic."""
    bitwise_right_shift: Binary

    sum: OverAxes
    """Reductions get at least one axis. Rounding error must not grow in proportion to the length, on any axis."""
    prod: OverAxes
    max: OverAxes
    """NaN wins, and ties share the gradient equally."""
    any: OverAxes
    argmax: AlongAxis
    """The first NaN, else the first largest."""
    cumulative_sum: AlongAxis
    argsort: Unary
    """Along the last axis: stable, with NaN last."""
    searchsorted: Callable[[Array, Array, str], Array]
    """(sorted vector, values of any shape, side)."""

    reshape: Callable[[Array, Shape], Array]
    broadcast_to: Callable[[Array, Shape], Array]
    permute_dims: OverAxes
    flip: AlongAxis
    concat: Callable[[Arrays, int], Array]
    stack: Callable[[Arrays, int], Array]
    take: Callable[[Array, Array, int], Array]
    """The indices' axes, however many, replace the chosen axis."""
    take_along_axis: Callable[[Array, Array, int], Array]
    """The other axes of both operands are equal."""

    matmul: Binary
    """On stacks of matrices, which broadcast. Never at reduced precision."""
    diagonal: Unary
    """Of the last two axes."""
    cholesky: Unary
    """Reads the lower triangle. Where a matrix fails, that triangle is all NaN. The gradient is symmetric."""
    solve_triangular: Callable[[Array, Array, bool], Array]
    """(L, B, transpose): L⁻¹B or L⁻ᵀB, reading L's lower triangle. The batch axes of both are equal."""
    solve: Binary
    """A⁻¹B, with equal batch axes. Not finite where A is singular."""

    def shape(self, x: Array) -> Shape:
        """The lengths. Override it if a trace may not know one, to give a scalar tensor there."""
        return tuple(x.shape)

    def peek(self, x: Array) -> np.ndarray | None:
        """The values, if they can be had at no cost: None under a trace or on an accelerator."""
        return None

    def dtypes(self, device: str | None) -> Sequence[str]:
        """What a device can hold, besides bool."""
        return ("float32", "float64", "int32", "int64")

    def decides_dtype(self, x: Array) -> bool:
        """False for an array that only stands in for a Python number."""
        return True

    def select(self, dtype: str | None) -> None:
        """Called when the settings name this backend, with the dtype that they name."""

    def scope(self, device: str | None) -> AbstractContextManager[Any]:
        """The context that computations on `device` run in."""
        return nullcontext()

    def register_node(self, cls: type) -> None:
        """Let instances of a class with `tree_flatten` and `tree_unflatten` cross the framework's transformations."""

    def variable(self, x: Array) -> Any:
        """The framework's trainable holder of `x`, if it has such a thing."""
        return x

    def key_words(self, key: Array) -> Array:
        """A random key of the framework's, or an integer array, as int32 words."""
        return self.asarray(key, "int32", self.device_of(key))

    def replace_where(self, mask: Array, function: Callable[..., Array], arguments: Arrays, base: Array) -> Array:
        """`base`, with an elementwise function's values where `mask` holds. It need not be evaluated elsewhere."""
        return self.where(mask, function(*arguments), base)

    def cond(self, condition: Array, if_true: Callable[[], Arrays], if_false: Callable[[], Arrays]) -> Arrays:
        """Run one side alone. Both give the same shapes and dtypes, and gradients pass through the side taken."""
        return if_true() if condition else if_false()

    def while_loop(self, proceed: Callable[[Arrays], Array], step: Callable[[Arrays], Arrays], state: Arrays) -> Arrays:
        """Apply `step` while `proceed` holds. The state keeps its shapes and dtypes."""
        while proceed(state):
            state = step(state)
        return state

    def scan(
        self, step: Callable[[Arrays, Arrays], tuple[Arrays, Arrays]], state: Arrays, inputs: Arrays, reverse: bool
    ) -> tuple[Arrays, Arrays]:
        """Fold `step` over the first axis of the inputs, which is not empty, and stack what it emits."""
        order = slice(None, None, -1 if reverse else 1)
        emitted = []
        for row in list(zip(*map(self.unstack, inputs), strict=True))[order]:
            state, output = step(state, row)
            emitted.append(output)
        return state, [self.stack(column, 0) for column in zip(*emitted[order], strict=True)]

    def unstack(self, x: Array) -> Arrays:
        """The slices along the first axis."""
        return [x[index, ...] for index in range(x.shape[0])]

    def stop_gradient(self, x: Array) -> Array:
        """`x`, as a constant to differentiation."""
        return x

    def is_tracked(self, x: Array) -> bool:
        """Whether a derivative may be following `x`. False lets a formula skip work that only a derivative needs."""
        return self.has_gradients

    def with_derivative(self, rule: DerivativeRule, arguments: Arrays) -> Array:
        """`rule.value(*arguments)`, differentiated to any order by the rule."""
        return rule.value(*arguments)

    def value_and_grad(self, function: Callable[[Arrays], Arrays], arguments: Arrays) -> tuple[Arrays, Arrays]:
        """The outputs of `function`, and the gradient of the first. An unused argument's gradient is zeros."""
        raise MissingCapabilityError(self.name, "gradients")

    def jit(self, function: Callable[..., Arrays]) -> Callable[..., Arrays]:
        """Compile a user's function from arrays to a list of arrays."""
        return function

    def jit_in_haste(self, function: Callable[..., Arrays]) -> Callable[..., Arrays]:
        """`jit` for a long program on small arrays, where the time to compile matters more than the time to run."""
        return self.jit(function)

    def fuse(self, function: Callable[..., Arrays], elementwise: bool = False) -> Callable[..., Arrays]:
        """Compile a pure function of the core's. The result must be differentiable wherever `function` is.

        One that is `elementwise` may be run on a block of its arguments at a time.
        """
        return function

    def fuse_method(self, function: Callable[..., Arrays], elementwise: bool) -> Callable[..., Arrays]:
        """`fuse` for every whole method if `fuses_methods`, and for any elementwise one that `is_long_in_cpu_code`."""
        return self.fuse(function, elementwise)

    def reading_batches(self, step: Callable[[Any], Any], count: int) -> Callable[[Any], Any]:
        """A quicker form of Keras's training function, which steps on the next `count` batches of any iterable."""
        return step

    def call_outside_graph(self, routine: str, options: str, arguments: Arrays) -> Arrays:
        """For compilers that read bytecode: record `probabstract.ops.routines.run_by_name` as one opaque step."""
        raise NotImplementedError(f"the {self.name} backend's compiler does not read bytecode")

    def is_tracing(self) -> bool:
        """Whether Python's side effects here would be frozen into a compiled function."""
        return False

    def differentiates_forwards(self) -> bool:
        """Whether the code being traced will be differentiated only by tangents, which `where` picks between."""
        return False

    def is_long_in_cpu_code(self, x: Array) -> bool:
        """Whether `x` is being compiled for a CPU, and is so long that quicker code repays a slower compilation."""
        return False

    def traced_entropy(self) -> Array | None:
        """Under a trace, two int32 words that differ at every run, or None if the framework has no such state."""
        return None


OPERATIONS = tuple(
    name for name, kind in Backend.__annotations__.items() if "Callable" in str(kind) and name != "fast_paths"
)
"""What a backend must supply."""
