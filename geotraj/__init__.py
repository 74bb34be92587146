"""Find the predominant routes in ship, flight, vehicle and animal tracks.

Each name is imported on first use, so that ``geotraj --help`` loads none of the numeric stack.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geotraj import accessor
from geotraj.core.errors import GeotrajError as GeotrajError
from geotraj.core.version import __version__ as __version__

if TYPE_CHECKING:
    from geotraj import datasets as datasets
    from geotraj.attributes.outliers import find_outliers as find_outliers
    from geotraj.attributes.subspaces import subclu as subclu
    from geotraj.cluster.pam import pam as pam
    from geotraj.io.reading import read as read
    from geotraj.io.writing import write as write
    from geotraj.lanes.network import find_lanes as find_lanes
    from geotraj.lanes.result import LaneResult as LaneResult
    from geotraj.routes.matching import match_routes as match_routes
    from geotraj.routes.mining import mine_routes as mine_routes
    from geotraj.routes.regions import find_regions as find_regions
    from geotraj.routes.result import RouteResult as RouteResult
    from geotraj.tracks.build import build_tracks as build_tracks
    from geotraj.tracks.build import find_places as find_places
    from geotraj.tracks.build import find_stops as find_stops
    from geotraj.tracks.build import label_fixes as label_fixes
    from geotraj.tracks.distances import distance_matrix as distance_matrix
    from geotraj.tracks.features import features as features
    from geotraj.tracks.features import sinuosity as sinuosity
    from geotraj.tracks.points import dbscan as dbscan
    from geotraj.tracks.simplify import simplify as simplify
    from geotraj.traffic.deviations import find_deviations as find_deviations
    from geotraj.traffic.gates import crossings as crossings
    from geotraj.traffic.profiles import profile as profile
    from geotraj.view.charts import plot_profile as plot_profile
    from geotraj.view.charts import plot_traffic as plot_traffic


__all__ = ["GeotrajError", "datasets"]
__all__ += list(accessor.HOMES)


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("geotraj.datasets")
    if name in accessor.HOMES:
        return accessor.public(name)
    raise AttributeError(f"module 'geotraj' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])


if not accessor.is_command():
    accessor.register()
