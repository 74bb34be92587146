"""What the charts of traffic and of profiles hold, for a picture and for the report alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.wording import duration
from geotraj.view import style
from geotraj.view.model import Presentation

MOST_CURVES = 8
MOST_VALUES = 24
"""Of a profile's `by` column: enough for the hours of a day."""
MOST_BANDS = 3
MOST_PERIODS = 120
MOST_TICKS = 6
_PERIODS = {
    "15min": ("15 min", 900), "h": ("hour", 3600), "D": ("day", 86_400), "W": ("week", 604_800),
    "M": ("month", 2_630_000), "Y": ("year", 31_560_000),
}  # fmt: skip


class Curve(NamedTuple):
    """A line `y` in a band from `low` to `high`, or else bars from `low` to `high`."""

    label: str
    colour: str
    x: Array
    low: Array
    high: Array
    y: Array | None = None


@dataclass(frozen=True)
class Chart:
    """`draw(n)` gives the title and curves of route or lane n alone, and `draw(None)` of all.

    `what` is "route" or "lane", and `numbers` lists them. With `ticks`, x counts the periods.
    """

    what: str
    numbers: list[Any]
    draw: Callable[[Any], tuple[str, list[Curve]]]
    x_label: str
    y_label: str
    ticks: dict[int, str] | None = None
    n_periods: int = 0


def own_traffic(shown: Presentation) -> pd.DataFrame | None:
    """The user's table, or the result's in the shortest periods that are few, if it has times."""
    if shown.asked.traffic is not None or not (span := period(shown.tracks)):
        return shown.asked.traffic
    seconds = (span[1] - span[0]).total_seconds()
    fitting = (freq for freq, (_, length) in _PERIODS.items() if seconds <= MOST_PERIODS * length)
    return shown.traffic(next(fitting, "Y"))


def period(tracks: pd.DataFrame) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """The first and last time of the tracks, if they have times."""
    times = [tracks[name] for name in ("t_start", "t_end") if name in tracks]
    if len(times) < 2 or not all(is_datetime64_any_dtype(x) and x.notna().any() for x in times):
        return None
    return times[0].min(), times[1].max()


def traffic_chart(table: pd.DataFrame) -> Chart:
    """Bars for each period, stacked by the table's `by` column, or else by route or lane."""
    checks.columns(table, ["period", "n_tracks"])
    what, *by = (name for name in table.columns if name not in ("period", "n_tracks"))
    line, numbers = pd.factorize(table[what], sort=True)
    when, periods = pd.factorize(table["period"], sort=True, use_na_sentinel=False)
    value, values = pd.factorize(table[by[0]] if by else 0 * line, use_na_sentinel=False)
    counts = np.zeros((len(numbers), len(values), len(periods)), int)
    np.add.at(counts, (line, value, when), table["n_tracks"].to_numpy(int))
    noun = "passages" if what == "lane" else "trips"
    counts_of = noun.title() + _each(periods)
    names = [f"{what} {number}" for number in numbers]
    commonest = np.argsort(-counts.sum(axis=(0, 2)), kind="stable")

    def draw(number: Any) -> tuple[str, list[Curve]]:
        rows = np.arange(len(numbers)) if number is None else np.array([numbers.get_loc(number)])
        where = names[rows[0]] if len(rows) == 1 else f"{len(rows):,} {what}s"
        if by:
            stack, colours = counts[rows].sum(axis=0)[commonest], style.colours(range(len(values)))
            labels = ["no value" if pd.isna(x) else style.short(x) for x in values[commonest]]
            return f"{counts_of} on {where}, by {by[0]}", _stacked(stack, labels, colours)
        rows = rows[np.argsort(-counts[rows].sum(axis=(1, 2)), kind="stable")]
        if what == "lane" and len(rows) > MOST_CURVES:  # One track passes along many lanes.
            rows, where = rows[:MOST_CURVES], f"the {MOST_CURVES} busiest lanes"
        stack, colours = counts[rows].sum(axis=1), _colours(what, numbers[rows])
        return f"{counts_of} on {where}", _stacked(stack, [names[row] for row in rows], colours)

    zone = getattr(periods, "tz", None)
    return Chart(what, numbers.tolist(), draw, str(zone or ""), noun, _ticks(periods), len(periods))


def _stacked(counts: Array, labels: list[str], colours: Array) -> list[Curve]:
    """A curve for each of the first rows, and one for the sum of the others."""
    if len(counts) > MOST_CURVES + 1:
        counts = np.vstack([counts[:MOST_CURVES], counts[MOST_CURVES:].sum(axis=0)])
        labels = [*labels[:MOST_CURVES], f"{len(labels) - MOST_CURVES:,} others"]
        colours = np.append(colours[:MOST_CURVES], "#b9c1c8")
    return [
        Curve(label, str(colour), np.flatnonzero(row), (top - row)[row > 0], top[row > 0])
        for label, colour, row, top in zip(labels, colours, counts, counts.cumsum(0), strict=True)
        if row.any()
    ]


