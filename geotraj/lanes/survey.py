"""What the tracks that cross a centre line's sections say of it: its edges, and who stays on it.

A *line* has a row for each section: x, y, z and spread.
"""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import ranges
from geotraj.core.kernels import Array
from geotraj.lanes.axis import STAY
from geotraj.lanes.globe import distances_along
from geotraj.lanes.paths import Paths
from geotraj.lanes.tracing import EDGE, REACH

SHORTEST = 8.0
"""In spreads: how far a track must go along a line to bear it out."""
BRIEF = 24.0
"""In spreads. Tracks that stay less long may do so by chance."""
WHOLE = 0.6
"""A track that is too short for SHORTEST bears a line out if this share of it is on the line."""
LOOK = 2 * REACH
"""In spreads: how far to each side crossings are gathered."""
CLEAR_EDGE = 0.85
"""The share of what is within reach that the spread holds, where little else passes."""
DETOUR = 6.0
"""A track that takes so many times the way from one section to the next has left in between."""
POOLED = 3.0
"""In spreads: the crossings of sections within this of each other are counted together."""
OBLIQUE = 0.6
"""A run that moves sideways by more, for each metre along, is crossing the line."""
SKIPPED, BACK = 3, 2
"""A run goes on though its next crossing is so many sections further, or so many back."""
PACE = 3.0
"""In spreads: how far a track may gain or lose on the line within one stay."""
BINS = 10
"""Offsets are counted in so many steps to a spread."""


class Crossings(NamedTuple):
    """Where on the paths each lies, its metres to the left of the centre, and its section."""

    position: Array
    offset: Array
    section: Array

    def take(self, rows: Array) -> "Crossings":
        """Those at these rows, or where this mask is true."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Crossings(*(column.take(rows) for column in self))


class Sections(NamedTuple):
    """Each one's spread, and its distance from the first in metres (`along`) and in spreads."""

    spreads: Array
    along: Array
    extent: Array

    @classmethod
    def of(cls, line: Array) -> "Sections":
        """Those of a line."""
        spreads, along = line[:, 3].copy(), distances_along(line[:, :3])
        extent = np.zeros(len(line))
        ((along[1:] - along[:-1]) * 2 / (spreads[1:] + spreads[:-1])).cumsum(out=extent[1:])
        return cls(spreads, along, extent)

    def edges(self, crossings: Crossings) -> tuple[Array, Array]:
        """The least spread, of at least each section's own, that is an edge; and whether it is."""
        within, tried = self._within(crossings), np.arange(BINS, round(BINS * LOOK / REACH) + 1)
        shares = within[:, tried - 1] / np.maximum(within[:, (REACH * tried).astype(int) - 1], 1)
        best = shares.max(axis=1)
        chosen = (shares >= np.minimum(CLEAR_EDGE, 0.95 * best)[:, None]).argmax(axis=1)
        return self.spreads * tried[chosen] / BINS, best >= EDGE

    def _within(self, crossings: Crossings) -> Array:
        """How many cross within each step from the centre, at each section and those near it."""
        n, n_bins, extent = len(self.spreads), round(LOOK * BINS) + 1, self.extent
        bins = (np.abs(crossings.offset) * (BINS / self.spreads)[crossings.section]).astype(int)
        counts = np.bincount((crossings.section + 1) * n_bins + bins, minlength=(n + 1) * n_bins)
        counts = counts.reshape(-1, n_bins).cumsum(axis=1).cumsum(axis=0)
        low = np.maximum(extent.searchsorted(extent - POOLED) - 1, 0)
        high = np.minimum(extent.searchsorted(extent + POOLED) + 1, n)
        return np.asarray(counts[high] - counts[low])


