"""The generated scenes are what they say."""

import numpy as np
import pytest

import geotraj as gt
from geotraj.datasets import HARBOUR, Lane, ferries, harbour, scene, three_routes

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "make", [three_routes, lambda seed: harbour(20, seed), lambda seed: ferries(1, seed)]
)
def test_the_seed_decides_the_scene(make):
    assert make(1).equals(make(1))
    assert not make(1).geometry.equals(make(2).geometry)


def test_three_routes_head_north_east_east_and_south_east():
    tracks = three_routes()
    assert tracks.crs is None
    assert tracks.total_bounds == pytest.approx([0, 0, 100, 80], abs=2)
    heading = gt.features(tracks)[["head_east", "head_north"]].groupby(tracks["truth"]).mean()
    assert heading["head_north"].loc[0:].tolist() == pytest.approx([0.36, 0, -0.61], abs=0.02)
    assert (heading["head_east"].loc[0:] > 0.7).all()


def test_each_harbour_trip_is_one_track_at_its_speed():
    tracks = gt.build_tracks(harbour(200))
    assert tracks["n_fixes"].tolist() == [100] * 200
    counts = tracks["truth"].value_counts().sort_index()
    assert counts.tolist() == pytest.approx([60, *(1.4 * lane.share for lane in HARBOUR)], abs=1)
    np.testing.assert_allclose(tracks["length"] / tracks["duration"], tracks["speed"], rtol=0.1)


@pytest.mark.parametrize("n_trips", [1, 2, 7])
def test_a_tiny_harbour(n_trips):
    assert harbour(n_trips)["trip_id"].nunique() == n_trips


def test_a_lane_has_its_length_anywhere():
    fixes = scene([Lane([(10, 40), (90, 40)], spread=0)], 3, wanderers=0, centre=(180, 80))
    assert gt.build_tracks(fixes)["length"].tolist() == pytest.approx([80_000] * 3, rel=0.002)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: harbour(0), "n_trips must"),
        (lambda: harbour(2.5), "n_trips must"),
        (lambda: harbour(10**12), "memory"),
        (lambda: harbour(5, seed=-1), "seed must"),
        (lambda: ferries(0), "days must"),
        (lambda: three_routes("one"), "seed must"),
        (lambda: scene(HARBOUR, 5, n_fixes=1), "n_fixes must"),
        (lambda: scene(HARBOUR, 5, wanderers=30), "wanderers must"),
    ],
)
def test_a_bad_option_is_named(call, message):
    with pytest.raises(gt.GeotrajError, match=message):
        call()
