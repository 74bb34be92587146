"""Columns of text, numbers or datetimes as datetimes."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from geotraj.core.errors import GeotrajError
from geotraj.io import names
from geotraj.io.cells import as_text, cast, first_value, from_iso

TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m|z|utc|[+-]\d\d:?\d\d)?$", re.I)
YEAR_LAST = r"^(?P<first>\d\d?)[./-](?P<second>\d\d?)[./-](?P<year>\d{4}|\d\d)(?P<rest>\D|$)"
LEAST_EPOCH = 1e8  # 1973. Smaller numbers count from some other start.
FIT_START = 631_065_600  # 31 December 1989, from which Garmin's FIT files count seconds.
_DATED = (
    r"(?i)\d{1,4}[./-]\d\d?[./-]\d{1,4}|\d{8}[T _]\d|^\d{4}-[0-3]\d\d(?:[T ]|$)|"
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ .,/-]+\d"
)
_RESPELLINGS = (
    (r"^([0-6]\d-\d\d?-\d)", r"20\1"),
    (r"^(\d\d-\d\d?-\d)", r"19\1"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"^(\d{8})_", r"\1T"),
    (r"(?:UTC|GMT) ?([+-])(\d\b)", r"\10\2"),  # pandas would take GMT+2 for two hours behind.
    (r"(?:UTC|GMT) ?([+-])", r"\1"),
    (r"\s*([+-]\d\d:?\d\d)( \(?[A-Z+-].*|\[.*)?$", r"\1"),  # Go and Java add its name.
    (r"\s*(UTC|GMT)$", "Z"),
)
_OFFSET = r"(?i)(?::\d\d|T\d{4,6})(?:\.\d+)?\s*(?:[AP]M)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$"
_COMPACT = {7: "%Y%j", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH_UNITS = (("s", 1e11), ("ms", 1e14), ("us", 1e17), ("ns", 2.0**63))
ELAPSED = {
    "us": "us|usec|microseconds?",
    "ms": "ms|msec|millis|milliseconds?",
    "min": "min|mins|minutes",
    "h": "h|hrs|hours",
}
_DAY_COUNTS = {"D": 25_569, "JD": 2_440_587.5, "MJD": 40_587}  # Each one's at the start of 1970.
_SPREADSHEET_DAYS = (15_000, 60_000)  # 1941 to 2064
_JULIAN_DAYS = (2_378_496, 2_488_070)  # 1800 to 2100
_GLANCE = 1000


class DayOrMonthError(GeotrajError):
    """Dates that read as well with the day first as with the month first."""


class Clock(NamedTuple):
    """How some columns make a time. It is settled once, and reads any part of a table alike.

    `date` is one column; or year, month and day; or year and day of the year. `hours` is no column,
    a time of day, or hour, minute and second. The units say what the numbers in a lone one count.
    """

    date: list[Any]
    hours: list[Any]
    date_unit: str | None
    hour_unit: str | None
    dayfirst: bool | None
    is_zoned: bool

    @classmethod
    def of(cls, parts: pd.DataFrame, dayfirst: bool | None = None) -> "Clock":
        """The clock for these columns, of a whole table or of a sample."""
        labels = list(parts.columns)
        n = 3 if len(labels) > 2 and not names.ranked(labels[1:2], names.CALENDAR[3:]) else 1
        n = 2 if names.ranked(labels[1:2], names.DAY_OF_YEAR) else n
        first = parts[labels[0]]
        date_unit = _date_unit(first) if n == 1 else None
        of_day = hour_unit(parts[labels[n]]) if len(labels) == n + 1 else None
        dayfirst = _day_comes_first(first) if dayfirst is None else dayfirst
        last = first_value(parts[labels[-1]])
        is_zoned = isinstance(last, str) and bool(re.search(f"{_OFFSET}|UTC|GMT", last))
        return cls(labels[:n], labels[n:], date_unit, of_day, dayfirst, is_zoned)

    def times(self, table: pd.DataFrame) -> pd.Series:
        """The datetimes, on the table's index: NaT for a blank, and in UTC if offsets are given."""
        name = " + ".join(map(str, self.date + self.hours))
        try:
            times = self._dates(*(table[part].reset_index(drop=True) for part in self.date))
            hours = [table[part].reset_index(drop=True) for part in self.hours]
            if len(hours) == 1 and not self.hour_unit:
                clock = hours[0] + pd.Timestamp(0) if hours[0].dtype.kind == "m" else hours[0]
                clock = clock.dt.time if clock.dtype.kind == "M" else clock
                parts = as_text(times.dt.date), as_text(clock)
                times = _from_text(pc.binary_join_element_wise(*parts, " "), name, None)
            elif hours:
                units = [self.hour_unit] if self.hour_unit else ["h", "min", "s"]
                times = sum(map(_duration, hours, units), times.dt.normalize())
        except GeotrajError:
            raise
        except (ValueError, TypeError) as error:
            raise GeotrajError(f"Not all of {name!r} is times; mend it, or give time=.") from error
        if self.is_zoned and times.dt.tz is None:  # A part with no time at all does not show it.
            times = times.dt.tz_localize("UTC")
        return times.set_axis(table.index)

    def _dates(self, first: pd.Series, *others: pd.Series) -> pd.Series:
        if others:
            year, *month, day = (part.astype(float) for part in (first, *others))
            date = {"year": year, "month": month[0] if month else 1, "day": day if month else 1}
            days = pd.to_datetime(pd.DataFrame(date))
            return days if month else days + pd.to_timedelta(day - 1, "D")
        if isinstance(first.dtype, pd.CategoricalDtype | pd.ArrowDtype):
            first = pd.Series(first.to_numpy(), name=first.name).infer_objects()
        if first.dtype.kind in "Mm":
            return first if first.dtype.kind == "M" else first + pd.Timestamp(0)
        if self.date_unit:
            return _from_numbers(_numbers(first), self.date_unit)
        return _from_text(as_text(first), first.name, self.dayfirst)


