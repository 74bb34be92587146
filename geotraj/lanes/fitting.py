"""Moving centre lines onto the fixes of their tracks.

The straight step between two fixes cuts a corner, and so does a line that is traced along such
steps. The fixes themselves lie on the way.
"""

import numpy as np

from geotraj.cluster.rows import ranges, units
from geotraj.core.kernels import Array
from geotraj.lanes.axis import HAIR, Axis
from geotraj.lanes.paths import Paths
from geotraj.lanes.tracing import GOLDEN

FIXES, DOUBT = 16, 3
"""A point moves to the median of the first so many fixes along the line, if no more than the second
so many are on its other side. Noise does that to one point in fifty."""
SPARSE = 2.0
"""In spreads. Steps that are shorter on average cut no corner by enough to matter."""
DENSITY = 8
"""The fixes that are drawn for each spread along a busy line."""
SMOOTH = 1.0
"""In spreads: points that are this near each other move together."""
ROUNDS = 2
"""The second round moves a corner's points along the normals that the first has turned."""


def fitted(paths: Paths, axis: Axis, stays: Array) -> tuple[Axis, Array]:
    """The axis with its points among the fixes of the stays, and those stays on it."""
    fixes, places = _fixes(paths, axis, stays)
    line, rows = axis.line_at(axis.along), axis.rows.copy()
    low, high = places.searchsorted([axis.starts, axis.ends])[:, line]
    moving = np.flatnonzero(high - low >= FIXES)
    first = (places.searchsorted(axis.along) - FIXES // 2).clip(low, high - FIXES)[moving]
    top, bottom = axis.offsets[line[moving]], axis.offsets[line[moving] + 1]
    before, after = np.maximum(moving - 1, top), np.minimum(moving + 1, bottom - 1)
    around = axis.along[moving] + np.outer([-SMOOTH, SMOOTH], rows[moving, 3])
    around = axis.along.searchsorted(around).clip(top, bottom)
    points, beside = rows[:, :3], (axis.along.searchsorted(places) - 1).clip(0)
    for _ in range(ROUNDS):
        lefts = units(np.cross(points[:-1], np.diff(points, axis=0)))
        offsets = np.einsum("ij,ij->i", fixes, lefts.take(beside, axis=0))
        near = np.sort(offsets[first[:, None] + np.arange(FIXES)], axis=1)
        left = units(np.cross(points[moving], points[after] - points[before]))
        shifts = np.zeros(len(rows) + 1)
        is_off = near[:, DOUBT] * near[:, -1 - DOUBT] > 0
        shifts[moving + 1] = is_off * (near[:, FIXES // 2 - 1] + near[:, FIXES // 2]) / 2
        sums = shifts.cumsum()[around]
        points[moving] += left * ((sums[1] - sums[0]) / (around[1] - around[0]))[:, None]
    moved, stays = Axis.of(np.split(rows, axis.offsets[1:-1])), stays.copy()
    for name in "enters", "leaves":
        stays[name] = np.interp(stays[name], axis.along, moved.along)
    return moved, stays[stays["leaves"] > stays["enters"]]


def _fixes(paths: Paths, axis: Axis, stays: Array) -> tuple[Array, Array]:
    """Enough fixes of the lines on which they are sparse, and their rising places on the axis."""
    within = stays["enters"] + GOLDEN * (stays["leaves"] - stays["enters"])
    row = axis.along.searchsorted(within).clip(1, len(axis.along) - 1)
    traffic = axis.traffic_at(stays, axis.along)[row - 1]
    margin = HAIR * axis.rows[row, 3]
    first, stop = paths.along.searchsorted([stays["start"] + margin, stays["end"] - margin])
    line = axis.line_at(axis.along)[row]
    lengths = (stays["end"] - stays["start"]) / axis.rows[row, 3]
    steps = (np.bincount(line, lengths) / np.bincount(line, stop - first).clip(1))[line]
    lots = first * GOLDEN % 1
    drawn = (steps >= SPARSE) & (lots * traffic < DENSITY * steps)
    vertex, stay = ranges(first[drawn], stop[drawn])
    # Fixes that crowd together, as where a mover waits, have the say of one.
    apart = (paths.along[vertex] - paths.along[vertex - 1]) / axis.rows[row[drawn][stay], 3]
    kept = vertex * GOLDEN % 1 * SPARSE < apart
    vertex, own = vertex[kept], stays[drawn].take(stay[kept])
    part = (paths.along[vertex] - own["start"]) / (own["end"] - own["start"])
    places = own["enters"] + part * (own["leaves"] - own["enters"])
    order = np.argsort(places)
    return paths.points.take(vertex[order], axis=0), places[order]
