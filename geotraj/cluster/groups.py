"""The groups among points: PAM's clusters, joined wherever no gap parts them.

The best mean silhouette cannot do this alone. It never says "one group", it halves any long or
skewed cloud, and PAM would rather split a big group than give a small one its medoid.
"""

from itertools import combinations

import numpy as np

from geotraj.cluster.pam import partition
from geotraj.cluster.silhouette import silhouette
from geotraj.core.kernels import Array, in_chunks, kernel, plain

PARTS = (3, 6, 12, 24)
NO_GROUP = -1
WINDOW = 1 / 6
STATIONS = np.array([0, 1, 0.3, 0.4, 0.5, 0.6, 0.7])
"""Where points are counted, within WINDOW, on the way from one centre (0) to another (1)."""


def least_group(n: int) -> float:
    """Fewer of n rows than this are odd rows, not a group: 2%, and in a small table six."""
    return max(0.02 * n, min(6, n / 6), 2)


def find_groups(points: Array, k: int | None, least: float) -> Array:
    """Labels from 0 up for some thousand points, or NO_GROUP in a cluster of under `least`.

    With no k, PAM cuts the points into more and more parts. Of the joined results, the one with
    the most groups wins, and among those the one with the best mean silhouette.
    """
    n = len(points)
    distances = distance_sums(points, points, np.arange(n))
    # Capped, so that a few extreme rows cannot each claim a medoid.
    if cap := 4 * np.quantile(distances[:: 1 + n // 100], 0.8):
        np.minimum(distances, cap, out=distances)
    if k is not None:
        return _given(distances, k, least)
    tried = [
        _compact(points, _large(_joined(points, partition(distances, parts, 1).labels), least))
        for parts in sorted({min(parts, 1 + n // 4) for parts in PARTS})
    ]
    most = max(labels.max() for labels in tried)
    tried = [labels for labels in tried if labels.max() == most]
    if most < 1:
        return max(tried, key=np.sum)
    return max(tried, key=lambda labels: silhouette(distances, labels + 1)[labels >= 0].sum())


def distance_sums(points: Array, members: Array, labels: Array) -> Array:
    """(k, n): each point's summed distance to the members with each label. NaN counts as no gap."""
    sums = np.zeros((labels.max() + 1, len(points)))
    _add_distances(
        plain(points.T), plain(members), plain(labels, np.int64), sums, np.empty(len(points))
    )
    return sums


def nearest_member(points: Array, members: Array) -> Array:
    """For each point, the position of the member that is nearest to it."""
    nearest, each = np.empty(len(points), np.int64), np.arange(len(members))

    def fill(start: int, stop: int) -> None:
        nearest[start:stop] = distance_sums(points[start:stop], members, each).argmin(axis=0)

    in_chunks(fill, len(points), 256)
    return nearest


def _given(distances: Array, k: int, least: float) -> Array:
    """PAM's k clusters. Where odd rows took a medoid, it runs again without them."""
    least = min(least, max(2, len(distances) / k / 4), len(distances) // k)
    labels = _large(partition(distances, k, searches=4).labels, least)
    for _ in range(3):
        if labels.max() + 1 == k or (labels >= 0).all():
            break
        rows = np.flatnonzero(labels >= 0)
        labels[rows] = _large(partition(distances[np.ix_(rows, rows)], k, searches=4).labels, least)
    return labels


def _large(labels: Array, least: float) -> Array:
    """The labels without the clusters that are too small to be groups."""
    sizes = np.bincount(labels)
    # Odd rows are few: where many are in small clusters, those are the table's groups.
    with_smaller = (sizes * (sizes <= sizes[:, None])).sum(axis=1)
    large = (sizes >= min(least, sizes.max())) | (with_smaller > max(least, len(labels) / 10))
    return _only(labels, large & (sizes >= min(2, sizes.max())))


def _compact(points: Array, labels: Array) -> Array:
    """The labels without the groups that are mere scatter: small, wide, and not well apart."""
    groups = [points[labels == label] for label in range(labels.max() + 1)]
    sizes = np.array([len(group) for group in groups])
    centres = np.array([np.median(group, axis=0) for group in groups])
    radii = np.array(
        [np.median(np.linalg.norm(g - c, axis=1)) for g, c in zip(groups, centres, strict=True)]
    )
    apart = np.linalg.norm(centres - centres[:, None], axis=2)
    np.fill_diagonal(apart, np.inf)
    wide = radii > np.maximum(2.5 * np.median(radii.repeat(sizes)), apart.min(axis=1) / 6)
    return _only(labels, ~wide | (sizes >= len(points) / 10))


def _only(labels: Array, kept: Array) -> Array:
    numbers = np.where(kept, kept.cumsum() - 1, NO_GROUP)
    return np.where(labels == NO_GROUP, NO_GROUP, numbers[labels])


def _joined(points: Array, labels: Array) -> Array:
    """Join the nearest two parts that no gap divides, until there are none."""
    parts = {label: points[labels == label] for label in range(labels.max() + 1)}
    centres = {label: np.median(part, axis=0) for label, part in parts.items()}
    waiting = {(a, b): np.linalg.norm(centres[a] - centres[b]) for a, b in combinations(parts, 2)}
    while waiting:
        a, b = min(waiting, key=waiting.__getitem__)
        del waiting[a, b]
        both = np.vstack([parts[a], parts[b]])
        if not _has_gap(both, centres[a], centres[b]):
            del parts[b]
            parts[a], centres[a] = both, np.median(both, axis=0)
            labels = np.where(labels == b, a, labels)
            waiting = {
                pair: far for pair, far in waiting.items() if a not in pair and b not in pair
            }
            waiting |= {(a, c): np.linalg.norm(centres[a] - centres[c]) for c in parts if c != a}
    return labels


def _has_gap(points: Array, a: Array, b: Array) -> bool:
    """Whether, between two centres, points thin to under half of the sparser one, beyond chance."""
    if not (squared := (b - a) @ (b - a)):
        return False
    along = (points - a) @ (b - a) / squared
    counts = (np.abs(along - STATIONS[:, None]) <= WINDOW).sum(axis=1)
    end, middle = counts[:2].min(), counts[2:].min()
    beyond_chance = end - middle >= 2.5 * np.sqrt(end + middle) if middle else end >= 4
    return bool(2 * middle < end and beyond_chance)


@kernel
def _add_distances(columns: Array, members: Array, labels: Array, sums: Array, room: Array) -> None:
    """Add each member's distances from the (d, n) points to its label's row of `sums`."""
    for member in range(len(members)):
        for i in range(len(room)):
            room[i] = 0
        for axis in range(len(columns)):
            value, column = members[member, axis], columns[axis]
            for i in range(len(room)):
                squared = (column[i] - value) ** 2
                room[i] += squared if squared > 0 else 0.0
        total = sums[labels[member]]
        for i in range(len(room)):
            total[i] += np.sqrt(room[i])
