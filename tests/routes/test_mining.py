"""The default method finds the right routes: generated scenes, labelled sets and real files."""

import numpy as np
import pandas as pd
import pytest
import shapely

import geotraj as gt
from benchmarks.fleets import from_raw_fixes
from benchmarks.scenes import LABELLED, SCENES, labelled, operators_trips, score
from geotraj.datasets import scene
from tests.routes.scenes import METHODS, harbour_tracks, mined, on_globe

pytestmark = pytest.mark.filterwarnings("error", "ignore:Conversion of an array")


@pytest.mark.parametrize("name", SCENES)
def test_each_scene_from_raw_fixes(name):
    lanes, n_trips, options = SCENES[name]
    found = mined(gt.build_tracks(scene(lanes, n_trips, **options)))
    assert len(found.routes) == len(lanes)
    assert score(found.tracks["truth"], found.tracks["route"]) >= 0.95


@pytest.mark.parametrize("kind", ["", "_cluttered"])
def test_the_labelled_sets(kind, data):
    results = (mined(labelled(data, name + kind)).tracks for name in LABELLED)
    scores = [score(tracks["truth"], tracks["route"]) for tracks in results]
    assert (np.array(scores) >= [0.97, 0.96, 0.92, 0.84 if kind else 0.92]).all(), scores


@pytest.mark.parametrize("name", ["austin_2015", "austin_2017", "austin_sparse"])
def test_an_operators_trips_give_its_patterns_and_their_lengths(name, data):
    found = mined(operators_trips(data, name))
    assert score(found.tracks["truth"], found.tracks["route"]) >= 0.95
    trips = gt.features(found.tracks)["length"].groupby(found.tracks["route"]).median()
    assert (found.routes["length"] / trips.loc[0:]).between(0.75, 1.25).mean() >= 0.97
    assert (found.routes["opposite"] >= 0).mean() > 0.7


@pytest.mark.parametrize("name", ["austin_2015", "austin_2017", "austin_sparse"])
def test_a_fleets_raw_fixes_give_its_patterns(name, data):
    assert from_raw_fixes(pd.read_parquet(data / "fleets" / f"buses_{name}.parquet")) >= 0.9


