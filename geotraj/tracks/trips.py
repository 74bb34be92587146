"""The trips and the stops among some fixes, and the tables that they give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geotraj.core.kernels import Array
from geotraj.core.result_columns import clashes
from geotraj.ground.packed import Lines, unpack_lines
from geotraj.io.fixes import Fixes, with_geometry
from geotraj.tracks import attributes
from geotraj.tracks.account import Account
from geotraj.tracks.cleaning import Twins
from geotraj.tracks.places import Places, Visits
from geotraj.tracks.plan import Plan
from geotraj.tracks.rules import Reason
from geotraj.tracks.runs import Border, Runs


class StopLines(NamedTuple):
    """The fixes of each stop, and the lines that end and begin at it; -1 where there is none."""

    lines: Lines
    seconds: Array
    arriving: Array
    leaving: Array


@dataclass(frozen=True)
class Trips:
    """Trips and stops, by mover and then by time. Line i is the track `first_id + i`.

    A fix may end one trip and begin the next. On Dask the last two fields come from the whole.
    """

    fixes: Fixes
    plan: Plan
    runs: Runs
    border: Border
    stop_runs: Runs
    visits: Visits
    twins: Twins
    reasons: Array
    account: Account
    first_id: int = 0
    columns: attributes.Columns | None = None

    @property
    def rows(self) -> Array:
        """The row of each vertex; for one on the border of `clip`, that of the nearer fix."""
        return self.runs.rows

    @property
    def seconds(self) -> Array:
        """The time of each vertex, in seconds since 1970; NaN if it has none."""
        return self.runs.seconds

    @property
    def movers(self) -> Any:
        """The mover of each line."""
        return self.movers_of(self.rows[self.runs.ends[0]])

    @cached_property
    def lines(self) -> Lines:
        """The trips, packed."""
        return self._packed(self._coordinates()[:, :2], self.runs)

    @cached_property
    def stays(self) -> StopLines:
        """The stops, packed."""
        stops, (begin, end) = self.stop_runs, self.runs.ends
        rows = self.rows.copy()
        rows[self.border.vertices] = -1 - self.border.vertices
        return StopLines(
            self._packed(self.fixes.xy[stops.rows], stops),
            stops.seconds,
            pd.Index(rows[end]).get_indexer(stops.rows[stops.ends[0]]),
            pd.Index(rows[begin]).get_indexer(stops.rows[stops.ends[1]]),
        )

    def times(self, seconds: Array) -> Any:
        """Seconds since 1970 as datetimes in the zone of the fixes."""
        times = pd.DatetimeIndex(np.rint(seconds * 1e6).astype("datetime64[us]"), tz="UTC")
        return times.tz_convert(None if self.fixes.times is None else self.fixes.times.dt.tz).array

    def movers_of(self, rows: Array) -> Any:
        """The mover of each of these rows."""
        ids = self.plan.schema.mover
        return self.fixes.table[ids[0]].array.take(rows) if ids else np.zeros(len(rows), np.int64)

    @cached_property
    def track_ids(self) -> Array:
        """The line of each row of the fixes, or -1; the later one for a fix that two share."""
        ids = np.full(len(self.fixes), -1)
        rows, lines = self.rows, np.repeat(np.arange(len(self.runs.counts)), self.runs.counts)
        if (made := self.border.vertices).size:
            rows, lines = np.delete(rows, made), np.delete(lines, made)
        ids[rows] = lines
        return ids

    def labels(self) -> dict[str, Any]:
        """The columns `track_id` and `reason` for the rows of the fixes."""
        names = [reason.name.lower() for reason in Reason if reason != Reason.IN_TRACK]
        return {
            "track_id": np.where(self.track_ids < 0, -1, self.track_ids + self.first_id),
            "reason": pd.Categorical.from_codes(self.reasons - 1, names),
        }

    def changes(self, *, whole: bool) -> attributes.Changes:
        """How much each of the fixes' other columns changes within trips.

        Repeats count too, since which of two like rows is kept follows from the order of the rows.
        """
        known = [*self.plan.schema.columns, *(name for name, _ in self.plan.summaries.values())]
        others = self.fixes.table.drop(columns=list(dict.fromkeys(known)))
        ids = self._ids_with_repeats() if others.shape[1] else np.empty(0, np.int64)
        return attributes.changes_in(others, ids, self._rows_at(0.25, 0.5, 0.75), whole)

    def table(self) -> pd.DataFrame:
        """A row for each trip, with the carried columns and the summaries."""
        columns, table, schema = self._columns, self.fixes.table, self.plan.schema
        runs, made = self.runs, self.border.vertices
        owners = runs.offsets.searchsorted(made, "right") - 1
        counts = runs.counts - np.bincount(owners, minlength=len(runs.counts))
        spans = self._spans(runs, counts, self.plan.clip is not None)
        duration = spans.pop("duration")
        ours = {
            "track_id": self.first_id + np.arange(len(counts)),
            **spans,
            "length": runs.lengths,
            "duration": duration,
        }
        carried = {*columns.constant, *columns.nearly, *schema.mover, *schema.trip}
        carried -= {"mover"} if schema.mover[:1] == ["mover"] else set()
        (middles,) = self._rows_at(0.5)
        theirs = {
            name: attributes.values_at(table[name], middles)
            for name in table.columns
            if name in carried
        }
        for name in columns.nearly:
            theirs[name] = attributes.commonest(table[name], self._ids_with_repeats(), middles)
        rows = np.delete(runs.rows, made) if made.size else runs.rows
        theirs |= attributes.summaries(table, self.plan.summaries, rows, counts)
        renamed = clashes(theirs, ours)
        return pd.DataFrame(ours | {renamed.get(name, name): theirs[name] for name in theirs})

    def tracks(self) -> GeoDataFrame:
        """A line for each trip."""
        coordinates, offsets = self._coordinates(), self.runs.offsets
        if self.fixes.z is None:
            lines = unpack_lines(coordinates, offsets)
        else:
            lines = _lines_with_heights(coordinates, offsets)
        if self.columns is None:
            self._columns.tell()
        tracks = with_geometry(self.table(), lines, self.fixes.crs)
        tracks.attrs = dict(self.fixes.table.attrs)
        return tracks

    def stops(self, places: Array | None = None) -> GeoDataFrame:
        """A point for each stop. `places` holds that of each visit, if they are known."""
        self.plan.check_timed("stops", len(self.fixes))
        visits, counts = self.visits, self.stop_runs.counts
        places = self._places.labels if places is None else places
        table = {
            "stop_id": np.arange(len(counts)),
            **self._spans(self.stop_runs, counts, False),
            "place": places[visits.is_stop],
            "partial": visits.partial[visits.is_stop],
        }
        points = shapely.points(visits.coordinates(self.plan.ground)[visits.is_stop])
        return with_geometry(pd.DataFrame(table), points, self.fixes.crs)

    def places(self) -> GeoDataFrame:
        """A polygon for each place."""
        self.plan.check_timed("places", len(self.fixes))
        return self._places.layer(self.movers_of(self.visits.rows))

    @cached_property
    def _columns(self) -> attributes.Columns:
        return self.columns or attributes.Columns.of([self.changes(whole=True)])

    @cached_property
    def _places(self) -> Places:
        return Places.of(self.visits, self.plan.ground, self.plan.places)

    def _coordinates(self) -> Array:
        coordinates = self.fixes.points.take(self.rows, axis=0)
        coordinates[self.border.vertices] = self.border.coordinates
        return coordinates

    def _packed(self, xy: Array, runs: Runs) -> Lines:
        xy = np.ascontiguousarray(xy)
        return Lines(xy, self.plan.ground.to_metres(xy), runs.offsets, self.plan.ground)

    def _rows_at(self, *shares: float) -> Array:
        """For each share, the row of the vertex that far through each trip."""
        counts = self.runs.counts
        vertices = np.minimum(np.multiply.outer(shares, counts).astype(np.int64), counts - 1)
        return self.rows[self.runs.ends[0] + vertices]

    def _ids_with_repeats(self) -> Array:
        ids = self.track_ids.copy()
        for dropped, kept in [self.twins] * 2:  # The twin of a copy may itself be a repeat.
            ids[dropped] = ids[kept]
        return ids

    def _spans(self, runs: Runs, counts: Array, interpolated: bool) -> dict[str, Any]:
        """Who went or stayed in each run, and when."""
        firsts, lasts = runs.ends
        if self.fixes.times is None or interpolated:
            start, end = (self.times(runs.seconds[vertices]) for vertices in (firsts, lasts))
        else:
            start, end = (self.fixes.times.array.take(runs.rows[v]) for v in (firsts, lasts))
        return {
            "mover": self.movers_of(runs.rows[firsts]),
            "t_start": start,
            "t_end": end,
            "n_fixes": counts,
            "duration": np.round(runs.seconds[lasts] - runs.seconds[firsts], 6),
        }


def _lines_with_heights(coordinates: Array, offsets: Array) -> Array:
    """LineStrings with Z. A blank height is that of the fix before, or after; with none, no Z."""
    if not np.isnan(coordinates[:, 2]).any():
        return unpack_lines(coordinates, offsets)
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    coordinates[:, 2] = pd.Series(coordinates[:, 2]).groupby(owners).ffill().groupby(owners).bfill()
    lines, flat = unpack_lines(coordinates, offsets), np.isnan(coordinates[offsets[:-1], 2])
    lines[flat] = shapely.force_2d(lines[flat])
    return lines
