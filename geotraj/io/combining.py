"""Several files as one data set."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoSeries
from pyproj import CRS, Transformer

from geotraj.errors import GeotrajError
from geotraj.io import formats, names
from geotraj.io.layers import Source, as_geometries
from geotraj.io.movers import has_named_id
from geotraj.results import clashes
from geotraj.runtime import Array


def combine(named: list[tuple[Path, Source]]) -> Source:
    """The rows of all the files in order, in the CRS of the first.

    Where no column names the mover, a column "file" does, since each file may hold another.
    """
    named = [(path, source) for path, source in named if len(source.table)] or named[:1]
    if len(named) == 1:
        return named[0][1]
    paths, sources = zip(*named, strict=True)
    tables = _aligned([source.table for source in sources], paths)
    table = pd.concat(tables, ignore_index=True)
    root = os.path.commonpath([path.absolute().parent for path in paths])
    labels = pd.Index([path.absolute().relative_to(root).as_posix() for path in paths])
    labels = labels.repeat([len(part) for part in tables])
    if all(formats.suffix(path) == ".gpx" for path in paths) and "track" in table.columns:
        if len({path.stem for path in paths}) < len(paths):
            table["track"] = labels.to_series(index=table.index) + ": " + table["track"]
    elif not has_named_id(table):
        table = table.rename(columns=clashes(table.columns, [names.SOURCE_FILE]))
        table[names.SOURCE_FILE] = labels
    if any(source.shapes is None for source in sources):
        return Source(table)
    crs = sources[0].crs
    shapes = [_in_crs(source, crs, path, paths[0]) for path, source in named]
    if len({part.ndim for part in shapes}) > 1:
        shapes = [as_geometries(part) for part in shapes]
    return Source(table, np.concatenate(shapes), crs)


def _aligned(tables: list[pd.DataFrame], paths: tuple[Path, ...]) -> list[pd.DataFrame]:
    """The tables with one spelling for each name, and one type for each column."""
    spelling: dict[str, Any] = {}
    for place, table in enumerate(tables):
        if len({names.key(name) for name in table.columns}) == len(table.columns):
            renamed = [spelling.setdefault(names.key(name), name) for name in table.columns]
            tables[place] = table.set_axis(renamed, axis=1)
    every = list(dict.fromkeys(name for table in tables for name in table.columns))
    for ranks in [*names.TRIP, *names.VEHICLE, *names.BARE_ID[:1]], names.TIME:
        for rank in names.ranked(every, ranks)[:1]:
            has = [rank[0] in table.columns for table in tables]
            if not all(has):
                raise GeotrajError(
                    f"{paths[has.index(True)].name} has a column {rank[0]!r} and "
                    f"{paths[has.index(False)].name} has none; give the files the same columns."
                )
    for name in every:
        _one_type([table for table in tables if name in table.columns], name, len(tables))
    return tables


def _one_type(tables: list[pd.DataFrame], name: Any, n_files: int) -> None:
    """Change the column so that joining its parts neither rounds nor mixes their values."""
    filled = [table[name] for table in tables if table[name].notna().any()]
    kinds = {column.dtype.kind for column in filled}
    zones = {str(getattr(column.dtype, "tz", None)) for column in filled}
    if not filled or (len(filled) == n_files and len(kinds) == len(zones) == 1):
        return
    if kinds <= set("iub") and len(kinds) == 1:
        dtype = filled[0].iloc[:0].convert_dtypes().dtype if kinds == {"b"} else "Int64"
    elif kinds <= set("iuf"):
        dtype = "float64"
    elif kinds == {"M"} and "None" not in zones:
        dtype = "datetime64[us, UTC]"
    else:
        dtype = filled[0].dtype if len(kinds) == len(zones) == 1 else "string"
    for table in tables:
        blank = pd.Series(index=table.index, dtype=dtype)
        table[name] = table[name].astype(dtype) if table[name].notna().any() else blank


def _in_crs(source: Source, crs: CRS | None, path: Path, first: Path) -> Array:
    shapes: Any = source.shapes
    if source.crs == crs:
        return shapes
    if source.crs is None or crs is None:
        raise GeotrajError(
            f"Only one of {first.name} and {path.name} has a CRS; if they share it, give crs=."
        )
    if shapes.ndim == 1:
        return np.asarray(GeoSeries(shapes, crs=source.crs).to_crs(crs))
    xy = np.column_stack(Transformer.from_crs(source.crs, crs, always_xy=True).transform(*shapes.T))
    return np.where(np.isfinite(xy), xy, np.nan)
