"""Telling a mover that never leaves its place from one that is merely slow.

A ship that lies at a berth or at anchor throughout has no cruising speed to be judged against,
and covers as much ground as a tortoise. Only the shape of its path gives it away.
"""

import numpy as np

from geotraj.core.kernels import Array
from geotraj.ground.local import flatten
from geotraj.ground.packed import Lines, offsets_of, sum_by_line
from geotraj.ground.space import Ground
from geotraj.tracks.simplify import kept_vertices
from geotraj.tracks.stops import ANCHORAGE, KNOT
from geotraj.tracks.walks import Walks, spanned

BERTH = 100.0
"""Metres within which jitter alone can keep up any speed."""
POSITION_ERROR = 20.0
"""Metres within which even a steady drift may be the receiver's."""
LEAST_FIXES = 10
"""Fewer do not show a swing."""


def moored(walks: Walks, legs: Array, least_seconds: float) -> Array:
    """The steps of those runs between the offsets `legs` that are spent at one mooring."""
    firsts, lasts = legs[:-1], legs[1:] - 1
    reach, seconds = walks.reach(firsts, lasts), walks.seconds[lasts] - walks.seconds[firsts]
    small = (reach < ANCHORAGE * walks.metre) & (reach < KNOT * seconds) & (reach > 0)
    small &= seconds >= least_seconds
    firsts, lasts, reach, seconds = firsts[small], lasts[small], reach[small], seconds[small]
    if not firsts.size:
        return firsts
    offsets, fixes = offsets_of(lasts + 1 - firsts), spanned(firsts, lasts + 1)
    flat = flatten(walks.ground, walks.points.take(fixes, axis=0), offsets)
    paths = Lines(flat, flat, offsets, Ground(None))
    kept = np.flatnonzero(kept_vertices(paths, reach / 8, "radial"))
    outlines = Lines(flat[kept], flat[kept], np.searchsorted(kept, offsets), paths.ground)

    onward = _gets_on(paths, outlines, reach, walks.seconds[fixes])
    stays = ~onward & _mills_about(paths, outlines, reach, seconds)
    return spanned(firsts[stays] + 1, lasts[stays] + 1)


def _gets_on(paths: Lines, outlines: Lines, reach: Array, seconds: Array) -> Array:
    """Whether each path makes steady or straight progress. A small one must be steadier."""
    steady = _steadiness(paths, seconds) > np.where(reach < POSITION_ERROR, 0.97, 0.85)
    stepwise = (reach > 0.6 * paths.lengths) & (_evenness(paths) == 1)
    straight = (reach >= BERTH) & (reach > 0.75 * outlines.lengths)
    return (steady & (paths.counts > 2)) | (stepwise & (reach >= POSITION_ERROR / 2)) | straight


def _mills_about(paths: Lines, outlines: Lines, reach: Array, seconds: Array) -> Array:
    """Whether each path has the shape of jitter, of a swing round an anchor, or of yawing."""
    laps, persistence = outlines.lengths / reach, _persistence(outlines)
    slow = (outlines.lengths < KNOT * seconds) & (paths.counts >= LEAST_FIXES)
    lingers = _evenness(paths) < 0.75
    jitter = (reach < POSITION_ERROR) | ((reach < BERTH) & (persistence < 0.5))
    scatter = (laps > 10) & (persistence < 0) & (outlines.counts > 0.6 * paths.counts)
    swing = _on_a_circle(outlines, np.where(lingers | (laps > 3), 0.2, 0.04))
    yaw = (persistence < 0.3) & ((laps > 10) | (lingers & (reach < ANCHORAGE / 2)))
    return jitter | scatter | (slow & (swing | yaw))


def _mean(lines: Lines, values: Array) -> Array:
    return sum_by_line(values, lines.offsets) / lines.counts


def _centred(lines: Lines, values: Array) -> Array:
    return values - np.repeat(_mean(lines, values), lines.counts)


def _evenness(lines: Lines) -> Array:
    """The share of each line's steps that are at least half its mean step."""
    half = np.repeat(lines.lengths / (lines.counts - 1) / 2, lines.counts)
    return sum_by_line(1.0 * (lines.steps >= half), lines.offsets) / (lines.counts - 1)


def _steadiness(lines: Lines, seconds: Array) -> Array:
    """The share of each line's variance that one constant velocity explains."""
    t, x, y = (_centred(lines, values) for values in (seconds, *lines.points.T))
    explained = (_mean(lines, t * x) ** 2 + _mean(lines, t * y) ** 2) / _mean(lines, t * t)
    return explained / _mean(lines, x * x + y * y)


def _persistence(lines: Lines) -> Array:
    """The mean cosine of each line's turns: 1 straight on, 0 at random, below 0 for jitter."""
    steps = np.diff(lines.points, axis=0, prepend=0)
    steps /= np.where(lines.steps > 0, lines.steps, np.inf)[:, None]
    cosines = (steps * np.roll(steps, 1, axis=0)).sum(axis=1)
    return sum_by_line(cosines, lines.offsets) / np.maximum(lines.counts - 2, 1)


def _on_a_circle(lines: Lines, tolerance: Array) -> Array:
    """Whether each line keeps near one circle of an anchor chain's length, by least squares."""
    x, y = (_centred(lines, axis) for axis in lines.points.T)
    squared = x * x + y * y
    xx, xy, yy, xs, ys = (_mean(lines, v) for v in (x * x, x * y, y * y, x * squared, y * squared))
    determinant = 2 * (xx * yy - xy * xy) + 1e-12
    centres = np.array([xs * yy - ys * xy, ys * xx - xs * xy]) / determinant
    radii = np.hypot(*([x, y] - np.repeat(centres, lines.counts, axis=1)))
    off_circle = _mean(lines, _centred(lines, radii) ** 2)
    off_line = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    fits = off_circle < np.minimum(tolerance**2 * (xx + yy), 0.6 * off_line)
    return fits & (_mean(lines, radii) < ANCHORAGE / 2)
