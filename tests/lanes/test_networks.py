"""Generated networks, whose graphs and traffic are known."""

from itertools import pairwise

import momepy
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame

from benchmarks.lanes_scenes import SCENES, TOWN, Scene, random_town, wanderers
from benchmarks.lanes_scores import against_scene, at_gate, widths_astray
from geotraj import find_lanes


def frame(lines, **columns):
    return GeoDataFrame(geometry=list(lines)).assign(**columns)


def junctions(found):
    return found.nodes[found.nodes.n_in + found.nodes.n_out > 2]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", SCENES)
def test_junctions_and_counts(name, seed):
    scene = SCENES[name]
    tracks = scene.tracks(seed)
    found = find_lanes(tracks)
    assert len(junctions(found)) == len(scene.junctions)
    for point in shapely.points(np.reshape(scene.junctions, (-1, 2))):
        # Branches that part at 10° overlap for 23 scatters.
        assert junctions(found).distance(point).min() < max(
            (23 if name == "shallow fork" else 5) * scene.scatter, scene.step / 3
        )
    for middle, heading, count in scene.edges():
        left = heading[::-1] * [-4, 4] * scene.scatter
        gate = middle + left, middle - left
        if scene.partial:
            count = at_gate(tracks.geometry, *gate)[0]
        carried = at_gate(found.lanes.geometry, *gate, found.lanes.n_tracks)[0]
        assert carried == pytest.approx(count, rel=0.05, abs=bool(scene.partial))
    if not scene.partial:
        assert not ((found.nodes.n_in == 1) & (found.nodes.n_out == 1)).any()


def test_random_towns():
    scenes = enumerate(map(random_town, range(30)))
    scores = [against_scene(scene, find_lanes(scene.tracks(seed))) for seed, scene in scenes]
    met, extra, counts = map(np.hstack, zip(*scores, strict=True))
    assert met.all()
    assert np.count_nonzero(extra) <= 1
    assert counts.mean() > 0.99


def test_thousands_of_tracks_give_the_same_graph():
    found = find_lanes(Scene(TOWN, [], step=50).tracks(times=30))
    assert found.lanes.n_tracks.tolist() == pytest.approx(
        30 * np.r_[65, 60, 55, 25, 25, 20, 15], 0.01
    )


@pytest.mark.parametrize("name", ["town", "separation scheme", "sparse fixes", "roundabout"])
def test_corridors_hold_their_share_of_other_tracks(name):
    scene = SCENES[name]
    found = find_lanes(scene.tracks(0, times=3))
    others = scene.tracks(1, times=2).geometry
    held = others.intersection(found.corridors(0.9).union_all()).length.sum() / others.length.sum()
    assert 0.85 <= held <= 0.95


def test_width_holds_nine_tenths():
    scene = SCENES["separation scheme"]
    tracks = scene.tracks(times=3)
    y = shapely.get_coordinates(tracks.intersection(shapely.box(1e4, -1e4, 5e4, 0)))[:, 1]
    widths = find_lanes(tracks).lanes.width
    assert widths.tolist() == pytest.approx([np.ptp(np.quantile(y, [0.05, 0.95]))] * 2, rel=0.12)


def test_passes_give_each_tracks_lanes_in_order():
    tracks = SCENES["town"].tracks()
    found = find_lanes(tracks)
    lanes, passes = found.lanes, found.passes
    assert passes[passes.counted].groupby("lane").size().tolist() == lanes.n_tracks.tolist()
    assert found.share == pytest.approx(1, abs=0.02)
    sequences = passes.groupby("track").lane.agg(tuple)
    assert sorted(sequences.value_counts()[:4], reverse=True) == pytest.approx(
        [40, 25, 20, 15], abs=1
    )
    for sequence in sequences.value_counts().index[:4]:
        assert (
            lanes.to_node[list(sequence[:-1])].tolist()
            == lanes.from_node[list(sequence[1:])].tolist()
        )
    for name, node in ("start", "from_node"), ("end", "to_node"):
        at = tracks.geometry.iloc[passes.track].interpolate(passes[name].to_numpy())
        nodes = found.nodes.geometry[lanes[node][passes.lane]]
        assert at.distance(nodes, align=False).quantile(0.95) < 40


