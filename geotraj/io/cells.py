"""Columns of text as the numbers, flags and times that they spell, and Arrow tables as frames."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_threads
from geotraj.io.times import ISO, MISSING, as_text, cast, from_iso

FORMULA = r"'*( *[=+\-@]|[\t\r])"
"""How a cell begins that a spreadsheet would run, with any quotes that already guard it."""

_NO_NUMBER = (*MISSING, "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!", "#na")
_GLANCE = 200
_THOUSANDS = r"^-?([1-9]\d{0,2}(,\d{3})+|\d{1,3})$"
_ANGLE = (
    r"^(?P<before>[NSEW-]?)\s*(?P<degrees>\d+(?:\.\d+)?)(?:\s*[°º]\s*|[ :]*)"
    r"(?:(?P<minutes>\b\d\d?(?:\.\d+)?)\s*['\x{2032}’:]?\s*)?"
    r"(?:(?P<seconds>\b\d\d?(?:\.\d+)?)\s*(?:\"|''|\x{2033}|”)?\s*)?(?P<after>[NSEW]?)$"
)


def typed(text: Any, is_id: bool, decimal_comma: bool = False) -> Any:
    """A column of Arrow text in the type that it spells, if no cell is lost by that.

    A parser's own inference would make 7 of 007. `decimal_comma` settles 1,234 as a fraction;
    otherwise such a column stays text.
    """
    if text.null_count == len(text):
        return text.cast(pa.float64())
    if (values := _as_written(text, is_id)) is not None:
        return values
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.equal(text, ""), None, text) if _shortest(text) == 0 else text
    words = _blanked(text[:_GLANCE], _NO_NUMBER).drop_null()[:1].to_pylist()
    if not words or is_value(words[0]) or words[0].lower() in ("true", "false"):
        values = _respelt(text, is_id, decimal_comma)
    return unguarded(text) if values is None or values.null_count == len(text) else values


def joined(parts: list[Any]) -> Any:
    """The parts of a column, each typed alone, as one; None if their types do not agree."""
    kinds = {part.type for part in parts if part.null_count < len(part)} or {parts[0].type}
    with suppress(pa.ArrowInvalid, ValueError):
        (kind,) = {pa.float64()} if kinds == {pa.int64(), pa.float64()} else kinds
        alike = [p.cast(kind) if p.null_count < len(p) else pa.nulls(len(p), kind) for p in parts]
        return pa.chunked_array([c for part in alike for c in pa.chunked_array(part).chunks], kind)
    return None


def to_pandas(labels: list[str], column: Callable[[str], Any], n_rows: int) -> pd.DataFrame:
    """The frame of the Arrow columns that a function gives, a few of them in memory at a time."""
    series = in_threads(lambda name: _to_series(column(name)), labels)
    return pd.DataFrame(dict(zip(labels, series, strict=True)), pd.RangeIndex(n_rows), copy=False)


def _to_series(column: Any) -> pd.Series:
    """Whole numbers and flags stay so, also where some are missing."""
    if getattr(column.type, "extension_name", "").startswith("arrow."):
        column = column.cast(column.type.storage_type)
    if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        nullable = pd.array(np.empty(0, column.type.to_pandas_dtype())).dtype
        return column.to_pandas(types_mapper={column.type: nullable}.get)
    series = column.to_pandas()
    is_shared = isinstance(series.dtype, np.dtype) and not np.asarray(series.array).flags.writeable
    return series.copy() if is_shared else series


def coordinates(column: pd.Series, in_degrees: bool) -> Array:
    """A position column as floats, also from 55,7 or 94.8W or 53°26'40"N; NaN where it is blank."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    text = _plain_signs(_blanked(as_text(column), _NO_NUMBER))
    if not in_degrees and _may_be_thousands(text):
        raise GeotrajError(
            f"The commas in the column {column.name!r} could mark decimals or thousands; write "
            "its numbers like 1234.5."
        )
    text = pc.utf8_upper(pc.replace_substring(text, ",", "."))
    decimal = pc.match_substring_regex(text, r"^[+-]?(\d+\.?\d*|\.\d+)(E[+-]?\d+)?$")
    parts = pc.extract_regex(text, _ANGLE)
    before, *sizes, after = parts.flatten()
    degrees, minutes, seconds = (_floats(pc.binary_join_element_wise("0", s, "")) for s in sizes)
    angles = np.where(np.maximum(minutes, seconds) < 60, degrees + minutes / 60, np.nan)
    signs = pc.binary_join_element_wise(before, after, "")
    negative = pc.match_substring_regex(signs, "[SW-]").fill_null(False)
    values = (angles + seconds / 3600) * np.where(negative, -1, 1)
    values = np.where(decimal.fill_null(False), _floats(pc.if_else(decimal, text, None)), values)
    if (unread := np.isnan(values) & np.asarray(text.is_valid())).any():
        raise GeotrajError(
            f"The column {column.name!r} holds {column.iloc[unread.argmax()]!r} in data row "
            f"{unread.argmax() + 1}, which is not a coordinate; write it like -12.345, or empty it."
        )
    return values


