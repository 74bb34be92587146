"""The distances of `dtw`, one pair at a time in float64, for the pairs that float32 would blur.

The cells on an anti-diagonal of the recurrence do not depend on each other, so they vectorise.
"""

import math

import numpy as np

from geotraj.cluster.dtw import TASK, Runs, fill_pairs
from geotraj.runtime import Array, in_threads, kernel

LONG = 2000
"""With more points than this, float32 sums can drift by 1e-4, and the lanes outgrow the cache."""
NEAR = 5e-4
"""Of a line's extent. Nearer than this, rounding its points to float32 can show at 1e-4."""
CELLS_AT_ONCE = 1 << 20


def fill_precisely(lines: Runs, rows: Array, metric: str, out: Array, step: str) -> None:
    """Like `fill_pairs`, normalised, but within 1e-4 also for very near and very long lines.

    The lines must follow each other in `points`. Other rows of `out` must hold NaN.
    """
    short, long = rows[lines.counts[rows] <= LONG], rows[lines.counts[rows] > LONG]
    fill_pairs(lines, short, metric, True, out, step)
    out[np.ix_(long, rows)] = out[np.ix_(rows, long)] = -1  # Below every limit.
    out[long, long] = 0
    limits, starts = np.zeros(len(out)), lines.starts[rows]
    sides = np.maximum.reduceat(lines.points, starts) - np.minimum.reduceat(lines.points, starts)
    limits[rows] = NEAR * sides.max(axis=1)

    def find(start: int, stop: int) -> Array:
        block = out[start:stop, :stop]
        near = (block < limits[start:stop, None]) | (block < limits[:stop])
        a, b = np.divmod(np.flatnonzero(near), stop)
        return np.column_stack([a + start, b])[b < a + start]

    def fill(pairs: Array) -> None:
        found, room = np.empty(len(pairs)), np.zeros((9, lines.counts[pairs].max() + 2))
        _sweep(*lines, pairs, metric == "frechet", room, found)
        out[pairs[:, 0], pairs[:, 1]] = out[pairs[:, 1], pairs[:, 0]] = found

    band = 1 + CELLS_AT_ONCE // len(out)
    for start in range(0, len(out), band):
        if len(pairs := find(start, min(start + band, len(out)))):
            task = lines.counts[pairs].prod(axis=1).cumsum() // TASK
            tasks = np.split(pairs, np.flatnonzero(np.diff(task)) + 1)
            in_threads(fill, tasks, "Comparing close or long tracks")


@kernel
def _sweep(
    points: Array,
    starts: Array,
    counts: Array,
    pairs: Array,
    frechet: bool,
    room: Array,
    out: Array,
) -> None:
    """Write the normalised distance of each pair of lines to `out`.

    `room` has nine rows, zero at first: three anti-diagonals in turn, where place i + 1 is for
    point i of the first line; that line's axes; and those of the second line, backwards.
    """
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        n, m = counts[a], counts[b]
        for axis in range(points.shape[1]):
            for place in range(n):
                room[3 + axis, place] = points[starts[a] + place, axis]
            for place in range(m):
                room[6 + axis, m - 1 - place] = points[starts[b] + place, axis]
        for turn in range(3):
            for place in range(n + 2):
                room[turn, place] = np.inf
        new, last, before = 0, 1, 2
        room[before, 0] = 0
        for diagonal in range(n + m - 1):
            low, high = max(0, diagonal - m + 1), min(n, diagonal + 1)
            for step in range(high - low):
                i, j = np.uintp(low + step), np.uintp(m - 1 - diagonal + low + step)
                after = np.uintp(low + 1 + step)
                cost = (room[3, i] - room[6, j]) ** 2 + (room[4, i] - room[7, j]) ** 2
                cost += (room[5, i] - room[8, j]) ** 2
                best = min(min(room[last, i], room[last, after]), room[before, i])
                room[new, after] = max(cost, best) if frechet else cost + best
            room[before, 0] = np.inf
            new, last, before = before, new, last
        out[pair] = math.sqrt(room[last, n] / (1 if frechet else max(n, m)))
