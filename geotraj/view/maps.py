"""The pictures that are one map: the routes, and the flows."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from geotraj.core.kernels import Array
from geotraj.core.wording import counted
from geotraj.routes import summary
from geotraj.view import style
from geotraj.view.canvas import LITERAL, Canvas, title
from geotraj.view.marks import MOST_LABELS, SMALL, along, mark, right
from geotraj.view.sheet import Sheet, sizes

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

ACROSS = 705
"""Points for the map and, beside it, its close-ups."""
CLOSE_UP = 160
KEY_LETTERS = 32
LEGEND_LINE, LEGEND_SPACE = 10, 5


def routes(found: "RouteResult", ax: Axes) -> None:
    """The routes over their tracks, the clutter and the regions, with a close-up of small ones."""
    sheet, names = Sheet.of(found), style.regions_to_label(found)
    widths = style.widths(found.routes["n_tracks"].to_numpy())
    canvas = Canvas(ax, sheet)
    _frame(found, canvas, summary.headline(found))
    _draw(canvas, widths, names)
    count = int((ACROSS - sheet.size[0]) // CLOSE_UP)
    side = min((ACROSS - sheet.size[0]) / count - 5, 1.3 * CLOSE_UP)
    details = list(islice(_details(sheet, side), count))
    room = max(sheet.size[1] - side * bool(details), 1.5 * CLOSE_UP)
    legend = _legend(found, ax, widths, names, room)
    for number, detail in enumerate(details):
        close_up = Canvas(_beside(canvas, legend, 10 + number * (side + 8), side), detail)
        close_up.no_ticks()
        close_up.ax.spines[:].set(color=style.MUTED)
        close_up.scale_bar(*detail.scale_bar(found))
        _draw(close_up, widths, names)
        box = shapely.box(*sheet.from_plane(detail.on_plane(detail.box)).flat)
        canvas.lines(np.array([box.exterior]), style.MUTED, 1.0, 0.8)


def flows(found: "RouteResult", ax: Axes) -> None:
    """An arrow from region to region for each flow, with its number of tracks."""
    drawn, names = found.flows.head(style.MOST_FLOWS), style.regions_to_label(found)
    counts, is_round = drawn["n_tracks"].to_numpy(), (drawn["origin"] == drawn["dest"]).to_numpy()
    sheet = Sheet.of(found, routes=drawn.geometry)
    arcs = [_loop(x) if loop else _arc(x) for x, loop in zip(sheet.routes, is_round, strict=True)]
    sheet, widths = replace(sheet, routes=np.array(arcs, object)), style.widths(counts)
    canvas = Canvas(ax, sheet, lambda n: style.colour(0) if n < len(style.PALETTE) else style.MINOR)
    _frame(found, canvas, _flows_headline(found))
    canvas.lines(sheet.tracks, style.CLUTTER, style.opacity(-1, len(sheet.tracks)) / 2)
    canvas.regions()
    marks = mark(sheet, widths, names)
    canvas.routes(widths, marks.asides)
    canvas.arrows(marks.arrows)
    canvas.labels(marks.labels, names)
    plate = {"boxstyle": "round,pad=0.2,rounding_size=0.5", "fc": "white", "ec": style.colour(0)}
    for badge in marks.badges:
        canvas.text(badge, f"{counts[badge.number]:,}", color=style.INK, size=7, bbox=plate)


def _flows_headline(found: "RouteResult") -> str:
    n_flows, n_tracks = len(found.flows), int(found.flows["n_tracks"].sum())
    if not n_flows:
        return "No flows, because no track both starts and ends in a region."
    words = f"{counted(n_tracks, 'track')} in {counted(n_flows, 'flow')} between regions."
    if n_flows > style.MOST_FLOWS:
        return f"{words} The {style.MOST_FLOWS} busiest are drawn."
    return f"{words} The busiest show their count." if n_flows > MOST_LABELS else words


def _arc(line: shapely.LineString) -> shapely.LineString:
    """The line bowed to its right, clear of the flow that comes back."""
    fractions = np.linspace(0, 1, 33)
    places, headings = along(line, fractions)
    bow = min(0.15 * line.length, 20) * 4 * fractions * (1 - fractions)
    return shapely.LineString(places + right(headings) * bow[:, None])


def _loop(outline: shapely.LineString) -> shapely.LineString:
    """A small circle that leaves the middle of a region and comes back."""
    angles, middle = np.linspace(0, 2 * np.pi, 33), shapely.get_coordinates(outline.centroid)
    return shapely.LineString(middle + 11 * np.column_stack([np.sin(angles), 1 - np.cos(angles)]))


def _frame(found: "RouteResult", canvas: Canvas, heading: str) -> None:
    """The title, with coordinates and a scale if there is anything on the map."""
    title(canvas.ax, heading, canvas.sheet.note)
    if canvas.sheet.is_blank:
        canvas.no_ticks()
    else:
        canvas.coordinates()
        canvas.scale_bar(*canvas.sheet.scale_bar(found))


def _draw(canvas: Canvas, widths: Array, names: dict[int, str]) -> None:
    canvas.tracks()
    canvas.regions()
    marks = mark(canvas.sheet, widths, names)
    canvas.routes(widths, marks.asides)
    canvas.arrows(marks.arrows)
    canvas.badges(marks.badges)
    canvas.labels(marks.labels, names)


def _details(sheet: Sheet, side: float) -> Iterator[Sheet]:
    """Close-ups of the routes that are too small to read, the busiest first."""
    listed = sheet.routes[: len(style.PALETTE)]
    small = listed[sizes(listed) < 0.8 * SMALL]
    while len(small):
        reach = min(SMALL, 4 * sizes(small[0]))
        is_near = np.abs(shapely.bounds(small) - shapely.bounds(small[0])).max(axis=1) <= reach
        low, high = shapely.total_bounds(small[is_near]).reshape(2, 2)
        yield sheet.about((low + high) / 2, (high - low).max() / (side - 50), np.full(2, side))
        small = small[~is_near]


def _beside(canvas: Canvas, legend: Legend, gap: float, side: float) -> Axes:
    """Square axes by the map's lower right corner, or as much lower as the legend needs."""
    ax = canvas.ax

    def locate(_: Any, renderer: Any) -> Bbox:
        point = ax.bbox.width / canvas.sheet.size[0]
        bottom = min(ax.bbox.y0, legend.get_window_extent(renderer).y0 - (side + 4) * point)
        box = Bbox.from_bounds(ax.bbox.x1 + gap * point, bottom, side * point, side * point)
        return box.transformed(ax.figure.transSubfigure.inverted())

    inset = ax.inset_axes((1, 0, 1, 1))
    inset.set_axes_locator(locate)
    return inset