def to_times(column: pd.Series, *, dayfirst: bool | None = None) -> pd.Series:
    """One column as datetimes."""
    return Clock.of(table := column.to_frame(), dayfirst).times(table)


def looks_dated(column: pd.Series) -> bool:
    """Whether a column holds datetimes, or text that begins with a date."""
    return column.dtype.kind == "M" or bool(re.search(_DATED, str(first_value(column))[:40]))


def elapsed_unit(name: Any) -> str | None:
    """The unit, other than seconds, that ends a name such as "Time (ms)"."""
    last = "".join(names.words(name)[-1:])
    return next((unit for unit, words in ELAPSED.items() if re.fullmatch(words, last)), None)


def julian_unit(column: pd.Series) -> str | None:
    """Whether a column holds Julian dates, "JD", or modified ones, "MJD"."""
    words, head = set(names.words(column.name)), column.iloc[:_GLANCE].dropna()
    if column.dtype.kind not in "iuf" or head.empty:
        return None
    if "mjd" in words or {"modified", "julian"} <= words:
        return "MJD"
    # Seconds from some start can be as large, but come in whole milliseconds.
    is_time = words & names.TIME_WORDS and not head.round(3).equals(head)
    is_named = is_time or words & {"jd", "julian", "date"}
    return "JD" if is_named and head.between(*_JULIAN_DAYS).all() else None


def _from_text(text: Any, name: Any, dayfirst: bool | None) -> pd.Series:
    if (times := from_iso(text)) is not None:
        return times.to_pandas()
    coded = pc.dictionary_encode(text).combine_chunks()
    order = r"\3-\1-\2\4" if dayfirst is False else r"\3-\2-\1\4"
    spelt = coded.dictionary
    for pattern, replacement in (YEAR_LAST, order), *_RESPELLINGS:
        spelt = pc.replace_substring_regex(spelt, pattern, replacement)
        if (times := from_iso(spelt)) is not None:
            return times.take(coded.indices).to_pandas()
    times = _through_pandas(spelt.to_pandas(), coded.dictionary.to_pandas(), name)
    return pa.array(times).take(coded.indices).to_pandas()


