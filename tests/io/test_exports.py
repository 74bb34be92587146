"""Files like those that devices, feeds and sites export give the tracks that they hold."""

import gc
import json
import logging
import shutil
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

import geotraj as gt
from geotraj.io.fixes import Fixes, holds_fixes, points_at
from geotraj.io.reading import load

N = 30
START = pd.Timestamp("2023-03-20 09:00")
TIMES = START + pd.to_timedelta(np.arange(N), "min")
SECONDS = (TIMES - pd.Timestamp(0)).total_seconds().astype(int).tolist()
STAMPS = TIMES.strftime("%Y-%m-%dT%H:%M:%SZ").tolist()
LON, LAT = (-3.25 + np.arange(N) / 256).tolist(), [54.5] * N
XY = [[x, y] for x, y in zip(LON, LAT, strict=True)]
ONE = pd.DataFrame({"time": STAMPS, "lon": LON, "lat": LAT})


def saved(path, content):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def assert_is_the_track(path, timed=True):
    fixes = load(path, want="fixes").with_schema()
    np.testing.assert_allclose(fixes.xy, XY, atol=1e-6)
    assert fixes.crs == "EPSG:4326"
    if timed:
        assert fixes.times.dt.tz_localize(None).tolist() == TIMES.tolist()
    assert gt.build_tracks(fixes).n_fixes.tolist() == [N]


def fleet(**labels):
    """Three vehicles, 2 km apart, that report at the same times; `labels` maps names to numbers."""
    table = pd.concat([ONE.assign(lat=54.5 + k / 50, k=k) for k in range(3)])
    table = table.sort_values("time", kind="stable", ignore_index=True)
    numbers = {
        "vehicle": table.pop("k"),
        "row": np.random.default_rng(0).permuted(np.tile([0, 1, 2], (N, 1)), axis=1).ravel(),
    }
    return table.assign(**{name: numbers[kind] + 1 for name, kind in labels.items()})


def schema(table, **options):
    return Fixes(table, table[["lon", "lat"]].to_numpy(), None).with_schema(**options).schema


@pytest.mark.parametrize("name", ["Satellites", "nsv"])
@pytest.mark.parametrize("failed", [(0, 0), (-999, -999)])
def test_a_count_that_marks_failed_fixes_is_not_the_mover(name, failed):
    table = ONE.assign(**{name: np.random.default_rng(1).integers(4, 9, N)})
    table.loc[::4, ["lon", "lat", name]] = [*failed, 0]
    assert schema(table).mover == []


