"""The structures of Python's and NumPy's C interfaces that a loop reads."""

import ctypes
from ctypes import POINTER, c_int, c_ssize_t, c_void_p
from typing import Any, ClassVar

import numpy as np


class _Object(ctypes.Structure):
    _fields_: ClassVar[Any] = (
        ("counts", ctypes.c_char * (object.__basicsize__ - ctypes.sizeof(c_void_p))),
        ("type", c_void_p),
    )


class ArrayObject(_Object):
    """`PyArrayObject`. A NumPy number has its value where an array has `data`."""

    _fields_ = (
        ("data", c_void_p),
        ("ndim", c_int),
        ("shape", POINTER(c_ssize_t)),
        *[(name, c_void_p) for name in ("strides", "base", "dtype")],
        ("flags", c_int),
    )


C_CONTIGUOUS = 1


class _UfuncObject(_Object):
    _fields_ = (("arity_and_identity", c_int * 4), ("loops", POINTER(c_void_p)), ("data", POINTER(c_void_p)))


def inner_loop(ufunc: np.ufunc, dtype: np.dtype) -> tuple[int, int] | None:
    """The addresses of the C function that a ufunc runs on this dtype, and of that function's last argument."""
    types, fields = f"{dtype.char * ufunc.nin}->{dtype.char}", _UfuncObject.from_address(id(ufunc))
    if types not in ufunc.types or not fields.loops:
        return None
    position = ufunc.types.index(types)
    function, data = fields.loops[position], fields.data[position] if fields.data else None
    return function and (function, data or 0)
