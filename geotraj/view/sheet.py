"""A result laid out for drawing: a sample of its tracks, framed, thinned and scaled to a sheet."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely

from geotraj.cluster.fences import iqr_fence
from geotraj.ground.packed import pack_lines
from geotraj.routes import account
from geotraj.runtime import Array
from geotraj.view.plane import Plane

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

WIDTH = 540.0
"""Of a sheet, in points. It is from half as high to as high as that."""
MOST_TRACKS = 3000
MOST_VERTICES = 120_000
FEWEST_PER_ROUTE = 20
MARGIN = 0.05


@dataclass(frozen=True)
class Sheet:
    """Geometries in points, from the lower left corner, at the same scale across and up.

    `tracks` are the lines of the result's `rows`, and `route` is the route of each. A place on the
    sheet is `corner + place * units` on the plane.
    """

    plane: Plane
    corner: Array
    units: Array
    height: float
    routes: Array
    regions: Array
    tracks: Array
    rows: Array
    route: Array
    n_tracks: int

    @classmethod
    def of(cls, found: "RouteResult", crs: int | None = None) -> "Sheet":
        """The sheet of a result, in its own CRS unless another is given."""
        rows, n_tracks = _sample(found)
        layers = [found.routes.geometry, found.tracks.geometry.iloc[rows], found.regions.geometry]
        routes, tracks, regions = (layer.to_crs(crs) if crs else layer for layer in layers)
        plane = Plane.of(pack_lines(routes if len(routes) else tracks))
        routes, tracks, regions = plane.lines(routes), plane.lines(tracks), plane.areas(regions)
        route = found.tracks["route"].to_numpy()[rows]
        box = _frame(routes, tracks)
        across, up = plane.metres(*box.mean(axis=0))
        extent = (box[1] - box[0]) * [1, up / across] * (1 + 2 * MARGIN)
        unit = (extent.max() or 1.0) / WIDTH
        height = max(extent[1] / unit, WIDTH / 2)
        units = unit * np.array([1, across / up])
        corner = box.mean(axis=0) - units * [WIDTH / 2, height / 2]
        routes, regions, tracks = (
            shapely.transform(shapes, lambda xy: (xy - corner) / units)
            for shapes in (routes, regions, tracks)
        )
        routes, tracks = _thinned(routes, 1e-4), _thinned(tracks, 5e-4)
        regions = shapely.simplify(regions, 0.01)
        return cls(plane, corner, units, height, routes, regions, tracks, rows, route, n_tracks)

    @property
    def box(self) -> Array:
        """The lower left and upper right corners."""
        return np.array([[0, 0], [WIDTH, self.height]])

    def on_plane(self, places: Array) -> Array:
        """(n, 2) places on the sheet, in the plane's coordinates."""
        return self.corner + places * self.units

    @property
    def metres(self) -> float:
        """What a point stands for, in the middle of the sheet."""
        return float(self.plane.metres(*self.on_plane(self.box.mean(axis=0)))[0] * self.units[0])

    @property
    def note(self) -> str:
        """What the sheet leaves out, if anything."""
        notes, drawn = [], len(self.rows)
        if drawn < self.n_tracks:
            notes.append(f"A sample of {drawn:,} of the {self.n_tracks:,} tracks is drawn.")
        if beyond := np.count_nonzero(~shapely.intersects(self.tracks, self._outline)):
            share = f"{beyond:,} of them" if notes else f"{beyond:,} of the {drawn:,} tracks"
            notes.append(f"{share} {'lies' if beyond == 1 else 'lie'} beyond this view.")
        return " ".join(notes)

    def scale_bar(self, found: "RouteResult", across: float = WIDTH) -> tuple[float, str]:
        """The length in points and the label of a round distance, for a view so many across."""
        most = self.metres * across / 5
        power = 10 ** math.floor(math.log10(most))
        metres = max(step * power for step in (1, 2, 5) if step * power <= most * (1 + 1e-9))
        label = account.distance(metres, found) + (" units" if found.routes.crs is None else "")
        if self.plane.ground.geod and self.metres * self.height > 1e6:
            label += " at the centre"
        return metres / self.metres, label

    @property
    def _outline(self) -> shapely.Polygon:
        return shapely.box(*self.box.ravel())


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
    """The lines within a share of their own size, or more coarsely until they are few vertices."""
    scale = np.minimum(sizes(lines), WIDTH)
    thin = shapely.simplify(lines, share * scale, preserve_topology=False)
    if shapely.get_num_coordinates(thin).sum() > MOST_VERTICES and share < 0.02:
        return _thinned(thin, 2 * share)
    return thin
