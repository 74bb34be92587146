"""From fixes to trips: the tracks, the stops between them, and what became of each fix."""

from typing import Any

import numpy as np
from geopandas import GeoDataFrame

from geotraj.core.progress import Progress, reporting
from geotraj.core.result_columns import attach
from geotraj.ground.space import Ground, bounding_box, in_range, misfit
from geotraj.io.columns import recognise
from geotraj.io.fixes import Fixes
from geotraj.tracks.attributes import Aggregate
from geotraj.tracks.journeys import Journeys
from geotraj.tracks.rules import Duration, Rules, Speed
from geotraj.tracks.trips import Trips


def build_tracks(
    points: GeoDataFrame | Fixes,
    *,
    id: Any = None,
    time: Any = None,
    max_gap: Duration = "auto",
    stops: Duration = "auto",
    max_speed: Speed = "auto",
    aggregate: Aggregate = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """One LineString for each trip, in order of mover and then of time.

    Each of the three rules is "auto" (set from each mover's own fixes), None (off) or a value.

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
    aggregate
        Columns to summarise for each trip, as ``{"SOG": "mean"}`` or ``{"SOG": ["min", "max"]}``.
    progress
        Called with the fraction done and the name of the step; it may raise to cancel.

    Returns
    -------
    The columns `track_id`, `mover`, `t_start`, `t_end`, `n_fixes`, `length` (metres) and
    `duration` (seconds), those that are constant within every trip, and the aggregates.

    Examples
    --------
    >>> import geopandas, pandas
    >>> times = pandas.date_range("2024-05-01", periods=25, freq="min")
    >>> x = [0, 300, 600, 900, 1200] + 16 * [1500] + [1200, 900, 600, 300]
    >>> ferry = GeoDataFrame({"time": times}, geometry=geopandas.points_from_xy(x, 25 * [0]))
    >>> build_tracks(ferry)[["n_fixes", "length", "duration"]].to_numpy().tolist()
    [[6.0, 1500.0, 300.0], [5.0, 1200.0, 240.0]]
    """
    rules = Rules.of(max_gap, stops, max_speed)
    journeys = _journeys(points, id, time, rules, aggregate, progress)
    return journeys.tracks(journeys.constant_columns())


def label_fixes(
    points: GeoDataFrame | Fixes,
    *,
    id: Any = None,
    time: Any = None,
    max_gap: Duration = "auto",
    stops: Duration = "auto",
    max_speed: Speed = "auto",
    aggregate: Aggregate = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """The fixes, each with its `track_id`, or with -1 and the `reason` why it is in no track.

    The options and the track ids are those of `build_tracks`. The reasons are "no_position",
    "no_time", "no_id", "repeat", "jump", "stop", "alone" and "too_short".

    >>> import geopandas
    >>> points = geopandas.points_from_xy([0, 1, 2], [0, 0, 0])
    >>> labelled = label_fixes(GeoDataFrame({"id": ["a", "a", "b"]}, geometry=points), id="id")
    >>> labelled.track_id.tolist(), labelled.reason.tolist()
    ([0, 0, -1], [nan, nan, 'alone'])
    """
    rules = Rules.of(max_gap, stops, max_speed)
    journeys = _journeys(points, id, time, rules, aggregate, progress)
    frame = points if isinstance(points, GeoDataFrame) else journeys.fixes.to_frame()
    return attach(frame, journeys.labels())


def find_stops(
    points: GeoDataFrame | Fixes,
    *,
    id: Any = None,
    time: Any = None,
    max_gap: Duration = "auto",
    stops: Duration = "auto",
    max_speed: Speed = "auto",
    aggregate: Aggregate = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """One point for each stop that `build_tracks` finds with the same options.

    It lies at the mean of the stop's fixes, and has the columns `stop_id`, `mover`, `t_start`,
    `t_end`, `n_fixes` and `duration` (seconds).

    >>> import geopandas, pandas
    >>> times = pandas.date_range("2024-05-01", periods=20, freq="min")
    >>> x = [0, 300, 600] + 16 * [900] + [600]
    >>> ferry = GeoDataFrame({"time": times}, geometry=geopandas.points_from_xy(x, 20 * [0]))
    >>> stop = find_stops(ferry).iloc[0]
    >>> stop.geometry.wkt, float(stop.duration)
    ('POINT (900 0)', 900.0)
    """
    rules = Rules.of(max_gap, stops, max_speed)
    return _journeys(points, id, time, rules, aggregate, progress).stops()


def find_trips(
    points: Any,
    *,
    id: Any = None,
    time: Any = None,
    max_gap: Duration = "auto",
    stops: Duration = "auto",
    max_speed: Speed = "auto",
    aggregate: Aggregate = None,
) -> "Trips":
    """The trips of `build_tracks`, with the row and the time of each vertex."""
    rules = Rules.of(max_gap, stops, max_speed)
    return Trips(_journeys(points, id, time, rules, aggregate, None))


def ground_of(fixes: Fixes) -> Ground:
    """The ground for those fixes that have a position.

    A few beyond the range of degrees are a receiver's "not available"; most mean a wrong CRS.
    """
    xy, placed = fixes.xy, in_range(fixes.crs, fixes.xy)
    if placed.all():
        return Ground.of(fixes.crs, xy)
    given = np.isfinite(xy).all(axis=1) & (xy != (181, 91)).any(axis=1)
    if 2 * placed.sum() < given.sum():
        raise misfit(fixes.crs, bounding_box(xy[given]))
    return Ground.of(fixes.crs, xy.compress(placed, axis=0))


def _journeys(
    points: Any, id: Any, time: Any, rules: Rules, aggregate: Aggregate, progress: Progress | None
) -> Journeys:
    fixes = Fixes.of(points)
    with reporting(progress):
        journeys = Journeys.of(
            fixes, recognise(fixes, id, time), ground_of(fixes), rules, aggregate
        )
    journeys.account.tell()
    return journeys
