"""DTW and discrete Fréchet distances between lines in two or three dimensions.

The recurrence does not vectorise, but pairs do: one line runs against LANES others at once, in
float32. Each pair is first centred on its own middle in float64. So its distance is the same to the
bit in either order, from every function here and beside any other lines, and is off by about 1e-7
of the pair's own size.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from geotraj.cluster.simd import LANES, add_square, empty_lanes, load, spread, store
from geotraj.core.kernels import Array, in_chunks, in_threads, kernel, plain

TASK = 1 << 24
"""The cells of the recurrence in one task for a thread: a few milliseconds."""
HEADROOM = 48
"""Coordinates are scaled to under 2**HEADROOM, which rounds nothing and keeps the sums of their
squares inside float32's range, whatever their unit."""


class Runs(NamedTuple):
    """Line i is points[starts[i] : starts[i] + counts[i]], and has at least one point."""

    points: Array
    starts: Array
    counts: Array

    @classmethod
    def of(cls, shapes: Array) -> "Runs":
        """The lines of an (n, m, d) array."""
        n, m, d = shapes.shape
        return cls(plain(shapes).reshape(-1, d), np.arange(0, n * m, m), np.full(n, m))

    def take(self, rows: Array | slice) -> "Runs":
        """Some of the lines, on the same points."""
        return Runs(self.points, self.starts[rows], self.counts[rows])


def square(shapes: Array, metric: str, step: str | None = None) -> Array:
    """The float32 (n, n) normalised distances between (n, m, d) shapes."""
    out = np.empty((len(shapes), len(shapes)), np.float32)
    fill_pairs(Runs.of(shapes), np.arange(len(shapes)), metric, True, out, step)
    return out


def all_pairs(
    points: Array, offsets: Array, metric: str, normalize: bool, dtype: DTypeLike = np.float64
) -> Array:
    """The (n, n) distances between packed lines of any lengths but zero."""
    offsets = plain(offsets, np.int64)
    lines = Runs(plain(points), offsets[:-1], np.diff(offsets))
    out = np.empty((len(lines.counts),) * 2, dtype)
    fill_pairs(lines, np.arange(len(out)), metric, normalize, out)
    return out


