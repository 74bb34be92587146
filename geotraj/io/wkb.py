"""Geometry to and from Arrow columns of well-known binary, with none made for plain points."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geotraj.core.kernels import Array, in_chunks
from geotraj.ground.packed import offsets_of
from geotraj.io.fixes import points_at

_POINT = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])
_NO_POINT = np.array((1, 1, [np.nan, np.nan]), _POINT).tobytes()
_LINE_HEADER = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("count", "<u4")])
_BATCH = 1 << 13
_VERTICES = 1 << 18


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
        size = max(1, len(shapes) * _VERTICES // max(shapely.get_num_coordinates(shapes).sum(), 1))
        batches = in_chunks(lambda i, j: _batch_to_wkb(shapes[i:j]), len(shapes), size)
        return pa.chunked_array(batches, pa.large_binary())
    points = np.ones(len(shapes), _POINT)
    points["xy"] = shapes
    return _as_binary(points, present=~(np.isnan(shapes[:, 0]) | np.isnan(shapes[:, 1])))


def _batch_to_wkb(shapes: Array) -> Any:
    """Flat lines are their coordinates behind a header; GEOS, much slower, writes the rest."""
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


def _as_points(chunk: Any) -> Array | None:
    try:
        fixed = chunk.cast(pa.binary(_POINT.itemsize)).fill_null(_NO_POINT)
    except pa.ArrowInvalid:
        return None
    if not len(fixed):
        return np.empty((0, 2))
    points = np.frombuffer(fixed.buffers()[1], _POINT, len(fixed), fixed.offset * _POINT.itemsize)
    return points["xy"] if (points["little_endian"] == 1).all() else None
