"""Building, thinning and measuring tracks, beside MovingPandas and plain geopandas."""

import warnings
from datetime import timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

import geotraj as gt
from benchmarks.harness import Row, measure, shown, versus
from geotraj.io.fixes import Fixes

UTM = pyproj.CRS(32631)
LONLAT = pyproj.CRS(4326)
TOLERANCE = 100.0


def fleet(n_movers, n_fixes, crs, *, leg=None, wide=False, step=100.0):
    """Ships that report each minute; they sail and lie still by turns, for `leg` fixes each.

    A wide table is in time order, as a receiver logs it, with text ids and twelve more columns.
    """
    rng, shape = np.random.default_rng(0), (n_movers, n_fixes)
    sailing = np.arange(n_fixes) // (leg or n_fixes) % 2 == 0
    heading = rng.uniform(0, 7, (n_movers, 1)) + rng.normal(0, 0.1, shape).cumsum(axis=1)
    steps = np.stack([np.cos(heading), np.sin(heading)], axis=-1) * (step * sailing)[:, None]
    xy = (steps.cumsum(axis=1) + rng.normal(0, 3, steps.shape)).reshape(-1, 2)
    xy = xy + np.array([5e5, 5e6]) if crs.is_projected else xy / [79e3, 111e3] + [3, 45]
    seconds = 1_700_000_000 + rng.integers(55, 66, shape).cumsum(axis=1).ravel()
    order = np.argsort(seconds, kind="stable") if wide else np.arange(len(xy))
    movers = order // n_fixes
    table = pd.DataFrame({"ship": movers, "time": seconds[order].astype("datetime64[s]")})
    if wide:
        names = pd.Series([f"vessel {number}" for number in range(n_movers)]).array.take(movers)
        table["ship"] = names
        for i in range(4):
            table[[f"size{i}", f"sensor{i}"]] = np.c_[movers % 7, rng.random(len(xy))]
            table[f"label{i}"] = names
    return Fixes(table, xy[order], crs)


def build(fixes, **options):
    return gt.build_tracks(fixes, id="ship", time="time", **options)


def against_movingpandas():
    with warnings.catch_warnings(action="ignore"):
        import movingpandas as mpd

    def to_lines(points):
        with warnings.catch_warnings(action="ignore"):
            return mpd.TrajectoryCollection(points, "ship", t="time").to_traj_gdf()

    for n_movers, crs in (2_000, LONLAT), (200, UTM), (4, LONLAT):
        points = fleet(n_movers, 200_000 // n_movers, crs).to_frame()
        ours, theirs = measure(lambda p=points: build(p)), measure(lambda p=points: to_lines(p), 1)
        same = shapely.equals_exact(ours.answer.geometry.array, theirs.answer.geometry.array).all()
        job = f"build_tracks, 200,000 fixes of {n_movers:,} ships, {_kind(crs)}"
        answers = "the same lines" if same else "different lines"
        yield versus(job, "MovingPandas, collection to lines", ours, theirs, "30x", answers)

    def to_trips(points):
        with warnings.catch_warnings(action="ignore"):
            ships = mpd.TrajectoryCollection(points, "ship", t="time")
            trips = mpd.StopSplitter(ships).split(
                max_diameter=50, min_duration=timedelta(minutes=10)
            )
            return trips.to_traj_gdf()

    points = fleet(20, 1_000, UTM, leg=100).to_frame()
    ours, theirs = measure(lambda: build(points)), measure(lambda: to_trips(points), 1)
    answers = f"{len(ours.answer)} and {len(theirs.answer)} trips, of 100"
    job = "build_tracks, 20,000 fixes, split at stops"
    yield versus(job, "MovingPandas, StopSplitter", ours, theirs, "", answers)


def at_scale():
    for job, n_movers, options, n_trips in (
        ("100,000 trips, in order", 100_000, {}, 100_000),
        ("5,000 ships with stops, text ids, 14 columns", 5_000, {"leg": 200, "wide": True}, 25_000),
    ):
        fixes = fleet(n_movers, 10_000_000 // n_movers, LONLAT, **options)
        ours = measure(lambda f=fixes: len(build(f)), 2)
        answers = f"{ours.answer:,} tracks of {n_trips:,}"
        yield Row(f"build_tracks, 10 million fixes: {job}", "", shown(ours), "", "", "", answers)


def in_utm(tracks):
    """What a user of plain geopandas must do first to work in metres."""
    return tracks.geometry if tracks.crs.is_projected else tracks.geometry.to_crs(UTM)


def plain_simplify(tracks):
    thinned = in_utm(tracks).simplify(TOLERANCE, preserve_topology=False)
    return thinned.to_crs(tracks.crs)


def plain_features(tracks):
    """The same numbers from shapely and numpy."""
    lines = in_utm(tracks)
    xy, owners = shapely.get_coordinates(lines.array, return_index=True)
    first, last = (shapely.get_coordinates(shapely.get_point(lines.array, i)) for i in (0, -1))
    length, displacement = lines.length.to_numpy(), np.hypot(*(last - first).T)
    inside, steps = owners[1:] == owners[:-1], np.diff(xy, axis=0)
    turns = np.abs((np.diff(np.arctan2(*steps.T)) + np.pi) % (2 * np.pi) - np.pi)
    metres = np.hypot(*steps.T) * inside
    off = xy[1:] - steps / 2 - shapely.get_coordinates(lines.centroid.array)[owners[1:]]
    squares = np.bincount(owners[1:], metres * (np.hypot(*off.T) ** 2 + metres**2 / 12))
    table = pd.DataFrame((last - first) / displacement[:, None], columns=["east", "north"])
    return table.assign(
        length=length,
        sinuosity=length / displacement,
        turning=np.degrees(np.bincount(owners[2:], turns * (inside[1:] & inside[:-1]))),
        spread=np.sqrt(squares / length),
    )


def on_lines():
    for n_tracks, crs in (20_000, LONLAT), (20_000, UTM), (8, LONLAT), (8, UTM):
        xy = fleet(n_tracks, 2_000_000 // n_tracks, crs, step=min(100, n_tracks)).xy.reshape(
            n_tracks, -1, 2
        )
        tracks = gpd.GeoDataFrame(geometry=shapely.linestrings(xy), crs=crs)
        size = f"2 million vertices in {n_tracks:,} tracks, {_kind(crs)}"
        peer = "geopandas" if crs.is_projected else "geopandas, by way of UTM"
        ours = measure(lambda t=tracks: gt.simplify(t, TOLERANCE), 3)
        theirs = measure(lambda t=tracks: plain_simplify(t), 3)
        kept = [side.answer.count_coordinates().sum() for side in (ours, theirs)]
        yield versus(
            f"simplify, {size}", peer, ours, theirs, "", "{:,} and {:,} kept".format(*kept)
        )
        ours = measure(lambda t=tracks: gt.features(t), 3)
        theirs = measure(lambda t=tracks: plain_features(t), 3)
        error = (ours.answer / theirs.answer - 1).abs().max().max()
        yield versus(f"features, {size}", peer, ours, theirs, "", f"equal within {error:.0e}")


def _kind(crs):
    return "projected" if crs.is_projected else "lon/lat"


def run():
    warm = build(fleet(2, 500, LONLAT, leg=100))
    gt.features(gt.simplify(warm, TOLERANCE))
    yield from against_movingpandas()
    yield from at_scale()
    yield from on_lines()
