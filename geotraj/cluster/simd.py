"""A value for kernels that holds LANES numbers and stays in the processor's vector registers.

`+`, `-`, `*`, `min` and `max` work lane by lane. LLVM picks the instructions, on any processor.
The same loops on arrays run through memory, and only if numba happens to vectorise them.

The kernels' disk cache does not notice edits to this file: delete `__pycache__` after one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from geotraj.core.kernels import Array

LANES = 16
CACHE_LINE = 64

intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


def empty_lanes(n: int, dtype: DTypeLike) -> Array:
    """An (n, LANES) array whose rows begin on cache lines, for `load` and `store`."""
    size = n * LANES * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray((n, LANES), dtype, raw, -raw.ctypes.data % CACHE_LINE)


class Lanes(types.Type):
    """The numba type of LANES floats."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, LANES))


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = signature.args[0]
    data = context.make_array(table)(context, builder, arguments[0]).data
    rows = builder.bitcast(data, context.get_value_type(Lanes(table.dtype)).as_pointer())
    return builder.gep(rows, [arguments[1]])


@intrinsic
def load(typing: Any, table: Any, row: Any) -> Any:
    """`table[row]` of a C-ordered (n, LANES) array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=1)

    return Lanes(table.dtype)(table, types.intp), emit


@intrinsic
def store(typing: Any, table: Any, row: Any, lanes: Any) -> Any:
    """`table[row] = lanes`, rounded if the table is of float32 and the lanes are not."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rounded = builder.fptrunc(arguments[2], context.get_value_type(Lanes(table.dtype)))
        builder.store(rounded, _row_pointer(context, builder, signature, arguments), align=1)

    return types.void(table, types.intp, lanes), emit


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blank = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(blank, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))

    return Lanes(number)(number), emit


@intrinsic
def add_square(typing: Any, total: Any, lanes: Any) -> Any:
    """`total + lanes * lanes`, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, name = arguments[0].type, f"llvm.fmuladd.v{LANES}f{lanes.dtype.bitwidth}"
        fused = get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * 3), name)
        return builder.call(fused, [arguments[1], arguments[1], arguments[0]])

    return total(total, lanes), emit


def _define(operation: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let a Python operation take two values of one Lanes type."""
    type_callable(operation)(
        lambda typing: lambda a, b: a if isinstance(a, Lanes) and a == b else None
    )
    lower_builtin(operation, Lanes, Lanes)(
        lambda context, builder, signature, arguments: emit(builder, *arguments)
    )


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
