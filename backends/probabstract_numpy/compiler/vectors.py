"""A few neighbouring elements of an array as one value, whose operators write LLVM instructions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from llvmlite import ir

BOOL = np.dtype(bool)
INDEX = ir.IntType(64)
"""For positions, and for addresses."""
Operation = Callable[..., "Vector"]
_FLOATS = {4: ir.FloatType(), 8: ir.DoubleType()}


def stored_as(dtype: np.dtype) -> ir.Type:
    return _FLOATS[dtype.itemsize] if dtype.kind == "f" else ir.IntType(8 * dtype.itemsize)


@cache
def _vector_type(dtype: np.dtype, width: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(1) if dtype == BOOL else stored_as(dtype), width)


@lru_cache(maxsize=4096)
def _repeated(number: bytes, dtype: np.dtype, width: int) -> ir.Constant:
    """Spelling out constants would take a third of the time of compiling."""
    kind = _vector_type(dtype, width)
    return kind([kind.element(np.frombuffer(number, dtype).item())] * width)


class Builder(ir.IRBuilder):
    def __init__(self, block: ir.Block, width: int) -> None:
        super().__init__(block)
        self.width = width

    def type_of(self, dtype: np.dtype) -> ir.VectorType:
        return _vector_type(dtype, self.width)

    def vector(self, x: Any, dtype: np.dtype) -> Vector:
        """A vector or a number, as a vector of this dtype."""
        if isinstance(x, Vector):
            return x.astype(dtype)
        return Vector(self, _repeated(np.array(x).astype(dtype).tobytes(), dtype, self.width), dtype)

    def constant(self, value: Any) -> Any:
        """A NumPy number as a vector. Python's stay as they are, and take their dtype from the other operand."""
        return self.vector(value, value.dtype) if isinstance(value, (np.ndarray, np.generic)) else value

    def read(self, address: ir.Value, offset: int, kind: ir.Type = INDEX) -> ir.Value:
        return self.load(self.inttoptr(self.add(address, INDEX(offset)), kind.as_pointer()), align=1)

    def element(self, memory: ir.Value, position: ir.Value, dtype: np.dtype) -> ir.Value:
        """The address of an array's element."""
        return self.add(memory, self.mul(position, INDEX(dtype.itemsize)))

    def loaded(self, address: ir.Value, stride: int, dtype: np.dtype) -> Vector:
        """Elements that lie so many apart."""
        if stride not in (0, 1):
            return self._gathered(address, [INDEX(lane * stride) for lane in range(self.width)], dtype)
        stored = self.read(address, 0, ir.VectorType(stored_as(dtype), self.width if stride else 1))
        if not stride:
            stored = self.shuffle_vector(stored, stored, self.type_of(np.dtype(np.int32))(None))
        return self._from_memory(stored, dtype)

    def picked(self, address: ir.Value, length: int, stride: int, dtype: np.dtype, indices: Vector) -> Vector:
        """Elements of a table. An index outside it, which a guard is about to refuse, picks another."""
        safe = where((indices < 0) | (indices >= length), 0, indices).astype(np.dtype(np.int64)) * stride
        return self._gathered(address, [self.extract_element(safe.value, INDEX(i)) for i in range(self.width)], dtype)

    def places(self, address: ir.Value, positions: Sequence[ir.Value], dtype: np.dtype) -> list[ir.Value]:
        first = self.inttoptr(address, stored_as(dtype).as_pointer())
        return [self.gep(first, [position]) for position in positions]

    def _gathered(self, address: ir.Value, positions: Sequence[ir.Value], dtype: np.dtype) -> Vector:
        stored = ir.VectorType(stored_as(dtype), self.width)(ir.Undefined)
        for lane, place in enumerate(self.places(address, positions, dtype)):
            stored = self.insert_element(stored, self.load(place, align=1), INDEX(lane))
        return self._from_memory(stored, dtype)

    def _from_memory(self, stored: ir.Value, dtype: np.dtype) -> Vector:
        return Vector(self, self.icmp_unsigned("!=", stored, stored.type(None)) if dtype == BOOL else stored, dtype)

    def scratch(self, values: Sequence[ir.Value]) -> list[ir.Value]:
        """The addresses of copies on the stack, side by side."""
        with self.goto_entry_block():
            first = self.alloca(values[0].type, len(values))
        slots = [self.gep(first, [INDEX(position)]) for position in range(len(values))]
        for value, slot in zip(values, slots, strict=True):
            self.store(value, slot)
        return [self.ptrtoint(slot, INDEX) for slot in slots]

    def while_any(
        self, is_going: Callable[[list[Vector]], Vector], advance: Callable[..., list[Vector]], start: list[Vector]
    ) -> list[Vector]:
        """The state, after `advance(state, going)` for as long as some element `is_going`."""
        before, (test, body, after) = self.block, [self.append_basic_block() for _ in range(3)]
        self.branch(test)
        self.position_at_end(test)
        state = [Vector(self, self.phi(x.value.type), x.dtype) for x in start]
        going = is_going(state)
        self.cbranch(going.any(), body, after)
        self.position_at_end(body)
        for x, first, following in zip(state, start, advance(state, going), strict=True):
            x.value.add_incoming(first.value, before)
            x.value.add_incoming(following.value, self.block)
        self.branch(test)
        self.position_at_end(after)
        return state

    def intrinsic(self, name: str, *operands: Vector) -> Vector:
        kind, dtype = operands[0].value.type, operands[0].dtype
        name = f"llvm.{name}.v{self.width}f{8 * dtype.itemsize}"
        signature = ir.FunctionType(kind, [kind] * len(operands))
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return Vector(self, self.call(function, [x.value for x in operands]), dtype)


