"""``--dask`` gives what the same command gives alone."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from distributed import LocalCluster

import geotraj as gt


@pytest.fixture(scope="module")
def fixes():
    return gt.datasets.ferries(days=1).drop(columns="truth")


@pytest.fixture(scope="module")
def tracks(fixes):
    return gt.build_tracks(fixes)


@pytest.fixture(scope="module")
def address():
    quiet = {"dashboard_address": None, "host": "127.0.0.1", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **quiet) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize(
    "line",
    [
        "routes fixes.csv --corridors on",
        "lanes tracks.parquet --by kind",
        "stops fixes.csv",
        "places fixes.csv --clip gates.gpkg",
        "crossings fixes.csv --gates gates.gpkg",
        "crossings tracks.parquet --gates gates.gpkg",
        "deviations fixes.csv --routes routes.gpkg --tolerance 50",
        "profile fixes.csv --lines routes.gpkg",
    ],
)
def test_every_layer_is_the_same(geotraj, fixes, tracks, address, line):
    left, bottom, right, top = fixes.total_bounds
    west = shapely.box(left, bottom, (left + right) / 2, top)
    gpd.GeoSeries([west], crs=fixes.crs).to_file("gates.gpkg")
    gt.write(gt.mine_routes(tracks).routes, "routes.gpkg")
    geotraj(f"{line} -o alone.gpkg")
    geotraj(f"{line} -o spread.gpkg --dask {address}")
    names = (gpd.list_layers(path).name for path in ("alone.gpkg", "spread.gpkg"))
    for one, other in zip(*names, strict=True):
        alone = gpd.read_file("alone.gpkg", layer=one, ignore_geometry=True)
        spread = gpd.read_file("spread.gpkg", layer=other, ignore_geometry=True)
        assert len(alone)
        pd.testing.assert_frame_equal(spread, alone)
