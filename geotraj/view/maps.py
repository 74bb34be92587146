"""The pictures that are maps: one with its legend and close-ups, or several side by side."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.transforms import Bbox

from geotraj.view import style
from geotraj.view.canvas import Canvas, dashes, legend, title
from geotraj.view.marks import MOST_LABELS, SMALL
from geotraj.view.model import Layer
from geotraj.view.sheet import SIDE, Sheet, sizes
from geotraj.view.tiles import add_basemap

ACROSS = 705
"""Points for the map and, beside it, its close-ups."""
CLOSE_UP = 160
LETTER, LEGEND_LINE, LEGEND_SPACE = 4.4, 12.5, 7
"""In points of the sheet, which are a little smaller than a figure's."""
GUTTER, CAPTION = 0.04, 0.16
"""Beside and above a panel, in panel widths."""


def draw_map(ax: Axes, basemap: bool | str, layers: list[Layer], heading: str) -> None:
    """The shown layers with their legend, and close-ups of the numbered ways that are small."""
    sheet = Sheet.of([layer for layer in layers if layer.shown])
    canvas = Canvas(ax, sheet)
    if not sheet.layers:
        title(ax, heading)
        ax.set(xticks=[], yticks=[])
        return
    tiles = add_basemap(ax, sheet.plane, basemap) if basemap else ""
    note = " ".join(filter(None, [sheet.note, sheet.credit, tiles]))
    title(ax, heading, textwrap.fill(note, int(sheet.size[0] / 5.3)))
    canvas.draw()
    canvas.coordinates()
    canvas.scale_bar()
    count = int((ACROSS - sheet.size[0]) // CLOSE_UP)
    side = min((ACROSS - sheet.size[0]) / count - 5, 1.3 * CLOSE_UP)
    details = list(islice(_details(sheet, side), count))
    keys = legend(ax, _keys(sheet, max(sheet.size[1], 0.85 * SIDE) - side * bool(details)))
    for number, detail in enumerate(details):
        close_up = Canvas(_beside(canvas, keys, 10 + number * (side + 8), side), detail)
        close_up.ax.set(xticks=[], yticks=[])
        close_up.ax.spines[:].set(color=style.MUTED)
        if basemap:
            add_basemap(close_up.ax, sheet.plane, basemap)
        close_up.draw()
        close_up.scale_bar()
        low, high = detail.on_plane(detail.box)
        ax.add_artist(Rectangle(low, *(high - low), fill=False, ec=style.MUTED, lw=0.8, zorder=4))


def draw_panels(ax: Axes, heading: str, layers: list[Layer], panels: dict[str, Layer]) -> None:
    """A small map for each caption, of some rows of one of the layers, with looks of their own."""
    sheet = Sheet.of(layers)
    sheet = sheet.about(sheet.size / 2, 1.0, np.array([SIDE, sheet.size[1]]))  # Room for captions.
    shape, count = sheet.size[1] / sheet.size[0], len(panels)
    columns = math.ceil(count / (3 if shape < 0.7 and count > 6 else 2))
    rows, across, down = math.ceil(count / columns), 1 + GUTTER, shape + CAPTION + GUTTER
    width, height = columns * across - GUTTER, rows * down
    ax.set(xticks=[], yticks=[], frame_on=False, box_aspect=height / width)
    title(ax, heading, sheet.note)
    for number, (caption, part) in enumerate(panels.items()):
        row, column = divmod(number, columns)
        corner = column * across / width, 1 - (row + 1) * down / height
        panel = ax.inset_axes((*corner, 1 / width, shape / height), xticks=[], yticks=[])
        panel.set_title(caption, loc="left", size=8, color=style.INK, pad=4)
        shapes = next((shapes for layer, shapes in sheet if layer.name == part.name), np.empty(0))
        canvas = Canvas(panel, replace(sheet, layers=[part], shapes=[shapes[part.looks.index]]))
        if len(part.looks):
            canvas.draw()


def _details(sheet: Sheet, side: float) -> Iterator[Sheet]:
    """Close-ups of the numbered ways that are too small to read, the busiest first."""
    for layer, shapes in sheet:
        numbered = shapes[(layer.looks["label"] != "") & (layer.kind == "ways")][:MOST_LABELS]
        small = numbered[sizes(numbered) < (0.8 if len(shapes) <= MOST_LABELS else 0.4) * SMALL]
        while len(small):
            reach = min(SMALL, 4 * sizes(small[0]))
            is_near = np.abs(shapely.bounds(small) - shapely.bounds(small[0])).max(axis=1) <= reach
            low, high = shapely.total_bounds(small[is_near]).reshape(2, 2)
            yield sheet.about((low + high) / 2, (high - low).max() / (side - 50), np.full(2, side))
            small = small[~is_near]


def _beside(canvas: Canvas, keys: Legend, gap: float, side: float) -> Axes:
    """Square axes by the map's lower right corner, or as much lower as the legend needs."""
    ax = canvas.ax

    def locate(_: Any, renderer: Any) -> Bbox:
        point = ax.bbox.width / canvas.sheet.size[0]
        bottom = min(ax.bbox.y0, keys.get_window_extent(renderer).y0 - (side + 4) * point)
        box = Bbox.from_bounds(ax.bbox.x1 + gap * point, bottom, side * point, side * point)
        return box.transformed(ax.figure.transSubfigure.inverted())

    inset = ax.inset_axes((1, 0, 1, 1))
    inset.set_axes_locator(locate)
    return inset


def _keys(sheet: Sheet, room: float) -> list[Any]:
    """Each layer's keys, the ways' first. The longest list is cut to fit in so many points."""
    layers = sorted(sheet.layers, key=lambda layer: layer.kind == "ways")[::-1]
    lists = [
        [
            _key(layer, looks, int((ACROSS - sheet.size[0]) / LETTER))
            for looks in layer.looks.drop_duplicates("key").head(MOST_LABELS).itertuples()
            if looks.key
        ]
        for layer in layers
    ]
    longest = max(lists, key=len)
    total = layers[lists.index(longest)].looks["key"].nunique()

    def height(keys: list[Any]) -> float:
        return sum(LEGEND_SPACE + LEGEND_LINE * len(key.get_label().splitlines()) for key in keys)

    while len(longest) > 5 and sum(map(height, lists)) > room - LEGEND_SPACE - LEGEND_LINE:
        longest.pop()
    if len(longest) >= 5 and total > len(longest):
        longest.append(Line2D([], [], ls="", label=f"and {total - len(longest):,} more"))
    return [key for keys in lists for key in keys]


def _key(layer: Layer, looks: Any, letters: int) -> Any:
    label = textwrap.fill(looks.key, letters, break_on_hyphens=False)
    if layer.kind == "areas":
        return Patch(fc=(looks.colour, looks.alpha), ec=looks.colour, lw=0.7, label=label)
    dot: dict[str, Any] = (
        {"ls": "", "marker": "o", "ms": 4} if layer.kind == "points" else {"ls": dashes(layer)}
    )
    return Line2D([], [], c=looks.colour, lw=max(0.8, looks.width), label=label, **dot)
