"""New geometries from metres: outlines and connecting lines, cut where the layer's map ends."""

import numpy as np
import shapely

from geotraj.ground.local import HORIZON, flatten, local_frames, unflatten
from geotraj.ground.packed import unpack_lines
from geotraj.ground.space import Ground
from geotraj.runtime import Array

ARC_POINTS = 17


def outlines(ground: Ground, points: Array, offsets: Array, margins: Array) -> Array:
    """For each run of points, its convex hull grown by a margin, in the layer's coordinates."""
    if len(offsets) < 2:
        return np.empty(0, object)
    flat = flatten(ground, points, offsets)
    doubled = unpack_lines(np.repeat(flat, 2, axis=0), 2 * offsets)  # A line needs two vertices.
    margins = np.maximum(margins, 1e-11 * np.abs(points).max())  # Less is lost in rounding.
    shapes = shapely.buffer(shapely.convex_hull(doubled), margins, quad_segs=4)
    if ground.geod is None:
        return _on_map(ground, shapes, shapely.get_coordinates(shapes))
    shapes = shapely.segmentize(shapes, shapely.length(shapes) / 32)
    corners, owners = shapely.get_coordinates(shapes, return_index=True)
    frames = local_frames(ground, points, offsets)
    shapes = _on_map(ground, shapes, unflatten(corners, frames[owners]))
    reach = np.maximum.reduceat(np.linalg.norm(flat, axis=1), offsets[:-1])
    for run in np.flatnonzero(reach > ground.radius * np.tan(HORIZON)):
        shapes[run] = _belt(ground, points[offsets[run] : offsets[run + 1]])
    return shapes


def _belt(ground: Ground, points: Array) -> shapely.Geometry:
    """The latitudes that the points span, all round the world: no hull holds so wide a spread."""
    lat = ground.lonlat(points)[1]
    south, north = max(lat.min() - 1, -90), min(lat.max() + 1, 90)
    belt = shapely.segmentize(shapely.box(ground.west, south, ground.west + 360, north), 5)
    return shapely.transform(belt, ground.from_lonlat)


def connections(ground: Ground, starts: Array, ends: Array) -> Array:
    """The shortest line on the ground from each start to its end, in the layer's coordinates."""
    count = ARC_POINTS if ground.geod else 2
    fractions = np.tile(np.linspace(0, 1, count), len(starts))
    points = ground.between(starts.repeat(count, axis=0), ends.repeat(count, axis=0), fractions)
    return _on_map(ground, unpack_lines(points[:, :2], np.arange(len(starts) + 1) * count), points)


def _on_map(ground: Ground, shapes: Array, points: Array) -> Array:
    """The shapes with their vertices moved to the given points."""
    if ground.geod is None:
        return shapely.set_coordinates(shapes, ground.from_metres(points))
    lon, lat = ground.lonlat(points)
    lon = (lon - ground.west) % 360 + ground.west
    shapes = shapely.set_coordinates(shapes, np.column_stack([lon, lat]))
    owners = shapely.get_coordinates(shapes, return_index=True)[1]
    for row in np.unique(owners[1:][(np.abs(np.diff(lon)) > 180) & (np.diff(owners) == 0)]):
        shapes[row] = _cut(shapes[row], ground.west)
    return shapely.transform(shapes, ground.from_lonlat)


def _cut(shape: shapely.Geometry, west: float) -> shapely.Geometry:
    """A lon/lat line or ring that jumps across the map's edge, as parts that end there."""
    lonlat = shapely.get_coordinates(shape)
    lonlat[:, 0] = np.unwrap(lonlat[:, 0], period=360)
    is_area = isinstance(shape, shapely.Polygon)
    if is_area and abs(lonlat[-1, 0] - lonlat[0, 0]) > 180:  # It goes round a pole.
        pole = np.copysign(90, lonlat[0, 1])
        lonlat = np.vstack([lonlat, [lonlat[-1, 0], pole], [lonlat[0, 0], pole]])
    build = shapely.Polygon if is_area else shapely.LineString
    turns = [build(lonlat + np.array([shift, 0])) for shift in (0, -360, 360)]
    parts = shapely.get_parts(shapely.clip_by_rect(turns, west, -91, west + 360, 91))
    parts = parts[~shapely.is_empty(parts)]
    if is_area:
        return shapely.union_all(shapely.make_valid(parts))
    return shapely.multilinestrings(parts) if len(parts) > 1 else parts[0]
