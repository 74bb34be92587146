"""How much better each row fits its own cluster than the next best one."""

import numpy as np

from geotraj.core.kernels import Array, in_chunks, kernel, plain

STRIP = 8192
"""The columns in one task for a thread: their sums stay in the cache while the rows stream by."""


def as_matrix(distances: Array) -> Array:
    """A symmetric matrix as kernels take it. A contiguous float32 or float64 one is not copied."""
    dtype = np.float32 if distances.dtype == np.float32 else np.float64
    rows = distances.T if distances.flags.f_contiguous else distances
    view = np.require(rows, dtype, ["C_CONTIGUOUS", "ALIGNED"]).view()
    view.flags.writeable = False
    return view


def strip_width(n: int) -> int:
    """The width that cuts n columns into one strip, or into an even number of like ones."""
    return n if n <= STRIP // 4 else -(-n // (2 * -(-n // (2 * STRIP))))


def silhouette(distances: Array, labels: Array) -> Array:
    """Each row's (b - a) / max(a, b), for labels from 0 up; 0 for a row alone in its cluster.

    `a` is its mean distance to the rest of its cluster and `b` the least mean distance to another
    cluster. With one cluster every row has NaN.

    >>> x = np.array([0.0, 1.0, 5.0])
    >>> silhouette(abs(x - x[:, None]), np.array([0, 0, 1]))
    array([0.8 , 0.75, 0.  ])
    """
    labels, n = plain(labels, np.int64), len(labels)
    sizes = np.bincount(labels)
    if np.count_nonzero(sizes) < 2:
        return np.full(n, np.nan)
    matrix, scores = as_matrix(distances), np.empty(n)

    def fill(start: int, stop: int) -> None:
        sums = np.zeros((len(sizes), stop - start))
        sum_by_cluster(matrix, labels, start, sums)
        scores[start:stop] = from_sums(sums, sizes, labels[start:stop], counted=1)

    in_chunks(fill, n, strip_width(n))
    return scores


def from_sums(sums: Array, sizes: Array, labels: Array, counted: int) -> Array:
    """Silhouettes from the (k, n) sums of each row's distances to each cluster's members.

    `counted` is 1 if the rows are themselves among those members, and 0 if not.
    """
    own, fellows = (labels, np.arange(len(labels))), sizes[labels] - counted
    means = sums / np.maximum(sizes, 1)[:, None]
    means[own] = means[sizes == 0] = np.inf
    a, b = sums[own] / np.maximum(fellows, 1), means.min(axis=0)
    larger = np.maximum(a, b)
    return np.divide(b - a, larger, out=np.zeros(len(a)), where=(fellows > 0) & (larger > 0))


@kernel
def sum_by_cluster(distances: Array, labels: Array, start: int, sums: Array) -> None:
    """Add each row's columns from `start` on to the row of `sums` that its label names."""
    for row in range(len(labels)):
        strip, total = distances[row, start:], sums[labels[row]]
        for column in range(len(total)):
            total[column] += strip[column]
