"""Which columns of a table of fixes hold the mover, the trip and the time."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.io import names
from geotraj.io.movers import id_columns
from geotraj.io.times import LEAST_EPOCH, TIME_OF_DAY, Clock, first_value, looks_dated

log = logging.getLogger(__name__)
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
        segment = [names.SEGMENT] if names.SEGMENT in table.columns else []
        if id is None:
            mover, trip = id_columns(table.drop(columns=clock.columns if clock else []), xy, times)
            if mover and _ROUNDED.match(value := str(first_value(table[mover[0]]))):
                raise GeotrajError(
                    f"A spreadsheet has rounded the ids in {mover[0]!r} (to {value}), which may "
                    "join movers; export them as text, or name the column with id= to take them "
                    "as they are."
                )
        else:
            mover = _given(table, id)
            trip = [rank[0] for rank in names.ranked(mover, names.TRIP)][:1]
        if segment and trip and trip[0] in mover and names.key(trip[0]) in ("track", "trackfid"):
            trip = []  # A GPS unit's track is a recording, which may hold many trips.
        return cls(mover, trip, segment, clock)

    @property
    def time(self) -> list[Any]:
        """The columns that make the time."""
        return self.clock.columns if self.clock else []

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


def find_clock(table: pd.DataFrame, time: Any = None, dayfirst: bool | None = None) -> Clock | None:
    """How a table tells the time, if it does. `time` is a column, a list of them, or "none"."""
    if (repeated := table.columns[table.columns.duplicated()]).size:
        raise GeotrajError(f"Two columns are called {repeated[0]!r}; rename one of them.")
    if dayfirst is None and all(names.ranked(table.columns, [n]) for n in names.DANISH_AIS):
        dayfirst = True
    columns = _time_columns(table) if time is None else _given(table, time)
    return Clock.of(table[columns], dayfirst) if columns else None


def _time_columns(table: pd.DataFrame) -> list[Any]:
    """The time column; or a date and a time of day; or year, month, day, ...; or none."""
    filled = [name for name in table.columns if first_value(table[name]) is not None]
    usable = [name for name in filled if table[name].dtype.kind != "b"]
    possible = [name for name in usable if not names.NOT_FIX_TIME_WORDS & set(names.words(name))]
    dated = [name for name in possible if looks_dated(table[name])]
    worded = [name for name in possible if names.TIME_WORDS & set(names.words(name))]
    ranks = [
        *names.ranked(usable, names.TIME),
        [name for name in worded if name in dated],
        [name for name in worded if _is_clock(table[name]) or _is_epoch(table[name])],
        [name for name in dated if any(p.nunique() > 1 for p in _head_then_all(table[name]))],
    ]
    found = list(dict.fromkeys(name for rank in ranks for name in rank))
    days = [name for name in found if _is_day(table[name])]
    date, hours = _calendar(usable, 0, 3), _calendar(usable, 3, 6)
    if len(date) < 3:
        ordinal = [rank[0] for rank in names.ranked(usable, names.DAY_OF_YEAR)]
        date = date[:1] + ordinal if date and ordinal else []
    clocks = [name for name in found if _is_clock(table[name], beside_day=bool(days or date))]
    full = [name for name in found if name not in days + clocks]
    if sure := [name for name in full if name in dated or _is_epoch(table[name])]:
        full = sure  # Beside a real time, "t" or "time" is a temperature or a duration.
    if not set(sure) & set(ranks[0]):
        if days and (clocks or (hours and not sure)):
            return days[:1] + (clocks[:1] or hours)
        if date and (hours or clocks):
            return date + (hours or clocks[:1])
    for choices in full, days, clocks:
        for rank in ranks:
            if rivals := [name for name in rank if name in choices]:
                return [_only_time(table, rivals)]
    return date


def _only_time(table: pd.DataFrame, rivals: list[Any]) -> Any:
    """The one time among columns of equal rank: UTC before local time, or any if all agree."""
    rivals = [name for name in rivals if {"utc", "gmt"} & set(names.words(name))] or rivals
    if not all(table[name].equals(table[rivals[0]]) for name in rivals[1:]):
        listed = " or ".join(map(repr, rivals))
        raise GeotrajError(f"The time could be {listed}; choose with time=.")
    return rivals[0]


def _calendar(columns: list[Any], start: int, stop: int) -> list[Any]:
    """The columns for year, month, day and so on, up to the first that is missing."""
    parts = []
    for rank in names.CALENDAR[start:stop]:
        if not (found := names.ranked(columns, [rank])):
            break
        parts.append(found[0][0])
    return parts


def _is_epoch(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and first_value(column) > LEAST_EPOCH


def _is_day(column: pd.Series) -> bool:
    """Whether a column holds dates with no time of day."""
    if column.dtype.kind == "M":
        return all((part == part.dt.normalize()).all() for part in _head_then_all(column))
    value = str(first_value(column)).strip().removesuffix(".0")
    if value.isdigit():
        return len(value) in (7, 8) and value[:2] in ("18", "19", "20")
    return looks_dated(column) and not any(
        part.astype("string").str.contains(r":|T\d").any() for part in _head_then_all(column)
    )


def _is_clock(column: pd.Series, beside_day: bool = False) -> bool:
    """Whether a column holds times of day: 06:00, or beside a date also 600 or 21600."""
    value = str(first_value(column)).strip()
    if TIME_OF_DAY.match(value) or (beside_day and column.dtype.kind == "m"):
        return True
    if not (beside_day and value.replace(".", "", 1).isdigit()):
        return False
    numbers = pd.to_numeric(column, errors="coerce").dropna()
    spelt = (numbers < 240_000) & (numbers % 100 < 60)
    return bool(spelt.all() or (numbers < 86_400).all())


def _head_then_all(column: pd.Series) -> Iterable[pd.Series]:
    yield column.iloc[:1000].dropna()
    yield column.dropna()


def _given(table: pd.DataFrame, option: Any) -> list[Any]:
    if option is False or (option == "none" and "none" not in table.columns):
        return []
    chosen = list(option) if isinstance(option, list | tuple) else [option]
    checks.columns(table, chosen)
    return chosen
