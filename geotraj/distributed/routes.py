"""The public functions of `geotraj.routes`, for a Dask frame."""

from functools import partial
from typing import Any

from dask.dataframe.utils import make_meta
from geopandas import GeoDataFrame

from geotraj.distributed.frames import by_row
from geotraj.distributed.mining import DaskRouteResult, mine_spread
from geotraj.distributed.spread import SpreadLayer
from geotraj.ground.packed import geometry_of
from geotraj.routes import matching
from geotraj.routes.options import Options
from geotraj.routes.result import RouteResult


def match_routes(tracks: Any, routes: GeoDataFrame | RouteResult) -> Any:
    routes = routes.routes if isinstance(routes, RouteResult) else routes
    return by_row(tracks, partial(matching.match_routes, routes=routes))


def mine_routes(tracks: Any, **options: Any) -> DaskRouteResult:
    checked = Options(**options)
    geometry_of(make_meta(tracks))
    return mine_spread(SpreadLayer.of(tracks.to_delayed()), checked)