def _through_pandas(text: pd.Series, written: pd.Series, name: Any) -> pd.Series:
    dated = text.str.contains(_DATED) & ~text.str.match(r"\d{4}[./-](?:1[3-9]|[2-9]\d)\D")
    guess = guess_datetime_format(text[dated.idxmax()]) if dated.any() else None
    times = pd.Series(pd.NaT, text.index, "datetime64[us, UTC]")
    for form in "ISO8601", "%Y-%j", "%Y-%jT%H:%M:%S", "%Y-%j %H:%M:%S", guess or "mixed", "mixed":
        found = pd.to_datetime(text[dated & times.isna()], "coerce", utc=True, format=form)
        times = times.fillna(found.dt.as_unit("us"))
    if (bad := times.isna() | (times.dt.year < 1000)).any():
        cell = written[bad.idxmax()]
        fault = "a time of day with no date" if TIME_OF_DAY.match(cell) else "no date and time"
        raise GeotrajError(
            f"The column {name!r} holds {cell!r}, which is {fault}; write it like "
            "2024-01-31 14:30:00, or name another column with time=."
        )
    if (zoned := text.str.contains(_OFFSET)).any() and not zoned.all():
        raise GeotrajError(
            f"The column {name!r} mixes times that have a UTC offset ({written[zoned.idxmax()]!r}) "
            f"with times that have none ({written[zoned.idxmin()]!r}); give every one its offset."
        )
    return times if zoned.any() else times.dt.tz_localize(None)


def _day_comes_first(column: pd.Series) -> bool | None:
    """What dates such as 20/09/2021 show of their order; None if there is none to show."""
    if column.dtype.kind != "O" or not re.match(YEAR_LAST, str(first_value(column)).strip()):
        return None
    days = pc.unique(pc.utf8_slice_codeunits(as_text(column), 0, 10)).to_pandas()
    parts = days.str.extract(YEAR_LAST).iloc[:, :3].dropna().astype(int)
    first, second, year = (parts[name] for name in parts)
    example = f"{days[(first != second).idxmax()]!r} (column {column.name!r})"
    if year.max() < 100 and year.nunique() > first.nunique():
        raise GeotrajError(f"Is the year first or last in {example}? Write it in four digits.")
    if first.max() > 12 < second.max():
        raise GeotrajError(
            f"The column {column.name!r} has dates with the day first and dates with the month "
            "first; write them all one way, best as 2024-01-31."
        )
    if parts.iloc[:, :2].max(axis=None) > 12 or days.str.match(r"\d+\.").any():
        return bool(second.max() <= 12)  # No country puts the month first with dots.
    if (first != second).any():
        raise DayOrMonthError(
            f"Is the day or the month first in {example}? Read the file with dayfirst=True or "
            "dayfirst=False."
        )
    return None


def _numbers(column: pd.Series) -> Any:
    """The column as plain numbers, also from text; None if it holds anything else."""
    if column.dtype.kind in "iuf":
        is_whole = column.dtype.kind != "f" and not column.hasnans
        return column if is_whole else column.astype(float).replace([np.inf, -np.inf], np.nan)
    if column.dtype.kind == "m" or looks_dated(column):
        return None
    numbers = cast(as_text(column), pa.int64(), pa.float64())
    return None if numbers is None else numbers.to_pandas()


