"""Geometries as packed coordinates and offsets, with their metres."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from shapely import GeometryType

from geotraj.core.caching import cached_property
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, plain
from geotraj.ground.space import Ground

Layer: TypeAlias = GeoDataFrame | GeoSeries
JOINT = 1e-3
"""Parts of a line join if the metres between them are fewer: a cut at 180° is not exact."""


@dataclass(frozen=True)
class Lines:
    """Line i has the vertices offsets[i]:offsets[i + 1]; a missing or empty line has none.

    `xy` holds them in the layer's coordinates, and `points` in metres.
    """

    xy: Array
    points: Array
    offsets: Array
    ground: Ground

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> Array:
        """The number of vertices of each line."""
        return np.diff(self.offsets)

    @cached_property
    def steps(self) -> Array:
        """Metres from the previous vertex to each vertex; 0 for the first of a line."""
        return self.ground.steps(self.points, self.offsets)

    @cached_property
    def lengths(self) -> Array:
        """Metres along each line; 0 for one with no vertices."""
        return sum_by_line(self.steps, self.offsets)

    @cached_property
    def ends(self) -> Array:
        """(n, 2, d): the first and the last point of each line; NaN for one with no vertices."""
        ends = np.full((len(self), 2, self.points.shape[1]), np.nan)
        present = self.counts > 0
        ends[present, 0] = self.points[self.offsets[:-1][present]]
        ends[present, 1] = self.points[self.offsets[1:][present] - 1]
        return ends


def sum_by_line(values: Array, offsets: Array) -> Array:
    """The sum of the per-vertex values of each line; 0 for one with no vertices."""
    sums = np.zeros((len(offsets) - 1, *values.shape[1:]))
    present = np.diff(offsets) > 0
    sums[present] = np.add.reduceat(values, offsets[:-1][present])
    return sums


def offsets_of(counts: Array) -> Array:
    """Where each run begins, and the last one ends, given their lengths."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def geometry_of(layer: Any) -> GeoSeries:
    """The geometry column of a GeoDataFrame, or the GeoSeries itself."""
    if isinstance(layer, GeoSeries):
        return layer
    if isinstance(layer, GeoDataFrame) and layer.active_geometry_name in layer.columns:
        return layer.geometry
    raise GeotrajError(
        f"Expected a GeoDataFrame or GeoSeries with geometry, not a {type(layer).__name__}; "
        "geotraj.read opens a file as one."
    )


def point_coordinates(layer: Layer) -> Array:
    """(n, 2) coordinates of a layer of points; NaN for a missing or empty one."""
    shapes = _shapes(layer, (GeometryType.POINT, GeometryType.MULTIPOINT), "points")
    xy, owners = shapely.get_coordinates(shapes, return_index=True)
    if (repeated := np.flatnonzero(owners[1:] == owners[:-1])).size:
        raise GeotrajError(
            f"Row {layer.index[owners[repeated[0]]]} holds several points; "
            "split it into one row for each (explode, or Multipart to singleparts)."
        )
    if len(xy) == len(shapes):
        return xy
    padded = np.full((len(shapes), 2), np.nan)
    padded[owners] = xy
    return padded


def pack_lines(layer: Layer, ground: Ground | None = None) -> Lines:
    """The lines of a layer, on their own ground unless one is given. Z and M are left out."""
    kinds = GeometryType.LINESTRING, GeometryType.LINEARRING, GeometryType.MULTILINESTRING
    shapes = _shapes(layer, kinds, "lines")
    xy = plain(shapely.get_coordinates(shapes))
    offsets = offsets_of(shapely.get_num_coordinates(shapes))
    if not np.isfinite(xy).all():
        row = np.searchsorted(offsets, np.isfinite(xy).all(axis=1).argmin(), side="right") - 1
        raise GeotrajError(
            f"Row {layer.index[row]} has a coordinate that is NaN or infinite; mend or drop it."
        )
    ground = ground or Ground.of(layer.crs, xy)
    lines = Lines(xy, ground.to_metres(xy), offsets, ground)
    several = (shapely.get_num_geometries(shapes) > 1).any()
    return _joined(lines, shapes, layer.index) if several else lines


def own_plane(geometry: GeoSeries) -> Ground | None:
    """The ground, if shapely can measure these as they are: plain lines in a true plane."""
    shapes, crs = np.asarray(geometry.array), geometry.crs
    if not len(shapes) or (crs is not None and crs.is_geographic):
        return None
    if (shapely.get_type_id(shapes) != GeometryType.LINESTRING).any() or shapely.has_m(
        shapes
    ).any():
        return None
    lengths = shapely.length(shapes)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        return None
    ground = Ground.of(crs, shapely.total_bounds(shapes).reshape(2, 2))
    return None if ground.geod else ground


def heights(shapes: Array, lines: Lines) -> Array:
    """The Z of each vertex of the lines that were packed from these shapes; NaN for none."""
    z = shapely.get_coordinates(shapes, include_z=True)[:, 2]
    return z if len(z) == len(lines.xy) else np.delete(z, _joints(shapes)[0])


def unpack_lines(coordinates: Array, offsets: Array) -> Array:
    """LineStrings from packed (n, 2) or (n, 3) coordinates; empty where there are no vertices."""
    if not len(coordinates):
        return np.full(len(offsets[1:]), shapely.LineString())
    return shapely.from_ragged_array(GeometryType.LINESTRING, plain(coordinates), (offsets,))


def _shapes(layer: Layer, kinds: tuple[GeometryType, ...], wanted: str) -> Array:
    shapes = np.asarray(geometry_of(layer).array)
    others = np.flatnonzero(~np.isin(shapely.get_type_id(shapes), (GeometryType.MISSING, *kinds)))
    if (others := others[~shapely.is_empty(shapes[others])]).size:
        kind = shapes[others[0]].geom_type
        advice = "build_tracks makes lines from fixes" if kind == "Point" else "give only those"
        raise GeotrajError(
            f"This needs {wanted}, but row {layer.index[others[0]]} is a {kind}; {advice}."
        )
    return shapes


def _joints(shapes: Array) -> tuple[Array, Array]:
    """The vertices, counted over all shapes, that begin a later part of a line, and their rows."""
    rows = np.flatnonzero(shapely.get_num_geometries(shapes) > 1)
    parts, owners = shapely.get_parts(shapes[rows], return_index=True)
    counts, totals = shapely.get_num_coordinates(parts), shapely.get_num_coordinates(shapes)
    starts = offsets_of(counts)[:-1] - offsets_of(totals[rows])[owners]
    later = (starts > 0) & (counts > 0)
    return (offsets_of(totals)[rows[owners]] + starts)[later], rows[owners][later]


def _joined(lines: Lines, shapes: Array, index: Any) -> Lines:
    """The lines with the parts of each made one, by dropping each repeated vertex."""
    joints, rows = _joints(shapes)
    gaps = lines.ground.distance(lines.points[joints - 1], lines.points[joints])
    if (apart := gaps > (JOINT if lines.ground.crs else 0)).any():
        raise GeotrajError(
            f"The parts of row {index[rows[apart.argmax()]]} do not join end to start; "
            "split it into one row for each (explode, or Multipart to singleparts)."
        )
    xy, points = np.delete(lines.xy, joints, axis=0), np.delete(lines.points, joints, axis=0)
    return Lines(xy, points, lines.offsets - np.searchsorted(joints, lines.offsets), lines.ground)
