"""Mining on odd layers: every place on the globe, odd lines, odd frames, and very few tracks."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import LineString

import geotraj as gt
from tests.routes.scenes import (
    PORTS,
    QUICK_METHODS,
    TRACK_COLUMNS,
    UTM,
    bundle,
    from_zero,
    layer,
    mined,
    on_globe,
    parallel,
    ports_scene,
    strays,
)

pytestmark = pytest.mark.filterwarnings("error", "ignore:Conversion of an array")
LAYOUTS = {
    "lon/lat": on_globe,
    "across 180°": lambda plain: on_globe(plain, 180, -20),
    "a port on 180°": lambda plain: on_globe(plain, 180.0898, 0),
    "round the north pole": lambda plain: on_globe(plain, 0, 89.97),
    "a port on the south pole": lambda plain: on_globe(
        plain.set_geometry(plain.translate(10_000, 0)), 0, -90
    ),
    "0..360": lambda plain: from_zero(on_globe(plain, -100, 30)),
    "0..360 across 180°": lambda plain: from_zero(on_globe(plain, 180.0898, 0)),
    "0..360 across 0°": lambda plain: from_zero(on_globe(plain, 0.0898, 0)),
    "UTM": lambda plain: on_globe(plain).to_crs(UTM),
    "feet": lambda plain: on_globe(plain, -73.9, 40.7).to_crs(2263),
    "Web Mercator": lambda plain: on_globe(plain, 10, 60).to_crs(3857),
    "Web Mercator across 180°": lambda plain: on_globe(plain, 180.0898, 0).to_crs(3857),
    "polar stereographic": lambda plain: on_globe(plain, 0, 89.97).to_crs(3413),
    "no EPSG code": lambda plain: on_globe(plain, 18, -34).to_crs(
        "+proj=laea +lat_0=-34 +lon_0=18"
    ),
    "grads": lambda plain: on_globe(plain, 2, 47).to_crs(4807),
}


@pytest.fixture(scope="module", params=QUICK_METHODS.values(), ids=QUICK_METHODS)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def plain(method):
    return mined(ports_scene(), **method)


def labels(found):
    return found.tracks["route"].tolist()


def test_the_plain_scene_has_its_three_routes(plain):
    on = plain.tracks[plain.tracks["route"] >= 0]
    assert on["route"].equals(on["truth"])
    assert len(on) >= (90 if plain.parameters["method"] == "adaptive" else 75)
    assert plain.routes["length"].tolist() == pytest.approx([20_006, 14_603, 16_279], rel=0.01)
    assert plain.routes["dest"].tolist() == np.roll(plain.routes["origin"], -1).tolist()


@pytest.mark.parametrize("name", LAYOUTS)
def test_neither_place_nor_crs_changes_the_answer(name, method, plain):
    tracks = LAYOUTS[name](ports_scene())
    found = mined(tracks, **method)
    assert labels(found) == labels(plain)
    assert found.routes["length"].tolist() == pytest.approx(plain.routes["length"], rel=0.01)
    assert found.routes["width"].tolist() == pytest.approx(plain.routes["width"], rel=0.1)
    assert len(found.regions) == len(plain.regions)
    assert found.regions.is_valid.all()

    starts = shapely.get_point(tracks.geometry.to_numpy(), 0)[found.tracks["origin"] >= 0]
    origins = found.regions.geometry.to_numpy()[found.tracks["origin"].loc[lambda o: o >= 0]]
    assert shapely.intersects(origins, starts).all()
    assert gt.features(found.flows.explode())["length"].sum() < 21_000 * len(found.flows)


@pytest.mark.parametrize("name", [name for name in LAYOUTS if "180" in name or "360" in name])
def test_nothing_is_drawn_the_long_way_round(name, method):
    tracks = LAYOUTS[name](ports_scene())
    found, degree = mined(tracks, **method), 1 if tracks.crs.is_geographic else 111_320
    for drawn in found.regions, found.flows, gt.find_regions(tracks):
        bounds = drawn.explode().bounds
        assert ((bounds["maxx"] - bounds["minx"]) < degree).all()
        west = 0 if "360" in name else -180
        assert bounds[["minx", "maxx"]].stack().between(west * degree, (west + 360) * degree).all()


@pytest.mark.parametrize("unit", [1e-6, 1 / 3, 1e6])
def test_the_unit_changes_only_the_figures(unit, method, plain):
    tracks = ports_scene()
    found = mined(tracks.set_geometry(tracks.scale(unit, unit, origin=(0, 0))), **method)
    assert labels(found) == labels(plain)
    assert found.tracks["fate"].equals(plain.tracks["fate"])
    np.testing.assert_allclose(found.routes["width"] / unit, plain.routes["width"], rtol=1e-3)


def test_ocean_passages_are_geodesic_and_cut_at_180(method):
    ends = [(140, 35), (237.5, 37.5)]
    lines = bundle(ends, 20, spread=0.1, vertices=2) + bundle(ends[::-1], 12, 0.1, 1, vertices=2)
    lines = shapely.transform(lines, lambda xy: (xy + 180) % 360 - 180)
    found = mined(layer(lines, 4326), **method)
    assert len(found.routes) == 2
    assert found.routes["length"].tolist() == pytest.approx([8.28e6] * 2, rel=0.01)
    assert found.flows.geom_type.tolist() == ["MultiLineString"] * 2
    assert found.flows.bounds["maxy"].min() > 45


def test_degrees_in_the_millions_are_refused(method):
    with pytest.raises(gt.GeotrajError, match="does not fit the coordinates"):
        gt.mine_routes(ports_scene().set_crs(4326), **method)


def halves(line):
    xy = shapely.get_coordinates(line)
    return shapely.MultiLineString([xy[:3], xy[2:]])


@pytest.mark.parametrize(
    "recast",
    [
        lambda line: shapely.MultiLineString([line]),
        halves,
        lambda line: shapely.force_3d(line, z=line.length),
        lambda line: shapely.from_wkt(
            shapely.to_wkt(shapely.force_3d(line, 7), rounding_precision=-1).replace(" Z", " M")
        ),
        lambda line: LineString(np.repeat(line.coords, 3, axis=0)),
    ],
    ids=["one part", "parts that join", "Z", "M", "repeated vertices"],
)
def test_other_kinds_of_line_are_as_plain_ones(recast, method, plain):
    tracks = ports_scene()
    found = mined(tracks.set_geometry([recast(line) for line in tracks.geometry]), **method)
    pd.testing.assert_frame_equal(found.tracks[TRACK_COLUMNS], plain.tracks[TRACK_COLUMNS])


BROKEN = [None, LineString(), LineString([(5, 5), (5, 5)]), shapely.MultiLineString()]


@pytest.mark.parametrize("place", [lambda frame: frame, on_globe], ids=["plane", "globe"])
def test_broken_lines_keep_their_rows(place, method, plain):
    good = list(ports_scene().geometry)
    found = mined(place(layer(BROKEN + good + BROKEN)), **method)
    assert labels(found) == [-1] * 4 + labels(plain) + [-1] * 4
    assert set(found.tracks["fate"][:4]) == set(found.tracks["fate"][-4:]) == {"invalid"}


@pytest.mark.parametrize("crs", [None, 4326, UTM])
@pytest.mark.parametrize("lines", [[], BROKEN, parallel([0], 1)], ids=["none", "broken", "one"])
def test_with_nothing_to_mine_the_layers_keep_their_columns(lines, crs, method, plain):
    found = mined(layer(lines, crs), **method)
    assert found.routes.empty
    for name in "routes", "regions", "flows":
        pd.testing.assert_series_equal(found.layers[name].dtypes, plain.layers[name].dtypes)
    assert found.summary().startswith("No routes, because")


def test_wanderers_alone_give_no_route_and_a_reason():
    found = mined(layer(strays(200)))
    assert found.routes.empty
    assert found.flows.empty
    assert found.summary().startswith("No routes among 200 tracks. The commonest fate")
    assert "Try" in found.summary()


def test_two_lanes_and_a_track_on_neither():
    ys = [*np.linspace(0, 2, 10), *np.linspace(10, 12, 10), 100]
    assert labels(mined(layer(parallel(ys), UTM))) == [0] * 10 + [1] * 10 + [-1]


@pytest.mark.parametrize("n", [5, 6, 9, 10, 11, 40, 300])
def test_one_bundle_is_one_route(n):
    assert labels(mined(layer(bundle([(0, 0), (5000, 0)], n, seed=n)))) == [0] * n
    assert labels(mined(layer(parallel(np.linspace(0, 20, n))))) == [0] * n


@pytest.mark.parametrize("n", [5, 6, 50])
@pytest.mark.parametrize("crs", [None, 4326])
def test_identical_tracks_are_one_route(n, crs, method):
    found = mined(layer([LineString([(0, 0), (1, 1), (2, 0)])] * n, crs), **method)
    assert found.tracks["core"].all()
    assert found.routes["n_tracks"].tolist() == [n]
    assert found.routes["width"].iloc[0] > 0
    assert found.flows["n_tracks"].tolist() == [n]


@pytest.mark.parametrize("spread", [0, 30])
@pytest.mark.parametrize("vertices", [2, 25])
def test_each_direction_is_a_route(spread, vertices, method):
    lines = bundle([(0, 0), (5000, 0)], 12, spread, vertices=vertices)
    found = mined(layer([*shapely.reverse(lines), *lines]), **method)
    assert len(found.routes) == 2
    on = found.tracks["route"][found.tracks["route"] >= 0]
    assert on.tolist() == (on.index < 12).astype(int).tolist()  # A tie: the western start first.
    assert len(on) >= (24 if method["method"] == "adaptive" else 18)


def loops(n):
    square = [(0, 0), (3000, 0), (3000, 3000), (0, 3000), (0, 0)]
    return [LineString([*line.coords[:-1], line.coords[0]]) for line in bundle(square, n, 20)]


def test_twenty_like_loops_are_a_route():
    found = mined(layer(loops(20), UTM))
    assert labels(found) == [0] * 20
    assert found.tracks["sinuosity"].isna().all()
    assert found.tracks["core"].sum() >= 18
    assert found.flows["origin"].equals(found.flows["dest"])
    assert found.flows.length.min() > 0


def test_loops_in_each_direction_are_two_routes(method):
    found = mined(layer([*loops(20), *shapely.reverse(loops(12))]), **method)
    assert labels(found) == [0] * 20 + [1] * 12


def test_rings_count_as_closed_lines():
    assert labels(mined(layer([shapely.LinearRing(loop) for loop in loops(20)]))) == [0] * 20


def test_a_bent_route_outlives_the_sinuosity_fence():
    u_turn = [(0, 3000), (9000, 3000), (9000, 5000), (0, 5000)]
    found = mined(layer(bundle([(0, 0), (9000, 0)], 100) + bundle(u_turn, 15)))
    assert labels(found) == [0] * 100 + [1] * 15
    assert found.tracks["core"][100:].sum() >= 10


def test_a_trip_that_joins_late_is_on_the_route_but_not_in_its_core():
    lines = bundle([(0, 0), (9000, 0)], 60, 20) + bundle([(3000, 0), (9000, 0)], 1, 20)
    late = mined(layer(lines)).tracks.iloc[-1]
    assert (late["route"], late["fate"], late["origin"]) == (0, "corridor", -1)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"trip {n}" for n in range(102, 0, -1)], name="route"),
        pd.Index([7, 3] * 51),
        pd.MultiIndex.from_product([["a", "b"], range(51)], names=["origin", "n"]),
    ],
    ids=["text", "repeated", "two levels"],
)
def test_any_index_is_kept(index, method, plain):
    tracks = ports_scene().set_axis(index).assign(kind="ship", speed=1.0)
    found = gt.mine_routes(tracks, **method, by="kind", filter_columns="speed")
    pd.testing.assert_index_equal(found.tracks.index, index)
    assert labels(found) == labels(plain)
    assert found.summary()


def test_a_geoseries_and_the_accessor_serve(method, plain):
    lines = ports_scene().geometry.rename("path")
    assert labels(mined(lines, **method)) == labels(plain)
    assert labels(lines.geotraj.mine_routes(**method)) == labels(plain)


@pytest.mark.parametrize("name", ["geom", "route"])
def test_the_geometry_column_may_have_any_name(name, method, plain):
    tracks = ports_scene().rename_geometry(name).assign(geometry="text")
    found = mined(tracks, **method)
    assert labels(found) == labels(plain)
    assert found.tracks["geometry"].eq("text").all()


def test_clashing_columns_are_kept_beside_the_results(method, plain, tmp_path):
    theirs = {"origin": "Oslo", "ROUTE": 9, "Sinuosity": 2.5, "origin_in": "x", "Length": 3}
    found = mined(on_globe(ports_scene()).assign(**theirs), **method)
    found.to_file(tmp_path / "found.gpkg")
    kept = {"origin_in2": "Oslo", "ROUTE_in": 9, "Sinuosi_in": 2.5, "origin_in": "x", "Length": 3}
    for tracks in found.tracks, gt.read(tmp_path / "found.gpkg", layer="tracks"):
        assert tracks.iloc[0][list(kept)].to_dict() == kept
        assert tracks["route"].tolist() == labels(plain)


def test_column_names_need_not_be_text(method, plain):
    tracks = ports_scene()
    tracks[0], tracks[1] = "ship", 1.0
    assert labels(mined(tracks, **method, by=0, filter_columns=[1])) == labels(plain)


def test_mining_a_result_again_replaces_its_columns(method, plain):
    pd.testing.assert_frame_equal(mined(plain.tracks, **method).tracks, plain.tracks)


def test_result_columns_fit_a_shapefile(method):
    ports = layer(shapely.buffer(shapely.points(list(PORTS.values())), 800), name=list(PORTS))
    found = mined(ports_scene().assign(kind=1), **method, regions=ports, by="kind")
    assert max(len(name) for frame in found.layers.values() for name in frame) <= 10


def test_routes_count_movers_and_take_the_median_duration():
    movers = pd.Series(["a", "b", "c", None] * 26)[:102]
    found = mined(ports_scene().assign(mover=movers, duration=np.arange(102.0) ** 2))
    assert found.routes["n_movers"].tolist() == [3, 3, 3]
    medians = found.tracks.groupby("route")["duration"].median()
    assert found.routes["duration"].tolist() == medians.loc[0:].tolist()


@pytest.mark.parametrize(
    ("tracks", "message"),
    [
        (layer([shapely.box(0, 0, 1, 1)]), "row 0 is a Polygon"),
        (layer([shapely.Point(0, 0)]), "build_tracks"),
        (layer([shapely.MultiLineString(parallel([0, 5]))]), "do not join"),
        (layer([LineString([(0, 0), (np.inf, 1)])]), "Row 0 has a coordinate"),
        (pd.DataFrame({"x": [1]}), "GeoDataFrame"),
        (gpd.GeoDataFrame(), "GeoDataFrame"),
        ("tracks.shp", "geotraj.read"),
    ],
)
@pytest.mark.parametrize("function", [gt.mine_routes, gt.find_regions])
def test_what_is_not_tracks_is_refused(function, tracks, message):
    with pytest.raises(gt.GeotrajError, match=message):
        function(tracks)
