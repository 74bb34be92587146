"""Fixes or lines as one thing: tracks, with times and stops where the input has them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import clashes
from geotraj.ground.packed import Layer, Lines, geometry_of, pack_lines
from geotraj.ground.space import Ground
from geotraj.io.fixes import holds_fixes, with_geometry
from geotraj.tracks.build import build_tracks, find_trips
from geotraj.tracks.rules import is_auto
from geotraj.tracks.trips import StopLines, Trips
from geotraj.tracks.walks import owners_of
from geotraj.traffic.positions import take

OF_A_TRACK = ("t_start", "t_end", "n_fixes", "length", "duration")
"""The columns of `build_tracks` that say nothing of a part of the track."""


class Travel(NamedTuple):
    """Row i of `table` describes line i, and begins with `track_id` and `mover`.

    `seconds` is the time of each vertex, NaN where unknown; `times` turns seconds into datetimes.
    `rows` has each vertex's row in `source`, the input's table.
    """

    lines: Lines
    seconds: Array
    table: pd.DataFrame
    stays: StopLines
    times: Callable[[Array], Any]
    source: pd.DataFrame
    rows: Array

    @classmethod
    def of(cls, data: Any, options: dict[str, Any]) -> "Travel":
        """From fixes, cut with the options of `build_tracks`, or from lines, which take none."""
        if isinstance(data, Trips) or holds_fixes(data):
            return cls.of_trips(find_trips(data, **options))
        if len(data):  # No rows are no more lines than fixes.
            refuse_options(options)
        return cls.of_lines(data)

    @classmethod
    def of_trips(cls, trips: Trips) -> "Travel":
        """From trips that were cut from fixes."""
        table = trips.table().drop(columns=list(OF_A_TRACK))
        return cls(
            trips.lines,
            trips.seconds,
            table,
            trips.stays,
            trips.times,
            trips.fixes.table,
            trips.rows,
        )

    @classmethod
    def of_lines(cls, tracks: Layer, ground: Ground | None = None) -> "Travel":
        """From lines. With no column `track_id`, their index is that."""
        lines = pack_lines(tracks, ground)
        table = pd.DataFrame(index=tracks.index)
        if isinstance(tracks, GeoDataFrame):
            table = pd.DataFrame(tracks.drop(columns=tracks.active_geometry_name))
        source, table = table, table.copy(deep=False)
        if set(OF_A_TRACK) <= set(table.columns):
            table = table.drop(columns=list(OF_A_TRACK))
        ours = {
            "track_id": table.pop("track_id").array if "track_id" in table else labels_of(tracks),
            "mover": table.pop("mover").array if "mover" in table else np.full(len(table), np.nan),
        }
        table = pd.concat([pd.DataFrame(ours), table.reset_index(drop=True)], axis=1)
        nothing = np.empty(0, np.int64)
        stays = StopLines(take(lines, nothing), np.empty(0), nothing, nothing)
        rows = owners_of(lines.offsets)
        return cls(lines, np.full(len(rows), np.nan), table, stays, _no_times, source, rows)

    def layer(
        self, tracks: Array, before: dict[str, Any], after: dict[str, Any], shapes: Array
    ) -> GeoDataFrame:
        """A result about these tracks: its columns about `track_id` and `mover`, then their own."""
        theirs = {name: column.array.take(tracks) for name, column in self.table.items()}
        ours = before | {name: theirs.pop(name) for name in ("track_id", "mover")} | after
        renamed = clashes(theirs, ours)
        table = pd.DataFrame(ours | {renamed.get(name, name): theirs[name] for name in theirs})
        return with_geometry(table, shapes, self.lines.ground.crs)


def refuse_options(options: dict[str, Any]) -> None:
    """Refuse those options of `build_tracks` that were given a value along with lines."""
    defaults = build_tracks.__kwdefaults__ or {}
    for name, value in options.items():
        if name not in defaults:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not defaults[name] and not (is_auto(value) and is_auto(defaults[name])):
            raise GeotrajError(
                f"{name}= is for fixes, and these are lines; give the fixes, or leave it out."
            )


def labels_of(layer: Layer) -> Any:
    """Each row's label in the index, or its position where labels have several levels."""
    return np.arange(len(layer)) if layer.index.nlevels > 1 else layer.index.array


def same_world(layer: GeoSeries, ground: Ground, name: str) -> None:
    """Refuse a layer that has a CRS where the tracks have none, or the reverse."""
    if (layer.crs is None) != (ground.crs is None):
        raise GeotrajError(f"Only one of the data and the {name} has a CRS; set one on the other.")


def lines_on(layer: Layer, ground: Ground, name: str) -> Lines:
    """The lines of a layer in any CRS, on the tracks' ground."""
    geometry = geometry_of(layer)
    same_world(geometry, ground, name)
    moved = geometry.to_crs(ground.crs) if ground.crs else geometry
    if np.isinf(moved.total_bounds).any() and not np.isinf(geometry.total_bounds).any():
        raise GeotrajError(f"The {name} lie beyond the reach of the data's CRS; are they its own?")
    return pack_lines(moved, ground)


def _no_times(seconds: Array) -> Any:
    return pd.array(np.full(len(seconds), "NaT", dtype="datetime64[us]"))
