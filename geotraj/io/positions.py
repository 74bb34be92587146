"""Giving the rows of a table their positions and their CRS."""

import re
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
from geotraj.io import names
from geotraj.io.cells import coordinates
from geotraj.io.columns import Position, in_degrees, position_columns
from geotraj.io.contents import Contents
from geotraj.io.times import first_value

WGS84 = CRS("EPSG:4326")
CRS_COLUMN = "crs"
_AIS_NO_LATITUDE = 91
_SHAPE = r"(?i)\s*(SRID=\d+;)?\s*(MULTI)?(POINT|LINESTRING|POLYGON)\s*(Z|M|ZM)?\s*(\(|EMPTY)"


class NoPositionError(GeotrajError):
    """A table that does not say where its rows lie."""


def parse_crs(crs: Any) -> CRS | None:
    """The CRS that an option names; None for "none"."""
    if isinstance(crs, str) and crs.strip().lower() == "none":
        return None
    try:
        return CRS.from_user_input(crs)
    except CRSError as error:
        raise GeotrajError(
            f'{str(crs)[:60]!r} is not a known CRS; give a code, such as crs="EPSG:4326", or '
            'crs="none" for plain plane units.'
        ) from error


def place(source: Contents, x: str | None, y: str | None, crs: Any) -> tuple[Contents, str]:
    """The source with its shapes and CRS, and the words that say where they came from."""
    if source.shapes is not None and x is None:
        system = source.crs if crs is None else parse_crs(crs)
        _check_fit(system, _corners(source.shapes))
        return source._replace(crs=system), "geometry"
    table, stated = _without_crs_column(source.table)
    crs = stated if crs is None else crs
    if x is None and (name := _shape_column(table, crs is not None)) is not None:
        shapes, code = _parse_shapes(table[name])
        xy = _corners(shapes)
        placed = Contents(table.drop(columns=name), shapes, _crs_for(xy, crs or code, repr(name)))
        _check_fit(placed.crs, xy)
        return placed, str(name)
    system = None if crs is None else parse_crs(crs)
    projected = system is not None and system.is_projected
    position = _position(table, x, y, projected)
    columns = {name: coordinates(table[name], position.degrees) for name in position[:2]}
    xy = np.column_stack([columns[position.x], columns[position.y]])
    if position.degrees:
        _apply_hemispheres(xy[:, 0], table, position.x, "East", "West")
        _apply_hemispheres(xy[:, 1], table, position.y, "North", "South")
    if crs is None:
        where = f"{position.x!r} and {position.y!r}"
        system = WGS84 if position.degrees else _crs_for(xy, None, where)
    elif projected and position.degrees and _could_be_degrees(xy):
        raise misfit(system, bounding_box(xy[np.isfinite(xy).all(axis=1)]))
    xy[~_check_fit(system, xy)] = np.nan
    table = table.copy(deep=False)
    for name, values in columns.items():
        if table[name].dtype.kind not in "iuf":
            table[name] = values
    return Contents(table, xy, system), f"{position.x}, {position.y}"


def _position(table: pd.DataFrame, x: str | None, y: str | None, projected: bool) -> Position:
    if x is not None:
        checks.columns(table, [x, y])
        return Position(x, y, in_degrees(x, y))
    if position := position_columns(list(table.columns), projected):
        return position
    listed = ", ".join(map(repr, table.columns[:40]))
    raise NoPositionError(
        f"No position was recognised among the columns {listed}; name the two coordinate columns "
        "with x= and y=."
    )


def _apply_hemispheres(
    degrees: Array, table: pd.DataFrame, name: Any, plus: str, minus: str
) -> None:
    """Give unsigned degrees the sign that their heading ("Lon °W") or the next column states."""
    following = table.iloc[:, list(table.columns).index(name) + 1 :].iloc[:, :1]
    degree_sign = r"(?:°|\(|\[|deg[a-z]*)"
    heading = rf"[a-z]+[\W_]*(?:{degree_sign}[ _]*{minus[0]}|{degree_sign}?[ _]*{minus})\W*"
    negative: Any = bool(re.fullmatch(heading, str(name), re.I))
    plus, minus = plus[0], minus[0]
    for _, column in following.items():
        if str(first_value(column)) in (plus, minus) and set(column.dropna()) <= {plus, minus}:
            negative = (column == minus).to_numpy(bool, na_value=False)
    if np.any(negative) and not (degrees < 0).any():
        np.negative(degrees, out=degrees, where=negative)


