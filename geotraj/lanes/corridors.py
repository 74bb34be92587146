"""Polygons about centre lines that hold a given share of their traffic."""

import numpy as np
import shapely
from geopandas import GeoSeries

from geotraj.cluster.rows import runs, spaced, units
from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.ground.draw import on_map
from geotraj.ground.local import flatten, local_frames, unflatten
from geotraj.ground.packed import Lines, pack_lines, unpack_lines
from geotraj.ground.resample import resample

MOST_TRACKS = 200
"""Of one centre line. More would move its edges by under 2% of the traffic."""
FEWEST_SECTIONS, MOST_SECTIONS = 32, 512
"""Between these, a corridor has two sections for each vertex of its centre line."""
POOLED = 2
"""The edges at a section also heed so many sections on each side, which keeps them smooth."""
FENCE = 4.0
"""In interquartile ranges. Tracks further out have taken another way, and no edge goes to them."""
THINNEST = 5e-5
"""Of its length: the least margin of a corridor, so that identical tracks give a polygon too."""


def corridors(
    centres: GeoSeries, tracks: GeoSeries, centre: Array, share: float, spans: Array | None = None
) -> GeoSeries:
    """For each centre line, the polygon that holds this share of the distance its tracks travel.

    `centre` gives each track's centre line by position, or -1. `spans` (n, 2) limits each track to
    a stretch, in metres along it. Each side follows the traffic on that side.
    """
    if checks.positive("share", share) > 1:
        raise GeotrajError(f"share must be above 0 and at most 1, not {share!r}.")
    polygons = np.full(len(centres), shapely.Polygon())
    middles = pack_lines(centres)
    for row, members in enumerate(runs(np.asarray(centre))):
        if len(members):
            lines = pack_lines(tracks.iloc[members], middles.ground)
            stretches = np.outer(lines.lengths, [0, 1]) if spans is None else spans[members]
            polygons[row] = _corridor(middles, row, lines, stretches, share)
    return GeoSeries(polygons, index=centres.index, crs=centres.crs)


def _corridor(middles: Lines, row: int, lines: Lines, spans: Array, share: float) -> object:
    ground, length = middles.ground, middles.lengths[row]
    count = int(np.clip(2 * middles.counts[row], FEWEST_SECTIONS, MOST_SECTIONS))
    points = np.vstack([resample(middles, count, np.array([row]))[0], _marks(lines, spans, count)])
    whole = np.array([0, len(points)])
    middle, marks = np.split(flatten(ground, points, whole), [count])
    left = _headings(middle) @ [[0, 1], [-1, 0]]
    section = _nearest_sections(middle, marks.reshape(-1, count, 2), length / count)
    offset = ((marks - middle[section]) * left[section]).sum(axis=1)
    distance = np.linalg.norm(marks - middle[section], axis=1)
    votes = _votes(section, distance, np.abs(offset), length / count, count)
    edges = _edges(section[votes], offset[votes], len(marks) // count, count, share)
    edges += THINNEST * length * np.array([-1, 1])
    sides = middle[:, None] + edges[:, :, None] * left[:, None]
    corners = np.hstack([sides[:-1], sides[1:]]).reshape(-1, 2)
    hulls = shapely.convex_hull(unpack_lines(corners, 4 * np.arange(count)))
    polygon = shapely.union_all([shapely.Polygon(), *hulls[shapely.area(hulls) > 0]])
    outline = shapely.get_coordinates(polygon)
    if ground.geod:
        outline = unflatten(outline, local_frames(ground, points, whole))
    drawn = on_map(ground, np.array([polygon]), outline)[0]
    return shapely.make_valid(drawn, method="structure", keep_collapsed=False)


def _marks(lines: Lines, spans: Array, count: int) -> Array:
    """So many points, evenly spread, on each of at most MOST_TRACKS stretches, shortest first."""
    rows = np.argsort(np.diff(spans).ravel(), kind="stable")[spaced(len(spans), MOST_TRACKS)]
    along = np.cumsum(lines.steps)
    first, last = (along[lines.offsets[rows]][:, None] + spans[rows]).T
    goals = (first[:, None] + np.outer(last - first, (np.arange(count) + 0.5) / count)).ravel()
    return np.column_stack([np.interp(goals, along, axis) for axis in lines.points.T])


def _nearest_sections(middle: Array, marks: Array, step: float) -> Array:
    """The section nearest to each mark. Where a line doubles back, the heading tells which leg."""
    from scipy.spatial import KDTree

    def placed(points: Array) -> Array:
        return np.concatenate([points, step * _headings(points)], axis=-1).reshape(-1, 4)

    return np.asarray(KDTree(placed(middle)).query(placed(marks))[1])


def _votes(section: Array, distance: Array, aside: Array, step: float, count: int) -> Array:
    """The marks that lie beside their section, and are their track's nearest to it or nearly so.

    So a loop that some tracks add, or a stretch beyond the end, does not widen the corridor.
    """
    pair = np.arange(len(section)) // count * count + section
    nearest = np.full(len(section), np.inf)
    for shift in -1, 0, 1:
        np.minimum.at(nearest, pair + (section + shift).clip(0, count - 1) - section, distance)
    nearest = nearest[pair]
    votes = (distance <= 1.5 * nearest + step) & (distance <= 1.1 * aside + step)
    return votes if votes.any() else distance == nearest


def _edges(section: Array, offset: Array, n_tracks: int, count: int, share: float) -> Array:
    """(count, 2): the offsets between which this share of the marks lies, about each section.

    Of n tracks the k-th has k / (n + 1) of all traffic beyond it, so few tracks give wider edges.
    """
    tail = max(0.0, ((1 - share) / 2 * (n_tracks + 1) - 0.5) / n_tracks)
    rising = np.argsort(offset)
    pooled = (section[rising, None] + np.arange(-POOLED, POOLED + 1)).clip(0, count - 1).ravel()
    order = np.argsort(pooled.astype(np.int16), kind="stable")
    used, first, counts = np.unique(pooled[order], return_index=True, return_counts=True)
    beyond = np.outer([tail, 0.25], counts).astype(np.int64)
    ranks = order[[first + beyond, first + counts - 1 - beyond]] // (2 * POOLED + 1)
    (right, lower), (left, upper) = offset[rising[ranks]]
    fence = FENCE * (upper - lower)
    edges = np.maximum(right, lower - fence), np.minimum(left, upper + fence)
    around = np.arange(count) + np.array([[-1], [0], [1]])
    return np.column_stack([np.interp(around, used, edge).mean(axis=0) for edge in edges])


def _headings(points: Array) -> Array:
    return units(np.gradient(points, axis=-2))
