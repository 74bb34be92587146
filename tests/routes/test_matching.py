"""match_routes: against fresh and saved routes, and against the mining's own labels."""

import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.metrics import roc_auc_score

import geotraj as gt
from benchmarks.scenes import LABELLED, labelled
from tests.routes.scenes import (
    METHODS,
    UTM,
    bundle,
    from_zero,
    harbour_tracks,
    layer,
    on_globe,
    parallel,
    ports_scene,
)  # fmt: skip

pytestmark = pytest.mark.filterwarnings("error", "ignore:Conversion of an array")


@pytest.fixture(scope="module", params=METHODS)
def found(request):
    return gt.mine_routes(on_globe(ports_scene(), 180, -20), method=request.param)


@pytest.fixture(scope="module")
def new():
    return on_globe(ports_scene(seed=1), 180, -20)


@pytest.mark.parametrize("metric", ["dtw", "frechet"])
def test_matching_repeats_the_default_minings_labels(metric):
    found = gt.mine_routes(harbour_tracks(), metric=metric)
    matched = gt.match_routes(harbour_tracks(), found.routes)
    assert matched["route"].equals(found.tracks["route"])
    np.testing.assert_allclose(matched["dist"], found.tracks["dist"], rtol=1e-4, atol=1e-3)


def test_a_routes_own_tracks_are_inside_it(found):
    on = found.tracks[found.tracks["route"] >= 0]
    matched = gt.match_routes(on, found)
    assert matched["route"].equals(on["route"])


def test_new_tracks_get_their_route_and_strays_a_high_score(found, new):
    before = new.copy(), found.routes.copy()
    matched = new.geotraj.match_routes(found.routes)
    assert list(matched) == ["route", "dist", "anomaly"]
    assert (matched["anomaly"] > 1).equals(matched["route"] < 0)
    on = matched[matched["route"] >= 0]
    assert on["route"].equals(new["truth"][on.index])
    assert len(on) >= (88 if found.parameters["method"] == "adaptive" else 70)
    assert matched["anomaly"][new["truth"] < 0].min() > 2
    assert new.equals(before[0])
    assert found.routes.equals(before[1])


def test_the_distance_is_in_metres():
    routes = gt.mine_routes(on_globe(layer(parallel([0] * 5)), 10, 60).to_crs(3857)).routes
    matched = gt.match_routes(on_globe(layer(parallel([0, 2, 100])), 10, 60), routes)
    assert matched["dist"].tolist() == pytest.approx([0, 2, 100], abs=0.01)
    assert matched["route"].tolist() == [0, 0, -1]


def test_the_other_direction_and_a_scrap_are_on_no_route():
    routes = gt.mine_routes(layer(bundle([(0, 0), (9000, 0)], 30))).routes
    lines = [shapely.LineString(xy) for xy in ([(9000, 0), (0, 0)], [(4000, 0), (4300, 0)])]
    assert gt.match_routes(layer(lines), routes)["route"].tolist() == [-1, -1]


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".parquet", ".fgb", ".csv"])
def test_saved_routes_need_nothing_else(suffix, found, new, tmp_path):
    gt.write(found.routes, tmp_path / f"routes{suffix}")
    matched = gt.match_routes(new, gt.read(tmp_path / f"routes{suffix}"))
    pd.testing.assert_frame_equal(matched, gt.match_routes(new, found), rtol=1e-3)


@pytest.mark.parametrize(
    "recast",
    [lambda frame: frame.to_crs(3857), lambda frame: frame.to_crs(32760), from_zero],
    ids=["Mercator", "UTM", "0..360"],
)
def test_either_layer_may_be_in_another_crs(recast, found, new):
    expected = gt.match_routes(new, found)
    for pair in (recast(new), found.routes), (new, recast(found.routes)):
        pd.testing.assert_frame_equal(gt.match_routes(*pair), expected, rtol=0.01)


def test_a_track_far_beyond_the_routes_crs_is_only_far(found):
    far = layer([shapely.LineString([(x, 0), (x + 1, 1)]) for x in (87, -3, -93)], 4326)
    matched = gt.match_routes(far, found.routes.to_crs(32760))
    assert matched["route"].tolist() == [-1] * 3
    assert (matched["dist"] > 5e6).all()


def test_a_track_is_judged_alone_and_keeps_its_label(found, new):
    expected = gt.match_routes(new, found).set_axis(["b", "a"] * 51)
    new = new.set_axis(expected.index).rename_geometry("path")
    for rows in slice(None, None, -1), slice(5, 6), slice(0):
        for tracks in new.iloc[rows], new.geometry.iloc[rows]:
            pd.testing.assert_frame_equal(gt.match_routes(tracks, found), expected.iloc[rows])


def test_chosen_routes_keep_their_numbers(found, new):
    matched = gt.match_routes(new, found.routes.iloc[[2, 0]].assign(route=[70, 30]))
    expected = gt.match_routes(new, found)["route"].map({2: 70, 0: 30, 1: -1, -1: -1})
    assert matched["route"].equals(expected)


