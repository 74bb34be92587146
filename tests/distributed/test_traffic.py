"""Crossings, deviations and profiles on Dask, against themselves on ordinary frames."""

import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoSeries
from geopandas.testing import assert_geodataframe_equal

import geotraj as gt
from tests.traffic.scenes import driven, fleet, on_globe

dask_geopandas = pytest.importorskip("dask_geopandas")
import dask  # noqa: E402

LINE = [(0, 0), (6000, 0), (6000, 4000)]
DETOUR = [(0, 0), (2000, 0), (2000, -300), (3000, -300), (3000, 0), *LINE[1:]]
OPTIONS = {"id": "mover", "stops": "5min"}


@pytest.fixture(scope="module")
def fixes():
    odd = [driven(DETOUR, mover=98), driven(LINE, mover=99, waits=[(3000, 900)])]
    fixes = pd.concat([fleet(24 * [LINE]), *odd], ignore_index=True)
    fixes = fixes.assign(kind=np.where(fixes["mover"] % 2, "bus", "tram"), load=fixes.index % 7)
    return on_globe(fixes, (179.98, 0))


@pytest.fixture(scope="module")
def found(fixes):
    return gt.mine_routes(gt.build_tracks(fixes, **OPTIONS))


@pytest.fixture(params=["fixes", "lines"])
def given(request, fixes):
    """The data as a frame, the same in partitions, and the options for it."""
    data, options = fixes, OPTIONS
    if request.param == "lines":
        data, options = gt.build_tracks(fixes, **OPTIONS), {}
    with dask.config.set({"dataframe.convert-string": False}):
        return data, dask_geopandas.from_geopandas(data, npartitions=3), options


def test_crossings(given):
    data, parts, options = given
    gates = GeoSeries(
        [shapely.LineString([(500, -99), (500, 99)]), shapely.box(2500, -99, 3500, 99)]
    )
    gates = on_globe(gates, (179.98, 0))
    expected = gt.crossings(data, gates, **options)
    assert len(expected) >= 52
    found = parts.geotraj.crossings(gates, **options).compute()
    assert_geodataframe_equal(found, expected, check_less_precise=True)


def test_deviations(given, found):
    data, parts, options = given
    expected = gt.find_deviations(data, found, **options)
    assert 98 in expected["mover"].tolist()
    assert_geodataframe_equal(gt.find_deviations(parts, found, **options).compute(), expected)
    assert not len(gt.find_deviations(parts, found.routes.iloc[:0], **options))


def test_routes_of_another_area_are_warned_of_once(given, found, caplog):
    _, parts, options = given
    gt.find_deviations(parts, found, **options)
    assert "No track is on any" not in caplog.text
    gt.find_deviations(parts, found.routes.set_geometry(found.routes.translate(0, 9)), **options)
    assert caplog.text.count("No track is on any") == 1


@pytest.mark.parametrize("by", [None, "kind"])
def test_profile(given, found, by):
    data, parts, options = given
    options = options | {"by": by, "columns": ["load" if options else "length"]}
    expected = gt.profile(data, found, **options)
    assert expected["n_tracks"].min() >= 10
    assert_geodataframe_equal(gt.profile(parts, found, **options), expected)


def test_a_table_of_longitudes_and_latitudes(fixes, found):
    import dask.dataframe as dd

    table = pd.DataFrame(fixes[["mover", "time"]]).assign(e=fixes.geometry.x, n=fixes.geometry.y)
    parts = dd.from_pandas(table, npartitions=2)
    steps = gt.profile(parts, found, by="hour", x="e", y="n", crs=4326, **OPTIONS)
    assert_geodataframe_equal(steps, gt.profile(fixes, found, by="hour", **OPTIONS))
