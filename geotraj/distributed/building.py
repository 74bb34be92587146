"""Fixes brought together by mover, and the tracks, stops and labels that they give.

Each partition takes a range of movers, so the results come in the order of a single machine's.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from dask.sizeof import sizeof
from geopandas import GeoDataFrame

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import attach
from geotraj.distributed.spread import SpreadLayer, pack
from geotraj.distributed.survey import Mould, Survey, checksum, flat
from geotraj.distributed.tasks import TO, exchange, gather, keep, task
from geotraj.ground.packed import offsets_of
from geotraj.io.fixes import Fixes
from geotraj.tracks.account import Account
from geotraj.tracks.attributes import Changes, Columns
from geotraj.tracks.order import group_numbers, has_no_id
from geotraj.tracks.places import Places, Visits
from geotraj.tracks.plan import Plan
from geotraj.tracks.stages import Fleet, Vote, tally, trips_of
from geotraj.tracks.trips import Trips
from geotraj.tracks.vote import Counts, Spots, Verdicts

PARTITION_BYTES = 32 * 2**20
FEWEST_PARTITIONS = 8
"""Unless the input has fewer pieces, so that a small job too has work for every worker."""
ROW_BITS = 32
"""A row's number is that of its piece, and in so many lower bits its place there."""
WORKING_BYTES = 80
"""What a fix takes between the stages, beside its row of the table."""


@dataclass(frozen=True)
class SpreadFixes:
    """Fixes that no one process holds, and a sample of them. Options are `build_tracks`'."""

    survey: Survey
    mould: Mould
    sample: Fixes

    def trips(self, **options: Any) -> list[Delayed]:
        """The `Trips` of each partition, on the workers."""
        return self._cut(Shuffle.of(self, **options), carrying=True)

    def no_trips(self, **options: Any) -> Trips:
        """The `Trips` of no fixes, which have the columns and types of the others."""
        return Shuffle.of(self, **options).no_trips()

    def tracks(self, **options: Any) -> SpreadLayer:
        """As `build_tracks`."""
        return _kept([task(_tracks, trips) for trips in self.trips(**options)], "track_id")

    def stops(self, **options: Any) -> SpreadLayer:
        """As `find_stops`."""
        parts, places, _, counts = self._places("stops", options)
        labels = np.split(places.labels, np.cumsum(counts)[:-1])
        layers = [task(_stops, part, places=own) for part, own in zip(parts, labels, strict=True)]
        return _kept(layers, "stop_id")

    def places(self, **options: Any) -> GeoDataFrame:
        """As `find_places`. Places are few, so they are on the client."""
        _, places, movers, _ = self._places("places", options)
        return places.layer(movers)

    def labelled(self, **options: Any) -> tuple[list[Delayed], dict[str, Any]]:
        """Each piece's frame as from `label_fixes`, and the new columns with no rows."""
        shuffle = Shuffle.of(self, **options)
        nothing, parts = shuffle.no_trips(), self._cut(shuffle, in_order=True)
        (sent,) = keep([task(_homeward, trips) for trips in parts], step="Labelling")
        pieces, looks, like = self.survey.pieces, self.survey.looks, nothing.labels()
        homes = zip(pieces, looks, exchange(sent, _homeward(nothing), len(pieces)), strict=True)
        return [
            task(_attach, *piece.inputs, home, read=piece.open, seen=look.checksum, like=like)
            for piece, look, home in homes
        ], like

    def _places(self, what: str, options: Any) -> tuple[list[Delayed], Places, Any, list[int]]:
        """The trips, the places, the mover of each visit, and the visits in each partition."""
        shuffle = Shuffle.of(self, **options)
        shuffle.plan.check_timed(what, len(self.sample))
        parts = self._cut(shuffle)
        visits, movers = zip(*gather([task(_visits, trips) for trips in parts]), strict=True)
        places = Places.of(Visits.joined(visits), shuffle.plan.ground, shuffle.plan.places)
        return parts, places, pd.concat(movers).array, [len(own) for own in movers]

    def _cut(
        self, shuffle: "Shuffle", *, carrying: bool = False, in_order: bool = False
    ) -> list[Delayed]:
        """The stages of `geotraj.tracks.stages`, with the sums of the vote taken on the client."""
        pieces = zip(self.survey.pieces, self.survey.looks, strict=True)
        sent = [
            task(
                _send, *piece.inputs, read=piece.open, mould=self.mould, shuffle=shuffle,
                number=number, seen=look.checksum if in_order else None,
            )
            for number, (piece, look) in enumerate(pieces)
        ]  # fmt: skip
        partitions = exchange(sent, shuffle.addressed(shuffle.like, 0), len(shuffle.bounds) + 1)
        fleets = [task(_fleet, partition, shuffle=shuffle) for partition in partitions]
        votes: list[Any] = [None] * len(fleets)
        if shuffle.plan.votes:
            seen = [task(Fleet.sightings, fleet) for fleet in fleets]
            fleets, seen = keep(fleets, seen, step="Finding stays and turns")
            spots = task(Spots.of, task(_merged, *seen))
            ballots = [task(Fleet.ballots, fleet, spots) for fleet in fleets]
            verdicts = task(Verdicts.of, task(_merged, *(task(tally, own) for own in ballots)))
            votes = [task(Vote, spots, verdicts, own) for own in ballots]
        parts = [task(Fleet.trips, *pair) for pair in zip(fleets, votes, strict=True)]
        told = [task(_told, trips, carrying=carrying) for trips in parts]
        parts, told = keep(parts, told, step="Cutting trips")

        accounts, changes = zip(*gather(told), strict=True)
        Account.merged(accounts).tell()
        if columns := Columns.of(changes) if carrying else None:
            columns.tell()
        starts = offsets_of(np.array([account.n_tracks for account in accounts])).tolist()
        return [
            task(replace, trips, first_id=start, columns=columns)
            for trips, start in zip(parts, starts, strict=False)
        ]


