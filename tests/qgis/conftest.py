import os

import pytest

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
    """A folder with a generated harbour as fixes, tracks and mined routes."""
    folder = tmp_path_factory.mktemp("scene")
    fixes = gt.datasets.harbour(150)
    tracks = gt.build_tracks(fixes)
    gt.write(fixes, folder / "fixes.gpkg")
    gt.write(tracks, folder / "tracks.gpkg")
    gt.write(gt.mine_routes(tracks).routes, folder / "routes.gpkg")
    return folder
