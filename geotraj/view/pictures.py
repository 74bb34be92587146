"""The pictures of a result, on given axes, in a pyplot figure or in a file."""

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.view import charts, maps

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

_KINDS = {
    "routes": maps.routes,
    "steps": charts.steps,
    "silhouette": charts.silhouette,
    "flows": maps.flows,
}


def plot(found: "RouteResult", kind: str, ax: Axes | None) -> Axes:
    """Draw a picture on the axes, or in a new pyplot figure."""
    checks.choice("kind", kind, list(_KINDS))
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(**_layout()).add_subplot()
    elif not isinstance(ax, Axes):
        raise GeotrajError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    _KINDS[kind](found, ax)
    return ax


def offscreen() -> Axes:
    """Axes for a picture that is only to be saved: they need no backend and open no window."""
    return Figure(**_layout()).add_subplot()


def _layout() -> dict[str, Any]:
    engine = ConstrainedLayoutEngine(compress=True, w_pad=0.2, h_pad=0.1)
    return {"figsize": (10.8, 7.1), "layout": engine}
