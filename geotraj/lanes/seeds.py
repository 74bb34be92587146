"""Where to begin tracing, and at which spreads."""

from collections.abc import Iterator

import numpy as np

from geotraj.cluster.rows import norms
from geotraj.core.kernels import Array
from geotraj.lanes.paths import Paths
from geotraj.lanes.survey import SHORTEST
from geotraj.lanes.tracer import Tracer
from geotraj.lanes.tracing import GOLDEN

FEWEST_SEEDS, VERTICES_PER_SEED = 1 << 14, 32
"""The seeds that wait at each spread: at least the first, or one for so many vertices."""
PATIENCE, PATIENCE_PER_VERTEX = 25_000, 0.02
"""A spread is given up once so many boxes of the index were opened since its last new strand."""
MOST_RUNGS = 24
"""From a metre to the whole Earth."""


def ladder(paths: Paths) -> list[float]:
    """Spreads that double, from what the fixes can resolve to what the tracks can fill."""
    every = max(1, len(paths.sag) // 10_000)
    sags = paths.sag[::every][(paths.gap[::every] == 0) & (paths.sag[::every] > 0)]
    if not len(sags):
        return []
    some = paths.points[::every]
    widest = np.log2(max(4 * norms(some - some.mean(axis=0)).max() / SHORTEST, sags.min()))
    narrowest = max(np.log2(np.quantile(sags, 0.1)), widest - MOST_RUNGS)
    return [2.0**power for power in range(int(np.floor(narrowest)), int(np.ceil(widest)))]


class Seeds:
    """Positions on the paths that wait to be judged, with their segments' sags and lengths."""

    def __init__(self, tracer: Tracer, positions: Array) -> None:
        paths, segments = tracer.paths, positions.astype(np.int64)
        sags, lengths = paths.sag[segments], paths.along[segments + 1] - paths.along[segments]
        real = (paths.gap[segments] == 0) & (sags > 0)
        self.tracer, self.columns = tracer, np.array([positions, sags, lengths])[:, real]

    @classmethod
    def scattered(cls, tracer: Tracer) -> "Seeds":
        """Seeds all over the paths."""
        n = len(tracer.paths.points)
        numbers = np.arange(min(max(FEWEST_SEEDS, n // VERTICES_PER_SEED), 8 * n)) + 1
        return cls(tracer, np.sort(numbers * GOLDEN % 1 * (n - 1)))

    def in_turn(self, spread: float) -> Array:
        """The free ones on segments that can resolve this spread, in a scattered order.

        A segment is drawn sooner the longer it is, up to the length of a short lane.
        """
        self.columns = self.columns.compress(self.tracer.are_free(self.columns[0]), axis=1)
        seeds, _, lengths = self.columns.compress(self.columns[1] <= spread, axis=1)
        lots = np.round(seeds, 2) * np.sqrt(np.log2(spread) % 16 + np.pi)
        lots -= np.floor(lots)
        return seeds[np.argsort(lots / np.minimum(lengths, SHORTEST * spread))]

    def starts(self, spread: float) -> Iterator[Array]:
        """Frames at which free traffic has an edge at this spread, until they yield no claims."""
        yield from _starts_among(self.tracer, self.in_turn(spread), spread)
        hints = Seeds(self.tracer, np.concatenate(self.tracer.hints))
        yield from _starts_among(self.tracer, hints.in_turn(spread), spread)


def _starts_among(tracer: Tracer, waiting: Array, spread: float) -> Iterator[Array]:
    patience = PATIENCE + PATIENCE_PER_VERTEX * len(tracer.paths.points)
    in_vain, batch = 0.0, 32
    while in_vain < patience and len(waiting):
        seeds, waiting, claims = waiting[:batch], waiting[batch:], tracer.n_claims
        new = tracer.judged[seeds.astype(np.int64)] < 0.9 * spread
        seeds = seeds[new & _are_open(tracer, seeds, spread)]
        frames, scores, boxes = tracer.judge(seeds, spread)
        for i in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]:
            if _are_open(tracer, seeds[i : i + 1], spread)[0]:
                yield frames[i]
        cost = boxes + 2 * batch
        in_vain = in_vain + cost if tracer.n_claims == claims else 0
        batch = int(max(16, batch * min((patience - in_vain) / cost / 2, 4)))


def _are_open(tracer: Tracer, seeds: Array, spread: float) -> Array:
    return tracer.are_free(seeds) & (tracer.traced[seeds.astype(np.int64)] < 0.9 * spread)
