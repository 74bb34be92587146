"""Centre lines laid end to end on one axis, and the stays of tracks as intervals on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geotraj.cluster.rows import norms, ranges, units
from geotraj.core.caching import cached_property
from geotraj.core.kernels import Array
from geotraj.ground.packed import offsets_of

STAY = np.dtype([(name, float) for name in ("start", "end", "enters", "leaves")])
"""From `start` to `end`, in metres of `Paths.along`, a track goes from `enters` to `leaves` on an
axis. Arrays of these are kept in order of `start`."""
NOTCHES = 100_000
"""On a line of any length."""
HAIR = 1e-3
"""In spreads. Stays often begin and end just where they are asked about. Asking so much further on
keeps rounding, which differs with the CRS, from deciding."""


@dataclass(frozen=True)
class Axis:
    """Line i is rows[offsets[i]:offsets[i + 1]]: x, y, z and spread, at metres `along`."""

    rows: Array
    offsets: Array
    along: Array

    @classmethod
    def of(cls, lines: Sequence[Array]) -> "Axis":
        """The axis of these lines. Adding more lines does not move the earlier ones on it."""
        rows, offsets = np.vstack(lines), offsets_of(np.array([len(line) for line in lines]))
        steps = np.maximum(norms(np.diff(rows[:, :3], axis=0)), HAIR * rows[1:, 3])
        steps[offsets[1:-1] - 1] = rows[offsets[1:-1], 3]
        return cls(rows, offsets, np.concatenate([[0], np.cumsum(steps)]))

    @cached_property
    def starts(self) -> Array:
        """Where each line begins."""
        return self.along[self.offsets[:-1]]

    @cached_property
    def ends(self) -> Array:
        """Where each line ends."""
        return self.along[self.offsets[1:] - 1]

    @cached_property
    def _spreads(self) -> Array:
        return self.rows[:, 3].copy()

    def line_at(self, metres: Array) -> Array:
        """The line at each place on the axis; between two lines, the nearer."""
        return ((self.ends[:-1] + self.starts[1:]) / 2).searchsorted(metres)

    def at(self, metres: Array) -> Array:
        """The row at each place."""
        row = (self.along.searchsorted(metres, side="right") - 1).clip(0, len(self.along) - 2)
        part = (metres - self.along[row]) / (self.along[row + 1] - self.along[row])
        before, after = self.rows.take(row, axis=0), self.rows.take(row + 1, axis=0)
        return before + (after - before) * part[..., None]

    def spread_at(self, metres: Array) -> Array:
        """The spread alone."""
        return np.interp(metres, self.along, self._spreads)

    def aside(self, points: Array, metres: Array) -> Array:
        """How far each point is to the left of the line, as that runs at each place."""
        lefts = units(np.cross(self.rows[:-1, :3], np.diff(self.rows[:, :3], axis=0)))
        row = (self.along.searchsorted(metres, side="right") - 1).clip(0, len(lefts) - 1)
        return np.einsum("...i,...i->...", points, lefts.take(row, axis=0))

    def snapped(self, metres: Array) -> Array:
        """The places moved to fine notches on their lines, so that the nearly equal are equal."""
        line = self.line_at(metres)
        start, end = self.starts[line], self.ends[line]
        part = np.rint((metres - start) / (end - start) * NOTCHES) / NOTCHES
        return start * (1 - part) + end * part

    def traffic_at(self, stays: Array, metres: Array) -> Array:
        """How many stays pass each place, a hair beyond it."""
        metres = metres + HAIR * self.spread_at(metres)
        entered = np.sort(stays["enters"]).searchsorted(metres)
        return entered - np.sort(stays["leaves"]).searchsorted(metres)

    def between(self, lows: Array, highs: Array) -> list[Array]:
        """The rows of each stretch between two places on one line."""
        firsts, stops = self.along.searchsorted(lows, side="right"), self.along.searchsorted(highs)
        return [
            np.concatenate([first, self.rows[i:j], last])
            for first, i, j, last in zip(
                self.at(lows[:, None]), firsts, stops, self.at(highs[:, None]), strict=True
            )
        ]


def clipped(stays: Array, low: Array, high: Array) -> Array:
    """The part of each stay between two places. One wholly outside has `leaves` <= `enters`."""
    part = stays.copy()
    part["enters"] = np.maximum(stays["enters"], low)
    part["leaves"] = np.minimum(stays["leaves"], high)
    pace = (stays["end"] - stays["start"]) / (stays["leaves"] - stays["enters"])
    part["start"] += pace * (part["enters"] - stays["enters"])
    part["end"] -= pace * (stays["leaves"] - part["leaves"])
    return part


def divided(stays: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
    """The parts of the stays within each of some rising intervals, and the interval of each."""
    first = highs.searchsorted(stays["enters"], side="right")
    interval, owner = ranges(first, lows.searchsorted(stays["leaves"]))
    return clipped(stays.take(owner), lows[interval], highs[interval]), interval


def swapped(stays: Array) -> Array:
    """The stays with their metres on the track and on the axis exchanged."""
    return stays[["enters", "leaves", "start", "end"]].astype(STAY)


def disjoint(stays: Array) -> Array:
    """The stays, each of which gives way to any that begins within it, and goes on after that."""
    stays = stays[stays["end"] > stays["start"]]
    stays = stays.take(np.argsort(stays["start"]))
    ends, following = stays["end"], np.append(stays["start"][1:], np.inf)
    furthest = np.maximum.accumulate(ends)
    outer = np.maximum.accumulate(np.arange(len(stays)) * (ends == furthest))
    inner = np.flatnonzero(ends < np.minimum(following, furthest))
    rows = np.insert(np.arange(len(stays)), inner + 1, outer[inner])
    low = np.insert(stays["start"], inner + 1, ends[inner])
    high = np.insert(following, inner + 1, following[inner])
    stays = swapped(clipped(swapped(stays.take(rows)), low, high))
    return stays[stays["leaves"] > stays["enters"]]


def merged(stays: Array, goes_on: Array) -> Array:
    """The stays, each made one with the next where `goes_on` says so."""
    whole = stays[np.append(True, ~goes_on)[: len(stays)]]
    last = np.append(~goes_on, True)[: len(stays)]
    whole["end"], whole["leaves"] = stays["end"][last], stays["leaves"][last]
    return whole
