"""Partitioning around medoids, on a matrix of distances."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from geotraj.cluster.silhouette import as_matrix, silhouette
from geotraj.cluster.swaps import find_medoids
from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_chunks, kernel
from geotraj.core.progress import Progress, report, reporting

TOLERANCE = 1e-5
"""Of the largest distance: what rounding may leave of asymmetry, below zero or on the diagonal."""
TILE = 64


@dataclass(frozen=True, eq=False)
class Partition:
    """Clusters around medoids.

    Attributes
    ----------
    labels
        Each row's cluster, as a position in `medoids`.
    medoids
        The rows at the clusters' centres, ascending.
    cost
        The sum of the distances from each row to its medoid.
    silhouette
        Each row's silhouette, from -1 to 1; NaN if there is one cluster.
    """

    labels: Array
    medoids: Array
    cost: float
    silhouette: Array


def pam(distances: ArrayLike, k: int, *, progress: Progress | None = None) -> Partition:
    """Pick k rows as medoids, so that no swap with another row lowers the sum of distances.

    The result is the best of several searches. It is the same on every run.

    Parameters
    ----------
    distances
        A symmetric (n, n) matrix with a zero diagonal, as from `distance_matrix`. A float32 or
        float64 one is used as it is, with no copy.
    k
        The number of clusters, from 1 to the number of distinct rows.
    progress
        Called with the fraction done and the name of the step. It may raise to cancel.

    Examples
    --------
    >>> x = np.array([0, 1, 2, 10, 11, 12])
    >>> found = pam(abs(x - x[:, None]), 2)
    >>> found.medoids, found.labels, found.cost
    (array([1, 4]), array([0, 0, 0, 1, 1, 1]), 4.0)
    """
    k = checks.whole("k", k)
    matrix = _square(distances)
    if k > (n := len(matrix)):
        raise GeotrajError(f"k is {k}, but there are only {n} rows; use a k of {n} or less.")
    checks.fits(24.0 * k * n, f"PAM with k = {k:,} on {n:,} rows", "use a lower k")
    with reporting(progress):
        _check_values(matrix)
        found = partition(matrix, k, step="Finding medoids")
    if (distinct := len(found.medoids)) < k:
        rows = "is only 1 distinct row" if distinct == 1 else f"are only {distinct} distinct rows"
        raise GeotrajError(f"k is {k}, but there {rows}; use a k of {distinct} or less.")
    return found


def partition(
    distances: Array, k: int, searches: int | None = None, step: str | None = None
) -> Partition:
    """`pam` with no checks. With fewer than k distinct rows it gives that many clusters.

    `searches` is the number of starts; 1 is quickest, and the default is as for `pam`.
    """
    matrix = as_matrix(distances)
    medoids = find_medoids(matrix, min(k, len(matrix)), searches, step)
    to_medoids = matrix[medoids]
    labels = to_medoids.argmin(axis=0)
    labels[medoids] = np.arange(len(medoids))
    cost = float(to_medoids.min(axis=0).sum(dtype=np.float64))
    found = Partition(labels, medoids, cost, silhouette(matrix, labels))
    if step:
        report(1.0, step)
    return found


def best_partition(distances: Array, ks: Iterable[int], searches: int | None = None) -> Partition:
    """The partition with the best mean silhouette among ascending ks; ties go to the first.

    Only a k from 2 to n - 1 has a silhouette to judge by. With no such k it gives one cluster.
    """
    tried = [partition(distances, k, searches) for k in ks if 1 < k < len(distances)]
    if not tried:
        return partition(distances, 1)
    return max(tried, key=lambda found: found.silhouette.mean())


def _square(distances: ArrayLike) -> Array:
    try:
        matrix = np.asarray(distances)
    except ValueError:  # Rows of unequal length.
        matrix = np.empty(0, object)
    advice = "give the distance between every two rows, as distance_matrix does"
    if matrix.dtype.kind not in "biuf":
        raise GeotrajError(f"distances must be a square matrix of numbers; {advice}.")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise GeotrajError(f"distances must be square, not of shape {matrix.shape}; {advice}.")
    if not len(matrix):
        raise GeotrajError("distances has no rows, so there is nothing to cluster.")
    if not (matrix.flags.forc and matrix.dtype in (np.float32, np.float64)):
        checks.fits(8.0 * matrix.size, "Copying distances", "give a contiguous float32 matrix")
    return as_matrix(matrix)


def _check_values(matrix: Array) -> None:
    """Refuse what is no matrix of distances, and name a place where that shows."""
    n, bits = len(matrix), matrix.view(f"u{matrix.itemsize}")
    infinity = np.array(np.inf, matrix.dtype).view(bits.dtype)
    weights = np.random.default_rng(0).integers(2**31, size=n, dtype=np.uint32) * 2 + 1

    def fingerprint(start: int, stop: int) -> tuple[Array, bool]:
        sums = np.zeros(n, np.uint32)
        return sums, _asymmetry(bits, weights, start, stop, sums) >= infinity

    size = max(n // 16, (1 << 20) // n)
    sums, out_of_range = zip(*in_chunks(fingerprint, n, size, "Checking distances"), strict=True)
    if any(out_of_range) or np.sum(sums, axis=0, dtype=np.uint32).any() or matrix.diagonal().any():
        _refuse_beyond_rounding(matrix)


def _refuse_beyond_rounding(matrix: Array) -> None:
    largest = matrix.max(axis=1)
    if not (finite := np.isfinite(largest)).all():
        # A row that is NaN throughout spoils every other row too, so name the worst.
        row = max(
            np.flatnonzero(~finite), key=lambda row: np.count_nonzero(~np.isfinite(matrix[row]))
        )
        raise GeotrajError(
            f"Row {row} of distances holds NaN or infinity; leave out that row and its column."
        )
    slack = TOLERANCE * max(largest.max(), 0)
    if (least := matrix.min(axis=1)).min() < -slack:
        raise GeotrajError(
            f"Row {least.argmin()} of distances holds {least.min():g}; distances must be 0 or more."
        )
    if (own := matrix.diagonal()).max() > slack:
        raise GeotrajError(
            f"Row {own.argmax()} is {own.max():g} from itself; give distances, which are 0 on the "
            "diagonal, not similarities."
        )
    for start in range(0, len(matrix), TILE):
        gaps = np.abs(matrix[start : start + TILE, start:].T - matrix[start:, start : start + TILE])
        if gaps.max() > slack:
            j, i = np.add(np.unravel_index(gaps.argmax(), gaps.shape), start)
            raise GeotrajError(
                f"distances is not symmetric: rows {i} and {j} are both {matrix[i, j]:g} and "
                f"{matrix[j, i]:g} apart; fill both triangles alike."
            )


@kernel
def _asymmetry(bits: Array, weights: Array, start: int, stop: int, sums: Array) -> int:
    """Add to `sums` each column's weighted sum over these rows, less each of these rows' own.

    Over a symmetric matrix they cancel; over another, all but never. Reading the matrix in
    order is twice as quick as reading its mirror. Gives the greatest bit pattern, which is at least
    infinity's if any value is negative or not finite.
    """
    greatest = bits[start, 0]
    for i in range(start, stop):
        row, weight, total = bits[i], weights[i], np.uint32(0)
        for j in range(len(row)):
            greatest = row[j] if row[j] > greatest else greatest
            folded = np.uint32(row[j] ^ row[j] >> np.uint8(32))
            total = np.uint32(total + folded * weights[j])
            sums[j] += folded * weight
        sums[i] -= total
    return greatest
