"""Small scenes, each of which goes wrong without one rule."""

import numpy as np
import pytest
import shapely
from geopandas import GeoSeries

import geotraj as gt
from benchmarks.lanes_scenes import Scene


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
