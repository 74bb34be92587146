"""SUBCLU on arrays: DBSCAN's clusters in every subset of the columns, without trying them all."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations, groupby, islice
from typing import NamedTuple

import numpy as np

from geotraj.cluster.dbscan import NOISE, dbscan
from geotraj.core import checks, defaults
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_threads, plain
from geotraj.core.progress import reporting

Subspace = tuple[int, ...]
_PROBES = 16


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
    d, n = columns.shape
    if search.size(d) > search.max_subspaces and n:
        _refuse_early(columns, eps, min_samples, search)
    clusters: dict[Subspace, list[Array]] = {}
    clustered: dict[Subspace, Array] = {}

    def cluster(subspace: Subspace) -> list[Array]:
        masks = [clustered[part] for part in _parts(subspace) if part]
        rows = np.logical_and.reduce(masks) if masks else ~np.isnan(columns[subspace[0]])
        return _clusters(columns, subspace, np.flatnonzero(rows), eps, min_samples)

    def with_clusters(candidates: list[Subspace]) -> list[Subspace]:
        nonlocal clustered
        step = f"Searching {len(candidates[0])} of {d} columns at a time"
        checks.fits(5 * n * len(candidates), step, "lower max_dims= or name fewer columns")
        results = in_threads(cluster, candidates, step)
        level = {subspace: rows for subspace, rows in zip(candidates, results, strict=True) if rows}
        clusters.update(level)
        clustered = {subspace: mask_of(rows, n) for subspace, rows in level.items()}
        return list(level)

    return Found(clusters, _bottom_up(d, search, with_clusters))


def _bottom_up(d: int, search: Search, keep: Callable[[list[Subspace]], list[Subspace]]) -> int:
    """Offer `keep` each level's candidates, made from what it kept before; return their number."""
    candidates: list[Subspace] = [(column,) for column in range(d)]
    n_searched = 0
    while candidates and len(candidates[0]) <= search.max_dims:
        n_searched += len(candidates)
        if n_searched > search.max_subspaces:
            raise search.refusal(d)
        candidates = list(islice(_joined(keep(candidates)), search.max_subspaces))
    return n_searched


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


def _joined(level: list[Subspace]) -> Iterator[Subspace]:
    """The subspaces of one more column, all of whose parts are in this (sorted) level."""
    kept = set(level)
    for _, siblings in groupby(level, lambda subspace: subspace[:-1]):
        for first, second in combinations(siblings, 2):
            candidate = (*first, second[-1])
            if all(part in kept for part in _parts(candidate)):
                yield candidate


def _refuse_early(columns: Array, eps: float, min_samples: int, search: Search) -> None:
    """Refuse at little cost if one dense row alone shows that the search would pass its limit.

    Wherever that row is a core point there is a cluster, so this never counts too many subspaces.
    """
    n, limit = columns.shape[1], eps * eps

    def squares_from(row: int) -> Array:
        return np.fmin((columns - columns[:, [row]]) ** 2, 2 * limit)

    densest = min(range(0, n, 1 + n // _PROBES), key=lambda row: squares_from(row).sum())
    squares = squares_from(densest)
    squares = plain(squares[:, np.argsort(squares.sum(axis=0))[: max(2000, 8 * min_samples)]])

    def is_core(subspace: Subspace) -> bool:
        return bool(np.count_nonzero(sum(squares[c] for c in subspace) <= limit) >= min_samples)

    _bottom_up(len(columns), search, lambda candidates: list(filter(is_core, candidates)))
