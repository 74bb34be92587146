"""Geometry to and from Arrow columns of well-known binary, with none made for plain points."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geotraj.io.fixes import points_at
from geotraj.runtime import Array

_POINT = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])
_NO_POINT = np.array((1, 1, [np.nan, np.nan]), _POINT).tobytes()
_BATCH = 1 << 13


def from_wkb(chunks: Iterable[Any], n_rows: int) -> Array:
    """(n, 2) coordinates if every row is a flat point or missing; otherwise n geometries."""
    shapes, start = np.empty((n_rows, 2)), 0
    for chunk in chunks:
        chunk = chunk.storage if isinstance(chunk, pa.ExtensionArray) else chunk
        if shapes.ndim == 2 and (points := _as_points(chunk)) is not None:
            shapes[start : start + len(chunk)] = points
        else:
            if shapes.ndim == 2:
                shapes = np.concatenate([points_at(shapes[:start]), np.full(n_rows - start, None)])
            for first in range(0, len(chunk), _BATCH):
                batch = np.asarray(chunk[first : first + _BATCH])
                shapes[start + first :][: len(batch)] = shapely.from_wkb(batch, "fix")
        start += len(chunk)
    is_blank = shapes.ndim == 2 and np.isnan(shapes[:, 0]).all()
    return np.full(n_rows, None) if is_blank else shapes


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
        fixed = chunk.cast(pa.binary(_POINT.itemsize)).fill_null(_NO_POINT)
    except pa.ArrowInvalid:
        return None
    if not len(fixed):
        return np.empty((0, 2))
    points = np.frombuffer(fixed.buffers()[1], _POINT, len(fixed), fixed.offset * _POINT.itemsize)
    return points["xy"] if (points["little_endian"] == 1).all() else None
