"""Generated movers, each as (seconds, metres), and layers of fixes made from them."""

import geopandas as gpd
import numpy as np
import pandas as pd

UTM = "EPSG:32631"
START = pd.Timestamp("2024-05-01")


def layer(*movers, crs=UTM, origin=(500_000, 5_000_000), **columns):
    """The fixes of the movers, which are numbered in the column `mmsi`."""
    seconds = np.concatenate([np.asarray(t, dtype=float) for t, _ in movers])
    xy = np.concatenate([_in_plane(xy) for _, xy in movers]) + origin
    table = {
        "mmsi": np.repeat(np.arange(len(movers)), [len(t) for t, _ in movers]),
        "time": START + pd.to_timedelta(np.round(seconds * 1e3), unit="ms"),
    }
    return gpd.GeoDataFrame(table | columns, geometry=gpd.points_from_xy(*xy.T), crs=crs)


def _in_plane(xy):
    xy = np.asarray(xy, dtype=float)
    return xy if xy.ndim == 2 else np.column_stack([xy, np.zeros(len(xy))])


def steady(n=30, interval=60, speed=5.0):
    seconds = np.arange(n) * float(interval)
    return seconds, np.column_stack([seconds * speed, np.zeros(n)])


def wanderer(rng, n=100, interval=60, speed=5.0, turn=0.3, noise=0.0, waits="even"):
    """A path whose heading and speed change at random at each fix."""
    spread = {
        "even": np.ones(n),
        "uniform": rng.uniform(0.1, 2, n),
        "exponential": rng.exponential(1, n) + 0.01,
    }
    waited = interval * spread[waits]
    heading = rng.uniform(0, 7) + rng.normal(0, turn, n).cumsum()
    metres = speed * waited * rng.lognormal(0, 0.3, n)
    steps = metres[:, None] * np.column_stack([np.cos(heading), np.sin(heading)])
    return waited.cumsum(), steps.cumsum(axis=0) + rng.normal(0, noise, (n, 2))


def timetable(rng, legs, interval, noise=0.0):
    """A mover that starts at x = 0, and takes each leg's seconds to get to its x."""
    times, places = np.cumsum([0] + [t for t, _ in legs]), [0] + [x for _, x in legs]
    seconds = np.arange(0, times[-1] + 1e-6, interval)
    xy = _in_plane(np.interp(seconds, times, places))
    return seconds, xy + rng.normal(0, noise, xy.shape)


def shuttle(metres, speed, wait, crossings):
    """The legs of a ferry that waits at each pier but its last."""
    ends = [metres * (1 - i % 2) for i in range(crossings)]
    return [leg for end in ends for leg in ((metres / speed, end), (wait, end))][:-1]


def bus(rng, layover, runs):
    """The legs of a bus that halts every 400 m, and lays over at both ends of its line."""
    legs, x = [], 0
    for run in range(runs):
        for halt in range(15):
            x += -400 if run % 2 else 400
            legs += [(45, x), (rng.choice([1, 20, 30, 45, 60, 90]) if halt < 14 else layover, x)]
    return legs


def at_anchor(rng, chain, interval=180, hours=24):
    """A ship that swings round with each tide."""
    seconds = np.arange(0, hours * 3600.0, interval)
    angle = np.pi / 2 * np.tanh(4 * np.sin(seconds / 7100 + rng.uniform(0, 7)))
    xy = chain * np.column_stack([np.cos(angle), np.sin(angle)])
    return seconds, xy + rng.normal(0, 5, xy.shape)
