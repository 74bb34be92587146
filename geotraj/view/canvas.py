"""Drawing the parts of a sheet on matplotlib axes."""

import textwrap
from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.path import Path
from matplotlib.patheffects import AbstractPathEffect, withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator
from matplotlib.transforms import Affine2D, IdentityTransform
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geotraj.core.kernels import Array
from geotraj.view import style
from geotraj.view.marks import BADGE, Mark, Room, keep_right
from geotraj.view.sheet import Sheet, vertices

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For text that may be the user's, in which $ is a dollar."""
_HALO = [withStroke(linewidth=2.2, foreground="white")]


class Canvas:
    """Axes, in the plane's coordinates, that show a sheet. `colour` gives each route's."""

    def __init__(self, ax: Axes, sheet: Sheet, colour: Callable[[int], str] = style.colour) -> None:
        self.ax, self.sheet, self.colour = ax, sheet, colour
        self.place = Affine2D().scale(*sheet.units).translate(*sheet.corner) + ax.transData
        across, up = sheet.on_plane(sheet.box).T
        ax.set(xlim=across, ylim=up, aspect=sheet.units[0] / sheet.units[1])
        ticks(ax)

    def no_ticks(self) -> None:
        """Leave the edges bare."""
        self.ax.set(xticks=[], yticks=[])

    def coordinates(self) -> None:
        """Say where the map is: by ticks or, about a pole, by parallels and meridians."""
        ax, kind = self.ax, self.sheet.plane.kind
        ax.ticklabel_format(style="plain", useOffset=False)
        for axis, sides in (ax.xaxis, "EW"), (ax.yaxis, "NS"):
            span = np.ptp(axis.get_view_interval()) if kind == "degrees" else 0
            usual = MaxNLocator(6, steps=[1, 2, 5, 10])
            axis.set_major_locator(MultipleLocator(30) if span > 100 else usual)
            if kind == "degrees":
                axis.set_major_formatter(FuncFormatter(lambda x, _, s=sides: _degrees(x, s)))
        if kind == "polar":
            self.no_ticks()
            self._graticule()

    def lines(self, lines: Array, colour: str, alpha: float, width: float = 0.5) -> None:
        """Thin lines, all alike."""
        drawn = LineCollection(vertices(lines), colors=colour, alpha=alpha, linewidths=width)
        drawn.set(transform=self.place, zorder=1.5)
        self.ax.add_collection(drawn, autolim=False)

    def tracks(self) -> None:
        """The clutter in grey, under the other tracks in their route's colour."""
        for route in np.unique(self.sheet.route):
            lines = self.sheet.tracks[self.sheet.route == route]
            colour = style.colour(route) if len(self.sheet.routes) else style.MUTED
            self.lines(lines, colour, style.opacity(route, len(lines)), 0.5 + 0.5 / len(lines))

    def regions(self) -> None:
        """The regions' outlines, faintly filled."""
        paths = [
            Path.make_compound_path(*(Path(ring, closed=True) for ring in vertices(rings)))
            for rings in map(shapely.get_rings, _polygons(self.sheet.regions))
        ]
        drawn = PathCollection(paths, facecolors=[(style.INK, 0.045)], edgecolors=style.MUTED)
        drawn.set(transform=self.place, linewidth=0.7, zorder=2)
        self.ax.add_collection(drawn, autolim=False)

    def routes(self, widths: Array, asides: Array) -> None:
        """The routes: the narrower over the wider, but those with no colour of their own lowest."""
        for number, line in enumerate(vertices(self.sheet.routes)):
            self.ax.plot(
                *self.sheet.on_plane(line).T,
                color=self.colour(number),
                linewidth=widths[number],
                solid_capstyle="round",
                solid_joinstyle="round",
                path_effects=[_KeepRight(asides[number])],
                zorder=_level(number),
                gid=f"route-{number}",
            )

    def arrows(self, arrows: list[Mark]) -> None:
        """Arrowheads, which keep their size at any zoom."""
        for level, group in groupby(arrows, lambda arrow: _level(arrow.number)):
            numbers, places, corners = zip(*group, strict=True)
            heads = PathCollection(
                [Path(np.vstack([head, head[0]]), closed=True) for head in corners],
                sizes=[1],
                offsets=places,
                offset_transform=self.place,
                facecolors=[self.colour(number) for number in numbers],
            )
            heads.set(transform=IdentityTransform(), ec="white", lw=0.5, zorder=level + 0.1)
            self.ax.add_collection(heads, autolim=False)

    def badges(self, badges: list[Mark]) -> None:
        """Each route's number on a disc of its colour."""
        for badge in badges:
            disc = {"boxstyle": "circle,pad=0.25", "fc": style.colour(badge.number), "ec": "white"}
            self.text(badge, str(badge.number), color="white", size=BADGE + 0.5, bbox=disc)

    def labels(self, labels: list[Mark], names: dict[int, str]) -> None:
        """The names of regions."""
        for label in labels:
            self.text(label, names[label.number], color=style.INK, size=8, path_effects=_HALO)

    def text(self, mark: Mark, text: str, **looks: Any) -> None:
        """Bold text centred on a mark."""
        looks = {"ha": "center", "va": "center_baseline", "weight": "bold", "zorder": 5, **looks}
        place, shift = tuple(self.sheet.on_plane(mark.place)), tuple(mark.shift)
        drawn = self.ax.annotate(text, place, shift, textcoords="offset points", **LITERAL, **looks)
        drawn.set_in_layout(False)

    def scale_bar(self, length: float, label: str) -> None:
        """A bar of so many of the sheet's points."""
        bar = AnchoredSizeBar(
            self.place, length, label, "lower left", pad=0.4, sep=3, color=style.INK, label_top=True
        )
        bar.txt_label.get_children()[0].set(size=7.5)
        bar.patch.set(edgecolor="none", facecolor="white", alpha=0.75)
        self.ax.add_artist(bar)

    def _graticule(self) -> None:
        sheet, plane = self.sheet, self.sheet.plane
        grid = np.stack(np.meshgrid(*np.linspace(0, sheet.size, 21).T), axis=-1).reshape(-1, 2)
        lon, lat = plane.to_lonlat(sheet.on_plane(grid)).T
        lon = (lon - plane.middle + 180) % 360 - 180 + plane.middle
        locator = MaxNLocator(7, steps=[1, 2, 3, 5, 10])
        meridians = range(0, 360, 45) if np.ptp(lon) > 180 else locator.tick_values(*_ends(lon))
        around, outward = np.arange(361.0), np.array([plane.pole, 0])
        lines = {_degrees(x, "EW"): (np.full(2, x), outward) for x in meridians}
        for y in locator.tick_values(*_ends(lat)):
            if abs(y) < 90:
                lines[_degrees(y, "NS")] = around, np.full(361, y)
        room = Room(sheet.box, sheet.routes)
        for label, lonlat in lines.items():
            line = shapely.LineString(sheet.from_plane(plane.from_lonlat(np.column_stack(lonlat))))
            self.lines(np.array([line]), style.RULE, 1.0, 0.7)
            seen = shapely.clip_by_rect(line, 18, 30, *(sheet.size - 18))
            places = shapely.get_coordinates(seen)[::-1]
            if (best := room.take(places, np.array([16, 6]))) is not None:
                mark = Mark(0, places[best], np.zeros(2))
                self.text(mark, label, color=style.MUTED, size=7, weight="normal", zorder=2)


