"""Small scenes, each of which goes wrong without one rule."""

from operator import itemgetter

import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoSeries
from hypothesis import given
from hypothesis import strategies as st

import geotraj as gt
from benchmarks.lanes_scenes import SCENES, E, N, O, Scene, W, roundabout
from benchmarks.lanes_scores import against_scene
from geotraj.lanes.axis import STAY, disjoint


def test_the_rim_of_a_fork_makes_no_lane_of_its_own():
    lanes = gt.find_lanes(gt.build_tracks(gt.datasets.ferries())).lanes
    assert len(lanes) == 9
    assert lanes["length"].min() > 5000


@pytest.mark.parametrize(("block", "step"), [(60, 30), (200, 300)])
def test_streets_a_block_apart_keep_their_own_junctions(block, step):
    ways = [([(0, y), (6000, y)], 40) for y in (0, block)]
    ways += [([(3000, -2000), (3000, 0), (6000, 0)], 30), ([(3000, -2000), (3000, 2000)], 30)]
    ways += [([(0, block), (3000, block), (3000, 2000)], 30)]
    nodes = gt.find_lanes(Scene(ways, [], step=step).tracks()).nodes
    y = nodes[nodes.n_in + nodes.n_out > 2].geometry.y
    assert sorted(y) == pytest.approx([0, block], abs=block / 5)


def test_a_lane_ends_where_its_traffic_doubles_back():
    lanes = gt.find_lanes(Scene([([(0, 0), (2000, 0), (0, 1)], 30)], []).tracks()).lanes
    assert lanes["length"].tolist() == pytest.approx([2000, 2000], rel=0.03)


def test_a_frayed_end_cuts_no_lane():
    scene = Scene([([(0, 0), (x, 0)], 20) for x in (20_000, 20_100, 20_200)], [])
    assert gt.find_lanes(scene.tracks()).lanes.n_tracks.tolist() == [60]


def test_a_few_tracks_against_a_busy_lane_are_found(monkeypatch):
    monkeypatch.setattr("geotraj.lanes.seeds.FEWEST_SEEDS", 32)
    monkeypatch.setattr("geotraj.lanes.seeds.VERTICES_PER_SEED", 10**9)
    scene = Scene([([(0, 0), (2000, 0)], 1000), ([(2000, 0), (0, 0)], 6)], [], step=100)
    assert gt.find_lanes(scene.tracks()).lanes.n_tracks.tolist() == pytest.approx([1000, 6], 0.01)


def test_tracks_that_keep_alongside_a_lane_are_counted():
    x = np.arange(0, 3000, 20.0)
    y = np.r_[np.linspace(-10, 10, 40), -35, -32, 32, 35][:, None] + 0 * x
    xy = np.stack([x + 0 * y, y], axis=-1) + np.random.default_rng(0).normal(0, 1, (*y.shape, 2))
    assert gt.find_lanes(GeoSeries(shapely.linestrings(xy))).lanes.n_tracks.tolist() == [44]


def test_a_lane_turns_at_the_corner_that_sparse_fixes_cut():
    (lane,) = gt.find_lanes(Scene([([W, O, N], 200)], [], step=250).tracks()).lanes.geometry
    assert lane.hausdorff_distance(shapely.LineString([W, O, N])) < 25


def test_a_mover_that_waits_at_the_side_does_not_bend_its_lane():
    rng, lines = np.random.default_rng(0), []
    for x in np.linspace(1000, 9000, 20):
        along, y = np.arange(rng.uniform(0, 200), 10_000, 200), rng.normal(0, 10)
        along = np.sort(np.append(along, x + rng.normal(0, 1, 30)))
        lines.append(shapely.linestrings(along, y + 0 * along))
    (lane,) = gt.find_lanes(GeoSeries(lines)).lanes.geometry
    assert np.ptp(shapely.get_coordinates(shapely.clip_by_rect(lane, 500, -99, 9500, 99))[:, 1]) < 4


