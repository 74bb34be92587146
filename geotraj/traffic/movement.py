"""Fixes or lines as one thing: tracks, with times and stops where the input has them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.ground.packed import Layer, Lines, geometry_of, offsets_of, pack_lines
from geotraj.ground.space import Ground
from geotraj.io.fixes import holds_fixes
from geotraj.tracks.build import find_trips
from geotraj.tracks.trips import StopLines, Trips

OF_A_TRACK = ("t_start", "t_end", "n_fixes", "length", "duration")
"""The columns of `build_tracks` that say nothing of a part of the track."""


class Movement(NamedTuple):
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
    def of(cls, data: Any, options: dict[str, Any]) -> "Movement":
        """From fixes, cut with the options of `build_tracks`, or from lines, which take none."""
        if isinstance(data, Trips) or holds_fixes(data):
            return cls.of_trips(find_trips(data, **options))
        refuse_options(options)
        return cls.of_lines(data)

    @classmethod
    def of_trips(cls, trips: Trips) -> "Movement":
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
    def of_lines(cls, tracks: Layer, ground: Ground | None = None) -> "Movement":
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
        rows = np.repeat(np.arange(len(lines)), lines.counts)
        return cls(lines, np.full(len(rows), np.nan), table, stays, _no_times, source, rows)


def refuse_options(options: dict[str, Any]) -> None:
    """Refuse those options of `build_tracks` that were given a value along with lines."""
    for name, value in options.items():
        if name not in build_tracks.__kwdefaults__ or {}:
            raise TypeError(f"unexpected keyword argument {name!r}")
        default = (build_tracks.__kwdefaults__ or {})[name]
        if value is not default and not (isinstance(value, str) and value == default):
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
    return pack_lines(geometry.to_crs(ground.crs) if ground.crs else geometry, ground)


def joined(parts: Sequence[Lines]) -> Lines:
    """The lines of several parts that share their ground."""
    xy, points, counts = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("xy", "points", "counts")
    )
    return Lines(xy, points, offsets_of(counts), parts[0].ground)


def spanned(starts: Array, stops: Array) -> Array:
    """The numbers of each range from a start up to its stop, one range after another."""
    counts = stops - starts
    return np.repeat(starts - offsets_of(counts)[:-1], counts) + np.arange(counts.sum())


def take(lines: Lines, rows: Array) -> Lines:
    """The lines of these rows."""
    vertices = spanned(lines.offsets[rows], lines.offsets[rows + 1])
    xy, points = lines.xy.take(vertices, axis=0), lines.points.take(vertices, axis=0)
    return Lines(xy, points, offsets_of(lines.counts[rows]), lines.ground)


def at(values: Array, positions: Array) -> Array:
    """The values at positions between vertices: 2.5 is half-way from vertex 2 to vertex 3."""
    before = positions.astype(np.int64)
    a, b = values.take(before, axis=0), values.take(before + (positions > before), axis=0)
    return a + ((b - a).T * (positions - before)).T


def _no_times(seconds: Array) -> Any:
    return pd.array(np.full(len(seconds), "NaT", dtype="datetime64[us]"))
