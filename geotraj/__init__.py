"""Find the predominant routes in ship, flight, vehicle and animal tracks.

Each name is imported on first use, so that ``geotraj --help`` loads none of the numeric stack.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geotraj import accessor
from geotraj.errors import GeotrajError as GeotrajError

if TYPE_CHECKING:
    from geotraj import datasets as datasets
    from geotraj.attributes.outliers import find_outliers as find_outliers
    from geotraj.attributes.subspaces import subclu as subclu
    from geotraj.cluster.pam import pam as pam
    from geotraj.io.reading import read as read
    from geotraj.io.writing import write as write
    from geotraj.points import dbscan as dbscan
    from geotraj.routes.matching import match_routes as match_routes
    from geotraj.routes.mining import mine_routes as mine_routes
    from geotraj.routes.regions import find_regions as find_regions
    from geotraj.routes.result import RouteResult as RouteResult
    from geotraj.tracks.build import build_tracks as build_tracks
    from geotraj.tracks.build import find_stops as find_stops
    from geotraj.tracks.build import label_fixes as label_fixes
    from geotraj.tracks.distances import distance_matrix as distance_matrix
    from geotraj.tracks.features import features as features
    from geotraj.tracks.features import sinuosity as sinuosity
    from geotraj.tracks.simplify import simplify as simplify

__version__ = "0.1.0"

_HOMES = {
    "RouteResult": "routes.result",
    "build_tracks": "tracks.build",
    "dbscan": "points",
    "distance_matrix": "tracks.distances",
    "features": "tracks.features",
    "find_outliers": "attributes.outliers",
    "find_regions": "routes.regions",
    "find_stops": "tracks.build",
    "label_fixes": "tracks.build",
    "match_routes": "routes.matching",
    "mine_routes": "routes.mining",
    "pam": "cluster.pam",
    "read": "io.reading",
    "simplify": "tracks.simplify",
    "sinuosity": "tracks.features",
    "subclu": "attributes.subspaces",
    "write": "io.writing",
}
__all__ = ["GeotrajError", "datasets"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("geotraj.datasets")
    if name in _HOMES:
        return getattr(import_module(f"geotraj.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'geotraj' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])


accessor.register()
