"""Layers laid out for drawing: on one plane, framed, thinned and scaled to a sheet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from geotraj.cluster.fences import iqr_fence
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.wording import distance
from geotraj.ground.packed import pack_lines
from geotraj.view.model import Kind, Layer
from geotraj.view.plane import Plane

SIDE = 540.0
"""The longer side of a sheet, in points."""
MARGIN = 26
SEEN = 0.7
"""A frame about the ways alone must meet this share of the tracks."""
MOST_VERTICES = 150_000
"""In a layer."""
MOST_PER_LINE = 2000


@dataclass(frozen=True)
class Sheet:
    """The `shapes` of each layer in points from the lower left corner, at one scale across and up.

    A position on the sheet is `corner + position * units` on the plane.
    """

    plane: Plane
    layers: list[Layer]
    shapes: list[Array]
    corner: Array
    units: Array
    size: Array

    @classmethod
    def of(cls, layers: list[Layer], *, in_degrees: bool = False) -> "Sheet":
        """The sheet that frames the ways: in the tracks' CRS or, if they can be, in degrees."""
        crs = next(layer.looks.crs for layer in layers if layer.kind == "tracks")
        if in_degrees and crs is not None and (crs.is_geographic or crs.is_projected):
            crs = 4326
        layers = [layer for layer in layers if len(layer.looks)]
        geometries = [in_crs(layer.looks, crs, layer.name.lower()) for layer in layers]
        unplaced = [np.array(geometry.array, object) for geometry in geometries]
        ways, tracks = (_gathered(layers, unplaced, kind) for kind in ("ways", "tracks"))
        plane = Plane.of(pack_lines(GeoSeries(ways if len(ways) else tracks, crs=crs)))
        shapes = [
            plane.areas(geometry) if layer.kind in ("areas", "points") else plane.lines(geometry)
            for layer, geometry in zip(layers, geometries, strict=True)
        ]
        unscaled = cls(plane, layers, shapes, np.zeros(2), np.ones(2), np.ones(2))

        box = _frame(unscaled.every("ways"), unscaled.every("tracks"))
        metres = np.array(plane.metres(*box.mean(axis=0)))
        extent = (box[1] - box[0]) * metres
        scale = (extent.max() or 1.0) / (SIDE - 2 * MARGIN)
        size = np.clip(extent / scale + 2 * MARGIN, 0.6 * SIDE, SIDE)
        sheet = unscaled.about(box.mean(axis=0), scale / metres, size)
        return replace(sheet, shapes=[_thinned(shapes, layer.kind) for layer, shapes in sheet])

    def __iter__(self) -> Iterator[tuple[Layer, Array]]:
        return zip(self.layers, self.shapes, strict=True)

    def every(self, kind: Kind) -> Array:
        """The shapes of all the shown layers of a kind."""
        return _gathered(self.layers, self.shapes, kind)

    def about(self, middle: Array, scale: Array | float, size: Array) -> "Sheet":
        """A sheet of that size about a position, each of whose points is `scale` of this one's."""
        corner = middle - scale * size / 2
        shapes = [shapely.transform(some, lambda xy: (xy - corner) / scale) for some in self.shapes]
        units = self.units * scale
        return replace(self, shapes=shapes, corner=self.on_plane(corner), units=units, size=size)

    @property
    def box(self) -> Array:
        """The lower left and upper right corners."""
        return np.array([[0, 0], self.size])

    def on_plane(self, positions: Array) -> Array:
        """(n, 2) positions on the sheet, in the plane's coordinates."""
        return self.corner + positions * self.units

    def from_plane(self, xy: Array) -> Array:
        """The inverse of `on_plane`."""
        return (xy - self.corner) / self.units

    @property
    def metres(self) -> float:
        """What a point stands for, in the middle of the sheet."""
        return float(self.plane.metres(*self.on_plane(self.size / 2))[0] * self.units[0])

    @property
    def note(self) -> str:
        """What the sheet leaves out, if anything."""
        notes = [layer.note for layer in self.layers if layer.shown and layer.note]
        tracks = self.every("tracks")
        seen = shapely.STRtree(tracks).query(shapely.box(0, 0, *self.size), "intersects")
        if beyond := len(tracks) - len(seen):
            lie = "lies" if beyond == 1 else "lie"
            notes.append(f"{beyond:,} of the {len(tracks):,} tracks {lie} beyond this view.")
        return " ".join(notes)

    @property
    def credit(self) -> str:
        """The credit that the layers owe."""
        return " ".join(dict.fromkeys(layer.credit for layer in self.layers if layer.credit))

    def scale_bar(self) -> tuple[float, str]:
        """The length in points and the label of a round distance."""
        most, crs = self.metres * min(SIDE / 5, self.size[0] / 3), self.plane.ground.crs
        power = 10 ** math.floor(math.log10(most))
        metres = max(step * power for step in (1, 2, 5) if step * power <= most * (1 + 1e-9))
        label = distance(metres, crs) + (" units" if crs is None else "")
        if self.plane.ground.geod and self.metres * self.size[1] > 1e6:
            label += " at the centre"
        return metres / self.metres, label


