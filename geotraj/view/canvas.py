"""Drawing the parts of a sheet on matplotlib axes."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.path import Path
from matplotlib.patheffects import AbstractPathEffect, withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Affine2D, IdentityTransform
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geotraj.runtime import Array
from geotraj.view import style
from geotraj.view.marks import BADGE, Mark, keep_right
from geotraj.view.sheet import Sheet, vertices

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For text that may be the user's, in which $ is a dollar."""
_HALO = [withStroke(linewidth=2.2, foreground="white")]


class Canvas:
    """Axes, in the plane's coordinates, that show a box of a sheet."""

    def __init__(self, ax: Axes, sheet: Sheet, box: Array | None = None) -> None:
        self.ax, self.sheet = ax, sheet
        self.place = Affine2D().scale(*sheet.units).translate(*sheet.corner) + ax.transData
        across, up = sheet.on_plane(sheet.box if box is None else box).T
        ax.set(xlim=across, ylim=up, aspect=sheet.units[0] / sheet.units[1])
        ax.spines[:].set(color=style.RULE, linewidth=0.8)
        ax.grid(False)

    def no_ticks(self) -> None:
        """Leave the edges bare."""
        self.ax.set(xticks=[], yticks=[])

    def coordinates(self) -> None:
        """Say where the map is: by ticks or, about a pole, by parallels and meridians."""
        ax, kind = self.ax, self.sheet.plane.kind
        ax.tick_params(color=style.RULE, labelcolor=style.MUTED, labelsize=7.5, length=3)
        ax.ticklabel_format(style="plain", useOffset=False)
        for axis, sides in (ax.xaxis, "EW"), (ax.yaxis, "NS"):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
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

    def tracks(self, chosen: Array | None = None, strength: float = 1.0) -> None:
        """The sheet's tracks, or some: the clutter in grey under the rest in their colours."""
        sheet = self.sheet
        rows = np.arange(len(sheet.rows)) if chosen is None else np.flatnonzero(chosen)
        for route in np.unique(sheet.route[rows]):
            lines = sheet.tracks[rows[sheet.route[rows] == route]]
            alpha = style.opacity(route, len(lines)) * (1 if route < 0 else strength)
            self.lines(lines, style.colour(route), alpha)

    def regions(self) -> None:
        """The regions' outlines, faintly filled."""
        paths = [
            Path.make_compound_path(*(Path(ring, closed=True) for ring in vertices(rings)))
            for rings in map(shapely.get_rings, _polygons(self.sheet.regions))
        ]
        drawn = PathCollection(paths, facecolors=[(style.INK, 0.07)], edgecolors=style.INK)
        drawn.set(transform=self.place, linewidth=0.7, zorder=2)
        self.ax.add_collection(drawn, autolim=False)

    def routes(self, widths: Array) -> None:
        """The routes, the busiest lowest, since it is the widest."""
        for number, line in enumerate(vertices(self.sheet.routes)):
            self.ax.plot(
                *self.sheet.on_plane(line).T,
                color=style.colour(number),
                linewidth=widths[number],
                solid_capstyle="round",
                solid_joinstyle="round",
                path_effects=[_KeepRight()],
                zorder=3,
                gid=f"route-{number}",
            )

    def arrows(self, arrows: list[Mark]) -> None:
        """Arrowheads, which keep their size at any zoom."""
        heads = PathCollection(
            [Path(arrow.shift[[0, 1, 2, 3, 0]], closed=True) for arrow in arrows],
            sizes=[1],
            offsets=np.reshape([arrow.place for arrow in arrows], (-1, 2)),
            offset_transform=self.place,
            facecolors=[style.colour(arrow.number) for arrow in arrows],
        )
        heads.set(transform=IdentityTransform(), edgecolor="white", linewidth=0.5, zorder=4)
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
        looks = {"ha": "center", "va": "center_baseline", "weight": "bold", "zorder": 5} | looks
        place, shift = tuple(self.sheet.on_plane(mark.place)), tuple(mark.shift)
        drawn = self.ax.annotate(text, place, shift, textcoords="offset points", **LITERAL, **looks)
        drawn.set_in_layout(False)

    def scale_bar(self, length: float, label: str, corner: str = "lower left") -> None:
        """A bar of so many of the sheet's points."""
        bar = AnchoredSizeBar(
            self.place, length, label, corner, pad=0.4, sep=3, color=style.INK, label_top=True
        )
        bar.txt_label.get_children()[0].set(size=7.5)
        bar.patch.set(edgecolor="none", facecolor="white", alpha=0.75)
        self.ax.add_artist(bar)

    def _graticule(self) -> None:
        sheet, plane = self.sheet, self.sheet.plane
        farthest = np.hypot(*np.abs(sheet.on_plane(sheet.box)).max(axis=0))
        reach = np.degrees(farthest / plane.ground.radius)
        away = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, reach))
        lon, lat = np.meshgrid(np.arange(0, 361.0), np.sign(plane.pole) * (90 - away))
        grid = (plane.from_lonlat(np.c_[lon.ravel(), lat.ravel()]) - sheet.corner) / sheet.units
        grid = grid.reshape(*lon.shape, 2)
        parallels = zip(grid[1:], (_degrees(y, "NS") for y in lat[1:, 0]), strict=True)
        meridians = ((grid[:, x], _degrees(x, "EW")) for x in range(0, 360, 45))
        for line, label in (*parallels, *meridians):
            seen = shapely.clip_by_rect(
                shapely.linestrings(line), *(sheet.box + [[18], [-18]]).flat
            )
            self.lines(shapely.linestrings([line]), style.RULE, 1.0)
            for place in shapely.get_coordinates(seen)[-1:]:
                mark = Mark(0, place, np.zeros(2))
                self.text(mark, label, color=style.MUTED, size=7, weight="normal", zorder=2)


class _KeepRight(AbstractPathEffect):
    """Draws a line, edged in white, just to the right of its path at any zoom."""

    def draw_path(
        self, renderer: Any, gc: Any, tpath: Any, affine: Any, rgbFace: Any = None
    ) -> None:
        point, width = renderer.points_to_pixels(1.0), gc.get_linewidth()
        line = shapely.linestrings(affine.transform(tpath.vertices))
        line = shapely.get_coordinates(shapely.simplify(line, point / 4, preserve_topology=False))
        path = Path(line + keep_right(line, width) * point)
        edged = withStroke(linewidth=width + 1, foreground="white")
        edged.draw_path(renderer, gc, path, IdentityTransform(), rgbFace)


def _polygons(areas: Array) -> Array:
    parts = shapely.get_parts(areas)
    return shapely.orient_polygons(parts[~shapely.is_empty(parts)])


def _degrees(angle: float, sides: str) -> str:
    """As 170°W or 45.5°N, also for a longitude past 180°."""
    if sides == "NS" and abs(angle) > 90:
        return ""
    angle = round((angle + 180) % 360 - 180, 8)
    return f"{abs(angle):.10g}°{sides[int(angle < 0)] if angle % 180 else ''}"
