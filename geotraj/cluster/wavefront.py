"""The distances of `dtw` for very long lines: one pair at a time, in float64.

The cells on an anti-diagonal of the recurrence do not depend on each other, so they vectorise.
"""

import math

import numpy as np

from geotraj.cluster.dtw import TASK, Runs
from geotraj.core.kernels import Array, in_threads, kernel


def long_pairs(lines: Runs, pairs: Array, metric: str, step: str | None = None) -> Array:
    """The normalised distance of each of one or more (n, 2) pairs of rows."""

    def measure(some: Array) -> Array:
        found, room = np.empty(len(some)), np.zeros((9, lines.counts[some].max() + 2))
        _sweep(*lines, some, metric == "frechet", room, found)
        return found

    task = lines.counts[pairs].prod(axis=1).cumsum() // TASK
    tasks = np.split(pairs, np.flatnonzero(np.diff(task)) + 1)
    return np.concatenate(in_threads(measure, tasks, step))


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
