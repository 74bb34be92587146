"""What each tool does with the layers that it is given. Both doors run tools through here."""

import logging
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from geopandas import GeoDataFrame

import geotraj as gt
from geotraj.core.defaults import PLOTTED_CLUSTERS
from geotraj.core.result_columns import attach
from geotraj.io.fixes import Fixes
from geotraj.io.formats import PathLike, Paths
from geotraj.io.reading import load
from geotraj.io.staging import whole_file
from geotraj.tools.model import Holds, Layer, Tool
from geotraj.tools.options import BUILDING
from geotraj.tools.values import keywords

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """`layers` holds a frame for each of the tool's outputs, in their order.

    `result` is the library's own, for a tool that has a report or a picture.
    """

    layers: tuple[Any, ...]
    summary: str
    result: Any = None


def open_input(declared: Layer, paths: Paths, **reading: Any) -> Any:
    """One of a tool's inputs, from files."""
    prefer, placed = declared.default_layer or "tracks", declared.holds is not Holds.ROWS
    return load(paths, prefer=prefer, need_position=placed, **reading)


def run(tool: Tool, inputs: Mapping[str, Any], given: Mapping[str, Any]) -> Outcome:
    """Run a tool on what `open_input` gave for each input, with options as a door has them."""
    options = keywords(tool.options, given)
    options.update({name: _as_frame(data) for name, data in inputs.items() if name != "input"})
    data = inputs["input"]
    if tool.inputs[0].holds is Holds.TRACKS:
        building = {o.name: options.pop(o.name) for o in BUILDING if o.name in options}
        data = _as_tracks(data, building, options)
    elif tool.inputs[0].holds is Holds.ROWS:
        data = _as_frame(data)
    return _TOOLS[tool.command](data, **options)


def write_extras(result: Any, paths: Mapping[str, PathLike]) -> None:
    """Write the report and the picture, each if `paths` has it."""
    if "report" in paths:
        result.to_html(paths["report"])
    if "plot" in paths:
        figure = _picture(result)
        with whole_file(paths["plot"]) as temporary:
            figure.savefig(temporary, dpi=150, bbox_inches="tight")


def with_carried(
    columns: Container[Any], building: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The options for building tracks, such that each column that the tool uses reaches them."""
    carried = dict.fromkeys(options.get("filter_columns", ()), "mean")
    if "by" in options:
        carried[options["by"]] = "first"
    if "by" in options.get("routes", ()):
        carried |= dict.fromkeys(options["routes"]["by"], "first")
    aggregate = dict(building.get("aggregate", {}))
    for name, how in carried.items():
        if name in columns and name not in aggregate:
            log.info("Each track takes the %s %s of its fixes.", how, name)
            aggregate[name] = how
    return {**building, "aggregate": aggregate}


def warn_unused(building: Mapping[str, Any]) -> None:
    """Say that options for building tracks do nothing to lines."""
    for name in building:
        log.warning("The input is lines already, so %s= has no effect.", name)


def _picture(result: Any) -> Any:
    """The result's figure, made without pyplot, so that it needs no backend or display."""
    from matplotlib.figure import Figure

    from geotraj.view import pictures, subspaces

    if isinstance(result, gt.RouteResult):
        return result.plot(ax=pictures.offscreen()).figure
    return subspaces.plot_subspaces(result, PLOTTED_CLUSTERS, Figure)


def _as_frame(data: Any) -> Any:
    return data.to_frame() if isinstance(data, Fixes) else data


def _as_tracks(data: Any, building: dict[str, Any], options: Mapping[str, Any]) -> GeoDataFrame:
    if isinstance(data, Fixes):
        return gt.build_tracks(data, **with_carried(data.table.columns, building, options))
    warn_unused(building)
    return data


def _counted(frame: Any, what: str) -> Outcome:
    return Outcome((frame,), f"{what}: {len(frame):,}.")


def _routes(tracks: GeoDataFrame, **options: Any) -> Outcome:
    found = gt.mine_routes(tracks, **options)
    return Outcome((found.routes, found.tracks, found.regions, found.flows), found.summary(), found)


def _simplify(tracks: GeoDataFrame, **options: Any) -> Outcome:
    thinned = gt.simplify(tracks, **options)
    before, after = (layer.count_coordinates().sum() for layer in (tracks, thinned))
    return Outcome((thinned,), f"Vertices kept: {after:,} of {before:,}.")


def _features(tracks: GeoDataFrame) -> Outcome:
    table = gt.features(tracks)
    # build_tracks has written some of these already; a column that says the same is no clash.
    repeated = [name for name in table if name in tracks and _alike(tracks[name], table[name])]
    return _counted(_beside(tracks.drop(columns=repeated), table), "Tracks measured")


def _alike(theirs: Any, ours: Any) -> bool:
    return theirs.dtype == ours.dtype and np.allclose(theirs, ours, 1e-12, 0, equal_nan=True)


def _dbscan(points: Fixes | GeoDataFrame, **options: Any) -> Outcome:
    labels = gt.dbscan(points, **options)
    clusters, noise = labels.to_numpy().max(initial=-1) + 1, (labels < 0).sum()
    summary = f"Clusters: {clusters:,}. Points in none: {noise:,} of {len(points):,}."
    return Outcome((_beside(points, labels.to_frame()),), summary)


def _subclu(rows: Any, **options: Any) -> Outcome:
    found = gt.subclu(rows, **options)
    return Outcome((found.label(rows),), found.summary(), found)


def _outliers(rows: Any, columns: list[str] | None = None, **options: Any) -> Outcome:
    flags = gt.find_outliers(rows, columns, **options)
    summary = f"Outliers: {flags['outlier'].sum():,} of {len(rows):,} rows."
    return Outcome((_beside(rows, flags),), summary)


def _match(tracks: GeoDataFrame, routes: GeoDataFrame) -> Outcome:
    matches = gt.match_routes(tracks, routes)
    summary = f"Tracks on a route: {(matches['route'] >= 0).sum():,} of {len(tracks):,}."
    return Outcome((_beside(tracks, matches),), summary)


def _beside(frame: Any, table: Any) -> Any:
    if isinstance(frame, Fixes):
        return replace(frame, table=_beside(frame.table, table))
    return attach(frame, {name: column.array for name, column in table.items()})


_TOOLS: dict[str, Callable[..., Outcome]] = {
    "routes": _routes,
    "tracks": lambda fixes, **options: _counted(gt.build_tracks(fixes, **options), "Tracks"),
    "stops": lambda fixes, **options: _counted(gt.find_stops(fixes, **options), "Stops"),
    "simplify": _simplify,
    "features": _features,
    "regions": lambda tracks, **options: _counted(gt.find_regions(tracks, **options), "Regions"),
    "dbscan": _dbscan,
    "subclu": _subclu,
    "outliers": _outliers,
    "match": _match,
}
