"""SUBCLU on arrays: DBSCAN's clusters in every subset of the columns, without trying them all."""

import math
from collections.abc import Iterator
from itertools import combinations, groupby, islice
from typing import NamedTuple

import numpy as np

from geotraj import checks, defaults
from geotraj.cluster.dbscan import NOISE, dbscan
from geotraj.errors import GeotrajError
from geotraj.progress import reporting
from geotraj.runtime import Array, in_threads, plain

Subspace = tuple[int, ...]


class Found(NamedTuple):
    """The ascending rows of each cluster, for each subspace that has any, fewest columns first."""

    clusters: dict[Subspace, list[Array]]
    n_searched: int


class TooManySubspaces(GeotrajError):
    """The search would pass its limit."""


class Search(NamedTuple):
    """How far a search may go: columns in a subspace, and subspaces in all."""

    max_dims: int
    max_subspaces: int = defaults.MAX_SUBSPACES

    def size(self, n_columns: int) -> int:
        """The number of subspaces of so many columns."""
        return sum(math.comb(n_columns, k) for k in range(1, min(n_columns, self.max_dims) + 1))

    def refusal(self, n_columns: int) -> TooManySubspaces:
        """The error, with a `max_dims` that is sure to fit."""
        dims = 0
        while Search(dims + 1).size(n_columns) <= self.max_subspaces:
            dims += 1
        advice = f"set max_dims={dims}, " if dims else "max_dims= cannot help, so "
        return TooManySubspaces(
            f"These {n_columns} columns need a search of more than {self.max_subspaces:,} "
            f"subspaces; {advice}name fewer columns or raise max_subspaces=."
        )


def subclu(values: Array, eps: float, min_samples: int, search: Search) -> Found:
    """Cluster each subset of the columns of (n, d) values. A NaN keeps its row out of its column.

    Dropping a column never lengthens a distance. So a subspace is tried only if all its parts have
    clusters, and on the rows that are clustered in all of them, which equals DBSCAN on every row.
    """
    columns = plain(values.T)
    d = len(columns)
    clusters: dict[Subspace, list[Array]] = {}
    clustered: dict[Subspace, Array] = {}

    def cluster(subspace: Subspace) -> list[Array]:
        masks = [clustered[part] for part in _parts(subspace) if part]
        rows = np.logical_and.reduce(masks) if masks else ~np.isnan(columns[subspace[0]])
        return _clusters(columns, subspace, np.flatnonzero(rows), eps, min_samples)

    candidates: list[Subspace] = [(column,) for column in range(d)]
    n_searched = 0
    while candidates:
        dims, n_searched = len(candidates[0]), n_searched + len(candidates)
        if n_searched > search.max_subspaces:
            raise search.refusal(d)
        advice = "lower max_dims= or name fewer columns"
        checks.fits(5 * len(values) * len(candidates), f"Searching {dims} columns at once", advice)
        results = in_threads(cluster, candidates, f"Searching subspaces of {dims} of {d} columns")
        level = {subspace: rows for subspace, rows in zip(candidates, results, strict=True) if rows}
        clusters |= level
        if not level or dims == search.max_dims:
            break
        if search.size(d) > search.max_subspaces:
            _refuse_early(columns, level, eps, min_samples, search)
        clustered = {subspace: mask_of(rows, len(values)) for subspace, rows in level.items()}
        candidates = list(islice(_joined(clustered), search.max_subspaces))
    return Found(clusters, n_searched)


def mask_of(clusters: list[Array], n: int) -> Array:
    """Which of n rows are in any of the clusters."""
    mask = np.zeros(n, bool)
    if clusters:
        mask[np.concatenate(clusters)] = True
    return mask


def _clusters(
    columns: Array, subspace: Subspace, rows: Array, eps: float, min_samples: int
) -> list[Array]:
    """The rows of each cluster that DBSCAN finds among the given ones."""
    if len(rows) < min_samples:
        return []
    with reporting(lambda *_: None):
        labels = dbscan(np.column_stack([columns[c][rows] for c in subspace]), eps, min_samples)
    members = labels != NOISE
    rows, labels = rows[members].astype(np.int32), labels[members]
    return np.split(rows[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels)))[:-1]


def _parts(subspace: Subspace) -> Iterator[Subspace]:
    return combinations(subspace, len(subspace) - 1)


def _joined(level: dict[Subspace, Array]) -> Iterator[Subspace]:
    """The subspaces of one more column, all of whose parts are in this (sorted) level."""
    for _, siblings in groupby(level, lambda subspace: subspace[:-1]):
        for first, second in combinations(siblings, 2):
            candidate = (*first, second[-1])
            if all(part in level for part in _parts(candidate)):
                yield candidate


def _refuse_early(
    columns: Array, level: dict[Subspace, list[Array]], eps: float, min_samples: int, search: Search
) -> None:
    """Grow the fullest subspace a column at a time, and refuse if its subsets alone are too many.

    Every subset of a subspace with a cluster has one too, so the search would have to visit it.
    """
    subspace = max(level, key=lambda subspace: sum(map(len, level[subspace])))
    rows = np.concatenate(level[subspace])
    for column in sorted({column for other in level for column in other} - set(subspace)):
        wider, present = tuple(sorted((*subspace, column))), rows[~np.isnan(columns[column, rows])]
        if clusters := _clusters(columns, wider, present, eps, min_samples):
            subspace, rows = wider, np.concatenate(clusters)
            if search.size(len(subspace)) > search.max_subspaces:
                raise search.refusal(len(columns))
