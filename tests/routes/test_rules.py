"""A small scene for each rule of the default method, and for each column that describes a route."""

import numpy as np
import pandas as pd
import pytest
import shapely

import geotraj as gt
from benchmarks.scenes import score, street_grid
from geotraj.ground.packed import pack_lines
from geotraj.routes import adaptive, bundles
from geotraj.routes.shapes import steady_shapes
from tests.routes.scenes import UTM, bundle, layer, mined, on_globe, ports_scene, strays

pytestmark = pytest.mark.filterwarnings("error", "ignore:Conversion of an array")
STRAIGHT = [(0, 0), (40_000, 0)]
BENT = [(0, 0), (15_000, 2000), (25_000, 15_000), (40_000, 17_000)]
BLOCK = [(0, 0), (3000, 0), (3000, 2000), (0, 2000), (0, 0)]


def trips(way, first, last, n, spread=100.0, aside=0.0, taper=0.0, seed=0):
    """Lines along a way between two shares of it, each at its own offset to the left."""
    rng, line = np.random.default_rng(seed), shapely.LineString(way)
    first, last = (np.broadcast_to(share, n)[:, None] for share in (first, last))
    shares = first + (last - first) * np.linspace(0, 1, 40)

    def at(shares):
        shares = shares % 1 if line.is_closed else shares.clip(0, 1)
        points = shapely.line_interpolate_point(line, shares.ravel(), normalized=True)
        return shapely.get_coordinates(points).reshape(n, -1, 2)

    ahead = at(shares + 0.02) - at(shares - 0.02)
    left = ahead[..., ::-1] * [-1, 1] / np.linalg.norm(ahead, axis=2, keepdims=True)
    shift, tilt = rng.normal(0, spread, (2, n, 1))
    offsets = (aside + shift + tilt / 3 * np.cos(np.pi * shares)) * (1 - taper * shares)
    return list(shapely.linestrings(at(shares) + left * offsets[..., None]))


def counts(lines):
    return mined(layer(lines)).routes["n_tracks"].tolist()


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("length", "way"), [(40, BENT), (100, [(0, 0), (100_000, 0)])])
def test_sharp_ends_make_services_in_either_direction(length, way, reverse):
    lines = [x for km in (0, 10, 20) for x in trips(way, km / length, 1, 100, seed=km)]
    found = mined(layer(shapely.reverse(lines) if reverse else lines))
    assert score(np.repeat([0, 1, 2], 100), found.tracks["route"]) == 1


def test_trips_that_all_end_half_way_are_a_service():
    assert counts(trips(STRAIGHT, 0, 1, 100) + trips(STRAIGHT, 0, 0.5, 20, seed=1)) == [100, 20]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("way", [STRAIGHT, BENT])
def test_scattered_starts_are_one_route(way, seed):
    starts = np.random.default_rng(seed).uniform(0, 0.6, 200)
    route = mined(layer(trips(way, starts, 1, 200, seed=seed))).routes.squeeze()
    assert route["n_tracks"] >= 195
    assert route["n_full"] < 70


def test_no_chance_gap_among_scattered_starts_makes_a_service():
    starts = np.random.default_rng(0).uniform(0, 0.3, (60, 70))
    n_routes = [len(gt.mine_routes(layer(trips(BENT, s, 1, 70))).routes) for s in starts]
    assert sum(n_routes) <= 61


def test_a_tight_handful_is_a_route_though_a_stray_is_near():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (600, 2))
    chords = list(shapely.linestrings(20_000 * np.stack([np.cos(angles), np.sin(angles)], -1)))
    few, stray = trips(STRAIGHT, 0, 1, 5, 50), bundle([(0, 0), (20_000, 500), (40_000, 0)], 1, 1)
    assert len(counts(chords + few + stray)) == 1


def test_late_joiners_count_as_tracks_but_do_not_describe_the_route():
    starts = np.append(np.zeros(40), np.random.default_rng(0).uniform(0.3, 0.6, 60))
    tracks = layer(trips(STRAIGHT, starts, 1, 100), duration=4000 * (1 - starts))
    found = mined(tracks)
    route = found.routes.squeeze()
    assert (route["n_tracks"], route["n_full"], route["duration"]) == (100, 40, 4000)
    assert route["length"] == pytest.approx(40_000, rel=0.01)
    assert found.regions.geometry[route["origin"]].contains(shapely.Point(0, 0))


def test_stands_in_one_terminal_are_one_end():
    long = trips([(0, 5000), (9000, 5000)], 0, 1, 200, 5)
    short = [x for first in (0, 0.1) for x in trips([(0, 0), (2500, 0)], first, 1, 40, 5)]
    assert counts(long + short) == [200, 80]


