"""The pictures of a result, on given axes, in a pyplot figure or in a file."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.view import charts, curves
from geotraj.view.canvas import MAP, axes, layout
from geotraj.view.model import Presentation


def plot(shown: Presentation, kind: str | None, ax: Axes | None, basemap: bool | str) -> Axes:
    """Draw one of a result's pictures, by default its first."""
    pictures = shown.pictures()
    kind = next(iter(pictures)) if kind is None else kind
    checks.choice("kind", kind, [*pictures, "traffic"])
    if kind == "traffic":
        if (table := curves.own_traffic(shown)) is None:
            raise GeotrajError("A chart of traffic needs tracks with times, t_start and t_end.")
        return charts.plot_traffic(table, ax=ax)
    ax = axes(ax, MAP)
    pictures[kind](ax, basemap)
    return ax


def offscreen(size: tuple[float, float] = MAP) -> Axes:
    """Axes for a picture that is only to be saved: they need no backend and open no window."""
    return Figure(**layout(size)).add_subplot()
