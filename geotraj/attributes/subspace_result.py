"""What `subclu` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geotraj.attributes.columns import Columns
from geotraj.attributes.leading import find_leaders
from geotraj.cluster.dbscan import NOISE
from geotraj.cluster.subclu import Found, Subspace
from geotraj.core import checks
from geotraj.core.defaults import PLOTTED_CLUSTERS
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import attach

SHOWN = 10
SQUEEZED = 0.1


@dataclass(frozen=True, eq=False)
class SubspaceCluster:
    """Rows (ascending positions) that are dense in some columns (in the input's order).

    A leading cluster has a `lift`: how many times denser than chance it is.
    """

    columns: tuple[Any, ...]
    rows: Array
    lift: float = np.nan

    def __repr__(self) -> str:
        return f"<{len(self.rows):,} rows in columns {self.columns}>"


@dataclass(frozen=True, eq=False)
class SubspaceResult:
    """Every subspace cluster, and the few that matter. `table` holds the columns searched."""

    table: Columns
    _found: Found
    eps: float
    min_samples: int
    scale: str | None
    max_dims: int

    @cached_property
    def clusters(self) -> list[SubspaceCluster]:
        """DBSCAN's clusters in every subset of the columns, fewest columns first."""
        return [
            SubspaceCluster(self._names(subspace), rows)
            for subspace, clusters in self._found.clusters.items()
            for rows in clusters
        ]

    @cached_property
    def leading(self) -> list[SubspaceCluster]:
        """Those denser than chance and not explained by a cluster in more columns.

        The most striking comes first. A cluster's number, in every other view, is its place here.
        """
        leaders = find_leaders(self.table.scaled(self.scale), self._found, self.eps)
        return [SubspaceCluster(self._names(x.subspace), x.rows, x.lift) for x in leaders]

    def to_frame(self) -> pd.DataFrame:
        """One row for each leading cluster, with the range of each of its columns."""
        ranges = [self.ranges(cluster) for cluster in self.leading]
        frame = {
            "columns": [", ".join(map(str, cluster.columns)) for cluster in self.leading],
            "n_rows": np.array([len(cluster.rows) for cluster in self.leading], int),
            "lift": np.array([cluster.lift for cluster in self.leading], float),
            "ranges": [_described(spans) for spans in ranges],
        }
        for name in self.table.names:
            ends = np.reshape([spans.get(name, (np.nan, np.nan)) for spans in ranges], (-1, 2))
            frame |= {f"{name}_min": ends[:, 0], f"{name}_max": ends[:, 1]}
        return pd.DataFrame(frame).rename_axis("cluster")

    def ranges(self, cluster: SubspaceCluster) -> dict[Any, tuple[float, float]]:
        """The least and the greatest value of each of a cluster's columns, in its own units."""
        columns = [self.table.names.index(name) for name in cluster.columns]
        values = self.table.values[cluster.rows[:, None], columns]
        ends = zip(values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True)
        return dict(zip(cluster.columns, ends, strict=True))

    def memberships(self) -> pd.DataFrame:
        """The leading clusters of each row, on the input's index.

        `cluster` is the densest of them (-1 for none), `n_clusters` their number, and `clusters`
        all of them, as text such as "0 2".
        """
        n = len(self.table.index)
        densest, lifts, counts = np.full(n, NOISE), np.zeros(n), np.zeros(n, int)
        codes, texts = np.zeros(n, int), [""]
        for number, cluster in enumerate(self.leading):
            rows = cluster.rows
            denser = rows[lifts[rows] < cluster.lift]
            densest[denser], lifts[denser] = number, cluster.lift
            counts[rows] += 1
            earlier, positions = np.unique(codes[rows], return_inverse=True)
            codes[rows] = len(texts) + positions
            texts += [f"{texts[code]} {number}".lstrip() for code in earlier]
        listed = np.array(texts, object)[codes]
        columns = {"cluster": densest, "n_clusters": counts, "clusters": listed}
        return pd.DataFrame(columns, self.table.index)

    def label(self, frame: pd.DataFrame) -> Any:
        """A copy of the clustered frame, or of one with the same rows, with `memberships` added."""
        if not (isinstance(frame, pd.DataFrame) and frame.index.equals(self.table.index)):
            raise GeotrajError("label needs a frame with the rows that were clustered, in order.")
        return attach(frame, {name: column.array for name, column in self.memberships().items()})

    def summary(self) -> str:
        """The leading clusters, the search that found them, and what was left out of it."""
        lines = [
            f"Clusters that matter: {len(self.leading):,}, of {len(self.clusters):,} "
            f"in {len(self._found.clusters):,} subspaces."
        ]
        for number, cluster in enumerate(self.leading[:SHOWN]):
            lines.append(
                f"{number:3}  {len(cluster.rows):,} rows, {_rounded([cluster.lift])[0]} times as "
                f"dense as chance: {_described(self.ranges(cluster))}"
            )
        if len(self.leading) > SHOWN:
            lines.append(f"     and {len(self.leading) - SHOWN:,} more.")
        if not self.leading:
            lines.append(self._why_none())
        return "\n".join([*lines, *self._account()])

    def plot(self, n: int = PLOTTED_CLUSTERS, *, figure: Any = None) -> Any:
        """Draw the first `n` leading clusters over all the rows, and give the figure.

        `figure` is an empty matplotlib Figure to draw in; by default a new one of pyplot's.
        """
        from geotraj.view.histograms import draw_histograms

        clusters = [(x.columns, x.rows) for x in self.leading[: checks.whole("n", n)]]
        if figure is None:
            from matplotlib import pyplot

            figure = pyplot.figure()
        drawn = f"{len(clusters)} of {len(self.leading):,} clusters, in colour on their own columns"
        table = pd.DataFrame(self.table.values, columns=self.table.names)
        heading = f"{drawn if clusters else 'No cluster matters'}; all rows in grey"
        draw_histograms(figure, table, clusters, heading)
        return figure

    def __repr__(self) -> str:
        return self.summary()

    def _names(self, subspace: Subspace) -> tuple[Any, ...]:
        return tuple(self.table.names[column] for column in subspace)

    def _why_none(self) -> str:
        if len(self.table.index) < self.min_samples:
            return "There are fewer rows than min_samples."
        if not self.clusters:
            return "No rows are that dense; try a greater eps or a smaller min_samples."
        return "None is denser than chance."

    def _account(self) -> list[str]:
        names, missing = self.table.names, self.table.missing.sum(axis=0)
        depth = f", up to {self.max_dims} at a time" if self.max_dims < len(names) else ""
        lines = [
            f"Searched {len(self.table.index):,} rows by {', '.join(map(str, names))}{depth}.",
            f"eps {self.eps:.3g}, min_samples {self.min_samples:,}, scaling {self.scale or 'off'}.",
            *self.table.left_out_lines(),
        ]
        if missing.any():
            counts = [f"{name} {n:,}" for name, n in zip(names, missing, strict=True) if n]
            lines.append(f"Missing values, in no cluster of their column: {', '.join(counts)}.")
        if self.scale == "standard" and (squeezed := self._squeezed()):
            lines.append(
                f"Extreme values squeeze the other rows together in {', '.join(squeezed)}; "
                "try robust scaling, or logarithms."
            )
        return lines

    def _squeezed(self) -> list[str]:
        """The columns whose middle half spans a small part of a standard deviation."""
        low, high = np.nanpercentile(self.table.scaled("standard"), [25, 75], axis=0)
        spans = zip(self.table.names, high - low, strict=True)
        return [str(name) for name, span in spans if 0 < span < SQUEEZED]


def _described(ranges: dict[Any, tuple[float, float]]) -> str:
    """
    >>> _described({"speed": (10.123, 12.5), "year": (2001, 2003), "lanes": (2, 2)})
    'speed 10.1 to 12.5; year 2,001 to 2,003; lanes 2'
    """
    return "; ".join(f"{name} {' to '.join(_rounded(ends))}" for name, ends in ranges.items())


def _rounded(values: Sequence[float]) -> list[str]:
    """The distinct values, to two figures of the gap between them (or of the only one)."""
    size = float(np.ptp(values)) or abs(values[0]) / (10 if len(values) > 1 else 1) or 1
    decimals = max(0, 1 - int(np.floor(np.log10(size))))
    texts = (f"{value:z,.{decimals}f}" for value in dict.fromkeys(values))
    return [text.rstrip("0").rstrip(".") if decimals else text for text in texts]
