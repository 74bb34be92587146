"""What is expected of a native algorithm, shown on DBSCAN of a few points in a row."""

import os

import geopandas as gpd
import psutil
import pytest
import shapely

TYPES = "field=fid:integer&field=big:long&field=code:string&field=day:date&field=clock:time"
TYPES += "&field=when:datetime&field=flag:boolean&field=share:double&field=tags:stringlist"
FULL = [7, 2**60 + 1, "007", "2024-02-29", "12:30:00", "2024-02-29T12:30:00", True, 0.5, ["a", "b"]]


@pytest.fixture
def points(tmp_path):
    """Two pairs of points, 60 units between those of a pair."""
    path, xs = tmp_path / "points.gpkg", [0, 60, 1000, 1060]
    frame = gpd.GeoDataFrame({"x": xs}, geometry=shapely.points(xs, 0), crs=3857)
    frame.assign(fid=[3, 5, 8, 2**40]).to_file(path)
    return path


def cluster(desktop, layer, selected=False, **parameters):
    parameters = {"INPUT": layer, "EPS": 100, "MIN_SAMPLES": 2, **parameters}
    run = desktop.run("dbscan", parameters, ["OUTPUT"], selected)
    assert run["ok"], run["log"]
    return run["layers"]["OUTPUT"]


@pytest.mark.parametrize(
    "view", [{"select": "x > 0"}, {"subset": "x > 0"}, {"delete": "x = 0"}], ids=" ".join
)
def test_the_input_is_what_the_user_sees(desktop, points, view):
    found = cluster(desktop, desktop.add_layer(points, **view), selected="select" in view)
    assert found["columns"] == {"fid": [5, 8, 2**40], "x": [60, 1000, 1060], "cluster": [-1, 0, 0]}


@pytest.mark.parametrize(
    ("settings", "view", "read", "n_fixes"),
    [
        ("", {}, "walk.csv", 4),
        ("", {"subset": "a > 0"}, "layer_copy.gpkg", 3),
        ("&field=a:text", {}, "layer_copy.gpkg", 4),
    ],
)
def test_a_plain_csv_is_read_in_place(desktop, tmp_path, settings, view, read, n_fixes):
    (path := tmp_path / "walk.csv").write_text("a,b c\n0,0\n10,0\n20,0\n30,0\n")
    uri = f"{path.as_uri()}?type=csv&xField=a&yField=b%20c&crs=EPSG:2263{settings}"
    layer = desktop.add_layer(uri, "delimitedtext", **view)
    run = desktop.run("buildtracks", {"INPUT": layer}, ["OUTPUT"])
    assert f"from {read}" in run["log"]
    found = run["layers"]["OUTPUT"]
    assert (found["crs"], found["vertices"]) == ("EPSG:2263", [n_fixes])
    assert found["columns"]["length"] == pytest.approx([3.048 * (n_fixes - 1)], rel=0.01)


def test_a_saved_layer_keeps_its_feature_ids(desktop, points, tmp_path):
    found = cluster(desktop, points, OUTPUT=tmp_path / "out.gpkg")
    assert list(found["columns"]) == ["fid", "x", "cluster"]
    assert found["columns"]["fid"] == [3, 5, 8, 2**40]


def test_a_virtual_field_is_kept(desktop, points):
    found = cluster(desktop, desktop.add_layer(points, virtual="x / 20"))
    assert found["columns"]["virtual"] == [0, 3, 50, 53]


def test_a_crs_assigned_in_the_project_counts(desktop, points):
    found = cluster(desktop, desktop.add_layer(points, crs="EPSG:2263"), EPS=20)  # 60 feet: 18 m
    assert (found["crs"], found["columns"]["cluster"]) == ("EPSG:2263", [0, 0, 1, 1])