def _builder_of(*operands: Any) -> Builder:
    return next(x.builder for x in operands if isinstance(x, Vector))


def _common_dtype(*operands: Any) -> np.dtype:
    return np.result_type(*[x.dtype if isinstance(x, Vector) else x for x in operands])


def alike(*operands: Any) -> list[Vector]:
    """Vectors and numbers in the dtype that NumPy would compute with."""
    builder, dtype = _builder_of(*operands), _common_dtype(*operands)
    return [builder.vector(x, dtype) for x in operands]


def _arithmetic(on_floats: str, on_integers: str) -> Callable[[Any, Any], Vector]:
    def operation(a: Any, b: Any) -> Vector:
        a, b = alike(a, b)
        instruction = getattr(a.builder, on_floats if a.dtype.kind == "f" else on_integers)
        return Vector(a.builder, instruction(a.value, b.value), a.dtype)

    return operation


def _comparison(sign: str) -> Callable[[Any, Any], Vector]:
    def operation(a: Any, b: Any) -> Vector:
        a, b = alike(a, b)
        on_floats = a.builder.fcmp_unordered if sign == "!=" else a.builder.fcmp_ordered
        compare = {"f": on_floats, "i": a.builder.icmp_signed, "b": a.builder.icmp_unsigned}[a.dtype.kind]
        return Vector(a.builder, compare(sign, a.value, b.value), BOOL)

    return operation


def _both_ways(operation: Callable[[Any, Any], Vector]) -> tuple[Any, Any]:
    return operation, lambda a, b: operation(b, a)


