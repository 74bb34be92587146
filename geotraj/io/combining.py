"""Several files as one data set."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoSeries
from pyproj import CRS, Transformer

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import clashes
from geotraj.io import formats, names
from geotraj.io.columns import time_columns
from geotraj.io.contents import Contents, as_geometries
from geotraj.io.fixes import Fixes
from geotraj.io.movers import id_columns
from geotraj.io.times import join_times


def combine(named: list[tuple[Path, Contents]]) -> Contents:
    """The rows of all the files in order, in the CRS of the first."""
    named = [(path, source) for path, source in named if len(source.table)] or named[:1]
    if len(named) == 1:
        return named[0][1]
    paths, sources = zip(*named, strict=True)
    n_bytes = sum(source.table.memory_usage().sum() + 16 * len(source.table) for source in sources)
    checks.fits(n_bytes, f"Joining {len(paths):,} files", "take fewer, or work on them with Dask")
    table = pd.concat(_aligned([source.table for source in sources], paths), ignore_index=True)
    if "track" in table.columns and share_track_names(paths):
        table["track"] = pd.Series(file_labels(named)).astype(str) + ": " + table["track"]
    if any(source.shapes is None for source in sources):
        return Contents(table)
    crs = sources[0].crs
    shapes = [in_crs(source, crs, path, paths[0]) for path, source in named]
    if len({part.ndim for part in shapes}) > 1:
        shapes = [as_geometries(part) for part in shapes]
    return Contents(table, np.concatenate(shapes), crs)


def share_track_names(paths: Collection[Path]) -> bool:
    """Whether these are GPX files, whose tracks are named after them, and some have one name."""
    are_gpx = all(formats.suffix(path) == ".gpx" for path in paths)
    return are_gpx and len({path.stem for path in paths}) < len(paths)


def file_labels(named: list[tuple[Path, Contents]]) -> pd.Categorical:
    """For each row, its file's path from the folder that all the files share."""
    paths = [path.absolute() for path, _ in named]
    folders = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, folders)))
    labels = pd.Categorical(["/".join(path.parts[shared:]) for path in paths])
    return labels.repeat([len(source.table) for _, source in named])


def with_files(fixes: Fixes, labels: pd.Categorical) -> Fixes:
    """The fixes with a column "file", if nothing else tells the files' movers apart."""
    table = fixes.table.rename(columns=clashes(fixes.table.columns, [names.SOURCE_FILE]))
    table[names.SOURCE_FILE] = labels
    with suppress(GeotrajError):  # Whoever needs the mover will be asked.
        clock = time_columns(table)
        times = join_times(table[clock]) if clock else None
        if names.SOURCE_FILE in id_columns(table.drop(columns=clock), fixes.xy, times):
            table[names.SOURCE_FILE] = table[names.SOURCE_FILE].astype(str)
            return replace(fixes, table=table)
    return fixes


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


def in_crs(source: Contents, crs: CRS | None, path: Path, first: Path) -> Array:
    """The shapes of the file at `path`, in the CRS of the `first` file."""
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
