"""Small results for the tests of pictures, maps and reports."""

from functools import cache

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geotraj as gt
from geotraj.datasets import Lane, scene

AWKWARD = ["$a_{ & <b>x</b>$", "`${1}`</script>", "{{ 7*7 }} {% \\"]
PASSAGE = [(5, 10), (50, 20), (95, 70)]
FERRY = [(8, 40), (12, 42)]


def tracks(*paths, n=90, centre=(-30, 45), wanderers=0.2):
    lanes = [Lane(path, spread=0.03 if path is FERRY else 0.2) for path in paths]
    fixes = scene(lanes, n, n_fixes=20, centre=centre, wanderers=wanderers)
    lines = shapely.linestrings(shapely.get_coordinates(fixes.geometry).reshape(n, 20, 2))
    return gpd.GeoDataFrame(geometry=lines, crs=4326)


def there_and_back(**options):
    return tracks(PASSAGE, PASSAGE[::-1], **options)


def bundles(paths, crs=None, jitter=0.01):
    """Six tracks close to each path."""
    noise = np.random.default_rng(0).normal(0, jitter, (6, 1, 2))
    lines = [shapely.linestrings(np.array(path) + noise) for path in paths]
    return gpd.GeoDataFrame(geometry=np.concatenate(lines), crs=crs)


def _untidy():
    far = [shapely.LineString([(100, -20), (101, -21)]), None, shapely.LineString()]
    frame = pd.concat([there_and_back(), gpd.GeoDataFrame(geometry=far, crs=4326)])
    return gt.mine_routes(frame.rename_geometry("shape"))


def _named():
    frame = gt.datasets.three_routes()
    frame[AWKWARD[0]] = np.where(frame["truth"] == 0, AWKWARD[1], AWKWARD[2])
    ports = shapely.buffer(shapely.points([(6, 40), (94, 74), (94, 40)]), 6)
    regions = gpd.GeoDataFrame({"port": AWKWARD}, geometry=ports)
    return gt.mine_routes(frame, regions=regions, by=AWKWARD[0])


def _on_dask():
    import dask_geopandas

    return gt.mine_routes(dask_geopandas.from_geopandas(timed(there_and_back()), npartitions=2))


def _many():
    paths = [[(x, y), (x + 6, y + 3)] for x in range(0, 200, 10) for y in range(0, 100, 10)]
    return gt.mine_routes(bundles(paths))


def timed(frame):
    """The tracks with ids, movers and times: one starts every ten minutes, and takes an hour."""
    start = pd.date_range("2024-05-01", periods=len(frame), freq="10min", tz="UTC")
    movers = [f"ship {number}" for number in range(len(frame))]
    ends = start + pd.Timedelta("1h")
    return frame.assign(track_id=range(len(frame)), mover=movers, t_start=start, t_end=ends)


def _five_hundred():
    """Routes of five lengths on a grid, over 20 degrees of latitude."""
    paths = [[(x, y), (x + 0.1 + x % 5 / 10, y + 0.2)] for x in range(25) for y in range(50, 70)]
    return gt.mine_routes(timed(bundles(paths, 4326, jitter=0.001)))


def _dover():
    """Two routes across the strait, and one track on none."""
    dover, calais = (1.33, 51.12), (1.85, 50.97)
    frame = bundles([[dover, (1.6, 51.1), calais], [calais, (1.6, 51), dover]], 4326, jitter=0.001)
    stray = gpd.GeoDataFrame(geometry=[shapely.LineString([(1.4, 50.96), (1.5, 50.98)])], crs=4326)
    frame = timed(pd.concat([frame, stray], ignore_index=True))
    return gt.mine_routes(frame.assign(mover=[*frame["mover"][:-1], AWKWARD[1]]))


@cache
def ferries():
    """A result of raw fixes, and every other layer that can be shown with it."""
    fixes = gt.datasets.ferries()
    found = gt.mine_routes(gt.build_tracks(fixes))
    x, y = shapely.get_coordinates(found.routes.geometry[0].interpolate(0.5, normalized=True))[0]
    middle = np.hypot(fixes.geometry.x - x, fixes.geometry.y - y).idxmin()
    detour = slice(middle - 4, middle + 4)
    fixes.loc[detour, "geometry"] = fixes.geometry.loc[detour].translate(0, 0.012)
    gate = shapely.LineString([(x - 0.02, y + 0.05), (x + 0.02, y - 0.05)])
    gates = gpd.GeoDataFrame({"name": [AWKWARD[0]]}, geometry=[gate], crs=4326)
    return found, {
        "places": gt.find_places(fixes),
        "deviations": gt.find_deviations(fixes, found.routes),
        "gates": gates,
        "crossings": gt.crossings(fixes, gates),
        "profile": gt.profile(fixes, found.routes),
    }


def _world():
    ends = [(-120, 35), (140, 35), (100, 0), (20, -35), (-50, -20), (-120, 35)]
    return gt.mine_routes(bundles([ends[i : i + 2] for i in range(5)], 4326))


def _far_regions():
    """One region is far away, one is where UTM cannot reach, and one is missing."""
    frame = there_and_back()
    port = shapely.buffer(shapely.get_point(frame.geometry.array, 0)[:5], 0.05)
    others = [shapely.box(-20, 0, -19, 1), shapely.box(60, 0, 61, 1), None]
    return gt.mine_routes(frame.to_crs(32626), regions=gpd.GeoSeries([*port, *others], crs=4326))


def _east_of_zero():
    frame = there_and_back(centre=(180, 10))
    turned = shapely.transform(frame.geometry.array, lambda xy: xy % [360, 1000])
    return gt.mine_routes(frame.set_geometry(turned, crs=4326))


SCENES = {
    "degrees": lambda: gt.mine_routes(there_and_back()),
    "feet": lambda: gt.mine_routes(there_and_back(centre=(-74, 40.7)).to_crs(2263)),
    "mercator": lambda: gt.mine_routes(there_and_back(centre=(10, 60)).to_crs(3857)),
    "across 180": lambda: gt.mine_routes(there_and_back(centre=(180, -60))),
    "mercator across 180": lambda: gt.mine_routes(there_and_back(centre=(180, -60)).to_crs(3857)),
    "0 to 360": _east_of_zero,
    "over the pole": lambda: gt.mine_routes(there_and_back(centre=(20, 89.9))),
    "near the pole": lambda: gt.mine_routes(there_and_back(centre=(20, -88))),
    "world": _world,
    "classic": lambda: gt.mine_routes(gt.datasets.three_routes(), method="classic"),
    "ferry": lambda: gt.mine_routes(tracks(PASSAGE, FERRY)),
    "one route": lambda: gt.mine_routes(bundles([[(0, 0), (0, 100)]], jitter=0)),
    "many": _many,
    "dover": _dover,
    "named": _named,
    "far regions": _far_regions,
    "untidy": _untidy,
    "on Dask": _on_dask,
    "no routes": lambda: gt.mine_routes(tracks(n=3)),
    "no tracks": lambda: gt.mine_routes(there_and_back().iloc[:0]),
    "no lines": lambda: gt.mine_routes(gpd.GeoSeries([None, None], crs=4326)),
}


@cache
def result(name):
    return {**SCENES, "five hundred": _five_hundred}[name]()
