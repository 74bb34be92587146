"""Split points wherever their density dips significantly, and nowhere else.

PAM cuts the points into too many parts. Neighbouring parts are then merged, nearest first, unless
there is a valley between them along the line that joins their centres. So one mode, of any size
or shape, stays one cluster, which the best mean silhouette can never say.
"""

import math

import numpy as np

from geotraj.cluster.pam import partition
from geotraj.cluster.rows import runs, spaced
from geotraj.cluster.valley import find_valley
from geotraj.core.kernels import Array

SAMPLE = 160
MOST_PARTS = 16
AXES = 10


def find_modes(points: Array, least: int, resolution: float, distinct: float = math.inf) -> Array:
    """A label from 0 up for each point.

    A mode needs `least` points, and modes nearer than `resolution` are one. Those whose centres
    are `distinct` apart need only half the usual proof.
    """
    if len(points) < 2 * least:
        return np.zeros(len(points), np.int64)
    points = _principal(points)
    labels = _merge(points, _too_many_parts(points, least), least, resolution, distinct)
    if labels.any():  # A rare mode shows once its busier neighbours are set aside.
        for label in range(labels.max() + 1):
            rows = np.flatnonzero(labels == label)
            finer = _merge(
                points[rows], _too_many_parts(points[rows], least), least, resolution, distinct
            )
            labels[rows] = np.where(finer > 0, labels.max() + finer, label)
        labels = _merge(points, labels, least, resolution, distinct)
    return labels


def _squared_distances(a: Array, b: Array) -> Array:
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
        far = np.cumsum(_squared_distances(points, points[sample[::4]]).min(axis=1))
        drawn = np.searchsorted(far, far[-1] * spaced(1000, SAMPLE // 2) / 1000)
        sample = np.union1d(sample[::2], drawn)
    distances = np.sqrt(_squared_distances(points[sample], points[sample]))
    np.fill_diagonal(distances, 0)
    k = int(np.clip(round(len(points) / least), 1, MOST_PARTS))
    medoids = sample[partition(distances, k, searches=1).medoids]
    return _squared_distances(points, points[medoids]).argmin(axis=1)


def _merge(points: Array, labels: Array, least: int, resolution: float, distinct: float) -> Array:
    """Merge the nearest untested pair of parts, or move their border to the valley; repeat."""
    parts = [rows for rows in runs(labels) if len(rows)]
    centres = np.array([points[rows].mean(axis=0) for rows in parts])
    untested = np.triu(np.ones((len(parts),) * 2, bool), 1)
    while untested.any():
        gaps = np.where(untested, _squared_distances(centres, centres), np.inf)
        a, b = divmod(int(gaps.argmin()), len(parts))
        rows = np.concatenate([parts[a], parts[b]])
        order, cut = find_valley(points[rows], len(parts[a]), least, resolution, distinct)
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
