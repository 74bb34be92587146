"""The pictures of a result, on given axes, in a pyplot figure or in a file."""

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geotraj import checks
from geotraj.errors import GeotrajError
from geotraj.view import charts, maps

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

_KINDS = {
    "routes": maps.routes,
    "steps": charts.steps,
    "silhouette": charts.silhouette,
    "flows": maps.flows,
}
_FIGURE: dict[str, Any] = {"figsize": (10.4, 7), "layout": "compressed"}


def plot(found: "RouteResult", kind: str, ax: Axes | None) -> Axes:
    """Draw a picture on the axes, or in a new pyplot figure."""
    checks.choice("kind", kind, list(_KINDS))
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(**_FIGURE).add_subplot()
    elif not isinstance(ax, Axes):
        raise GeotrajError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    _KINDS[kind](found, ax)
    return ax


def offscreen() -> Axes:
    """Axes for a picture that is only to be saved: they need no backend and open no window."""
    return Figure(**_FIGURE).add_subplot()
