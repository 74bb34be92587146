"""From a file to routes, to a file, and back in as input."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geotraj as gt
from geotraj.io.reading import load


@pytest.fixture(scope="module")
def found():
    """Two lanes of ten tracks; the second crosses 180°."""
    rng = np.random.default_rng(0)
    lanes = [np.linspace((170, 10), (171, 11), 12), np.linspace((179.5, 0), (180.5, 0), 12)]
    paths = np.repeat(lanes, 10, axis=0) + rng.normal(0, 0.003, (20, 12, 2))
    paths[..., 0] = (paths[..., 0] + 180) % 360 - 180
    columns = {
        "Length": 54,
        "origin": "=1+1",
        "t_start": pd.date_range("2024-10-27", periods=20, freq="h", tz="UTC"),
    }
    return gt.mine_routes(gpd.GeoDataFrame(columns, geometry=shapely.linestrings(paths), crs=4326))


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson", "parquet", "fgb", "csv"])
def test_results_come_back_and_serve_as_input(tmp_path, found, ending):
    found.to_file(path := tmp_path / f"out.{ending}")
    routes = load(path, prefer=["routes"])
    tracks = gt.read(path if ending == "gpkg" else path.with_stem("out_tracks"))
    assert len(routes) == 2
    for back, saved in (routes, found.routes), (tracks, found.tracks):
        assert list(back.columns) == [*saved.columns.drop("geometry"), "geometry"]
        assert back.geometry.tolist() == saved.geometry.tolist()
    assert tracks.t_start.tolist() == found.tracks.t_start.tolist()
    assert set(tracks.origin_in) == {"=1+1"}
    assert gt.match_routes(tracks, routes).route.tolist() == found.tracks.route.tolist()
    assert gt.mine_routes(tracks).tracks.route.tolist() == found.tracks.route.tolist()


def tracks_of(tmp_path, rows):
    (tmp_path / "a.csv").write_text("id,time,x,y\n" + "\n".join(rows))
    return gt.build_tracks(gt.read(tmp_path / "a.csv", crs=32632))


def test_ids_stay_as_written(tmp_path):
    ids = ["007", "7", "9007199254740993123"]
    rows = [f"{name},2024-01-01 00:0{t},{500_000 + 100 * t},0" for name in ids for t in (0, 1)]
    assert sorted(tracks_of(tmp_path, rows).mover) == ids


def test_the_night_that_the_clocks_go_back(tmp_path):
    clocks = {0: "02:10+02:00", 200: "02:10+01:00", 300: "02:30+01:00", 100: "02:50+02:00"}
    tracks = tracks_of(tmp_path, [f"a,2024-10-27T{t},{x},0" for x, t in clocks.items()])
    assert tracks.get_coordinates().x.tolist() == [0, 100, 200, 300]
    assert tracks.duration.tolist() == [4800]


def test_times_with_no_date(tmp_path):
    with pytest.raises(gt.GeotrajError, match=r"'time'.*no date"):
        tracks_of(tmp_path, ["a,23:58,0,0", "a,23:59,100,0", "a,00:01,200,0"])
