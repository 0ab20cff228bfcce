"""Array functions that run on every backend, under the names of the array API standard.

A function with no description does what that standard says. All take any mix of dtypes and neutral data, those of real
numbers take integers as floats, and those that make an array take `like=`, a tensor whose backend, device and float
type the result follows.
"""

from math import e as e, inf as inf, nan as nan, pi as pi

from probabstract.ops import linalg as linalg
from probabstract.ops.creation import (
    arange as arange,
    asarray as asarray,
    astype as astype,
    eye as eye,
    full as full,
    full_like as full_like,
    linspace as linspace,
    ones as ones,
    ones_like as ones_like,
    zeros as zeros,
    zeros_like as zeros_like,
)
from probabstract.ops.elementwise import (
    abs as abs,
    acos as acos,
    acosh as acosh,
    add as add,
    asin as asin,
    atan as atan,
    atan2 as atan2,
    atanh as atanh,
    bitwise_left_shift as bitwise_left_shift,
    bitwise_right_shift as bitwise_right_shift,
    ceil as ceil,
    clip as clip,
    cos as cos,
    cosh as cosh,
    divide as divide,
    equal as equal,
    exp as exp,
    floor as floor,
    greater as greater,
    greater_equal as greater_equal,
    isfinite as isfinite,
    isinf as isinf,
    isnan as isnan,
    less as less,
    less_equal as less_equal,
    log as log,
    log1p as log1p,
    log2 as log2,
    log10 as log10,
    logical_and as logical_and,
    logical_not as logical_not,
    logical_or as logical_or,
    maximum as maximum,
    minimum as minimum,
    multiply as multiply,
    negative as negative,
    not_equal as not_equal,
    pow as pow,
    reciprocal as reciprocal,
    remainder as remainder,
    round as round,
    sign as sign,
    sin as sin,
    sinh as sinh,
    sqrt as sqrt,
    square as square,
    stop_gradient as stop_gradient,
    subtract as subtract,
    tan as tan,
    where as where,
)
from probabstract.ops.indexing import (
    one_hot as one_hot,
    pick_last as pick_last,
    sort as sort,
    take as take,
    take_along_axis as take_along_axis,
)
from probabstract.ops.linalg import (
    cholesky as cholesky,
    cholesky_inverse as cholesky_inverse,
    cholesky_or_nan as cholesky_or_nan,
    cholesky_solve as cholesky_solve,
    diagonal as diagonal,
    diagonal_matrix as diagonal_matrix,
    matmul as matmul,
    matvec as matvec,
    outer as outer,
    solve as solve,
    solve_triangular as solve_triangular,
    trace as trace,
    tril as tril,
    triu as triu,
    vecdot as vecdot,
)
from probabstract.ops.loops import (
    branch as branch,
    cond as cond,
    replace_where as replace_where,
    scan as scan,
    surely as surely,
    while_loop as while_loop,
)
from probabstract.ops.precision import finfo as finfo
from probabstract.ops.reductions import (
    all as all,
    any as any,
    argmax as argmax,
    argmin as argmin,
    argsort as argsort,
    cumulative_sum as cumulative_sum,
    max as max,
    mean as mean,
    min as min,
    prod as prod,
    searchsorted as searchsorted,
    std as std,
    sum as sum,
    var as var,
)
from probabstract.ops.routines import routine as routine
from probabstract.ops.shapes import (
    as_shape as as_shape,
    broadcast_arrays as broadcast_arrays,
    broadcast_shapes as broadcast_shapes,
    broadcast_to as broadcast_to,
    concat as concat,
    expand_dims as expand_dims,
    flip as flip,
    matrix_transpose as matrix_transpose,
    moveaxis as moveaxis,
    ndim as ndim,
    permute_dims as permute_dims,
    reshape as reshape,
    same_shape as same_shape,
    shape as shape,
    size as size,
    squeeze as squeeze,
    stack as stack,
    unstack as unstack,
)
from probabstract.ops.stable import (
    asinh as asinh,
    expm1 as expm1,
    log_sigmoid as log_sigmoid,
    log_softmax as log_softmax,
    logaddexp as logaddexp,
    logsumexp as logsumexp,
    sigmoid as sigmoid,
    softmax as softmax,
    softplus as softplus,
    tanh as tanh,
)
from probabstract.ops.transforms import grad as grad, jit as jit, value_and_grad as value_and_grad
from probabstract.plugin import Array as Array, Shape as Shape
from probabstract.runtime.arrays import dtype_of as dtype_of, peek as peek

float32, float64, int32, int64, bool = "float32", "float64", "int32", "int64", "bool"
