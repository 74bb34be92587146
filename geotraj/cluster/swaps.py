"""PAM's search: swap a medoid for another row until no swap lowers the sum of distances.

A table holds what every possible swap would change. Each row adds its share to it in one
vectorised sweep along that row of the matrix, and again only when its two nearest medoids change.
A round tries each medoid's best swap. Several searches, from different starts, run side by side.
On a large matrix they run on cells of near rows, and only the best goes on to the rows themselves.
"""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.silhouette import as_matrix, strip_width, sum_by_cluster
from geotraj.core.kernels import Array, in_chunks, inlined, kernel
from geotraj.core.progress import report

LABEL, NEAREST, SECOND = range(3)
"""What is kept of each row: its nearest medoid's number, and the distances to the nearest two."""
ROUNDING = 1e-10
"""Of all that a swap moves: a smaller gain may be rounding, and taking it could loop for ever."""
TRIALS = 4
"""Rows drawn for each seed. More give hardly better starts."""
NEIGHBOURS = 16
"""The most rows that a nudge offers a medoid: beyond that, a round of the table is cheaper."""
NUDGE_FROM = 500
"""Rows. With fewer, a round of the table is cheaper than any nudge."""
LEAST_CELLS, CELLS_GROWTH = 256, 58
"""With half as many cells, searches are ranked wrongly and may end over 1% above the best.
They grow only as the root of k, as with more medoids the searches differ less."""
MANY = 64
"""Medoids. With more, searches end much alike and a swap moves few rows, so one plain one does."""
SWEEP = 4
"""Rows that are tallied in one sweep, which loads and stores the table once for them all."""


_Share = tuple[Array, float, float, float]


class Costs(NamedTuple):
    """What each row costs with each candidate as its medoid, laid out both ways."""

    by_row: Array
    by_candidate: Array


def find_medoids(distances: Array, k: int, searches: int | None, step: str | None) -> Array:
    """The best medoids of several searches, ascending; fewer than k if fewer rows are distinct."""
    n, n_cells = len(distances), max(LEAST_CELLS, round(CELLS_GROWTH * k**0.5))
    searches, medoids = searches or _searches(n, k), np.empty((1, 0), np.int64)
    if n > 2 * n_cells > 4 * k:
        medoids = _search_cells(distances, k, n_cells, searches)
    if medoids.shape[1] < k:
        medoids = _seeds(distances, k, searches)
    return np.sort(medoids[_descend(Costs(distances, distances), medoids, step).argmin()])


def _searches(n: int, k: int) -> int:
    """About one search in seven ends over 1% above the best, so make several if they are cheap."""
    if k == 1 or (k > MANY and n > NUDGE_FROM):
        return 1
    return 32 if n <= 128 else 16 if n <= NUDGE_FROM else 8 if k <= MANY // 2 else 4