def test_a_phase_of_one_journey_is_not_the_mover():
    assert schema(ONE.assign(leg=np.repeat(["out", "across", "home"], N // 3))).mover == []


def test_named_walks_with_no_time_are_movers():
    assert schema(ONE.drop(columns="time").assign(who=np.repeat(["a", "b"], N // 2))).mover == [
        "who"
    ]


@pytest.mark.parametrize(
    ("labels", "mover", "trip"),
    [
        ({"id": "row", "vehicle.vehicle.id": "vehicle"}, "vehicle.vehicle.id", None),
        ({"id": "row", "vehicle_trip_trip_id": "vehicle"}, *2 * ["vehicle_trip_trip_id"]),
        ({"id": "row", "Journey.VehicleRef": "vehicle"}, "Journey.VehicleRef", None),
        ({"id": "row", "label": "vehicle"}, "label", None),
        ({"id": "vehicle", "lane": "row"}, "id", None),
        ({"id": "vehicle", "trip_id": "vehicle"}, "id", "trip_id"),
        ({"next_trip_id": "row", "bus": "vehicle"}, "bus", None),
    ],
)
def test_a_feeds_row_number_is_not_the_mover(labels, mover, trip):
    found = schema(fleet(**labels))
    assert (found.mover, found.trip) == ([mover], [trip] if trip else [])


@pytest.mark.parametrize("kind", ["vehicle", "platform"])
def test_a_kind_of_mover_gives_way_to_the_movers(kind):
    table = fleet(plate="vehicle")
    assert schema(table.assign(**{kind: table.plate % 2})).mover == ["plate"]
    assert schema(table.assign(**{kind: table.plate, "lane": table.index % 2})).mover == [kind]


@pytest.mark.parametrize(("letters", "mover"), [("TCV", []), ("ABC", ["TAG"]), ("TUV", ["TAG"])])
def test_a_loggers_flag_is_not_the_mover(tmp_path, letters, mover):
    tags = np.full(N, letters[0])
    tags[[7, 20]], tags[12] = letters[1:]
    path = saved(tmp_path / "a.csv", ONE.assign(INDEX=range(N), TAG=tags))
    assert load(path).with_schema().schema.mover == mover


def test_a_number_that_two_operators_use():
    table = fleet(oper="vehicle")
    assert schema(table.assign(veh=table.oper % 2, oper=table.oper // 2)).mover == ["veh", "oper"]


def test_a_row_number_with_no_vehicle_beside_it_is_asked_about():
    with pytest.raises(gt.GeotrajError, match=r"'id' seems to number the rows.*id="):
        schema(table := fleet(id="row"))
    assert schema(table, id="id").mover == ["id"]


@pytest.mark.parametrize("spread", [1e-5, 1])
def test_movers_that_stay_or_roam_one_range_keep_their_ids(spread):
    table = fleet(id="vehicle").assign(lon=0.0)
    table[["lon", "lat"]] += np.random.default_rng(2).normal(0, spread, (len(table), 2))
    assert schema(table).mover == ["id"]


def by_turns(**labels):
    """The fleet, with no two fixes at the same time."""
    table = fleet(**labels)
    return table.assign(time=pd.date_range(START, periods=len(table), freq="20s"))


def test_an_account_that_all_share_is_not_the_mover():
    assert schema(by_turns(name="vehicle").assign(user_id=7)).mover == ["name"]
    assert schema(ONE.assign(user_id=7, name=np.arange(N) % 2)).mover == ["user_id"]


@pytest.mark.parametrize("layout", ["titles", "first rows", "none"])
def test_movers_that_report_by_turns_are_not_joined(tmp_path, layout):
    table = by_turns(name="vehicle")
    bare = table.drop(columns="name")
    content = {
        "titles": "".join(f"Van {k}\n{t.to_csv(index=False)}" for k, t in bare.groupby(table.name)),
        "first rows": table.sort_values("name", kind="stable").assign(name=table.name[:3]),
        "none": bare,
    }[layout]
    with pytest.raises(gt.GeotrajError, match=r"several movers.*id="):
        gt.build_tracks(gt.read(saved(tmp_path / "a.csv", content)))


@pytest.mark.parametrize("path", ["scatter", "shuttle", "walk"])
def test_one_mover_that_comes_back_is_not_asked_about(path):
    noise = np.random.default_rng(3).normal(0, 1e-4, (500, 2))
    xy = {"scatter": noise, "shuttle": noise + np.c_[:500] % 2, "walk": noise.cumsum(axis=0)}[path]
    table = pd.DataFrame(xy + 9, columns=["lon", "lat"])
    assert schema(table.assign(time=pd.date_range(START, periods=500, freq="h"))).mover == []


def test_a_column_that_only_may_be_the_mover_is_asked_about():
    site = np.arange(N) // 6 % 2
    table = ONE.assign(lat=54.5 + site / 10, site=site)
    with pytest.raises(gt.GeotrajError, match=r"'site'.*id="):
        schema(table)
    assert schema(table, id="none").mover == []


def test_the_vehicle_is_told_from_the_trip():
    table = fleet(vehicle_id="vehicle", trip_id="vehicle")
    table["trip_id"] = table["trip_id"].where(table["trip_id"] == 1)
    for options, expected in [
        ({}, (["vehicle_id"], ["trip_id"])),
        ({"id": "vehicle_id"}, (["vehicle_id"], [])),
        ({"id": "trip_id"}, (["trip_id"], ["trip_id"])),
    ]:
        assert ((found := schema(table, **options)).mover, found.trip) == expected


def test_a_vehicle_that_is_named_only_now_and_then_gives_way_to_the_trip():
    table = fleet(vehicle_id="vehicle", trip_id="vehicle")
    table.loc[10:, "vehicle_id"] = None
    assert schema(table).mover == ["trip_id"]


@pytest.mark.parametrize("index", [["mmsi", "time"], ["time", "mmsi"], "mmsi"])
def test_an_index_serves_as_columns(tmp_path, index):
    frame = gt.read(saved(tmp_path / "a.csv", fleet(mmsi="vehicle"))).set_index(index)
    tracks = gt.build_tracks(frame)
    assert (tracks.mover.tolist(), set(tracks.duration)) == ([1, 2, 3], {60.0 * (N - 1)})


def spelt(pattern):
    return TIMES.strftime(pattern)


@pytest.mark.parametrize(
    "times",
    [
        {"time_utc": spelt("%Y-%m-%d %H:%M:%S.000000000 +0000 UTC")},
        {"time": (TIMES + pd.Timedelta("1h")).strftime("%Y-%m-%d %H:%M:%S +0100 CET")},
        {"time": spelt("%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)")},
        {"time": spelt("%Y-%m-%dT%H:%M:%S+00:00[Europe/London]")},
        {"date": 45005, "time": spelt("%H%M%S")},
        {"time": spelt("%Y-%jT%H:%M:%S")},
        {"date": spelt("%Y%j"), "time": spelt("%H:%M")},
        {"Year": 2023, "DOY": TIMES.day_of_year, "Hour": TIMES.hour, "Minute": TIMES.minute},
        {"date": TIMES.date, "hour": TIMES.hour, "minute": TIMES.minute},
        {"time": spelt("%Y%m%d_%H%M%S")},
        {"time": (TIMES + pd.Timedelta("2h")).strftime("%Y-%m-%d %H:%M:%S GMT+2")},
        {"time": (TIMES + pd.Timedelta("2h")).strftime("%a %b %d %H:%M:%S GMT+02:00 %Y")},
        {"date": TIMES.date, "time": spelt("1899-12-30 %H:%M:%S")},
        {"Tag": spelt("%d.%m.%Y"), "Uhrzeit": spelt("%H:%M:%S")},
        {"horodatage": SECONDS, "phone": 1_555_010_000},
        {"created_at": STAMPS},
    ],
)
def test_more_spellings_of_the_time(tmp_path, times):
    assert_is_the_track(saved(tmp_path / "a.csv", ONE.drop(columns="time").assign(**times)))


@pytest.mark.parametrize(
    ("name", "start"), [("JD", 0), ("julian_date", 0), ("time", 0), ("mjd", 2_400_000.5)]
)
def test_julian_dates(tmp_path, name, start):
    table = ONE.drop(columns="time").assign(**{name: TIMES.to_julian_date() - start})
    assert_is_the_track(saved(tmp_path / "a.csv", table))


@pytest.mark.parametrize("start", ["1989-12-31", "1970-01-01"])
@pytest.mark.parametrize(
    ("spelling", "scale"), [("{}", 2**31 / 180), ("record.{}[semicircles]", 2**31 / 180), ("{}", 1)]
)
def test_the_seconds_of_a_fit_file(tmp_path, start, spelling, scale):
    table = pd.DataFrame(np.multiply(XY, scale), columns=["position_long", "position_lat"])
    seconds = (TIMES - pd.Timestamp(start)).total_seconds().astype(int)
    table = table.rename(columns=spelling.format).assign(timestamp=seconds)
    assert_is_the_track(saved(tmp_path / "a.csv", table))


def test_seconds_as_large_as_a_julian_date_stay_seconds():
    times = Fixes(ONE.assign(time=2_460_000.5 + np.arange(N)), np.array(XY), None).times
    assert times.diff().max() == pd.Timedelta("1s")


@pytest.mark.parametrize(
    ("name", "step"), [("Timestamp(ms)", 60_000), ("Time (min)", 1), ("TimeUS", 60_000_000)]
)
def test_elapsed_time_in_the_unit_that_its_name_gives(tmp_path, name, step):
    frame = gt.read(
        saved(tmp_path / "a.csv", ONE[["lon", "lat"]].assign(**{name: ONE.index * step}))
    )
    assert frame[name][1] == step
    assert gt.build_tracks(frame).duration.tolist() == [60 * (N - 1)]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"time": ["1.67930E+12"] * 15 + ["1.67931E+12"] * 15}, "rounded the times"),
        ({"vessel": (["a"] + [""] * 14) + (["b"] + [""] * 14)}, "'vessel'.*fill it down"),
        ({"date": ["2023-03-20"] + [""] * 29, "time": spelt("%H:%M")}, "'date'.*fill it down"),
    ],
)
def test_what_a_spreadsheet_has_lost_is_refused(tmp_path, columns, cause):
    with pytest.raises(gt.GeotrajError, match=cause):
        gt.build_tracks(gt.read(saved(tmp_path / "a.csv", ONE.assign(**columns))))


def test_the_day_of_the_year_runs_over_new_year(tmp_path):
    frame = gt.read(saved(tmp_path / "a.csv", ONE[:2].assign(time=[2020366, 2021001])))
    assert frame.time.tolist() == [pd.Timestamp("2020-12-31"), pd.Timestamp("2021-01-01")]


@pytest.mark.parametrize(
    "times", [{"date": 200323, "time": spelt("%H%M%S")}, {"time": 2023.25 + np.arange(N) / 365}]
)
def test_dates_in_an_unknown_form_do_not_pass_for_seconds(tmp_path, times):
    with pytest.raises(gt.GeotrajError, match="write them like 2024"):
        gt.build_tracks(gt.read(saved(tmp_path / "a.csv", ONE.assign(**times))))


def in_minutes(degrees):
    return [100 * int(abs(value)) + 60 * (abs(value) % 1) for value in degrees]


@pytest.mark.parametrize(
    "position",
    [
        {"Position": [f"{y},{x}" for x, y in XY]},
        {"where": [f"({y}, {x})" for x, y in XY]},
        {"latLng": [f"{y}°, {x}°" for x, y in XY]},
        {"pos": [f"{y}N {-x}W" for x, y in XY]},
        {"lon_lat": [f"{x} {y}" for x, y in XY]},
        {"coordinates": list(map(json.dumps, XY))},
        {"latitudeE7": np.multiply(LAT, 1e7).round(), "longitudeE7": np.multiply(LON, 1e7).round()},
        {"position_lat": 650210327, "position_long": (np.multiply(LON, 2**31 / 180)).round()},
        {"lat": in_minutes(LAT), "ns": "N", "lon": in_minutes(LON), "ew": "W"},
        {"lat": LAT, "lon": np.abs(LON), "lat_side": "North", "lon_side": "West"},
    ],
)
def test_other_ways_to_write_the_position(tmp_path, position):
    assert_is_the_track(saved(tmp_path / "a.csv", ONE[["time"]].assign(**position)))


def test_a_pair_that_can_only_be_lon_lat_or_is_said_to_be(tmp_path):
    assert gt.read(saved(tmp_path / "a.csv", 'pos\n"139.5,35.5"\n')).geometry[0].x == 139.5
    path = saved(tmp_path / "b.csv", 'pos\n"10.5,35.5"\n')
    assert gt.read(path, x="lat", y="lon", crs=4326).geometry[0].x == 10.5


@pytest.mark.parametrize("scale", [1e7, 100])
def test_an_unknown_unit_is_named(tmp_path, scale):
    table = ONE.assign(lon=ONE.lon * scale, lat=ONE.lat * scale)
    with pytest.raises(gt.GeotrajError, match=r"semicircles.*ddmm"):
        gt.read(saved(tmp_path / "a.csv", table))


@pytest.mark.parametrize("cell", [json.dumps(XY), str([(y, x) for x, y in XY])])
def test_a_list_of_points_is_a_line(tmp_path, cell):
    table = pd.DataFrame({"TRIP_ID": [1, 2, 3], "path": ["[]", cell, "[[-3.5,-3.5]]"]})
    lines = gt.read(path := saved(tmp_path / "a.csv", table.assign(TIMESTAMP=SECONDS[:3])))
    assert (lines.geometry[0], lines.geometry[1]) == (None, shapely.LineString(XY))
    assert lines.crs == "EPSG:4326" and not holds_fixes(lines)
    assert gt.build_tracks(load(path, want="fixes")).n_fixes.tolist() == [N]


def kml(*marks):
    spaces = 'xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2"'
    body = "".join(f"<Placemark>{mark}</Placemark>" for mark in marks)
    return f'<?xml version="1.0"?><kml {spaces}><Document>{body}</Document></kml>'


def gx_track(rows=slice(None)):
    times = "".join(f"<when>{stamp}</when>" for stamp in STAMPS[rows])
    points = "".join(f"<gx:coord>{x} {y} 5</gx:coord>" for x, y in XY[rows])
    return f"<gx:Track>{times}{points}</gx:Track>"


def gpx(*segments, timed=True):
    point = '<trkpt lon="{}" lat="{}">' + "<time>{}</time>" * timed + "</trkpt>"
    parts = ("".join(map(point.format, LON[rows], LAT[rows], STAMPS[rows])) for rows in segments)
    body = "".join(f"<trkseg>{part}</trkseg>" for part in parts)
    return f'<?xml version="1.0"?><gpx version="1.1" creator="test"><trk>{body}</trk></gpx>'


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def in_m(times):
    line = ", ".join(f"{x} {y} {t}" for (x, y), t in zip(XY, times, strict=True))
    return f'id,wkt\na,"SRID=4326;LINESTRING M ({line})"\n'


PIN = "<name>Start</name><Point><coordinates>1,2</coordinates></Point>"
LINE = {"type": "LineString", "coordinates": XY}
MOVING = {"type": "MovingPoint", "coordinates": XY, "datetimes": STAMPS}
MOVING_FEATURE = {"type": "Feature", "properties": {"name": "a"}, "temporalGeometry": MOVING}
TIMED_LINES = {
    "a.kml": kml(PIN, gx_track()),
    "multi.kml": kml(f"<gx:MultiTrack>{gx_track()}</gx:MultiTrack>"),
    "m.csv": in_m(SECONDS),
    "m in ms.csv": in_m(np.multiply(SECONDS, 1000)),
    "moving.json": MOVING_FEATURE,
    "collection.json": {"type": "FeatureCollection", "features": [MOVING_FEATURE]},
    "trajectory.json": feature(LINE, datetimes=STAMPS),
    "from gpx.geojson": feature(LINE, coordinateProperties={"times": STAMPS}),
    "xyzt.geojson": feature(
        LINE | {"coordinates": [[*p, 0, t] for p, t in zip(XY, SECONDS, strict=True)]}
    ),
    "xyt.geojson": feature(
        LINE | {"coordinates": [[*p, t] for p, t in zip(XY, SECONDS, strict=True)]}
    ),
    "deck.geojson": feature(LINE, timestamps=SECONDS),
}


@pytest.mark.parametrize("name", TIMED_LINES)
def test_a_time_for_each_vertex(tmp_path, name):
    assert_is_the_track(path := saved(tmp_path / name, TIMED_LINES[name]))
    assert isinstance(load(path, want="tracks"), Fixes)
    lines = gt.read(path)
    assert len(lines) == 1 and holds_fixes(lines)
    assert gt.build_tracks(lines).duration.tolist() == [60 * (N - 1)]


def test_times_in_the_m_of_a_geopackage(tmp_path):
    line = gt.read(saved(tmp_path / "a.csv", in_m(SECONDS))).geometry[0]
    table = pa.table({"geom": [shapely.to_wkb(line, flavor="iso")]})
    options = {"geometry_name": "geom", "geometry_type": "Unknown", "crs": "EPSG:4326"}
    pyogrio.write_arrow(table, tmp_path / "a.gpkg", **options)
    assert_is_the_track(tmp_path / "a.gpkg")


def test_times_in_the_m_of_points(tmp_path):
    cells = [f"SRID=4326;POINT M ({x} {y} {t})" for (x, y), t in zip(XY, SECONDS, strict=True)]
    assert_is_the_track(saved(tmp_path / "a.csv", pd.DataFrame({"wkt": cells})))


def test_distances_in_m_are_no_times(tmp_path):
    assert not holds_fixes(load(saved(tmp_path / "a.csv", in_m(range(N))), want="tracks"))


def test_timed_points_win_over_the_trail_between_them(tmp_path):
    point = "<TimeStamp><when>{}</when></TimeStamp><Point><coordinates>{},{}</coordinates></Point>"
    step = "<LineString><coordinates>{},54.5 {},54.5</coordinates></LineString>"
    marks = [*map(point.format, STAMPS, LON, LAT), *map(step.format, LON, LON[1:])]
    assert_is_the_track(saved(tmp_path / "a.kml", kml(*marks)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gpx", gpx(slice(10), slice(10, N))),
        ("a.gpx", gpx(slice(10), slice(10, N), timed=False)),
        ("a.kml", kml(gx_track(slice(10)), gx_track(slice(10, N)))),
        (
            "a.kml",
            kml(f"<gx:MultiTrack>{gx_track(slice(10))}{gx_track(slice(10, N))}</gx:MultiTrack>"),
        ),
    ],
    ids=["timed", "untimed", "placemarks", "multitrack"],
)
def test_no_track_spans_two_segments(tmp_path, name, content):
    tracks = gt.build_tracks(gt.read(saved(tmp_path / name, content)))
    assert tracks.n_fixes.tolist() == [10, 20]


def test_a_recording_is_not_taken_for_one_trip(tmp_path):
    found = load(saved(tmp_path / "a.gpx", gpx(slice(N)))).with_schema().schema
    assert (found.mover, found.trip, found.segment) == (["track"], [], ["track_seg_id"])


def test_timed_untimed_and_one_time_on_every_point(tmp_path):
    saved(tmp_path / "a.gpx", timed := gpx(slice(N)))
    saved(tmp_path / "b.gpx", gpx(slice(N), timed=False))
    saved(
        tmp_path / "c.gpx",
        gpx(slice(N), timed=False).replace("</trkpt", f"<time>{STAMPS[0]}</time></trkpt"),
    )
    saved(tmp_path / "d.gpx", " \n  " + timed)
    assert gt.build_tracks(gt.read(tmp_path / "*.gpx")).n_fixes.tolist() == 4 * [N]
    unset = gpx(slice(N), timed=False).replace(
        "</trkpt", "<time>1970-01-01T00:00:00Z</time></trkpt"
    )
    assert gt.build_tracks(gt.read(saved(tmp_path / "e.gpx", unset))).n_fixes.tolist() == [N]


RECORDS = ONE.to_dict("records")
NESTED = [{"at": {"lat": y, "lng": x}, "ts": t} for (x, y), t in zip(XY, SECONDS, strict=True)]
POINTS = [
    feature({"type": "Point", "coordinates": p}, time=t) for p, t in zip(XY, STAMPS, strict=True)
]
JSON = {
    "records": RECORDS,
    "wrapped": {"timestamp": 1.7e9, "errors": [{"code": 1}], "data": {"positions": RECORDS}},
    "by vehicle": [{"mmsi": 1, "track": RECORDS}],
    "nested": NESTED,
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "columns": ONE.to_dict("list"),
    "pandas": ONE.to_json(),
    "split": ONE.to_json(orient="split"),
    "bare features": POINTS,
    "features in lines": "\n".join(map(json.dumps, POINTS)),
    "points in records": [{"loc": p["geometry"], **p["properties"]} for p in POINTS],
}


@pytest.mark.parametrize("how", JSON)
def test_json_records(tmp_path, how):
    assert_is_the_track(saved(tmp_path / "a.json", JSON[how]))


STREAMS = {"latlng": [[y, x] for x, y in XY], "time": [*range(0, 60 * N, 60)], "watts": [90] * N}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", {name: {"data": data, "original_size": N} for name, data in STREAMS.items()}),
        ("a.json", [{"type": name, "data": data} for name, data in STREAMS.items()]),
        ("a.json", STREAMS),
        ("a.csv", pd.DataFrame(STREAMS)),
    ],
    ids=["by name", "listed", "bare", "table"],
)
def test_streams_keep_their_elapsed_time(tmp_path, name, content):
    assert_is_the_track(path := saved(tmp_path / name, content), timed=False)
    assert gt.build_tracks(gt.read(path)).duration.tolist() == [60 * (N - 1)]


@pytest.mark.parametrize("in_lines", [False, True])
@pytest.mark.parametrize("ids", [(7, 2), ("b", "a")])
def test_the_id_of_a_feature_names_its_mover(tmp_path, ids, in_lines):
    features = [point | {"id": ids[i % 2]} for i, point in enumerate(POINTS)]
    whole = {"type": "FeatureCollection", "features": features}
    content = "\n".join(map(json.dumps, features)) if in_lines else whole
    fixes = gt.read(saved(tmp_path / "a.geojson", content))
    assert fixes["id"].tolist() == [*ids] * (N // 2)
    assert fixes.geometry.x.tolist() == LON


def test_json_with_a_list_for_each_mover(tmp_path):
    tracks = gt.build_tracks(gt.read(saved(tmp_path / "a.json", {"ann": RECORDS, "bob": RECORDS})))
    assert tracks.mover.tolist() == ["ann", "bob"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", {"status": "ok"}, "no position.*'status'"),
        ("a.json", [1, 2], "no records"),
        ("a.json", '[{"lon": 1.5,\n"lat": }]', "line 2, expecting value"),
        ("a.txt", "$GPGGA,090000,5430.0,N,00315.0,W,1,08,0.9,5.4,M,,M,,*47\n" * 5, "NMEA"),
        ("a.nmea", "!AIVDM,1,1,,A,13u?etPv2;0n:dDPwUM1U1Cb069D,0*24\n" * 5, "NMEA"),
        ("a.fit", "\x0e\x10.FIT", "not one that geotraj or GDAL reads"),
    ],
)
def test_refusals_name_the_real_cause(tmp_path, name, content, cause):
    with pytest.raises(gt.GeotrajError, match=cause):
        gt.read(saved(tmp_path / name, content))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", ["a.gdb", "a.gml", "a.sqlite", "a.tab", "a.mif"])
def test_other_formats_of_gdal(tmp_path, name, zipped):
    (folder := tmp_path / "export").mkdir()
    driver = {"a.gdb": "OpenFileGDB", "a.gml": "GML", "a.sqlite": "SQLite"}.get(
        name, "MapInfo File"
    )
    frame = gpd.GeoDataFrame({"time": STAMPS}, geometry=shapely.points(XY), crs=4326)
    frame.to_file(folder / name, driver=driver)
    if zipped:
        assert zipfile.is_zipfile(shutil.make_archive(folder, "zip", tmp_path, "export"))
    assert_is_the_track(tmp_path / "export.zip" if zipped else folder / name)


@pytest.mark.parametrize(("stated", "crs"), [({}, 4326), ({"crs": "EPSG:4258"}, 4258)])
def test_parquet_with_only_its_own_type_for_geometry(tmp_path, stated, crs):
    class Wkb(pa.ExtensionType):
        def __arrow_ext_serialize__(self):
            return json.dumps(stated or {"crs": "OGC:CRS84"}).encode()

        @classmethod
        def __arrow_ext_deserialize__(cls, storage, _):
            return cls(storage, "geoarrow.wkb")

    column = Wkb(pa.binary(), "geoarrow.wkb").wrap_array(
        pa.array(shapely.to_wkb(shapely.points(XY)))
    )
    pq.write_table(pa.table({"g": column}), path := tmp_path / "a.parquet", store_schema=False)
    if "Geometry" not in str(pq.read_metadata(path).schema):
        pytest.skip("this pyarrow does not write the type")
    assert ((frame := gt.read(path)).crs, frame.geometry.x.tolist()) == (crs, LON)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Città", "Forlì"]),
        ("cp1252", ["Peña"]),
        ("cp1252", ["Tromsø", "£ 5", "µg/m³"]),
        ("cp1250", ["Łódź", "Gdańsk", "Świnoujście"]),
        ("cp1251", ["Волга"]),
        ("cp1253", ["Πειραιάς"]),
        ("shift_jis", ["東京丸 さくら"]),
        ("utf-16-be", ["Læsø"]),
    ],
)
def test_the_encoding_is_found_and_named(tmp_path, caplog, encoding, names):
    table = pd.concat([ONE.assign(ship="plain")] * 200 + [ONE[: len(names)].assign(ship=names)])
    (tmp_path / "a.csv").write_bytes(table.to_csv(index=False).encode(encoding))
    with caplog.at_level(logging.INFO, "geotraj"):
        assert gt.read(tmp_path / "a.csv").ship.tolist() == table.ship.tolist()
    assert "was read as" in caplog.text