def _ticks(periods: pd.Index) -> dict[int, str]:
    """The names of a few periods by position: of those that begin a month, a day or an hour."""
    rows, names = np.arange(len(periods)), np.array(list(map(style.short, periods)))
    if isinstance(periods, pd.DatetimeIndex):
        is_day = periods == periods.normalize()
        forms = {"%b %Y": is_day & (periods.day == 1) & (len(rows) > 1), "%d %b %Y": is_day}
        forms |= {"%d %b %H:%M": periods.minute == 0, "%d %b %H:%M ": periods.notna()}
        form = next((x for x in forms if forms[x].sum() >= min(3, len(rows))), "%d %b %H:%M ")
        rows, names = rows[forms[form]], periods.strftime(form.strip())
    return {int(row): names[row] for row in rows[:: (len(rows) - 1) // MOST_TICKS + 1 or 1]}


def _each(periods: pd.Index) -> str:
    """As " each hour", if the periods are times."""
    if not isinstance(periods, pd.DatetimeIndex) or len(periods) < 2:
        return ""
    seconds = periods.diff().median().total_seconds()
    named = (name for name, length in _PERIODS.values() if abs(seconds / length - 1) < 0.1)
    return f" each {next(named, duration(seconds))}"


def profiled(layer: pd.DataFrame) -> list[str]:
    """The columns of a profile that have deciles."""
    checks.columns(layer, ["along", "n_tracks"])
    names = list(layer.columns)
    return [
        name
        for name, low, high in zip(names, names[1:], names[2:], strict=False)
        if str(low).endswith("_10") and str(high).endswith("_90")
    ]


def profile_chart(layer: pd.DataFrame, column: str) -> Chart:
    """A column's median along the busiest lines or, with a `by` column, by value along one line."""
    if column not in profiled(layer):
        raise GeotrajError(f"The profile has no {column!r}; it has {', '.join(profiled(layer))}.")
    what, *by = layer.columns[: layer.columns.get_loc("along")]
    at, has_metres = layer.columns.get_loc(column), getattr(layer, "crs", True) is not None
    y, low, high = layer.iloc[:, at : at + 3].to_numpy(float, na_value=np.nan).T
    x = layer["along"].to_numpy(float) / (1000 if has_metres else 1)
    passages = layer.groupby([what, "along"])["n_tracks"].sum()
    busiest = passages.groupby(what).max().sort_values(ascending=False, kind="stable")
    steps = layer.groupby(what).indices
    value, values = pd.factorize(layer[by[0]], sort=True) if by else (x, pd.Index([]))

    def draw(number: Any) -> tuple[str, list[Curve]]:
        numbers = sorted(busiest.index[: 1 if by else MOST_CURVES]) if number is None else [number]
        parts = {f"{what} {n}": steps[n] for n in numbers}
        where = next(iter(parts)) if len(parts) == 1 else f"{len(parts)} {what}s"
        where += f", the busiest of {len(busiest):,}" * (
            number is None and len(parts) < len(busiest)
        )
        colours = _colours(what, numbers)
        if by and parts:
            named = f"{by[0]} " * is_numeric_dtype(values)
            (rows,), where = parts.values(), f"{where}, by {by[0]}"
            codes = np.sort(
                pd.Series(value[rows][value[rows] >= 0]).value_counts().index[:MOST_VALUES]
            )
            parts = {
                f"{named}{style.short(values[code])}": rows[value[rows] == code] for code in codes
            }
            colours = style.colours(codes)
        band = (low, high) if len(parts) <= MOST_BANDS else (y, y)
        note = ", with 80% of tracks in the band" * (len(parts) <= MOST_BANDS)
        return f"Median {column} along {where}{note}", [
            Curve(label, str(colour), *(a[rows[x[rows].argsort()]] for a in (x, *band, y)))
            for (label, rows), colour in zip(parts.items(), colours, strict=True)
        ]

    unit = " (m/s)" if column == "speed" and has_metres else ""
    along = f"{'km' if has_metres else 'distance'} along the {what}"
    return Chart(what, busiest.index.tolist(), draw, along, f"{column}{unit}")


def _colours(what: str, numbers: Any) -> Array:
    """Routes keep the colour that they have on the map, if that tells them apart."""
    own = style.colours(numbers if what == "route" else range(len(numbers)))[:MOST_CURVES]
    is_clear = len(set(own)) == len(own)
    return style.colours(numbers if what == "route" and is_clear else range(len(numbers)))
