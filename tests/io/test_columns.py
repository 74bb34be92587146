"""Recognising the mover and the time, and reading times."""

import numpy as np
import pandas as pd
import pytest
from geopandas import GeoDataFrame, points_from_xy
from hypothesis import given
from hypothesis import strategies as st

import geotraj as gt
from geotraj.io.fixes import Fixes, unwrap
from geotraj.io.positions import position_columns
from geotraj.io.reading import load
from geotraj.io.times import to_times

N = 24
TIMES = pd.date_range("2021-09-20 22:00", periods=N, freq="30min")
HALVES, QUARTERS = np.arange(N) // 12, np.arange(N) // 6
ALONG = np.column_stack([np.arange(N) * 100.0, np.zeros(N)])


def roles(columns, xy=ALONG, **options):
    return Fixes(pd.DataFrame(columns, index=range(len(xy))), xy, None).with_schema(**options)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"id": HALVES, "vehicle_id": HALVES, "trip_id": QUARTERS}, ["vehicle_id"]),
        ({"ID": QUARTERS, "Vehicle ID": HALVES}, ["Vehicle ID"]),
        ({"trip_id": range(N), "id": HALVES}, ["id"]),
        ({"id": range(N)}, []),
        ({"trip": QUARTERS % 2, "vessel": HALVES}, ["vessel"]),
        ({"trip": QUARTERS % 2, "id": HALVES}, ["id"]),
        ({"trip": HALVES, "id": np.arange(N) % 12}, ["trip"]),
        ({"trip_id": None, "MMSI": HALVES, "IMO": QUARTERS}, ["MMSI"]),
        ({"mmsi": range(N)}, ["mmsi"]),
        ({"ship_id": HALVES, "vessel_id": HALVES + 7}, ["ship_id"]),
        ({"icao24": "4b1805", "callsign": "SWR1", "track": QUARTERS * 40 + 5}, ["icao24"]),
        ({"callsign": "SWR1", "track": QUARTERS}, ["track"]),
        ({"animal": "stork", "id": HALVES}, ["id"]),
        ({"tag-local-identifier": HALVES, "individual-local-identifier": QUARTERS}, None),
        ({"name": "UNNAMED", "SID": HALVES}, ["SID"]),
        ({"status": np.where(HALVES, "moored", "sailing"), "battery": 9 - QUARTERS}, []),
    ],
)
def test_which_column_is_the_mover(columns, expected):
    assert roles(columns).schema.mover == (list(columns)[-1:] if expected is None else expected)


def test_two_that_could_serve_are_listed():
    with pytest.raises(gt.GeotrajError, match=r"'ship_id' or 'vessel_id'.*id="):
        roles({"ship_id": HALVES, "vessel_id": QUARTERS})
    assert roles({"ship_id": HALVES, "vessel_id": QUARTERS}, id="vessel_id").schema.mover == [
        "vessel_id"
    ]
    with pytest.raises(gt.GeotrajError, match="no column 'boat'"):
        roles({"id": HALVES}, id="boat")


@pytest.mark.parametrize("labels", [HALVES, np.arange(N) % 2])
@pytest.mark.parametrize("others", [{}, {"name": "Study of 2021"}])
def test_movers_under_an_unknown_name_are_not_joined(labels, others):
    xy = ALONG + labels[:, None] * [0, 5000]
    columns = {"Ringnummer": labels + 500, "sats": np.arange(N) % 5, "time": TIMES, **others}
    assert roles(columns, xy).schema.mover == ["Ringnummer"]


def test_ids_that_a_spreadsheet_rounded():
    with pytest.raises(gt.GeotrajError, match="rounded the ids in 'imei'"):
        roles({"imei": "3.56938E+14"})


def test_movers_with_no_column_are_refused():
    xy = ALONG + (np.arange(N) % 2)[:, None] * [0, 5000]
    columns = {"time": TIMES[np.arange(N) // 2]}
    with pytest.raises(gt.GeotrajError, match=r"several movers.*id="):
        roles(columns, xy)
    assert roles(columns, xy, id="none").schema.mover == roles(columns).schema.mover == []


def spelt(pattern):
    return TIMES.strftime(pattern)


@pytest.mark.parametrize(
    "columns",
    [
        {"ETA": TIMES[::-1], "BaseDateTime": TIMES},
        {"t": np.linspace(5, 9, N), "seen": spelt("%Y-%m-%d %H:%M")},
        {"time": range(N), "date": TIMES},
        {"local_time": TIMES + pd.Timedelta("2h"), "gps_time_utc": TIMES},
        {"gps-time-to-fix": 7.9, "timestamp": spelt("%Y-%m-%d %H:%M:%S.000")},
        {"Date": spelt("%d/%m/%Y"), "Time": spelt("%H:%M")},
        {"date": TIMES.normalize(), "time": TIMES.time},
        {"date": spelt("%Y%m%d").astype(int), "time": spelt("%H%M").astype(int)},
        {"date": TIMES.date, "time": TIMES.hour * 3600 + TIMES.minute * 60},
        {"Year": TIMES.year, "Month": 9, "Day": TIMES.day, "Hour": TIMES.hour, "Min": TIMES.minute},
        {"year": TIMES.year, "month": 9, "day": TIMES.day, "time": spelt("%H:%M")},
    ],
)
def test_which_columns_are_the_time(columns):
    assert roles(columns).times.tolist() == TIMES.tolist()


def test_rival_times_and_none():
    with pytest.raises(gt.GeotrajError, match=r"'sent_time' or 'got_time'.*time="):
        roles({"sent_time": TIMES, "got_time": TIMES + pd.Timedelta("1s")})
    assert roles({"ETA": TIMES, "speed": 3.5}).times is None
    assert roles({"date": TIMES.normalize(), "updated_at": TIMES}).schema.time == ["date"]
    assert roles({"time": TIMES}, time="none").times is None


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["LAT", "LON", "USA_LAT", "USA_LON"], ("LON", "LAT")),
        (["x", "y", "location-long", "location-lat"], ("location-long", "location-lat")),
        (["Latitude (°N)", "Long."], ("Long.", "Latitude (°N)")),
        (["gpsLat", "gpsLon"], ("gpsLon", "gpsLat")),
        (["acc_x", "acc_y", "Easting", "Northing"], ("Easting", "Northing")),
        (["acc_x", "acc_y", "lat"], ()),
    ],
)
def test_which_columns_are_the_position(names, expected):
    assert position_columns(names) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-10-27T02:50+02:00", "2024-10-27T02:10+01:00"], ["00:50Z", "01:10Z"]),
        (["2024-10-27 02:50:00 +0200", "2024-10-27 01:10:00 UTC"], ["00:50Z", "01:10Z"]),
        (["27/10/2024 02:50 GMT+02:00", "Sun, 27 Oct 2024 01:10:00 GMT"], ["00:50Z", "01:10Z"]),
        (["2024/10/27 1:10:00,5", " ", None, "n/a"], ["01:10:00.5", None, None, None]),
        (["20241027T011000Z"], ["01:10Z"]),
        ([1729991400.25, np.nan], ["01:10:00.25", None]),
        ([1729991400000001], ["01:10:00.000001"]),
        (["1729991400000000001"], ["01:10:00.000000001"]),
    ],
)
def test_spellings_of_a_time(cells, expected):
    column = pd.Series(cells, index=["row"] * len(cells))
    times = to_times(column)
    assert times.tolist() == [pd.Timestamp(f"2024-10-27 {t}") if t else pd.NaT for t in expected]
    assert times.index.equals(column.index)


