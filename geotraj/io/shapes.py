"""Geometry to and from Arrow columns of well-known binary, with none made for plain points."""

from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geotraj.runtime import Array

_POINT = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])
_BATCH = 1 << 13


def from_wkb(column: Any) -> Array:
    """(n, 2) coordinates if every row is a flat point or missing; otherwise n geometries."""
    chunks = [c.storage if isinstance(c, pa.ExtensionArray) else c for c in column.chunks]
    xy, start = np.full((len(column), 2), np.nan), 0
    for chunk in chunks:
        if (points := _as_points(chunk.drop_null())) is None:
            batches = [c[i : i + _BATCH] for c in chunks for i in range(0, len(c), _BATCH)]
            return np.concatenate([shapely.from_wkb(np.asarray(b), "fix") for b in batches])
        rows = np.asarray(chunk.is_valid()) if chunk.null_count else slice(None)
        xy[start : (start := start + len(chunk))][rows] = points
    return xy if np.isfinite(xy).any() else np.full(len(column), None)


def to_wkb(shapes: Array) -> Any:
    """The Arrow column for n geometries, or for (n, 2) coordinates with NaN for no point."""
    if shapes.ndim == 1:
        batches = (shapes[start : start + _BATCH] for start in range(0, len(shapes), _BATCH))
        return pa.chunked_array(
            [pa.array(shapely.to_wkb(batch, flavor="iso"), pa.binary()) for batch in batches],
            pa.binary(),
        )
    points = np.ones(len(shapes), _POINT)
    points["xy"] = shapes
    present = pa.array(~np.isnan(shapes).any(axis=1)).buffers()[1]
    layout = pa.binary(_POINT.itemsize)
    column = pa.Array.from_buffers(layout, len(points), [present, pa.py_buffer(points.view("u1"))])
    return column.cast(pa.large_binary())


def _as_points(chunk: Any) -> Array | None:
    try:
        fixed = chunk.cast(pa.binary(_POINT.itemsize))
    except pa.ArrowInvalid:
        return None
    if not len(fixed):
        return np.empty((0, 2))
    points = np.frombuffer(fixed.buffers()[1], _POINT, len(fixed), fixed.offset * _POINT.itemsize)
    return points["xy"] if (points["little_endian"] == 1).all() else None
