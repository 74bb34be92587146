"""Columns of text as the numbers, flags and times that they spell, and Arrow columns as frames."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geotraj.core.kernels import in_threads
from geotraj.io import names

MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "-", "--", "?", "\\n", "<na>", "#n/a")
"""What people and programs write, in lower case, for a number or a time that is not there."""
NO_NUMBER = (*MISSING, "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!", "#na")
FORMULA = r"'*( *[=+\-@]|[\t\r])"
"""How a cell begins that a spreadsheet would run, with any quotes that already guard it."""
THOUSANDS = r"^-?([1-9]\d{0,2}(,\d{3})+|\d{1,3})$"
_NUMBER = r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,:/ TZ+eE-]*[NSEW]?\s*$"
_VALUE = re.compile(rf"\s*({_NUMBER}|SRID=|(MULTI)?(POINT|LINESTRING)\b.*\()")
_GLANCE = 50
_MANY = 2_000_000
"""Rows. With fewer, giving memory back and taking it again costs more than it saves."""


def from_text(text: dict[str, Any], n_rows: int, decimal_comma: bool = False) -> pd.DataFrame:
    """The frame of columns of Arrow text, each in the type that it spells. They leave the dict."""
    are_ids = {name: names.is_id(name, text) for name in text}
    return to_pandas(text, n_rows, lambda name, cells: _typed(cells, are_ids[name], decimal_comma))


def plain_type(text: Any, is_id: bool) -> Any:
    """The type of a column that begins with this text, if that is words or plainly spelt values."""
    filled = _blanked(text, NO_NUMBER).drop_null()
    if len(filled) and (values := _as_written(filled, is_id)) is not None:
        return values.type
    return pa.large_string() if _are_words(text) else pa.string()


def as_type(text: Any, kind: Any) -> Any:
    """Text in such a type. If a cell does not fit, or would be lost, ArrowInvalid is raised."""
    if kind == pa.large_string():
        return unguarded(_trimmed(text)).cast(kind)
    if kind == pa.int64() and _has_leading_zeros(text):
        raise pa.ArrowInvalid
    return _blanked(text, NO_NUMBER).cast(kind) if (values := cast(text, kind)) is None else values


def _typed(text: Any, is_id: bool, decimal_comma: bool) -> Any:
    """A column of Arrow text in the type that it spells, if no cell is lost by that.

    A parser's own inference would make 7 of 007. `decimal_comma` settles 1,234 as a fraction;
    otherwise such a column stays text.
    """
    if text.type != pa.string():
        return text
    if text.null_count == len(text):
        return text.cast(pa.float64())
    if (values := _as_written(text, is_id)) is not None:
        return values
    if decimal_comma and not is_id and all_match(text[:_GLANCE], r"^-?\d*,?\d+$", ","):
        has_points = pc.any(pc.match_substring(text, ".")).as_py()  # They would part thousands.
        if not has_points and (values := cast(pc.replace_substring(text, ",", "."), pa.float64())):
            return values
    if not _are_words(text := _trimmed(text)):
        values = _respelt(_blanked(text, NO_NUMBER), is_id, decimal_comma)
    return unguarded(text) if values is None or values.null_count == len(text) else values


def _trimmed(text: Any) -> Any:
    text = pc.utf8_trim_whitespace(text)
    return _blanked(text, [""]) if pc.min(pc.binary_length(text)).as_py() == 0 else text


def _are_words(text: Any) -> bool:
    """Whether one of the first cells already shows that a column is text."""
    cells = _blanked(_trimmed(text[:_GLANCE]), NO_NUMBER).drop_null()[:1].to_pylist()
    return any(not is_value(cell) and cell.lower() not in ("true", "false") for cell in cells)


def to_pandas(columns: dict[str, Any], n_rows: int, convert: Any = None) -> pd.DataFrame:
    """The frame of Arrow columns, each taken out of the dict so that its memory serves the next."""

    def series(name: str) -> pd.Series:
        if n_rows > _MANY:
            pa.default_memory_pool().release_unused()
        column = convert(name, columns.pop(name)) if convert else columns.pop(name)
        if getattr(column.type, "extension_name", "").startswith("arrow."):
            column = column.cast(column.type.storage_type)
        if column.null_count and (pa.types.is_integer(kind := column.type) or kind == pa.bool_()):
            nullable = pd.array(np.empty(0, kind.to_pandas_dtype())).dtype
            return column.to_pandas(types_mapper={kind: nullable}.get)
        is_shared = pa.chunked_array(column).num_chunks == 1  # Then it would be read-only.
        return column.to_pandas().copy(deep=is_shared)

    made = dict(zip(labels := list(columns), in_threads(series, labels), strict=True))
    return pd.DataFrame(made, pd.RangeIndex(n_rows), copy=False)


def as_text(column: pd.Series, marks: Sequence[str] = MISSING) -> Any:
    """The column as trimmed Arrow text, with null for a mark of a missing value."""
    text = pc.utf8_trim_whitespace(pa.chunked_array(pa.array(column.astype("string"))))
    is_short = (pc.min(pc.binary_length(text)).as_py() or 0) <= max(map(len, marks))
    return (_blanked(text, marks) if is_short else text).cast(pa.string())


def first_value(column: pd.Series) -> Any:
    """The first cell that is not blank, or None."""
    cells = (cell for n in (1, 100, None) for cell in column.array[:n].dropna())
    return next((cell for cell in cells if str(cell).strip().lower() not in MISSING), None)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a shape, as no heading or unit is."""
    return bool(_VALUE.match(cell))


