"""What a mining run knows of each track, and what it has decided so far."""

from typing import Any, NamedTuple

import numpy as np

from geotraj.cluster.rows import runs
from geotraj.core.kernels import Array
from geotraj.routes.corridors import Corridors
from geotraj.routes.shapes import sizes, sketches
from geotraj.routes.source import Part, Source, shapes_of
from geotraj.tracks.features import sinuosity_of

FATES = {
    "core": "on a route, and passed every filter",
    "corridor": "on a route, though not in its core",
    "invalid": "a missing or empty line, or one of no length once resampled",
    "isolated": "too few like tracks are near it",
    "diffuse": "its like tracks are clutter or a broad flow, or share only a lane",
    "outside": "near like tracks, but outside every route's corridor",
    "too_few": "its bundle has fewer tracks than min_tracks=",
    "no_region": "an end lies in no region",
    "sinuosity": "its sinuosity is outside the 1.5 IQR fence",
    "silhouette": "its silhouette is under 0.5",
    "filter_iqr": "a filter column is outside the 1.5 IQR fence",
    "filter_pam": "PAM on the filter columns finds it odd",
    "filter_subclu": "it is in no subspace cluster of the filter columns",
}
_CODES = {fate: code for code, fate in enumerate(FATES)}


class Route(NamedTuple):
    """`line` is the row of its medoid; the rest describes its corridor."""

    line: int
    width: float
    cover: float
    is_loop: bool = False


def corridors_of(source: Source, routes: list[Route], metric: str) -> Corridors:
    """The corridors of some routes."""
    lines, widths, covers, loops = np.array(routes, float).reshape(-1, 4).T
    shapes = source.each(shapes_of, lines.astype(np.int64))
    return Corridors(shapes, widths, covers, loops > 0, metric)


class Ledger:
    """Arrays with one entry for each track. Nothing here grows with the number of vertices.

    `order` lists the usable tracks by length, an order in which the input's has no part. Every
    step takes its rows in that order, so that shuffling or partitioning the input changes nothing.
    """

    def __init__(self, source: Source, n: int) -> None:
        facts = source.each(_facts, np.arange(n))
        self.length, self.sinuosity = facts["length"], facts["sinuosity"]
        self.ends, self.sketch = facts["ends"], facts["sketch"]
        self.size = sizes(self.sketch)
        usable = np.flatnonzero(self.size > 1e-9 * self.length)  # A loop at two points has none.
        ties = self.sketch[usable, ::3, :2].reshape(-1, 6).T
        self.order = usable[np.lexsort((*ties, self.length[usable]))]

        self.route, self.origin, self.dest = np.full((3, n), -1)
        self.dist, self.silhouette = np.full((2, n), np.nan)
        self.is_full = np.ones(n, bool)
        self._fate = np.full(n, _CODES["invalid"], np.int8)
        self.routes: list[Route] = []
        self.steps = {"input": np.ones(n, bool)}
        self.parameters: dict[str, Any] = {}
        self.passed("have a length", self.order)

    @property
    def fate(self) -> Array:
        """Each track's fate, as text."""
        return np.array(list(FATES), object)[self._fate]

    def members(self) -> list[Array]:
        """The rows of each route."""
        return [self.order[positions] for positions in runs(self.route[self.order])]

    def passed(self, step: str, rows: Array) -> Array:
        """Record that the rows are still there after a step, and give them back."""
        self.steps.setdefault(step, np.zeros(len(self.route), bool))[rows] = True
        return rows

    def decide(self, rows: Array, fate: str) -> None:
        """Give the rows their fate. All but the first two take them off their route."""
        self._fate[rows] = _CODES[fate]
        if fate not in ("core", "corridor"):
            self.route[rows] = -1

    def sift(self, step: str, rows: Array, keep: Array, fate: str) -> Array:
        """The rows that a step keeps; the others get the fate."""
        self.decide(rows[~keep], fate)
        return self.passed(step, rows[keep])

    def add_routes(self, routes: list[Route], rows: Array, labels: Array) -> None:
        """Put the rows on the new routes that `labels` numbers from 0, or on none for -1."""
        self.route[rows] = np.where(labels < 0, -1, labels + len(self.routes))
        self.routes += routes


def _facts(part: Part, rows: Array) -> Array:
    lines = part.lines
    facts = {
        "length": lines.lengths,
        "sinuosity": sinuosity_of(lines),
        "ends": lines.ends,
        "sketch": sketches(part.shapes),
    }
    records = np.empty(len(rows), [(name, float, fact.shape[1:]) for name, fact in facts.items()])
    for name, fact in facts.items():
        records[name] = fact[rows]
    return records
