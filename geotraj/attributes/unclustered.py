"""The rows that are in no subspace cluster, for `find_outliers`."""

import logging

import numpy as np
import pandas as pd

from geotraj.attributes.subspaces import subclu
from geotraj.cluster.dbscan import NOISE, dbscan
from geotraj.cluster.groups import distance_sums, nearest_member
from geotraj.cluster.outlier_scores import PAM_SAMPLE, canonical_sample
from geotraj.core.kernels import Array, plain

log = logging.getLogger(__name__)


def unclustered(
    values: Array, eps: float | None, min_samples: int | None, min_dims: int | None
) -> tuple[Array, Array] | None:
    """Which scaled rows are in no cluster, and (n, d) how many eps they lie from a clustered row.

    None if there is no cluster. A row that is odd in one column is still clustered in the others,
    so where eps is chosen here, only clusters in all columns count unless `min_dims` is given.
    """
    n, d = values.shape
    dims = min_dims or (1 if eps else d)
    min_samples = min_samples or min(max(3, n // 100), 100)
    eps = eps or _wide_eps(canonical_sample(values, PAM_SAMPLE), max(0.01, min_samples / n))
    log.info("Clustering %d columns at a time, eps=%.3g, min_samples=%d.", dims, eps, min_samples)
    member = _members(values, dims, eps, min_samples)
    if (short := np.count_nonzero(~np.isnan(values), axis=1) < dims).any():
        alone = [_members(column[:, None], 1, eps, min_samples) for column in values.T]
        member |= short & (np.transpose(alone) | np.isnan(values)).all(axis=1)
    if not member.any():
        return None
    strays, usual = values[~member], _fullest(canonical_sample(values[member], PAM_SAMPLE))
    gaps = np.zeros((n, d))
    gaps[~member] = np.abs(strays - usual[nearest_member(strays, usual)]) / eps
    return ~member, np.nan_to_num(gaps)


def _fullest(rows: Array) -> Array:
    """The rows with the fewest missing values: one with many would seem near to every other."""
    missing = np.isnan(rows).sum(axis=1)
    return rows[missing == missing.min()]


def _wide_eps(sample: Array, share: float) -> float:
    """Half as much again as the radius that holds this share of the rows, around nine in ten."""
    sample = _fullest(sample)
    rank = min(max(2, round(share * len(sample))), len(sample) - 1)
    distances = distance_sums(sample, sample, np.arange(len(sample)))
    return (
        1.5 * float(np.quantile(np.partition(distances, rank)[:, rank], 0.9, method="lower")) or 1
    )


def _members(values: Array, dims: int, eps: float, min_samples: int) -> Array:
    """Which rows are in a cluster of `dims` columns, as every row in a cluster of more is."""
    member = np.zeros(len(values), bool)
    if dims == values.shape[1]:
        if (complete := ~np.isnan(values).any(axis=1)).any():
            member[complete] = dbscan(plain(values[complete]), eps, min_samples) != NOISE
        return member
    for cluster in subclu(
        pd.DataFrame(values), eps, min_samples, scale=None, max_dims=dims
    ).clusters:
        member[cluster.rows] |= len(cluster.columns) == dims
    return member
