"""Each algorithm, as a background task in a running QGIS, against the library."""

import pytest

import geotraj as gt
from geotraj.tools.catalogue import TOOLS

# By algorithm: its input, its output, a column of that, and what the library gives for it.
CASES = {
    "mineroutes": ("fixes", "TRACKS", "route", lambda f, t: gt.mine_routes(t).tracks.route),
    "buildtracks": ("fixes", "OUTPUT", "n_fixes", lambda f, t: t.n_fixes),
    "findstops": ("fixes", "OUTPUT", "duration", lambda f, t: gt.find_stops(f).duration),
    "simplify": (
        "tracks",
        "OUTPUT",
        "vertices",
        lambda f, t: gt.simplify(t, 10).count_coordinates(),
    ),
    "trackfeatures": ("tracks", "OUTPUT", "turning", lambda f, t: gt.features(t).turning),
    "findregions": (
        "tracks",
        "OUTPUT",
        "vertices",
        lambda f, t: gt.find_regions(t).count_coordinates(),
    ),
    "dbscan": ("fixes", "OUTPUT", "cluster", lambda f, t: gt.dbscan(f, 100, 5)),
    "subclu": ("tracks", "OUTPUT", "cluster", lambda f, t: gt.subclu(t).memberships().cluster),
    "findoutliers": ("tracks", "OUTPUT", "score", lambda f, t: gt.find_outliers(t, None).score),
    "matchroutes": (
        "fixes",
        "OUTPUT",
        "anomaly",
        lambda f, t: gt.match_routes(t, gt.mine_routes(t).routes).anomaly,
    ),
}


@pytest.mark.parametrize("algorithm", CASES)
def test_three_runs_with_untouched_defaults_equal_the_library(desktop, scene, algorithm):
    source, output, column, library = CASES[algorithm]
    expected = library(gt.read(scene / "fixes.gpkg"), gt.read(scene / "tracks.gpkg")).tolist()
    parameters = {"INPUT": scene / f"{source}.gpkg"}
    if algorithm == "matchroutes":
        parameters["ROUTES"] = scene / "routes.gpkg"
    for _ in range(3):
        run = desktop.run(algorithm, parameters, load=[output])
        assert run["ok"], run["log"]
        assert not run["errors"]
        layer = run["layers"][output]
        assert {**layer["columns"], "vertices": layer["vertices"]}[column] == pytest.approx(
            expected
        )
        assert layer["crs"] == "EPSG:4326"
        assert run["progress"] == sorted(run["progress"])
        assert 0 < run["progress"][0] < run["progress"][-1] == 100


def test_the_toolbox_has_every_tool_with_help_and_units(desktop):
    algorithms = desktop.algorithms()
    assert set(algorithms) == {*CASES, "setup"}
    assert len(CASES) == len(TOOLS)
    for algorithm in algorithms.values():
        assert len(algorithm["help"]) > 200
        assert all(parameter["help"] for parameter in algorithm["parameters"].values())
    dbscan, routes = algorithms["dbscan"]["parameters"], algorithms["mineroutes"]
    assert set(dbscan) == {"INPUT", "EPS", "MIN_SAMPLES", "OUTPUT"}
    assert "metres" in dbscan["EPS"]["description"]
    assert not dbscan["EPS"]["parent"]
    assert routes["parameters"]["ID"]["parameter_type"] == "field"
    assert set(routes["outputs"]) >= {"ROUTES", "TRACKS", "REGIONS", "FLOWS"}
    assert routes["outputs"]["REPORT"] == "outputHtml"


def test_the_stack_stays_out_of_qgis(desktop):
    assert not {"geotraj", "pandas", "geopandas", "numba"} & set(desktop.loaded_modules())


def test_routes_arrive_styled_with_a_report(desktop, scene, tmp_path):
    outputs, report = ["ROUTES", "TRACKS", "REGIONS", "FLOWS"], tmp_path / "report.html"
    run = desktop.run("mineroutes", {"INPUT": scene / "tracks.gpkg", "REPORT": report}, outputs)
    routes, tracks, regions, flows = (run["layers"][name] for name in outputs)
    assert len(set(routes["colours"].values())) == len(routes["columns"]["route"]) > 1
    assert "MarkerLine" in routes["symbol"]
    assert tracks["colours"] == {**routes["colours"], "-1": "#828282"}
    assert regions["labelled"]
    assert sum(flows["columns"]["n_tracks"]) > 0
    assert run["results"]["REPORT"] == str(report)
    assert "<html" in report.read_text("utf-8")


def test_no_routes_is_no_error(desktop, scene, tmp_path):
    layer = desktop.add_layer(scene / "tracks.gpkg", subset="fid <= 2")
    parameters = {"INPUT": layer, "FLOWS": tmp_path / "flows.gpkg"}
    run = desktop.run("mineroutes", parameters, ["ROUTES", "TRACKS", "REGIONS", "FLOWS"])
    assert not run["errors"]
    assert [layer["shape"] for layer in run["layers"].values()] == [
        "Line",
        "Line",
        "Polygon",
        "Line",
    ]
    assert run["layers"]["ROUTES"]["columns"]["route"] == []


def test_the_example_model_runs(desktop, profile, scene):
    model = profile.plugin / "models" / "routes_without_outliers.model3"
    run = desktop.run(model, {"FIXES": scene / "fixes.gpkg"}, ["routes", "tracks"])
    assert run["ok"], run["log"]
    assert len(run["layers"]["routes"]["colours"]) > 1
    assert not any(run["layers"]["tracks"]["columns"]["outlier"])
