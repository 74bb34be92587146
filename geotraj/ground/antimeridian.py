"""Cutting shapes at 180°, where maps and GeoJSON end, and joining such lines again."""

import numpy as np
import shapely
from shapely import GeometryType

from geotraj.core.kernels import Array

_LINES = (GeometryType.LINESTRING, GeometryType.MULTILINESTRING)
_AREAS = (GeometryType.POLYGON, GeometryType.MULTIPOLYGON)


def cut(shapes: Array) -> Array:
    """Lon/lat shapes within ±180, those that cross it in parts."""
    west, _, east, _ = shapely.bounds(shapes).T
    odd = (east - west > 180) | (west < -180) | (east > 180)
    kinds, shapes = shapely.get_type_id(shapes), shapes.copy()
    lines, areas = odd & np.isin(kinds, _LINES), odd & np.isin(kinds, _AREAS)
    if lines.any():
        shapes[lines] = _cut_lines(shapes[lines])
    shapes[areas] = [_cut_area(area) for area in shapes[areas]]
    points = odd & ~lines & ~areas
    shapes[points] = shapely.transform(shapes[points], _wrapped, include_z=None)
    return shapes


def rejoin(shapes: Array) -> Array:
    """The shapes with each line of one part, or cut only at 180°, as a LineString."""
    rows = np.flatnonzero(shapely.get_type_id(shapes) == GeometryType.MULTILINESTRING)
    rows = rows[~shapely.is_empty(shapes[rows])]
    if not rows.size:
        return shapes
    points, parts, owners = _vertices(shapes[rows])
    ends = np.flatnonzero((parts[1:] != parts[:-1]) & (owners[1:] == owners[:-1]))
    a, b = points[ends], points[ends + 1]
    meet = (np.abs(a[:, 0]) == 180) & (a[:, 0] == -b[:, 0]) & (a[:, 1] == b[:, 1])
    keep = ~np.isin(owners, owners[ends[~meet]])
    ends = ends[meet]
    keep[ends + 1] = False
    keep[ends[_made_by_cut(points[ends - 1], points[ends], points[ends + 2])]] = False
    whole, indices = np.unique(owners[keep], return_inverse=True)
    shapes = shapes.copy()
    if whole.size:
        shapes[rows[whole]] = shapely.linestrings(points[keep], indices=indices)
    return shapes


def _vertices(lines: Array) -> tuple[Array, Array, Array]:
    """Every vertex, the part that it is in, and the row that it is in."""
    parts, owners = shapely.get_parts(lines, return_index=True)
    include_z = bool(shapely.has_z(lines).all())
    points, part = shapely.get_coordinates(parts, include_z=include_z, return_index=True)
    return points, part, owners[part]


def _wrapped(points: Array) -> Array:
    points = points.copy()
    outside = np.abs(points[:, 0]) > 180
    points[outside, 0] = (points[outside, 0] + 180) % 360 - 180
    return points


def _crossing(a: Array, b: Array) -> Array:
    """Where each step from `a` to `b` meets 180°, on a's side of the map."""
    edge = np.copysign(180, a[:, 0])
    span = b[:, 0] + 2 * edge - a[:, 0]
    fraction = np.divide(edge - a[:, 0], span, out=np.zeros(len(a)), where=span != 0)
    points = a + (b - a) * fraction[:, None]
    points[:, 0] = edge
    return points


def _made_by_cut(before: Array, joint: Array, after: Array) -> Array:
    return np.abs(_crossing(before, after)[:, 1] - joint[:, 1]) < 1e-7


def _cut_lines(lines: Array) -> Array:
    points, parts, owners = _vertices(lines)
    points = _wrapped(points)
    steps = np.flatnonzero((np.abs(np.diff(points[:, 0])) > 180) & (np.diff(parts) == 0))
    joints = np.repeat(_crossing(points[steps], points[steps + 1]), 2, axis=0)
    joints[1::2, 0] *= -1
    places = np.repeat(steps + 1, 2)
    begins = np.insert(np.diff(parts, prepend=-1) > 0, places, np.tile([False, True], len(steps)))
    points, owners = np.insert(points, places, joints, 0), np.insert(owners, places, owners[places])
    pieces = shapely.linestrings(points, indices=np.cumsum(begins) - 1)
    lines = shapely.multilinestrings(pieces, indices=owners[begins])
    return np.where(shapely.get_num_geometries(lines) == 1, shapely.get_geometry(lines, 0), lines)


def _cut_area(area: shapely.Geometry) -> shapely.Geometry:
    pieces = []
    for polygon in shapely.get_parts(area):
        xy = shapely.get_coordinates(polygon)
        jumps = np.abs(np.diff(xy[:, 0]))
        if ((jumps > 180) & (jumps < 360)).any():
            turns = np.round((np.unwrap(xy[:, 0], period=360) - xy[:, 0]) / 360)
            xy[:, 0] += 360 * turns  # Whole turns, or rounding would leave the ring open.
        ring = shapely.get_num_coordinates(polygon.exterior)
        if abs(xy[0, 0] - xy[ring - 1, 0]) > 180:  # It goes round a pole.
            pole = np.copysign(90, xy[0, 1])
            polygon = shapely.Polygon([*xy[:ring], (xy[ring - 1, 0], pole), (xy[0, 0], pole)])
        else:
            polygon = shapely.set_coordinates(shapely.force_2d(polygon), xy)
        for turn in -360, 0, 360:
            moved = shapely.transform(polygon, lambda xy, turn=turn: xy + np.array([turn, 0]))
            inside = shapely.make_valid(moved).intersection(shapely.box(-180, -90, 180, 90))
            pieces += [piece for piece in shapely.get_parts(inside) if piece.area > 0]
    return shapely.union_all(pieces) if pieces else area
