"""All tracks as one polyline on the sphere, with an index of where its segments lie.

A *position* on it is a vertex's number plus the fraction of the way to the next one.
"""

from dataclasses import dataclass

import numpy as np

from geotraj.cluster.rows import norms, ranges
from geotraj.core.caching import cached_property
from geotraj.core.kernels import Array, in_chunks, plain

BRANCHING = 8
"""The segments in a leaf of the index, and the children of any other box."""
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
    `along` is metres from the very first vertex. Box i of the index (centre, half sizes) holds the
    boxes children[i, 0]:children[i, 1], or those segments if i < n_leaves. The last is the root.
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
        steps, sag = _steps_and_sags(points, last)
        jumps = steps[last[:-1]]
        steps[last] = steps[last - 1].mean() / 1e4  # Any length that keeps two tracks' ends apart.
        along = np.concatenate([[0], np.cumsum(steps[:-1])])
        lengths = along[last] - along[offsets[:-1]]
        gap = np.zeros(len(points), np.float32)
        hops = np.maximum(jumps, np.minimum(lengths[:-1], lengths[1:]) / HOP)
        gap[last] = np.append(np.where(follows[1:], hops, np.inf), np.inf)
        return cls(plain(points), offsets, rows, movers, along, sag, gap, *_index(points, offsets))

    @cached_property
    def lengths(self) -> Array:
        """Metres along each track."""
        return self.along[self.offsets[1:] - 1] - self.along[self.offsets[:-1]]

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
        return self.offsets.searchsorted(positions, side="right") - 1

    def metres_at(self, positions: Array) -> Array:
        """`along`, for positions."""
        segment = np.minimum(positions.astype(np.int64), len(self.along) - 2)
        before = self.along[segment]
        return before + (positions - segment) * (self.along[segment + 1] - before)


def _steps_and_sags(points: Array, last: Array) -> tuple[Array, Array]:
    """Each segment's length, and the height over it of an arc that turns as its neighbours do."""
    steps, turns = np.zeros(len(points)), np.zeros(len(points) + 1, np.float32)

    def measure(start: int, stop: int) -> None:
        moves = np.diff(points[start : stop + 2], axis=0)
        lengths = norms(moves)
        steps[start:stop] = lengths[: stop - start]
        products = lengths[1:] * lengths[:-1]
        straight = np.einsum("ij,ij->i", moves[1:], moves[:-1])
        turn = np.sqrt(2 * np.abs(products - straight) / np.maximum(products, 1e-300))
        turns[start + 1 : start + 1 + len(turn)] = turn

    in_chunks(measure, len(points) - 1, 1 << 15)
    turns[last] = turns[last + 1] = 0
    return steps, steps.astype(np.float32) * ((turns[:-1] + turns[1:]) / 16 + LEAST_SAG)


def _index(points: Array, offsets: Array) -> tuple[Array, Array, int]:
    """A packed tree of boxes, whose leaves are short runs of one track's segments."""
    n_segments = np.diff(offsets) - 1
    run, track = ranges(0 * n_segments, -(-n_segments // BRANCHING))
    first = offsets[track] + BRANCHING * run
    last = np.minimum(first + BRANCHING, offsets[track + 1] - 1)
    low, high = np.empty((2, len(first), 3))

    def bound(start: int, stop: int) -> None:
        some = slice(start, stop)
        corners = points.take(np.minimum(first[some] + np.c_[: BRANCHING + 1], last[some]), axis=0)
        low[some], high[some] = corners.min(axis=0), corners.max(axis=0)

    in_chunks(bound, len(first), 1 << 12)
    order = np.argsort(_z_order(low, high))
    levels, children, done = [(low[order], high[order])], [np.c_[first, last][order]], 0
    while (count := len(levels[-1][0])) > 1:
        starts, (low, high) = np.arange(0, count, BRANCHING), levels[-1]
        levels.append((np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)))
        children.append(done + np.c_[starts, np.minimum(starts + BRANCHING, count)])
        done += count
    low, high = (np.vstack(corners) for corners in zip(*levels, strict=True))
    return np.hstack([high + low, high - low]) / 2, plain(np.vstack(children), np.int64), len(order)


def _z_order(low: Array, high: Array) -> Array:
    """A key that brings together boxes of about one size that lie near each other."""
    middle = low + high
    middle -= middle.min(axis=0)
    cells = (middle * ((2**19 - 1) / (middle.max() or 1))).astype(np.int64)
    for shift, mask in (
        (32, 0x1F00000000FFFF), (16, 0x1F0000FF0000FF), (8, 0x100F00F00F00F00F),
        (4, 0x10C30C30C30C30C3), (2, 0x1249249249249249),
    ):  # fmt: skip
        cells = (cells | cells << shift) & mask
    size = (np.frexp(norms(high - low))[1].astype(np.int64) // 3 + 16).clip(0, 63)
    return size << 57 | cells[:, 0] << 2 | cells[:, 1] << 1 | cells[:, 2]
