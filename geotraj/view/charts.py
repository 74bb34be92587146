"""The pictures that show how the routes came about: the steps, and the silhouettes."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from geotraj.core.kernels import Array
from geotraj.core.wording import counted
from geotraj.routes import summary
from geotraj.routes.filters import SILHOUETTE
from geotraj.view import style
from geotraj.view.canvas import Canvas, ticks, title
from geotraj.view.sheet import SIDE, Sheet

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

KEPT, REMOVED = "#35597a", "#e8590c"
GUTTER, CAPTION = 0.04, 0.16
"""Beside and above a panel, in panel widths."""
MOST_BARS = 300


def steps(found: "RouteResult", ax: Axes) -> None:
    """A small map for each step, of the tracks that it kept and removed, and one of the routes."""
    sheet, table = Sheet.of(found), summary.steps_table(found).to_numpy().tolist()
    sheet = sheet.about(sheet.size / 2, 1.0, np.array([SIDE, sheet.size[1]]))  # Room for captions.
    *panels, last = _panels(ax, sheet, len(table) + 1)
    title(ax, "The tracks that each step kept, in blue, and removed, in orange.", sheet.note)
    there = found.steps.to_numpy()[sheet.rows].T
    for number, (panel, (step, kept, removed)) in enumerate(zip(panels, table, strict=True)):
        before, after = there[number : number + 2]
        groups = [(before & ~after, REMOVED), (after, KEPT)]
        for chosen, colour in groups if removed > kept / 4 else groups[::-1]:
            lines = sheet.tracks[chosen]
            panel.lines(lines, colour, style.opacity(-1, 2 * len(lines)), 0.4)
        _caption(panel, f"{number + 1}. Tracks that {step}\n{kept:,} kept, {removed:,} removed")
    on = int(found.routes["n_tracks"].sum())
    last.regions()
    widths = style.widths(found.routes["n_tracks"].to_numpy()) / 2
    last.routes(widths, widths / 2)
    _caption(last, f"{counted(len(found.routes), 'route')}\nwith {on:,} tracks")


def silhouette(found: "RouteResult", ax: Axes) -> None:
    """The silhouette of each route's tracks, clearest first, as one band for each route."""
    scored = found.tracks[["route", "fate", "silhouette"]].dropna(subset="silhouette")
    on = scored[scored["route"] >= 0]
    bands = dict(iter(on.groupby("route")["silhouette"]))
    if (is_removed := scored["fate"] == "silhouette").any():
        bands[-1] = scored["silhouette"][is_removed]
    ticks(ax)
    if not len(on):
        why = (
            "there is no other route to compare with" if len(found.routes) else "there is no route"
        )
        title(ax, f"No silhouettes, because {why}.")
        ax.set(xticks=[], yticks=[])
        return

    total = sum(map(len, bands.values()))
    gap, top = total * min(0.015, 0.15 / len(bands)), 0.0
    labels: dict[float, str] = {}
    for route, values in bands.items():
        _band(ax, values.to_numpy(), top, style.colour(route))
        middle = top + len(values) / 2
        if middle - max(labels, default=-total) > total / 40:
            labels[middle] = f"{'removed' if route < 0 else f'route {route}'} ({len(values):,})"
        top += len(values) + gap
    least = min(values.min() for values in bands.values())
    ax.set(xlim=(least - 0.02 if least < 0 else 0, 1), ylim=(top, -gap))
    ax.set_yticks(list(labels), list(labels.values()), size=8.5, color=style.INK)
    ax.axvline(SILHOUETTE, color=style.INK, linewidth=0.9, linestyle="--")
    title(
        ax,
        f"The mean silhouette of the tracks on routes is {on['silhouette'].mean():.2f}.",
        "At 1 a track is far nearer to its own route than to the next; at 0 it is as near to both. "
        f"A route's core needs {SILHOUETTE}.",
    )


def _band(ax: Axes, values: Array, top: float, colour: str) -> None:
    edges = np.linspace(0, len(values), min(len(values), MOST_BARS) + 1).astype(int)
    falling = np.sort(values)[::-1][edges[1:] - 1]
    ax.stairs(falling, top + edges, orientation="horizontal", fill=True, color=colour, alpha=0.75)


def _panels(ax: Axes, sheet: Sheet, count: int) -> list[Canvas]:
    """Maps in rows that fill the axes, whose own edges are hidden."""
    shape = sheet.size[1] / sheet.size[0]
    columns = math.ceil(count / (3 if shape < 0.7 and count > 6 else 2))
    rows, across, down = math.ceil(count / columns), 1 + GUTTER, shape + CAPTION + GUTTER
    width, height = columns * across - GUTTER, rows * down
    ax.set(xticks=[], yticks=[], frame_on=False, box_aspect=height / width)
    panels = []
    for row, column in (divmod(number, columns) for number in range(count)):
        corner = column * across / width, 1 - (row + 1) * down / height
        panels.append(Canvas(ax.inset_axes((*corner, 1 / width, shape / height)), sheet))
        panels[-1].no_ticks()
    return panels


def _caption(panel: Canvas, text: str) -> None:
    panel.ax.set_title(text, loc="left", size=8, color=style.INK, pad=4)
