"""Which columns of a table hold the position."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from geotraj.core.errors import GeotrajError
from geotraj.io import names


class Position(NamedTuple):
    """The two coordinate columns, and whether their names say that they hold degrees."""

    x: Any
    y: Any
    degrees: bool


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


class Roles(NamedTuple):
    """The columns that tell movers apart and those that make the time."""

    ids: list[Any]
    time: list[Any]
    times: Any


def recognise(fixes: Any, id: Any = None, time: Any = None) -> Roles:
    """The mover and the time of fixes."""
    schema = (fixes := fixes.with_schema(id, time)).schema
    ids = list(dict.fromkeys([*schema.trip, *schema.mover, *schema.segment]))
    return Roles(ids, schema.time, fixes.times)


def known_day_order(columns: Iterable[Any]) -> bool | None:
    """True for a layout that is known to put the day first."""
    return all(names.ranked(columns, [n]) for n in names.DANISH_AIS) or None
