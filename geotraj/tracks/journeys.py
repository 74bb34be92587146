"""One pass over the fixes of whole movers, and the three tables that it gives.

This is the unit of work for a partition too: it takes its ground and columns as given, and
returns facts where the public functions log them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_threads
from geotraj.core.result_columns import clashes
from geotraj.ground.packed import offsets_of, unpack_lines
from geotraj.ground.space import Ground, in_range
from geotraj.io.columns import Roles
from geotraj.io.fixes import Fixes, with_geometry
from geotraj.tracks import attributes
from geotraj.tracks.account import Account
from geotraj.tracks.cutting import Stops, Trips, Twins, cut
from geotraj.tracks.order import Grouped
from geotraj.tracks.rules import Reason, Rules

BATCH = 1 << 16
Arrays = TypeVar("Arrays", Trips, Stops, Twins)


@dataclass(frozen=True)
class Journeys:
    """The trips and the stops among some fixes, by mover and then by time."""

    fixes: Fixes
    roles: Roles
    ground: Ground
    wanted: dict[Any, tuple[Any, Any]]
    trips: Trips
    stays: Stops
    twins: Twins
    reasons: Array
    account: Account

    @classmethod
    def of(
        cls,
        fixes: Fixes,
        roles: Roles,
        ground: Ground,
        rules: Rules,
        aggregate: attributes.Aggregate = None,
    ) -> "Journeys":
        """Cut the fixes, which must be all that their movers have."""
        table = fixes.table
        wanted = attributes.wanted_summaries(table, aggregate)
        rules = rules.without_times() if roles.times is None else rules
        reasons = (~in_range(fixes.crs, fixes.xy)).view(np.int8) * np.int8(Reason.NO_POSITION)
        tiebreak = table[list(aggregate or [])]
        grouped = Grouped.of(fixes.xy, table[roles.ids], roles.times, tiebreak, reasons)
        cuts = in_threads(
            lambda batch: cut(grouped.walks(batch, ground), rules, reasons),
            grouped.batches(BATCH) or [grouped.offsets],
            "Building tracks",
        )
        trips, stays = _joined([c.trips for c in cuts]), _joined([c.stops for c in cuts])
        account = Account(
            np.bincount(reasons, minlength=len(Reason)),
            len(trips.counts),
            len(stays.counts),
            sum(c.n_gaps for c in cuts),
            np.concatenate([c.used for c in cuts]),
        )
        twins = _joined([c.twins for c in cuts])
        return cls(fixes, roles, ground, wanted, trips, stays, twins, reasons, account)

    def track_ids(self) -> Array:
        """The track of each row of the fixes, or -1."""
        ids = np.full(len(self.fixes), -1)
        ids[self.trips.rows] = np.repeat(np.arange(len(self.trips.counts)), self.trips.counts)
        return ids

    def constant_columns(self) -> list[Any]:
        """The columns that never change within a trip.

        Repeats count too, since which of two like rows is kept follows from the order of the rows.
        """
        ids = self.track_ids()
        ids[self.twins.dropped] = ids[self.twins.kept]
        table, known = self.fixes.table, [*self.roles.ids, *self.roles.time]
        others = table.drop(columns=list(dict.fromkeys([*known, *self._summarised()])))
        constant = {*attributes.constant_columns(others, ids, self._ends()[0]), *self.roles.ids}
        return [name for name in table.columns if name in constant]

    def tracks(self, carried: Sequence[Any]) -> GeoDataFrame:
        """A line for each trip, with the first value of each carried column, and the summaries."""
        rows, counts, lengths = self.trips
        firsts, lasts = self._ends()
        spans = self._spans(firsts, lasts, counts)
        duration = spans.pop("duration")
        ours = {
            "track_id": np.arange(len(counts)),
            **spans,
            "length": lengths,
            "duration": duration,
        }
        if self.roles.ids[:1] == ["mover"]:
            carried = [name for name in carried if name != "mover"]
        theirs = {name: self.fixes.table[name].array.take(firsts) for name in carried}
        theirs |= attributes.summaries(self.fixes.table, self.wanted, rows, counts)
        renamed = clashes(theirs, ours)
        table = pd.DataFrame(ours | {renamed.get(name, name): theirs[name] for name in theirs})
        lines = unpack_lines(self.fixes.xy.take(rows, axis=0), offsets_of(counts))
        return with_geometry(table, lines, self.fixes.crs)

    def stops(self) -> GeoDataFrame:
        """A point for each stop."""
        if self.roles.times is None and len(self.fixes):
            raise GeotrajError(
                "Finding stops needs the time of each fix; name its column with time=."
            )
        firsts, lasts, counts, centres = self.stays
        table = pd.DataFrame(
            {"stop_id": np.arange(len(counts)), **self._spans(firsts, lasts, counts)}
        )
        return with_geometry(
            table, shapely.points(self.ground.from_metres(centres)), self.fixes.crs
        )

    def labels(self) -> dict[str, Any]:
        """The columns `track_id` and `reason` for the rows of the fixes."""
        names = [reason.name.lower() for reason in Reason if reason != Reason.IN_TRACK]
        reasons = pd.Categorical.from_codes(self.reasons - 1, names)
        return {"track_id": self.track_ids(), "reason": reasons}

    def _summarised(self) -> list[Any]:
        return [column for column, _ in self.wanted.values()]

    def _ends(self) -> tuple[Array, Array]:
        offsets = offsets_of(self.trips.counts)
        return self.trips.rows[offsets[:-1]], self.trips.rows[offsets[1:] - 1]

    def _spans(self, firsts: Array, lasts: Array, counts: Array) -> dict[str, Any]:
        """Who went or stayed from each first row to each last one, and when."""
        ids, times = self.roles.ids, self.roles.times
        movers = self.fixes.table[ids[0]].array.take(firsts) if ids else np.zeros_like(counts)
        if times is None:
            start = end = pd.array(np.full(len(counts), "NaT", dtype="datetime64[us]"))
        else:
            start, end = times.array.take(firsts), times.array.take(lasts)
        seconds = np.asarray((end - start) / pd.Timedelta(seconds=1), dtype=float)
        return {
            "mover": movers,
            "t_start": start,
            "t_end": end,
            "n_fixes": counts,
            "duration": seconds,
        }


def _joined(parts: list[Arrays]) -> Arrays:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