def _without_crs_column(table: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    """The CRS that a table states in a column, as geotraj's own CSV files do."""
    for name in reversed(table.columns):
        if str(name).lower().rstrip("_0123456789") in (CRS_COLUMN, "epsg", "srid"):
            stated = [str(value) for value in table[name].dropna().unique()]
            try:
                systems = {parse_crs(value) for value in stated[:10]}
            except GeotrajError:  # "crs" is also short for "course".
                continue
            if len(systems) > 1:
                raise GeotrajError(
                    f"The column {name!r} names several CRSs; put all rows in one, or split them."
                )
            if stated or not len(table):
                return table.drop(columns=name), stated[0] if stated else None
    return table, None


def _shape_column(table: pd.DataFrame, has_crs: bool) -> Any:
    """The column of WKT or WKB. Points of unknown CRS give way to longitude and latitude."""
    named = [name for rank in names.ranked(table.columns, names.SHAPE) for name in rank]
    for name in named or table.columns:
        value = first_value(table[name]) if table[name].dtype.kind == "O" else None
        cell = str(value)[:100]
        is_binary = isinstance(value, bytes) or re.fullmatch("0[01][0-9A-Fa-f]{40,}", cell)
        if re.match(_SHAPE, cell) or (named and is_binary) or (value and names.key(name) == "wkt"):
            is_point = not has_crs and cell.upper().startswith("POINT")
            position = position_columns(list(table.columns)) if is_point else None
            return None if position and position.degrees else name
    is_blank = named and first_value(table[named[0]]) is None
    return named[0] if is_blank and not position_columns(list(table.columns)) else None


def _parse_shapes(column: pd.Series) -> tuple[Array, int | None]:
    """The geometries, and the EPSG code that they carry as PostGIS writes them."""
    first = first_value(column)
    if isinstance(first, bytes) or str(first).startswith("0"):
        shapes = shapely.from_wkb(column.to_numpy(object, na_value=None), "ignore")
        codes = np.unique(shapely.get_srid(shapes))
    else:
        text = column.astype("string")
        codes = text.str[:20].str.extract(r"^SRID=(\d+);")[0].dropna().astype(int).unique()
        text = text.str.replace(r"^SRID=\d+;", "", regex=True) if len(codes) else text
        shapes = shapely.from_wkt(text.to_numpy(object, na_value=None), "ignore")
    if (unread := shapely.is_missing(shapes) & column.notna().to_numpy()).any():
        raise GeotrajError(
            f"The column {column.name!r} holds {str(column.iloc[unread.argmax()])[:40]!r} in data "
            f"row {unread.argmax() + 1}, which is not a whole geometry; mend it or empty it."
        )
    if len(codes := codes[codes > 0]) > 1:
        raise GeotrajError(f"The column {column.name!r} mixes CRSs; put all rows in one.")
    return shapes, int(codes[0]) if len(codes) else None


def _corners(shapes: Array) -> Array:
    return shapes if shapes.ndim == 2 else shapely.bounds(shapes).reshape(-1, 2)


def _crs_for(xy: Array, crs: Any, where: str) -> CRS | None:
    if crs is not None:
        return parse_crs(crs)
    if _could_be_degrees(xy):
        raise NoPositionError(
            f"The coordinates in {where} could be degrees or plane units, and no CRS is given; "
            'say crs="EPSG:4326" for longitude and latitude, or crs="none".'
        )
    return None


def _could_be_degrees(xy: Array) -> bool:
    x, y = np.abs(xy).T
    present = np.isfinite(x) & np.isfinite(y) & ((x != 181) | (y != _AIS_NO_LATITUDE))
    return bool(present.any() and ((x <= 180) & (y <= 90))[present].all())


def _check_fit(crs: CRS | None, xy: Array) -> Array:
    """Which rows are positions. A few that are not are bad fixes; many mean the wrong CRS."""
    if in_range(crs, bounding_box(xy)).all():
        return np.ones(len(xy), bool)
    fits = in_range(crs, xy)
    others = xy[~fits]
    others = others[np.isfinite(others).all(axis=1) & (others[:, 1] != _AIS_NO_LATITUDE)]
    others = np.unique(others, axis=0)  # A mark such as -999 counts once.
    swapped = len(others) > max(10, len(xy) / 20) and in_range(crs, others[:, ::-1]).all()
    if swapped or len(others) > fits.sum():
        raise misfit(crs, bounding_box(np.vstack([xy[fits], others])))
    return fits
