"""Crossings, against shapely and against cases worked out on paper."""

import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame, GeoSeries
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

import geotraj as gt
from tests.traffic.scenes import CENTRES, after_noon, driven, fixes_at, lines_of, on_globe

NORTHWARDS = shapely.LineString([(0, -100), (0, 100)])
AS_GIVEN = {"stops": None, "max_speed": None, "max_gap": None}
on_a_grid = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=2, max_size=12)


def walks(n, seed):
    rng = np.random.default_rng(seed)
    xy = rng.normal(0, 400, (n, 40, 2)).cumsum(axis=1) + rng.uniform(-3000, 3000, (n, 1, 2))
    return pd.concat([fixes_at(way, mover=i) for i, way in enumerate(xy)], ignore_index=True), xy


def test_points_times_sides_and_speeds_are_those_of_shapely_step_by_step():
    fixes, xy = walks(30, 0)
    ends = np.random.default_rng(1).uniform(-4000, 4000, (25, 2, 2))
    steps = shapely.linestrings(np.stack([xy[:, :-1], xy[:, 1:]], axis=2))
    met = shapely.intersection(steps[..., None], shapely.linestrings(ends))
    mover, step, gate = np.nonzero(~shapely.is_empty(met))
    points, steps = met[mover, step, gate], steps[mover, step]
    (x, y), (u, v) = (ends[gate, 1] - ends[gate, 0]).T, (xy[mover, step + 1] - xy[mover, step]).T
    seconds = 60 * (step + shapely.line_locate_point(steps, points, normalized=True))
    order = np.lexsort([seconds, mover])

    found = gt.crossings(fixes, lines_of(*ends), **AS_GIVEN)
    assert len(found) == len(order) > 300
    assert found["gate"].tolist() == gate[order].tolist()
    assert found["mover"].tolist() == mover[order].tolist()
    assert found["direction"].tolist() == np.sign(x * v - y * u)[order].tolist()
    assert after_noon(found["time"]) == pytest.approx(seconds[order], abs=6e-4)
    assert found["speed"].to_numpy() == pytest.approx(shapely.length(steps)[order] / 60)
    assert shapely.distance(found.geometry.array, points[order]).max() < 1e-8
    assert list(found) == ["gate", "track_id", "mover", "time", "direction", "speed", "geometry"]


def test_the_time_in_each_area_is_that_of_shapely():
    fixes, xy = walks(30, 2)
    ring = shapely.Point(0, 0).buffer(3000).difference(shapely.Point(500, 0).buffer(1200))
    islands = shapely.box(-4000, 0, -1000, 2000).union(shapely.box(1000, -3000, 2000, 3000))
    areas = [ring, islands, shapely.box(-1e5, -1e5, 1e5, 1e5)]
    found = gt.crossings(fixes, GeoSeries(areas), **AS_GIVEN)
    steps = shapely.linestrings(np.stack([xy[:, :-1], xy[:, 1:]], axis=2))
    for gate, area in enumerate(areas):
        inside = 60 * shapely.length(shapely.intersection(steps, area)) / shapely.length(steps)
        own = found[found["gate"] == gate]
        total = own.groupby("mover")["duration"].sum().reindex(range(30), fill_value=0)
        assert total.to_numpy() == pytest.approx(inside.sum(axis=1), abs=0.01)
        began, ended = (shapely.intersects_xy(area, xy[:, end]) for end in (0, -1))
        borders = shapely.get_num_coordinates(shapely.intersection(steps, area.boundary)).sum()
        assert 2 * len(own) == borders + began.sum() + ended.sum()
        assert (own["direction"] == 0).sum() == began.sum()
    assert found["partial"][found["gate"] == 2].all()


@given(
    on_a_grid, st.sampled_from([[(1, 1), (5, 1), (3, 3), (5, 5), (1, 5)], [(2, 2), (6, 3), (2, 4)]])
)
def test_on_a_grid_a_ring_is_crossed_whenever_the_side_changes(way, corners):
    area, ring = shapely.Polygon(corners), shapely.LineString([*corners, corners[0]])
    shares = np.linspace(0, len(way) - 1, 4096 * (len(way) - 1) + 1)
    xy = np.column_stack([np.interp(shares, range(len(way)), axis) for axis in np.array(way).T])
    sides = shapely.contains_xy(area, xy) * 1 - ~shapely.intersects_xy(area, xy)
    changes = np.diff(sides[sides != 0]) // 2
    assert gt.crossings(lines_of(way), ring)["direction"].tolist() == changes[changes != 0].tolist()
    if len(set(way)) > 1:
        inside = shapely.intersects_xy(area, xy)
        inside = inside[1:] & inside[:-1] & (np.diff(xy, axis=0).any(axis=1) | (sides[1:] >= 0))
        assert len(gt.crossings(lines_of(way), area)) == (np.diff(inside * 1, prepend=0) > 0).sum()


