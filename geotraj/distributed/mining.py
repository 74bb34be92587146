"""Mining a layer that lies on the workers, and a result that leaves most of its lines there."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from geopandas import GeoDataFrame, GeoSeries
from geopandas.array import GeometryArray

from geotraj.cluster.rows import runs, spaced
from geotraj.core.kernels import Array
from geotraj.core.result_columns import attach
from geotraj.distributed.lanes import lanes_of
from geotraj.distributed.saving import written
from geotraj.distributed.spread import DaskSource, SpreadLayer
from geotraj.distributed.tasks import as_frame, task
from geotraj.io import formats
from geotraj.io.writing import check_output, write_layers
from geotraj.lanes.result import LaneResult
from geotraj.routes.mining import mine
from geotraj.routes.options import Options
from geotraj.routes.result import LAYERS, RouteResult

MOST_VERTICES = 1_000_000
"""The client fetches the lines of all tracks up to so many vertices, and else of a sample."""
SAMPLE = 3000
FEWEST_PER_ROUTE = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False, eq=False)
class DaskRouteResult(RouteResult):
    """A RouteResult in whose `tracks`, if `is_sampled`, only some rows have their line."""

    is_sampled: bool
    _layer: SpreadLayer

    @property
    def dask_tracks(self) -> Any:
        """`tracks` with every line, as a lazy dask-geopandas frame."""
        return as_frame(self._partitions(), self.tracks.take([]))

    @cached_property
    def network(self) -> LaneResult:
        """The result of `find_lanes` on the same tracks, worked out on first use."""
        return lanes_of(self._layer, **self._lane_options | {"by": self.parameters.get("by")})

    def to_file(self, path: str | Path, layers: Sequence[str] = LAYERS) -> list[Path]:
        """Save the layers. For Parquet, or if `is_sampled`, the workers write `tracks_folder`."""
        return self.save(self._named(layers), path)

    def save(self, layers: Mapping[str, GeoDataFrame | None], path: str | Path) -> list[Path]:
        """As `to_file`, for frames by name. None removes an earlier result's layer."""
        path = formats.as_path(path)
        is_parquet = formats.suffix(path) in formats.PARQUET
        if "tracks" not in layers or not (is_parquet or self.is_sampled):
            return write_layers(layers, path)
        layers = {n: layer for n, layer in layers.items() if n != "tracks" or not is_parquet}
        check_output(path, layers=[n for n, layer in layers.items() if layer is not None])
        with written(self._partitions(), tracks_folder(path)):
            files = write_layers(layers, path)
        if not is_parquet:
            log.info("The lines of all the tracks are in %s.", tracks_folder(path))
        return [*files, tracks_folder(path)]

    def _lines(self, rows: Array) -> GeoSeries:
        return self._layer.lines(rows)

    def _partitions(self) -> list[Delayed]:
        starts, columns = self._layer.starts, self.tracks.columns
        labels = pd.DataFrame(self.tracks[columns[columns.get_loc("route") :]])
        return [
            task(_labelled, partition, labels=labels.iloc[start:stop].copy())
            for partition, start, stop in zip(
                self._layer.partitions(), starts, starts[1:], strict=False
            )
        ]


def tracks_folder(output: Path) -> Path:
    """STEM_tracks.parquet, beside the output."""
    ending = output.suffix if formats.suffix(output) in formats.PARQUET else ".parquet"
    return output.with_name(f"{output.stem}_tracks{ending}")


def mine_spread(layer: SpreadLayer, options: Options) -> DaskRouteResult:
    """As `mine_routes`."""
    table = layer.without_geometry()
    options.check_columns(table)
    source = DaskSource(layer, options.count)
    found = mine(source, table, options)
    rows, is_sampled = np.arange(len(table)), layer.n_vertices > MOST_VERTICES
    if is_sampled:
        affordable = MOST_VERTICES * len(table) // layer.n_vertices
        rows = _sample(found.tracks["route"].to_numpy(), max(1, min(SAMPLE, affordable)))
        log.info("The tracks layer has the lines of a sample of %s tracks.", f"{len(rows):,}")
    lines = np.full(len(table), None)
    lines[rows] = layer.lines(rows).to_numpy()
    found.tracks[found.tracks.active_geometry_name] = GeometryArray(lines, crs=table.crs)
    parts = {field.name: getattr(found, field.name) for field in fields(found)}
    return DaskRouteResult(**parts, is_sampled=is_sampled, _layer=layer)


def _sample(route: Array, n: int) -> Array:
    """About n rows from all over, and a few more from each route so that none is bare."""
    members = runs(route)
    few = max(1, min(FEWEST_PER_ROUTE, n // max(1, len(members))))
    rare = [rows[spaced(len(rows), few)] for rows in members]
    return np.unique(np.concatenate([spaced(len(route), n), *rare]))


def _labelled(tracks: GeoDataFrame, labels: pd.DataFrame) -> GeoDataFrame:
    return attach(tracks, {name: column.array for name, column in labels.items()})
