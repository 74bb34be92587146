"""Scenes that the default must get right, and the score. The tests share them."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from sklearn.metrics import adjusted_rand_score

from geotraj.datasets import HARBOUR, Lane

LABELLED = ("cross", "i5", "labomni", "t11")
PASSAGE = [(5, 10), (35, 20), (70, 45), (92, 62)]


def beside(waypoints, km):
    return [(x - 0.5 * km, y + 0.87 * km) for x, y in waypoints]


def star(shares):
    """Routes between ports on a ring, with the given shares of the traffic."""
    angles = np.linspace(0, 2 * np.pi, 7, endpoint=False)
    ports = [(50 + 42 * np.cos(angle), 40 + 34 * np.sin(angle)) for angle in angles]
    ends = [(a, (a + step) % 7) for step in (3, 2) for a in range(7)]
    return [Lane([ports[a], ports[b]], share) for (a, b), share in zip(ends, shares, strict=False)]


# name: the lanes, the number of trips, and options of datasets.scene
SCENES = {
    "routes from 1% to 30%": (star([30, 20, 15, 10, 8, 6, 4, 3, 2, 1, 1]), 2200, {}),
    "a rare detour": (
        [Lane(PASSAGE, 985), Lane([PASSAGE[0], (35, 20), (62, 54), PASSAGE[-1]], 15)],
        1430,
        {},
    ),
    "two lanes side by side": (
        [Lane(PASSAGE, spread=0.15), Lane(beside(PASSAGE, 1.2), spread=0.15)],
        300,
        {},
    ),
    "both directions": ([Lane(PASSAGE), Lane(PASSAGE[::-1])], 200, {}),
    "a ferry beside a passage": (
        [Lane(PASSAGE), Lane([(8, 11.2), (12.7, 12.8)], spread=0.03)],
        200,
        {},
    ),
    "round trips": (
        [HARBOUR[5], Lane([(10, 10), (30, 60), (30, 60), (10, 10)]), Lane([(10, 10), (30, 60)])],
        200,
        {},
    ),
    "uneven sampling": (HARBOUR, 500, {"uneven": True, "n_fixes": 25}),
    "trips that join late": ([Lane(PASSAGE, late=0.5), Lane(PASSAGE[::-1], late=0.3)], 200, {}),
    "lanes joined late": (
        [Lane(PASSAGE, spread=0.2, late=0.4), Lane(beside(PASSAGE, 2), spread=0.2, late=0.4)],
        300,
        {},
    ),
    "70% wanderers": (HARBOUR, 2000, {"wanderers": 0.7}),
    "50 tracks": ([Lane(PASSAGE), Lane(PASSAGE[::-1], late=0.3)], 50, {}),
    "across 180°": (HARBOUR, 500, {"centre": (180, -60)}),
    "one bundle of 5": ([Lane(PASSAGE, spread=1)], 5, {"wanderers": 0}),
    "one bundle of 1,000": ([Lane(PASSAGE, spread=1)], 1000, {"wanderers": 0}),
    "wanderers alone": ([], 2000, {}),
}
LARGE_SCENES = {
    "50,000 tracks, 70% wanderers": (HARBOUR, 50_000, {"wanderers": 0.7, "n_fixes": 40}),
    "one bundle of 50,000": ([Lane(PASSAGE, spread=1)], 50_000, {"wanderers": 0, "n_fixes": 40}),
    "50,000 wanderers alone": ([], 50_000, {"n_fixes": 40}),
}


def score(truth, route):
    """The adjusted Rand index, where each track labelled -1 is a cluster of its own."""
    alone = -1 - np.arange(len(truth))
    return adjusted_rand_score(*(np.where(np.asarray(x) < 0, alone, x) for x in (truth, route)))


def labelled(folder, name):
    """One of the labelled sets, as lines with their `truth`."""
    rows = pd.read_csv(folder / "labelled" / f"{name}.csv.gz")
    track = pd.factorize(rows["track"])[0]
    lines = shapely.linestrings(rows[["x", "y"]].to_numpy(), indices=track)
    return gpd.GeoDataFrame({"truth": rows.groupby(track)["truth"].first()}, geometry=lines)


def operators_trips(folder, name):
    """A bus fleet's trips as its operator cut them, with their pattern as `truth`."""
    rows = pd.read_parquet(folder / "fleets" / f"buses_{name}.parquet").dropna(subset="truth_trip")
    rows = rows[rows.duplicated("truth_trip", keep=False)].sort_values(["truth_trip", "time"])
    trip = pd.factorize(rows["truth_trip"])[0]
    lines = shapely.linestrings(rows[["lon", "lat"]].to_numpy(), indices=trip)
    truth = pd.factorize(rows.groupby(trip)["truth_route"].first())[0]
    return gpd.GeoDataFrame({"truth": truth}, geometry=lines, crs=4326)


def street_grid(n_routes, n_trips=20, seed=0):
    """Trips with a fix every 250 m, on routes of two turns over 20 by 20 blocks of 500 m."""
    rng, paths = np.random.default_rng(seed), {}
    while len(paths) < n_routes:
        start, end = rng.integers(0, 20, (2, 2))
        turn = rng.integers(min(start[0], end[0]), max(start[0], end[0]) + 1)
        path = shapely.LineString(500 * np.array([start, (turn, start[1]), (turn, end[1]), end]))
        if path.length >= 4000:
            paths[path.simplify(0).wkb] = shapely.get_coordinates(path.segmentize(250))
    trips = [shapely.linestrings(rng.normal(xy, 10, (n_trips, *xy.shape))) for xy in paths.values()]
    truth = np.repeat(np.arange(n_routes), n_trips)
    return gpd.GeoDataFrame({"truth": truth}, geometry=np.concatenate(trips))