class Vector:
    """Its operators round exactly as NumPy's do."""

    __array_ufunc__ = None  # so that NumPy's numbers leave an operation to this class
    shape, ndim, size = (), 0, 1  # to a kernel, it is one element

    def __init__(self, builder: Builder, value: ir.Value, dtype: np.dtype) -> None:
        self.builder, self.value, self.dtype = builder, value, dtype

    __add__, __radd__ = _both_ways(_arithmetic("fadd", "add"))
    __sub__, __rsub__ = _both_ways(_arithmetic("fsub", "sub"))
    __mul__, __rmul__ = _both_ways(_arithmetic("fmul", "mul"))
    __truediv__, __rtruediv__ = _both_ways(_arithmetic("fdiv", ""))
    __and__, __rand__ = _both_ways(_arithmetic("", "and_"))
    __or__, __ror__ = _both_ways(_arithmetic("", "or_"))
    __xor__, __rxor__ = _both_ways(_arithmetic("", "xor"))
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__: Any = _comparison("==")
    __ne__: Any = _comparison("!=")

    @property
    def number(self) -> Any:
        """The value of a constant, or else None."""
        return self.value.constant[0].constant if isinstance(self.value, ir.Constant) else None

    @property
    def factors(self) -> list[Vector]:
        """Those of a product of floats, or else none."""
        is_product = getattr(self.value, "opname", None) == "fmul"
        return [Vector(self.builder, x, self.dtype) for x in self.value.operands] if is_product else []

    def __neg__(self) -> Vector:
        return Vector(self.builder, self.builder.fneg(self.value), self.dtype) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Vector:
        return self ^ (True if self.dtype == BOOL else -1)

    def __abs__(self) -> Vector:
        return self.builder.intrinsic("fabs", self) if self.dtype.kind == "f" else where(self < 0, -self, self)

    def astype(self, dtype: np.dtype) -> Vector:
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self != 0
        if self.dtype == BOOL:
            return where(self, dtype.type(1), dtype.type(0))
        if self.dtype.kind + dtype.kind == "fi":  # LLVM leaves it undefined outside the range, and NumPy to the machine
            limit = 2.0 ** (8 * dtype.itemsize - 1)
            inside = where(abs(self) < limit, self, -limit)
            return Vector(self.builder, self.builder.fptosi(inside.value, self.builder.type_of(dtype)), dtype)
        narrower, wider = {"ff": ("fptrunc", "fpext"), "ii": ("trunc", "sext"), "if": ("sitofp", "sitofp")}[
            self.dtype.kind + dtype.kind
        ]
        convert = getattr(self.builder, narrower if dtype.itemsize < self.dtype.itemsize else wider)
        return Vector(self.builder, convert(self.value, self.builder.type_of(dtype)), dtype)

    def store(self, address: ir.Value, stride: int) -> None:
        builder, kind = self.builder, ir.VectorType(stored_as(self.dtype), self.builder.width)
        stored = builder.zext(self.value, kind) if self.dtype == BOOL else self.value
        if stride == 1:
            builder.store(stored, builder.inttoptr(address, kind.as_pointer()), align=1)
            return
        positions = [INDEX(lane * stride) for lane in range(builder.width)]
        for lane, place in enumerate(builder.places(address, positions, self.dtype)):
            builder.store(builder.extract_element(stored, INDEX(lane)), place, align=1)

    def any(self) -> ir.Value:
        bits = self.builder.bitcast(self.value, ir.IntType(self.builder.width))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def unless(self, is_rare: Vector, other: Callable[[], Vector]) -> Vector:
        """`where(is_rare, other(), self)`, which computes the other side only if some element needs it."""
        builder, before = self.builder, self.builder.block
        with builder.if_then(is_rare.any(), likely=False):
            mixed, inside = where(is_rare, other(), self), builder.block
        joined = builder.phi(self.value.type)
        joined.add_incoming(self.value, before)
        joined.add_incoming(mixed.value, inside)
        return Vector(builder, joined, self.dtype)

    def view(self, dtype: np.dtype) -> Vector:
        """The same bits as another dtype."""
        return Vector(self.builder, self.builder.bitcast(self.value, self.builder.type_of(dtype)), dtype)


def where(condition: Any, a: Any, b: Any) -> Vector:
    builder, dtype = _builder_of(condition, a, b), _common_dtype(a, b)
    if a is b and isinstance(a, Vector):
        return a
    sides = [builder.vector(x, dtype).value for x in (a, b)]
    return Vector(builder, builder.select(builder.vector(condition, BOOL).value, *sides), dtype)


def intrinsic(name: str) -> Callable[..., Vector]:
    """One of LLVM's functions of floats."""

    def operation(*operands: Any) -> Vector:
        vectors = alike(*operands)
        return vectors[0].builder.intrinsic(name, *vectors)

    return operation