@pytest.mark.parametrize("start", [0, 40_000])
def test_small_numbers_are_seconds(start):
    assert to_times(pd.Series([0, 0.5, 60]) + start).diff().dt.total_seconds().sum() == 60


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["23:58", "23:59", "00:01"], "no date"),
        (["2021-09-20 10:00", "10:05"], "'10:05'"),
        (["07/09/2021"], "day or the month"),
        (["20/09/2021", "09/21/2021"], "day first and dates with the month first"),
        (["21-09-20", "21-09-21"], "year first or last"),
        (["2021-09-20 10:00", "soon"], "'soon'"),
        (["2021-02-30 10:00"], "'2021-02-30 10:00'"),
        (["2021-20-09 10:00"], "'2021-20-09 10:00'"),
        (["Sep 20 10:00"], "'Sep 20 10:00'"),
        (["2021-09-20 10:00+02:00", "2021-09-20 10:05"], "offset"),
        ([1729991400, 1729991400000], "one unit"),
    ],
)
def test_times_that_cannot_be_read(cells, cause):
    with pytest.raises(gt.GeotrajError, match=cause) as raised:
        to_times(pd.Series(cells, name="seen"))
    assert "'seen'" in str(raised.value)


def test_a_wrong_day_order_is_not_mended_row_by_row():
    with pytest.raises(gt.GeotrajError, match="09/20/2021"):
        to_times(pd.Series(["09/07/2021", "09/20/2021"]), dayfirst=True)


@given(
    st.lists(st.integers(0, 3 * 10**9), min_size=1, max_size=8),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m-%d-%Y %I:%M:%S %p", "%b %d, %Y %H:%M:%S"]),
)
def test_times_are_right_or_refused(seconds, pattern):
    times = pd.Series(pd.to_datetime(seconds, unit="s"))
    text = times.dt.strftime(pattern)
    assert to_times(text, dayfirst=pattern.startswith("%d")).tolist() == times.tolist()
    if (times.dt.day > 12).any():
        assert to_times(text).tolist() == times.tolist()


def test_movingpandas_goes_straight_in():
    movingpandas = pytest.importorskip("movingpandas")
    frame = GeoDataFrame({"who": HALVES}, TIMES, geometry=points_from_xy(*ALONG.T), crs=32632)
    collection = movingpandas.TrajectoryCollection(frame, "who")
    fixes = Fixes.of(collection).with_schema()
    assert fixes.table[fixes.schema.mover[0]].tolist() == HALVES.tolist()
    assert fixes.times.tolist() == TIMES.tolist()
    assert unwrap(collection, lines=True).length.tolist() == [1100, 1100]


@pytest.mark.parametrize(
    ("name", "rows", "movers"),
    [
        ("ais_hampton_roads.csv", 39_822, 84),
        ("ais_new_york.csv", 8_689, 295),
        ("flights_us.csv.gz", 60_565, 451),
        ("ais_suez.csv", 22_287, 256),
        ("ais_danish_ferry.csv", 735, 1),
        ("bus_liverpool.csv", 1_533, 8),
        ("bus limerick.gpx", 2_144, 1),
        ("oystercatchers.csv.gz", 14_893, 3),
        ("storms_pacific.csv", 26_112, 1_049),
    ],
)
def test_public_fixes(data, name, rows, movers):
    fixes = load(data / "real" / name).with_schema()
    assert (len(fixes), fixes.table.groupby(fixes.schema.mover).ngroups) == (rows, movers)
    assert fixes.times.notna().all() and fixes.crs == "EPSG:4326"


def test_public_lines(data):
    lines = gt.read(data / "real" / "shuttles_chicago.shp")
    assert (len(lines), set(lines.geom_type), lines.crs) == (889, {"LineString"}, "EPSG:32616")