def unguarded(text: Any) -> Any:
    """Text without the quote that keeps a spreadsheet from running it."""
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")


def _as_written(text: Any, is_id: bool) -> Any:
    """Whole numbers, fractions or ISO times, if every cell is one just as it stands."""
    if (numbers := cast(text, pa.int64())) is not None:
        zeros = pc.starts_with(text, "0")
        padded = pc.any(zeros).as_py() and pc.max(pc.binary_length(text.filter(zeros))).as_py() > 1
        return text if padded else numbers
    if is_id:
        return None
    if (numbers := cast(text, pa.float64())) is not None:
        return text if _rounds_labels(text, numbers) else numbers
    first = text[:_GLANCE].drop_null() or text.drop_null()
    return from_iso(text) if len(first) and ISO.match(first[0].as_py()) else None


def _rounds_labels(text: Any, numbers: Any) -> bool:
    """Whether the floats stand for whole numbers with more digits than a float holds."""
    least, most = pc.min_max(numbers).as_py().values()
    return max(-(least or 0), most or 0) > 2.0**53 and _all_match(text, r"^[+-]?\d+$")


def _respelt(text: Any, is_id: bool, decimal_comma: bool) -> Any:
    """As `_as_written`, allowing for marks of missing values, flags and decimal commas."""
    text = _blanked(text, _NO_NUMBER)
    if is_id:
        whole = _as_written(pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1"), is_id)
        return whole if whole is not None and pa.types.is_integer(whole.type) else None
    if _all_match(text, "(?i)^(true|false)$"):
        return pc.equal(pc.utf8_lower(text), "true")
    if (values := _as_written(text, is_id)) is not None:
        return values
    text = _plain_signs(text)
    for group, point in (",", r"\."), (r"[. \x{a0}\x{202f}]", ","):
        grouped = _all_match(text, rf"^-?(\d{{1,3}}({group}\d{{3}})+|\d+)({point}\d+)?$")
        if grouped and pc.any(pc.match_substring_regex(text, point)).as_py():
            text = pc.replace_substring_regex(text, group, "")
            break
    if decimal_comma or not _may_be_thousands(text):
        text = pc.replace_substring(text, ",", ".")
    values = _as_written(text, is_id)
    return None if values is text else values


def _may_be_thousands(text: Any) -> bool:
    return _all_match(text, _THOUSANDS) and pc.any(pc.match_substring(text, ",")).as_py()


def _all_match(text: Any, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def _blanked(text: Any, marks: tuple[str, ...]) -> Any:
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(marks)), None, text)


def _plain_signs(text: Any) -> Any:
    return pc.replace_substring(text, "\N{MINUS SIGN}", "-")


def _shortest(text: Any) -> int:
    return pc.min(pc.binary_length(text)).as_py()


def _floats(text: Any) -> Array:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a shape, as no heading or unit is."""
    number = r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,:/ TZ+eE-]*[NSEW]?$"
    return bool(re.match(rf"{number}|(SRID=|(MULTI)?(POINT|LINESTRING)\b.*\()", cell.strip()))
