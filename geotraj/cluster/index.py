"""The index behind DBSCAN's range queries: leaves of points, tiles of leaves, an R*-tree of tiles.

Points are sorted along a Z-order curve, which is cut where its cells end. One query of the R*-tree
for each tile finds the tiles within eps of it; kernels narrow those to leaves and points.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from rtree import index as rtree

from geotraj.cluster.masks import WIDTH
from geotraj.core.bounds import bounding_box
from geotraj.core.kernels import Array, in_chunks, in_threads, kernel, plain

TILE = 1024
"""Points in a tile, at most. It grows as the root of n, so that pairs of tiles grow only as n."""
MOST_AXES = 10
"""The curve and the R*-tree use this many axes, the most varied; distances use them all."""
LEAST_SHARE = 1 << 14
"""Fewer points are done before another thread could start on them."""
_TABLE_BITS = 11
_LEAF_CUT, _TILE_CUT = 1, 2


class Boxes(NamedTuple):
    """Box i bounds the items starts[i]:starts[i + 1]. Corners are laid out as `masks` needs."""

    starts: Array
    lows: Array
    highs: Array


class Index(NamedTuple):
    """`points[:, i]` is the input's row `rows[i]`. Leaves hold up to WIDTH points; tiles, leaves.

    The tiles that may be within eps of tile t are near[near_starts[t]:near_starts[t + 1]],
    itself first. `limit` is eps squared.
    """

    points: Array
    rows: Array
    leaves: Boxes
    tiles: Boxes
    near: Array
    near_starts: Array
    limit: float


def build_index(points: Array, eps: float) -> Index:
    """Index one or more finite points, a plain (n, d) array, for queries of radius `eps`."""
    n, d = points.shape
    axes = np.arange(d)
    if d > MOST_AXES:
        axes = np.argsort(-points[:: 1 + n // 1000].std(axis=0))[:MOST_AXES]
    rows, cuts = _along_curve(points if d == len(axes) else plain(points[:, axes]), eps)

    starts = np.flatnonzero(cuts != 0)
    ordered = np.zeros((d, n + WIDTH))
    leaves = _empty_boxes(starts, d)
    share = share_of(n) // (WIDTH // 2)
    in_chunks(
        lambda i, j: _fill_leaves(points, rows, ordered, leaves, i, j), len(starts) - 1, share
    )

    tiles = _empty_boxes(np.flatnonzero(cuts[starts] == _TILE_CUT), d)
    n_tiles = _fill_tiles(leaves, tiles, eps * eps)
    tiles = tiles._replace(starts=tiles.starts[: n_tiles + 1])
    near = _near_tiles(tiles.lows[axes, :n_tiles].T, tiles.highs[axes, :n_tiles].T, eps)
    return Index(ordered, rows, leaves, tiles, *near, eps * eps)


def _empty_boxes(starts: Array, d: int) -> Boxes:
    return Boxes(starts, np.zeros((d, len(starts) + WIDTH)), np.zeros((d, len(starts) + WIDTH)))


def _along_curve(points: Array, eps: float) -> tuple[Array, Array]:
    """The rows in Z order, and for each position (and the end) the kind of cut before it.

    A key is a cell of the curve above a row number. A run of points that crowd one cell gets a
    curve of its own in the next round, so no spread of scales can defeat the index.
    """
    n, d = points.shape
    row_bits, tile = n.bit_length(), max(TILE, 5 * math.isqrt(n))
    n_cells = 2 ** min((63 - row_bits) // d, 2 * _TABLE_BITS)
    keys, cuts = np.arange(n), np.zeros(n + 1, np.uint8)
    cuts[0] = cuts[n] = _TILE_CUT

    def make_keys(runs: Array, boxes: Array) -> Array:
        """Key each run on a curve through its box, and give those that then need sorting."""
        corners = plain(boxes[:, 0] / 2)  # Halved, so that no difference overflows.
        extents = (boxes[:, 1] / 2 - corners).max(axis=1)
        scales = (n_cells - 0.5) / np.where(extents > max(eps / 64, 1e-290), extents, np.inf)
        _make_keys(points, runs, corners, scales, _spaced(d), row_bits, keys)
        return runs[scales > 0]

    def refine(crowded: Array) -> None:
        boxes = np.empty((len(crowded), 2, d))
        _bound_runs(points, keys, (1 << row_bits) - 1, crowded, boxes)
        for start, stop in make_keys(crowded, boxes).tolist():
            keys[start:stop].sort()

    box = bounding_box(points)[None]
    in_chunks(lambda i, j: make_keys(np.array([[i, j]]), box), n, share_of(n))
    if n > LEAST_SHARE:
        keys.partition(n // 2)
    in_threads(np.ndarray.sort, np.split(keys, [n // 2] if n > LEAST_SHARE else []))
    runs = np.array([[0, n]])
    while len(runs):
        crowded = np.empty((n // WIDTH + 1, 2), np.int64)
        runs = crowded[: _cut(keys, runs, row_bits, tile, np.empty(64, np.int64), cuts, crowded)]
        in_threads(refine, np.array_split(runs, 1 + len(runs) // 1024) if len(runs) else [])
    keys &= (1 << row_bits) - 1
    return keys, cuts


def share_of(n: int) -> int:
    """How many of n points make one task for a thread."""
    return max(LEAST_SHARE, n // 64)


@cache
def _spaced(d: int) -> Array:
    """For each small number, the same bits set d places apart."""
    bits = np.arange(min(_TABLE_BITS, 63 // d))
    return ((np.arange(1 << _TABLE_BITS)[:, None] >> bits & 1) << bits * d).sum(axis=1)


def _near_tiles(lows: Array, highs: Array, eps: float) -> tuple[Array, Array]:
    """For each tile, those that come within eps on every axis, nearest on the curve first."""
    n, d = lows.shape
    if n == 1:
        return np.array([0]), np.array([0, 1])
    if d == 1:  # The R*-tree needs two axes.
        lows, highs = lows.repeat(2, axis=1), highs.repeat(2, axis=1)
    properties = rtree.Property(
        dimension=lows.shape[1],
        variant=rtree.RT_Star,
        leaf_capacity=16,
        index_capacity=16,
        near_minimum_overlap_factor=8,
    )
    tree = rtree.Index((np.arange(n), lows, highs), properties=properties)
    reach = eps * (1 + 1e-9)
    near, counts = tree.intersection_v(lows - reach, highs + reach)
    owners = np.repeat(np.arange(n), counts.astype(np.int64))
    near = near[np.argsort(owners * n + np.abs(near - owners))]
    return near, np.searchsorted(owners, np.arange(n + 1))


@kernel
def _bound_runs(points: Array, keys: Array, row_mask: int, runs: Array, boxes: Array) -> None:
    """Write the least and the greatest corner of each run's points to `boxes`."""
    for run in range(len(runs)):
        for axis in range(points.shape[1]):
            low, high = math.inf, -math.inf
            for key in keys[runs[run, 0] : runs[run, 1]]:
                value = points[np.uintp(key & row_mask), axis]
                low, high = value if value < low else low, value if value > high else high
            boxes[run, 0, axis], boxes[run, 1, axis] = low, high