def _search_cells(distances: Array, k: int, n_cells: int, searches: int) -> Array:
    """(1, k) medoids, as good as can be if each cell of near rows must go to one as a whole.

    Half of the cells' centres are drawn by their distance from the rest, to bring in far rows.
    """
    n, rng = len(distances), np.random.default_rng(0)
    centres = rng.choice(n, n_cells // 2, replace=False)
    reach = distances[centres].min(axis=0).clip(0).cumsum(dtype=np.float64)
    centres = np.union1d(centres, reach.searchsorted(rng.random(n_cells // 2) * reach[-1]))
    to_centres = as_matrix(distances[centres].T.copy())
    sums = np.zeros((len(centres), len(centres)))
    sum_by_cluster(to_centres, to_centres.argmin(axis=1), 0, sums)
    costs = Costs(*(as_matrix(a.astype(distances.dtype, order="C")) for a in (sums, sums.T)))
    found = _seeds(to_centres[centres], k, searches)
    _descend(costs, found, None)
    return min(centres[found], key=lambda medoids: distances[medoids].min(axis=0).sum())[None]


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


def _descend(costs: Costs, medoids: Array, step: str | None) -> Array:
    """Improve each of the (searches, k) sets of medoids in place, and give their costs."""
    (searches, k), n, distances = medoids.shape, len(costs.by_row), costs.by_candidate
    now, tallied = np.full((searches, 3, n), np.inf), np.zeros((searches, 3, n))
    table, changes, left = np.zeros((searches, k + 1, n)), np.empty((searches, k, n)), 1.0
    each, slots = np.arange(searches)[:, None], np.arange(k)

    def tally(start: int, stop: int) -> None:
        _tally(costs.by_row, now, tallied, start, stop, np.zeros((k, SWEEP, 4)), table)

    _swap(distances, medoids, np.full((searches, k, 1), -1), np.zeros_like(medoids), now)
    while True:
        if step:
            report(1 - left, step)
        if n > NUDGE_FROM and k <= MANY:
            _nudge(costs, medoids, now)
        in_chunks(tally, n, strip_width(n))
        tallied[:] = now
        offers = np.add(table[:, :k], table[:, k:], out=changes).argmin(axis=2, keepdims=True)
        change = changes[each, slots, offers[..., 0]]
        order = change.argsort(axis=1, kind="stable")
        if k > MANY // 2:  # Many medoids want the same row: offer each another worth adding.
            spare = table[:, k].argsort(axis=1, kind="stable")[each, order.argsort(axis=1)]
            offers = np.dstack([offers, spare])
        offers[change >= 0] = -1
        if not _swap(distances, medoids, offers, order, now):
            return now[:, NEAREST].sum(axis=1)
        left *= 0.7


def _nudge(costs: Costs, medoids: Array, now: Array) -> None:
    """Offer each medoid the rows next to it until none moves, to spare the table small moves."""
    near = min(max(4, len(costs.by_row) // (8 * medoids.shape[1])), NEIGHBOURS)
    order, nearby = np.indices(medoids.shape)[1], np.empty((*medoids.shape, near), np.int64)
    moved = np.ones(medoids.shape, bool)
    while True:
        before = medoids.copy()
        nearby[moved] = costs.by_row[medoids[moved]].argpartition(near)[:, :near]
        waiting = moved if moved.any() else ~moved  # End on a look at them all.
        _swap(costs.by_candidate, medoids, np.where(waiting[..., None], nearby, -1), order, now)
        moved = medoids != before
        if waiting.all() and not moved.any():
            return


@kernel
def _tally(
    distances: Array, now: Array, tallied: Array, start: int, stop: int, queues: Array, table: Array
) -> None:
    """Bring a strip of the table's columns from the state `tallied` up to the state `now`.

    Making row c a medoid changes the cost by table[search, -1, c]; then dropping medoid number m
    changes it by table[search, m, c]. Rows wait in their medoid's queue, of zeros, for a sweep.
    """
    for search in range(len(now)):
        strips = table[search]
        for row in range(len(distances)):
            moved = False
            for field in range(3):
                moved |= now[search, field, row] != tallied[search, field, row]
            for sign in range(-1, 2 if moved else -1, 2):
                state = now[search] if sign > 0 else tallied[search]
                label, place = int(state[LABEL, row]), 0
                while queues[label, place, 0]:
                    place += 1
                share = queues[label, place]
                share[0], share[1] = sign if state[SECOND, row] else 0, row
                share[2], share[3] = state[NEAREST, row], state[SECOND, row] - state[NEAREST, row]
                if queues[label, -1, 0]:
                    _sweep(distances, queues[label], start, strips[-1, start:stop], strips[label])
        for label in range(len(queues)):
            if queues[label, 0, 0]:
                _sweep(distances, queues[label], start, strips[-1, start:stop], strips[label])


@kernel(fastmath={"contract"}, no_cpython_wrapper=True)
def _sweep(distances: Array, queue: Array, start: int, adding: Array, dropping: Array) -> None:
    """Add the rows in one medoid's queue to the table, and empty the queue.

    Each has its sign, its number, its distance to the medoid, and how much further the next is.
    """
    a, b = _share(distances, queue[0], start), _share(distances, queue[1], start)
    c, d = _share(distances, queue[2], start), _share(distances, queue[3], start)
    dropping = dropping[start:]
    for i in range(len(adding)):
        kept, dropped = _plus(a, i, _plus(b, i, _plus(c, i, _plus(d, i, (0.0, 0.0)))))
        adding[i] += kept
        dropping[i] += dropped - kept
    for place in range(SWEEP):
        queue[place, 0] = 0


@inlined
def _share(distances: Array, queued: Array, start: int) -> _Share:
    return distances[int(queued[1]), start:], queued[0], queued[2], queued[3]


@inlined
def _plus(share: _Share, column: int, sums: tuple[float, float]) -> tuple[float, float]:
    """The sums, plus how a candidate changes a row's cost with its medoid kept, and dropped."""
    strip, sign, nearest, gap = share
    further = strip[column] - nearest
    closer, capped = further if further < 0 else 0.0, further if further < gap else gap
    return sums[0] + sign * closer, sums[1] + sign * capped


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
