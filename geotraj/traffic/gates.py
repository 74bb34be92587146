"""`crossings`: who crossed a line or entered an area, when, which way and how fast."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_chunks
from geotraj.core.progress import Progress, reporting
from geotraj.ground.antimeridian import cut
from geotraj.ground.packed import Layer, geometry_of, offsets_of
from geotraj.ground.space import Ground, bounding_box
from geotraj.io.fixes import Fixes, points_at
from geotraj.traffic.contacts import Edges, contacts
from geotraj.traffic.paths import Paths, unwrapped
from geotraj.traffic.positions import (
    at,
    first_and_last,
)
from geotraj.traffic.travel import Travel, labels_of, same_world

CHUNK = 1 << 16
REDRAWN = 64
"""A gate's edges are cut to this share of its length, to keep their course in another CRS."""


def crossings(
    data: Layer | Fixes,
    gates: Layer | shapely.Geometry,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> GeoDataFrame:
    """A point for each crossing of a line and each visit to a polygon, by track and then time.

    To cross is to pass from one side to the other: a track that touches a line and turns back
    has not crossed, and a ship that lay on it and went on has crossed once. A visit lasts
    through the mover's stops.

    Parameters
    ----------
    data
        Fixes, or lines, which give no times and no speed. It may be a Dask frame.
    gates
        A layer of lines and polygons in any CRS, or one shapely geometry in that of the data.
    progress
        Called with the fraction done and the name of the step; it may raise to cancel.
    **options
        Those of `build_tracks`, such as `id`, `time`, `clip`, `start` and `end`.

    Returns
    -------
    The columns `gate` (its label in the index), `name` if the gates have one, `track_id`,
    `mover`, `time`, `direction` (1 towards the gate's left or into a polygon, -1 towards its
    right, 0 where first seen inside) and `speed` (metres a second). With a polygon among the
    gates, also `t_end`, `duration` (seconds) and `partial`, where the record begins or ends
    inside. Then the tracks' own columns.

    Examples
    --------
    >>> import geopandas, pandas
    >>> times = pandas.date_range("2024-05-01", periods=3, freq="min")
    >>> places = geopandas.points_from_xy([0, 600, 1200], [0, 0, 0])
    >>> ship = GeoDataFrame({"time": times}, geometry=places)
    >>> met = crossings(ship, shapely.LineString([(900, -50), (900, 50)])).iloc[0]
    >>> str(met.time), int(met.direction), float(met.speed)
    ('2024-05-01 00:01:30', -1, 10.0)
    """
    gates = checked_gates(gates)
    with reporting(progress):
        return crossings_of(Travel.of(data, options), gates)


def checked_gates(gates: Any) -> Layer | shapely.Geometry:
    """The gates, if each is a line or a polygon with a place and a size."""
    layer = GeoSeries([gates]) if isinstance(gates, shapely.Geometry) else geometry_of(gates)
    if layer.empty:
        raise GeotrajError("There are no gates; give at least one line or polygon.")
    shapes = np.asarray(layer.array)
    with np.errstate(invalid="ignore"):
        lengths, areas = shapely.length(shapes), shapely.area(shapely.convex_hull(shapes))
    lengths[(shapely.get_dimensions(shapes) == 2) & (areas == 0)] = 0
    usable = np.isfinite(lengths) & (lengths > 0) & (layer.geom_type != "GeometryCollection")
    if not usable.all():
        raise GeotrajError(
            f"Gate {usable.idxmin()} must be a line or a polygon of some size; mend or drop it, "
            "or buffer it if it is a point."
        )
    return gates


def crossings_of(travel: Travel, gates: Layer | shapely.Geometry) -> GeoDataFrame:
    """As `crossings`, of checked gates."""
    ground = travel.lines.ground
    if isinstance(gates, shapely.Geometry):
        gates = GeoSeries([gates], crs=ground.crs)
    same_world(geometry_of(gates), ground, "gates")
    drawn, paths = _Gates.of(geometry_of(gates), ground), Paths.of(travel)
    n_paths = len(paths.offsets) - 1
    parts = in_chunks(
        lambda i, j: _crossings(paths.part(i, min(j, n_paths)), drawn, ground),
        max(n_paths, 1),
        CHUNK * n_paths // max(1, len(paths.xy)),
        "Crossing gates",
    )
    met = _Crossings(*map(np.concatenate, zip(*parts, strict=True)))

    which = {"gate": labels_of(gates).take(met.gate)}
    if "name" in getattr(gates, "columns", ()):
        which["name"] = gates["name"].array.take(met.gate)
    ours = {"time": travel.times(met.start), "direction": met.direction, "speed": met.speed}
    if drawn.is_area.any():
        ours |= {"t_end": travel.times(met.end), "duration": (met.end - met.start).round(3)}
        ours["partial"] = met.partial
    return travel.layer(met.track, which, ours, points_at(met.xy))


class _Gates(NamedTuple):
    """The gates in the plane of the paths: the layer's own, or else degrees.

    Paths that run on past 180° meet copies of the gates, a whole turn further on.
    """

    shapes: Array
    is_area: Array
    in_degrees: bool
    copies: dict[Any, tuple[Edges, Array]]

    @classmethod
    def of(cls, gates: GeoSeries, ground: Ground) -> "_Gates":
        shapes = shapely.force_2d(np.asarray(gates.array))
        is_area = shapely.get_dimensions(shapes) == 2
        shapes[~is_area] = shapely.line_merge(shapes[~is_area], directed=True)
        in_degrees = ground.geod is not None or gates.crs != ground.crs
        if in_degrees:
            shapes = _in_degrees(shapes, is_area, gates.crs, ground.crs)
        shapes[is_area] = shapely.make_valid(
            shapes[is_area], method="structure", keep_collapsed=False
        )
        return cls(shapes, is_area, in_degrees, {})

    def about(self, xy: Array) -> tuple[Edges, Array]:
        """The gates' edges and shapes, for as many turns of the globe as `xy` spans."""
        turns = range(1)
        if self.in_degrees and len(xy):
            (west, _), (east, _) = bounding_box(xy)
            least, _, most, _ = shapely.total_bounds(self.shapes)
            turns = range(
                min(0, -int((most - west) // 360)), max(0, int((east - least) // 360)) + 1
            )
        if turns not in self.copies:
            shifts = [np.array([360.0 * turn, 0]) for turn in turns]
            shapes = np.concatenate([shapely.transform(self.shapes, by.__add__) for by in shifts])
            outlines = np.where(np.tile(self.is_area, len(turns)), shapely.boundary(shapes), shapes)
            parts, gates = shapely.get_parts(outlines, return_index=True)
            vertices, part = shapely.get_coordinates(parts, return_index=True)
            self.copies[turns] = Edges.of(vertices, part, gates % len(self.shapes)), shapes
        return self.copies[turns]


class _Crossings(NamedTuple):
    """Crossings and visits. `gate` and `track` are positions; `start` and `end` are seconds."""

    gate: Array
    track: Array
    direction: Array
    partial: Array
    start: Array
    end: Array
    speed: Array
    xy: Array


def _in_degrees(shapes: Array, is_area: Array, crs: Any, of_data: Any) -> Array:
    """The shapes in longitude and latitude on the data's datum, each line in one piece."""
    own = Ground.of(crs, shapely.get_coordinates(shapes))
    if crs.is_projected:
        shapes = shapely.segmentize(shapes, shapely.length(shapes) / REDRAWN)
    if crs.geodetic_crs != of_data.geodetic_crs:
        own = Ground(of_data.geodetic_crs)
        shapes = np.asarray(GeoSeries(shapes, crs=crs).to_crs(own.crs).array)
    shapes = shapely.transform(shapes, own.to_lonlat)
    shapes[is_area] = cut(shapes[is_area])
    parts = shapely.get_parts(shapes[~is_area])
    offsets = offsets_of(shapely.get_num_coordinates(parts))
    lonlat = unwrapped(shapely.get_coordinates(parts), offsets)
    shapes[~is_area] = shapely.set_coordinates(shapes[~is_area], lonlat)
    return shapes


def _crossings(paths: Paths, gates: _Gates, ground: Ground) -> _Crossings:
    paths = paths.in_degrees(ground) if gates.in_degrees and len(paths.xy) else paths
    edges, shapes = gates.about(paths.xy)
    met = contacts(paths.xy, paths.offsets, edges, paths.stops)
    of_area = gates.is_area[met.gate]
    crossed = ~of_area & (met.turn != 0)
    gate, first, direction = met.gate[crossed], met.first[crossed], met.turn[crossed]
    last, partial = np.full(len(gate), np.nan), np.zeros(len(gate), bool)
    if gates.is_area.any():
        borders = met.gate[of_area], met.first[of_area], met.last[of_area]
        visited, entry, leaving = _visits(paths, shapes, gates.is_area, *borders)
        path = paths.offsets.searchsorted(entry, "right")
        began, ended = entry == paths.offsets[path - 1], leaving == paths.offsets[path] - 1
        gate, first = np.append(gate, visited), np.append(first, entry)
        direction, partial = np.append(direction, ~began), np.append(partial, began | ended)
        last = np.append(last, at(paths.seconds, leaving))

    order = np.argsort(first, kind="stable")
    gate, first, last = gate[order], first[order], last[order]
    direction, partial = direction[order], partial[order]
    step = np.where(direction == 0, first, np.ceil(first) - 1).astype(np.int64)
    metres = ground.distance(*(paths.points.take(ends, axis=0) for ends in (step, step + 1)))
    with np.errstate(divide="ignore", invalid="ignore"):
        speed = metres / (paths.seconds[step + 1] - paths.seconds[step])
    xy = at(paths.xy, first)
    if gates.in_degrees:
        outside = (xy[:, 0] < ground.west) | (xy[:, 0] > ground.west + 360)
        xy[outside, 0] = (xy[outside, 0] - ground.west) % 360 + ground.west
        xy = ground.from_lonlat(xy)
    start, last = at(paths.seconds, first).round(3), last.round(3)  # Most formats hold no more.
    return _Crossings(gate, paths.tracks[step], direction, partial, start, last, speed, xy)


def _visits(
    paths: Paths, shapes: Array, is_area: Array, gate: Array, first: Array, last: Array
) -> tuple[Array, Array, Array]:
    """The gate of each visit, and the positions at which it begins and ends.

    Between two contacts with a border, a path is wholly inside or wholly outside, so one point
    of that stretch decides. The border itself counts as inside.
    """
    n_gates, n_paths, offsets = len(is_area), len(paths.offsets) - 1, paths.offsets
    areas = np.where(np.tile(is_area, len(shapes) // n_gates), shapes, np.array(None))
    starts = shapely.points(paths.xy[offsets[:-1]])
    began, within = shapely.STRtree(areas).query(starts)
    keys = gate * n_paths + np.searchsorted(offsets, first, side="right") - 1
    pairs = np.sort(np.append(keys, within % n_gates * n_paths + began))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    ends = offsets[pairs % n_paths], offsets[pairs % n_paths + 1] - 1
    keys = np.concatenate([pairs, keys, pairs])
    order = np.argsort(keys, kind="stable")
    first, last = (np.concatenate([ends[0], inner, ends[1]])[order] for inner in (first, last))
    keys = keys[order]

    stretches = np.flatnonzero(keys[1:] == keys[:-1])
    middles = at(paths.xy, (last[stretches] + first[stretches + 1]) / 2)
    joined = np.zeros(len(keys), bool)
    copies = shapely.from_wkb(shapely.to_wkb(areas))  # Threads cannot share a prepared shape.
    shapely.prepare(copies)
    for copy in copies.reshape(-1, n_gates):
        joined[stretches + 1] |= shapely.intersects_xy(copy[keys[stretches] // n_paths], middles)
    heads, tails = first_and_last(~joined)
    lasting = last[tails] > first[heads]
    return keys[heads[lasting]] // n_paths, first[heads[lasting]], last[tails[lasting]]
