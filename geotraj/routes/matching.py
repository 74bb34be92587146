"""`match_routes`: new tracks against routes that were mined earlier."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from geotraj.cluster.rows import runs
from geotraj.core import checks, defaults
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.progress import Progress, reporting
from geotraj.ground.packed import Layer, geometry_of, pack_lines
from geotraj.ground.space import Ground
from geotraj.io.fixes import unwrap
from geotraj.routes.corridors import UNMATCHED, Corridors, match
from geotraj.routes.layers import VERSION, as_text
from geotraj.routes.options import check_count
from geotraj.routes.result import RouteResult
from geotraj.routes.shapes import plain_shapes, steady_shapes

NEEDED = ("route", "width", "cover", "metric", "resample", "version")


def match_routes(
    tracks: Layer, routes: GeoDataFrame | RouteResult, *, progress: Progress | None = None
) -> pd.DataFrame:
    """For each track its `route`, its `dist` from that route's line in metres, and an `anomaly`.

    The anomaly runs from 0 on the line to 1 at the edge of the corridor. Outside every corridor the
    route is -1, `dist` is from whichever line is nearest, and the anomaly grows on from 1.

    Parameters
    ----------
    tracks
        A GeoDataFrame or GeoSeries of lines, in any CRS, or a Dask frame of them.
    routes
        The `routes` of a result, also as read back from a file. If they were mined `by` a column
        that the tracks have too, each track meets only the routes of its own value.
    progress
        Called with the fraction done and the step; it may raise to cancel.

    Examples
    --------
    >>> from geotraj import datasets, mine_routes
    >>> routes = mine_routes(datasets.three_routes(seed=0)).routes
    >>> new = datasets.three_routes(seed=1)
    >>> match_routes(new, routes)["anomaly"].groupby(new["truth"] < 0).median().gt(1).tolist()
    [False, True]
    """
    routes = checked_routes(routes.routes if isinstance(routes, RouteResult) else routes)
    tracks = unwrap(tracks, lines=True)
    if (geometry_of(tracks).crs is None) != (routes.crs is None) and len(routes):
        raise GeotrajError("Only one of the tracks and the routes has a CRS; set one on the other.")
    with reporting(progress):
        found = _match(tracks, routes)
    return pd.DataFrame(found[["route", "dist", "anomaly"]], index=tracks.index)


def _match(tracks: Layer, routes: GeoDataFrame) -> Array:
    """Measured on the routes' ground, so that a track's result does not depend on the others."""
    if routes.empty:
        return np.full(len(pack_lines(tracks)), UNMATCHED)
    if routes.crs != tracks.crs:  # The tracks may lie where the routes' projection does not reach.
        routes = routes.to_crs(routes.crs.geodetic_crs)
    route_lines = pack_lines(routes)
    ground: Ground = route_lines.ground
    lines = pack_lines(tracks.geometry.to_crs(routes.crs) if routes.crs else tracks, ground)
    found = np.full(len(lines), UNMATCHED)
    covers, count = routes["cover"].to_numpy(float), check_count(int(routes["resample"].max()))
    shapes_of = steady_shapes if (covers < 1).any() else plain_shapes
    shapes, widths = shapes_of(lines, count), routes["width"].to_numpy(float)
    loops, metric = routes["loop"].to_numpy(bool), routes["metric"].iloc[0]
    corridors = Corridors(shapes_of(route_lines, count), widths, covers, loops, metric)
    if (routes["version"] < 2).all():  # These match as they did when they were saved.
        corridors = replace(corridors, least_ends=0.0)
    for rows, allowed in _pairings(tracks, routes):
        found[rows] = match(shapes, rows, corridors.take(allowed), ranked=True)
        numbers = np.append(routes["route"].to_numpy(np.int64)[allowed], -1)
        found["route"][rows] = numbers[found["route"][rows]]
    return found


def _pairings(tracks: Layer, routes: GeoDataFrame) -> list[tuple[Array, Array]]:
    """Rows of the tracks, each with the rows of the routes that they may be on."""
    every_route = np.arange(len(routes))
    by = routes["by"].iloc[0] if "by" in routes and "by_value" in routes else None
    if by is None or by not in getattr(tracks, "columns", ()):
        return [(np.arange(len(tracks)), every_route)]
    codes, values = pd.factorize(as_text(routes["by_value"]))
    subsets = runs(values.get_indexer(as_text(tracks[by])))
    return list(zip(subsets, runs(codes), strict=False))


def checked_routes(routes: Any) -> GeoDataFrame:
    """The routes with their numbers as numbers, if they can be matched to."""
    geometry = geometry_of(routes)
    if missing := [name for name in NEEDED if name not in getattr(routes, "columns", ())]:
        raise GeotrajError(
            f"The routes lack the columns {', '.join(missing)}; give the layer 'routes' of a "
            "result."
        )
    numbers = routes[[name for name in NEEDED if name != "metric"]].apply(
        pd.to_numeric, errors="coerce"
    )
    numbers = numbers.astype(float)
    if (numbers["version"] > VERSION).any():
        raise GeotrajError("A later release of geotraj saved these routes; upgrade to use them.")
    usable = numbers.notna().all(axis=1) & (numbers["width"] > 0) & (numbers["cover"] > 0)
    usable &= (numbers["cover"] <= 1).to_numpy() & (pack_lines(geometry).lengths > 0)
    if not usable.all():
        raise GeotrajError(
            f"Row {usable.idxmin()} of the routes needs a line, a number, a width above 0 and a "
            "cover between 0 and 1; mend or drop it."
        )
    if routes["metric"].nunique(dropna=False) > 1:
        raise GeotrajError("The routes were mined with different metrics; match to each set apart.")
    for metric in routes["metric"].head(1):
        checks.choice("metric", metric, defaults.METRICS)
    loops = (
        routes["loop"].astype(str).str.lower().isin(["true", "1"]) if "loop" in routes else False
    )
    return routes.assign(**numbers, loop=loops)
