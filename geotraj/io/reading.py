"""Opening files of fixes or tracks."""

import logging
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pyogrio.errors import DataLayerError, DataSourceError

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.progress import report
from geotraj.ground.antimeridian import rejoin
from geotraj.ground.packed import point_coordinates
from geotraj.io import formats
from geotraj.io.archives import unpacked
from geotraj.io.columns import known_day_order, time_columns
from geotraj.io.combining import combine, file_labels, with_files
from geotraj.io.contents import TOO_LARGE, Contents
from geotraj.io.fixes import Fixes, with_geometry
from geotraj.io.parquet import Part, read_parquet
from geotraj.io.positions import NoPositionError, place
from geotraj.io.tables import read_sheet, read_text
from geotraj.io.times import (
    YEAR_LAST,
    DayOrMonthError,
    counts_from_a_date,
    day_comes_first,
    first_value,
    to_times,
)
from geotraj.io.vector import read_layer

log = logging.getLogger(__name__)
_DAMAGE = (
    DataSourceError,
    DataLayerError,
    pa.ArrowException,
    shapely.errors.GEOSException,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
)


def read(
    path: formats.Paths,
    *,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    layer: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> GeoDataFrame:
    """Open fixes or tracks as a GeoDataFrame, with every row and column of the file.

    Parameters
    ----------
    path
        A file, a pattern such as ``"ais/*.csv"``, or a list of them, read as one data set: CSV,
        Excel, Parquet, shapefile, GeoPackage, GeoJSON, FlatGeobuf, GPX or KML, also compressed.
    x, y
        The coordinate columns of a table, where their names are not recognised.
    crs
        The CRS that the coordinates are in, whatever the file says; ``"none"`` for plane units.
    layer
        The layer, the sheet or the member of a zip archive, where there are several.
    dayfirst
        Whether 07/09/2021 is in September, where the dates themselves do not show it.
    encoding
        The code page of text that is neither Unicode nor Windows-1252.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "fixes.csv")
    ...     _ = path.write_text("MMSI;Lon;Lat\\n219000734;10,92;57,29\\n")
    ...     read(path).geometry[0]
    <POINT (10.92 57.29)>
    """
    data = load(path, x=x, y=y, crs=crs, layer=layer, dayfirst=dayfirst, encoding=encoding)
    return data.to_frame() if isinstance(data, Fixes) else data


def load(
    path: formats.Paths,
    *,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    layer: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    prefer: str = "tracks",
    need_position: bool = True,
    parse_times: bool = True,
) -> Any:
    """As `read`, but points come as Fixes, for which no geometry need be made.

    `prefer` is the layer to take from a GeoPackage of mined routes. With `need_position` off, a
    table that does not say where its rows lie comes as a plain DataFrame. With `parse_times` off,
    times that are written as numbers or like 07/09/2021 stay as they are.
    """
    check_reading(x, y, dayfirst)
    files, sources, origin = formats.expand(path), [], ""
    for done, file in enumerate(files):
        report(done / len(files), "Reading")
        members, origin = open_file(file, x, y, crs, layer, encoding, prefer, need_position)
        sources += members
        del members
    source, labels = combine(sources), file_labels(sources) if len(sources) > 1 else None
    sources.clear()
    data = finished(source, dayfirst, parse_times)
    if isinstance(data, Fixes) and labels is not None:
        data = with_files(data, labels)
    tell_read(data, len(data), files, origin)
    pa.default_memory_pool().release_unused()
    report(1.0, "Reading")
    return data


def check_reading(x: str | None, y: str | None, dayfirst: bool | None) -> None:
    """Refuse bad options before any file is opened."""
    if (x is None) != (y is None):
        raise GeotrajError("A position takes two columns; give both x= and y=, or neither.")
    checks.choice("dayfirst", dayfirst, (None, True, False))


def open_file(
    file: Path,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    layer: str | None = None,
    encoding: str | None = None,
    prefer: str = "tracks",
    need_position: bool = True,
    part: Part | None = None,
) -> tuple[list[tuple[Path, Contents]], str]:
    """The file, or each member of an archive, by its path; and where the positions came from."""
    sources, origin = [], ""
    with explaining(file), unpacked(file, layer) as (members, inner_layer):
        for member in members:
            source = (
                read_parquet(member, part) if part else _open(member, inner_layer, prefer, encoding)
            )
            try:
                source, origin = place(source, x, y, crs)
            except NoPositionError:
                if need_position:
                    raise
            sources.append((file if len(members) == 1 else file / member.name, source))
    return sources, origin


@contextmanager
def explaining(file: Path) -> Iterator[None]:
    """Turn a failure to read the file into one sentence that names it and the cause."""
    try:
        yield
    except (GeotrajError, MemoryError, UnicodeError, *_DAMAGE) as error:
        raise _explained(file, error) from error


def tell_read(data: Any, n_rows: int, files: list[Path], origin: str) -> None:
    """Log what was read, of which `data` may be a sample."""
    what = files[0].name if len(files) == 1 else f"{len(files):,} files"
    if not isinstance(data, Fixes | GeoDataFrame):
        log.info("Read %s rows from %s.", f"{n_rows:,}", what)
        return
    kind = "fixes" if isinstance(data, Fixes) else "rows"
    system = data.crs.name if data.crs else "no CRS, so distances are in its own units"
    log.info("Read %s %s from %s. Position: %s (%s).", f"{n_rows:,}", kind, what, origin, system)


def _open(path: Path, layer: str | None, prefer: str, encoding: str | None) -> Contents:
    suffix = formats.suffix(path)
    if path.is_dir() and not any(path.rglob("*.parquet")):
        raise GeotrajError(f"It is a folder; name its files with a pattern, as in '{path}/*.csv'.")
    if suffix in formats.SHEETS:
        return Contents(read_sheet(path, layer))
    if suffix in formats.LAYERS:
        return read_layer(path, layer, prefer, encoding)
    if path.is_dir() or suffix in formats.PARQUET:
        return read_parquet(path)
    if suffix in formats.TEXT:
        return Contents(read_text(path, encoding))
    known = ", ".join((*formats.TEXT[:2], *formats.SHEETS[:1], ".parquet", *formats.LAYERS, ".zip"))
    raise GeotrajError(f"Its format is not known by its ending; geotraj reads {known}.")


def _explained(file: Path, error: Exception) -> GeotrajError:
    if isinstance(error, GeotrajError):
        reason = str(error)
    elif isinstance(error, MemoryError):
        reason = f"It does not fit in memory; {TOO_LARGE}."
    elif isinstance(error, UnicodeError) or "UTF8" in str(error):
        reason = 'Its text is not UTF-8; name its code page, such as encoding="cp1252".'
    elif isinstance(error, OSError) and error.errno:
        reason = f"{error.strerror}; check the file and the disk."
    else:
        detail = " ".join(str(error).split(";")[0].split()).rstrip(".")
        reason = f"It is damaged, or not what its name says ({detail}); fetch or export it again."
    return GeotrajError(f"Cannot read {file.name}: {reason[0].lower()}{reason[1:]}")


def finished(source: Contents, dayfirst: bool | None, parse_times: bool) -> Any:
    """The source as Fixes, as a layer of other shapes, or as a bare table."""
    table, shapes, crs = source
    if shapes is None:
        return table
    if shapes.ndim == 2:
        return Fixes(_with_times(table, dayfirst) if parse_times else table, shapes, crs)
    kinds = shapely.get_type_id(shapes)
    if kinds.max(initial=-1) == shapely.GeometryType.POINT:
        fixes = finished(
            Contents(table, point_coordinates(GeoSeries(shapes)), crs), dayfirst, parse_times
        )
        return replace(fixes, shapes=shapes)
    if len(kinds) and kinds.max() == shapely.GeometryType.MISSING:
        log.warning("No row has a geometry that can be read.")
    return with_geometry(_with_dates(table, dayfirst), rejoin(shapes), crs)


def _with_times(table: pd.DataFrame, dayfirst: bool | None) -> pd.DataFrame:
    """The fixes with their time as datetimes. One that cannot be read is left for its user."""
    if dayfirst is None:
        dayfirst = known_day_order(table.columns)
    try:
        clock = time_columns(table)
        if len(clock) in (1, 2):
            column = table[clock[0]]
            if column.dtype.kind == "O" or (
                column.dtype.kind in "iuf" and counts_from_a_date(column)
            ):
                times = to_times(column, dayfirst=dayfirst)
                dayfirst = day_comes_first(column) if dayfirst is None else dayfirst
                table = table.copy(deep=False)
                table[clock[0]] = times
    except DayOrMonthError:
        raise
    except GeotrajError:
        pass
    return _with_dates(table, dayfirst)


def _with_dates(table: pd.DataFrame, dayfirst: bool | None) -> pd.DataFrame:
    """The table with every column like 07/09/2021 as datetimes, once their order is known."""
    table = table.copy(deep=False)
    for name in table.columns if dayfirst is not None else []:
        value = first_value(table[name]) if table[name].dtype.kind == "O" else None
        if (date := re.match(YEAR_LAST, str(value))) and (date["rest"] or len(date["year"]) == 4):
            with suppress(GeotrajError):
                table[name] = to_times(table[name], dayfirst=dayfirst)
    return table