@dataclass(frozen=True)
class Shuffle:
    """How fixes travel to their partitions. `bounds` holds the first mover of each later one."""

    like: Fixes
    plan: Plan
    bounds: pd.DataFrame

    @classmethod
    def of(cls, fixes: SpreadFixes, id: Any = None, time: Any = None, **options: Any) -> "Shuffle":
        """The shuffle for the options of `build_tracks`; a bad one is refused before any work."""
        sample, survey = fixes.sample.with_schema(id, time), fixes.survey
        table, plan = sample.table, Plan.of(sample, **options)
        row_bytes = 24 + table.memory_usage(index=False, deep=True).sum() / max(1, len(table))
        n = math.ceil(survey.n_rows * row_bytes / PARTITION_BYTES)
        n = max(n, min(len(survey.pieces), FEWEST_PARTITIONS))
        like = Fixes.at(table.iloc[:0].copy(), sample.points[:0], sample.crs)
        bounds = _bounds(table[plan.schema.mover], survey.weights, n)
        return cls(replace(like, schema=plan.schema), plan, bounds)

    def no_trips(self) -> Trips:
        """The trips of no fixes."""
        return trips_of(self.like, self.plan)

    def addressed(self, fixes: Fixes, first_row: int) -> pd.DataFrame:
        """One plain table, whose columns are numbered so that ours cannot clash with theirs."""
        schema, rows = self.plan.schema, np.arange(len(fixes))
        ids = pd.concat([self.bounds, fixes.table[schema.mover]], ignore_index=True)
        bounds, movers = np.split(group_numbers(ids, schema.mover), [len(self.bounds)])
        anywhere = has_no_id(fixes.table, schema.mover[:1] + schema.trip)
        to = np.where(anywhere, rows % (len(bounds) + 1), bounds.searchsorted(movers, "right"))
        table = fixes.table.set_axis(list(map(str, range(fixes.table.shape[1]))), axis=1)
        axes = {"x": fixes.xy[:, 0], "y": fixes.xy[:, 1]}
        if self.like.z is not None:
            axes["z"] = np.full(len(fixes), np.nan) if fixes.z is None else fixes.z
        return table.assign(**axes, row=first_row + rows, **{TO: to.astype(np.int32)})

    def arrived(self, partition: pd.DataFrame) -> Fixes:
        """The fixes that a partition received, in their first order and indexed by their number."""
        like, partition = self.like.table, partition.set_index("row").sort_index()
        table = partition[list(map(str, range(like.shape[1])))].set_axis(like.columns, axis=1)
        xy = np.column_stack([partition["x"], partition["y"]])
        z = None if self.like.z is None else partition["z"].to_numpy()
        return replace(self.like, table=table.astype(like.dtypes), xy=xy, z=z)


