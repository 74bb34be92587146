"""Columns of text, numbers or datetimes as datetimes."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from geotraj.core.errors import GeotrajError
from geotraj.io import names

MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "-", "--", "?", "\\n", "<na>", "#n/a")
"""What people and programs write, in lower case, for a number or a time that is not there."""

TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m|z|utc|[+-]\d\d:?\d\d)?$", re.I)
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$")
YEAR_LAST = r"^(?P<first>\d{1,2})[./-](?P<second>\d{1,2})[./-](?P<year>\d{4}|\d\d)(?P<rest>\D.*|)$"
LEAST_EPOCH = 1e8  # 1973. Smaller numbers count from some other start.
_DATED = re.compile(
    r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}|\d{8}[T _]\d|\d{4}-\d{3}(T|\s|$)|"
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ .,/-]+\d",
    re.I,
)
_RESPELLINGS = (
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"\s*(UTC|GMT)\s*([+-])", r"\2"),
    (r"\s*([+-]\d\d:?\d\d) \(?[A-Z+-].*", r"\1"),  # Go and JavaScript name the zone as well.
    (r"\s*(UTC|GMT)$", "Z"),
)
_NO_SUCH_MONTH = r"\d{4}[./-](?:1[3-9]|[2-9]\d)\D"
_OFFSET = r"(:\d\d|T\d{4,6})(\.\d+)?\s*([AaPp][Mm])?\s*(Z|[+-]\d\d(:?\d\d)?)$"
_COMPACT = {7: "%Y%j", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH_UNITS = (("s", 1e11), ("ms", 1e14), ("us", 1e17), ("ns", 2.0**63))
_SPREADSHEET_DAYS = (15_000, 60_000)  # 1941 to 2064
_SECONDS_IN = {"days": 86_400, "hours": 3600, "s": 1}


class DayOrMonthError(GeotrajError):
    """Dates that read as well with the day first as with the month first."""


@dataclass(frozen=True)
class Clock:
    """How some columns make a time. It is settled once, and reads any part of a table alike.

    The columns are a datetime; or a date, as one column or as year, month and day or year and day
    of the year, and then a time of day or hour, minute and second. `unit` says what numbers in the
    first column count, and `day_unit` what numbers for a time of day do.
    """

    columns: list[Any]
    unit: str | None
    day_unit: str | None
    dayfirst: bool | None

    @classmethod
    def of(cls, parts: pd.DataFrame, dayfirst: bool | None = None) -> "Clock":
        """The clock for these columns, of a whole table or of a sample."""
        n_date, first = _n_date_parts(list(parts.columns)), parts.iloc[:, 0]
        numbers = _numbers(first) if n_date == 1 else None
        of_day = _numbers(parts.iloc[:, -1]) if parts.shape[1] == n_date + 1 else None
        return cls(
            list(parts.columns),
            None if numbers is None else _unit(numbers),
            None if of_day is None else _day_unit(of_day, parts.iloc[:, -1]),
            _day_comes_first(first) if dayfirst is None else dayfirst,
        )

    def times(self, table: pd.DataFrame) -> pd.Series:
        """The datetimes, on the table's index: NaT for a blank, and in UTC if offsets are given."""
        n_date = _n_date_parts(self.columns)
        parts = [table[name] for name in self.columns]
        times = self._datetimes(parts[0]) if n_date == 1 else _from_calendar(parts[:n_date])
        if len(rest := parts[n_date:]) == 1 and self.day_unit is None:
            text = pc.binary_join_element_wise(as_text(times.dt.date), _as_clock(rest[0]), " ")
            return _beside(times, _from_text(text, " + ".join(map(str, self.columns)), None))
        if len(rest) == 1:
            return times.dt.normalize() + _since_midnight(rest[0], str(self.day_unit))
        for part, unit in zip(rest, ("h", "min", "s"), strict=False):
            times = times + pd.to_timedelta(_needed_numbers(part).astype(float), unit)
        return times

    def of_date(self) -> "Clock | None":
        """The clock of the first column alone, if that holds a whole date."""
        is_whole = _n_date_parts(self.columns) == 1
        return replace(self, columns=self.columns[:1], day_unit=None) if is_whole else None

    def _datetimes(self, column: pd.Series) -> pd.Series:
        if isinstance(column.dtype, pd.CategoricalDtype | pd.ArrowDtype):
            column = pd.Series(column.to_numpy(), column.index, name=column.name).infer_objects()
        if column.dtype.kind in "Mm":
            return column if column.dtype.kind == "M" else column + pd.Timestamp(0)
        if self.unit:
            return _from_numbers(_needed_numbers(column), self.unit)
        return _beside(column, _from_text(as_text(column), column.name, self.dayfirst))


