"""find_regions, and the outlines and connections that are drawn on the map."""

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS, Geod
from sklearn.cluster import DBSCAN

import geotraj as gt
from geotraj.ground.draw import connections, outlines
from geotraj.ground.space import Ground
from tests.routes.scenes import PORTS, UTM, layer, on_globe, parallel, ports_scene

pytestmark = pytest.mark.filterwarnings("error", "ignore:Conversion of an array")
GLOBE = Ground.of(CRS(4326), np.zeros((1, 2)))
places = st.tuples(st.floats(-180, 180), st.floats(-90, 90))


@given(st.integers(0, 99), st.sampled_from([0, 5, 30]), st.floats(2, 25), st.integers(1, 12))
def test_regions_are_dbscans_clusters_of_thinned_vertices(seed, tolerance, eps, min_samples):
    lines = shapely.linestrings(np.random.default_rng(seed).uniform(0, 100, (20, 5, 2)))
    thinned = shapely.simplify(lines, tolerance, preserve_topology=False)
    xy, owners = shapely.get_coordinates(thinned, return_index=True)
    labels = pd.Series(DBSCAN(eps, min_samples=min_samples).fit_predict(xy))
    found = gt.find_regions(layer(lines), tolerance=tolerance, eps=eps, min_samples=min_samples)
    by_line = labels.groupby(owners)
    counted = {"n_vertices": labels, "n_starts": by_line.first(), "n_ends": by_line.last()}
    for name, members in counted.items():
        assert found[name].tolist() == [(members == n).sum() for n in range(labels.max() + 1)]
    inside = labels[labels >= 0]
    assert shapely.contains_xy(found.geometry.to_numpy()[inside], *xy[inside.index].T).all()


@pytest.mark.parametrize("tolerance", [5, 10])
@pytest.mark.parametrize(("eps", "min_samples"), [(10, 32), (5, 32), (12, 32), (5, 10)])
def test_the_sources_scene_has_five_regions(tolerance, eps, min_samples):
    scene = gt.datasets.three_routes()
    assert len(gt.find_regions(scene, tolerance=tolerance, eps=eps, min_samples=min_samples)) == 5


@pytest.mark.parametrize("seed", range(4))
def test_the_defaults_find_those_five(seed):
    assert len(gt.find_regions(gt.datasets.three_routes(seed))) == 5


def test_the_defaults_find_the_ports_and_say_how():
    found = ports_scene().geometry.geotraj.find_regions()
    assert shapely.contains(found.geometry.to_numpy(), shapely.points(list(PORTS.values()))).all()
    assert found["n_starts"].tolist() == [40, 30, 20]
    assert gt.find_regions(ports_scene(), **found.attrs["parameters"]).equals(found)


@pytest.mark.parametrize("crs", [4326, 3857, UTM])
def test_eps_is_metres_on_the_ground(crs):
    ends = [(10, 60), (10.01, 60), (10, 60.01)]  # 558 m and 1,114 m from the first
    lines = [shapely.LineString([end, (9 + n, 61)]) for n, end in enumerate(ends)]
    found = gt.find_regions(layer(lines, 4326).to_crs(crs), eps=700, min_samples=2)
    assert found["n_starts"].tolist() == [2]
    assert found.crs == crs


def test_a_region_on_180_is_one_row_in_two_parts():
    lines = [shapely.LineString([(x, 0), (x * 0.99, 1)]) for x in (179.999, -179.999)]
    found = gt.find_regions(layer(lines, 4326), eps=500, min_samples=2)
    assert found.geom_type.tolist() == ["MultiPolygon"]
    assert found.geometry[0].area < 1e-4


@pytest.mark.parametrize("crs", [None, 4326, UTM])
@pytest.mark.parametrize("lines", [[], [None, shapely.LineString()], parallel([0], 1)])
def test_too_little_gives_an_empty_layer(lines, crs):
    found = gt.find_regions(layer(lines, crs))
    assert found.empty
    assert found.crs == crs
    assert found.dtypes.equals(gt.find_regions(ports_scene()).dtypes)


def test_lines_of_no_length_make_no_region():
    still = [shapely.LineString([(50_000, 0)] * 2)] * 30
    tracks = layer([*ports_scene().geometry, *still])
    assert gt.find_regions(tracks).equals(gt.find_regions(ports_scene()))


def test_a_tiny_eps_still_gives_polygons():
    found = gt.find_regions(on_globe(layer(parallel([0] * 5))), eps=1e-10)
    assert (found.is_valid & ~found.is_empty).tolist() == [True, True]


@pytest.mark.parametrize("eps", [1e5, 5e6, 1e9])
def test_a_huge_eps_gives_one_region_that_holds_every_track(eps):
    tracks = on_globe(ports_scene())
    found = gt.find_regions(tracks, eps=eps)
    assert len(found) == 1
    assert found.is_valid.all()
    assert tracks.within(found.geometry[0]).all()


def test_a_region_round_the_world_holds_its_vertices():
    lon = np.arange(-180, 180, 2.0)
    lines = [shapely.LineString([(x, -5), (x + 1, 5)]) for x in lon]
    found = gt.find_regions(layer(lines, 4326), eps=2e6, min_samples=3)
    assert found.is_valid.tolist() == [True]
    assert shapely.intersects_xy(found.geometry[0], lon, -5).all()


@pytest.mark.parametrize("bad", [{"eps": 0}, {"tolerance": -1}, {"min_samples": 0.5}], ids=str)
def test_a_bad_option_is_named(bad):
    with pytest.raises(gt.GeotrajError, match=f"{next(iter(bad))} must"):
        gt.find_regions(ports_scene(), **bad)


@given(places, st.floats(1, 1e5))
def test_an_outline_has_the_area_of_its_margin_anywhere(place, margin):
    point = GLOBE.to_metres(np.array([place]))
    (outline,) = outlines(GLOBE, point, np.array([0, 1]), np.array(margin))
    assert outline.is_valid
    assert shapely.intersects_xy(outline.buffer(1e-9), *place)
    area = Geod(ellps="WGS84").geometry_area_perimeter(shapely.orient_polygons(outline))[0]
    assert area == pytest.approx(np.pi * margin**2, rel=0.05)


def test_outlines_on_180_close_whatever_the_rounding():
    rng = np.random.default_rng(0)
    points = GLOBE.to_metres(rng.normal((180, -70), 0.002, (900, 2)))
    assert shapely.is_valid(outlines(GLOBE, points, np.arange(0, 901, 3), np.array(50.0))).all()


@given(places, places)
def test_a_connection_is_the_shortest_line_anywhere(start, end):
    (line,) = connections(GLOBE, *(GLOBE.to_metres(np.array([place])) for place in (start, end)))
    geod = Geod(ellps="WGS84")
    assert geod.geometry_length(line) == pytest.approx(geod.inv(*start, *end)[2], rel=0.02, abs=1)
    for part in shapely.get_parts(line):
        assert np.abs(np.diff(shapely.get_coordinates(part)[:, 0])).max() <= 180
