"""Giving the rows of a table their positions and their CRS."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.ground.space import bounding_box, in_range, misfit
from geotraj.io import coordinates, names
from geotraj.io.cells import first_value
from geotraj.io.fixes import Contents

WGS84 = CRS("EPSG:4326")
_AIS_NO_LATITUDE = 91
_SHAPE = r"(?i)\s*(SRID=\d+;)?\s*(MULTI)?(POINT|LINESTRING|POLYGON)\s*(Z|M|ZM)?\s*(\(|EMPTY)"


class NoPositionError(GeotrajError):
    """A table that does not say where its rows lie."""


def place(source: Contents, x: Any, y: Any, crs: Any) -> tuple[Contents, str]:
    """The source with its shapes and CRS, and the words that say where they came from."""
    if source.shapes is not None and x is None:
        system = source.crs if crs is None else _parse_crs(crs)
        _check_fit(system, _corners(source.shapes))
        return source._replace(crs=system), "geometry"
    table, stated = _without_crs_column(source.table)
    crs = stated if crs is None else crs
    if (
        x not in table
        and len(cells := coordinates.point_columns(table)) == 1
        and not position_columns(table)
    ):
        table = coordinates.with_points_parted(table, cells[0])
    if x is None and (name := _shape_column(table, crs is not None)) is not None:
        shapes, code = coordinates.shapes(table[name])
        system = _crs_for(xy := _corners(shapes), crs or code, repr(name))
        _check_fit(system, xy)
        return Contents(table.drop(columns=name), shapes, system), str(name)
    is_projected = bool((system := crs and _parse_crs(crs)) and system.is_projected)
    if x is None and not (found := position_columns(table, is_projected)):
        raise NoPositionError(
            f"No position was recognised among the columns {str(list(table)[:40])[1:-1]}; name the "
            "two coordinate columns with x= and y=."
        )
    checks.columns(table, found := found if x is None else (x, y))
    is_degrees = in_degrees(x := found[0], y := found[1])
    columns = {name: coordinates.numbers(table[name], is_degrees) for name in (x, y)}
    xy = np.column_stack([columns[x], columns[y]])
    if is_degrees and is_projected and _could_be_degrees(xy):
        raise misfit(system, bounding_box(xy[np.isfinite(xy).all(axis=1)]))
    xy = coordinates.degrees(xy, table, x, y) if is_degrees and not is_projected else xy
    system = WGS84 if is_degrees and crs is None else _crs_for(xy, crs, f"{x!r} and {y!r}")
    xy[_check_fit(system, xy)] = np.nan
    table = table.copy(deep=False)
    for name in (name for name in columns if table[name].dtype.kind not in "iuf"):
        table[name] = columns[name]
    return Contents(table, xy, system), f"{x}, {y}"


def position_columns(columns: Iterable[Any], is_projected: bool = False) -> Any:
    """The columns for longitude and latitude, or else for x and y (the reverse if projected)."""
    kinds = [(names.LONGITUDE, names.LATITUDE), (names.EASTING, names.NORTHING)]
    named, worded = [], []
    for across, up in kinds[::-1] if is_projected else kinds:
        xs, ys = names.ranked(columns, across), names.ranked(columns, up)
        named.append(list(zip(xs[0], ys[0], strict=False)) if xs and ys else [])
        by_x, by_y = _by_other_words(columns, across), _by_other_words(columns, up)
        worded.append([(by_x[rest], by_y[rest]) for rest in by_x if rest in by_y])
    if len(pairs := next(filter(None, named + worded), [])) > 1:
        listed = " or ".join(f"{x!r} and {y!r}" for x, y in pairs)
        raise GeotrajError(f"The position could be {listed}; choose with x= and y=.")
    return pairs[0] if pairs else ()


def in_degrees(x: Any, y: Any) -> bool:
    """Whether the names of two columns say longitude and latitude."""
    pairs = ([x], names.LONGITUDE), ([y], names.LATITUDE)
    return all(names.ranked(*pair) or _by_other_words(*pair) for pair in pairs)


def _by_other_words(columns: Iterable[Any], ranks: names.Ranks) -> dict[tuple[str, ...], Any]:
    """The columns with one of the words in their name ("gps_lon"), by the rest of the name."""
    known = frozenset().union(*ranks)
    return {
        tuple(word for word in words if word not in known | names.UNIT_WORDS): name
        for name in columns
        if known & set(words := names.words(name)) and not names.MOTION_WORDS & set(words)
    }


def _parse_crs(crs: Any) -> CRS | None:
    try:
        return None if str(crs).strip().lower() == "none" else CRS.from_user_input(crs)
    except CRSError as error:
        raise GeotrajError(
            f'{str(crs)[:60]!r} is not a known CRS; give a code, such as crs="EPSG:4326", or '
            'crs="none" for plain plane units.'
        ) from error


def _without_crs_column(table: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    """The CRS that a table states in a column, as geotraj's own CSV files do."""
    for name in (
        n for n in table.columns[::-1] if re.fullmatch(r"(?i)(crs|epsg|srid)[_\d]*", str(n))
    ):
        stated, systems = [str(value) for value in table[name].dropna().unique()], set()
        with suppress(GeotrajError):  # "crs" is also short for "course".
            systems = set(map(_parse_crs, stated[:10]))
        if len(systems) > 1:
            raise GeotrajError(f"The column {name!r} names several CRSs; put all rows in one.")
        if systems or not len(table):
            return table.drop(columns=name), stated[0] if stated else None
    return table, None


