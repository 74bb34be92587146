"""Split points wherever their density dips significantly, and nowhere else.

PAM cuts the points into too many parts. Neighbouring parts are then merged, nearest first, unless
there is a valley between them along the line that joins their centres. So one mode, of any size
or shape, stays one cluster, which the best mean silhouette can never say.
"""

import math

import numpy as np

from geotraj.cluster.pam import partition
from geotraj.runtime import Array, kernel

SAMPLE = 160
MOST_PARTS = 16
AXES = 10
SIGNIFICANT = 2.0
"""Standard deviations by which a valley must stand out, beyond what searching for it explains."""
SHALLOW = 0.5
"""A dip to more than this share of the lower peak's density is no valley, however certain."""


def find_modes(points: Array, least: int, resolution: float) -> Array:
    """A label from 0 up for each point. A mode needs `least` points and is `resolution` wide."""
    if len(points) < 2 * least:
        return np.zeros(len(points), np.int64)
    points = _principal(points)
    labels = _merge(points, _too_many_parts(points, least), least, resolution)
    if labels.any():  # A rare mode shows once its busier neighbours are set aside.
        for label in range(labels.max() + 1):
            rows = np.flatnonzero(labels == label)
            finer = _merge(points[rows], _too_many_parts(points[rows], least), least, resolution)
            labels[rows] = np.where(finer > 0, labels.max() + finer, label)
        labels = _merge(points, labels, least, resolution)
    return labels


def spaced(n: int, most: int) -> Array:
    """At most so many positions, evenly spread over range(n)."""
    return np.arange(n) if n <= most else (2 * np.arange(most) + 1) * n // (2 * most)


def runs(labels: Array) -> list[Array]:
    """The positions of each label from 0 up, in order. Negative labels are left out."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.cumsum(np.bincount(np.maximum(labels, -1) + 1, minlength=1)))[1:-1]


def squared_distances(a: Array, b: Array) -> Array:
    """(len(a), len(b)), for points near the origin."""
    return np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)


def _principal(points: Array) -> Array:
    """The points about their mean, on their first principal axes."""
    points = points - points.mean(axis=0)
    return points @ np.linalg.eigh(points.T @ points)[1][:, -AXES:]


def _too_many_parts(points: Array, least: int) -> Array:
    """Each point's nearest medoid. Far points are sampled more, so that a rare mode gets one."""
    sample = spaced(len(points), SAMPLE)
    if len(sample) < len(points):
        far = np.cumsum(squared_distances(points, points[sample[::4]]).min(axis=1))
        drawn = np.searchsorted(far, far[-1] * spaced(1000, SAMPLE // 2) / 1000)
        sample = np.union1d(sample[::2], drawn)
    distances = np.sqrt(squared_distances(points[sample], points[sample]))
    np.fill_diagonal(distances, 0)
    k = int(np.clip(round(len(points) / least), 1, MOST_PARTS))
    medoids = sample[partition(distances, k, searches=1).medoids]
    return squared_distances(points, points[medoids]).argmin(axis=1)


def _merge(points: Array, labels: Array, least: int, resolution: float) -> Array:
    """Merge the nearest untested pair of parts, or move their border to the valley; repeat."""
    parts = [rows for rows in runs(labels) if len(rows)]
    centres = np.array([points[rows].mean(axis=0) for rows in parts])
    untested = np.triu(np.ones((len(parts),) * 2, bool), 1)
    while untested.any():
        gaps = np.where(untested, squared_distances(centres, centres), np.inf)
        a, b = divmod(int(gaps.argmin()), len(parts))
        rows = np.concatenate([parts[a], parts[b]])
        along = np.empty(len(rows))
        _project(points, rows, len(parts[a]), centres[a], centres[b], along)
        order = along.argsort(kind="stable")
        cut = _valley(along[order], len(parts[a]), max(2, least - 1), resolution)
        if cut:
            parts[a], parts[b] = rows[order[:cut]], rows[order[cut:]]
            centres[b] = points[parts[b]].mean(axis=0)
        else:
            parts[a], parts[b] = rows, rows[:0]
            alive = np.array([len(part) > 0 for part in parts])
            untested[:a, a], untested[a, a + 1 :] = alive[:a], alive[a + 1 :]
            untested[b] = untested[:, b] = False
        untested[a, b] = False
        centres[a] = points[parts[a]].mean(axis=0)
    labels = np.empty(len(points), np.int64)
    for label, rows in enumerate(part for part in parts if len(part)):
        labels[rows] = label
    return labels


@kernel
def _project(points: Array, rows: Array, n_a: int, a: Array, b: Array, out: Array) -> None:
    """Write where each row lies along the line from centre `a` to `b`, from their midpoint.

    The first `n_a` rows made `a`, and the rest `b`. Each row is left out of its own centre: in many
    dimensions its pull alone would open a gap between two halves of one mode.
    """
    n_b, apart = len(rows) - n_a, 1e-300
    for axis in range(len(a)):
        apart += (b[axis] - a[axis]) ** 2
    for i in range(len(rows)):
        pull_a = 1 / (n_a - 1) if i < n_a and n_a > 1 else 0.0
        pull_b = 1 / (n_b - 1) if i >= n_a and n_b > 1 else 0.0
        along = 0.0
        for axis in range(len(a)):
            value = points[rows[i], axis]
            from_a = a[axis] + (a[axis] - value) * pull_a
            from_b = b[axis] + (b[axis] - value) * pull_b
            along += (value - (a[axis] + b[axis]) / 2) * (from_b - from_a)
        out[i] = along / math.sqrt(apart)


@kernel
def _valley(values: Array, n_a: int, least: int, resolution: float) -> int:
    """How many of the sorted values lie before a significant valley, or 0 if there is none.

    The valley is sought between the medians of the first `n_a` values and of the rest. For each
    count of spacings the widest run is tried against the tightest runs on either side of it.
    """
    n = len(values)
    first, last = (n_a - 1) // 2, n_a + (n - n_a) // 2
    best, cut, count = SIGNIFICANT, 0, 1
    while count <= last - first:
        start = first
        for i in range(first, last - count + 1):
            if values[i + count] - values[i] > values[start + count] - values[start]:
                start = i
        width = values[start + count] - values[start] - resolution
        if width > 0:
            score = min(
                _peak(values, 0, start, count, width, least, resolution),
                _peak(values, start + count, n - 1, count, width, least, resolution),
            )
            if score > best:
                best, cut = score, start + 1
                for i in range(start + 1, start + count + 1):
                    if values[i] - values[i - 1] > values[cut] - values[cut - 1]:
                        cut = i
        count += (count + 1) // 2
    return cut


@kernel
def _peak(
    values: Array, first: int, last: int, low: int, valley: float, least: int, resolution: float
) -> float:
    """How significantly a run in values[first:last + 1] is denser than `low` spacings in `valley`.

    It is the root of the likelihood ratio for two rates, less an allowance for the search.
    """
    best, count = 0.0, least
    while count <= last - first:
        width = np.inf
        for i in range(first, last - count + 1, 1 + count // 8):
            width = min(width, values[i + count] - values[i] + resolution)
        if low / valley < SHALLOW * count / width:
            rate = (low + count) / (valley + width)
            ratio = low * math.log(low / valley / rate) + count * math.log(count / width / rate)
            search = math.sqrt(2 * math.log((last - first) / count))
            best = max(best, math.sqrt(2 * ratio) - 0.5 * search)
        count = min(count + (count + 1) // 2, last - first + (count == last - first))
    return best
