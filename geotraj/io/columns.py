"""Which columns of a table hold the position, the time and the mover."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.io import names
from geotraj.io.fixes import Fixes
from geotraj.io.movers import id_columns
from geotraj.io.times import CLOCK, first_value, join_times, looks_dated

log = logging.getLogger(__name__)
_ROUNDED = re.compile(r"\d[.,]\d{1,6}E\+[1-9]\d$")


class Roles(NamedTuple):
    """The columns that tell movers apart and those that make the time; either may be none.

    `ids[0]` names the mover. `times` holds the datetimes, on the table's index.
    """

    ids: list[Any]
    time: list[Any]
    times: pd.Series | None


class Position(NamedTuple):
    """The two coordinate columns, and whether their names say that they hold degrees."""

    x: Any
    y: Any
    degrees: bool


def recognise(fixes: Fixes, id: Any = None, time: Any = None) -> Roles:
    """The mover and the time of fixes. Each option is a column, a list of them, or "none"."""
    table = fixes.table
    if (repeated := table.columns[table.columns.duplicated()]).size:
        raise GeotrajError(f"Two columns are called {repeated[0]!r}; rename one of them.")
    clock = time_columns(table) if time is None else _given(table, time)
    times = join_times(table[clock], dayfirst=known_day_order(table.columns)) if clock else None
    ids = (
        id_columns(table.drop(columns=clock), fixes.xy, times) if id is None else _given(table, id)
    )
    if ids and id is None and _ROUNDED.match(value := str(first_value(table[ids[0]]))):
        raise GeotrajError(
            f"A spreadsheet has rounded the ids in {ids[0]!r} (to {value}), which may join movers; "
            "export them as text, or name the column with id= to take them as they are."
        )
    log.info(
        "Mover: %s. Time: %s.",
        " + ".join(map(str, ids)) or "no column, so all fixes are of one",
        " + ".join(map(str, clock)) or "no column, so the rows are taken in order",
    )
    return Roles(ids, clock, times)


def known_day_order(columns: Iterable[Any]) -> bool | None:
    """True for a layout that is known to put the day first."""
    return True if len(names.ranked(columns, names.DANISH_AIS)) == len(names.DANISH_AIS) else None


def time_columns(table: pd.DataFrame) -> list[Any]:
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
    clocks = [
        name for name in found if _is_clock(table[name], beside_day=bool(days or _calendar(usable)))
    ]
    full = [name for name in found if name not in days + clocks]
    if sure := [name for name in full if name in dated or _is_epoch(table[name])]:
        full = sure  # Beside a real time, "t" or "time" is a temperature or a duration.
    if not set(sure) & set(ranks[0]):
        calendar, hours = _calendar(usable), _calendar(usable, since=3)
        if days and (clocks or (len(hours) == 1 and not sure)):
            return [days[0], (clocks or hours)[0]]
        if len(calendar) > 3 or (calendar and clocks):
            return calendar if len(calendar) > 3 else calendar + clocks[:1]
    for choices in full, days, clocks:
        for rank in ranks:
            if rivals := [name for name in rank if name in choices]:
                return [_only_time(table, rivals)]
    return _calendar(usable)


def position_columns(columns: Sequence[Any], projected: bool = False) -> Position | None:
    """The columns for longitude and latitude, or else for x and y; the reverse if `projected`."""
    kinds = [(names.LONGITUDE, names.LATITUDE), (names.EASTING, names.NORTHING)]
    kinds = kinds[::-1] if projected else kinds
    for across, up in kinds:
        xs, ys = names.ranked(columns, across), names.ranked(columns, up)
        if xs and ys:
            return _only_position(list(zip(xs[0], ys[0], strict=False)), across is names.LONGITUDE)
    for across, up in kinds:
        by_x, by_y = _by_other_words(columns, across), _by_other_words(columns, up)
        if pairs := [(by_x[rest], by_y[rest]) for rest in by_x if rest in by_y]:
            return _only_position(pairs, across is names.LONGITUDE)
    return None


def in_degrees(x: Any, y: Any) -> bool:
    """Whether the names of two columns say longitude and latitude."""
    return bool(_by_other_words([x], names.LONGITUDE) and _by_other_words([y], names.LATITUDE))


def _by_other_words(columns: Iterable[Any], ranks: names.Ranks) -> dict[tuple[str, ...], Any]:
    """The columns with one of the words in their name ("gps_lon"), by the rest of the name."""
    known = frozenset().union(*ranks)
    units = {"n", "e", "s", "w", "north", "east", "south", "west", "deg", "degrees"} - known
    motion = {"acc", "accel", "acceleration", "vel", "velocity", "speed", "gyro", "mag", "error"}
    return {
        tuple(word for word in words if word not in known | units): name
        for name in columns
        if known & set(words := names.words(name)) and not motion & set(words)
    }


def _only_position(pairs: list[tuple[Any, Any]], degrees: bool) -> Position:
    if len(pairs) > 1:
        listed = " or ".join(f"{x!r} and {y!r}" for x, y in pairs)
        raise GeotrajError(f"The position could be {listed}; choose with x= and y=.")
    return Position(*pairs[0], degrees)


def _only_time(table: pd.DataFrame, rivals: list[Any]) -> Any:
    """The one time among columns of equal rank: UTC before local time, or any if all agree."""
    rivals = [name for name in rivals if {"utc", "gmt"} & set(names.words(name))] or rivals
    if not all(table[name].equals(table[rivals[0]]) for name in rivals[1:]):
        listed = " or ".join(map(repr, rivals))
        raise GeotrajError(f"The time could be {listed}; choose with time=.")
    return rivals[0]


def _calendar(columns: list[Any], since: int = 0) -> list[Any]:
    """The columns for year, month, day and so on, up to the first that is missing."""
    parts = []
    for rank in names.CALENDAR[since:]:
        if not (found := names.ranked(columns, [rank])):
            break
        parts.append(found[0][0])
    return parts if since + len(parts) >= 3 else []


def _is_epoch(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and first_value(column) > 1e8


def _is_day(column: pd.Series) -> bool:
    """Whether a column holds dates with no time of day."""
    if column.dtype.kind == "M":
        return all((part == part.dt.normalize()).all() for part in _head_then_all(column))
    value = str(first_value(column)).strip().removesuffix(".0")
    if value.isdigit():
        return len(value) == 8 and value[:2] in ("18", "19", "20")
    return looks_dated(column) and not any(
        part.astype("string").str.contains(r":|T\d").any() for part in _head_then_all(column)
    )


def _is_clock(column: pd.Series, beside_day: bool = False) -> bool:
    """Whether a column holds times of day: 06:00, or beside a date also 600 or 21600."""
    value = str(first_value(column)).strip()
    if CLOCK.match(value) or (beside_day and column.dtype.kind == "m"):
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
