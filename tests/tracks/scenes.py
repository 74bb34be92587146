"""Generated movers, each as (seconds, metres), and layers of fixes made from them."""

import geopandas as gpd
import numpy as np
import pandas as pd

import geotraj as gt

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


def trips_of_each(*movers, **options):
    tracks = gt.build_tracks(layer(*movers), **options)
    return np.bincount(tracks.mover, minlength=len(movers)).tolist()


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


def tour(rng, calls, speed, interval, noise=3.0, vary=0.0, start=0.0):
    """A mover that goes straight from each (x, y, seconds of waiting) to the next.

    Its speed on each leg is off by up to the share `vary`.
    """
    calls = np.asarray(calls, dtype=float)
    metres = np.hypot(*np.diff(calls[:, :2], axis=0, prepend=calls[:1, :2]).T)
    sailing = metres / (speed * rng.uniform(1 - vary, 1 + vary, len(calls)))
    times = np.column_stack([sailing, calls[:, 2]]).cumsum()
    seconds = np.arange(0, times[-1] + 1e-6, interval)
    xy = np.column_stack([np.interp(seconds, times, calls[:, i].repeat(2)) for i in (0, 1)])
    return start + seconds, xy + rng.normal(0, noise, xy.shape)


def there_and_back(piers, waits, n_legs):
    """The calls of a mover that plies along the piers, and turns round at both ends."""
    order = [*range(len(piers)), *range(len(piers) - 2, 0, -1)]
    visited = [order[leg % len(order)] for leg in range(n_legs + 1)]
    waits = np.broadcast_to(waits, len(piers))
    return [(*piers[i], waits[i] * (0 < leg < n_legs)) for leg, i in enumerate(visited)]


def ranging(rng, metres, interval=600, days=7):
    """An animal that roams a home range about so many metres across."""
    xy = np.zeros((int(days * 86_400 / interval), 2))
    for i, step in enumerate(rng.normal(0, metres / 20, xy.shape)[1:]):
        xy[i + 1] = 0.95 * xy[i] + step
    return np.arange(len(xy)) * interval, xy