@pytest.mark.parametrize(
    ("way", "directions", "seconds"),
    [
        ([(-50, 0), (0, 0), (50, 0)], [-1], [60]),
        ([(-50, 0), (0, 0), (-50, 10)], [], []),
        ([(50, 0), (0, 0), (50, 10)], [], []),
        ([(50, 0), (0, 0), (0, 50), (-50, 50)], [1], [60]),
        ([(0, 0), (50, 0)], [], []),
        ([(-50, 0), (0, 0)], [], []),
        ([(0, -200), (0, 200)], [], []),
        ([(-50, 100), (50, 100)], [-1], [30]),
        ([(-50, 101), (50, 101)], [], []),
        ([(-30, 0), (10, 0), (-10, 20), (30, 40)], [-1, 1, -1], [45, 90, 135]),
    ],
)
def test_a_crossing_goes_from_one_side_to_the_other(way, directions, seconds):
    found = gt.crossings(fixes_at(way), NORTHWARDS, **AS_GIVEN)
    assert found["direction"].tolist() == directions
    assert after_noon(found["time"]) == seconds


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("onwards", "directions"), [(6000, [-1]), (-6000, [])])
def test_a_ship_moored_on_the_gate_crosses_once_or_not_at_all(seed, onwards, directions):
    way = [(-6000, 0), (0, 0), (onwards, 0)]
    fixes = driven(way, speed=5, interval=60, waits=[(6000, 7200)], seed=seed)
    assert len(gt.build_tracks(fixes)) == 2
    assert len(gt.crossings(fixes, NORTHWARDS, **AS_GIVEN)) > 30
    assert gt.crossings(fixes, NORTHWARDS)["direction"].tolist() == directions


def test_a_visit_lasts_through_a_stop_but_not_through_a_silence():
    way = [(-6000, 0), (0, 0), (-6000, 0)]
    fixes = driven(way, speed=5, interval=60, noise=0, waits=[(6000, 7200)])
    port = shapely.box(-1000, -500, 1000, 500)
    visit = gt.crossings(fixes, port)
    assert after_noon(visit["time"]) + after_noon(visit["t_end"]) == [1000, 8600]
    assert visit[["track_id", "direction", "partial"]].to_numpy().tolist() == [[0, 1, False]]
    visits = gt.crossings(fixes.drop(index=range(20, 143)), port, max_gap="10min", stops=None)
    assert visits[["direction", "partial"]].to_numpy().tolist() == [[1, True], [0, True]]


def test_a_turn_inside_an_area_ends_the_trip_but_not_the_visit():
    laps = [(-6000, 0), (0, 0)] * 6 + [(-6000, 0)]
    fixes = driven(laps, interval=20)
    assert len(gt.build_tracks(fixes)) == 12
    visits = gt.crossings(fixes, shapely.box(-1000, -500, 1000, 500))
    assert visits["duration"].to_numpy() == pytest.approx([200] * 6, abs=3)


def test_a_gate_before_the_pier_is_crossed_both_ways():
    way = [(-6000, 0), (200, 0), (-6000, 0)]
    fixes = driven(way, speed=5, interval=120, waits=[(6200, 7200)])
    found = gt.crossings(fixes, NORTHWARDS)
    assert found[["track_id", "direction"]].to_numpy().tolist() == [[0, -1], [1, 1]]


@pytest.mark.parametrize("centre", CENTRES)
@pytest.mark.parametrize(("crs", "gates_crs"), [(4326, 4326), (4326, None), (None, 4326)])
def test_the_same_anywhere_on_the_globe(centre, crs, gates_crs):
    fixes, _ = walks(10, 3)
    gates = GeoSeries(
        [shapely.LineString([(-3000, -900), (3000, 900)]), shapely.box(-2e3, -2e3, 2e3, 2e3)]
    )
    expected = gt.crossings(fixes, gates, **AS_GIVEN)
    own = "+proj=aeqd +lon_0={} +lat_0={}".format(*CENTRES[centre])
    gates = on_globe(gates.segmentize(100), CENTRES[centre], gates_crs or own)
    found = gt.crossings(on_globe(fixes, CENTRES[centre], crs or own), gates, **AS_GIVEN)
    assert found[["gate", "mover", "direction"]].equals(expected[["gate", "mover", "direction"]])
    assert after_noon(found["time"]) == pytest.approx(after_noon(expected["time"]), abs=1)
    assert found.to_crs(own).set_crs(None, allow_override=True).distance(expected).max() < 5


