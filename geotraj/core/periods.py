"""Counting trips by day, hour or any other period."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import clashes

MOST_ROWS = 20_000_000
"""A larger table is a slip in `freq`, and would take gigabytes."""
_CALENDAR = {"W": "W-MON", "M": "MS", "ME": "MS", "Q": "QS", "QE": "QS", "Y": "YS", "YE": "YS"}
"""pandas names these periods by their last day; here each is named by its start."""


def traffic_table(
    name: str,
    ids: Array,
    labels: Array,
    times: pd.Series | None,
    values: pd.Series | None,
    freq: str,
    tz: str | None,
) -> pd.DataFrame:
    """The number of trips for each id, period and value, with zeros where there are none.

    `labels`, `times` and `values` have a row for each trip. Trips whose label is not among the
    `ids`, or that have no time, are left out. A missing value counts as one more value.

    >>> times = pd.Series(pd.to_datetime(["2024-05-01 10:00", "2024-05-03 23:30"]))
    >>> traffic_table("route", [0], [0, 0], times, None, "D", "Europe/Oslo").n_tracks.tolist()
    [1, 0, 0, 1]
    """
    moments = in_zone(times, tz)
    row = pd.Index(ids).get_indexer(labels)
    codes, kinds = np.zeros(len(row), np.int64), pd.Index([None])
    if values is not None:
        codes, kinds = pd.factorize(values, sort=True, use_na_sentinel=False)
    periods = _periods(moments.dropna(), freq, MOST_ROWS // max(1, len(ids) * len(kinds)))
    kept = moments.notna() & (row >= 0)
    counts = np.zeros((len(ids), len(periods), len(kinds)), np.int64)
    period = periods.searchsorted(moments[kept], side="right") - 1
    np.add.at(counts, (row[kept], period, codes[kept]), 1)
    row, period, codes = np.indices(counts.shape).reshape(3, -1)
    table: dict[Any, Any] = {name: np.asarray(ids)[row], "period": periods[period]}
    if values is not None:
        column = clashes([values.name], [*table, "n_tracks"]).get(values.name, values.name)
        table[column] = kinds[codes]
    return pd.DataFrame({**table, "n_tracks": counts.ravel()})


def in_zone(times: pd.Series | None, tz: str | None) -> pd.DatetimeIndex:
    """The times on the clock of the zone; those with no zone of their own are taken as UTC."""
    if times is None or not pd.api.types.is_datetime64_any_dtype(times):
        raise GeotrajError(
            "Counting traffic needs dates and times in the column t_start; build the tracks from "
            "fixes that have them."
        )
    moments = pd.DatetimeIndex(times)
    if tz is None:
        return moments
    try:
        return (moments if moments.tz else moments.tz_localize("UTC")).tz_convert(tz)
    except (KeyError, ValueError, TypeError, OSError) as error:
        raise GeotrajError(f"tz must be a time zone such as 'Europe/Oslo', not {tz!r}.") from error


def _periods(moments: pd.DatetimeIndex, freq: str, most: int) -> pd.DatetimeIndex:
    """The start of each period, from the one with the first moment to the one with the last."""
    try:
        step = to_offset(_CALENDAR.get(freq, freq or ""))
        sample = pd.date_range("2001-01-01", periods=2, freq=step)
    except (ValueError, TypeError) as error:
        raise _bad_period(freq) from error
    if len(sample) < 2 or sample[1] <= sample[0]:
        raise _bad_period(freq)
    if not len(moments):
        return moments
    first, last, span = moments.min(), moments.max(), sample[1] - sample[0]
    if (last - first) / span > most:
        raise GeotrajError(
            f"freq={freq!r} from {first} to {last} makes a table of over {MOST_ROWS:,} rows; "
            "use a longer period."
        )
    # Periods follow the wall clock. An hour that comes twice is two periods; one skipped is none.
    midnight, end = first.tz_localize(None).normalize(), last.tz_localize(None)
    starts = pd.date_range(step.rollback(midnight), end + pd.Timedelta(hours=2), freq=step)
    if moments.tz:
        summer, winter = (
            starts.tz_localize(moments.tz, [dst] * len(starts), nonexistent="shift_forward")
            for dst in (True, False)
        )
        twice = span <= pd.Timedelta(hours=1)
        starts = (summer.append(winter) if twice else summer).unique().sort_values()
    low, high = starts.searchsorted([first, last], side="right")
    return starts[low - 1 : high].as_unit(moments.unit)


def _bad_period(freq: object) -> GeotrajError:
    return GeotrajError(
        f"freq must be a period such as 'h', '15min', 'D', 'W' or 'M', not {freq!r}."
    )
