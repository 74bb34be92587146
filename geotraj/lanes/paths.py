"""All tracks as one polyline on the sphere, with an index of where its segments lie.

A *position* on it is a vertex's number plus the fraction of the way to the next one.
"""

import math
from dataclasses import dataclass

import numpy as np

from geotraj.cluster.rows import norms, ranges
from geotraj.core.caching import cached_property
from geotraj.core.kernels import Array, in_chunks, kernel, plain
from geotraj.lanes.boxes import indexed

HOP = 20
"""A mover's next track carries on from its last where either is shorter than so many reaches of
the lane. So daily hops add up to a flyway, while a street's lane ends at the bus terminus."""
LEAST_SAG = 1 / 200
"""Of its length: what even a straight segment may be off, which bounds the steps along it."""


@dataclass(frozen=True)
class Paths:
    """Track i has the vertices offsets[i]:offsets[i + 1], and is row rows[i] of the input.

    For the segment that begins at each vertex, `sag` is how far the true path may be from it, and
    `gap` is 0 within a track; between two tracks it is the least reach of a lane that joins them.
    `along` is metres from the very first vertex. The last three are those of `indexed`.
    """

    points: Array
    offsets: Array
    rows: Array
    movers: Array
    along: Array
    sag: Array
    gap: Array
    boxes: Array
    children: Array
    n_leaves: int

    @classmethod
    def of(
        cls, points: Array, offsets: Array, rows: Array, movers: Array, follows: Array
    ) -> "Paths":
        """Those of packed lines. `follows` marks each that is its mover's next track."""
        last = offsets[1:] - 1
        points, steps, sag = plain(points), np.zeros(len(points)), np.zeros(len(points), np.float32)
        in_chunks(lambda a, b: _measure(points, offsets[a : b + 1], steps, sag), len(rows), 256)
        jumps = norms(points[last[:-1] + 1] - points[last[:-1]])
        steps[last] = steps[last - 1].mean() / 1e4  # Any length that keeps two tracks' ends apart.
        along = np.zeros(len(points))
        np.cumsum(steps[:-1], out=along[1:])
        lengths = along[last] - along[offsets[:-1]]
        gap = np.zeros(len(points), np.float32)
        hops = np.maximum(jumps, np.minimum(lengths[:-1], lengths[1:]) / HOP)
        gap[last] = np.append(np.where(follows[1:], hops, np.inf), np.inf)
        return cls(points, offsets, rows, movers, along, sag, gap, *indexed(points, offsets))

    @cached_property
    def lengths(self) -> Array:
        """Metres along each track."""
        return self.along[self.offsets[1:] - 1] - self.along[self.offsets[:-1]]

    @cached_property
    def _tracks(self) -> Array:
        return np.arange(len(self.rows), dtype=np.int32).repeat(np.diff(self.offsets))

    @cached_property
    def _ends(self) -> Array:
        return (self.along[self.offsets[1:-1] - 1] + self.along[self.offsets[1:-1]]) / 2

    @cached_property
    def mean_steps(self) -> Array:
        """The mean length of each track's segments."""
        return self.lengths / (np.diff(self.offsets) - 1)

    def track_of(self, metres: Array) -> Array:
        """The track that holds each place in `along`."""
        return self._ends.searchsorted(metres)

    def joined(self, earlier: Array, later: Array, reach: Array) -> Array:
        """Whether one mover goes from each place in `along` to the other, given a lane's reach."""
        track, pair = ranges(self.track_of(earlier), self.track_of(later))
        parted = self.gap[self.offsets[track + 1] - 1] > reach[pair]
        return np.bincount(pair[parted], minlength=len(earlier)) == 0

    def step_at(self, metres: Array) -> Array:
        """The length of the segment at each place in `along`."""
        vertex = self.along.searchsorted(metres).clip(1, len(self.along) - 1)
        return self.along[vertex] - self.along[vertex - 1]

    def points_at(self, metres: Array) -> Array:
        """The point at each place in `along`."""
        vertex = self.along.searchsorted(metres).clip(1, len(self.along) - 1)
        reached, after = self.along[vertex], self.points.take(vertex, axis=0)
        short = (reached - metres) / np.maximum(reached - self.along[vertex - 1], 1e-300)
        return after + (self.points.take(vertex - 1, axis=0) - after) * short[..., None]

    def track_at(self, positions: Array) -> Array:
        """The track that holds each position."""
        return self._tracks[positions.astype(np.int64)]

    def metres_at(self, positions: Array) -> Array:
        """`along`, for positions."""
        segment = np.minimum(positions.astype(np.int64), len(self.along) - 2)
        before = self.along[segment]
        return before + (positions - segment) * (self.along[segment + 1] - before)


@kernel
def _measure(points: Array, offsets: Array, steps: Array, sag: Array) -> None:
    """Each segment's length, and the height over it of an arc that turns as its neighbours do."""
    for track in range(len(offsets) - 1):
        x0 = y0 = z0 = before = 0.0
        for i in range(offsets[track], offsets[track + 1] - 1):
            x, y = points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1]
            z = points[i + 1, 2] - points[i, 2]
            step = steps[i] = math.sqrt(x * x + y * y + z * z)
            sag[i] = step * LEAST_SAG
            if step * before > 0:
                turn = math.sqrt(2 * abs(1 - (x * x0 + y * y0 + z * z0) / (step * before)))
                sag[i - 1] += before * turn / 16
                sag[i] += step * turn / 16
            x0, y0, z0, before = x, y, z, step
