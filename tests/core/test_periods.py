import numpy as np
import pandas as pd
import pytest

from geotraj import GeotrajError
from geotraj.core.periods import traffic_table


def hourly(start, hours):
    return pd.Series(pd.date_range(start, periods=hours, freq="h", tz="UTC"))


def table(times, freq="D", tz=None, values=None):
    return traffic_table("route", np.arange(1), np.zeros(len(times), int), times, values, freq, tz)


@pytest.mark.parametrize(
    ("start", "tz", "days"),
    [
        ("2024-10-25 22:00", "Europe/Berlin", [24, 25, 24]),
        ("2024-03-29 23:00", "Europe/Berlin", [24, 23, 24]),
        ("2018-11-03 03:00", "America/Sao_Paulo", [24, 23, 24]),  # Midnight is skipped.
        ("2023-11-04 04:00", "America/Havana", [24, 25, 24]),  # Midnight comes twice.
    ],
)
def test_days_and_hours_follow_the_clock_of_the_zone(start, tz, days):
    times = hourly(start, sum(days))
    assert table(times, "D", tz).n_tracks.tolist() == days
    assert table(times, "h", tz).n_tracks.tolist() == [1] * sum(days)
    assert table(times.dt.tz_localize(None), "D", tz).n_tracks.tolist() == days
    assert set(table(times, "6h", tz).period.dt.hour) <= {0, 1, 6, 12, 18}


def test_counts_equal_a_plain_count_and_empty_periods_are_zero():
    rng = np.random.default_rng(0)
    times = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, 60), "h"))
    times[3] = pd.NaT
    labels, kind = rng.integers(-1, 3, 60), pd.Series(rng.choice(["a", "b", None], 60), name="kind")
    found = traffic_table("lane", np.arange(4), labels, times, kind, "D", None)
    days = (times.max().normalize() - times.min().normalize()).days + 1
    assert list(found) == ["lane", "period", "kind", "n_tracks"]
    assert len(found) == 4 * days * 3
    for lane, period, value, count in found.itertuples(index=False):
        same = kind.isna() if pd.isna(value) else kind == value
        assert count == ((labels == lane) & (times.dt.normalize() == period) & same).sum()


def test_weeks_and_months_are_named_by_their_start():
    times = hourly("2024-01-31 12:00", 24 * 6)
    assert table(times, "W").period.dt.day.tolist() == [29, 5]
    assert table(times, "M").n_tracks.tolist() == [12, 24 * 6 - 12]


def test_no_trips_give_no_rows():
    assert list(table(hourly("2024-01-01", 0))) == ["route", "period", "n_tracks"]


def test_a_column_named_like_ours_is_kept():
    assert "period_in" in table(hourly("2024-01-01", 2), values=pd.Series([1, 2], name="period"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"freq": "fortnight"}, "freq must be"),
        ({"freq": "-1D"}, "freq must be"),
        ({"freq": None}, "freq must be"),
        ({"freq": "ms"}, "longer period"),
        ({"tz": "Mars/Olympus"}, "tz must be"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(GeotrajError, match=words):
        table(hourly("2024-01-01", 48), **options)


def test_tracks_with_no_time_are_refused():
    with pytest.raises(GeotrajError, match="t_start"):
        table(pd.Series([1.0, 2.0]))
