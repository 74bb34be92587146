"""Coordinates and shapes as people and devices write them in a table."""

import logging
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import clashes
from geotraj.io import names
from geotraj.io.cells import NO_NUMBER, THOUSANDS, all_match, as_text, first_value

log = logging.getLogger(__name__)
_ANGLE = (
    r"^(?P<before>[NSEW+-]?)\s*(?P<degrees>\d+\.?\d*(?:E[+-]?\d+)?|\.\d+)(?:\s*[°º]\s*|[ :]*)"
    r"(?:(?P<minutes>\b[0-5]?\d(?:\.\d+)?)\s*['\x{2032}’:]?\s*)?"
    r"(?:(?P<seconds>\b[0-5]?\d(?:\.\d+)?)\s*(?:\"|''|\x{2033}|”)?\s*)?(?P<after>[NSEW]?)$"
)
_NUMBER = r"""["']?[-+]?\d+\.\d+°?[NSEW]?["']?"""
_PAIR = rf"[\s\[(]*(geo:)?{_NUMBER}\s*[,; ]\s*{_NUMBER}\s*($|[\]),])"
_POINTS = re.compile(rf"""{_PAIR}|\[\s*\[["'\s]*-?\d[-\d.,"'\s]*,[-\d.,"'\s]*\]""")
_PLAIN_POINTS = (r"""["'°]|geo:""", ""), (r"[,;\s]+", " "), (r"[\])] ?[\[(]", ",")


