"""One point or box against WIDTH others at once, answered as a bit mask.

Coordinates are laid out axis by axis, as (d, n + WIDTH) arrays, so that WIDTH of them can be read
from any position. Bit k of a mask stands for position `start + k`; the caller masks away those that
it did not mean. Squares are summed in axis order with no fused multiply, so a box is never farther
than a point inside it, and ties fall as in a plain loop.

The kernels' disk cache does not notice edits to this file: delete `__pycache__` after one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from geotraj.cluster.simd import LANES, Lanes, intrinsic, spread
from geotraj.core.kernels import Array, inlined

WIDTH = 2 * LANES
_LANES = Lanes(types.float64)


@inlined
def points_near(points: Array, start: int, point: int, limit: float) -> int:
    """Which points from `start` on are within a squared distance `limit` of `point`."""
    front = back = spread(0.0)
    for axis in range(len(points)):
        here = spread(points[axis, point])
        a, b = _read(points, axis, start) - here, _read(points, axis, start + LANES) - here
        front, back = front + a * a, back + b * b
    return _at_most(front, spread(limit)) | _at_most(back, spread(limit)) << LANES


@inlined
def boxes_near(
    lows: Array, highs: Array, start: int, low: Array, high: Array, box: int, limit: float
) -> int:
    """Which boxes (`lows`, `highs`) from `start` on are within `limit` of `box` (`low`, `high`)."""
    mask = 0
    for half in range(0, WIDTH, LANES):
        total = zero = spread(0.0)
        for axis in range(len(lows)):
            above = _read(lows, axis, start + half) - spread(high[axis, box])
            below = spread(low[axis, box]) - _read(highs, axis, start + half)
            gap = max(max(above, below), zero)
            total = total + gap * gap
        mask |= _at_most(total, spread(limit)) << half
    return mask


@intrinsic
def count_bits(typing: Any, mask: Any) -> Any:
    """The number of set bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


@intrinsic
def first_bit(typing: Any, mask: Any) -> Any:
    """The position of the lowest set bit. `mask &= mask - 1` then clears it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@intrinsic
def replace_if(typing: Any, values: Any, position: Any, old: Any, new: Any) -> Any:
    """Set `values[position]` to `new` if it is still `old`, atomically, and say whether it was."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        outcome = builder.cmpxchg(builder.gep(data, [arguments[1]]), *arguments[2:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(values, types.int64, types.int64, types.int64), emit


@intrinsic
def _read(typing: Any, table: Any, axis: Any, start: Any) -> Any:
    """`table[axis, start : start + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        first = cgutils.get_item_pointer(context, builder, table, array, arguments[1:])
        vector = context.get_value_type(_LANES)
        return builder.load(builder.bitcast(first, vector.as_pointer()), align=8)

    return _LANES(table, types.intp, types.intp), emit


@intrinsic
def _at_most(typing: Any, lanes: Any, limits: Any) -> Any:
    """The mask of `lanes <= limits`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(lanes, limits), emit
