"""The groups among the rows of a table: its modes, or PAM's k clusters, without the odd rows."""

import numpy as np

from geotraj.cluster.modes import find_modes
from geotraj.cluster.pam import partition
from geotraj.core.kernels import Array, in_chunks, kernel, plain

NO_GROUP = -1
RESOLUTION = 0.1
"""In spreads inside a group: finer detail is rounding."""
EXTREME = 4
"""A row so many times the usual distance from the middle counts as only that far."""


def least_group(n: int) -> float:
    """Fewer of n rows than this are odd rows, not a group: 2%, and in a small table six."""
    return max(0.02 * n, min(6, n / 6), 2)


def find_groups(points: Array, k: int | None, least: float) -> Array:
    """Labels from 0 up for some thousand points, or NO_GROUP in a cluster of under `least`.

    With no k, they are the modes. Extreme rows would hide those, or each claim a medoid.
    """
    if k is not None:
        distances = distance_sums(points, points, np.arange(len(points)))
        if cap := EXTREME * np.quantile(distances[:: 1 + len(points) // 100], 0.8):
            np.minimum(distances, cap, out=distances)
        return _given(distances, k, least)
    offsets = points - np.median(points, axis=0)
    gaps = np.linalg.norm(offsets, axis=1)
    cap = max(EXTREME * np.quantile(gaps, 1 - least / len(points) / 2), RESOLUTION)
    drawn_in = offsets * (cap / np.maximum(gaps, cap))[:, None]
    return _compact(points, _large(find_modes(drawn_in, max(2, int(least)), RESOLUTION), least))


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