@pytest.mark.parametrize("output", ["TEMPORARY_OUTPUT", "out.gpkg"])
def test_a_memory_layer_keeps_its_types_nulls_and_repeated_fids(desktop, tmp_path, output):
    rows = [["POINT (0 0)", *FULL], ["POINT (0.0005 0)", 7, *[None] * (len(FULL) - 1)]]
    layer = desktop.add_layer(f"Point?crs=EPSG:4326&{TYPES}", "memory", rows)
    before = desktop.describe(layer)
    is_file = output.endswith(".gpkg")
    found = cluster(desktop, layer, OUTPUT=tmp_path / output if is_file else output)
    assert found["columns"]["cluster"] == [0, 0]
    assert {name: found["columns"][name] for name in before["columns"]} == before["columns"]
    if is_file:
        del before["types"]["clock"], before["types"]["tags"]  # A GeoPackage has no such types.
    assert {name: found["types"][name] for name in before["types"]} == before["types"]


def test_an_empty_layer_gives_an_empty_layer_of_points(desktop):
    found = cluster(desktop, desktop.add_layer("Point?crs=EPSG:4326", "memory"))
    assert (found["shape"], found["columns"]) == ("Point", {"cluster": []})


def test_other_layers_of_a_geopackage_survive(desktop, points, tmp_path):
    target = tmp_path / "results.gpkg"
    gpd.read_file(points).to_file(target, layer="earlier")
    layer = desktop.add_layer("Point?field=fid:integer", "memory", [["POINT (0 0)", 7]] * 2)
    assert cluster(desktop, layer, OUTPUT=target)["columns"]["fid"] == [7, 7]
    assert set(gpd.list_layers(target).name) == {"earlier", "results"}


def test_a_users_layer_is_not_replaced_by_an_output_that_shares_its_file(desktop, points, tmp_path):
    target = tmp_path / "work.gpkg"
    gpd.read_file(points).to_file(target, layer="regions")
    before = target.read_bytes()
    run = desktop.run("mineroutes", {"INPUT": points, "ROUTES": target, "REGIONS": target})
    assert "not an earlier result" in run["errors"][0]
    assert target.read_bytes() == before


def test_a_result_is_a_new_file_in_its_folder(desktop, points, tmp_path):
    """It takes the folder's group, as on Windows its permissions; a moved file would not."""
    groups = {*os.getgroups(), *([1] if os.getuid() == 0 else [])} - {os.getgid()}
    if not groups:
        pytest.skip("needs a second group")
    os.chown(tmp_path, -1, group := min(groups))
    tmp_path.chmod(0o2770)
    cluster(desktop, points, OUTPUT=tmp_path / "out.gpkg")
    assert (tmp_path / "out.gpkg").stat().st_gid == group


def test_the_input_is_never_overwritten(desktop, points):
    run = desktop.run("dbscan", {"INPUT": points, "OUTPUT": points})
    assert run["errors"] == [f"{points} is an input; choose another output file."]


def test_an_error_is_one_sentence_in_the_dialogs_words(desktop, points):
    run = desktop.run("dbscan", {"INPUT": points, "EPS": 0}, ["OUTPUT"])
    assert not run["ok"]
    assert run["errors"] == ['"Radius" must be a number above 0, not 0.0.']


def test_cancel_leaves_no_process_and_no_output(desktop, scene, tmp_path):
    parameters = {"INPUT": scene / "fixes.gpkg", "ROUTES": tmp_path / "routes.gpkg"}
    run = desktop.run("mineroutes", parameters, cancel_on="Read ")
    assert run["cancelled"]
    assert not psutil.Process(desktop.process.pid).children(recursive=True)
    assert not list(tmp_path.iterdir())


def test_an_open_dialog_starts_one_worker_which_the_run_takes_or_unloading_ends(desktop, points):
    children = psutil.Process(desktop.process.pid).children
    for use in lambda: cluster(desktop, points), lambda: desktop.open_window("true", wait=False):
        assert desktop.open_dialog("dbscan") is desktop.open_dialog("dbscan") is None
        assert len(children()) == 1
        use()
        assert not children()


def test_the_setting_goes_before_the_variable_and_a_bad_python_is_explained(desktop, qgis, points):
    try:
        desktop.name_python("/no/such/python")
        (missing,) = desktop.run("dbscan", {"INPUT": points}, ["OUTPUT"])["errors"]
        desktop.name_python(qgis / "bin" / "python3")
        (bare,) = desktop.run("dbscan", {"INPUT": points}, ["OUTPUT"])["errors"]
    finally:
        desktop.name_python("")
    assert missing.startswith("There is no Python at /no/such/python")
    assert "No module named" in bare
    assert "\n" not in bare