def test_where_sparse_fixes_fall_makes_no_service():
    line, rng = shapely.LineString([(0, 0), (5000, 2500), (9000, 1000)]), np.random.default_rng(0)
    firsts = rng.choice([0, 0.17], (120, 1)) + rng.uniform(0, 0.02, (120, 1))
    fixes = shapely.line_interpolate_point(line, firsts + np.arange(5) / 5, normalized=True)
    lines = shapely.linestrings(rng.normal(shapely.get_coordinates(fixes).reshape(-1, 5, 2), 15))
    assert len(mined(layer(lines)).routes) == 2
    (n,) = mined(layer(lines, n_fixes=[5] * 120)).routes["n_tracks"]
    assert n >= 115


def test_a_second_round_from_the_same_place_is_a_service():
    one, both = BLOCK, [*BLOCK, (-2000, 0), (-2000, -2000), (0, -2000), (0, 0)]
    assert counts(bundle(one, 30, 10, vertices=60) + bundle(both, 20, 10, vertices=90)) == [30, 20]


def test_trips_that_go_on_round_a_block_are_a_service():
    there = [(-9000, 0), (0, 0)]
    assert counts(bundle(there, 30, 10) + bundle(there + BLOCK[1:], 20, 10, vertices=90)) == [
        30,
        20,
    ]


def test_where_a_loop_is_joined_puts_no_tracks_beside_it():
    starts = np.random.default_rng(11).random(200)
    assert counts(trips(BLOCK, starts, starts + 1, 200, 10, seed=11)) == [200]


@pytest.mark.parametrize("seed", range(3))
def test_a_loop_joined_anywhere_is_one_route(seed, tmp_path):
    starts = np.random.default_rng(seed).random(200)
    tracks = layer(trips(BLOCK, starts, starts + 1, 200, 10, seed=seed), UTM)
    found = mined(tracks)
    route = found.routes.squeeze()
    assert (route["n_tracks"], route["loop"], route["origin"]) == (200, True, -1)
    assert route["length"] == pytest.approx(10_000, rel=0.06)
    gt.write(found.routes, path := tmp_path / f"routes{('.csv', '.shp', '.gpkg')[seed]}")
    assert (gt.match_routes(tracks, gt.read(path))["route"] == 0).all()


@pytest.mark.parametrize(("n", "ragged"), [(3, 0), (60, 0), (60, 0.4)])
def test_a_round_trip_takes_neither_direction(n, ragged):
    there, rounds = (
        trips(STRAIGHT, 0, 1 - np.linspace(0, ragged, n), n, 30),
        bundle([*STRAIGHT, (0, 0)], 10, 30),
    )
    route = mined(layer([*there, *shapely.reverse(there), *rounds])).tracks["route"].to_numpy()
    assert set(route[:n]) & set(route[n:]) <= {-1}
    assert (route[-10:] >= 0).all()


def test_a_few_depot_runs_do_not_draw_the_line():
    depot = bundle([(-9000, 20_000), *STRAIGHT], 4)
    tracks = layer(trips(STRAIGHT, 0, 1, 30) + depot)
    assert mined(tracks).routes["length"].tolist() == pytest.approx([40_000], rel=0.01)
    far = bundle([(-30_000, 30_000), *STRAIGHT], 1)
    shapes = steady_shapes(pack_lines(layer(trips(STRAIGHT, 0, 1, 15) + far)), 64)
    assert bundles.bundle(shapes, np.arange(16), "dtw").line < 15


@pytest.mark.parametrize("seed", range(3))
def test_touching_lanes_that_converge_stay_apart(seed):
    sizes, ends = (60, 270, 140), np.abs(np.random.default_rng(seed).normal(0, 0.04, (2, 270)))
    lines = [
        line
        for lane, n in enumerate(sizes)
        for line in trips(BENT, ends[0, :n], 1 - ends[1, :n], n, 500, 2300 * lane, 0.8, seed + n)
    ]
    found = mined(layer(lines))
    assert len(found.routes) == 3
    assert score(np.repeat([0, 1, 2], sizes), found.tracks["route"]) > 0.85


@pytest.mark.parametrize("seed", range(4))
def test_straight_tracks_across_a_circle_hide_no_route_and_make_none(seed):
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, (1000, 2))
    chords = list(shapely.linestrings(10_000 * np.stack([np.cos(angles), np.sin(angles)], -1)))
    assert counts(chords) == []
    (n,) = counts(chords + bundle([(-10_000, 0), (6000, 8000)], 30, 40))
    assert 30 <= n <= 33


def test_strays_about_a_route_are_no_second_route():
    bends = np.random.default_rng(0).uniform((2000, -900), (8000, 900), (14, 2))
    detours = [
        shapely.LineString([(0, 0), (x, y + 300 * np.sign(y)), (10_000, 0)]) for x, y in bends
    ]
    assert counts(bundle([(0, 0), (10_000, 0)], 60, 5) + detours) == [60]


