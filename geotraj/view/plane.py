"""The flat map on which a result is drawn: the layer's own coordinates wherever they will do."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely
from geopandas import GeoSeries
from pyproj import Proj

from geotraj.core.kernels import Array
from geotraj.ground.packed import Lines, offsets_of, pack_lines, sum_by_line, unpack_lines
from geotraj.ground.space import Ground

POLAR = 80
"""Tracks that pass this latitude, and stay above half of it, may need a map about the pole."""
STRAIGHT = 0.02
"""As a share of the distance from the Earth's axis: a longer segment is drawn as a curve."""
MOST_PIECES = 32


@dataclass(frozen=True)
class Plane:
    """The layer's "own" coordinates; "degrees" that run on past 180°; or "polar" metres.

    `middle` is the longitude in the middle of the map, and `pole` the latitude of the nearer pole.
    """

    ground: Ground
    kind: Literal["own", "degrees", "polar"] = "own"
    middle: float = 0.0
    pole: float = 90.0

    @classmethod
    def of(cls, lines: Lines) -> "Plane":
        """The plane that shows these lines whole and in their true shape."""
        ground = lines.ground
        if ground.crs is None or ground.geod is None or not len(lines.xy):
            return cls(ground)
        lon, lat = ground.lonlat(lines.points)
        middle, is_cut = _middle(lon, ground.west)
        least, most = np.abs(lat).min(), np.abs(lat).max()
        if most > POLAR and least > POLAR / 2 and 90 - least > 1.25 * (90 - most):
            is_polar_already = ground.crs.is_projected and _holds_pole(ground, lat[0])
            kind: Literal["own", "polar"] = "own" if is_polar_already else "polar"
            x, y, _ = lines.points.mean(axis=0)
            return cls(ground, kind, math.degrees(math.atan2(y, x)), math.copysign(90, lat[0]))
        return cls(ground, "degrees" if ground.crs.is_geographic or is_cut else "own", middle)

    def lines(self, geometry: GeoSeries) -> Array:
        """Lines of the layer, none of them missing, each in one piece on this plane."""
        lines = pack_lines(geometry, self.ground)
        if self.ground.geod is None or not len(lines):
            return unpack_lines(lines.xy, lines.offsets)
        points, offsets = _curved(lines)
        if self.kind == "own":
            return unpack_lines(self.ground.from_metres(points), offsets)
        lon, lat = self.ground.lonlat(points)
        lonlat = np.column_stack([np.unwrap(lon, period=360), lat])
        return unpack_lines(self._place(lonlat, np.diff(offsets)), offsets)

    def areas(self, geometry: GeoSeries) -> Array:
        """Polygons or points on this plane, with the parts that 180° cut joined again."""
        shapes = np.array(geometry.array, object)
        shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None  # Beyond the CRS's reach.
        if self.kind == "own" or shapely.is_missing(shapes).all():
            return shapes
        parts, owners = shapely.get_parts(shapes, return_index=True)
        # Reprojection can make a sliver cross itself, and segmentize may then lose the area.
        parts = shapely.transform(parts, self.ground.to_lonlat)
        parts = shapely.segmentize(shapely.make_valid(parts, method="structure"), 2)
        counts = shapely.get_num_coordinates(parts)
        parts = shapely.transform(parts, lambda lonlat: self._place(lonlat, counts))
        if not shapely.get_dimensions(parts).any():
            shapes[owners] = parts
            return shapes
        return shapely.buffer(shapely.geometrycollections(parts, indices=owners, out=shapes), 0)

    def from_lonlat(self, lonlat: Array) -> Array:
        """(n, 2) degrees on the polar plane."""
        return np.column_stack(self._polar(lonlat[:, 0] % 360, lonlat[:, 1]))

    def to_lonlat(self, xy: Array) -> Array:
        """The inverse of `from_lonlat`."""
        return np.column_stack(self._polar(xy[:, 0], xy[:, 1], inverse=True))

    def metres(self, x: float, y: float) -> tuple[float, float]:
        """The length on the ground of one unit of x and of y, at a place on the plane."""
        if self.kind == "degrees":
            degree = math.radians(self.ground.radius)
            return degree * math.cos(math.radians(y)), degree
        if self.kind == "polar" or self.ground.geod is None:
            return self.ground.unit, self.ground.unit
        ends = self.ground.to_metres(np.array([[x, y], [x + 1, y]]))
        return (float(np.linalg.norm(ends[1] - ends[0])),) * 2

    @property
    def _polar(self) -> Proj:
        return Proj(proj="aeqd", lat_0=self.pole, lon_0=self.middle, R=self.ground.radius)

    def _place(self, lonlat: Array, counts: Array) -> Array:
        """Runs of degrees on this plane, each turned about the globe to lie nearest the middle."""
        if self.kind == "polar":
            return self.from_lonlat(lonlat)
        means = sum_by_line(lonlat[:, 0], offsets_of(counts)) / np.maximum(counts, 1)
        turns = np.repeat(np.round((self.middle - means) / 360), counts)
        return np.column_stack([lonlat[:, 0] + 360 * turns, lonlat[:, 1]])


def _middle(lon: Array, west: float) -> tuple[float, bool]:
    """The longitude to centre on, and whether the edge of the layer's map parts the data."""
    lon = np.sort((lon - west) % 360 + west)
    gaps = np.diff(lon, append=lon[0] + 360)
    widest = int(gaps.argmax())
    if gaps[widest] < gaps[-1] + 20:
        return west + 180, gaps[-1] < 20
    return float(lon[widest] + gaps[widest] / 2 + 180), True


def _holds_pole(ground: Ground, latitude: float) -> bool:
    """Whether a projection draws the pole as one point, and not as a line."""
    pole = math.copysign(90, latitude)
    one, other = ground.from_lonlat(np.array([[0, pole], [90, pole]]))
    return bool(np.isfinite(one).all() and np.allclose(one, other, atol=1))


def _curved(lines: Lines) -> tuple[Array, Array]:
    """The points and offsets of the lines, with more points along each long geodesic."""
    from_axis = np.hypot(*lines.points[:, :2].T) + 1
    pieces = np.ceil(lines.steps / (STRAIGHT * from_axis)).clip(1, MOST_PIECES).astype(np.int64)
    ends, starts = np.repeat(np.arange(len(pieces)), pieces), offsets_of(pieces)
    fractions = (np.arange(len(ends)) - starts[ends] + 1) / pieces[ends]
    points, new = lines.points[ends], fractions < 1
    points[new] = lines.ground.between(lines.points[ends[new] - 1], points[new], fractions[new])
    return points, starts[lines.offsets]
