"""Lanes against the streets of Chicago, known networks, and the tracks that cross gates."""

from functools import cache

import geopandas as gpd
import numpy as np
import shapely

import geotraj as gt
from benchmarks.harness import Row, public_data
from benchmarks.lanes_scenes import random_town
from benchmarks.lanes_scores import GATES, RoadMap, against_scene, agree, at_gate, gates_that_agree
from benchmarks.lanes_speed import skeleton

BANDWIDTHS = (5, 10, 15, 20)
TOWNS = range(5000, 5300)
"""Seeds that no test uses."""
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
    yield from (chicago(public_data(), every) for every in (1, 4, 10))
    yield towns()
    for name, a, b in GATES:
        found = _lanes_in(public_data() / "real" / name)
        carried = at_gate(found.lanes.geometry, a, b, found.lanes.n_tracks)
        crossed = at_gate(found.tracks.geometry, a, b)
        ours, theirs = (f"{left} left, {right} right" for left, right in (carried, crossed))
        verdict = "within" if agree(carried, crossed) else "OUTSIDE"
        yield Row(f"{name}, {a} to {b}", "the tracks", ours, theirs, "", "a fifth or 3", verdict)
    yield gates_in_samples(public_data())
    for name in GATED:
        share = f"{gates_that_agree(_lanes_in(public_data() / 'real' / name)):.0%} agree"
        yield Row(f"{name}, 100 gates at random", "the tracks", share, "", "", "a fifth or 3")


def gates_in_samples(folder, n=20):
    """The same gates with a twentieth of the tracks left out, to show the margin."""
    verdicts = []
    for seed in range(n):
        for name in {name for name, *_ in GATES} - {"storks.parquet"}:  # Their tracks are hops.
            tracks = _lanes_in(folder / "real" / name).tracks.sample(frac=0.95, random_state=seed)
            lanes = gt.find_lanes(tracks).lanes
            verdicts += [
                agree(at_gate(lanes.geometry, a, b, lanes.n_tracks), at_gate(tracks.geometry, a, b))
                for of, a, b in GATES
                if of == name
            ]
    ours = f"{sum(verdicts)} of {len(verdicts)} agree"
    return Row(f"the ships' gates, in {n} samples", "the tracks", ours, "", "", "a fifth or 3")


def towns():
    scenes = {seed: random_town(seed) for seed in TOWNS}
    scores = [against_scene(one, gt.find_lanes(one.tracks(seed))) for seed, one in scenes.items()]
    met, extra, counts = map(np.hstack, zip(*scores, strict=True))
    junctions = f"{met.sum()} of {len(met)} junctions, and {extra.sum()} more"
    ours = f"{junctions}; {counts.sum()} of {len(counts)} counts"
    return Row(f"{len(TOWNS)} generated towns", "their graphs", ours, "", "", "all; 5% or one")


def chicago(folder, every):
    tracks = gt.read(folder / "real/shuttles_chicago.shp")
    if every > 1:
        fixes = [shapely.get_coordinates(line)[::every] for line in tracks.geometry]
        lines = [shapely.LineString(xy) for xy in fixes if len(xy) > 1]
        tracks = gpd.GeoDataFrame(geometry=lines, crs=tracks.crs)
    roads = RoadMap(
        gpd.read_parquet(folder / "reference/roads_chicago.parquet").geometry, tracks.geometry
    )
    precision, recall, f = roads.scores(gt.find_lanes(tracks).lanes.geometry)
    rasters = [roads.covered(skeleton(tracks, metres)) for metres in BANDWIDTHS]
    ours = f"F {f:.3f} (precision {precision:.3f}, recall {recall:.3f})"
    theirs = f"F {max(rasters):.3f}, with directions ignored"
    job, goal = f"Chicago's streets, one fix in {every}", "0.985" if every == 1 else ""
    return Row(job, "a skeleton, best of 4 bandwidths", ours, theirs, "", goal)


@cache
def _lanes_in(path):
    return gt.find_lanes(gt.build_tracks(gt.read(path)))