def _legend(
    found: "RouteResult", ax: Axes, widths: Array, names: dict[int, str], room: float
) -> Legend:
    """As many of the busiest routes as fit in so many points, the clutter and the regions."""
    keys, room = [], room - 3 * (LEGEND_SPACE + LEGEND_LINE)
    for number, route in enumerate(found.routes.head(len(style.PALETTE)).to_dict("records")):
        label = _key(route, names, "by" in found.parameters)
        if (room := room - LEGEND_SPACE - LEGEND_LINE * len(label.splitlines())) >= 0:
            keys.append(Line2D([], [], c=style.colour(number), lw=widths[number], label=label))
    if more := len(found.routes) - len(keys):
        dashes = "-" if len(found.routes) - len(style.PALETTE) > more / 2 else ""
        keys.append(Line2D([], [], c=style.MINOR, lw=1, ls=dashes, label=f"and {more:,} more"))
    if off := np.count_nonzero(found.tracks["route"].to_numpy() < 0):
        keys.append(Line2D([], [], c=style.CLUTTER, lw=0.8, label=f"{off:,} on no route"))
    if len(found.regions):
        looks: dict[str, Any] = {"ms": 8, "mfc": "#f5f6f6", "mec": style.MUTED, "mew": 0.7}
        keys.append(Line2D([], [], ls="", marker="o", label="region", **looks))
    legend = ax.legend(
        handles=keys,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        borderaxespad=0,
        frameon=False,
        fontsize=8.5,
        labelcolor=style.INK,
        labelspacing=0.7,
    )
    for text in legend.get_texts():
        text.set(**LITERAL)
    return legend


def _key(route: dict, names: dict[int, str], has_value: bool) -> str:
    """What the legend says of a route, in short lines."""
    words = [f"{route['route']}:  {counted(route['n_tracks'], 'track')}"]
    if has_value:
        words.append(style.short(route["by_value"]) or "no value")
    ends = " → ".join(names.get(route[end], "…") for end in ("origin", "dest"))
    if max(route["origin"], route["dest"]) < 0:
        return ", ".join(words)
    if len(text := ", ".join([*words, ends])) <= KEY_LETTERS:
        return text
    return "\n".join([", ".join(words), *textwrap.wrap(ends, KEY_LETTERS)])