def test_momepy_and_networkx_route_on_the_layer_as_it_is():
    found = find_lanes(SCENES["roundabout"].tracks())
    graph = momepy.gdf_to_nx(found.lanes, directed=True)
    assert set(graph) == set(map(tuple, found.nodes.get_coordinates().to_numpy()))
    inward, outward = (found.nodes[found.nodes[name] == 0] for name in ("n_in", "n_out"))
    east = inward.get_coordinates().sort_values("x").iloc[-1]
    south = outward.get_coordinates().sort_values("y").iloc[0]
    metres = nx.shortest_path_length(graph, tuple(east), tuple(south), "length")
    assert metres == pytest.approx(1600 + 150 * np.pi, rel=0.02)


def test_a_ring_is_one_lane():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 7, (60, 1)) + np.linspace(0, 2 * np.pi, 200)
    xy = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * rng.normal(500, 4, (60, 1, 1))
    (lane,) = find_lanes(frame(shapely.linestrings(xy))).lanes.itertuples()
    assert lane.from_node == lane.to_node
    assert (lane.n_tracks, lane.length) == pytest.approx((60, 1000 * np.pi), rel=0.05)


def test_streets_and_a_fairway_in_one_file():
    sea = SCENES["separation scheme"].tracks().translate(2e4, 2e4)
    lanes = find_lanes(frame([*SCENES["town"].tracks().geometry, *sea])).lanes
    assert (lanes.width < 30).sum() == 7
    assert lanes.n_tracks[lanes.width > 1500].tolist() == pytest.approx([70, 60], rel=0.05)


def test_a_fairway_that_fans_out():
    x = np.linspace(0, 60_000, 300)
    y = np.random.default_rng(0).normal(size=(100, 1)) * (30 + 0.06 * (x - 15_000).clip(0))
    lanes = find_lanes(frame(shapely.linestrings(np.stack([x + 0 * y, y], axis=-1)))).lanes
    for x in 5_000, 20_000, 50_000:
        assert at_gate(lanes.geometry, (x, 1e4), (x, -1e4), lanes.n_tracks)[0] >= 95


def test_a_lane_is_cut_where_half_its_tracks_end():
    scene = Scene([([(0, 0), (1500, 0)], 30), ([(0, 0), (4000, 0)], 30)], [])
    lanes = find_lanes(scene.tracks()).lanes
    assert lanes.n_tracks.tolist() == [60, 30]
    assert lanes["length"].tolist() == pytest.approx([1500, 2500], rel=0.03)


def test_daily_hops_add_up_to_a_flyway():
    rng, lines, movers = np.random.default_rng(0), [], []
    for bird in range(12):
        x = np.arange(0, 2e6, 1e4)
        xy = np.c_[x, rng.normal(0, 2e4) + 1.5e4 * np.sin(x / 2e5 + rng.uniform(0, 7))]
        nights = np.unique([0, *rng.integers(1, 199, 25), 199])
        lines += [shapely.LineString(xy[a : b + 1]) for a, b in pairwise(nights)]
        movers += [bird] * (len(nights) - 1)
    days = pd.date_range("2024-08-01", periods=len(lines))
    (lane,) = find_lanes(frame(lines, mover=movers, t_start=days)).lanes.itertuples()
    assert (lane.n_tracks, lane.n_movers) == (12, 12)
    assert lane.length > 1.9e6


def milling(rng, n, radius, step, turning, steps):
    """Walks that are drawn back towards the origin."""
    xy, heading = [rng.normal(0, radius / 2, (n, 2))], rng.uniform(0, 7, n)
    for _ in range(steps):
        home = np.arctan2(*-xy[-1].T[::-1])
        heading += rng.normal(0, turning, n) + np.sin(home - heading) * (
            np.hypot(*xy[-1].T) > radius
        )
        xy.append(xy[-1] + step * np.c_[np.cos(heading), np.sin(heading)])
    return shapely.linestrings(np.stack(xy, axis=1))


