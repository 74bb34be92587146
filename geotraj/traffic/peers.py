"""A sample of each route's own traffic, which tells how far from its line is far."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array
from geotraj.ground.packed import Lines
from geotraj.tracks.walks import owners_of
from geotraj.traffic.courses import Courses, Placed
from geotraj.traffic.following import FINEST, Routes
from geotraj.traffic.positions import (
    joined,
    take,
)
from geotraj.traffic.travel import Travel

PEERS = 16
"""The most tracks that stand for a route's traffic."""
FEWEST_PEERS = 5
"""Fewer show no spread, and the route's `width` is then the tolerance."""
COMPANY = 0.15
"""Where this share of a route's traffic goes is part of the route, even if its line, which is
one track's, cuts the corner there."""
SECTIONS = 8
"""The tolerance is set for each of so many parts of a route: a canal is tighter than its roads."""
SPREAD = 4.0
"""The tolerance, in units of the furthest that the median peer strays in that section."""
NARROWEST = 0.25
"""The least tolerance, in widths."""
FIX_ERROR, ERROR_SHARE = 50.0, 0.02
"""Metres that a fix may be off between tall buildings, but at most this share of a short route."""
LEEWAY = 2.0
"""In widths. Further from the line, a track is off it however many go the same way."""


class Sample(NamedTuple):
    """Tracks, each with its route's row and a key that does not depend on the other tracks."""

    lines: Lines
    route: Array
    key: Array

    @classmethod
    def of(cls, travel: Travel, route: Array) -> "Sample":
        """Of the tracks that are on a route, those with the least keys."""
        return cls(travel.lines, route, keys_of(travel))._least()

    @classmethod
    def merged(cls, samples: list["Sample"]) -> "Sample":
        """The sample of all the tracks of which these are samples."""
        lines, routes, keys = zip(*samples, strict=True)
        return cls(joined(lines), np.concatenate(routes), np.concatenate(keys))._least()

    def _least(self) -> "Sample":
        table = pd.DataFrame({"route": self.route, "key": self.key})[self.route >= 0]
        table = table.sort_values(["route", "key"]).drop_duplicates()
        rows = table.groupby("route").head(PEERS).index.to_numpy()
        return Sample(take(self.lines, rows), self.route[rows], self.key[rows])


class Peers(NamedTuple):
    """The sample, of which route i has the rows `starts[i]:starts[i + 1]`, and its tolerances.

    `tolerances` has metres for each section of each route. Within `leeway` metres of its line, a
    track may be excused by the others.
    """

    routes: Routes
    sample: Sample
    starts: Array
    courses: Courses | None
    tolerances: Array
    leeway: Array | None

    @classmethod
    def of(cls, sample: Sample, routes: Routes, tolerance: float | None) -> "Peers":
        """With a `tolerance` of the user's, no track stands for another."""
        starts = np.searchsorted(sample.route, np.arange(len(routes.layer) + 1))
        least = np.where(np.diff(starts) < FEWEST_PEERS, 1, NARROWEST) * routes.widths
        error = np.clip(FIX_ERROR, FINEST * routes.lengths, ERROR_SHARE * routes.lengths)
        least = np.maximum(least, error)[:, None].repeat(SECTIONS, axis=1)
        rows = np.arange(len(sample.route))
        courses = Courses.of(sample.lines, rows) if len(rows) else None
        peers = cls(routes, sample, starts, courses, least, LEEWAY * routes.widths)
        if tolerance:
            return peers._replace(tolerances=np.full(least.shape, tolerance), leeway=None)
        track, points = owners_of(sample.lines.offsets), sample.lines.points
        placed = routes.each.place(points, sample.route[track])
        strays = peers._strays(points, placed, sample.key[track], least[placed.line, 0] / SPREAD)
        within = (placed.along > 0) & (placed.along < routes.lengths[placed.line] * (1 - 1e-9))
        within &= strays < LEEWAY * routes.widths[placed.line]
        keys = peers._section(placed)[within], track[within]
        usual = pd.Series(strays[within]).groupby(list(keys)).max().groupby(level=0).median()
        usual = usual.reindex(range(least.size), fill_value=0.0).to_numpy().reshape(least.shape)
        usual = np.where(np.diff(starts)[:, None] < FEWEST_PEERS, 0, usual)
        return peers._replace(tolerances=np.maximum(least, SPREAD * usual))

    def tolerance(self, placed: Placed) -> Array:
        """The metres by which a track may stray at each place."""
        return self.tolerances.ravel()[self._section(placed)]

    def excess(self, points: Array, placed: Placed, keys: Array) -> Array:
        """How far each point strays, in tolerances; `keys` are its track's. Under ½ it is rough."""
        tolerance = self.tolerance(placed)
        return self._strays(points, placed, keys, tolerance / 2) / tolerance

    def apart(self, points: Array, route: Array, keys: Array) -> Array:
        """The metres from each point to its route's other tracks; infinite if they are too few."""
        first, counts = self.starts[route], np.diff(self.starts)[route]
        apart = np.full((PEERS, len(points)), np.inf)
        for number in range(counts.max(initial=0)):
            peer = first + number
            other = (number < counts) & (counts >= FEWEST_PEERS)
            other[other] = self.sample.key[peer[other]] != keys[other]
            if self.courses is not None:
                apart[number, other] = self.courses.place(points[other], peer[other]).offset
        apart.sort(axis=0)
        return apart[np.rint(COMPANY * counts).astype(np.int64) - 1, np.arange(len(points))]

    def _section(self, placed: Placed) -> Array:
        share = placed.along / self.routes.lengths[placed.line]
        return placed.line * SECTIONS + (share * SECTIONS).astype(np.int64).clip(0, SECTIONS - 1)

    def _strays(self, points: Array, placed: Placed, keys: Array, negligible: Array) -> Array:
        """The metres from the route's line or, where that is nearer, from its traffic."""
        strays = placed.offset.copy()
        if self.leeway is not None:
            rows = (strays > negligible) & (strays < self.leeway[placed.line] + placed.step / 2)
            strays[rows] = strays[rows].clip(
                0, self.apart(points[rows], placed.line[rows], keys[rows])
            )
        return strays


def keys_of(travel: Travel) -> Array:
    """A number for each track that looks random, and is the same in any CRS and any partition."""
    return pd.util.hash_pandas_object(
        travel.table["track_id"].astype(str), index=False
    ).to_numpy() ^ pd.util.hash_array(travel.lines.counts)
