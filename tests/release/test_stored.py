"""What users stored with 0.1.0 opens whole, and its routes match as they did."""

import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest

import geotraj as gt

STORED = Path(__file__).with_name("version_1")
ROUTES = ["plain.geojson", "by_kind.shp", "frechet.csv", "classic.parquet", "resampled.fgb"]


@pytest.fixture(scope="module")
def matched():
    return gpd.read_parquet(STORED / "matched.parquet")


@pytest.mark.parametrize("name", ROUTES)
def test_saved_routes_match_as_before(matched, name):
    now = gt.match_routes(matched[["kind", "geometry"]], gt.read(STORED / name))
    assert now["route"].tolist() == matched[f"{name} route"].tolist()
    on = now["route"] >= 0
    assert on.sum() > 30
    np.testing.assert_allclose(now["anomaly"][on], matched[f"{name} anomaly"][on], rtol=0.01)
    assert (now["anomaly"][~on].fillna(np.inf) > 1).all()


@pytest.mark.parametrize("layer", ["routes", "tracks", "regions", "flows"])
def test_a_result_opens_whole(layer):
    ours = gt.read(STORED / "result.gpkg", layer=layer)
    theirs = gpd.read_file(STORED / "result.gpkg", layer=layer)
    assert list(ours.columns) == list(theirs.columns)
    assert ours.geometry.geom_equals(theirs.geometry).all()
    np.testing.assert_array_equal(ours.select_dtypes("number"), theirs.select_dtypes("number"))


def test_its_tracks_are_mined_again_and_replace_it(tmp_path):
    path = shutil.copy(STORED / "result.gpkg", tmp_path)
    found = gt.mine_routes(gt.read(path, layer="tracks"))
    assert not [name for name in found.tracks.columns if name.endswith("_in")]
    found.to_file(path)
    assert "opposite" in gt.read(path, layer="routes")


def test_the_later_tools_take_its_routes(matched):
    routes = gt.read(STORED / "result.gpkg", layer="routes")
    assert set(gt.find_deviations(matched[["geometry"]], routes)["route"]) <= set(routes["route"])
    assert set(gt.profile(gt.datasets.harbour(200), routes)["route"]) == set(routes["route"])