class Runs(NamedTuple):
    """Run i is crossings first[i] to last[i], made by one mover in going along the sections."""

    crossings: Crossings
    metres: Array
    first: Array
    last: Array

    @classmethod
    def of(cls, paths: Paths, crossings: Crossings, sections: Sections) -> "Runs":
        """The runs that pass two sections or more."""
        crossings = crossings.take(np.argsort(crossings.position))
        section, metres = crossings.section, paths.metres_at(crossings.position)
        along, reach = sections.along[section], REACH * sections.spreads[section[1:]]
        skipped = section[1:] - section[:-1]
        goes_on = (skipped >= -BACK) & (skipped <= SKIPPED)
        goes_on &= metres[1:] - metres[:-1] <= DETOUR * (np.abs(along[1:] - along[:-1]) + reach)
        track = paths.track_at(crossings.position)
        hops = np.flatnonzero(goes_on & (track[1:] != track[:-1]))
        goes_on[hops] = paths.joined(metres[hops], metres[hops + 1], reach[hops])
        bounds = np.flatnonzero(np.concatenate([[True], ~goes_on, [True]])[: len(section) + 1])
        runs = cls(crossings, metres, bounds[:-1], bounds[1:] - 1)
        return runs.where(runs.leaves > runs.enters)

    @property
    def enters(self) -> Array:
        """The first section of each."""
        return self.crossings.section[self.first]

    @property
    def leaves(self) -> Array:
        """The last section of each."""
        return self.crossings.section[self.last]

    def across(self, values: Array) -> Array:
        """By how much a value of the sections grows along each run."""
        return values[self.leaves] - values[self.enters]

    def tracks(self, paths: Paths) -> Array:
        """The track in which each begins."""
        return paths.track_at(self.crossings.position[self.first])

    def go_along(self, sections: Sections) -> Array:
        """Which go along the line, and not across it."""
        offset, spreads = self.crossings.offset, sections.spreads
        sideways = (
            offset[self.last] / spreads[self.leaves] - offset[self.first] / spreads[self.enters]
        )
        return np.abs(sideways) <= OBLIQUE * self.across(sections.extent)

    def are_firm(self, paths: Paths, sections: Sections) -> Array:
        """Which are long, or most of their track."""
        metres = self.across(sections.along) + sections.spreads[self.enters]
        whole = metres >= WHOLE * paths.lengths[self.tracks(paths)]
        return whole | (self.across(sections.extent) >= SHORTEST)

    def per_section(self, sections: Sections) -> Array:
        """How many pass each section."""
        n = len(sections.spreads)
        enter, leave = (np.bincount(x, minlength=n + 1) for x in (self.enters, self.leaves + 1))
        return (enter - leave).cumsum()[:n]

    def where(self, mask: Array) -> "Runs":
        """Some of the runs."""
        return self._replace(first=self.first[mask], last=self.last[mask])

    def between(self, low: int, high: int) -> "Runs":
        """The parts of the runs from one section to another, with no other crossings."""
        rows, run = ranges(self.first, self.last + 1)
        section = self.crossings.section[rows]
        kept = (section >= low) & (section <= high)
        rows, bounds = rows[kept], np.flatnonzero(np.diff(run[kept], prepend=-1, append=-2))
        return Runs(self.crossings.take(rows), self.metres[rows], bounds[:-1], bounds[1:] - 1)

    def stays(self, paths: Paths, sections: Sections) -> Array:
        """The runs of `between`, as stays within which a track keeps pace with the line."""
        section = self.crossings.section
        along, run = sections.along[section], np.repeat(self.first, self.last - self.first + 1)
        metres = self.metres.copy()
        steps = np.diff(sections.along, prepend=0, append=sections.along[-1])
        for rows, side in (self.first, 0), (self.last, 1):  # A track may end between two sections.
            ends = paths.offsets[paths.track_at(self.crossings.position[rows]) + side] - side
            left = paths.along[ends] - metres[rows]
            left *= np.abs(left) < steps[section[rows] + side]
            metres[rows] += left
            along[rows] += left
        lost = metres - along
        lost = np.rint((lost - lost[run]) / (PACE * np.median(sections.spreads)))
        knot = np.diff(lost, prepend=0) != 0
        knot[self.first] = knot[self.last] = True
        knots = np.flatnonzero(knot)
        a, b = knots[:-1], knots[1:]
        kept = (run[a] == run[b]) & (along[b] > along[a])
        a, b, stays = a[kept], b[kept], np.empty(kept.sum(), STAY)
        stays["start"], stays["end"] = metres[a], metres[b]
        stays["enters"], stays["leaves"] = along[a], along[b]
        return stays
