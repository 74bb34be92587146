"""Generated scenes with their truth: `truth` is the planted route, and -1 for a wanderer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from pyproj import Proj

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array

DEPARTURES = np.datetime64("2024-06-01", "s")
MONTH = 30 * 86_400


@dataclass(frozen=True)
class Lane:
    """A planted route: a smooth curve near the waypoints, in km, from the first to the last.

    Trips stray from it by `spread` km (one standard deviation), sail at about `speed` m/s, and
    begin up to `late` of the way along.
    """

    waypoints: Sequence[tuple[float, float]]
    share: float = 1.0
    spread: float = 0.3
    speed: float = 7.0
    late: float = 0.0
    kind: str = "cargo"


HARBOUR = (
    Lane([(8, 12), (30, 16), (62, 40), (92, 66)], share=24),
    Lane([(92, 66), (58, 46), (28, 22), (8, 12)], share=20),
    Lane([(8, 12), (16, 46), (56, 68), (92, 66)], share=5, kind="tanker"),
    Lane([(8, 12), (10, 8), (12.5, 9)], share=13, spread=0.04, speed=5, kind="ferry"),
    Lane([(12.5, 9), (11, 11.5), (8, 12)], share=13, spread=0.04, speed=5, kind="ferry"),
    Lane([(88, 10), (60, 4), (52, 24), (76, 32), (88, 10)], share=8, speed=4, kind="fishing"),
    Lane([(12, 74), (44, 52), (66, 36), (88, 10)], share=10, late=0.3, kind="tanker"),
    Lane([(88, 10), (98, 36), (92, 66)], share=7),
)


def harbour(n_trips: int = 500, seed: int = 0) -> GeoDataFrame:
    """Lon/lat fixes, 100 a trip, of ships on eight routes; 30% of the trips are wanderers.

    The routes include a passage in both directions with a rare detour, a 5 km ferry, a round
    trip, and a lane that trips join part-way. The columns are trip_id, time, kind, speed, truth.

    >>> harbour(10).shape
    (1000, 6)
    """
    return scene(HARBOUR, n_trips, seed=seed)


def scene(
    lanes: Sequence[Lane],
    n_trips: int,
    *,
    wanderers: float = 0.3,
    n_fixes: int = 100,
    uneven: bool = False,
    centre: tuple[float, float] = (-30.0, 45.0),
    seed: int = 0,
) -> GeoDataFrame:
    """Lon/lat fixes of trips on the lanes, among wanderers, in an area of 100 by 80 km.

    `uneven` takes the fixes at random times, and not at equal intervals.
    """
    n_trips, n_fixes = checks.whole("n_trips", n_trips), checks.whole("n_fixes", n_fixes, least=2)
    if checks.positive("wanderers", wanderers, or_zero=True) > 1:
        raise GeotrajError(f"wanderers must be a share from 0 to 1, not {wanderers!r}.")
    checks.fits(400.0 * n_trips * n_fixes, f"A scene of {n_trips:,} trips", "ask for fewer")
    rng = np.random.default_rng(checks.whole("seed", seed, least=0))
    shares = np.cumsum([0, *(lane.share for lane in lanes)])
    firsts = np.round(shares / (shares[-1] or 1) * n_trips * (1 - wanderers))
    truth = np.searchsorted(firsts, rng.permutation(n_trips), side="right") - 1
    truth[truth == len(lanes)] = -1

    intervals = np.ones((n_trips, n_fixes - 1))
    if uneven:
        intervals = rng.gamma(2.0, size=intervals.shape) + 0.1
    progress = np.cumsum(np.insert(intervals, 0, 0, axis=1), axis=1)
    progress /= progress[:, -1:]
    km = np.empty((n_trips, n_fixes), complex)
    km[truth < 0] = _wander(progress[truth < 0], rng)
    for number, lane in enumerate(lanes):
        km[truth == number] = _sail(lane, progress[truth == number], rng)

    speed = np.array([*(lane.speed for lane in lanes), 5.0])[truth] * rng.normal(1, 0.08, n_trips)
    steps = np.abs(np.diff(km, prepend=km[:, :1])) * 1000
    seconds = np.cumsum(np.ceil(steps / speed[:, None]), axis=1).astype(np.int64)
    seconds += rng.integers(MONTH, size=(n_trips, 1))
    kinds = pd.Series([*(lane.kind for lane in lanes), "pleasure"])
    trip = np.repeat(np.arange(n_trips), n_fixes)
    columns = {
        "trip_id": trip,
        "time": DEPARTURES + seconds.ravel(),
        "kind": kinds.array[truth[trip]],
        "speed": speed.round(2)[trip],
        "truth": truth[trip],
    }
    return _on_earth(columns, km.ravel(), centre, rng)


PIERS = {"west": (6, 10), "north": (20, 32), "south": (26, 3), "east": (52, 24), "cape": (50, 6)}
SERVICES = (
    (Lane([PIERS["west"], (18, 16), (34, 17), PIERS["east"]], spread=0.08, kind="ferry"), 3),
    (Lane([PIERS["west"], (18, 16), (22, 22), PIERS["north"]], spread=0.08, kind="ferry"), 2),
    (Lane([PIERS["south"], (38, 9), PIERS["cape"]], spread=0.06, speed=5, kind="ferry"), 1),
)
"""Each ferry service, and how many vessels work it in both directions."""
FAIRWAY = ((22, 44), (26, 44), (35, 39), (44, 40), (48, 40))
"""Cargo ships share it, eastbound, between a different point at sea and another each time."""
FIX_SECONDS = 60


def ferries(days: int = 2, seed: int = 0) -> GeoDataFrame:
    """Raw lon/lat fixes, with no trip id, of vessels that make many trips.

    Six ferries shuttle between five piers, and now and then turn straight round. Cargo ships
    share a fairway but not their ends, and yachts wander. So the scene has places, routes and
    lanes. The columns are vessel, time, kind, and truth: the ferries' route, and otherwise -1.

    >>> ferries().groupby("kind")["vessel"].nunique().to_dict()
    {'cargo': 24, 'ferry': 6, 'yacht': 16}
    """
    days = checks.whole("days", days)
    checks.fits(5e6 * days, f"A scene of {days:,} days", "ask for fewer")
    rng, end = np.random.default_rng(checks.whole("seed", seed, least=0)), days * 86_400.0
    voyages = [
        (lane.kind, _shuttle(lane, 2 * number, end, rng))
        for number, (lane, n_vessels) in enumerate(SERVICES)
        for _ in range(n_vessels)
    ]
    for _ in range(12 * days):
        origin, dest = rng.uniform((-14, 22), (20, 66)), rng.uniform((50, 18), (84, 62))
        lane = Lane([tuple(origin), *FAIRWAY, tuple(dest)], spread=0.2)
        voyages.append(("cargo", _timed(_sail(lane, _EVENLY, rng)[0], rng.uniform(0, end), 8.0)))
    for _ in range(8 * days):
        km = _wander(_EVENLY, rng)[0] * 0.55
        voyages.append(("yacht", _timed(km, rng.uniform(0, end), 3.0)))

    tables = []
    for number, (kind, voyage) in enumerate(voyages):
        seconds = np.arange(np.ceil(voyage["seconds"][0]), voyage["seconds"][-1], FIX_SECONDS)
        columns = {
            "vessel": f"{kind} {number}",
            "time": DEPARTURES + seconds.astype(np.int64),
            "kind": kind,
            "truth": voyage["truth"][np.searchsorted(voyage["seconds"], seconds, "right") - 1],
            "km": np.interp(seconds, voyage["seconds"], voyage["km"]),
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    return _on_earth(table, table.pop("km").to_numpy(), (-30.0, 45.0), rng)


_EVENLY = np.linspace(0, 1, 200)[None]


def _timed(km: Array, start: float, speed: float, truth: int = -1) -> Array:
    """Records of `km`, `seconds` and `truth` along a path that is sailed at a steady speed."""
    seconds = start + np.cumsum(np.abs(np.diff(km, prepend=km[0]))) * 1000 / speed
    fields = [("km", complex), ("seconds", float), ("truth", int)]
    return np.rec.fromarrays([km, seconds, np.full(len(km), truth)], fields)


def _shuttle(lane: Lane, route: int, end: float, rng: np.random.Generator) -> Array:
    """As `_timed`, for trips out (on `route`) and back (on the next), with waits at the piers."""
    piers = np.array([complex(*lane.waypoints[0]), complex(*lane.waypoints[-1])])
    now, back, trips = rng.uniform(0, 7200), 0, []
    while now < end:
        km = _sail(lane, _EVENLY, rng)[0]
        km -= np.interp(_EVENLY[0], [0, 1], km[[0, -1]] - piers)  # It lands at the piers exactly.
        trip = _timed(km[::-1] if back else km, now, lane.speed * rng.normal(1, 0.05), route + back)
        trip["truth"][-1] = -1
        trips.append(trip)
        now, back = trip["seconds"][-1] + rng.choice([30, 600, 900, 1500]), 1 - back
    return np.concatenate(trips)


def _on_earth(
    columns: Any, km: Array, centre: tuple[float, float], rng: np.random.Generator
) -> GeoDataFrame:
    """The columns as lon/lat points, with a receiver's error of 5 m."""
    metres = (km - (50 + 40j)) * 1000 + _gaussian(rng, km.size) * 5
    local = Proj(proj="aeqd", lon_0=centre[0], lat_0=centre[1], ellps="WGS84")
    lon, lat = local(metres.real, metres.imag, inverse=True)
    return GeoDataFrame(columns, geometry=shapely.points(lon, lat), crs=4326)


