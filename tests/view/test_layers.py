"""Lanes, the layers that can be added to a map, and the background map."""

import sys
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Transformer

import geotraj as gt
from geotraj.view import layers, style
from geotraj.view.pictures import offscreen
from tests.view.scenes import AWKWARD, SCENES, bundles, ferries, result
from tests.view.test_pictures import collection, drawn, pixels_of, texts, ways
from tests.view.test_report import Page, features

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fairway():
    """A route at y=80, and a fairway at y=0 whose tracks come from and go to anywhere."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 100, 41)
    spread = np.clip(np.abs(x - 50) - 25, 0, None)
    lines = [
        np.column_stack([x, np.where(x < 50, a, b) * spread + rng.normal(0, 0.1)])[
            :: 1 if n % 3 else -1
        ]
        for n, (a, b) in enumerate(rng.uniform(-2, 2, (36, 2)))
    ]
    route = bundles([[(0, 80), (100, 80)]] * 2, jitter=0.1)
    return gpd.GeoDataFrame(geometry=[*route.geometry, *map(shapely.LineString, lines)])


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_lanes_are_drawn_only_where_routes_leave_traffic_unexplained():
    found = gt.mine_routes(fairway())
    on_top = found.tracks["route"].where(found.tracks.centroid.y > 70, -1)
    found = replace(found, tracks=found.tracks.assign(route=on_top))
    assert (found.lanes.centroid.y > 70).any()
    lanes, _ = ways(found.plot(ax=offscreen()), "Lanes")
    assert len(lanes) == (found.lanes.centroid.y < 70).sum() > 0
    assert max(line[:, 1].max() for line in lanes) < 70
    assert len(ways(found.plot("lanes", ax=offscreen()), "Lanes")[0]) == len(found.lanes)
    assert not any("lane" in key for key in keys(found.plot(ax=offscreen(), lanes=False)))
    assert len(Page(found.to_html()).tagged("lane")) == len(found.lanes)
    assert not Page(found.to_html(lanes=False)).tagged("lane")


def test_each_direction_of_a_lane_is_on_its_own_side_and_the_busier_is_wider():
    ax = drawn(gt.find_lanes(fairway()), None)
    x, y = ax.transData.transform((50, 0))
    xy = pixels_of(ax, style.LANE)
    across = xy[(np.abs(xy[:, 0] - x) < 40) & (np.abs(xy[:, 1] - y) < 20), 1]
    eastward, westward = (across < y).sum(), (across > y).sum()
    assert eastward > 1.3 * westward > 100


@pytest.mark.parametrize("name", ["across 180", "feet", "dover", "no routes", "no tracks"])
def test_lanes_have_every_view(name):
    found = gt.find_lanes(SCENES[name]().tracks)
    headline = found.summary().splitlines()[0]
    assert " ".join(found.plot(ax=offscreen()).get_title("left").split()) == headline
    page = Page(found.to_html())
    assert headline in page.texts
    assert headline in Page(found._repr_html_()).texts
    assert (
        len(page.tagged("lane"))
        == len(features(found.explore()).get("Lanes", []))
        == len(found.lanes)
    )


def test_each_layer_is_drawn_where_it_lies_whatever_its_crs():
    found, more = ferries()
    moved = {name: layer.to_crs(3857) for name, layer in more.items()}
    ax = drawn(found, corridors=True, **moved)
    for name, layer in {**more, "corridors": found.corridors()}.items():
        if name not in ("profile", "crossings"):
            shapes = next(x for x in ax.collections if x.get_gid() == name.title())
            to_data = (shapes.get_transform() - ax.transData).transform
            xy = to_data(np.vstack([path.vertices for path in shapes.get_paths()]))
            np.testing.assert_allclose([*xy.min(0), *xy.max(0)], layer.total_bounds, atol=1e-3)
    dots = collection(ax, "Crossings").get_offsets()
    np.testing.assert_allclose(dots, more["crossings"].get_coordinates(), atol=1e-6)
    assert {"place", "gate", f"{len(dots)} crossings"} <= set(keys(ax))
    assert AWKWARD[0] in texts(ax)
    assert {"Places", "Gates", "Crossings", "Deviations"} <= set(features(found.explore(**more)))


@pytest.mark.parametrize("name", ["degrees", "feet"])
def test_only_the_polygons_of_an_area_are_drawn(name):
    found = result(name)
    corridors, lines = found.corridors(), shapely.multilinestrings(found.routes.geometry.array)
    mixed = corridors.set_geometry(
        [shapely.GeometryCollection([corridors.geometry[0], lines]), lines], crs=corridors.crs
    )
    paths = collection(drawn(found, corridors=mixed), "Corridors").get_paths()
    assert [len(path.vertices) > 3 for path in paths] == [True, False]
    assert len(features(found.explore(corridors=mixed))["Corridors"]) == 1


def test_an_area_that_crosses_itself_is_drawn_whole():
    bow_tie = shapely.Polygon(np.array([(0, 0), (4, 4), (4, 0), (0, 1)]) / 20 + (-30, 45))
    corridors = gpd.GeoDataFrame({"route": [0]}, geometry=[bow_tie], crs=4326)
    (drawn_area,) = features(result("degrees").explore(corridors=corridors))["Corridors"]
    assert shapely.geometry.shape(drawn_area["geometry"]).area == pytest.approx(0.017, rel=1e-3)


def test_of_places_close_together_only_the_busiest_is_named():
    areas = shapely.buffer(shapely.points([(-30.3, 45.2), (-30.29, 45.2), (-29.7, 44.8)]), 0.003)
    table = {"place": range(3), "name": ["Quay", "Pier", "Far"], "n_visits": [5, 9, 1]}
    ax = drawn(result("degrees"), places=gpd.GeoDataFrame(table, geometry=areas, crs=4326))
    assert {"Quay", "Pier", "Far"} & set(texts(ax)) == {"Pier", "Far"}


def test_empty_layers_are_left_out():
    found, more = ferries()
    empty = {name: layer.iloc[:0] for name, layer in more.items()}
    assert "gate" not in keys(found.plot(ax=offscreen(), **empty))
    assert "Gates" not in Page(found.to_html(**empty)).texts


def test_of_too_many_deviations_the_greatest_are_drawn(monkeypatch):
    monkeypatch.setitem(layers.MOST_TRACKS, False, 2)
    lines = shapely.linestrings([[(-30, y), (-29.9, y)] for y in (44.7, 44.8, 44.9)])
    table = {"route": 0, "kind": "detour", "score": [5, 1, 3]}
    ax = result("degrees").plot(
        ax=offscreen(), deviations=gpd.GeoDataFrame(table, geometry=lines, crs=4326)
    )
    assert len(collection(ax, "Deviations").get_paths()) == 2
    assert "The 2 greatest deviations" in " ".join(ax.get_xlabel().split())
    assert "3 detours" in keys(ax)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"place": None}, "'places'"),
        ({"places": "ports.gpkg"}, "places= takes a GeoDataFrame"),
        ({"places": bundles([[(0, 0), (1, 1)]], 4326)}, "no column 'place'"),
        ({"gates": bundles([[(0, 0), (1, 1)]])}, "only one has a CRS"),
        ({"traffic": pd.DataFrame({"a": [1]})}, "no column 'period'"),
        ({"tiles": "nowhere"}, "no tiles named"),
    ],
)
def test_what_cannot_be_shown_is_refused_and_nothing_is_written(given, complaint, tmp_path):
    with pytest.raises(gt.GeotrajError, match=complaint):
        result("degrees").to_html(tmp_path / "report.html", **given)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["degrees", "feet", "across 180", "0 to 360"])
def test_a_background_map_lies_true_under_the_picture(name, tile_server):
    found = result(name)
    plain, ax = drawn(found), drawn(found, basemap=tile_server.url)
    assert (ax.axis(), ax.get_aspect()) == (plain.axis(), plain.get_aspect())
    image = np.asarray(ax.figure.canvas.buffer_rgba())[::-1].astype(int)
    (left, bottom), (right, top) = ax.bbox.padded(-3).get_points().astype(int)
    red, green = image[bottom:top, left:right, :2].T
    assert (np.median(green - red, axis=1) > 100).mean() > 0.99
    pixels = np.random.default_rng(0).integers([left, bottom], [right, top], (400, 2))
    to_degrees = Transformer.from_crs(found.routes.crs, 4326, always_xy=True).transform
    lon, lat = to_degrees(*ax.transData.inverted().transform(pixels + 0.5).T)
    x, y = (lon + 180) % 360 / 360, 0.5 - np.arcsinh(np.tan(np.radians(lat))) / 2 / np.pi
    is_cyan = (np.array([x, y]) * 2 ** tile_server.asked[0][0]).astype(int).sum(axis=0) % 2 == 1
    assert ((image[pixels[:, 1], pixels[:, 0], 2] > 180) == is_cyan).mean() > 0.93
    assert "127.0.0.1" in ax.get_xlabel()


def test_true_takes_the_default_tiles_and_by_default_none_is_fetched(tile_server, monkeypatch):
    monkeypatch.setattr(style, "TILES", tile_server.url)
    assert not drawn(result("dover")).images
    assert not tile_server.asked
    assert drawn(result("dover"), basemap=True).images
    assert tile_server.asked


def test_a_background_map_that_cannot_be_had_is_explained(tile_server, monkeypatch):
    for name in "classic", "near the pole":
        with pytest.raises(gt.GeotrajError, match="no CRS or near a pole"):
            result(name).plot(ax=offscreen(), basemap=tile_server.url)
    with pytest.raises(gt.GeotrajError, match="could not be fetched"):
        result("dover").plot(ax=offscreen(), basemap=tile_server.url.replace(".png", ".gone"))
    monkeypatch.setitem(sys.modules, "contextily", None)
    with pytest.raises(gt.GeotrajError, match=r"geotraj\[explore\]"):
        result("dover").plot(ax=offscreen(), basemap=tile_server.url)
