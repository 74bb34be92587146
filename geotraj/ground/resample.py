"""Lines as a fixed number of points at equal steps along the ground."""

import math

import numpy as np

from geotraj.core import checks
from geotraj.core.kernels import Array, in_chunks, kernel, plain
from geotraj.ground.packed import Lines

LONG_STEP = 0.02
"""In radii (127 km). Along a shorter segment, the chord lifted to the surface is within 2 m of
the geodesic; pyproj places the points on longer ones."""


def resample(lines: Lines, count: int, rows: Array | None = None) -> Array:
    """(rows, count, d) metres. Every chosen line must have a vertex."""
    chosen = np.arange(len(lines)) if rows is None else plain(rows, np.int64)
    ground, points, steps = lines.ground, lines.points, lines.steps
    checks.fits(
        8.0 * len(chosen) * count * (points.shape[1] + 2),
        f"Resampling {len(chosen):,} tracks to {count:,} points each",
        "use a lower resample count",
    )
    shapes = np.empty((len(chosen), count, points.shape[1]))
    axes = (ground.geod.a, ground.geod.b) if ground.geod else (0.0, 0.0)

    def fill(start: int, stop: int) -> None:
        out = shapes[start:stop]
        ends, fractions = np.empty(out.shape[:2], np.int64), np.empty(out.shape[:2])
        _walk(points, steps, lines.offsets, chosen[start:stop], *axes, out, ends, fractions)
        if ground.geod and (long := steps[ends] > LONG_STEP * ground.radius).any():
            out[long] = ground.between(points[ends[long] - 1], points[ends[long]], fractions[long])

    in_chunks(fill, len(chosen), (1 << 16) // count)
    return shapes


@kernel
def _walk(
    points: Array,
    steps: Array,
    offsets: Array,
    rows: Array,
    major: float,
    minor: float,
    out: Array,
    ends: Array,
    fractions: Array,
) -> None:
    """Write equally spaced points of each line to `out`, on the ellipsoid if `major` is not 0.

    `ends` gets the vertex that ends each point's segment, and `fractions` how far along it lies.
    """
    count = out.shape[1]
    for row in range(len(rows)):
        first, last = offsets[rows[row]], offsets[rows[row] + 1] - 1
        length = 0.0
        for vertex in range(first, last + 1):
            length += steps[vertex]
        vertex, reached = first, 0.0
        for i in range(count):
            goal = length * (i / (count - 1))
            while reached < goal and vertex < last:
                vertex += 1
                reached += steps[vertex]
            short = (reached - goal) / steps[vertex] if reached > goal else 0.0
            before = max(vertex - 1, first)
            for axis in range(out.shape[2]):
                end = points[vertex, axis]
                out[row, i, axis] = end + (points[before, axis] - end) * short
            if major > 0 and short > 0:
                x, y, z = out[row, i, 0], out[row, i, 1], out[row, i, 2]
                lift = 1 / math.sqrt((x * x + y * y) / major**2 + z * z / minor**2)
                for axis in range(3):
                    out[row, i, axis] *= lift
            ends[row, i], fractions[row, i] = vertex, 1 - short
