"""A column of text, numbers or datetimes as datetimes."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geotraj.core.errors import GeotrajError
from geotraj.io import names

MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "-", "--", "?", "\\n", "<na>", "#n/a")
"""What people and programs write, in lower case, for a number or a time that is not there."""

CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m|z|utc|[+-]\d\d:?\d\d)?$", re.I)
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$")
YEAR_LAST = r"^(?P<first>\d{1,2})[./-](?P<second>\d{1,2})[./-](?P<year>\d{4}|\d\d)(?P<rest>\D.*|)$"
_DATED = re.compile(
    r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}|\d{8}[T _]\d|"
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ .,/-]+\d",
    re.I,
)
_NO_SUCH_MONTH = r"\d{4}[./-](?:1[3-9]|[2-9]\d)"
_OFFSET = r"(:\d\d|T\d{4,6})(\.\d+)?\s*([AaPp][Mm])?\s*(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$"
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH_UNITS = (("s", 1e11), ("ms", 1e14), ("us", 1e17), ("ns", 2.0**63))
_LEAST_EPOCH = 1e8  # 1973. Smaller numbers count from some other start.
_SPREADSHEET_DAYS = (15_000, 60_000)  # 1941 to 2064


class DayOrMonthError(GeotrajError):
    """Dates that read as well with the day first as with the month first."""


def to_times(column: pd.Series, *, dayfirst: bool | None = None) -> pd.Series:
    """The column as datetimes, on the same index; blank cells are NaT.

    Times with UTC offsets come back in UTC. Numbers are seconds (or milli-, micro- or nanoseconds)
    from 1970, unless they spell a date (20240131) or are a spreadsheet's days.

    >>> to_times(pd.Series(["07/09/2021 10:00", "20/09/2021 10:00"])).dt.month.tolist()
    [9, 9]
    """
    if isinstance(column.dtype, pd.CategoricalDtype | pd.ArrowDtype):
        column = pd.Series(column.to_numpy(), column.index, name=column.name).infer_objects()
    if column.dtype.kind == "M":
        return column
    if column.dtype.kind == "m":
        return column + pd.Timestamp(0)
    if column.dtype.kind in "iuf":
        return _from_numbers(column)
    text = as_text(column)
    with suppress(pa.ArrowInvalid):
        numbers = text.cast(pa.float64())
        with suppress(pa.ArrowInvalid):
            numbers = text.cast(pa.int64())
        return _from_numbers(_beside(column, numbers))
    return _beside(column, _from_text(text, column.name, dayfirst))


def looks_dated(column: pd.Series) -> bool:
    """Whether a column holds datetimes, or text that begins with a date."""
    value = first_value(column)
    return column.dtype.kind == "M" or (value is not None and bool(_DATED.search(str(value)[:40])))


def counts_from_a_date(column: pd.Series) -> bool:
    """Whether numbers stand for dates, rather than for the seconds since some unknown start."""
    least = column[column != 0].abs().min()
    return pd.notna(least) and (
        least >= _LEAST_EPOCH or _spelt_out(column) is not None or _in_days(column)
    )


def first_value(column: pd.Series) -> Any:
    """The first cell that is not blank, or None."""
    for part in column.iloc[:100], column:
        present = (value for value in part.dropna() if str(value).strip().lower() not in MISSING)
        if (value := next(present, None)) is not None:
            return value
    return None


def day_comes_first(column: pd.Series) -> bool | None:
    """What dates such as 20/09/2021 show of their order; None if they show nothing."""
    if column.dtype.kind != "O" or not re.match(YEAR_LAST, str(first_value(column)).strip()):
        return None
    return _order_shown(_date_parts(pc.unique(as_text(column)))[0], column.name)


def join_times(parts: pd.DataFrame, *, dayfirst: bool | None = None) -> pd.Series:
    """Datetimes from one column, from a date and a time of day, or from year, month, day, ..."""
    if parts.shape[1] == 1:
        return to_times(parts.iloc[:, 0], dayfirst=dayfirst)
    if parts.shape[1] not in (2, 4):
        return _from_calendar(parts)
    days = as_text(join_times(parts.iloc[:, :-1], dayfirst=dayfirst).dt.date)
    text = pc.binary_join_element_wise(days, _as_clock(parts.iloc[:, -1]), " ")
    return _beside(parts.iloc[:, 0], _from_text(text, " + ".join(map(str, parts)), dayfirst))


def _from_calendar(parts: pd.DataFrame) -> pd.Series:
    units = ["year", "month", "day", "hour", "minute", "second"][: parts.shape[1]]
    try:
        numbers = parts.set_axis(units, axis=1).reset_index(drop=True).astype(float)
        return pd.to_datetime(numbers).set_axis(parts.index)
    except (ValueError, TypeError) as error:
        raise GeotrajError(
            f"The columns {', '.join(map(repr, parts))} are not a year, a month, a day and so on; "
            "name the time with time=."
        ) from error


def _as_clock(column: pd.Series) -> Any:
    """Times of day as text, also from 6, 600, 60000, 21600 or 0.25 for 06:00."""
    if column.dtype.kind == "m":
        return as_text((column + pd.Timestamp(0)).dt.time)
    text = as_text(column)
    try:
        numbers = _beside(column, text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return text
    width = pc.max(pc.utf8_length(pc.replace_substring_regex(text, r"\..*", ""))).as_py() or 1
    spelt = numbers * 100 if width <= 4 else numbers
    hours, minutes, seconds = spelt // 10_000, spelt // 100 % 100, spelt % 100
    if width <= 2:
        numbers *= 86_400 if numbers.max() < 1 else 3600 if numbers.max() < 24 else 1
    elif hours.max() < 24 and minutes.max() < 60 and seconds.max() < 60:
        numbers = 3600 * hours + 60 * minutes + seconds
    if numbers.max() >= 86_400:
        return text
    return _as_clock(pd.to_timedelta(numbers, "s").dt.round("ms"))


def as_text(column: pd.Series) -> Any:
    """The column as trimmed Arrow text, with null for a mark of a missing value."""
    text = pc.utf8_trim_whitespace(pa.chunked_array(pa.array(column.astype("string"))))
    if (pc.min(pc.binary_length(text)).as_py() or 0) <= max(map(len, MISSING)):
        text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING)), None, text)
    return text.cast(pa.string())


def _beside(column: pd.Series, values: Any) -> pd.Series:
    return values.to_pandas().set_axis(column.index).rename(column.name)


def from_iso(text: Any) -> Any:
    """Arrow timestamps from Arrow text, or None unless all of it is ISO 8601 of one kind."""
    for unit, zone in ("us", None), ("us", "UTC"), ("ns", None), ("ns", "UTC"):
        with suppress(pa.ArrowInvalid):
            text[:100].cast(pa.timestamp(unit, zone))  # A cast goes on to the end after a failure.
            return text.cast(pa.timestamp(unit, zone))
    return None


def _from_text(text: Any, name: Any, dayfirst: bool | None) -> Any:
    if (times := from_iso(text)) is not None:
        return times
    coded = pc.dictionary_encode(text).combine_chunks()
    written = coded.dictionary
    if CLOCK.match(written[0].as_py()):
        raise GeotrajError(
            f"The column {name!r} holds times of day with no date, such as {written[0].as_py()!r}; "
            "add the date, or name another column with time=."
        )
    spelt = _year_first(written, name, dayfirst)
    spelt = pc.replace_substring_regex(spelt, r"(:\d\d),(\d)", r"\1.\2")
    spelt = pc.replace_substring_regex(spelt, r"\s*(UTC|GMT)\s*([+-])", r"\2")
    if (times := from_iso(spelt)) is None:
        times = _from_any_spelling(spelt, written, name)
    return times.take(coded.indices)


def _from_any_spelling(spelt: Any, written: Any, name: Any) -> Any:
    zoned = pc.match_substring_regex(spelt, _OFFSET).to_numpy(zero_copy_only=False)
    text = spelt.to_pandas()
    dated = text.str.contains(_DATED.pattern, case=False) & ~text.str.match(_NO_SUCH_MONTH)
    times = pd.Series(pd.NaT, text.index, "datetime64[us, UTC]")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas says when it cannot find one format for all.
        for spelling in "ISO8601", None, "mixed":  # The quickest first.
            rest = text[dated & times.isna()]
            found = pd.to_datetime(rest, format=spelling, utc=True, errors="coerce")
            times = times.fillna(found.dt.as_unit("us"))
    if (bad := times.isna() | (times.dt.year < 1000)).any():
        raise GeotrajError(
            f"The column {name!r} holds {written[int(bad.argmax())].as_py()!r}, which cannot be "
            "read as a date and time; write it like 2024-01-31 14:30:00, or name another column "
            "with time=."
        )
    if zoned.any() and not zoned.all():
        raise GeotrajError(
            f"The column {name!r} mixes times that have a UTC offset "
            f"({written[int(zoned.argmax())].as_py()!r}) with times that have none "
            f"({written[int(zoned.argmin())].as_py()!r}); give every one its offset."
        )
    return pa.array(times if zoned.any() else times.dt.tz_localize(None))


def _date_parts(text: Any) -> tuple[Any, Any]:
    parts = pc.extract_regex(text, YEAR_LAST)
    return parts.drop_null(), parts


def _order_shown(parts: Any, name: Any) -> bool | None:
    first, second = (
        (pc.max(pc.struct_field(parts, field).cast(pa.int8())).as_py() or 0) > 12
        for field in ("first", "second")
    )
    if first and second:
        raise GeotrajError(
            f"The column {name!r} has dates with the day first and dates with the month first; "
            "write them all one way, best as 2024-01-31."
        )
    return first if first or second else None


def _year_first(text: Any, name: Any, dayfirst: bool | None) -> Any:
    """The text with dates such as 20/09/2021 turned round to 2021-09-20."""
    found, parts = _date_parts(text)
    if not len(found):
        return text
    day, month, year, rest = parts.flatten()
    day, month = pc.utf8_lpad(day, 2, "0"), pc.utf8_lpad(month, 2, "0")
    if dayfirst is None:
        dayfirst = _order_shown(found, name)
    example = text.filter(parts.is_valid())[0].as_py()
    n_years, n_firsts = (pc.count_distinct(part).as_py() for part in (year, day))
    if pc.max(pc.utf8_length(year)).as_py() == 2 and n_years > n_firsts:
        raise GeotrajError(
            f"Is the year first or last in {example!r} (column {name!r})? Write it in four digits."
        )
    dotted = re.match(r"\d+\.", example)  # No country puts the month first with dots.
    if dayfirst is None and not dotted and (unlike := pc.not_equal(day, month)).true_count:
        raise DayOrMonthError(
            f"Is the day or the month first in {text.filter(unlike)[0].as_py()!r} (column "
            f"{name!r})? Read the file with dayfirst=True or dayfirst=False."
        )
    if dayfirst is False:
        day, month = month, day
    year = pc.replace_substring_regex(year, r"^([0-6]\d)$", r"20\1")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"19\1")
    date = pc.binary_join_element_wise(year, month, day, "-")
    return pc.coalesce(pc.binary_join_element_wise(date, rest, ""), text)


def _from_numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "f" or column.hasnans:
        column = column.astype(float)
        column = column.where(np.isfinite(column))
    if (times := _spelt_out(column)) is not None:
        return times
    if _in_days(column):
        milliseconds = ((column - 25_569) * 86_400_000).round()  # 25,569 is the first day of 1970.
        return pd.to_datetime(milliseconds, unit="ms")
    sizes = column.abs()
    unit = next((unit for unit, limit in _EPOCH_UNITS if not sizes.max() >= limit), None)
    if unit is None or (unit != "s" and sizes.between(5e8, 4e9).any()):
        raise GeotrajError(
            f"The numbers in the column {column.name!r} ({column.min():.0f} to {column.max():.0f}) "
            "are not times in one unit; write them all as seconds since 1970."
        )
    if column.dtype.kind == "f" and unit in ("s", "ms"):
        column, unit = (column * (1e6 if unit == "s" else 1e3)).round(), "us"
    stamps = column.fillna(0).to_numpy(np.int64).view(f"datetime64[{unit}]")
    return pd.Series(stamps, column.index, name=column.name).where(column.notna())


def _spelt_out(column: pd.Series) -> pd.Series | None:
    """The times of numbers such as 20240131 or 202401311430, if all of them are such."""
    if pd.isna(least := column.min()) or not np.isfinite(most := column.max()):
        return None
    digits = len(str(int(least)))
    scale = 10 ** (digits - 4)
    if digits not in _COMPACT or not 1800 * scale <= least <= most < 2100 * scale:
        return None
    if (column % 1 > 0).any():
        return None
    try:
        return pd.to_datetime(column.astype("Int64").astype("string"), format=_COMPACT[digits])
    except ValueError:
        return None


def _in_days(column: pd.Series) -> bool:
    """Whether numbers are a spreadsheet's days since 1900, and not seconds."""
    least, most = _SPREADSHEET_DAYS
    if not column.count() or not least <= column.min() <= column.max() <= most:
        return False
    if {"date", "datetime"} & set(names.words(column.name)):
        return True
    values = np.unique(column.dropna().to_numpy(float))
    finer_than_milliseconds = np.abs(values * 1000 - np.round(values * 1000)).max() > 1e-3
    whole_seconds = np.abs(values * 86_400 - np.round(values * 86_400)).max() < 0.01
    crowded = len(values) > 1 and np.median(np.diff(values)) < 0.01
    return bool(finer_than_milliseconds and (whole_seconds or crowded))
