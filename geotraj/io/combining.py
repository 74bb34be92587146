"""Several files, or the pieces of a large one, as one data set."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from pyproj import CRS, Transformer

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import clashes
from geotraj.io import names
from geotraj.io.cells import first_value
from geotraj.io.fixes import Contents, Fixes
from geotraj.io.schema import Schema, find_clock
from geotraj.io.times import ELAPSED, LEAST_EPOCH, YEAR_LAST, Clock, DayOrMonthError

Named = list[tuple[Path, Contents]]


@dataclass(frozen=True)
class Template:
    """The columns, types and CRS of a data set, inferred once and given to each of its parts.

    `width` is the number of coordinates of a point, and 0 for other shapes. `labels` holds each
    file's path from the folder that all share. `clocks` read the columns that hold dates.
    """

    dtypes: dict[Any, Any]
    crs: CRS | None
    width: int
    labels: dict[Path, str]
    clocks: tuple[Clock, ...] = ()
    schema: Schema | None = None

    def cast(self, named: Named) -> Contents:
        """Some of the files or pieces, as their rows are in the whole."""
        source = self._joined(named)
        table = source.table
        for clock in self.clocks:
            table[clock.date[0]] = clock.times(table)
        if self.schema and names.SOURCE_FILE in self.schema.mover:
            table = self._with_files(table, named).astype({names.SOURCE_FILE: str})
        return source._replace(table=table)

    def _joined(self, named: Named) -> Contents:
        named = [(path, source) for path, source in named if len(source.table)] or named[:1]
        tables = [self._table(source.table, path) for path, source in named]
        table = pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]
        if any(source.shapes is None for _, source in named):
            return Contents(table)
        shapes = [self._shapes(source, path) for path, source in named]
        return Contents(table, np.concatenate(shapes) if len(shapes) > 1 else shapes[0], self.crs)

    def _table(self, table: pd.DataFrame, path: Path) -> pd.DataFrame:
        table, columns = table.reset_index(drop=True), {}
        spelt = {names.key(name): name for name in table.columns if name not in self.dtypes}
        for name, dtype in self.dtypes.items():
            column = table.get(name if name in table else spelt.get(names.key(name)))
            if column is None or (column.dtype != dtype and column.isna().all()):
                column = pd.Series(index=table.index, dtype=dtype)
            columns[name] = column if column.dtype == dtype else column.astype(dtype)
        if {"track", names.SEGMENT} <= set(columns) and path.suffix.lower() == ".gpx":
            is_shared = len({file.stem for file in self.labels}) < len(self.labels)
            if is_shared and len(table):  # A GPX track is named after its file.
                columns["track"] = f"{self.labels[path]}: " + columns["track"]
        return pd.DataFrame(columns, table.index, copy=False)

    def _shapes(self, source: Contents, path: Path) -> Array:
        shapes = source.shapes if self.width else source.geometries
        if self.width and shapes.shape[1:] != (self.width,):
            shapes = np.full((len(shapes), self.width), np.nan)
            shapes[:, :2] = source.shapes[:, :2] if source.of_points else np.nan
        if source.crs == self.crs or not len(shapes):
            return shapes
        if source.crs is None or self.crs is None:
            raise GeotrajError(
                f"Only one of {next(iter(self.labels)).name} and {path.name} has a CRS; if they "
                "share it, give crs=."
            )
        if not self.width:
            return np.asarray(GeoSeries(shapes, crs=source.crs).to_crs(self.crs))
        moved = Transformer.from_crs(source.crs, self.crs, always_xy=True).transform(*shapes.T[:2])
        shapes = np.column_stack([*moved, *shapes.T[2:]])
        return np.where(np.isfinite(shapes), shapes, np.nan)

    def _with_files(self, table: pd.DataFrame, named: Named) -> pd.DataFrame:
        labels = pd.Categorical([self.labels.get(path, "") for path, _ in named])
        table = table.rename(columns=clashes(table.columns, [names.SOURCE_FILE]))
        table[names.SOURCE_FILE] = labels.repeat([len(source.table) for _, source in named])
        return table


def combine(
    named: Named, dayfirst: bool | None = None, parse_times: bool = True
) -> tuple[Contents, Template]:
    """The rows of all the files in order, in the CRS of the first; and their template.

    The fixes get a column "file" if nothing else tells the files' movers apart.
    """
    named = [(path, source) for path, source in named if len(source.table)] or named[:1]
    paths, sources = zip(*named, strict=True)
    if len(named) > 1:
        size = sum(source.table.memory_usage().sum() + 16 * len(source.table) for source in sources)
        checks.fits(size, f"Joining {len(paths):,} files", "take fewer, or work on them with Dask")
    drawn = [s for s in sources if s.of_points or not shapely.is_missing(s.shapes).all()]
    width = (
        max((s.shapes.shape[1] for s in drawn), default=0) if all(s.of_points for s in drawn) else 0
    )
    template = Template(_dtypes(named), sources[0].crs, width, _labels(paths))
    source = template._joined(named)
    if source.shapes is not None and (parse_times or not width):
        template = replace(template, clocks=_read_dates(source.table, dayfirst, bool(width)))
    if width and len(template.labels) > 1:
        table = template._with_files(source.table, named)
        with suppress(GeotrajError):  # Whoever needs the mover will be asked.
            schema = Fixes.at(table, source.shapes, None).with_schema(quietly=True).schema
            if schema and names.SOURCE_FILE in schema.mover:
                source = source._replace(table=table.astype({names.SOURCE_FILE: str}))
            template = replace(template, schema=schema)
    return source, template


def _read_dates(table: pd.DataFrame, dayfirst: bool | None, of_fixes: bool) -> tuple[Clock, ...]:
    """Turn the fixes' time into datetimes, and every column like 07/09/2021 if its order is known.

    The clocks that did so come back. A column that cannot be read is left for its user.
    """
    clocks = []
    try:
        found = find_clock(table, dayfirst=dayfirst) if of_fixes else None
        if found and len(found.date) == 1:
            clock = found._replace(hours=[])
            column, dayfirst = table[clock.date[0]], clock.dayfirst
            is_elapsed = clock.date_unit in ("s", *ELAPSED) and column.dtype.kind in "iuf"
            is_elapsed = is_elapsed and not column[column != 0].abs().min() >= LEAST_EPOCH
            if column.dtype.kind in "Oiuf" and not is_elapsed:
                table[column.name] = clock.times(table)
                clocks.append(clock)
    except DayOrMonthError:
        raise
    except GeotrajError:
        pass
    for name, column in table.items() if dayfirst is not None else []:
        date = re.match(YEAR_LAST, str(first_value(column) if column.dtype.kind == "O" else ""))
        if date and (date["rest"] or len(date["year"]) == 4):
            with suppress(GeotrajError):
                table[name] = (clock := Clock.of(table[[name]], dayfirst)).times(table)
                clocks.append(clock)
    return tuple(clocks)


def _labels(paths: tuple[Path, ...]) -> dict[Path, str]:
    folders = zip(*(path.absolute().parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, folders)))
    return {path: "/".join(path.absolute().parts[shared:]) for path in paths}


def _dtypes(named: Named) -> dict[Any, Any]:
    """For each column, under its first spelling, the type that neither rounds nor mixes values."""
    if len(named) == 1:
        return dict(named[0][1].table.dtypes)
    spelling: dict[str, Any] = {}
    found: dict[Any, dict[int, pd.Series]] = {}
    for place, (_, source) in enumerate(named):
        keys = [names.key(name) for name in source.table.columns]
        for key, (name, column) in zip(keys, source.table.items(), strict=True):
            spelt = spelling.setdefault(key, name) if keys.count(key) == 1 else name
            found.setdefault(spelt, {})[place] = column
    needed = [[*names.TRIP, *names.VEHICLE, *names.BARE_ID[:1]], names.TIME]
    for ranks in [] if names.SEGMENT in found else needed:
        for name, *_ in names.ranked(found, ranks)[:1]:
            if lacking := [path for i, (path, _) in enumerate(named) if i not in found[name]]:
                raise GeotrajError(
                    f"{named[min(found[name])][0].name} has a column {name!r} and "
                    f"{lacking[0].name} has none; give the files the same columns."
                )
    return {name: _dtype(list(parts.values()), len(named)) for name, parts in found.items()}


def _dtype(columns: list[pd.Series], n_files: int) -> Any:
    filled = [
        column.iloc[:0] for column in columns if column.array[:1].dropna().size or column.count()
    ] or columns[:1]
    kinds = {column.dtype.kind for column in filled}
    zones = {str(getattr(column.dtype, "tz", None)) for column in filled}
    if kinds in ({"i"}, {"u"}, {"b"}) and len(filled) < n_files:
        return "boolean" if kinds == {"b"} else "Int64"
    if len(kinds) == len(zones) == 1:
        return pd.concat(filled).dtype
    if kinds <= set("iuf"):
        return "float64"
    return "datetime64[us, UTC]" if kinds == {"M"} and "None" not in zones else "string"
