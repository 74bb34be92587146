"""`mine_routes`: the steps of each method in their order, and the result."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from geotraj.cluster.rows import runs
from geotraj.core import defaults
from geotraj.core.kernels import Array
from geotraj.core.progress import Progress, reporting
from geotraj.core.result_columns import attach
from geotraj.ground.packed import Layer, geometry_of
from geotraj.io.fixes import unwrap
from geotraj.routes import adaptive, classic, endpoints, layers
from geotraj.routes.ledger import Ledger
from geotraj.routes.options import Options
from geotraj.routes.regions import Regions
from geotraj.routes.result import RouteResult
from geotraj.routes.source import LocalSource, Source


def mine_routes(
    tracks: Layer,
    *,
    method: str = defaults.MINING_METHODS[0],
    tolerance: float | None = None,
    eps: float | None = None,
    min_samples: int | None = None,
    k: int | None = None,
    min_tracks: int = defaults.MIN_TRACKS,
    metric: str = defaults.METRICS[0],
    resample: int | str = "auto",
    regions: GeoDataFrame | GeoSeries | None = None,
    by: Hashable | None = None,
    filter_columns: str | Sequence[str] | None = None,
    filter_method: str = defaults.FILTER_METHODS[0],
    progress: Progress | None = None,
) -> RouteResult:
    """The predominant routes of some tracks, the places that they join, and each track's fate.

    Whatever is left out is chosen from the data, and the result's `parameters` holds the choice.

    Parameters
    ----------
    tracks
        A GeoDataFrame or GeoSeries of lines, in any CRS, or a Dask frame of them.
    method
        "adaptive", or "classic" for the published recipe, step for step.
    tolerance, eps, min_samples
        How regions are found, as in `find_regions`. If none is given, the adaptive method draws
        a region tight about each end of each route.
    k
        The number of routes; with `by`, for each value.
    min_tracks
        The fewest tracks that make a route.
    metric, resample
        "dtw" or "frechet", and the number of points along each track that it compares.
    regions
        Your own polygons, such as ports or colonies. Their names go into the routes and flows.
    by
        A column whose values are mined apart. Missing values are mined as one more value.
    filter_columns, filter_method
        Remove tracks that are odd in these columns, by "iqr", "pam" or "subclu" as in
        `find_outliers`. The adaptive method judges each track among those of its own route.
    progress
        Called with the fraction done and the step; it may raise to cancel.

    Examples
    --------
    >>> from geotraj.datasets import three_routes
    >>> len(mine_routes(three_routes()).routes)
    3
    """
    options = Options(
        method, tolerance, eps, min_samples, k, min_tracks, metric, resample, regions, by,
        filter_columns, filter_method,
    )  # fmt: skip
    with reporting(progress):
        tracks = unwrap(tracks, lines=True)
        geometry = geometry_of(tracks)
        frame = tracks if isinstance(tracks, GeoDataFrame) else GeoDataFrame(geometry=geometry)
        options.check_columns(frame)
        return mine(LocalSource(geometry, options.count), frame, options)


def mine(source: Source, table: pd.DataFrame, options: Options) -> RouteResult:
    """Mine the source's tracks. `table` has a row for each, and becomes the result's tracks."""
    options.check_crs(source.ground.crs)
    ledger = Ledger(source, len(table))
    ledger.parameters = {
        "method": options.method,
        "tolerance": options.tolerance,
        "eps": options.eps,
        "min_samples": options.min_samples,
        "k": options.k,
        "min_tracks": options.min_tracks,
        "metric": options.metric,
        "resample": options.count,
    }
    subsets = _subsets(ledger.order, table, options.by)
    if options.method == "classic":
        regions = _regions(ledger, source, subsets, options)
        classic.find_routes(ledger, source, subsets, table, options)
        _number_routes(ledger)
    else:
        for rows in filter(len, subsets):
            adaptive.find_routes(ledger, source, rows, table, options)
        _number_routes(ledger)
        regions = _regions(ledger, source, subsets, options)
        adaptive.find_cores(ledger)
    ledger.parameters["k"] = options.k or len(ledger.routes)
    if options.by is not None:
        ledger.parameters["by"] = options.by
    if options.filtered:
        ledger.parameters |= {
            "filter_columns": options.filtered,
            "filter_method": options.filter_method,
        }

    if options.regions is None:
        names = layers.found_names(regions, source.ground)
    else:
        names = layers.region_names(options.regions)
    return RouteResult(
        routes=layers.routes_layer(ledger, source, table, options, names),
        tracks=attach(table, layers.track_columns(ledger)),
        regions=layers.regions_layer(ledger, regions, source.ground, options, names),
        flows=layers.flows_layer(ledger, regions, source.ground, names),
        parameters=ledger.parameters,
        steps=pd.DataFrame(ledger.steps, index=table.index),
        share=float(ledger.length[ledger.route >= 0].sum() / (ledger.length.sum() or 1)),
        own_regions=options.regions is not None,
    )


def _subsets(rows: Array, table: pd.DataFrame, by: Hashable | None) -> list[Array]:
    if by is None or not len(rows):
        return [rows]
    values = pd.factorize(table[by].iloc[rows], use_na_sentinel=False)[0]
    return [rows[positions] for positions in runs(values)]


def _regions(ledger: Ledger, source: Source, subsets: list[Array], options: Options) -> Regions:
    if options.regions is not None:
        return endpoints.given(ledger, source.ground, options.regions)
    given = options.tolerance, options.eps, options.min_samples
    if options.method == "classic" or given != (None, None, None):
        return endpoints.pooled(ledger, source, subsets, options)
    return endpoints.by_route(ledger, source.ground)


def _number_routes(ledger: Ledger) -> None:
    """Make route 0 the busiest, ties by the medoid's coordinates; drop any with no tracks."""
    counts = np.bincount(ledger.route + 1, minlength=len(ledger.routes) + 1)[1:]
    ends = ledger.ends[np.array([route.line for route in ledger.routes], np.int64)]
    ties = ends.reshape(-1, 2 * ends.shape[2]).T[::-1]
    order = np.lexsort((*ties, -counts))[: np.count_nonzero(counts)]
    numbers = np.full(len(counts) + 1, -1)
    numbers[order] = np.arange(len(order))
    ledger.route, ledger.routes = numbers[ledger.route], [ledger.routes[route] for route in order]
