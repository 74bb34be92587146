"""Parts of packed lines. A position is a vertex's number plus the share of the way to the next."""

from collections.abc import Sequence

import numpy as np

from geotraj.cluster.rows import spanned
from geotraj.core.kernels import Array
from geotraj.ground.packed import Lines, offsets_of

LONG_STEP = 0.001
"""In radii (6 km). The chord of a shorter step stays within a metre of the ground."""


def at(values: Array, positions: Array) -> Array:
    """The values at these positions: 2.5 is half-way from vertex 2 to vertex 3."""
    before = positions.astype(np.int64)
    a, b = values.take(before, axis=0), values.take(before + (positions > before), axis=0)
    return a + ((b - a).T * (positions - before)).T


def points_on(lines: Lines, positions: Array) -> Array:
    """The points on the ground at these positions between vertices."""
    points, ground = at(lines.points, positions), lines.ground
    vertex = np.ceil(positions).astype(np.int64)
    if ground.geod and (long := lines.steps[vertex] > LONG_STEP * ground.radius).any():
        a, b = lines.points[vertex[long] - 1], lines.points[vertex[long]]
        points[long] = ground.between(a, b, positions[long] + 1 - vertex[long])
    return points


def positions_along(lines: Lines, line: Array, along: Array) -> Array:
    """The places so many metres along these lines, as positions between vertices."""
    metres, first, last = lines.steps.cumsum(), lines.offsets[line], lines.offsets[line + 1] - 1
    return np.interp(metres[first] + along, metres, np.arange(len(metres))).clip(first, last)


def divided(lines: Lines, parts: Array) -> tuple[Lines, Array]:
    """The lines with the step after each vertex cut in so many parts, and the new positions."""
    parts = parts.clip(1).astype(np.int64)
    moved, step = offsets_of(parts), np.repeat(np.arange(len(parts)), parts)
    positions = step + (np.arange(len(step)) - moved[step]) / parts[step]
    new, ground = np.flatnonzero(positions > step), lines.ground
    xy, points = lines.xy.take(step, axis=0), lines.points.take(step, axis=0)
    points[new] = ground.between(points[new], lines.points[step[new] + 1], positions[new] % 1)
    xy[new] = ground.from_metres(points[new])
    return Lines(xy, points, moved[lines.offsets], ground), positions


def take(lines: Lines, rows: Array) -> Lines:
    """The lines of these rows."""
    vertices = spanned(lines.offsets[rows], lines.offsets[rows + 1])
    xy, points = lines.xy.take(vertices, axis=0), lines.points.take(vertices, axis=0)
    return Lines(xy, points, offsets_of(lines.counts[rows]), lines.ground)


def joined(parts: Sequence[Lines]) -> Lines:
    """The lines of several parts that share their ground."""
    xy, points, counts = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("xy", "points", "counts")
    )
    return Lines(xy, points, offsets_of(counts), parts[0].ground)


def first_and_last(begins: Array) -> tuple[Array, Array]:
    """The first and the last index of each run, given which items begin one."""
    return np.flatnonzero(begins), np.flatnonzero(np.roll(begins, -1))
