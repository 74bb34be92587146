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
from pyarrow import types

from geotraj.core.result_columns import NAME_LIMIT
from geotraj.io import formats
from geotraj.io.cells import FORMULA, cast
from geotraj.io.names import is_id, unique

log = logging.getLogger(__name__)
_DBF_TEXT = 254
_DBF_WHOLE = 10**17


def fit_table(table: pd.DataFrame, suffix: str, file_name: str) -> Any:
    """The Arrow table to write to a file of this suffix."""
    old = [str(name) for name in table.columns]
    new = unique(old, any_case=suffix not in (".csv", *formats.PARQUET))
    if suffix == ".shp":  # Ids choose their short names first, so that they are recognised again.
        order = np.argsort([not is_id(name) for name in old], kind="stable")
        short = unique([old[place].strip().replace(":", "_") for place in order], NAME_LIMIT)
        new = [short[place] for place in np.argsort(order)]
    losses, columns = defaultdict(list), []
    for was, now, (_, series) in zip(old, new, table.items(), strict=True):
        losses["under another name" * (was != now)].append(f"{was} as {now}")
        column, loss = _to_arrow(series)
        losses[loss].append(was)
        for step in [] if suffix in formats.PARQUET else [_plain_type, _for_format]:
            column, loss = step(column, suffix)
            losses[loss].append(was)
        columns.append(column)
    for loss in filter(None, losses):
        log.warning("%s holds these columns %s: %s.", file_name, loss, ", ".join(losses[loss]))
    return pa.table(columns, new)


def guarded(text: Any) -> Any:
    """Text with a quote before whatever a spreadsheet would run as a formula."""
    return pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")


def _to_arrow(column: pd.Series) -> tuple[Any, str]:
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        values = pa.array(column, from_pandas=True)
        if not isinstance(getattr(values.type, "value_type", values.type), pa.BaseExtensionType):
            return values, ""
    return _as_text(column.astype(object).where(column.notna(), None))


def _as_text(cells: Any) -> tuple[Any, str]:
    def text(value: Any) -> str | None:
        if isinstance(value, shapely.Geometry):
            return shapely.to_wkt(value, rounding_precision=-1)
        if isinstance(value, list | dict):
            return json.dumps(value, default=str, ensure_ascii=False)
        return value.hex() if isinstance(value, bytes) else value if value is None else str(value)

    return pa.array(map(text, cells), pa.string()), "as text"


def _plain_type(column: Any, suffix: str) -> tuple[Any, str]:
    """The column as flags, whole numbers, floats, text, dates or times in UTC."""
    if types.is_dictionary(kind := column.type):
        return _plain_type(column.cast(kind.value_type), suffix)
    if kind in (pa.null(), pa.large_string(), pa.string_view(), pa.float16()):
        return column.cast(pa.float32() if kind == pa.float16() else pa.string()), ""
    if types.is_duration(kind):
        return pa.array(column.to_pandas().dt.total_seconds()), "as seconds"
    if types.is_timestamp(kind) and kind.tz not in (None, "UTC"):
        return column.cast(pa.timestamp(kind.unit, "UTC")), "in UTC, without their time zone"
    if types.is_unsigned_integer(kind) and (signed := cast(column, pa.int64())) is not None:
        return signed, ""
    odd = types.is_unsigned_integer, types.is_nested, types.is_decimal, types.is_time
    is_odd = any(test(kind) for test in odd)
    if is_odd or (types.is_binary(kind) and suffix not in (".gpkg", ".fgb")):
        return _as_text(column.to_pylist())
    return column, ""


def _for_format(column: Any, suffix: str) -> tuple[Any, str]:
    if types.is_timestamp(kind := column.type):
        naive = column.cast(pa.timestamp(kind.unit))  # A zone would need a database on Windows.
        if suffix in (".shp", ".csv"):  # ISO 8601, with no more decimals than some of them need.
            text = cast(naive, *map(pa.timestamp, ("s", "ms", "us", "ns"))).cast(pa.string())
            text = pc.replace_substring(text, " ", "T")
            return pc.binary_join_element_wise(text, "Z" if kind.tz else "", ""), ""
        coarse = naive if kind.unit == "s" else pc.floor_temporal(naive, unit="millisecond")
        loss = "" if coarse.equals(naive) else "to the millisecond only"
        return coarse.cast(pa.timestamp("ms", kind.tz)), loss
    if suffix == ".csv" and kind == pa.string():
        return guarded(column), ""
    if suffix in formats.JSON and types.is_floating(kind) and pc.any(pc.is_inf(column)).as_py():
        return pc.if_else(pc.is_inf(column), None, column), "with null for infinity"
    if suffix == ".shp" and kind == pa.string():
        cut = pc.binary_slice(whole := column.cast(pa.binary()), 0, _DBF_TEXT)
        if not cut.equals(whole):
            text = cut.to_pandas().str.decode("utf-8", errors="ignore")
            return pa.array(text, pa.string(), from_pandas=True), f"cut to {_DBF_TEXT} bytes"
    if suffix == ".shp" and (types.is_integer(kind) or types.is_floating(kind)):
        sizes = np.abs(column.to_numpy(zero_copy_only=False).astype(float))
        if (sizes >= _DBF_WHOLE).any():
            return column.cast(pa.string()), "as text"
        return column, "to 15 decimal places only" * bool(((sizes > 0) & (sizes < 1e-6)).any())
    return column, ""