def numbers(column: pd.Series, in_degrees: bool) -> Array:
    """A position column as floats, also from 55,7 or 94.8W or 53°26'40"N; NaN where it is blank."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    text = pc.replace_substring(as_text(column, NO_NUMBER), "\N{MINUS SIGN}", "-")
    if not in_degrees and all_match(text, THOUSANDS, ","):
        raise GeotrajError(
            f"The commas in the column {column.name!r} could mark decimals or thousands; write "
            "its numbers like 1234.5."
        )
    parts = pc.extract_regex(pc.utf8_upper(pc.replace_substring(text, ",", ".")), _ANGLE)
    before, *sizes, after = parts.flatten()
    sizes = [pc.binary_join_element_wise("0", size, "").cast(pa.float64()) for size in sizes]
    signs = pc.match_substring_regex(pc.binary_join_element_wise(before, after, ""), "[SW-]")
    values = (
        np.column_stack(sizes) @ [1, 1 / 60, 1 / 3600] * np.where(signs.fill_null(False), -1, 1)
    )
    _refuse(column, np.isnan(values) & np.asarray(text.is_valid()), "a coordinate like -12.345")
    return values


def degrees(xy: Array, table: pd.DataFrame, x: Any, y: Any) -> Array:
    """Signed degrees, also from degrees times 10^7, from semicircles, or from 5630 N for 56.5."""
    marks = _lettered(table, "East", "West"), _lettered(table, "North", "South")
    sides = [
        _hemispheres(table, name, columns, minus, all(marks))
        for name, columns, minus in zip((x, y), marks, ("West", "South"), strict=True)
    ]
    are_large = np.abs(xy[:: len(xy) // 1000 + 1]).max(axis=1, initial=0) > 360
    if power := re.search(r"e([5-7])$", names.key(y)):
        xy = xy / 10 ** int(power[1])
    elif are_large.any() and re.search(r"semicircle|^position_lat$", str(y).lower()):
        xy = xy * 180 / 2**31 if np.nanmax(np.abs(xy)) > 1e5 else xy
    elif are_large.any() and np.ndim(sides[1]) and not (np.abs(xy) % 100 >= 60).any():
        xy = np.trunc(xy / 100) + np.fmod(xy, 100) / 60
    for values, is_negative in zip(xy.T, sides, strict=True):
        if np.any(is_negative) and not (values < 0).any():
            np.negative(values, out=values, where=is_negative)
    return xy


def point_columns(table: pd.DataFrame) -> list[Any]:
    """The columns whose cells hold "lat,lon" or a list of points, those named so if any are."""
    heads = {name: column.iloc[:100] for name, column in table.items() if column.dtype.kind == "O"}
    found = [
        name
        for name in heads
        if any(_POINTS.match(_spelt(cell)) for cell in heads[name].dropna().tolist())
    ]
    return [name for name in found if names.POSITION_WORDS & set(names.words(name))] or found


def with_points_parted(table: pd.DataFrame, name: Any) -> pd.DataFrame:
    """The table with a column of "lat,lon" also as two, or with one of lists of points as WKT."""
    text = (
        table[name].map(_spelt, na_action="ignore") if table[name].dtype == object else table[name]
    )
    first = text[text.str.len() > 2].iloc[0]
    for pattern, replacement in _PLAIN_POINTS:
        text = text.astype("string").str.replace(pattern, replacement, regex=True)
    text = text.str.strip("[]() ").replace("", None)
    pairs = text.str.extract(r"(\S+) ([^\s,]+)")
    sizes = pairs.apply(pd.to_numeric, errors="coerce").abs().max()
    # People write the latitude first, and JSON's square brackets the longitude.
    said = re.search("(lat)[a-z]*(?:lo|lng)|(?:lon|lng)[a-z]*lat", names.key(name))
    lat_first = said[1] if said else "(" in first or "[" not in first
    labels = ["lat", "lon"][
        :: 1 if (sizes[1] > 90 if sizes.gt(90).sum() == 1 else lat_first) else -1
    ]
    log.info("The column %r was read as %s.", name, ", ".join(labels))
    if not re.match(r"\s*\[\s*[\[(]", first):
        return table.rename(columns=clashes(table, labels)).assign(**pairs.set_axis(labels, axis=1))
    if labels[0] == "lat":
        text = text.str.replace(r"([^\s,]+) ([^\s,]+)([^,]*)", r"\2 \1\3", regex=True)
    text = text.where(text.str.contains(",", na=True), text + "," + text)  # One point, twice.
    kind = "SRID=4326;" * bool(sizes.max() <= 180) + "LINESTRING ("
    return table.drop(columns=name).assign(WKT=kind + text + ")")


def shapes(column: pd.Series) -> tuple[Array, int | None]:
    """The geometries of WKT or WKB, and the EPSG code that they carry as PostGIS writes them."""
    if isinstance(first := first_value(column), bytes) or str(first).startswith("0"):
        found = shapely.from_wkb(column.to_numpy(object, na_value=None), "ignore")
        codes = set(shapely.get_srid(found)) - {0, -1}
    else:
        text = column.astype("string")
        codes = set(text.str[:20].str.extract(r"^SRID=(\d+);")[0].dropna().astype(int)) - {0}
        text = text.str.replace(r"^SRID=\d+;", "", regex=True)
        found = shapely.from_wkt(text.to_numpy(object, na_value=None), "ignore")
    _refuse(column, shapely.is_missing(found) & column.notna().to_numpy(), "a whole geometry")
    if len(codes) > 1:
        raise GeotrajError(f"The column {column.name!r} mixes CRSs; put all rows in one.")
    return found, int(codes.pop()) if codes else None


def _lettered(table: pd.DataFrame, *sides: str) -> list[Any]:
    """The columns that hold nothing but these two words or their initials."""
    words = {*sides, *(side[0] for side in sides)}
    texts = ((name, column) for name, column in table.items() if column.dtype.kind == "O")
    return [n for n, c in texts if str(first_value(c)) in words and c.dropna().isin(words).all()]


def _hemispheres(table: pd.DataFrame, name: Any, marks: list[Any], minus: str, both: bool) -> Any:
    """Which rows are negative by a column of letters, or if all are by a heading "Lon °W".

    The letters are in the next column, or in any if `both` coordinates have some.
    """
    after = table.columns[table.columns.get_loc(name) + 1 :][:1]
    for mark in [mark for mark in marks if mark in after] or marks[:both]:
        return table[mark].isin([minus, minus[0]]).to_numpy()
    sign = r"(?:°|\(|\[|deg[a-z]*)"
    heading = rf"[a-z]+[\W_]*(?:{sign}[ _]*{minus[0]}|{sign}?[ _]*{minus})\W*"
    return bool(re.fullmatch(heading, str(name), re.I))


def _spelt(cell: Any) -> str:
    is_list = isinstance(cell, list | np.ndarray)
    return str([np.asarray(part).tolist() for part in cell] if is_list else cell)


def _refuse(column: pd.Series, is_bad: Array, wanted: str) -> None:
    if is_bad.any():
        raise GeotrajError(
            f"The column {column.name!r} holds {str(column.iloc[is_bad.argmax()])[:40]!r} in data "
            f"row {is_bad.argmax() + 1}, which is not {wanted}; mend it or empty it."
        )
