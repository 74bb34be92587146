"""The library call behind each tool, and the layers and the sentence that it gives."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import geotraj as gt
from geotraj.core.errors import GeotrajError
from geotraj.core.periods import traffic_table
from geotraj.core.result_columns import attach
from geotraj.core.wording import counted
from geotraj.io.fixes import Fixes
from geotraj.tools.options import CORRIDOR_SHARE

_COUNTED_BY = {"gate": "time", "lane": "time", "route": "t_start", "place": "t_start"}
"""What traffic is counted for, and the column with the time of each row."""
_LISTED_GATES = 10
_TRACK_COLUMNS = ("track_id", "mover", "t_start", "t_end", "n_fixes", "length", "duration")

log = logging.getLogger(__name__)


def _here(function: str, data: Any, **options: Any) -> Any:
    return getattr(gt, function)(data, **options)


class Request(NamedTuple):
    """The main input, the names of the outputs to make, and the Trips if it was built of fixes.

    `caller` runs a public function, by its name, where the data is.
    """

    data: Any
    wanted: Collection[str]
    trips: Any = None
    caller: Callable[..., Any] = _here

    def call(self, function: str, **options: Any) -> Any:
        return self.caller(function, self.data, **options)


class Outcome(NamedTuple):
    """`layers` has a frame for each of the tool's outputs in order, or None where none is wanted.

    `picture` gives a matplotlib Figure, and `report` takes the arguments of `to_html`. `found` is
    the library's own result, where that is more than a layer.
    """

    layers: Sequence[Any]
    summary: str
    picture: Callable[[], Any] | None = None
    report: Callable[..., Any] | None = None
    found: Any = None


def _routes(request: Request, share: float = CORRIDOR_SHARE, **options: Any) -> Outcome:
    found = request.call("mine_routes", **options)
    try:
        lanes = found.lanes if "lanes" in request.wanted else None
    except GeotrajError as error:  # Such as too little memory; the routes are still worth saving.
        log.warning("The lanes are left out. %s", error)
        lanes = None
    corridors = found.corridors(share) if "corridors" in request.wanted else None
    layers = found.routes, found.tracks, found.regions, found.flows, lanes, corridors
    shown = {"lanes": False} if lanes is None else {}
    summary = found.summary(lanes=lanes is not None)
    return _presented(found, layers, summary, request, shown)


def _lanes(request: Request, share: float = CORRIDOR_SHARE, **options: Any) -> Outcome:
    found = request.call("find_lanes", **options)
    passes = _with_track_columns(found) if "passes" in request.wanted else None
    corridors = found.corridors(share) if "corridors" in request.wanted else None
    layers = found.lanes, found.nodes, passes, corridors
    return _presented(found, layers, found.summary(), request, {})


def _layer(frame: Any, what: str) -> Outcome:
    return Outcome([frame], f"{what}: {len(frame):,}.")


def _presented(
    found: Any, layers: Sequence[Any], summary: str, request: Request, shown: dict[str, Any]
) -> Outcome:
    """The outcome for a result whose last layer is its corridors."""
    trips = request.trips if request.trips and request.trips.fixes.schema.time else None
    if (corridors := layers[-1]) is not None:
        shown["corridors"] = corridors

    def picture() -> Any:
        places = {} if trips is None else {"places": trips.places()}
        return _drawn(found.plot, **shown, **places)

    def report(path: Any, **wording: Any) -> None:
        found.to_html(path, **wording, **shown, **_from_fixes(found, trips))

    return Outcome(layers, summary, picture, report, found)


def _from_fixes(found: Any, trips: Any) -> dict[str, Any]:
    """The layers of a report that need timed fixes as well as the result."""
    if trips is None:
        return {}
    layers = {"places": trips.places()}
    has_routes = isinstance(found, gt.RouteResult)
    if len(found.routes if has_routes else found.lanes):
        layers["profile"] = gt.profile(trips, found)
        if has_routes:
            layers["deviations"] = gt.find_deviations(trips, found)
    return layers


def _drawn(plot: Callable[..., Any], **layers: Any) -> Any:
    """A map's figure, made without pyplot, so that it needs no backend or display."""
    from geotraj.view.pictures import offscreen

    return plot(ax=offscreen(), **layers).figure


def _charted(plot: Callable[..., Any], *arguments: Any) -> Any:
    from geotraj.view.canvas import CHART
    from geotraj.view.pictures import offscreen

    return plot(*arguments, ax=offscreen(CHART)).figure


def _with_track_columns(found: Any) -> pd.DataFrame:
    """The passes, each with the user's own columns of its track, to count traffic by."""
    passes, tracks = found.passes, found.tracks
    taken = {str(name).lower() for name in (*passes, *_TRACK_COLUMNS, tracks.active_geometry_name)}
    own = pd.DataFrame(tracks[[name for name in tracks if str(name).lower() not in taken]])
    return pd.concat([passes, own.take(passes["track"]).set_axis(passes.index)], axis=1)


def _one_layer(function: str, what: str, request: Request, **options: Any) -> Outcome:
    return _layer(request.call(function, **options), what)


def _label(request: Request, **options: Any) -> Outcome:
    """As `label_fixes`, but no geometry is made for each fix."""
    from geotraj.tracks.build import find_trips

    labels = find_trips(request.data, **options).labels()
    summary = f"Fixes in a track: {(labels['track_id'] >= 0).sum():,} of {len(request.data):,}."
    return Outcome([replace(request.data, table=attach(request.data.table, labels))], summary)


def _simplify(request: Request, **options: Any) -> Outcome:
    thinned = gt.simplify(request.data, **options)
    before, after = (layer.count_coordinates().sum() for layer in (request.data, thinned))
    return Outcome([thinned], f"Vertices kept: {after:,} of {before:,}.")


