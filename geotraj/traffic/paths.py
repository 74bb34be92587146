"""Where each mover went between silences, through its stops, as lines in one plane."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import spanned
from geotraj.core.kernels import Array
from geotraj.ground.packed import Lines, offsets_of
from geotraj.ground.space import Ground
from geotraj.traffic.positions import (
    at,
    divided,
)
from geotraj.traffic.travel import Travel

BOW = 1.0
"""Metres. In degrees, a step is drawn in parts that each stay this near to its geodesic."""
EARTH = 6.4e6
"""Metres of radius, near enough to tell how far a step bows."""


class Paths(NamedTuple):
    """Path i has the vertices offsets[i]:offsets[i + 1].

    `xy` is in the plane, and `points` in metres. `tracks` has for each vertex the line of the
    step that begins there; a stop counts to the track that arrived. `stops` has the first and
    the last vertex of each.
    """

    xy: Array
    points: Array
    seconds: Array
    tracks: Array
    offsets: Array
    stops: Array

    @classmethod
    def of(cls, travel: Travel) -> "Paths":
        """The paths in the layer's own coordinates."""
        lines, stays, seconds = travel.lines, travel.stays, travel.seconds
        tracks = np.flatnonzero(lines.counts > 1)
        starts, stops = lines.offsets[tracks], lines.offsets[tracks + 1]
        follows = np.isin(tracks, stays.leaving)
        movers = travel.table["mover"].factorize()[0][tracks]
        follows[1:] |= (
            (movers[1:] == movers[:-1])
            & (seconds[starts[1:]] == seconds[stops[:-1] - 1])
            & (lines.xy[starts[1:]] == lines.xy[stops[:-1] - 1]).all(axis=1)
        )

        used = np.flatnonzero((stays.arriving >= 0) | (stays.leaving >= 0))
        arrived, stayed = stays.arriving[used] >= 0, stays.lines.offsets + len(lines.xy)
        owners = np.append(tracks, np.where(arrived, stays.arriving[used], stays.leaving[used]))
        order = np.argsort(3 * owners + np.append(0 * tracks, np.where(arrived, 1, -1)))
        starts, stops = np.append(starts, stayed[used]), np.append(stops, stayed[used + 1])
        vertices, edges = spanned(starts[order], stops[order]), offsets_of((stops - starts)[order])
        offsets = edges[np.append(~np.append(follows, arrived)[order], True)]
        bounds = np.column_stack([edges[:-1] - 1, edges[1:]])[order >= len(tracks)]
        path = np.searchsorted(offsets, bounds[:, 0] + 1, side="right")
        return cls(
            np.concatenate([lines.xy, stays.lines.xy]).take(vertices, axis=0),
            np.concatenate([lines.points, stays.lines.points]).take(vertices, axis=0),
            np.concatenate([seconds, stays.seconds]).take(vertices),
            owners[order].repeat(np.diff(edges)),
            offsets,
            bounds.clip(offsets[path - 1, None], offsets[path, None] - 1),
        )

    def part(self, first: int, stop: int) -> "Paths":
        """The paths from `first` up to `stop`."""
        i, j = self.offsets[first], self.offsets[stop]
        stops = self.stops[slice(*np.searchsorted(self.stops[:, 0], [i, j]))]
        xy, points, seconds, tracks = self.xy, self.points, self.seconds, self.tracks
        offsets = self.offsets[first : stop + 1] - i
        return Paths(xy[i:j], points[i:j], seconds[i:j], tracks[i:j], offsets, stops - i)

    def in_degrees(self, ground: Ground) -> "Paths":
        """The paths in longitudes that run on past 180, with long steps along their geodesics."""
        paths = self._replace(xy=unwrapped(ground.to_lonlat(self.xy), self.offsets))
        across, up = np.radians(np.abs(np.diff(paths.xy[:, 0]))), np.abs(np.diff(paths.xy[:, 1]))
        bow = EARTH * across * (across + np.radians(up)) / 4
        bow[self.offsets[1:-1] - 1] = 0
        if not (bow > BOW).any():
            return paths
        parts = np.append(np.ceil(np.sqrt(bow / BOW)), 1)
        lines, positions = divided(Lines(self.xy, self.points, self.offsets, ground), parts)
        xy, seconds = (
            unwrapped(ground.to_lonlat(lines.xy), lines.offsets),
            at(self.seconds, positions),
        )
        tracks, stops = self.tracks[positions.astype(np.int64)], positions.searchsorted(self.stops)
        return Paths(xy, lines.points, seconds, tracks, lines.offsets, stops)


def unwrapped(lonlat: Array, offsets: Array) -> Array:
    """The lines with whole turns added, so that each step goes the short way round."""
    turns = np.rint(np.diff(lonlat[:, 0], prepend=lonlat[:1, 0]) / 360)
    if not turns.any():
        return lonlat
    turns = turns.cumsum()
    turns -= turns[offsets[:-1]].repeat(np.diff(offsets))
    return np.column_stack([lonlat[:, 0] - 360 * turns, lonlat[:, 1]])