def no_lanes(rng):
    yield "wanderers", frame(wanderers(rng, 400, np.zeros(2), np.full(2, 1000.0)))
    angles = rng.uniform(0, 2 * np.pi, (1000, 2))
    yield (
        "chords",
        frame(shapely.linestrings(1000 * np.stack([np.cos(angles), np.sin(angles)], -1))),
    )
    yield "fishing ground", frame(milling(rng, 60, 5000, 200, 0.15, 400))
    swings = rng.normal(0, 0.25, (20, 1000)).cumsum(axis=1).reshape(200, 100)
    chain = rng.uniform(60, 120, (200, 1, 1)) + rng.normal(0, 2, (200, 100, 1)).cumsum(axis=1)
    berths = rng.uniform(0, 3000, (20, 1, 2)).repeat(10, axis=0)
    circles = berths + chain * np.stack([np.cos(swings), np.sin(swings)], axis=-1)
    yield "anchorage", frame(shapely.linestrings(circles), mover=np.arange(200) // 10)
    days = pd.date_range("2024-01-01", periods=300)
    yield "home range", frame(milling(rng, 300, 500, 100, 0.8, 24), mover=0, t_start=days)
    tows = np.stack(np.broadcast_arrays(np.arange(12) % 2 * 8000, rng.normal(0, 700, (40, 12))), -1)
    rays = rng.uniform(0, 7, (100, 1)) + rng.normal(0, 0.05, (100, 80)).cumsum(axis=1)
    rays = 100 * np.stack([np.cos(rays), np.sin(rays)], axis=-1).cumsum(axis=1)
    yield "every way from a port", frame(shapely.linestrings(rays))
    yield "tows", frame(shapely.linestrings(tows + rng.normal(0, 500, tows.shape)))


@pytest.mark.parametrize("seed", [0, 1])
def test_no_lane_where_traffic_goes_nowhere(seed):
    found = {name: len(find_lanes(t).lanes) for name, t in no_lanes(np.random.default_rng(seed))}
    assert not any(found.values()), found


def test_one_ferry_makes_a_lane_and_one_animals_habit_does_not():
    rng = np.random.default_rng(0)
    crossings = list(Scene([([(0, 0), (150, 0)], 20)], [], step=10).tracks().geometry)
    roaming = wanderers(rng, 20, np.full(2, 2000.0), np.full(2, 4000.0))
    assert find_lanes(frame(crossings, mover=0)).lanes.n_tracks.tolist() == [20]
    assert find_lanes(frame(crossings + roaming, mover=0)).lanes.empty
    assert len(find_lanes(frame(crossings + roaming)).lanes) == 1


def test_a_narrow_lane_takes_no_step_sideways_to_the_centre_of_a_wide_one():
    rng, x = np.random.default_rng(0), np.arange(0, 40_000, 100.0)
    wide = [np.full(len(x), y) for y in np.linspace(-600, 600, 60)]
    narrow = [np.interp(x, [15_000, 17_000], [400, y]) for y in np.linspace(250, 550, 12)]
    lines = [np.c_[x, y + rng.normal(0, 2, len(x))][x > 14_000] for y in wide]
    lines += [np.c_[x, y + rng.normal(0, 2, len(x))] for y in narrow]
    found = find_lanes(frame(map(shapely.LineString, lines)))
    assert found.lanes.width.max() > 30 * found.lanes.width.min()
    assert widths_astray(found).max() < 1


def test_threads_change_nothing(monkeypatch):
    tracks = SCENES["roundabout"].tracks()
    alone = find_lanes(tracks)
    monkeypatch.setenv("GEOTRAJ_THREADS", "3")
    monkeypatch.setattr("geotraj.lanes.tracer.VERTICES_PER_THREAD", 1)
    shared = find_lanes(tracks)
    pd.testing.assert_frame_equal(shared.lanes, alone.lanes)
    pd.testing.assert_frame_equal(shared.passes, alone.passes)