class _KeepRight(AbstractPathEffect):
    """Draws a line, edged in white, just to the right of its path at any zoom."""

    def __init__(self, aside: float) -> None:
        super().__init__()
        self._aside = aside

    def draw_path(
        self, renderer: Any, gc: Any, tpath: Any, affine: Any, rgbFace: Any = None
    ) -> None:
        point, width = renderer.points_to_pixels(1.0), gc.get_linewidth()
        line = shapely.linestrings(affine.transform(tpath.vertices))
        line = shapely.get_coordinates(
            shapely.simplify(line, point * self._aside / 10, preserve_topology=False)
        )
        path = Path(keep_right(line, self._aside * point))
        edged = withStroke(linewidth=width + 1, foreground="white")
        edged.draw_path(renderer, gc, path, IdentityTransform(), rgbFace)


def title(ax: Axes, text: str, note: str = "") -> None:
    """A title above the axes, and a note below them."""
    ax.set_title(textwrap.fill(text, 80), loc="left", size=10.5, color=style.INK, **LITERAL)
    ax.set_xlabel(note, loc="left", size=8, color=style.MUTED)


def ticks(ax: Axes) -> None:
    """Make the edges and their ticks recede."""
    ax.spines[:].set(color=style.RULE, linewidth=0.8)
    ax.tick_params(color=style.RULE, labelcolor=style.MUTED, labelsize=7.5, length=3)
    ax.grid(False)


def _level(route: int) -> float:
    return 3 if route < len(style.PALETTE) else 2.5


def _ends(values: Array) -> tuple[float, float]:
    return values.min(), values.max()


def _polygons(areas: Array) -> Array:
    parts = shapely.get_parts(areas)
    return shapely.orient_polygons(parts[~shapely.is_empty(parts)])


def _degrees(angle: float, sides: str) -> str:
    """As 170°W or 45.5°N, also for a longitude past 180°."""
    if sides == "NS" and abs(angle) > 90:
        return ""
    angle = round((angle + 180) % 360 - 180, 8)
    return f"{abs(angle):.10g}°{sides[int(angle < 0)] if angle % 180 else ''}"
