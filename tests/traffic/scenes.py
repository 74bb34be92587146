"""Small scenes in metres, and their like on the globe."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries

NOON = pd.Timestamp("2024-05-01 12:00")
CENTRES = {"mid-latitudes": (10, 55), "180°": (180, -17), "by the pole": (40, 88)}


def fixes_at(xy, seconds=60, mover="a", start=0, **columns):
    """One mover's fixes, at equal intervals or at the given seconds after noon."""
    seconds = np.arange(len(xy)) * seconds if np.isscalar(seconds) else np.asarray(seconds)
    table = {"mover": mover, "time": NOON + pd.to_timedelta(start + seconds, unit="s"), **columns}
    return GeoDataFrame(table, geometry=shapely.points(np.asarray(xy, float)))


def driven(waypoints, speed=10.0, interval=10, noise=3.0, waits=(), seed=0, **more):
    """Fixes along waypoints. `waits` has (metres along, seconds) for each halt."""
    waypoints = np.asarray(waypoints, float)
    along = np.append(0, np.hypot(*np.diff(waypoints, axis=0).T).cumsum())
    knots, seconds, waited = [0.0], [0.0], 0
    for metres, wait in [*waits, (along[-1], 0)]:
        knots += [metres, metres]
        seconds += [metres / speed + waited, metres / speed + waited + wait]
        waited += wait
    times = np.append(np.arange(0, seconds[-1] - 1, interval), seconds[-1])
    reached = np.interp(times, seconds, knots)
    xy = np.column_stack([np.interp(reached, along, axis) for axis in waypoints.T])
    return fixes_at(xy + np.random.default_rng(seed).normal(0, noise, xy.shape), times, **more)


def fleet(ways, first=0, **options):
    """A mover for each list of waypoints, an hour apart."""
    parts = [
        driven(way, seed=i, mover=i, start=3600 * i, **options) for i, way in enumerate(ways, first)
    ]
    return pd.concat(parts, ignore_index=True)


def lines_of(*ways):
    return GeoSeries([shapely.LineString(way) for way in ways])


def on_globe(layer, centre, crs=4326):
    """A layer in metres, laid out about a longitude and a latitude."""
    return layer.set_crs(f"+proj=aeqd +lon_0={centre[0]} +lat_0={centre[1]} +datum=WGS84").to_crs(
        crs
    )


def after_noon(times):
    return (times - NOON).dt.total_seconds().tolist()