def test_a_schema_from_a_sample_reads_any_part_alike():
    table = ONE.assign(time=(START + pd.to_timedelta(range(N), "D")).strftime("%d/%m/%Y"))
    part = table[table.time.str[:2].astype(int) <= 12]
    fixes = Fixes(part, part[["lon", "lat"]].to_numpy(), None, schema=schema(table))
    assert set(fixes.times.dt.month) == {4}


@pytest.mark.parametrize("rows", [slice(0), slice(1, 2)])
def test_a_part_with_no_time_has_the_zone_of_the_whole(rows):
    table = ONE.assign(time=ONE.time.where(ONE.index != 1))
    part = Fixes(table[rows], np.array(XY)[rows], None, schema=schema(table))
    assert part.times.dtype == "datetime64[us, UTC]"


def test_a_day_that_the_month_has_not():
    with pytest.raises(gt.GeotrajError, match=r"'year \+ month \+ day'"):
        schema(ONE.drop(columns="time").assign(year=2023, month=2, day=30))


def test_making_points_leaves_a_paused_collector_as_it_was():
    gc.disable()
    try:
        mine = [[]]
        points_at(np.zeros((100_001, 2)))
        assert any(young is mine for young in gc.get_objects(0))
        assert not gc.isenabled()
    finally:
        gc.enable()
