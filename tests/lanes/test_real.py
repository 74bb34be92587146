"""Public data, with no option given."""

from functools import cache

import geopandas
import pytest
import shapely
from geopandas import GeoSeries

import geotraj as gt
from benchmarks.lanes_scores import GATES, RoadMap, agree, at_gate, gates_that_agree, widths_astray


@cache
def lanes_in(path):
    return gt.find_lanes(gt.build_tracks(gt.read(path)))


def test_the_streets_of_chicago(data):
    tracks = gt.read(data / "real/shuttles_chicago.shp")
    roads = geopandas.read_parquet(data / "reference/roads_chicago.parquet")
    scores = RoadMap(roads.geometry, tracks.geometry).scores(gt.find_lanes(tracks).lanes.geometry)
    assert scores[2] >= 0.985


@pytest.mark.parametrize(("name", "a", "b"), GATES)
def test_lanes_carry_what_crosses_a_gate(data, name, a, b):
    found = lanes_in(data / "real" / name)
    carried = at_gate(found.lanes.geometry, a, b, found.lanes.n_tracks)
    crossed = at_gate(found.tracks.geometry, a, b)
    assert agree(carried, crossed), (carried, crossed)


@pytest.mark.parametrize("name", ["ais_hampton_roads.csv", "flights_paris.parquet"])
def test_lanes_carry_what_crosses_most_other_gates(data, name):
    assert gates_that_agree(lanes_in(data / "real" / name)) >= 0.85


def test_no_lane_in_a_fishing_ground(data):
    douarnenez_bay = shapely.box(-4.52, 48.15, -4.3, 48.24)
    assert not lanes_in(data / "real/ais_brest.parquet").lanes.intersects(douarnenez_bay).any()


def test_no_lane_curls_through_a_fishing_ground_that_the_study_area_cuts(data):
    site = GeoSeries([shapely.box(-5.0, 48.12, -4.8, 48.22)], crs=4326).to_crs(32630)
    tracks = gt.build_tracks(gt.read(data / "real/ais_brest.parquet"), clip=site.buffer(30_000))
    assert not gt.find_lanes(tracks).lanes.intersects(shapely.box(-4.5, 48.16, -4.3, 48.24)).any()


def test_deer_give_their_corridors_and_not_their_home_ranges(data):
    lanes = lanes_in(data / "real/deer.parquet").lanes
    assert lanes["length"].sum() > 50_000
    assert lanes.n_movers.min() >= 3


def test_a_flyway_is_not_cut_short_over_the_mountains(data):
    tracks = gt.build_tracks(gt.read(data / "real/storks.parquet"), stops="3D", stop_radius=20000)
    found = gt.find_lanes(tracks.to_crs(3035))
    assert found.share > 0.5
    assert widths_astray(found).max() < 1


def test_a_birds_daily_flights_make_no_lane(data):
    assert lanes_in(data / "real/oystercatchers.csv.gz").lanes.empty


def test_gaps_in_reception_do_not_straighten_the_suez_canal(data):
    found = lanes_in(data / "real/ais_suez.csv")
    fixes = found.tracks.geometry.extract_unique_points().explode().cx[:, 30.5:31.2].to_crs(32636)
    lanes = found.lanes.to_crs(32636).geometry
    northbound = lanes.interpolate(1, normalized=True).y > lanes.interpolate(0).y
    for way in northbound, ~northbound:
        assert fixes.distance(lanes[way].union_all()).quantile(0.7) < 200


@pytest.mark.parametrize("name", ["real/flights_us.csv.gz", "real/ais_brest.parquet"])
def test_passes_follow_one_another(data, name):
    passes = lanes_in(data / name).passes
    assert not (passes.start < passes.groupby("track").end.shift() - 1).any()


@pytest.mark.parametrize("name", ["real/flights_us.csv.gz", "fleets/buses_austin_2017.parquet"])
def test_rounding_in_another_crs_decides_nothing(data, name):
    found = lanes_in(data / name)
    other = gt.find_lanes(found.tracks.to_crs(5070).sample(frac=1, random_state=0))
    assert other.lanes.n_tracks.tolist() == found.lanes.n_tracks.tolist()
    assert other.lanes["length"].tolist() == pytest.approx(found.lanes["length"].tolist(), rel=0.05)
