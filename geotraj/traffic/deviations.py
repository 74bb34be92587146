"""`find_deviations`: where and when a track left its route, ran against it, or halted on it."""

import logging
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from geotraj.cluster.rows import spanned
from geotraj.core import checks
from geotraj.core.kernels import Array
from geotraj.core.progress import Progress, report, reporting
from geotraj.ground.packed import Layer, offsets_of, unpack_lines
from geotraj.io.fixes import Fixes
from geotraj.routes.matching import checked_routes
from geotraj.routes.result import RouteResult
from geotraj.tracks.rules import Duration, is_auto, seconds_of
from geotraj.traffic import halts
from geotraj.traffic.following import FINEST, Routes, followed, matched
from geotraj.traffic.halts import Halts, Waits
from geotraj.traffic.peers import Peers, Sample
from geotraj.traffic.stretches import KINDS, Comparison, Stretches
from geotraj.traffic.travel import Travel

log = logging.getLogger(__name__)


def find_deviations(
    data: Layer | Fixes,
    routes: GeoDataFrame | RouteResult,
    *,
    tolerance: float | str = "auto",
    min_halt: Duration = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> GeoDataFrame:
    """A line for each stretch on which a track deviates from its route, highest score first.

    A track on no route is judged against the one that it mostly follows, if there is one.

    Parameters
    ----------
    data
        Fixes, or lines, which give no times and no halts. It may be a Dask frame.
    routes
        A result of `mine_routes`, or its `routes`, also as read back from a file.
    tolerance
        The metres from a route's line at which a detour begins. "auto" follows the spread of the
        route's own traffic along it.
    min_halt
        The shortest halt to report: a timedelta, or text such as "10min". "auto" is a tenth of
        the route's duration, and at least 3 minutes. None looks for no halts.
    progress
        Called with the fraction done and the name of the step; it may raise to cancel.
    **options
        Those of `build_tracks`. Give the same as for the tracks that the routes were mined from.

    Returns
    -------
    The columns `track_id`, `mover`, `route`, `kind` ("detour", "wrong_way" or "halt"), `offset`
    (the greatest metres from the route's line), `length` (metres), `t_start`, `t_end`,
    `duration` (seconds) and `score` (how many times its limit it is). Then the tracks' own.

    Examples
    --------
    >>> import geopandas, shapely
    >>> from geotraj import mine_routes
    >>> usual = [shapely.LineString([(x, y) for x in range(0, 5001, 100)]) for y in range(10)]
    >>> routes = mine_routes(geopandas.GeoSeries(usual))
    >>> odd = shapely.LineString([(0, 5), (2e3, 5), (2e3, 305), (3e3, 305), (3e3, 5), (5e3, 5)])
    >>> find_deviations(geopandas.GeoSeries([odd]), routes)[["kind", "length"]].to_numpy().tolist()
    [['detour', 1600.0]]
    """
    limits, layer = Limits.of(tolerance, min_halt), routes_layer(routes)
    with reporting(progress):
        travel = Travel.of(data, options)
        if layer.empty:
            return no_deviations(travel)
        placed = Routes.of(layer, travel.lines.ground)
        routed = Routed.of(travel, placed)
        return routed.deviations(Norms.of([routed.habits(placed)], placed, limits))


def routes_layer(routes: GeoDataFrame | RouteResult) -> GeoDataFrame:
    """The routes of a result or of a file, checked."""
    return checked_routes(routes.routes if isinstance(routes, RouteResult) else routes)


class Limits(NamedTuple):
    """The user's `tolerance` in metres or None, and `min_halt` in seconds, NaN or infinite."""

    tolerance: float | None
    min_halt: float

    @classmethod
    def of(cls, tolerance: Any, min_halt: Duration) -> "Limits":
        metres = None if is_auto(tolerance) else checks.positive("tolerance", tolerance)
        return cls(metres, seconds_of("min_halt", min_halt))


class Habits(NamedTuple):
    """What some tracks show of the usual: a sample, their halts, and their count on each route.

    `n_all` also counts the tracks that are on none.
    """

    sample: Sample
    waits: Waits
    n_tracks: Array
    n_all: int


class Norms(NamedTuple):
    """What every track is judged by. `min_halt` has seconds for each route."""

    peers: Peers
    waits: Waits
    n_tracks: Array
    min_halt: Array

    @classmethod
    def of(cls, habits: list[Habits], routes: Routes, limits: Limits) -> "Norms":
        """From the habits of all the tracks, in any number of parts."""
        samples, waits, counts, n_all = zip(*habits, strict=True)
        if any(n_all) and not np.any(counts):
            log.warning("No track is on any of the routes; are they of the same area?")
        points, start, end = map(np.concatenate, zip(*waits, strict=True))
        min_halt = np.full(len(routes.layer), limits.min_halt)
        if math.isnan(limits.min_halt):
            usual = pd.to_numeric(routes.layer.get("duration", min_halt), errors="coerce")
            min_halt = np.fmax(halts.SHORTEST, halts.SHARE_OF_TRIP * np.asarray(usual, float))
        peers = Peers.of(Sample.merged(list(samples)), routes, limits.tolerance)
        return cls(
            peers, Waits.of(points, start, end, _cell(routes)), np.sum(counts, axis=0), min_halt
        )


class Routed(NamedTuple):
    """Tracks with the row of each one's route (-1 for no line), and whether it is on that route."""

    travel: Travel
    route: Array
    on_route: Array
    halts: Halts

    @classmethod
    def of(cls, travel: Travel, routes: Routes) -> "Routed":
        route = matched(travel, routes.layer)
        on_route = route >= 0
        if len(rest := np.flatnonzero(~on_route & (travel.lines.lengths > 0))):
            route[rest] = followed(travel, rest, routes)
        main = np.append(routes.mains(), -1)[route]
        route, on_route = main, on_route & (main == route)
        radius = FINEST * routes.lengths[route] / 2
        return cls(travel, route, on_route, Halts.of(travel, radius))

    def habits(self, routes: Routes) -> Habits:
        """What these tracks add to the norms."""
        return Habits(
            Sample.of(self.travel, np.where(self.on_route, self.route, -1)),
            Waits.of(self.halts.points, self.halts.start, self.halts.end, _cell(routes)),
            np.bincount(self.route[self.on_route], minlength=len(routes.layer)),
            len(self.route),
        )

    def deviations(self, norms: Norms) -> GeoDataFrame:
        """The layer of `find_deviations` for these tracks."""
        report(0.0, "Finding deviations")
        compared = Comparison.of(self.travel, self.route, norms.peers)
        halted = compared.halts(self.halts, norms.waits, norms.n_tracks, norms.min_halt)
        kinds = zip(compared.detours(), compared.wrong_ways(), halted, strict=True)
        report(1.0, "Finding deviations")
        numbers = norms.peers.routes.layer["route"].to_numpy(np.int64)
        return _layer(self.travel, Stretches(*map(np.concatenate, kinds)), numbers[self.route])


def no_deviations(travel: Travel) -> GeoDataFrame:
    """The layer with its columns and no rows."""
    whole, real = np.empty(0, np.int64), np.empty(0)
    return _layer(travel, Stretches(whole, whole, whole, real, real, real, real), whole)


def _cell(routes: Routes) -> float:
    return float(FINEST * routes.lengths.min())


def _layer(travel: Travel, found: Stretches, routes: Array) -> GeoDataFrame:
    """The stretches as a layer, given the number of each track's route."""
    found, lines = found.take(np.lexsort([found.kind, found.first, -found.score])), travel.lines
    track = lines.offsets.searchsorted(found.first, "right") - 1
    counts = np.maximum(found.last + 1 - found.first, 2)  # A stop has one vertex, a line two.
    vertices = np.minimum(spanned(found.first, found.first + counts), found.last.repeat(counts))
    travelled = lines.steps.cumsum()
    ours = {
        "route": routes[track],
        "kind": pd.array(KINDS, dtype=str).take(found.kind),
        "offset": found.offset,
        "length": travelled[found.last] - travelled[found.first],
        "t_start": travel.times(found.start),
        "t_end": travel.times(found.end),
        "duration": found.end - found.start,
        "score": found.score,
    }
    shapes = unpack_lines(lines.xy[vertices], offsets_of(counts))
    return travel.layer(track, {}, ours, shapes)
