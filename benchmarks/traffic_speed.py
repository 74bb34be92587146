"""Crossings beside MovingPandas and shapely; all three functions beside `build_tracks`."""

import warnings
from functools import partial

import numpy as np
import shapely
from geopandas import GeoSeries

import geotraj as gt
from benchmarks.harness import Row, measure, public_data, shown, versus


def gates_over(fixes, n, seed=0):
    """Lines of 1 to 5 km, each through a fix, at any angle."""
    rng = np.random.default_rng(seed)
    plane = fixes.geometry.dropna().sample(n, random_state=seed).to_crs(fixes.estimate_utm_crs())
    middles = shapely.get_coordinates(plane) + rng.normal(0, 50, (n, 2))
    angles = rng.uniform(0, np.pi, n)
    halves = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(500, 2500, (n, 1))
    ends = np.stack([middles - halves, middles + halves], axis=1)
    return GeoSeries(shapely.linestrings(ends), crs=plane.crs).to_crs(fixes.crs)


def beside_building(job, fixes, call, goal="", rows="rows"):
    ours, building = measure(call, 3), measure(lambda: gt.build_tracks(fixes), 3)
    ratio = f"{ours.seconds / building.seconds:.1f}x as long"
    answers = f"{len(ours.answer):,} {rows}"
    return Row(job, "build_tracks alone", shown(ours), shown(building), ratio, goal, answers)


def many_gates():
    brest = gt.read(public_data() / "real" / "ais_brest.parquet")
    for name, fixes in ("generated ships", gt.datasets.harbour(10_000)), ("Brest", brest):
        lines = gates_over(fixes, 1000)
        short = lines.scale(0.1, 0.1)
        kinds = {"lines of 3 km": lines, "lines of 300 m": short, "boxes of 200 m": short.envelope}
        for kind, gates in kinds.items():
            job = f"crossings, {len(fixes):,} fixes of {name}, 1,000 {kind}"
            yield beside_building(
                job, fixes, lambda f=fixes, g=gates: gt.crossings(f, g), "about 1x"
            )
    tracks = gt.build_tracks(brest)

    def by_shapely():
        gate, track = tracks.sindex.query(lines, predicate="intersects")
        return shapely.intersection(tracks.geometry.array[track], lines.array[gate])

    ours, theirs = measure(lambda: gt.crossings(tracks, lines)), measure(by_shapely, 1)
    answers = (
        f"{len(ours.answer):,} and {shapely.get_num_coordinates(theirs.answer).sum():,} points"
    )
    job = "crossings, Brest's tracks as lines, 1,000 lines"
    yield versus(job, "sindex and shapely's intersection", ours, theirs, "2x", answers)


def against_movingpandas():
    with warnings.catch_warnings(action="ignore"):
        import movingpandas as mpd

    area = shapely.box(-30.3, 44.8, -29.9, 45.1)
    for n_trips, whole_fixes in (50, False), (2000, True):
        fixes = gt.datasets.harbour(n_trips)
        with warnings.catch_warnings(action="ignore"):
            ships = mpd.TrajectoryCollection(fixes, "trip_id", t="time")
            theirs = measure(partial(ships.clip, area, point_based=whole_fixes), 1)
        ours = measure(partial(gt.crossings, fixes, area))
        movers = {str(piece.id).split("_")[0] for piece in theirs.answer}
        answers = f"{ours.answer['mover'].nunique():,} and {len(movers):,} ships enter"
        job = f"crossings, {len(fixes):,} fixes, one polygon"
        peer = f"MovingPandas' clip{', with no interpolation' * whole_fixes}, of a ready collection"
        yield versus(job, peer, ours, theirs, "100x", answers)


def on_a_fleet():
    fixes = gt.read(public_data() / "fleets" / "buses_toronto.parquet")
    fixes = fixes[["vehicle", "time", "geometry"]]
    found = gt.mine_routes(gt.build_tracks(fixes))
    calls = {
        "find_deviations": lambda: gt.find_deviations(fixes, found),
        "profile of routes by hour": lambda: gt.profile(fixes, found, by="hour"),
        "profile of lanes": lambda lanes=found.lanes: gt.profile(fixes, lanes),
    }
    for name, call in calls.items():
        yield beside_building(f"{name}, {len(fixes):,} fixes of Toronto's buses", fixes, call)


def run():
    yield from against_movingpandas()
    yield from many_gates()
    yield from on_a_fleet()