def to_times(column: pd.Series, *, dayfirst: bool | None = None) -> pd.Series:
    """One column as datetimes.

    >>> to_times(pd.Series(["07/09/2021 10:00", "20/09/2021 10:00"])).dt.month.tolist()
    [9, 9]
    """
    table = column.to_frame()
    return Clock.of(table, dayfirst).times(table)


def looks_dated(column: pd.Series) -> bool:
    """Whether a column holds datetimes, or text that begins with a date."""
    value = first_value(column)
    return column.dtype.kind == "M" or (value is not None and bool(_DATED.search(str(value)[:40])))


def first_value(column: pd.Series) -> Any:
    """The first cell that is not blank, or None."""
    for part in column.iloc[:100], column:
        present = (value for value in part.dropna() if str(value).strip().lower() not in MISSING)
        if (value := next(present, None)) is not None:
            return value
    return None


def as_text(column: pd.Series) -> Any:
    """The column as trimmed Arrow text, with null for a mark of a missing value."""
    text = pc.utf8_trim_whitespace(pa.chunked_array(pa.array(column.astype("string"))))
    if (pc.min(pc.binary_length(text)).as_py() or 0) <= max(map(len, MISSING)):
        text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING)), None, text)
    return text.cast(pa.string())


def cast(text: Any, *kinds: Any) -> Any:
    """Arrow text as the first of these types that all of it fits; None if there is none."""
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            text[:100].cast(kind)  # A cast goes on to the end after a failure.
            return text.cast(kind)
    return None


def from_iso(text: Any) -> Any:
    """Arrow timestamps from Arrow text, or None unless all of it is ISO 8601 of one kind."""
    return cast(text, *(pa.timestamp(u, zone) for u in ("us", "ns") for zone in (None, "UTC")))


def _n_date_parts(columns: list[Any]) -> int:
    if names.ranked(columns[1:2], names.DAY_OF_YEAR):
        return 2
    return 3 if len(columns) >= 3 and not names.ranked(columns[1:2], names.CALENDAR[3:4]) else 1


def _beside(column: pd.Series, values: Any) -> pd.Series:
    return values.to_pandas().set_axis(column.index).rename(column.name)


def _numbers(column: pd.Series) -> pd.Series | None:
    """The column as plain numbers, also from text; None if it holds anything else."""
    if column.dtype.kind in "iuf":
        is_whole = column.dtype.kind != "f" and not column.hasnans
        return column if is_whole else column.astype(float).replace([np.inf, -np.inf], np.nan)
    if column.dtype.kind in "Mm" or looks_dated(column):
        return None
    numbers = cast(as_text(column), pa.int64(), pa.float64())
    return None if numbers is None else _beside(column, numbers)


def _needed_numbers(column: pd.Series) -> pd.Series:
    if (numbers := _numbers(column)) is None:
        raise GeotrajError(
            f"The column {column.name!r} is taken for a part of the time, but not all of it is "
            "numbers; mend it, or name the time with time=."
        )
    return numbers


def _from_calendar(parts: list[pd.Series]) -> pd.Series:
    year, *month, day = (_needed_numbers(part).astype(float).to_numpy() for part in parts)
    date = {"year": year, "month": month[0] if month else 1, "day": day if month else 1}
    try:
        days = pd.to_datetime(pd.DataFrame(date)).set_axis(parts[0].index)
    except ValueError as error:
        raise GeotrajError(
            f"The columns {', '.join(repr(part.name) for part in parts)} are not a year, a month "
            "and a day; name the time with time=."
        ) from error
    return days if month else days + pd.to_timedelta(day - 1, "D")


