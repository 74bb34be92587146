"""From fixes to trips: the tracks, the stops between them, and what became of each fix."""

from typing import Any

from geopandas import GeoDataFrame

from geotraj.core.progress import Progress, reporting
from geotraj.core.result_columns import attach
from geotraj.io.fixes import Fixes
from geotraj.tracks.attributes import Aggregate
from geotraj.tracks.plan import Plan
from geotraj.tracks.rules import Duration, Speed
from geotraj.tracks.stages import trips_of
from geotraj.tracks.trips import Trips


def build_tracks(
    points: GeoDataFrame | Fixes,
    *,
    id: Any = None,
    time: Any = None,
    max_gap: Duration = "auto",
    stops: Duration = "auto",
    max_speed: Speed = "auto",
    places: Any = "auto",
    stop_radius: str | float = "auto",
    clip: Any = None,
    start: Any = None,
    end: Any = None,
    aggregate: Aggregate = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """One LineString for each trip, in order of mover and then of time.

    A trip ends at a silence, at a stop, and at a place where most like passes stop or turn round.
    Each rule is "auto" (set from the fixes), None (off) or a value.

    Parameters
    ----------
    points
        A layer of fixes in any CRS and any order, or a MovingPandas collection.
    id, time
        The columns for the mover and the time; they are recognised if left out. With no time,
        the rows are taken in order and no rule applies.
    max_gap
        A longer wait for the next fix ends a trip: a timedelta, or text such as "30min".
    stops
        A stay of this long in one place ends a trip.
    max_speed
        Metres a second. A fix that could only be reached faster is left out.
    places
        "auto" for the fleet's own; polygons, each pass through which ends a trip; or None for each
        mover's own stops alone. A column of trip ids, or `stops=None`, turns "auto" off.
    stop_radius
        Metres within which a mover stays in one place.
    clip
        A layer of polygons, or a polygon or (west, south, east, north) in the CRS of the fixes.
        Tracks end at its border.
    start, end
        Only fixes from `start` up to, but not at, `end` are taken. With no zone, a time is in that
        of the fixes.
    aggregate
        Columns to summarise for each trip, as ``{"SOG": "mean"}`` or ``{"SOG": ["min", "max"]}``.
    progress
        Called with the fraction done and the name of the step; it may raise to cancel.

    Returns
    -------
    The columns `track_id`, `mover`, `t_start`, `t_end`, `n_fixes`, `length` (metres) and
    `duration` (seconds), those that are constant or nearly so within trips, and the aggregates.

    Examples
    --------
    >>> import geopandas, pandas
    >>> times = pandas.date_range("2024-05-01", periods=25, freq="min")
    >>> x = [0, 300, 600, 900, 1200] + 16 * [1500] + [1200, 900, 600, 300]
    >>> ferry = GeoDataFrame({"time": times}, geometry=geopandas.points_from_xy(x, 25 * [0]))
    >>> build_tracks(ferry)[["n_fixes", "length", "duration"]].to_numpy().tolist()
    [[6.0, 1500.0, 300.0], [5.0, 1200.0, 240.0]]
    """
    return find_trips(**locals()).tracks()


def label_fixes(
    points: GeoDataFrame | Fixes,
    *,
    id: Any = None,
    time: Any = None,
    max_gap: Duration = "auto",
    stops: Duration = "auto",
    max_speed: Speed = "auto",
    places: Any = "auto",
    stop_radius: str | float = "auto",
    clip: Any = None,
    start: Any = None,
    end: Any = None,
    aggregate: Aggregate = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """The fixes, each with its `track_id`, or with -1 and the `reason` why it is in no track.

    The options and the track ids are those of `build_tracks`. The reasons are "no_position",
    "no_time", "no_id", "flagged", "outside", "repeat", "burst", "frozen", "jump", "stop", "alone"
    and "too_short". A fix that ends one trip and begins the next has the id of the next.

    >>> import geopandas
    >>> points = geopandas.points_from_xy([0, 1, 2], [0, 0, 0])
    >>> labelled = label_fixes(GeoDataFrame({"id": ["a", "a", "b"]}, geometry=points), id="id")
    >>> labelled.track_id.tolist(), labelled.reason.tolist()
    ([0, 0, -1], [nan, nan, 'alone'])
    """
    trips = find_trips(**locals())
    is_own = isinstance(points, GeoDataFrame) and len(points) == len(trips.fixes)
    return attach(points if is_own else trips.fixes.to_frame(), trips.labels())


def find_stops(
    points: GeoDataFrame | Fixes,
    *,
    id: Any = None,
    time: Any = None,
    max_gap: Duration = "auto",
    stops: Duration = "auto",
    max_speed: Speed = "auto",
    places: Any = "auto",
    stop_radius: str | float = "auto",
    clip: Any = None,
    start: Any = None,
    end: Any = None,
    aggregate: Aggregate = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """One point for each stop that `build_tracks` finds with the same options.

    It lies at the mean of the stop's fixes, and has the columns `stop_id`, `mover`, `t_start`,
    `t_end`, `n_fixes`, `duration` (seconds), `place` (as in `find_places`, or -1) and `partial`
    (the record begins, ends or breaks off during the stop, which so lasted longer).

    >>> import geopandas, pandas
    >>> times = pandas.date_range("2024-05-01", periods=20, freq="min")
    >>> x = [0, 300, 600] + 16 * [900] + [600]
    >>> ferry = GeoDataFrame({"time": times}, geometry=geopandas.points_from_xy(x, 20 * [0]))
    >>> stop = find_stops(ferry).iloc[0]
    >>> stop.geometry.wkt, float(stop.duration)
    ('POINT (900 0)', 900.0)
    """
    return find_trips(**locals()).stops()


def find_places(
    points: GeoDataFrame | Fixes,
    *,
    id: Any = None,
    time: Any = None,
    max_gap: Duration = "auto",
    stops: Duration = "auto",
    max_speed: Speed = "auto",
    places: Any = "auto",
    stop_radius: str | float = "auto",
    clip: Any = None,
    start: Any = None,
    end: Any = None,
    aggregate: Aggregate = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """One polygon for each place where visits stop or turn round, the busiest first.

    The options are those of `build_tracks`. The columns are `place`, `name`, `n_visits`,
    `n_movers`, and `dwell` and `dwell_90`, the median and the 90th percentile of a visit's seconds.

    >>> import geopandas, pandas
    >>> x = 3 * [*range(0, 3000, 300), *10 * [3000], *range(3000, 0, -300), *10 * [0]]
    >>> times = pandas.date_range("2024-05-01", periods=len(x), freq="min")
    >>> ferry = GeoDataFrame({"time": times}, geometry=geopandas.points_from_xy(x, len(x) * [0]))
    >>> find_places(ferry)[["n_visits", "dwell"]].to_numpy().tolist()
    [[3.0, 600.0], [3.0, 600.0]]
    """
    return find_trips(**locals()).places()


def find_trips(
    points: Any,
    *,
    id: Any = None,
    time: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Trips:
    """The pass that all these functions share, for the options of `build_tracks`.

    Trips that were found already are given back as they are.
    """
    if isinstance(points, Trips):
        return points
    fixes = Fixes.of(points).with_schema(id, time)
    with reporting(progress):
        trips = trips_of(fixes, Plan.of(fixes, **options))
    trips.account.tell()
    return trips