def vertices(shapes: Array) -> list[Array]:
    """The (n, 2) vertices of each line."""
    ends = np.cumsum(shapely.get_num_coordinates(shapes))
    return np.split(shapely.get_coordinates(shapes), ends)[:-1]


def sizes(shapes: Array) -> Array:
    """The longer side of each shape's box."""
    west, south, east, north = shapely.bounds(shapes).T
    return np.maximum(east - west, north - south)


def in_crs(frame: GeoDataFrame, crs: Any, name: str) -> GeoSeries:
    """The shapes of a layer in the tracks' CRS."""
    if (crs is None) != (frame.crs is None):
        raise GeotrajError(f"Of the tracks and the {name}, only one has a CRS; use set_crs first.")
    return frame.geometry if crs is None else frame.geometry.to_crs(crs)


def _gathered(layers: list[Layer], shapes: list[Array], kind: Kind) -> Array:
    chosen = (some for x, some in zip(layers, shapes, strict=True) if x.kind == kind and x.shown)
    return np.concatenate([np.empty(0, object), *chosen])


def _frame(ways: Array, tracks: Array) -> Array:
    """The corners of the ways, of the usual tracks if many miss those, and of tracks close by."""
    boxes, core = shapely.bounds(tracks), shapely.bounds(ways)
    n_seen = shapely.intersects(tracks, shapely.envelope(shapely.multilinestrings(ways))).sum()
    if n_seen < SEEN * len(tracks):
        low, high = np.array([iqr_fence(side) for side in boxes.T]).T
        is_usual = ((boxes >= low) & (boxes <= high)).all(axis=1)
        core = np.vstack([core, boxes[is_usual] if is_usual.any() else boxes])
    if not len(core):
        return np.array([[0, 0], [1, 0.5]])
    low, high = core[:, :2].min(axis=0), core[:, 2:].max(axis=0)
    reach = (high - low).max() * (0.12 if len(ways) else 1)
    is_near = (boxes[:, :2] >= low - reach).all(axis=1) & (boxes[:, 2:] <= high + reach).all(axis=1)
    corners = np.vstack([core, boxes[is_near]]).reshape(-1, 2)
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _thinned(shapes: Array, kind: Kind) -> Array:
    """The shapes within a small share of their own size, or more coarsely if that leaves too much.

    Areas far off the sheet, as most of a list of ports are, become None.
    """
    if kind in ("areas", "points"):
        bounds = shapely.bounds(shapes)
        is_near = (bounds[:, :2] < 3 * SIDE).all(axis=1) & (bounds[:, 2:] > -2 * SIDE).all(axis=1)
        return shapely.simplify(np.where(is_near, shapes, np.array(None)), 0.02)
    most, thin = min(MOST_PER_LINE, MOST_VERTICES // len(shapes)), shapes.copy()
    tolerance = (5e-4 if kind == "tracks" else 1e-4) * np.minimum(sizes(shapes), SIDE)
    rows = np.arange(len(shapes))
    for factor in 1, 2, 4, 8, 16, 32, 64:
        thin[rows] = shapely.simplify(thin[rows], factor * tolerance[rows], preserve_topology=False)
        counts = shapely.get_num_coordinates(thin)
        rows = np.flatnonzero(counts > (most if counts.sum() > MOST_VERTICES else MOST_PER_LINE))
    return thin