def hour_unit(column: pd.Series) -> str | None:
    """Whether 06:00 is written as 0.25, 6, 600, 60000 or 21600."""
    if (numbers := _numbers(column)) is None or not (most := numbers.max()) < 240_000:
        return None
    width = pc.max(pc.find_substring_regex(as_text(column), r"\.|$")).as_py()
    if width <= 2:
        return "D" if most < 1 else "h" if most < 24 else "s"
    spelt = numbers * 100 if width <= 4 else numbers
    if spelt.max() < 240_000 and (spelt // 100 % 100).max() < 60 and (spelt % 100).max() < 60:
        return "hhmm" if width <= 4 else "hhmmss"
    return "s" if most < 86_400 else None


def _duration(column: pd.Series, unit: Any) -> pd.Series:
    numbers = pd.to_numeric(as_text(column).to_pandas()) * (100.0 if unit == "hhmm" else 1.0)
    if unit.startswith("hhmm"):
        numbers, unit = 3600 * (numbers // 1e4) + 60 * (numbers // 100 % 100) + numbers % 100, "s"
    return pd.to_timedelta(numbers, unit).dt.round("ms").dt.as_unit("us")


def _date_unit(column: pd.Series) -> str | None:
    """A format for numbers that spell dates, a count of days, or else a unit of time."""
    if (numbers := _numbers(column)) is None or not numbers.count():
        return None
    least, most = numbers.min(), numbers.max()
    scale = 10 ** ((digits := len(str(int(least)))) - 4)
    if digits in _COMPACT and 1800 * scale <= least <= most < 2100 * scale:
        with suppress(ValueError, TypeError):
            _from_numbers(numbers.drop_duplicates(), _COMPACT[digits])
            return _COMPACT[digits]
    if named := julian_unit(column) or (least < LEAST_EPOCH and elapsed_unit(column.name)):
        return named
    is_named = {"date", "datetime"} & set(names.words(column.name))
    if _SPREADSHEET_DAYS[0] <= least <= most <= _SPREADSHEET_DAYS[1]:
        values = np.unique(numbers.dropna().to_numpy(float))
        is_finer_than_ms = np.abs(values * 1000 - np.round(values * 1000)).max() > 1e-3
        in_seconds = np.abs(values * 86_400 - np.round(values * 86_400)).max() < 0.01
        is_crowded = len(values) > 1 and np.median(np.diff(values)) < 0.01
        if is_named or (is_finer_than_ms and (in_seconds or is_crowded)):
            return "D"
    unit = next((unit for unit, limit in _EPOCH_UNITS if max(-least, most) < limit), None)
    is_mixed = unit != "s" and least < 4e9 and numbers.between(5e8, 4e9).any()
    # Such as 150624 for a day, or 2024.46 for a year: they must not pass for seconds.
    is_other = (is_named and 1800 < most < LEAST_EPOCH) or (
        1900 < least <= most < 2100 and most % 1
    )
    if digits > 11 and least < most and not (numbers % (scale // 100)).any():
        raise GeotrajError(
            f"A spreadsheet has rounded the times in {column.name!r} (to {least:.5E}); export them "
            "again, with all their digits."
        )
    if unit is None or is_mixed or is_other:
        raise GeotrajError(
            f"The numbers in the column {column.name!r} ({least:.0f} to {most:.0f}) are not times "
            "in one unit that is known; write them like 2024-01-31 14:30:00."
        )
    return unit


def _from_numbers(numbers: Any, unit: str) -> pd.Series:
    if numbers is None or unit in _COMPACT.values():
        return pd.to_datetime(pd.Series(pd.array(numbers, "Int64"), dtype="string"), format=unit)
    if unit == "FIT":
        numbers, unit = numbers + FIT_START, "s"
    if unit in _DAY_COUNTS:
        numbers, unit = ((numbers - _DAY_COUNTS[unit]) * 86_400_000).round(), "ms"
    if unit in ("min", "h") or (numbers.dtype.kind == "f" and unit in ("s", "ms")):
        numbers, unit = (numbers * (pd.Timedelta(1, unit).value / 1e3)).round(), "us"
    stamps = numbers.fillna(0).to_numpy(np.int64).view(f"datetime64[{unit}]")
    return pd.Series(stamps, numbers.index).where(numbers.notna())