@sizeof.register(Fleet)
@sizeof.register(Trips)
def _weight(held: Fleet | Trips) -> int:
    """Dask spills to disk only what it can weigh."""
    return int(sizeof(held.fixes.table) + WORKING_BYTES * len(held.fixes))


def _bounds(ids: pd.DataFrame, weights: Array, n: int) -> pd.DataFrame:
    """The ids that cut the movers into at most n ranges with about as many fixes each."""
    movers = group_numbers(ids, list(ids.columns))
    order = np.argsort(movers)[np.count_nonzero(has_no_id(ids, list(ids.columns[:1]))) :]
    if not len(order):
        return ids.iloc[:0]
    passed = weights[order].cumsum()
    rows = order[passed.searchsorted(passed[-1] * np.arange(1, n) / n)]
    rows = rows[np.diff(movers[rows], prepend=movers[order[0]]) > 0]
    return ids.take(rows)


def _kept(packs: list[Any], number: str) -> SpreadLayer:
    columns = keep(*([packed[i] for packed in packs] for i in range(3)), step="Building tracks")
    return SpreadLayer.packed(*columns).numbered(number)


def _send(
    *inputs: Any, read: Any, mould: Mould, shuffle: Shuffle, number: int, seen: int | None
) -> pd.DataFrame:
    fixes = mould.fixes(read, *inputs)
    if seen is not None:
        _check_unchanged(fixes.points, seen)
    return shuffle.addressed(fixes, number << ROW_BITS)


def _fleet(partition: pd.DataFrame, shuffle: Shuffle) -> Fleet:
    return Fleet.of(shuffle.arrived(partition), shuffle.plan)


def _merged(*parts: Counts) -> Counts:
    return Counts.merged(parts)


def _told(trips: Trips, carrying: bool) -> tuple[Account, Changes | None]:
    return trips.account, trips.changes(whole=False) if carrying else None


def _tracks(trips: Trips) -> Any:
    return pack(trips.tracks())


def _stops(trips: Trips, places: Array) -> Any:
    return pack(trips.stops(places))


def _visits(trips: Trips) -> tuple[Visits, pd.Series]:
    return trips.visits, pd.Series(trips.movers_of(trips.visits.rows))


def _homeward(trips: Trips) -> pd.DataFrame:
    """The labels, addressed to the pieces that their rows came from."""
    labels, rows = trips.labels(), trips.fixes.table.index.to_numpy(np.int64)
    home = (rows >> ROW_BITS).astype(np.int32)
    return pd.DataFrame({"row": rows, **labels, "reason": labels["reason"].codes, TO: home})


def _attach(frame: Any, labels: pd.DataFrame, read: Any, seen: int, like: dict[str, Any]) -> Any:
    ((_, source),), _ = read(frame)
    _check_unchanged(flat(source).shapes, seen)
    labels = labels.sort_values("row", kind="stable")
    reasons = pd.Categorical.from_codes(labels["reason"], dtype=like["reason"].dtype)
    frame = frame.to_frame("geometry") if isinstance(frame, pd.Series) else frame
    return attach(frame, {"track_id": labels["track_id"].to_numpy(), "reason": reasons})


def _check_unchanged(xy: Array, seen: int) -> None:
    if checksum(xy) != seen:
        raise GeotrajError(
            "The rows of this Dask frame change their order each time that it is computed, as "
            "after a shuffle; call persist() on it first."
        )
