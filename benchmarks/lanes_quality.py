"""Lanes against the streets of Chicago, and against the tracks that cross gates."""

from functools import cache

import geopandas as gpd

import geotraj as gt
from benchmarks.harness import Row, public_data
from benchmarks.lanes_scores import GATES, RoadMap, agree, at_gate, gates_that_agree
from benchmarks.lanes_speed import skeleton

BANDWIDTHS = (5, 10, 15, 20)
GATED = (
    "ais_brest.parquet",
    "ais_hampton_roads.csv",
    "ais_new_york.csv",
    "ais_suez.csv",
    "flights_paris.parquet",
    "flights_us.csv.gz",
    "storks.parquet",
)


def run():
    yield chicago(public_data())
    for name, a, b in GATES:
        found = _lanes_in(public_data() / "real" / name)
        carried = at_gate(found.lanes.geometry, a, b, found.lanes.n_tracks)
        crossed = at_gate(found.tracks.geometry, a, b)
        ours, theirs = (f"{left} left, {right} right" for left, right in (carried, crossed))
        verdict = "within" if agree(carried, crossed) else "OUTSIDE"
        yield Row(f"{name}, {a} to {b}", "the tracks", ours, theirs, "", "a fifth or 3", verdict)
    for name in GATED:
        share = f"{gates_that_agree(_lanes_in(public_data() / 'real' / name)):.0%} agree"
        yield Row(f"{name}, 100 gates at random", "the tracks", share, "", "", "a fifth or 3")


def chicago(folder):
    tracks = gt.read(folder / "real/shuttles_chicago.shp")
    roads = RoadMap(
        gpd.read_parquet(folder / "reference/roads_chicago.parquet").geometry, tracks.geometry
    )
    precision, recall, f = roads.scores(gt.find_lanes(tracks).lanes.geometry)
    rasters = [roads.covered(skeleton(tracks, metres)) for metres in BANDWIDTHS]
    ours = f"F {f:.3f} (precision {precision:.3f}, recall {recall:.3f})"
    theirs = f"F {max(rasters):.3f}, with directions ignored"
    return Row("Chicago's streets", "a skeleton, best of 4 bandwidths", ours, theirs, "", "0.985")


@cache
def _lanes_in(path):
    return gt.find_lanes(gt.build_tracks(gt.read(path)))