def _as_clock(column: pd.Series) -> Any:
    return as_text((column + pd.Timestamp(0)).dt.time if column.dtype.kind == "m" else column)


def _day_unit(numbers: pd.Series, column: pd.Series) -> str | None:
    """Whether 06:00 is written as 0.25, 6, 600, 60000 or 21600."""
    most = numbers.max()
    width = pc.max(pc.utf8_length(pc.replace_substring_regex(as_text(column), r"\..*", "")))
    if (width := width.as_py() or 1) <= 2:
        return "days" if most < 1 else "hours" if most < 24 else "s"
    spelt = numbers * 100 if width <= 4 else numbers
    if spelt.max() < 240_000 and (spelt // 100 % 100).max() < 60 and (spelt % 100).max() < 60:
        return "hhmm" if width <= 4 else "hhmmss"
    return "s" if most < 86_400 else None


def _since_midnight(column: pd.Series, unit: str) -> pd.Series:
    numbers = _needed_numbers(column).astype(float) * (100 if unit == "hhmm" else 1)
    if unit not in _SECONDS_IN:
        numbers = 3600 * (numbers // 10_000) + 60 * (numbers // 100 % 100) + numbers % 100
    return pd.to_timedelta((numbers * _SECONDS_IN.get(unit, 1) * 1000).round(), "ms")


def _from_text(text: Any, name: Any, dayfirst: bool | None) -> Any:
    if (times := from_iso(text)) is not None:
        return times
    coded = pc.dictionary_encode(text).combine_chunks()
    written = coded.dictionary
    if TIME_OF_DAY.match(written[0].as_py()):
        raise GeotrajError(
            f"The column {name!r} holds times of day with no date, such as {written[0].as_py()!r}; "
            "add the date, or name another column with time=."
        )
    spelt = _year_first(written, name, dayfirst)
    for pattern, replacement in _RESPELLINGS:
        if (times := from_iso(spelt)) is not None:
            return times.take(coded.indices)
        spelt = pc.replace_substring_regex(spelt, pattern, replacement)
    if (times := from_iso(spelt)) is None:
        times = _through_pandas(spelt, written, name)
    return times.take(coded.indices)


def _through_pandas(spelt: Any, written: Any, name: Any) -> Any:
    zoned = pc.match_substring_regex(spelt, _OFFSET).to_numpy(zero_copy_only=False)
    text = spelt.to_pandas()
    dated = pc.match_substring_regex(spelt, _DATED.pattern, ignore_case=True).to_pandas()
    dated &= ~text.str.match(_NO_SUCH_MONTH) & ~text.str.match(YEAR_LAST)
    times = pd.Series(pd.NaT, text.index, "datetime64[us, UTC]")
    first = text[dated.idxmax()] if dated.any() else ""
    guess = guess_datetime_format(first) or "mixed"
    if ordinal := re.match(r"\d{4}-\d{3}\b|\d{4}-\d{3}(T)", first):
        guess = "%Y-%j" + (f"{ordinal[1] or ' '}%H:%M:%S" if len(first) > 8 else "")
        guess += ".%f" * ("." in first) + "%z" * bool(zoned.any())
    for spelling in "ISO8601", guess, "mixed":  # The quickest first.
        found = pd.to_datetime(text[dated & times.isna()], "coerce", utc=True, format=spelling)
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


def _day_comes_first(column: pd.Series) -> bool | None:
    """What dates such as 20/09/2021 show of their order; None if they show nothing."""
    if column.dtype.kind != "O" or not re.match(YEAR_LAST, str(first_value(column)).strip()):
        return None
    days = pc.unique(pc.utf8_slice_codeunits(as_text(column), 0, 10))
    parts = pc.extract_regex(days, YEAR_LAST).drop_null().flatten()
    first, second = ((pc.max(part.cast(pa.int8())).as_py() or 0) > 12 for part in parts[:2])
    if first and second:
        raise GeotrajError(
            f"The column {column.name!r} has dates with the day first and dates with the month "
            "first; write them all one way, best as 2024-01-31."
        )
    return first if first or second else None


def _year_first(text: Any, name: Any, dayfirst: bool | None) -> Any:
    """The text with dates such as 20/09/2021 turned round to 2021-09-20."""
    parts = pc.extract_regex(text, YEAR_LAST)
    if parts.null_count == len(parts):
        return text
    day, month, year, rest = parts.flatten()
    day, month = pc.utf8_lpad(day, 2, "0"), pc.utf8_lpad(month, 2, "0")
    example = text.filter(parts.is_valid())[0].as_py()
    is_short = pc.max(pc.utf8_length(year)).as_py() == 2
    if is_short and pc.count_distinct(year).as_py() > pc.count_distinct(day).as_py():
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
    if pc.min(pc.utf8_length(year)).as_py() == 2:
        year = pc.replace_substring_regex(year, r"^([0-6]\d)$", r"20\1")
        year = pc.replace_substring_regex(year, r"^(\d\d)$", r"19\1")
    date = pc.binary_join_element_wise(year, month, day, "-")
    return pc.coalesce(pc.binary_join_element_wise(date, rest, ""), text)


def _unit(numbers: pd.Series) -> str:
    """A format for numbers that spell dates, "days" for a spreadsheet's, else a unit of time."""
    if not numbers.count():
        return "s"
    least, most = numbers.min(), numbers.max()
    scale = 10 ** ((digits := len(str(int(least)))) - 4)
    if digits in _COMPACT and 1800 * scale <= least <= most < 2100 * scale:
        with suppress(GeotrajError):
            _from_numbers(numbers.drop_duplicates(), _COMPACT[digits])
            return _COMPACT[digits]
    if _SPREADSHEET_DAYS[0] <= least <= most <= _SPREADSHEET_DAYS[1] and _in_days(numbers):
        return "days"
    unit = next((unit for unit, limit in _EPOCH_UNITS if max(-least, most) < limit), None)
    if unit is None or (unit != "s" and least < 4e9 and numbers.between(5e8, 4e9).any()):
        raise GeotrajError(
            f"The numbers in the column {numbers.name!r} ({least:.0f} to {most:.0f}) are not times "
            "in one unit; write them all as seconds since 1970."
        )
    return unit


def _in_days(numbers: pd.Series) -> bool:
    """Whether numbers are a spreadsheet's days since 1900, and not seconds."""
    if {"date", "datetime"} & set(names.words(numbers.name)):
        return True
    values = np.unique(numbers.dropna().to_numpy(float))
    finer_than_milliseconds = np.abs(values * 1000 - np.round(values * 1000)).max() > 1e-3
    whole_seconds = np.abs(values * 86_400 - np.round(values * 86_400)).max() < 0.01
    crowded = len(values) > 1 and np.median(np.diff(values)) < 0.01
    return bool(finer_than_milliseconds and (whole_seconds or crowded))


def _from_numbers(numbers: pd.Series, unit: str) -> pd.Series:
    if unit in _COMPACT.values():
        try:
            return pd.to_datetime(numbers.astype("Int64").astype("string"), format=unit)
        except (ValueError, TypeError) as error:
            raise GeotrajError(f"Not all of the column {numbers.name!r} is dates.") from error
    if unit == "days":
        milliseconds = ((numbers - 25_569) * 86_400_000).round()  # 25,569 is the first day of 1970.
        return pd.to_datetime(milliseconds, unit="ms")
    if numbers.dtype.kind == "f" and unit in ("s", "ms"):
        numbers, unit = (numbers * (1e6 if unit == "s" else 1e3)).round(), "us"
    stamps = numbers.fillna(0).to_numpy(np.int64).view(f"datetime64[{unit}]")
    return pd.Series(stamps, numbers.index, name=numbers.name).where(numbers.notna())