def three_routes(seed: int = 0) -> GeoDataFrame:
    """Lines in plain units, 100 by 80: three bundles of 50 among 100 irregular tracks.

    The bundles head north-east, east and south-east, and have five end regions between them.

    >>> three_routes()["truth"].value_counts().sort_index().tolist()
    [100, 50, 50, 50]
    """
    rng = np.random.default_rng(checks.whole("seed", seed, least=0))
    bundles = [[(6, 40), (94, 74)], [(6, 40), (94, 40)], [(6, 74), (94, 6)]]
    progress = np.tile(np.linspace(0, 1, 30), (50, 1))
    paths = [_sail(Lane(ends, spread=1.2), progress, rng) for ends in bundles]
    xy = np.concatenate([*paths, _wander(np.tile(progress, (2, 1)), rng)])
    lines = shapely.linestrings(np.stack([xy.real, xy.imag], axis=-1))
    return GeoDataFrame({"truth": np.repeat([0, 1, 2, -1], [50, 50, 50, 100])}, geometry=lines)


def _gaussian(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Array:
    """Normal noise in x and y. Positions in this module are complex numbers, x + iy."""
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def _sail(lane: Lane, progress: Array, rng: np.random.Generator) -> Array:
    """Positions at the given fractions of each trip along the lane, with smooth straying."""
    curve = np.array([complex(*waypoint) for waypoint in lane.waypoints])
    for _ in range(4):  # Each round cuts every corner.
        cuts = np.column_stack([3 * curve[:-1] + curve[1:], curve[:-1] + 3 * curve[1:]]) / 4
        curve = np.concatenate([curve[:1], cuts.ravel(), curve[-1:]])
    along = np.cumsum(np.abs(np.diff(curve, prepend=curve[0])))
    start = rng.uniform(0, lane.late, (len(progress), 1))
    fraction = start + (1 - start) * progress
    sizes = _gaussian(rng, (4, len(progress), 1)) * lane.spread
    stray = sum(sizes[k] * np.cos(k * np.pi * fraction) * 0.9 / (k + 1) for k in range(4))
    return np.interp(fraction * along[-1], along, curve) + stray


def _wander(progress: Array, rng: np.random.Generator) -> Array:
    """Random walks of 10 to 120 km that keep turning, and bounce off the edges of the area."""
    n, shares = len(progress), np.diff(progress, prepend=0)
    turns = rng.normal(size=progress.shape) * np.sqrt(shares) * rng.uniform(0.7, 3.5, (n, 1))
    headings = rng.uniform(0, 2 * np.pi, (n, 1)) + np.cumsum(turns, axis=1)
    walk = np.cumsum(shares * np.exp(1j * headings), axis=1) * rng.uniform(10, 120, (n, 1))
    walk += rng.uniform(0, 100, (n, 1)) + 1j * rng.uniform(0, 80, (n, 1))
    return np.abs((walk.real + 100) % 200 - 100) + 1j * np.abs((walk.imag + 80) % 160 - 80)
