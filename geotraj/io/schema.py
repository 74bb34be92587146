"""Which columns of a table of fixes hold the mover, the trip and the time."""

import logging
import re
from dataclasses import dataclass
from itertools import chain, pairwise, takewhile
from typing import Any

import numpy as np
import pandas as pd

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.io import names
from geotraj.io.cells import first_value
from geotraj.io.movers import id_columns
from geotraj.io.times import (
    FIT_START,
    LEAST_EPOCH,
    TIME_OF_DAY,
    Clock,
    elapsed_unit,
    hour_unit,
    julian_unit,
    looks_dated,
)

log = logging.getLogger(__name__)
_HEAD_THEN_ALL = (1000, None)
_DAY = pd.Timedelta(days=1)
_FIT = re.compile(r"position_long\b|semicircle", re.I)
_ROUNDED = re.compile(r"\d[.,]\d{1,6}E\+[1-9]\d$")


@dataclass(frozen=True)
class Schema:
    """The columns of each role, inferred once from all the fixes or from a sample.

    `mover[0]` names the vehicle, and any further column tells equal names apart. `trip` is the
    user's own trip id, unique within a mover. `segment` numbers the file's own runs of fixes.
    """

    mover: list[Any]
    trip: list[Any]
    segment: list[Any]
    clock: Clock | None

    @classmethod
    def of(
        cls, table: pd.DataFrame, xy: Array, clock: Clock | None, times: Any, id: Any = None
    ) -> "Schema":
        """The schema of fixes at these times. `id` is a column, a list of them, or "none"."""
        schema = cls([], [], [names.SEGMENT] if names.SEGMENT in table.columns else [], clock)
        if id is None:
            mover, trip = id_columns(table.drop(columns=schema.time), xy, times)
        else:
            trip = names.among(mover := _given(table, id), names.TRIP)[:1]
        if id is None:
            _check_cells(table, mover[:1], clock.date[:1] if clock and clock.hours else [])
        # A GPS unit's track is a recording, which may hold many trips.
        is_recording = schema.segment and trip == mover[:1] and trip in (["track"], ["track_fid"])
        return cls(mover, [] if is_recording else trip, schema.segment, clock)

    @property
    def time(self) -> list[Any]:
        """The columns that make the time."""
        return self.clock.date + self.clock.hours if self.clock else []

    @property
    def columns(self) -> list[Any]:
        """Every column that has a role."""
        return list(dict.fromkeys([*self.mover, *self.trip, *self.segment, *self.time]))

    def tell(self) -> None:
        """Log which columns were taken."""
        log.info(
            "Mover: %s.%s Time: %s.",
            " + ".join(map(str, self.mover)) or "no column, so all fixes are of one",
            "".join(f" Trip: {name}." for name in self.trip if name not in self.mover),
            " + ".join(map(str, self.time)) or "no column, so the rows are taken in order",
        )


def _check_cells(table: pd.DataFrame, ids: list[Any], dates: list[Any]) -> None:
    """Refuse what a spreadsheet, or its user, has left of the ids and the dates."""
    if ids and _ROUNDED.match(value := str(first_value(table[ids[0]]))):
        raise GeotrajError(
            f"A spreadsheet has rounded the ids in {ids[0]!r} (to {value}), which may join "
            "movers; export them as text, or name the column with id= to take them as they are."
        )
    for name, column in table[ids + dates].items():
        if column.iloc[:3].notna().tolist() == [True, False, False] and column.dropna().is_unique:
            raise GeotrajError(
                f"The column {name!r} has each value in one row only, with blanks under it; fill "
                "it down, so that every row has its value."
            )


def find_clock(table: pd.DataFrame, time: Any = None, dayfirst: bool | None = None) -> Clock | None:
    """How a table tells the time, if it does. `time` is a column, a list of them, or "none"."""
    if (repeated := table.columns[table.columns.duplicated()]).size:
        raise GeotrajError(f"Two columns are called {repeated[0]!r}; rename one of them.")
    if dayfirst is None and all(names.ranked(table.columns, [n]) for n in names.DANISH_AIS):
        dayfirst = True
    columns = _time_columns(table) if time is None else _given(table, time)
    clock = Clock.of(table[columns], dayfirst) if columns else None
    if clock and clock.date_unit == "s" and any(map(_FIT.search, map(str, table.columns))):
        # Some converters count from 1970 instead, and from 1989 those times would be yet to come.
        latest = pd.to_numeric(table[columns[0]], errors="coerce").astype(float).max()
        if LEAST_EPOCH < latest < (pd.Timestamp.now("UTC") + _DAY).timestamp() - FIT_START:
            return clock._replace(date_unit="FIT")
    return clock