def test_broken_lines_are_on_no_route(found):
    lines = [None, shapely.LineString(), shapely.LineString([(5, 5)] * 2)]
    matched = gt.match_routes(layer(lines, 4326), found)
    assert matched["route"].tolist() == [-1] * 3
    assert matched[["dist", "anomaly"]].isna().all(axis=None)


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".parquet", ".csv"])
def test_with_no_routes_every_track_is_on_none(suffix, new, tmp_path):
    routes = gt.mine_routes(new[-3:]).routes
    gt.write(routes, tmp_path / f"routes{suffix}")
    for nothing in routes, gt.read(tmp_path / f"routes{suffix}"):
        assert gt.match_routes(new, nothing)["route"].tolist() == [-1] * len(new)


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson"])
@pytest.mark.parametrize(
    "values",
    [["007", "7"], ["cargo", None], [70, np.nan], [True, False], pd.to_datetime(["2024", "2025"])],
    ids=["digits", "missing", "NaN", "bool", "dates"],
)
def test_routes_mined_by_a_column_take_their_own_kind(values, suffix, tmp_path):
    lines = bundle([(500_000, 0), (509_000, 0)], 30)
    tracks = layer(lines, UTM, kind_of_vessel=pd.Series(values).repeat([18, 12]).array)
    gt.write(gt.mine_routes(tracks, by="kind_of_vessel").routes, tmp_path / f"routes{suffix}")
    routes = gt.read(tmp_path / f"routes{suffix}")
    assert gt.match_routes(tracks, routes)["route"].tolist() == [0] * 18 + [1] * 12
    assert gt.match_routes(tracks[:18], routes)["route"].tolist() == [0] * 18
    assert (gt.match_routes(tracks.geometry, routes)["route"] >= 0).all()
    assert (gt.match_routes(tracks.assign(kind_of_vessel="raft"), routes)["route"] == -1).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda routes: routes.drop(columns="width"), "lack the columns width"),
        (lambda routes: routes.assign(version=99), "later release"),
        (lambda routes: routes.assign(width=[9, 0, 9]), "Row 1"),
        (lambda routes: routes.assign(width="wide"), "Row 0"),
        (lambda routes: routes.assign(route=[0, 1, None]), "Row 2"),
        (lambda routes: routes.set_geometry([None] * 3, crs=4326), "Row 0"),
        (lambda routes: routes.assign(metric="l2"), "metric must"),
        (lambda routes: routes.assign(metric=["dtw", "dtw", "frechet"]), "different metrics"),
        (lambda routes: routes.assign(resample=10**9), "resample must"),
        (lambda routes: routes.set_crs(None, allow_override=True), "CRS"),
        (lambda routes: "routes.gpkg", "geotraj.read"),
    ],
)
def test_spoilt_routes_are_refused(spoil, message, found, new):
    with pytest.raises(gt.GeotrajError, match=message):
        gt.match_routes(new, spoil(found.routes))


@pytest.mark.parametrize("name", LABELLED)
def test_the_score_tells_wanderers_from_regular_tracks(name, data):
    """Half of t11 is ten tracks to a route, too few to mine the broad ones among clutter."""
    areas = []
    whole = labelled(data, f"{name}_cluttered")
    for seed in range(5 if len(whole) > 1000 else 20):
        tracks = whole.sample(frac=1, random_state=seed)
        scores = gt.match_routes(tracks[1::2], gt.mine_routes(tracks[::2]))["anomaly"]
        areas.append(roc_auc_score(tracks["truth"][1::2] < 0, scores))
    assert np.mean(areas) >= (0.96 if name == "t11" else 0.98)


def test_off_the_routes_a_track_that_keeps_to_known_ways_ranks_below_one_that_goes_against_them():
    found = gt.mine_routes(layer(bundle([(0, 0), (9000, 0)], 30, 30)))
    scraps = layer([*bundle([(4000, 0), (5000, 0)], 1, 1), *bundle([(5000, 0), (4000, 0)], 1, 1)])
    matched = gt.match_routes(scraps, found)
    assert matched["route"].tolist() == [-1, -1]
    assert matched["anomaly"][0] < 2 < 4 < matched["anomaly"][1]


def test_a_kind_too_rare_for_a_route_matches_none():
    kinds = ["tanker"] * 20 + ["yacht"] * 3
    tracks = layer(bundle([(0, 0), (9000, 0)], 23), kind=kinds)
    matched = gt.match_routes(tracks, gt.mine_routes(tracks, by="kind"))
    assert matched["route"].tolist() == [0] * 20 + [-1] * 3


@pytest.mark.parametrize("values", [["1.1", "1.10"], ["007", "7"]])
@pytest.mark.parametrize("suffix", [".csv", ".shp"])
def test_values_that_look_like_one_number_stay_apart(values, suffix, tmp_path):
    lines = bundle([(500_000, 0), (509_000, 0)], 30)
    tracks = layer(lines, UTM, vessel_category=np.repeat(values, [18, 12]))
    found = gt.mine_routes(tracks, by="vessel_category")
    gt.write(found.routes, tmp_path / f"routes{suffix}")
    matched = gt.match_routes(tracks, gt.read(tmp_path / f"routes{suffix}"))
    assert matched["route"].tolist() == [0] * 18 + [1] * 12
