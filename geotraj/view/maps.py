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
from pyproj import CRS

from geotraj.core.errors import GeotrajError
from geotraj.view import style
from geotraj.view.canvas import Canvas, legend, title
from geotraj.view.marks import MOST_LABELS, SMALL
from geotraj.view.model import Layer
from geotraj.view.sheet import SIDE, Sheet, sizes

ACROSS = 705
"""Points for the map and, beside it, its close-ups."""
CLOSE_UP = 160
KEY_LETTERS = 38
LEGEND_LINE, LEGEND_SPACE = 10, 5
GUTTER, CAPTION = 0.04, 0.16
"""Beside and above a panel, in panel widths."""
PATIENCE = 20
"""Seconds to wait for a tile."""


def draw_map(ax: Axes, basemap: bool | str, layers: list[Layer], heading: str) -> None:
    """The shown layers with their legend, and close-ups of the numbered ways that are small."""
    sheet = Sheet.of([layer for layer in layers if layer.shown])
    canvas = Canvas(ax, sheet)
    if not sheet.layers:
        title(ax, heading)
        ax.set(xticks=[], yticks=[])
        return
    tiles = _background(canvas, basemap) if basemap else ""
    title(ax, heading, " ".join(filter(None, [sheet.note, sheet.credit, tiles])))
    canvas.draw()
    canvas.coordinates()
    canvas.scale_bar()
    count = int((ACROSS - sheet.size[0]) // CLOSE_UP)
    side = min((ACROSS - sheet.size[0]) / count - 5, 1.3 * CLOSE_UP)
    details = list(islice(_details(sheet, side), count))
    keys = legend(ax, _keys(sheet, max(sheet.size[1] - side * bool(details), 1.5 * CLOSE_UP)))
    for number, detail in enumerate(details):
        close_up = Canvas(_beside(canvas, keys, 10 + number * (side + 8), side), detail)
        close_up.ax.set(xticks=[], yticks=[])
        close_up.ax.spines[:].set(color=style.MUTED)
        if basemap:
            _background(close_up, basemap)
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


def _background(canvas: Canvas, basemap: bool | str) -> str:
    """Put tiles under a map, and give their credit."""
    ax, plane = canvas.ax, canvas.sheet.plane
    source, crs = style.provider(style.TILES if basemap is True else basemap), plane.ground.crs
    if plane.kind == "polar" or crs is None or not (crs.is_geographic or crs.is_projected):
        raise GeotrajError("There is no background map for tracks with no CRS or near a pole.")
    try:
        import contextily
    except ImportError as error:
        raise GeotrajError("basemap= needs contextily; install geotraj[explore].") from error
    west, east, south, north = limits = ax.axis()
    parts: dict[int, Any] = {0: limits}
    if plane.kind == "degrees":  # The map may run on past 180°, where the tiles begin again.
        crs, south, north = CRS(4326), max(south, -85), min(north, 85)
        ends = {turn: np.clip([west - turn, east - turn], -180, 180) for turn in (-360, 0, 360)}
        parts = {turn: (*x, south, north) for turn, x in ends.items() if x[0] < x[1]}
    for turn, part in parts.items():
        ax.axis(part)
        looks = {"attribution": False, "alpha": 0.6, "zorder": 0}
        try:
            contextily.add_basemap(ax, source=source, crs=crs, timeout=PATIENCE, **looks)
        except OSError as error:
            raise GeotrajError(f"The background map {source.name} could not be fetched.") from error
        ax.images[-1].set_extent(tuple(np.add(ax.images[-1].get_extent(), [turn, turn, 0, 0])))
    ax.axis(limits)
    return str(source.attribution)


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
    """Each layer's keys, highest first. The longest list is cut to fit in so many points."""
    lists = [
        [
            _key(layer, looks)
            for looks in layer.looks.drop_duplicates("key").head(MOST_LABELS).itertuples()
            if looks.key
        ]
        for layer in reversed(sheet.layers)
    ]
    longest = max(lists, key=len)
    total = sheet.layers[::-1][lists.index(longest)].looks["key"].nunique()

    def height(keys: list[Any]) -> float:
        return sum(LEGEND_SPACE + LEGEND_LINE * len(key.get_label().splitlines()) for key in keys)

    while len(longest) > 5 and sum(map(height, lists)) > room - LEGEND_SPACE - LEGEND_LINE:
        longest.pop()
    if len(longest) >= 5 and total > len(longest):
        longest.append(Line2D([], [], ls="", label=f"and {total - len(longest):,} more"))
    return [key for keys in lists for key in keys]


def _key(layer: Layer, looks: Any) -> Any:
    label = textwrap.fill(looks.key, KEY_LETTERS, break_on_hyphens=False)
    if layer.kind == "areas":
        return Patch(fc=(looks.colour, looks.alpha), ec=looks.colour, lw=0.7, label=label)
    dot: dict[str, Any] = {"ls": "", "marker": "o", "ms": 4} if layer.kind == "points" else {}
    return Line2D([], [], c=looks.colour, lw=max(0.8, looks.width), label=label, **dot)