@kernel
def _make_keys(
    points: Array,
    runs: Array,
    corners: Array,
    scales: Array,
    spaced: Array,
    row_bits: int,
    keys: Array,
) -> None:
    """Key each run on a curve from its corner; one whose scale is 0 keeps its order."""
    d, row_mask = points.shape[1], (1 << row_bits) - 1
    upper_shift = min(_TABLE_BITS * d, 63)
    for run in range(len(runs)):
        scale, corner = scales[run], corners[run]
        for i in range(np.uintp(runs[run, 0]), np.uintp(runs[run, 1])):
            row, cell = keys[i] & row_mask, int(np.intp(i))
            if scale > 0:
                cell = 0
                for axis in range(d):
                    step = int((points[np.uintp(row), axis] * 0.5 - corner[axis]) * scale)
                    upper, lower = np.uintp(step >> _TABLE_BITS), step & (1 << _TABLE_BITS) - 1
                    cell = cell << 1 | spaced[upper] << upper_shift | spaced[lower]
            keys[i] = cell << row_bits | row


@kernel
def _cut(
    keys: Array, runs: Array, row_bits: int, tile: int, stops: Array, cuts: Array, crowded: Array
) -> int:
    """Halve each sorted run at its highest differing bit until its pieces are leaves.

    `stops` is the stack of the pieces still to do. Pieces too big for a leaf that lie in one cell
    go to `crowded`, and their number is returned.
    """
    n_crowded = 0
    for run in range(len(runs)):
        start, stops[0], depth = runs[run, 0], runs[run, 1], 0
        while depth >= 0:
            stop = stops[depth]
            first, last = keys[start], keys[stop - 1]
            if stop - start > WIDTH and (first ^ last) >> row_bits:
                below, above = start, stop - 1
                while above - below > 1:
                    middle = (below + above) >> 1
                    if keys[middle] ^ first < keys[middle] ^ last:
                        below = middle
                    else:
                        above = middle
                cuts[above] = _TILE_CUT if stop - start > tile else _LEAF_CUT
                depth += 1
                stops[depth] = above
            else:
                if stop - start > WIDTH:
                    crowded[n_crowded, 0], crowded[n_crowded, 1] = start, stop
                    n_crowded += 1
                start, depth = stop, depth - 1
    return n_crowded


@kernel
def _fill_leaves(
    points: Array, rows: Array, ordered: Array, leaves: Boxes, start: int, stop: int
) -> None:
    """Copy the points of these leaves to `ordered`, and bound them."""
    for i in range(np.uintp(leaves.starts[start]), np.uintp(leaves.starts[stop])):
        for axis in range(points.shape[1]):
            ordered[axis, i] = points[np.uintp(rows[i]), axis]
    for axis in range(points.shape[1]):
        for leaf in range(start, stop):
            low, high = math.inf, -math.inf
            for value in ordered[axis, leaves.starts[leaf] : leaves.starts[leaf + 1]]:
                low, high = value if value < low else low, value if value > high else high
            leaves.lows[axis, leaf], leaves.highs[axis, leaf] = low, high


@kernel
def _fill_tiles(leaves: Boxes, tiles: Boxes, limit: float) -> int:
    """Bound the tiles, merging neighbours whose points are all within eps; return how many remain.

    So a crowd is one tile, however many points it has.
    """
    starts, lows, highs = tiles
    kept = 0
    for tile in range(len(starts) - 1):
        start, stop, diagonal = starts[tile], starts[tile + 1], 0.0
        for axis in range(len(lows)):
            low, high = math.inf, -math.inf
            for leaf in range(start, stop):
                low, high = min(low, leaves.lows[axis, leaf]), max(high, leaves.highs[axis, leaf])
            lows[axis, kept], highs[axis, kept] = low, high
            side = max(high, highs[axis, kept - 1]) - min(low, lows[axis, kept - 1])
            diagonal += side * side
        if kept and diagonal <= limit:
            for axis in range(len(lows)):
                lows[axis, kept - 1] = min(lows[axis, kept - 1], lows[axis, kept])
                highs[axis, kept - 1] = max(highs[axis, kept - 1], highs[axis, kept])
        else:
            starts[kept] = start
            kept += 1
    starts[kept] = starts[-1]
    return kept
