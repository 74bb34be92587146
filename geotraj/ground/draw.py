"""New geometries from metres: outlines and connecting lines, cut where the layer's map ends."""

import numpy as np
import shapely

from geotraj.core.kernels import Array
from geotraj.ground.antimeridian import cut
from geotraj.ground.local import HORIZON, flatten, local_frames, unflatten
from geotraj.ground.packed import unpack_lines
from geotraj.ground.space import Ground

ARC_POINTS = 17
SNUG = 0.3
"""shapely's ratio for a concave hull. Less makes spikes; more spans an anchorage's channel."""


def outlines(
    ground: Ground, points: Array, offsets: Array, margins: Array, *, snug: bool = False
) -> Array:
    """For each run of points, its hull grown by a margin, in the layer's coordinates.

    The hull is convex, unless it is `snug` and so leaves out its empty bays.
    """
    if len(offsets) < 2:
        return np.empty(0, object)
    flat = flatten(ground, points, offsets)
    doubled = unpack_lines(np.repeat(flat, 2, axis=0), 2 * offsets)  # A line needs two vertices.
    margins = np.maximum(margins, 1e-11 * np.abs(points).max())  # Less is lost in rounding.
    hulls = shapely.concave_hull(doubled, SNUG) if snug else shapely.convex_hull(doubled)
    shapes = shapely.buffer(hulls, margins, quad_segs=4)
    if ground.geod is None:
        return on_map(ground, shapes, shapely.get_coordinates(shapes))
    shapes = shapely.segmentize(shapes, shapely.length(shapes) / 32)
    corners, owners = shapely.get_coordinates(shapes, return_index=True)
    frames = local_frames(ground, points, offsets)
    shapes = on_map(ground, shapes, unflatten(corners, frames[owners]))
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
    return on_map(ground, unpack_lines(points[:, :2], np.arange(len(starts) + 1) * count), points)


def on_map(ground: Ground, shapes: Array, points: Array) -> Array:
    """The shapes with their vertices moved to the given points."""
    if ground.geod is None:
        return shapely.set_coordinates(shapes, ground.from_metres(points))
    lon, lat = ground.lonlat(points)
    centre = np.array([ground.west + 180, 0])  # The map's edge is 180° from it.
    lonlat = np.column_stack([(lon - ground.west) % 360 - 180, lat])
    shapes = cut(shapely.set_coordinates(shapes, lonlat))
    return shapely.transform(shapes, lambda lonlat: ground.from_lonlat(lonlat + centre))
