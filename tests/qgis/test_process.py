"""The built zip through qgis_process."""

import geopandas as gpd

import geotraj as gt

UNSET = {"GEOTRAJ_PYTHON": ""}


def test_mine_routes_into_one_geopackage(profile, scene, tmp_path):
    target = tmp_path / "found.gpkg"
    outputs = dict.fromkeys(["ROUTES", "TRACKS", "REGIONS", "FLOWS", "LANES"], target)
    outputs["FLOWS"] = f"{tmp_path}/./{target.name}"
    ended = profile.process("geotraj:mineroutes", INPUT=scene / "fixes.gpkg", **outputs)
    assert ended.returncode == 0, ended.stderr
    assert set(gpd.list_layers(target).name) == {name.lower() for name in outputs}
    expected = gt.mine_routes(gt.read(scene / "tracks.gpkg")).tracks.route
    assert gpd.read_file(target, layer="tracks").route.tolist() == expected.tolist()


def test_dbscan_from_and_to_a_shapefile(profile, scene, tmp_path):
    points = gt.read(scene / "fixes.gpkg")[:2000][["vessel", "geometry"]]
    points.to_file(tmp_path / "in.shp")
    files = {"INPUT": tmp_path / "in.shp", "OUTPUT": tmp_path / "out.shp"}
    ended = profile.process("geotraj:dbscan", EPS=150, MIN_SAMPLES=4, **files)
    assert ended.returncode == 0, ended.stderr
    written = gpd.read_file(files["OUTPUT"])
    assert list(written.columns) == ["vessel", "cluster", "geometry"]
    assert written.cluster.tolist() == gt.dbscan(points, 150, 4).tolist()


def test_without_an_environment_an_algorithm_names_set_up(profile, scene, tmp_path):
    files = {"INPUT": scene / "fixes.gpkg", "OUTPUT": tmp_path / "out.gpkg"}
    ended = profile.process("geotraj:buildtracks", UNSET, **files)
    assert ended.returncode
    assert "Set up" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_set_up_says_what_to_do_offline_and_leaves_nothing_that_passes_for_ready(profile):
    ended = profile.process("geotraj:setup", UNSET, PIP_OPTIONS="--isolated --no-index")
    assert ended.returncode
    assert "go online" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert (profile.folder / "geotraj" / "environment" / "pyvenv.cfg").exists()
    assert not (profile.folder / "geotraj" / "environment" / "installed.txt").exists()
