"""Fixes brought together by mover, and the tracks, stops and labels that they give.

Each partition takes a range of movers, so the results come in the order of a single machine's.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import attach
from geotraj.distributed.clock import Clock
from geotraj.distributed.spread import SpreadLayer, pack
from geotraj.distributed.survey import Mould, Survey, checksum, flat
from geotraj.distributed.tasks import TO, exchange, gather, keep, task
from geotraj.ground.packed import offsets_of
from geotraj.ground.space import Ground
from geotraj.io.columns import Roles, known_day_order, recognise
from geotraj.io.fixes import Fixes
from geotraj.tracks.account import Account
from geotraj.tracks.attributes import Aggregate
from geotraj.tracks.build import ground_of
from geotraj.tracks.journeys import Journeys
from geotraj.tracks.order import mover_numbers
from geotraj.tracks.rules import Duration, Rules, Speed

PARTITION_BYTES = 32 * 2**20
FEWEST_PARTITIONS = 8
"""Unless the input has fewer pieces, so that a small job too has work for every worker."""
ROW_BITS = 32
"""A row's number is that of its piece, and in so many lower bits its place there."""


@dataclass(frozen=True)
class SpreadFixes:
    """Fixes that no one process holds, and a sample of them."""

    survey: Survey
    mould: Mould
    sample: Fixes

    def tracks(self, **options: Any) -> SpreadLayer:
        """As `build_tracks`."""
        return self._layer(_tracks, "track_id", options)

    def stops(self, **options: Any) -> SpreadLayer:
        """As `find_stops`."""
        return self._layer(_stops, "stop_id", options)

    def labelled(self, **options: Any) -> tuple[list[Delayed], dict[str, Any]]:
        """Each piece's frame as from `label_fixes`, and the new columns with no rows."""
        plan = Plan.of(self, **options)
        accounts, (labels,) = self._journeys(plan, _labels, 1, in_order=True)
        starts = offsets_of(np.array([account.n_tracks for account in accounts]))
        nothing, no_rows = plan.journeys(plan.empty())
        like, meta = nothing.labels(), _homeward(_labels(nothing, no_rows)[0], 0)
        sent = [task(_homeward, *pair) for pair in zip(labels, starts.tolist(), strict=False)]
        pieces, looks = self.survey.pieces, self.survey.looks
        homes = zip(pieces, looks, exchange(sent, meta, len(pieces)), strict=True)
        return [
            task(_attach, *piece.inputs, home, read=piece.open, seen=look.checksum, like=like)
            for piece, look, home in homes
        ], like

    def _layer(self, work: Callable[..., Any], number: str, options: Any) -> SpreadLayer:
        _, columns = self._journeys(Plan.of(self, **options), work, 3)
        return SpreadLayer.packed(*columns).numbered(number)

    def _journeys(
        self, plan: "Plan", work: Callable[..., Any], n_results: int, in_order: bool = False
    ) -> tuple[list[Account], list[list[Delayed]]]:
        """The account of each partition, and each of the results of `work` kept on the workers."""
        pieces = zip(self.survey.pieces, self.survey.looks, strict=True)
        sent = [
            task(
                _send, *piece.inputs, read=piece.open, mould=self.mould, plan=plan, number=number,
                seen=look.checksum if in_order else None,
            )
            for number, (piece, look) in enumerate(pieces)
        ]  # fmt: skip
        partitions = exchange(sent, plan.empty(), len(plan.bounds) + 1)
        done = [task(_cut, partition, plan=plan, work=work) for partition in partitions]
        columns = [[results[i] for results in done] for i in range(n_results + 1)]
        told, *kept = keep(*columns, step="Building tracks")
        accounts = gather(told)
        Account.merged(accounts).tell()
        return accounts, kept


