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
"""In spreads. Fixes that are closer, as where a mover waits, are thinned to about this step."""
DENSITY = 8
"""The fixes that are drawn for each spread along a busy line."""


def fitted(paths: Paths, axis: Axis, stays: Array) -> tuple[Axis, Array]:
    """The axis with its points among the fixes of the stays, and those stays on it."""
    fixes, places = _fixes(paths, axis, stays)
    line, rows = axis.line_at(axis.along), axis.rows.copy()
    low, high = places.searchsorted([axis.starts, axis.ends])[:, line]
    moving = np.flatnonzero(high - low >= FIXES)
    first = (places.searchsorted(axis.along) - FIXES // 2).clip(low, high - FIXES)[moving]
    before = np.maximum(moving - 1, axis.offsets[line[moving]])
    after = np.minimum(moving + 1, axis.offsets[line[moving] + 1] - 1)
    near = np.sort(axis.aside(fixes, places)[first[:, None] + np.arange(FIXES)], axis=1)
    shifts = near[:, FIXES // 2 - 1 : FIXES // 2 + 1].mean(axis=1)
    shifts *= near[:, DOUBT] * near[:, -1 - DOUBT] > 0
    points = rows[:, :3]
    left = units(np.cross(points[moving], points[after] - points[before]))
    points[moving] += left * shifts[:, None]
    moved, stays = Axis.of(np.split(rows, axis.offsets[1:-1])), stays.copy()
    for name in "enters", "leaves":
        stays[name] = np.interp(stays[name], axis.along, moved.along)
    return moved, stays[stays["leaves"] > stays["enters"]]


def _fixes(paths: Paths, axis: Axis, stays: Array) -> tuple[Array, Array]:
    """Enough fixes within the stays, and their rising places on the axis."""
    within = stays["enters"] + GOLDEN * (stays["leaves"] - stays["enters"])
    row = axis.along.searchsorted(within).clip(1, len(axis.along) - 1)
    traffic = axis.traffic_at(stays, axis.along)[row - 1]
    margin = HAIR * axis.rows[row, 3]
    first, stop = paths.along.searchsorted([stays["start"] + margin, stays["end"] - margin])
    line = axis.line_at(axis.along)[row]
    lengths = (stays["end"] - stays["start"]) / axis.rows[row, 3]
    steps = (np.bincount(line, lengths) / np.bincount(line, stop - first).clip(1))[line]
    drawn = first * GOLDEN % 1 * traffic < DENSITY * steps
    vertex, stay = ranges(first[drawn], stop[drawn])
    apart = (paths.along[vertex] - paths.along[vertex - 1]) / axis.rows[row[drawn][stay], 3]
    kept = vertex * GOLDEN % 1 * SPARSE < apart
    vertex, own = vertex[kept], stays[drawn].take(stay[kept])
    part = (paths.along[vertex] - own["start"]) / (own["end"] - own["start"])
    places = own["enters"] + part * (own["leaves"] - own["enters"])
    order = np.argsort(places)
    return paths.points.take(vertex[order], axis=0), places[order]