def cross(shapes_a: Array, shapes_b: Array, metric: str) -> Array:
    """(n, k): the normalised distance from each of `shapes_a` to each of `shapes_b`."""
    n, k = len(shapes_a), len(shapes_b)
    if n < min(k, LANES):  # Too few to fill the lanes.
        return plain(cross(shapes_b, shapes_a, metric).T)
    a, b, out = Runs.of(shapes_a), Runs.of(shapes_b), np.empty((n, k))

    def fill(start: int, stop: int) -> None:
        _measure(a, b, [(start, stop, 0, k)], metric, True, out[start:stop])

    if k:
        cells = LANES * k * shapes_a.shape[1] * shapes_b.shape[1]
        in_chunks(fill, n, LANES * (1 + TASK // cells))
    return out


def listed(shapes_a: Array, shapes_b: Array, rows_a: Array, rows_b: Array, metric: str) -> Array:
    """The normalised distance of each pair (shapes_a[rows_a[i]], shapes_b[rows_b[i]]).

    It is fastest where `rows_a` comes in runs of one value, each a multiple of LANES long.
    """
    return listed_runs(Runs.of(shapes_a), Runs.of(shapes_b), rows_a, rows_b, metric)


def listed_runs(
    a: Runs,
    b: Runs,
    rows_a: Array,
    rows_b: Array,
    metric: str,
    precision: DTypeLike = np.float32,
    step: str | None = None,
) -> Array:
    """`listed` for lines of any lengths. In float64 it is half as fast."""
    out = np.empty(len(rows_a))

    def fill(start: int, stop: int) -> None:
        rows = rows_a[start:stop]
        edges = np.flatnonzero(np.concatenate([[True], rows[1:] != rows[:-1], [True]]))
        runs = np.arange(len(edges))
        blocks = np.column_stack([edges[:-1], edges[1:], runs[:-1], runs[1:]])
        candidates, tracks = b.take(rows_b[start:stop]), a.take(rows[edges[:-1]])
        _measure(candidates, tracks, blocks, metric, True, out[start:stop], precision)

    if len(out):
        cells = LANES * int(a.counts[rows_a].max()) * int(b.counts[rows_b].max())
        in_chunks(fill, len(out), LANES * (1 + TASK // cells), step)
    return out


def fill_pairs(
    lines: Runs, rows: Array, metric: str, normalize: bool, out: Array, step: str | None = None
) -> None:
    """Write the distance of every pair of the given rows to its two places in `out`."""
    rows = rows[np.argsort(lines.counts[rows], kind="stable")]  # Lines of like length share lanes.
    lines = lines.take(rows)
    in_order = np.array_equal(rows, np.arange(len(rows)))

    def fill(blocks: list[tuple[int, int, int, int]]) -> None:
        for start, stop, first, last in blocks:
            block = np.empty((stop - start, last - first))
            a, b = slice(start, stop), slice(first, last)
            _measure(
                lines.take(a),
                lines.take(b),
                [(0, len(block), 0, last - first)],
                metric,
                normalize,
                block,
            )
            if in_order:
                out[a, b], out[b, a] = block, block.T
            else:
                out[rows[a, None], rows[b]] = block
                out[rows[b, None], rows[a]] = block.T

    in_threads(fill, _triangle(lines.counts), step)


def _triangle(counts: Array) -> list[list[tuple[int, int, int, int]]]:
    """Tasks that cover a matrix's lower triangle: blocks of LANES rows by a range of columns."""
    tasks: list[list[tuple[int, int, int, int]]] = []
    room, size = 0, max(TASK, int(counts.sum()) ** 2 // 4000)
    for stop in range(len(counts), 0, -LANES):
        cells = LANES * int(counts[stop - 1]) ** 2
        for first in range(0, stop, width := 1 + size // cells):
            if room <= 0:
                tasks.append([])
                room = size
            last = min(first + width, stop)
            tasks[-1].append((max(0, stop - LANES), stop, first, last))
            room -= cells * (last - first)
    return tasks


def _measure(
    a: Runs,
    b: Runs,
    blocks: ArrayLike,
    metric: str,
    normalize: bool,
    out: Array,
    precision: DTypeLike = np.float32,
) -> None:
    """Run `_warp` with room for the longest lines."""
    d, longest_a, longest_b = a.points.shape[1], int(a.counts.max()), int(b.counts.max())
    wide = empty_lanes((longest_a + 1) * d, np.float64)
    narrow = empty_lanes((longest_a + longest_b) * d + longest_a, precision)
    frechet = metric == "frechet"
    _warp(*a, *b, plain(blocks, np.int64), frechet, bool(normalize), wide, narrow, out.reshape(-1))


@kernel
def _warp(
    points_a: Array,
    starts_a: Array,
    counts_a: Array,
    points_b: Array,
    starts_b: Array,
    counts_b: Array,
    blocks: Array,
    frechet: bool,
    normalize: bool,
    wide: Array,
    narrow: Array,
    out: Array,
) -> None:
    """Write the distances of each block to `out`, row by row and one block after the other.

    A block is a range of lines of a (its rows, which go in the lanes) and one of b. `wide` is room
    for the lanes' middle points, then for all their points. `narrow` is room for one row of the
    recurrence, then for the centred points of a, then for those of b.
    """
    d, written = points_a.shape[1], 0
    for block in range(len(blocks)):
        first_a, stop_a = blocks[block, 0], blocks[block, 1]
        first_b, stop_b = blocks[block, 2], blocks[block, 3]
        for lane_0 in range(first_a, stop_a, LANES):
            used = min(LANES, stop_a - lane_0)
            m, largest_a = _fill_lanes(points_a, starts_a, counts_a, lane_0, used, wide)
            at_a, at_b = m, m + m * d
            for b in range(first_b, stop_b):
                start, n, largest = starts_b[b], counts_b[b], largest_a
                for i in range(start, start + n):
                    for axis in range(d):
                        largest = max(largest, abs(points_b[np.uintp(i), axis]))
                scale = math.ldexp(1.0, min(HEADROOM - math.frexp(largest)[1], 1000))
                for axis in range(d):
                    middles = load(wide, axis) + spread(points_b[start + n // 2, axis])
                    centre = middles * spread(0.5)
                    for j in range(m):
                        point = load(wide, (j + 1) * d + axis)
                        store(narrow, at_a + j * d + axis, (point - centre) * spread(scale))
                    for i in range(n):
                        point = spread(points_b[start + i, axis])
                        store(narrow, at_b + i * d + axis, (point - centre) * spread(scale))
                _recur(narrow, m, n, d, frechet)
                for lane in range(used):
                    count = counts_a[lane_0 + lane]
                    total = np.float64(narrow[count - 1, lane])
                    if normalize and not frechet:
                        total /= max(count, n)
                    place = written + lane * (stop_b - first_b) + b - first_b
                    out[place] = math.sqrt(total) / scale
            written += used * (stop_b - first_b)


@kernel(inline="always")
def _fill_lanes(
    points: Array, starts: Array, counts: Array, first: int, used: int, wide: Array
) -> tuple[int, float]:
    """Lay lines side by side in `wide`; give their greatest count and their largest coordinate.

    Spare lanes and the ends of shorter lines repeat a point. Their cells are never read.
    """
    d, m, largest = points.shape[1], 0, 0.0
    for line in range(first, first + used):
        m = max(m, counts[line])
    for lane in range(LANES):
        line = first + min(lane, used - 1)
        start, count = starts[line], counts[line]
        for axis in range(d):
            wide[axis, lane] = points[start + count // 2, axis]
            for j in range(m):
                value = points[np.uintp(start + min(j, count - 1)), axis]
                wide[np.uintp((j + 1) * d + axis), lane] = value
                largest = max(largest, abs(value))
    return m, largest


@kernel(inline="always")
def _recur(narrow: Array, m: int, n: int, d: int, frechet: bool) -> None:
    """Leave in narrow[j] the squared distance from a's first j + 1 points to all n of b's."""
    never, zero = spread(narrow.dtype.type(np.inf)), spread(narrow.dtype.type(0))
    for j in range(m):
        store(narrow, j, never)
    for i in range(n):
        b = m + (m + i) * d
        x, y, z = load(narrow, b), load(narrow, b + 1), load(narrow, b + d - 1)
        left, diagonal = never, never if i else zero
        for j in range(m):
            a = m + j * d
            across = load(narrow, a) - x
            cost = add_square(across * across, load(narrow, a + 1) - y)
            if d == 3:
                cost = add_square(cost, load(narrow, a + 2) - z)
            above = load(narrow, j)
            best = min(min(above, diagonal), left)
            left, diagonal = max(cost, best) if frechet else cost + best, above
            store(narrow, j, left)
