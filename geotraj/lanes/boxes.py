"""A packed tree of boxes, whose leaves are short runs of one track's segments."""

import numpy as np

from geotraj.cluster.rows import norms, ranges
from geotraj.core.kernels import Array, in_chunks, kernel, plain

BRANCHING = 8
"""The segments in a leaf, and the children of any other box."""


def indexed(points: Array, offsets: Array) -> tuple[Array, Array, int]:
    """The boxes (centre, half sizes), their children, and the number of leaves.

    Box i holds the boxes children[i, 0]:children[i, 1], or those segments if it is a leaf. The
    leaves come first and the root last.
    """
    n_segments = np.diff(offsets) - 1
    run, track = ranges(0 * n_segments, -(-n_segments // BRANCHING))
    first = offsets[track] + BRANCHING * run
    runs = np.column_stack([first, np.minimum(first + BRANCHING, offsets[track + 1] - 1)])
    leaves = np.empty((len(runs), 6))
    in_chunks(lambda a, b: _bound(points, runs[a:b], 1, leaves[a:b]), len(runs), 1 << 14)
    order = np.argsort(_z_order(leaves))
    levels, children, done = [leaves.take(order, axis=0)], [runs.take(order, axis=0)], 0
    while (count := len(levels[-1])) > 1:
        starts = np.arange(0, count, BRANCHING)
        runs = np.column_stack([starts, np.minimum(starts + BRANCHING, count)])
        levels.append(np.empty((len(runs), 6)))
        _bound(levels[-2], runs, 0, levels[-1])
        children.append(done + runs)
        done += count
    return np.vstack(levels), plain(np.vstack(children), np.int64), len(order)


@kernel
def _bound(items: Array, runs: Array, further: int, out: Array) -> None:
    """The box about each run of points or of boxes, and so many items beyond it."""
    for i in range(len(runs)):
        for axis in range(3):
            low, high = np.inf, -np.inf
            for item in range(runs[i, 0], runs[i, 1] + further):
                middle, half = items[item, axis], items[item, axis + 3] if items.shape[1] > 3 else 0
                low = middle - half if middle - half < low else low
                high = middle + half if middle + half > high else high
            out[i, axis], out[i, axis + 3] = (low + high) / 2, (high - low) / 2


def _z_order(boxes: Array) -> Array:
    """A key that brings together boxes of about one size that lie near each other."""
    middle = boxes[:, :3].T.copy()
    middle -= middle.min(axis=1, keepdims=True)
    cells = (middle * ((2**19 - 1) / (middle.max() or 1))).astype(np.int64)
    for shift, mask in (
        (32, 0x1F00000000FFFF), (16, 0x1F0000FF0000FF), (8, 0x100F00F00F00F00F),
        (4, 0x10C30C30C30C30C3), (2, 0x1249249249249249),
    ):  # fmt: skip
        cells |= cells << shift
        cells &= mask
    size = (np.frexp(2 * norms(boxes[:, 3:]))[1].astype(np.int64) // 3 + 16).clip(0, 63)
    return size << 57 | cells[0] << 2 | cells[1] << 1 | cells[2]