def _features(request: Request) -> Outcome:
    tracks = request.data
    table = gt.features(tracks)
    # build_tracks has written some of these already; a column that says the same is no clash.
    repeated = [name for name in table if name in tracks and _alike(tracks[name], table[name])]
    return _layer(_beside(tracks.drop(columns=repeated), table), "Tracks measured")


def _alike(theirs: Any, ours: Any) -> bool:
    return theirs.dtype == ours.dtype and np.allclose(theirs, ours, 1e-12, 0, equal_nan=True)


def _match(request: Request, routes: Any) -> Outcome:
    matches = gt.match_routes(request.data, routes)
    summary = f"Tracks on a route: {(matches['route'] >= 0).sum():,} of {len(matches):,}."
    return Outcome([_beside(request.data, matches)], summary)


def _crossings(request: Request, **options: Any) -> Outcome:
    rows = request.call("crossings", **options)
    gates = rows["mover"].groupby(_gate_names(rows)).agg(["size", "nunique"])
    busiest = gates.sort_values("size", ascending=False, kind="stable").head(_LISTED_GATES)
    lines = [f"Crossings: {len(rows):,}, at {len(gates):,} of {len(options['gates']):,} gates."]
    for gate, n, movers in busiest.itertuples():
        lines.append(f"  {gate}: {n:,}" + (f", by {counted(movers, 'mover')}" if movers else ""))
    return Outcome([rows], "\n".join(lines))


def _gate_names(rows: Any) -> pd.Series:
    """The name of each crossing's gate, where every gate has its own; else its number."""
    if "name" not in rows or rows["name"].isna().any():
        return rows["gate"]
    n_pairs = len(rows[["gate", "name"]].drop_duplicates())
    return rows["name" if n_pairs == rows["gate"].nunique() == rows["name"].nunique() else "gate"]


def _profile(request: Request, **options: Any) -> Outcome:
    steps, shown = request.call("profile", **options), options.get("columns", ["speed"])[0]
    if len(steps) and steps["speed"].isna().all():
        cause = "the input has no times" if steps["n_tracks"].any() else "no track runs along them"
        log.warning("The lines have no speeds, as %s.", cause)
    return _layer(steps, "Steps")._replace(picture=lambda: _charted(gt.plot_profile, steps, shown))


def _traffic(request: Request, freq: str = "D", by: Any = None, tz: Any = None) -> Outcome:
    rows = request.data
    key = next((key for key, time in _COUNTED_BY.items() if key in rows and time in rows), None)
    if key is None:
        raise GeotrajError(
            "There is nothing here to count; give the tracks of mined or matched routes (the file "
            "that ends in _tracks, if there is one), the passes of lanes, crossings, or stops, "
            "made from fixes with times."
        )
    if len(rows) and rows[_COUNTED_BY[key]].isna().all():
        raise GeotrajError("These rows have no times to count by; make them from fixes with times.")
    if by is not None and by not in rows:
        raise GeotrajError(f"by must be one of {', '.join(map(str, rows))}, not {by!r}.")
    if key == "gate":
        rows = rows.assign(gate=_gate_names(rows))
    ids = np.unique(rows[key].dropna())
    ids = ids if key == "gate" else ids[ids >= 0]
    if key == "lane":
        rows = rows[rows["counted"].astype(bool)]
    values = None if by is None else rows[by]
    table = traffic_table(key, ids, rows[key], rows[_COUNTED_BY[key]], values, freq, tz)
    periods = counted(table["period"].nunique(), "period")
    summary = f"Counted {table['n_tracks'].sum():,} of {len(rows):,} by {key} in {periods}."
    # Most formats keep no time zone, and in UTC a day would begin on the date before.
    saved = table.assign(period=table["period"].dt.tz_localize(None)) if tz else table
    return Outcome([saved], summary, lambda: _charted(gt.plot_traffic, table))


def _dbscan(request: Request, **options: Any) -> Outcome:
    labels = gt.dbscan(request.data, **options)
    clusters, noise = labels.to_numpy().max(initial=-1) + 1, (labels < 0).sum()
    summary = f"Clusters: {clusters:,}. Points in none: {noise:,} of {len(labels):,}."
    return Outcome([_beside(request.data, labels.to_frame())], summary)


def _subclu(request: Request, **options: Any) -> Outcome:
    def picture() -> Any:
        from matplotlib.figure import Figure

        return found.plot(figure=Figure())

    found = gt.subclu(request.data, **options)
    return Outcome([found.label(request.data)], found.summary(), picture)


def _outliers(request: Request, columns: list[str] | None = None, **options: Any) -> Outcome:
    flags = gt.find_outliers(request.data, columns, **options)
    summary = f"Outliers: {flags['outlier'].sum():,} of {len(flags):,} rows."
    return Outcome([_beside(request.data, flags)], summary)


def _beside(frame: Any, table: Any) -> Any:
    if isinstance(frame, Fixes):
        return replace(frame, table=_beside(frame.table, table))
    return attach(frame, {name: column.array for name, column in table.items()})


CALLS: dict[str, Callable[..., Outcome]] = {
    "routes": _routes,
    "lanes": _lanes,
    "regions": partial(_one_layer, "find_regions", "Regions"),
    "match": _match,
    "tracks": partial(_one_layer, "build_tracks", "Tracks"),
    "label": _label,
    "stops": partial(_one_layer, "find_stops", "Stops"),
    "places": partial(_one_layer, "find_places", "Places"),
    "simplify": _simplify,
    "features": _features,
    "crossings": _crossings,
    "deviations": partial(_one_layer, "find_deviations", "Deviations"),
    "profile": _profile,
    "traffic": _traffic,
    "dbscan": _dbscan,
    "subclu": _subclu,
    "outliers": _outliers,
}