def _shape_column(table: pd.DataFrame, has_crs: bool) -> Any:
    """The column of WKT or WKB. Points of unknown CRS give way to longitude and latitude."""
    named = names.among(table.columns, names.SHAPE)
    for name in named or table.columns:
        cell = str(value := first_value(table[name]) if table[name].dtype.kind == "O" else None)
        is_binary = isinstance(value, bytes) or re.match("0[01][0-9A-Fa-f]{40}", cell)
        if re.match(_SHAPE, cell) or (named and is_binary) or (value and names.key(name) == "wkt"):
            found = not has_crs and cell.upper().startswith("POINT") and position_columns(table)
            return None if found and in_degrees(*found) else name
    is_blank = named and first_value(table[named[0]]) is None and not position_columns(table)
    return named[0] if is_blank else None


def _corners(shapes: Array) -> Array:
    return shapes[:, :2] if shapes.ndim == 2 else shapely.bounds(shapes).reshape(-1, 2)


def _crs_for(xy: Array, crs: Any, where: str) -> CRS | None:
    if crs is None and _could_be_degrees(xy):
        raise NoPositionError(
            f"The coordinates in {where} could be degrees or plane units, and no CRS is given; "
            'say crs="EPSG:4326" for longitude and latitude, or crs="none".'
        )
    return _parse_crs(crs)


def _could_be_degrees(xy: Array) -> bool:
    x, y = np.abs(xy).T
    present = np.isfinite(x) & np.isfinite(y) & ((x != 181) | (y != _AIS_NO_LATITUDE))
    return bool(present.any() and ((x <= 180) & (y <= 90))[present].all())


def _check_fit(crs: CRS | None, xy: Array) -> Array:
    """The rows that are no positions. A few are bad fixes; many mean the wrong CRS or unit."""
    others = xy[rows := np.flatnonzero(~in_range(crs, xy))]
    others = others[np.isfinite(others).all(axis=1) & (others[:, 1] != _AIS_NO_LATITUDE)]
    others = np.unique(others, axis=0)  # A mark such as -999 counts once.
    swapped = in_range(crs, others[:, ::-1]).all()
    if len(others) > len(xy) - len(rows) or (swapped and len(others) > max(10, len(xy) / 20)):
        units = " Convert any semicircles, degrees times 10^7 or degrees and minutes (ddmm.mm)."
        raise GeotrajError(f"{misfit(crs, bounding_box(others))}{units * (not swapped)}")
    return rows
