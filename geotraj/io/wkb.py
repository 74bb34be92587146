"""Geometry to and from Arrow columns of well-known binary.

Flat points, and flat lines on the way out, are only their coordinates behind a header. Going round
shapely for them is many times quicker, and makes no geometry for a fix.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geotraj.core.kernels import Array, in_chunks
from geotraj.ground.packed import offsets_of

_POINT = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])
_NO_POINT = np.array((1, 1, [np.nan, np.nan]), _POINT).tobytes()
_LINE_HEADER = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("count", "<u4")])
_BATCH = 1 << 13
_VERTICES = 1 << 18


def from_wkb(column: Any) -> Array:
    """(n, 2) coordinates if every row is a flat point or missing; otherwise n geometries."""
    chunks = [getattr(chunk, "storage", chunk) for chunk in column.chunks if len(chunk)]
    with suppress(ValueError):
        fixed = (chunk.cast(pa.binary(_POINT.itemsize)).fill_null(_NO_POINT) for chunk in chunks)
        points = [
            np.frombuffer(f.buffers()[1], _POINT, f.offset + len(f))[f.offset :] for f in fixed
        ]
        if column.null_count < len(column) and all(p["little_endian"].all() for p in points):
            return np.concatenate([part["xy"] for part in points])
    batches = (c[start : start + _BATCH] for c in chunks for start in range(0, len(c), _BATCH))
    return np.concatenate(
        [[], *(shapely.from_wkb(np.asarray(b), "fix") for b in batches)], dtype="O"
    )


def to_wkb(shapes: Array) -> Any:
    """The Arrow column for n geometries, or for (n, 2) coordinates with NaN for no point."""
    if shapes.ndim == 1:
        size = max(1, len(shapes) * _VERTICES // max(shapely.get_num_coordinates(shapes).sum(), 1))
        batches = in_chunks(lambda i, j: _batch_to_wkb(shapes[i:j]), len(shapes), size)
        return pa.chunked_array(batches, pa.large_binary())
    points = np.ones(len(shapes), _POINT)
    points["xy"] = shapes
    return _as_binary(points, present=~(np.isnan(shapes[:, 0]) | np.isnan(shapes[:, 1])))


def _batch_to_wkb(shapes: Array) -> Any:
    is_line = shapely.get_type_id(shapes) == shapely.GeometryType.LINESTRING
    if not (is_line & (shapely.get_coordinate_dimension(shapes) == 2)).all():
        return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.large_binary())
    headers = np.ones(len(shapes), _LINE_HEADER)
    headers["kind"], headers["count"] = 2, shapely.get_num_coordinates(shapes)
    xy = shapely.get_coordinates(shapes).astype("<f8", copy=False)
    buffers = [None, pa.py_buffer(16 * offsets_of(headers["count"])), pa.py_buffer(xy)]
    bodies = pa.Array.from_buffers(pa.large_binary(), len(shapes), buffers)
    return pc.binary_join_element_wise(_as_binary(headers), bodies, pa.scalar(b"", bodies.type))


def _as_binary(records: Array, present: Array | None = None) -> Any:
    validity = None if present is None else pa.array(present).buffers()[1]
    buffers = [validity, pa.py_buffer(records.view("u1"))]
    column = pa.Array.from_buffers(pa.binary(records.itemsize), len(records), buffers)
    return column.cast(pa.large_binary())
