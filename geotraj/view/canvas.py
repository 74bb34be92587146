"""Drawing a sheet on matplotlib axes."""

import textwrap
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator
from matplotlib.transforms import Affine2D, IdentityTransform, Transform
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.view import marks, style
from geotraj.view.model import Layer
from geotraj.view.sheet import Sheet, sizes, vertices

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For text that may be the user's, in which $ is a dollar."""
MAP, CHART = (10.8, 7.1), (9.0, 4.5)
"""Inches."""
DOT = 5
"""Points. A deviation, gate or area that is smaller is marked by a dot."""


class Canvas:
    """Axes, in the plane's coordinates, that show a sheet."""

    def __init__(self, ax: Axes, sheet: Sheet) -> None:
        self.ax, self.sheet, self.room = ax, sheet, marks.Room(sheet.box, sheet.every("ways"))
        self.to_screen = Affine2D().scale(*sheet.units).translate(*sheet.corner) + ax.transData
        across, up = sheet.on_plane(sheet.box).T
        ax.set(xlim=across, ylim=up, aspect=sheet.units[0] / sheet.units[1])
        recede(ax)

    def draw(self) -> None:
        """Every layer. The highest has the first choice of room for its labels."""
        for level, (layer, shapes) in reversed(list(enumerate(self.sheet))):
            looks = layer.looks
            z: dict[str, Any] = {"zorder": 1 + level / 10, "gid": layer.name}
            colours, widths = to_rgba_array(looks["colour"].tolist()), looks["width"].to_numpy()
            faint = to_rgba_array(colours, looks["alpha"].to_numpy())
            if layer.kind == "ways":
                self._ways(layer, shapes, faint, widths, z)
                continue
            if layer.kind == "areas":
                paths = list(map(_outline, shapes))
                self._add(PathCollection(paths, fc=faint, ec=colours, lw=widths, **z))
            elif layer.kind != "points":
                self._add(
                    LineCollection(vertices(shapes), colors=faint, lw=widths, ls=dashes(layer), **z)
                )
            if layer.kind != "tracks" and (is_dot := sizes(shapes) < DOT).any():
                at = self.sheet.on_plane(shapely.bounds(shapes[is_dot]).reshape(-1, 2, 2).mean(1))
                dots = {"s": DOT**2, "c": faint[is_dot], "ec": colours[is_dot], "lw": 0.6, **z}
                self.ax.scatter(at[:, 0], at[:, 1], **dots)
            for row in np.flatnonzero(looks["label"] != "")[: marks.MOST_LABELS]:
                shape, name = shapes[row], looks["label"].iloc[row]
                halo = [withStroke(linewidth=2.2, foreground="white")]
                self._text(self.room.beside(shape, name), name, path_effects=halo)

    def _ways(self, layer: Layer, ways: Array, colours: Array, widths: Array, z: dict) -> None:
        labels = [label for label in layer.looks["label"] if label]
        aside = marks.asides(ways, widths, len(labels))
        for way, label in enumerate(labels[: marks.MOST_LABELS]):
            shape = "circle,pad=0.2" if len(label) == 1 else "round,pad=0.2,rounding_size=0.6"
            disc = {"boxstyle": shape, "fc": colours[way, :3], "ec": "white"}
            self._text(self.room.on_way(ways[way], aside[way]), label, color="white", bbox=disc)
        # Each way is drawn twice, first as a white edge. The edges of those with no number go
        # under them all, so that lanes join; the numbered lie on top, the narrower over the wider.
        numbered, rest = np.split(np.arange(len(ways)), [min(len(labels), marks.MOST_LABELS)])
        order = np.concatenate([rest, rest[::-1], numbered.repeat(2)])
        is_edge = np.isin(np.arange(len(order)), np.unique(order, return_index=True)[1])
        drawn = Ways(ways[order], aside[order], self.to_screen)
        drawn.set(color=np.maximum(colours[order], is_edge[:, None]), capstyle="round", **z)
        drawn.set(lw=widths[order] + is_edge * marks.GAP)
        self.ax.add_collection(drawn, autolim=False)
        owners, positions, heads = marks.arrows(self.room, ways, widths, aside, len(labels))
        paths = [Path(head, closed=True) for head in heads]
        drawn_heads = PathCollection(paths, [1], offsets=positions, offset_transform=self.to_screen)
        drawn_heads.set(transform=IdentityTransform(), fc=colours[owners, :3], ec="white", lw=0.5)
        drawn_heads.set(zorder=z["zorder"] + 0.05, gid=f"{layer.name} arrows")
        self.ax.add_collection(drawn_heads, autolim=False)

    def _add(self, collection: Any) -> None:
        collection.set(transform=self.to_screen)
        self.ax.add_collection(collection, autolim=False)

    def _text(self, spot: marks.Spot | None, text: str, **looks: Any) -> None:
        if spot:
            looks = {"color": style.INK, "size": 7.5, "weight": "bold", "zorder": 5, **looks}
            looks |= {"ha": "center", "va": "center_baseline", "textcoords": "offset points"}
            at, shift = tuple(self.sheet.on_plane(spot[0])), tuple(spot[1])
            self.ax.annotate(text, at, shift, **LITERAL, **looks).set_in_layout(False)

    def scale_bar(self) -> None:
        """A bar of a round length."""
        length, label = self.sheet.scale_bar()
        looks: dict[str, Any] = {"pad": 0.4, "sep": 3, "color": style.INK, "label_top": True}
        bar = AnchoredSizeBar(self.to_screen, length, label, "lower left", **looks)
        bar.txt_label.get_children()[0].set(size=7.5)
        bar.patch.set(edgecolor="none", facecolor="white", alpha=0.75)
        self.ax.add_artist(bar)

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
            ax.set(xticks=[], yticks=[])
            self._graticule()

    def _graticule(self) -> None:
        sheet, plane = self.sheet, self.sheet.plane
        grid = np.stack(np.meshgrid(*np.linspace(0, sheet.size, 21).T), axis=-1).reshape(-1, 2)
        lon, lat = plane.to_lonlat(sheet.on_plane(grid)).T
        lon = (lon - plane.middle + 180) % 360 - 180 + plane.middle
        ticks = MaxNLocator(7, steps=[1, 2, 3, 5, 10]).tick_values
        meridians = range(0, 360, 45) if np.ptp(lon) > 180 else ticks(lon.min(), lon.max())
        lines = {_degrees(x, "EW"): (np.full(2, x), np.array([plane.pole, 0])) for x in meridians}
        for y in ticks(lat.min(), lat.max()):
            if abs(y) < 90:
                lines[_degrees(y, "NS")] = np.arange(361.0), np.full(361, y)
        for label, lonlat in lines.items():
            line = sheet.from_plane(plane.from_lonlat(np.column_stack(lonlat)))
            self._add(LineCollection([line], colors=style.RULE, lw=0.7, zorder=0.5))
            seen = shapely.clip_by_rect(shapely.LineString(line), 18, 30, *(sheet.size - 18))
            positions = shapely.get_coordinates(seen)[::-1]
            spot = self.room.take(positions, 0 * positions, np.array([16, 6]))
            self._text(spot, label, color=style.MUTED, size=7, weight="normal")


