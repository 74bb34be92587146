import os

import geopandas as gpd
import pytest
import shapely

import geotraj as gt
from tests.qgis.profile import NO_QGIS, Desktop, Profile, find_qgis

collect_ignore = ["inside.py"]


@pytest.fixture(scope="session")
def qgis():
    if folder := find_qgis():
        return folder
    if os.environ.get("GEOTRAJ_REQUIRE_QGIS") == "1":
        pytest.fail(NO_QGIS, pytrace=False)
    pytest.skip(NO_QGIS)


@pytest.fixture(scope="session")
def profile(qgis, scene, tmp_path_factory):
    """It starts with the kernels that are compiled already, by `scene` and by earlier tests."""
    profile = Profile(qgis, tmp_path_factory.mktemp("qgis"))
    profile.borrow_kernels()
    return profile


@pytest.fixture(scope="session")
def desktop(profile):
    desktop = Desktop(profile)
    yield desktop
    desktop.close()


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """A folder with generated ferries as fixes, tracks and mined routes, and a gate across them."""
    folder = tmp_path_factory.mktemp("scene")
    fixes = gt.datasets.ferries(days=1).drop(columns="truth")
    found = gt.mine_routes(tracks := gt.build_tracks(fixes))
    diagonal = shapely.LineString(fixes.total_bounds.reshape(2, 2))
    layers = {"fixes": fixes, "tracks": tracks, "routes": found.routes, "mined": found.tracks}
    for name, layer in (layers | {"gates": gpd.GeoSeries([diagonal], crs=fixes.crs)}).items():
        gt.write(layer, folder / f"{name}.gpkg")
    return folder
