"""The stages from fixes to trips, each of which runs once: clean and find, vote, cut.

They run on whole movers, here in batches and on Dask in partitions too. Between the stages only
the sums of the vote pass from one mover to another.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from geotraj.cluster.rows import spanned
from geotraj.core.kernels import Array, in_threads
from geotraj.ground.packed import offsets_of, sum_by_line
from geotraj.io.fixes import Fixes
from geotraj.tracks import cutting
from geotraj.tracks.account import Account
from geotraj.tracks.cleaning import Twins
from geotraj.tracks.movement import Ballots, Movement
from geotraj.tracks.order import Grouped, group_numbers
from geotraj.tracks.places import Visits
from geotraj.tracks.plan import Plan
from geotraj.tracks.rules import Reason
from geotraj.tracks.runs import Border, Runs, clipped
from geotraj.tracks.trips import Trips
from geotraj.tracks.vote import Counts, Spots, Verdicts

BATCH = 1 << 17


class Vote(NamedTuple):
    """The whole fleet's spots and verdicts, with the ballots of each batch."""

    spots: Spots
    verdicts: Verdicts
    ballots: list[Ballots]


@dataclass(frozen=True)
class Fleet:
    """Some whole movers after the first stage. `reasons` says why a row was left out."""

    fixes: Fixes
    plan: Plan
    batches: list[Movement]
    untimed: Runs
    reasons: Array

    @classmethod
    def of(cls, fixes: Fixes, plan: Plan) -> "Fleet":
        """Clean the fixes, which must be all that their movers have, and find stays and turns."""
        reasons = np.zeros(len(fixes), np.int8)
        grouped = Grouped.of(fixes, plan, reasons)
        batches = in_threads(
            lambda batch: Movement.of(grouped.walks(batch, plan.ground), plan.rules, reasons),
            grouped.batches(BATCH),
            "Finding stays and turns",
        )
        walks = grouped.untimed(plan.ground)
        untimed = Runs.of(walks, walks.offsets[:-1], walks.offsets[1:] - 1)
        reasons[walks.rows] = walks.each(
            np.where(untimed.counts > 1, Reason.TOO_SHORT, Reason.ALONE)
        )
        untimed = untimed.take(np.flatnonzero(untimed.lengths > 0))
        reasons[untimed.rows] = Reason.IN_TRACK
        return cls(fixes, plan, batches, untimed, reasons)

    def sightings(self) -> Counts:
        """Where these movers stood or turned."""
        return Counts.merged(in_threads(Movement.sightings, self.batches))

    def ballots(self, spots: Spots) -> list[Ballots]:
        """What these movers did at the whole fleet's spots."""
        return in_threads(lambda batch: batch.ballots(spots), self.batches, "Finding places")

    def trips(self, vote: Vote | None) -> Trips:
        """The last stage."""
        fixes, plan, reasons = self.fixes, self.plan, self.reasons.copy()

        def cut(number: int) -> tuple[Runs, Runs, Visits, int]:
            batch = self.batches[number]
            if vote is not None:
                ends = cutting.voted_ends(batch, vote.ballots[number], vote.spots, vote.verdicts)
            elif plan.places is not None:
                ends = cutting.given_ends(batch, fixes.xy[batch.walks.rows], plan.places)
            else:
                ends = cutting.own_ends(batch, are_trips=bool(plan.schema.trip))
            trips, stops = cutting.cut(batch, ends, reasons)
            n_gaps = len(batch.legs) - len(batch.walks.offsets) - len(batch.leaps)
            runs = Runs.of(batch.walks, *trips), Runs.of(batch.walks, *stops)
            return *runs, _visits(batch, trips, stops), n_gaps

        parts = list(zip(*in_threads(cut, range(len(self.batches)), "Cutting trips"), strict=True))
        trips, stops = Runs.joined([*parts[0], self.untimed]), Runs.joined(parts[1])
        trips, stops = (self._by_the_clock(runs) for runs in (trips, stops))
        trips = trips.take(self._order(trips.rows[trips.ends[0]]))
        visits = Visits.joined(parts[2])
        order = self._order(visits.rows)
        kept = np.ones(len(order), dtype=bool)
        border = Border(np.empty(0, np.int64), fixes.points[:0])
        if plan.clip is not None:
            area = shapely.from_wkb(plan.clip.wkb)  # One that is prepared is not safe to share.
            shapely.prepare(area)
            trips, border = clipped(trips, fixes.points[trips.rows], area, plan.ground)
            used = np.flatnonzero(np.isin(reasons, [Reason.IN_TRACK, Reason.STOP]))
            reasons[used[reasons[used] == Reason.IN_TRACK]] = Reason.OUTSIDE
            reasons[used[~shapely.intersects_xy(area, *fixes.xy[used].T)]] = Reason.OUTSIDE
            reasons[np.delete(trips.rows, border.vertices)] = Reason.IN_TRACK
            kept = shapely.intersects_xy(area, *visits.coordinates(plan.ground).T)
        order = order[kept[order]]
        stops = stops.take((np.cumsum(visits.is_stop) - 1)[order[visits.is_stop[order]]])

        account = Account(
            np.bincount(reasons, minlength=len(Reason)),
            self._n_movers(),
            len(trips.counts),
            len(stops.counts),
            sum(parts[3]),
            np.concatenate([batch.used for batch in self.batches]),
        )
        twins = Twins(*map(np.concatenate, zip(*(b.twins for b in self.batches), strict=True)))
        return Trips(fixes, plan, trips, border, stops, visits.take(order), twins, reasons, account)

    def _by_the_clock(self, runs: Runs) -> Runs:
        """The runs, each beginning at the file's own time, where a clock that jumped was mended."""
        firsts = runs.ends[0]
        if self.fixes.times is None:
            return runs
        shifts = np.nan_to_num(runs.seconds[firsts] - self._seconds(runs.rows[firsts]))
        if (np.abs(shifts) > 1e-3).any():
            return runs._replace(seconds=runs.seconds - shifts.repeat(runs.counts))
        return runs

    def _seconds(self, rows: Array) -> Any:
        if self.fixes.times is None:
            return np.zeros(len(rows))
        times = self.fixes.times.array.take(rows)
        return np.asarray((times - pd.Timestamp(0, unit="s", tz=times.tz)).total_seconds())

    def _order(self, rows: Array) -> Array:
        """The order of these rows by mover and then by time."""
        return np.lexsort((self._seconds(rows), self._movers(rows)))

    def _movers(self, rows: Array) -> Array:
        return group_numbers(self.fixes.table, self.plan.schema.mover, rows)

    def _n_movers(self) -> int:
        firsts = [batch.walks.rows[batch.walks.offsets[:-1]] for batch in self.batches]
        firsts.append(self.untimed.rows[self.untimed.ends[0]])
        return len(np.unique(self._movers(np.concatenate(firsts))))


