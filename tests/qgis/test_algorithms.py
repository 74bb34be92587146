"""Each algorithm, as a background task in a running QGIS, against the library."""

import hashlib
from types import SimpleNamespace

import pytest
import shapely

import geotraj as gt
from geotraj.tools.catalogue import TOOLS

# By algorithm: its input, a column of its first output, and what the library gives for that.
CASES = {
    "mineroutes": ("fixes", "n_tracks", lambda s: s.routes),
    "findlanes": ("tracks", "n_tracks", lambda s: gt.find_lanes(s.tracks).lanes),
    "findregions": ("tracks", "vertices", lambda s: gt.find_regions(s.tracks)),
    "matchroutes": ("fixes", "anomaly", lambda s: gt.match_routes(s.tracks, s.routes)),
    "buildtracks": ("fixes", "n_fixes", lambda s: s.tracks),
    "labelfixes": ("fixes", "track_id", lambda s: gt.label_fixes(s.fixes)),
    "findstops": ("fixes", "duration", lambda s: gt.find_stops(s.fixes)),
    "findplaces": ("fixes", "dwell", lambda s: gt.find_places(s.fixes)),
    "simplify": ("tracks", "vertices", lambda s: gt.simplify(s.tracks, 10)),
    "trackfeatures": ("tracks", "turning", lambda s: gt.features(s.tracks)),
    "crossings": ("fixes", "speed", lambda s: gt.crossings(s.fixes, s.gates)),
    "finddeviations": (
        "fixes",
        "score",
        lambda s: gt.find_deviations(s.fixes, s.routes, tolerance=50),
    ),
    "profile": ("fixes", "speed", lambda s: gt.profile(s.fixes, s.routes)),
    "counttraffic": ("mined", "n_tracks", lambda s: gt.mine_routes(s.tracks).traffic()),
    "dbscan": ("fixes", "cluster", lambda s: gt.dbscan(s.fixes, 100, 5).to_frame("cluster")),
    "subclu": ("tracks", "cluster", lambda s: gt.subclu(s.tracks).memberships()),
    "findoutliers": ("tracks", "score", lambda s: gt.find_outliers(s.tracks, None)),
}
OTHER_INPUTS = {
    "matchroutes": ("ROUTES", "routes"),
    "finddeviations": ("ROUTES", "routes"),
    "profile": ("LINES", "routes"),
    "crossings": ("GATES", "gates"),
}


@pytest.fixture(scope="module")
def layers(scene):
    return SimpleNamespace(**{path.stem: gt.read(path) for path in scene.glob("*.gpkg")})


@pytest.mark.parametrize("algorithm", CASES)
def test_three_runs_with_untouched_defaults_equal_the_library(desktop, scene, layers, algorithm):
    source, column, library = CASES[algorithm]
    frame = library(layers)
    expected = (frame.count_coordinates() if column == "vertices" else frame[column]).tolist()
    parameters = {"INPUT": scene / f"{source}.gpkg"}
    if other := OTHER_INPUTS.get(algorithm):
        parameters[other[0]] = scene / f"{other[1]}.gpkg"
    if algorithm == "finddeviations":
        parameters["TOLERANCE"] = 50  # The ferries keep to their routes.
    output = {"mineroutes": "ROUTES", "findlanes": "LANES"}.get(algorithm, "OUTPUT")
    for _ in range(3):
        run = desktop.run(algorithm, parameters, load=[output])
        assert run["ok"], run["log"]
        assert not run["errors"]
        layer = run["layers"][output]
        assert {**layer["columns"], "vertices": layer["vertices"]}[column] == pytest.approx(
            expected
        )
        assert algorithm == "counttraffic" or (layer["crs"] == "EPSG:4326" and layer["drawn"])
        assert layer["is_timed"] == ("QDateTime" in layer["types"].values() and bool(layer["crs"]))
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
    assert set(routes["outputs"]) >= {"ROUTES", "TRACKS", "REGIONS", "FLOWS", "LANES", "CORRIDORS"}
    on_request = {n for n, p in routes["parameters"].items() if p.get("create_by_default") is False}
    assert on_request == {"FLOWS", "CORRIDORS", "PLOT"}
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
    page = report.read_text("utf-8")
    assert "tracks.gpkg" in page
    assert "Fewest tracks in a route" in page


def test_the_study_area_and_period_reach_the_library(desktop, scene, layers):
    left, bottom, right, top = layers.fixes.total_bounds
    area = shapely.box(left, bottom, (left + right) / 2, top)
    start = layers.fixes.time.median().floor("s").tz_localize(None).isoformat()
    parameters = {"INPUT": scene / "fixes.gpkg", "START": start, "PLACES": "off"}
    parameters["CLIP"] = desktop.add_layer("Polygon?crs=EPSG:4326", "memory", [[area.wkt]])
    run = desktop.run("buildtracks", parameters, ["OUTPUT"])
    expected = gt.build_tracks(layers.fixes, clip=area, start=start, places=None)
    assert run["layers"]["OUTPUT"]["columns"]["n_fixes"] == expected.n_fixes.tolist()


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


def test_the_first_releases_model_runs(desktop, profile, scene):
    model = profile.plugin / "models" / "routes_without_outliers.model3"
    digest = hashlib.sha256(model.read_bytes()).hexdigest()
    assert digest.startswith("1ade2dfe33757582"), "Keep a copy of the earlier model for this test."
    run = desktop.run(model, {"FIXES": scene / "fixes.gpkg"}, ["routes", "tracks"])
    assert run["ok"], run["log"]
    assert len(run["layers"]["routes"]["colours"]) > 1
    assert not any(run["layers"]["tracks"]["columns"]["outlier"])
