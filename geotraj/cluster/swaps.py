"""PAM's search: swap a medoid for another row until no swap lowers the sum of distances.

A table holds what every possible swap would change. Each row adds its share to it in one
vectorised sweep along that row of the matrix, and again only when its two nearest medoids change.
A round tries each medoid's best swap. Several searches, from different starts, run side by side.
"""

import numpy as np

from geotraj.cluster.silhouette import strip_width
from geotraj.progress import report
from geotraj.runtime import Array, in_chunks, kernel

LABEL, NEAREST, SECOND = range(3)
"""What is kept of each row: its nearest medoid's number, and the distances to the nearest two."""
ROUNDING = 1e-10


def seeds(distances: Array, k: int, searches: int, trials: int) -> Array:
    """(searches, k) rows to start from; fewer columns if fewer rows are apart from each other.

    Each is the best of a few rows drawn by their distance from those chosen before.
    """
    n, each = len(distances), np.arange(searches)
    draws = np.random.default_rng(0).random((k, searches, trials))
    medoids, nearest = np.empty((searches, k), np.int64), np.full((searches, n), np.inf)
    drawn = (draws[0] * n).astype(np.int64)
    for slot in range(k):
        if slot:
            reach = nearest.cumsum(axis=1)
            if not reach[:, -1].all():
                return medoids[:, :slot]
            drawn = (reach[:, None] > (draws[slot] * reach[:, -1:])[..., None]).argmax(axis=2)
        after = np.minimum(distances[drawn], nearest[:, None])
        best = after.sum(axis=2).argmin(axis=1)
        medoids[:, slot], nearest = drawn[each, best], np.maximum(after[each, best], 0)
        nearest[each, medoids[:, slot]] = 0
    return medoids


def descend(distances: Array, medoids: Array, step: str | None = None) -> Array:
    """Improve each of the (searches, k) sets of medoids in place, and give their costs."""
    (searches, k), n = medoids.shape, len(distances)
    now, tallied = np.full((searches, 3, n), np.inf), np.zeros((searches, 3, n))
    table, offers = np.zeros((searches, k + 1, n)), np.full((searches, k), -1)
    order, width, left = np.zeros((searches, k), np.int64), strip_width(n), 1.0
    _swap(distances, medoids, offers, order, now)
    while True:
        if step:
            report(1 - left, step)
        in_chunks(lambda i, j: _tally(distances, now, tallied, i, j, table), n, width)
        tallied[:] = now
        changes = table[:, :k] + table[:, k:]
        offers, change = changes.argmin(axis=2), changes.min(axis=2)
        offers[change >= 0] = -1
        if not _swap(distances, medoids, offers, change.argsort(axis=1, kind="stable"), now):
            return now[:, NEAREST].sum(axis=1)
        left *= 0.7


@kernel
def _tally(
    distances: Array, now: Array, tallied: Array, start: int, stop: int, table: Array
) -> None:
    """Bring a strip of the table's columns from the state `tallied` up to the state `now`.

    Making row c a medoid changes the cost by table[search, -1, c]; then dropping medoid number m
    changes it by table[search, m, c].
    """
    for row in range(len(distances)):
        strip = distances[row, start:stop]
        for search in range(len(now)):
            moved = False
            for field in range(3):
                moved |= now[search, field, row] != tallied[search, field, row]
            if not moved:
                continue
            for sign in range(-1, 2, 2):
                state = now if sign > 0 else tallied
                nearest, second = state[search, NEAREST, row], state[search, SECOND, row]
                if second == 0:
                    continue
                adding = table[search, -1, start:stop]
                dropping = table[search, int(state[search, LABEL, row]), start:stop]
                for c in range(len(strip)):
                    further = strip[c] - nearest
                    closer = further if further < 0 else 0.0
                    capped = further if further < second - nearest else second - nearest
                    adding[c] += sign * closer
                    dropping[c] += sign * (capped - closer)


@kernel
def _swap(distances: Array, medoids: Array, offers: Array, order: Array, now: Array) -> int:
    """Swap medoids, in the given order, for the rows on offer (-1: none) that lower the cost.

    Keeps `now` up to date, or fills it where it is infinite, and gives the number of swaps.
    """
    swaps, n, k = 0, len(distances), medoids.shape[1]
    for search in range(len(medoids)):
        for turn in range(k):
            slot = order[search, turn]
            old, new = medoids[search, slot], offers[search, slot]
            if new >= 0:
                change = moved = 0.0
                for row in range(n):
                    nearest = now[search, NEAREST, row]
                    kept = now[search, SECOND, row] if now[search, LABEL, row] == slot else nearest
                    further = (
                        distances[new, row] if distances[new, row] < kept else kept
                    ) - nearest
                    change += further
                    moved += abs(further)
                if change >= -ROUNDING * moved:
                    continue
                medoids[search, slot] = new
                swaps += 1
            elif now[search, NEAREST, 0] < np.inf:
                continue
            for row in range(n):
                reach = now[search, SECOND, row]
                if distances[old, row] <= reach or distances[medoids[search, slot], row] < reach:
                    label, nearest, second = 0, np.inf, np.inf
                    for other in range(k):
                        distance = distances[medoids[search, other], row]
                        if distance < nearest:
                            label, nearest, second = other, distance, nearest
                        elif distance < second:
                            second = distance
                    now[search, LABEL, row] = label
                    now[search, NEAREST, row], now[search, SECOND, row] = nearest, second
    return swaps
