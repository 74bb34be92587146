"""Telling a mover that never leaves its place from one that is merely slow.

A ship that lies at a berth or at anchor throughout has no cruising speed to be judged against,
and covers as much ground as a tortoise. Only the shape of its path gives it away.
"""

import numpy as np

from geotraj.ground.local import flatten
from geotraj.ground.packed import Lines, offsets_of, sum_by_line
from geotraj.runtime import Array
from geotraj.tracks.simplify import kept_vertices
from geotraj.tracks.stops import ANCHORAGE, KNOT
from geotraj.tracks.walks import Walks, owners_of, spanned

BERTH = 100.0
"""Metres within which jitter alone can keep up any speed."""
POSITION_ERROR = 20.0
"""Metres within which even a steady drift may be the receiver's."""


def moored(walks: Walks, legs: Array, least_seconds: Array) -> Array:
    """The steps of those runs between the offsets `legs` that are spent at one mooring."""
    firsts, lasts = legs[:-1], legs[1:] - 1
    reach, seconds = walks.reach(firsts, lasts), walks.seconds[lasts] - walks.seconds[firsts]
    small = (reach < ANCHORAGE * walks.metre) & (reach < KNOT * seconds) & (reach > 0)
    small &= seconds >= least_seconds
    firsts, lasts, reach, seconds = firsts[small], lasts[small], reach[small], seconds[small]
    if not firsts.size:
        return firsts
    offsets = offsets_of(lasts + 1 - firsts)
    flat = flatten(walks.ground, walks.points.take(spanned(firsts, lasts + 1), axis=0), offsets)
    plane = type(walks.ground)(None)
    kept = np.flatnonzero(kept_vertices(Lines(flat, flat, offsets, plane), reach / 8, "radial"))
    outline = Lines(flat[kept], flat[kept], np.searchsorted(kept, offsets), plane)
    straightness = reach / outline.lengths
    n_steps = np.diff(outline.offsets) - 1
    directed = np.where(
        reach < POSITION_ERROR, (straightness > 0.97) & (n_steps > 1), straightness > 0.75
    )
    slow = outline.lengths < KNOT * seconds
    swinging = slow & _on_a_circle(outline)
    aimless = (slow | (reach < BERTH)) & (_persistence(outline) < 0.3)
    stays = ~directed & (swinging | aimless | (reach < POSITION_ERROR))
    return spanned(firsts[stays] + 1, lasts[stays] + 1)


def _persistence(lines: Lines) -> Array:
    """The mean cosine of each line's turns: 1 straight on, 0 at random, below 0 for jitter."""
    steps = np.diff(lines.points, axis=0, prepend=0)
    steps /= np.where(lines.steps > 0, lines.steps, np.inf)[:, None]
    cosines = (steps * np.roll(steps, 1, axis=0)).sum(axis=1)
    return sum_by_line(cosines, lines.offsets) / np.maximum(lines.counts - 2, 1)


def _on_a_circle(lines: Lines) -> Array:
    """Whether each line keeps near one circle of an anchor chain's length, by least squares."""
    owners = owners_of(lines.offsets)

    def mean(values: Array) -> Array:
        return sum_by_line(values, lines.offsets) / lines.counts

    x, y = (axis - mean(axis)[owners] for axis in lines.points.T)
    squared = x * x + y * y
    xx, xy, yy, xs, ys = (
        mean(values) for values in (x * x, x * y, y * y, x * squared, y * squared)
    )
    determinant = 2 * (xx * yy - xy * xy) + 1e-12
    centre_x, centre_y = (xs * yy - ys * xy) / determinant, (ys * xx - xs * xy) / determinant
    radii = np.hypot(x - centre_x[owners], y - centre_y[owners])
    off_circle = mean((radii - mean(radii)[owners]) ** 2)
    return (mean(radii) < ANCHORAGE / 2) & (off_circle < 0.2**2 * (xx + yy))
