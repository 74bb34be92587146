"""The pictures that are maps: the routes, the steps and the flows."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from geotraj.routes import account
from geotraj.runtime import Array
from geotraj.view import style
from geotraj.view.canvas import LITERAL, Canvas
from geotraj.view.marks import mark
from geotraj.view.sheet import Sheet

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult


def routes(found: "RouteResult", ax: Axes) -> None:
    """The routes over their tracks, the clutter and the regions."""
    sheet, names = Sheet.of(found), style.regions_to_label(found)
    widths = style.widths(found.routes["n_tracks"].to_numpy())
    canvas = _base(found, ax, sheet, account.headline(found))
    canvas.tracks()
    canvas.regions()
    canvas.routes(widths)
    marks = mark(sheet.box, sheet.routes, widths, sheet.regions, names)
    canvas.arrows(marks.arrows)
    canvas.badges(marks.badges)
    canvas.labels(marks.labels, names)
    _legend(found, ax, widths, names)


def title(ax: Axes, text: str, note: str = "") -> None:
    """A title above the axes, and a note below them."""
    ax.set_title(textwrap.fill(text, 85), loc="left", size=10.5, color=style.INK, **LITERAL)
    ax.set_xlabel(note, loc="left", size=8, color=style.MUTED)


def _base(found: "RouteResult", ax: Axes, sheet: Sheet, heading: str) -> Canvas:
    """A map with its title, and with coordinates and a scale if there is anything on it."""
    canvas = Canvas(ax, sheet)
    title(ax, heading, sheet.note)
    if len(sheet.routes) or len(sheet.tracks):
        canvas.coordinates()
        canvas.scale_bar(*sheet.scale_bar(found))
    else:
        canvas.no_ticks()
    return canvas


def _legend(found: "RouteResult", ax: Axes, widths: Array, names: dict[int, str]) -> None:
    """The busiest routes, each in a colour of its own, the clutter and the regions."""
    keys, listed = [], found.routes.head(len(style.PALETTE))
    for number, route in enumerate(listed.to_dict("records")):
        words = [f"{number}:  {route['n_tracks']:,} tracks"]
        if max(route["origin"], route["dest"]) >= 0:
            words.append(f"{names.get(route['origin'], '…')} → {names.get(route['dest'], '…')}")
        if "by" in found.parameters:
            words.append(style.short(route["by_value"]) or "no value")
        keys.append(
            Line2D([], [], c=style.colour(number), lw=widths[number], label=", ".join(words))
        )
    if more := len(found.routes) - len(listed):
        keys.append(Line2D([], [], ls="", label=f"and {more:,} more"))
    if off := np.count_nonzero(found.tracks["route"].to_numpy() < 0):
        keys.append(Line2D([], [], c=style.CLUTTER, lw=0.8, label=f"{off:,} on no route"))
    if len(found.regions):
        looks = {"ls": "", "marker": "o", "ms": 8, "mfc": "#f0f1f1", "mec": style.INK, "mew": 0.7}
        keys.append(Line2D([], [], label="region", **looks))
    if keys:
        legend = ax.legend(
            handles=keys,
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            borderaxespad=0,
            frameon=False,
            fontsize=8.5,
            labelcolor=style.INK,
            labelspacing=0.75,
        )
        for text in legend.get_texts():
            text.set(**LITERAL)