@pytest.mark.parametrize("lon", [180, -180])
@pytest.mark.parametrize("way", [(179.99, -179.99), (179.99, 180.01), (179.99, -180, -179.99)])
def test_the_antimeridian_itself_as_a_gate(lon, way):
    track = lines_of([(x, 0) for x in way]).set_crs(4326)
    found = gt.crossings(track, lines_of([(lon, -1), (lon, 1)], [(0, -1), (0, 1)]).set_crs(4326))
    assert found[["gate", "direction"]].to_numpy().tolist() == [[0, -1]]


def test_a_long_step_follows_its_geodesic_in_web_mercator_too():
    track = lines_of([(-40, 60), (40, 60)]).set_crs(4326)
    gate = lines_of([(0, 50), (0, 80)]).set_crs(4326)
    middle = Geod(ellps="WGS84").npts(-40, 60, 40, 60, 1)[0][1]
    for crs in 4326, 3857:
        (lat,) = gt.crossings(track.to_crs(crs), gate.to_crs(crs)).to_crs(4326).geometry.y
        assert lat == pytest.approx(middle, abs=2e-5)


def test_lines_give_no_times_and_keep_their_own_columns():
    ways = lines_of([(-9, 0), (9, 0)], [(9, 1), (-9, 1)]).tolist()
    tracks = GeoDataFrame(
        {"speed": [7, 8, 9]}, geometry=[ways[0], None, ways[1]], index=list("abc")
    )
    gates = GeoDataFrame({"name": ["Sound"]}, geometry=[NORTHWARDS], index=[41])
    found = gt.crossings(tracks, gates)
    rows = found[["gate", "name", "track_id", "direction", "speed_in"]].to_numpy().tolist()
    assert rows == [[41, "Sound", "a", -1, 7], [41, "Sound", "c", 1, 9]]
    assert found[["mover", "time", "speed"]].isna().all(axis=None)


def test_times_keep_their_zone_and_a_period_limits_them():
    fixes = fixes_at([(-300, 0), (300, 0), (300, 50), (-300, 50)], kind="tug")
    fixes["time"] = fixes["time"].dt.tz_localize("Europe/Oslo")
    found = gt.crossings(fixes, NORTHWARDS, end="2024-05-01 12:02:30")
    assert found[["time", "kind"]].astype(str).to_numpy().tolist() == [
        ["2024-05-01 12:00:30+02:00", "tug"]
    ]


@pytest.mark.parametrize("n", [0, 1, 3])
@pytest.mark.parametrize("gate", [NORTHWARDS, shapely.box(0, 0, 1, 1)])
def test_no_crossing_gives_the_columns_and_the_crs(n, gate):
    fixes = fixes_at([(5, 5), (5.01, 5), (5.02, 5)]).set_crs(4326).iloc[:n]
    found = gt.crossings(fixes, shapely.clip_by_rect(gate, -1, -1, 2, 2), id="mover")
    assert (len(found), found.crs, found.columns[0]) == (0, fixes.crs, "gate")


@pytest.mark.parametrize(
    ("gates", "options", "words"),
    [
        (GeoSeries([NORTHWARDS, shapely.Point(0, 0)]), {}, "Gate 1 must be a line"),
        (GeoSeries([NORTHWARDS, None]), {}, "Gate 1 must be a line"),
        (shapely.Polygon([(0, 0), (1, 1), (2, 2)]), {}, "Gate 0 must be a line"),
        (GeoSeries([]), {}, "no gates"),
        ("gates.gpkg", {}, "geotraj.read"),
        (GeoSeries([NORTHWARDS], crs=32631), {}, "Only one of"),
        (NORTHWARDS, {"start": "2024-01-01"}, "start= is for fixes"),
    ],
)
def test_bad_input_is_refused(gates, options, words):
    with pytest.raises(gt.GeotrajError, match=words):
        gt.crossings(lines_of([(-9, 0), (9, 0)]), gates, **options)


def test_real_tracks_cross_where_shapely_says(data):
    tracks = gt.build_tracks(gt.read(data / "real" / "ais_hampton_roads.csv")).to_crs(32618)
    gate = lines_of([(-76.36, 36.93), (-76.32, 36.93)]).set_crs(4326).to_crs(32618)
    expected = tracks.intersection(gate[0]).count_coordinates()
    found = gt.crossings(tracks, gate)["track_id"].value_counts()
    assert found.to_dict() == expected[expected > 0].to_dict()
    assert found.sum() > 40