def tally(ballots: list[Ballots]) -> Counts:
    """The sum of the ballots of some batches."""
    return Counts.merged(in_threads(Ballots.tally, ballots))


def trips_of(fixes: Fixes, plan: Plan) -> Trips:
    """All the stages, for a fleet that is all in this process."""
    fleet = Fleet.of(fixes, plan)
    if not plan.votes:
        return fleet.trips(None)
    spots = Spots.of(fleet.sightings())
    ballots = fleet.ballots(spots)
    return fleet.trips(Vote(spots, Verdicts.of(tally(ballots)), ballots))


def _visits(batch: Movement, trips: tuple[Array, Array], stops: tuple[Array, Array]) -> Visits:
    """The stops, then each fix at which one trip ends and the next begins."""
    walks, habits, shared = batch.walks, batch.habits, np.intersect1d(*trips)
    firsts, lasts = np.append(stops[0], shared), np.append(stops[1], shared)
    counts, owners = lasts + 1 - firsts, walks.owners(firsts)
    sums = sum_by_line(walks.points.take(spanned(firsts, lasts + 1), axis=0), offsets_of(counts))
    return Visits(
        rows=walks.rows[firsts],
        points=sums / counts[:, None],
        radius=habits.radius[owners],
        blur=habits.blur[owners],
        seconds=walks.seconds[lasts] - walks.seconds[firsts],
        partial=np.isin(firsts, batch.legs) | np.isin(lasts + 1, batch.legs),
        is_stop=firsts < lasts,
    )
