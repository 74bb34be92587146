"""The public functions, for a Dask frame. Each takes the arguments of its namesake."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from geotraj.distributed.building import SpreadFixes
from geotraj.distributed.mining import DaskRouteResult, mine_spread
from geotraj.distributed.saving import written
from geotraj.distributed.source import SpreadLayer, box_of
from geotraj.distributed.survey import Named, Piece, Survey, flat
from geotraj.distributed.tasks import as_frame, gather, task
from geotraj.errors import GeotrajError
from geotraj.ground.packed import Layer, geometry_of, pack_lines
from geotraj.ground.space import Ground
from geotraj.io import formats
from geotraj.io.fixes import Fixes, with_index_times
from geotraj.io.placing import place
from geotraj.io.reading import check_reading
from geotraj.io.source import Source
from geotraj.progress import reporting
from geotraj.results import attach
from geotraj.routes import matching
from geotraj.routes.options import Options
from geotraj.routes.result import RouteResult
from geotraj.tracks.features import features_of, sinuosity_of
from geotraj.tracks.simplify import simplified

_PLACING = ("x", "y", "crs")


def call(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call the namesake of a public function, with that function's defaults."""
    name = function.__name__
    placing = {key: options.pop(key) for key in _PLACING if key in options and name in _ON_FIXES}
    bound = inspect.signature(function).bind(*args, **options)
    bound.apply_defaults()
    frame, options = bound.args[0], dict(list(bound.arguments.items())[1:])
    if name not in _NAMESAKES or not isinstance(frame, dd.DataFrame | dd.Series):
        raise GeotrajError(
            f"{name} does not run on a Dask {type(frame).__name__}; call compute() on it, or on a "
            "sample of it, first."
        )
    with reporting(options.pop("progress", None)):
        if name in _ON_FIXES:
            return _NAMESAKES[name](frame, _fixes(frame, **placing), **options)
        return _NAMESAKES[name](frame, **options)


def build_tracks(points: Any, fixes: SpreadFixes, **options: Any) -> Any:
    return fixes.tracks(**options).to_frame()


def find_stops(points: Any, fixes: SpreadFixes, **options: Any) -> Any:
    return fixes.stops(**options).to_frame()


def label_fixes(points: Any, fixes: SpreadFixes, **options: Any) -> Any:
    partitions, no_labels = fixes.labelled(**options)
    meta = points._meta.to_frame("geometry") if points.ndim == 1 else points._meta
    divisions = points.divisions if len(points.divisions) == len(partitions) + 1 else None
    return as_frame(partitions, attach(meta, no_labels), divisions)


def simplify(tracks: Any, **options: Any) -> Any:
    return _by_row(tracks, partial(simplified, ground=_ground(tracks), **options))


def sinuosity(tracks: Any) -> Any:
    return _by_row(tracks, partial(_sinuosity, ground=_ground(tracks)))


def features(tracks: Any) -> Any:
    ground, like = _ground(tracks), tracks._meta_nonempty
    columns = features_of(like, pack_lines(GeoSeries([None] * len(like)))).columns
    return _by_row(tracks, partial(_features, ground=ground, columns=columns))


def match_routes(tracks: Any, routes: GeoDataFrame | RouteResult) -> Any:
    routes = routes.routes if isinstance(routes, RouteResult) else routes
    return _by_row(tracks, partial(matching.match_routes, routes=routes))


def mine_routes(tracks: Any, **options: Any) -> DaskRouteResult:
    checked = Options(**options)
    geometry_of(tracks._meta)
    return mine_spread(SpreadLayer.of(tracks.to_delayed()), checked)


def write(frame: Any, path: formats.PathLike, layer: str | None) -> None:
    if formats.suffix(path := formats.as_path(path)) not in formats.PARQUET:
        raise GeotrajError(
            "A Dask frame is written as a folder of Parquet; give a name that ends in .parquet, "
            "or call compute() on it first."
        )
    with written(frame.to_delayed(), path):
        pass


_ON_FIXES = {"build_tracks", "find_stops", "label_fixes"}
_NAMESAKES: dict[str, Any] = {
    function.__name__: function
    for function in (
        *(build_tracks, find_stops, label_fixes, simplify, sinuosity, features),
        *(match_routes, mine_routes, write),
    )
}


def _fixes(frame: Any, x: Any = None, y: Any = None, crs: Any = None) -> SpreadFixes:
    check_reading(x, y, None)
    read = partial(_placed, x=x, y=y, crs=crs)
    survey = Survey.of([Piece(read, (partition,)) for partition in frame.to_delayed()])
    table, xy, system = flat(survey.sample)
    if xy.ndim == 1:
        raise GeotrajError("This needs points, but the frame holds other shapes; give fixes.")
    return SpreadFixes(survey, survey.mould(), Fixes(table.reset_index(drop=True), xy, system))


def _placed(frame: Any, x: Any, y: Any, crs: Any) -> tuple[Named, str]:
    """A partition's positions, from its geometry or else as `read` finds them in a table."""
    if isinstance(frame, GeoDataFrame | GeoSeries):
        fixes = Fixes.of(frame)
        source = Source(fixes.table, fixes.xy, fixes.crs)
        if x is None and crs is None:
            return [(Path("a partition"), source)], "geometry"
    else:
        source = Source(with_index_times(pd.DataFrame(frame)))
    source, origin = place(source, x, y, crs)
    return [(Path("a partition"), source)], origin


def _ground(tracks: Any) -> Ground:
    """One ground for all partitions. Only in a projection does it depend on where the lines are."""
    crs, corners = geometry_of(tracks._meta).crs, [np.empty((0, 2))]
    if crs is not None and crs.is_projected:
        corners = gather([task(box_of, part) for part in tracks.geometry.to_delayed()], "Reading")
    return Ground.of(crs, np.concatenate(corners))


def _by_row(tracks: Any, work: Callable[[Layer], Any]) -> Any:
    """The lazy result of work on each partition. The first call, on no rows, checks the options."""
    return tracks.map_partitions(work, meta=work(tracks._meta), enforce_metadata=False)


def _sinuosity(tracks: Layer, ground: Ground) -> pd.Series:
    return pd.Series(sinuosity_of(pack_lines(tracks, ground)), tracks.index, name="sinuosity")


def _features(tracks: Layer, ground: Ground, columns: pd.Index) -> pd.DataFrame:
    return features_of(tracks, pack_lines(tracks, ground)).reindex(columns=columns)