def test_a_short_shuttle_on_a_long_lines_street_does_not_take_the_line_over(data):
    trips = operators_trips(data, "austin_2015")
    routes = mined(trips.sample(len(trips) * 6 // 10, random_state=1)).routes
    assert (routes["width"] < 0.2 * routes["length"]).all()


def test_two_pieces_of_one_scatter_of_starts_are_one_route():
    lanes, n_trips, options = SCENES["trips that join late"]
    assert len(mined(gt.build_tracks(scene(lanes, n_trips, seed=109, **options))).routes) == 2


def test_the_harbours_routes_join_its_ports():
    found = mined(harbour_tracks())
    there, back = found.routes.iloc[0], found.routes.iloc[1]
    assert (there["origin"], there["dest"]) == (back["dest"], back["origin"])
    assert there["length"] == pytest.approx(101_000, rel=0.02)
    assert there["duration"] == pytest.approx(there["length"] / 7, rel=0.05)
    assert (found.routes["origin"] == found.routes["dest"]).sum() == 1
    piers = found.routes.loc[found.routes["length"] < 10_000, ["origin", "dest"]]
    assert piers.to_numpy().tolist() == piers.to_numpy()[::-1, ::-1].tolist()
    assert found.tracks["core"].sum() > 0.75 * found.routes["n_tracks"].sum()


def assert_same(found, expected):
    for name, frame in found.layers.items():
        pd.testing.assert_frame_equal(frame.sort_index(), expected.layers[name], check_exact=True)
    assert found.parameters == expected.parameters


@pytest.mark.parametrize(
    "options", [{}, {"by": "kind"}, {"method": "classic", "k": 6, "resample": 16}], ids=str
)
def test_neither_row_order_nor_threads_change_anything(options, monkeypatch):
    monkeypatch.setenv("GEOTRAJ_THREADS", "1")
    expected = gt.mine_routes(harbour_tracks(), **options)
    monkeypatch.setenv("GEOTRAJ_THREADS", "5")
    assert_same(
        gt.mine_routes(harbour_tracks().sample(frac=1, random_state=1), **options), expected
    )


@pytest.mark.parametrize("method", METHODS)
def test_row_order_does_not_break_ties_between_equal_lengths(method):
    starts = np.random.default_rng(0).integers(0, 12, (80, 1, 2))
    lines = shapely.linestrings(starts + np.array([[0, 0], [200, 50], [400, 0]]))
    tracks = gt.datasets.three_routes()[:80].set_geometry(lines)
    first, second = (gt.mine_routes(rows, method=method) for rows in (tracks, tracks[::-1]))
    assert first.tracks["route"].equals(second.tracks["route"].sort_index())
    assert first.routes.geometry.equals(second.routes.geometry)


@pytest.mark.parametrize("name", ["labomni_cluttered", "t11", "i5"])
def test_hard_sets_give_one_partition_in_any_order_unit_and_place(name, data):
    tracks = labelled(data, name)
    expected = gt.mine_routes(tracks).tracks["route"]

    def agreement(changed):
        return score(expected, gt.mine_routes(changed).tracks["route"].sort_index())

    assert agreement(tracks.sample(frac=1, random_state=0)) == 1
    assert agreement(tracks.set_geometry(tracks.scale(1 / 0.3048, 1 / 0.3048, origin=(0, 0)))) == 1
    assert agreement(tracks.set_geometry(tracks.translate(500_000, 6_000_000))) == 1
    for place in (0, 0), (180, -70):
        assert agreement(on_globe(tracks, *place)) > 0.99
    assert agreement(on_globe(tracks).to_crs(32632)) > 0.98


def real(data, name, **options):
    rows = gt.read(data / "real" / name)
    return mined(rows if name.endswith(".shp") else gt.build_tracks(rows), **options)


def test_suez_is_passages_along_the_canal_in_both_directions(data):
    routes = real(data, "ais_suez.csv").routes
    passages = gt.features(routes[routes["length"] > 50_000])
    assert set(np.sign(passages["head_north"])) == {-1, 1}
    assert gt.features(routes)["displace"].min() > 1000


@pytest.mark.parametrize("name", ["ais_hampton_roads.csv", "ais_new_york.csv"])
def test_moored_ships_are_no_routes(name, data):
    routes = real(data, name).routes
    assert (gt.features(routes)["spread"] > 100).all()
    assert len(routes) or "new_york" in name


def test_liverpools_buses_keep_to_one_route(data):
    routes = real(data, "bus_liverpool.csv").routes
    assert routes["length"].tolist() == pytest.approx([9800], rel=0.05)


def test_chicagos_shuttles_keep_their_routes_under_a_centimetre_of_noise(data):
    found, rng = real(data, "shuttles_chicago.shp"), np.random.default_rng(0)
    shaken = found.tracks.geometry.transform(lambda xy: xy + rng.normal(0, 0.01, xy.shape))
    again = gt.mine_routes(shaken)
    assert len(again.routes) == len(found.routes)
    assert score(found.tracks["route"], again.tracks["route"]) > 0.99
    assert found.routes["n_tracks"].sum() > 0.6 * len(found.tracks)


def test_storms_are_a_broad_flow_and_no_route(data):
    found = real(data, "storms_pacific.csv")
    assert found.routes.empty
    assert (found.tracks["fate"] == "diffuse").sum() > 300


def test_flights_keep_their_routes_when_rows_are_copied(data):
    found = real(data, "flights_us.csv.gz")
    thrice = gt.mine_routes(pd.concat([found.tracks] * 3))
    assert len(thrice.routes) == len(found.routes) > 10
    assert thrice.tracks["route"].tolist() == found.tracks["route"].tolist() * 3
    speeds = found.routes["length"] / found.routes["duration"]
    assert speeds.max() < 330
