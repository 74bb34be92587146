"""Lines as the fixes that they were drawn through."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geotraj.core.kernels import Array
from geotraj.core.result_columns import clashes
from geotraj.io import names
from geotraj.io.cells import first_value
from geotraj.io.times import LEAST_EPOCH, to_times


def are_timed(table: pd.DataFrame, shapes: Array) -> bool:
    """Whether the shapes are lines with a time for each vertex, in M, Z or a list beside them."""
    first = np.flatnonzero(shapely.get_dimensions(shapes[:100]) == 1)[:1]
    return bool(len(first)) and _times(table.iloc[first], shapes[first])[0] is not None


def vertices(table: pd.DataFrame, lines: Array) -> tuple[pd.DataFrame, Array]:
    """A row and its coordinates for each vertex. Each line, or part of one, is a segment."""
    times, source = _times(table, lines)
    parts, rows = shapely.get_parts(lines, return_index=True)
    points, segments = shapely.get_coordinates(parts, include_z=True, return_index=True)
    points = points if (np.abs(points[:, 2]) < LEAST_EPOCH).any() else points[:, :2]
    added: dict[str, Any] = {names.SEGMENT: segments}
    if times is not None:
        added["timestamp"] = times.array
    table = table.drop(columns=source).take(rows[segments]).reset_index(drop=True)
    return table.rename(columns=clashes(table.columns, added)).assign(**added), points


def _times(table: pd.DataFrame, lines: Array) -> tuple[pd.Series | None, list[Any]]:
    """The time of every vertex, if the lines have it, and any column that it came from."""
    counts = shapely.get_num_coordinates(lines)
    for name in names.among(table.columns, names.VERTEX_TIMES):
        cells = [_listed(cell) for cell in table[name]]
        if (counts == [len(cell) or n for cell, n in zip(cells, counts, strict=True)]).all():
            every = [t for cell, n in zip(cells, counts, strict=True) for t in cell or [None] * n]
            if first_value(column := pd.Series(every, name=name)) is not None:
                return to_times(column), [name]
    z, m = shapely.get_coordinates(lines, include_z=True, include_m=True).T[2:]
    for values in pd.Series(m, name="M"), pd.Series(z, name="Z"):
        if values.max() >= LEAST_EPOCH and values.median() >= LEAST_EPOCH:
            return to_times(values), []
    return None, []


def _listed(cell: Any) -> list[Any]:
    """A list's values, those of each part in turn; also from the JSON text that a format held."""
    if isinstance(cell, str):
        with suppress(ValueError):
            cell = json.loads(cell)
    if isinstance(cell, dict):
        cell = cell.get("times")
    if not isinstance(cell, list | np.ndarray):
        return []
    return [t for part in cell for t in (part if isinstance(part, list | np.ndarray) else [part])]
