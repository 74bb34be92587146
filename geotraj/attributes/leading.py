"""Which of SUBCLU's many clusters matter: those denser than chance, and not a view of another.

A cluster is judged by the rows in its box, the range that it spans on each of its columns.
Evidence is a log-likelihood ratio: chance reaches an evidence of x about once in e**x tries.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geotraj.cluster.subclu import Found, Subspace, mask_of
from geotraj.core.kernels import Array, kernel, plain
from geotraj.core.progress import report

UNEXPLAINED = 0.25
"""The share of its evidence that a cluster must keep without the rows of those in more columns."""
PER_ROW = 0.1
"""The evidence needed for each row, since with enough rows even a trifle is beyond chance."""
SLICES = 4
"""A slanting cluster fills little of its box, so it is also judged in this many slices."""


class Leader(NamedTuple):
    """`lift` is its rows over those that chance would put in its box."""

    subspace: Subspace
    rows: Array
    lift: float


class _Table(NamedTuple):
    """Each (d, n): the values, the rows in their order (NaN last), and the values in that order."""

    values: Array
    order: Array
    ascending: Array


def find_leaders(values: Array, found: Found, eps: float) -> list[Leader]:
    """The clusters that matter, the most striking first, and those in one column last."""
    columns = plain(values.T)
    table = _Table(columns, np.argsort(columns), np.sort(columns))
    missing, n = np.isnan(columns), len(values)
    leaders: list[Leader] = []
    subspaces = sorted(found.clusters, key=lambda s: (-len(s), -max(map(len, found.clusters[s]))))
    for done, subspace in enumerate(subspaces):
        report(done / len(subspaces), "Ranking the clusters")
        clusters, axes = found.clusters[subspace], np.array(subspace)
        present = ~missing[axes].any(axis=0)
        related = [x.rows for x in leaders if 2 * len({*x.subspace} & {*subspace}) >= len(subspace)]
        unexplained = present & ~mask_of(related, n)
        spans = table.ascending[axes, n - 1 - missing[axes].sum(axis=1)] - table.ascending[axes, 0]
        judge = _Judge(table, axes, spans, eps, math.log(n * found.n_searched) + len(subspace))
        # The one hump of a single column sets nothing apart.
        bulk = max(present.sum() / 2, 0.9 * sum(map(len, clusters))) if len(subspace) == 1 else n
        for rows in sorted(clusters, key=len, reverse=True):
            in_question = len(rows) <= bulk and unexplained[rows].mean() >= UNEXPLAINED
            if in_question and (lift := judge.lift(rows, present, unexplained)) > 1:
                leaders.append(Leader(subspace, rows, lift))
                if len(subspace) == 1:  # A lesser hump is weighed against the rest of the column.
                    present[rows] = unexplained[rows] = False
                    spans -= np.ptp(columns[subspace[0], rows])
    return sorted(leaders, key=lambda x: (len(x.subspace) == 1, -_interest(x, n)))


def _interest(leader: Leader, n: int) -> float:
    """Greatest for a dense cluster that sets many rows apart from many others."""
    return len(leader.rows) * (n - len(leader.rows)) * math.log(leader.lift)


class _Judge(NamedTuple):
    """Weighs the clusters of one subspace against `chance`, the evidence that luck can reach.

    `spans` holds the whole range of each of its columns.
    """

    table: _Table
    subspace: Array
    spans: Array
    eps: float
    chance: float

    def lift(self, rows: Array, present: Array, unexplained: Array) -> float:
        """The cluster's lift if it matters, or else 0."""
        for pieces in self._ways_to_cut(self.table.values[self.subspace[:, None], rows]):
            needed = max(self.chance * math.sqrt(len(pieces)), PER_ROW * len(rows))
            evidence, expected = self._weigh(pieces, present)
            if evidence > needed:
                remaining, _ = self._weigh(pieces, unexplained)
                matters = remaining > max(needed, UNEXPLAINED * evidence)
                return len(rows) / expected if matters else 0.0
        return 0.0

    def _ways_to_cut(self, points: Array) -> Iterator[list[Array]]:
        yield [points]
        extents, (k, n) = np.ptp(points, axis=1), points.shape
        if k > 1 and n > 10 * SLICES and extents.max() > SLICES * self.eps:
            yield np.array_split(points[:, np.argsort(points[extents.argmax()])], SLICES, axis=1)

    def _weigh(self, pieces: list[Array], counted: Array) -> tuple[float, float]:
        """The least evidence of any test, and the rows that chance would put in the boxes."""
        k, n = len(self.subspace), np.count_nonzero(counted)
        evidence, expected = np.zeros((2, 1 << k)), 0.0
        for piece in pieces:
            low, high = piece.min(axis=1), piece.max(axis=1)
            margin = 2 * (high - low) / piece.shape[1]  # A tight box would flatter a few rows.
            low, high, counts = low - margin, high + margin, np.zeros(1 << k)
            counts[0] = n
            _count_inside(self.table, self.subspace, low, high, counted, counts)
            shares = np.minimum(1, (high - low + self.eps) / (self.spans + self.eps))
            _add_evidence(counts, shares, evidence)
            expected += n * (counts[1 << np.arange(k)] / n if k > 1 else shares).prod()
        return min(evidence[0, :k].min(), evidence[1, 1:-1].min(initial=np.inf)), expected


@kernel
def _count_inside(
    table: _Table, subspace: Array, low: Array, high: Array, counted: Array, counts: Array
) -> None:
    """Set counts[s], for each set s of the box's columns as bits, to the rows inside on those.

    Only rows inside on some column are visited. counts[0], all the counted rows, is given.
    """
    k = len(subspace)
    for axis in range(k):
        ascending, order = table.ascending[subspace[axis]], table.order[subspace[axis]]
        for position in range(np.searchsorted(ascending, low[axis]), len(order)):
            if not ascending[position] <= high[axis]:
                break
            row, inside = order[position], 0
            for other in range(k):
                value = table.values[subspace[other], row]
                inside |= ((low[other] <= value) & (value <= high[other])) << other
            counts[inside] += counted[row] & (inside & (1 << axis) - 1 == 0)
    for axis in range(k):
        for columns in range(1, len(counts)):
            if not columns >> axis & 1:
                counts[columns] += counts[columns | 1 << axis]


@kernel
def _add_evidence(counts: Array, shares: Array, evidence: Array) -> None:
    """Add a box's evidence against two kinds of chance.

    evidence[0, c]: that its rows are spread evenly along column c, of which it covers shares[c].
    evidence[1, s]: that being inside on the set s of its columns says nothing about the others.
    """
    n, every = counts[0], len(counts) - 1
    for axis in range(len(shares)):
        evidence[0, axis] += surprise(counts[every], counts[every ^ 1 << axis], shares[axis])
    for some in range(1, every):
        tried, share = counts[some], counts[every ^ some] / n
        evidence[1, some] += surprise(counts[every], tried, share)
        evidence[1, some] += surprise(n - tried - share * n + counts[every], n - tried, 1 - share)


@kernel
def surprise(hits: float, tries: float, share: float) -> float:
    """The evidence that tries hit more often than `share` of the time; 0 if they do not."""
    if not hits > tries * share + 1e-9:
        return 0.0
    misses = tries - hits
    evidence = hits * math.log(hits / (tries * share))
    return (
        evidence + misses * math.log(misses / (tries * (1 - share))) if misses > 1e-9 else evidence
    )
