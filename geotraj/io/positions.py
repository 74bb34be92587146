"""Giving the rows of a table their positions and their CRS."""

import logging
import re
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
from geotraj.core.result_columns import clashes
from geotraj.ground.space import bounding_box, in_range, misfit
from geotraj.io import names
from geotraj.io.cells import coordinates
from geotraj.io.columns import Position, in_degrees, position_columns
from geotraj.io.contents import Contents
from geotraj.io.times import first_value

log = logging.getLogger(__name__)
WGS84 = CRS("EPSG:4326")
CRS_COLUMN = "crs"
_AIS_NO_LATITUDE = 91
_SHAPE = r"(?i)\s*(SRID=\d+;)?\s*(MULTI)?(POINT|LINESTRING|POLYGON)\s*(Z|M|ZM)?\s*(\(|EMPTY)"
_NUMBER = r"""["']?[-+]?\d+\.\d+°?["']?"""
_POINTS = re.compile(rf"[\s\[(]*(geo:)?{_NUMBER}\s*[,; ]\s*{_NUMBER}\s*($|[\]),])")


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
    table = _with_cells_parted(table) if x is None or x not in table else table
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
    if position.degrees and not projected:
        xy = _as_degrees(xy, table, position)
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


def tells_position(table: pd.DataFrame) -> bool:
    """Whether some column holds coordinates."""
    with suppress(GeotrajError):
        cells = (str(first_value(column)) for _, column in table.items())
        return bool(position_columns(list(table))) or any(map(_POINTS.match, cells))
    return True


def _with_cells_parted(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a column of "lat,lon" also as two, or one of lists of points as WKT."""
    firsts = {
        n: first_value(column[:100]) for n, column in table.items() if column.dtype.kind == "O"
    }
    found = [name for name, value in firsts.items() if _POINTS.match(_listed(value)[:200])]
    if not found or position_columns(list(table.columns)):
        return table
    found = [name for name in found if names.POSITION_WORDS & set(names.words(name))] or found
    if len(found) > 1:
        listed = " or ".join(map(repr, found))
        raise NoPositionError(f"The position could be {listed}; remove all but one of them.")
    name, first = found[0], _listed(firsts[found[0]])
    text = table[name].map(_listed, na_action="ignore").astype("string")
    text = text.str.replace(r"""["'°]|geo:""", "", regex=True).str.replace(
        r"[,;\s]+", " ", regex=True
    )
    text = text.str.replace(r"[\])] ?[\[(]", ",", regex=True).str.strip("[]() ").replace("", None)
    ends = text.str.extract(r"(\S+) ([^\s,]+)").apply(pd.to_numeric, errors="coerce").abs().max()
    # People write the latitude first; JSON's square brackets, the longitude.
    said = re.search("(lat)(?:itude)?(?:lo|lng)|(?:lon|lng)[a-z]*lat", names.key(name))
    lat_first = bool(said[1]) if said else "(" in first or "[" not in first
    lat_first = bool(ends[1] > 90) if (ends > 90).sum() == 1 else lat_first
    log.info("The column %r was read as %s.", name, "lat, lon" if lat_first else "lon, lat")
    if not re.match(r"\s*\[\s*[\[(]", first):
        labels = ["lat", "lon"] if lat_first else ["lon", "lat"]
        parts = text.str.split(" ", expand=True).reindex(columns=[0, 1]).set_axis(labels, axis=1)
        return table.rename(columns=clashes(table.columns, labels)).assign(**parts)
    text = (
        text.str.replace(r"([^\s,]+) ([^\s,]+)([^,]*)", r"\2 \1\3", regex=True)
        if lat_first
        else text
    )
    text = text.where(text.str.contains(",", na=True), text + "," + text)  # One point, twice.
    kind = "SRID=4326;" * bool(ends.max() <= 180) + "LINESTRING"
    return table.drop(columns=name).assign(WKT=f"{kind} (" + text + ")")


def _listed(cell: Any) -> str:
    return str([np.asarray(part).tolist() for part in cell] if np.ndim(cell) else cell)


def _as_degrees(xy: Array, table: pd.DataFrame, position: Position) -> Array:
    """Degrees from degrees times a power of ten, from semicircles, or from 5600.5 for 56°0.5'."""
    if power := re.search(r"e([5-7])$", names.key(position.y)):
        return xy / 10 ** int(power[1])
    if not np.nanmedian(np.append(np.abs(xy[:: len(xy) // 1000 + 1]).sum(axis=1), 0)) > 450:
        return xy
    if "semicircle" in str(position.y).lower() or names.key(position.y) == "positionlat":
        return xy * 180 / 2**31 if not (xy % 1 > 0).any() else xy
    degrees, minutes = np.divmod(np.abs(xy), 100)
    has_sides = _sides(table, position.y, "NS") is not None
    is_spelt = has_sides and not (minutes >= 60).any()
    return np.sign(xy) * (degrees + minutes / 60) if is_spelt else xy


def _sides(table: pd.DataFrame, name: Any, letters: str) -> pd.Series | None:
    """The column after this one, if it holds only these letters."""
    for _, column in table.iloc[:, list(table.columns).index(name) + 1 :].iloc[:, :1].items():
        if str(first_value(column)) in set(letters) and set(column.dropna()) <= set(letters):
            return column
    return None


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
    degree_sign = r"(?:°|\(|\[|deg[a-z]*)"
    heading = rf"[a-z]+[\W_]*(?:{degree_sign}[ _]*{minus[0]}|{degree_sign}?[ _]*{minus})\W*"
    negative: Any = bool(re.fullmatch(heading, str(name), re.I))
    if (sides := _sides(table, name, plus[0] + minus[0])) is not None:
        negative = (sides == minus[0]).to_numpy(bool, na_value=False)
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
    return shapes[:, :2] if shapes.ndim == 2 else shapely.bounds(shapes).reshape(-1, 2)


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
        error = misfit(crs, bounding_box(np.vstack([xy[fits], others])))
        raise error if swapped else GeotrajError(f"{error} {_unit_hint(others)}".strip())
    return fits


def _unit_hint(xy: Array) -> str:
    """What numbers that are too large for degrees may be, if they are not metres."""
    if (np.abs(xy) % 100 < 60).all() and (np.abs(xy) < (18_000, 9000)).all():
        return "If they are degrees and minutes run together (ddmm.mm), convert them to degrees."
    if not (xy % 1).any() and np.abs(xy).max() > 1e7:
        return "If they are semicircles, or degrees times a power of ten, convert them to degrees."
    return ""
