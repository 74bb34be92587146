"""Passages: each mover's stays that follow closely on one another, and where they change strand."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms
from geotraj.core.kernels import Array
from geotraj.lanes.axis import Axis
from geotraj.lanes.paths import Paths
from geotraj.lanes.survey import BRIEF
from geotraj.lanes.tracing import REACH

LONGEST_GAP = 10.0
"""In spreads, beyond the two segments that a track cuts a corner with: the most that it travels
off any strand and still counts as going straight from one to the next."""
DETOUR = 1.5
"""The most that a track and the line that stands for it may differ in length, as a ratio."""
WAYPOINTS = 9
"""A gap is measured by way of the furthest of so many points, so that a wait adds nothing."""
OF_USUAL, OF_TRACK = 0.2, 0.2
"""A brief passage is a chance touch, as wanderers make, if it is under the first share of the usual
passage there, and its track is on strands for under the second."""


class Passages(NamedTuple):
    """`goes_on` marks each stay but the last whose mover keeps to that strand until the next stay.
    `changes` are the stays after which a track goes to another strand, or far along this one."""

    stays: Array
    goes_on: Array
    changes: Array


def passages(paths: Paths, axis: Axis, stays: Array) -> Passages:
    """Those of the stays, with chance touches left out."""
    before, after = stays[:-1], stays[1:]
    near, travelled = np.append(after["start"] == before["end"], False), np.zeros(len(stays))
    gaps = np.flatnonzero(~near[:-1])
    ends, starts = before["end"][gaps], after["start"][gaps]
    spreads = axis.spread_at(np.array([before["leaves"][gaps], after["enters"][gaps]]))
    ways = paths.points_at(np.linspace(ends, starts, WAYPOINTS, axis=1))
    travelled[gaps] = (norms(ways - ways[:, :1]) + norms(ways - ways[:, -1:])).max(axis=1)
    longest = LONGEST_GAP * spreads.min(axis=0) + paths.step_at(ends) + paths.step_at(starts)
    joined = paths.joined(ends, starts, REACH * spreads.max(axis=0))
    near[gaps] = joined & (travelled[gaps] <= longest)
    kept = _are_earnest(paths, axis, stays, np.cumsum(~near) - ~near)
    stays, near, travelled = stays[kept], near[kept][:-1], travelled[kept][:-1]

    before, after = stays[:-1], stays[1:]
    ahead = after["enters"] - before["leaves"]
    slack = REACH * axis.spread_at(before["leaves"])
    same = axis.line_at(before["leaves"]) == axis.line_at(after["enters"])
    same &= (ahead >= -slack) & (ahead <= DETOUR * travelled + slack)
    changes = np.flatnonzero(near & ~same)
    # A ship's next voyage may begin days later on the lane back, which is no turn.
    one_track = paths.track_of(before["end"][changes]) == paths.track_of(after["start"][changes])
    goes_on = near & same & (travelled <= DETOUR * np.abs(ahead) + 2 * slack)
    return Passages(stays, goes_on, changes[one_track])


def _are_earnest(paths: Paths, axis: Axis, stays: Array, passage: Array) -> Array:
    """Which stays are of a passage that is no chance touch."""
    line, metres = axis.line_at(stays["enters"]), stays["leaves"] - stays["enters"]
    extent = np.bincount(passage, metres / axis.spread_at(stays["enters"]))[passage]
    usual = (np.bincount(line, metres * extent) / np.bincount(line, metres).clip(1e-300))[line]
    track = paths.track_of(stays["start"])
    share = np.bincount(track, metres)[track] / paths.lengths[track]
    return (extent >= np.minimum(BRIEF, OF_USUAL * usual)) | (share >= OF_TRACK)