def _time_columns(table: pd.DataFrame) -> list[Any]:
    """The time column; or a date and a time of day; or year, month, day, ...; or none."""
    firsts = {
        name: first_value(column) for name, column in table.items() if column.dtype.kind != "b"
    }
    usable = [name for name in firsts if firsts[name] is not None]
    possible = [name for name in usable if not names.NOT_FIX_TIME_WORDS & set(names.words(name))]
    dated = [name for name in possible if looks_dated(table[name])]
    epochs = [
        name for name in usable if table[name].dtype.kind in "iuf" and firsts[name] > LEAST_EPOCH
    ]
    worded = [name for name in possible if names.TIME_WORDS & set(names.words(name))]
    ranks = [
        *names.ranked(usable, names.TIME),
        [name for name in worded if name in dated],
        [name for name in worded if name in epochs or _is_clock(table[name], beside_day=False)],
        [name for name in dated if any(table[name].iloc[:n].nunique() > 1 for n in _HEAD_THEN_ALL)],
        [name for name in possible if julian_unit(table[name])],
    ]
    date, hours = _calendar(usable, names.CALENDAR[:3]), _calendar(usable, names.CALENDAR[3:])
    date = date if len(date) == 3 else _calendar(usable, [names.CALENDAR[0], *names.DAY_OF_YEAR])
    date = date if len(date) > 1 else []
    if not date and all(_is_day(table[name]) for name in chain(*ranks)):
        head = table[usable].iloc[: _HEAD_THEN_ALL[0]]
        ranks += _unnamed_times(head[possible]) or ([] if any(ranks) else _last_resorts(head))
    found = list(dict.fromkeys(chain(*ranks)))
    days = [name for name in found if _is_day(table[name])]
    clocks = [name for name in found if _is_clock(table[name], beside_day=bool(days or date))]
    full = [name for name in found if name not in days + clocks]
    sure = [name for name in full if name in dated + epochs]  # Beside one, "t" is a temperature.
    if not set(sure) & set(ranks[0]):
        if days and (clocks or (hours and not sure)):
            return days[:1] + (clocks[:1] or hours)
        if date and (hours or clocks):
            return date + (hours or clocks[:1])
    choices = sure or full or days or clocks
    rivals = next(filter(None, ([name for name in rank if name in choices] for rank in ranks)), [])
    rivals = [name for name in rivals if {"utc", "gmt"} & set(names.words(name))] or rivals
    if not all(table[name].equals(table[rivals[0]]) for name in rivals[1:]):
        raise GeotrajError(
            f"The time could be {' or '.join(map(repr, rivals))}; choose with time=."
        )
    return rivals[:1] or date


def _unnamed_times(head: pd.DataFrame) -> list[list[Any]]:
    """The ranks of columns that only their values show to be the time, if there are any."""
    for day, hour in pairwise(head):
        if looks_dated(head[day]) and _is_day(head[day]) and _is_clock(head[hour], False):
            return [[day], [hour]]
    numbers = [name for name in head if head[name].dtype.kind in "iuf" and not names.is_id(name)]
    return [epochs] if (epochs := [name for name in numbers if _is_recent(head[name])]) else []


def _last_resorts(head: pd.DataFrame) -> list[list[Any]]:
    """The ranks of columns such as "TimeUS", and then such as "created_at"."""
    elapsed = [name for name in head if names.words(name)[:1] == ["time"] and elapsed_unit(name)]
    stored = [name for name in head if names.STORED_WORDS & set(names.words(name))]
    return [elapsed, [n for n in stored if looks_dated(head[n]) and head[n].nunique() > 1]]


def _is_recent(numbers: pd.Series) -> bool:
    """Whether these could be many different recent times, in any unit since 1970."""
    is_within = any(numbers.dropna().between(unit, 2 * unit).all() for unit in (1e9, 1e12, 1e15))
    return is_within and numbers.nunique() > np.sqrt(len(numbers))


def _calendar(columns: list[Any], ranks: names.Ranks) -> list[Any]:
    """A column of each rank, up to the first that has none."""
    return [found[0] for found in takewhile(len, (names.among(columns, [rank]) for rank in ranks))]


def _is_day(column: pd.Series) -> bool:
    """Whether a column holds dates with no time of day."""
    parts = (column.iloc[:n].dropna() for n in _HEAD_THEN_ALL)
    if column.dtype.kind == "M":
        return all((part == part.dt.normalize()).all() for part in parts)
    if not looks_dated(column):
        digits = r"\d{5,8}" if "date" in names.words(column.name) else r"(18|19|20)\d{5,6}"
        return bool(re.fullmatch(rf"\s*{digits}(\.0)?\s*", str(first_value(column))))
    return not any(part.astype("string").str.contains(r":|T\d").any() for part in parts)


def _is_clock(column: pd.Series, beside_day: bool) -> bool:
    """Whether a column holds times of day: 06:00, or beside a date also 600 or 21600."""
    if beside_day and column.dtype.kind == "M":  # Access and Excel put them on their first day.
        return column.max().year <= 1970 and 0 < (column.max() - column.min()) / _DAY < 1
    if beside_day and (column.dtype.kind == "m" or hour_unit(column)):
        return True
    return bool(TIME_OF_DAY.match(str(first_value(column)).strip()))


def _given(table: pd.DataFrame, option: Any) -> list[Any]:
    if option is False or (option == "none" and "none" not in table.columns):
        return []
    chosen = list(option) if isinstance(option, list | tuple) else [option]
    checks.columns(table, chosen)
    return chosen
