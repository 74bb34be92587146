"""The three views of a track that mining works on: its shape, its sketch and its size."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from geotraj.core import checks
from geotraj.core.kernels import Array, in_chunks
from geotraj.ground.packed import Lines
from geotraj.ground.resample import resample

SKETCH = 8
_WAVES = np.cos(np.pi * np.outer(np.arange(SKETCH), np.arange(SKETCH) + 0.5) / SKETCH)
_WAVES /= np.linalg.norm(_WAVES, axis=1, keepdims=True) * math.sqrt(SKETCH)


def steady_shapes(lines: Lines, count: int) -> Array:
    """(n, count, d) points at equal steps along each line; NaN for a line of no length.

    Jitter adds length where fixes are dense, which would crowd the points there. So the steps are
    measured on a first, finer resampling, which is blind to it.
    """
    finer = 2 * count - 1

    def twice(rows: Array) -> Array:
        points = resample(lines, finer, rows).reshape(len(rows) * finer, -1)
        return resample(
            Lines(points, points, np.arange(len(rows) + 1) * finer, lines.ground), count
        )

    return _where_long(lines, count, twice)


def plain_shapes(lines: Lines, count: int) -> Array:
    """As `steady_shapes`, but resampled once, as `distance_matrix` does."""
    return _where_long(lines, count, lambda rows: resample(lines, count, rows))


def _where_long(lines: Lines, count: int, shapes_of: Callable[[Array], Array]) -> Array:
    size = len(lines), count, lines.points.shape[1]
    what = f"Resampling {len(lines):,} tracks to {count:,} points each"
    checks.fits(8.0 * math.prod(size), what, "use a lower resample= count")
    shapes, rows = np.empty(size), np.flatnonzero(lines.lengths > 0)
    shapes[lines.lengths == 0] = np.nan

    def fill(start: int, stop: int) -> None:
        shapes[rows[start:stop]] = shapes_of(rows[start:stop])

    in_chunks(fill, len(rows), 16384 // count, "Resampling")
    return shapes


def sketches(shapes: Array) -> Array:
    """(n, SKETCH, d): the mean point of each of a few equal pieces of every shape."""
    return _shares(shapes.shape[1]) @ shapes


@cache
def _shares(count: int) -> Array:
    """(SKETCH, count): each point's part in the mean of each piece."""
    edges = np.arange(SKETCH + 1)[:, None] * count / SKETCH
    return np.diff(np.clip(edges - np.arange(count), 0, 1), axis=0) * SKETCH / count


def vectors(sketch: Array) -> Array:
    """Sketches as points whose distance is their root mean square distance, piece for piece.

    A cosine transform puts place, direction and bend on separate axes, which suits a k-d tree.
    """
    return (_WAVES @ sketch).reshape(len(sketch), SKETCH * sketch.shape[2])


def sizes(shapes: Array) -> Array:
    """The length of the straight line that is as spread out as each shape or sketch.

    Every tolerance in mining is a share of this size. Unlike length, it does not grow with jitter.
    """
    about_centre = shapes - shapes.mean(axis=1, keepdims=True)
    return np.sqrt(12 * np.einsum("ijk,ijk->i", about_centre, about_centre) / shapes.shape[1])
