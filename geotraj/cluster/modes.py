"""Split points wherever their density dips significantly, and nowhere else.

The points are viewed along a few directions, cut at the clearest valley in any view, and each side
is treated likewise. So one mode, of any size or shape, stays one cluster, which the best mean
silhouette can never say.
"""

import numpy as np

from geotraj.core.kernels import Array

AXES = 8
"""The principal axes that are kept. Further ones hold noise, in which any cut finds a gap."""
VIEWS = 4
"""The leading axes that are views themselves, and from which further views are sought."""
BINS = 96
BANDWIDTHS = np.array([1, 1.5, 2.2, 3.3, 5, 7.5, 11, 17])
"""In bins, for smoothing a view: from where bins begin to show to where two modes just do."""
SHALLOW = 0.8
"""A dip to more than this share of the lower peak is no valley, however certain."""
PROOF = 1.5
"""The standard deviations that a valley needs, beyond the allowances for having searched. With it
one mode is split about once in 100 tries, and an even spread, the hardest, in 40."""
WINDOWS = 4.5
"""The bandwidths that two modes span at least. A wider view is searched in more places."""
EMPTY = 0.3
"""Added to each count, so that the root of a very small one is no noisier than the rest."""
LEAST_PROOF = 0.25
"""The share of that which points need however widely they spread."""
RIDGE = 20
"""So many points of round spread steady Fisher's direction, which else fits noise in a few."""

_GAPS = np.arange(BINS)[:, None, None] - np.arange(BINS)
_BELLS = np.exp(-0.5 * (_GAPS / BANDWIDTHS[:, None]) ** 2).reshape(BINS, -1).astype(np.float32)


def find_modes(points: Array, least: int, resolution: float, wide: float = np.inf) -> Array:
    """A label from 0 up for each point.

    A mode needs `least` points. Detail finer than `resolution` is smoothed away, so modes under
    about three times that far apart are one. Points whose spread nears `wide` are unlikely to be
    one mode, and need less proof.
    """
    labels, waiting, count = np.zeros(len(points), np.int64), [np.arange(len(points))], 0
    while waiting:
        rows = waiting.pop()
        is_beyond = _beyond_valley(points[rows], least, resolution, wide)
        if is_beyond is None:
            labels[rows], count = count, count + 1
        else:
            waiting += [rows[~is_beyond], rows[is_beyond]]
    return labels


def _beyond_valley(points: Array, least: int, resolution: float, wide: float) -> Array | None:
    """Which points lie beyond the clearest valley, if there is one."""
    n = len(points)
    if n < 2 * least:
        return None
    points = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(points.T @ points / n)
    if variances[-1] * n <= least * resolution**2:
        return None
    views = _views(points @ axes[:, : -AXES - 1 : -1], variances[: -AXES - 1 : -1], resolution)
    ordered = np.sort(views, axis=1)
    low, high = ordered[:, least // 2], ordered[:, -1 - least // 2]
    step = np.maximum((high - low) / (0.8 * BINS), resolution)
    bins = np.floor((views - (low + high)[:, None] / 2) / step[:, None] + (BINS + 1) / 2)
    scores = _valleys(bins, (high - low) / step, least)
    proof = PROOF * max(LEAST_PROOF, 1 - variances[-1] / wide**2)
    view, cut = np.unravel_index(scores.argmax(), scores.shape)
    return bins[view] > cut if scores[view, cut] > proof else None


def _views(points: Array, variances: Array, resolution: float) -> Array:
    """(views, n): where the points lie along the leading axes, and along Fisher's directions.

    Fisher's direction between two halves sees past a spread that they share. Each point's own pull
    on it is left out, since that alone would open a gap.
    """
    n = len(points)
    weights = 1 / (variances + resolution**2 + variances.mean() * RIDGE / n)
    weighted = points * weights
    own = np.einsum("ij,ij->i", weighted, points)
    plain = points.T[:VIEWS]
    along = np.vstack([plain, own - own.mean()])
    for _ in range(2):
        sides = (along > 0).astype(float)
        sides -= sides.mean(axis=1, keepdims=True)
        directions = sides @ weighted
        along = directions @ points.T
        along = (along - sides * own) / (1 - own / n)
        along -= along.mean(axis=1, keepdims=True)
    return np.vstack(
        [
            plain,
            along / np.sqrt((directions**2).sum(axis=1, keepdims=True) + (weighted**2).sum() / n),
        ]
    )


def _valleys(bins: Array, spans: Array, least: int) -> Array:
    """(views, BINS): by how many standard deviations a cut after each bin beats chance."""
    views, n = bins.shape
    slots = (bins.clip(-1, BINS) + 1 + (BINS + 2) * np.arange(views)[:, None]).astype(np.int64)
    counts = np.bincount(slots.ravel(), minlength=views * (BINS + 2)).reshape(views, -1)
    before = counts.cumsum(axis=1)[:, 1:-1]
    # The root of a count has the same noise whatever the count.
    roots = np.sqrt(counts[:, 1:-1].astype(np.float32) @ _BELLS + EMPTY).reshape(views, -1, BINS)
    left = np.maximum.accumulate(roots, axis=2)
    right = np.maximum.accumulate(roots[..., ::-1], axis=2)[..., ::-1]
    lower = np.minimum(left, right)
    dip = lower - roots
    # On the slope of a busier mode even a level stretch would be a dip, so one counts up to double.
    dip += np.minimum(dip, np.sqrt(left * right) - lower)
    # The smaller the peak and the finer the smoothing, the more places chance had to make one.
    searched = np.sqrt(np.log(np.maximum(n / 2 / lower**2, 1)))
    searched += 0.9 * np.log(np.maximum(spans[:, None] / WINDOWS / BANDWIDTHS, 1))[..., None]
    scores = 2**0.75 * dip - searched
    scores[roots**2 > SHALLOW * lower**2] = 0
    return np.where((before >= least) & (before <= n - least), scores.max(axis=1), 0)