def cast(text: Any, *kinds: Any) -> Any:
    """Arrow text as the first of these types that all of it fits; None if there is none."""
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            text[:_GLANCE].cast(kind)  # A cast goes on to the end after a failure.
            return text.cast(kind)
    return None


def from_iso(text: Any) -> Any:
    """Arrow timestamps from Arrow text, or None unless all of it is ISO 8601 of one kind."""
    return cast(text, *(pa.timestamp(u, zone) for u in ("us", "ns") for zone in (None, "UTC")))


def unguarded(text: Any) -> Any:
    """Text without the quote that keeps a spreadsheet from running it."""
    is_guarded = pc.any(pc.starts_with(text, "'")).as_py()
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1") if is_guarded else text


def all_match(text: Any, pattern: str, some: str = "") -> bool:
    """Whether every cell matches the pattern, and at least one holds `some`."""
    every = all(
        pc.all(pc.match_substring_regex(t, pattern), min_count=0).as_py()
        for t in (text[:_GLANCE], text)
    )
    return bool(every and pc.any(pc.match_substring(text, some)).as_py())


def _as_written(text: Any, is_id: bool) -> Any:
    """Whole numbers, fractions or ISO times, if every cell is one just as it stands."""
    if (numbers := cast(text, pa.int64())) is not None:
        return text if _has_leading_zeros(text) else numbers
    if not is_id and (numbers := cast(text, pa.float64())) is not None:
        is_whole = all_match(text, r"^[+-]?\d+$")
        return text if is_whole and pc.max(pc.abs(numbers)).as_py() > 2**53 else numbers
    return None if is_id else from_iso(text)


def _has_leading_zeros(text: Any) -> bool:
    return (pc.max(pc.binary_length(text.filter(pc.starts_with(text, "0")))).as_py() or 0) > 1


def _respelt(text: Any, is_id: bool, decimal_comma: bool) -> Any:
    """As `_as_written`, allowing for flags, separators of thousands and decimal commas."""
    if is_id:
        text = pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1")
    elif all_match(text, "(?i)^(true|false)$"):
        return pc.equal(pc.utf8_lower(text), "true")
    elif (values := _as_written(text, is_id)) is not None:
        return values
    else:
        text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
        for group, point in (",", "."), (r"[. \x{a0}\x{202f}]", ","):
            if all_match(text, rf"^-?(\d{{1,3}}({group}\d{{3}})+|\d+)([{point}]\d+)?$", point):
                text = pc.replace_substring_regex(text, group, "")
                break
        if decimal_comma or not all_match(text, THOUSANDS, ","):
            text = pc.replace_substring(text, ",", ".")
    return None if (values := _as_written(text, is_id)) is text else values


def _blanked(text: Any, marks: Sequence[str]) -> Any:
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(marks)), None, text)