class Ways(LineCollection):
    """Lines that are drawn so many points to the right of their paths, at any zoom."""

    def __init__(self, lines: Array, aside: Array, to_screen: Transform) -> None:
        super().__init__([], transform=IdentityTransform(), joinstyle="round")
        self.lines, self.aside, self.to_screen = lines, aside, to_screen

    def draw(self, renderer: Any) -> None:
        aside = self.aside * renderer.points_to_pixels(1.0)
        lines = shapely.transform(self.lines, self.to_screen.transform)
        lines = shapely.simplify(lines, aside / 8, preserve_topology=False)
        self.set_segments(marks.keep_right(lines, aside))
        super().draw(renderer)


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The user's axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(**layout(size)).add_subplot()
    if not isinstance(ax, Axes):
        raise GeotrajError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def layout(size: tuple[float, float]) -> dict[str, Any]:
    """The options of a figure of so many inches."""
    return {"figsize": size, "layout": ConstrainedLayoutEngine(compress=True, w_pad=0.2, h_pad=0.1)}


def dashes(layer: Layer) -> Any:
    """The style of a layer's lines. Deviations are dashed, so that none is taken for a route."""
    return (0, (2.5, 1)) if layer.name == "Deviations" else "-"


def title(ax: Axes, text: str, note: str = "") -> None:
    """A title above the axes, and a note below them."""
    lines = (textwrap.fill(line, 90) for line in text.splitlines())
    ax.set_title("\n".join(lines), loc="left", size=10.5, color=style.INK, **LITERAL)
    ax.set_xlabel(note, loc="left", size=8, color=style.MUTED, **LITERAL)


def recede(ax: Axes) -> None:
    """Make the edges and their ticks faint."""
    ax.spines[:].set(color=style.RULE, linewidth=0.8)
    ax.tick_params(color=style.RULE, labelcolor=style.MUTED, labelsize=7.5, length=3)
    ax.grid(False)


def legend(ax: Axes, handles: list[Any]) -> Any:
    """A legend to the right of the axes."""
    looks: dict[str, Any] = {"fontsize": 8.5, "labelcolor": style.INK, "labelspacing": 0.7}
    looks |= {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    made = ax.legend(handles, [handle.get_label() for handle in handles], frameon=False, **looks)
    for text in made.get_texts():
        text.set(**LITERAL)
    return made


def _outline(area: shapely.Geometry | None) -> Path:
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(area)))
    return Path.make_compound_path(*(Path(ring, closed=True) for ring in vertices(rings)))


def _degrees(angle: float, sides: str) -> str:
    """As 170°W or 45.5°N, also for a longitude past 180°."""
    if sides == "NS" and abs(angle) > 90:
        return ""
    angle = round((angle + 180) % 360 - 180, 8)
    return f"{abs(angle):.10g}°{sides[int(angle < 0)] if angle % 180 else ''}"