@pytest.mark.parametrize("seed", range(6))
def test_lanes_that_cross_at_a_sharp_angle_share_no_node(seed):
    scene = Scene([([(-1400, 0), (600, 0)], 40), ([(-600, -180), (1500, 450)], 30)], [])
    assert gt.find_lanes(scene.tracks(seed)).lanes.n_tracks.tolist() == [40, 30]


def test_a_small_roundabout_is_not_made_one_node():
    scene = roundabout(25)._replace(step=8)
    met, extra, _ = against_scene(scene, found := gt.find_lanes(scene.tracks()))
    assert (met.all(), extra) == (True, 0)
    assert found.lanes.distance(shapely.Point(O)).min() > 18


def test_a_turn_that_too_few_take_cuts_no_lane():
    ways = [([W, E], 40), ([(-1000, 100), (1000, 100)], 40), ([W, O, (0, 100), (1000, 100)], 3)]
    assert len(gt.find_lanes(Scene(ways, [], scatter=7).tracks()).lanes) == 2


def test_tracks_that_touch_a_lane_in_passing_are_not_on_it():
    touches = [
        ([(x, -2000), (x, 0), (x + 100, 0), (x + 100, 2000)], 1) for x in range(-900, 900, 50)
    ]
    found = gt.find_lanes(Scene([([W, E], 20), *touches], []).tracks())
    assert found.lanes.n_tracks.tolist() == [20]
    assert found.passes.track.max() == 19


def test_the_next_voyage_back_is_no_turn():
    out, back = [(0, 0), (60_000, 0)], [(60_000, 3000), (0, 3000)]
    tracks = Scene([(out, 30), (back, 30)], [], scatter=1500, step=500, noise=0.01).tracks()
    days = pd.date_range("2024-01-01", periods=60)
    found = gt.find_lanes(tracks.assign(mover=np.arange(60) % 30, t_start=days))
    assert (len(found.lanes), len(found.nodes)) == (2, 4)


def test_chance_threads_in_a_broad_lane_are_no_lanes():
    for seed in range(8):
        scene = Scene([([W, E], 150)], [], scatter=20, step=10, drift=0, noise=0.01)
        assert gt.find_lanes(scene.tracks(seed)).lanes.n_tracks.tolist() == [150]


def test_a_short_lane_of_noisy_fixes_is_found_if_it_is_alone():
    scene = Scene([([O, E], 12)], [], scatter=30, step=60, drift=0, noise=1.3)
    assert gt.find_lanes(scene.tracks()).lanes.n_tracks.tolist() == [12]


def test_a_broad_lane_takes_no_short_tracks_from_far_beside_it():
    broad = Scene([([(0, 0), (1e5, 0)], 40)], [], scatter=2000, step=1000).tracks()
    short = [shapely.linestrings([x, x + 20_000], [8000] * 2) for x in range(0, 80_000, 8000)]
    found = gt.find_lanes(GeoSeries([*broad.geometry, *short]))
    assert found.passes.track.max() == 39


def test_a_narrow_lane_keeps_its_stragglers_from_a_broad_one():
    x = np.arange(0, 30_000, 50.0)
    y = np.r_[np.linspace(-10, 10, 40), -35, -32, 32, 35, np.linspace(-900, 900, 30)][:, None]
    xy = np.stack(np.broadcast_arrays(x, y), -1) + np.random.default_rng(0).normal(
        0, 1, (74, 600, 2)
    )
    found = gt.find_lanes(GeoSeries(shapely.linestrings(xy)))
    assert found.lanes.n_tracks.tolist() == pytest.approx([45, 29], abs=1)


def test_a_loop_off_a_lane_is_no_part_of_the_pass():
    detour = [([W, (x, 0), (x, 600), (x + 5, 0), E], 1) for x in range(-800, 800, 200)]
    found = gt.find_lanes(Scene([([W, E], 40), *detour], []).tracks())
    on_lane = (found.passes.end - found.passes.start).groupby(found.passes.track).sum()
    assert on_lane[40:].median() < 2200


