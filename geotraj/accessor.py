"""The public functions: as ``geotraj.NAME(frame)``, as ``frame.geotraj.NAME()``, and on Dask."""

import sys
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import MethodType
from typing import Any

HOMES = {
    "LaneResult": "lanes.result",
    "RouteResult": "routes.result",
    "build_tracks": "tracks.build",
    "crossings": "traffic.gates",
    "dbscan": "tracks.points",
    "distance_matrix": "tracks.distances",
    "features": "tracks.features",
    "find_deviations": "traffic.deviations",
    "find_lanes": "lanes.network",
    "find_outliers": "attributes.outliers",
    "find_places": "tracks.build",
    "find_regions": "routes.regions",
    "find_stops": "tracks.build",
    "label_fixes": "tracks.build",
    "match_routes": "routes.matching",
    "mine_routes": "routes.mining",
    "pam": "cluster.pam",
    "plot_profile": "view.charts",
    "plot_traffic": "view.charts",
    "profile": "traffic.profiles",
    "read": "io.reading",
    "simplify": "tracks.simplify",
    "sinuosity": "tracks.features",
    "subclu": "attributes.subspaces",
    "write": "io.writing",
}
"""The module that defines each public name."""
_METHODS = [name for name in HOMES if name.islower() and name not in ("pam", "read")]


class Accessor:
    """Every geotraj function that takes a frame, as a method of that frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __dir__(self) -> list[str]:
        return list(_METHODS)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _METHODS:
            raise AttributeError(f"geotraj has no method {name!r}; it has {', '.join(_METHODS)}")
        return MethodType(public(name), self._frame)


@cache
def public(name: str) -> Any:
    """The function or class of this name. A function hands a Dask frame on to `distributed`."""
    defined = getattr(import_module(f"geotraj.{HOMES[name]}"), name)
    if name not in _METHODS:
        return defined
    first = defined.__code__.co_varnames[0]

    @wraps(defined)
    def either(*args: Any, **options: Any) -> Any:
        if not hasattr(type(args[0] if args else options.get(first)), "__dask_graph__"):
            return defined(*args, **options)
        from geotraj.distributed.dispatch import call

        return call(defined, *args, **options)

    either.__module__ = "geotraj"  # Where pickle finds it.
    return either


def register() -> None:
    """Add the accessor to the frames of pandas, and to Dask's where geotraj[dask] is installed."""
    hosts = ["pandas.api", "dask.dataframe"] if find_spec("dask_geopandas") else ["pandas.api"]
    for extensions in (import_module(f"{host}.extensions") for host in hosts):
        extensions.register_dataframe_accessor("geotraj")(Accessor)
        extensions.register_series_accessor("geotraj")(Accessor)


def is_command() -> bool:
    """Whether this process is geotraj's own, where ``--help`` should not wait for pandas."""
    script_or_module = sys.orig_argv[-len(sys.argv) :][:1]
    return any(Path(name).name.partition(".")[0] == "geotraj" for name in script_or_module)