@pytest.mark.parametrize(("fans", "n_routes"), [((1, 1), 0), ((0, 1), 1)])
def test_ships_that_fan_out_at_both_ends_share_a_lane_and_no_route(fans, n_routes):
    ends = np.random.default_rng(0).uniform(-12_000, 12_000, (40, 2)) * fans
    lines = [[(-20_000, a), (0, 0), (25_000, 0), (45_000, b)] for a, b in ends]
    found = mined(layer(shapely.linestrings(lines)))
    assert len(found.routes) == n_routes
    assert (found.tracks["fate"] == "diffuse").any() == (not n_routes)


def test_many_overlapping_routes():
    tracks = street_grid(150, 10)
    assert score(tracks["truth"], gt.mine_routes(tracks).tracks["route"]) > 0.97


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize("timed", [False, True])
def test_copied_rows_change_no_route(copies, timed):
    tracks = ports_scene()
    if timed:
        tracks = tracks.assign(mover="a", t_start=pd.date_range("2024", periods=len(tracks)))
    once, again = mined(tracks), mined(pd.concat([tracks] * copies))
    assert again.tracks["route"].tolist() == once.tracks["route"].tolist() * copies
    assert again.routes.geometry.equals(once.routes.geometry)


def test_equal_lines_at_other_times_are_trips():
    tracks = layer(strays(12) * 5, mover="a", t_start=pd.date_range("2024", periods=60))
    assert mined(tracks).routes["n_tracks"].tolist() == [5] * 12


def test_past_the_sample_a_rare_route_is_still_found(monkeypatch):
    monkeypatch.setattr(adaptive, "MOST_TRACKS", 100)
    assert counts(trips(STRAIGHT, 0, 1, 900) + trips(BENT, 0, 1, 6)) == [900, 6]


def test_opposites_run_the_same_way_back():
    lines = bundle(STRAIGHT, 30) + bundle(STRAIGHT[::-1], 20) + bundle(BENT[::-1], 10)
    assert mined(layer(lines)).routes["opposite"].tolist() == [1, 0, -1]


def test_dist_is_metres_from_the_line_for_every_track():
    shuffle = shapely.LineString([(20_000, 3000), (19_900, 3000)])
    lines = [*trips(STRAIGHT, 0, 1, 30), *trips(BENT, 0, 1, 20), shuffle]
    found = mined(layer([*lines, *shapely.reverse(lines[:1])]))
    ways = np.append(found.routes.geometry.to_numpy(), found.routes.union_all())
    marks = shapely.line_interpolate_point(
        found.tracks.geometry.to_numpy()[:, None], np.linspace(0, 1, 200), normalized=True
    )
    gaps = shapely.distance(marks, ways[found.tracks["route"]][:, None])
    expected = np.sqrt((gaps**2).mean(axis=1))
    np.testing.assert_allclose(found.tracks["dist"], expected, rtol=0.05, atol=50)


def test_regions_are_tight_about_the_ends():
    regions = mined(layer(bundle(STRAIGHT, 50, 30) + trips(STRAIGHT, 0.04, 0.97, 3))).regions
    assert regions["n_starts"].tolist() == [50, 0]
    assert regions.area.max() < 700**2


def test_corridors_follow_the_traffics_width():
    found = mined(layer(trips(STRAIGHT, 0, 1, 150, 500, taper=0.9)))
    (corridor,) = found.corridors(0.9).geometry
    wide, narrow = (
        corridor.intersection(shapely.box(x, -9000, x + 1, 9000)).area for x in (2000, 38_000)
    )
    assert wide > 4 * narrow
    inside = found.tracks.intersection(corridor).length.sum() / found.tracks.length.sum()
    assert inside == pytest.approx(0.9, abs=0.04)


def test_traffic_lanes_and_shares(tmp_path):
    starts = pd.Timestamp("2024-05-01") + pd.to_timedelta(np.arange(102) % 2, "D")
    tracks = on_globe(ports_scene()).assign(t_start=starts)
    found = mined(tracks)
    assert found.traffic()["n_tracks"].tolist() == [20, 20, 15, 15, 10, 10]
    lengths = gt.features(tracks)["length"]
    assert found.share == pytest.approx(lengths[:90].sum() / lengths.sum())
    assert "lane" not in repr(found)
    assert f"{found.share:.0%} is on routes and {found.network.share:.0%} on" in found.summary()
    found.to_file(tmp_path / "found.gpkg")
    assert len(gt.read(tmp_path / "found.gpkg", layer="lanes")) == len(found.lanes) >= 3