def waiting(tracks, rng, share, scatter):
    """The tracks with 40 scattered fixes in place of this share of theirs."""
    for xy in map(shapely.get_coordinates, tracks.geometry):
        waits = np.where(rng.random(len(xy)) < share, 40, 1)
        noise = rng.normal(0, scatter, (waits.sum(), 2)) * (waits > 1).repeat(waits)[:, None]
        yield shapely.LineString(xy.repeat(waits, axis=0) + noise)


def test_passes_end_at_their_nodes_though_movers_wait():
    tracks = GeoSeries(waiting(SCENES["town"].tracks(), np.random.default_rng(0), 0.05, 5))
    found = gt.find_lanes(tracks)
    assert found.lanes.n_tracks.tolist() == [65, 60, 55, 25, 25, 20, 15]
    passes = found.passes[found.passes.counted]
    assert len(passes) > 0.8 * len(found.passes)
    ends = tracks[passes.track].interpolate(passes.end.to_numpy())
    nodes = found.nodes.geometry[found.lanes.to_node[passes.lane]]
    assert ends.distance(nodes, align=False).quantile(0.9) < 130


def test_scatter_that_goes_back_and_forth_cuts_no_lane():
    tracks = GeoSeries(waiting(SCENES["town"].tracks(), np.random.default_rng(0), 0.1, 8))
    counts = gt.find_lanes(tracks).lanes.n_tracks.tolist()
    assert counts == pytest.approx([65, 60, 55, 25, 25, 20, 15], abs=2)


def test_a_lane_that_leads_into_a_ring_is_kept():
    angles = np.linspace(0, 4 * np.pi, 80)
    way = [(-6000, -300), *zip(300 * np.sin(angles), -300 * np.cos(angles), strict=True)]
    for ways in [(way, 30)], [(way[::-1], 30)]:
        lanes = gt.find_lanes(Scene(ways, []).tracks()).lanes
        assert lanes.n_tracks.tolist() == pytest.approx([60, 30], abs=1)


def test_a_short_track_is_no_chance_touch():
    short = [([(x, 0), (x + 100, 0)], 1) for x in range(-900, 900, 200)]
    assert gt.find_lanes(Scene([([W, E], 20), *short], []).tracks()).passes.track.nunique() == 29


def test_short_and_wide_branches_are_not_lost_in_their_junction():
    ways = [([W, O, (600, y)], 40) for y in (-400, 400)]
    found = gt.find_lanes(Scene(ways, [], scatter=55, step=60).tracks())
    assert found.lanes.n_tracks.tolist() == pytest.approx([80, 40, 40], abs=2)


def test_a_few_tracks_about_the_middle_do_not_set_the_count():
    scene = Scene([([W, E], 30), ([(-150, 0), (150, 0)], 3)], [])
    assert gt.find_lanes(scene.tracks()).lanes.n_tracks.tolist() == [30]


def test_ships_that_swing_in_a_crowded_anchorage_make_no_lane():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 7, (200, 1)) + np.linspace(0, 25, 300) + rng.normal(0, 0.1, (200, 300))
    circles = rng.uniform(50, 200, (200, 1, 1)) * np.stack([np.cos(angles), np.sin(angles)], -1)
    xy = circles + rng.uniform(0, 2500, (200, 1, 2)) + rng.normal(0, 5, circles.shape)
    assert gt.find_lanes(GeoSeries(shapely.linestrings(xy))).lanes.empty


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(1, 15)), min_size=1, unique_by=itemgetter(0))
)
def test_stays_are_made_disjoint_and_lose_nothing(spans):
    stays = np.array([(a, a + n, 100 * a, 100 * a + n) for a, n in spans], STAY)
    parts = disjoint(stays)
    metres = [metre for part in parts for metre in range(int(part["start"]), int(part["end"]))]
    assert metres == sorted({metre for a, n in spans for metre in range(a, a + n)})
    assert set(stays["enters"]) <= set(parts["enters"])
