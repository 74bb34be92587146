"""A result laid out for drawing: a sample of its tracks, framed, thinned and scaled to a sheet."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries

from geotraj.cluster.fences import iqr_fence
from geotraj.core.kernels import Array
from geotraj.ground.packed import pack_lines
from geotraj.routes import summary
from geotraj.view.plane import Plane

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

SIDE = 540.0
"""The longer side of a sheet, in points."""
MOST_TRACKS = 3000
MOST_VERTICES = 120_000
MOST_PER_LINE = 2000
FEWEST_PER_ROUTE = 20
MARGIN = 26


@dataclass(frozen=True)
class Sheet:
    """Geometries in points, from the lower left corner, at the same scale across and up.

    `tracks` are the lines of the result's `rows`, and `route` is the route of each. A place on the
    sheet is `corner + place * units` on the plane.
    """

    plane: Plane
    routes: Array
    regions: Array
    tracks: Array
    rows: Array
    route: Array
    n_tracks: int
    corner: Array
    units: Array
    size: Array

    @classmethod
    def of(
        cls, found: "RouteResult", *, routes: GeoSeries | None = None, crs: int | None = None
    ) -> "Sheet":
        """The sheet of a result. Other lines may stand for its routes, and another CRS for its."""
        rows, n_tracks = _sample(found)
        routes = found.routes.geometry if routes is None else routes
        layers = [routes, found.regions.geometry, found.tracks.geometry.iloc[rows]]
        routes, regions, tracks = (layer.to_crs(crs) if crs else layer for layer in layers)
        plane = Plane.of(pack_lines(routes if len(routes) else tracks))
        shapes = plane.lines(routes), plane.areas(regions), plane.lines(tracks)
        route = found.tracks["route"].to_numpy()[rows]
        unscaled = cls(plane, *shapes, rows, route, n_tracks, np.zeros(2), np.ones(2), np.ones(2))

        box = _frame(unscaled.routes, unscaled.tracks)
        metres = np.array(plane.metres(*box.mean(axis=0)))
        extent = (box[1] - box[0]) * metres
        scale = (extent.max() or 1.0) / (SIDE - 2 * MARGIN)
        size = np.clip(extent / scale + 2 * MARGIN, 0.6 * SIDE, SIDE)
        sheet = unscaled.about(box.mean(axis=0), scale / metres, size)
        return replace(
            sheet,
            routes=_thinned(sheet.routes, 1e-4),
            regions=_near(sheet.regions),
            tracks=_thinned(sheet.tracks, 5e-4),
        )

    def about(self, middle: Array, scale: Array | float, size: Array) -> "Sheet":
        """A sheet of that size about a place, each of whose points is `scale` of this one's."""
        corner = middle - scale * size / 2
        moved = {
            name: shapely.transform(getattr(self, name), lambda xy: (xy - corner) / scale)
            for name in ("routes", "regions", "tracks")
        }
        units = self.units * scale
        return replace(self, corner=self.on_plane(corner), units=units, size=size, **moved)

    def lines(self, geometry: GeoSeries) -> Array:
        """More of the result's lines on this sheet."""
        crs = self.plane.ground.crs
        lines = self.plane.lines(geometry if geometry.crs == crs else geometry.to_crs(crs))
        return shapely.transform(lines, self.from_plane)

    @property
    def box(self) -> Array:
        """The lower left and upper right corners."""
        return np.array([[0, 0], self.size])

    @property
    def is_blank(self) -> bool:
        """Whether there is no line to draw."""
        return not len(self.routes) and not len(self.tracks)

    def on_plane(self, places: Array) -> Array:
        """(n, 2) places on the sheet, in the plane's coordinates."""
        return self.corner + places * self.units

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
        notes, drawn = [], len(self.rows)
        if drawn < self.n_tracks:
            notes.append(f"A sample of {drawn:,} of the {self.n_tracks:,} tracks is drawn.")
        seen = shapely.STRtree(self.tracks).query(shapely.box(0, 0, *self.size), "intersects")
        if beyond := drawn - len(seen):
            share = f"{beyond:,} of them" if notes else f"{beyond:,} of the {drawn:,} tracks"
            notes.append(f"{share} {'lies' if beyond == 1 else 'lie'} beyond this view.")
        return " ".join(notes)

    def scale_bar(self, found: "RouteResult") -> tuple[float, str]:
        """The length in points and the label of a round distance."""
        most = self.metres * min(SIDE / 5, self.size[0] / 3)
        power = 10 ** math.floor(math.log10(most))
        metres = max(step * power for step in (1, 2, 5) if step * power <= most * (1 + 1e-9))
        label = summary.distance(metres, found) + (" units" if found.routes.crs is None else "")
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


def _sample(found: "RouteResult") -> tuple[Array, int]:
    """The rows to draw, with some from even the rarest route, and how many tracks have a line."""
    has_length = found.tracks["fate"].to_numpy() != "invalid"
    rows = np.flatnonzero(has_length & ~found.tracks.geometry.isna().to_numpy())
    if len(rows) > MOST_TRACKS:
        rows = np.random.default_rng(0).permutation(rows)
        route = pd.Series(found.tracks["route"].to_numpy()[rows])
        is_reserved = route.groupby(route).cumcount().to_numpy() < FEWEST_PER_ROUTE
        is_reserved &= np.cumsum(is_reserved) <= MOST_TRACKS // 2
        rows = np.sort(rows[np.argsort(~is_reserved, kind="stable")[:MOST_TRACKS]])
    return rows, int(has_length.sum())


def _frame(routes: Array, tracks: Array) -> Array:
    """The corners of the routes, or of the usual tracks, and of the other tracks close to them."""
    boxes = shapely.bounds(tracks)
    if len(routes):
        core = shapely.bounds(routes)
    elif len(tracks):
        low, high = np.array([iqr_fence(side) for side in boxes.T]).T
        is_usual = ((boxes >= low) & (boxes <= high)).all(axis=1)
        core = boxes[is_usual] if is_usual.any() else boxes
    else:
        return np.array([[0, 0], [1, 0.5]])
    low, high = core[:, :2].min(axis=0), core[:, 2:].max(axis=0)
    reach = (high - low).max() * (0.12 if len(routes) else 1)
    is_near = (boxes[:, :2] >= low - reach).all(axis=1) & (boxes[:, 2:] <= high + reach).all(axis=1)
    corners = np.vstack([core, boxes[is_near]]).reshape(-1, 2)
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _thinned(lines: Array, share: float) -> Array:
    """The lines within a share of their own size, or more coarsely where that leaves too much."""
    most, thin = min(MOST_PER_LINE, MOST_VERTICES // max(1, len(lines))), lines.copy()
    tolerance, rows = share * np.minimum(sizes(lines), SIDE), np.arange(len(lines))
    for factor in 1, 2, 4, 8, 16, 32, 64:
        thin[rows] = shapely.simplify(thin[rows], factor * tolerance[rows], preserve_topology=False)
        counts = shapely.get_num_coordinates(thin)
        rows = np.flatnonzero(counts > (most if counts.sum() > MOST_VERTICES else MOST_PER_LINE))
    return thin


def _near(areas: Array) -> Array:
    """The areas, with None for those far off the sheet, as most of a list of ports are."""
    bounds = shapely.bounds(areas)
    is_near = (bounds[:, :2] < 3 * SIDE).all(axis=1) & (bounds[:, 2:] > -2 * SIDE).all(axis=1)
    return shapely.simplify(np.where(is_near, areas, np.array(None)), 0.01)
