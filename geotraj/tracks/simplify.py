"""Thinning lines to the vertices that matter."""

import numpy as np
import shapely
from geopandas import GeoSeries

from geotraj.core import checks
from geotraj.core.defaults import SIMPLIFY_METHODS
from geotraj.core.kernels import Array, in_chunks, kernel, plain
from geotraj.core.progress import Progress, reporting
from geotraj.ground.local import flatten
from geotraj.ground.packed import (
    Layer,
    Lines,
    geometry_of,
    heights,
    own_plane,
    pack_lines,
    unpack_lines,
)
from geotraj.ground.space import Ground

CHUNK = 1 << 16


def simplify(
    tracks: Layer,
    tolerance: float,
    *,
    method: str = SIMPLIFY_METHODS[0],
    progress: Progress | None = None,
) -> Layer:
    """The same rows, each line thinned to some of its own vertices. Both ends always stay.

    Parameters
    ----------
    tracks
        A GeoDataFrame or GeoSeries of lines, in any CRS.
    tolerance
        Metres on the ground.
    method
        "douglas-peucker" keeps the line within `tolerance` of every vertex that it drops.
        "radial" drops each vertex within `tolerance` of the last one kept.
    progress
        Called with the fraction done and the name of the step; it may raise to cancel.

    Examples
    --------
    >>> line = GeoSeries.from_wkt(["LINESTRING (0 0, 5 0.1, 10 0, 10 10)"])
    >>> simplify(line, 1)[0].wkt
    'LINESTRING (0 0, 10 0, 10 10)'
    """
    with reporting(progress):
        return simplified(tracks, tolerance, method)


def simplified(tracks: Layer, tolerance: float, method: str, ground: Ground | None = None) -> Layer:
    """`simplify`, on the tracks' own ground unless one is given."""
    tolerance = checks.positive("tolerance", tolerance, or_zero=True)
    checks.choice("method", method, SIMPLIFY_METHODS)
    geometry = geometry_of(tracks)
    if method != "radial" and not (ground and ground.geod) and (plane := own_plane(geometry)):
        thinned = _thinned_in_plane(np.asarray(geometry.array), tolerance / plane.unit)
    else:
        thinned = _thinned_on_the_ground(geometry, pack_lines(geometry, ground), tolerance, method)
    result = GeoSeries(thinned, index=geometry.index, crs=geometry.crs, name=geometry.name)
    return result if isinstance(tracks, GeoSeries) else tracks.set_geometry(result.array)


def kept_vertices(
    lines: Lines, tolerance: float | Array, method: str = SIMPLIFY_METHODS[0]
) -> Array:
    """Which of `lines.points` survive thinning, at one tolerance in metres or one for each line."""
    tolerances = plain(np.broadcast_to(tolerance, len(lines)))
    thin = _thin_radially if method == "radial" else _thin_by_douglas_peucker
    kept = np.zeros(len(lines.points), dtype=bool)

    def thin_chunk(start: int, stop: int) -> None:
        offsets = lines.offsets[start : stop + 1]
        vertices = slice(offsets[0], offsets[-1])
        part = Lines(lines.xy[vertices], lines.points[vertices], offsets - offsets[0], lines.ground)
        thin(part, tolerances[start:stop], kept[vertices])

    in_chunks(thin_chunk, len(lines), CHUNK * len(lines) // max(1, len(kept)), "Thinning")
    present = lines.counts > 0
    kept[lines.offsets[:-1][present]] = kept[lines.offsets[1:][present] - 1] = True
    return kept


def _thinned_in_plane(shapes: Array, tolerance: float) -> Array:
    """Douglas-Peucker on LineStrings as they are, which spares unpacking them."""
    thinned = np.empty_like(shapes)

    def thin(start: int, stop: int) -> None:
        thinned[start:stop] = shapely.simplify(
            shapes[start:stop], tolerance, preserve_topology=False
        )

    size = CHUNK * len(shapes) // max(1, shapely.get_num_coordinates(shapes).sum())
    in_chunks(thin, len(shapes), size, "Thinning")
    return thinned


def _thinned_on_the_ground(
    geometry: GeoSeries, lines: Lines, tolerance: float, method: str
) -> Array:
    """LineStrings of the kept vertices, exactly as they were given."""
    shapes = np.asarray(geometry.array)
    kept = np.flatnonzero(kept_vertices(lines, tolerance, method))
    xy, offsets = lines.xy.take(kept, axis=0), np.searchsorted(kept, lines.offsets)
    thinned = unpack_lines(xy, offsets)
    if (raised := shapely.has_z(shapes)).any():
        xyz = np.column_stack([xy, heights(shapes, lines)[kept]])
        thinned[raised] = unpack_lines(xyz, offsets)[raised]
    thinned[lines.counts == 0] = shapes[lines.counts == 0]
    return thinned


def _thin_by_douglas_peucker(lines: Lines, tolerances: Array, kept: Array) -> None:
    """Each vertex carries its number through shapely as Z, which tells which ones were kept."""
    flat = flatten(lines.ground, lines.points, lines.offsets)
    numbered = unpack_lines(np.column_stack([flat, np.arange(len(flat))]), lines.offsets)
    thinned = shapely.simplify(numbered, tolerances, preserve_topology=False)
    kept[shapely.get_coordinates(thinned, include_z=True)[:, 2].astype(np.int64)] = True


def _thin_radially(lines: Lines, tolerances: Array, kept: Array) -> None:
    distinct, which = np.unique(tolerances, return_inverse=True)
    chords = np.array([lines.ground.chord(metres) for metres in distinct])
    _beyond_last_kept(lines.points, lines.offsets, chords[which], kept)


@kernel
def _beyond_last_kept(points: Array, offsets: Array, reaches: Array, kept: Array) -> None:
    """Mark each vertex that lies further than its line's reach from the last one marked."""
    for line in range(len(reaches)):
        last = offsets[line]
        for vertex in range(last + 1, offsets[line + 1]):
            squared = 0.0
            for axis in range(points.shape[1]):
                squared += (points[vertex, axis] - points[last, axis]) ** 2
            if squared > reaches[line] ** 2:
                kept[vertex], last = True, vertex
