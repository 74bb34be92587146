"""PAM's search: swap a medoid for another row until no swap lowers the sum of distances.

A table holds what every possible swap would change. Each row adds its share to it in one
vectorised sweep along that row of the matrix, and again only when its two nearest medoids change.
A round tries each medoid's best swap. Several searches, from different starts, run side by side.
"""

import numpy as np

from geotraj.cluster.silhouette import as_matrix, strip_width
from geotraj.core.kernels import Array, in_chunks, kernel
from geotraj.core.progress import report

LABEL, NEAREST, SECOND = range(3)
"""What is kept of each row: its nearest medoid's number, and the distances to the nearest two."""
ROUNDING = 1e-10
TRIALS = 4
NEIGHBOURS = 32
NUDGE_FROM = 500
SAMPLE_FROM = 5000
TABLE_CELLS = 1 << 22


def find_medoids(distances: Array, k: int, searches: int | None, step: str | None) -> Array:
    """The best medoids of several searches, ascending; fewer than k if fewer rows are distinct."""
    n = len(distances)
    searches = searches or _searches(n, k)
    medoids = _seeds(distances, k, searches)
    if n > SAMPLE_FROM and searches == 1 and (size := max(600, 30 * k)) < n // 4:
        medoids = _from_sample(distances, medoids[0], size)
    return np.sort(medoids[_descend(distances, medoids, step).argmin()])


def _searches(n: int, k: int) -> int:
    """About one search in seven ends over 1% above the best, so make several if they are cheap."""
    if k == 1 or n > SAMPLE_FROM:
        return 1
    wanted = 32 if n <= 128 else min(16, max(4, 16_000 // n))
    return max(1, min(wanted, TABLE_CELLS // (k * n)))


def _from_sample(distances: Array, seeds: Array, size: int) -> Array:
    """(1, k) medoids of a sample. The seeds bring in the few far rows that it would miss."""
    rows = np.union1d(np.random.default_rng(0).choice(len(distances), size, replace=False), seeds)
    sample = as_matrix(distances[np.ix_(rows, rows)])
    found = _seeds(sample, len(seeds), 6)
    _descend(sample, found, None)
    best = min(rows[found], key=lambda medoids: distances[medoids].min(axis=0).sum())
    return best[None] if len(best) == len(seeds) else seeds[None]


def _seeds(distances: Array, k: int, searches: int) -> Array:
    """(searches, k) rows to start from; fewer columns if fewer rows are apart from each other.

    Each is the best of a few rows drawn by their distance from those chosen before.
    """
    n, each = len(distances), np.arange(searches)
    draws = np.random.default_rng(0).random((k, searches, TRIALS))
    medoids, nearest = np.empty((searches, k), np.int64), np.full((searches, n), np.inf)
    drawn = (draws[0] * n).astype(np.int64)
    for slot in range(k):
        if slot:
            reach = nearest.cumsum(axis=1)
            if not reach[:, -1].all():
                return medoids[:, :slot].copy()
            drawn = (reach[:, None] > (draws[slot] * reach[:, -1:])[..., None]).argmax(axis=2)
        after = np.minimum(distances[drawn], nearest[:, None])
        best = after.sum(axis=2).argmin(axis=1)
        medoids[:, slot], nearest = drawn[each, best], np.maximum(after[each, best], 0)
        nearest[each, medoids[:, slot]] = 0
    return medoids


def _descend(distances: Array, medoids: Array, step: str | None) -> Array:
    """Improve each of the (searches, k) sets of medoids in place, and give their costs."""
    (searches, k), n = medoids.shape, len(distances)
    now, tallied = np.full((searches, 3, n), np.inf), np.zeros((searches, 3, n))
    table, changes, left = np.zeros((searches, k + 1, n)), np.empty((searches, k, n)), 1.0
    each, slots = np.arange(searches)[:, None], np.arange(k)
    _swap(distances, medoids, np.full((searches, k, 1), -1), np.zeros_like(medoids), now)
    while True:
        if step:
            report(1 - left, step)
        if n > NUDGE_FROM and n > 8 * k:
            _nudge(distances, medoids, now)
        in_chunks(lambda i, j: _tally(distances, now, tallied, i, j, table), n, strip_width(n))
        tallied[:] = now
        offers = np.add(table[:, :k], table[:, k:], out=changes).argmin(axis=2, keepdims=True)
        change = changes[each, slots, offers[..., 0]]
        order = change.argsort(axis=1, kind="stable")
        if k > NEIGHBOURS:  # Many medoids want the same row: offer each another worth adding.
            spare = table[:, k].argsort(axis=1, kind="stable")[each, order.argsort(axis=1)]
            offers = np.dstack([offers, spare])
        offers[change >= 0] = -1
        if not _swap(distances, medoids, offers, order, now):
            return now[:, NEAREST].sum(axis=1)
        left *= 0.7


def _nudge(distances: Array, medoids: Array, now: Array) -> None:
    """Offer each medoid the rows next to it until none moves, to spare the table small moves."""
    near = min(max(4, len(distances) // (8 * medoids.shape[1])), NEIGHBOURS)
    order, nearby = np.indices(medoids.shape)[1], np.empty((*medoids.shape, near), np.int64)
    moved = np.ones(medoids.shape, bool)
    while True:
        before = medoids.copy()
        nearby[moved] = distances[medoids[moved]].argpartition(near)[:, :near]
        waiting = moved if moved.any() else ~moved  # End on a look at them all.
        _swap(distances, medoids, np.where(waiting[..., None], nearby, -1), order, now)
        moved = medoids != before
        if waiting.all() and not moved.any():
            return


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


@kernel(fastmath={"reassoc", "nsz"})
def _swap(distances: Array, medoids: Array, offers: Array, order: Array, now: Array) -> int:
    """Swap each medoid, in the given order, for the best of its offers if that lowers the cost.

    An offer is a row, or -1 for none. Keeps `now` up to date, or fills it if it is infinite, and
    gives the number of swaps.
    """
    swaps, n, k = 0, len(distances), medoids.shape[1]
    for search in range(len(medoids)):
        labels, nearest, second = now[search, LABEL], now[search, NEAREST], now[search, SECOND]
        for slot in order[search]:
            old = new = medoids[search, slot]
            best = 0.0
            for offer in offers[search, slot]:
                if offer < 0 or offer == old:
                    continue
                change, moved, offered = 0.0, 0.0, distances[offer]
                for row in range(n):
                    distance, near, next_near = offered[row], nearest[row], second[row]
                    kept = next_near if labels[row] == slot else near
                    further = (distance if distance < kept else kept) - near
                    change += further
                    moved += abs(further)
                if change < best - ROUNDING * moved:
                    new, best = offer, change
            if new == old and nearest[0] < np.inf:
                continue
            medoids[search, slot] = new
            swaps += 1
            for row in range(n):
                if distances[old, row] <= second[row] or distances[new, row] < second[row]:
                    label, near, next_near = 0, np.inf, np.inf
                    for other in range(k):
                        distance = distances[np.uintp(medoids[search, other]), row]
                        label = other if distance < near else label
                        near, next_near = min(near, distance), min(next_near, max(near, distance))
                    labels[row], nearest[row], second[row] = label, near, next_near
    return swaps
