"""Attributes as the nearest thing that a format can hold, with a warning for what it cannot."""

import json
import logging
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geotraj.core.result_columns import NAME_LIMIT
from geotraj.io import formats
from geotraj.io.cells import FORMULA
from geotraj.io.layout import unique
from geotraj.io.names import is_id

log = logging.getLogger(__name__)
_DBF_TEXT = 254
_DBF_WHOLE = 10**17
_NOT_ARROW = (pa.ArrowException, OverflowError, TypeError, ValueError)


def fit_table(table: pd.DataFrame, suffix: str, file_name: str) -> Any:
    """The Arrow table to write to a file of this suffix."""
    old = [str(name) for name in table.columns]
    minds_case = suffix in (".csv", *formats.PARQUET)
    new = _short_names(old) if suffix == ".shp" else unique(old, any_case=not minds_case)
    losses = defaultdict(list)
    if renamed := [f"{was} as {now}" for was, now in zip(old, new, strict=True) if was != now]:
        losses["under another name"] = renamed
    columns = []
    for place, name in enumerate(old):
        column, loss = _to_arrow(table.iloc[:, place])
        losses[loss].append(name)
        steps = [] if suffix in formats.PARQUET else [_plain_type, _STEPS.get(suffix, _for_gdal)]
        for step in steps:
            column, loss = step(column)
            losses[loss].append(name)
        columns.append(column)
    for loss, names in losses.items():
        if loss:
            log.warning("%s holds these columns %s: %s.", file_name, loss, ", ".join(names))
    return pa.table(columns, new)


def guarded(text: Any) -> Any:
    """Text with a quote before whatever a spreadsheet would run as a formula."""
    return pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")


def _short_names(labels: list[str]) -> list[str]:
    """Names for a shapefile. Ids choose first, so that they are recognised when it is read."""
    order = sorted(range(len(labels)), key=lambda place: not is_id(labels[place]))
    short = unique([labels[place].strip().replace(":", "_") for place in order], NAME_LIMIT)
    return [name for _, name in sorted(zip(order, short, strict=True))]


def _to_arrow(column: pd.Series) -> tuple[Any, str]:
    if column.dtype.name != "geometry":
        with suppress(*_NOT_ARROW):
            values = pa.array(column, from_pandas=True)
            kind = getattr(values.type, "value_type", values.type)
            if not isinstance(kind, pa.BaseExtensionType):
                return values, ""
    text = column.astype(object).map(_cell_text, na_action="ignore")
    return pa.array(text.astype(object), pa.string(), from_pandas=True), "as text"


def _cell_text(value: Any) -> str:
    if isinstance(value, shapely.Geometry):
        return shapely.to_wkt(value, rounding_precision=-1)
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value.hex() if isinstance(value, bytes) else str(value)


def _as_text(column: Any) -> Any:
    cells = [cell if cell is None else _cell_text(cell) for cell in column.to_pylist()]
    return pa.array(cells, pa.string())


def _plain_type(column: Any) -> tuple[Any, str]:
    """The column as flags, whole numbers, floats, text, dates or times in UTC."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain_type(column.cast(kind.value_type))
    if pa.types.is_null(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return column.cast(pa.string()), ""
    if pa.types.is_duration(kind):
        seconds = column.to_pandas().dt.total_seconds()
        return pa.array(seconds, from_pandas=True), "as seconds"
    if pa.types.is_timestamp(kind) and kind.tz not in (None, "UTC"):
        return column.cast(pa.timestamp(kind.unit, "UTC")), "in UTC, without their time zone"
    if pa.types.is_unsigned_integer(kind):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64()), ""
        return column.cast(pa.string()), "as text"
    if pa.types.is_float16(kind):
        return column.cast(pa.float32()), ""
    if pa.types.is_nested(kind) or pa.types.is_decimal(kind) or pa.types.is_time(kind):
        return _as_text(column), "as text"
    return column, ""


def _for_gdal(column: Any) -> tuple[Any, str]:
    if pa.types.is_timestamp(column.type):
        naive = column.cast(pa.timestamp(column.type.unit))  # A zone needs a database on Windows.
        coarse = naive if naive.type.unit == "s" else pc.floor_temporal(naive, unit="millisecond")
        loss = "" if coarse.equals(naive) else "to the millisecond only"
        return coarse.cast(pa.timestamp("ms", column.type.tz)), loss
    return column, ""


def _for_geojson(column: Any) -> tuple[Any, str]:
    if pa.types.is_floating(column.type) and pc.any(pc.is_inf(column)).as_py():
        return pc.if_else(pc.is_inf(column), None, column), "with null for infinity"
    if pa.types.is_binary(column.type):
        return _as_text(column), "as text"
    return _for_gdal(column)


def _for_shapefile(column: Any) -> tuple[Any, str]:
    kind = column.type
    if pa.types.is_timestamp(kind):
        return _iso_text(column), ""
    if pa.types.is_binary(kind):
        return _for_shapefile(_as_text(column))[0], "as text"
    if pa.types.is_string(kind) and (pc.max(pc.binary_length(column)).as_py() or 0) > _DBF_TEXT:
        cut = pc.binary_slice(column.cast(pa.binary()), 0, _DBF_TEXT).to_pandas()
        text = cut.str.decode("utf-8", errors="ignore")
        return pa.array(text, pa.string(), from_pandas=True), f"cut to {_DBF_TEXT} bytes"
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        sizes = np.abs(column.to_numpy(zero_copy_only=False).astype(float))
        if (sizes >= _DBF_WHOLE).any():
            return column.cast(pa.string()), "as text"
        if ((sizes > 0) & (sizes < 1e-6)).any():
            return column, "to 15 decimal places only"
    return column, ""


def _for_csv(column: Any) -> tuple[Any, str]:
    if pa.types.is_timestamp(column.type):
        return _iso_text(column), ""
    if pa.types.is_binary(column.type):
        return _as_text(column), "as text"
    return guarded(column) if pa.types.is_string(column.type) else column, ""


def _iso_text(column: Any) -> Any:
    """Times in ISO 8601, with no more decimals than some of them need."""
    for unit in "s", "ms", "us", "ns":
        with suppress(pa.ArrowInvalid):
            text = column.cast(pa.timestamp(unit)).cast(pa.string())
            break
    text = pc.replace_substring(text, " ", "T")
    return pc.binary_join_element_wise(text, "Z", "") if column.type.tz else text


_STEPS = {".shp": _for_shapefile, ".csv": _for_csv, ".geojson": _for_geojson, ".json": _for_geojson}