@dataclass(frozen=True)
class Plan:
    """All that is decided once. `bounds` holds the first mover of each later partition."""

    like: Fixes
    roles: Roles
    clock: Clock | None
    ground: Ground
    rules: Rules
    aggregate: Aggregate
    bounds: pd.DataFrame

    @classmethod
    def of(
        cls,
        fixes: SpreadFixes,
        id: Any = None,
        time: Any = None,
        max_gap: Duration = "auto",
        stops: Duration = "auto",
        max_speed: Speed = "auto",
        aggregate: Aggregate = None,
    ) -> "Plan":
        """The plan for the options of `build_tracks`."""
        rules, sample, survey = Rules.of(max_gap, stops, max_speed), fixes.sample, fixes.survey
        table, roles = sample.table, recognise(sample, id, time)
        clock = Clock.of(table[roles.time], known_day_order(table.columns)) if roles.time else None
        row_bytes = 24 + table.memory_usage(index=False, deep=True).sum() / max(1, len(table))
        n = math.ceil(survey.n_rows * row_bytes / PARTITION_BYTES)
        n = max(n, min(len(survey.pieces), FEWEST_PARTITIONS))
        like = Fixes(table.iloc[:0].copy(), np.empty((0, 2)), sample.crs)
        bounds = _bounds(table[roles.ids], survey.weights, n)
        plan = cls(
            like, roles._replace(times=None), clock, ground_of(sample), rules, aggregate, bounds
        )
        plan.journeys(plan.empty())  # It refuses a bad option, before the fixes are moved.
        return plan

    def addressed(self, fixes: Fixes, first_row: int) -> pd.DataFrame:
        """One plain table, whose columns are numbered so that ours cannot clash with theirs."""
        ids = fixes.table[self.roles.ids]
        movers = mover_numbers(pd.concat([self.bounds, ids], ignore_index=True))
        bounds, movers = np.split(movers, [len(self.bounds)])
        rows = np.arange(len(fixes))
        to = np.where(movers < 0, rows % (len(bounds) + 1), bounds.searchsorted(movers, "right"))
        table = fixes.table.set_axis(list(map(str, range(fixes.table.shape[1]))), axis=1)
        x, y = fixes.xy.T
        return table.assign(x=x, y=y, row=first_row + rows, **{TO: to.astype(np.int32)})

    def empty(self) -> pd.DataFrame:
        """What `addressed` gives for no fixes."""
        return self.addressed(self.like, 0)

    def journeys(self, arrived: pd.DataFrame) -> tuple[Journeys, Array]:
        """The journeys of the fixes that a partition received, and the numbers of their rows."""
        order, like = np.argsort(arrived["row"].to_numpy(), kind="stable"), self.like.table
        arrived = arrived.reset_index(drop=True).take(order).reset_index(drop=True)
        table = arrived[list(map(str, range(like.shape[1])))].set_axis(like.columns, axis=1)
        xy = np.column_stack([arrived["x"], arrived["y"]])
        fixes = replace(self.like, table=table.astype(like.dtypes), xy=xy)
        roles = self.roles._replace(times=self.clock and self.clock.times(fixes.table))
        journeys = Journeys.of(fixes, roles, self.ground, self.rules, self.aggregate)
        return journeys, arrived["row"].to_numpy()


def _bounds(ids: pd.DataFrame, weights: Array, n: int) -> pd.DataFrame:
    """The ids that cut the movers into at most n ranges with about as many fixes each."""
    movers = mover_numbers(ids)
    order = np.argsort(movers)[np.count_nonzero(movers < 0) :]
    if not len(order):
        return ids.iloc[:0]
    passed = weights[order].cumsum()
    rows = order[passed.searchsorted(passed[-1] * np.arange(1, n) / n)]
    rows = rows[np.diff(movers[rows], prepend=movers[order[0]]) > 0]
    return ids.take(rows)


def _send(
    *inputs: Any, read: Any, mould: Mould, plan: Plan, number: int, seen: int | None
) -> pd.DataFrame:
    fixes = Fixes(*mould.cast(read, *inputs))
    if seen is not None:
        _check_unchanged(fixes.xy, seen)
    return plan.addressed(fixes, number << ROW_BITS)


def _cut(arrived: pd.DataFrame, plan: Plan, work: Callable[..., Sequence[Any]]) -> tuple[Any, ...]:
    journeys, rows = plan.journeys(arrived)
    return journeys.account, *work(journeys, rows)


def _tracks(journeys: Journeys, rows: Array) -> Sequence[Any]:
    return pack(journeys.tracks(journeys.constant_columns()))


def _stops(journeys: Journeys, rows: Array) -> Sequence[Any]:
    return pack(journeys.stops())


def _labels(journeys: Journeys, rows: Array) -> Sequence[Any]:
    labels = journeys.labels()
    return [pd.DataFrame({"row": rows, **labels, "reason": labels["reason"].codes})]


def _homeward(labels: pd.DataFrame, first_track: int) -> pd.DataFrame:
    """The labels with their final track ids, addressed to the pieces that their rows came from."""
    ids, rows = labels["track_id"].to_numpy(), labels["row"].to_numpy()
    home = (rows >> ROW_BITS).astype(np.int32)
    return labels.assign(track_id=np.where(ids < 0, -1, ids + first_track), **{TO: home})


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
