"""Finding lanes, beside mining routes, MovingPandas' flows and the skeleton of a density raster."""

import warnings
from datetime import timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geotraj as gt
from benchmarks.harness import Row, measure, public_data, shown, versus

BLOCK, BLOCKS, FIXES = 400.0, 12, 200


def city(n_fixes, n_lines=40):
    """Tracks in lon/lat on bus lines that turn at random on a grid, with a fix every 30 m."""
    rng = np.random.default_rng(0)
    turns = rng.integers(0, 4, (n_lines, 1)) + rng.choice([0, 0, 0, 1], (n_lines, 15)).cumsum(1) % 2
    moves = BLOCK * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[turns % 4]
    corners = BLOCK * rng.integers(0, BLOCKS, (n_lines, 1, 2)) + (moves.cumsum(axis=1) - moves)
    line = rng.integers(0, n_lines, (n_fixes // FIXES, 1))
    along = (np.arange(FIXES) + rng.random(line.shape)) * (15 / FIXES)
    block = along.astype(int)
    xy = corners[line, block] + moves[line, block] * (along - block)[..., None]
    xy += rng.normal(0, 4, (len(line), 1, 2)) + rng.normal(0, 2, xy.shape)
    return gpd.GeoDataFrame(geometry=shapely.linestrings(xy / [79e3, 111e3] + [3, 45]), crs=4326)


def skeleton(tracks, bandwidth):
    """The points, in metres, of the skeleton of where smoothed tracks are five deep."""
    from scipy.ndimage import gaussian_filter
    from skimage.morphology import skeletonize

    cell = bandwidth / 2
    lines = tracks.geometry if tracks.crs.is_projected else tracks.to_crs(tracks.estimate_utm_crs())
    xy = shapely.get_coordinates(shapely.segmentize(np.asarray(lines.geometry), cell))
    corner = xy.min(axis=0) - 4 * bandwidth
    column, row = ((xy - corner) / cell).astype(int).T
    shape = column.max() + 9, row.max() + 9
    counts = np.bincount(column * shape[1] + row, minlength=shape[0] * shape[1]).reshape(shape)
    density = gaussian_filter(counts.astype(np.float32), 2)
    return corner + (np.argwhere(skeletonize(density > 5 / (2 * np.sqrt(2 * np.pi)))) + 0.5) * cell


def run():
    gt.find_lanes(city(20_000)), gt.mine_routes(city(20_000))
    million, toronto = city(1_000_000), _toronto()
    for name, tracks in ("1M fixes, generated city", million), ("Toronto's buses", toronto):
        ours = measure(lambda t=tracks: gt.find_lanes(t), 3)
        answers = f"{len(ours.answer.lanes)} lanes with {ours.answer.share:.0%} of the distance"
        yield versus(
            name, "mine_routes", ours, measure(lambda t=tracks: gt.mine_routes(t), 3), "1x", answers
        )
        raster = measure(lambda t=tracks: skeleton(t, 10), 1)
        yield versus(name, "scikit-image", ours, raster, "2x", "pixels: no directions or counts")
    harbour = gt.build_tracks(gt.datasets.harbour(10_000, 7))
    ours, theirs = (measure(lambda f=f: f(harbour), 3) for f in (gt.find_lanes, gt.mine_routes))
    answers = f"{len(ours.answer.lanes)} lanes; {len(theirs.answer.routes)} routes"
    yield versus("1M fixes, generated harbour", "mine_routes", ours, theirs, "1x", answers)
    yield against_movingpandas()
    small, tracks = measure(lambda: gt.find_lanes(million), 3), city(10_000_000)
    large = measure(lambda: gt.find_lanes(tracks), 1)
    ratio = f"{large.seconds / small.seconds:.1f} times the time"
    answers = f"{len(large.answer.lanes)} and {len(small.answer.lanes)} lanes"
    yield Row("10M fixes", "1M fixes", shown(large), shown(small), ratio, "12; 3 GB", answers)


def against_movingpandas(n_fixes=60_000):
    with warnings.catch_warnings(action="ignore"):
        import movingpandas as mpd

    tracks = city(n_fixes).to_crs(32631)
    xy, track = shapely.get_coordinates(tracks.geometry, return_index=True)
    times = pd.date_range("2024-01-01", periods=len(xy), freq="3s")
    fixes = gpd.GeoDataFrame({"id": track, "t": times}, geometry=shapely.points(xy), crs=32631)
    with warnings.catch_warnings(action="ignore"):
        collection = mpd.TrajectoryCollection(fixes, "id", t="t")
        aggregate = mpd.TrajectoryCollectionAggregator
        theirs = measure(
            lambda: aggregate(collection, BLOCK, 100, timedelta(minutes=5)).get_flows_gdf(), 1
        )
    ours = measure(lambda: gt.find_lanes(tracks), 3)
    answers = f"{len(ours.answer.lanes)} lanes; {len(theirs.answer)} straight flows between cells"
    return versus(
        f"{n_fixes:,} fixes, generated city", "MovingPandas", ours, theirs, "100x", answers
    )


def _toronto():
    fixes = gt.read(public_data() / "fleets/buses_toronto.parquet")
    return gt.build_tracks(fixes.drop(columns=["truth_trip", "truth_route"]))
